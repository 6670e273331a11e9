"""Predictions on the original scale, and outside the data."""

import numpy as np
import polars as pl
import pytest
from oracle import SERIES

import esquadro as eq

INVERSES = {
    "log(y)": np.exp,
    "log10(y + 1)": lambda v: 10**v - 1,
    "log1p(y / 9)": lambda v: 9 * np.expm1(v),
    "sqrt(60 - y)": lambda v: 60 - v**2,
    "asinh(y)": np.sinh,
}
UNSMEARED = {
    "I(100 / y)": lambda v: 100 / v,
    "I(y^-2)": lambda v: v**-0.5,
    "asin(sqrt(y / 100))": lambda v: 100 * np.sin(v) ** 2,
}
NEW = {"x": [2.0, 8.0]}


@pytest.mark.parametrize("response", INVERSES | UNSMEARED)
def test_the_original_scale(any_batches, response):
    inverse = (INVERSES | UNSMEARED)[response]
    fit = eq.ols(f"{response} ~ x", SERIES)
    found = eq.loads(fit.saved()).predict(NEW, "prediction")
    predicted = found["predicted"].to_numpy()
    np.testing.assert_allclose(found["median"], inverse(predicted))
    bounds = np.sort(inverse(found.select("lower", "upper").to_numpy()))
    np.testing.assert_allclose(found.select("original_lower", "original_upper"), bounds)
    assert ("smeared_mean" in found) == (response in INVERSES)
    if response in INVERSES:
        each = inverse(predicted[:, None] + fit.residuals()["residual"].to_numpy())
        np.testing.assert_allclose(found["smeared_mean"], each.mean(axis=1))


def test_no_mean_is_smeared_from_unlike_residuals():
    assert "median" not in eq.ols("I(y / 2) ~ x", SERIES).predict(NEW)
    for fit in (eq.ols("log(y) ~ x", SERIES, weights="w"), eq.ridge(eq.ols("log(y) ~ x", SERIES))):
        assert fit.predict(NEW).columns == ["row", "predicted", "median", "outside"]


@pytest.mark.parametrize("model", [eq.ols, eq.resistant, lambda *a: eq.ridge(eq.ols(*a), 0.1)])
def test_hidden_extrapolation_is_marked(model):
    data = SERIES.with_columns(twin=pl.col("x") + pl.col("z") / 10)
    fit = eq.loads(model("y ~ x + twin", data).saved())
    assert not fit.predict(data)["outside"].any()
    new = {"x": [5.0, 3.0, 9.1, None], "twin": [5.1, 7.0, 9.0, 5.0]}
    assert fit.predict(new)["outside"].to_list() == [False, True, True, None]


def test_without_its_rows_a_fit_still_predicts_and_vouches_for_nothing(write):
    fit = eq.ols("y ~ x", path := write(SERIES.write_csv()))
    path.unlink()
    assert fit.predict(NEW).columns == ["row", "predicted"]


def test_the_intervals_of_biased_estimates_are_those_of_least_squares():
    fit = eq.ols("y ~ x + z", SERIES)
    ours = eq.ridge(fit, 0.5).predict(SERIES, "confidence")
    theirs = fit.predict(SERIES, "confidence")
    np.testing.assert_allclose(ours["lower"], np.minimum(theirs["lower"], ours["predicted"]))
    np.testing.assert_allclose(ours["upper"], np.maximum(theirs["upper"], ours["predicted"]))


@pytest.mark.parametrize("width", [1, 4, 11])
@pytest.mark.parametrize("order", "CF")
def test_plain_predictions_and_their_outside_marks_by_brute_force(
    kernel, any_batches, width, order
):
    random = np.random.default_rng(width)
    mixing = np.eye(width) + random.normal(size=(width, width)) * (width > 4)
    X = random.normal(size=(1200, width)) @ mixing + 50
    new = np.array(random.normal(size=(700, width)) @ mixing * 1.4 + 50, order=order)
    y = X.sum(axis=1) + 9 * random.normal(size=1200)
    fit = eq.ols_arrays(X, y)
    columns = {f"x{j + 1}": column for j, column in enumerate(new.T)}
    found = fit.predict(columns)
    old, fresh = (np.column_stack([np.ones(len(own)), own - 50]) for own in (X, new))
    np.testing.assert_allclose(found["predicted"], fresh @ np.linalg.lstsq(old, y)[0], 1e-11)
    inverse = np.linalg.inv(old.T @ old)
    reach = ((fresh @ inverse) * fresh).sum(axis=1) / ((old @ inverse) * old).sum(axis=1).max()
    beyond = np.maximum(new - X.max(axis=0), X.min(axis=0) - new) / np.ptp(X, axis=0)
    outside = found["outside"].to_numpy()
    # The limits are rounded outward, by up to 1%.
    surely_outside = (reach > 1.011) | (beyond.max(axis=1) > 0.01)
    assert surely_outside.any() and outside[surely_outside].all()
    assert not outside[(reach <= 1) & (beyond.max(axis=1) <= 0)].any()
    columns["x1"][300] = np.nan
    with_gap = fit.predict(columns)
    assert with_gap["predicted"].is_null().arg_true().to_list() == [300]
    assert with_gap["row"].to_list() == list(range(1, 701))
    np.testing.assert_allclose(with_gap["predicted"][301:], found["predicted"][301:], 1e-13)


@pytest.mark.parametrize(
    "model_of",
    [
        lambda data: eq.ridge(eq.ols("y ~ .", data), 0.3),
        lambda data: eq.pcr(eq.ols("y ~ .", data), omit=1),
        lambda data: eq.resistant("y ~ .", data),
        lambda data: eq.ols("y ~ .", data, ar1=True),
        lambda data: eq.ols("y ~ .", data, fgls=True),
        lambda data: eq.ols("y ~ .", data, weights="1 / a"),
    ],
)
def test_any_plain_model_predicts_by_its_equation(kernel, model_of):
    random = np.random.default_rng(0)
    X = random.exponential(size=(1500, 3)) * [1, 1e-4, 1e5] + [5, 0, 1e6]
    y = X @ [1, 1e4, 1e-5] + random.normal(size=1500)
    data = dict(zip("abc", X.T, strict=True))
    model = model_of(data | {"y": y})
    expected = model.estimates[0] + X @ model.estimates[1:]
    np.testing.assert_allclose(model.predict(data)["predicted"], expected, 1e-12)
