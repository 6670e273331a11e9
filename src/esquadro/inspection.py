"""The table as it was understood: each column's summary, and every decision taken."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.document import Cell, Document, Heading, Note, Number, Result, Table, finite, headers
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Binder
from esquadro.formula.inputs import keys_of, read_inputs
from esquadro.formula.selection import bind_condition, select
from esquadro.formula.syntax import text_constants
from esquadro.message import Message, quoted
from esquadro.progress import progress
from esquadro.sources import (
    Batch,
    ColumnType,
    ReadOptions,
    Source,
    as_series,
    in_one_kind,
    open_source,
    reading_line,
    stacked,
)

_TYPES = {
    "text": Message("text"),
    "date": Message("date"),
    "datetime": Message("datetime"),
    "time": Message("time"),
    "other": Message("other"),
}
_LEVELS_SHOWN = 8
_LEVELS_IN_DICT = 100


@dataclass
class ColumnTally:
    """One column's running summary."""

    count: int = 0
    gaps: int = 0
    mean: float = 0.0
    centred_norm: float = 0.0
    """The length of the values about their mean."""
    extremes: pl.Series | None = None
    levels: Counter[str] = field(default_factory=Counter)

    def add(self, values: pl.Series, kind: str) -> "ColumnTally":
        present = values.drop_nulls()
        more = ColumnTally(len(present), len(values) - len(present))
        if len(present) and kind == "text" and len(self.levels) <= limits.LEVELS:
            more.levels.update(dict(present.rename("level").value_counts().iter_rows()))
        elif len(present) and kind not in ("text", "other"):
            if kind in ("number", "integer"):
                present = present.cast(pl.Float64)
                more.mean, more.centred_norm = _mean_and_centred_norm(present.to_numpy())
            more.extremes = _ends(present)
        return self.merge(more)

    def merge(self, other: "ColumnTally") -> "ColumnTally":
        """In place."""
        share = other.count / (self.count + other.count or 1)
        step = other.mean - self.mean
        self.centred_norm = math.hypot(
            self.centred_norm, other.centred_norm, step * math.sqrt(self.count * share)
        )
        self.mean += step * share
        self.count = self.count + other.count
        self.gaps = self.gaps + other.gaps
        self.levels.update(other.levels)
        if ends := [own for own in (self.extremes, other.extremes) if own is not None]:
            self.extremes = _ends(pl.concat(in_one_kind(ends)))
        return self


def _ends(values: pl.Series) -> pl.Series:
    return values.gather([values.arg_min() or 0, values.arg_max() or 0])


def _mean_and_centred_norm(values: Any) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        unit = float(np.abs(values).max()) or 1.0  # Squares of 1e200 would overflow.
        unit = math.ldexp(0.5, math.frexp(unit)[1])
        scaled = values / unit
        return float(scaled.mean()) * unit, float(scaled.std()) * len(values) ** 0.5 * unit


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    type: str
    title: str | None
    count: int
    gaps: int
    mean: float
    sd: float
    minimum: Any
    maximum: Any
    levels: dict[str, int]
    """The count of each level of a text column. Counting stops past the limit on levels."""
    value_labels: dict[str, str]

    def to_dict(self) -> dict[str, Any]:
        is_text = self.type == "text"
        return {
            "name": self.name,
            "type": self.type,
            "label": self.title,
            "count": self.count,
            "missing": self.gaps,
            "mean": finite(self.mean),
            "sd": finite(self.sd),
            "min": _plain(self.minimum),
            "max": _plain(self.maximum),
            "n_levels": len(self.levels) if is_text and len(self.levels) <= limits.LEVELS else None,
            "levels": list(self.levels)[:_LEVELS_IN_DICT] if is_text else None,
            "value_labels": self.value_labels or None,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Reading(Result):
    """What `read` found. It holds no rows: `to_polars()` fetches them."""

    rows: int
    columns: Sequence[ColumnSummary]
    decisions: Sequence[Message]
    source: Source | None
    """None once pickled."""
    paths: Sequence[Path]
    where: str | None

    _PLUMBING = (*Result._PLUMBING, "paths", "source")

    @property
    def inputs(self) -> Sequence[Path]:
        return self.paths

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": None}

    @property
    def table(self) -> pl.DataFrame:
        keys = ("name", "type", "count", "gaps", "mean", "sd")
        return pl.DataFrame(
            {key: [getattr(c, key) for c in self.columns] for key in keys}
        ).fill_nan(None)

    def to_polars(self) -> pl.DataFrame:
        """The whole table, in memory."""
        if self.source is None:
            raise EsquadroError("A pickled summary holds no rows. Read the data again.")
        times = (column.name for column in self.columns if column.type == "time")
        return stacked(list(frames_of(self.source, self.where, self.source.names)), times)

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """Lets `esquadro.ols`, Polars, pandas and Arrow take this as a table."""
        return self.to_polars().__arrow_c_stream__(requested_schema)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "where": self.where,
            "columns": [column.to_dict() for column in self.columns],
            "decisions": [str(decision) for decision in self.decisions],
        }

    def document(self) -> Document:
        size = Message(
            "Rows: {rows:,}. Columns: {count:,}.", rows=self.rows, count=len(self.columns)
        )
        tables = (_number_table(self.columns), _other_table(self.columns))
        notes = [Note(reading_line([decision])) for decision in self.decisions]
        if self.where:
            notes.append(Note(Message("Only the rows where {where}.", where=self.where)))
        details = [Note(text) for column in self.columns for text in column_details(column)]
        return [Heading(size), *(table for table in tables if table.rows), *details, *notes]


def read(data: Any, *, where: str | None = None, **options: Unpack[ReadOptions]) -> Reading:
    """Read a table once, in constant memory, and say how it was understood.

    `data`, `where` and the options are those of `ols`.
    """
    source = open_source(data, options, mentioned=text_constants(where))
    types = {name: source.type_of(name) for name in source.names}
    tallies = {name: ColumnTally() for name in source.names}
    rows = 0
    for frame in frames_of(source, where, source.names):
        rows += frame.height
        for values in frame.get_columns():
            tallies[values.name].add(values.alias(""), types[values.name].kind)
    columns = [column_summary(n, types[n], source.title_of(n), tallies[n]) for n in source.names]
    return Reading(
        rows,
        columns,
        [text for text, _ in source.decisions(source.names)],
        source,
        source.paths,
        where,
    )


def frames_of(source: Source, where: str | None, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    binder = Binder(source.finder, source.type_of)
    condition = None if where is None else bind_condition(where, binder)
    keys = list(dict.fromkeys((*names, *keys_of([condition] if condition else []))))
    if not keys:
        raise EsquadroError("The data have no columns.")
    with progress(Message("Reading the rows")) as bar:
        for batch in read_inputs(source, keys):
            frame = pl.DataFrame([_uniform(source, name, batch) for name in names])
            chosen, _ = select(batch, condition, ())
            yield frame if chosen is None else frame[chosen]
            bar.reach(batch.share)


def _uniform(source: Source, name: str, batch: Batch) -> pl.Series:
    """Whichever way a batch was parsed, its numbers are floats and its gaps are null."""
    values = as_series(batch.columns[name])
    if source.type_of(name).kind == "number":
        values = values.cast(pl.Float64).fill_nan(None)
    return values.alias(name)


def column_summary(
    name: str, type_: ColumnType, title: str | None, tally: ColumnTally
) -> ColumnSummary:
    is_number = type_.kind in ("number", "integer")
    low, high = (None, None) if tally.extremes is None else tally.extremes.to_list()
    order = [level for level in type_.levels or sorted(tally.levels) if level in tally.levels]
    return ColumnSummary(
        name=name,
        type="number" if is_number else type_.kind,
        title=title,
        count=tally.count,
        gaps=tally.gaps,
        mean=tally.mean if is_number and tally.count else math.nan,
        sd=tally.centred_norm / math.sqrt(tally.count - 1)
        if is_number and tally.count > 1
        else math.nan,
        minimum=low,
        maximum=high,
        levels={level: tally.levels[level] for level in order},
        value_labels=dict(type_.labels or ()),
    )


def _plain(value: Any) -> float | str | None:
    if value is None or isinstance(value, float):
        return value and finite(value)
    return str(value)


def _number_table(columns: Sequence[ColumnSummary]) -> Table:
    titles = headers("Numbers", "Count", "Gaps", "Mean", "Std. dev.", "Minimum", "Maximum")
    rows: list[list[Cell]] = [
        [
            *(c.name, c.count, c.gaps, Number(c.mean), Number(c.sd, 5)),
            *(None if end is None else Number(end, 7, trim=True) for end in (c.minimum, c.maximum)),
        ]
        for c in columns
        if c.type == "number"
    ]
    return Table(titles, rows, caption=Message("The numeric columns"))


def _other_table(columns: Sequence[ColumnSummary]) -> Table:
    rows: list[list[Cell]] = [
        [c.name, _TYPES[c.type], c.count, c.gaps, _extent(c)] for c in columns if c.type != "number"
    ]
    return Table(
        headers("Others", "Type", "Count", "Gaps", "Extent"),
        rows,
        caption=Message("The other columns"),
    )


def _extent(column: ColumnSummary) -> Message | None:
    if column.minimum is not None:
        return Message(
            "{low} to {high}", low=str(column.minimum)[:19], high=str(column.maximum)[:19]
        )
    if len(column.levels) > limits.LEVELS:
        return Message("over {count:,} levels", count=limits.LEVELS)
    if len(column.levels) == 1:
        return Message("1 level")
    return Message("{count:,} levels", count=len(column.levels)) if column.levels else None


def column_details(column: ColumnSummary) -> Iterator[Message]:
    name = quoted(column.name)
    if column.title:
        yield Message("{name} is labelled {title}.", name=name, title=quoted(column.title))
    if 0 < len(column.levels) <= limits.LEVELS:
        levels = [
            str(Message("{name} {count:,}", name=quoted(level), count=count))
            for level, count in column.levels.items()
        ]
        yield Message("Rows by level of {name}: {levels}", name=name, levels=_first(levels))
    if column.value_labels:
        labels = [f"{code} = {quoted(label)}" for code, label in column.value_labels.items()]
        yield Message("Value labels of {name}: {labels}", name=name, labels=_first(labels))


def _first(items: Sequence[str]) -> str:
    return ", ".join(items[:_LEVELS_SHOWN]) + (", ..." if items[_LEVELS_SHOWN:] else ".")
