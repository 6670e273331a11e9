"""Slopes, held to differences of predictions; curves, to nested fits, R and simulation."""

import emmeans
import numpy as np
import polars as pl
import pytest
from oracle import assert_alike, refused
from scipy import stats

import esquadro as eq

DATA = emmeans.simulated(0).data.drop_nulls()
TRIAL = eq.simulate_trial(1).sample(fraction=0.85, seed=2)


def average_difference(model, data, name, step=1e-5):
    up, down = (data.with_columns(pl.col(name) + own) for own in (step, -step))
    return (model.predict(up)["predicted"] - model.predict(down)["predicted"]).mean() / step / 2


@pytest.mark.parametrize(
    "terms",
    [
        "z + x",
        "poly(z, 3) * a",
        "log(z) * x + a:b:z",
        "ns(z, 4) * c + bs(log(z), 4):x",
        "scale(z) + I(center(z)^2) + sqrt(z):c + offset(z / w)",
        "I(x / z) + exp(-z) + I(2^z) + I(z^-1.5 * x - w) + sin(z) + cos(z)",
        "log2(z) + log1p(z) + asin(z / 5) + asinh(z) + abs(z - 9) | g",
    ],
)
def test_a_slope_is_the_average_difference_of_predictions(terms, any_batches):
    fit = eq.ols(f"y ~ {terms}", DATA, weights="w")
    for model in (fit, eq.loads(fit.saved())):
        (slope,) = eq.slopes(model, "z").slopes["estimate"]
        assert slope == pytest.approx(average_difference(fit, DATA, "z"), rel=1e-6)


def test_slopes_within_levels_and_at_values():
    fit = eq.ols("y ~ a * b * log(z) + z:x:w", DATA)
    found = eq.slopes(fit, "z", within="a", at={"x": [1, 2]}).slopes
    for name, slope in found.select("within", "estimate").rows():
        level, x = name.split(":")
        own = DATA.with_columns(a=pl.lit(level), x=float(x))
        assert slope == pytest.approx(average_difference(fit, own, "z"), rel=1e-6)
    with refused("needs the rows", '"w"'):
        eq.slopes(eq.loads(fit.saved()), "z", at={"x": 1})


def test_the_error_of_a_slope_is_that_of_its_combination():
    fit = eq.ols("y ~ z + log(z)", DATA, cov="hc1")
    weights = np.array([0, 1, (1 / DATA["z"]).mean()])
    (error,) = eq.slopes(fit, "z").slopes["std_error"]
    assert error == pytest.approx((weights @ fit.covariance @ weights) ** 0.5)


def test_slopes_that_do_not_exist():
    with refused("factor"):
        eq.slopes(eq.ols("y ~ a", DATA), "a")
    with refused("infinite"):
        eq.slopes(eq.ols("prod ~ sqrt(dose)", TRIAL), "dose")
    assert "all one slope" in str(eq.slopes(eq.ols("y ~ a + x", DATA), "x", within="a"))


@pytest.mark.parametrize(
    "terms", ["poly(dose, 2)", "I(dose^2) + dose", "scale(dose) + I((dose - 9)^2)"]
)
def test_degrees_and_lack_of_fit_are_those_of_nested_fits(terms, any_batches, monkeypatch):
    monkeypatch.setattr("esquadro.effects.doses.MOST_DRAWN", 10)
    base = "prod ~ C(bloco) + cultivar"
    more = ("", "+ dose", "+ poly(dose, 2)", "+ poly(dose, 3)", "+ C(dose)")
    fits = [eq.ols(base + own, TRIAL) for own in more]
    rss = np.array([fit.rss for fit in fits])
    result = eq.curve(eq.ols(f"{base} + {terms}", TRIAL), "dose")
    sums = np.array([*-np.diff(rss)[:3], rss[2] - rss[4]])
    np.testing.assert_allclose(result.degrees["ss"], sums)
    np.testing.assert_allclose(result.degrees["f"], sums / [1, 1, 1, 2] / fits[4].sigma ** 2)
    (row,) = result.to_dict()["curves"]
    assert row["lack_of_fit_p"] == pytest.approx(eq.anova(fits[2], fits[4]).f.p_value)
    assert row["r2_means"] == pytest.approx((rss[0] - rss[2]) / (rss[0] - rss[4]))
    np.testing.assert_allclose(row["coefficients"][1:], fits[2].estimates[-2:])
    through = eq.curve(fits[4], "dose", degree=2).to_dict()["curves"][0]
    np.testing.assert_allclose(through["coefficients"], row["coefficients"])


@pytest.mark.parametrize(
    "terms", ["poly(dose, 2)", "dose + sqrt(dose)", "poly(dose, 3)", "ns(dose, 2)"]
)
def test_at_fiellers_limits_the_slope_is_just_significant(terms):
    fit = eq.ols(f"prod ~ C(bloco) + {terms}", eq.simulate_trial(4).filter(cultivar="A"))
    (row,) = eq.curve(fit, "dose").curves.to_dicts()
    places = [row["optimum_low"], row["optimum"], row["optimum_high"]]
    slopes = eq.slopes(fit, "dose", at={"dose": places}).slopes
    np.testing.assert_allclose(slopes["p_value"], [0.05, 1, 0.05], 1e-5)
    (mean,) = eq.means(fit, "dose", at={"dose": row["optimum"]}).means["estimate"]
    assert (row["at_optimum"], row["kind"], row["inside"]) == (pytest.approx(mean), "maximum", True)


def test_the_optimum_is_covered_and_a_true_curve_rarely_lacks_fit():
    random = np.random.default_rng(0)
    dose = np.tile([0.0, 50, 100, 150, 200], 4)
    covered = lacking = 0
    for _ in range(200):
        data = {"x": dose, "y": -(((dose - 130) / 50) ** 2) + random.normal(size=20)}
        (row,) = eq.curve(eq.ols("y ~ poly(x, 2)", data), "x").curves.to_dicts()
        covered += row["optimum_low"] is None or row["optimum_low"] < 130 < row["optimum_high"]
        lacking += row["lack_of_fit_p"] < 0.05
    low, high = stats.binom.interval(0.999, 200, 0.05)
    assert low <= 200 - covered <= high and low <= lacking <= high


def test_each_level_has_its_own_curve_and_its_own_range():
    data = TRIAL.filter((pl.col("cultivar") != "B") | (pl.col("dose") <= 100))
    result = eq.curve(eq.ols("prod ~ cultivar * poly(dose, 2)", data), "dose", within="cultivar")
    for row in result.to_dict()["curves"]:
        own = data.filter(cultivar=row["within"])
        square, linear, constant = np.polyfit(own["dose"], own["prod"], 2)
        np.testing.assert_allclose(row["coefficients"], [constant, linear, square])
        assert row["optimum"] == pytest.approx(-linear / square / 2)
        assert row["inside"] == (0 <= row["optimum"] <= own["dose"].max())
    assert result.curves["inside"].to_list() == [True, False, True] and "OUTSIDE" in str(result)


def test_absorbed_and_saved_models_have_the_same_curve():
    plain = eq.curve(eq.ols("prod ~ poly(dose, 2) + C(bloco)", TRIAL), "dose").to_dict()
    absorbed = eq.ols("prod ~ poly(dose, 2) | bloco", TRIAL)
    assert_alike(eq.curve(absorbed, "dose").to_dict(), plain, ["formula", "notes"])
    saved = eq.curve(eq.loads(absorbed.saved()), "dose").to_dict()
    assert_alike(saved["points"], plain["points"])
    assert saved["curves"][0]["lack_of_fit_p"] is None and "was not tested" in " ".join(
        saved["notes"]
    )


def test_years_keep_their_digits():
    data = TRIAL.with_columns(year=pl.col("dose") // 50 + 2000)
    one = eq.curve(eq.ols("prod ~ poly(dose, 3)", data), "dose")
    other = eq.curve(eq.ols("prod ~ poly(year, 3)", data), "year")
    np.testing.assert_allclose(other.degrees["f"], one.degrees["f"], 1e-9)
    assert (other.curves["optimum"][0] - 2000) * 50 == pytest.approx(one.curves["optimum"][0], 1e-6)


def test_one_row_for_each_dose():
    data = TRIAL.group_by("dose").agg(pl.col("prod").mean())
    result = eq.curve(eq.ols("prod ~ poly(dose, 2)", data), "dose")
    fitted = np.polyval(np.polyfit(data["dose"], data["prod"], 2), data["dose"])
    assert result.curves["r2_means"][0] == pytest.approx(
        np.corrcoef(fitted, data["prod"])[0, 1] ** 2
    )
    assert "was not tested" in str(result)


@pytest.mark.parametrize(
    ("terms", "options", "reason"),
    [
        ("cultivar + dose", {"of": "cultivar"}, "holds text"),
        ("poly(dose, 5)", {}, "too few values"),
        ("C(dose)", {"degree": 5}, "too few values"),
        ("dose", {"degree": 2}, "C(dose)"),
        ("dose", {"at": "dose=3"}, "runs over all"),
        ("dose + offset(dose)", {}, "offset"),
    ],
)
def test_refusals(terms, options, reason):
    with refused(reason):
        eq.curve(eq.ols(f"prod ~ {terms}", TRIAL), **{"of": "dose"} | options)


def test_textbook_curves(reference, cli):
    def curve(name, formula, of):
        return cli("curve", reference / "trials" / name, formula, "--of", of, "--json").json

    (row,) = curve("pim12.csv", "prod ~ C(bloco) + P2O5 + I(P2O5^2)", "P2O5")["curves"]
    np.testing.assert_allclose(row["coefficients"], [5.18964, 0.138949, -0.000986286], 4e-6)
    assert row["lack_of_fit_p"] == pytest.approx(stats.f.sf(5.6618, 2, 12), 1e-4)
    found = curve("gesso.csv", "peso ~ C(gesso)", "gesso")
    assert [round(own["ss"], 2) for own in found["degrees"][:3]] == [423.15, 1285.84, 155.04]
    (row,) = found["curves"]
    assert (round(row["optimum"], 2), round(row["r2_means"], 4)) == (174.84, 0.8801)
    (row,) = curve("fosforo.csv", "mspa ~ poly(dose, 2) | bloco", "dose")["curves"]
    assert (round(row["optimum"], 2), row["inside"]) == (373.37, False)
