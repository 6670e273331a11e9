"""A file's bytes as whole lines of UTF-8, a block at a time."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.sources.containers import unpacked
from esquadro.sources.frames import explained

FIRST_BLOCK_BYTES = 1 << 18
BLOCK_BYTES = 1 << 23
_WIDE_BLOCK_BYTES = 1 << 27
_WIDE_LINE_BYTES = 1 << 16
_USUAL_LINE_BYTES = 1 << 16
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_LONE_RETURN = re.compile(rb"\r[^\n]")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ENCODING_SAMPLE = 1 << 14
_BYTEWISE = (None, "utf-8", "cp1252", "iso8859-1")
_FEWEST_SPAN_BYTES = 1 << 25
_MOST_SPAN_BYTES = 1 << 30

Span = tuple[int, int]
"""Where some whole lines start and stop, in the file's own bytes."""


class LineStream:
    def __init__(self, path: Path, label: Message, encoding: str | None) -> None:
        self._path = path
        self._label = label
        self.encoding = encoding
        """None while every byte has been ASCII, which says nothing of the rest."""

    def spans(self, wanted: int) -> list[Span]:
        """Byte ranges of whole lines; none if the file is small, or cannot be entered midway."""
        with explained(self._label), unpacked(self._path) as (stream, _):
            size = self._path.stat().st_size
            count = max(min(wanted, size // _FEWEST_SPAN_BYTES), size // _MOST_SPAN_BYTES)
            is_plain = isinstance(stream, io.BufferedReader) and self.encoding in _BYTEWISE
            if not is_plain or _LONE_RETURN.search(stream.read(FIRST_BLOCK_BYTES)):
                return []
            cuts = {0, size}
            for index in range(1, count):
                stream.seek(size * index // count)
                if stream.readline(limits.LINE_BYTES).endswith(b"\n"):
                    cuts.add(stream.tell())
        return list(pairwise(sorted(cuts))) if len(cuts) > 2 else []

    def blocks(self, span: Span | None = None) -> Iterator[tuple[bytes, float]]:
        """Each with the share of the file read so far. The first is small."""
        carried = b""
        returns = None
        share = 1.0
        for data, share in self._decoded(self._raw_span(*span) if span else self._raw()):
            if returns is None:
                data, returns = data.removeprefix(codecs.BOM_UTF8), bool(_LONE_RETURN.search(data))
            if returns:
                data = re.sub(rb"\r+\n|\r(?!\Z)", b"\n", carried + data)
                carried = b""
            if len(carried) + (data.find(b"\n") % (len(data) + 1)) > limits.LINE_BYTES:
                raise line_too_long(self._label)
            if end := data.rfind(b"\n") + 1:
                is_whole = not carried and end == len(data)
                yield data if is_whole else b"".join([carried, memoryview(data)[:end]]), share
                carried = b""
            carried += data[end:]
        # DOS programs end a file with Ctrl-Z.
        if carried := carried.rstrip(b"\x1a"):
            yield carried + b"\n", share

    def undecodable(self) -> EsquadroError:
        return EsquadroError(
            "{file} is not {encoding} text throughout. Give its encoding with {option.encoding}, "
            "or save it again as UTF-8.",
            file=self._label,
            encoding=self.encoding or "UTF-8, UTF-16 or cp1252",
        )

    def _decoded(self, raw: Iterator[tuple[bytes, float]]) -> Iterator[tuple[bytes, float]]:
        decoder = None
        for data, share in raw:
            if self.encoding is None and not data.isascii():
                self.encoding = self._detected(data)
            if self.encoding not in (None, "utf-8") and not (
                self.encoding == "cp1252" and data.isascii()
            ):
                decoder = decoder or codecs.getincrementaldecoder(self.encoding or "")()
                try:
                    data = decoder.decode(data, final=not data).encode()
                except UnicodeError as error:
                    raise self.undecodable() from error
            if data:
                yield data, share

    def _raw(self) -> Iterator[tuple[bytes, float]]:
        with explained(self._label), unpacked(self._path) as (stream, share):
            data = stream.read(FIRST_BLOCK_BYTES)
            size = BLOCK_BYTES
            is_wide = data.count(b"\n") < len(data) // _WIDE_LINE_BYTES
            while data:
                # An encoding cannot be told from half a character.
                yield (data if data[-1] < 0x80 else data + stream.readline(1024)), share()
                data = _read_lines(stream, size)
                # Each block costs some time for every column.
                size = _WIDE_BLOCK_BYTES if is_wide else size
            yield data, 1.0

    def _raw_span(self, start: int, stop: int) -> Iterator[tuple[bytes, float]]:
        with explained(self._label), self._path.open("rb") as stream:
            stream.seek(start)
            while (left := stop - stream.tell()) and (
                data := _read_lines(stream, BLOCK_BYTES, left)
            ):
                yield data, (stream.tell() - start) / (stop - start)
            yield b"", 1.0

    def _detected(self, data: bytes) -> str:
        from charset_normalizer import from_bytes

        found = _NOT_ASCII.search(data)
        start = max(found.start() - 200, 0) if found else 0
        sample = data[start : start + _ENCODING_SAMPLE]
        if len(sample) == _ENCODING_SAMPLE:
            # A cut within a character would rule its encoding out.
            sample = sample.rstrip(bytes(range(0x80, 0x100)))
            sample = sample[: len(sample) // 2 * 2] if b"\0" in sample else sample
        matches = from_bytes(
            sample, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
        )
        if not matches:
            raise not_text(self._label)
        # Any UTF-8 also decodes as cp1252, which the library's ranking sometimes prefers.
        return codecs.lookup(min((match.encoding for match in matches), key=_ENCODINGS.index)).name


def _read_lines(stream: IO[bytes], size: int, most: int = sys.maxsize) -> bytes:
    """From a plain file, up to a line's end: joining a line's halves would copy the block."""
    if isinstance(stream, io.BufferedReader):
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(_USUAL_LINE_BYTES))
        stream.seek(start)
    return stream.read(min(size, most))


def not_text(label: Message) -> EsquadroError:
    return EsquadroError(
        "{file} is binary, in no format that esquadro reads. Save it as CSV, Parquet, Excel, SAS, "
        "Stata or SPSS; if it is text, give {option.encoding}.",
        file=label,
    )


def line_too_long(label: Message) -> EsquadroError:
    return EsquadroError(
        "{file} has a line longer than the limit of {limit} MB, or a quote that is never closed.",
        file=label,
        limit=limits.LINE_BYTES >> 20,
    )
