"""A text file as a table, which workers can share by ranges of bytes."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.sources.cells.grid import CellChunk, CellRows
from esquadro.sources.cells.table import CellTable
from esquadro.sources.delimited.grid import TextGrid
from esquadro.sources.options import Settings


class TextTable(CellTable):
    """A range is read with the header and the types of the file's first rows.

    Whatever it cannot settle alone is an error, after which the file is read whole: a cut within
    quotes, which leaves the range before it with one open, or a row that may be a total.
    """

    def __init__(self, path: Path, label: Message, settings: Settings) -> None:
        self._grid = TextGrid(path, label, settings)
        super().__init__(self._grid, settings)
        self._path = path
        self._span: tuple[int, int] | None = None

    def pieces(self, wanted: int) -> list[tuple[int, int]]:
        return self._grid.spans(wanted)

    def keep(self, start: int, stop: int) -> None:
        self._span = start, stop

    def _pending_chunks(self) -> Iterator[Callable[[], CellRows]]:
        if self._span is None:
            yield from super()._pending_chunks()
            return
        start, stop = self._span
        chunks = self._grid.chunks(self._span, has_end=stop == self._path.stat().st_size)
        for index, chunk in enumerate(chunks, start=int(start > 0)):
            yield partial(self._without_doubts, index, chunk)
        if self._grid.encoding:
            self.settings.conventions["", "encoding"] = self._grid.encoding

    def _without_doubts(self, index: int, chunk: CellChunk) -> CellRows:
        if self._body.may_hold_summaries(index, chunk):
            raise EsquadroError("{file}", file=self._grid.label)
        return chunk
