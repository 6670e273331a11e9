"""Collinearity where columns outnumber rows: the effective rank, and groups that move together."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.document import Cell, Document, Facts, Illustrated, Note, Number, Table, headers
from esquadro.document.charts import Chart, Line, Mark, Rule
from esquadro.document.tables import rows_of, table_of
from esquadro.errors import EsquadroError
from esquadro.linear.wide import Wide
from esquadro.message import Message, joined
from esquadro.models.describe import heading
from esquadro.models.model import OfModel
from esquadro.validation.components import PrincipalAxes
from esquadro.validation.errors import whole_of
from esquadro.validation.reading import folds_of_model

TOGETHER = 0.9
"""The least size of a correlation with the first column of a group."""
_MOST_LEADERS = 5000
_PERCENTS = (90, 95, 99)
_MOST_SHOWN = 15


@dataclass(frozen=True, eq=False, repr=False)
class WideCollinearity(OfModel, Illustrated):
    fit: Wide
    eigenvalues: Floats
    """Of the correlation matrix, but for those of 0."""
    leaders: Integers
    """For each column, the first of its group; -1 if it is constant."""
    correlations: Floats
    """With that one."""

    _PLUMBING = (*OfModel._PLUMBING, "correlations", "leaders")

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    @property
    def effective_rank(self) -> float:
        """How many equal eigenvalues would have the entropy of these."""
        shares = self.eigenvalues / self.eigenvalues.sum()
        return math.exp(-shares @ np.log(shares))

    @cached_property
    def groups(self) -> pl.DataFrame:
        """A row for each column that moves with another, the largest groups first."""
        labels = pl.Series(self.fit.layout.slope_labels)
        table = table_of({"leader": self.leaders, "term": labels, "correlation": self.correlations})
        table = table.with_columns(size=pl.len().over("leader"))
        table = table.filter(pl.col("size") > 1, pl.col("leader") >= 0)
        table = table.sort("size", "leader", descending=[True, False], maintain_order=True)
        return table.select(pl.col("leader").rle_id().alias("group") + 1, "term", "correlation")

    @property
    def table(self) -> pl.DataFrame:
        return self.groups

    def _needed(self) -> dict[int, int]:
        explained = 100 * self.eigenvalues.cumsum() / self.eigenvalues.sum()
        return {percent: int(np.searchsorted(explained, percent)) + 1 for percent in _PERCENTS}

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.fit.formula,
            "n": self.fit.n,
            "columns": len(self.leaders),
            "rank": self.rank,
            "effective_rank": self.effective_rank,
            "components_for": {str(percent): count for percent, count in self._needed().items()},
            "eigenvalues": self.eigenvalues.tolist(),
            "groups": rows_of(self.groups),
            "notes": list(map(str, self._notes())),
        }

    def document(self) -> Document:
        return self._document(_MOST_SHOWN)

    def sheets(self) -> Document:
        rows: list[list[Cell]] = [
            [group, term, Number(r, decimals=4)] for group, term, r in self.groups.rows()
        ]
        whole = Table(headers("Group", "Term", "Correlation"), rows, caption=_GROUPS)
        return self.with_figures([*self.document(), whole])

    def _document(self, most: int) -> Document:
        facts: list[tuple[Message, Cell]] = [
            (Message("Observations"), self.fit.n),
            (Message("Columns"), len(self.leaders)),
            (Message("Rank"), self.rank),
            (Message("Effective rank"), Number(self.effective_rank, decimals=1)),
        ]
        needed = Message("Components for {percent}% of the variation")
        facts += [
            (needed.filled(percent=percent), count) for percent, count in self._needed().items()
        ]
        each = self.groups.group_by("group", maintain_order=True).agg(
            pl.len(), pl.col("correlation").abs().min(), pl.col("term").head(4)
        )
        rows: list[list[Cell]] = [
            [joined([*terms, "…"][: min(size, 5)]), size, Number(least, decimals=3)]
            for _, size, least, terms in each[:most].rows()
        ]
        table = Table(headers("Terms", "Size", "Least |r|"), rows, _GROUPS)
        title = heading(Message("Multicollinearity"), self.fit)
        return [title, Facts(facts), *([table] if rows else ()), *map(Note, self._notes())]

    def _notes(self) -> Iterator[Message]:
        yield self.fit.way_out
        yield Message(
            "The effective rank is how many independent columns of equal weight would hold as "
            "much. Columns that are unrelated give nearly the rank."
        )
        count = self.groups["group"].n_unique()
        yield (
            Message(
                "Groups whose columns correlate at {least} or more with their first: {count:,}, "
                "with {columns:,} columns in all. The data can hardly tell apart the effects "
                "within one.",
                least=Number(TOGETHER, trim=True),
                count=count,
                columns=self.groups.height,
            )
            if count
            else Message(
                "No column was found to correlate at {least} or more with another.",
                least=Number(TOGETHER, trim=True),
            )
        )
        if count > _MOST_SHOWN:
            yield Message(
                "These are the {shown} largest of {count:,}. A .csv or .xlsx file, by "
                "{option.output}, has all.",
                shown=_MOST_SHOWN,
                count=count,
            )
        if np.count_nonzero(self.leaders == np.arange(len(self.leaders))) > _MOST_LEADERS:
            text = (
                "Each column was compared with only the {most:,} groups before it, in the data's "
                "order."
            )
            yield Message(text, most=_MOST_LEADERS)
        if constant := np.count_nonzero(self.leaders < 0):
            yield Message("Constant columns: {count:,}.", count=constant)

    def charts(self) -> list[Chart]:
        explained = 100 * self.eigenvalues.cumsum() / self.eigenvalues.sum()
        marks: list[Mark] = [Line(np.arange(1.0, self.rank + 1), explained), Rule(95)]
        caption = Message(
            "A steep rise means that the columns tell much the same. The line is at 95%."
        )
        return [
            Chart(
                Message("Variation held by the first components"),
                caption,
                marks,
                Message("Components"),
                Message("Of predictors, %"),
            )
        ]


_GROUPS = Message("Columns that move together")


def wide_collinearity(fit: Wide) -> WideCollinearity:
    whole = whole_of(folds_of_model(fit, None, Message("This")))
    eigenvalues = PrincipalAxes(whole).eigenvalues
    if not len(eigenvalues):
        raise EsquadroError("The model has no predictor that varies.")
    leaders, correlations = map(np.concatenate, zip(*_grouped(whole.blocks()), strict=True))
    return WideCollinearity(fit, eigenvalues, leaders, correlations)


def _grouped(blocks: Iterable[Floats]) -> Iterator[tuple[Integers, Floats]]:
    """Each column of unit length joins the nearest earlier leader, or else leads a group."""
    known = np.zeros(0, np.int64)
    heads = None
    start = 0
    for block in blocks:
        rough = block.astype(np.float32)
        heads = rough[:0] if heads is None else heads
        places = start + np.arange(len(block))
        leaders = np.where(block.any(axis=1), places, -1)
        correlations = np.ones(len(block))
        if len(heads):
            nearest = np.abs(rough @ heads.T).argmax(axis=1)
            found = np.vecdot(block, heads[nearest])
            joins = np.abs(found) >= TOGETHER
            leaders[joins] = known[nearest[joins]]
            correlations[joins] = found[joins]
        within = block @ block.T
        are_near = np.triu(np.abs(within) >= TOGETHER, 1)
        for first in np.flatnonzero(are_near.any(axis=1)):
            if leaders[first] == places[first]:
                joins = are_near[first] & (leaders == places)
                leaders[joins] = places[first]
                correlations[joins] = within[first, joins]
        known = np.append(known, places[leaders == places])[-_MOST_LEADERS:]
        heads = np.vstack([heads, rough[leaders == places]])[-_MOST_LEADERS:]
        start += len(block)
        yield leaders, correlations.clip(-1, 1)
