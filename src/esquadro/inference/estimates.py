"""Estimates with their standard errors, tests and intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.inference.distributions import critical_t, two_sided_p


class Estimates(NamedTuple):
    """Arrays of one shape, under the names that tables give them."""

    estimate: Floats
    std_error: Floats
    t: Floats
    p_value: Floats
    ci_low: Floats
    ci_high: Floats

    def converted(self, to_user_units: Callable[[Floats], Floats]) -> "Estimates":
        sizes = np.array([self.estimate, self.std_error, self.ci_low, self.ci_high])
        estimate, std_error, ci_low, ci_high = to_user_units(sizes)
        return Estimates(estimate, std_error, self.t, self.p_value, ci_low, ci_high)


def estimates_of(
    estimate: Floats, std_error: Floats, df: int | Floats, level: float, tested: bool = True
) -> Estimates:
    """`df` is one for all, or one for each along the last axis."""
    t = estimate / (np.where(std_error > 0, std_error, np.nan) if tested else np.nan)
    ci_low, ci_high = interval_of(estimate, std_error, df, level)
    return Estimates(estimate, std_error, t, two_sided_p(t, df), ci_low, ci_high)


def interval_of(
    estimate: Floats, std_error: Floats | float, df: int | Floats, level: float
) -> tuple[Floats, Floats]:
    margin = critical_t(level, df) * std_error
    return estimate - margin, estimate + margin
