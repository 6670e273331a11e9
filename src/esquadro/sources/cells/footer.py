"""Where the table ends: the notes, totals and means under it."""

import math
import re
from collections.abc import Sequence

from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.sources.base import Decision
from esquadro.sources.cells.numbers import NATIVE, is_number
from esquadro.sources.cells.outline import (
    CLOSING_ROWS,
    USUAL_GAPS,
    Outline,
    Record,
    is_figure,
    pattern_of,
)
from esquadro.sources.options import Settings

_TOTAL = re.compile(r"(?:(?:grand|sub)[- ]?)?(?:tota(?:l|is|ls)|soma|sum)(?:[\s:(].*)?", re.I)
_MEAN = re.compile(r"(?:m[eé]dias?|mean|average)(?:[\s:(].*)?", re.I)
_SPREAD = re.compile(
    r"(?:d\.?p|s\.?d|c\.?v|desv(?:io|pad)?|std|standard|erro|vari[aâ]nc(?:ia|e)|median[ao]?)"
    r"(?:[-\s.:(%].*)?",
    re.I,
)
_EXTENT = re.compile(r"(?:n|count|contagem|m[ií]n(?:imo|imum)?|m[aá]x(?:imo|imum)?)\.?:?", re.I)
_NOTE = re.compile(r"(?:fontes?|sources?|notas?|notes?|obs|legenda)\b|[*#]|.*:$", re.I)
# Among fewer rows than this, one may be the sum of the others by chance, as in doses 1, 2, 3, 6.
_BEYOND_CHANCE = 6


def find_footer(
    records: Sequence[Record], outline: Outline, settings: Settings, whole: bool
) -> tuple[int, list[Decision]]:
    """How many of these last records to keep. `whole` says that they are the entire table."""
    if settings.footer is not None:
        told = Decision(Message("the last {count} rows left out", count=settings.footer))
        return max(len(records) - settings.footer, 0), [told] * bool(settings.footer)
    end, decisions = len(records), []
    for index in range(len(records) - 1, 0, -1):
        if _is_observation(records[index], outline):
            break
        if _is_note(records[index], records[index - 1], outline):
            end = index
    if end < len(records):
        start = quoted(records[end].filled[0])
        decisions.append(Decision(Message("notes left out, from {start} on", start=start)))
    kept = _Summaries(records[:end], outline, whole).start() if end > 1 else end
    for record in records[kept:end]:
        name = quoted(next(iter(_words(record).values()), "total"))
        decisions.append(Decision(Message("the closing row {name} left out", name=name)))
    return kept, decisions


def _is_observation(record: Record, outline: Outline) -> bool:
    positions = list(outline.columns.values())
    if len(record.cells) <= positions[-1] or (len(positions) > 1 and len(record.filled) < 2):
        return False
    if record.filled[0].endswith(":"):
        return False
    # A legend has a symbol, which may be a digit, and then words.
    figures = [record.cell(j) for j in outline.figures if j != positions[0] or len(positions) == 1]
    return not figures or any(c and (c.upper() in USUAL_GAPS or is_figure(c)) for c in figures)


def _is_note(record: Record, before: Record, outline: Outline) -> bool:
    """Anything else stays in the table, where a fault in it is reported."""
    first, alone = record.filled[0], len(record.filled) == 1
    if (is_figure(first) and " " not in first) or first.upper() in USUAL_GAPS:
        return False
    if _NOTE.match(first) and len(record.filled) < max(len(outline.columns), 3):
        return True
    known = first.casefold() in outline.labels or pattern_of(first) == pattern_of(before.filled[0])
    if len(outline.columns) == 1 or known or any(map(is_number, record.filled)):
        return False
    misplaced = len(record.cells) < outline.fields or record.cells.index(first) in outline.figures
    return record.line > before.line + 1 or " " in first or (alone and misplaced)


def _words(record: Record) -> dict[int, str]:
    cells = enumerate(record.cells)
    return {j: c for j, c in cells if c and not is_figure(c) and c.upper() not in USUAL_GAPS}


class _Summaries:
    """Closing rows that sum up the others."""

    def __init__(self, records: Sequence[Record], outline: Outline, whole: bool) -> None:
        self._records, self._outline, self._whole = records, outline, whole

    def start(self) -> int:
        """The index of the first of them."""
        start, labels = len(self._records), dict[int, str]()
        while start > 1 and len(labels) < CLOSING_ROWS and (label := self._label(start - 1)):
            labels[start := start - 1] = label
        # No level is called "standard deviation", so the rows beside one need prove nothing.
        if len(labels) > 1 and any(_SPREAD.fullmatch(label) for label in labels.values()):
            return start
        proved = (i for i in sorted(labels) if self._proves_itself(i, labels[i], start))
        start = next(proved, len(self._records))
        return start - self._is_plain_sum(start - 1)

    def _new_words(self, index: int) -> list[str]:
        """A word that another row has too, like the "Total" of "Total and Partial", is a level."""
        seen = () if self._whole else self._outline.labels
        return [
            word
            for j, word in _words(self._records[index]).items()
            if word.casefold() not in seen and sum(r.cell(j) == word for r in self._records) == 1
        ]

    def _label(self, index: int) -> str | None:
        kinds = (_TOTAL, _MEAN, _SPREAD, _EXTENT)
        return next((w for w in self._new_words(index) if any(k.fullmatch(w) for k in kinds)), None)

    def _proves_itself(self, index: int, label: str, first: int) -> bool:
        """A label like "Média" also names the middle of three levels."""
        record = self._records[index]
        if record.cells.index(label) in self._outline.figures:
            return True
        if _TOTAL.fullmatch(label):
            bare = len(_words(record)) == 1 and len(label.split()) == 1
            return bare or not self._whole or any(self._sums(record, first))
        if not _MEAN.fullmatch(label):
            return False
        means = self._sums(record, first, mean=True) if self._whole else [True]
        return 2 * sum(means) > len(means)

    def _is_plain_sum(self, index: int) -> bool:
        """Whether a row with no label, or one like "Brasil", is the sum of those above."""
        record, outline = self._records[index], self._outline
        sums = self._sums(record, index) if index > 2 else []
        if len(sums) < 2 or not all(sums):
            return False
        unlabelled = any(not record.cell(j) for j in outline.columns.values())
        above = {pattern_of(word) for word in _words(self._records[index - 1]).values()}
        named = any(len(w) > 2 and pattern_of(w) not in above for w in self._new_words(index))
        if unlabelled or named or index >= _BEYOND_CHANCE:
            return True
        if _words(record) or index == 3:
            return False
        raise EsquadroError(
            "The last row has no label, but is the sum of those above it. If it is a total, give "
            "--footer 1; if it is an observation, --footer 0."
        )

    def _sums(self, last: Record, count: int, mean: bool = False) -> list[bool]:
        """For each number in the row: whether it totals, or averages, the first `count` rows."""
        columns = (j for j in self._outline.figures if is_number(last.cell(j)))
        rows = (*self._records[:count], last)
        return [
            any(
                self._agrees([c for r in rows if is_number(c := r.cell(j))], mark, mean)
                for mark in ".,"
            )
            for j in columns
        ]

    def _agrees(self, cells: list[str], decimal: str, mean: bool) -> bool:
        *parts, total = (_rough_value(cell, decimal) for cell in cells)
        if not (parts and total and all(map(math.isfinite, parts))):
            return False
        expected = sum(parts) / (len(parts) if mean else 1)
        if not self._whole:  # No observation outweighs the thousands of rows before it.
            return len(parts) >= 50 and total >= sum(map(abs, parts)) > 0
        places = len(cells[-1].partition("." if cells[-1].startswith(NATIVE) else decimal)[2])
        # What was typed has been rounded: a mean once, and a sum in each of its parts.
        exact = not mean and all(part.is_integer() for part in parts)
        slack = 0.0 if exact else 0.51 * 10.0**-places * (1 if mean else len(cells))
        return abs(total - expected) <= min(
            slack, abs(total) * (0.02 if mean else 2e-3)
        ) + 1e-12 * abs(total)


def _rough_value(cell: str, decimal: str) -> float:
    mark = "." if cell.startswith(NATIVE) else decimal
    try:
        return float(re.sub(f"[^-0-9eE{mark}]", "", cell.replace("−", "-")).replace(",", "."))
    except ValueError:
        return math.nan
