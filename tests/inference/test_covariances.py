"""Robust covariances, against R's sandwich."""

import numpy as np
import pytest
from designs import COVARIANCES, ESTIMATORS
from oracle import R_ANSWERS, SERIES

import esquadro as eq

FORMULA = "y ~ x + z + f"


@pytest.mark.parametrize("kind", COVARIANCES)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_covariances_are_those_of_sandwich(any_batches, name, kind):
    fit = ESTIMATORS[name](SERIES, cov=kind)
    np.testing.assert_allclose(fit.estimates, R_ANSWERS[f"{name} estimates"], 1e-10)
    np.testing.assert_allclose(fit.covariance.ravel(), R_ANSWERS[f"{name} {kind}"], 1e-8)
    assert fit.df_tests == {"cluster:farm": 24, "cluster:farm,year": 11}.get(kind, 595)


def test_leverage_one_is_named():
    fit = eq.ols("y ~ x + I(t == 7)", SERIES, cov="hc3")
    assert np.isfinite(fit.std_errors).all()
    assert "Rows of leverage 1: 7." in str(fit)


def test_prais_winsten_covers_with_a_fifth_of_the_times_missing():
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    covered = 0
    for _ in range(300):
        x, noise = lfilter([1], [1, -0.7], random.normal(size=(2, 250)))
        times = np.flatnonzero(random.random(200) > 0.2) + 50
        data = {"t": times, "x": x[times], "y": (x + noise)[times]}
        slope = eq.ols("y ~ x", data, order="t", ar1=True)["x"]
        covered += slope.ci_low < 1 < slope.ci_high
    assert covered / 300 == pytest.approx(0.95, abs=0.035)
