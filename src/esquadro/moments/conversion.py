"""Moments of one precision as those of the other, so that they can merge."""

from fractions import Fraction
from typing import Any

import numpy as np

from esquadro.arrays import UNIT_ROUNDOFF
from esquadro.moments.exact import ExactMoments
from esquadro.moments.fast import FastMoments, moved

_FRACTIONS: Any = np.frompyfunc(Fraction, 1, 1)


def as_exact(moments: FastMoments | ExactMoments) -> ExactMoments:
    """No further digit is lost, and none is won back."""
    if isinstance(moments, ExactMoments):
        return moments
    products: Any = moved(_FRACTIONS(moments.products), _FRACTIONS(moments.shift))
    half = (max(entry.denominator for entry in products.flat).bit_length() + 1) // 2
    whole = np.frompyfunc(int, 1, 1)(products * 4**half)
    return ExactMoments(moments.cells, whole, np.full(len(products), -half))


def as_fast(moments: FastMoments | ExactMoments, dense: int) -> FastMoments:
    """The first `dense` columns after the ones are shifted. It may raise OverflowError."""
    if isinstance(moments, FastMoments):
        return moments
    units = np.array([Fraction(2) ** int(exponent) for exponent in moments.exponents], object)
    products = moments.products * np.outer(units, units)
    shift = np.zeros(len(units))
    if products[0, 0]:
        shift[1 : dense + 1] = products[0, 1 : dense + 1] / products[0, 0]
    rounded = moved(products, _FRACTIONS(-shift)).astype(np.float64)
    return FastMoments(moments.cells, rounded, shift, UNIT_ROUNDOFF * abs(rounded.diagonal()), None)
