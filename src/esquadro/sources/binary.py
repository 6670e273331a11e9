"""Files that declare their own types: Parquet, Arrow, SAS, Stata and SPSS."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.sources.base import Batch, ColumnType, Decision, as_series, fold, spans
from esquadro.sources.frames import LazyColumns, explained

# How the first two bytes of a UTF-8 character look when read as Latin-1 or cp1252.
_MISREAD = "[\xc2-\xf4][\x80-\xbf\u0152-\u2122]"
_XPT_RECORD = 80
_FEWEST_PIECE_ROWS, _MOST_PIECE_ROWS = 1 << 20, 1 << 25


class ColumnarFile(LazyColumns):
    def __init__(self, path: Path, label: Message, suffix: str) -> None:
        with explained(label):
            scan = pl.scan_parquet if suffix == ".parquet" else pl.scan_ipc
            super().__init__(scan(path.absolute(), glob=False), label)

    def pieces(self, wanted: int) -> Iterator[tuple[int, int]]:
        """Starts and sizes, for workers to share."""
        with explained(self._label):
            rows = self._count()
        return spans(rows, min(max(rows // wanted + 1, _FEWEST_PIECE_ROWS), _MOST_PIECE_ROWS))

    def keep(self, start: int, size: int) -> None:
        self._query = self._query.slice(start, size)

    def _count(self) -> int:
        return int(self._query.select(pl.len()).collect().item())


class StatisticalFile(LazyColumns):
    """Special missing values are gaps. Labelled codes stay numbers, as in their own programs."""

    def __init__(self, path: Path, label: Message) -> None:
        from polars_readstat import ScanReadstat, scan_readstat

        with explained(label):
            # A transport file declares no count of rows, but comes in whole records.
            if path.suffix.lower() == ".xpt" and path.stat().st_size % _XPT_RECORD:
                raise EsquadroError("{file} is truncated. Copy it again.", file=label)
            metadata = ScanReadstat(str(path.absolute())).metadata
            query = scan_readstat(
                str(path.absolute()), missing_string_as_null=True, preserve_order=True
            )
        super().__init__(query, label)
        self._declared_rows: int | None = metadata.get("row_count")
        self._variables = {
            v["name"]: v for v in metadata.get("variables") or metadata.get("columns", ())
        }
        self._mended: set[str] = set()

    def type_of(self, name: str) -> ColumnType:
        labels = self._variables.get(name, {}).get("value_labels") or {}
        # Special missing values can have labels too.
        coded = tuple(item for item in labels.items() if not item[0].startswith("MISSING"))
        return super().type_of(name)._replace(labels=coded or None)

    def title_of(self, name: str) -> str | None:
        title = self._variables.get(name, {}).get("label")
        return title if title and fold(title) != fold(name) else None

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        texts, rows = [name for name in names if self.type_of(name).kind == "text"], 0
        for batch in super().batches(names):
            mended = {name: self._mend(name, as_series(batch.columns[name])) for name in texts}
            yield batch._replace(columns={**batch.columns, **mended})
            rows += batch.size
        if rows < (self._declared_rows or 0):
            raise EsquadroError(
                "{file} is truncated: it declares {declared:,} rows and holds {rows:,}. Copy it "
                "again.",
                file=self._label,
                declared=self._declared_rows,
                rows=rows,
            )

    def decisions(self, names: Sequence[str]) -> list[Decision]:
        mended = Decision(Message("UTF-8 text, though the file declares another encoding"))
        return [mended] * any(name in self._mended for name in names)

    def _count(self) -> int | None:
        return self._declared_rows

    def _mend(self, name: str, text: pl.Series) -> pl.Series:
        """SAS writes whatever bytes it is given under its session's encoding."""
        changes = {}
        for value in text.filter(text.str.contains(_MISREAD)).unique():
            with suppress(UnicodeError):
                codes = (c.encode("latin-1" if c < "\u0100" else "cp1252") for c in value)
                changes[value] = b"".join(codes).decode()
                self._mended.add(name)
        return text.replace(changes) if changes else text
