"""The page's server: its answers are those of the command line and of Python, and it is private."""

import html
import json
import re
import shlex
import signal
import socket
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import SERIES, assert_alike
from templates import templates

import esquadro as eq
from esquadro.app.analyses import ANALYSES
from esquadro.app.spelling import LABELS
from esquadro.sources.files import Files

ROLES = [["prod", "response"], ["bloco", "block"], ["cultivar", "factor"], ["dose", "predictor"]]
MODEL = {"roles": ROLES, "shapes": [["dose", "square"]], "settings": {"where": "prod > 4.5"}}
OPTIONS = {
    "fit": {"test": "dose = 0", "steps": False},
    "anova": {"type": "1"},
    "groups": {"by": ["cultivar"]},
    "ridge": {"k": "0,01"},
    "select": {"method": "forward", "keep": ["cultivar"]},
    "lasso": {"mix": "0,5", "folds": "5", "seed": "3"},
    "means": {"compare": "holm"},
    "predict": {"interval": "prediction"},
    "compare": {"digits": "2"},
}


@pytest.fixture
def state(visitor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    eq.simulate_trial().write_csv(
        path := tmp_path / "trial 1.csv", separator=";", decimal_comma=True
    )
    return {"file": visitor.upload(path), "model": MODEL, "options": dict(OPTIONS)}


def shown(found, name):
    return html.unescape(re.search(f'<pre id="{name}">(.*?)</pre>', found["html"], re.DOTALL)[1])


def downloaded(visitor, found, kind):
    key = re.search("download/([0-9a-f]+)/", found["html"])[1]
    return visitor.send("GET", f"download/{key}/{kind}")


def last_value(script):
    *lines, last = script.splitlines()
    names = {}
    exec("\n".join([*lines, f"value = {last}"]), names)
    return names["value"]


def test_every_command_is_on_the_page():
    from esquadro.cli import commands

    assert commands.commands.keys() - {"app", "example", "inspect"} <= ANALYSES.keys()
    mentioned = {name for text, _ in templates() for name in re.findall(r"{option\.(\w+)", text)}
    assert mentioned - LABELS.keys() == {"any_name", "plot", "port"}


@pytest.mark.parametrize("analysis", ANALYSES)
def test_each_analysis_is_that_of_its_command_and_its_python(visitor, state, cli, analysis):
    state["analysis"] = analysis
    state["kept"] = {"(1)": state["model"], "(2)": {"formula": "prod ~ dose"}}
    if analysis == "trial":
        state["model"] = {"roles": [*ROLES[:3], ["dose", "dose"]]}
    if analysis == "merge":
        eq.simulate_trial(1).write_csv("more.csv")
        state["options"]["merge"] = {"new": visitor.upload(Path("more.csv"))}
    found = visitor.result(state)
    assert "esquadro-" not in found["html"]
    page = re.sub("<pre.*?</pre>", "", found["html"], flags=re.DOTALL)
    assert not re.search(r"[ (]--[a-z]|\w=[ ,.]", re.sub("<[^>]*>", " ", page))
    ours = json.loads(downloaded(visitor, found, "json").content)
    *first, last = (shlex.split(line)[1:] for line in shown(found, "command").splitlines())
    assert all(cli(*arguments).code == 0 for arguments in first)
    value = last_value(shown(found, "python"))
    if analysis == "predict":
        theirs = pl.read_csv(cli(*last).out.encode())["upper"].to_list()
        assert_alike([row["upper"] for row in ours["predictions"]], theirs)
        return assert_alike(value["upper"].to_list(), theirs)
    words = ("notes", "command", "advice", "remedy", "remedies", "notices", "said", "reading")
    theirs = cli(*last, "--json").json
    assert_alike(ours, theirs["remedies"] if analysis == "remedies" else theirs, words)
    assert_alike(ours["tests"][0] if analysis == "fit" else ours, value.to_dict(), words)
    assert downloaded(visitor, found, "xlsx").content.startswith(b"PK")
    return None


def test_each_table_and_figure_downloads(visitor, state):
    found = visitor.result(state | {"analysis": "ridge"})
    addresses = re.findall(r"&#34;(download/.*?)&#34;", found["html"])
    assert {"svg", "tex", "docx", "model.json"} <= {re.split("[/?]", own)[2] for own in addresses}
    for address in addresses[:14] + addresses[-8:]:
        answer = visitor.send("GET", address)
        assert answer.status == 200 and answer.getheader("X-Name"), address
    archive = zipfile.ZipFile(BytesIO(downloaded(visitor, found, "tex").content))
    assert [Path(name).suffix for name in archive.namelist()] == [".png", ".png", ".tex"]


def test_the_file_is_parsed_once(visitor, state, monkeypatch):
    read, original = [], Files._read
    monkeypatch.setattr(
        Files, "_read", lambda self, names: read.extend(names) or original(self, names)
    )
    for analysis in ("data", "fit", "check", "ridge", "means"):
        for formula in ("prod ~ dose + cultivar", "log(prod) ~ dose + cultivar + bloco"):
            assert "html" in visitor.result(
                state | {"analysis": analysis, "model": {"formula": formula}}
            )
    assert sorted(read) == ["bloco", "cultivar", "dose", "prod"]


def test_a_file_too_large_to_hold_gives_the_same(visitor, state, monkeypatch):
    state["analysis"] = "anova"
    held = downloaded(visitor, visitor.result(state), "json").content
    monkeypatch.setattr("esquadro.limits.SHELVED_CELLS", 100)
    state["file"] = visitor.upload(Path("trial 1.csv"))
    assert downloaded(visitor, visitor.result(state), "json").content == held


@pytest.mark.parametrize(
    ("change", "place", "said"),
    [
        ({"model": {**MODEL, "settings": {"where": "dse > 1"}}}, "where", 'Did you mean "dose"'),
        ({"model": {**MODEL, "settings": {"where": "dose > 999"}}}, "where", "dose > 999"),
        ({"model": {**MODEL, "settings": {"level": "0,05"}}}, "level", "95%"),
        ({"model": {"formula": "prod ~ dose +"}}, "formula", "ends too soon"),
        ({"model": {"roles": ROLES, "settings": {"level": "high"}}}, "level", "not a number"),
        ({"model": {"roles": ROLES, "settings": {"cov": "cr2"}}}, "clusters", "Choose"),
        ({"model": {"roles": ROLES, "settings": {"gmm": True}}}, "formula", "“Instruments”"),
        ({"analysis": "lasso", "options": {"lasso": {"folds": "99"}}}, "folds", "“Folds"),
        ({"options": {"fit": {"test": "nothing = 1"}}}, "test", "nothing"),
        ({"kinds": [["cultivar", "date"]]}, "file", "cannot be read as dates"),
    ],
)
def test_an_error_names_its_control(visitor, state, change, place, said):
    found = visitor.result(state | {"analysis": "fit"} | change)
    assert found["place"] == place and said in found["error"]


def test_a_remedy_is_a_change_of_the_state(visitor, tmp_path):
    SERIES.with_columns(y=(pl.col("x") + pl.col("u") / 3).exp()).write_csv(
        path := tmp_path / "d.csv"
    )
    state = {"file": visitor.upload(path), "analysis": "check", "model": {"formula": "y ~ x"}}
    change = re.search(r'data-action="apply".*?data-value="(.*?)"', visitor.result(state)["html"])[
        1
    ]
    model = json.loads(html.unescape(change))["model"]
    assert (model["formula"], model["shapes"]) == ("", [["y", "log"]])
    assert dict(model["roles"]) == {"y": "response", "x": "predictor"}


def test_main_plots_hold_in_every_analysis(visitor, state):
    state["model"] = {"roles": [*ROLES[:3], ["dose", "dose"]], "main_plot": ["cultivar"]}
    means = json.loads(
        downloaded(visitor, visitor.result(state | {"analysis": "means"}), "json").content
    )
    assert means["formula"] == "prod ~ C(bloco) + cultivar * C(dose) + (1|bloco:cultivar)"
    assert "--main-plot cultivar" in shown(visitor.result(state | {"analysis": "trial"}), "command")
    typed = {"analysis": "trial", "model": {**state["model"], "formula": "prod ~ dose"}}
    assert visitor.result(state | typed)["place"] == "formula"


def test_work_that_is_cancelled_stops(visitor, state):
    visitor.ask("DELETE", "jobs/long")
    assert visitor.ask("POST", "result/long", state | {"analysis": "lasso"}) == {"cancelled": True}


def test_strangers_are_refused(visitor):
    assert visitor.parts.hostname == "127.0.0.1"
    page = visitor.send("GET", "")
    assert page.status == 200 and "script-src 'self';" in page.getheader("Content-Security-Policy")
    for path in ("/", "/static/app.js", visitor.parts.path[:-2] + "/", "/%C3%A9/"):
        assert visitor.send("GET", path).status == 403
    for headers in ({"Host": "example.org"}, {"Origin": "null"}, {"Sec_Fetch_Site": "cross-site"}):
        assert visitor.send("POST", "examples/trial", **headers).status == 403


def test_it_reads_and_writes_only_what_it_was_given(visitor, state, tmp_path):
    path = tmp_path / "trial 1.csv"
    assert "no longer here" in visitor.ask("POST", "result/a", {"file": str(path)})["error"]
    predicting = {"analysis": "predict", "options": {"predict": {"new": str(path)}}}
    assert "no longer here" in visitor.result(state | predicting)["error"]
    visitor.result(state | {"analysis": "influence", "options": {"influence": {"output": "o.csv"}}})
    key = visitor.upload(path, "../../moved.csv")
    assert visitor.ask("POST", "forms", {"file": key})["name"] == "moved.csv"
    assert list(tmp_path.iterdir()) == [path]
    assert "20 GB" in visitor.ask("POST", "files", {"name": "big.csv", "size": 1 << 40})["error"]
    assert "error" in visitor.ask("PUT", f"files/{key}", b"more")


_JUNK = st.recursive(
    st.sampled_from([None, True, -1, 2.5, "", "prod", "dose", "response", "cv", "1e999", "`"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("prod"), inner),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_analysis_gets_a_message(visitor, state, data):
    from esquadro.app import fields

    analysis = data.draw(st.sampled_from(sorted(ANALYSES.keys() - {"report", "check", "remedies"})))
    own = json.loads(json.dumps(state)) | {"analysis": analysis, "reading": {}}
    holders = [
        (own, ["model", "kinds", "kept", "labels", "options", "analysis"]),
        (own["model"], ["roles", "shapes", "interactions", "formula"]),
        (own["model"]["settings"], list(fields.MODEL)),
        (own["reading"], list(fields.READING)),
        (own["options"].setdefault(analysis, {}), ANALYSES[analysis].fields),
    ]
    holder, keys = data.draw(st.sampled_from(holders))
    holder[data.draw(st.sampled_from(keys))] = data.draw(_JUNK)
    for path in ("forms", "result/damaged"):
        assert visitor.ask("POST", path, own).keys() & {"parts", "html", "error"}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signal")
def test_the_command_prints_its_address_and_leaves_nothing(tmp_path, examples):
    command = [sys.executable, "-m", "esquadro", "app", examples / "consumo.tsv", "--no-browser"]
    environment = {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as process:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/\n", process.stdout.readline())
        (folder,) = tmp_path.glob("esquadro-*")
        assert folder.stat().st_mode & 0o077 == 0
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0 and not folder.exists()


def test_a_busy_port_and_no_browser(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = cli("app", "--port", taken.getsockname()[1])
    assert run.code == 2 and "busy" in run.err
    monkeypatch.setattr("webbrowser.open", lambda _: False)
    monkeypatch.setattr("esquadro.app.server.Server.wait", lambda _: None)
    assert "No browser" in cli("app").err
