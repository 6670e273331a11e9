"""A chunk without its summary rows."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from esquadro.sources.cells.grid import CellRows


class _Changed:
    def __init__(self, chunk: CellRows, rows: Sequence[int]) -> None:
        self._chunk = chunk
        self._rows = rows
        self.share = chunk.share

    def parsed(
        self,
        dtypes: Mapping[int, pl.DataType],
        commas: Sequence[int],
        gaps: Mapping[int, Sequence[str]],
    ) -> dict[int, pl.Series] | None:
        found = self._chunk.parsed(dtypes, commas, gaps)
        return found and self._changed(found)

    def cells(self, positions: Sequence[int]) -> dict[int, pl.Series]:
        return self._changed(self._chunk.cells(positions))

    def line(self, row: int) -> int:
        return self._chunk.line(row)

    def may_hold_commas(self) -> bool:
        return self._chunk.may_hold_commas()

    def _changed(self, columns: dict[int, pl.Series]) -> dict[int, pl.Series]:
        raise NotImplementedError


class Trimmed(_Changed):
    def line(self, row: int) -> int:
        kept_before = np.array(self._rows) - np.arange(len(self._rows))
        return super().line(row + int((kept_before <= row).sum()))

    def _changed(self, columns: dict[int, pl.Series]) -> dict[int, pl.Series]:
        if not columns:
            return columns
        kept = np.ones(len(next(iter(columns.values()))), bool)
        kept[self._rows] = False
        return {position: cells.filter(kept) for position, cells in columns.items()}


class Blanked(_Changed):
    """The rows stay in their places, as gaps in all but the `spared` columns."""

    def __init__(self, chunk: CellRows, rows: Sequence[int], spared: Collection[int]) -> None:
        super().__init__(chunk, rows)
        self._spared = spared

    def _changed(self, columns: dict[int, pl.Series]) -> dict[int, pl.Series]:
        return {
            position: cells if position in self._spared else cells.clone().scatter(self._rows, None)
            for position, cells in columns.items()
        }
