"""A row of cells as typed, for the few at each end of a table that are looked at one by one."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from esquadro.sources.cells.numbers import NATIVE

_FIGURE = re.compile(rf"{NATIVE}|[-+−(]?(?:R?\$\s*)?[.,]?[0-9]|-?inf$", re.IGNORECASE)
_PERIOD = re.compile(rf"{NATIVE}?(?:19|20)[0-9]{{2}}(?:[-/].*| ?[TQ][1-4]| ?\([0-9]\))?")


class Record(NamedTuple):
    line: int
    cells: list[str]
    """Without outer spaces."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def text(self) -> str:
        return " ".join(cell.removeprefix(NATIVE) for cell in self.filled)

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


def is_figure(cell: str) -> bool:
    """Whether a cell starts as a number or a date does, so that a mistyped one counts too."""
    return _FIGURE.match(cell) is not None


def is_period(cell: str) -> bool:
    """A year, perhaps with its month, as heads the columns of a wide table."""
    return _PERIOD.fullmatch(cell) is not None


def pattern_of(cell: str) -> str:
    """The same for labels of one series, such as "Boi 7" and "boi 12"."""
    return re.sub("[0-9]+", "0", cell.casefold())


def usual_length(records: Sequence[Record]) -> int:
    """The length that accounts for the most cells: titles and notes are few or short."""
    lengths = Counter(len(record.cells) for record in records)
    return max(lengths, key=lambda length: (lengths[length] * length, lengths[length]))
