"""Some whole rows of a text file, which Polars parses once their lengths are checked."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Integers
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.questions import Choice, Question, UnclearError
from esquadro.sources.cells.gaps import QUOTED_NA, as_typed
from esquadro.sources.cells.grid import KeyWords
from esquadro.sources.cells.outline import Outline, shifted_row
from esquadro.sources.cells.record import Record
from esquadro.sources.delimited.dialect import Dialect
from esquadro.sources.delimited.records import Records
from esquadro.sources.delimited.stream import LineStream, line_too_long

# Stands for "." where the parser must not take it for a decimal mark, as it otherwise would.
_MASKED_POINT = "\x02"
_LAST_OF_NUMBERS = ord("E")
_PIECE_BYTES = 1 << 21


class TextFile(NamedTuple):
    """What all the chunks of a file share."""

    label: Message
    stream: LineStream
    dialect: Dialect
    outline: Outline
    by_position: bool
    """Whether the user has said that each field is in its own column, however many there are."""
    first_line: Callable[[int], int]
    """Of a chunk, given its index."""


class TextChunk:
    def __init__(
        self, file: TextFile, data: bytes, share: float, index: int, is_last: bool = False
    ) -> None:
        self._file = file
        self._index = index
        self._separator = file.dialect.separator
        self.data = data
        self.share = share
        self.is_last = is_last

    def cells(self, positions: Sequence[int]) -> dict[int, pl.Series]:
        try:
            return self._read(self.data, dict.fromkeys(positions, pl.String()), False, {})
        except pl.exceptions.PolarsError as error:
            if "utf-8" in str(error):
                raise self._file.stream.undecodable() from error
            raise EsquadroError(
                "{file} has a quote in the wrong place, at or after line {line}: {reason}",
                file=self._file.label,
                line=self.line(0),
                reason=str(error).partition("\n")[0][:200],
            ) from error

    def parsed(
        self,
        dtypes: Mapping[int, pl.DataType],
        commas: Sequence[int],
        gaps: Mapping[int, Sequence[str]],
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
                spelt = {j: [gap.replace(".", _MASKED_POINT) for gap in gaps[j]] for j in apart}
                found |= self._read(masked, apart, True, spelt)
        except pl.exceptions.PolarsError:
            return None
        return found

    def line(self, row: int) -> int:
        return self._line_of(
            int(self._structure.starts[row if self._kept is None else self._kept[row]])
        )

    def may_hold_commas(self) -> bool:
        return (b'"' if self._separator == "," else b",") in self.data

    def edges(self) -> Sequence[Record]:
        last = self.data.rfind(b"\n", 0, -1) + 1
        lines = (self.data[: self.data.find(b"\n") + 1], self.data[last:])
        return [record for line in lines for record in self._file.dialect.records(line)]

    def holds_cell(self, key: KeyWords, test: Callable[[str], bool]) -> bool:
        if np.frombuffer(self.data, np.uint8).max(initial=0) <= _LAST_OF_NUMBERS:
            return False
        within = f'[^{re.escape(self._separator)}\\r\\n"]*'
        for text in self._pieces():
            if not text.str.contains(key.fragments)[0]:
                continue
            # Finding where each cell starts takes five times as long, so its end is tested first.
            found = (text.str.extract_all(start + key.words + within)[0] for start in ("", within))
            if all(any(map(test, cells.unique())) for cells in found):
                return True
        return False

    def _pieces(self) -> Iterator[pl.Series]:
        """Whole lines as one text, few enough at a time that the copy stays in cache."""
        start = 0
        while start < len(self.data):
            stop = self.data.find(b"\n", start + _PIECE_BYTES) + 1 or len(self.data)
            try:
                yield pl.Series([self.data[start:stop]]).cast(pl.String)
            except pl.exceptions.PolarsError as error:
                raise self._file.stream.undecodable() from error
            start = stop

    @cached_property
    def _structure(self) -> Records:
        return Records(self.data, self._separator)

    @cached_property
    def _kept(self) -> Integers | None:
        """The records that are not empty, None meaning all, once their lengths are checked."""
        structure = self._structure
        fields = self._file.outline.shape.fields
        blank = structure.blank()
        if fields == 1:  # Here pandas writes a gap as "", to tell it from an empty line.
            blank &= np.frombuffer(self.data, np.uint8)[structure.starts] != ord('"')
        if (structure.ends - structure.starts).max(initial=0) > limits.LINE_BYTES:
            raise line_too_long(self._file.label)
        if (ditto := structure.ditto_mark()) is not None:
            raise EsquadroError(
                'In {file}, line {line} has a lone quote ("). For "as above", type the value.',
                file=self._file.label,
                line=self._line_of(ditto),
            )
        suspect = structure.field_counts() != fields
        if fields > self._file.outline.width:
            suspect |= ~structure.end_empty()
        for record in np.flatnonzero(suspect & ~blank):
            self._check_length(int(structure.starts[record]), int(structure.ends[record]))
        return np.flatnonzero(~blank) if blank.any() else None

    def _check_length(self, start: int, end: int) -> None:
        """A row may differ by empty fields at its end, unless a slip could look the same."""
        outline = self._file.outline
        by_position = self._file.by_position
        fields = outline.shape.fields
        width = outline.width
        for record in self._file.dialect.records(self.data[start:end]):
            count = len(record.cells)
            if count == fields and not by_position and outline.is_shifted(record, width):
                raise shifted_row(record._replace(line=self._line_of(start)), self._file.label)
            if count < fields and (by_position or (count >= width and self._ends_whole(record))):
                continue
            is_padded = count > fields and not any(record.cells[width:])
            if count == fields or (is_padded and (by_position or self._separator != ",")):
                continue
            raise self._ragged(start, count, may_be_meant=is_padded or count < fields)

    def _ends_whole(self, record: Record) -> bool:
        """Whether a row with no separator at its end cannot have lost a field before that."""
        # IPEADATA leaves it off after a gap, in tables whose first column is Data.
        is_ipeadata = next(iter(self._file.outline.columns)) == "Data"
        return bool(record.cells[-1]) or not any(record.cells[1:]) or is_ipeadata

    def _ragged(self, start: int, count: int, may_be_meant: bool) -> EsquadroError:
        label = self._file.label
        line = self._line_of(start)
        text = self.data[start : start + 200].decode(errors="replace").splitlines()[0]
        unclear = Message(
            "In {file}, line {line} has {count} fields where the other rows have {fields}: "
            "{text}. The file is ragged or truncated. Give every row all its fields, with "
            "quotes around any that holds the separator.",
            file=label,
            line=line,
            count=count,
            fields=self._file.outline.shape.fields,
            text=quoted(text.replace("\t", " ") if self._file.dialect.spaces else text),
        )
        if not may_be_meant:
            return EsquadroError("{text}", text=unclear)
        choice = Choice(
            Message("rows differ only by empty fields at the end"), {"align": "position"}
        )
        return UnclearError(Question(unclear, [choice], label, line))

    def _line_of(self, offset: int) -> int:
        return self._file.first_line(self._index) + self.data.count(b"\n", 0, offset)

    def _read(
        self,
        data: bytes,
        dtypes: Mapping[int, pl.DataType],
        decimal_comma: bool,
        gaps: Mapping[int, Sequence[str]],
    ) -> dict[int, pl.Series]:
        texts = {j: dtype for j, dtype in dtypes.items() if dtype == pl.String}
        spelt = {j: sorted(set(map(as_typed, gaps[j]))) for j in dtypes if gaps.get(j)}
        nulls: dict[str, str] | list[str] = {f"column_{j}": own[0] for j, own in spelt.items()}
        # Polars takes one spelling for each column, or else several for all of them, text too.
        if any(len(own) > 1 for own in spelt.values()):
            nulls = sorted({gap for own in spelt.values() for gap in own})
            if texts:
                numbers = {j: dtype for j, dtype in dtypes.items() if j not in texts}
                found = self._read(data, texts, False, {})
                return found | self._columns(data, numbers, decimal_comma, nulls)
        found = self._columns(data, dtypes, decimal_comma, nulls)
        return found | self._with_quoted_na({j: found[j] for j in texts})

    def _with_quoted_na(self, texts: dict[int, pl.Series]) -> dict[int, pl.Series]:
        """Polars does not say which cells stood in quotes."""
        if not texts or b'"' not in self.data:
            return {}
        suspects = {j: cells.dtype for j, cells in texts.items() if (cells == "NA").any()}
        if not suspects or b'"NA"' not in self.data:
            return {}
        marked = self.data.replace(b'"NA"', f'"{QUOTED_NA}"'.encode())
        return {
            j: cells.zip_with(cells.eq_missing(QUOTED_NA), texts[j])
            for j, cells in self._columns(marked, suspects, False, []).items()
        }

    def _columns(
        self,
        data: bytes,
        dtypes: Mapping[int, pl.DataType],
        decimal_comma: bool,
        nulls: dict[str, str] | list[str],
    ) -> dict[int, pl.Series]:
        kept = self._kept
        outline = self._file.outline
        if not dtypes or not len(self._structure.ends):
            return {j: pl.Series(dtype=dtype) for j, dtype in dtypes.items()}
        names = [f"column_{j}" for j in range(max(outline.shape.fields, outline.width))]
        # Polars takes the width, and even a compression, from the first bytes. A header settles
        # both, at the cost of a copy.
        first = data[: data.find(b"\n")]
        is_whole = first.count(self._separator.encode()) == len(names) - 1 and b'"' not in first
        needs_header = not (is_whole and first.removeprefix(b"-")[:1].isdigit())
        frame = pl.read_csv(
            self._separator.join(names).encode() + b"\n" + data if needs_header else data,
            has_header=needs_header,
            separator=self._separator,
            schema={name: dtypes.get(j, pl.String()) for j, name in enumerate(names)},
            columns=[names[j] for j in dtypes],
            null_values=nulls or None,
            decimal_comma=decimal_comma,
            truncate_ragged_lines=True,
        )
        if frame.height != len(self._structure.ends):
            raise pl.exceptions.ComputeError("its rows cannot be told apart")
        frame = frame if kept is None else frame[kept]
        return {j: frame.get_column(names[j]) for j in dtypes}
