"""Where the table ends, and the notes under it begin. A note has no figures of the table's."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from esquadro.message import Message, quoted
from esquadro.sources.base import Decision
from esquadro.sources.cells.numbers import is_number
from esquadro.sources.cells.outline import Outline
from esquadro.sources.cells.record import Record, is_figure, pattern_of
from esquadro.sources.options import Settings

_SOURCE = re.compile(r"(?:fontes?|sources?)\s*:", re.IGNORECASE)
_OPENING = r"(?:fontes?|sources?|notas?|notes?|obs|observa[çc][ãõ]\w+|legendas?|legend)"
_MARKED = re.compile(rf"{_OPENING}\.?\s*(?::|$)|.*:$", re.IGNORECASE)
_MARKED_ALONE = re.compile(rf"{_OPENING}\b|[*#]|\(\w{{1,2}}\) |[0-9]{{1,2}} ?[-–] ", re.IGNORECASE)
# Names have capitals, but for words like "da" and "of".
_PROSE = re.compile(r" [a-zà-ú]{4}|\S+(?: \S+){4}")


class Ending(NamedTuple):
    rows: Sequence[Record]
    """The last rows of the table."""
    notes: Sequence[Record]
    decisions: list[Decision]


def find_ending(records: Sequence[Record], outline: Outline, settings: Settings) -> Ending:
    """From the last records that are not empty."""
    if settings.footer is None:
        end = _Search(records, outline, settings.every_row).first_note()
        decision = Message("notes left out, from {start} on", start=_opening(records[end:]))
    else:
        end = max(len(records) - settings.footer, 0)
        decision = Message("rows at the end left out ({count})", count=settings.footer)
    return Ending(records[:end], records[end:], [Decision(decision)] if records[end:] else [])


def _opening(notes: Sequence[Record]) -> str:
    return quoted(notes[0].filled[0]) if notes else ""


class _Search:
    def __init__(self, records: Sequence[Record], outline: Outline, every_row: bool) -> None:
        self._records = records
        self._outline = outline
        self._shape = outline.shape
        self._every_row = every_row

    def first_note(self) -> int:
        end = len(self._records)
        for index in range(end - 1, 0, -1):
            if self._has_figures(self._records[index]):
                break
            if self._is_note(index):
                end = index
        return end

    @cached_property
    def _observations(self) -> list[Record]:
        rows = self._outline.rows
        return [row for row in rows if self._has_figures(row)] or list(rows[:-2])

    def _patterns(self, position: int) -> set[str]:
        return {pattern_of(row.cell(position)) for row in self._observations}

    def _has_figures(self, record: Record) -> bool:
        """A legend has a symbol, which may be a digit, and then words."""
        positions = list(self._outline.columns.values())
        if len(record.cells) < self._shape.fields - 1 or len(record.filled) < min(
            len(positions), 2
        ):
            return False
        if _SOURCE.match(record.filled[0]) and not _SOURCE.match(self._outline.rows[0].filled[0]):
            return False
        later = [j for j in self._shape.figures if j != positions[0] or len(positions) == 1]
        if not later:
            return is_number(record.cell(positions[0]))
        cells = filter(None, map(record.cell, later))
        return any(not self._shape.is_word(cell) and cell.count(" ") < 4 for cell in cells)

    def _is_note(self, index: int) -> bool:
        """Anything else stays in the table, where a fault in it is reported."""
        record = self._records[index]
        first = record.filled[0]
        is_alone = len(record.filled) == 1
        if _SOURCE.match(first):
            return True
        if (is_figure(first) and " " not in first) or self._shape.is_gap(first):
            return False
        if self._has_known_label(record):
            return False
        if _MARKED.match(first):
            return True
        fits = self._fits(record)
        if is_alone and _MARKED_ALONE.match(first) and " " in first:
            return not (fits and self._every_row and not _PROSE.search(first))
        if len(self._outline.columns) == 1 or any(map(is_number, record.filled)):
            return False
        is_apart = record.line > self._records[index - 1].line + 1
        if not fits:
            return is_alone or is_apart or bool(_PROSE.search(first))
        if self._every_row or not is_alone:
            return False
        # A lone label holds no value, so that no estimate depends on what it is taken for.
        patterns = self._patterns(record.cells.index(first))
        is_foreign = 2 * len(patterns) <= len(self._observations)
        is_prose = bool(_PROSE.search(first)) and not any(map(_PROSE.search, patterns))
        return is_apart or is_foreign or is_prose

    def _fits(self, record: Record) -> bool:
        """Whether it could be a row whose figures are all missing."""
        has_all_fields = len(record.cells) >= self._outline.width
        return has_all_fields and not any(
            map(self._shape.is_word, self._shape.under_figures(record))
        )

    def _has_known_label(self, record: Record) -> bool:
        labels = ((j, cell) for j, cell in enumerate(record.cells) if re.search(r"[^\W\d]", cell))
        return any(pattern_of(cell) in self._patterns(j) for j, cell in labels)
