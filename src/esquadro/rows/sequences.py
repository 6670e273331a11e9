"""Sums over pairs of nearby rows, which merge across chunks by keeping each one's two ends."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.parallel import tree_reduce
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Summary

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
        runs = in_turn(chunk, values(chunk))
        return tree_reduce(
            merge,
            (Pairs(within(run), run[:, :reach].copy(), run[:, -reach:].copy()) for run in runs),
        )

    return Summary(of_chunk, merge)


def lag_products(lag: int = 1) -> Summary:
    """Σ zₜ z'ₜ₋ₗ, where z has a row's coordinates and then its residual."""
    return pair_sums(lambda chunk: chunk.white, lag, lambda run: run[:, lag:] @ run[:, :-lag].T)


def in_turn(chunk: Chunk, values: Floats) -> Iterator[Floats]:
    """Runs of the values with a column for each observation, as frequencies repeat them."""
    if chunk.counts is None:
        yield values
        return
    ends = np.cumsum(chunk.counts)
    for start in range(0, int(ends[-1]), _EXPANDED_ROWS):
        places = np.arange(start, min(start + _EXPANDED_ROWS, ends[-1]))
        yield values[..., np.searchsorted(ends, places, "right")]
