"""Row-level results as files, written a batch at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from esquadro.output import atomic_write, check_rows

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
# What a spreadsheet would run as a formula. A signed number is no formula.
_FORMULA = r"^\s*[=+@-]|^[\t\r]"
_SIGNED_NUMBER = r"^[-+]?[0-9.,]*$"


def write_rows(
    frames: Iterable[pl.DataFrame], path: Path, inputs: Iterable[Path], decimal_comma: bool
) -> None:
    suffix = check_rows(path).suffix.lower()
    with atomic_write(path, inputs) as stream:
        if suffix == ".parquet":
            _write_parquet(frames, stream)
            return
        # The mark tells Excel that the text is UTF-8.
        stream.write(b"\xef\xbb\xbf" * decimal_comma)
        for text in delimited(frames, decimal_comma, _SEPARATORS[suffix]):
            stream.write(text.encode())


def delimited(
    frames: Iterable[pl.DataFrame], decimal_comma: bool, separator: str = ","
) -> Iterator[str]:
    separator = ";" if decimal_comma and separator == "," else separator
    for index, frame in enumerate(frames):
        frame = frame.with_columns(pl.col(pl.List(pl.String)).list.join(" + "))
        inert = [_inert(c) if c.dtype in (pl.String, pl.Categorical, pl.Enum) else c for c in frame]
        safe = pl.DataFrame(inert)
        safe.columns = _inert(pl.Series(frame.columns)).to_list()
        yield safe.write_csv(
            include_header=not index, separator=separator, decimal_comma=decimal_comma
        )


def _inert(text: pl.Series) -> pl.Series:
    """With an apostrophe before whatever a spreadsheet would run."""
    name = text.name
    text = text.alias("").cast(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(name)


def _write_parquet(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Polars cannot append to Parquet, so the batches wait on disk."""
    with tempfile.TemporaryDirectory(prefix="esquadro-") as folder:
        parts = []
        for index, frame in enumerate(frames):
            frame.write_ipc(part := Path(folder) / f"{index}.arrow")
            parts.append(pl.scan_ipc(part, glob=False))
        pl.concat(parts, how="vertical_relaxed").sink_parquet(stream)
