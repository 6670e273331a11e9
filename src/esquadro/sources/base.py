"""What every source of rows offers: names, types, and batches as often as they are asked for."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from esquadro.errors import EsquadroError
from esquadro.message import Message, joined, listed, quoted
from esquadro.sources.options import Settings

Value = TypeVar("Value")
Kind = Literal["number", "integer", "text", "date", "datetime", "time", "other"]
Values = pl.Series | NDArray[Any]
"""Arrays stay arrays: wrapping them would cost more than a small fit."""

# The exact pass relies on this ceiling to sum a batch within 64 bits.
MOST_BATCH_ROWS = 1 << 17
_FEWEST_BATCH_ROWS = 1 << 13
_BATCH_CELLS = 1 << 22
_LONG_BATCH_CELLS = 1 << 24
HELD_CELLS = 20_000_000


class ColumnType(NamedTuple):
    kind: Kind
    levels: tuple[str, ...] | None = None
    """The order of the levels, where the data declare one."""
    labels: tuple[tuple[str, str], ...] | None = None
    """Codes and their value labels, from Stata or SPSS."""
    first_year: int | None = None
    """Of dates typed with years of two digits: the earliest that these stand for."""
    is_percent: bool = False
    """Whether it was typed with % signs, and is read as fractions."""
    is_index: bool = False
    """Whether it is a level of a pandas index, which "." does not stand for."""
    is_ordered: bool = False
    """Whether < and > go by `levels`, and not by the alphabet."""
    zone: str | None = None
    """Of times that have one: its name, or an offset such as -0300. The values are in UTC."""


class Batch(NamedTuple):
    columns: Mapping[str, Values]
    start: int
    """The number of rows before this batch."""
    size: int
    share: float | None = None
    """How much of the source has been read with it, if that is known."""
    numbers: NDArray[Any] | None = None
    """The user's number for each row, where the rows have been sorted."""


class Decision(NamedTuple):
    """Something that was settled about how to read the data."""

    text: Message
    unusual: bool = True


def reading_line(decisions: Iterable[Message]) -> Message:
    return Message("Reading: {how}.", how=joined(decisions, "; "))


class Workers(Protocol):
    def reduce(
        self, work: Callable[["Source"], Value], merge: Callable[[Value, Value], Value]
    ) -> Value:
        """What `work` makes of each part of the rows, merged in their order."""

    def count(self) -> None:
        """Learn each part's rows, so that its batches know their places in the whole."""


class Source(ABC):
    """A table that can be read any number of times."""

    names: Sequence[str]
    paths: Sequence[Path] = ()
    settings = Settings()
    rows: int | None = None
    """Known only where the rows are already in memory."""
    table: Any = None
    """The user's own object, if the rows are not from files."""
    cluster: Workers | None = None
    """Where workers can read the rows, each its own parts."""

    @abstractmethod
    def type_of(self, name: str) -> ColumnType: ...

    @abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """The named columns, in order, at most MOST_BATCH_ROWS rows at a time."""

    def long_batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """The same rows in batches of millions, for work that costs much for each batch."""
        waiting: list[Batch] = []
        for batch in self.batches(names):
            waiting.append(batch)
            if (batch.start + batch.size - waiting[0].start) * len(names) >= _LONG_BATCH_CELLS:
                yield as_one_batch(waiting)
                waiting = []
        if waiting:
            yield as_one_batch(waiting)

    def is_empty(self, name: str) -> bool:
        """Whether the column is known to hold only gaps, so that its type says nothing."""
        return False

    def copy_as_typed(self, names: Sequence[str]) -> None:
        """Keep such columns of a text file as text, so that an identifier 007 stays so."""
        self.settings = self.settings._replace(copied=[*self.settings.copied, *names])

    def hold(self, names: Sequence[str]) -> None:
        """These columns will be read again and again, so keep them, if they are few enough."""
        return

    def title_of(self, name: str) -> str | None:
        """The variable's label, where the file has one."""
        return None

    def decisions(self, names: Sequence[str]) -> list[Decision]:
        """What was settled about the table and the named columns, once they have been read."""
        return []

    def unusual(self, names: Sequence[str]) -> list[Message]:
        return [text for text, unusual in self.decisions(names) if unusual]

    @cached_property
    def finder(self) -> "NameFinder":
        return NameFinder(self.names)


class NameFinder:
    """Finds a column by its name, or by the only one like it but for case, spaces or a first #."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self._names:
            groups.setdefault(fold(name), []).append(name)
        return groups

    def matches(self, typed: str) -> list[str]:
        return [typed] if typed in self._names else self._by_folded.get(fold(typed), [])

    def find(self, typed: str) -> str:
        matches = self.matches(typed := str(typed))
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise EsquadroError(
                "{name} could be any of the columns {matches}. Type it exactly.",
                name=quoted(typed),
                matches=listed(matches),
            )
        raise self._unknown(typed)

    def _unknown(self, typed: str) -> EsquadroError:
        from difflib import get_close_matches

        folded = fold(typed)
        near = get_close_matches(folded[:200], self._by_folded)
        near += [key for key in self._by_folded if key.startswith(folded) and key not in near]
        if near:
            return EsquadroError(
                "There is no column {name}. Did you mean {near}?",
                name=quoted(typed),
                near=listed((self._by_folded[key][0] for key in near), 4),
            )
        return EsquadroError(
            "There is no column {name}. The columns are {names}.",
            name=quoted(typed),
            names=listed(self._names, 20),
        )


def fold(name: str) -> str:
    return (
        " ".join(unicodedata.normalize("NFC", name).casefold().split()).removeprefix("#").lstrip()
    )


def require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) == len(names):
        return
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        if seen.setdefault(name, position) != position:
            raise EsquadroError(
                "Duplicate name: columns {first} and {second} are both called {name}. Rename one.",
                first=seen[name],
                second=position,
                name=quoted(name),
            )


def column_type(dtype: pl.DataType) -> ColumnType:
    if dtype.is_float() or dtype.is_decimal() or dtype == pl.Null:
        return ColumnType("number")
    if dtype.is_integer() or dtype == pl.Boolean:
        return ColumnType("integer")
    if isinstance(dtype, pl.Enum):
        return ColumnType("text", tuple(dtype.categories), is_ordered=True)
    if isinstance(dtype, pl.Datetime):
        return ColumnType("datetime", zone=dtype.time_zone)
    kinds: dict[Any, Kind] = {
        pl.String: "text",
        pl.Categorical: "text",
        pl.Date: "date",
        pl.Time: "time",
        pl.Duration: "time",
    }
    return ColumnType(kinds.get(dtype.base_type(), "other"))


def as_series(values: Values) -> pl.Series:
    return values if isinstance(values, pl.Series) else pl.Series(values)


def columns_of(frame: pl.DataFrame) -> dict[str, pl.Series]:
    return {column.name: harmless(column) for column in frame.get_columns()}


def harmless(column: pl.Series) -> pl.Series:
    """Polars takes some names, such as "^a$" and "*", for patterns, even on a lone Series."""
    return column.alias("") if column.name.startswith(("^", "*")) else column


def batch_rows(width: int) -> int:
    return min(max(_BATCH_CELLS // max(width, 1), _FEWEST_BATCH_ROWS), MOST_BATCH_ROWS)


def spans(rows: int, most: int) -> Iterator[tuple[int, int]]:
    """Starts and sizes that cover the rows evenly, so that no thread is left with a sliver."""
    count = -(-rows // most)
    if count > 1:
        count += count % 2
    size = -(-rows // max(count, 1))
    return ((start, min(size, rows - start)) for start in range(0, rows, max(size, 1)))


def as_one_batch(batches: Sequence[Batch]) -> Batch:
    first = batches[0]
    frames = (
        pl.DataFrame([as_series(own).alias(str(j)) for j, own in enumerate(batch.columns.values())])
        for batch in batches
    )
    frame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
    given = [batch.numbers for batch in batches if batch.numbers is not None]
    numbers = np.hstack(given) if given else None
    columns = dict(zip(first.columns, frame.get_columns(), strict=True))
    return Batch(columns, first.start, frame.height, batches[-1].share, numbers)


def as_batches(frames: Iterable[tuple[pl.DataFrame, float | None]]) -> Iterator[Batch]:
    """Number the rows of frames that come with the share of their source read so far."""
    start = 0
    for frame, share in frames:
        for offset, size in spans(frame.height, batch_rows(frame.width)):
            yield Batch(columns_of(frame.slice(offset, size)), start + offset, size, share)
        start += frame.height
