"""The figures of a mixed model."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Mask
from esquadro.doubled import Doubled
from esquadro.formula.evaluate import Rows
from esquadro.inference.criteria import penalised
from esquadro.linear.around import AroundFit
from esquadro.linear.estimators import RandomEffects
from esquadro.message import Message
from esquadro.models.model import residuals_by_prediction
from esquadro.models.prediction import Predicted, Predictor
from esquadro.multilevel.components import component_table, correlation_table, effect_table_of
from esquadro.multilevel.estimation import MixedEstimation, MixedProblem
from esquadro.multilevel.random_effects import RandomPart
from esquadro.rows.projector import Projector


class _GroupRows(NamedTuple):
    model: "MixedModel"
    projector: Projector
    parts: list[RandomPart]

    def predict(self, part: slice, columns: Doubled, with_errors: bool) -> Predicted:
        projected = self.projector.project(columns, whole=with_errors)
        parts = [one.cut(part) for one in self.parts]
        values = sum(one.values() for one in parts) - projected[-1]
        projection = self.model.linear.projection
        estimable = self.projector.estimable(columns) if projection.aliased.any() else None
        if not with_errors:
            return Predicted(values, None, projection.df_residual, estimable)
        covariance = self.model.linear.basis_covariance
        directions = projected[:-1].T - sum(one.sensitivities() for one in parts)
        variances = np.vecdot(directions @ covariance.matrix, directions)
        random = sum(one.variances() for one in parts)
        if joint := self.model.estimation.joint:
            random += joint.cross_variances(parts)
        variances += random * self.model.estimation.sigma**2
        dfs = np.nan_to_num(covariance.dfs(projected[:-1].T), nan=projection.df_residual)
        return Predicted(values, np.sqrt(variances), dfs, estimable)

    def are_new(self) -> Mask:
        are_new: Mask = np.any([one.places < 0 for one in self.parts], axis=0)
        return are_new


@dataclass(frozen=True, eq=False, repr=False)
class MixedModel(AroundFit):
    """All of `Mixed` that describing and saving it need."""

    estimation: MixedEstimation
    problem: MixedProblem | None
    """A loaded model has none."""

    _PLUMBING = (*AroundFit._PLUMBING, "estimation", "method", "problem", "shares")

    @property
    def kind(self) -> Message:
        return self.method.kind

    @property
    def abbreviation(self) -> Message:
        return Message("Mixed, {method}", method="ML" if self.method.ml else "REML")

    @property
    def method(self) -> RandomEffects:
        assert isinstance(self.request.estimator, RandomEffects)
        return self.request.estimator

    @property
    def sigma(self) -> float:
        return self.linear.projection.units.length(self.estimation.sigma)

    @cached_property
    def variance_components(self) -> pl.DataFrame:
        """A row for each random effect, and then the residual: its variance, with an interval."""
        return component_table(self.estimation, self.level)

    @cached_property
    def correlations(self) -> pl.DataFrame:
        """A row for each two effects of one random term."""
        return correlation_table(self.estimation, self.level)

    @cached_property
    def effects(self) -> pl.DataFrame:
        """A row for each level and random effect: the predicted effect (BLUP), and its errors."""
        return effect_table_of(self.estimation)

    @property
    def is_singular(self) -> bool:
        """Whether a variance is 0, or a correlation ±1."""
        return any(sum(one.ranks()) < len(one.covariance) for one in self.estimation.groups)

    @property
    def log_likelihood(self) -> float:
        """The restricted one, unless it was fitted by ML."""
        return self.estimation.log_likelihood

    @property
    def n_parameters(self) -> int:
        """The fixed effects, the variances and covariances, and σ²."""
        sizes = (len(term.labels) for term in self.design.random)
        return self.linear.rank + sum(size * (size + 1) // 2 for size in sizes) + 1

    @property
    def aic(self) -> float:
        return float(penalised(self.log_likelihood, self.n, self.n_parameters)[0])

    @property
    def bic(self) -> float:
        return float(penalised(self.log_likelihood, self.n, self.n_parameters)[1])

    @property
    def icc(self) -> float:
        """The random effects' share of the variance that the fixed terms leave."""
        return sum(self.shares())

    @property
    def marginal_r2(self) -> float:
        """Nakagawa's: the share of the variance that the fixed terms explain."""
        projection = self.linear.projection
        fitted = projection.target_but_constant()
        if (ones := projection.constant()) is not None:
            fitted = fitted - ones * (ones @ fitted / (ones @ ones))
        fixed = float(fitted @ fitted) * self.n / (self.n - 1)
        return fixed / (fixed + self.estimation.sigma**2 * self.n / (1 - self.icc))

    @property
    def conditional_r2(self) -> float:
        """The same with the random effects."""
        return 1 - (1 - self.marginal_r2) * (1 - self.icc)

    def shares(self) -> list[float]:
        """Of `icc`, by grouping. With slopes it is a mean over the rows."""
        sizes = [float((one.covariance * one.gram).sum()) for one in self.estimation.groups]
        return [size / (sum(sizes) + self.n) for size in sizes]

    def residuals(self) -> pl.DataFrame:
        """For each row used: its number, and values that take in its groups' predicted effects."""
        return residuals_by_prediction(self, self.linear)

    def predictor(self) -> Predictor:
        plain = self.linear.predictor()

        def in_groups(rows: Rows) -> _GroupRows:
            parts = [
                one.part_of(
                    rows,
                    are_named=all(key in rows.batch.columns for key in one.coding.factoring.group),
                )
                for one in self.estimation.groups
            ]
            return _GroupRows(self, plain.projector, parts)

        return plain._replace(sigma=self.sigma, in_groups=in_groups).without_smearing()
