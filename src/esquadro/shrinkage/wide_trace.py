"""The ridge trace of wide data, or of a model that keeps some terms unpenalised."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.document import Cell, Document, Illustrated, Number, Table, headers
from esquadro.document.charts import Chart, Line, Mark, Rule
from esquadro.document.tables import strict_lists, table_of
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.models.naming import Naming
from esquadro.regularised.charts import path_lines
from esquadro.shrinkage.spectral import WideProblem

_MOST_ROWS = 60
_MOST_LABELLED = 12


@dataclass(frozen=True, eq=False, repr=False)
class WideTrace(Illustrated):
    problem: WideProblem
    k: Floats
    chosen: float | None = None

    _PLUMBING = (*Illustrated._PLUMBING, "chosen", "problem")

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each k: effective_df, r2, press, and loo_rmse from that."""
        problem = self.problem
        rss = np.square(problem.lost_to_ridge(self.k)) @ np.square(problem.along) + problem.rss
        mean = problem.press(self.k) if problem.has_press else np.full(len(self.k), np.nan)
        return table_of(
            {
                "k": self.k,
                "effective_df": problem.kept_by_ridge(self.k).sum(axis=1),
                "r2": 1 - rss / (problem.whole.deviation**2 or math.nan),
                "press": mean * problem.folds.weights.sum(),
                "loo_rmse": np.sqrt(mean),
            }
        )

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each k and slope."""
        estimates, standardized = self._slopes
        terms = pl.Series(self._labels).gather(np.tile(np.arange(len(self._labels)), len(self.k)))
        figures = {"estimate": estimates.ravel(), "standardized": standardized.ravel()}
        return table_of({"k": self.k.repeat(len(self._labels)), "term": terms, **figures})

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    @property
    def inputs(self) -> Sequence[Path]:
        return self.problem.folds.subject.known.inputs

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        known = self.problem.folds.subject.known
        return Naming(known.layout.design, known.titles, labels).names(known.layout.columns, ())

    @cached_property
    def _labels(self) -> list[str]:
        return self.problem.folds.subject.known.layout.slope_labels

    @cached_property
    def _slopes(self) -> tuple[Floats, Floats]:
        whole = self.problem.whole
        if len(self.k) * whole.folds.width > limits.WIDE_CELLS // 10:
            raise EsquadroError("That is too many estimates. Trace fewer values of k.")
        _, coefficients, columns = whole.equations(self.problem.components.ridge(self.k))
        estimates = coefficients[:, np.argsort(columns)]
        return estimates, estimates * (whole.deviations / (whole.deviation or math.nan))

    def to_dict(self) -> dict[str, Any]:
        """Each list has an entry for each k; those of the coefficients are lists by slope."""
        summary = {column.name: strict_lists(column.to_numpy()) for column in self.summary}
        estimates, standardized = map(strict_lists, self._slopes)
        return {
            "terms": self._labels,
            **summary,
            "estimate": estimates,
            "standardized": standardized,
        }

    def document(self) -> Document:
        step = -(-len(self.k) // _MOST_ROWS)
        title = Message("Ridge trace" if step == 1 else "Ridge trace, one k in {step}", step=step)
        return [Table(*summary_cells(self.summary.gather_every(step)), title)]

    def charts(self) -> list[Chart]:
        (order,) = np.nonzero(self.k > 0)
        order = order[np.argsort(self.k[order])]
        if not len(order):
            raise EsquadroError(
                "This trace is drawn on a logarithmic scale. Give values of k above 0."
            )
        ks = self.k[order]
        marker = [Rule(self.chosen, Message("used"), vertical=True)] if self.chosen else []
        lines = path_lines(ks, self._slopes[1][order].T, self._labels, _MOST_LABELLED)
        charts = [
            Chart(
                Message("Ridge trace of the standardised estimates"),
                Message("Only the largest are drawn. Each shrinks to 0 as k grows."),
                [*lines, Rule(0), *marker],
                "k",
                Message("Standardised estimate"),
                log_x=True,
            )
        ]
        if self.problem.has_press:
            marks: list[Mark] = [Line(ks, self.summary["loo_rmse"].to_numpy()[order]), *marker]
            caption = Message("Where the curve is level, the choice matters little.")
            charts.append(Chart(LEFT_OUT, caption, marks, "k", Message("RMSE"), log_x=True))
        return charts


LEFT_OUT = Message("RMSE, leaving one out")


def summary_cells(summary: pl.DataFrame) -> tuple[list[Cell], list[list[Cell]]]:
    """The titles and the rows."""
    figures = summary.select("k", "effective_df", "r2", "loo_rmse").fill_null(math.nan)
    rows: list[list[Cell]] = [
        [Number(k, trim=True), Number(df, decimals=2), Number(r2, decimals=4), Number(error, 5)]
        for k, df, r2, error in figures.rows()
    ]
    return [*headers("k", "Eff. df", "R²"), LEFT_OUT], rows
