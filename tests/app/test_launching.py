"""The installed launchers, from their start to their end."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

QUITTING_BROWSER = """
import os, pathlib, sys
sys.excepthook = lambda *_: os._exit(0)  # On a failure, the user's own browser would be opened.
from urllib.request import ProxyHandler, Request, build_opener
visit = build_opener(ProxyHandler({})).open
pathlib.Path(__file__).with_name("page.html").write_bytes(visit(sys.argv[1]).read())
visit(Request(sys.argv[1] + "quit", b"{}", {"Content-Type": "application/json"}))
"""


@pytest.mark.parametrize("command", [["esquadro-app"], ["esquadro", "app"]], ids=" ".join)
def test_it_opens_a_browser_and_quits_leaving_nothing(command, write, examples, tmp_path):
    browser = write(QUITTING_BROWSER, "browser.py")
    (temporary := tmp_path / "temporary").mkdir()
    environment = os.environ | {
        "BROWSER": f'"{Path(sys.executable).as_posix()}" "{browser.as_posix()}" %s',
        "TMPDIR": str(temporary),
    }
    launcher = shutil.which(command[0], path=sysconfig.get_path("scripts"))
    assert launcher, "Install the package again, to have its launchers."
    arguments = [launcher, *command[1:], examples / "consumo.tsv"]
    # Not a pipe, which Wine's desktop would inherit and hold open.
    with (log := tmp_path / "log.txt").open("wb") as stream:
        code = subprocess.call(
            arguments, env=environment, stdout=stream, stderr=stream, timeout=100
        )
    assert code == 0, log.read_bytes()
    assert "<title>" in (tmp_path / "page.html").read_text("utf-8")
    assert not list(temporary.iterdir())
