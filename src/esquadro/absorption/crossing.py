"""The levels of the absorbed factors, and which of them meet in a row."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.formula.blocks import compact
from esquadro.formula.evaluate import Rows
from esquadro.moments.keys import key_frame, numbered, sorting, united
from esquadro.parallel import side_by_side
from esquadro.sources.base import MOST_BATCH_ROWS

# Fewer rows than this are quicker to keep than to sort into their distinct meetings.
_WORTH_COMPACTING = 1 << 24


class Crossing(NamedTuple):
    keys: list[pl.DataFrame]
    """The levels of each factor."""
    meetings: Integers
    """A row for each factor, and a column for each meeting of levels, which may repeat."""
    weights: Floats
    distinct: int = 0
    """How many meetings there were when they were last compacted."""

    @property
    def sizes(self) -> list[int]:
        return [keys.height for keys in self.keys]

    def merge(self, other: "Crossing") -> tuple["Crossing", list[Integers], list[Integers]]:
        """Also gives the new places of each one's levels."""
        keys, places = map(list, zip(*map(united, self.keys, other.keys), strict=True))
        mine, theirs = map(list, zip(*places, strict=True))
        meetings = np.hstack([self._moved(mine), other._moved(theirs)])
        weights = np.append(self.weights, other.weights)
        both = Crossing(keys, meetings, weights, max(self.distinct, other.distinct))
        return both.tidied(), mine, theirs

    def in_order(self) -> "Crossing":
        """With sorted levels, so that nothing depends on which came first."""
        orders = list(map(sorting, self.keys))
        keys = [keys[order] for keys, order in zip(self.keys, orders, strict=True)]
        return self._replace(keys=keys, meetings=self._moved(list(map(np.argsort, orders))))

    def tidied(self) -> "Crossing":
        """Compacted where that is cheap, or needed to bound the memory."""
        count = len(self.weights)
        is_dense = len(self.keys) == 1 or 4 * np.prod(self.sizes, dtype=np.float64) <= count
        wasteful = count > max(_WORTH_COMPACTING, 2 * self.distinct)
        return self.compacted() if is_dense or wasteful else self

    def compacted(self) -> "Crossing":
        if len(self.keys) == 1:
            weights = np.bincount(self.meetings[0], self.weights).astype(np.float64)
            return Crossing(self.keys, np.arange(len(weights))[None], weights, len(weights))
        present, codes = compact(self.meetings[0], self.sizes[0])
        for own, size in zip(self.meetings[1:], self.sizes[1:], strict=True):
            present, codes = compact(codes * size + own, len(present) * size)
        meetings = np.empty((len(self.keys), len(present)), np.int64)
        meetings[:, codes] = self.meetings
        weights = np.bincount(codes, self.weights, len(present)).astype(np.float64)
        return Crossing(self.keys, meetings, weights, len(present))

    def _moved(self, places: Sequence[Integers]) -> Integers:
        return np.array([new[own] for new, own in zip(places, self.meetings, strict=True)])


def crossing_of(rows: Rows, factors: Sequence[Sequence[str]], weights: Floats) -> Crossing:
    """With a meeting for each row."""
    tasks = [partial(numbered, key_frame(rows, names)) for names in factors]
    keys, codes = zip(*side_by_side(tasks, rows.size > MOST_BATCH_ROWS), strict=True)
    return Crossing(list(keys), np.array(codes), weights)
