"""Which character separates the fields."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from esquadro import limits
from esquadro.message import Message
from esquadro.sources.cells.numbers import is_number
from esquadro.sources.cells.record import Record, is_figure, is_period, usual_length
from esquadro.sources.delimited.records import Records, with_regular_quotes, with_tabs
from esquadro.sources.options import SPACES

_DECLARED = re.compile(rb'"?sep=([\t!#-/:-@|])"?[,;\t]*\r?\n', re.IGNORECASE)
_SAMPLE_LINES = 200
# The mark of several values taken for one.
_RUN_TOGETHER = re.compile(r'[0-9%][;|,\t]|[;|\t]|[0-9%] +[-0-9][0-9.,]*(?: |$)|"')
_NAMES = {
    ",": Message("commas between fields"),
    ";": Message("semicolons between fields"),
    "\t": Message("tabs between fields"),
    "|": Message("bars between fields"),
}


class Dialect(NamedTuple):
    separator: str
    spaces: int = 0
    """In aligned text, the fewest spaces that part two fields. They become a tab."""

    def regular(self, data: bytes) -> bytes:
        """The bytes with one separator between fields and quotes only around them."""
        if self.spaces:
            data = with_tabs(data, self.spaces)
        if b'"' in data and Records(data, self.separator).has_stray_quotes():
            data = with_regular_quotes(data, self.separator)
        return data

    def records(self, data: bytes, first_line: int = 1) -> Iterator[Record]:
        """The records of regular bytes that are not empty."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        text = data.decode(errors="replace").replace("\r", "")
        reader = csv.reader(io.StringIO(text), delimiter=self.separator)
        line = first_line
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Record(line, cells)
            line = first_line + reader.line_num

    def description(self) -> Message:
        if self.spaces:
            return Message("spaces between fields")
        if self.separator in _NAMES:
            return _NAMES[self.separator]
        return Message('"{mark}" between fields', mark=self.separator)


# Commas and spaces also occur within numbers and names, so they come last.
_CANDIDATES = (*map(Dialect, "\t;|,"), Dialect("\t", spaces=1), Dialect("\t", spaces=2))
_ONE_COLUMN = Dialect("\x1f")


def without_declaration(head: bytes) -> tuple[bytes, str | None]:
    """Excel's `sep=;` line becomes an empty one, so that the others keep their numbers."""
    declared = _DECLARED.match(head)
    return (b"\n" + head[declared.end() :], declared[1].decode()) if declared else (head, None)


def find_dialect(head: bytes, separator: str | None) -> Dialect:
    """The candidate that best cuts the lines into a table; the first of them on a tie."""
    if separator and separator != SPACES:
        return Dialect(separator)
    head = b"\n".join(head.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]) + b"\n"
    best = _CANDIDATES[-2] if separator else _ONE_COLUMN
    best_score = 0.0
    for dialect in _CANDIDATES[-2:] if separator else _CANDIDATES:
        present = (b" " if dialect.spaces else dialect.separator.encode()) in head
        if present and best_score < 1 and (score := _score(head, dialect)) > best_score:
            best = dialect
            best_score = score
    return best


def _score(head: bytes, dialect: Dialect) -> float:
    """From 0 to 1: rows of one length, of whole values, under a line of as many names."""
    records = list(dialect.records(dialect.regular(head)))
    length = usual_length(records) if records else 1
    # Titles and notes seldom start or end with a figure; they should not count against it.
    rows = [r for r in records if is_figure(r.filled[0]) or is_figure(r.filled[-1])] or records
    alike = [row for row in rows if len(row.cells) == length]
    if length == 1 or not alike or (2 * len(alike) < len(rows) and len(alike) < 5):
        return 0.0
    if dialect.spaces and len(records[0].cells) == 1 and not any(map(is_figure, alike[0].cells)):
        return 0.0  # One column of names of several words.
    above = [record for record in records if record.line <= alike[0].line]
    headed = any(_could_name(record, alike[0]) for record in above)
    if not headed and len(above) > 1 and len(above[-2].cells) == 1:
        lines = (dialect.separator.join(row.cells) for row in rows)
        if all(map(is_number, lines)):
            return 0.0  # One column of numbers with decimal commas.
    cells = [cell for row in alike[:10] for cell in row.filled[:50]]
    whole = sum(is_number(cell) or not _RUN_TOGETHER.search(cell) for cell in cells) / len(cells)
    return len(alike) / len(rows) * max(whole, 0.1) * (1.0 if headed else 0.3)


def _could_name(record: Record, row: Record) -> bool:
    """Rows may have one field more, for a trailing separator or R's row names, or one fewer."""
    names = sum(not is_figure(cell) or is_period(cell) for cell in record.filled)
    close = len(record.cells) > 1 and abs(len(record.cells) - len(row.cells)) <= 1
    return close and names == len(record.filled)
