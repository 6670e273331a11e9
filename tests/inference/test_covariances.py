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
