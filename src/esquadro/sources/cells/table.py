"""A grid of cells as a source of typed columns."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import quoted
from esquadro.parallel import ordered_map
from esquadro.sources.base import (
    Batch,
    ColumnType,
    Decision,
    Source,
    Values,
    as_batches,
    as_series,
    fold,
)
from esquadro.sources.cells.column import BadCellError, CellColumn
from esquadro.sources.cells.conventions import Stretches
from esquadro.sources.cells.grid import Chunk, Grid
from esquadro.sources.cells.numbers import gap_spellings, without_gaps
from esquadro.sources.options import Settings

# The parser has its own threads; more chunks in flight only fill the pauses between chunks.
_CHUNKS_AT_ONCE = 3


class CellTable(Source):
    """Only the columns asked about are examined, so a fault in another one stops nothing."""

    def __init__(self, grid: Grid, settings: Settings) -> None:
        self._grid, self.settings = grid, settings
        self._positions = grid.outline.columns
        self.names = list(self._positions)
        self._gaps = gap_spellings(settings.missing)
        self._columns: dict[str, CellColumn] = {}
        self._empty: set[str] = set()
        self._as_typed = {*map(self.finder.find, settings.text), *self._matching(settings.copied)}
        self._texts = self._as_typed | self._matching(settings.as_text)
        self._factors = self._matching(settings.factors)

    def type_of(self, name: str) -> ColumnType:
        return ColumnType(self._column(name).kind)

    def is_empty(self, name: str) -> bool:
        return self._column(name).name in self._empty

    def is_percent(self, name: str) -> bool:
        return self._column(name).is_percent

    def copy_as_typed(self, names: Sequence[str]) -> None:
        self._as_typed |= self._matching(names)
        self._texts |= self._as_typed

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return as_batches(self._frames([self._column(name) for name in names]))

    def decisions(self, names: Sequence[str]) -> list[Decision]:
        columns = (self._columns[name] for name in names if name in self._columns)
        return [*self._grid.decisions, *(d for column in columns for d in column.decisions())]

    def _matching(self, names: Sequence[str]) -> set[str]:
        return {match for name in names for match in self.finder.matches(name)}

    @cached_property
    def _sample(self) -> dict[int, pl.Series]:
        positions = list(self._positions.values())
        for chunk in self._grid.chunks():
            if len((cells := chunk.cells(positions))[positions[0]]):
                return cells
        raise EsquadroError("{file} has a header but no rows.", file=self._grid.label)

    def _column(self, name: str) -> CellColumn:
        if name not in self._columns:
            grid = self._grid
            column = CellColumn(
                name, self.settings, self._gaps, self._stretches, grid.implied_decimal
            )
            sample = self._first_cells(self._positions[name])
            if sample is None:
                self._empty.add(name)
            else:
                column.learn(sample, name in self._texts, name in self._factors)
                if column.kind == "text" and name not in self._as_typed:
                    column.unify(self.settings.spellings[fold(name)], sample)
            self._columns[name] = column
        return self._columns[name]

    def _first_cells(self, position: int) -> pl.Series | None:
        """The first stretch of a column that has more than gaps."""
        if without_gaps(self._sample[position], self._gaps).count():
            return self._sample[position]
        stretches = (chunk.cells([position])[position] for chunk in self._grid.chunks())
        return next((cells for cells in stretches if without_gaps(cells, self._gaps).count()), None)

    def _stretches(self, only_with_commas: bool) -> Stretches:
        for index, chunk in enumerate(self._grid.chunks()):
            if not index or not only_with_commas or chunk.may_hold_commas():
                cells = chunk.cells(list(self._positions.values()))
                yield {n: without_gaps(cells[j], self._gaps) for n, j in self._positions.items()}

    def _frames(self, columns: list[CellColumn]) -> Iterator[tuple[pl.DataFrame, float]]:
        rows = 0
        try:
            work = partial(self._typed, columns)
            for frame, share in ordered_map(work, self._grid.chunks(), _CHUNKS_AT_ONCE):
                yield frame, share
                rows += frame.height
            for column in columns:
                column.finish()
        except BadCellError as bad:
            raise EsquadroError(
                "In {file}, column {name} holds {value} on line {line} (row {row} of the data). "
                "{advice}",
                file=self._grid.label,
                name=quoted(bad.name),
                value=quoted(bad.value),
                line=bad.line,
                row=rows + bad.row + 1,
                advice=bad.advice,
            ) from None

    def _typed(self, columns: list[CellColumn], chunk: Chunk) -> tuple[pl.DataFrame, float]:
        placed = {self._positions[column.name]: column for column in columns}
        gaps = {gap for c in columns if c.parser_dtype != pl.String for gap in c.gaps_seen}
        dtypes = {j: column.parser_dtype for j, column in placed.items()}
        commas = [j for j, c in placed.items() if c.decimal == "," and dtypes[j] == pl.Float64]
        found = chunk.parsed(dtypes, commas, sorted(gaps)) or chunk.cells(list(placed))
        try:
            values = [
                (column.convert(found[j]) if found[j].dtype == pl.String else found[j]).alias(
                    column.name
                )
                for j, column in placed.items()
            ]
        except BadCellError as bad:
            bad.line = chunk.line(bad.row)
            raise
        return pl.DataFrame(values), chunk.share


def number_parser(source: Source, name: str) -> Callable[[Values, int], pl.Series]:
    """For `num()`: turns batches of a text column, given the rows before each, into numbers."""
    gaps = gap_spellings(source.settings.missing)

    def stretches(_: bool) -> Stretches:
        for batch in source.batches([name]):
            yield {name: without_gaps(as_series(batch.columns[name]).cast(pl.String), gaps)}

    column = CellColumn(name, source.settings, gaps, stretches)

    def parse(values: Values, start: int) -> pl.Series:
        try:
            return column.convert(as_series(values).cast(pl.String))
        except BadCellError as bad:
            raise EsquadroError(
                "num() cannot read {value}, on row {row} of column {name}, as a number like the "
                "others. Correct it; if it means a gap, give --missing {value}.",
                value=quoted(bad.value),
                row=start + bad.row + 1,
                name=quoted(name),
            ) from None

    return parse
