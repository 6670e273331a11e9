"""Cross-products of dense columns in float64, a cache-sized block of rows at a time."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.parallel import tree_reduce

_BLOCK_CELLS = 1 << 16
_FEWEST_BLOCK_ROWS = 2048
# BLAS adds runs of about this many products one by one, and the compiled kernel, with its
# vector lanes, about this many. Repeated values can round the same way all along a run.
_BLAS_RUN, _COMPILED_RUN = 384, 128
_WIDEST_COMPILED = 200
_COMPILED_CELLS = 500_000


class Kernel(Protocol):
    """With Z a column of ones and then the columns, each less its shift:"""

    def cross_products(self, columns: Sequence[Floats], shift: Floats) -> Floats:
        """Z'Z."""

    def residual_products(
        self, columns: Sequence[Floats], shift: Floats, weights: Floats, residual: Floats
    ) -> Floats:
        """Add Z·weights to `residual` in place, and return Z'r followed by r'r."""

    def roundings(self, rows: int) -> float:
        """The error of a sum of products, in unit roundoffs of the two columns' norms."""


def choose_kernel(rows_in_memory: int | None, width: int) -> Kernel:
    """Loading Numba takes longer than it saves on small data, or next to parsing a file."""
    repays = (rows_in_memory or 0) * width >= _COMPILED_CELLS and width <= _WIDEST_COMPILED
    return COMPILED if repays else BLAS


class _Blas:
    def cross_products(self, columns: Sequence[Floats], shift: Floats) -> Floats:
        return tree_reduce(np.add, (block @ block.T for _, block in _blocks(columns, shift)))

    def residual_products(
        self, columns: Sequence[Floats], shift: Floats, weights: Floats, residual: Floats
    ) -> Floats:
        def products(start: int, block: Floats) -> Floats:
            part = residual[start : start + block.shape[1]]
            part += weights @ block
            return np.append(block @ part, part @ part)

        return tree_reduce(np.add, (products(*item) for item in _blocks(columns, shift)))

    def roundings(self, rows: int) -> float:
        return _roundings(min(rows, _BLAS_RUN))


class _Compiled:
    def cross_products(self, columns: Sequence[Floats], shift: Floats) -> Floats:
        from esquadro.moments import compiled

        return compiled.cross_products(_places(columns), shift, len(columns[0]))

    def residual_products(
        self, columns: Sequence[Floats], shift: Floats, weights: Floats, residual: Floats
    ) -> Floats:
        from esquadro.moments import compiled

        return compiled.residual_products(_places(columns), shift, weights, residual)

    def roundings(self, rows: int) -> float:
        return _roundings(min(rows, _COMPILED_RUN))


BLAS, COMPILED = _Blas(), _Compiled()


def _roundings(run: int) -> float:
    return 8 + run / 4


def _blocks(columns: Sequence[Floats], shift: Floats) -> Iterator[tuple[int, Floats]]:
    """Z' for each block of rows, always in the same buffer."""
    rows = len(columns[0])
    length = min(rows, max(_BLOCK_CELLS // len(shift), _FEWEST_BLOCK_ROWS))
    buffer = np.empty((len(shift), length + 8))
    buffer[0] = 1.0
    for start in range(0, rows, length):
        block = buffer[:, : min(length, rows - start)]
        for j, column in enumerate(columns, start=1):
            block[j] = column if length == rows else column[start : start + length]
        block -= shift[:, None]
        yield start, block


def _places(columns: Sequence[Floats]) -> Integers:
    return np.array([(column.ctypes.data, column.strides[0]) for column in columns])
