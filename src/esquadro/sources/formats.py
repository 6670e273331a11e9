"""Opening one file as what its first bytes say it is."""

from pathlib import Path

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.sources.base import Source
from esquadro.sources.binary import ColumnarFile, TypedFile
from esquadro.sources.containers import ZIP, Spool, unpacked
from esquadro.sources.frames import explained
from esquadro.sources.options import Settings

_SIGNATURES = {
    b"PAR1\x15": ".parquet",
    b"ARROW1\0": ".arrow",
    b"\xff\xff\xff\xff": ".arrows",
    ZIP: ".xlsx",
    b"\xd0\xcf\x11\xe0": ".xlsx",
    b"\0" * 12 + b"\xc2\xea\x81\x60": ".sas7bdat",
    b"HEADER RECORD*******LIB": ".xpt",
    b"$FL2": ".sav",
    b"$FL3": ".sav",
    b"<stata_dta>": ".dta",
    **{bytes([version, order, 1, 0]): ".dta" for version in range(108, 116) for order in (1, 2)},
}


def open_file(path: Path, label: Message, settings: Settings, keep: list[Spool]) -> Source:
    """Any temporary copy goes into `keep`, and lasts as long as that list."""
    with explained(label), unpacked(path) as (stream, _), path.open("rb") as raw:
        start = stream.read(32)
        suffix = next((s for magic, s in _SIGNATURES.items() if start.startswith(magic)), None)
        # The statistical reader goes by the name, and none of these reads a compressed stream.
        misnamed = suffix in (".sas7bdat", ".xpt", ".sav", ".dta") and path.suffix.lower() != suffix
        if suffix and (misnamed or raw.read(32) != start):
            stream.seek(0)
            keep.append(Spool(stream, suffix))
            path = keep[-1].path
    if suffix is None and path.suffix.lower() in (*_SIGNATURES.values(), ".ods"):
        raise EsquadroError(
            "{file} is empty, damaged, or not the {suffix} file that its name says. Save or copy "
            "it again.",
            file=label,
            suffix=path.suffix,
        )
    if settings.sheet is not None and suffix != ".xlsx":
        raise EsquadroError("{file} is not a workbook, so it has no sheets.", file=label)
    return _open(path, label, suffix, settings)


def _open(path: Path, label: Message, suffix: str | None, settings: Settings) -> Source:
    match suffix:
        case None:
            from esquadro.sources.delimited.table import TextTable

            return TextTable(path, label, settings)
        case ".xlsx":
            from esquadro.sources.cells.table import CellTable
            from esquadro.sources.workbooks.grid import SheetGrid

            return CellTable(SheetGrid(path, label, settings), settings)
        case ".parquet" | ".arrow":
            return ColumnarFile(path, label, settings, suffix)
        case ".arrows":
            with explained(label):
                return TypedFile(pl.read_ipc_stream(path).lazy(), label, settings)
    from esquadro.sources.statistical.file import StatisticalFile

    return StatisticalFile(path, label, settings)
