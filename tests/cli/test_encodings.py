"""Output that is redirected, or whose encoding lacks some characters."""

import os
import subprocess
import sys

import pytest
from processes import run
from templates import SOURCE, templates

from esquadro.document.code_pages import spelt_out

DATA = "ração,θ\n1,2\n2,3\n4,3\n5,7\n"
UNCHOSEN = {k: v for k, v in os.environ.items() if k not in ("PYTHONIOENCODING", "PYTHONUTF8")}
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="code pages are Windows'")


@pytest.fixture
def fit(write):
    return ["-m", "esquadro", "fit", str(write(DATA)), "ração ~ θ"]


@pytest.mark.parametrize(
    ("text", "encoding", "expected"),
    [
        ("σ² da ração", "utf-8", "σ² da ração"),
        ("σ² da ração", "cp850", "sigma² da ração"),
        ("σ² da ração", "cp437", "σ² da raçao"),
        ("9 × 10⁻¹⁶, 10⁶", "cp850", "9 × 10^-16, 10^6"),
        ("R² ≥ Δλ…", "ascii", "R^2 >= Deltalambda..."),
        ("Łódź", "cp1252", "\\u0141ódz"),
    ],
)
def test_what_an_encoding_lacks_is_spelt_out(text, encoding, expected):
    assert spelt_out(text, encoding) == expected


def test_each_of_our_own_characters_has_a_spelling():
    portuguese = (SOURCE / "locales/pt/LC_MESSAGES/esquadro.po").read_text("utf-8")
    characters = set(portuguese).union(*(text for text, _ in templates())) - {"\\"}
    assert {one for one in characters if "\\" in spelt_out(one, "ascii")} == set()


@pytest.mark.parametrize("encoding", ["cp850", "cp1252", "ascii"])
def test_columns_hold_when_letters_are_spelt_out(fit, encoding):
    done = run(*fit, env=os.environ | {"PYTHONIOENCODING": encoding})
    lines = done.stdout.decode(encoding).splitlines()

    def line(start):
        return next(one for one in lines if one.startswith(start))

    assert len(line("theta")) == len(line("Intercept")) == len(line("Term"))
    assert line("Maximum-likelihood sigma").index("BIC") == line("Rows").index("Log-likelihood")


@on_windows
def test_a_file_gets_utf8(fit, tmp_path):
    with (path := tmp_path / "out.txt").open("wb") as stream:
        run(*fit, stdout=stream, env=UNCHOSEN)
    assert "ração ~ θ" in path.read_text("utf-8")


@on_windows
@pytest.mark.parametrize(
    ("code_page", "chosen", "encoding", "expected"),
    [
        (850, {}, "cp850", "ração ~ theta"),
        (65001, {}, "utf-8", "ração ~ θ"),
        (850, {"PYTHONUTF8": "1"}, "utf-8", "ração ~ θ"),
        (850, {"PYTHONIOENCODING": "cp1252"}, "cp1252", "ração ~ theta"),
    ],
)
def test_a_pipe_gets_the_code_page_of_the_console(fit, code_page, chosen, encoding, expected):
    script = (
        f"import ctypes; assert ctypes.windll.kernel32.SetConsoleOutputCP({code_page});"
        "import esquadro.__main__"
    )
    own_console = subprocess.CREATE_NO_WINDOW
    done = run("-c", script, *fit[2:], env=UNCHOSEN | chosen, creationflags=own_console)
    assert expected in done.stdout.decode(encoding), done.stderr
