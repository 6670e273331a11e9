"""What a text file and a sheet have in common: named columns of cells, a chunk at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import polars as pl

from esquadro.message import Message
from esquadro.sources.base import Decision
from esquadro.sources.cells.notes import Ending
from esquadro.sources.cells.outline import Outline
from esquadro.sources.cells.record import Record

# The parser has its own threads; more chunks in flight only fill the pauses between chunks.
CHUNKS_AT_ONCE = 3


class KeyWords(NamedTuple):
    """Regular expressions."""

    fragments: str
    """A few short literals, which are found at memory speed. Each word holds one."""
    words: str


class CellRows(Protocol):
    """Consecutive rows of the table, without the empty ones. Columns go by position."""

    share: float

    def cells(self, positions: Sequence[int]) -> dict[int, pl.Series]:
        """The cells as typed."""

    def parsed(
        self,
        dtypes: Mapping[int, pl.DataType],
        commas: Sequence[int],
        gaps: Mapping[int, Sequence[str]],
    ) -> dict[int, pl.Series] | None:
        """The columns at the parser's own speed, or None if a cell needs more care."""

    def line(self, row: int) -> int:
        """Where the user will find a row."""

    def may_hold_commas(self) -> bool: ...


class CellChunk(CellRows, Protocol):
    """Rows as the file has them, any summaries included."""

    is_last: bool

    def edges(self) -> Sequence[Record]:
        """Its first row and its last."""

    def holds_cell(self, key: KeyWords, test: Callable[[str], bool]) -> bool:
        """Whether some cell has one of the words, and passes the test."""


class Grid(Protocol):
    label: Message
    outline: Outline
    ending: Ending
    """Known once the last chunk has been reached."""
    implied_decimal: str | None
    """The decimal mark that goes with the separator."""
    quotes_numbers: bool
    """Whether even numbers stand in quotes, which then do not mark text."""

    @property
    def decisions(self) -> list[Decision]:
        """Complete once every chunk has been read."""

    def chunks(self) -> Iterator[CellChunk]:
        """A small table is one chunk."""
