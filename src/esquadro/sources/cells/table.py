"""A grid of cells as a source of typed columns."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.parallel import ordered_map
from esquadro.questions import Question, UnclearError
from esquadro.sources.base import Batch, ColumnType, Decision, Source, Values, as_batches, as_series
from esquadro.sources.cells.column import BadCellError, CellColumn
from esquadro.sources.cells.gaps import UNCALCULATED
from esquadro.sources.cells.grid import CHUNKS_AT_ONCE, CellRows, Grid
from esquadro.sources.cells.kinds import learn_column
from esquadro.sources.cells.number_column import NumberColumn
from esquadro.sources.cells.surroundings import Body, LoneColumn
from esquadro.sources.cells.text_column import TextColumn, TypedColumn
from esquadro.sources.options import Settings


class CellTable(Source):
    """Only the columns asked about are examined, so a fault in another one stops nothing."""

    def __init__(self, grid: Grid, settings: Settings) -> None:
        self._body = Body(grid, settings)
        self.settings = settings
        self._positions = grid.outline.columns
        self.names = list(self._positions)
        self._columns: dict[str, CellColumn] = {}
        self._empty: set[str] = set()
        self._as_typed = set(map(self.finder.find, settings.text))
        self._as_numbers = set(map(self.finder.find, settings.number))
        self._texts = self._matching(settings.as_text)
        self._factors = self._matching(settings.factors)
        self.copy_as_typed(settings.copied)

    def type_of(self, name: str) -> ColumnType:
        return self._column(name).type

    def is_empty(self, name: str) -> bool:
        return self._column(name).name in self._empty

    def copy_as_typed(self, names: Sequence[str]) -> None:
        self._as_typed |= self._matching(names)
        self._body.copied |= {self._positions[name] for name in self._matching(names)}

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return as_batches(self._frames([self._column(name) for name in names]))

    def decisions(self, names: Sequence[str]) -> list[Decision]:
        columns = (self._columns[name] for name in names if name in self._columns)
        return [*self._body.decisions, *(d for column in columns for d in column.decisions())]

    def _matching(self, names: Sequence[str]) -> set[str]:
        return {match for name in names for match in self.finder.matches(name)}

    def _column(self, name: str) -> CellColumn:
        if name not in self._columns:
            self._columns[name] = self._learnt(name)
        return self._columns[name]

    def _learnt(self, name: str) -> CellColumn:
        body = self._body
        first = body.first_cells(name)
        if name in self._as_typed:
            return TypedColumn(name, body)
        if name in self._as_numbers:
            return NumberColumn(name, body, is_told=True)
        if first is None and name in self._texts:
            return TextColumn(name, body, pl.Series(dtype=pl.String), is_factor=True)
        if first is None:
            self._empty.add(name)
            return NumberColumn(name, body).of_gaps()
        chunk, sample = first
        try:
            if name in self._texts:
                return TextColumn(name, body, sample, is_factor=True)
            return learn_column(name, sample, body, name in self._factors)
        except BadCellError as bad:
            bad.line = chunk.line(bad.row)
            place = Message("line {line}", line=bad.line)
            raise _located(bad, body.label, place) from None

    def _frames(self, columns: list[CellColumn]) -> Iterator[tuple[pl.DataFrame, float]]:
        rows = 0
        try:
            work = partial(self._typed, columns)
            for frame, share in ordered_map(work, self._pending_chunks(), CHUNKS_AT_ONCE):
                yield frame, share
                rows += frame.height
            for column in columns:
                column.finish()
        except BadCellError as bad:
            row = rows + bad.row + 1
            place = Message("line {line} (row {row} of the data)", line=bad.line, row=row)
            raise _located(bad, self._body.label, place) from None

    def _pending_chunks(self) -> Iterator[Callable[[], CellRows]]:
        return self._body.pending_chunks()

    def _typed(
        self, columns: list[CellColumn], pending: Callable[[], CellRows]
    ) -> tuple[pl.DataFrame, float]:
        chunk = pending()
        placed = {self._positions[column.name]: column for column in columns}
        dtypes = {j: column.parser_dtype for j, column in placed.items()}
        gaps = {j: sorted(c.gaps_seen) for j, c in placed.items() if dtypes[j] != pl.String}
        commas = [j for j, c in placed.items() if c.decimal == "," and dtypes[j] == pl.Float64]
        found = chunk.parsed(dtypes, commas, gaps) or chunk.cells(list(placed))
        try:
            values = [
                (column.convert(found[j]) if found[j].dtype == pl.String else found[j]).alias(
                    column.name
                )
                for j, column in placed.items()
            ]
            for j, column in placed.items():
                _require_calculated(column, found[j])
        except BadCellError as bad:
            bad.line = chunk.line(bad.row)
            raise
        return pl.DataFrame(values), chunk.share


def _require_calculated(column: CellColumn, cells: pl.Series) -> None:
    if UNCALCULATED in column.gaps_seen:
        problem = Message(
            "It is a formula with no stored value. Open the workbook in Excel or LibreOffice, "
            "recalculate it and save it."
        )
        raise BadCellError(column.name, (cells == UNCALCULATED).arg_true()[0], "=...", problem)


def _located(bad: BadCellError, file: Message, place: Message) -> EsquadroError:
    unclear = Message(
        "In {file}, column {name} holds {value} on {place}. {problem}",
        file=file,
        name=quoted(bad.name),
        value=quoted(bad.value),
        place=place,
        problem=bad.problem,
    )
    if not bad.choices:
        return EsquadroError("{text}", text=unclear)
    return UnclearError(Question(unclear, bad.choices, file, bad.line or None, bad.name))


def number_parser(source: Source, name: str) -> Callable[[Values, int], pl.Series]:
    """For `num()`: turns batches of a text column, given the rows before each, into numbers."""
    table = LoneColumn(source, name)
    column = NumberColumn(name, table)

    def parse(values: Values, start: int) -> pl.Series:
        try:
            return column.convert(as_series(values).cast(pl.String))
        except BadCellError as bad:
            bad.choices = [c for c in bad.choices if not c.options.keys() & {"text", "number"}]
            place = Message("row {row}, which num() cannot read", row=start + bad.row + 1)
            raise _located(bad, table.label, place) from None

    return parse
