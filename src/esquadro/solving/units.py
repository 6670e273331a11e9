"""Between working units, where nothing overflows, and the user's."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers, Mask

Columns = int | slice | Integers
"""Places in the layout, where the target is the last."""


class Units(NamedTuple):
    """Each column's working unit is a power of 2, so that no conversion rounds."""

    exponents: Integers
    differ: bool
    """False where the working units are known to be the user's."""

    def response(self, values: Any, power: int = 1) -> Floats:
        """Values of the target, or of a power of it, in the user's units."""
        return self._scaled(values, power * int(self.exponents[-1]))

    def working_response(self, values: Any) -> Floats:
        return self._scaled(values, -int(self.exponents[-1]))

    def length(self, value: float, power: int = 1) -> float:
        """A length of the target, raised to a power. NaN if float64 cannot hold the result."""
        try:
            result = math.ldexp(value, int(self.exponents[-1])) ** power
        except OverflowError:
            return math.nan
        return float(result) if result >= sys.float_info.min or value == 0 else math.nan

    def log_length(self, value: float) -> float:
        return math.log(value) + int(self.exponents[-1]) * math.log(2)

    def columns(self, values: Any, which: Columns = slice(None)) -> Floats:
        """Values of those columns, in the user's units."""
        return self._scaled(values, self.exponents[which])

    def products(self, values: Floats, which: Integers, power: int = 1) -> Floats:
        """The matrix of those columns' cross-products, or with a power of −1 its inverse."""
        own = power * self.exponents[which].astype(np.intc)
        return self._scaled(values, np.add.outer(own, own))

    def slopes(self, values: Any, of: Columns, on: Columns) -> Floats:
        """Coefficients in the regression of a column on others, in the user's units."""
        return self._scaled(values, self.exponents[of] - self.exponents[on])

    def coefficients(self, values: Floats) -> Floats:
        """The model's own, along the last axis."""
        return self.slopes(values, -1, slice(-1)) if self.differ else values

    def ratio(self, value: float, other: "Units") -> float:
        """A ratio of this target's working values to another fit's, as one of the user's."""
        return math.ldexp(value, int(self.exponents[-1] - other.exponents[-1]))

    def product_as(self, value: float, one: int, other: int, column: int) -> float:
        """The product of two columns' values, in the working units of a third."""
        exponents = self.exponents
        return float(self._scaled(value, exponents[one] + exponents[other] - exponents[column]))

    def contrasts(self, weights: Floats, own: Mask) -> Floats:
        """Rows of weights on the user's coefficients as rows on the working ones, each up to a
        factor, which leaves its `own` coefficient's weight as it is."""
        exponents = self.exponents[:-1]
        return np.ldexp(weights, np.where(weights != 0, exponents[own, None] - exponents, 0))

    @property
    def squares_are_in_range(self) -> bool:
        return bool(np.abs(self.exponents).max() <= 450)

    def _scaled(self, values: Any, exponents: Any) -> Floats:
        if self.differ:
            with np.errstate(over="ignore", under="ignore"):
                values = np.ldexp(values, exponents)
        scaled: Floats = values
        return scaled
