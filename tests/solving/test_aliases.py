"""Aliases proved in float64, against big integers and the SVD. All data here is simulated."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import assert_same

import esquadro as eq

WIDTH = 24
RELATIONS = {
    "sum": lambda X, random: X[1] + X[4],
    "units": lambda X, random: X[2] * 2.20462 + 32,
    "total": lambda X, random: random.normal(size=9) @ X[:9],
    "constant": lambda X, random: np.full(X.shape[1], 0.1),
    "zero": lambda X, random: np.zeros(X.shape[1]),
}


def simulated(seed, rows=300):
    random = np.random.default_rng(seed)
    X = random.normal(size=(WIDTH, rows)) + 10.0 ** random.integers(-1, 4, (WIDTH, 1))
    return X, X.sum(axis=0) + 5 * random.normal(size=rows), random


def said(fit):
    return [line for line in str(fit).splitlines() if "Digits" not in line]


def in_big_integers(function):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("esquadro.solving.ladder.solve_with_aliases", lambda *_: None)
        return function()


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.lists(st.sampled_from(list(RELATIONS)), min_size=1, max_size=3))
def test_the_kept_columns_keep_their_digits(kernel, seed, kinds):
    X, y, random = simulated(seed)
    places = sorted(random.choice(np.arange(9, WIDTH), len(kinds), replace=False))
    for place, kind in zip(places, kinds, strict=True):
        X[place] = RELATIONS[kind](X, random)
    fit = eq.ols_arrays(X.T, y)
    assert fit.to_dict()["method"] == "refined"
    assert np.flatnonzero(np.isnan(fit.estimates[1:])).tolist() == places
    kept = np.delete(X, places, axis=0).T
    slopes = np.linalg.lstsq(kept - kept.mean(axis=0), y - y.mean())[0]
    np.testing.assert_allclose(np.delete(fit.estimates[1:], places), slopes, 0, 1e-10)
    exact = in_big_integers(lambda: eq.ols_arrays(X.T, y))
    assert_same(fit, exact)
    assert said(fit) == said(exact)


@pytest.mark.parametrize("unit", [1.0, 1e-200])
@pytest.mark.parametrize("gap", [1e-5, 1e-9, 1e-12, 1e-13, 3e-14, 1e-14, 1e-15])
def test_a_near_miss_is_judged_as_big_integers_judge_it(gap, unit):
    X, y, random = simulated(0)
    X[20] = (X[1] + X[4]) * (1 + gap * random.normal(size=len(y))) * unit
    fit = eq.ols_arrays(X.T, y)
    assert fit.rank == in_big_integers(lambda: eq.ols_arrays(X.T, y)).rank
    assert fit.rank == WIDTH + 1 or gap < 1e-13


def herds(seed=0, rows=900):
    random = np.random.default_rng(seed)
    herd = random.integers(0, 40, rows)
    columns = {"herd": herd.astype(str), "region": (herd % 4).astype(str), "rain": np.sin(herd)}
    x, noise = random.normal(size=(2, rows))
    return pl.DataFrame(columns | {"x": x, "y": x + herd / 9 + noise, "w": random.random(rows) + 1})


@pytest.mark.parametrize(
    ("terms", "weights", "method"),
    [
        ("x + region + herd", None, "fast"),
        ("herd + region + x", None, "fast"),
        ("x + region + herd", "w", "refined"),
        ("rain + x + herd", None, "refined"),
        ("x:region + x:herd + region + herd", None, "refined"),
    ],
)
def test_nested_factors_answer_as_in_big_integers(any_batches, terms, weights, method):
    data = herds()
    new = data[:20].with_columns(region=pl.lit("1"), rain=pl.col("rain").first())

    def fitted():
        return eq.ols(f"y ~ {terms}", data, weights=weights)

    fit, exact = fitted(), in_big_integers(fitted)
    assert (fit.to_dict()["method"], exact.to_dict()["method"]) == (method, "exact")
    assert_same(fit, exact)
    assert said(fit) == said(exact)
    ours, theirs = (one.predict(new, "confidence") for one in (fit, exact))
    assert 0 < ours["estimable"].sum() < 20
    np.testing.assert_allclose(ours.cast(pl.Float64), theirs.cast(pl.Float64), 1e-8)
    np.testing.assert_allclose(eq.ridge(fit, 0.1).estimates, eq.ridge(exact, 0.1).estimates, 1e-7)
    np.testing.assert_allclose(*(eq.anova(one).terms["df"] for one in (fit, exact)))


@pytest.mark.parametrize("terms", ["region + herd", "rain + herd"])
@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("change", [0, 1e-9])
def test_merging_keeps_an_alias_until_rows_break_it(terms, is_saved, change):
    one, other = herds(1), herds(2).with_columns(pl.col("rain") + change * pl.col("w"))
    fits = [eq.ols(f"y ~ x + {terms}", data) for data in (one, other)]
    merged = eq.merge([eq.loads(fit.saved()) for fit in fits] if is_saved else fits)
    whole = in_big_integers(lambda: eq.ols(f"y ~ x + {terms}", pl.concat([one, other])))
    assert_same(merged, whole)
