"""Fitted rows in the basis of their fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.formula.evaluate import Rows
from esquadro.rows.projector import Projector

FULL_LEVERAGE = 1 - 1e-10


@dataclass
class Chunk:
    """Consecutive fitted rows, each a column of these matrices, in working units."""

    rows: Rows
    """The whole batch, of which these are `part`."""
    part: slice
    plain: Floats
    """Coordinates in the basis of the design, and then the residual."""
    white: Floats
    """The same once weighted or otherwise whitened, so that the basis is orthonormal."""
    scale: Floats | None
    """What weighted each row, if anything did."""
    counts: Floats | None
    """How many observations each row stands for."""
    instruments: Floats | None
    projector: Projector
    levels: Integers | None
    """Of the absorbed factors, for the whole batch."""
    of_batch: dict[object, Any]
    """What is quicker to work out once for all the chunks of a batch."""
    edges: Mask | None
    """In a panel: whether a unit starts at each row, and then at the row after the last."""

    @property
    def basis(self) -> Floats:
        return self.white[:-1]

    @property
    def regressors(self) -> Floats:
        """What the estimate makes orthogonal to the residuals."""
        return self.basis if self.instruments is None else self.instruments

    @property
    def residual(self) -> Floats:
        residual: Floats = self.white[-1]
        return residual

    @cached_property
    def leverage(self) -> Floats:
        leverage = leverages_of(self.basis)
        return leverage + self.absorbed_leverage if self.projector.absorption else leverage

    @cached_property
    def freedom(self) -> Floats:
        """1 less the leverage; NaN for a row that the fit must pass through."""
        return np.where(self.leverage > FULL_LEVERAGE, np.nan, 1 - self.leverage)

    @property
    def absorbed_leverage(self) -> Floats:
        """The part of the leverage that the absorbed dummies would have."""
        if self.projector.absorption is None or self.levels is None:
            return np.zeros(len(self.residual))
        if "leverages" not in self.of_batch:
            self.of_batch["leverages"] = self.projector.absorption.dummies.leverages(self.levels)
        own = self.of_batch["leverages"][self.part]
        return self.scaled(self.scaled(own))

    @property
    def informative(self) -> Mask:
        """All but the rows that the absorbed effects fit exactly, such as singletons."""
        return self.absorbed_leverage <= FULL_LEVERAGE

    @cached_property
    def raw(self) -> Floats:
        """As `plain`, with the differences between absorbed groups put back."""
        if self.levels is None:
            return self.plain
        return self.plain + self.projector.between(self.levels[:, self.part])

    def numbers(self) -> Integers:
        return self.rows.numbers(self.part)

    def counted(self, values: Floats) -> Floats:
        return values if self.counts is None else values * self.counts

    def scaled(self, values: Floats) -> Floats:
        return values if self.scale is None else values * self.scale

    def gram(self, columns: Floats) -> Floats:
        """The sums over the observations of the products of these rows of values."""
        gram: Floats = self.counted(columns) @ columns.T
        return gram


def leverages_of(basis: Floats) -> Floats:
    leverages: Floats = np.einsum("ij,ij->j", basis, basis)
    return leverages
