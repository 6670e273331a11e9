"""The result of least squares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Document, Result
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError, path_of
from esquadro.message import Message
from esquadro.regression import inference
from esquadro.regression.estimate import Estimate
from esquadro.regression.evidence import Evidence, f_test
from esquadro.regression.inference import Anova, Scaled
from esquadro.regression.options import FitOptions
from esquadro.regression.prediction import Model, Predictor
from esquadro.regression.rowwise import Projector
from esquadro.regression.standardised import Scalings
from esquadro.regression.whiteners import Ar1, Whitener
from esquadro.sources import ReadOptions, Source

if TYPE_CHECKING:
    from esquadro.regression.observations import Observations
    from esquadro.regression.sandwich import Covariance

COEFFICIENT_COLUMNS = ("estimate", "std_error", "t", "p_value", "ci_low", "ci_high")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Model):
    """A fitted linear model. A figure that does not exist is NaN here, and null in tables."""

    estimate: Estimate
    level: float
    reading: Sequence[Message]
    """What was unusual about reading the data."""
    source: Source | None
    """The rows, for the questions that need them. A loaded model has none."""
    options: FitOptions
    errors: "Covariance | None" = None
    """Unless the covariance of the estimates is s²(X'X)⁻¹."""
    whitener: Whitener | None = None
    first_stage: Estimate | None = None
    instrument_tests: Sequence[Evidence] = ()
    merged_files: Sequence[Path] = ()

    @property
    def formula(self) -> str:
        return self.estimate.layout.design.formula

    @property
    def terms(self) -> list[str]:
        """The name of each coefficient."""
        return list(self.estimate.layout.labels)

    @property
    def n(self) -> int:
        return self.estimate.tally.n

    @property
    def rank(self) -> int:
        """Absorbed factors count as their dummies would."""
        return self.estimate.size + self.estimate.df_absorbed

    @property
    def df_residual(self) -> int:
        return self.estimate.df_residual

    @property
    def df_tests(self) -> int:
        """The degrees of freedom of t and F: the residual ones, or the clusters less one."""
        return self.errors.df if self.errors else self.df_residual

    @property
    def estimator(self) -> str:
        """ols, wls, ar1, fgls, gls, 2sls or gmm."""
        if self.options.endog:
            return "gmm" if self.options.gmm else "2sls"
        return self.whitener.name if self.whitener else "wls" if self.options.weights else "ols"

    @property
    def rho(self) -> float:
        """The errors' autocorrelation, under ar1."""
        return self.whitener.rho if isinstance(self.whitener, Ar1) else math.nan

    @property
    def digits(self) -> int:
        """How many digits of each coefficient, each standard error and RSS hold."""
        return min(self.estimate.solution.digits, 10 if self.errors else 15)

    @property
    def estimates(self) -> Floats:
        return inference.in_user_units(self.estimate.solution, self._scaled.estimates.copy())

    @property
    def std_errors(self) -> Floats:
        return inference.in_user_units(self.estimate.solution, self._scaled.std_errors.copy())

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each term: estimate, std_error, t, p_value, ci_low and ci_high."""
        figures = zip(COEFFICIENT_COLUMNS, self.coefficient_figures, strict=True)
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in figures]
        return pl.Series("term", self.terms, pl.String).to_frame().hstack(columns)

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of the estimates, in the order of `terms`."""
        solution = self.estimate.solution
        root = solution.whitening()[:, ~solution.aliased].T
        left, right = (
            inference.in_user_units(solution, side) for side in (root, self.spread @ root)
        )
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            matrix = left.T @ right
        matrix[solution.aliased] = matrix[:, solution.aliased] = np.nan
        return (matrix + matrix.T) / 2

    @property
    def spread(self) -> Floats:
        """The covariance of the estimates in the orthonormal basis, in the solution's units."""
        return (
            self.errors.matrix
            if self.errors
            else np.eye(self.estimate.size) * self._scaled.sigma**2
        )

    @cached_property
    def anova(self) -> Anova:
        """Within any absorbed groups. Under another covariance, its F is Wald's."""
        solution, size = self.estimate.solution, self.estimate.size
        anova = inference.anova(solution, size, self.df_residual + size)
        if self.options.endog:
            unexplained = float(solution.residual_norms[-1]) / (solution.total_norm or math.nan)
            anova = anova._replace(ss_model=math.nan, r2=1 - unexplained**2)
        if self.errors is None or math.isnan(anova.f):
            return anova
        tested = np.eye(size)
        if (ones := self.estimate.constant()) is not None:
            tested = np.linalg.qr(ones[:, None], "complete").Q[:, 1:].T
        target = (self.estimate.factor() if ones is None else solution.factor)[:-1, -1]
        statistic = inference.wald(
            tested @ target[~solution.aliased], tested @ self.spread @ tested.T
        )
        test = f_test("f", statistic / anova.df_model, anova.df_model, self.df_tests)
        return anova._replace(f=test.statistic, p_value=test.p_value)

    @property
    def sigma(self) -> float:
        """The residual standard deviation, s."""
        return inference.in_response_units(self.estimate.solution, self._scaled.sigma)

    @property
    def sigma2_ml(self) -> float:
        """The maximum-likelihood estimate of σ², RSS/n."""
        return self.rss / self.n

    @property
    def rss(self) -> float:
        return self.anova.ss_residual

    @property
    def r2(self) -> float:
        """With absorbed factors, that of the whole model."""
        return self.anova.r2 if not self.estimate.absorption else 1 - self._unexplained

    @property
    def within_r2(self) -> float:
        """The share that the terms explain of what absorbed factors leave."""
        return self.anova.r2 if self.estimate.absorption else math.nan

    @cached_property
    def absorbed_norm(self) -> float:
        """The root of the sum of squares between absorbed groups, in the solution's units."""
        layout, absorption = self.estimate.layout, self.estimate.absorption
        length = absorption.of_columns(layout.positions[-1:]).between()[0] if absorption else 0.0
        return math.ldexp(length, -int(self.estimate.solution.exponents[-1]))

    @cached_property
    def effects(self) -> pl.DataFrame:
        """A row for each absorbed level: factor, level, weight (its rows, if none) and effect.

        Those of the first factor carry the constant, and the others' average 0.
        """
        from esquadro.regression.absorbed import effect_table

        return effect_table(self.estimate)

    @property
    def _unexplained(self) -> float:
        solution = self.estimate.solution
        total = math.hypot(solution.total_norm, self.absorbed_norm) or math.nan
        return float(solution.residual_norms[-1] / total) ** 2

    @property
    def adj_r2(self) -> float:
        if not self.estimate.absorption:
            return self.anova.adj_r2
        return 1 - self._unexplained * (self.n - 1) / (self.df_residual or math.nan)

    @property
    def f(self) -> float:
        return self.anova.f

    @property
    def f_p_value(self) -> float:
        return self.anova.p_value

    @property
    def log_likelihood(self) -> float:
        if self.options.endog:
            return math.nan
        weighting = self.estimate.tally.log_weights / 2
        return inference.log_likelihood(self.estimate.solution, self.n) + weighting

    @property
    def aic(self) -> float:
        """As R's: the error variance counts as a parameter."""
        return 2 * self._parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n) * self._parameters - 2 * self.log_likelihood

    @cached_property
    def scalings(self) -> Scalings:
        """The design in standard units, shared by the analyses of this fit."""
        return Scalings(self.estimate)

    @property
    def inputs(self) -> Sequence[Path]:
        """The files that no output may overwrite."""
        return self.source.paths if self.source else self.merged_files

    def residuals(self) -> pl.DataFrame:
        """For each row used: its number in the data, and observed, fitted and residual values."""
        return (
            replace(self.observations(), whitener=None, provisional=bool(self.whitener))
            .residuals()
            .sort("row")
        )

    def observations(self, more: Sequence[str] = ()) -> "Observations":
        """The rows, with `more` inputs besides the model's, for a pass over them."""
        from esquadro.regression.observations import Observations, needs_rows

        if self.source is None:
            raise needs_rows()
        rows = Observations(self.estimate, self.source, self.whitener, self.first_stage, more)
        return rows.in_order(self.estimate.layout.design.order if self.options.ar1 else None)

    @property
    def is_serial(self) -> bool:
        """Whether its errors are modelled as correlated from row to row."""
        return bool(self.whitener and self.whitener.is_serial)

    @property
    def has_collinearity_measures(self) -> bool:
        """Instruments leave them undefined, as does GLS with no intercept."""
        uncentred = self.whitener and not self.estimate.layout.design.intercept
        return not (self.options.endog or uncentred)

    def least_squares_only(self, analysis: Message) -> "Fit":
        """This fit with classical errors, for an analysis that is defined on those alone."""
        if self.options.endog:
            raise EsquadroError(
                "{analysis} is for least squares, not instruments.", analysis=analysis
            )
        return replace(self, errors=None) if self.errors else self

    def fitted(self) -> pl.DataFrame:
        """For each row used: its number in the data, and its fitted value."""
        return self.residuals().select("row", "fitted")

    def update(self, new: Any, **reading: Unpack[ReadOptions]) -> "Fit":
        """The fit to the old rows and these, which needs none of the old."""
        from esquadro.regression.merging import updated

        return updated(self, new, reading)

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    def __getstate__(self) -> dict[str, Any]:
        """Like a saved model, a pickled one holds no rows."""
        return vars(self) | {"source": None, "merged_files": self.inputs}

    def save(self, path: str | PathLike[str]) -> None:
        from esquadro.regression.storage import write_model

        write_model(path_of(path), self)

    def to_dict(self) -> dict[str, Any]:
        from esquadro.regression.describe import fit_dict

        return fit_dict(self)

    def document(self) -> Document:
        from esquadro.regression.describe import fit_document

        return fit_document(self)

    def _predictor(self) -> tuple["Fit", Projector, Predictor]:
        projector = Projector(self.estimate)

        def predict(columns: Doubled, with_errors: bool) -> dict[str, Any]:
            projected = projector.project(columns, whole=with_errors)
            found: dict[str, Any] = {"predicted": -projected[-1]}
            if with_errors and self.errors:
                found["std_error"] = inference.deviations(projected[:-1].T, self.errors.matrix)
            elif with_errors:
                squares = np.einsum("ij,ij->j", projected[:-1], projected[:-1])
                found["std_error"] = np.sqrt(squares) * self._scaled.sigma
            if self.estimate.size < len(self.estimate.solution.aliased):
                found["estimable"] = projector.estimable(columns)
            return found

        return self, projector, predict

    @cached_property
    def _scaled(self) -> Scaled:
        spread = self.errors.matrix if self.errors else None
        return inference.scaled_estimates(self.estimate.solution, self.df_residual, spread)

    @property
    def _parameters(self) -> int:
        return self.rank + 1 + bool(self.options.ar1)

    @property
    def coefficient_figures(self) -> Floats:
        """A row for each numeric column of `coefficients`."""
        solution, (estimates, std_errors, _) = self.estimate.solution, self._scaled
        t = estimates / (
            np.nan if solution.perfect else np.where(std_errors > 0, std_errors, np.nan)
        )
        margin = inference.critical_t(self.level, self.df_tests) * std_errors
        sizes = np.array([estimates, std_errors, estimates - margin, estimates + margin])
        sizes = inference.in_user_units(solution, sizes)
        p_values = inference.two_sided_p(t, self.df_tests)
        return np.array([sizes[0], sizes[1], t, p_values, sizes[2], sizes[3]])


class OfFit(Result):
    """The result of an analysis of one fit."""

    fit: Fit

    @property
    def inputs(self) -> Sequence[Path]:
        return self.fit.inputs


def require_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        raise EsquadroError(
            "This takes a least-squares fit, as from ols() or fit --save, not a {kind}.",
            kind=type(fit).__name__,
        )
    return fit
