"""Files that declare their own types, of which the plainest are Parquet and Arrow."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.sources.base import Batch, ColumnType, as_series, spans
from esquadro.sources.frames import LazyColumns, explained
from esquadro.sources.options import Settings
from esquadro.sources.times import first_far_year

_FEWEST_PIECE_ROWS = 1 << 20
_MOST_PIECE_ROWS = 1 << 25


class TypedFile(LazyColumns):
    """The columns named as text are made text, and all others keep their types."""

    def __init__(self, query: pl.LazyFrame, label: Message, settings: Settings) -> None:
        super().__init__(query, label)
        self.settings = settings
        self._texts = set(map(self.finder.find, settings.text))

    def type_of(self, name: str) -> ColumnType:
        own = self._own_type(name)
        return ColumnType("text") if name in self._texts and own.kind != "text" else own

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        texts = [name for name in names if self.type_of(name) != self._own_type(name)]
        dated = [name for name in names if self.type_of(name).kind in ("date", "datetime")]
        for batch in self._own_batches(names):
            for name in dated:
                self._require_usual_years(name, batch)
            with explained(self._label):
                spelt = {name: self._as_text(as_series(batch.columns[name])) for name in texts}
            yield batch._replace(columns={**batch.columns, **spelt}) if spelt else batch

    def _own_type(self, name: str) -> ColumnType:
        return super().type_of(name)

    def _own_batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return super().batches(names)

    def _require_usual_years(self, name: str, batch: Batch) -> None:
        if (row := first_far_year(as_series(batch.columns[name]))) is not None:
            raise EsquadroError(
                "In {file}, column {name} has a year outside 1 to 9999, on row {row}. Correct it, "
                "or leave the column out.",
                file=self._label,
                name=quoted(name),
                row=batch.start + row + 1,
            )

    def _as_text(self, values: pl.Series) -> pl.Series:
        if values.dtype.is_float():
            text = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        else:
            text = values.dt.to_string() if values.dtype.is_temporal() else values.cast(pl.String)
        return text.replace(dict.fromkeys(self.settings.missing or ()))


class ColumnarFile(TypedFile):
    def __init__(self, path: Path, label: Message, settings: Settings, suffix: str) -> None:
        with explained(label):
            scan = pl.scan_parquet if suffix == ".parquet" else pl.scan_ipc
            super().__init__(scan(path.absolute(), glob=False), label, settings)

    def pieces(self, wanted: int) -> list[tuple[int, int]]:
        """Starts and sizes."""
        with explained(self._label):
            rows = self._count()
        most = min(max(rows // wanted + 1, _FEWEST_PIECE_ROWS), _MOST_PIECE_ROWS)
        return list(spans(rows, most))

    def keep(self, start: int, size: int) -> None:
        self._query = self._query.slice(start, size)

    def _count(self) -> int:
        return int(self._query.select(pl.len()).collect().item())
