"""Double-double arithmetic on arrays: about 32 digits, as the unevaluated sum of two floats.

The error-free sum is Knuth's and the product Dekker's.
"""

from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats

_HALF_OF_DROPPED_BITS = np.int64(1 << 26)
_KEPT_BITS = np.int64(-(1 << 27))


class Doubled(NamedTuple):
    high: Floats
    low: Floats | None = None
    """What `high` rounded away; None when that is nothing."""


def negate(value: Doubled) -> Doubled:
    return Doubled(-value.high, None if value.low is None else -value.low)


def add(left: Doubled, right: Doubled) -> Doubled:
    total, error = _two_sum(left.high, right.high)
    if left.low is None and right.low is None:
        return Doubled(total, error)
    for low in (left.low, right.low):
        if low is not None:
            error = error + low
    return Doubled(*_two_sum(total, error))


def subtract(left: Doubled, right: Doubled) -> Doubled:
    return add(left, negate(right))


def multiply(left: Doubled, right: Doubled) -> Doubled:
    product = left.high * right.high
    a, b = _halves(left.high)
    c, d = _halves(right.high)
    error = ((a * c - product) + a * d + b * c) + b * d
    if left.low is None and right.low is None:
        return Doubled(product, error)
    if left.low is not None:
        error = error + left.low * right.high
    if right.low is not None:
        error = error + left.high * right.low
    total = product + error
    return Doubled(total, error - (total - product))


def divide(left: Doubled, right: Doubled) -> Doubled:
    quotient = left.high / right.high
    remainder = subtract(left, multiply(Doubled(quotient), right))
    return Doubled(*_two_sum(quotient, remainder.high / right.high))


def sqrt(value: Doubled) -> Doubled:
    """Of positive values."""
    root = Doubled(np.sqrt(value.high))
    return Doubled(root.high, subtract(value, multiply(root, root)).high / (2 * root.high))


def _two_sum(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    total = left + right
    right_share = total - left
    return total, (left - (total - right_share)) + (right - right_share)


def _halves(value: Floats) -> tuple[Floats, Floats]:
    """Two floats of 26 bits each. Masking, unlike Veltkamp's multiplication, cannot overflow."""
    top = ((value.view(np.int64) + _HALF_OF_DROPPED_BITS) & _KEPT_BITS).view(np.float64)
    return top, value - top
