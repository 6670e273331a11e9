"""A model whose estimates are held, with their covariance, as a step from a least-squares fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from esquadro.arrays import Floats
from esquadro.document import finite
from esquadro.document.spelling import plain_equation
from esquadro.document.tables import rows_of
from esquadro.formula.layout import Layout
from esquadro.inference.combinations import Combinations
from esquadro.inference.estimates import Estimates
from esquadro.linear.fit import Fit, require_fit
from esquadro.message import Message
from esquadro.models.describe import fitted_equation
from esquadro.models.model import Model, require
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.sources import Source


@dataclass(frozen=True, eq=False, repr=False)
class AroundFit(Model):
    request: Request
    source: Source | None
    linear: Fit
    """It answers for the estimates alone. Its sums of squares mean nothing."""

    _PLUMBING = (*Model._PLUMBING, "linear", "shared_dict")

    @property
    def layout(self) -> Layout:
        return self.linear.layout

    @property
    def support(self) -> Collection[Support]:
        return (Support.COMBINATIONS,)

    @property
    def inputs(self) -> Sequence[Path]:
        return self.linear.inputs

    @property
    def titles(self) -> Mapping[str, str]:
        return self.linear.titles

    @property
    def n(self) -> int:
        return self.linear.n

    @property
    def cov(self) -> str:
        return self.linear.cov

    @property
    def coefficients(self) -> pl.DataFrame:
        return self.linear.coefficients

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    @property
    def estimates(self) -> Floats:
        return self.linear.estimates

    @property
    def std_errors(self) -> Floats:
        return self.linear.std_errors

    @property
    def covariance(self) -> Floats:
        return self.linear.covariance

    def term_dfs(self) -> Sequence[float | None]:
        return self.linear.term_dfs()

    def figures(self) -> Estimates:
        return self.linear.figures()

    def combinations(self, weights: Floats, constants: Floats) -> Combinations:
        return self.linear.combinations(weights, constants)

    def at_level(self, level: float) -> Self:
        linear = self.linear.at_level(level)
        return replace(self, request=self.request._replace(level=level), linear=linear)

    def shared_dict(self) -> dict[str, Any]:
        tally = self.linear.projection.tally
        return {
            "formula": self.formula,
            "where": self.design.where,
            "estimator": self.request.estimator.name,
            "response": self.design.response.label,
            "equation": plain_equation(fitted_equation(self)),
            "n": self.n,
            "n_read": tally.read,
            "n_dropped": tally.dropped,
            "sigma": finite(self.sigma),
            "level": self.level,
            "coefficients": rows_of(self.coefficients),
            "reading": list(map(str, self.linear.reading)),
        }


def fixed_part(model: object, analysis: Message) -> Fit:
    """What answers for the estimates of any model that has `Support.COMBINATIONS`."""
    model = require(model, analysis, Support.COMBINATIONS)
    return model.linear if isinstance(model, AroundFit) else require_fit(model, analysis)
