"""Exact and near dependencies among the columns, as equations in the user's units."""

from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.document import Equation
from esquadro.regression.estimate import Estimate

# Of a column's length: 0.1 means that the earlier columns explain 99% of its variation.
_NEAR = 0.1
_NEGLIGIBLE = 1e-9


class Relation(NamedTuple):
    equation: Equation
    unexplained: float
    """The share of the column's sum of squares that the equation leaves."""


def aliases(estimate: Estimate) -> list[Relation]:
    return [_relation(estimate, j) for j in np.flatnonzero(estimate.solution.aliased).tolist()]


def near_dependencies(estimate: Estimate, most: int = 3) -> list[Relation]:
    """The kept columns that the earlier ones come closest to explaining."""
    solution = estimate.solution
    sizes, lengths = _sizes(estimate)[:-1], solution.residual_norms[:-1]
    (near,) = np.nonzero(~solution.aliased & (lengths < _NEAR * sizes))
    closest = near[np.argsort(lengths[near] / sizes[near], kind="stable")[:most]]
    return [_relation(estimate, j) for j in sorted(closest.tolist())]


def _sizes(estimate: Estimate) -> Floats:
    solution = estimate.solution
    if estimate.layout.design.intercept:
        return solution.spreads
    return solution.norms


def _relation(estimate: Estimate, j: int) -> Relation:
    """Column j on the earlier ones, less those that add no more than the residual does."""
    layout, solution = estimate.layout, estimate.solution
    sizes, residual = _sizes(estimate), solution.residual_norms[j]
    slopes = -solution.relations[:j, j]
    floor = residual + _NEGLIGIBLE * sizes[j]
    contributions = np.abs(slopes) * sizes[:j]
    shown = contributions > min(floor, contributions.max(initial=0) / 2) * bool(sizes[j])
    names = layout.labels[:j]
    if layout.design.intercept:
        # The constant takes over the means of the columns left out.
        offsets = slopes * solution.means[:j]
        constant = offsets[~shown].sum()
        noise = floor / solution.root_mass + 1e-13 * np.abs(offsets).sum()
        slopes[0], shown[0], names[0] = constant / solution.means[0], abs(constant) > noise, ""
    with np.errstate(over="ignore", under="ignore"):
        slopes = np.ldexp(slopes, solution.exponents[j] - solution.exponents[:j])
    terms = [(float(slopes[i]), names[i]) for i in np.flatnonzero(shown)]
    unexplained = float(residual / sizes[j]) ** 2 if sizes[j] else 0.0
    equation = Equation(
        layout.labels[j], terms, not solution.aliased[j], effects=layout.design.absorbed_labels
    )
    return Relation(equation, unexplained)
