"""The quick look that clears most chunks of holding any summary."""

from functools import cached_property

from esquadro.sources.base import fold
from esquadro.sources.cells.grid import CellChunk, Grid
from esquadro.sources.cells.record import is_figure
from esquadro.sources.options import Settings
from esquadro.sources.summaries.labels import Key, evident_levels, key_words, name_of
from esquadro.sources.summaries.unnamed import may_summarise


class Screen:
    def __init__(self, grid: Grid, settings: Settings) -> None:
        self._grid = grid
        self._settings = settings
        positions = set(grid.outline.columns.values())
        self.figures = [j for j in grid.outline.shape.figures if j in positions]
        self._texts = positions - set(self.figures)
        self.learnt: frozenset[Key] = frozenset(
            (position, level.casefold())
            for name, position in grid.outline.columns.items()
            if fold(name) in settings.spellings
            for level in settings.spellings[fold(name)].settled
            if name_of(level)
        )
        """The labels known for levels, from a fitted model or from adding rows up."""

    @property
    def levels(self) -> frozenset[Key]:
        return self.learnt | self._evident

    def suspects(self, index: int, chunk: CellChunk, trusts_levels: bool) -> bool:
        """`trusts_levels` takes a word that is a level in one column for no summary in another."""
        for record in chunk.edges():
            for position, cell in enumerate(record.cells):
                is_named = not is_figure(cell) and name_of(cell)
                if is_named and (position, cell.casefold()) not in self.levels:
                    return True
        if self.unnamed_rows(index, chunk):
            return True

        def is_open(cell: str) -> bool:
            if name_of(cell) is None:
                return False
            return not trusts_levels or cell.strip().casefold() not in self._only_levels()

        # Most small tables have no such word, and need not be searched for levels.
        trusted = self._only_levels() if trusts_levels and index else ()
        return chunk.holds_cell(key_words(trusted), is_open)

    def unnamed_rows(self, index: int, chunk: CellChunk) -> list[int]:
        """The table's first row and its last, as -1, where they may be sums with no such label."""
        if self._settings.every_row:
            return []
        ends = {0: self._grid.outline.rows} if index == 0 else {}
        if chunk.is_last and self._settings.footer is None:
            ends[-1] = self._grid.ending.rows[::-1]
        return [row for row, records in ends.items() if may_summarise(records, self.figures)]

    def _only_levels(self) -> set[str]:
        """The labels that the first rows have nowhere but as levels."""
        levels = self.levels
        elsewhere = self._in_head - levels if levels else ()
        return {label for _, label in levels} - {label for _, label in elsewhere}

    @cached_property
    def _evident(self) -> set[Key]:
        return evident_levels(self._grid.outline.rows, self._texts)

    @cached_property
    def _in_head(self) -> set[Key]:
        cells = {pair for row in self._grid.outline.rows for pair in enumerate(row.cells)}
        return {(j, cell.casefold()) for j, cell in cells if not is_figure(cell) and name_of(cell)}
