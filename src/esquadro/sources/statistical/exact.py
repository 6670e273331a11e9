"""Columns by pyreadstat, which is right where polars-readstat is not, and ten times slower."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}
_WINDOW_CELLS = 1 << 19
_FEWEST_WINDOW_ROWS = 1 << 17
# It reaches a row of these by reading all before it, so many windows would take quadratic time.
_MOST_WINDOWS = {".xpt": 8, ".sas7bdat": 8, ".sav": 64}


class ExactReader:
    """Holds one window of rows at a time."""

    def __init__(self, path: Path, encoding: str | None, rows: int) -> None:
        """`rows` may be an estimate."""
        self._path = path
        self._encoding = encoding
        self._fewest_rows = rows // _MOST_WINDOWS.get(path.suffix.lower(), rows + 1) + 1
        self._start = 0
        self._window = dict[str, pl.Series]()

    def names_and_titles(self) -> dict[str, str | None]:
        _, metadata = self._read(metadataonly=True)
        return dict(zip(metadata.column_names, metadata.column_labels, strict=True))

    def columns(
        self, dtypes: Mapping[str, pl.DataType], start: int, size: int
    ) -> dict[str, pl.Series]:
        """Dates and times come as the file's own numbers."""
        if not all(self._holds(name, start, size) for name in dtypes):
            rows = max(_WINDOW_CELLS // len(dtypes), _FEWEST_WINDOW_ROWS, self._fewest_rows, size)
            self._window = {}
            found, _ = self._read(usecols=list(dtypes), row_offset=start, row_limit=rows)
            self._start = start
            self._window = {n: _series(found.pop(n), dtype) for n, dtype in dtypes.items()}
        return {name: self._window[name].slice(start - self._start, size) for name in dtypes}

    def _holds(self, name: str, start: int, size: int) -> bool:
        return self._start <= start and start + size <= self._start + len(
            self._window.get(name, ())
        )

    def _read(self, **options: Any) -> Any:
        import pyreadstat

        read = getattr(pyreadstat, _READERS[self._path.suffix.lower()])
        # By name, it cannot open paths with accents on Windows.
        with self._path.open("rb") as stream:
            return read(
                stream,
                output_format="dict",
                disable_datetime_conversion=True,
                encoding=self._encoding,
                **options,
            )


def _series(values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    series = pl.Series(values, dtype=dtype, strict=False)
    return series.str.strip_chars_end(" ").replace("", None) if dtype == pl.String else series
