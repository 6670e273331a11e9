"""Where the table begins, under its titles, and what its columns are."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message, listed
from esquadro.sources.base import Decision, require_distinct
from esquadro.sources.cells.numbers import NATIVE, gap_spellings, is_number
from esquadro.sources.options import Settings

HEAD_RECORDS = 300
CLOSING_ROWS = 12
USUAL_GAPS = gap_spellings(None)
_FIGURE = re.compile(rf"{NATIVE}|[-+−(]?(?:R?\$\s*)?[.,]?[0-9]|-?inf$", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|%|[°º]c|r\$|us\$|(?:k?g|mg|ton|[ckm]?m[²³23]?|m?l|ha|min)(?:/\w+)?"
    r"|dias|meses|anos|days|months|years|arrobas|@|[-=_+]{3,}",
    re.IGNORECASE,
)


class Record(NamedTuple):
    line: int
    cells: list[str]
    """Without outer spaces."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


class Outline(NamedTuple):
    columns: dict[str, int]
    """The position of each column in a record."""
    fields: int
    """The length of a record, with any empty cells around the table."""
    first: int
    """The index of the first record under the header."""
    figures: list[int]
    """The positions of the columns that hold numbers or dates."""
    labels: frozenset[str]
    """The words seen in the first rows."""
    decisions: list[Decision]


def is_figure(cell: str) -> bool:
    """Whether a cell starts as a number or a date does, so that a mistyped one counts too."""
    return _FIGURE.match(cell) is not None


def pattern_of(cell: str) -> str:
    """The same for labels of one series, such as "Boi 7" and "Boi 12"."""
    return re.sub("[0-9]+", "0", cell)


def is_period(cell: str) -> bool:
    """A year, perhaps with its month, as heads the columns of a wide table."""
    return re.fullmatch("(?:19|20)[0-9]{2}(?:[-/].*)?", cell) is not None


def usual_length(records: Sequence[Record]) -> int:
    """The length that accounts for the most cells: titles and notes are few or short."""
    lengths = Counter(len(record.cells) for record in records)
    return max(lengths, key=lambda length: (lengths[length] * length, lengths[length]))


def find_outline(
    records: Sequence[Record], settings: Settings, label: Message, row_names: bool = False
) -> Outline:
    """From the first records that are not empty. `row_names` allows for R's unnamed column."""
    shape, header, first = _locate(records, settings.header, label)
    if shape.fields > limits.COLUMNS:
        raise EsquadroError(
            "{file} has {count:,} columns, and the limit is {limit:,}. Is each row an observation?",
            file=label,
            count=shape.fields,
            limit=limits.COLUMNS,
        )
    rows = [row.cells for row in records[first:] if len(row.cells) == shape.fields]
    if header is None:
        names, decisions = [], [Decision(Message("no header"))]
    else:
        names = _names(records[header], shape.fields, rows, row_names, label)
        decisions = _header_decisions(records, header, first)
    filled = {j for j, cells in enumerate(zip(*rows, strict=True)) if any(cells)}
    positions = sorted(filled | {j for j, name in enumerate(names) if name})
    names = [Record(0, names).cell(j) or f"column{n}" for n, j in enumerate(positions, start=1)]
    require_distinct(names)
    labels = frozenset(cell.casefold() for cells in rows[:-CLOSING_ROWS] for cell in cells)
    columns = dict(zip(names, positions, strict=True))
    return Outline(columns, shape.fields, first, shape.figures, labels, decisions)


def _locate(
    records: Sequence[Record], line: int | None, label: Message
) -> tuple["_Shape", int | None, int]:
    """The table's shape, and the indices of its header and of its first row."""
    if not line:
        shape = _Shape(records)
        return (shape, None, 0) if line == 0 else (shape, *shape.header(label))
    for index, record in enumerate(records):
        if record.line == line:
            return _Shape(records[index:]), index, index + 1
    raise EsquadroError(
        "Line {line} of {file} is empty, so it is no header.", line=line, file=label
    )


class _Shape:
    """What the bulk of the records look like."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self.fields = usual_length(records)
        self._body = [record for record in records if len(record.cells) == self.fields]
        columns = list(zip(*(record.cells for record in self._body[:60]), strict=True))
        self._used = [j for j, cells in enumerate(columns) if any(cells)]
        self.figures = [j for j, cells in enumerate(columns) if _mostly_figures(cells)]

    def header(self, label: Message) -> tuple[int, int]:
        """The indices of the header and of the record that follows it and any row of units."""
        records = self._records
        header = next((i for i, record in enumerate(records) if self._is_full(record)), 0)
        for index in range(header + 1, len(records) if self.figures else 0):
            record = records[index]
            if self._is_heading(record, index, records[header]):
                if index == header + 1 and self._is_units(record, records[header]):
                    return header, index + 1
                header = index
            elif (
                len(record.cells) == self.fields
                and self._is_full(record)
                and not self._is_title(index)
            ):
                break
        if not self._is_data(records[header]):
            return header, header + 1
        if header and 1 < len(records[header - 1].cells) != self.fields:
            return header - 1, header  # Too few names, which is the fault to report.
        raise EsquadroError(
            "{file} seems to have no header: line {line} holds {cells}. Add a line of names, or "
            "give --header 0 to call the columns column1, column2 and so on, or --header {line} "
            "if these are the names.",
            file=label,
            line=records[header].line,
            cells=listed((cell.removeprefix(NATIVE) for cell in records[header].filled), 4),
        )

    def _is_full(self, record: Record) -> bool:
        filled = record.filled
        if filled[0].endswith(":") and len(filled) <= 2:
            return False
        unnamed_index = len(record.cells) == 2 and not record.cells[0]
        return 2 * (len(filled) + unnamed_index) > len(self._used)

    def _is_title(self, index: int) -> bool:
        """A pair such as "Year; 2020", when an empty line and then the header come soon after."""
        record, *later = self._records[index : index + 10]
        if 0 not in self.figures or is_figure(record.cell(0)):
            return False
        apart = (b for a, b in pairwise([record, *later]) if b.line > a.line + 1)
        return any(not any(map(is_figure, row.filled)) and self._is_full(row) for row in apart)

    def _is_heading(self, record: Record, index: int, above: Record) -> bool:
        if not self._is_full(record):
            return False
        cells = [record.cell(j) for j in self.figures]
        if not any(cell.upper() not in USUAL_GAPS and not is_figure(cell) for cell in cells):
            return False
        repeated = any(
            a == b and a and not is_figure(a)
            for a, b in zip(record.cells, above.cells, strict=False)
        )
        if repeated or (len(above.cells) != self.fields and len(record.cells) == self.fields):
            return True
        later = self._records[index + 1 : index + 30]
        is_level = any(
            cell and pattern_of(cell) == pattern_of(row.cell(j))
            for j, cell in enumerate(record.cells)
            if not is_figure(cell)
            for row in later
        )
        return not is_level and not any(map(is_figure, cells))

    def _is_units(self, record: Record, above: Record) -> bool:
        units = sum(_UNIT.fullmatch(cell) is not None for cell in record.filled)
        if len(record.filled) < len(above.filled) == len(self._used) and not record.cell(
            self._used[0]
        ):
            return True
        return 2 * units >= len(record.filled) and len(above.filled) >= len(record.filled)

    def _is_data(self, record: Record) -> bool:
        """Figures stand over the figures, and they are not different years or months."""
        cells = [record.cell(j).removeprefix(NATIVE) for j in self.figures if record.cell(j)]
        if len(set(cells)) == len(cells) > 1 and all(map(is_period, cells)):
            return False
        values = [is_number(cell) or (is_figure(cell) and cell[-1].isdigit()) for cell in cells]
        gaps = [cell.upper() in USUAL_GAPS for cell in cells]
        return any(values) and all(map(max, values, gaps))


def _mostly_figures(cells: Sequence[str]) -> bool:
    figures = sum(is_figure(cell) for cell in cells)
    words = sum(cell.upper() not in USUAL_GAPS for cell in cells) - figures
    # The header and a title or a note are words even in a column of numbers.
    return figures > 0 and figures >= words - 2


def _names(
    header: Record, fields: int, rows: Sequence[list[str]], row_names: bool, label: Message
) -> list[str]:
    names = [" ".join(cell.removeprefix(NATIVE).splitlines()) for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    spills = len(header.cells) < fields and any(any(cells[len(names) :]) for cells in rows)
    if spills and len(header.cells) == fields - 1:
        firsts = {cells[0] for cells in rows}
        if len(firsts) == len(rows) and (row_names or not any(map(is_figure, firsts))):
            return ["", *names]
    if spills or len(names) > fields:
        raise EsquadroError(
            "In {file}, the header on line {line} has {names} names, but the rows have {fields} "
            "fields. If a name or a number holds the separator, put it in quotes; otherwise give "
            "--sep or --header.",
            file=label,
            line=header.line,
            names=len(names),
            fields=fields,
        )
    return names


def _header_decisions(records: Sequence[Record], header: int, first: int) -> list[Decision]:
    decisions = [
        Decision(Message("the header on line {line}", line=records[header].line), header > 0)
    ]
    if first > header + 1:
        line = records[first - 1].line
        decisions.append(Decision(Message("the units on line {line} left out", line=line)))
    return decisions
