"""Cross-products of dense columns in float64, a cache-sized block of rows at a time.

Z stands for a column of ones and then the columns, each less its shift, with every row
times its `scale`, if any.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.moments.cells import CellSums, Sparse
from esquadro.moments.repaying import is_worth_compiling
from esquadro.parallel import tree_reduce

_BLOCK_CELLS = 1 << 16
_FEWEST_BLOCK_ROWS = 2048
_SHORT_ROWS = 256
_WIDEST_GENERAL = 16
_WIDEST_IN_RUNS = 100
_WIDEST_TILED = 200
_USUAL_SLICES = 5
# Up to so many terms, adding them in turn loses about as little as adding pairwise.
_SHORT_SUM = 64
_SECONDS_SAVED_A_CELL = 1.2e-9

Fill = Callable[[Floats, int, int], None]
"""Puts `count` rows of Z from `start` on into a buffer, transposed."""


class Kernel:
    """NumPy and BLAS alone, which cost nothing to load."""

    uses_blas = True
    run = 384
    """About how many products are added one by one. Repeated values can all round the same way."""

    def cross_products(
        self, columns: Sequence[Floats], shift: Floats, scale: Floats | None
    ) -> Floats:
        """Z'Z."""
        if len(columns[0]) <= _SHORT_ROWS:
            block = np.empty((len(shift), len(columns[0])))
            block[0] = 1.0
            block[1:] = columns
            block -= shift[:, None]
            if scale is not None:
                block *= scale
            return block @ block.T
        return tree_reduce(
            np.add, (self._gram(block) for _, block in self.blocks(columns, shift, scale))
        )

    def residual_products(
        self,
        columns: Sequence[Floats],
        shift: Floats,
        weights: Floats,
        residual: Floats,
        scale: Floats | None,
    ) -> Floats:
        """Add Z·weights to `residual` in place, and return Z'r followed by r'r."""

        def products(start: int, block: Floats) -> Floats:
            part = residual[start : start + block.shape[1]]
            part += weights @ block
            return np.append(block @ part, part @ part)

        return tree_reduce(np.add, (products(*item) for item in self.blocks(columns, shift, scale)))

    def group_sums(self, columns: Sequence[Floats], shift: Floats, groups: Sparse) -> Floats:
        """A row for each group, with its sums of Z's columns, weighted by the groups' values."""
        if np.bincount(groups.codes).max(initial=0) <= _SHORT_SUM:
            return _short_sums(columns, shift, groups)
        sums = CellSums(groups)
        totals = np.zeros((groups.size, len(shift)))
        pairs = zip([None, *columns], shift.tolist(), strict=True)
        totals[sums.present] = np.transpose([sums.of(*pair) for pair in pairs])
        return totals

    def group_products(self, columns: Sequence[Floats], shifts: Floats, groups: Sparse) -> Floats:
        """Z'Z for each group, along the last axis, about the group's own column of shifts."""
        sums = CellSums(groups)
        width = len(shifts)
        shifted = [c - shift[groups.codes] for c, shift in zip(columns, shifts[1:], strict=True)]
        ordered = list(map(sums.ordered, [np.ones(len(groups.codes)), *shifted]))
        products = np.zeros((width, width, groups.size))
        for i, j in combinations_with_replacement(range(width), 2):
            products[i, j] = products[j, i] = sums.of_ordered(ordered[i] * ordered[j])
        return products

    def cut(self, rest: Floats, radix: float) -> tuple[Floats, Integers, Integers]:
        """Each row as digits in this radix: those not all zero, with their rows and depths."""
        values = np.empty((_USUAL_SLICES, *rest.shape))
        count = 0
        while True:
            rest -= np.rint(rest, out=values[count])
            count += 1
            # Three slices are the fewest that hold 53 bits, so the second is seldom the last.
            if count != 2 and not rest.any():
                break
            rest *= radix
            if count == len(values):
                values = np.concatenate([values, np.empty_like(values)])
        values = values[:count].reshape(-1, rest.shape[1])
        used = np.flatnonzero(values.any(axis=1))
        depths, positions = np.divmod(used, len(rest))
        return values[used], positions, depths

    def roundings(self, rows: int) -> float:
        """The error of a sum of products, in unit roundoffs of the two columns' norms."""
        return 8 + (rows if rows <= _SHORT_ROWS else self.run) / 4

    def _gram(self, block: Floats) -> Floats:
        return block @ block.T

    def blocks(
        self,
        columns: Sequence[Floats],
        shift: Floats,
        scale: Floats | None = None,
        cells: int = _BLOCK_CELLS,
    ) -> Iterator[tuple[int, Floats]]:
        """Z' for each block of rows, always in the same buffer."""
        rows = len(columns[0])
        fill = self._filler(columns, shift)
        length = min(rows, max(cells // len(shift), _FEWEST_BLOCK_ROWS))
        buffer = np.empty((len(shift), length + 8))
        buffer[0] = 1.0
        for start in range(0, rows, length):
            fill(buffer, start, count := min(length, rows - start))
            if scale is not None:
                buffer[0, :count] = scale[start : start + count]
                buffer[1:, :count] *= buffer[0, :count]
            yield start, buffer[:, :count]

    def _filler(self, columns: Sequence[Floats], shift: Floats) -> Fill:
        def fill(buffer: Floats, start: int, count: int) -> None:
            for j, column in enumerate(columns, start=1):
                np.subtract(column[start : start + count], shift[j], out=buffer[j, :count])

        return fill


class _Narrow(Kernel):
    """Short runs, added in pairs, keep the digits that spare a large file a second reading."""

    run = 64

    def _gram(self, block: Floats) -> Floats:
        whole = block.shape[1] // self.run * self.run
        runs = block[:, :whole].reshape(len(block), -1, self.run).transpose(1, 0, 2)
        # On few columns BLAS's general product beats its symmetric one, which a square would get.
        first = int(1 < len(block) <= _WIDEST_GENERAL)
        products = runs[:, first:] @ runs.mT
        total = block[:, whole:] @ block[:, whole:].T
        while len(products):
            half, odd = divmod(len(products), 2)
            if odd:
                total[first:] += products[-1]
            products = products[:half] + products[half : 2 * half]
        if first:
            total[0, 0] = np.square(block[0]).sum()
            total = np.where(np.tri(len(block), dtype=bool), total, total.T)
        return total


class _Wide(Kernel):
    """BLAS multiplies, and compiled code does the rest."""

    def residual_products(
        self,
        columns: Sequence[Floats],
        shift: Floats,
        weights: Floats,
        residual: Floats,
        scale: Floats | None,
    ) -> Floats:
        from esquadro.moments import compiled

        return compiled.residual_products(
            places_of(columns), shift, weights, residual, _or_empty(scale)
        )

    def group_sums(self, columns: Sequence[Floats], shift: Floats, groups: Sparse) -> Floats:
        from esquadro.moments import compiled

        codes, size, weights = groups
        totals = np.zeros((size, 2 * len(shift)))  # NumPy asks for huge pages, and Numba does not.
        compiled.group_sums(places_of(columns), shift, codes.copy(), _or_empty(weights), totals)
        return totals[:, : len(shift)]

    def group_products(self, columns: Sequence[Floats], shifts: Floats, groups: Sparse) -> Floats:
        from esquadro.moments import compiled

        shifts = np.ascontiguousarray(shifts.T)
        weights = _or_empty(groups.values)
        return compiled.group_products(places_of(columns), shifts, groups.codes.copy(), weights)

    def cut(self, rest: Floats, radix: float) -> tuple[Floats, Integers, Integers]:
        from esquadro.moments import compiled

        return compiled.cut(rest, radix)

    def _filler(self, columns: Sequence[Floats], shift: Floats) -> Fill:
        from esquadro.moments import compiled

        places = places_of(columns)
        return lambda buffer, start, count: compiled.fill(buffer, places, shift, start, count)


class _Tall(_Wide):
    """Compiled throughout."""

    uses_blas = False
    run = 128

    def cross_products(
        self, columns: Sequence[Floats], shift: Floats, scale: Floats | None
    ) -> Floats:
        from esquadro.moments import compiled

        return compiled.cross_products(places_of(columns), shift, len(columns[0]), _or_empty(scale))


def choose_kernel(rows_in_memory: int | None, width: int) -> Kernel:
    """Next to parsing a file, a compiled one saves too little."""
    if not is_worth_compiling((rows_in_memory or 0) * width * _SECONDS_SAVED_A_CELL):
        return _Narrow() if width <= _WIDEST_IN_RUNS else Kernel()
    return _Tall() if width <= _WIDEST_TILED else _Wide()


def _short_sums(columns: Sequence[Floats], shift: Floats, groups: Sparse) -> Floats:
    codes, size, values = groups
    totals = np.zeros((len(shift), size))
    terms = np.empty(len(codes))
    for total, column, origin in zip(totals, [np.ones(1), *columns], shift.tolist(), strict=True):
        np.subtract(column, origin, out=terms)
        np.add.at(total, codes, terms if values is None else terms * values)
    return np.ascontiguousarray(totals.T)


def _or_empty(scale: Floats | None) -> Floats:
    return np.zeros(0) if scale is None else scale


def places_of(columns: Sequence[Floats]) -> Integers:
    return np.array([(column.ctypes.data, column.strides[0]) for column in columns])
