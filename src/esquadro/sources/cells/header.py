"""Which records hold the names: under any titles, and above the first observation."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from esquadro.errors import EsquadroError
from esquadro.message import Message, listed
from esquadro.questions import Choice, Question, UnclearError
from esquadro.sources.cells.gaps import WORDS_LIKE_GAPS, as_typed
from esquadro.sources.cells.record import Record, is_figure, pattern_of
from esquadro.sources.cells.shape import Shape

_MOST_HEADER_ROWS = 6
_UNIT = re.compile(
    r"[(\[].*[)\]]|%|[°º]c|r\$|us\$|(?:k?g|mg|ton|[ckm]?m[²³23]?|m?l|ha|min)(?:/\w+)?"
    r"|dias|meses|anos|days|months|years|arrobas|@|[-=_+]{3,}",
    re.IGNORECASE,
)


class Header(NamedTuple):
    """Indices into the records."""

    rows: range
    first: int
    """The first observation, which is past any row of units."""


def told_header(records: Sequence[Record], line: int, label: Message) -> Header:
    if line == 0:
        width = max(len(record.cells) for record in records)
        is_title = (len(r.cells) == 1 < width and not is_figure(r.cells[0]) for r in records)
        return Header(range(0), list(is_title).index(False))
    for index, record in enumerate(records):
        if record.line == line:
            return Header(range(index, index + 1), index + 1)
    raise EsquadroError(
        "Line {line} of {file} is empty, so it is no header.", line=line, file=label
    )


class HeaderSearch:
    """A full record is passed over only on proof that it is a title or part of the header."""

    def __init__(
        self, records: Sequence[Record], shape: Shape, label: Message, is_tabbed: bool
    ) -> None:
        self._records = records
        self._shape = shape
        self._label = label
        self._is_tabbed = is_tabbed

    def find(self) -> Header:
        records = self._records
        shape = self._shape
        last = next((i for i, record in enumerate(records) if shape.is_full(record)), 0)
        if self._is_observation(last) and not self._is_setting(last):
            last = self._sparse_header(last)
            return Header(self._with_rows_above(last), last + 1)
        for index in range(last + 1, len(records) if shape.figures else 0):
            record = records[index]
            above = records[last]
            if index == last + 1 and self._is_units(index):
                return Header(self._with_rows_above(last), index + 1)
            if index == last + 1 and self._continues(index):
                last = index
            elif self._is_setting(index):
                continue
            elif not shape.is_full(record):
                if shape.fits(above) and shape.fits(record) and shape.is_row(record):
                    break
            elif not self._could_be_names(index):
                if shape.fits(record):
                    break
            elif self._was_title(last, index):
                last = index
            else:
                raise self._which_line(above, record)
        return Header(self._with_rows_above(last), last + 1)

    def _is_observation(self, index: int) -> bool:
        record = self._records[index]
        shape = self._shape
        cells = shape.under_figures(record)
        if index and cells and all(map(shape.is_gap, cells)) and not {*cells} & {*WORDS_LIKE_GAPS}:
            return shape.fits(self._records[index - 1])
        if not shape.is_row(record):
            return False
        years = shape.years_of(record)
        if len(set(years)) == len(years) > 1:
            return False
        return not (self._shares_stub(index) or self._shares_stub(index + 1))

    def _sparse_header(self, index: int) -> int:
        """The first full record is an observation, so the names above it must fill few cells."""
        records = self._records
        shape = self._shape
        while index and shape.fits(records[index - 1]) and self._is_observation(index - 1):
            index -= 1
        if index:
            above = records[index - 1]
            spaced = self._is_tabbed and len(above.text.split()) == len(shape.used)
            if spaced or len(above.filled) > 1 or (shape.fits(above) and len(shape.used) == 2):
                return index - 1
        record = records[index]
        unclear = Message(
            "{file} seems to have no header: line {line} holds {cells}.",
            file=self._label,
            line=record.line,
            cells=listed(map(as_typed, record.filled), 4),
        )
        choices = [
            Choice(
                Message("it is an observation, under columns to call column1, column2 and so on"),
                {"header": 0},
            ),
            Choice(Message("these are the names"), {"header": record.line}),
        ]
        raise UnclearError(Question(unclear, choices, self._label, record.line))

    def _with_rows_above(self, last: int) -> range:
        """The rows that may group the names, as a year does over its crops."""
        records = self._records
        top = last
        while top and last - top < _MOST_HEADER_ROWS:
            above = records[top - 1]
            groups = len(above.filled) > 1 or not above.cell(self._shape.used[0])
            if not (self._shares_stub(top) or (groups and self._is_adjacent(top))):
                break
            top -= 1
        return range(top, last + 1)

    def _is_adjacent(self, index: int) -> bool:
        above = self._records[index - 1]
        lines = 1 + sum(cell.count("\n") for cell in above.cells)
        return self._records[index].line <= above.line + lines

    def _shares_stub(self, index: int) -> bool:
        """Whether it repeats a name of the record above, which no observation has for a label."""
        if not 0 < index < len(self._records):
            return False
        shape = self._shape
        record = self._records[index]
        above = self._records[index - 1]
        if shape.has_values(record) or shape.has_values(above):
            return False
        if all(map(shape.is_gap, shape.under_figures(record))):
            return False
        later = self._records[index + _MOST_HEADER_ROWS :][:30]
        later = [*later, *filter(shape.has_values, self._records[index:][:_MOST_HEADER_ROWS])]
        return any(
            cell == above.cell(j) and shape.is_word(cell) and all(r.cell(j) != cell for r in later)
            for j, cell in enumerate(record.cells)
        )

    def _continues(self, index: int) -> bool:
        """Whether it is a further row of the header above it."""
        if self._shares_stub(index):
            return True
        shape = self._shape
        record = self._records[index]
        above = self._records[index - 1]
        leaves_blanks = any(record.cell(j) and not above.cell(j) for j in shape.used[1:])
        repeats = len(set(above.filled)) < len(above.filled)
        if not (leaves_blanks or repeats):
            return False
        if self._could_be_names(index):
            return True
        return len(set(shape.years_of(record))) > 1 and not record.cell(shape.used[0])

    def _is_units(self, index: int) -> bool:
        record = self._records[index]
        above = self._records[index - 1]
        shape = self._shape
        if not self._could_be_names(index) or len(record.filled) > len(above.filled):
            return False
        units = sum(_UNIT.fullmatch(cell) is not None for cell in record.filled)
        all_named = len(set(above.filled)) == len(shape.used)
        return 2 * units >= len(record.filled) or (all_named and not record.cell(shape.used[0]))

    def _is_setting(self, index: int) -> bool:
        """A pair such as "Year; 2020", when an empty line and then the header come soon after."""
        record, *later = self._records[index : index + 10]
        if 0 not in self._shape.figures or not self._shape.is_word(record.cell(0)):
            return False
        if not any(map(is_figure, record.filled)):
            return False
        apart = (b for a, b in pairwise([record, *later]) if b.line > a.line + 1)
        return any(
            all(map(self._shape.is_word, r.filled)) and self._shape.is_full(r) for r in apart
        )

    def _could_be_names(self, index: int) -> bool:
        """It has words and no numbers over the figures, and no label that the rows below have."""
        record = self._records[index]
        shape = self._shape
        if shape.has_values(record) or not any(map(shape.is_word, shape.under_figures(record))):
            return False
        later = [row for row in self._records[index + 1 : index + 30] if shape.has_values(row)]
        return not any(
            pattern_of(cell) == pattern_of(row.cell(j))
            for j, cell in enumerate(record.cells)
            if shape.is_word(cell)
            for row in later
        )

    def _was_title(self, last: int, index: int) -> bool:
        shape = self._shape
        above = self._records[last]
        record = self._records[index]
        if len(above.cells) != shape.fields or index > last + 1 or not self._is_adjacent(index):
            return True
        return len(above.filled) < len(record.filled) - (not above.cell(shape.used[0]))

    def _which_line(self, above: Record, record: Record) -> UnclearError:
        unclear = Message(
            "In {file}, the names could be on line {upper}, {above}, or on line {lower}, {below}, "
            "which has no numbers either.",
            file=self._label,
            upper=above.line,
            above=listed(map(as_typed, above.filled), 4),
            lower=record.line,
            below=listed(map(as_typed, record.filled), 4),
        )
        words = dict.fromkeys(filter(self._shape.is_word, self._shape.under_figures(record)))
        choices = [
            Choice(
                Message("line {line} is an observation with gaps", line=record.line),
                {"header": above.line, "missing": [*self._shape.gaps_in_use(), *words]},
            ),
            Choice(Message("it holds the names"), {"header": record.line}),
        ]
        return UnclearError(Question(unclear, choices, self._label, record.line))
