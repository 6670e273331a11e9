"""The numbers of a chunk, read for the one purpose of adding them up."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Mask
from esquadro.sources.cells.gaps import DASHES, USUAL_GAPS, spelt_gaps, without_gaps
from esquadro.sources.cells.grid import CellChunk
from esquadro.sources.cells.legend import without_marks
from esquadro.sources.cells.numbers import NATIVE, parse_numbers, survey
from esquadro.sources.options import Settings

_SAMPLE_ROWS = 2000


class ColumnReading(NamedTuple):
    """A column with a decimal mark. One that allows both marks has two readings."""

    position: int
    decimal: str


class Numbers(NamedTuple):
    """Rows by readings."""

    values: Floats
    """NaN where there is no number."""
    dashes: Mask


class FigureReader:
    def __init__(self, sample: Mapping[int, pl.Series], settings: Settings) -> None:
        """`sample` has the first cells of the columns of figures."""
        self._told_gaps = list(settings.missing or ())
        self._dtypes: dict[int, pl.DataType] = {}
        self._gaps: dict[int, list[str]] = {}
        self.readings: list[ColumnReading] = []
        sample = {position: cells.head(_SAMPLE_ROWS) for position, cells in sample.items()}
        for position, typed in sample.items():
            cells = without_gaps(typed, [*USUAL_GAPS, *self._told_gaps])
            decimal = settings.decimal or survey(cells).decimal
            self.readings += [ColumnReading(position, mark) for mark in decimal or ".,"]
            self._dtypes[position] = pl.Float64() if decimal else pl.Int64()
            self._gaps[position] = [*spelt_gaps(typed, cells) - {*DASHES}, *self._told_gaps]
        self.part_units = np.nan_to_num(np.fmin.reduce(self.units(sample), axis=0), nan=1.0)
        """For each reading, the last digit's worth in the cells that have the most."""

    def of_chunk(self, chunk: CellChunk) -> Numbers:
        commas = [j for j, mark in self.readings if mark == "," and self._dtypes[j] == pl.Float64]
        parsed = chunk.parsed(self._dtypes, commas, self._gaps)
        if parsed is None:
            return self.of_cells(chunk.cells(list(self._dtypes)))
        values = _side_by_side([parsed[position] for position, _ in self.readings])
        return Numbers(values, np.zeros_like(values, bool))

    def of_cells(self, cells: Mapping[int, pl.Series]) -> Numbers:
        values = [self._numbers(cells[position], mark) for position, mark in self.readings]
        dashes = [cells[position].str.strip_chars().is_in(DASHES) for position, _ in self.readings]
        return Numbers(_side_by_side(values), _side_by_side(dashes) == 1)

    def units(self, cells: Mapping[int, pl.Series]) -> Floats:
        """The worth of each number's last printed digit."""
        gaps = [*USUAL_GAPS, *self._told_gaps]
        return _side_by_side(
            [_units(without_gaps(cells[j], gaps), mark) for j, mark in self.readings]
        )

    def _numbers(self, typed: pl.Series, decimal: str) -> pl.Series:
        cells = without_gaps(typed, self._told_gaps) if self._told_gaps else typed
        values = cells.cast(pl.Float64 if decimal == "." else pl.Int64, strict=False)
        if values.null_count() == len(values):
            values = cells.str.extract(f"^{NATIVE}(.*)").cast(pl.Float64)
        rest = (values.is_null() & cells.is_not_null()).arg_true()
        if rest.is_empty():
            return values
        others = without_marks(cells.gather(rest).str.strip_chars())
        return values.cast(pl.Float64).scatter(rest, parse_numbers(others, decimal))


def _units(cells: pl.Series, decimal: str) -> pl.Series:
    cell = pl.first()
    fraction = cell.str.extract(rf"^(?:{NATIVE}.*\.|[^{NATIVE}]*[{decimal}])([0-9]+)")
    exponent = cell.str.extract("[0-9][eE]([-+]?[0-9]{1,3})").cast(pl.Int64).fill_null(0)
    places = fraction.str.len_bytes().fill_null(0).cast(pl.Int64) + 2 * cell.str.contains("%")
    unit = pl.when(cell.str.contains("[0-9]")).then(10.0 ** (exponent - places))
    return cells.to_frame().select(unit).to_series()


def _side_by_side(columns: Sequence[pl.Series]) -> Floats:
    return np.array([column.cast(pl.Float64).to_numpy() for column in columns]).T
