"""Cross-products that involve factors, as sums within cells, and lining up sets of cells."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from esquadro.arrays import Floats, Integers
from esquadro.formula.blocks import Cell

Scalar = TypeVar("Scalar", bound=np.generic)


class Sparse(NamedTuple):
    """`size` columns, of which row i has only `codes[i]`, holding `values[i]` or else 1."""

    codes: Integers
    size: int
    values: Floats | None


class CellSums:
    """Sums within cells. Sorting first lets NumPy add pairwise, which `bincount` does not."""

    def __init__(self, columns: Sparse) -> None:
        codes, self._size, values = columns
        narrow = self._size <= 1 << 16  # These sort by radix, in linear time.
        short = codes.astype(np.min_scalar_type(max(self._size - 1, 0))) if narrow else codes
        self._order = short.argsort(kind="stable" if narrow else None)
        if self._size <= len(codes):
            counts = np.bincount(codes)
            self.present = np.flatnonzero(counts)
            self._starts = (np.cumsum(counts) - counts)[self.present]
        else:
            ordered = codes[self._order]
            self._starts = np.flatnonzero(np.diff(ordered, prepend=-1))
            self.present = ordered[self._starts]
        self._values = None if values is None else values[self._order]

    def of(self, column: Floats | None, shift: float = 0.0) -> Floats:
        """For each cell present, its products with a column less its shift, or with ones."""
        if column is None and self._values is None:
            return np.diff(self._starts, append=len(self._order)).astype(np.float64)
        if column is None:
            return self.of_ordered(np.ones(len(self._order)))
        terms = self.ordered(column)
        terms -= shift
        return self.of_ordered(terms)

    def ordered(self, column: Floats) -> Floats:
        """A copy, cell by cell."""
        return column.take(self._order)

    def of_ordered(self, terms: Floats) -> Floats:
        """It may overwrite them."""
        if self._values is not None:
            terms *= self._values
        return np.add.reduceat(terms, self._starts)


def bordered(
    products: Floats, dense: Iterable[tuple[Floats | None, float]], sparse: Sequence[Sparse]
) -> Floats:
    """Extend the products of dense columns, given with their shifts, by the sparse ones."""
    if not sparse:
        return products
    dense = list(dense)
    width = len(products)
    starts = np.cumsum([width, *(columns.size for columns in sparse)])
    whole = np.zeros((starts[-1], starts[-1]))
    whole[:width, :width] = products
    for i, columns in enumerate(sparse):
        sums = CellSums(columns)
        own = starts[i] + sums.present
        for j, (column, shift) in enumerate(dense):
            whole[j, own] = whole[own, j] = sums.of(column, shift)
        whole[own, own] = sums.of(columns.values)
        for k, other in enumerate(sparse[:i]):
            codes = columns.codes * other.size + other.codes
            pairs = CellSums(Sparse(codes, columns.size * other.size, columns.values))
            mine, theirs = np.divmod(pairs.present, other.size)
            mine = mine + starts[i]
            theirs = theirs + starts[k]
            whole[mine, theirs] = whole[theirs, mine] = pairs.of(other.values)
    return whole


class Union:
    """The cells of two sets of moments, and how to spread each one's arrays over them."""

    def __init__(self, one: Sequence[Cell], other: Sequence[Cell]) -> None:
        self.cells = one if one == other else sorted({*one, *other})

    def widened(self, array: NDArray[Scalar], cells: Sequence[Cell]) -> NDArray[Scalar]:
        """The vector or square matrix, with zeros for the cells that it lacks."""
        if cells == self.cells:
            return array
        positions, size = self._positions(len(array), cells)
        wider = np.zeros_like(array, shape=(size,) * array.ndim)
        wider[np.ix_(*[positions] * array.ndim)] = array
        return wider

    def spread_columns(self, table: Floats, cells: Sequence[Cell]) -> Floats:
        if cells == self.cells:
            return table
        positions, size = self._positions(table.shape[1], cells)
        wider = np.zeros((len(table), size))
        wider[:, positions] = table
        return wider

    def _positions(self, width: int, cells: Sequence[Cell]) -> tuple[Integers, int]:
        dense = width - len(cells)
        places = {cell: dense + index for index, cell in enumerate(self.cells)}
        return np.array([*range(dense), *(places[c] for c in cells)]), dense + len(self.cells)
