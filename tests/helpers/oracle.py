"""Least squares in rational arithmetic, sharing no code with the product."""

import math
from contextlib import contextmanager
from decimal import Decimal, localcontext
from fractions import Fraction
from operator import mul
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import esquadro as eq

TESTS = Path(__file__).parent.parent
ROOT = TESTS.parent
_R = TESTS / "r"
SERIES = pl.read_csv(_R / "series.csv")
R_ANSWERS = {
    key: np.array(values.split(), float)
    for key, values in (
        line.split("\t") for line in (_R / "inference.tsv").read_text().splitlines()
    )
}


class Exact(NamedTuple):
    estimates: list[Fraction]
    std_errors: list[Fraction]
    inverse: list[list[Fraction]]
    rss: Fraction
    tss: Fraction
    df: int


def root(value):
    with localcontext(prec=60):
        return Fraction((Decimal(value.numerator) / value.denominator).sqrt())


def _integers(column):
    values = column.tolist() if isinstance(column, np.ndarray) else column
    ratios = [value.as_integer_ratio() for value in values]
    denominator = math.lcm(*{bottom for _, bottom in ratios})
    return [top * (denominator // bottom) for top, bottom in ratios], denominator


def exact_fit(columns, y, intercept=True, repeats=1):
    """Gauss-Jordan on the normal equations of the rows, each taken `repeats` times."""
    ones = [1] * len(y)
    scaled = [_integers(column) for column in [*[ones] * intercept, *columns, y]]
    gram = [[Fraction(repeats * sum(map(mul, a, b)), d * e) for b, e in scaled] for a, d in scaled]
    p, n = len(gram) - 1, len(y) * repeats
    rows = [gram[i] + [Fraction(i == j) for j in range(p)] for i in range(p)]
    for k in range(p):
        rows[k] = [value / rows[k][k] for value in rows[k]]
        for i in set(range(p)) - {k}:
            rows[i] = [a - rows[i][k] * b for a, b in zip(rows[i], rows[k], strict=True)]
    estimates, inverse = [row[p] for row in rows], [row[p + 1 :] for row in rows]
    rss = gram[p][p] - sum(map(mul, estimates, gram[p]))
    tss = gram[p][p] - (gram[0][p] ** 2 / n if intercept else 0)
    errors = [root(inverse[j][j] * rss / (n - p)) for j in range(p)]
    return Exact(estimates, errors, inverse, rss, tss, n - p)


def digits(value, exact, yardstick=None):
    error, yardstick = abs(Fraction(value) - exact), abs(exact if yardstick is None else yardstick)
    if not error:
        return 99
    if not yardstick:
        return 0
    ratio = error / yardstick
    return math.log10(ratio.denominator) - math.log10(ratio.numerator)


def digits_held(fit, exact):
    """The fewest over the coefficients, their standard errors and RSS."""
    pairs = zip(fit.estimates, fit.std_errors, exact.estimates, exact.std_errors, strict=True)
    found = []
    for estimate, error, true_estimate, true_error in pairs:
        found.append(digits(estimate, true_estimate, max(abs(true_estimate), true_error)))
        found.append(digits(error, true_error))
    found.append(digits(fit.sigma, root(exact.rss / exact.df)))
    if Fraction(1e-300) < exact.rss < Fraction(1e300):
        found.append(digits(fit.rss, exact.rss, max(exact.rss, exact.tss / 10**30)))
    return min(found)


def assert_holds(fit, exact):
    assert 10 <= fit.digits <= digits_held(fit, exact)


def assert_same(fit, other, rtol=1e-10):
    assert (fit.n, fit.rank) == (other.n, other.rank)
    np.testing.assert_allclose(fit.std_errors, other.std_errors, rtol=rtol)
    scale = np.fmax(np.abs(other.estimates), other.std_errors)
    np.testing.assert_allclose(fit.estimates / scale, other.estimates / scale, rtol=0, atol=rtol)
    assert fit.rss == pytest.approx(other.rss, rel=rtol)
    assert fit.r2 == pytest.approx(other.r2, rel=rtol, abs=rtol)


def assert_alike(ours, theirs, ignored=(), rtol=1e-7, place=""):
    """Two results of `to_dict`."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), place
        for key in ours.keys() - set(ignored):
            assert_alike(ours[key], theirs[key], ignored, rtol, f"{place}.{key}")
    elif isinstance(ours, list):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_alike(*pair, ignored, rtol, f"{place}[{index}]")
    elif isinstance(theirs, float):
        assert ours == pytest.approx(theirs, rel=rtol, abs=1e-10), place
    else:
        assert ours == theirs, place


@contextmanager
def refused(*parts):
    with pytest.raises(eq.EsquadroError) as caught:
        yield
    for part in parts:
        assert part in str(caught.value)


def asked(function, *arguments, **options):
    with pytest.raises(eq.UnclearError) as caught:
        function(*arguments, **options)
    return caught.value.question


def rows(data, **options):
    return eq.read(data, **options).to_polars().rows()


def answers(data, **options):
    """The rows under each choice of the question that the data raise."""
    choices = asked(eq.read, data, **options).choices
    return [rows(data, **options | choice.options) for choice in choices]
