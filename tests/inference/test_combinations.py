"""Linear combinations, against the textbook's matrices."""

import numpy as np
import polars as pl
from hypothesis import given, strategies as st
from oracle import SERIES
from scipy import stats

import esquadro as eq

X = np.column_stack([np.ones(600), SERIES["x"], SERIES["z"]])
WEIGHTS = st.lists(st.integers(-5, 5), min_size=3, max_size=3).filter(any)


@given(WEIGHTS, st.integers(-9, 9), st.sampled_from([1.0, 2.0**600, 2.0**-600]))
def test_they_are_the_textbooks_in_any_units(weights, constant, unit):
    b, (rss,), *_ = np.linalg.lstsq(X, SERIES["y"])
    estimate = weights @ b - constant
    error = np.sqrt(weights @ np.linalg.inv(X.T @ X) @ weights * rss / 597)
    fit = eq.ols("y ~ x + z", SERIES.with_columns(pl.col("y") * unit))
    found = fit.combinations(np.array([weights], float), np.array([constant * unit]))
    ours = found.estimates(0.9)
    low, high = stats.t.interval(0.9, 597, estimate, error)
    sizes = np.ravel([ours.estimate, ours.std_error, ours.ci_low, ours.ci_high]) / unit
    np.testing.assert_allclose(sizes, [estimate, error, low, high], 1e-9)
    np.testing.assert_allclose(found.joint_test([0]).statistic, (estimate / error) ** 2, 1e-9)


@given(WEIGHTS)
def test_one_is_estimable_if_it_obeys_the_aliases(weights):
    fit = eq.ols("y ~ x + I(2 * x)", SERIES)
    found = fit.combinations(np.array([weights], float), np.zeros(1))
    _, of_x, of_twice_x = weights
    assert found.estimable.tolist() == [of_twice_x == 2 * of_x]
