"""Several responses are each what a fit of that one alone gives, from one reading."""

import numpy as np
import polars as pl
import pytest
from oracle import SERIES, assert_alike, refused

import esquadro as eq
from esquadro.sources.files import Files

DATA = SERIES.with_columns(
    a=SERIES["y"].scatter([0, 5, 70], None),
    b=(SERIES["y"] * SERIES["z"] + 1e6).scatter(list(range(5, 60)), None),
    x=SERIES["x"].scatter([5, 100], None),
)
RESPONSES = ["a", "log(b)", "y"]


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + z", {}),
        ("x * f + I(z^2) + offset(u)", {"weights": "w", "where": "t > 2"}),
        ("0 + x + I(2 * x) + z", {"cov": "hc3"}),
        ("scale(x) + ns(z, 3)", {}),
        ("x | f", {"cov": "cluster:f"}),
    ],
)
def test_each_is_as_if_alone(terms, options, any_batches, kernel):
    fits = eq.ols_each(RESPONSES, terms, DATA, **options)
    assert list(fits) == RESPONSES
    for name in RESPONSES:
        alone = eq.ols(f"{name} ~ {terms}", DATA, **options)
        assert_alike(
            fits[name].to_dict(), alone.to_dict(), ["digits", "method", "equation", "aliases"], 1e-9
        )


def test_a_dot_stands_for_no_response():
    fits = eq.ols_each(["a", "log(b)"], ".", DATA.select("a", "b", "x", "z"))
    assert fits["a"].terms == fits["log(b)"].terms == ["Intercept", "x", "z"]
    assert fits["a"].n == DATA.select("a", "x").drop_nulls().height


def test_a_bad_value_is_found_on_its_own_row():
    data = DATA.with_columns(DATA["b"].scatter(70, -1.0))
    with refused("log(b)", "row 71"):
        eq.ols_each(RESPONSES, "x", data)
    with refused("twice"):
        eq.ols_each(["a", "A"], "x", data)


@pytest.mark.parametrize(
    "command", ["fit --cov hc1", "anova", "means --of f --weights w", "fit --random farm"]
)
def test_the_file_is_read_once(cli, tmp_path, monkeypatch, command):
    DATA.write_csv(path := tmp_path / "d.csv")
    readings = []
    read = Files._read
    monkeypatch.setattr(Files, "_read", lambda *both: readings.append(1) or read(*both))
    name, *options = command.split()
    model = [path, "-x", "x", "-x", "f", *options, "--json"]
    found = cli(name, "-y", "a", "-y", "y", *model).json["responses"]
    assert len(readings) == 1
    assert_alike(
        found[0], {"response": "a", **cli(name, "-y", "a", *model).json}, ["digits", "method"]
    )


def test_too_many_rows_to_hold_are_read_again(tmp_path, monkeypatch, small_blocks):
    DATA.write_csv(path := tmp_path / "d.csv")
    monkeypatch.setattr("esquadro.sources.files.HELD_CELLS", 200)
    found = eq.ols_each(["a", "y"], "x", path, cov="hc3")["a"]
    np.testing.assert_allclose(found.std_errors, eq.ols("a ~ x", DATA, cov="hc3").std_errors)


def test_one_document_and_one_table(cli, tmp_path):
    DATA.write_csv(path := tmp_path / "d.csv")
    model = [path, "-y", "a", "-y", "y", "-x", "z"]
    assert cli("report", *model, "-o", tmp_path / "r.md").code == 0
    text = (tmp_path / "r.md").read_text("utf-8")
    assert text.count("### Summary") == 2 and "\n## a\n" in text
    assert cli("fit", *model, "-o", tmp_path / "r.csv", "--plot", tmp_path / "r.png").code == 0
    assert pl.read_csv(tmp_path / "r.csv")["response"].to_list() == ["a", "a", "y", "y"]
    assert "one response" in cli("fit", *model, "--save", tmp_path / "m.json").err
