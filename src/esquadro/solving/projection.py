"""The target projected on the model's columns: all that is kept of the rows.

With p columns, of which r are kept, the *basis* is what Gram–Schmidt makes of the kept columns in
typed order. Figures are in working units, unless said to be in the user's.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from esquadro.arrays import Floats, Mask
from esquadro.formula.design import Design
from esquadro.formula.layout import Layout
from esquadro.formula.selection import Tally
from esquadro.moments.exact import ExactMoments
from esquadro.moments.fast import FastMoments
from esquadro.solving.solution import Solution
from esquadro.solving.units import Units

if TYPE_CHECKING:
    from esquadro.absorption.effects import Absorption


class Projection(NamedTuple):
    """`moments` and `solution` are the solver's own. Analyses go by the rest."""

    layout: Layout
    moments: FastMoments | ExactMoments | None
    """None once the solution has moved away from theirs, as under GLS."""
    solution: Solution
    tally: Tally
    absorption: "Absorption | None" = None
    """With it, all is of the columns less their effects."""

    @property
    def design(self) -> Design:
        return self.layout.design

    @property
    def units(self) -> Units:
        return Units(self.solution.exponents, self.solution.method == "exact")

    @property
    def aliased(self) -> Mask:
        """Which of the p columns the earlier ones determine."""
        return self.solution.aliased

    @property
    def kept(self) -> Mask:
        return ~self.solution.aliased

    @property
    def size(self) -> int:
        """r, the number of coefficients estimated."""
        return int(self.solution.aliased.tolist().count(False))

    @property
    def df_absorbed(self) -> int:
        return self.absorption.dummies.rank if self.absorption else 0

    @property
    def df_residual(self) -> int:
        return max(self.tally.n - self.size - self.df_absorbed, 0)

    @property
    def spans_constant(self) -> bool:
        """Whether the columns do, so that sums of squares are about the mean."""
        return self.solution.has_constant

    @property
    def has_constant(self) -> bool:
        """Among the columns or the absorbed effects."""
        return self.solution.has_constant or self.absorption is not None

    @property
    def has_leverages(self) -> bool:
        return self.absorption is None or self.absorption.dummies.has_leverages

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are no more than the rounding of the data."""
        return self.solution.is_perfect

    @property
    def has_residuals(self) -> bool:
        """Whether they are enough to learn from: more than rounding, on 2 degrees of freedom."""
        return not self.is_perfect and self.df_residual >= 2

    @property
    def coefficients(self) -> Floats:
        """All p, with 0 for the aliased."""
        return 0.0 - self.solution.relations[:-1, -1]

    @property
    def residual_norm(self) -> float:
        """√RSS."""
        return float(self.solution.residual_norms[-1])

    @property
    def model_norm(self) -> float:
        return self.solution.model_norm

    @property
    def total_norm(self) -> float:
        return self.solution.total_norm

    @property
    def ones_norm(self) -> float:
        """The length of a column of ones: √n, or the root of the weights' sum."""
        return self.solution.ones_norm

    @property
    def sigma(self) -> float:
        df = self.df_residual
        return self.residual_norm / math.sqrt(df) if df else math.nan

    @property
    def norms(self) -> Floats:
        """The length of each column about zero, and then the target's."""
        return self.solution.norms

    @property
    def centred_norms(self) -> Floats:
        """The same about their means."""
        return self.solution.centred_norms

    @property
    def working_means(self) -> Floats:
        return self.solution.means

    def means(self) -> Floats:
        """Of the columns and then the target, with any effects, in the user's units."""
        if self.absorption:
            return self.absorption.of_columns(self.layout.positions).means()
        return self.units.columns(self.solution.means)

    def deviation(self, j: int) -> float:
        """A column's root mean square about its mean, in the user's units."""
        return float(self.units.columns(self.centred_norms[j] / self.ones_norm, j))

    def absorbed_norm(self) -> float:
        """The root of the target's sum of squares between absorbed groups."""
        if self.absorption is None:
            return 0.0
        length = self.absorption.of_columns(self.layout.positions[-1:]).between()[0]
        return float(self.units.working_response(length))

    def log_determinant(self) -> float:
        """Of X'X for the kept columns, in the user's units."""
        lengths = self.solution.residual_norms[:-1][self.kept]
        exponents = self.solution.exponents[:-1][self.kept]
        return 2 * float(np.log(lengths).sum() + exponents.sum() * math.log(2))

    def factor(self) -> Floats:
        """R, of order p + 1: the columns and then the target, in the basis. Aliased rows are 0."""
        factor = self.solution.factor.copy()
        constant = self.layout.constant
        top = factor[: max(constant, default=0) + 1]
        top += np.outer(top[:, constant].sum(axis=1), self.solution.basis.shift)
        return factor

    def inverse_factor(self) -> Floats:
        """T, p × p, with T·T' = (X'X)⁻¹. Aliased rows and columns are 0."""
        return self.solution.inverse_factor()

    def directions(self) -> Floats:
        """p × r: each estimate is its row times the target's coordinates."""
        return self.solution.inverse_factor()[:, self.kept]

    def kept_directions(self) -> Floats:
        """r × r: the same for the estimates that exist."""
        return self.solution.inverse_factor()[np.ix_(self.kept, self.kept)]

    def null_space(self) -> Floats:
        """p × (p − r): for each aliased column, weights on the columns that add up to 0."""
        return self.solution.relations[:-1, :-1][:, self.aliased]

    def coordinates(self) -> Floats:
        """r × (p + 1): `factor` without the rows of the aliased columns and the residual."""
        return self.factor()[:-1][self.kept]

    def coordinates_but_constant(self) -> Floats:
        """The same, each off by a multiple of any constant. That saves it the mean's rounding."""
        return self.solution.factor[:-1][self.kept] if self.spans_constant else self.coordinates()

    def target_but_constant(self) -> Floats:
        return np.ascontiguousarray(self.coordinates_but_constant()[:, -1])

    def constant(self) -> Floats | None:
        """A column of ones in the basis, if the columns span it."""
        solution = self.solution
        if not solution.has_constant:
            return None
        if self.layout.constant:
            sizes = np.ldexp(1.0, solution.exponents[self.layout.constant])
            ones: Floats = solution.factor[:-1, self.layout.constant] @ sizes
            return ones[self.kept]
        return (solution.means[:-1] @ solution.inverse_factor())[self.kept] * solution.ones_norm**2
