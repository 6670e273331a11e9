"""Documents as a workbook: the words on the first sheet, a sheet a table, and the figures."""

import io
import math
import re
from functools import cache
from typing import Any

import xlsxwriter

from esquadro.document import paper
from esquadro.document.blocks import (
    Block,
    Cell,
    Command,
    Document,
    Equation,
    Figure,
    Heading,
    Note,
    Paragraph,
    Section,
    Table,
)
from esquadro.document.numbers import Number, PValue
from esquadro.document.spelling import equation_pieces, spell
from esquadro.errors import EsquadroError
from esquadro.message import Message

_MOST_ROWS = 1_048_576
_TEXT_WIDTH = 68
_LINE_CHARACTERS = 58
_ROW_POINTS = 15
_DPI = 130
_FIGURE_ROWS = 29


def render(document: Document, _stem: str) -> paper.Rendered:
    book = xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True})
    style = cache(lambda **properties: book.add_format(properties))
    first = book.add_worksheet(str(Message("Text")))
    row = 0
    figures = []
    first.set_column(0, 0, _TEXT_WIDTH)
    _fit_to_page(first)
    for block in paper.on_paper(document):
        is_title = isinstance(block, Section | Heading)
        row += is_title and bool(row)
        for line in _lines(block):
            _write_text(first, row, 0, line, style(bold=is_title, text_wrap=True, valign="top"))
            first.set_row(row, min(_ROW_POINTS * (len(line) // _LINE_CHARACTERS + 1), 400))
            row += 1
        if isinstance(block, Table):
            _table(book, block, style)
        figures += [block] if isinstance(block, Figure) else []
    if figures:
        _figures(book.add_worksheet(str(Message("Figures"))), figures, style(bold=True))
    book.close()
    return paper.Rendered(content.getvalue())


def _lines(block: Block) -> list[str]:
    match block:
        case Section(text) | Heading(text) | Paragraph(text):
            return [str(text)]
        case Note(text):
            return [str(text), *(line for part in block.attachments for line in _lines(part))]
        case Command(command):
            return [spell(command)]
        case Equation():
            return [" ".join(equation_pieces(block))]
        case Table():
            return ["".join(paper.caption_parts(block))]
        case Figure():
            return ["".join(paper.caption_parts(block)), paper.legend(block)]
    return []


def _figures(sheet: Any, figures: list[Figure], style: Any) -> None:
    for index, figure in enumerate(figures):
        _write_text(sheet, index * _FIGURE_ROWS, 0, _lines(figure)[0], style)
        image = {"image_data": io.BytesIO(paper.png_of(figure, _DPI))}
        sheet.insert_image(index * _FIGURE_ROWS + 1, 0, "figure.png", image)
    sheet.set_h_pagebreaks(list(range(_FIGURE_ROWS, len(figures) * _FIGURE_ROWS, _FIGURE_ROWS)))
    _fit_to_page(sheet)


def _table(book: Any, table: Table, style: Any) -> None:
    if len(table.rows) + 2 > _MOST_ROWS:
        raise EsquadroError("The table has more rows than a sheet. Write a .csv or .parquet file.")
    name = re.sub(r"[\[\]:*?/\\']|[^\x00-\uffff]", " ", f"{table.number} {table.caption}")
    sheet = book.add_worksheet(name[:31].strip())
    numeric = paper.numeric_columns(table)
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
    assert isinstance(cell, Number | PValue)
    digits, exponent, _ = cell.plain().partition("e")
    decimals = len(digits.partition(".")[2])
    mantissa = "0." + "0" * decimals if decimals else "0"
    return mantissa + ("E+00" if exponent else "") + (f'"{cell.stars}"' if cell.stars else "")
