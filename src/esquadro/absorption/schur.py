"""What is left of D'WD for the other levels, once the largest factor is eliminated.

Levels are numbered through all the factors, the eliminated ones first.
"""

from functools import cached_property, partial, reduce
from itertools import combinations, pairwise
from operator import iadd
from typing import Any

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.moments.repaying import is_worth_compiling
from esquadro.parallel import side_by_side, thread_count

_THREADED_MEETINGS = 100_000
_MEETINGS_A_PART = 400_000
_MOST_PARTS = 8
_SECONDS_SAVED_A_MEETING = 2e-7


class Schur:
    """In sparse tables."""

    def __init__(
        self, meetings: Integers, weights: Floats, level_weights: Floats, first: int
    ) -> None:
        """`meetings` has a row for each factor, and `first` is the number eliminated."""
        self._own = meetings[0]
        self._others = meetings[1:]
        self._weights = weights
        self._level_weights = level_weights
        self._first = first
        self.size = len(level_weights) - first

    def times(self, effects: Floats) -> Floats:
        """Both have a row for each column of the model."""

        def product(own: Floats) -> Floats:
            image: Floats = self._among @ own - self.across.T @ (self.shares @ own)
            return image

        _ = self._among, self.shares  # Once, and not in each thread.
        is_large = self.across.nnz > _THREADED_MEETINGS
        parts = np.array_split(effects, min(thread_count() if is_large else 1, len(effects)))
        tasks = [partial(product, np.ascontiguousarray(part.T)) for part in parts]
        return np.vstack([image.T for image in side_by_side(tasks, is_large)])

    def diagonal(self) -> Floats:
        taken = np.bincount(self.across.indices, self.across.data * self.shares.data, self.size)
        return self._level_weights[self._first :] - taken

    def carried(self, sums: Floats) -> Floats:
        """What sums of the eliminated levels, shared among their rows, give the other levels."""
        carried: Floats = self.shares.T @ sums
        return carried

    def averaged(self, effects: Floats) -> Floats:
        """Effects of the other levels, over the rows of each eliminated one."""
        averaged: Floats = self.shares @ effects
        return averaged

    @cached_property
    def across(self) -> Any:
        """The weight on which each eliminated level meets each other one."""
        return self._table(np.tile(self._own, (len(self._others), 1)), self._others, self._first)

    @cached_property
    def shares(self) -> Any:
        shares = self.across.copy()
        shares.data /= np.repeat(self._level_weights[: self._first], np.diff(shares.indptr))
        return shares

    @cached_property
    def matrix(self) -> Any:
        """Scaled as if the levels each had a weight of 1."""
        scale = self._level_weights[self._first :] ** -0.5
        return ((self._among - self.across.T @ self.shares) * scale * scale[:, None]).tocsr()

    @cached_property
    def _among(self) -> Any:
        """The block of D'WD for the other levels."""
        from scipy.sparse import diags_array

        block = diags_array(self._level_weights[self._first :]).tocsr()
        for one, other in combinations(self._others, 2):
            table = self._table(one[None] - self._first, other[None], self.size)
            block = block + table + table.T
        return block

    def _table(self, rows: Integers, columns: Integers, height: int) -> Any:
        from scipy.sparse import csr_array

        weights = np.tile(self._weights, len(rows))
        places = (rows.ravel().astype(np.int32), (columns.ravel() - self._first).astype(np.int32))
        return csr_array((weights, places), shape=(height, self.size))


class _Compiled(Schur):
    """Straight from the meetings, since building the tables would take longer than the solve."""

    def times(self, effects: Floats) -> Floats:
        from esquadro.absorption.compiled import AT_ONCE, product

        starts, others, weights = self._grouped
        count = min(len(weights) // _MEETINGS_A_PART + 1, _MOST_PARTS)
        cuts = np.linspace(0, len(starts) - 1, count + count % 2 + 1).astype(np.int64)
        images = []
        for top in range(0, len(effects), AT_ONCE):
            own = effects[top : top + AT_ONCE]
            table = np.zeros((self.size, AT_ONCE))
            table[:, : len(own)] = own.T
            tasks = [
                partial(product, starts[a : b + 1], others, weights, table.ravel(), self._most)
                for a, b in pairwise(cuts)
            ]
            image = reduce(iadd, side_by_side(tasks, len(weights) > _THREADED_MEETINGS))
            images.append(image.reshape(table.shape).T[: len(own)])
        return np.vstack(images)

    def diagonal(self) -> Floats:
        from esquadro.absorption.compiled import diagonal

        return diagonal(*self._grouped, self.size)

    def carried(self, sums: Floats) -> Floats:
        means = np.divide(sums, self._level_weights[: self._first, None], order="C")
        pairs = [(self._own, other) for other in self._others]
        return self._moved(means, pairs, len(self._level_weights))[self._first :]

    def averaged(self, effects: Floats) -> Floats:
        every = np.zeros((len(self._level_weights), effects.shape[1]))
        every[self._first :] = effects
        totals = self._moved(every, [(other, self._own) for other in self._others], self._first)
        totals /= self._level_weights[: self._first, None]
        return totals

    def _moved(self, values: Floats, pairs: list[tuple[Integers, Integers]], size: int) -> Floats:
        from esquadro.absorption.compiled import move

        def moved(sources: Integers, targets: Integers) -> Floats:
            totals = np.zeros((size, values.shape[1]))
            move(values, sources, self._weights, targets, totals)
            return totals

        return reduce(iadd, side_by_side([partial(moved, *pair) for pair in pairs], True))

    @cached_property
    def _grouped(self) -> tuple[Integers, Any, Floats]:
        """As the kernels take the meetings. A level met once says nothing of the others."""
        from esquadro.absorption.compiled import group

        counts = np.bincount(self._own)
        is_kept = counts > 1
        starts = np.append(0, np.cumsum(counts[is_kept]))
        places = np.full(self._first, -1)
        places[is_kept] = starts[:-1]
        others = np.empty((starts[-1], len(self._others)), np.uint32)
        weights = np.empty(len(others))
        group(self._own, self._others, self._weights, places, others, weights)
        return starts, others, weights

    @cached_property
    def _most(self) -> int:
        """The meetings of any one eliminated level."""
        return int(np.diff(self._grouped[0]).max(initial=0))


def _mostly_repeat(meetings: Integers, first: int) -> bool:
    """Tables add up repeated meetings once and for all. A few eliminated levels will tell."""
    if len(meetings[0]) < _THREADED_MEETINGS:
        return False
    sample = meetings[:, meetings[0] <= first // 500]
    return bool(8 * np.unique(sample, axis=1).shape[1] < sample.shape[1])


def schur_of(meetings: Integers, weights: Floats, level_weights: Floats, first: int) -> Schur:
    saved = meetings[1:].size * _SECONDS_SAVED_A_MEETING
    is_compiled = not _mostly_repeat(meetings, first) and is_worth_compiling(saved)
    return (_Compiled if is_compiled else Schur)(meetings, weights, level_weights, first)
