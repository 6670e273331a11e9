"""The figures of ridge and principal-component estimates, and of the ridge trace."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Result, finite
from esquadro.document.tables import strict_lists, table_of
from esquadro.doubled import Doubled
from esquadro.formula.layout import Layout
from esquadro.inference.distributions import checked_level
from esquadro.inference.estimates import Estimates
from esquadro.linear.saving import model_text
from esquadro.message import Message
from esquadro.models.model import Model, residuals_by_prediction
from esquadro.models.prediction import Predicted, Predictor
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.shrinkage.estimators import (
    COLUMN_FIGURES,
    OVERALL_FIGURES,
    BiasedFigures,
    Problem,
    Shrunk,
)
from esquadro.shrinkage.rules import ChosenK
from esquadro.sources import Source


class RuleOutcome(NamedTuple):
    """What one rule would choose, or why it cannot."""

    rule: str
    choice: ChosenK | None = None
    figures: BiasedFigures | None = None
    reason: Message | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Result):
    problem: Problem
    k: Floats
    press: Floats | None = None

    _PLUMBING = (*Result._PLUMBING, "figures", "problem")

    @cached_property
    def figures(self) -> BiasedFigures:
        return self.problem.figures(self.problem.ridge(self.k))

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each k: sigma, rss, r2, effective_df, mse and its parts, and max_vif."""
        overall = {name: getattr(self.figures, name) for name in OVERALL_FIGURES}
        overall["max_vif"] = np.nanmax(self.figures.vif, axis=1)
        if self.press is not None:
            overall["press"] = self.press
        return table_of({"k": self.k, **overall})

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each k and term."""
        terms = self.problem.projection.layout.labels
        figures = {name: getattr(self.figures, name).ravel() for name in COLUMN_FIGURES}
        return table_of({"k": self.k.repeat(len(terms)), "term": terms * len(self.k), **figures})

    @property
    def inputs(self) -> Sequence[Path]:
        return self.problem.fit.inputs

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        return self.problem.fit.paper_names(labels)


@dataclass(frozen=True, eq=False, repr=False)
class Biased(Model):
    """Variance, squared bias and MSE are sums over the slopes of Z, the unit-length columns."""

    request: Request
    source: Source | None
    problem: Problem

    _PLUMBING = (*Model._PLUMBING, "choice", "comparisons", "least_squares", "outcome", "problem")

    @property
    def layout(self) -> Layout:
        return self.problem.projection.layout

    @property
    def kind(self) -> Message:
        return Message("biased estimates")

    @property
    def support(self) -> Collection[Support]:
        return ()

    def term_dfs(self) -> list[None]:
        return [None] * len(self.terms)

    def at_level(self, level: float) -> Self:
        return replace(self, request=self.request._replace(level=checked_level(level)))

    def figures(self) -> Estimates:
        absent = np.full(len(self.terms), np.nan)
        return Estimates(self.estimates, self.std_errors, absent, absent, absent, absent)

    def residuals(self) -> pl.DataFrame:
        return residuals_by_prediction(self, self.problem.plain)

    @property
    def n(self) -> int:
        return self.problem.fit.n

    @cached_property
    def outcome(self) -> BiasedFigures:
        return self.problem.figures(self._shrunk())

    @property
    def estimates(self) -> Floats:
        return np.array(self.outcome.estimate[0])

    @property
    def std_errors(self) -> Floats:
        return np.array(self.outcome.std_error[0])

    @property
    def sigma(self) -> float:
        return float(self.outcome.sigma[0])

    @property
    def r2(self) -> float:
        return float(self.outcome.r2[0])

    @property
    def effective_df(self) -> float:
        """The trace of the hat matrix, without the intercept's 1."""
        return float(self.outcome.effective_df[0])

    @property
    def mse(self) -> float:
        return float(self.outcome.mse[0])

    @property
    def bias_percent(self) -> float:
        return float(self.outcome.bias_percent[0])

    @cached_property
    def least_squares(self) -> BiasedFigures:
        """For a singular design, those of the solution of least length."""
        return self.problem.figures(self.problem.ridge(np.zeros(1)))

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each term, with least squares beside it in the columns that start with ls_."""
        problem = self.problem
        plain = problem.plain
        governing = problem.fit.scalings.governing
        vif = np.full(len(self.terms), np.nan)
        vif[governing.columns] = governing.vif
        figures = {name: getattr(self.outcome, name)[0] for name in COLUMN_FIGURES}
        beside = {"ls_estimate": plain.estimates, "ls_std_error": plain.std_errors, "ls_vif": vif}
        return table_of({"term": self.terms, **figures, **self._own_columns(), **beside})

    @property
    def inputs(self) -> Sequence[Path]:
        return self.problem.fit.inputs

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    @property
    def titles(self) -> Mapping[str, str]:
        return self.problem.fit.titles

    def saved(self) -> str:
        return model_text(self.problem.fit.at_level(self.level), shrinkage=self._settings())

    @abstractmethod
    def _gain(self) -> Floats: ...

    @abstractmethod
    def _shrunk(self) -> Shrunk: ...

    @abstractmethod
    def _settings(self) -> dict[str, Any]: ...

    def _own_columns(self) -> dict[str, Floats]:
        return {}

    def predictor(self) -> Predictor:
        problem = self.problem
        design = problem.design
        projection = problem.projection
        plain = problem.plain.predictor()
        projector = plain.projector
        gain = (self._gain() / design.lengths[:, None]).T
        sigma = projection.units.working_response(self.sigma)
        mean = (projection.working_means[-1] - projector.target_origin) * design.centred

        def predict(columns: Doubled, with_errors: bool) -> Predicted:
            rows = projector.centred(columns) if design.centred else columns.high
            base = -columns.high[-1] if projector.absorption else mean
            components = gain @ rows[design.columns]
            values = base + problem.along @ components
            if not with_errors:
                return Predicted(values, None, problem.df)
            of_slopes = np.linalg.norm(components, axis=0)
            std_errors = sigma * np.hypot(of_slopes, design.centred / projection.ones_norm)
            return Predicted(values, std_errors, problem.df, unbiased=plain.predict(columns, True))

        return plain._replace(predict=predict, sigma=self.sigma).without_smearing()


@dataclass(frozen=True, eq=False, repr=False)
class RidgeModel(Biased):
    choice: ChosenK
    rule: str | None
    comparisons: Sequence[RuleOutcome] = ()
    trace: Trace | None = None

    @property
    def k(self) -> float:
        """θ for vif-weighted, and NaN where each term was given its own."""
        return self.choice.k

    @property
    def variance_share(self) -> float:
        """Of the terms, under the rule reml, and otherwise NaN."""
        return self.problem.variance_shares(self.k)[0] if self.rule == "reml" else np.nan

    @property
    def equivalent_penalty(self) -> float:
        """`alpha` for scikit-learn after StandardScaler, and `lambda` for MASS::lm.ridge."""
        same = self.choice.by_column is None and self.problem.design.centred
        total_weight = self.problem.projection.ones_norm**2
        return float(f"{total_weight * self.k:.15g}") if same else np.nan

    def _gain(self) -> Floats:
        if self.choice.by_column is not None:
            return self.problem.gain_by_column(self.choice.by_column)
        return self.problem.gain(self.problem.kept_by_ridge(np.array([self.k])))

    def _shrunk(self) -> Shrunk:
        return shrunk_by(self.problem, self.choice)

    def _settings(self) -> dict[str, Any]:
        settings = {"method": "ridge", **_saved_choice(self.choice), "rule": self.rule}
        if self.comparisons:
            settings["rules"] = [
                {"rule": rule, **(_saved_choice(choice) if choice else {"reason": reason})}
                for rule, choice, _, reason in self.comparisons
            ]
        if trace := self.trace:
            press = None if trace.press is None else strict_lists(trace.press)
            settings["trace"] = {"k": trace.k, "press": press}
        return settings

    def _own_columns(self) -> dict[str, Floats]:
        ks = np.full(len(self.terms), np.nan)
        ks[0] = 0.0 if self.problem.design.centred else np.nan
        ks[self.problem.design.columns] = (
            self.k if self.choice.by_column is None else self.choice.by_column
        )
        return {"k": ks}


@dataclass(frozen=True, eq=False, repr=False)
class PcrModel(Biased):
    omit: int
    """How many of the smallest components are left out, any of eigenvalue 0 among them."""

    @property
    def components(self) -> int:
        """How many are kept."""
        return min(len(self.problem.design.columns) - self.omit, len(self.problem.values))

    def _kept(self) -> Floats:
        return (np.arange(len(self.problem.values))[None] < self.components).astype(np.float64)

    def _gain(self) -> Floats:
        return self.problem.gain(self._kept())

    def _shrunk(self) -> Shrunk:
        return self.problem.filtered(self._kept(), 1 - self._kept())

    def _settings(self) -> dict[str, Any]:
        return {"method": "pcr", "omit": self.omit}


def rule_outcome(problem: Problem, rule: str, choice: ChosenK) -> RuleOutcome:
    return RuleOutcome(rule, choice, problem.figures(shrunk_by(problem, choice)))


def _saved_choice(choice: ChosenK) -> dict[str, Any]:
    return {"k": finite(choice.k), "by_column": choice.by_column, "boundary": choice.boundary}


def shrunk_by(problem: Problem, choice: ChosenK) -> Shrunk:
    if choice.by_column is None or not choice.by_column.any():
        return problem.ridge(np.array([choice.k if choice.by_column is None else 0.0]))
    return problem.from_gain(problem.gain_by_column(choice.by_column))
