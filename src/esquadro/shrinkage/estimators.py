"""Ridge and principal components, as shrinking the least-squares fit along its eigenvectors.

Z'Z = R = VΛV' and a = V'b. An estimator keeps a share f of each component: λ/(λ+k) for ridge, and
1 or 0 for principal components. Arrays have a row for each estimator asked for at once.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.linear.fit import require_fit
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.support import Support
from esquadro.shrinkage.press import press_in_a_pass
from esquadro.shrinkage.spectral import Spectral


class Shrunk(NamedTuple):
    """On the scale of Z, in working units."""

    slopes: Floats
    vif: Floats
    at_origin: Floats
    """The variance that the slopes add to the intercept, in units of σ²/n."""
    added_rss: Floats
    effective_df: Floats
    squared_bias: Floats
    retained: Floats
    """‖WR‖, which is √p for least squares."""


class BiasedFigures(NamedTuple):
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


COLUMN_FIGURES = ("estimate", "std_error", "vif", "standardized", "standardized_std_error")
OVERALL_FIGURES = tuple(name for name in BiasedFigures._fields if name not in COLUMN_FIGURES)


class Problem(Spectral):
    """A fit in the terms that the estimators need."""

    def __init__(self, fit: Model) -> None:
        fit = require_fit(fit, Message("Ridge"), Support.LEAST_SQUARES)
        self.fit = fit.classical()
        self.design = fit.scalings.whole
        if not len(self.design.columns):
            raise EsquadroError("The model has no predictor that varies, so nothing to shrink.")
        self.projection = self.design.projection
        self.plain = replace(
            self.fit, estimation=self.fit.estimation._replace(projection=self.projection)
        )
        """Least squares, in the same terms."""
        spectrum = self.design.spectrum
        self.values = spectrum.values
        self.n = fit.n
        self.eigenvalues = spectrum.eigenvalues
        self.along = spectrum.rotated(self.design.factor, self.design.target)
        self.rss = 0.0 if self.projection.is_perfect else self.projection.residual_norm**2
        self.df = self.projection.df_residual

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.fit,)

    @property
    def vectors(self) -> Floats:
        return self.design.spectrum.vectors

    def press(self, ks: Floats) -> Floats:
        return press_in_a_pass(self, self.design, self.plain.observations(), ks)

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
        return Shrunk(
            slopes=slopes[None],
            vif=np.vecdot(gain, gain)[None],
            at_origin=np.square(self.design.offsets @ gain).sum()[None],
            added_rss=np.square(self.along - self.values * (slopes @ self.vectors)).sum()[None],
            effective_df=(gain * self.vectors * self.values).sum()[None],
            squared_bias=np.square(slopes - self.vectors @ (self.along / self.values)).sum()[None],
            retained=np.array([np.linalg.norm(gain * self.values)]),
        )

    def figures(self, shrunk: Shrunk) -> BiasedFigures:
        design = self.design
        projection = self.projection
        units = projection.units
        rss = self.rss + shrunk.added_rss
        sigma = np.sqrt(rss / (self.df or math.nan))
        total = projection.total_norm or math.nan
        errors = np.sqrt(shrunk.vif) * sigma[:, None]

        def by_term(values: Floats) -> Floats:
            table = np.full((len(rss), len(projection.aliased)), np.nan)
            table[:, design.columns] = values
            return table

        estimate = by_term(shrunk.slopes / design.lengths)
        std_error = by_term(errors / design.lengths)
        standardized = by_term(shrunk.slopes / total)
        if design.centred:
            ones, level = projection.factor()[0, [0, -1]]
            estimate[:, 0] = (level - shrunk.slopes @ design.offsets) / ones
            std_error[:, 0] = sigma * np.sqrt(1 + shrunk.at_origin) / ones
            standardized[:, 0] = 0.0
        variance = self.s2 * shrunk.vif.sum(axis=1)
        return BiasedFigures(
            estimate=units.coefficients(estimate),
            std_error=units.coefficients(std_error),
            vif=by_term(shrunk.vif),
            standardized=standardized,
            standardized_std_error=by_term(errors / total),
            sigma=units.response(sigma),
            rss=units.response(rss, 2),
            r2=1 - rss / total**2,
            effective_df=shrunk.effective_df,
            variance=units.response(variance, 2),
            squared_bias=units.response(shrunk.squared_bias, 2),
            mse=units.response(variance + shrunk.squared_bias, 2),
            bias_percent=100 * np.maximum(1 - shrunk.retained / math.sqrt(len(design.columns)), 0),
        )
