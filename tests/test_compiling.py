"""Compiled kernels, and their cache."""

import os

from processes import run


def test_a_damaged_or_unwritable_kernel_cache(write, tmp_path):
    script = write(
        "from esquadro.compiling import jit\nprint(jit()(lambda x: x + 1)(1))", "kernel.py"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(script, env=environment).stdout.strip() == b"2"
    (index,) = (tmp_path / "cache").rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:30])
    assert run(script, env=environment).stdout.strip() == b"2"
    # Code with no file has nowhere to be cached, as in a read-only install.
    assert run("-c", script.read_text()).stdout.strip() == b"2"
