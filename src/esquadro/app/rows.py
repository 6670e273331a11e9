"""Rows as results: those of the data, and those predicted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from esquadro.document import Cell, Document, Heading, Note, Number, Result, Table
from esquadro.inspection import Reading, frames_of
from esquadro.message import Message
from esquadro.models.cautions import with_cautions
from esquadro.models.model import Model, OfModel
from esquadro.models.predictions import Predictions
from esquadro.sources import Source, reading_line
from esquadro.sources.shelf import Shelf
from esquadro.typography import Verbatim

_SHOWN_PREDICTIONS = 100
_SHOWN_COLUMNS = 60
_GAP = Message("(gap)")
_TITLES: dict[str, Cell] = {
    "row": Message("Row"),
    "predicted": Message("Predicted"),
    "std_error": Message("Std. error"),
    "lower": Message("Low"),
    "upper": Message("High"),
    "median": Message("Median"),
    "outside": Message("Outside the data"),
}


def table_of_rows(frame: pl.DataFrame, title: Message | None = None, digits: int = 12) -> Table:
    def cell(value: object) -> Cell:
        if isinstance(value, bool):
            return Message("yes" if value else "no")
        if isinstance(value, int | float):
            return Number(value, digits, trim=True)
        return _GAP if value is None else Verbatim(value)

    rows = [list(map(cell, row[: _SHOWN_COLUMNS + 1])) for row in frame.rows()]
    return Table(list(map(Verbatim, frame.columns[: _SHOWN_COLUMNS + 1])), rows, caption=title)


def rows_from(source: Source, first: int, count: int, names: Sequence[str] = ()) -> Table:
    """They are numbered from 1, as residuals are."""
    first = max(first, 1)
    parts = []
    start = 1
    for frame in frames_of(source, None, names or source.names[:_SHOWN_COLUMNS]):
        before = min(max(first - start, 0), frame.height)
        parts.append(frame.slice(before, max(first + count - max(start, first), 0)))
        start += frame.height
        if start >= first + count:
            break
    rows = [row for part in parts for row in table_of_rows(part).rows]
    numbered: list[list[Cell]] = [[number, *row] for number, row in enumerate(rows, start=first)]
    titles: list[Cell] = [Message("Row"), *map(Verbatim, names or source.names[:_SHOWN_COLUMNS])]
    return Table(titles, numbered, caption=Message("The rows, as they were read"))


@dataclass(frozen=True, eq=False, repr=False)
class DataView(Result):
    reading: Reading
    rows: Table

    @property
    def inputs(self) -> Sequence[Path]:
        return self.reading.inputs

    @property
    def table(self) -> pl.DataFrame:
        return self.reading.table

    def to_dict(self) -> dict[str, Any]:
        return self.reading.to_dict()

    def document(self) -> Document:
        title, *rest = self.reading.document()
        return [title, self.rows, *rest]


@dataclass(frozen=True, eq=False, repr=False)
class PredictedRows(OfModel):
    fit: Model
    new: Shelf
    interval: str | None
    copied: Sequence[str]
    options: dict[str, Any]

    def frames(self) -> Predictions:
        return self.fit.predictions(self.new, self.interval, self.copied, self.options)

    def to_dict(self) -> dict[str, Any]:
        return {"predictions": pl.concat(self.frames()).to_dicts()}

    def document(self) -> Document:
        predictions = self.frames()
        notes: list[Message] = []
        first = list(
            _first_rows(with_cautions(predictions, self.fit.design.response.label, notes.append))
        )
        if unusual := predictions.source.unusual(predictions.source.names):
            notes.append(reading_line(unusual))
        if sum(map(len, first)) == _SHOWN_PREDICTIONS:
            notes.append(
                Message(
                    "These are the first {count} rows. The CSV file has all.",
                    count=_SHOWN_PREDICTIONS,
                )
            )
        title = Message("Predictions for {name}", name=self.new.name)
        table = table_of_rows(pl.concat(first), title, 6)
        table = replace(table, headers=[_TITLES.get(str(own), own) for own in table.headers])
        return [Heading(title), table, *map(Note, notes)]


def _first_rows(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """It goes through them all, so that the cautions count them all."""
    room = _SHOWN_PREDICTIONS
    for frame in frames:
        if room:
            yield frame[:room]
        room = max(room - frame.height, 0)
