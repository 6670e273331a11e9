"""Advice is spelt in the words of whoever asked, and does what it says."""

import re
import runpy
import shlex

import polars as pl
import pytest
from oracle import SERIES, refused

import esquadro as eq


def commands(checked):
    remedies = (one for found in checked["assumptions"] for one in found["remedies"])
    return [one["command"] for one in remedies if one["command"]]


@pytest.fixture
def path(write):
    wave = (pl.col("t") / 9).sin() * 3
    return write(SERIES.with_columns(pl.col("y") + wave).write_csv(separator=";"))


def test_both_front_ends_advise_the_same_fits(cli, path, write):
    fit = eq.ols("y ~ x", path, where="z > -2", level=0.9, sep=";")
    in_python = commands(eq.check(fit, order="t").to_dict())
    options = ("--where", "z > -2", "--level", "0.9", "--sep", ";", "--order", "t")
    in_shell = commands(cli("check", path, "y ~ x", *options, "--json").json)
    assert len(in_python) >= 2
    for call, line in zip(in_python, in_shell, strict=True):
        ours = runpy.run_path(write(f"fit = {call}", "advice.py"), {"eq": eq})["fit"].to_dict()
        theirs = cli(*shlex.split(line)[1:], "--json").json
        assert ours["coefficients"] == theirs["coefficients"]
        assert ours["level"] == 0.9


@pytest.mark.parametrize("language", ["en", "pt"])
def test_python_never_hears_of_a_flag(cli, path, language):
    fit = eq.ols("y ~ x + I(x + z / 99)", path)
    with eq.language(language):
        said = " ".join(map(str, (fit, eq.check(fit), eq.collinearity(fit), eq.ridge(fit))))
    assert not re.search(r"--[a-z]|esquadro [a-z]", said)
    assert "k='vif'" in said
    assert "--k vif" in " ".join(cli("ridge", path, "y ~ x + z", "--lang", language).out.split())


def test_an_error_names_the_option_in_each_ones_words(cli, path):
    with refused("ar1=True and freq= do not"):
        eq.ols("y ~ x", path, ar1=True, freq="year")
    assert "--ar1 and --freq do not" in cli("fit", path, "y ~ x", "--ar1", "--freq", "year").err
