"""A delimited text file as a grid of cells."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.questions import Choice, Question, UnclearError
from esquadro.sources.base import Decision
from esquadro.sources.cells.names import Typing
from esquadro.sources.cells.notes import Ending, find_ending
from esquadro.sources.cells.outline import HEAD_RECORDS, find_outline
from esquadro.sources.cells.record import Record
from esquadro.sources.delimited.chunk import TextChunk, TextFile
from esquadro.sources.delimited.comments import (
    are_comments,
    could_be_row,
    with_commented_header,
    without_comments,
)
from esquadro.sources.delimited.dialect import find_dialect, without_declaration
from esquadro.sources.delimited.records import Records, has_open_quote
from esquadro.sources.delimited.stream import LineStream, Span, line_too_long, not_text
from esquadro.sources.options import Settings

_TAIL_BYTES = 1 << 17
_FEWEST_TAIL_RECORDS = 4
_TAIL_RECORDS = 1000
_MOST_SPARE_BYTES = 1 << 20
_MOST_HELD_BYTES = 1 << 26
_MARKUP = re.compile(rb"\s*(?:<[!?a-zA-Z][^\n]*>|%PDF|[\[{]\s*[\[{\"])")
_QUOTED_NUMBER = re.compile(rb'[^\n]"-?[0-9]+(?:[.,][0-9]+)?"')


class TextGrid:
    def __init__(self, path: Path, label: Message, settings: Settings) -> None:
        self.label = label
        self._settings = settings
        self._stream = LineStream(path, label, settings.encoding)
        typed, declared = without_declaration(self._head())
        self._has_comments = b"#" not in typed or are_comments(typed)
        self._dropped_comments = False
        head = without_comments(typed) if self._has_comments else typed
        self._dialect = find_dialect(head.lstrip(b"\n"), settings.sep or declared)
        self.implied_decimal = {",": ".", ";": ","}.get(self._dialect.separator)
        regular = self._dialect.regular(head)
        records = list(
            islice(self._dialect.records(regular), HEAD_RECORDS + (settings.header or 0))
        )
        if not records:
            raise EsquadroError("{file} is empty.", file=label)
        if head != typed:
            records = with_commented_header(
                records, typed, self._dialect, settings.header, settings.missing
            )
        self.outline = find_outline(records, settings, label, self._typing(head, records))
        if not self.outline.rows:
            raise EsquadroError("{file} has a header but no rows.", file=label)
        self._lines_above = int(bool(declared))
        for record in self.outline.above[-1:]:
            self._lines_above = record.line + sum(cell.count("\n") for cell in record.cells)
        row = _line(regular, self.outline.rows[0].line)
        self.quotes_numbers = row.count(b'"') >= 2 * len(self.outline.rows[0].filled) and bool(
            _QUOTED_NUMBER.search(row)
        )
        self.ending = Ending([], [], [])
        by_position = settings.align == "position"
        self._file = TextFile(
            label, self._stream, self._dialect, self.outline, by_position, self._first_line
        )

    @property
    def decisions(self) -> list[Decision]:
        encoding = self._stream.encoding or "utf-8"
        usual = self._dialect in ((",", 0), ("\t", 0))
        found = [Decision(Message("{name} encoding", name=encoding), encoding != "utf-8")]
        if len(self.outline.columns) > 1:
            found.append(Decision(self._dialect.description(), not usual))
        if self._dropped_comments:
            found.append(Decision(Message("lines that begin with # left out")))
        return [*found, *self.outline.decisions, *self.ending.decisions]

    @property
    def encoding(self) -> str | None:
        """None while every byte has been ASCII."""
        return self._stream.encoding

    def spans(self, wanted: int) -> list[Span]:
        return self._stream.spans(wanted)

    def chunks(self, span: Span | None = None, has_end: bool = True) -> Iterator[TextChunk]:
        """The last chunk is held back until it is known to contain all the notes."""
        blocks = self._whole_records(span)
        held, share = next(blocks)
        index = 0
        for data, reached in blocks:
            ending = len(data) < _TAIL_BYTES or not self._trimmed(data[-_TAIL_BYTES:])
            if (ending or not self._trimmed(held[-_TAIL_BYTES:])) and len(held) < _MOST_HELD_BYTES:
                held = held + data
                share = reached
                continue
            yield TextChunk(self._file, held, share, index)
            held = data
            share = reached
            index = index + 1
        yield TextChunk(
            self._file, self._without_notes(held) if has_end else held, share, index, has_end
        )

    def _typing(self, head: bytes, records: list[Record]) -> Typing:
        first = _line(head, records[0].line)
        last = head.rstrip().rpartition(b"\n")[2]
        is_aligned = bool(self._dialect.spaces) and first.startswith(
            b" " * (1 + len(last) - len(last.lstrip()))
        )
        return Typing(self._dialect.separator == "\t", is_aligned or last.startswith(b'"'))

    def _is_comment(self, text: bytes) -> bool:
        answer = self._settings.comments
        if answer == "drop" or not could_be_row(text, self._dialect, self.outline.shape):
            self._dropped_comments = True
            return True
        if answer:
            return False
        lines = (line for data, _ in self._stream.blocks() for line in data.split(b"\n")[:-1])
        line = next(number for number, own in enumerate(lines, start=1) if own == text)
        unclear = Message(
            "In {file}, line {line} begins with #, but has the fields of a row: {text}.",
            file=self.label,
            line=line,
            text=quoted(text.decode(errors="replace").strip()),
        )
        choices = [
            Choice(Message("it is a comment, to leave out"), {"comments": "drop"}),
            Choice(Message("it is an observation"), {"comments": "keep"}),
        ]
        raise UnclearError(Question(unclear, choices, self.label, line))

    def _first_line(self, index: int) -> int:
        """The line on which a chunk starts. Only errors need it, so only they pay for it."""
        earlier = islice(self.chunks(), index)
        return self._lines_above + 1 + sum(chunk.data.count(b"\n") for chunk in earlier)

    def _head(self) -> bytes:
        """Enough lines to see the table, however long they are."""
        head = b""
        for data, _ in self._stream.blocks():
            head += data
            wanted = 21 + (self._settings.header or 0) + head.count(b"\n# ") + head.count(b"\n##")
            if head.count(b"\n") >= wanted or len(head) > 4 * limits.LINE_BYTES:
                # The rows of a wide file are slow to look at, and no more are needed.
                rest = head.split(b"\n", wanted)[-1]
                head = head[: -len(rest)] if len(rest) > _MOST_SPARE_BYTES else head
                break
        if b"\0" in head:
            raise not_text(self.label)
        if _MARKUP.match(head) and not self._settings.sep:
            raise EsquadroError(
                "{file} is a web page, PDF, XML or JSON, not a table of text. Save the table as "
                "CSV or .xlsx.",
                file=self.label,
            )
        return head

    def _whole_records(self, span: Span | None) -> Iterator[tuple[bytes, float]]:
        """The bytes under the header, never cut within a quoted field."""
        skipping = 0 if span and span[0] else self._lines_above
        carried = b""
        for data, share in self._stream.blocks(span):
            if skipping:
                *lines, data = data.split(b"\n", skipping)
                skipping -= len(lines)
            data = carried + data
            carried = b""
            if self._has_comments:
                data = without_comments(data, self._is_comment)
            data = self._dialect.regular(data)
            if has_open_quote(data):
                end = int(Records(data, self._dialect.separator).ends.max(initial=0))
                data, carried = data[:end], data[end:]
            if len(carried) > limits.LINE_BYTES:
                raise line_too_long(self.label)
            yield data, share
        if carried:
            raise EsquadroError(
                "In {file}, a quote is never closed, in the row that starts {text}. The file may "
                "be truncated.",
                file=self.label,
                text=quoted(carried[:200].decode(errors="replace").partition("\n")[0]),
            )

    def _trimmed(self, data: bytes) -> bytes:
        """Without the empty rows at the end."""
        content = len(data.rstrip(b' \t\r\n"' + self._dialect.separator.encode()))
        return data[: data.find(b"\n", content) + 1 or None] if content else b""

    def _without_notes(self, data: bytes) -> bytes:
        structure = Records(data, self._dialect.separator)
        starts = structure.starts[~structure.blank()]
        if not len(starts):
            return b""
        near = min(int((starts >= starts[-1] - _TAIL_BYTES).sum()), _TAIL_RECORDS)
        tail = starts[-max(near, _FEWEST_TAIL_RECORDS) - (self._settings.footer or 0) :]
        lines = data[tail[0] :]
        records = list(islice(self._dialect.records(lines, 0), len(tail)))
        self.ending = ending = find_ending(records, self.outline, self._settings)
        if not ending.notes:
            return data
        return data[: len(data) - len(lines.split(b"\n", ending.notes[0].line)[-1])]


def _line(data: bytes, number: int) -> bytes:
    return data.split(b"\n", number)[number - 1]
