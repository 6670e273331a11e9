"""Linear combinations of a model's estimates: the one road to contrasts and joint tests.

They are worked in the orthonormal basis and in working units. A plain vector of estimates with its
covariance matrix would lose most of the digits of an ill-conditioned design.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.inference.covariances import Covariance
from esquadro.inference.estimates import Estimates, estimates_of
from esquadro.inference.evidence import Evidence
from esquadro.solving.projection import Projection

_ESTIMABLE = 1e-9
_REDUNDANT = 1e-10
_NO_PART = 1e-13


class Differences(NamedTuple):
    """In the user's units, and NaN for one that cannot be estimated."""

    estimate: Floats
    std_error: Floats
    df: Floats


@dataclass(frozen=True, eq=False)
class Combinations:
    """k of them, for a basis of r vectors."""

    values: Floats
    """Each in a unit of its own, 2 to the power of its entry in `exponents`."""
    exponents: Integers
    directions: Floats
    """k × r: what each takes of the target's coordinates."""
    covariance: Covariance
    target_exponent: int
    ambiguity: Floats
    """k × a: how each moves with each of the aliased terms."""
    allowance: Floats
    """How much of that may be rounding."""

    @property
    def estimable(self) -> Mask:
        """Whether each is the same whichever aliased terms are left out."""
        return ~np.asarray((np.abs(self.ambiguity) > self.allowance).any(axis=1))

    @property
    def dfs(self) -> Floats:
        return np.broadcast_to(1.0 * self.covariance.dfs(self.directions), len(self.values))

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

    def independent(self) -> list[int]:
        """As many as there are, of which none is implied by the others."""
        from scipy.linalg import qr

        lengths = np.linalg.norm(self.directions, axis=1, keepdims=True)
        unit = self.directions / np.where(lengths > 0, lengths, 1.0)
        triangle, order = qr(unit.T, mode="r", pivoting=True)
        return sorted(order[: int((np.abs(triangle.diagonal()) > _REDUNDANT).sum())].tolist())

    def whitening(self) -> Floats:
        """k × k: it takes independent ones to others, whose squares are sums of squares."""
        triangle = np.linalg.qr(self.directions.T, "r")
        return np.ldexp(np.linalg.inv(triangle).T, self.target_exponent - self.exponents)

    def correlations(self) -> Floats:
        matrix = self.directions @ self.covariance.matrix @ self.directions.T
        with np.errstate(all="ignore"):
            deviations = np.sqrt(matrix.diagonal())
            correlations: Floats = matrix / np.outer(deviations, deviations)
        return correlations

    def differences(self, first: Integers, second: Integers) -> Differences:
        """Any number of them, with no row of weights for each."""
        common = int(self.exponents.max())
        steps = np.maximum(self.exponents - common, -2000)[:, None].astype(np.intc)
        directions = np.ldexp(self.directions, steps)
        values = np.ldexp(self.values, steps[:, 0])
        std_errors, dfs = self.covariance.of_differences(directions, first, second)
        # One arbitrary mixture of the aliases tells as much as all of them.
        mixture = np.random.default_rng(0).uniform(1, 2, self.ambiguity.shape[1])
        ambiguity = np.ldexp(self.ambiguity, steps) @ mixture
        allowance = np.ldexp(self.allowance, steps) @ mixture
        is_known = (
            np.abs(ambiguity[first] - ambiguity[second]) <= allowance[first] + allowance[second]
        )
        figures = (
            np.ldexp(values[first] - values[second], common),
            np.ldexp(std_errors, common),
            dfs,
        )
        return Differences(*(np.where(is_known, own, np.nan) for own in figures))


def combinations_of(
    projection: Projection,
    covariance: Covariance,
    weights: Floats,
    constants: Floats,
    absorbed: Floats | None = None,
) -> Combinations:
    """weights·b − constants, where `weights` is k × p, and both are in the user's units."""
    if projection.absorption and absorbed is not None and absorbed.any():
        return _with_effects(projection, covariance, weights, constants, absorbed)
    of_columns = projection.units.exponents
    target = int(of_columns[-1])
    of_estimates = target - of_columns[:-1]
    of_terms = np.where(weights != 0, of_estimates + np.frexp(weights)[1], -(10**6))
    exponents = np.where(weights.any(axis=1), of_terms.max(axis=1, initial=-(10**6)), target)
    with np.errstate(over="ignore", under="ignore"):
        weights = np.ldexp(weights, (of_estimates - exponents[:, None]).astype(np.intc))
        values = weights @ projection.coefficients - np.ldexp(constants, -exponents)
    aliases = _without_rounding(projection)
    allowance = _ESTIMABLE * (np.abs(weights) @ np.abs(aliases))
    directions = weights @ projection.directions()
    return Combinations(
        values, exponents, directions, covariance, target, weights @ aliases, allowance
    )


def _without_rounding(projection: Projection) -> Floats:
    """The null space, with 0 for a column that takes no real part in an alias."""
    aliases = projection.null_space()
    sizes = np.abs(aliases) * projection.norms[:-1, None]
    is_noise = (sizes < _NO_PART * sizes.max(axis=0, initial=0)) & projection.kept[:, None]
    return np.where(is_noise, 0.0, aliases)


def _with_effects(
    projection: Projection,
    covariance: Covariance,
    weights: Floats,
    constants: Floats,
    absorbed: Floats,
) -> Combinations:
    """The effects' average is a direction more, orthogonal to the basis, of classical variance."""
    assert projection.absorption is not None
    average = projection.absorption.dummies.average
    means = average.shares @ projection.absorption.of_columns(projection.layout.positions).high
    beyond = weights - np.outer(absorbed, means[:-1])
    beyond[np.abs(beyond) < _NO_PART * np.abs(weights)] = 0.0
    own = combinations_of(projection, covariance, beyond, constants - absorbed * means[-1])
    along = np.ldexp(absorbed * average.leverage**0.5, own.target_exponent - own.exponents)
    return replace(
        own,
        directions=np.column_stack([own.directions, along]),
        covariance=covariance.widened(projection.sigma**2),
    )
