"""Partial least squares."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.document import Block, Cell, Number, Table, headers
from esquadro.document.charts import Chart, Intervals, Line, Mark, Rule
from esquadro.document.tables import rows_of, table_of
from esquadro.linear.restoring import saved_floats
from esquadro.message import Message
from esquadro.models.subject import Subject
from esquadro.regularised.charts import error_chart
from esquadro.regularised.latent import latent_of
from esquadro.regularised.model import Regularised
from esquadro.regularised.settings import NO_TESTS, about_rule, place_by, too_many_components
from esquadro.regularised.solved import SolvedEquation, solved_of
from esquadro.validation.errors import Validation, validated, whole_of
from esquadro.validation.folds import Folds
from esquadro.validation.training import Solutions, Training

FIRST_TRIED = 20
_MOST_NAMED = 30
_MOST_LOADINGS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Pls(Regularised):
    components: int
    rule: str | None
    """min or 1se, unless their number was given."""
    weights: Floats
    """A row for each component used, and a column for each slope."""
    x_loadings: Floats
    x_shares: Floats
    """Of the predictors' variation, for each component tried."""
    y_shares: Floats

    key = "pls"
    _PLUMBING = (*Regularised._PLUMBING, "weights", "x_loadings", "x_shares", "y_shares")

    @property
    def abbreviation(self) -> Message:
        return Message("PLS")

    @cached_property
    def importance(self) -> Floats:
        """Wold's VIP, for each slope. Their squares average 1; a kept term has none."""
        shares = self.y_shares[: self.components]
        count = self.weights.shape[1] - len({*self.solved.kept, *self.solved.constant})
        importance: Floats = np.sqrt(
            count * (shares @ np.square(self.weights)) / (shares.sum() or np.nan)
        )
        importance[list(self.solved.kept)] = np.nan
        return importance

    @cached_property
    def loadings(self) -> pl.DataFrame:
        """A row for each component and slope: its `weight` and its `loading`."""
        labels = self.layout.slope_labels
        numbers = np.arange(1, self.components + 1).repeat(len(labels))
        figures = {"weight": self.weights.ravel(), "loading": self.x_loadings.ravel()}
        return table_of(
            {
                "component": numbers,
                "term": pl.Series(labels * self.components, dtype=pl.String),
                **figures,
            }
        )

    @cached_property
    def path(self) -> pl.DataFrame:
        """A row for each number of components from 0: its errors, and the shares explained."""
        unknown = np.full(len(self.y_shares) + 1, np.nan)
        validation = self.validation
        return table_of(
            {
                "components": np.arange(len(unknown)),
                "cv_error": validation.mean if validation else unknown,
                "cv_std_error": validation.std_error if validation else unknown,
                "x_explained": np.append(0.0, self.x_shares.cumsum()),
                "y_explained": np.append(0.0, self.y_shares.cumsum()),
            }
        )

    def charts(self) -> list[Chart]:
        charts = []
        if self.validation:
            x = np.arange(len(self.y_shares) + 1.0)
            charts.append(
                error_chart(self.validation, x, Message("Components"), self.components, log_x=False)
            )
        return [
            *charts,
            *([self._importance_chart(), self._loading_chart()] if self.components else ()),
        ]

    def _importance_chart(self) -> Chart:
        order = np.argsort(np.nan_to_num(self.importance), kind="stable")[-_MOST_NAMED:]
        values = self.importance[order]
        labels = [self.layout.slopes[j].label for j in order]
        marks: list[Mark] = [Intervals(values, 0 * values, values, labels), Rule(1, vertical=True)]
        caption = Message(
            "Above 1, a term weighs more than the average in the components. It is no test."
        )
        return Chart(Message("Importance of the terms"), caption, marks, Message("VIP"))

    def _loading_chart(self) -> Chart:
        labels = self.layout.slope_labels
        is_named = len(labels) <= _MOST_NAMED
        x = np.arange(len(labels), dtype=np.float64) + (not is_named)
        lines: list[Mark] = [
            Line(x, own, Message("Component {number}", number=number))
            for number, own in enumerate(self.x_loadings[:_MOST_LOADINGS], start=1)
        ]
        caption = Message("Terms with large loadings of one sign move together in that component.")
        x_label = "" if is_named else Message("Column, in order")
        return Chart(
            Message("Loadings"),
            caption,
            [*lines, Rule(0)],
            x_label,
            Message("Loading"),
            x_names=labels if is_named else (),
        )

    def _place(self) -> int:
        return self.components

    def _title(self) -> Message:
        return Message("Partial least squares")

    def _facts(self) -> list[tuple[Message, Cell]]:
        return [(Message("Components"), self.components)]

    def _own_columns(self) -> dict[str, Floats]:
        return {"vip": self._by_term(self.importance)}

    def _own_headers(self) -> dict[str, Message]:
        return {"vip": Message("VIP")}

    def _own_blocks(self, most: int) -> Iterator[Block]:
        rows: list[list[Cell]] = [
            [
                count,
                Number(error, 5),
                Number(spread, 3),
                *(Number(100 * s, decimals=2) for s in shares),
            ]
            for count, error, spread, *shares in self.path[: max(most, self.components + 2)]
            .with_columns(pl.col(pl.Float64).fill_null(np.nan))
            .rows()
        ]
        titles = headers(
            "Components", "Mean squared error", "Std. error", "Of predictors, %", "Of response, %"
        )
        yield Table(titles, rows, caption=Message("Errors, and the variation explained"))
        if self.components and len(self.layout.slopes) <= most:
            shown = self.x_loadings[: 2 * _MOST_LOADINGS]
            rows = [
                [column.label, *(Number(value, decimals=4) for value in own)]
                for column, own in zip(self.layout.slopes, shown.T.tolist(), strict=True)
            ]
            yield Table([Message("Term"), *range(1, len(shown) + 1)], rows, Message("Loadings"))

    def _own_figures(self) -> dict[str, Any]:
        tables = {"path": rows_of(self.path), "loadings": rows_of(self.loadings)}
        return {"components": self.components, "rule": self.rule, **tables}

    def _own_notes(self) -> Iterator[Message]:
        if self.rule:
            yield about_rule(self.rule)
        if self.validation and self.validation.best == 0:
            yield Message("No number of components predicts better than none at all.")
        yield NO_TESTS

    def _saved(self) -> dict[str, Any]:
        return {
            "components": self.components,
            "rule": self.rule,
            "weights": self.weights,
            "loadings": self.x_loadings,
            "x_shares": self.x_shares,
            "y_shares": self.y_shares,
        }


def restored_pls(
    subject: Subject, solved: SolvedEquation, validation: Validation | None, saved: dict[str, Any]
) -> Pls:
    tried = validation.errors.shape[1] - 1 if validation else len(saved["y_shares"])
    count = range(tried + 1)[saved["components"]]
    matrices = (
        saved_floats(saved[key], count, len(subject.known.layout.slopes))
        for key in ("weights", "loadings")
    )
    shares = (saved_floats(saved[key], tried) for key in ("x_shares", "y_shares"))
    return Pls(
        subject, solved, validation, count, saved["rule"] and str(saved["rule"]), *matrices, *shares
    )


def pls_solutions(count: int, training: Training) -> Solutions:
    return latent_of(training, count).solutions(count)


def fit_pls(folds: Folds, kept: Integers, components: int | str) -> Pls:
    """It tries twice as many for as long as the best is near the last tried."""
    whole = whole_of(folds, kept)
    most = min(len(whole.free), folds.tally.used - folds.is_centred)
    if isinstance(components, int) and components > most:
        raise too_many_components(components, most)
    count = components if isinstance(components, int) else min(FIRST_TRIED, most)
    validation = None
    while isinstance(components, str) or len(folds) > 1:
        validation = validated(whole, partial(pls_solutions, count))
        if isinstance(components, int) or validation.best < count - 1 or count == most:
            break
        count = min(2 * count, most)
    latent = latent_of(whole, count)
    chosen = count
    if validation and isinstance(components, str):
        chosen = max(place_by(components, validation), 1)
    products = latent.scores @ whole.columns.T

    def by_slope(matrix: Floats) -> Floats:
        """Past the last component that the data have, the rest are 0."""
        full = np.zeros((chosen, folds.width))
        full[: len(matrix[:chosen]), whole.free] = matrix[:chosen]
        return full

    def shares(sums: Floats, total: float) -> Floats:
        return np.pad(sums / (total or 1.0), (0, count - len(sums)))

    solutions = latent.solutions(count)
    return Pls(
        subject=folds.subject,
        solved=solved_of(whole, solutions._replace(slopes=solutions.slopes[[chosen]])),
        validation=validation,
        components=chosen,
        rule=components if isinstance(components, str) else None,
        weights=by_slope(latent.weights),
        x_loadings=by_slope(products / latent.lengths[:, None]),
        x_shares=shares(
            np.vecdot(products, products), float(np.vdot(whole.columns, whole.columns))
        ),
        y_shares=shares(np.square(latent.along), float(whole.target @ whole.target)),
    )
