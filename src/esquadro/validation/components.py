"""The principal components of a training set, from whichever of its two products is smaller."""

from functools import cached_property

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.validation.training import Solutions, Training


class PrincipalAxes:
    """Those that are more than rounding, the largest first."""

    def __init__(self, training: Training) -> None:
        self.training = training
        target = training.target
        self._is_wide = len(training.free) > len(target)
        products = _of_rows(training) if self._is_wide else training.columns @ training.columns.T
        eigenvalues, vectors = np.linalg.eigh(products)
        is_real = eigenvalues > max(len(products), 30) * 1e-15 * max(eigenvalues[-1], 1.0)
        self.eigenvalues: Floats = eigenvalues[is_real][::-1]
        self.values: Floats = np.sqrt(self.eigenvalues)
        self._vectors = np.ascontiguousarray(vectors[:, is_real][:, ::-1])
        self.along: Floats = target @ self.scores
        """The target along each."""

    @cached_property
    def scores(self) -> Floats:
        """m × r, each of unit length."""
        if self._is_wide:
            return self._vectors
        scores: Floats = self.training.columns.T @ self._vectors / self.values
        return scores

    @property
    def residuals(self) -> Floats:
        """What all of them leave."""
        residuals: Floats = self.training.target - self.scores @ self.along
        return residuals

    def slopes(self, coordinates: Floats) -> Floats:
        """Of the fits that have these coordinates along the components, a row for each."""
        if self._is_wide:
            return self.training.times(coordinates / self.eigenvalues @ self._vectors.T)
        slopes: Floats = coordinates / self.values @ self._vectors.T
        return slopes

    def ridge(self, ks: Floats) -> Solutions:
        return Solutions(
            self.slopes(self.along * self.eigenvalues / (self.eigenvalues + ks[:, None]))
        )

    def leading(self, counts: Integers) -> Solutions:
        """Regression on the first so many."""
        return Solutions(self.slopes(self.along * (np.arange(len(self.along)) < counts[:, None])))


def ridge_grid(eigenvalues: Floats) -> Floats:
    """From where nearly all is shrunk to where nearly nothing is, and then 0."""
    return np.append(np.geomspace(1e3 * eigenvalues[0], 1e-3 * eigenvalues[-1], 99), 0.0)


def _of_rows(training: Training) -> Floats:
    """n × n."""
    total = np.zeros((len(training.target),) * 2)
    for block in training.blocks():
        total += block.T @ block
    return total
