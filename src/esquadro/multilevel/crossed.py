"""The groupings that are left once the largest is eliminated: C = I + Λ'Z'V₁⁻¹ZΛ.

C falls into dense blocks, one for each set of levels that rows link. Nested levels make many small
ones, and crossed levels one that is large. Blocks of one size lie together in one flat array.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats, Integers
from esquadro.errors import EsquadroError
from esquadro.multilevel import pairs
from esquadro.multilevel.groupings import Products
from esquadro.multilevel.stacks import inverted, stacked_times, symmetric_times
from esquadro.multilevel.sums import Meetings


class _Bucket(NamedTuple):
    """Blocks of one size."""

    size: int
    columns: slice
    cells: slice


class Crossed:
    """Its columns are the effects of those groupings, one grouping after another."""

    def __init__(self, products: Products, first: int) -> None:
        from scipy.sparse import csr_array

        self._products = products
        self.others = [f for f in range(len(products.groupings)) if f != first]
        shapes = {f: products.groupings[f].grams.shape for f in self.others}
        ends = np.cumsum([levels * q for levels, q, _ in shapes.values()]).tolist()
        self.size = ends[-1]
        self._columns = {
            f: np.arange(end - levels * q, end).reshape(levels, q)
            for (f, (levels, q, _)), end in zip(shapes.items(), ends, strict=True)
        }
        self._first = first
        self._meetings = {f: _oriented(products, first, f) for f in self.others}
        self._among = [
            (f, f, np.tile(np.arange(len(self._columns[f])), (2, 1)), products.groupings[f].grams)
            for f in self.others
        ]
        self._among += [(f, g, *products.meetings[f, g]) for f, g in combinations(self.others, 2)]
        levels = np.concatenate(
            [own.levels[0].repeat(shapes[f][1]) for f, own in self._meetings.items()]
        )
        columns = np.concatenate(
            [self._columns[f][own.levels[1]].ravel() for f, own in self._meetings.items()]
        )
        count, q, _ = products.groupings[first].grams.shape
        self._lay_out(_linked(levels, columns, count, self.size))
        self._sorting = np.argsort(levels * self.size + self._order_of[columns], kind="stable")
        self._levels = levels[self._sorting]
        self._entry_columns = columns = columns[self._sorting]
        counts = np.bincount(levels, minlength=count)
        self._entries = (
            np.append(0, np.cumsum(counts)).astype(np.uint64),
            self._starts[columns].astype(np.uint64),
            self._places[columns].astype(np.uint32),
        )
        self._pairs = int(counts @ counts) // 2
        values = self._across({f: np.eye(shape[1]) for f, shape in shapes.items()})
        places = ((self._levels * q + np.arange(q)[:, None]).ravel(), np.tile(columns, q))
        self.across: Any = csr_array((values.ravel(), places), (count * q, self.size))
        """Z₁'Z₂."""
        self.within: Any = self._within()
        """Z₂'Z₂."""
        self._cells = [self._cells_of(*self._indices(f, g, own)) for f, g, own, _ in self._among]

    def factorised(self, roots: Mapping[int, Floats], shrinkage: Floats) -> "Inverse":
        """`shrinkage` is N × q × q: V₁⁻¹ = I − Z₁·shrinkage·Z₁'."""
        triangle = np.zeros(self._buckets[-1].cells.stop)
        for (f, g, _, products), cells in zip(self._among, self._cells, strict=True):
            triangle[cells] = stacked_times(stacked_times(roots[f].T, products), roots[g])
        triangle[self._starts + self._places] += 1
        across = self._across(roots)
        shrunk = np.einsum("ist,ti->si", shrinkage[self._levels], across)
        for left, right in zip(shrunk, across, strict=True):
            pairs.loop(pairs.subtract_products, self._pairs)(triangle, *self._entries, left, right)
        log_determinant = 0.0
        for bucket in self._buckets:
            blocks = triangle[bucket.cells].reshape(-1, bucket.size, bucket.size)
            inverse, own = inverted(blocks)
            if inverse is not blocks:
                blocks[:] = inverse
            log_determinant += own
        return Inverse(triangle, log_determinant, across)

    def solved(self, inverse: "Inverse", right: Floats) -> Floats:
        ordered = right[self._order]
        for size, columns, cells in self._buckets:
            blocks = inverse.triangle[cells].reshape(-1, size, size)
            own = ordered[columns].reshape(len(blocks), size, -1)
            own[:] = symmetric_times(blocks, own)
        return ordered[self._order_of]

    def diagonal(self, inverse: "Inverse", f: int) -> Floats:
        """N × q × q: the blocks of C⁻¹ for a grouping's levels."""
        return inverse.triangle[self._cells[self.others.index(f)]]

    def between(self, inverse: "Inverse", f: int, g: int, levels: Integers) -> Floats:
        """The blocks of C⁻¹ for pairs of levels of two groupings."""
        return self._picked(inverse, *self._indices(f, g, levels))

    def with_first(self, inverse: "Inverse", firsts: Integers, f: int, levels: Integers) -> Floats:
        """Those of Z₁'Z₂ΛC⁻¹, for pairs of a level of the largest grouping and one of another."""
        ends = self._entries[0].astype(np.int64)
        counts = np.diff(ends)[firsts]
        own = self._columns[f][levels]
        blocks = np.zeros((len(firsts), len(inverse.across), own.shape[1]))
        rows = np.arange(len(firsts))
        for k in range(counts.max(initial=0)):
            rows = rows[counts[rows] > k]
            entries = ends[firsts[rows]] + k
            cells = self._picked(inverse, self._entry_columns[entries, None], own[rows])
            blocks[rows] += inverse.across.T[entries, :, None] * cells[:, None]
        return blocks

    def reach(self, inverse: "Inverse") -> Floats:
        """N × q × q: the blocks of Z₁'Z₂ΛC⁻¹Λ'Z₂'Z₁ for the largest grouping's levels."""
        across = inverse.across
        products = np.empty_like(across)
        for right, out in zip(across, products, strict=True):
            pairs.loop(pairs.half_products, self._pairs)(
                inverse.triangle, *self._entries, right, out
            )
        ends, *_ = self._entries
        half = np.add.reduceat(across[:, None] * products, ends[:-1].astype(np.int64), axis=2).T
        whole: Floats = half + half.mT
        return whole

    def split(self, values: Floats) -> dict[int, Floats]:
        """A row for each column, as N × q × k for each grouping."""
        return {
            f: values[own[0, 0] : own[-1, -1] + 1].reshape(*own.shape, -1)
            for f, own in self._columns.items()
        }

    def _lay_out(self, labels: Integers) -> None:
        sizes = np.bincount(labels)[labels]
        if np.power(sizes, 2.0).sum() > limits.CROSSED_EFFECTS**3:
            raise EsquadroError(
                "Besides those of the largest grouping, {count:,} random effects are crossed with "
                "each other, and the limit is {most:,}. Leave a random term out, or join rare "
                "levels. Nested levels count only within each outer one.",
                count=int(sizes.max()),
                most=limits.CROSSED_EFFECTS,
            )
        self._labels = labels
        self._order = np.lexsort((labels, sizes))
        self._order_of = np.argsort(self._order)
        ordered = sizes[self._order]
        self._starts = (np.cumsum(ordered) - ordered)[self._order_of]
        self._buckets: list[_Bucket] = []
        places = []
        column = cell = 0
        for size, count in zip(
            *(own.tolist() for own in np.unique(ordered, return_counts=True)), strict=True
        ):
            self._buckets.append(
                _Bucket(size, slice(column, column + count), slice(cell, cell + count * size))
            )
            places.append(np.arange(count) % size)
            column += count
            cell += count * size
        self._places = np.concatenate(places)[self._order_of]

    def _across(self, roots: Mapping[int, Floats]) -> Floats:
        """The entries of Z₁'Z₂Λ, with a row for each effect of a level."""
        scaled = (stacked_times(own.products, roots[f]) for f, own in self._meetings.items())
        entries = np.hstack([own.transpose(1, 0, 2).reshape(own.shape[1], -1) for own in scaled])
        return entries.take(self._sorting, axis=1)

    def _indices(self, f: int, g: int, levels: Integers) -> tuple[Integers, Integers]:
        rows, columns = np.broadcast_arrays(
            self._columns[f][levels[0], :, None], self._columns[g][levels[1], None]
        )
        return rows, columns

    def _cells_of(self, rows: Integers, columns: Integers) -> Integers:
        """In the lower triangle, whichever side they lie on."""
        later = np.maximum(self._starts[rows], self._starts[columns])
        cells: Integers = later + np.minimum(self._places[rows], self._places[columns])
        return cells

    def _picked(self, inverse: "Inverse", rows: Integers, columns: Integers) -> Floats:
        """Cells of C⁻¹, which are 0 outside its blocks."""
        cells = inverse.triangle.take(self._cells_of(rows, columns), mode="clip")
        return np.where(self._labels[rows] == self._labels[columns], cells, 0.0)

    def _within(self) -> Any:
        from scipy.sparse import csr_array

        parts = []
        for f, g, levels, products in self._among:
            rows, columns = self._indices(f, g, levels)
            parts.append((products, rows, columns))
            parts += [(products, columns, rows)] if f != g else []
        values, rows, columns = (
            np.concatenate([one.ravel() for one in own]) for own in zip(*parts, strict=True)
        )
        return csr_array((values, (rows, columns)), (self.size, self.size))


class Inverse(NamedTuple):
    triangle: Floats
    """The blocks of C⁻¹."""
    log_determinant: float
    across: Floats


def _oriented(products: Products, first: int, other: int) -> Meetings:
    if first < other:
        return products.meetings[first, other]
    levels, own = products.meetings[other, first]
    return Meetings(levels[::-1], own.mT)


def _linked(levels: Integers, columns: Integers, count: int, size: int) -> Integers:
    """A label for each column. Every row has a level of the largest grouping, so these link all."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    graph: Any = csr_array(
        (np.ones(len(levels), bool), (levels + size, columns)), (size + count,) * 2
    )
    return np.asarray(connected_components(graph, directed=False)[1][:size], np.int64)
