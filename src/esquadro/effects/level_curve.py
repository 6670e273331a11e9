"""One curve, with all that was found of it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.document import Equation
from esquadro.effects.estimands import Estimands
from esquadro.effects.optimum import TurningPoint
from esquadro.effects.shapes import Component, CurveShape
from esquadro.formula.syntax import label
from esquadro.models.naming import power_of, without_unit
from esquadro.typography import Verbatim, named


class LevelCurve(NamedTuple):
    shape: CurveShape
    span: tuple[float, float] | None
    """Of the data."""
    optimum: TurningPoint | None
    tests: Sequence[Component]
    lack_of_fit: Component | None = None
    beyond: Sequence[Component] = ()
    """Higher degrees, which are part of the lack of fit."""
    r2: float = math.nan
    means: tuple[Floats, Estimands] | None = None
    rows: tuple[Floats, Floats] | None = None

    @property
    def is_inside(self) -> bool | None:
        if not (self.optimum and self.span):
            return None
        return bool(self.span[0] <= self.optimum.place <= self.span[1])

    @property
    def farther_end(self) -> tuple[float, float] | None:
        """The place and height of an end of the data that outdoes the turning point."""
        if not (self.optimum and self.span):
            return None
        places = np.array([self.optimum.place, *self.span])
        heights = self.shape.values(places).figures.estimate
        gains = (heights - heights[0]) * (1 if self.optimum.is_maximum else -1)
        best = int(np.nan_to_num(gains).argmax())
        return (float(places[best]), float(heights[best])) if best else None

    def equation(self, left: str, name: str, digits: int = 6) -> Equation | None:
        """A spline has none worth writing."""
        basis, coefficients = self.shape
        names: list[str] = ["", *map(label, basis.functions)]
        values = coefficients.figures.estimate.tolist()
        if (powers := self.shape.of_powers()) is not None:
            values = powers.tolist()
            base = without_unit(named(name))
            names = ["", *(Verbatim(power_of(base, power)) for power in range(1, len(powers)))]
        if basis.has_spline or math.isnan(sum(values)):
            return None
        terms = [(value, text) for value, text in zip(values, names, strict=True) if value]
        return Equation(left, terms, digits=digits)
