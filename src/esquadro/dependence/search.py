"""Near-dependencies as short equations, strongest first."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.document import Equation
from esquadro.solving.spectrum import triangle_of
from esquadro.solving.standardised import TROUBLESOME_VIF, Standardised

MOST_DEPENDENCIES = 20
# An equation sheds terms while what it leaves unexplained grows by no more than this.
_SLACK = 1.25
_MOST_MEMBERS = 100
# An interval widened by less than this is left alone. Chance widens those outside the equation.
_HARM_WITHIN = 1.02
_HARM_OUTSIDE = 1.2


class NearDependency(NamedTuple):
    """Columns go by their place in the standardised design."""

    left: int
    members: Integers
    equation: Equation
    unexplained: float
    """The share of the left column's sum of squares that the equation leaves."""
    harmed: Integers
    """The worst first."""
    widening: Floats
    """How many times wider each harmed interval is than if the left column were independent."""


def near_dependencies(design: Standardised) -> Iterator[NearDependency]:
    """Explain the worst column by the rest, set it aside, and look again."""
    inverse = design.inverse
    vif = design.vif
    for _ in range(MOST_DEPENDENCIES):
        # A troublesome VIF may be the work of two dependencies, neither of which would make it so.
        left_over = np.where(design.vif > TROUBLESOME_VIF, vif, 0)
        if not left_over.max(initial=0) > TROUBLESOME_VIF / 2:
            return
        # Of those about as bad, the last typed: x² is better explained by x than x by x².
        left = int(np.flatnonzero(left_over > max(TROUBLESOME_VIF / 2, 0.7 * left_over.max()))[-1])
        shares = inverse @ inverse[left] / vif[left]
        inverse = inverse - np.outer(shares, inverse[left])
        inverse[left] = 0.0
        shares[left] = 0.0
        before = vif
        vif = np.vecdot(inverse, inverse)
        widening = np.sqrt(np.maximum(before / np.maximum(vif, 1), 1))
        members, slopes, unexplained = _shortest(design, left, np.abs(shares), 1 / before[left])
        equation = _equation(design, left, members, slopes, unexplained)
        floors = np.full(len(vif), _HARM_OUTSIDE)
        floors[members] = _HARM_WITHIN
        worst = np.argsort(-widening, kind="stable")
        harmed = worst[(widening >= floors)[worst]]
        yield NearDependency(left, members, equation, unexplained, harmed, widening[harmed])


def _shortest(
    design: Standardised, left: int, sizes: Floats, unexplained: float
) -> tuple[Integers, Floats, float]:
    """The fewest of the weightiest columns that explain nearly as much as all do."""
    order = np.argsort(-sizes, kind="stable")[:_MOST_MEMBERS]
    order = order[: max(np.count_nonzero(sizes > 0.05 * math.sqrt(unexplained)), 1)]
    triangle = triangle_of(design.factor[:, [*order, left]])
    remaining = np.cumsum(np.square(triangle[::-1, -1]))[::-1]
    count = 1 + int(np.argmax(remaining[1:] <= _SLACK * remaining[-1]))
    slopes = np.linalg.solve(triangle[:count, :count], triangle[:count, -1])
    typed = np.argsort(order[:count])
    return order[typed], slopes[typed].astype(np.float64), float(remaining[count])


def _equation(
    design: Standardised, left: int, members: Integers, slopes: Floats, unexplained: float
) -> Equation:
    projection = design.projection
    labels = design.labels
    length = design.lengths[left]
    place = int(design.columns[left])
    offsets = slopes * design.offsets[members]
    constant = design.offsets[left] - offsets.sum()
    working = slopes * length / design.lengths[members]
    raw = projection.units.slopes(working, of=place, on=design.columns[members])
    terms = []
    if abs(constant) > 0.05 * math.sqrt(unexplained):
        intercept = projection.units.columns(constant * length / projection.ones_norm, place)
        terms.append((float(intercept), ""))
    terms += [(slope, labels[j]) for slope, j in zip(raw.tolist(), members.tolist(), strict=True)]
    # Enough digits that rounding the equation costs less than its own error.
    reach = np.abs(slopes).sum() + np.abs(offsets).sum()
    digits = math.ceil(math.log10(reach / max(unexplained, 1e-30) ** 0.5) + 0.7)
    return Equation(
        labels[left],
        terms,
        approximate=True,
        digits=min(max(digits, 3), 15),
        effects=design.projection.design.absorbed_labels,
    )
