"""Sums over pairs of nearby rows, which merge across chunks by keeping each one's two ends."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.parallel import tree_reduce
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Found, Plan, Summary

MOST_REPEATS = 100_000_000
"""Observations that frequencies may add, where each must be taken in turn."""
_EXPANDED_ROWS = 1 << 14


class Pairs(NamedTuple):
    total: Floats
    head: Floats
    tail: Floats


def pair_sums(
    values: Callable[[Chunk], Floats], reach: int, within: Callable[[Floats], Floats]
) -> Summary:
    """`within` sums over a run of rows, taking no pair further apart than `reach`, at least 1."""

    def merge(one: Pairs, other: Pairs) -> Pairs:
        across = within(np.hstack([one.tail, other.head])) - within(one.tail) - within(other.head)
        head = np.hstack([one.head, other.head])
        tail = np.hstack([one.tail, other.tail])
        return Pairs(one.total + other.total + across, head[:, :reach], tail[:, -reach:])

    def of_chunk(chunk: Chunk) -> Pairs:
        runs = _spaced(chunk, values(chunk), reach)
        return tree_reduce(
            merge,
            (Pairs(within(run), run[:, :reach].copy(), run[:, -reach:].copy()) for run in runs),
        )

    return Summary(of_chunk, merge)


def lag_products(lag: int = 1) -> Summary:
    """Σ zₜ z'ₜ₋ₗ, where z has a row's coordinates and then its residual."""
    return pair_sums(lambda chunk: chunk.white, lag, lambda run: run[:, lag:] @ run[:, :-lag].T)


def end_products(first_lag: Summary, is_panel: bool) -> Plan[tuple[Floats, Floats]]:
    """Σ zz' over the first row of each series, and over the last, given `lag_products`."""

    def of_chunk(chunk: Chunk) -> Floats:
        assert chunk.edges is not None
        ends = (chunk.white[:, own] for own in (chunk.edges[:-1], chunk.edges[1:]))
        return np.array([rows @ rows.T for rows in ends])

    def of_one_series(found: Found) -> tuple[Floats, Floats]:
        _, head, tail = found[first_lag]
        return head @ head.T, tail @ tail.T

    if not is_panel:
        return Plan([first_lag], of_one_series)
    ends = Summary(of_chunk)
    return Plan([ends], lambda found: (found[ends][0], found[ends][1]))


def _spaced(chunk: Chunk, values: Floats, reach: int) -> Iterator[Floats]:
    """As `in_turn`, with enough zeros before each unit of a panel that no pair spans two."""
    if chunk.edges is None:
        yield from in_turn(chunk, values)
        return
    ends = np.cumsum(1 + reach * chunk.edges[:-1])
    for places, rows in _expanded(ends):
        yield values[..., rows] * (places + 1 == ends[rows])


def in_turn(chunk: Chunk, values: Floats) -> Iterator[Floats]:
    """Runs of the values with a column for each observation, as frequencies repeat them."""
    if chunk.counts is None:
        yield values
        return
    for _, rows in _expanded(np.cumsum(chunk.counts)):
        yield values[..., rows]


def _expanded(ends: Floats | Integers) -> Iterator[tuple[Floats | Integers, Integers]]:
    """Runs of places, with the row that each belongs to, given where each row's places end."""
    for start in range(0, int(ends[-1]), _EXPANDED_ROWS):
        places = np.arange(start, min(start + _EXPANDED_ROWS, ends[-1]))
        yield places, np.searchsorted(ends, places, "right")
