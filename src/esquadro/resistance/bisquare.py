"""Tukey's bisquare loss, of residuals over their scale."""

import numpy as np

from esquadro.arrays import Floats

BREAKDOWN = 0.5
"""The mean loss that defines the scale, and the share of bad rows that it survives."""
FOR_SCALE = 1.54764
FOR_EFFICIENCY = 4.685061
"""It keeps 95% of the precision of least squares, under normal errors."""


class Bisquare:
    """The loss ρ runs from 0 to 1. Its derivative is 6/c² times ψ."""

    def __init__(self, standard: Floats, c: float) -> None:
        self.standard = standard
        self._rest: Floats = np.maximum(1 - np.square(standard / c), 0)
        self.weight: Floats = self._rest * self._rest

    @property
    def loss(self) -> Floats:
        return 1 - self.weight * self._rest

    @property
    def loss_by_log_scale(self) -> Floats:
        """uρ′(u): how fast the loss falls as the log of the scale grows."""
        return 6 * self.weight * (1 - self._rest)

    @property
    def psi(self) -> Floats:
        return self.standard * self.weight

    @property
    def psi_slope(self) -> Floats:
        return self._rest * (5 * self._rest - 4)
