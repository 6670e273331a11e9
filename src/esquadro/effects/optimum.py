"""Where a curve turns. Fieller's interval is the stretch where its slope could be 0."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.effects.shapes import CurveShape
from esquadro.inference.distributions import critical_t

_POINTS = 201
_ZOOMS = 4


class TurningPoint(NamedTuple):
    place: float
    low: float
    high: float
    """NaN where the data set no bound."""
    is_maximum: bool


def optimum_of(shape: CurveShape, span: tuple[float, float] | None) -> TurningPoint | None:
    """A parabola's, wherever it lies. Any other's is sought in the span, a maximum first."""
    origin = sum(span) / 2 if span else 0.0
    powers = shape.basis.powers(origin)
    if powers is not None and len(powers) <= 3:
        return _of_parabola(shape, powers, origin) if len(powers) == 3 else None
    return _within(shape, *span) if span else None


def _of_parabola(shape: CurveShape, powers: Floats, origin: float) -> TurningPoint | None:
    _, linear, square = shape.coefficients.combined(powers).figures.estimate.tolist()
    if not (square and math.isfinite(place := origin - linear / (2 * square))):
        return None
    at_turn = shape.basis.powers(place)
    assert at_turn is not None
    # The slope at place + u is the first of these, which is 0, plus u times the second.
    slope = shape.coefficients.combined(at_turn[1:] * np.array([[1.0], [2.0]]))
    errors = slope.figures.std_error
    t = critical_t(slope.fit.level, float(slope.dfs[0]))
    excess = (2 * square / errors[1] / t) ** 2 - 1
    if not excess > 0:
        return TurningPoint(place, math.nan, math.nan, square < 0)
    correlation = slope.combinations.correlations()[0, 1]
    reach = math.sqrt(correlation**2 + excess)
    low, high = place + (correlation + np.array([-reach, reach])) / excess * errors[0] / errors[1]
    return TurningPoint(place, float(low), float(high), square < 0)


def _within(shape: CurveShape, start: float, stop: float) -> TurningPoint | None:
    coefficients = shape.coefficients.figures.estimate

    def slope(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return shape.basis.slopes(x) @ coefficients

    def clearness(x: Floats) -> Floats:
        own = shape.slopes(x).figures
        return np.maximum(own.ci_low, -own.ci_high)

    # A root has no slope at 0.
    nudge = 1e-9 * (stop - start)
    x = np.linspace(start + nudge, stop - nudge, _POINTS)
    slopes = slope(x)
    (turns,) = np.nonzero((slopes[:-1] * slopes[1:] <= 0) & (slopes[:-1] != 0))
    if not len(turns):
        return None
    heights = shape.basis.values(x[turns]) @ coefficients * np.sign(slopes[turns])
    turn = turns[np.lexsort([heights, slopes[turns] > 0])[-1]]
    place = _crossing(slope, x[turn], x[turn + 1])
    low, high = (_crossing(clearness, place, end) for end in (x[0], x[-1]))
    return TurningPoint(place, low, high, bool(slopes[turn] > 0))


def _crossing(function: Callable[[Floats], Floats], start: float, stop: float) -> float:
    """Where it first changes its sign, on the way from the one to the other."""
    for _ in range(_ZOOMS):
        x = np.linspace(start, stop, _POINTS)
        values = function(x)
        (changes,) = np.nonzero(values[1:] * values[0] <= 0)
        if not len(changes):
            return math.nan
        start, stop = x[changes[0] :][:2]
    return float(start + stop) / 2
