"""A sheet of an Excel or OpenDocument workbook as a grid of cells."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

import fastexcel
import polars as pl

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message, listed, quoted
from esquadro.sources.base import Decision, NameFinder
from esquadro.sources.cells.footer import find_footer
from esquadro.sources.cells.numbers import NATIVE
from esquadro.sources.cells.outline import HEAD_RECORDS, Record, find_outline
from esquadro.sources.containers import password_protected
from esquadro.sources.frames import explained
from esquadro.sources.options import Settings

_TAIL_CELLS = 30_000
_LINE = "line"
_EXTENT = re.compile(rb'<dimension ref="(?:[A-Z]+[0-9]+:)?([A-Z]{1,3})([0-9]+)"')


class SheetGrid:
    """The readers give no stream, so the sheet is held whole, and is its own only chunk."""

    implied_decimal: str | None = None
    share = 1.0

    def __init__(self, path: Path, label: Message, settings: Settings) -> None:
        with explained(label):
            content = _content(path, label)
            # From bytes, the format follows from the content and not from the name.
            book = fastexcel.read_excel(content)
            name, cells = _chosen_sheet(
                book, settings.sheet, label, b"opendocument" in content[:200]
            )
        self.label = Message("{file}, sheet {name}", file=label, name=quoted(name))
        head = _records(cells.head(HEAD_RECORDS + (settings.header or 0)))
        self.outline = find_outline(head, settings, self.label)
        body = cells.slice(self.outline.first)
        tail = _records(body.tail(max(_TAIL_CELLS // cells.width, 50, settings.footer or 0)))
        kept, closing = find_footer(tail, self.outline, settings, whole=len(tail) == body.height)
        self._rows = body.head(body.height - len(tail) + kept)
        count = len(book.sheet_names)
        sheet = Message("sheet {name} of {count}", name=quoted(name), count=count)
        chosen = Decision(sheet, count > 1 and settings.sheet is None)
        self.decisions = [chosen, *self.outline.decisions, *closing]
        self._check_margins()

    def chunks(self) -> Iterator["SheetGrid"]:
        yield self

    def cells(self, positions: Sequence[int]) -> dict[int, pl.Series]:
        return {j: self._rows.to_series(j + 1) for j in positions}

    def parsed(
        self, dtypes: Mapping[int, pl.DataType], commas: Sequence[int], gaps: Sequence[str]
    ) -> None:
        return None

    def line(self, row: int) -> int:
        return int(self._rows[_LINE][row])

    def may_hold_commas(self) -> bool:
        return True

    def _check_margins(self) -> None:
        """A remark beside the table must not make an observation of an otherwise empty row."""
        own = [self._rows.columns[j + 1] for j in self.outline.columns.values()]
        self._rows = self._rows.filter(pl.any_horizontal(pl.col(own).is_not_null()))


def _content(path: Path, label: Message) -> bytes:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(archive, label)
    elif path.stat().st_size > limits.WORKBOOK_BYTES:
        raise _too_large(label)
    content = path.read_bytes()
    if "EncryptedPackage".encode("utf-16-le") in content and not zipfile.is_zipfile(path):
        raise password_protected(label)
    return content


def _check_size(archive: zipfile.ZipFile, label: Message) -> None:
    if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
        raise _too_large(label)
    for name in archive.namelist():
        if name == "META-INF/manifest.xml" and b"encryption-data" in archive.read(name):
            raise password_protected(label)
        if not name.startswith("xl/worksheets/") or not name.endswith(".xml"):
            continue
        with archive.open(name) as sheet:
            extent = _EXTENT.search(sheet.read(4096))
        # The reader sets memory aside for the whole rectangle, however empty.
        columns = sum((c - 64) * 26**k for k, c in enumerate(extent[1][::-1])) if extent else 0
        if extent and columns * int(extent[2]) > limits.WORKBOOK_CELLS:
            raise _too_large(label)


def _too_large(label: Message) -> EsquadroError:
    return EsquadroError(
        "{file} is past the limit for a workbook: {size} GB unpacked, and {cells:,} cells up to a "
        "sheet's last used one. Delete any stray cells far from the table, or save it as CSV.",
        file=label,
        size=limits.WORKBOOK_BYTES >> 30,
        cells=limits.WORKBOOK_CELLS,
    )


def _chosen_sheet(
    book: fastexcel.ExcelReader, wanted: str | int | None, label: Message, is_ods: bool
) -> tuple[str, pl.DataFrame]:
    """By default, the first visible sheet with a table, or failing that with anything."""
    names = book.sheet_names if wanted is None else [_sheet_name(book.sheet_names, wanted, label)]
    cover = None
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if not sheet.width or (wanted is None and sheet.visible != "visible"):
            continue
        cells = _cells(book, name, sheet.to_polars(), is_ods)
        if cells.height > 1 and sum(column.count() > 0 for column in cells) > 2:
            return name, cells
        cover = cover or ((name, cells) if cells.height else None)
    if cover:
        return cover
    raise EsquadroError(
        "{file} has no table in {names}: every cell is empty or an error such as #DIV/0!.",
        file=label,
        names=listed(names),
    )


def _sheet_name(names: list[str], wanted: str | int, label: Message) -> str:
    if isinstance(wanted, str) and len(matches := NameFinder(names).matches(wanted)) == 1:
        return matches[0]
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise EsquadroError(
        "{file} has no sheet {name}. Its sheets are {names}.",
        file=label,
        name=quoted(wanted),
        names=listed(names, 30),
    )


def _cells(
    book: fastexcel.ExcelReader, name: str, texts: pl.DataFrame, is_ods: bool
) -> pl.DataFrame:
    """The rows that are not empty, each after its number, as text with numbers marked NATIVE."""

    def loaded(dtype: Literal["float", "boolean", "duration"]) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    # As text, the reader rounds numbers to nine decimals. As floats, it also reads the text 1.234,
    # which may mean a thousand; only cells that are truly numbers read as booleans.
    floats = loaded("float")
    suspect = any(
        text.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$|^0[0-9]").any() for text in texts
    )
    stored = loaded("boolean") if suspect else floats
    # OpenDocument's times of day read as nothing else.
    clocks = loaded("duration") if is_ods else None
    columns = []
    for j, text in enumerate(texts):
        number = NATIVE + floats.to_series(j).cast(pl.String).str.strip_suffix(".0")
        is_number = stored.to_series(j).is_not_null() & ~text.is_in(["true", "false"])
        text = text.str.strip_chars().str.strip_prefix("1899-12-31 ").replace("", None)
        if clocks is not None:
            text = text.fill_null(
                clocks.to_series(j)
                .dt.total_nanoseconds()
                .cast(pl.Time, strict=False)
                .cast(pl.String)
            )
        columns.append(number.zip_with(is_number.fill_null(False), text).alias(str(j)))
    frame = pl.DataFrame(columns)
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return frame.with_row_index(_LINE, offset=1).filter(filled)


def _records(rows: pl.DataFrame) -> list[Record]:
    return [Record(line, [cell or "" for cell in cells]) for line, *cells in rows.iter_rows()]
