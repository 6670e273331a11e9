"""What a text file and a sheet have in common: named columns of cells, a chunk at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import polars as pl

from esquadro.message import Message
from esquadro.sources.base import Decision
from esquadro.sources.cells.outline import Outline


class Chunk(Protocol):
    """Consecutive rows of the table, without the empty ones. Columns go by position."""

    share: float

    def cells(self, positions: Sequence[int]) -> dict[int, pl.Series]:
        """The cells as typed."""

    def parsed(
        self, dtypes: Mapping[int, pl.DataType], commas: Sequence[int], gaps: Sequence[str]
    ) -> dict[int, pl.Series] | None:
        """The columns at the parser's own speed, or None if a cell needs more care."""

    def line(self, row: int) -> int:
        """Where the user will find a row."""

    def may_hold_commas(self) -> bool: ...


class Grid(Protocol):
    label: Message
    outline: Outline
    implied_decimal: str | None
    """The decimal mark that goes with the separator."""

    @property
    def decisions(self) -> list[Decision]:
        """Complete once every chunk has been read."""

    def chunks(self) -> Iterator[Chunk]:
        """A small table is one chunk."""
