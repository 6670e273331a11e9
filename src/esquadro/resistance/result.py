"""The resistant fit."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Cell, Document, Facts, Note, Number, finite
from esquadro.document.spelling import plain_equation, plain_note
from esquadro.document.tables import rows_of
from esquadro.formula.layout import Layout
from esquadro.inference.combinations import Combinations
from esquadro.inference.estimates import Estimates
from esquadro.linear.fit import Fit
from esquadro.linear.notes import design_notes
from esquadro.linear.saving import VERSION, model_text
from esquadro.message import Message, row_list
from esquadro.models.describe import coefficient_table, fitted_equation, heading
from esquadro.models.model import Model
from esquadro.models.prediction import Predictor
from esquadro.models.request import Estimator, Request
from esquadro.models.support import Support
from esquadro.resistance.bisquare import FOR_EFFICIENCY, Bisquare
from esquadro.resistance.estimation import Outliers
from esquadro.rows.chunks import Chunk
from esquadro.sources import Source, reading_line

_MOST_NAMED = 20


@dataclass(frozen=True)
class Mm(Estimator):
    name = "mm"
    function = "resistant"
    excludes = ("cov",)

    def keywords(self) -> dict[str, Any]:
        return {"resistant": True}

    def python_arguments(self) -> list[str]:
        return []


@dataclass(frozen=True, eq=False, repr=False)
class Resistant(Model):
    """A fit by MM regression."""

    request: Request
    source: Source | None
    linear: Fit
    """The estimates and their covariance. Its sums of squares mean nothing."""
    scale: float
    """In working units."""
    set_aside: Outliers

    _PLUMBING = (*Model._PLUMBING, "linear", "scale", "set_aside")

    @property
    def layout(self) -> Layout:
        return self.linear.layout

    @property
    def kind(self) -> Message:
        return Message("resistant fits")

    @property
    def support(self) -> Collection[Support]:
        return (Support.COMBINATIONS,)

    @property
    def inputs(self) -> Sequence[Path]:
        return self.linear.inputs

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

    @property
    def sigma(self) -> float:
        """The resistant scale of the residuals."""
        return self.linear.projection.units.length(self.scale)

    @property
    def outliers(self) -> list[int]:
        """The numbers of the rows whose weight is 0, up to 100,000 of them."""
        return list(self.set_aside.rows)

    def term_dfs(self) -> Sequence[float | None]:
        return self.linear.term_dfs()

    def figures(self) -> Estimates:
        return self.linear.figures()

    def combinations(self, weights: Floats, constants: Floats) -> Combinations:
        return self.linear.combinations(weights, constants)

    def at_level(self, level: float) -> Self:
        linear = self.linear.at_level(level)
        return replace(self, request=self.request._replace(level=level), linear=linear)

    def residuals(self) -> pl.DataFrame:
        """For each row used: its number, observed, fitted and residual values, and its weight."""
        rows = self.linear.observations()

        def weights(chunks: Iterator[Chunk]) -> list[Floats]:
            return [Bisquare(c.residual / self.scale, FOR_EFFICIENCY).weight for c in chunks]

        weight = np.concatenate([part for parts in rows.map(weights) for part in parts])
        return rows.residuals().with_columns(weight=weight)

    def predictor(self) -> Predictor:
        return self.linear.predictor()._replace(sigma=self.sigma).without_smearing()

    def saved(self) -> str:
        rows, observations = self.set_aside
        own = {"scale": self.scale, "outliers": rows, "n_outliers": observations}
        return model_text(self.linear, version=VERSION, resistant=own)

    def to_dict(self) -> dict[str, Any]:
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
            "df_residual": self.linear.df_residual,
            "sigma": finite(self.sigma),
            "level": self.level,
            "coefficients": rows_of(self.coefficients),
            "outliers": self.outliers,
            "n_outliers": self.set_aside.observations,
            "notes": list(map(plain_note, self._notes())),
            "reading": list(map(str, self.linear.reading)),
        }

    def document(self) -> Document:
        facts: list[tuple[Message, Cell]] = [
            (Message("Observations"), self.n),
            (Message("Resistant scale"), Number(self.sigma)),
            (Message("Set aside"), self.set_aside.observations),
        ]
        reading = [Note(reading_line(self.linear.reading))] if self.linear.reading else []
        return [
            heading(Message("Resistant regression (MM)"), self),
            fitted_equation(self),
            coefficient_table(self),
            Facts(facts, Message("Measures of fit")),
            *reading,
            *self._notes(),
        ]

    def _notes(self) -> list[Note]:
        said = [self._about_outliers()]
        text = (
            "Rows count for less as their residuals grow. The estimates describe the bulk of the "
            "rows, which under skewed errors is not their mean. The errors take the rows to be "
            "independent."
        )
        said.append(Message(text))
        if self.linear.df_residual < max(40, 10 * self.linear.rank):
            said.append(
                Message(
                    "With so few rows for each estimate, these intervals tend to be too narrow."
                )
            )
        if np.isnan(self.std_errors[self.linear.projection.kept]).any():
            said.append(
                Message("Where a term has no error, too few of its rows were kept to give one.")
            )
        return [*map(Note, said), *design_notes(self.linear.projection)]

    def _about_outliers(self) -> Message:
        if not (rows := self.set_aside.rows):
            return Message("No row is far enough out to be set aside.")
        text = (
            "Rows set aside, for lying over {far:.1f} scales from the fit: {rows}. Check them for "
            "slips, or for another population."
        )
        return Message(text, far=FOR_EFFICIENCY, rows=row_list(rows, _MOST_NAMED))


def restored_resistant(linear: Fit, saved: dict[str, Any]) -> Resistant:
    if not (linear.robust and 0 < saved["scale"] < math.inf):
        raise ValueError(saved)
    outliers = Outliers(list(map(int, saved["outliers"])), int(saved["n_outliers"]))
    request = linear.request._replace(estimator=Mm())
    return Resistant(request, None, linear, float(saved["scale"]), outliers)
