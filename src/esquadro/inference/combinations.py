"""Linear combinations of a model's estimates: the one road to contrasts and joint tests.

They are worked in the orthonormal basis and in working units. A plain vector of estimates with its
covariance matrix would lose most of the digits of an ill-conditioned design.
"""

import math
from dataclasses import dataclass

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.inference.estimates import Estimates, estimates_of
from esquadro.inference.evidence import Evidence, f_test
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
    basis_covariance: Floats
    """r × r: that of the coordinates."""
    df: int
    estimable: Mask
    """Whether each is the same whichever aliased terms are left out."""

    @property
    def is_in_range(self) -> bool:
        """False where a constant is so far from the estimates that a test would overflow."""
        return bool(np.abs(self.values).max() < 1e100)

    def estimates(self, level: float) -> Estimates:
        std_errors = deviations(self.directions, self.basis_covariance)
        working = estimates_of(self.values, std_errors, self.df, level)
        return working.converted(lambda sizes: np.ldexp(sizes, self.exponents))

    def joint_test(self, independent: list[int]) -> Evidence:
        """That these, none of which the others imply, are all 0."""
        directions, triangle = np.linalg.qr(self.directions[independent].T)
        gaps = np.linalg.solve(triangle.T, self.values[independent])
        return joint_test_along(directions, gaps, self.basis_covariance, self.df)


def combinations_of(
    projection: Projection, basis_covariance: Floats, df: int, weights: Floats, constants: Floats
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
    return Combinations(values, exponents, directions, basis_covariance, df, estimable)


def joint_test_along(
    directions: Floats, gaps: Floats, basis_covariance: Floats, df: int
) -> Evidence:
    """Wald's F, for a fit that lies `gaps` from the hypothesis along r × k orthonormal columns."""
    statistic = wald(gaps, directions.T @ basis_covariance @ directions)
    return f_test("f", statistic / (len(gaps) or math.nan), len(gaps), df)


def deviations(directions: Floats, basis_covariance: Floats) -> Floats:
    """The standard deviation of each row's combination. Clusters can leave it undefined."""
    variances = np.vecdot(directions @ basis_covariance, directions)
    rounding = 1e-14 * np.vecdot(directions, directions) * np.abs(basis_covariance).max(initial=0)
    otherwise = np.where(directions.any(axis=1), np.nan, 0)
    return np.sqrt(np.where(variances > rounding, variances, otherwise))


def wald(values: Floats, covariance: Floats) -> float:
    """values'·covariance⁻¹·values; NaN unless the covariance is positive definite."""
    sizes = np.sqrt(np.abs(covariance.diagonal()))
    if not (len(sizes) and sizes.min() > 0):
        return math.nan
    eigenvalues, vectors = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    if eigenvalues[0] < 1e-12 * eigenvalues[-1]:
        return math.nan
    return float(np.square(values / sizes @ vectors) @ (1 / eigenvalues))
