"""What a sheet's file says beyond the values that its reader gives."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple
from xml.etree import ElementTree

from esquadro.sources.workbooks.content import column_index

Place = tuple[int, int]
"""A row and a column, from 0."""
Range = tuple[Place, Place]
"""Its first cell and its last."""

_BLOCK_BYTES = 1 << 22
_HIDDEN_ROW = re.compile(
    rb"""<(?:\w+:)?row\b(?=[^>]*\bhidden=["'](?:1|true))[^>]*\br=["']([0-9]+)"""
)
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)\s*"
    rb"(?:<(?:\w+:)?v>([^<]*)|(<(?:\w+:)?is>))?"
)
_REFERENCE = re.compile(rb"""\br=["']([A-Z]+)([0-9]+)""")
# The ROW record of the binary format, with its flag for a height of zero.
_BINARY_HIDDEN_ROW = re.compile(
    rb"\x08\x02\x10\x00.{12}[\x20-\x3f\x60-\x7f\xa0-\xbf\xe0-\xff]", re.S
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_OPEN_DOCUMENT_SIGNS = re.compile(rb'-spanned="(?!1")|table:visibility="|table:formula=')
_MOST_ROWS = 1 << 24


class Markup(NamedTuple):
    hidden: Sequence[int] = ()
    """Rows, from 0."""
    uncalculated: Sequence[Place] = ()
    merged: Sequence[Range] = ()


def is_open_document(content: bytes) -> bool:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return False
    return "content.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def read_markup(content: bytes, sheet: str) -> Markup:
    if not content.startswith(b"PK"):
        return _of_binary(content, sheet)
    archive = zipfile.ZipFile(io.BytesIO(content))
    if is_open_document(content):
        return _of_open_document(archive, sheet)
    return _of_office_xml(archive, sheet) if "xl/workbook.xml" in archive.namelist() else Markup()


def _of_office_xml(archive: zipfile.ZipFile, sheet: str) -> Markup:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    hidden = list[int]()
    absent = list[Place]()
    zeros = list[Place]()
    has_values = False
    with archive.open(_part_of(archive, workbook, sheet)) as stream:
        for block in _whole_rows(stream):
            if b"hidden=" in block:
                hidden += (int(row) - 1 for row in _HIDDEN_ROW.findall(block))
            has_formulas = b"<f" in block or b":f>" in block
            for attributes, value, inline in _FORMULA.findall(block) if has_formulas else ():
                is_text = inline or (b'"str"' in attributes and value != b"0")
                if is_text or value not in (b"", b"0"):
                    has_values = True
                elif place := _REFERENCE.search(attributes):
                    (zeros if value else absent).append((int(place[2]) - 1, column_index(place[1])))
    # Some writers store 0 for every formula, and ask Excel to work them out on opening.
    asks = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    return Markup(hidden, absent + zeros if asks and not has_values else absent)


def _part_of(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet: str) -> str:
    entry = next(one for one in workbook.iterfind(".//{*}sheet") if one.get("name") == sheet)
    identifier = next(value for key, value in entry.attrib.items() if key.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(one.attrib["Target"] for one in relations if one.get("Id") == identifier)
    part = posixpath.normpath(posixpath.join("xl", target)).lstrip("/").lower()
    return next(name for name in archive.namelist() if name.replace("\\", "/").lower() == part)


def _whole_rows(stream: IO[bytes]) -> Iterator[bytes]:
    carried = b""
    while data := stream.read(_BLOCK_BYTES):
        end = data.rfind(b"row>") + 1
        yield carried + data[:end] if end else b""
        carried = data[end:] if end else carried + data
    yield carried


def _of_binary(content: bytes, sheet: str) -> Markup:
    """The library that knows of hidden rows is slow, so it is asked only where there may be one."""
    if not _BINARY_HIDDEN_ROW.search(content):
        return Markup()
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO()
    )
    return Markup(
        [row for row, info in book.sheet_by_name(sheet).rowinfo_map.items() if info.hidden]
    )


def _of_open_document(archive: zipfile.ZipFile, sheet: str) -> Markup:
    with archive.open("content.xml") as stream:
        if not any(map(_OPEN_DOCUMENT_SIGNS.search, _whole_rows(stream))):
            return Markup()
    hidden = list[int]()
    uncalculated = list[Place]()
    merged = list[Range]()
    for row, count, element in _open_document_rows(archive, sheet):
        if element.get(f"{_TABLE}visibility", "visible") != "visible":
            hidden += range(row, min(row + count, _MOST_ROWS))
        column = 0
        for cell in element:
            down, across = (_count(cell, f"{axis}-spanned") - 1 for axis in ("rows", "columns"))
            if down or across:
                merged.append(((row, column), (row + down, column + across)))
            is_blank = not len(cell) and not cell.get(f"{_OFFICE}value-type")
            if is_blank and cell.get(f"{_TABLE}formula"):
                uncalculated.append((row, column))
            column += _count(cell, "columns-repeated")
    return Markup(hidden, uncalculated, merged)


def _open_document_rows(
    archive: zipfile.ZipFile, sheet: str
) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """Each with its index, and the number of rows that it stands for."""
    name = None
    row = 0
    with archive.open("content.xml") as stream:
        for event, element in ElementTree.iterparse(stream, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                name = element.get(f"{_TABLE}name")
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                if name == sheet:
                    count = _count(element, "rows-repeated")
                    yield row, count, element
                    row += count
                element.clear()


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", "1"))
