"""What a mixed model refuses, what its check concludes, and the command line."""

import numpy as np
import polars as pl
import pytest
from oracle import SERIES, assert_alike, refused

import esquadro as eq

ODD = SERIES.with_columns(
    one=1, twin=pl.col("farm") + 100, same=pl.col("y").mean().over("farm"), pair=pl.col("t") // 2
)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x", "needs a random term"),
        ("y ~ x + (1|one)", "one level"),
        ("y ~ x + (1|t)", "a level for every row"),
        ("y ~ x + (x + z|pair)", "Leave out a slope"),
        ("y ~ f + (1|f)", "both fixed and random"),
        ("y ~ x + (1|farm) + (1|twin)", "the same groups"),
        ("y ~ x + (1|farm) + (x|farm)", "twice"),
        ("y ~ x + (f|farm)", "must be of a number"),
        ("y ~ x + (one|farm)", "a slope is constant"),
        ("y ~ x + (0|farm)", "no effect"),
        ("y ~ x + Error(farm/f)", "(1|block/plot)"),
        ("y ~ x + (1|f) | g", "cannot absorb"),
        ("same ~ x + (1|farm)", "did not converge"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, message):
    with refused(message):
        eq.mixed(formula, ODD)


def test_a_search_cut_short_is_an_error(monkeypatch):
    monkeypatch.setattr("esquadro.multilevel.search._ROUGH_STEPS", 0)
    monkeypatch.setattr("esquadro.multilevel.search._MOST_STEPS", 1)
    with refused("did not converge"):
        eq.mixed("y ~ x + (x|farm)", SERIES)


def test_the_limit_is_on_crossed_levels_and_not_nested_ones():
    random = np.random.default_rng(0)
    a, b = random.integers(0, [[20_000], [8_000]], (2, 60_000))
    data = {"a": a, "b": b, "outer": a // 3, "y": random.normal(size=60_000) + a // 3 % 2}
    with refused("the limit is 6,000"):
        eq.mixed("y ~ 1 + (1|a) + (1|b)", data)
    variances = eq.mixed("y ~ 1 + (1|outer/a)", data).variance_components["variance"]
    np.testing.assert_allclose(variances.sort(), [0, 0.25, 1], atol=0.03)


def weighings(seed, fault=None):
    random = np.random.default_rng(seed)
    animal = np.arange(240) // 8
    x, noise = random.normal(size=(2, 240))
    mean = 10 + x + random.normal(size=30)[animal]
    y = {
        None: mean + noise,
        "linear": mean + 0.5 * x**2 + noise,
        "constant_variance": mean + noise * np.exp(0.5 * x),
        "normal": mean + np.exp(noise),
    }[fault]
    return {"animal": animal, "x": x, "y": y}


@pytest.mark.parametrize("fault", [None, "linear", "constant_variance", "normal"])
def test_check_finds_a_fault_and_seldom_invents_one(fault):
    causes = [
        eq.check(eq.mixed("y ~ x + (1|animal)", weighings(i, fault))).causes for i in range(30)
    ]
    assert sum(fault in own if fault else not own for own in causes) >= 27
    assert sum(bool({*own} - {fault}) for own in causes) <= 8


def test_a_plain_fit_of_repeated_rows_is_offered_a_random_term():
    assert "y ~ x + (1|animal)" in str(eq.check(eq.ols("y ~ x", weighings(1))))


def test_likely_slips_are_pointed_out():
    assert "(1|g)" in str(eq.ols("y ~ x + 1|farm", SERIES))
    data = SERIES.with_columns(kind=1 + pl.col("t") % 5)
    model = eq.mixed("y ~ kind * x + (1|f/kind)", data)
    assert "C(kind)" in str(model) and "C(kind)" in str(eq.anova(model))


def test_the_command_line(cli, tmp_path):
    data, model, effects, plot = (tmp_path / name for name in ("d.csv", "m.json", "e.csv", "p.svg"))
    pl.DataFrame(weighings(2)).write_csv(data)
    expected = eq.mixed("y ~ x + (1|animal)", data, df="kenward-roger")
    options = ("--df", "kenward-roger", "--save", model, "--effects", effects, "--plot", plot)
    found = cli("fit", data, "y ~ x", "--random", "animal", *options, "--json").json
    assert_alike(found["coefficients"], expected.to_dict()["coefficients"])
    np.testing.assert_allclose(pl.read_csv(effects)["effect"], expected.effects["effect"])
    assert_alike(eq.load(model).effects.to_dicts(), expected.effects.to_dicts())
    assert "animal" in plot.read_text("utf-8")
    for command in ("anova", "check", "collinearity"):
        assert cli(command, data, "y ~ x + (1|animal)").code == 0
    run = cli("report", data, "y ~ x + (1|animal)", "-o", tmp_path / "r.md", "--plot", plot)
    assert '5% level: "x".' in " ".join(run.out.split()) and "Q-Q" in plot.read_text("utf-8")
    both = cli("anova", data, "y ~ x", "--against", "y ~ 1", "--random", "animal", "--json").json
    assert [one["parameters"] for one in both["models"]] == [3, 4]
    for option in (("--cov", "hc3"), ("--by", "animal"), ("--ml", "--df", "kenward-roger")):
        assert cli("fit", data, "y ~ x + (1|animal)", *option).code == 2


def test_too_many_fixed_levels_are_refused_across_batches(monkeypatch):
    monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 500)
    rows = np.arange(12_000)
    with refused("5,000"):
        eq.mixed("y ~ C(k) + (1|g)", {"k": rows // 2, "g": rows % 7, "y": np.sin(rows)})
