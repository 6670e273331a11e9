"""Cross-products with no rounding at all, as big integers.

Each column is scaled by a power of two and cut into slices of 20 bits. Products of slices are
whole numbers small enough for float64 to sum exactly, so BLAS does the heavy work.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from esquadro import doubled
from esquadro.arrays import BigIntegers, Floats, Integers
from esquadro.doubled import Doubled
from esquadro.errors import data_changed
from esquadro.formula.blocks import Block, Cell
from esquadro.moments.cells import Sparse, Union, bordered
from esquadro.moments.kernels import Kernel

_BITS = 20
_RADIX = float(1 << _BITS)
# 2^13 products of 2^40 fill the 53 bits of a float. Narrow blocks are shorter, to stay in cache.
_MOST_BLOCK_ROWS = 1 << 13
_FEWEST_BLOCK_ROWS = 1 << 11
_NARROW = 64


class ExactMoments(NamedTuple):
    cells: Sequence[Cell]
    products: BigIntegers
    """The sum of the products of columns i and j, over 2^(exponents[i] + exponents[j])."""
    exponents: Integers

    def merge(self, other: "ExactMoments") -> "ExactMoments":
        union = Union(self.cells, other.cells)
        parts = self.widened(union), other.widened(union)
        exponents = np.minimum(parts[0].exponents, parts[1].exponents)
        lifts = (part.exponents - exponents for part in parts)
        first, second = (
            part.products << np.add.outer(lift, lift).astype(object)
            for part, lift in zip(parts, lifts, strict=True)
        )
        return ExactMoments(union.cells, first + second, exponents)

    def widened(self, union: Union) -> "ExactMoments":
        products = union.widened(self.products, self.cells)
        exponents = union.widened(self.exponents, self.cells)
        return ExactMoments(union.cells, products, exponents)


class _Slices(NamedTuple):
    values: Floats
    """A row for each slice that is not all zero."""
    owners: Integers
    depths: Integers


def exact_moments(block: Block, kernel: Kernel) -> ExactMoments:
    cells = [cell for coded in block.coded for cell in coded.cells]
    width = 1 + len(block.dense) + len(cells)
    length = _FEWEST_BLOCK_ROWS if width <= _NARROW and not cells else _MOST_BLOCK_ROWS
    dense = [Doubled(np.ones(block.size)), *block.dense]
    if scale := block.scale:
        with np.errstate(all="ignore"):
            dense = [scale, *(doubled.multiply(column, scale) for column in block.dense)]
            scaled = (doubled.multiply(c.values, scale) if c.values else scale for c in block.coded)
            block = block._replace(coded=[c._replace(values=next(scaled)) for c in block.coded])
    exponents = _exponents(dense)
    for coded in block.coded:
        exponent = _exponents([coded.values]) if coded.values else [_BITS]
        exponents = np.append(exponents, np.repeat(exponent, len(coded.cells)))
    # sums[d] adds the products of the slices whose depths add up to d.
    sums = np.zeros(0 if block.size else width**2, np.int64)
    for start in range(0, block.size, length):
        rows = slice(start, start + length)
        products, owners, depths = _slice_products(block, dense, exponents, rows, kernel)
        if (lacking := (2 * max(depths.tolist()) + 1) * width**2 - len(sums)) > 0:
            sums = np.concatenate([sums, np.zeros(lacking, np.int64)])
        layers = depths * width**2
        places = (layers + owners * width)[:, None] + (layers + owners)
        np.add.at(sums, places.ravel(), products.astype(np.int64).ravel())
    totals = _as_big_integers(sums.reshape(-1, width, width))
    return ExactMoments(cells, totals, exponents - _BITS * (len(sums) // width**2 // 2 + 1))


def _as_big_integers(sums: Integers) -> BigIntegers:
    """Each layer counts 2^20 times less than the one before."""
    radices = np.array([1 << (_BITS * power) for power in reversed(range(len(sums)))], object)
    width = sums.shape[1]
    if width <= _NARROW:
        totals: BigIntegers = radices.dot(sums.reshape(len(sums), -1).astype(object))
        return totals.reshape(width, width)
    totals = np.zeros((width, width), object)
    for row in range(width):  # Only the upper triangle, and of it only what is not zero.
        columns = row + np.flatnonzero(sums[:, row, row:].any(axis=0))
        totals[row, columns] = totals[columns, row] = radices.dot(
            sums[:, row, columns].astype(object)
        )
    return totals


def _exponents(columns: Sequence[Doubled]) -> Integers:
    """For each column, a power of two that exceeds its every magnitude."""
    if len(columns[0].high) <= _FEWEST_BLOCK_ROWS:
        largest = np.abs([column.high for column in columns]).max(axis=1, initial=0).tolist()
    else:
        largest = [max(column.high.max(), -column.high.min()) for column in columns]
    if not all(map(math.isfinite, largest)):
        raise data_changed()  # The first pass saw none of these, and slicing one would never end.
    return np.array([math.frexp(value)[1] for value in largest])


def _slice_products(
    block: Block, dense: Sequence[Doubled], exponents: Integers, rows: slice, kernel: Kernel
) -> tuple[Floats, Integers, Integers]:
    """The products of all slices on some rows, and the column and depth of each slice."""
    values, owners, depths = _cut(dense, exponents, rows, kernel)
    products = values @ values.T
    sparse = []
    first = len(dense)
    for coded in block.coded:
        size = len(coded.cells)
        pieces: list[tuple[Floats | None, int]] = [(None, 0)]
        if coded.values:
            slices = _cut([coded.values], exponents[first:], rows, kernel)
            pieces = list(zip(slices.values, slices.depths, strict=True))
        for piece, depth in pieces:
            sparse.append(Sparse(coded.codes[rows], size, piece))
            owners = np.append(owners, np.arange(first, first + size))
            depths = np.append(depths, np.full(size, depth))
        first += size
    return bordered(products, ((piece, 0.0) for piece in values), sparse), owners, depths


def _cut(columns: Sequence[Doubled], exponents: Integers, rows: slice, kernel: Kernel) -> _Slices:
    """Only values some 300 orders of magnitude under their column's largest are lost."""
    lows = [(j, column.low) for j, column in enumerate(columns) if column.low is not None]
    owners = np.array([*range(len(columns)), *(j for j, _ in lows)])
    rest = np.array([column.high[rows] for column in columns] + [low[rows] for _, low in lows])
    lifts = (_BITS - exponents[owners, None]).astype(np.intc)
    if np.abs(lifts).max() < 1000:  # A product is as exact, and ten times quicker.
        rest *= np.ldexp(1.0, lifts)
    else:
        np.ldexp(rest, lifts, out=rest)
    values, positions, depths = kernel.cut(rest, _RADIX)
    return _Slices(values, owners[positions], depths)
