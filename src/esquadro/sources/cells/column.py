"""One column of cells, and what it may ask of its table."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from threading import RLock
from typing import Protocol

import polars as pl

from esquadro.message import Message, quoted
from esquadro.questions import Choice, Question, UnclearError
from esquadro.sources.base import ColumnType, Decision, fold
from esquadro.sources.cells.gaps import as_typed, gap_spellings, spelt_gaps, without_gaps
from esquadro.sources.cells.legend import Dash, Legend
from esquadro.sources.options import Settings

_LONGEST_GAP = 200

Stretches = Iterable[Mapping[str, pl.Series]]
"""Successive rows of the table, by column name, with null for gaps."""


class Surroundings(Protocol):
    """The rest of the table, as evidence. Most of it costs a pass, so it is asked for late."""

    settings: Settings
    label: Message
    implied_decimal: str | None
    quotes_numbers: bool

    def stretches(self, only_with_commas: bool) -> Stretches:
        """Every column anew; if asked, it may skip rows that hold no comma."""

    def cells_of(self, name: str) -> Iterator[pl.Series]:
        """One column anew, with null for gaps."""

    def legend(self) -> Legend: ...

    def dash(self) -> Dash | None:
        """What the legend or the totals prove a dash to be."""

    def gaps_among_numbers(self) -> set[str]: ...

    def gaps_in_use(self) -> list[str]:
        """What a longer list of gaps must repeat, since it replaces the usual one."""


class BadCellError(Exception):
    """A cell that its column cannot take. Whoever knows its row and line reports it."""

    def __init__(
        self, name: str, row: int, value: str, problem: Message, choices: Sequence[Choice] = ()
    ) -> None:
        self.name = name
        self.row = row
        self.value = as_typed(value)
        self.problem = problem
        self.choices = choices
        self.line = 0


class CellColumn(ABC):
    """Learns its conventions from the first cells that depend on them, and then holds to them."""

    decimal: str | None = None

    def __init__(self, name: str, table: Surroundings) -> None:
        self.name = name
        self._table = table
        self._settings = table.settings
        self._gaps = gap_spellings(self._settings.missing)
        self.gaps_seen: set[str] = set()
        self._remarks: dict[str, Decision] = {}
        self._lock = RLock()

    @property
    @abstractmethod
    def type(self) -> ColumnType: ...

    @abstractmethod
    def convert(self, typed: pl.Series) -> pl.Series: ...

    @property
    def parser_dtype(self) -> pl.DataType:
        """What the CSV parser can be trusted to make of the column."""
        return pl.String()

    def finish(self) -> None:  # noqa: B027 (most kinds have nothing to do)
        """Once every cell has been converted."""

    def decisions(self) -> list[Decision]:
        spellings = sorted(set(map(as_typed, self.gaps_seen)))
        gaps = [Decision(Message("{gap} as a gap", gap=quoted(gap))) for gap in spellings]
        return [*self._remarks.values(), *gaps]

    def _cleaned(self, typed: pl.Series) -> pl.Series:
        cells = without_gaps(typed, self._gaps)
        self.gaps_seen = self.gaps_seen | spelt_gaps(typed, cells)
        return cells

    def _first_unread(self, cells: pl.Series, values: pl.Series) -> int | None:
        if values.null_count() == cells.null_count():
            return None
        row: int = (values.is_null() & cells.is_not_null()).arg_true()[0]
        return row

    def _shared(self, what: str, settled: str | None) -> str | None:
        """Tell the table's other files of a convention, or hear theirs."""
        key = (fold(self.name), what)
        conventions = self._settings.conventions
        return conventions.setdefault(key, settled) if settled else conventions.get(key)

    def _known(self, what: str) -> str | None:
        """A convention that the reader of the whole file has settled, for a worker."""
        return self._shared(what, None) if self._settings.are_own_conventions else None

    def _remark(self, text: Message) -> None:
        self._remarks.setdefault(text.template, Decision(text))

    def _ask(self, unclear: Message, *choices: Choice) -> UnclearError:
        return column_question(self._table, self.name, unclear, choices)

    def _as_text(self, meaning: Message | None = None) -> Choice:
        meaning = meaning or Message("the column holds codes")
        return Choice(meaning, {"text": [*self._settings.text, self.name]})

    def _as_gap(self, cell: str) -> list[Choice]:
        missing = [*self._table.gaps_in_use(), as_typed(cell)]
        choice = Choice(Message("it means a gap"), {"missing": missing})
        return [choice] if len(cell) <= _LONGEST_GAP else []


def column_question(
    table: Surroundings, name: str, unclear: Message, choices: Sequence[Choice]
) -> UnclearError:
    """`unclear` may have the fields {file} and {name}."""
    text = unclear.filled(file=table.label, name=quoted(name))
    return UnclearError(Question(text, choices, table.label, column=name))
