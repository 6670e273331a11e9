"""Weights, covariances, GLS, instruments and hypotheses, against R, SAS and the textbook."""

import json

import numpy as np
import polars as pl
import pytest
from designs import COVARIANCES, ESTIMATORS, ODD_COLUMNS
from hypothesis import given, strategies as st
from oracle import R_ANSWERS, SERIES, assert_alike, assert_same, digits_held, exact_fit, refused
from sas import assert_prints_as

import esquadro as eq

FORMULA = "y ~ x + z + f"
X = np.column_stack([np.ones(600), SERIES["x"], SERIES["z"], *(SERIES["f"] == f for f in "bc")])
Y = SERIES["y"].to_numpy()


def test_weighted_figures():
    fit = ESTIMATORS["wls"](SERIES)
    ours = [fit.log_likelihood, fit.aic, fit.r2, fit.sigma]
    np.testing.assert_allclose(ours, R_ANSWERS["wls figures"], 1e-11)


def test_instrument_tests():
    ours = [(test.statistic, test.p_value) for test in ESTIMATORS["iv"](SERIES).instrument_tests]
    np.testing.assert_allclose(np.ravel(ours), R_ANSWERS["iv tests"], 1e-8)


@pytest.mark.parametrize("kind", ["hc1", "hc3"])
def test_instrument_tests_are_as_robust_as_the_fit(kind):
    tests = ESTIMATORS["iv"](SERIES, cov=kind).instrument_tests[:2]
    ours = np.ravel([(test.statistic, test.p_value) for test in tests])
    np.testing.assert_allclose(ours, R_ANSWERS[f"iv tests {kind}"], 1e-8)


@pytest.mark.parametrize("cov", ["classical", "hc0"])
def test_strong_first_stages_that_cannot_tell_two_terms_apart(cov):
    """Simulated: every instrument moves both terms alike."""
    x, u, v, w, first, second, noise = np.random.default_rng(1).normal(size=(7, 400))
    a, b = u + v + w + first, u + v + w + second
    data = {"y": a + b + noise, "a": a, "b": b, "x": x, "u": u, "v": v, "w": w}
    fit = eq.iv("y ~ a + b + x", data, endog="a + b", instruments="u + v + w", cov=cov)
    Z, others = np.column_stack([np.ones(400), x, u, v, w]), np.column_stack([np.ones(400), x, b])
    inverse = np.linalg.inv(Z.T @ Z)
    left = a - others @ np.linalg.lstsq(Z @ inverse @ Z.T @ others, a)[0]
    slopes = inverse @ Z.T @ left
    squares = np.square(left - Z @ slopes)
    variances = squares if cov == "hc0" else squares.sum() / 395
    covariance = (inverse @ (Z.T * variances) @ Z @ inverse)[2:, 2:]
    tests = {(test.test, test.term): test for test in fit.instrument_tests}
    ours = tests["conditional_f", "a"]
    assert (ours.df, ours.df_denominator) == (2, 395)
    assert ours.statistic == pytest.approx(slopes[2:] @ np.linalg.solve(covariance, slopes[2:]) / 2)
    assert tests["first_stage_f", "a"].statistic > 100
    assert eq.check(fit).findings["exogenous"].verdict == "matters"
    assert "weak instruments" in " ".join(str(fit).split())


def test_two_step_gmm():
    own, Z = X.copy(), np.column_stack([X[:, [0, 1, 3, 4]], SERIES.select("u", "v")])
    own[:, 2] = SERIES["d"]

    def step(weighting):
        return np.linalg.solve(own.T @ Z @ weighting @ Z.T @ own, own.T @ Z @ weighting @ Z.T @ Y)

    scores = Z * (Y - own @ step(np.linalg.inv(Z.T @ Z)))[:, None]
    estimates = step(weighting := np.linalg.inv(scores.T @ scores))
    fit, moments = ESTIMATORS["iv"](SERIES, method="gmm"), Z.T @ (Y - own @ estimates)
    np.testing.assert_allclose(fit.estimates, estimates, 1e-9)
    assert fit.instrument_tests[-1].statistic == pytest.approx(moments @ weighting @ moments)


def assert_is_gls(fit, covariance):
    precision = np.linalg.inv(covariance)
    inverse = np.linalg.inv(X.T @ precision @ X)
    residual = Y - X @ (estimates := inverse @ X.T @ precision @ Y)
    np.testing.assert_allclose(fit.estimates, estimates, 1e-9)
    np.testing.assert_allclose(
        fit.covariance, inverse * (residual @ precision @ residual) / 595, 1e-8
    )
    np.testing.assert_allclose(fit.residuals()["residual"], residual, atol=1e-9)
    return residual


def test_generalised_least_squares(any_batches):
    lags = np.abs(np.subtract.outer(np.arange(600), np.arange(600)))
    given = 0.4**lags + np.equal.outer(*[SERIES["farm"].to_numpy()] * 2)
    assert_is_gls(eq.gls(FORMULA, SERIES, given), given)
    fit = eq.ols(FORMULA, SERIES, ar1=True)
    residual = assert_is_gls(fit, fit.rho**lags)
    assert fit.rho == pytest.approx(residual[1:] @ residual[:-1] / (residual[:-1] @ residual[:-1]))
    assert_same(eq.ols(FORMULA, SERIES.sort("x"), ar1=True, order="t"), fit)
    logs = np.log(np.square(Y - X @ np.linalg.lstsq(X, Y)[0]))
    variances = np.exp(X @ np.linalg.lstsq(X, logs)[0])
    assert_is_gls(eq.ols(FORMULA, SERIES, fgls=True), np.diag(variances))


@given(st.integers(0, 999), st.sampled_from([30, 1500]), st.sampled_from([1, 1e-4, 1e-9]))
def test_weights_keep_the_digits(seed, rows, apart):
    random = np.random.default_rng(seed)
    x, counts = 1e4 + random.normal(size=rows), random.integers(0, 4, rows)
    z = x + apart * random.normal(size=rows)
    y = x - z + random.normal(size=rows)
    exact = exact_fit([x.repeat(counts), z.repeat(counts)], y.repeat(counts))
    fit = eq.ols_arrays(np.column_stack([x, z]), y, freq=counts)
    assert 10 <= fit.digits <= digits_held(fit, exact)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda fit: fit,
        eq.collinearity,
        eq.check,
        lambda fit: eq.anova(fit, type=3),
        lambda fit: eq.ridge(fit, "press"),
        lambda fit: eq.pcr(fit, 1),
        lambda fit: eq.test(fit, "x = z"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, *({"cov": k} for k in COVARIANCES[4:])])
def test_frequencies_are_repeated_rows(analysis, options):
    data = SERIES[:150].with_columns(count=pl.col("t") % 4)
    repeated = data[np.arange(150).repeat(data["count"])]
    ours = analysis(eq.ols(FORMULA, data, freq="count", **options)).to_dict()
    theirs = analysis(eq.ols(FORMULA, repeated, **options)).to_dict()
    assert_alike(ours, theirs, ("notes", "remedies", "freq", "n_read", "digits", "method"))


def test_zero_weights_and_gaps_leave_the_rows_out():
    weights, farms = SERIES["w"].scatter([0, 1], 0).scatter(2, None), SERIES["farm"].clone()
    data = SERIES.with_columns(weights, farms.scatter(3, None))
    fit = ESTIMATORS["wls"](data, cov="cluster:farm")
    assert_same(fit, ESTIMATORS["wls"](SERIES[4:], cov="cluster:farm"))
    assert fit.to_dict()["dropped_by_column"] == {"w": 1, "farm": 1}


def test_sas_weights(reference):
    printed = json.loads((reference / "sas/class.json").read_text())["weighted"]
    data = pl.read_csv(reference / "sas/class.csv")
    data = data.with_columns(w=pl.Series(printed["weights"]).cast(float))
    fit = eq.ols("Weight ~ Age + Height", data, weights="w")
    ours = [fit.rss, eq.influence(fit).press, *fit.predict(data)["predicted"]]
    for value, text in zip(
        ours, [printed["sse"], printed["press"], *printed["predicted"]], strict=True
    ):
        assert_prints_as(value, text)


def test_bad_input():
    with refused("one cluster"):
        eq.ols("y ~ x", SERIES, where="farm == 1", cov="cluster:farm")
    with refused("Too few instruments"):
        eq.iv("y ~ x + d", SERIES, endog="x + d", instruments="u")
    with refused("tied", '"year"'):
        eq.ols("y ~ x", SERIES, cov="hac", order="year")
    with refused("not positive definite"):
        eq.gls("y ~ x", SERIES, np.ones((600, 600)))
    with refused('"z" is -', "row"):
        eq.ols("y ~ x", SERIES, weights="z")
    with refused("whole number"):
        eq.ols("y ~ x", SERIES, freq="w")
    with refused("contradicts"):
        eq.test(eq.ols("y ~ x", SERIES), "x = 1, 2*x = 3")


def test_the_scale_of_a_given_covariance_changes_no_interval():
    fits = (eq.gls("y ~ x", ODD_COLUMNS, scale * (np.eye(48) + 0.2)) for scale in (1, 100))
    np.testing.assert_allclose(*(fit.predict(ODD_COLUMNS, "prediction") for fit in fits))
    with refused("variances differ"):
        eq.gls("y ~ x", ODD_COLUMNS, np.diag(ODD_COLUMNS["w"])).predict(ODD_COLUMNS, "prediction")
