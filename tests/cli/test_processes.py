"""The command as a process, on a machine that may let it down."""

import os
import subprocess
import sys

import polars as pl
import pytest
from designs import ODD_COLUMNS
from processes import run

import esquadro as eq


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk(examples):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = run(
            "-m", "esquadro", "fit", examples / "consumo.tsv", "Consumo ~ Renda", stdout=full
        )
    assert (done.returncode, done.stderr) == (
        2,
        b"Error: Cannot write the output: the disk is full.\n",
    )


def test_standard_input_is_not_overwritten(tmp_path):
    ODD_COLUMNS.write_csv(path := tmp_path / "d.csv")
    with path.open("rb") as stream:
        assert (
            run("-m", "esquadro", "influence", "-", "y ~ x", "-o", path, stdin=stream).returncode
            == 2
        )
    assert pl.read_csv(path).equals(ODD_COLUMNS)


def test_redirected_rows_are_utf8(write, tmp_path):
    eq.ols("y ~ x", ODD_COLUMNS).save(model := tmp_path / "m.json")
    arguments = ("-m", "esquadro", "predict", model, write("id,x\nŁ θ,1\n"), "--id", "id")
    assert "Ł θ" in run(*arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout.decode()


def test_without_numba_a_large_fit_goes_on_and_the_lasso_says_why():
    script = """
import sys; sys.modules["numba"] = None
import numpy as np, esquadro as eq
X = np.random.default_rng(0).normal(size=(300_000, 2))
print(eq.ols_arrays(X, X @ [2, 3]).estimates.round(9)[1:])
eq.lasso("y ~ x", {"x": X[:, 0], "y": X[:, 1]})
"""
    done = run("-c", script)
    assert done.stdout.strip() == b"[2. 3.]" and b"This needs Numba" in done.stderr


def test_a_glob_in_a_folder_with_brackets(tmp_path, cli):
    (folder := tmp_path / "d [1]").mkdir()
    for name in "ab":
        (folder / f"{name}.csv").write_text("y,x\n1,2\n3,5\n")
    assert cli("fit", folder / "*.csv", "y ~ x", "--json").json["n"] == 4


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signal")
def test_being_told_to_end_leaves_no_copy_of_the_input(tmp_path):
    command = [sys.executable, "-m", "esquadro", "fit", "-", "y ~ x"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"1,2\n" * 1_000_000)  # More than a pipe holds, so it is being copied.
        process.stdin.flush()
        assert list(tmp_path.iterdir())
        process.terminate()
    assert process.returncode == 143 and not list(tmp_path.iterdir())


def test_without_polars_readstat_its_files_say_why(write):
    script = 'import sys; sys.modules["polars_readstat"] = None; import esquadro.__main__'
    done = run("-c", script, "inspect", write(b"<stata_dta>", "d.dta"))
    assert done.returncode == 2
    assert done.stderr.startswith(b"Error: SAS, Stata and SPSS files need polars-readstat")
