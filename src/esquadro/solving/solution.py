"""What both solvers produce, and the one rule that decides rank.

Both orthogonalise the model's columns in typed order, with the target last. The coefficients,
their covariance, each alias and the basis for row-level work can all be read off the result.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers, Mask

ALIAS_TOLERANCE = 1e-14
"""Column j is aliased when ‖residual‖ ≤ this · (‖xⱼ‖ + Σ|βᵢ|‖xᵢ‖): storage could leave as much."""

MOST_CANCELLATION = 1e3
"""Sums over a row whose terms outweigh them more than this are taken in double-double."""


class Basis(NamedTuple):
    """`Solution.relations` as it applies to rows: for columns less `shift`, as `high + low`."""

    shift: Floats
    high: Floats
    low: Floats | None


class Solution(NamedTuple):
    """Every column j, the target included, is in units of 2^exponents[j]."""

    method: Literal["fast", "refined", "exact"]
    digits: int
    exponents: Integers
    aliased: Mask
    relations: Floats
    """Unit upper triangular. Column j is (−β, 1): xⱼ less its fit on the kept earlier columns."""
    residual_norms: Floats
    """The length of what that fit leaves; the last is √RSS."""
    factor: Floats
    """The columns, less `basis.shift`, in the orthonormal basis. Aliased rows are zero."""
    basis: Basis
    ones_norm: float
    """The length of a column of ones: √n, or the root of the weights' sum."""
    means: Floats
    centred_norms: Floats
    """The length of each column about its mean."""
    has_constant: bool
    """Whether the columns span a constant, so that sums of squares are about the mean."""
    model_norm: float
    total_norm: float
    is_perfect: bool
    """Whether the residuals are no more than the rounding of the data."""

    def inverse_factor(self) -> Floats:
        """T with T·T' = (X'X)⁻¹, whose rows and columns for aliased terms are zero."""
        lengths = self.residual_norms[:-1]
        if True in self.aliased.tolist():
            lengths = np.where(self.aliased, np.inf, lengths)
        return self.relations[:-1, :-1] / lengths

    def widened(self, present: Mask) -> "Solution":
        """With places, as aliased, for the columns that it was not given."""
        if present.all():
            return self

        def wider(array: Any, diagonal: float = 0.0) -> Any:
            whole = np.zeros_like(array, shape=(len(present),) * array.ndim)
            if array.ndim == 2:
                np.fill_diagonal(whole, diagonal)
            whole[np.ix_(*[present] * array.ndim)] = array
            return whole

        shift, high, low = self.basis
        return self._replace(
            exponents=wider(self.exponents),
            aliased=~wider(np.append(~self.aliased, True))[:-1],
            relations=wider(self.relations, 1.0),
            residual_norms=wider(self.residual_norms),
            factor=wider(self.factor),
            basis=Basis(wider(shift), wider(high, 1.0), None if low is None else wider(low)),
            means=wider(self.means),
            centred_norms=wider(self.centred_norms),
        )

    @property
    def norms(self) -> Floats:
        """The length of each column about zero."""
        norms: Floats = np.hypot(self.centred_norms, self.means * self.ones_norm)
        return norms
