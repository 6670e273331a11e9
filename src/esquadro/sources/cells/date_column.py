"""Columns of dates, times and months."""

from collections.abc import Iterable

import polars as pl

from esquadro.message import Message, quoted
from esquadro.questions import Choice, UnclearError
from esquadro.sources.base import ColumnType, Kind, fold
from esquadro.sources.cells.centuries import USUAL_FIRST_YEAR, are_recent, centred, in_century, runs
from esquadro.sources.cells.column import BadCellError, CellColumn, Surroundings
from esquadro.sources.cells.conventions import order_shown
from esquadro.sources.cells.dates import parse_dates, parse_times, short_years, survey_dates
from esquadro.sources.cells.months import parse_months
from esquadro.sources.times import Clock


class _Calendar(CellColumn):
    def _checked(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        if (row := self._first_unread(cells, values)) is None:
            return values
        problem = Message(
            "It is not a valid {kind} like the others in the column. Correct it, if it is a slip.",
            kind=self.type.kind,
        )
        choices = [*self._as_gap(cells[row]), self._as_text()]
        raise BadCellError(self.name, row, cells[row], problem, choices)


class MonthColumn(_Calendar):
    @property
    def type(self) -> ColumnType:
        return ColumnType("date")

    def convert(self, typed: pl.Series) -> pl.Series:
        self._remark(Message("months or quarters in {name}", name=quoted(self.name)))
        cells = self._cleaned(typed)
        return self._checked(cells, parse_months(cells))


class DateColumn(_Calendar):
    def __init__(
        self, name: str, table: Surroundings, kind: Kind, sample: pl.Series, is_factor: bool
    ) -> None:
        super().__init__(name, table)
        self._kind = kind
        self._clock = Clock(name, is_factor)
        self._order = self._settings.dates if self._settings.dates != "ym" else None
        self._first_year: int | None = None
        self._years: set[int] = set()
        if kind != "time":
            self._settle_century(sample)

    @property
    def type(self) -> ColumnType:
        return ColumnType(self._kind, first_year=self._first_year)

    def convert(self, typed: pl.Series) -> pl.Series:
        cells = self._cleaned(typed)
        if self._kind == "time":
            return self._clock.times(self._checked(cells, parse_times(cells)))
        with self._lock:
            self._settle_order(cells)
            self._settle_century(cells)
        values = parse_dates(cells, self._kind, self._order or "dmy", self._first_year or 0)
        if self._first_year:
            with self._lock:
                self._years |= set((values.unique().drop_nulls().dt.year() % 100).unique())
        return self._checked(cells, values)

    def _settle_order(self, cells: pl.Series) -> None:
        if self._order is None:
            _, self._order, ambiguous = survey_dates(cells)
            if self._order is None and ambiguous:
                shown = self._known("dates") or order_shown(self.name, self._table.stretches(False))
                self._order = shown or self._shared("dates", None) or self._ask_order(ambiguous)
            self._shared("dates", self._order)
        if self._order:
            text = (
                "the day first in {name}" if self._order == "dmy" else "the month first in {name}"
            )
            self._remark(Message(text, name=quoted(self.name)))

    def _ask_order(self, example: str) -> str:
        unclear = Message(
            "In {file}, column {name} is ambiguous: the date {example} could have the day or the "
            "month first, and nothing else in the data settles it.",
            example=quoted(example),
        )
        raise self._ask(
            unclear,
            Choice(Message("the day is first"), {"dates": "dmy"}),
            Choice(Message("the month is first"), {"dates": "mdy"}),
        )

    def finish(self) -> None:
        """The century was chosen from the first rows, or from an earlier file."""
        if self._first_year is None or (earlier := self._shared("years", None)) is None:
            return
        years = self._years | set(map(int, earlier.split()))
        self._settings.conventions[fold(self.name), "years"] = " ".join(map(str, years))
        readings = runs(years)
        placed = [in_century(year, self._first_year) for year in years]
        if readings != [(min(placed), max(placed))]:
            raise self._ask_century(dict.fromkeys([*readings, (min(placed), max(placed))]))

    def _settle_century(self, cells: pl.Series) -> None:
        if self._first_year or not (years := short_years(cells)):
            return
        told = self._settings.first_year or self._shared("first_year", None)
        self._first_year = int(told) if told else self._century_of(years)
        self._shared("first_year", str(self._first_year))
        span = {"first": str(self._first_year), "last": str(self._first_year + 99)}
        text = "years of two digits as {first} to {last} in {name}"
        self._remark(Message(text, name=quoted(self.name), **span))

    def _century_of(self, years: set[int]) -> int:
        self._shared("years", " ".join(map(str, years)))
        if are_recent(years):
            return USUAL_FIRST_YEAR
        readings = runs(years.union(*map(short_years, self._table.cells_of(self.name))))
        if len(readings) > 1:
            raise self._ask_century(readings)
        return centred(readings[0])

    def _ask_century(self, readings: Iterable[tuple[int, int]]) -> UnclearError:
        unclear = Message(
            "In {file}, the years of column {name} have two digits, and no break shows where "
            "their century begins."
        )
        choices = (
            Choice(
                Message("they run from {first} to {last}", first=str(first), last=str(last)),
                {"first_year": first},
            )
            for first, last in readings
        )
        return self._ask(unclear, *choices)
