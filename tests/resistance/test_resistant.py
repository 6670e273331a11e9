"""MM regression, against robustbase's lmrob and on simulated bad rows."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import R_ANSWERS, SERIES, refused

import esquadro as eq

FORMULA = "y ~ x + z + f"
SPOILT = SERIES.with_columns(
    pl.col("y") + 30 * (pl.col("t") % 9 == 0), pl.col("x") + 25 * (pl.col("t") % 20 == 0)
)


def figures(fit):
    return [*fit.estimates, *fit.std_errors, fit.sigma]


@pytest.mark.parametrize("is_held", [True, False])
@pytest.mark.parametrize("rows", [60, 600])
def test_it_is_lmrob(any_batches, monkeypatch, rows, is_held):
    monkeypatch.setattr("esquadro.resistance.estimation.HELD_CELLS", is_held * 10**6)
    fit = eq.resistant(FORMULA, SPOILT[:rows])
    for own in (fit, eq.loads(fit.saved())):
        np.testing.assert_allclose(figures(own), R_ANSWERS[f"{rows} mm"], 1e-7)
        assert own.outliers == R_ANSWERS[f"{rows} mm outliers"].tolist()
    assert fit.residuals().filter(weight=0)["row"].to_list() == fit.outliers


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([30, 1e8]), st.sampled_from(["x", "y"]))
def test_a_third_of_the_rows_cannot_carry_it_away(seed, size, column):
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, 150))
    data = {"x": x, "z": z, "y": 2 * x - z + noise}
    data[column] = data[column] + size * (np.arange(150) < 45)
    fit = eq.resistant("y ~ x + z", data)
    np.testing.assert_allclose(fit.estimates, [0, 2, -1], atol=0.4)
    assert fit.outliers == list(range(1, 46))


def test_a_sample_that_starts_it_misses_no_rare_level():
    random = np.random.default_rng(0)
    level = np.minimum(np.arange(40_000) // 12, 10)
    x, noise = random.normal(size=(2, len(level)))
    is_bad = np.arange(len(level)) % 6 == 0
    fit = eq.resistant(
        "y ~ x + 0 + C(g)", {"x": x, "g": level, "y": x + level + noise / 10 + 99 * is_bad}
    )
    np.testing.assert_allclose(fit.estimates, [1, *range(11)], atol=0.15)
    assert fit.outliers == (np.flatnonzero(is_bad) + 1).tolist()


def test_units_frequencies_and_aliases_change_nothing():
    data = SPOILT[:90].with_columns(n=pl.col("t") % 2 + 1)
    repeated = eq.resistant(FORMULA, data[np.repeat(np.arange(90), data["n"])])
    counted = eq.resistant(
        FORMULA + " + I(2 * x)", data.with_columns(pl.col("y") * 1e150), freq="n"
    )
    ours = np.array(figures(counted))
    np.testing.assert_allclose(ours[~np.isnan(ours)] / 1e150, figures(repeated), 1e-7)


def test_the_command_tests_saves_and_predicts(cli, write, tmp_path):
    path, model = write(SPOILT.write_csv()), tmp_path / "m.json"
    found = cli("fit", path, FORMULA, "--resistant", "--save", model, "--test", "x", "--json").json
    assert found["tests"][0]["f"] == pytest.approx(found["coefficients"][1]["t"] ** 2)
    assert found["sigma"] == pytest.approx(R_ANSWERS["600 mm"][-1])
    predicted = pl.read_csv(cli("predict", model, path).out.encode())["predicted"]
    np.testing.assert_allclose(predicted, eq.resistant(FORMULA, path).fitted()["fitted"])
    assert "do not go together" in cli("fit", path, FORMULA, "--resistant", "--cov", "hc3").err
    assert "do not go together" in cli("fit", path, FORMULA, "--resistant", "--ar1").err


def test_refusals():
    with refused("one exact fit"):
        eq.resistant("I(x > 8) ~ z", SERIES)
    with refused("cannot absorb"):
        eq.resistant("y ~ x | f", SERIES)
    with refused("twice as many rows"):
        eq.resistant("y ~ x + z", SERIES[:6])
