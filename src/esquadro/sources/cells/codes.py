"""Numbers that name groups, of which two spellings, such as 007 and 7, must not pass for one."""

from threading import Lock

import polars as pl

from esquadro.sources.cells.numbers import NATIVE
from esquadro.sources.options import IRREGULAR

_FEWEST_TO_COMPACT = 1 << 20


class Codes:
    def __init__(self) -> None:
        self._lock = Lock()
        self._parts: list[pl.DataFrame] = []
        self._compacted = 0

    def add(self, cells: pl.Series, values: pl.Series) -> None:
        part = pl.DataFrame({"cell": cells, "value": values}).unique("cell").drop_nulls()
        with self._lock:
            self._parts.append(part)
            if sum(map(len, self._parts)) > 2 * self._compacted + _FEWEST_TO_COMPACT:
                self._parts = [self._distinct()]
                self._compacted = len(self._parts[0])

    def twins(self) -> list[str]:
        """Two spellings of one number, if any. 7, 7.0 and a workbook's own 7 are one to anybody."""
        if not self._parts:
            return []
        plain = pl.col("cell").str.strip_chars_start(NATIVE + "+").str.replace(r"[.,]0*$", "")
        spellings = self._distinct().unique(plain).filter(pl.col("value").is_duplicated())
        return spellings.sort("value", "cell")["cell"].str.strip_prefix(NATIVE)[:2].to_list()

    def style(self) -> str:
        """Rows whose codes share a style can have no twins between them."""
        cells = pl.concat([part["cell"] for part in self._parts] or [pl.Series(dtype=pl.String)])
        if cells.str.contains(r"^(-?[1-9][0-9]*|0)$").all():
            return "plain"
        lengths = cells.str.len_bytes().unique()
        return (
            str(lengths[0])
            if len(lengths) == 1 and cells.str.contains("^[0-9]+$").all()
            else IRREGULAR
        )

    def _distinct(self) -> pl.DataFrame:
        return pl.concat(self._parts, how="vertical_relaxed").unique("cell")
