"""Exact quantiles in bounded memory: each pass narrows the bins that hold the ranks wanted."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from esquadro.arrays import Floats
from esquadro.errors import data_changed
from esquadro.formula.blocks import usable_rows
from esquadro.formula.design import Design
from esquadro.formula.selection import Tally
from esquadro.formula.syntax import Node
from esquadro.formula.weights import weights_of
from esquadro.message import Message
from esquadro.moments.passes import Pass, merge_tallied, require_rows
from esquadro.sources import Batch, Source

_MOST_BINS = 1 << 18
"""Ample for each of the bins wanted to split in 16, so that every pass narrows them."""
_SIGN = np.uint64(1 << 63)
_FINDING = Message("Finding the quantiles")


class _Bins(NamedTuple):
    """Of whole numbers that sort as the values do, less their last `shift` bits."""

    starts: NDArray[np.uint64]
    counts: Floats
    shift: int

    def merge(self, other: "_Bins") -> "_Bins":
        starts = np.append(self.starts, other.starts)
        counts = np.append(self.counts, other.counts)
        return _binned(starts, counts, max(self.shift, other.shift), are_two_runs=True)


def quantiles(
    design: Design, source: Source, node: Node, probabilities: Sequence[Fraction]
) -> list[float]:
    """Of the observations that the model uses, as R's `quantile` interpolates them."""
    bins, tally = _counted(design, source, node, None)
    require_rows(design, tally)
    places = [probability * (tally.n - 1) for probability in probabilities]
    ranks = np.array([[math.floor(place), math.ceil(place)] for place in places], np.float64)
    while True:
        ends = np.cumsum(bins.counts)
        holding = np.searchsorted(ends, ranks, "right")
        if not bins.shift:
            break
        # The next pass counts these bins alone.
        chosen, order = np.unique(holding, return_inverse=True)
        ranks += np.cumsum(bins.counts[chosen])[order.reshape(ranks.shape)] - ends[holding]
        within = _Bins(bins.starts[chosen], bins.counts[chosen], bins.shift)
        bins, _ = _counted(design, source, node, within)
        if bins.counts.sum() != within.counts.sum():
            raise data_changed()
    pairs = zip(_values(bins.starts[holding]).tolist(), places, strict=True)
    return [
        float(Fraction(low) + (place % 1) * (Fraction(high) - Fraction(low)))
        for (low, high), place in pairs
    ]


def _counted(
    design: Design, source: Source, node: Node, within: _Bins | None
) -> tuple[_Bins, Tally]:
    def work(batch: Batch) -> tuple[_Bins, Tally]:
        rows, tally = usable_rows(design, batch)
        codes = _codes(rows.column(node).high)
        counts = weights_of(rows, None, design.frequency).counts
        counts = np.ones(len(codes)) if counts is None else counts
        if within:
            is_wanted = np.isin(_cut(codes, within.shift), within.starts)
            return _binned(codes[is_wanted], counts[is_wanted], 0), tally
        return _binned(codes, counts, 0), tally

    return Pass(design, source, _FINDING).reduced(work, merge_tallied)


def _binned(
    codes: NDArray[np.uint64], counts: Floats, shift: int, are_two_runs: bool = False
) -> _Bins:
    order = np.argsort(codes, kind="stable" if are_two_runs else None)
    codes = codes[order]
    while True:
        cut = _cut(codes, shift)
        firsts = np.flatnonzero(np.append(True, cut[1:] != cut[:-1])[: len(cut)])
        if len(firsts) <= _MOST_BINS:
            return _Bins(cut[firsts], np.add.reduceat(counts[order], firsts), shift)
        shift += 4


def _cut(codes: NDArray[np.uint64], shift: int) -> NDArray[np.uint64]:
    return codes >> np.uint64(shift) << np.uint64(shift)


def _codes(values: Floats) -> NDArray[np.uint64]:
    bits = (values + 0.0).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _values(codes: NDArray[np.uint64]) -> Floats:
    return np.where(codes & _SIGN, codes ^ _SIGN, ~codes).view(np.float64)
