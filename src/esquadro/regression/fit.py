"""The result of least squares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Document
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.regression import inference
from esquadro.regression.estimate import Estimate
from esquadro.regression.inference import Anova, Scaled
from esquadro.regression.observations import Observations
from esquadro.regression.prediction import Model, Predictor
from esquadro.regression.rowwise import Projector
from esquadro.regression.standardised import Scalings
from esquadro.sources import Source

_COEFFICIENT_COLUMNS = ("estimate", "std_error", "t", "p_value", "ci_low", "ci_high")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Model):
    """A fitted linear model. A figure that does not exist is NaN here, and null in tables."""

    estimate: Estimate
    level: float
    reading: Sequence[Message]
    """What was unusual about reading the data."""
    source: Source | None
    """The rows, for the questions that need them. A loaded model has none."""

    @property
    def formula(self) -> str:
        return self.estimate.layout.design.formula

    @property
    def terms(self) -> list[str]:
        """The name of each coefficient."""
        return list(self.estimate.layout.labels)

    @property
    def n(self) -> int:
        return self.estimate.tally.used

    @property
    def rank(self) -> int:
        return self.n - self.df_residual

    @property
    def df_residual(self) -> int:
        return self.estimate.df_residual

    @property
    def digits(self) -> int:
        """How many digits of each coefficient, each standard error and RSS hold."""
        return self.estimate.solution.digits

    @property
    def estimates(self) -> Floats:
        return inference.in_user_units(self.estimate.solution, self._scaled.estimates.copy())

    @property
    def std_errors(self) -> Floats:
        return inference.in_user_units(self.estimate.solution, self._scaled.std_errors.copy())

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each term: estimate, std_error, t, p_value, ci_low and ci_high."""
        figures = zip(_COEFFICIENT_COLUMNS, self._figures, strict=True)
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in figures]
        return pl.Series("term", self.terms, pl.String).to_frame().hstack(columns)

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of the estimates, in the order of `terms`."""
        solution = self.estimate.solution
        root = inference.in_user_units(solution, solution.whitening().T * self._scaled.sigma)
        root[:, solution.aliased] = np.nan
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            return root.T @ root

    @cached_property
    def anova(self) -> Anova:
        return inference.anova(self.estimate.solution, self.rank, self.n)

    @property
    def sigma(self) -> float:
        """The residual standard deviation, s."""
        return inference.in_response_units(self.estimate.solution, self._scaled.sigma)

    @property
    def rss(self) -> float:
        return self.anova.ss_residual

    @property
    def r2(self) -> float:
        return self.anova.r2

    @property
    def adj_r2(self) -> float:
        return self.anova.adj_r2

    @property
    def f(self) -> float:
        return self.anova.f

    @property
    def f_p_value(self) -> float:
        return self.anova.p_value

    @property
    def log_likelihood(self) -> float:
        return inference.log_likelihood(self.estimate.solution, self.n)

    @property
    def aic(self) -> float:
        """As R's: the error variance counts as a parameter."""
        return 2 * (self.rank + 1) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n) * (self.rank + 1) - 2 * self.log_likelihood

    @cached_property
    def scalings(self) -> Scalings:
        """The design in standard units, shared by the analyses of this fit."""
        return Scalings(self.estimate)

    @property
    def inputs(self) -> Sequence[Path]:
        """The files that no output may overwrite."""
        return self.source.paths if self.source else ()

    def residuals(self) -> pl.DataFrame:
        """For each row used: its number in the data, and observed, fitted and residual values."""
        return Observations(self.estimate, self.source).residuals()

    def fitted(self) -> pl.DataFrame:
        """For each row used: its number in the data, and its fitted value."""
        return self.residuals().select("row", "fitted")

    def save(self, path: str | PathLike[str]) -> None:
        from esquadro.regression.storage import Saved, write_model

        write_model(Path(path), self.inputs, Saved(self.estimate, self.level, self.reading))

    def to_dict(self) -> dict[str, Any]:
        from esquadro.regression.describe import fit_dict

        return fit_dict(self)

    def document(self) -> Document:
        from esquadro.regression.describe import fit_document

        return fit_document(self)

    def _predictor(self) -> tuple[Estimate, Projector, Predictor]:
        projector = Projector(self.estimate)

        def predict(columns: Doubled) -> dict[str, Any]:
            projected = projector.project(columns)
            std_error = np.linalg.norm(projected[:-1], axis=0) * self._scaled.sigma
            found: dict[str, Any] = {"predicted": -projected[-1], "std_error": std_error}
            if self.rank < len(self.estimate.solution.aliased):
                found["estimable"] = projector.estimable(columns)
            return found

        return self.estimate, projector, predict

    @cached_property
    def _scaled(self) -> Scaled:
        return inference.scaled_estimates(self.estimate.solution, self.df_residual)

    @property
    def _figures(self) -> Floats:
        """A row for each numeric column of `coefficients`."""
        solution, (estimates, std_errors, _) = self.estimate.solution, self._scaled
        t = estimates / (np.nan if solution.perfect else std_errors)
        margin = inference.critical_t(self.level, self.df_residual) * std_errors
        sizes = np.array([estimates, std_errors, estimates - margin, estimates + margin])
        sizes = inference.in_user_units(solution, sizes)
        p_values = inference.two_sided_p(t, self.df_residual)
        return np.array([sizes[0], sizes[1], t, p_values, sizes[2], sizes[3]])


def require_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        raise EsquadroError(
            "This takes a least-squares fit, as from ols() or fit --save, not a {kind}.",
            kind=type(fit).__name__,
        )
    return fit
