"""Absorbed factors, against the regression on their dummies. All data here is simulated."""

import numpy as np
import polars as pl
import pytest
from designs import hard_design
from hypothesis import given, settings, strategies as st
from oracle import SERIES, assert_alike, digits, exact_fit, refused

import esquadro as eq

DATA = SERIES.with_columns(
    nested=pl.col("farm") // 5,
    apart=pl.col("year") % 3 + 10 * (pl.col("farm") % 2),
    single=pl.when(pl.col("t") < 9).then(-pl.col("t")).otherwise("farm").cast(pl.String),
    chain=(pl.col("t") + 2) // 8,
    link=pl.col("t") // 8,
    n=pl.col("t") % 3 + 1,
)
FACTORS = {
    "farm": "C(farm)",
    "farm + year": "C(farm) + C(year)",
    "nested + farm": "C(farm)",
    "farm + apart": "C(farm) + C(apart)",
    "single + year": "single + C(year)",
    "farm + apart + year": "C(farm) + C(apart) + C(year)",
    "g * nested + year": "g * C(nested) + C(year)",
    "chain + link": "C(chain) + C(link)",
}
TERMS = "x + z + f"


def both(factors, data=DATA, **options):
    dummies = eq.ols(f"y ~ {TERMS} + {FACTORS[factors]}", data, **options)
    return eq.ols(f"y ~ {TERMS} | {factors}", data, **options), dummies


@pytest.mark.parametrize("options", [{}, {"weights": "w", "freq": "n"}])
@pytest.mark.parametrize("factors", FACTORS)
def test_the_fit_is_the_dummy_regression(any_batches, factors, options):
    fit, dummies = both(factors, **options)
    assert fit.terms == dummies.terms[1:5]
    assert fit.df_residual == dummies.df_residual
    np.testing.assert_allclose(fit.estimates, dummies.estimates[1:5], 1e-10)
    np.testing.assert_allclose(fit.covariance, dummies.covariance[1:5, 1:5], 1e-9)
    for name in ("r2", "adj_r2", "sigma", "aic"):
        assert getattr(fit, name) == pytest.approx(getattr(dummies, name), 1e-10)
    alone = eq.ols(f"y ~ {FACTORS[factors]}", DATA, **options)
    assert fit.within_r2 == pytest.approx(1 - fit.rss / alone.rss)
    assert fit.f == pytest.approx(eq.anova(alone, dummies).f.statistic)
    assert eq.ols(f"y ~ 1 | {factors}", DATA, **options).rss == pytest.approx(alone.rss)
    np.testing.assert_allclose(fit.residuals(), dummies.residuals(), atol=1e-10)


@pytest.mark.parametrize("factors", FACTORS)
def test_predictions_and_influence(factors, tmp_path):
    fit, dummies = both(factors, weights="w")
    fit.save(tmp_path / "m.json")
    new, keys = DATA.with_columns(pl.col("x") + 1), ("predicted", "lower")
    for model in (fit, eq.load(tmp_path / "m.json")):
        ours, theirs = (one.predict(new, "prediction").select(keys) for one in (model, dummies))
        np.testing.assert_allclose(ours, theirs, 1e-9)
    ours, theirs = (eq.influence(one, dfbetas=True).to_polars() for one in (fit, dummies))
    np.testing.assert_allclose(ours, theirs.select(ours.columns), 1e-6, 1e-9)
    found = eq.influence(fit)
    rest = DATA.filter(~pl.col("t").is_in(found.top["row"].to_list()))
    np.testing.assert_allclose(
        found.without_top["without"], eq.ols(fit.formula, rest, weights="w").estimates
    )


def is_nested(factor, cluster):
    return len(set(zip(DATA[factor], DATA[cluster], strict=True))) == DATA[factor].n_unique()


@pytest.mark.parametrize("cluster", ["unit", "region"])
def test_a_panel_of_two_periods_has_the_errors_of_its_differences(any_batches, cluster):
    """But for the factor (n − 1)/(n − k) of each."""
    x, noise = np.random.default_rng(3).normal(size=(2, 2, 100))
    y, unit = x + noise, np.arange(100)
    groups = {"unit": unit, "region": unit // 4}
    panel = {"y": y.ravel(), "x": x.ravel()} | {k: np.tile(v, 2) for k, v in groups.items()}
    changes = {"y": y[1] - y[0], "x": x[1] - x[0]} | groups
    within = eq.ols("y ~ x | unit", panel, cov=f"cluster:{cluster}")
    differenced = eq.ols("y ~ 0 + x", changes, cov=f"cluster:{cluster}")
    assert within.covariance == pytest.approx(differenced.covariance * 199 / 198)


def test_an_event_study_has_the_baseline_that_it_names():
    unit, period = np.divmod(np.arange(100), 5)
    treated = (unit < 8) * 1.0
    y = unit + period**2 + treated * np.array([1, -2, 4, 9, 20])[period]
    data = {"y": y, "unit": unit, "period": period + 1, "treated": treated}
    for rest in ("| unit + period", "+ C(unit) + C(period)"):
        fit = eq.ols(f"y ~ treated:C(period, ref=3) {rest}", data)
        effects = {t[-2]: fit[t].estimate for t in fit.terms if t.startswith("treated")}
        assert effects == pytest.approx({"1": -3, "2": -6, "4": 5, "5": 16})


@pytest.mark.parametrize("cov", ["hc1", "hc2", "hc3", "cluster:farm", "cluster:farm,year", "hac:3"])
@pytest.mark.parametrize("factors", ["farm", "single + year", "farm + apart + year"])
def test_every_covariance(factors, cov):
    fit, dummies = both(factors, cov=cov, weights="w")
    expected = dummies.covariance[1:5, 1:5]
    if cov.startswith("cluster"):
        clusters = cov.removeprefix("cluster:").split(",")
        names = factors.split(" + ")
        counted = [f for f in names if not any(is_nested(f, cluster) for cluster in clusters)]
        beyond_one = sum(DATA[name].n_unique() - 1 for name in counted)
        largest = max((DATA[name].n_unique() for name in names if name not in counted), default=1)
        k = 5 + min(beyond_one, dummies.rank - 4 - largest)
        expected = expected * dummies.df_residual / (fit.n - k)
    np.testing.assert_allclose(fit.covariance, expected, 1e-8)
    assert "leverage 1" not in str(fit)


def test_instruments():
    options = {"endog": "d", "instruments": "u + v"}
    fit, dummies = (
        eq.iv(f"y ~ x + d {rest}", DATA, **options)
        for rest in ("| farm + year", "+ C(farm) + C(year)")
    )
    np.testing.assert_allclose(fit.covariance, dummies.covariance[1:3, 1:3], 1e-9)
    assert_alike(*(one.to_dict()["instrument_tests"] for one in (fit, dummies)))


@pytest.mark.parametrize("factors", ["farm", "farm + apart"])
def test_checks(factors):
    ours, theirs = (eq.check(one).to_dict() for one in both(factors, weights="w"))
    mine, other = ({t["test"]: t["statistic"] for t in one["tests"]} for one in (ours, theirs))
    for name in ("reset", "square", "durbin_watson", "jarque_bera"):
        assert mine[name] == pytest.approx(other[name], rel=1e-3 if name == "square" else 1e-6)
    assert_alike(*(one["assumptions"][0]["sizes"]["box_cox"] for one in (ours, theirs)))
    fit = eq.ols(f"y ~ x + z | {factors}", DATA)
    split = eq.ols(f"y ~ (x + z) * I(t >= 200) | {factors}", DATA)
    result = eq.check(fit, break_at="t >= 200")
    chow = result.tests.filter(test="chow")["statistic"][0]
    assert chow == pytest.approx(eq.anova(fit, split).f.statistic)
    assert len(result.charts()) == 9


def test_collinearity_and_ridge_are_within_the_groups():
    fit, columns = eq.ols("y ~ x + d + u | farm", DATA), ["x", "d", "u", "y"]
    within = DATA.select(pl.col(columns) - pl.col(columns).mean().over("farm")).to_numpy()
    X, y, lengths = within[:, :3], within[:, 3], np.linalg.norm(within[:, :3], axis=0)
    vif = np.linalg.inv(np.corrcoef(X.T)).diagonal()
    np.testing.assert_allclose(eq.collinearity(fit).terms["vif"], vif)
    inverse = np.linalg.inv(X.T @ X + 0.1 * np.diag(lengths**2))
    ridge, residuals = eq.ridge(fit, 0.1), y - X @ inverse @ X.T @ y
    np.testing.assert_allclose(ridge.estimates, inverse @ X.T @ y)
    np.testing.assert_allclose(DATA["y"] - ridge.predict(DATA)["predicted"], residuals, atol=1e-10)
    leverage = 1 / DATA.select(pl.len().over("farm")).to_numpy()[:, 0] + np.vecdot(X @ inverse, X)
    press = eq.ridge_trace(fit, [0.1], press=True).press[0]
    assert press == pytest.approx(np.square(residuals / (1 - leverage)).sum())
    assert all("within" in str(one) for one in (ridge, eq.collinearity(fit)))


def test_effects_add_up_to_the_fit():
    fit = eq.ols("y ~ x | farm + year", DATA)
    own = {(name, level): effect for name, level, _, effect in fit.effects.rows()}
    sums = [own["farm", str(a)] + own["year", str(b)] for a, b in DATA["farm", "year"].rows()]
    np.testing.assert_allclose(
        sums + fit.estimates[0] * DATA["x"].to_numpy(), fit.fitted()["fitted"]
    )


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize(
    ("term", "factors"),
    [
        ("sqrt(farm)", "farm"),
        ("I(log(farm) + year / 7)", "farm + year"),
        ("I(x + link / 3)", "chain + link"),
    ],
)
def test_what_the_groups_determine_is_aliased(term, factors, copies):
    data = pl.concat([DATA] * copies)
    fit, without = (eq.ols(f"y ~ x + {t} z | {factors}", data) for t in (f"{term} +", ""))
    assert np.isnan(fit.estimates[1])
    np.testing.assert_allclose(fit.std_errors[[0, 2]], without.std_errors, 1e-10)
    assert "liased" in str(fit)


@settings(max_examples=80)
@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([40, 1200]),
    troubles=st.sets(
        st.sampled_from(["twins", "offset", "timestamps", "huge", "tiny", "outlier"]), max_size=2
    ),
    between=st.sampled_from([0, 1, 1e3, 1e7]),
    two=st.booleans(),
)
def test_digits_hold(kernel, seed, rows, troubles, between, two):
    (X, y), random = hard_design(seed, rows, 2, troubles), np.random.default_rng(seed)
    a, b = random.permutation(rows) % 4, random.permutation(rows) % 3 * two
    X[1] += between * np.abs(X[1]).mean() * np.sin(a + 0.0) * ("twins" not in troubles)
    data = {"y": y, "a": a, "b": b} | {f"x{j}": column for j, column in enumerate(X)}
    fit = eq.ols("y ~ . | a + b" if two else "y ~ . - b | a", data)
    dummies = [1.0 * (own == level) for own in (a, b) for level in range(1, own.max() + 1)]
    exact = exact_fit([*X, *dummies], y)
    for j in range(len(X)):
        estimate, error = exact.estimates[j + 1], exact.std_errors[j + 1]
        assert digits(fit.estimates[j], estimate, max(abs(estimate), error)) >= fit.digits >= 10
        assert digits(fit.std_errors[j], error) >= fit.digits


def test_a_long_chain_converges_or_is_refused(monkeypatch):
    random, place = np.random.default_rng(0), np.arange(60_000)
    x, a, b = random.normal(size=len(place)), place // 6, (place + 3) // 6
    effects = random.normal(size=(2, 10_001)).cumsum(axis=1)
    data = {"x": x + effects[0, b], "y": 2 * x + effects[1, a], "a": a, "b": b}
    assert eq.ols("y ~ x | a + b", data).estimates[0] == pytest.approx(2, 1e-12)
    monkeypatch.setattr("esquadro.absorption.dummies._MOST_FACTOR_FLOPS", -1)
    monkeypatch.setattr("esquadro.absorption.dummies._MOST_STEPS", 20)
    with refused("did not converge"):
        eq.ols("y ~ x | a + b", data)


def test_new_rows_need_known_and_connected_levels():
    fit = eq.ols("y ~ x | farm + apart", DATA)
    new = {"x": [1, 1], "farm": [1.0, 2.0], "apart": [10, 10]}
    assert fit.predict(new)["estimable"].to_list() == [True, False]
    with refused('"99" on row 2', "never saw"):
        fit.predict(new | {"farm": [1, 99]})


def test_the_command(cli, tmp_path):
    DATA.rename({"farm": "a farm"}).write_csv(path := tmp_path / "d.csv")
    arguments = ("-y", "y", "-x", "x", "--absorb", "a farm", "--absorb", "f:g", "--json")
    found = cli("fit", path, *arguments, "--effects", tmp_path / "e.csv").json
    assert [row["term"] for row in found["coefficients"]] == ["x"]
    assert found["df_residual"] == 600 - 1 - 25 - 5
    assert pl.read_csv(tmp_path / "e.csv").height == 31
