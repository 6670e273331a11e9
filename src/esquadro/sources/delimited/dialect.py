"""Which character separates the fields."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from esquadro import limits
from esquadro.message import Message
from esquadro.sources.cells.numbers import is_number
from esquadro.sources.cells.outline import HEAD_RECORDS, Record, usual_length
from esquadro.sources.delimited.records import Records, with_regular_quotes, with_tabs
from esquadro.sources.options import SPACES

_DECLARED = re.compile(rb'"?sep=([\t!#-/:-@|])"?[,;\t]*\r?\n', re.IGNORECASE)
_SAMPLE_BYTES = 1 << 16
_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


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
            return Message(f"{_NAMES[self.separator]} between fields")
        return Message('"{mark}" between fields', mark=self.separator)


# Commas and spaces also occur within numbers and names, so they come last.
_CANDIDATES = (*map(Dialect, "\t;|,"), Dialect("\t", spaces=1), Dialect("\t", spaces=2))
_ONE_COLUMN = Dialect("\x1f")


def without_declaration(head: bytes) -> tuple[bytes, str | None]:
    """Excel's `sep=;` line becomes an empty one, so that the others keep their numbers."""
    declared = _DECLARED.match(head)
    return (b"\n" + head[declared.end() :], declared[1].decode()) if declared else (head, None)


def find_dialect(head: bytes, separator: str | None) -> Dialect:
    """The first candidate under which a line of names is followed by rows of the same length."""
    if separator and separator != SPACES:
        return Dialect(separator)
    head = (
        head[: max(head.find(b"\n", _SAMPLE_BYTES) + 1, 0) or None]
        if head.count(b"\n", 0, _SAMPLE_BYTES) > 40
        else head
    )
    candidates = [one for one in _CANDIDATES if one.spaces or not separator]
    doubtful = []
    for dialect in candidates:
        if (b" " if dialect.spaces else dialect.separator.encode()) not in head:
            continue
        records = list(islice(dialect.records(dialect.regular(head)), HEAD_RECORDS))
        if not _divides(records):
            continue
        if _has_header(records):
            return dialect
        doubtful.append(dialect)
    lines = [record.cells[0] for record in islice(_ONE_COLUMN.records(head), HEAD_RECORDS)]
    if doubtful and not (all(map(is_number, lines[1:])) and not is_number(lines[0])):
        return doubtful[0]
    return candidates[0] if separator else _ONE_COLUMN


def _divides(records: list[Record]) -> bool:
    """Whether the lines that have figures mostly split, and mostly alike."""
    rows = [r for r in records if re.search("[0-9]", r.filled[-1] + r.filled[0])] or records
    if not rows:
        return False
    length = usual_length(records)
    alike = sum(len(row.cells) == length for row in rows)
    return length > 1 and (2 * alike >= len(rows) or alike > 5)


def _has_header(records: list[Record]) -> bool:
    """Whether a line of about the rows' length has words and no broken numbers."""
    length = usual_length(records)
    for record, following in zip(records, records[1:] or records, strict=False):
        trailing = len(record.cells) == length - 1 > 1 and not following.cells[-1]
        if len(record.cells) == length or trailing or record.cells[length:] == [""]:
            return (
                sum(not re.search("[0-9]", cell) or cell[0].isalpha() for cell in record.filled) > 0
            )
    return False
