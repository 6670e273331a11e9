"""Linear combinations of a model's estimates: the one road to contrasts and joint tests.

They are worked in the orthonormal basis and in working units. A plain vector of estimates with its
covariance matrix would lose most of the digits of an ill-conditioned design.
"""

from dataclasses import dataclass

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.inference.covariances import Covariance
from esquadro.inference.estimates import Estimates, estimates_of
from esquadro.inference.evidence import Evidence
from esquadro.solving.projection import Projection

_ESTIMABLE = 1e-9


@dataclass(frozen=True, eq=False)
class Combinations:
    """k of them, for a basis of r vectors."""

    values: Floats
    """Each in a unit of its own, 2 to the power of its entry in `exponents`."""
    exponents: Integers
    directions: Floats
    """k × r: what each takes of the target's coordinates."""
    covariance: Covariance
    estimable: Mask
    """Whether each is the same whichever aliased terms are left out."""

    @property
    def is_in_range(self) -> bool:
        """False where a constant is so far from the estimates that a test would overflow."""
        return bool(np.abs(self.values).max() < 1e100)

    def estimates(self, level: float) -> Estimates:
        std_errors = self.covariance.deviations(self.directions)
        working = estimates_of(self.values, std_errors, self.covariance.dfs(self.directions), level)
        return working.converted(lambda sizes: np.ldexp(sizes, self.exponents))

    def joint_test(self, independent: list[int]) -> Evidence:
        """That these, none of which the others imply, are all 0."""
        directions, triangle = np.linalg.qr(self.directions[independent].T)
        gaps = np.linalg.solve(triangle.T, self.values[independent])
        exponents = self.exponents[independent, None]
        as_asked = np.ldexp(
            self.directions[independent], np.maximum(exponents - exponents.max(), -99)
        )
        return self.covariance.joint_test(directions, gaps, as_asked)


def combinations_of(
    projection: Projection, covariance: Covariance, weights: Floats, constants: Floats
) -> Combinations:
    """weights·b − constants, where `weights` is k × p, and both are in the user's units."""
    of_columns = projection.units.exponents
    of_estimates = of_columns[-1] - of_columns[:-1]
    of_terms = np.where(weights != 0, of_estimates + np.frexp(weights)[1], -(10**6))
    exponents = of_terms.max(axis=1)
    with np.errstate(over="ignore", under="ignore"):
        weights = np.ldexp(weights, of_estimates - exponents[:, None])
        values = weights @ projection.coefficients - np.ldexp(constants, -exponents)
    aliases = projection.null_space()
    is_broken = np.abs(weights @ aliases) > _ESTIMABLE * (np.abs(weights) @ np.abs(aliases))
    estimable = ~np.asarray(is_broken.any(axis=1))
    directions = weights @ projection.directions()
    return Combinations(values, exponents, directions, covariance, estimable)
