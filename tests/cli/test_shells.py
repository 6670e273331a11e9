"""Printed commands, pasted into real shells."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, strategies as st

from esquadro.cli.shell import command_line, shell_word, unescaped

HOSTILE = [
    *(
        "$(echo ran)",
        "`echo ran`",
        "$HOME",
        "${HOME}",
        "$env:PATH",
        "%PATH%",
        "100%",
        "!PATH!",
        "!!",
    ),
    *('a" & echo ran & "b', "a'; echo ran; 'b", "a” ; echo ran ; “b", "a|b>c<d^e&f", "a\nb", "\t"),
    *(
        "cluster:a,",
        "a,b",
        "@a",
        "*",
        "~",
        "-0.5",
        "-x.y",
        "--%",
        "",
        " ",
        "007",
        "1.50",
        "1e3",
        "#a",
    ),
    *(
        "C:\\dados\\a b.csv",
        "\\\\server\\share\\",
        "\\$)",
        "Valor (R$)",
        "R$",
        "x != 'a'",
        "(a)",
        "{a,b}",
    ),
    *("log(`Peso vivo`) ~ `Taxa (%)`", "`a``b`", "{dollar}", "{{a}}", "{U+0041}", "Raça", "a;b"),
]
SHELLS = {
    "bash": (".sh", ["bash"], "set -o history -H", ""),
    "pwsh": (".ps1", ["pwsh", "-NoProfile", "-File"], "", "& "),
    "cmd": (".cmd", ["cmd", "/d", "/c"], "@echo off\nchcp 850 >nul", ""),
}


@pytest.fixture(params=SHELLS)
def paste(request, tmp_path, monkeypatch):
    suffix, program, opening, call = SHELLS[request.param]
    if not shutil.which(program[0]) or (request.param == "bash" and os.name == "nt"):
        pytest.skip(f"{program[0]} is not installed")
    monkeypatch.chdir(tmp_path)

    def paste(commands, target="-m esquadro"):
        start = f'{call}"{sys.executable}" {target}'
        text = "\n".join([opening, *(start + c.removeprefix("esquadro") for c in commands), ""])
        # The code page of a Brazilian console. Wine's cmd cannot read a script in UTF-8.
        encoding = "cp850" if request.param == "cmd" else "utf-8"
        (script := tmp_path / f"script{suffix}").write_text(text, encoding)
        run = subprocess.run([*program, script], capture_output=True, check=False)
        assert run.returncode == 0, run.stderr
        return run.stdout.decode("ascii", "replace")

    return paste


@given(st.lists(st.sampled_from([*HOSTILE, "{", "}", "`", "quote"])).map("".join) | st.text())
def test_any_text_comes_back(text):
    assert unescaped(shell_word(text).strip('"')) == text


def test_each_argument_arrives_whole(paste, tmp_path):
    (tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    printed = paste([command_line([text, "end"]) for text in HOSTILE], "echo.py")
    arrived = [list(map(unescaped, json.loads(line))) for line in printed.splitlines()]
    assert arrived == [[text, "end"] for text in HOSTILE]


def test_the_advice_for_a_cell_that_is_a_command(paste, cli, write):
    write("x,y\n1,2\n2,$(echo ran)\n3,5\n4,9\n")
    advice = re.search('--missing "[^"]*"', cli("fit", "data.csv", "y ~ x").err)[0]
    assert json.loads(paste([f'esquadro fit data.csv "y ~ x" --json {advice}']))["n"] == 3


def test_a_report_makes_itself_again(paste, cli, write, tmp_path):
    lines = (f"{i % 7 + 1};{i * i % 11 + i};{'$a' if i % 5 else 'b,'};{i % 4}\n" for i in range(40))
    write("Peso (%);Valor $x;lote;g,\n" + "".join(lines), "a $b.csv")
    model = ["a $b.csv", "`Valor $x` ~ log(`Peso (%)`)", "--where", "lote != 'b,'", "--text", "g,"]
    assert cli("report", *model, "-o", "r.md").code == 0
    first = (tmp_path / "r.md").read_text("utf-8")
    (tmp_path / "r.md").unlink()
    paste(re.findall("esquadro report .*", first))
    assert (tmp_path / "r.md").read_text("utf-8") == first


@pytest.mark.parametrize(
    "more",
    [
        ["--level", "0.9", "--level", "0.8"],
        ["--sep", ",", "--sep=,"],
        ["-o", "a.csv", "--output", "b.csv"],
    ],
)
def test_an_option_of_one_value_is_not_given_twice(cli, write, more):
    run = cli("fit", write("x,y\n1,2\n2,3\n4,4\n"), "-y", "y", *more)
    assert (run.code, "more than once" in run.err, run.out) == (2, True, "")


def test_a_terminal_gets_each_choice_on_its_own_line(cli, write, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    lines = cli("inspect", write("x;y\n1;2\n-;3\n4;4\n")).err.splitlines()
    assert [line.strip() for line in lines if "--" in line] == ["--dash zero", "--dash gap"]
