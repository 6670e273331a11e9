"""Every group's cross-products from one pass, and their solutions all at once.

Arrays have the groups along their last axis.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import UNIT_ROUNDOFF, Floats, Mask
from esquadro.formula.blocks import Block
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.selection import Tally, select
from esquadro.formula.syntax import Name
from esquadro.formula.weights import weights_of
from esquadro.moments.cells import Sparse
from esquadro.moments.fast import moved
from esquadro.moments.kernels import choose_kernel
from esquadro.moments.keys import key_frame, numbered, sorting, united
from esquadro.moments.passes import READING, Pass, merge_tallied, optimistically
from esquadro.solving.rounding import LARGEST_SUM_OF_SQUARES, SMALLEST_SUM_OF_SQUARES, propagated
from esquadro.solving.solution import ALIAS_TOLERANCE
from esquadro.sources import Batch, Source


class GroupMoments(NamedTuple):
    keys: pl.DataFrame
    counts: Floats
    """Rows, observations, and the log determinant of the weights."""
    shift: Floats
    products: Floats
    error: Floats
    """As in `FastMoments`."""

    def merge(self, other: "GroupMoments") -> "GroupMoments":
        keys, places = united(self.keys, other.keys)
        one, two = (
            part.widened(keys, own) for part, own in zip((self, other), places, strict=True)
        )
        shift = np.where(one.counts[0] > 0, one.shift, two.shift)
        products = one.products + moved(two.products, two.shift - shift)
        error = one.error + two.error + UNIT_ROUNDOFF * products.diagonal().T
        return GroupMoments(keys, one.counts + two.counts, shift, products, error)

    def in_order(self) -> "GroupMoments":
        order = sorting(self.keys)
        return GroupMoments(self.keys[order], *(array[..., order] for array in self._arrays()))

    def _arrays(self) -> tuple[Floats, ...]:
        return self.counts, self.shift, self.products, self.error

    def widened(self, keys: pl.DataFrame, places: np.ndarray) -> "GroupMoments":
        if np.array_equal(places, np.arange(keys.height)):
            return self
        wider = [np.zeros((*array.shape[:-1], keys.height)) for array in self._arrays()]
        for target, array in zip(wider, self._arrays(), strict=True):
            target[..., places] = array
        return GroupMoments(keys, *wider)


class Solved(NamedTuple):
    estimates: Floats
    variances: Floats
    """The diagonal of (X'X)⁻¹."""
    rss: Floats
    model_squares: Floats
    error: Floats
    """The worst relative one, or NaN."""


def group_pass(
    design: Design, source: Source, by: Sequence[str], summed: bool
) -> tuple[GroupMoments, Tally]:
    """Unless `summed`, it only finds the groups and counts their rows."""
    kernel = choose_kernel(source.rows, len(design.dense))

    def accumulate(block: Block, tally: Tally) -> tuple[GroupMoments, Tally]:
        keys, codes = numbered(key_frame(block.rows, by))
        columns = [column.high for column in block.dense] * summed
        size = keys.height
        weights, repeats = weights_of(block.rows, design.weights, design.frequency)
        logs = (
            None if weights is None else np.log(weights.high) * (1 if repeats is None else repeats)
        )
        counts = np.zeros((3, size))
        counts[:2] = np.bincount(codes, None, size)
        for row, values in ((1, repeats), (2, logs)):
            if values is not None:
                counts[row] = np.bincount(codes, values, size)
        # Any row of a group lies near enough to its mean, or else the error will show.
        one_row = np.empty(size, np.int64)
        one_row[codes] = np.arange(block.size)
        shift = np.array([np.zeros(size), *(column[one_row] for column in columns)])
        products = np.zeros((len(shift), len(shift), size))
        if columns and size:
            groups = Sparse(codes, size, block.scale and np.square(block.scale.high))
            products = kernel.group_products(columns, shift, groups)
        error = (12 + counts[0] / 4) * UNIT_ROUNDOFF * products.diagonal().T
        return GroupMoments(keys, counts, shift, products, error), tally

    def work(batch: Batch) -> tuple[GroupMoments, Tally]:
        found, tally = optimistically(
            design, accumulate, lambda own: own[0].error.sum(1), batch, summed
        )
        if tally.dropped or tally.weightless:  # A group that lost every row still gets a status.
            rows = Rows(batch, select(batch, design.condition, by)[0], {})
            keys, (places, _) = united(found.keys, numbered(key_frame(rows, by))[0])
            found = found.widened(keys, places)
        return found, tally

    found, tally = Pass(design, source, READING, uses_blas=False).reduced(work, merge_tallied)
    return found.in_order(), tally


def solve_together(moments: GroupMoments, design: Design, of_itself: bool) -> Solved:
    """By sweeps."""
    swept = moments.products.copy()
    shift = moments.shift
    rows = moments.counts[1]
    width = len(shift) - 1
    with np.errstate(all="ignore"):
        squares = moments.products.diagonal().T
        healthy: Mask = (
            (squares > SMALLEST_SUM_OF_SQUARES).all(axis=0)
            & (squares < LARGEST_SUM_OF_SQUARES).all(axis=0)
            & (rows > width)
        )
        for j in range(width):
            column = swept[j].copy()
            pivot = swept[j, j].copy()
            healthy &= pivot > 1e-8 * squares[j]
            swept -= column[:, None] * (column / pivot)
            swept[j] = swept[:, j] = column / pivot
            swept[j, j] = -1 / pivot
            if not j:
                total = swept[-1, -1].copy()
        inverse = -swept[:-1, :-1]
        rss = swept[-1, -1]
        weights = np.vstack([-swept[:-1, -1], np.ones(len(rss))])
        estimates = -weights[:-1]
        gains = inverse.copy()
        estimates[0] += (shift * weights).sum(axis=0)
        gains[0] -= (shift[:-1, None] * inverse).sum(axis=0)
        variances = inverse.diagonal().T.copy()
        variances[0] = gains[0, 0] - (gains[0] * shift[:-1]).sum(axis=0)

        norms = np.sqrt(squares) + np.abs(shift) * np.sqrt(squares[0])
        healthy &= (norms[:-1] * np.sqrt(inverse.diagonal().T)).sum(axis=0) * ALIAS_TOLERANCE < 1e-3
        # Derived columns, large integers and times are rounded on their way to float64.
        rounded = [
            False,
            *(not isinstance(n, Name) or _is_inexact(design, n) for n in design.dense),
        ]
        input_error = np.square(2 * UNIT_ROUNDOFF * norms) * np.array(rounded)[:, None]
        errors = (moments.error, input_error)
        of_sums, of_residuals = (np.sqrt((np.square(weights) * e).sum(axis=0)) for e in errors)
        exposure, of_inputs = ((np.square(gains) * e[:-1]).sum(axis=1) for e in errors)
        in_estimates, in_variances, in_rss = propagated(
            variances, np.sqrt(rss), exposure, of_sums, of_residuals, of_inputs
        )
        in_estimates[0] += 4 * UNIT_ROUNDOFF * np.abs(shift * weights).sum(axis=0)
        std_errors = np.sqrt(variances * rss / (rows - width))
        sizes = np.abs(estimates) if of_itself else np.maximum(np.abs(estimates), std_errors)
        error = np.maximum((in_estimates / sizes).max(axis=0), in_variances.max(axis=0) + in_rss)
        healthy &= np.sqrt(rss) > 1e3 * ALIAS_TOLERANCE * (np.abs(weights) * norms).sum(axis=0)
    return Solved(
        estimates, variances, rss, np.maximum(total - rss, 0), np.where(healthy, error, np.nan)
    )


def _is_inexact(design: Design, node: Name) -> bool:
    return node.name not in design.types or design.types[node.name].kind != "number"
