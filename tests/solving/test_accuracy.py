"""Hard designs against rational arithmetic. All data here is simulated."""

from fractions import Fraction
from operator import mul

import numpy as np
import polars as pl
import pytest
from designs import TROUBLES, hard_design
from hypothesis import given, settings, strategies as st
from oracle import assert_holds, assert_same, digits, exact_fit, root

import esquadro as eq


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([12, 100, 1001, 2500]),
    width=st.integers(1, 6),
    troubles=st.sets(st.sampled_from(TROUBLES), max_size=3),
    intercept=st.booleans(),
)
def test_digits_never_claims_more_than_holds(kernel, seed, rows, width, troubles, intercept):
    X, y = hard_design(seed, rows, width, troubles)
    fit = eq.ols_arrays(X.T, y, intercept=intercept)
    assert_holds(fit, exact_fit(X, y, intercept))


@pytest.mark.parametrize("seed", range(12))
def test_repeated_rows_whose_roundings_add_up(kernel, seed):
    X, y = hard_design(seed, 16, 3, {TROUBLES[seed % 5], "two values"})
    fit = eq.ols_arrays(np.repeat(X.T, 20_000, axis=0), np.repeat(y, 20_000))
    assert_holds(fit, exact_fit(X, y, repeats=20_000))


@pytest.mark.parametrize(("noise", "method"), [(1, "fast"), (3e-3, "refined"), (1e-9, "exact")])
def test_each_method_is_taken_when_it_is_the_cheapest_that_holds(kernel, noise, method):
    random = np.random.default_rng(1)
    x, group = random.normal(size=5000), random.integers(0, 3, 5000)
    y = 2 + x + group + noise * random.normal(size=5000)
    fit = eq.ols("y ~ x * C(g)", {"x": x, "g": group, "y": y})
    dummies = [(group == level) * 1.0 for level in (1, 2)]
    assert fit.to_dict()["method"] == method
    assert_holds(fit, exact_fit([x, *dummies, *(x * dummy for dummy in dummies)], y))


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([30, 1500]), st.floats(0, 4), st.integers(2, 4))
def test_powers_and_products_are_not_rounded(seed, rows, offset, degree):
    random = np.random.default_rng(seed)
    x, z, y = random.normal(size=(3, rows))
    x += 10 ** (offset * 2 / degree)
    fit = eq.ols(f"y ~ poly(x, {degree}) + x:z + I(z / x - 1)", {"x": x, "y": y, "z": z})
    xs, zs = [Fraction(v) for v in x], [Fraction(v) for v in z]
    columns = [[v**power for v in xs] for power in range(1, degree + 1)]
    columns.append([a * b for a, b in zip(xs, zs, strict=True)])
    # A quotient to 200 bits keeps the common denominator small.
    columns.append(
        [Fraction(round(b / a * 2**200), 2**200) - 1 for a, b in zip(xs, zs, strict=True)]
    )
    assert_holds(fit, exact_fit(columns, y))


def test_an_outlier_of_1e200_that_the_fit_passes_through():
    x, z, y = np.random.default_rng(2).normal(size=(3, 30))
    x[0] = y[0] = 1e200
    assert_holds(eq.ols_arrays(np.column_stack([x, z]), y), exact_fit([x, z], y))


def test_a_wide_design_in_extended_precision():
    """Columns of small integers and an exact target, so that the answer is known."""
    random = np.random.default_rng(3)
    X = random.integers(-9, 10, (300, 120)).astype(float)
    X[:, 70] = X[:, 3] - 2 * X[:, 60] + 5
    slopes = random.integers(-5, 6, 120).astype(float)
    slopes[70] = 0
    fit = eq.ols_arrays(X, 7 + X @ slopes)
    slopes[70] = np.nan
    np.testing.assert_array_equal(fit.estimates, [7, *slopes])
    assert fit.to_dict()["aliases"][0]["relation"] == "x71 = 5 + x4 - 2 x61"
    y = random.normal(size=300)
    assert eq.ols_arrays(X, y).rss == pytest.approx(
        eq.ols_arrays(np.delete(X, 70, 1), y).rss, 1e-11
    )


@pytest.mark.parametrize("troubles", [set(), {"twins"}, {"near exact"}, {"huge", "sorted"}])
@pytest.mark.parametrize(("rows", "threads"), [(7, 1), (64, 3), (999, 2)])
def test_batches_threads_and_row_order_change_nothing(monkeypatch, troubles, rows, threads):
    X, y = hard_design(5, 1500, 3, troubles)
    groups = np.sort(np.random.default_rng(0).choice(["b", "c", "a d", "é"], 1500))[::-1]
    frame = pl.DataFrame({"y": y, "u": X[0], "v": X[1], "w": X[2], "g": groups})
    whole = eq.ols("y ~ u + v + w * g", frame)
    monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", rows)
    monkeypatch.setattr("esquadro.moments.passes.thread_count", lambda: threads)
    monkeypatch.setattr("esquadro.moments.passes._TRIFLING_CELLS", 0)
    for data in (frame, frame.reverse(), frame.sample(fraction=1, shuffle=True, seed=1).lazy()):
        fit = eq.ols("y ~ u + v + w * g", data)
        assert fit.terms == whole.terms
        assert_same(fit, whole)


@given(st.integers(0, 2**32), st.lists(st.integers(-600, 600), min_size=4, max_size=4))
def test_units_change_no_test_statistic(seed, exponents):
    X, y = hard_design(seed, 40, 3, {"twins"})
    fit = eq.ols_arrays(X.T, y)
    rescaled = eq.ols_arrays(np.ldexp(X.T, exponents[:3]), np.ldexp(y, exponents[3]))
    np.testing.assert_allclose(rescaled.coefficients["t"], fit.coefficients["t"], 1e-11)
    assert (rescaled.r2, rescaled.f) == pytest.approx((fit.r2, fit.f), 1e-11)


@pytest.mark.parametrize("rows", [40, 1500])
@pytest.mark.parametrize("degree", [1, 9])
def test_rows_keep_the_digits_of_the_solve(rows, degree):
    random = np.random.default_rng(4)
    x, y = random.uniform(-9, -3, rows) + 1e10 * (degree == 1), random.normal(size=rows)
    design = [[Fraction(v) ** power for power in range(degree + 1)] for v in x]
    exact = exact_fit(list(zip(*design, strict=True))[1:], y)
    fit = eq.ols(f"y ~ poly(x, {degree})", {"x": x, "y": y})
    residuals, predicted = fit.residuals(), fit.predict({"x": x[:5]}, "confidence")
    for i, row in enumerate(design[:5]):
        fitted = sum(a * b for a, b in zip(row, exact.estimates, strict=True))
        leverage = sum(
            a * b * v
            for a, vs in zip(row, exact.inverse, strict=True)
            for b, v in zip(row, vs, strict=True)
        )
        assert digits(residuals["residual"][i], Fraction(y[i]) - fitted, 1) > 12
        assert digits(predicted["predicted"][i], fitted, 1) > 12
        assert digits(predicted["std_error"][i], root(leverage * exact.rss / exact.df)) > 12


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.floats(0, 9), st.integers(2, 3))
def test_powers_of_whole_numbers_claim_no_digit_too_many(seed, offset, degree):
    random = np.random.default_rng(seed)
    x = np.rint(10**offset * random.uniform(1, 9, 1500))
    group, y = random.integers(0, 2, 1500), random.normal(size=1500)
    fit = eq.ols(f"y ~ C(g) * poly(x, {degree})", {"x": x, "g": group, "y": y})
    powers = [[int(value) ** power for value in x] for power in range(1, degree + 1)]
    within = [list(map(mul, column, group.tolist())) for column in powers]
    assert_holds(fit, exact_fit([group.tolist(), *powers, *within], y))
