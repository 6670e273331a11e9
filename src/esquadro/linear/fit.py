"""The fitted linear model."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self, Unpack, cast

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Document, Illustrated
from esquadro.document.charts import Chart
from esquadro.doubled import Doubled
from esquadro.errors import AbsentError, EsquadroError
from esquadro.formula.design import Design
from esquadro.inference.distributions import checked_level
from esquadro.linear.describe import fit_dict, fit_document
from esquadro.linear.estimation import LinearEstimator
from esquadro.linear.estimators import for_mixed_models
from esquadro.linear.figures import LinearModel
from esquadro.message import Message, listed
from esquadro.models.describe import coefficient_chart
from esquadro.models.model import OfModel, require
from esquadro.models.prediction import Predicted, Predictor
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.rows.chunks import leverages_of
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Summary
from esquadro.rows.projector import Projector
from esquadro.solving.from_rows import project
from esquadro.solving.projection import Projection
from esquadro.sources import ReadOptions, Source


class Fit(LinearModel, Illustrated):
    """A fitted linear model. A figure that does not exist is NaN here, and null in tables."""

    _PLUMBING = (*LinearModel._PLUMBING, "classical", "observations")

    @cached_property
    def effects(self) -> pl.DataFrame:
        """A row for each absorbed level: factor, level, weight (its rows, if none) and effect.

        Those of the first factor carry the constant, and the others' average 0.
        """
        from esquadro.linear.effects import effect_table

        return effect_table(self.projection)

    @cached_property
    def first_stages(self) -> dict[str, "Fit"]:
        """By endogenous column, its fit on the instruments and the exogenous terms."""
        from esquadro.linear import related

        stages = related.first_stages(self)
        return {
            label: fit_design(request, design, self.rows()) for label, request, design in stages
        }

    @property
    def first_stage(self) -> "Fit | None":
        """The one first stage of a fit by instruments."""
        if len(self.first_stages) > 1:
            raise AbsentError(
                "There is a first stage for each of {names}. Choose one from first_stages.",
                names=listed(self.first_stages),
            )
        return next(iter(self.first_stages.values()), None)

    def at_level(self, level: float) -> Self:
        return replace(self, request=self.request._replace(level=checked_level(level)))

    def with_cov(self, cov: str, order: str | None = None) -> "Fit":
        """The same model of the same rows, under another covariance. Both are as for `ols`."""
        from esquadro.linear import related

        request, source = related.under_covariance(self, cov, order)
        other = fit_request(request, source)
        if other.n != self.n:
            raise EsquadroError(
                "Gaps in a column of clusters, or of the order, would change the rows used from "
                "{old:,} to {new:,}. Fit again with {option.cov}, if that is meant.",
                old=self.n,
                new=other.n,
            )
        if not np.allclose(other.projection.means(), self.projection.means(), rtol=1e-9, atol=0):
            self.observations().total(Summary(lambda _: 0))  # The pass says if the rows changed.
        return other

    def update(self, new: Any, **reading: Unpack[ReadOptions]) -> "Fit":
        """The fit to the old rows and these, which needs none of the old."""
        from esquadro.linear.merging import updated

        return updated(self, new, reading)

    def residuals(self) -> pl.DataFrame:
        is_whitened = bool(self.estimation.whitener)
        unwhitened = replace(self.observations(), whitener=None, provisional=is_whitened)
        return unwhitened.residuals().sort("row")

    def to_dict(self) -> dict[str, Any]:
        return fit_dict(self)

    def document(self) -> Document:
        return fit_document(self)

    def pages(self) -> Document:
        return self.document()

    def charts(self) -> list[Chart]:
        return [coefficient_chart(self)]

    def saved(self) -> str:
        from esquadro.linear.saving import model_text

        return model_text(self)

    def classical(self) -> Self:
        """With s²(X'X)⁻¹ for its covariance, for an analysis that is defined on that alone."""
        return (
            replace(self, estimation=self.estimation._replace(robust=None)) if self.robust else self
        )

    def observations(self, *more: str) -> Observations:
        """The rows, with `more` inputs besides the model's, for a pass over them."""
        own = self.estimation
        rows = Observations(self.projection, self.rows(), own.whitener, own.instruments, more)
        return rows.in_order(self.design.order) if self.method.follows_order else rows

    def predictor(self) -> Predictor:
        projection = self.projection
        projector = Projector(projection)
        has_aliases = bool(projection.aliased.any())

        def predict(columns: Doubled, with_errors: bool) -> Predicted:
            projected = projector.project(columns, whole=with_errors)
            basis = projected[:-1]
            std_errors = leverages = None
            dfs: int | Floats = self.df_tests
            if with_errors and self.robust:
                std_errors = self.robust.deviations(basis.T)
                dfs = self.robust.dfs(basis.T)
            elif with_errors:
                leverages = leverages_of(basis)
                std_errors = np.sqrt(leverages) * projection.sigma
            estimable = projector.estimable(columns) if has_aliases else None
            return Predicted(-projected[-1], std_errors, dfs, estimable, leverages=leverages)

        return Predictor(
            projection=projection,
            projector=projector,
            predict=predict,
            sigma=self.sigma,
            level=self.level,
            whitener=self.estimation.whitener,
            is_classical=self.robust is None,
            extent=self.extent,
        )


class OfFit(OfModel):
    fit: Fit


def require_fit(model: object, analysis: Message, *needs: Support) -> Fit:
    fit = require(model, analysis, Support.PROJECTION, *needs)
    assert isinstance(fit, Fit)
    return fit


def fit_request(request: Request, source: Source) -> Fit:
    return fit_design(request, request.design(source), source)


def fit_design(request: Request, design: Design, source: Source) -> Fit:
    require_linear(request, design)
    return fit_projection(request, project(design, source), source)


def require_linear(request: Request, design: Design) -> None:
    if design.random:
        raise for_mixed_models()
    if design.absorbed and not cast("LinearEstimator", request.estimator).can_absorb:
        raise EsquadroError(
            "Generalised least squares cannot absorb factors. Add them as terms, with C(); or "
            "keep them absorbed, and use {option.weights} or {option.cov}."
        )
    checked_level(request.level)


def fit_projection(request: Request, plain: Projection, source: Source) -> Fit:
    estimator = cast("LinearEstimator", request.estimator)
    reading = source.unusual(list(plain.design.types))
    return Fit(request, estimator.estimate(plain, source, request), source, reading)
