"""A regression along its principal components: all that the rules for k need of it."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.validation.components import PrincipalAxes
from esquadro.validation.errors import whole_of
from esquadro.validation.folds import Folds, HeldFolds
from esquadro.validation.keeping import kept_columns

_NO_FREEDOM = 1e-9
_CHI_SQUARE_95 = 3.841458820694124


class Spectral(ABC):
    values: Floats
    eigenvalues: Floats
    along: Floats
    """The target along each component: √λ·a."""
    rss: float
    """What all the components leave."""
    df: int
    n: int

    @property
    @abstractmethod
    def vectors(self) -> Floats:
        """A column for each component."""

    @abstractmethod
    def press(self, ks: Floats) -> Floats:
        """For each k, in the problem's own units."""

    @property
    def s2(self) -> float:
        return self.rss / self.df if self.df else math.nan

    def lost_to_ridge(self, ks: Floats) -> Floats:
        """1 − f, which is computed apart since it would cancel."""
        lost: Floats = ks[:, None] / (self.eigenvalues + ks[:, None])
        return lost

    def kept_by_ridge(self, ks: Floats) -> Floats:
        kept: Floats = self.eigenvalues / (self.eigenvalues + ks[:, None])
        return kept

    def deviances(self, ks: Floats) -> Floats:
        """REML's, less a constant, if the slopes are random with a variance of σ²/k."""
        lost = self.lost_to_ridge(ks)
        residual = np.maximum(lost @ np.square(self.along) + self.rss, 1e-300)
        values: Floats = (len(self.along) + self.df) * np.log(residual) - np.log(lost).sum(axis=1)
        return values

    def variance_shares(self, k: float) -> list[float]:
        """That of the terms at REML's k, and the ends of its 95% profile interval."""
        even = float(self.eigenvalues.sum()) / self.n
        ks = np.append(even * np.geomspace(1e-6, 1e6, 4001), k if k > 0 else even * 1e-6)
        deviances = self.deviances(ks)
        likely = ks[deviances <= deviances.min() + _CHI_SQUARE_95]
        return [float(even / (even + own)) for own in (k, likely.max(), min(likely.min(), k))]


class WideProblem(Spectral):
    """With no least-squares solution behind it. Its sums of squares are means."""

    def __init__(self, folds: Folds, keep: object) -> None:
        self.folds = folds
        self.whole = whole_of(folds, kept_columns(folds.subject, keep))
        self.components = PrincipalAxes(self.whole)
        self.values = self.components.values
        self.eigenvalues = self.components.eigenvalues
        self.along = self.components.along
        if not len(self.values):
            raise EsquadroError("The model has no predictor that varies, so nothing to shrink.")
        self.n = folds.tally.n
        spent = folds.is_centred + folds.df_absorbed + len(self.whole.basis) + len(self.values)
        self.df = max(self.n - spent, 0)
        residuals = self.components.residuals
        self.rss = float(residuals @ residuals) if self.df else 0.0

    @cached_property
    def vectors(self) -> Floats:
        return self.components.slopes(np.diag(self.values)).T

    @property
    def has_press(self) -> bool:
        folds = self.folds
        return isinstance(folds, HeldFolds) and folds.held.counts is None and not folds.absorption

    def press(self, ks: Floats) -> Floats:
        """As a mean. At k = 0, a row that is fitted exactly takes the limit."""
        if not self.has_press:
            raise EsquadroError(
                "Here PRESS needs plain rows, with no absorbed factor or frequencies. Use "
                "{option.k:cv}."
            )
        scores = self.components.scores
        squares = np.square(scores)
        freedom = 1 - self.whole.fixed_leverages - squares.sum(axis=1)
        is_free = (freedom > _NO_FREEDOM) & bool(self.df)
        lost = self.lost_to_ridge(np.maximum(ks, 1e-14 * self.eigenvalues[-1]))
        errors = (lost * self.along) @ scores.T + self.components.residuals * is_free
        # A row that the kept terms fit by themselves cannot be predicted, under any k.
        is_told = self.whole.fixed_leverages < 1 - _NO_FREEDOM
        errors = errors[:, is_told] / (lost @ squares.T + freedom * is_free)[:, is_told]
        press: Floats = np.vecdot(errors, errors)
        return press
