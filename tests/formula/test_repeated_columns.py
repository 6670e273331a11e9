"""Two terms that make the same column give what a copy of it under another name does."""

import numpy as np
import polars as pl
import pytest
from oracle import SERIES

import esquadro as eq

DATA = SERIES.with_columns(
    x2="x", f2="f", square=pl.col("x") ** 2, product=pl.col("x") * pl.col("z")
)
PAIRS = [
    ("poly(x, 3) + x + z", "poly(x, 3) + x2 + z"),
    ("x + poly(x, 2) | g", "x2 + poly(x, 2) | g"),
    ("poly(x, 2) + I(x^2)", "poly(x, 2) + square"),
    ("x:z + I(x * z) + u", "x:z + product + u"),
    ("f * poly(x, 2) + f:x", "f * poly(x, 2) + f:x2"),
    ("f + C(f, ref='b') + x", "f + C(f2, ref='b') + x"),
]
ANSWERS = {
    "fit": lambda formula: eq.ols(formula, DATA).predict()["predicted"],
    "residuals": lambda formula: eq.ols(formula, DATA).residuals()["residual"],
    "robust": lambda formula: eq.ols(formula, DATA, cov="hc3").std_errors,
    "estimates": lambda formula: eq.ols(formula, DATA).estimates,
    "estimable": lambda formula: eq.ols(formula, DATA).predict(DATA)["estimable"],
    "ridge": lambda formula: eq.ridge(eq.ols(formula, DATA), 0.1).predict(DATA)["predicted"],
    "pls": lambda formula: eq.pls(formula, DATA, components=2).predict(DATA)["predicted"],
    "tall": lambda formula: eq.pls(formula, pl.concat([DATA] * 11), components=2).estimates,
    "resistant": lambda formula: eq.resistant(formula.split("|")[0], DATA).estimates,
    "mixed": lambda formula: eq.mixed(formula.split("|")[0] + "+ (1|farm)", DATA).estimates,
    "by": lambda formula: eq.ols_by(formula, DATA, by="g").coefficients["estimate"],
}


@pytest.mark.parametrize("answer", ANSWERS)
@pytest.mark.parametrize(("repeated", "copied"), PAIRS)
def test_a_repeated_column_is_as_a_copy(answer, repeated, copied):
    ours, expected = (ANSWERS[answer](f"y ~ {terms}") for terms in (repeated, copied))
    np.testing.assert_allclose(ours, expected, 1e-7, 1e-9)
