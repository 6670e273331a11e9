"""Where the records and fields of delimited bytes lie, found with bit masks at memory speed."""

import re
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from esquadro.arrays import Integers, Mask

_QUOTE, _NEWLINE, _RETURN, _SPACE, _TAB = b'"\n\r \t'
_PIECE_BYTES = 1 << 18
Words = NDArray[np.uint64]


class Records:
    """The structure of some bytes, as far as their last complete record."""

    def __init__(self, data: bytes, separator: str) -> None:
        self._bytes = np.frombuffer(data, np.uint8)
        self._separator = ord(separator)
        self._places: dict[int, Words] = {}
        self._quoted = _within_quotes(self._where(_QUOTE)) if b'"' in data else None

    @cached_property
    def ends(self) -> Integers:
        """The position just past each record's newline."""
        newlines = _positions(self._where(_NEWLINE))
        if self._quoted is not None:
            newlines = newlines[~_bits_at(self._quoted, newlines)]
        return newlines + 1

    @cached_property
    def starts(self) -> Integers:
        return np.concatenate([[0], self.ends[:-1]])[: len(self.ends)]

    def field_counts(self) -> Integers:
        separators = self._where(self._separator)
        if self._quoted is not None:
            separators = separators & ~self._quoted
        return self._counts(separators) + 1

    def end_empty(self) -> Mask:
        """Which records have nothing in their last field."""
        last = self.ends - 2
        last -= self._bytes[last] == _RETURN
        is_quoted_empty = (self._bytes[last] == _QUOTE) & (self._bytes[last - 1] == _QUOTE)
        empty: Mask = (self._bytes[last] == self._separator) | is_quoted_empty
        return empty

    def blank(self) -> Mask:
        """Which records have nothing but separators, spaces and quotes."""
        firsts = self._bytes.take(self.starts)
        suspect: Mask = (firsts <= _SPACE) | (firsts == self._separator) | (firsts == _QUOTE)
        if not suspect.any():
            return suspect
        content = _packed(self._bytes > _SPACE)
        content &= ~(self._where(self._separator) | self._where(_QUOTE))
        blank: Mask = self._counts(content) == 0
        return blank

    def has_stray_quotes(self) -> bool:
        """Whether a quote opens or closes inside a field, as in 5" pipe, or beside a space."""
        if self._quoted is None:
            return False
        quotes = self._where(_QUOTE)
        edges = quotes | self._where(self._separator) | self._where(_NEWLINE)
        after_edge = edges << 1
        after_edge[1:] |= edges[:-1] >> 63
        after_edge[0] |= 1
        before_edge = _before(edges | self._where(_RETURN))
        stray = (self._quoted & ~after_edge) | (~self._quoted & ~before_edge)
        return bool((quotes & stray).any())

    def ditto_mark(self) -> int | None:
        """Where a lone quote, for "as above", pairs with another and swallows whole rows."""
        if self._quoted is None:
            return None
        quotes = self._where(_QUOTE)
        edges = self._where(self._separator) | _packed(self._bytes <= _RETURN)
        after_quote = quotes << 1
        after_quote[1:] |= quotes[:-1] >> 63
        # The second quote of a doubled pair also turns the parity on.
        if not (quotes & self._quoted & _before(edges) & ~after_quote).any():
            return None
        mark = re.escape(bytes([self._separator]))
        pairs = re.finditer(
            rb'(?<![^%b\n])"(?=[%b\r\n])[^"\n]*\n(?:[^"]*[%b\n])?"' % ((mark,) * 3),
            self._bytes.data,
        )
        return next(
            (m.start() for m in pairs if _bits_at(self._quoted, np.array([m.start()]))[0]), None
        )

    def _where(self, byte: int) -> Words:
        if byte not in self._places:
            self._places[byte] = _equal(self._bytes, byte)
        return self._places[byte]

    def _counts(self, words: Words) -> Integers:
        """The set bits within each record."""
        before = np.concatenate([[0], np.bitwise_count(words).cumsum(dtype=np.int64)])
        word = self.ends >> 6
        bit = (self.ends & 63).astype(np.uint64)
        partial = np.bitwise_count(words[word] & ((np.uint64(1) << bit) - np.uint64(1)))
        counts: Integers = np.diff(before[word] + partial, prepend=0)
        return counts


def with_regular_quotes(data: bytes, separator: str) -> bytes:
    """Quote each field that holds a stray quote, which then is just a character."""
    mark = re.escape(separator.encode())
    blank = rb"[ ]" if separator == "\t" else rb"[ \t]"
    quoted = rb'%b*("(?:[^"]|"")*+(?:"|\Z))%b*(?=[%b\r\n]|\Z)' % (blank, blank, mark)
    stray = rb'([^%b\n"]*+"[^%b\r\n]*)' % (mark, mark)
    field = rb"(?<![^%b\n])(?:%b|%b)" % (mark, quoted, stray)
    return re.sub(field, lambda m: m[1] or b'"' + m[2].replace(b'"', b'""') + b'"', data)


def with_tabs(data: bytes, shortest_run: int) -> bytes:
    """Aligned text with one tab for each run of spaces between fields."""
    codes = np.frombuffer(data, np.uint8)
    blank = (codes == _SPACE) | (codes == _TAB) | (codes == _RETURN)
    if b'"' in data:
        quoted = _within_quotes(_packed(codes == _QUOTE)).view(np.uint8)
        blank &= ~np.unpackbits(quoted, count=len(codes), bitorder="little").view(bool)
    edges = np.flatnonzero(np.diff(blank, prepend=False, append=False))
    starts = edges[::2]
    stops = edges[1::2]
    padded = np.concatenate([[_NEWLINE], codes, [_NEWLINE]], dtype=np.uint8, casting="unsafe")
    inner = (padded[starts] != _NEWLINE) & (padded[stops + 1] != _NEWLINE)
    changed = codes.copy()
    changed[starts[inner & (stops - starts >= shortest_run)]] = _TAB
    blank[starts[inner]] = False
    return bytes(changed[~blank])


def has_open_quote(data: bytes) -> bool:
    return b'"' in data and bool(np.count_nonzero(np.frombuffer(data, np.uint8) == _QUOTE) % 2)


def _equal(codes: NDArray[np.uint8], byte: int) -> Words:
    """As `_packed`, a piece at a time, so that the mask stays in the cache."""
    packed = np.zeros(len(codes) // 64 + 1, "<u8")
    for start in range(0, len(codes), _PIECE_BYTES):
        bits = np.packbits(codes[start : start + _PIECE_BYTES] == byte, bitorder="little")
        packed.view(np.uint8)[start // 8 :][: len(bits)] = bits
    return packed


def _packed(mask: Mask) -> Words:
    """Bit i is byte i's, with a word to spare."""
    packed = np.zeros(len(mask) // 64 + 1, "<u8")
    bits = np.packbits(mask, bitorder="little")
    packed.view(np.uint8)[: len(bits)] = bits
    return packed


def _positions(words: Words) -> Integers:
    """Of the set bits. Lines are mostly longer than a word, and then one count finds each."""
    occupied = np.flatnonzero(words != 0)
    own = words.take(occupied)
    below = own - np.uint64(1)
    if (own & below).any():
        return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little").view(bool))
    positions: Integers = (occupied << 6) + np.bitwise_count(below)
    return positions


def _before(words: Words) -> Words:
    """The bytes just before those that are set."""
    before: Words = words >> np.uint64(1)
    before[:-1] |= words[1:] << 63
    return before


def _bits_at(words: Words, positions: Integers) -> Mask:
    bits: Mask = (
        words[positions >> 6] >> (positions & 63).astype(np.uint64) & np.uint64(1)
    ).astype(bool)
    return bits


def _within_quotes(quotes: Words) -> Words:
    """The running parity of the quotes: set from an opening quote up to its closing one."""
    parity = quotes.copy()
    for step in (1, 2, 4, 8, 16, 32):
        parity ^= parity << step
    carried = np.bitwise_xor.accumulate(parity >> 63)
    parity[1:] ^= -carried[:-1]
    return parity
