"""Lines that begin with #: comments, unless they are the header or the table's own rows."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from esquadro.sources.cells.gaps import EXCEL_ERRORS
from esquadro.sources.cells.numbers import is_number
from esquadro.sources.cells.record import Record
from esquadro.sources.cells.shape import Shape
from esquadro.sources.delimited.dialect import Dialect

_HASH, _NEWLINE = b"#\n"
_ERRORS = b"|".join(re.escape(error[1:].encode()) for error in EXCEL_ERRORS)
_COMMENT = rb"^#(?!(?i:%b))[^\n]*" % _ERRORS
_ANY_COMMENT = re.compile(_COMMENT, re.MULTILINE)
# A quoted field comes first, since a line within one is no comment.
_QUOTED_OR_COMMENT = re.compile(rb'(?<![^,;\t| \n])"(?:[^"]|"")*+"?|(%b)' % _COMMENT, re.MULTILINE)
_COUNTED_ROWS = 5
_NAME_AFTER_MARK = re.compile(r"#+\s*(?!of |de )(?=[^\W\d])")


def are_comments(head: bytes) -> bool:
    """Not where most of the rows begin so, as do identifiers such as #12 and colours."""
    others = sum(bool(line.strip()) for line in _ANY_COMMENT.sub(b"", head).splitlines())
    return others > max(len(re.findall(rb"(?m)^#\w*[0-9]\w*[,;\t| ]", head)), 1)


def without_comments(data: bytes, is_comment: Callable[[bytes], bool] = bool) -> bytes:
    """Each becomes an empty line, so that the others keep their numbers."""
    if b"#" not in data:
        return data
    codes = np.frombuffer(data, np.uint8)
    starts = np.flatnonzero(codes == _HASH)
    if not ((starts == 0) | (codes[starts - 1] == _NEWLINE)).any() or not _ANY_COMMENT.search(data):
        return data
    return _QUOTED_OR_COMMENT.sub(lambda m: b"" if m[1] and is_comment(m[1]) else m[0], data)


def could_be_row(comment: bytes, dialect: Dialect, shape: Shape) -> bool:
    """Whether it has a row's fields, with numbers where the rows do."""
    record = _record(comment, 0, dialect)
    cells = [record.cell(j) for j in shape.figures if j]
    if len(record.cells) != shape.fields or any(map(shape.is_word, cells)):
        return False
    return any(map(is_number, cells)) if cells else not re.match(rb"#[\s#]", comment)


def with_commented_header(
    records: list[Record],
    head: bytes,
    dialect: Dialect,
    line: int | None,
    missing: Sequence[str] | None,
) -> list[Record]:
    """With the comment that holds the names, if one does. `line` is the header's, if told."""
    above = head.split(b"\n", line or records[0].line)[: line or records[0].line - 1]
    comments = [(n, text) for n, text in enumerate(above, start=1) if _ANY_COMMENT.match(text)]
    if line == 0 or not comments or (line and comments[-1][0] != line):
        return records
    shape = Shape(records, missing)
    header: list[Record] = []
    for number, text in comments[-1:] if line else reversed(comments):
        is_row = any(shape.figures) and could_be_row(text, dialect, shape)
        if not line and (is_row or not re.search(rb"\w", text)):
            continue
        names = _as_header(text, number, dialect, shape, _are_counted(records))
        is_tight = not re.match(rb"#[\s#]", text)
        # A second line may hold the names over the units, as in NOAA's files.
        is_meant = is_tight or (shape.is_row(records[0]) and not header)
        if not line and not (is_meant and len(names.cells) == shape.fields):
            break
        header.append(names)
    return sorted([*header, *records])


def _are_counted(records: Sequence[Record]) -> bool:
    """Whether the first column numbers the rows, so that # may be its name."""
    firsts = [record.cell(0) for record in records[:_COUNTED_ROWS]]
    return any(firsts == [str(start + row) for row in range(len(firsts))] for start in (0, 1))


def _as_header(text: bytes, line: int, dialect: Dialect, shape: Shape, is_counted: bool) -> Record:
    """The mark is taken off, unless it is a name or part of one, as in "# of eggs"."""
    marked = _record(text, line, dialect)
    may_be_name = len(marked.cells) <= shape.fields and (is_counted or not dialect.spaces)
    if marked.cells[0] == "#" and not may_be_name:
        return Record(line, marked.cells[1:])
    mark = _NAME_AFTER_MARK.match(marked.cells[0])
    return Record(line, [marked.cells[0][mark.end() :], *marked.cells[1:]]) if mark else marked


def _record(text: bytes, line: int, dialect: Dialect) -> Record:
    return next(dialect.records(dialect.regular(text + b"\n"), line))
