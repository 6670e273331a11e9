"""Exact and near dependencies among the columns, as equations in the user's units."""

from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.document import Equation
from esquadro.solving.projection import Projection

# Of a column's length: 0.1 means that the earlier columns explain 99% of its variation.
_NEAR = 0.1
_NEGLIGIBLE = 1e-9


class Relation(NamedTuple):
    equation: Equation
    unexplained: float
    """The share of the column's sum of squares that the equation leaves."""


def aliases(projection: Projection) -> list[Relation]:
    return [_relation(projection, j) for j in np.flatnonzero(projection.solution.aliased).tolist()]


def near_dependencies(projection: Projection, most: int = 3) -> list[Relation]:
    """The kept columns that the earlier ones come closest to explaining."""
    solution = projection.solution
    sizes = _sizes(projection)[:-1]
    lengths = solution.residual_norms[:-1]
    (near,) = np.nonzero(~solution.aliased & (lengths < _NEAR * sizes))
    closest = near[np.argsort(lengths[near] / sizes[near], kind="stable")[:most]]
    return [_relation(projection, j) for j in sorted(closest.tolist())]


def _sizes(projection: Projection) -> Floats:
    solution = projection.solution
    if projection.layout.design.intercept:
        return solution.centred_norms
    return solution.norms


def _relation(projection: Projection, j: int) -> Relation:
    """Column j on the earlier ones, less those that add no more than the residual does."""
    layout = projection.layout
    solution = projection.solution
    sizes = _sizes(projection)
    residual = solution.residual_norms[j]
    slopes = -solution.relations[:j, j]
    floor = residual + _NEGLIGIBLE * sizes[j]
    contributions = np.abs(slopes) * sizes[:j]
    shown = contributions > min(floor, contributions.max(initial=0) / 2) * bool(sizes[j])
    names = layout.labels[:j]
    if layout.design.intercept:
        # The constant takes over the means of the columns left out.
        offsets = slopes * solution.means[:j]
        constant = offsets[~shown].sum()
        noise = floor / solution.ones_norm + 1e-13 * np.abs(offsets).sum()
        slopes[0] = constant / solution.means[0]
        shown[0] = abs(constant) > noise
        names[0] = ""
    slopes = projection.units.slopes(slopes, of=j, on=slice(j))
    terms = [(float(slopes[i]), names[i]) for i in np.flatnonzero(shown)]
    unexplained = float(residual / sizes[j]) ** 2 if sizes[j] else 0.0
    equation = Equation(
        layout.labels[j], terms, not solution.aliased[j], effects=layout.design.absorbed_labels
    )
    return Relation(equation, unexplained)
