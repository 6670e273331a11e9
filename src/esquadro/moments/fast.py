"""Shifted cross-products in float64, with an account of their rounding."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from esquadro.arrays import UNIT_ROUNDOFF, Floats, Integers
from esquadro.doubled import Doubled
from esquadro.formula.blocks import Block, Cell, Coded
from esquadro.formula.design import Design
from esquadro.formula.syntax import Name, Node
from esquadro.moments.cells import CellSums, Sparse, Union, bordered
from esquadro.moments.kernels import Kernel

_SHIFT_SAMPLE = 23
_WEIGHTING_ROUNDINGS = 4
_RELATION_CELLS = 1 << 16
_LEAST_SQUARE = 1e-280


class FastMoments(NamedTuple):
    cells: Sequence[Cell]
    products: Floats
    """Z'Z, where Z holds the columns less `shift`."""
    shift: Floats
    error: Floats
    """`products[i, j]` is off by about sqrt(error[i] · error[j])."""
    input_error: Floats | None
    """The squared norm of what each column lost in being rounded to float64, if any did."""

    def merge(self, other: "FastMoments") -> "FastMoments":
        union = Union(self.cells, other.cells)
        large, small = (
            (self, other) if self.products[0, 0] >= other.products[0, 0] else (other, self)
        )
        large = large.widened(union)
        small = small.widened(union)
        products = large.products + moved(small.products, small.shift - large.shift)
        error = large.error + small.error + UNIT_ROUNDOFF / 2 * products.diagonal()
        input_errors = [part.input_error for part in (large, small) if part.input_error is not None]
        return FastMoments(
            union.cells,
            products,
            large.shift,
            error,
            np.sum(input_errors, 0) if input_errors else None,
        )

    def widened(self, union: Union) -> "FastMoments":
        arrays = (self.products, self.shift, self.error)
        products, shift, error = (union.widened(array, self.cells) for array in arrays)
        input_error = (
            None if self.input_error is None else union.widened(self.input_error, self.cells)
        )
        return FastMoments(union.cells, products, shift, error, input_error)


def moved(products: Floats, step: Floats) -> Floats:
    """With Z + 1·step' for Z: products + step·h' + h·step', where h = Z'1 + n·step/2.

    Both may have a last axis more, for groups.
    """
    change = step[:, None] * (products[0] + products[0, 0] / 2 * step)
    total: Floats = products + (change + change.swapaxes(0, 1))
    return total


def fast_moments(design: Design, block: Block, kernel: Kernel) -> FastMoments:
    columns = [column.high for column in block.dense]
    shift = np.zeros(len(columns) + 1)
    if not block.size:
        return FastMoments([], np.zeros((len(shift), len(shift))), shift, shift, None)
    if design.starts_with_constant:
        shift[1:] = _middles(columns, block.size)
    scale = block.scale.high if block.scale else None
    products = kernel.cross_products(columns, shift, scale)
    cells = [cell for coded in block.coded for cell in coded.cells]
    if cells:
        dense = list(zip([None, *columns], shift.tolist(), strict=True))
        if scale is not None:
            dense = [(scale if c is None else (c - origin) * scale, 0.0) for c, origin in dense]
        products = bordered(products, dense, _sparse(block))
        shift = np.append(shift, np.zeros(len(cells)))
    roundings = kernel.roundings(block.size) + (0 if scale is None else _WEIGHTING_ROUNDINGS)
    error = (roundings * UNIT_ROUNDOFF) * products.diagonal()
    return FastMoments(cells, products, shift, error, _input_error(design, block, products, shift))


def residual_products(
    block: Block, moments: FastMoments, weights: Floats, kernel: Kernel
) -> Floats:
    """Z'r and then r'r, where r = Z·weights, in the columns and about the shift of `moments`."""
    width = len(block.dense) + 1
    products = np.zeros(len(weights) + 1)
    if not block.size:
        return products
    positions = _positions(block, moments)
    sparse = _sparse(block)
    residual = np.zeros(block.size)
    for own, (codes, _, values) in zip(positions, sparse, strict=True):
        residual += weights[own][codes] * (1.0 if values is None else values)
    columns = [column.high for column in block.dense]
    dense = kernel.residual_products(
        columns,
        moments.shift[:width],
        weights[:width],
        residual,
        block.scale.high if block.scale else None,
    )
    products[:width] = dense[:-1]
    products[-1] = dense[-1]
    for own, cells in zip(positions, sparse, strict=True):
        products[own] = CellSums(cells).of(residual)
    return products


def relation_products(
    block: Block, moments: FastMoments, weights: Floats, kernel: Kernel
) -> Floats:
    """As `residual_products`, for each row of weights, and with no care for the last digits."""
    width = len(block.dense) + 1
    products = np.zeros((len(weights), weights.shape[1] + 1))
    if not block.size:
        return products
    coded = list(zip(_positions(block, moments), _sparse(block), strict=True))
    columns = [column.high for column in block.dense]
    scale = block.scale.high if block.scale else None
    cells = _RELATION_CELLS * width // (width + len(weights))
    for start, dense in kernel.blocks(columns, moments.shift[:width], scale, cells):
        part = slice(start, start + dense.shape[1])
        sparse = [
            (own[codes[part]], 1.0 if values is None else values[part])
            for own, (codes, _, values) in coded
        ]
        residuals = weights[:, :width] @ dense
        for places, values in sparse:
            residuals += weights.take(places, axis=1) * values
        (left,) = np.nonzero(residuals.any(axis=1))
        residuals = residuals[left]
        products[left, :width] += residuals @ dense.T
        # A square that underflows must not pass for a zero.
        products[left, -1] += np.vecdot(residuals, residuals) + _LEAST_SQUARE
        for (j, residual), (places, values) in product(zip(left, residuals, strict=True), sparse):
            products[j, :-1] += np.bincount(places, residual * values, weights.shape[1])
    return products


def _positions(block: Block, moments: FastMoments) -> list[Integers]:
    """Of the block's cells, among the columns of the moments."""
    places = {cell: place for place, cell in enumerate(moments.cells, len(block.dense) + 1)}
    return [np.array([places[cell] for cell in coded.cells]) for coded in block.coded]


def _sparse(block: Block) -> list[Sparse]:
    def values(coded: Coded) -> Floats | None:
        if coded.values and block.scale:
            return coded.values.high * block.scale.high
        return given.high if (given := coded.values or block.scale) else None

    return [Sparse(coded.codes, len(coded.cells), values(coded)) for coded in block.coded]


def _middles(columns: Sequence[Floats], rows: int) -> Floats:
    """Midway between a sample's quartiles: deaf to outliers, and whole numbers stay exact."""
    step = rows // _SHIFT_SAMPLE | 1
    sample = np.array([column[::step] for column in columns])
    sample.sort()
    quarter = sample.shape[1] // 4
    middles: Floats = (sample[:, quarter] + sample[:, -1 - quarter]) * 0.5
    return middles


def _input_error(design: Design, block: Block, products: Floats, shift: Floats) -> Floats | None:
    def is_rounded(node: Node | None, values: Doubled | None) -> bool:
        if node is None or values is None:
            return False
        return (
            values.low is not None
            if isinstance(node, Name)
            else not block.rows.is_unrounded(node, values)
        )

    rounded = [False, *map(is_rounded, design.dense, block.dense)]
    for part, coded in zip(design.coded, block.coded, strict=True):
        rounded += [is_rounded(part.product, coded.values)] * len(coded.cells)
    if not any(rounded):
        return None
    squares = products.diagonal() + shift * (2 * products[0] + products[0, 0] * shift)
    input_error: Floats = (2 * UNIT_ROUNDOFF) ** 2 * np.abs(squares) * rounded
    return input_error
