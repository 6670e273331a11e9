"""Loops over the pairs of effects that meet in each level of the largest grouping.

Level l has the entries from `ends[l]` to `ends[l + 1]`, in rising order of their columns. The entry
of the lower triangle for two of them lies at one's row start plus the other's place.
"""

from collections.abc import Callable
from functools import cache

from esquadro.arrays import Floats, Integers

# Loading Numba takes as long as Python does over this many pairs, in a whole fit.
_FEWEST_COMPILED = 10_000


def subtract_products(
    triangle: Floats,
    ends: Integers,
    starts: Integers,
    places: Integers,
    left: Floats,
    right: Floats,
) -> None:
    for level in range(len(ends) - 1):
        for a in range(ends[level], ends[level + 1]):
            start = starts[a]
            factor = left[a]
            for b in range(ends[level], a + 1):
                triangle[start + places[b]] -= factor * right[b]


def half_products(
    triangle: Floats, ends: Integers, starts: Integers, places: Integers, right: Floats, out: Floats
) -> None:
    """The triangle, with half of its diagonal, times each level's entries."""
    for level in range(len(ends) - 1):
        for a in range(ends[level], ends[level + 1]):
            start = starts[a]
            total = triangle[start + places[a]] * right[a] / 2
            for b in range(ends[level], a):
                total += triangle[start + places[b]] * right[b]
            out[a] = total


def loop(function: Callable[..., None], pairs: int) -> Callable[..., None]:
    return function if pairs < _FEWEST_COMPILED else _compiled(function)


@cache
def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    from esquadro.compiling import jit

    return jit("reassoc", "contract")(function)
