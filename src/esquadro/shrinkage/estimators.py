"""Ridge and principal components, as shrinking the least-squares fit along its eigenvectors.

Z'Z = R = VΛV' and a = V'b. An estimator keeps a share f of each component: λ/(λ+k) for ridge, and
1 or 0 for principal components. Arrays have a row for each estimator asked for at once.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.regression import inference
from esquadro.regression.fit import Fit


class Shrunk(NamedTuple):
    """On the scale of Z, in the solution's units."""

    slopes: Floats
    vif: Floats
    at_origin: Floats
    """The variance that the slopes add to the intercept, in units of σ²/n."""
    added_rss: Floats
    effective_df: Floats
    squared_bias: Floats
    retained: Floats
    """‖WR‖, which is √p for least squares."""


class Figures(NamedTuple):
    """In the user's units. The matrices have a column for each of the model's."""

    estimate: Floats
    std_error: Floats
    vif: Floats
    standardized: Floats
    standardized_std_error: Floats
    sigma: Floats
    rss: Floats
    r2: Floats
    effective_df: Floats
    variance: Floats
    squared_bias: Floats
    mse: Floats
    bias_percent: Floats


COLUMN_FIGURES, OVERALL_FIGURES = Figures._fields[:5], Figures._fields[5:]


class Problem:
    """A fit in the terms that the estimators need."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.design = fit.least_squares_only(Message("Ridge")), fit.scalings.whole
        if not len(self.design.columns):
            raise EsquadroError("The model has no predictor that varies, so nothing to shrink.")
        self.estimate = self.design.estimate
        self.plain = replace(self.fit, estimate=self.estimate)
        """Least squares, in the same terms."""
        solution = self.estimate.solution
        self.values, self.vectors, _ = spectrum = self.design.spectrum
        self.eigenvalues = spectrum.eigenvalues
        self.along = spectrum.rotated(self.design.factor, self.design.target)
        """The target along each component: √λ·a."""
        self.rss = 0.0 if solution.perfect else float(solution.residual_norms[-1]) ** 2
        self.df = self.estimate.df_residual
        self.s2 = self.rss / self.df if self.df else math.nan

    def lost_to_ridge(self, ks: Floats) -> Floats:
        """1 − f, which is computed apart since it would cancel."""
        lost: Floats = ks[:, None] / (self.eigenvalues + ks[:, None])
        return lost

    def kept_by_ridge(self, ks: Floats) -> Floats:
        kept: Floats = self.eigenvalues / (self.eigenvalues + ks[:, None])
        return kept

    def ridge(self, ks: Floats) -> Shrunk:
        return self.filtered(self.kept_by_ridge(ks), self.lost_to_ridge(ks))

    def filtered(self, kept: Floats, lost: Floats) -> Shrunk:
        gains = kept / self.values
        return Shrunk(
            slopes=(gains * self.along) @ self.vectors.T,
            vif=np.square(gains) @ np.square(self.vectors).T,
            at_origin=np.square(gains) @ np.square(self.design.offsets @ self.vectors),
            added_rss=np.square(lost) @ np.square(self.along),
            effective_df=kept.sum(axis=1),
            squared_bias=np.square(lost) @ np.square(self.along / self.values),
            retained=np.linalg.norm(kept, axis=1),
        )

    def gain(self, kept: Floats) -> Floats:
        """G, for which the slopes are G·along and their covariance is σ²·GG'."""
        return self.vectors * (kept / self.values)

    def gain_by_column(self, ks: Floats) -> Floats:
        """With a k for each column: least squares on Z stacked over √K."""
        stacked = np.vstack([(self.vectors * self.values).T, np.diag(np.sqrt(ks))])
        if self.design.is_singular:  # Dependent columns may all have k = 0.
            return np.linalg.pinv(stacked, rtol=1e-14)[:, : len(self.values)]
        orthogonal, triangle = np.linalg.qr(stacked)
        return np.linalg.solve(triangle, orthogonal[: len(self.values)].T)

    def from_gain(self, gain: Floats) -> Shrunk:
        slopes = gain @ self.along
        figures = (
            slopes,
            np.vecdot(gain, gain),
            np.square(self.design.offsets @ gain).sum(),
            np.square(self.along - self.values * (slopes @ self.vectors)).sum(),
            (gain * self.vectors * self.values).sum(),
            np.square(slopes - self.vectors @ (self.along / self.values)).sum(),
            np.linalg.norm(gain * self.values),
        )
        return Shrunk(*(np.array([figure]) for figure in figures))

    def figures(self, shrunk: Shrunk) -> Figures:
        design, solution = self.design, self.estimate.solution
        rss = self.rss + shrunk.added_rss
        sigma, total = np.sqrt(rss / (self.df or math.nan)), solution.total_norm or math.nan
        errors = np.sqrt(shrunk.vif) * sigma[:, None]
        table = np.full((5, len(rss), len(solution.aliased)), np.nan)
        table[:, :, design.columns] = [
            *(shrunk.slopes / design.lengths, errors / design.lengths),
            *(shrunk.vif, shrunk.slopes / total, errors / total),
        ]
        if design.centred:
            ones, level = self.estimate.factor()[0, [0, -1]]
            table[0, :, 0] = (level - shrunk.slopes @ design.offsets) / ones
            table[1, :, 0] = sigma * np.sqrt(1 + shrunk.at_origin) / ones
            table[3, :, 0] = 0.0
        table[:2] = inference.in_user_units(solution, table[:2])
        variance, unit = self.s2 * shrunk.vif.sum(axis=1), int(solution.exponents[-1])
        with np.errstate(over="ignore", under="ignore"):
            squares = [rss, variance, shrunk.squared_bias, variance + shrunk.squared_bias]
            rss_, variance, bias, mse = np.ldexp(squares, 2 * unit)
        percent = 100 * np.maximum(1 - shrunk.retained / math.sqrt(len(design.columns)), 0)
        fitting = (np.ldexp(sigma, unit), rss_, 1 - rss / total**2, shrunk.effective_df)
        return Figures._make((*table, *fitting, variance, bias, mse, percent))
