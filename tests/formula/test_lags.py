"""Lags and panels, against dictionaries of (unit, time) and the textbook's matrices."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import assert_same, refused

import esquadro as eq


def panel(seed, units=4, times=14):
    """Simulated, shuffled, and with some times missing."""
    random = np.random.default_rng(seed)
    unit, t = np.divmod(random.permutation(units * times)[: units * times * 7 // 8], times)
    x, noise = random.normal(size=(2, len(t)))
    return pl.DataFrame({"unit": [f"u{u}" for u in unit], "t": t, "x": x, "y": 9 + x + noise})


def earlier(data, column, k):
    known = {(row["unit"], row["t"]): row[column] for row in data.to_dicts()}
    return pl.Series([known.get((unit, t - k)) for unit, t in data.select("unit", "t").rows()])


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 3))
def test_lags_and_differences_are_by_time_within_units(seed, k):
    data = panel(seed)
    by_hand = data.with_columns(
        change=data["y"].log() - earlier(data, "y", 1).log(),
        before=earlier(data, "x", k),
        twice=earlier(data, "y", 2),
    )
    formula = f"diff(log(y)) ~ x + lag(x, {k}) + lag(lag(y))"
    fit = eq.ols(formula, data, order="t", panel="unit", where="t != 5")
    other = eq.ols("change ~ x + before + twice", by_hand, where="t != 5")
    assert_same(fit, other)
    np.testing.assert_allclose(
        eq.loads(fit.saved()).predict(data)["predicted"], other.predict(by_hand)["predicted"]
    )


MONDAY = date(2021, 1, 4)
CALENDARS = {
    "every fifth year": lambda t: 1950 + 5 * t,
    "decimal months": lambda t: round(1950 + t / 12, 3),
    "coded months": lambda t: (2020 + t // 12) * 100 + t % 12 + 1,
    "months": lambda t: date(2020 + t // 12, t % 12 + 1, 1),
    "ends of quarters": lambda t: date(2020 + t // 4, t % 4 * 3 + 1, 1) - timedelta(1),
    "weeks": lambda t: MONDAY + timedelta(7 * t),
    "working days": lambda t: MONDAY + timedelta(t + 2 * (t // 5)),
    "hours": lambda t: datetime(2021, 1, 1, 20) + timedelta(hours=t),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_a_step_is_that_of_the_calendar(any_batches, name):
    data = panel(1)
    dated = data.with_columns(t=pl.Series(list(map(CALENDARS[name], data["t"]))))
    other = eq.ols("y ~ before", data.with_columns(before=earlier(data, "x", 1)))
    assert_same(eq.ols("y ~ lag(x)", dated, order="t", panel="unit"), other)


def test_new_rows_keep_the_step_of_the_fit():
    fit = eq.loads(eq.ols("y ~ lag(x)", panel(2), order="t", panel="unit").saved())
    new = {"unit": ["a"] * 2, "t": [1, 3], "x": [0.0, 1.0]}
    assert fit.predict(new)["predicted"].null_count() == 2


def test_groups_are_series_of_their_own():
    data = panel(3, times=30)
    fits = eq.ols_by("y ~ lag(x)", data, by="unit", order="t").coefficients
    alone = eq.ols("y ~ lag(x)", data.filter(unit="u2"), order="t")
    np.testing.assert_allclose(fits.filter(group="u2")["estimate"], alone.estimates)


def test_refusals():
    data = panel(4)
    with refused("lag(x)", "order="):
        eq.ols("y ~ lag(x)", data)
    with refused("are tied", "panel="):
        eq.ols("y ~ lag(x)", data, order="t")
    with refused("even steps", "from 3.0 to 4.5"):
        eq.ols("y ~ diff(x)", {"t": [1, 2, 3, 4.5], "x": range(4), "y": range(4)}, order="t")
    with refused("a whole k"):
        eq.ols("y ~ lag(x, -1)", data, order="t", panel="unit")
    with refused("fit all the rows together"):
        eq.ols("y ~ lag(x)", data, order="t", panel="unit").update(data)


def in_order(data):
    data = data.sort("unit", "t")
    X = np.column_stack([np.ones(data.height), data["x"]])
    unit = data["unit"].to_numpy()
    apart = np.abs(np.subtract.outer(*[np.arange(data.height)] * 2))
    return X, data["y"].to_numpy(), apart, unit[:, None] == unit


def test_newey_west_stays_within_units(any_batches):
    X, y, apart, together = in_order(data := panel(5))
    bread = np.linalg.pinv(X)
    scores = bread * (y - X @ bread @ y)
    expected = scores @ (np.maximum(1 - apart / 4, 0) * together) @ scores.T
    fit = eq.ols("y ~ x", data, order="t", panel="unit", cov="hac:3")
    np.testing.assert_allclose(fit.covariance, expected)


def test_prais_winsten_stays_within_units(any_batches):
    X, y, apart, together = in_order(data := panel(6))
    fit = eq.ols("y ~ x", data, order="t", panel="unit", ar1=True)
    e = y - X @ fit.estimates
    follows = together.diagonal(1)
    assert fit.rho == pytest.approx(e[1:][follows] @ e[:-1][follows] / np.sum(e[:-1][follows] ** 2))
    covariance = fit.rho**apart * together / (1 - fit.rho**2)
    other = eq.gls("y ~ x", data.sort("unit", "t"), covariance)
    assert_same(fit, other)
    assert fit.log_likelihood == pytest.approx(other.log_likelihood)
