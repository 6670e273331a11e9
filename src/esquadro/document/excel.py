"""Documents as a workbook: the words and figures on the first sheet, then a sheet a table."""

import io
import math
import re
from functools import cache
from typing import Any

import xlsxwriter

from esquadro.document import paper
from esquadro.document.blocks import (
    Cell,
    Command,
    Document,
    Equation,
    Figure,
    Heading,
    Note,
    Number,
    Paragraph,
    PValue,
    Section,
    Table,
)
from esquadro.document.spelling import equation_pieces, spell
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.translation import speaking

_MOST_ROWS = 1_048_576
_TEXT_WIDTH, _DPI, _ROWS_AN_INCH = 110, 110, 4.8


def render(document: Document, _stem: str) -> paper.Rendered:
    book = xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True})
    style = cache(lambda **properties: book.add_format(properties))
    first, row = book.add_worksheet(str(Message("Text"))), 0
    first.set_column(0, 0, _TEXT_WIDTH)
    _fit_to_page(first)
    for block in paper.on_paper(document):
        lines: list[str] = []
        match block:
            case Section(text) | Heading(text):
                row += bool(row)
                _write_text(first, row, 0, str(text), style(bold=True, text_wrap=True))
                row += 1
            case Table():
                lines = ["".join(paper.caption_parts(block))]
                _table(book, block, style)
            case Figure():
                lines = ["".join(paper.caption_parts(block)), paper.legend(block)]
            case Note(text):
                lines = [str(text), *map(_line, block.attachments)]
            case Paragraph(text):
                lines = [str(text)]
            case Equation() | Command():
                lines = [_line(block)]
        for line in lines:
            _write_text(first, row, 0, line, style(text_wrap=True, valign="top"))
            row += 1
        if isinstance(block, Figure):
            image = paper.png_of(block, _DPI)
            first.insert_image(row, 0, "figure.png", {"image_data": io.BytesIO(image)})
            row += math.ceil(int.from_bytes(image[20:24]) / _DPI * _ROWS_AN_INCH) + 1
    book.close()
    return paper.Rendered(content.getvalue())


def _line(block: Equation | Command) -> str:
    return spell(block.text) if isinstance(block, Command) else " ".join(equation_pieces(block))


def _table(book: Any, table: Table, style: Any) -> None:
    if len(table.rows) + 2 > _MOST_ROWS:
        raise EsquadroError("The table has more rows than a sheet. Write a .csv or .parquet file.")
    name = re.sub(r"[\[\]:*?/\\']|[^\x00-\uffff]", " ", f"{table.number} {table.caption}")
    sheet, numeric = book.add_worksheet(name[:31].strip()), paper.numeric_columns(table)
    _write_text(sheet, 0, 0, "".join(paper.caption_parts(table)), style(bold=True))
    for j, header in enumerate(table.headers):
        side = "right" if numeric[j] else "left"
        _write_text(sheet, 1, j, spell(header), style(bold=True, top=1, bottom=1, align=side))
        longest = max(len(spell(cell)) for cell in (header, *(row[j] for row in table.rows[:500])))
        sheet.set_column(j, j, min(longest, 70) + 3)
    for i, row in enumerate(table.rows, start=2):
        for j, cell in enumerate(row):
            value = cell.value if isinstance(cell, Number | PValue) else cell
            if isinstance(value, Message | str):
                _write_text(
                    sheet, i, j, spell(cell), style(align="right" if numeric[j] else "left")
                )
            elif value is not None and math.isfinite(value):
                sheet.write_number(i, j, value, style(num_format=_number_format(cell)))
    sheet.freeze_panes(2, 1)
    _fit_to_page(sheet)


def _fit_to_page(sheet: Any) -> None:
    sheet.set_paper(9)  # A4
    sheet.fit_to_pages(1, 0)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    # XlsxWriter would take text within these tags for XML of its own.
    sheet.write_string(row, column, text + " " * text.endswith("</r>"), style)


def _number_format(cell: Cell) -> str:
    """As many digits as elsewhere. Excel itself supplies the reader's decimal mark."""
    if isinstance(cell, int):
        return "#,##0"
    with speaking("en"):
        digits, exponent, _ = spell(cell).strip("()<").partition("e")
    decimals = len(digits.partition(".")[2])
    return "0" + "." * bool(decimals) + "0" * decimals + "E+00" * bool(exponent)
