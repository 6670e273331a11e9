"""The fits of many groups, as two tidy tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from esquadro.document import (
    Block,
    Cell,
    Document,
    Heading,
    Note,
    Number,
    PValue,
    Result,
    Table,
    headers,
)
from esquadro.document.tables import rows_of
from esquadro.errors import AbsentError
from esquadro.formula.design import Design
from esquadro.formula.layout import Column
from esquadro.formula.selection import Tally
from esquadro.inference.estimates import Estimates
from esquadro.linear.fit import Fit
from esquadro.linear.notes import row_notes
from esquadro.message import Message, listed
from esquadro.models.describe import term_cell
from esquadro.models.naming import Naming
from esquadro.sources import reading_line

_MOST_SHOWN = 60
_STATUSES = {
    "ok": Message("ok"),
    "aliased": Message("aliased terms"),
    "saturated": Message("too few rows"),
    "perfect": Message("perfect fit"),
    "no_rows": Message("no rows"),
    "failed": Message("failed"),
}


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Result):
    design: Design
    by: Sequence[str]
    figures: pl.DataFrame
    reasons: Mapping[int, Message]
    """By row of `figures`. They stay messages, to be shown in the language of the moment."""
    coefficients: pl.DataFrame
    """A row for each group and term."""
    tally: Tally
    reading: Sequence[Message]
    paths: Sequence[Path]
    keys: pl.DataFrame
    """The values of `by`, for each row of `figures`."""
    titles: Mapping[str, str]
    columns: Sequence[Column]
    """Those of any group's fit."""

    _PLUMBING = (
        *Result._PLUMBING,
        "columns",
        "design",
        "figures",
        "keys",
        "titles",
        "paths",
        "reading",
        "reasons",
        "tally",
    )

    if not TYPE_CHECKING:  # Or no misspelt name would be an error of type.

        def __getattr__(self, name: str) -> object:
            if name.startswith("_") or hasattr(GroupFits, name) or not hasattr(Fit, name):
                return object.__getattribute__(self, name)
            raise AbsentError(
                "Fits by group are two tables, summary and coefficients, with no {name}. Fit one "
                "group alone, with {option.where}.",
                name=name,
            )

    @property
    def summary(self) -> pl.DataFrame:
        """A row for each group: its status, with the reason if it failed, and its fit's figures."""
        if not self.reasons:
            return self.figures
        texts = list(map(str, self.reasons.values()))
        reasons = self.figures["reason"].clone().scatter(list(self.reasons), texts)
        return self.figures.with_columns(reasons)

    @property
    def inputs(self) -> Sequence[Path]:
        return self.paths

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        return Naming(self.design, self.titles, labels).names(self.columns, ())

    def to_dict(self) -> dict[str, Any]:
        groups: dict[Any, Any] = {
            row["group"]: row | {"coefficients": []} for row in rows_of(self.summary)
        }
        for row in rows_of(self.coefficients.select("group", "term", *Estimates._fields, "df")):
            groups[row.pop("group")]["coefficients"].append(row)
        notes = [str(text) for text in row_notes(self.design, self.tally)]
        return {
            "formula": self.design.formula,
            "by": list(self.by),
            "groups": list(groups.values()),
            "notes": notes,
        }

    def document(self) -> Document:
        return self._document(
            max(_MOST_SHOWN * self.figures.height // max(self.coefficients.height, 1), 1)
        )

    def pages(self) -> Document:
        return self._document(self.figures.height)

    def _document(self, count: int) -> Document:
        title = Message(
            "Least squares by {by}: {formula}", by=listed(self.by), formula=self.design.formula
        )
        nan = pl.col(pl.Float64).exclude("group").fill_null(math.nan)
        shown = self.figures[:count].with_columns(nan)
        groups: list[list[Cell]] = [
            [
                str(group),
                _STATUSES[status],
                n,
                Number(sigma),
                Number(r2, decimals=4),
                PValue(p_value),
            ]
            for group, status, n, sigma, r2, p_value in shown.select(
                "group", "status", "n", "sigma", "r2", "f_p_value"
            ).rows()
        ]
        own = self.coefficients.filter(
            pl.col("group").is_in(shown["group"].implode())
        ).with_columns(nan)
        terms: list[list[Cell]] = [
            [
                str(group),
                term_cell(term),
                Number(estimate),
                Number(error, 5),
                Number(t, decimals=2),
                PValue(p),
            ]
            for group, term, estimate, error, t, p in own.select(
                "group", "term", "estimate", "std_error", "t", "p_value"
            ).rows()
        ]
        blocks: list[Block] = [
            Heading(title),
            Table(
                headers("Group", "Status", "n", "s", "R²", "p-value of F"),
                groups,
                caption=Message("Measures of fit"),
            ),
            Table(
                headers("Group", "Term", "Estimate", "Std. error", "t", "p-value"),
                terms,
                caption=Message("Estimates of the coefficients"),
            ),
        ]
        return [*blocks, *map(Note, self._notes(count))]

    def _notes(self, shown: int) -> list[Message]:
        notes = [reading_line(self.reading)] if self.reading else []
        notes += row_notes(self.design, self.tally)
        summary = self.summary
        for status, title in _STATUSES.items():
            if status != "ok" and (own := summary.filter(status=status)).height:
                text = Message(
                    'Groups with the status "{status}": {count:,} ({names}). {reason}',
                    status=title,
                    count=own.height,
                    names=listed(own["group"], 5),
                    reason=own["reason"][0] or "",
                )
                notes.append(text)
        if shown < self.figures.height:
            text = Message(
                "These are {shown} of {count:,} groups; {option.output} and {option.json} have "
                "all.",
                shown=shown,
                count=self.figures.height,
            )
            notes.append(text)
        return notes
