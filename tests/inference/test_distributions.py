"""Tails and critical values, against sums in 50 digits and SciPy."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

from esquadro.inference.distributions import SMALLEST_P, critical_t, f_tail, two_sided_p


def exact_tail(f, half_df, half_denominator):
    """With even degrees of freedom it is a binomial sum."""
    with localcontext(prec=50):
        odds = Decimal(f) * half_df / half_denominator
        trials = half_df + half_denominator - 1
        term, total = (1 + odds) ** -trials, 0
        for count in range(half_df):
            total += term
            term *= odds * (trials - count) / (count + 1)
        return max(float(total), SMALLEST_P)


@settings(max_examples=300)
@given(st.floats(-25, 25), st.sampled_from([1, 2, 7, 100, 2500]), st.floats(0, 9))
def test_the_tail_of_f(deviations, half_df, log_df):
    half = round(10**log_df)
    f = math.exp(deviations * math.sqrt(1 / half_df + 1 / half))
    expected = exact_tail(f, half_df, half)
    assert f_tail(f, 2 * half_df, 2 * half) == pytest.approx(expected, rel=2e-12, abs=0)


@pytest.mark.parametrize("df", [1, 2, 7.3, 95, 192_130, 5e9, math.inf])
def test_few_values_and_many_agree_with_scipy(df):
    t = np.array([0, 1e-200, 1e-6, -0.3, 1, 2, -8, 30, 1e5, np.inf, np.nan])
    expected = np.maximum(2 * stats.t.sf(np.abs(t), df), SMALLEST_P)
    np.testing.assert_allclose(two_sided_p(t, df), expected, 1e-10)
    np.testing.assert_allclose(two_sided_p(np.tile(t, 20), df)[: len(t)], expected, 1e-10)


@given(st.floats(0.01, 1 - 1e-15), st.floats(0, 10))
def test_a_critical_value_has_its_tail(level, log_df):
    t = critical_t(level, 10**log_df)
    assert 2 * stats.t.sf(t, 10**log_df) == pytest.approx(1 - level, rel=1e-12, abs=0)
