"""A sheet of a workbook as a grid of cells."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from esquadro.errors import EsquadroError
from esquadro.message import Message, listed, quoted
from esquadro.sources.base import Decision, NameFinder
from esquadro.sources.cells.gaps import UNCALCULATED
from esquadro.sources.cells.grid import KeyWords
from esquadro.sources.cells.names import Typing
from esquadro.sources.cells.notes import find_ending
from esquadro.sources.cells.outline import HEAD_RECORDS, find_outline
from esquadro.sources.cells.record import Record
from esquadro.sources.frames import explained
from esquadro.sources.options import Settings
from esquadro.sources.workbooks.cells import CellReader
from esquadro.sources.workbooks.content import checked_content
from esquadro.sources.workbooks.markup import Markup, is_open_document, read_markup
from esquadro.sources.workbooks.merging import filled

_TAIL_CELLS = 30_000
_LINE = "line"


class _Sheet(NamedTuple):
    name: str
    cells: pl.DataFrame
    """The rows that are not empty, each after its number."""
    hidden: Sequence[int]
    """Rows, from 0."""
    errors: set[str]


class SheetGrid:
    """The reader gives no stream, so the sheet is held whole, and is its own only chunk."""

    implied_decimal: str | None = None
    quotes_numbers = False
    share = 1.0
    is_last = True

    def __init__(self, path: Path, label: Message, settings: Settings) -> None:
        with explained(label):
            content = checked_content(path, label)
            # From bytes, the format follows from the content and not from the name.
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            sheet = _chosen_sheet(book, content, settings.sheet, label)
        self.label = Message("{file}, sheet {name}", file=label, name=quoted(sheet.name))
        head = _records(sheet.cells.head(HEAD_RECORDS + (settings.header or 0)))
        self.outline = find_outline(head, settings, self.label, Typing())
        body = sheet.cells.slice(len(self.outline.above))
        tail = body.tail(max(_TAIL_CELLS // body.width, 50, settings.footer or 0))
        self.ending = find_ending(_records(tail), self.outline, settings)
        self._rows = self._within_margins(body.head(body.height - len(self.ending.notes)))
        count = len(book.sheet_names)
        text = Message("sheet {name} of {count}", name=quoted(sheet.name), count=count)
        chosen = Decision(text, count > 1 and settings.sheet is None)
        self.decisions = [chosen, *self.outline.decisions, *self.ending.decisions]
        if hidden := int(np.isin(self._rows[_LINE] - 1, sheet.hidden).sum()):
            text = Message("hidden or filtered rows included ({count:,})", count=hidden)
            self.decisions.append(Decision(text))
        for error in sorted(sheet.errors):
            self.decisions.append(Decision(Message("{gap} as a gap", gap=quoted(error))))

    def chunks(self) -> Iterator["SheetGrid"]:
        yield self

    def cells(self, positions: Sequence[int]) -> dict[int, pl.Series]:
        return {j: self._rows.to_series(j + 1) for j in positions}

    def parsed(
        self,
        dtypes: Mapping[int, pl.DataType],
        commas: Sequence[int],
        gaps: Mapping[int, Sequence[str]],
    ) -> None:
        return None

    def line(self, row: int) -> int:
        return int(self._rows[_LINE][row])

    def may_hold_commas(self) -> bool:
        return True

    def edges(self) -> Sequence[Record]:
        return [*_records(self._rows.head(1)), *_records(self._rows.tail(1))]

    def holds_cell(self, key: KeyWords, test: Callable[[str], bool]) -> bool:
        columns = self._rows.drop(_LINE).get_columns()
        found = (cells.filter(cells.str.contains(key.words)).unique() for cells in columns)
        return any(test(cell) for cells in found for cell in cells)

    def _within_margins(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A remark beside the table must not make an observation of an otherwise empty row."""
        own = [rows.columns[j + 1] for j in self.outline.columns.values()]
        return rows.filter(pl.any_horizontal(pl.col(own).is_not_null()))


def _chosen_sheet(
    book: CalamineWorkbook, content: bytes, wanted: str | int | None, label: Message
) -> _Sheet:
    """By default, the first visible sheet with a table, or failing that with anything."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if wanted is not None:
        names = [_sheet_name(book.sheet_names, wanted, label)]
    cover = None
    for name in names:
        sheet = _read_sheet(book, content, name)
        if sheet and sheet.cells.height > 1 and sum(c.count() > 0 for c in sheet.cells) > 2:
            return sheet
        cover = cover or sheet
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


def _read_sheet(book: CalamineWorkbook, content: bytes, name: str) -> _Sheet | None:
    knows_merges = not is_open_document(content)
    sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
    if sheet.start is None:
        return None
    markup = read_markup(content, name)
    reader = CellReader()
    if knows_merges:
        markup = markup._replace(merged=sheet.merged_cell_ranges)
    # The rows come from the sheet's top, but only from its first used column.
    frame = reader.frame(sheet.iter_rows(preserve_errors=True, empty_as_none=True), sheet.width)
    frame = _marked(frame, markup, sheet.start[1])
    is_filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    cells = frame.with_row_index(_LINE, offset=1).filter(is_filled)
    return _Sheet(name, cells, markup.hidden, reader.errors) if cells.height else None


def _marked(frame: pl.DataFrame, markup: Markup, first_column: int) -> pl.DataFrame:
    """With its formulas that have no value marked, and its merged cells filled."""
    if not (markup.uncalculated or markup.merged):
        return frame
    height = max([frame.height, *(row + 1 for row, _ in markup.uncalculated)])
    columns = {
        j: cells.extend_constant(None, height - frame.height)
        for j, cells in enumerate(frame, start=first_column)
    }
    by_column: dict[int, list[int]] = {}
    for row, j in markup.uncalculated:
        by_column.setdefault(j, []).append(row)
    empty = pl.repeat(None, height, dtype=pl.String, eager=True)
    for j, rows in by_column.items():
        columns[j] = columns.get(j, empty).clone().scatter(rows, UNCALCULATED)
    columns = filled(columns, markup.merged)
    return pl.DataFrame({str(j): columns[j] for j in sorted(columns)})


def _records(rows: pl.DataFrame) -> list[Record]:
    return [Record(line, [cell or "" for cell in cells]) for line, *cells in rows.iter_rows()]
