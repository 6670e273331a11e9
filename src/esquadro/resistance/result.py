"""The resistant fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Cell, Document, Facts, Illustrated, Note, Number
from esquadro.document.charts import Chart
from esquadro.document.spelling import plain_note
from esquadro.front_end import Option
from esquadro.linear.around import AroundFit
from esquadro.linear.estimators import RandomEffects
from esquadro.linear.fit import Fit
from esquadro.linear.notes import design_notes
from esquadro.linear.saving import VERSION, model_text
from esquadro.message import Message, row_list
from esquadro.models.describe import coefficient_chart, coefficient_table, fitted_equation, heading
from esquadro.models.prediction import Predictor
from esquadro.models.request import Estimator, do_not_go_together
from esquadro.resistance.bisquare import FOR_EFFICIENCY, Bisquare
from esquadro.resistance.estimation import Outliers
from esquadro.rows.chunks import Chunk
from esquadro.sources import reading_line

_MOST_NAMED = 20


@dataclass(frozen=True)
class Mm(Estimator):
    name = "mm"
    function = "resistant"
    excludes = ("cov",)

    @classmethod
    def in_place_of(cls, other: Estimator) -> "Mm":
        """Only least squares gives way: any other was asked for too."""
        asked = ["random"] if isinstance(other, RandomEffects) else list(other.keywords())
        if asked:
            raise do_not_go_together(Option("resistant"), Option(asked[0]))
        return cls()

    def keywords(self) -> dict[str, Any]:
        return {"resistant": True}

    def python_arguments(self) -> list[str]:
        return []


@dataclass(frozen=True, eq=False, repr=False)
class Resistant(AroundFit, Illustrated):
    """A fit by MM regression."""

    scale: float
    """In working units."""
    set_aside: Outliers

    _PLUMBING = (*AroundFit._PLUMBING, "scale", "set_aside")

    @property
    def kind(self) -> Message:
        return Message("resistant fits")

    @property
    def abbreviation(self) -> Message:
        return Message("MM")

    @property
    def sigma(self) -> float:
        """The resistant scale of the residuals."""
        return self.linear.projection.units.length(self.scale)

    @property
    def outliers(self) -> list[int]:
        """The numbers of the rows whose weight is 0, up to 100,000 of them."""
        return list(self.set_aside.rows)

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
        return self.shared_dict() | {
            "df_residual": self.linear.df_residual,
            "outliers": self.outliers,
            "n_outliers": self.set_aside.observations,
            "notes": list(map(plain_note, self._notes())),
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

    def pages(self) -> Document:
        return self.document()

    def charts(self) -> list[Chart]:
        return [coefficient_chart(self)]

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
