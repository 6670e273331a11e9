"""Quantities that are linear in a model's estimates, such as adjusted means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.inference.combinations import Combinations
from esquadro.inference.estimates import Estimates
from esquadro.inference.evidence import Evidence
from esquadro.linear.fit import Fit

_BALANCED = 1e-10


@dataclass(frozen=True, eq=False)
class Estimands:
    """Each is weights·b + constant, plus so many times the average of any absorbed effects."""

    fit: Fit
    weights: Floats
    constants: Floats
    absorbed: Floats

    def __len__(self) -> int:
        return len(self.constants)

    def __getitem__(self, chosen: slice | Integers | list[int]) -> "Estimands":
        own = (self.weights[chosen], self.constants[chosen], self.absorbed[chosen])
        return Estimands(self.fit, *own)

    def less(self, other: "Estimands") -> "Estimands":
        return Estimands(
            self.fit,
            self.weights - other.weights,
            self.constants - other.constants,
            self.absorbed - other.absorbed,
        )

    def combined(self, matrix: Floats) -> "Estimands":
        weights = matrix @ self.weights
        return Estimands(self.fit, weights, matrix @ self.constants, matrix @ self.absorbed)

    def contrasted(self, matrix: Floats) -> "Estimands":
        """As `combined`, for means. What they share drops out of a contrast exactly."""
        totals = matrix.sum(axis=1, keepdims=True)
        totals[np.abs(totals) < _BALANCED * np.abs(matrix).sum(axis=1, keepdims=True)] = 0.0
        first = self[:1]
        own = self.less(first).combined(matrix)
        sizes = np.abs(matrix) @ np.abs(self.weights - first.weights)
        own = replace(own, weights=np.where(np.abs(own.weights) < 1e-14 * sizes, 0.0, own.weights))
        return own.less(first.combined(-totals))

    @cached_property
    def combinations(self) -> Combinations:
        return self.fit.combinations(self.weights, -self.constants, self.absorbed)

    @cached_property
    def figures(self) -> Estimates:
        """NaN for one that the data cannot estimate."""
        figures = np.array(self.combinations.estimates(self.fit.level))
        return Estimates(*np.where(self.combinations.estimable, figures, np.nan))

    @property
    def dfs(self) -> Floats:
        return np.where(np.isnan(self.figures.std_error), np.nan, self.combinations.dfs)

    def joint_test(self) -> Evidence:
        """That all are 0, of those that can be estimated."""
        own = self[np.flatnonzero(self.combinations.estimable)]
        independent = own.combinations.independent() if len(own) else []
        return own.combinations.joint_test(independent) if independent else Evidence("f", df=0)


def stacked(parts: Sequence[Estimands]) -> Estimands:
    arrays = zip(*((own.weights, own.constants, own.absorbed) for own in parts), strict=True)
    return Estimands(parts[0].fit, *map(np.concatenate, arrays))
