"""A table's rows without their summaries, and the evidence that its columns draw from them."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from operator import call

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.sources.base import Decision, Source, as_series
from esquadro.sources.cells.column import Stretches
from esquadro.sources.cells.gaps import (
    DASHES,
    UNCALCULATED,
    WORDS_LIKE_GAPS,
    as_typed,
    gap_spellings,
    spelt_gaps,
    without_gaps,
)
from esquadro.sources.cells.grid import CellChunk, CellRows, Grid
from esquadro.sources.cells.legend import Dash, Legend, read_legend
from esquadro.sources.cells.numbers import survey
from esquadro.sources.options import Settings
from esquadro.sources.summaries.audit import Audit
from esquadro.sources.summaries.row_totals import totals_count_dashes
from esquadro.sources.summaries.trimming import Blanked, Trimmed


class Body:
    """The `Surroundings` of the columns of a grid."""

    def __init__(self, grid: Grid, settings: Settings) -> None:
        self._grid = grid
        self.settings = settings
        self.label = grid.label
        self.implied_decimal = grid.implied_decimal
        self.quotes_numbers = grid.quotes_numbers
        self._positions = grid.outline.columns
        self._gaps = gap_spellings(settings.missing)
        self._audit = Audit(grid, settings)
        self.copied: set[int] = set()
        """The positions of the columns that a prediction copies."""

    @property
    def decisions(self) -> list[Decision]:
        return [*self._grid.decisions, *self._audit.decisions]

    def chunks(self) -> Iterator[CellRows]:
        return map(call, self.pending_chunks())

    def pending_chunks(self) -> Iterator[Callable[[], CellRows]]:
        """Each looks for its summaries when it is called, which may be in another thread."""
        for index, chunk in enumerate(self._grid.chunks()):
            yield partial(self._without_summaries, index, chunk)

    def may_hold_summaries(self, index: int, chunk: CellChunk) -> bool:
        """For a chunk that is read apart from the others."""
        return self._audit.has_doubts(index, chunk)

    def _without_summaries(self, index: int, chunk: CellChunk) -> CellRows:
        if not (summaries := self._audit.leaving(index, chunk)):
            return chunk
        if self.settings.every_row:
            return Blanked(chunk, summaries, self.copied)
        return Trimmed(chunk, summaries)

    def first_cells(self, name: str) -> tuple[CellRows, pl.Series] | None:
        """The first stretch of a column that has more than gaps."""
        position = self._positions[name]
        chunk, sample = self._sample
        if self._has_content(sample[position]):
            return chunk, sample[position]
        stretches = ((chunk, chunk.cells([position])[position]) for chunk in self.chunks())
        return next((one for one in stretches if self._has_content(one[1])), None)

    def stretches(self, only_with_commas: bool) -> Stretches:
        for index, chunk in enumerate(self.chunks()):
            if not index or not only_with_commas or chunk.may_hold_commas():
                cells = chunk.cells(list(self._positions.values()))
                yield {n: without_gaps(cells[j], self._gaps) for n, j in self._positions.items()}

    def cells_of(self, name: str) -> Iterator[pl.Series]:
        position = self._positions[name]
        for chunk in self.chunks():
            yield without_gaps(chunk.cells([position])[position].unique(), self._gaps)

    def legend(self) -> Legend:
        return self._legend

    def dash(self) -> Dash | None:
        return self._dash

    def gaps_among_numbers(self) -> set[str]:
        return self._gaps_among_numbers

    def gaps_in_use(self) -> list[str]:
        if self.settings.missing is not None:
            return list(self.settings.missing)
        spelt = self._gaps_among_numbers | {*self._grid.outline.shape.gaps_in_use()}
        return sorted(set(map(as_typed, spelt)) - {*DASHES, UNCALCULATED})

    @cached_property
    def _sample(self) -> tuple[CellRows, dict[int, pl.Series]]:
        positions = list(self._positions.values())
        for chunk in self.chunks():
            if len((cells := chunk.cells(positions))[positions[0]]):
                return chunk, cells
        raise EsquadroError("{file} has a header but no rows.", file=self.label)

    @cached_property
    def _legend(self) -> Legend:
        deque(self.chunks(), maxlen=0)  # The notes and any totals are at the end.
        return read_legend([*self._grid.outline.above, *self._grid.ending.notes])

    @cached_property
    def _dash(self) -> Dash | None:
        if proved := self._legend.dash or self._audit.dash:
            return proved
        figures = set(self._grid.outline.shape.figures)
        # A column may be all dashes.
        columns = {
            name: cells
            for name, j in self._positions.items()
            if not self._has_content(cells := self._sample[1][j]) or j in figures
        }
        return "adds_nothing" if totals_count_dashes(columns, self.settings) else None

    def _has_content(self, cells: pl.Series) -> bool:
        # The first cell usually tells, which spares a wide file a query for each column.
        first = cells[0] if len(cells) and self.settings.missing is None else None
        if (first and first[-1].isdigit()) or without_gaps(cells, self._gaps).count():
            return True
        return self.settings.missing is None and cells.is_in(WORDS_LIKE_GAPS).any()

    @cached_property
    def _gaps_among_numbers(self) -> set[str]:
        found = set[str]()
        for position in set(self._grid.outline.shape.figures) & self._sample[1].keys():
            cells = without_gaps(typed := self._sample[1][position], self._gaps)
            if (spelt := spelt_gaps(typed, cells)) and survey(cells).numeric:
                found |= spelt
        return found


class LoneColumn:
    """The `Surroundings` of text that `num()` reads, in a table of any kind."""

    implied_decimal: str | None = None
    quotes_numbers = False

    def __init__(self, source: Source, name: str) -> None:
        self._source = source
        self._name = name
        self.settings = source.settings
        self.label = Message("the data")

    def stretches(self, only_with_commas: bool) -> Stretches:
        return ({self._name: cells} for cells in self.cells_of(self._name))

    def cells_of(self, name: str) -> Iterator[pl.Series]:
        gaps = gap_spellings(self.settings.missing)
        for batch in self._source.batches([name]):
            yield without_gaps(as_series(batch.columns[name]).cast(pl.String), gaps)

    def legend(self) -> Legend:
        return Legend()

    def dash(self) -> Dash | None:
        return None

    def gaps_among_numbers(self) -> set[str]:
        return set()

    def gaps_in_use(self) -> list[str]:
        return list(self.settings.missing or ())
