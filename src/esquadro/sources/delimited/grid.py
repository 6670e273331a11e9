"""A delimited text file as a grid of cells."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Integers
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.sources.base import Decision
from esquadro.sources.cells.footer import find_footer
from esquadro.sources.cells.outline import HEAD_RECORDS, find_outline
from esquadro.sources.delimited.dialect import find_dialect, without_declaration
from esquadro.sources.delimited.records import Records
from esquadro.sources.delimited.stream import LineStream, line_too_long, not_text
from esquadro.sources.options import Settings

_TAIL_BYTES = 1 << 17
_MOST_HELD_BYTES = 1 << 26
_MARKUP = re.compile(rb"\s*(?:<[!?a-zA-Z][^\n]*>|%PDF|[\[{]\s*[\[{\"])")
# Stands for "." where the parser must not take it for a decimal mark, as it otherwise would.
_MASKED_POINT = "\x02"


class TextGrid:
    def __init__(self, path: Path, label: Message, settings: Settings) -> None:
        self.label, self._settings = label, settings
        self.stream = LineStream(path, label, settings.encoding)
        head, declared = without_declaration(self._head())
        self.dialect = find_dialect(head, settings.sep or declared)
        head = self.dialect.regular(head)
        records = self.dialect.records(head)
        above = list(islice(records, HEAD_RECORDS + (settings.header or 0)))
        if not above:
            raise EsquadroError("{file} is empty.", file=label)
        row_names = bool(self.dialect.spaces) or head.rstrip().rpartition(b"\n")[2].startswith(b'"')
        self.outline = find_outline(above, settings, label, row_names)
        if self.outline.first >= len(above):
            raise EsquadroError("{file} has a header but no rows.", file=label)
        self._lines_above = above[self.outline.first].line - 1
        self.implied_decimal = {",": ".", ";": ","}.get(self.dialect.separator)
        self._closing: list[Decision] = []

    @property
    def decisions(self) -> list[Decision]:
        encoding, usual = self.stream.encoding or "utf-8", self.dialect in ((",", 0), ("\t", 0))
        found = [Decision(Message("{name} encoding", name=encoding), encoding != "utf-8")]
        if len(self.outline.columns) > 1:
            found.append(Decision(self.dialect.description(), not usual))
        return [*found, *self.outline.decisions, *self._closing]

    def chunks(self) -> Iterator["TextChunk"]:
        """The last chunk is held back until it is known to contain the whole footer."""
        blocks = self._whole_records()
        held, share = next(blocks)
        index = 0
        for data, reached in blocks:
            ending = len(data) < _TAIL_BYTES or not self._trimmed(data[-_TAIL_BYTES:])
            if ending and len(held) < _MOST_HELD_BYTES:
                held, share = held + data, reached
                continue
            yield TextChunk(self, held, share, index)
            held, share, index = data, reached, index + 1
        yield TextChunk(self, self._without_footer(held, whole=not index), share, index)

    def first_line(self, index: int) -> int:
        """The line on which a chunk starts. Only errors need it, so only they pay for it."""
        earlier = islice(self.chunks(), index)
        return self._lines_above + 1 + sum(chunk.data.count(b"\n") for chunk in earlier)

    def _head(self) -> bytes:
        """Enough lines to see the table, however long they are."""
        head = b""
        for data, _ in self.stream.blocks():
            head += data
            lines = head.count(b"\n")
            if lines > 20 + (self._settings.header or 0) or len(head) > 4 * limits.LINE_BYTES:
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

    def _whole_records(self) -> Iterator[tuple[bytes, float]]:
        """The bytes under the header, never cut within a quoted field."""
        skipping, carried = self._lines_above, b""
        for data, share in self.stream.blocks():
            if skipping:
                *lines, data = data.split(b"\n", skipping)
                skipping -= len(lines)
            data, carried = self.dialect.regular(carried + data), b""
            if b'"' in data and data.count(b'"') % 2:
                end = int(Records(data, self.dialect.separator).ends.max(initial=0))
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
        content = len(data.rstrip(b' \t\r\n"' + self.dialect.separator.encode()))
        return data[: data.find(b"\n", content) + 1 or None] if content else b""

    def _without_footer(self, data: bytes, whole: bool) -> bytes:
        structure = Records(data, self.dialect.separator)
        starts = structure.starts[~structure.blank()]
        if not len(starts):
            return b""
        tail = starts[starts >= starts[-1] - _TAIL_BYTES]
        if self._settings.footer:
            tail = starts[-self._settings.footer - 1 :]
        lines = data[tail[0] :]
        records = list(islice(self.dialect.records(lines, 0), len(tail)))
        whole = whole and len(tail) == len(starts)
        kept, self._closing = find_footer(records, self.outline, self._settings, whole)
        if kept == len(records):
            return data
        return data[: len(data) - len(lines.split(b"\n", records[kept].line)[-1])]


class TextChunk:
    def __init__(self, grid: TextGrid, data: bytes, share: float, index: int) -> None:
        self._grid, self.data, self.share, self._index = grid, data, share, index
        self._separator = grid.dialect.separator

    def cells(self, positions: Sequence[int]) -> dict[int, pl.Series]:
        try:
            return self._read(self.data, dict.fromkeys(positions, pl.String()))
        except pl.exceptions.PolarsError as error:
            if "utf-8" in str(error):
                raise self._grid.stream.undecodable() from error
            raise EsquadroError(
                "{file} has a quote in the wrong place, at or after line {line}: {reason}",
                file=self._grid.label,
                line=self.line(0),
                reason=str(error).partition("\n")[0][:200],
            ) from error

    def parsed(
        self, dtypes: Mapping[int, pl.DataType], commas: Sequence[int], gaps: Sequence[str]
    ) -> dict[int, pl.Series] | None:
        has_points = bool(commas) and b"." in self.data
        apart = {j: dtypes[j] for j in commas} if has_points else {}
        together = {j: dtype for j, dtype in dtypes.items() if j not in apart}
        if (
            commas
            and not has_points
            and pl.Float64() in (dtypes[j] for j in dtypes if j not in commas)
        ):
            return None
        try:
            found = self._read(self.data, together, bool(commas) and not has_points, gaps)
            if apart:
                masked = self.data.replace(b".", _MASKED_POINT.encode())
                found |= self._read(
                    masked, apart, True, [g.replace(".", _MASKED_POINT) for g in gaps]
                )
        except pl.exceptions.PolarsError:
            return None
        return found

    def line(self, row: int) -> int:
        return self._line_of(
            int(self._structure.starts[row if self._kept is None else self._kept[row]])
        )

    def may_hold_commas(self) -> bool:
        return (b'"' if self._separator == "," else b",") in self.data

    @cached_property
    def _structure(self) -> Records:
        return Records(self.data, self._separator)

    @cached_property
    def _kept(self) -> Integers | None:
        """The records that are not empty, None meaning all, once their lengths are checked."""
        structure, fields = self._structure, self._grid.outline.fields
        blank = structure.blank()
        if (structure.ends - structure.starts).max(initial=0) > limits.LINE_BYTES:
            raise line_too_long(self._grid.label)
        if (ditto := structure.ditto_mark()) is not None:
            raise EsquadroError(
                'In {file}, line {line} has a lone quote ("). For "as above", type the value.',
                file=self._grid.label,
                line=self._line_of(ditto),
            )
        for record in np.flatnonzero((structure.field_counts() != fields) & ~blank):
            self._check_length(int(structure.starts[record]), int(structure.ends[record]))
        return np.flatnonzero(~blank) if blank.any() else None

    def _check_length(self, start: int, end: int) -> None:
        """A row may differ by empty fields at its end, unless a slip could look the same."""
        outline = self._grid.outline
        width = max(outline.columns.values()) + 1
        for record in self._grid.dialect.records(self.data[start:end]):
            count = len(record.cells)
            ends_full = count == width and record.cells[-1]
            padded = count > outline.fields and not any(record.cells[width:])
            if ends_full or (padded and self._separator != ","):
                continue
            raise EsquadroError(
                "In {file}, line {line} has {count} fields where the other rows have {fields}: "
                "{text}. The file is ragged or truncated. Give every row all its fields, with "
                "quotes around any that holds the separator.",
                file=self._grid.label,
                line=self._line_of(start),
                count=count,
                fields=outline.fields,
                text=quoted(
                    self.data[start : start + 200].decode(errors="replace").splitlines()[0]
                ),
            )

    def _line_of(self, offset: int) -> int:
        return self._grid.first_line(self._index) + self.data.count(b"\n", 0, offset)

    def _read(
        self,
        data: bytes,
        dtypes: Mapping[int, pl.DataType],
        decimal_comma: bool = False,
        gaps: Sequence[str] = (),
    ) -> dict[int, pl.Series]:
        kept, fields = self._kept, self._grid.outline.fields
        if not dtypes or not len(self._structure.ends):
            return {j: pl.Series(dtype=dtype) for j, dtype in dtypes.items()}
        names = [f"c{j}" for j in range(fields)]
        # Polars takes the width, and even a compression, from the first bytes: give it a header.
        frame = pl.read_csv(
            self._separator.join(names).encode() + b"\n" + data,
            separator=self._separator,
            schema={name: dtypes.get(j, pl.String()) for j, name in enumerate(names)},
            columns=[names[j] for j in dtypes],
            null_values=list(gaps) or None,
            decimal_comma=decimal_comma,
            truncate_ragged_lines=True,
        )
        if frame.height != len(self._structure.ends):
            raise pl.exceptions.ComputeError("its rows cannot be told apart")
        frame = frame if kept is None else frame[kept]
        return {j: frame.get_column(names[j]) for j in dtypes}
