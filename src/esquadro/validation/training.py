"""Some folds as a method sees them: columns of unit length, learnt from those folds alone.

The terms that are kept unpenalised, and the intercept, are first taken out of the other columns
and of the target. Rows have weights that add up to 1, so that a sum of squares is a mean.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.validation.folds import Folds, RowSet, out_of_range

_BLOCK_CELLS = 1 << 18
_MOST_IN_BLOCK = 2048
_DETERMINED = 1e-6


class Solutions(NamedTuple):
    """The slopes of several fits to one training set, on its unit-length columns."""

    slopes: Floats
    """A row for each fit."""
    used: Integers | slice = slice(None)
    """The places of those columns among the free ones. The others have 0."""


class Unscaled(NamedTuple):
    """The same in the user's units, less the shifts."""

    intercepts: Floats
    coefficients: Floats
    columns: Integers


class Training:
    def __init__(self, folds: Folds, chosen: Mask, kept: Integers) -> None:
        self.folds = folds = folds.learnt_from(chosen)
        self.chosen = chosen
        self.kept = kept
        self.free: Integers = (
            np.delete(np.arange(folds.width), kept) if len(kept) else np.arange(folds.width)
        )
        self.rows = rows = folds.rows(chosen)
        self._root_weight = math.sqrt(rows.ones @ rows.ones)
        self._ones = rows.ones / self._root_weight
        self._means = np.zeros(folds.width)
        self._deviations = np.full(folds.width, np.inf)
        target = rows.target / self._root_weight
        self._mean = float(target @ self._ones) * folds.is_centred
        target = target - self._mean * self._ones
        with np.errstate(over="ignore"):
            self.deviation = float(np.linalg.norm(target))
        """Of the target."""
        if not math.isfinite(self.deviation):
            raise out_of_range()
        if self.deviation <= folds.noise * abs(self._mean):
            target = 0.0 * target
            self.deviation = 0.0
        self.basis = self._to_kept = np.zeros((0, len(target)))
        if len(kept):
            left, values, right = np.linalg.svd(self._standard(kept), full_matrices=False)
            is_real = values > _DETERMINED
            self.basis = right[is_real]
            self._to_kept = (left[:, is_real] / values[is_real]).T
        self._along_kept = self.basis @ target
        self.target: Floats = target - self._along_kept @ self.basis
        self.loadings = np.zeros((len(self.free), len(self.basis)))
        """Of the free columns on the kept ones' basis."""

    def blocks(self) -> Iterator[Floats]:
        """The free columns, a few at a time, so that wide data is never copied whole."""
        step = min(max(_BLOCK_CELLS // len(self.target), 2 * len(self.target)), _MOST_IN_BLOCK)
        for start in range(0, len(self.free), step):
            part = slice(start, start + step)
            block = self._standard(self.free[part] if len(self.kept) else part)
            if len(self.basis):
                self.loadings[part] = block @ self.basis.T
                block -= self.loadings[part] @ self.basis
                block[np.vecdot(block, block) < _DETERMINED**2] = 0.0
            yield block

    @cached_property
    def columns(self) -> Floats:
        """A row for each free column. A constant one is all 0."""
        columns = np.empty((len(self.free), len(self.target)))
        start = 0
        for block in self.blocks():
            columns[start : start + len(block)] = block
            start += len(block)
        return columns

    @property
    def is_constant(self) -> Mask:
        """Of every column, once they have been looked at."""
        is_constant: Mask = np.isinf(self._deviations)
        return is_constant

    @property
    def deviations(self) -> Floats:
        return np.where(self.is_constant, 0.0, self._deviations)

    @property
    def fixed_leverages(self) -> Floats:
        """Of the intercept and the kept terms."""
        leverages: Floats = (
            np.square(self.basis).sum(axis=0) + self._ones**2 * self.folds.is_centred
        )
        return leverages

    def times(self, vectors: Floats) -> Floats:
        """Each one's products with the free columns. The kept terms must not explain it."""
        rows = self.rows
        if rows.chosen is not None or rows.columns.dtype != np.float64:
            return np.hstack([vectors @ block.T for block in self.blocks()])
        products = (vectors if rows.scale is None else vectors * rows.scale) @ rows.columns.T
        products -= np.outer(vectors @ rows.ones, self._means)
        products /= self._deviations * self._root_weight
        return products[:, self.free] if len(self.kept) else products

    def equations(self, solutions: Solutions) -> Unscaled:
        slopes, used = solutions
        columns = self.free[used]
        if len(self.kept):
            of_kept = (self._along_kept - slopes @ self.loadings[used]) @ self._to_kept
            slopes = np.hstack([slopes, of_kept])
            columns = np.append(columns, self.kept)
        coefficients = slopes / self._deviations[columns]
        return Unscaled(self._mean - coefficients @ self._means[columns], coefficients, columns)

    def _standard(self, which: Integers | slice) -> Floats:
        block = self.rows.block(which)
        with np.errstate(all="ignore"):
            along = block @ self._ones if self.folds.is_centred else np.zeros(len(block))
            block -= (
                (along * self._ones[0])[:, None]
                if self.rows.is_even
                else np.outer(along, self._ones)
            )
            lengths = np.sqrt(np.einsum("ij,ij->i", block, block))
        has_vanished = (lengths == 0) & (along != 0) & (np.abs(along) < 1e-140)
        if not math.isfinite(lengths.sum()) or has_vanished.any():
            raise out_of_range()
        floors = self.folds.noise * np.abs(along) + self.folds.floors[which] * self._root_weight
        lengths[lengths <= floors] = np.inf
        block *= (1 / lengths)[:, None]
        self._means[which] = along / self._root_weight
        self._deviations[which] = lengths / self._root_weight
        return block


def squared_errors(equations: Unscaled, rows: RowSet) -> Floats:
    """Each equation's weighted sum, on these rows."""
    intercepts, coefficients, columns = equations
    errors = np.outer(intercepts, rows.ones) - rows.target
    if rows.chosen is None and rows.columns.dtype == np.float64 and len(columns) > _MOST_IN_BLOCK:
        whole = np.zeros((len(intercepts), len(rows.columns)))
        whole[:, columns] = coefficients
        errors += whole @ rows.columns * (1.0 if rows.scale is None else rows.scale)
    else:
        errors += coefficients @ rows.block(columns)
    sums: Floats = np.vecdot(errors, errors)
    return sums
