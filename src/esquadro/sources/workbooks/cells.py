"""A sheet's values as the text of cells, with numbers marked NATIVE."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import polars as pl
from python_calamine import CellError

from esquadro.sources.cells.numbers import NATIVE

# The reader gives Python objects, so only a block of them is held at a time.
_FIRST_BLOCK_ROWS = 32
_BLOCK_CELLS = 1 << 16
_NOTHING = type(None)
_OPEN_DOCUMENT_SPAN = "^(-?)PT([0-9]+)H([0-9]{2})M([0-9.]+)S$"
_DAY_ZERO = datetime(1899, 12, 31)


class CellReader:
    def __init__(self) -> None:
        self.errors: set[str] = set()
        """Values such as #DIV/0!, each of which is left as an empty cell."""

    def frame(self, rows: Iterable[Sequence[Any]], width: int) -> pl.DataFrame:
        rows = iter(rows)
        blocks = []
        size = _FIRST_BLOCK_ROWS  # The header mixes types, which is the slow case.
        while block := list(islice(rows, size)):
            columns = zip(*block, strict=True)
            blocks.append(pl.DataFrame({str(j): self._column(c) for j, c in enumerate(columns)}))
            size = max(_BLOCK_CELLS // width, _FIRST_BLOCK_ROWS)
        return pl.DataFrame([_with_spans(cells) for cells in pl.concat(blocks, rechunk=True)])

    def _column(self, values: Sequence[Any]) -> pl.Series:
        kinds = set(map(type, values)) - {_NOTHING}
        if kinds <= {float, int}:
            numbers = pl.Series(values, dtype=pl.Float64, strict=False)
            return NATIVE + numbers.cast(pl.String).str.strip_suffix(".0")
        if kinds != {str}:
            values = [self._text(value) for value in values]
        text = pl.Series(values, dtype=pl.String).str.strip_chars().replace("", None)
        return text.str.replace(_OPEN_DOCUMENT_SPAN, "${1}${2}:${3}:${4}")

    def _text(self, value: Any) -> str | None:
        match value:
            case None | str():
                return value
            case bool():
                return str(value).lower()
            case float() | int():
                return NATIVE + repr(value).removesuffix(".0")
            case CellError():
                self.errors.add(value.value)
                return None
            case timedelta():
                return _span(value)
        return str(value)


def _with_spans(cells: pl.Series) -> pl.Series:
    """Under a format of hours, Excel's 26:00 reads as 2:00 on the first of January 1900."""
    in_1900 = cells.str.contains("^1900-0[12]-")
    if not in_1900.any():
        return cells
    has_times = cells.str.contains("^[0-9]{2}:[0-9]{2}:").any()
    has_dates = (cells.str.contains("^[0-9]{4}-[0-9]{2}-") & ~in_1900).any()
    if has_dates or not (has_times or cells.str.contains("^1900-01-0. ").any()):
        return cells
    days = cells.filter(in_1900).unique()
    return cells.replace(days, [_span(datetime.fromisoformat(day) - _DAY_ZERO) for day in days])


def _span(span: timedelta) -> str:
    hours, rest = divmod(abs(span), timedelta(hours=1))
    sign = "-" if span < timedelta() else ""
    return f"{sign}{hours:02}{str(rest).removeprefix('0')}"
