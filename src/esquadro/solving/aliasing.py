"""Aliased columns of a wide design, proved without big integers.

Float64 can only suggest that a column is a combination of earlier ones. The proof is that the
combination comes to zero: in whole counts, for dummies, or else on the rows themselves.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.formula.layout import Layout
from esquadro.moments.fast import FastMoments
from esquadro.solving.fast import solve_fast
from esquadro.solving.rounding import LARGEST_SUM_OF_SQUARES
from esquadro.solving.solution import ALIAS_TOLERANCE, Solution
from esquadro.solving.triangular import cholesky

# Added to the diagonal, this outweighs rounding, and leaves a dependent column a small pivot.
_LIFT = 1e-12
_SUSPECT_PIVOT = 1e-7
_NEARLY_WHOLE = 1e-9
# Of the rule's tolerance. The rest allows for rounding, and what is between goes to exact.
_SURE_SHARE = 0.25
_ERROR_OF_PROJECTING = 1e-8


def solve_with_aliases(
    moments: FastMoments,
    layout: Layout,
    observations: int,
    residual_pass: Callable[[Floats], Floats] | None,
) -> Solution | None:
    """As `solve_fast`, where the columns that stop it can be proved to be aliased.

    `residual_pass` is also given a matrix, and then answers for each of its rows.
    """
    if not layout.design.intercept or not len(suspects := _suspects(moments, layout)):
        return None
    kept = solve_fast(moments, layout, observations, False, residual_pass, left_out=suspects)
    if kept is None:
        return None
    work = _Relations(moments, layout, kept, suspects)
    is_counted = work.hold_in_counts()
    if not is_counted.all() and not (
        residual_pass and work.hold_on_rows(~is_counted, residual_pass)
    ):
        return None
    return work.solution(kept.method if is_counted.all() else "refined")


def _suspects(moments: FastMoments, layout: Layout) -> Integers:
    (present,) = np.nonzero(layout.positions[:-1] >= 0)
    index = layout.positions[present]
    products = moments.products[index][:, index]
    squares = products.diagonal().copy()
    if not squares.sum() < LARGEST_SUM_OF_SQUARES:
        return present[:0]
    np.fill_diagonal(products, np.where(squares > 0, squares * (1 + _LIFT), 1.0))
    if (factor := cholesky(products)) is None:
        return present[:0]
    is_suspect = (np.square(factor.diagonal()) < _SUSPECT_PIVOT * squares) | (squares <= 0)
    return present[is_suspect]


class _Relations:
    """Each suspect less its fit on the kept earlier columns, as weights on the shifted columns."""

    def __init__(
        self, moments: FastMoments, layout: Layout, kept: Solution, suspects: Integers
    ) -> None:
        self._moments = moments
        self._layout = layout
        self._kept = kept
        self._suspects = suspects
        self._index = index = layout.positions[:-1]
        self._shift = moments.shift[index] * (index >= 0)
        lengths = np.where(kept.aliased, np.inf, kept.residual_norms[:-1])
        self._inverse = kept.basis.high[:-1, :-1] / lengths
        self._lengths = np.zeros(len(suspects))
        slopes = self._along(moments.products[index[suspects]], suspects) @ self._inverse.T
        norms = np.sqrt(moments.products.diagonal()[index])
        whole = np.rint(slopes)
        is_whole = np.abs(slopes - whole) * norms <= _NEARLY_WHOLE * norms[suspects, None]
        self._weights = 0.0 - np.where(is_whole, whole, slopes)
        self._weights[np.arange(len(suspects)), suspects] = 1.0

    def hold_in_counts(self) -> Mask:
        """Whole weights on dummies, whose cross-products are counts, involve no rounding."""
        design = self._layout.design
        if design.is_weighted:
            return np.zeros(len(self._suspects), bool)
        sources = (column.source for column in self._layout.columns)
        is_dummy = np.array(
            [
                own == 0 if isinstance(own, int) else not design.coded[own[0]].product
                for own in sources
            ]
        )
        is_dummy &= self._index >= 0
        counts = self._moments.products[self._index[is_dummy]][:, self._index[is_dummy]]
        weights = self._weights[:, is_dummy]
        is_exact = (weights == np.rint(weights)).all(axis=1) & (
            np.abs(weights).sum(axis=1) * counts[0, 0] < 2**53
        )
        holds: Mask = (
            is_exact & ~self._weights[:, ~is_dummy].any(axis=1) & ~(weights @ counts).any(axis=1)
        )
        return holds

    def hold_on_rows(self, chosen: Mask, residual_pass: Callable[[Floats], Floats]) -> bool:
        """Whether all of these do, once a Newton step has taken the error out of their weights."""
        moments = self._moments
        present = self._index >= 0
        weights = np.zeros((np.count_nonzero(chosen), len(moments.shift)))
        np.add.at(weights.T, self._index[present], self._weights[chosen].T[present])
        products = residual_pass(weights)
        along = self._along(products, self._suspects[chosen])
        self._weights[chosen] -= along @ self._inverse.T
        squares = np.maximum(products[:, -1] - np.vecdot(along, along), 0)
        self._lengths[chosen] = np.sqrt(squares)
        at_most = np.sqrt(squares + _ERROR_OF_PROJECTING * products[:, -1])
        if moments.input_error is not None:
            at_most += np.sqrt(np.square(weights) @ moments.input_error)
        means, centred = self._means_and_centred_norms()
        offsets = np.where(self._layout.unrounded[:-1], 0.0, means * self._kept.ones_norm)
        reach = np.abs(self._unshifted()[chosen]) @ np.hypot(centred, offsets)
        return bool((at_most <= _SURE_SHARE * ALIAS_TOLERANCE * reach).all())

    def solution(self, method: Literal["fast", "refined", "exact"]) -> Solution:
        """It takes over the arrays of the kept columns' solution."""
        kept = self._kept
        suspects = self._suspects
        means, centred = self._means_and_centred_norms()
        kept.factor[:-1, suspects] = -kept.factor[:-1, :-1] @ self._weights.T
        kept.relations[:-1, suspects] = self._unshifted().T
        kept.basis.high[:-1, suspects] = self._weights.T
        kept.basis.shift[suspects] = self._shift[suspects]
        kept.residual_norms[suspects] = self._lengths
        kept.means[suspects] = means[suspects]
        kept.centred_norms[suspects] = centred[suspects]
        return kept._replace(method=method)

    def _along(self, products: Floats, suspects: Integers) -> Floats:
        """From products with the moments' columns, coordinates in the basis before each suspect."""
        along: Floats = products[:, self._index] @ self._inverse
        along[np.arange(len(self._index)) >= suspects[:, None]] = 0.0
        return along

    def _unshifted(self) -> Floats:
        weights = self._weights.copy()
        weights[:, 0] -= self._weights @ self._shift
        return weights

    def _means_and_centred_norms(self) -> tuple[Floats, Floats]:
        products = self._moments.products
        sums = products[0, self._index]
        centres = sums / products[0, 0]
        squares = products.diagonal()[self._index] - centres * sums
        return centres + self._shift, np.sqrt(np.maximum(squares, 0))
