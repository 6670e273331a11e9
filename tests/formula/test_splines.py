"""Splines against R's, and their knots against NumPy's quantiles."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracle import R_ANSWERS, SERIES, refused

import esquadro as eq

TERMS = ["ns(x, 1)", "ns(x, 2)", "ns(x, 4)", "ns(x, 9)", "bs(x, 3)", "bs(x, 7)"]


@pytest.mark.parametrize("term", TERMS)
def test_they_are_those_of_r_within_and_beyond_the_data(any_batches, term):
    fit = eq.loads(eq.ols(f"y ~ {term}", SERIES).saved())
    predicted = fit.predict({"x": [-2, 4.5, 12]})["predicted"]
    np.testing.assert_allclose([*fit.estimates, *predicted], R_ANSWERS[term], 1e-9)


@settings(max_examples=20)
@given(st.integers(0, 999), st.sampled_from([128, 1 << 18]), st.sampled_from([0, 1e9]))
def test_knots_are_quantiles_of_the_observations_used(monkeypatch, seed, bins, offset):
    monkeypatch.setattr("esquadro.moments.quantiles._MOST_BINS", bins)
    monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 50)
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(2, 400)) + offset
    n = random.integers(0, 4, 400)
    fit = eq.ols("y ~ ns(x, df=3)", {"x": x, "y": y, "n": n}, freq="n")
    (saved,) = json.loads(fit.saved())["standards"]
    expected = np.quantile(x.repeat(n), [0, 1 / 3, 2 / 3, 1])
    np.testing.assert_allclose(saved["knots"], expected, 1e-12)


def test_refusals():
    with refused("from 3 to 100"):
        eq.ols("y ~ bs(x, 2)", SERIES)
    with refused("two knots in one place"):
        eq.ols("y ~ ns(I(x > 3), 3)", SERIES)
    with refused("only stand as a term"):
        eq.ols("ns(y, 3) ~ x", SERIES)
