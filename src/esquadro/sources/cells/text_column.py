"""Columns of text: as levels, or just as typed."""

from itertools import islice

import polars as pl

from esquadro import limits
from esquadro.message import Message, quoted
from esquadro.questions import Choice
from esquadro.sources.base import ColumnType, fold
from esquadro.sources.cells.column import BadCellError, CellColumn, Surroundings
from esquadro.sources.cells.gaps import (
    DASHES,
    QUOTED_NA,
    WORDS_LIKE_GAPS,
    as_typed,
    gap_spellings,
    without_gaps,
)
from esquadro.sources.cells.numbers import NATIVE, parse_numbers, survey

# So many different numbers among a column's words are measurements, not codes.
_MOST_NUMERIC_LEVELS = 50
_MOST_REMEMBERED = 200
_SIGNS = r"^[-/ ]*\+[-+/ ]*$"
_WORDS_OR_GAPS = ("null", "Null", "na", "--")


class TypedColumn(CellColumn):
    """Only an empty cell is a gap, and any that the user has named."""

    def __init__(self, name: str, table: Surroundings) -> None:
        super().__init__(name, table)
        self._gaps = gap_spellings(self._settings.missing or ())
        self._unchanged: set[str | None] = set()
        """Levels that were seen to need nothing."""

    @property
    def type(self) -> ColumnType:
        return ColumnType("text")

    def convert(self, typed: pl.Series) -> pl.Series:
        distinct = typed.unique(maintain_order=True)
        few = set(distinct) if len(distinct) <= _MOST_REMEMBERED else None
        if few and few <= self._unchanged:
            return typed
        levels = self._levels(typed, distinct)
        if not levels.equals(distinct):
            return typed.replace_strict(distinct, levels)
        self._unchanged = few or self._unchanged
        return typed

    def _levels(self, typed: pl.Series, distinct: pl.Series) -> pl.Series:
        return _plain(self._cleaned(distinct))


class TextColumn(TypedColumn):
    """Each level has one spelling, by preference the sample's commonest."""

    def __init__(self, name: str, table: Surroundings, sample: pl.Series, is_factor: bool) -> None:
        super().__init__(name, table)
        self._gaps = gap_spellings(self._settings.missing)
        self._is_factor = is_factor
        self._spellings = self._settings.spellings[fold(name)]
        self._is_level = dict.fromkeys(self._spellings.settled, True)
        if "NA" in self._is_level:
            self._is_level[QUOTED_NA] = True
        counts = sample.rename("cell").to_frame().group_by("cell", maintain_order=True).len()
        self._levels(sample, counts.sort("len", descending=True, maintain_order=True)["cell"])

    def _levels(self, typed: pl.Series, distinct: pl.Series) -> pl.Series:
        levels = self._without_gaps(typed, distinct)
        if not self._is_factor and len(levels) > _MOST_NUMERIC_LEVELS and survey(levels).numeric:
            self._refuse_numbers(typed, levels)
        levels = _plain(levels)
        # Other columns of so many levels are identifiers, and not worth the memory.
        if self._is_factor or max(len(levels), len(self._spellings) // 10) <= limits.LEVELS:
            with self._lock:
                found = levels.drop_nulls().to_list()
                changes = self._spellings.changes(found, self.name, self._table.label)
            for spelt, usual in islice(changes.items(), 1):
                levels = levels.replace(changes)
                values = {"spelt": quoted(spelt), "usual": quoted(usual), "name": quoted(self.name)}
                self._remark(Message("spellings like {spelt} as {usual} in {name}", **values))
        return levels

    def _without_gaps(self, typed: pl.Series, distinct: pl.Series) -> pl.Series:
        stripped = distinct.str.strip_chars()
        levels = without_gaps(distinct, self._gaps)
        kept = []
        for cell in sorted(set(stripped.filter(levels.is_null()).drop_nulls()) - {""}):
            with self._lock:
                if cell not in self._is_level:
                    self._is_level[cell] = self._decide(cell, typed)
                    self._shared(f"level {cell}", str(self._is_level[cell]))
            if self._is_level[cell]:
                kept.append(cell)
                self._remark(
                    Message(
                        "{cell} as a level of {name}",
                        cell=quoted(as_typed(cell)),
                        name=quoted(self.name),
                    )
                )
            else:
                self.gaps_seen = self.gaps_seen | {cell}
        return stripped.zip_with(stripped.is_in(kept).fill_null(False), levels) if kept else levels

    def _decide(self, cell: str, typed: pl.Series) -> bool:
        """Whether a spelling that is a gap among numbers is a level here."""
        if self._settings.missing is not None:
            return False
        if cell not in (*WORDS_LIKE_GAPS, *_WORDS_OR_GAPS, *DASHES, QUOTED_NA):
            return False
        cells = typed.str.strip_chars()
        if cell in (*DASHES, "--") and cells.str.contains(_SIGNS).any():
            return True
        if cell in DASHES and self._settings.dash:
            return self._settings.dash == "zero"
        if cell in self._table.gaps_among_numbers():
            return False
        if cell in WORDS_LIKE_GAPS or (cell == QUOTED_NA and not self._table.quotes_numbers):
            return True
        # Gaps are sporadic, where a level has about as many rows as the others.
        is_balanced = 4 * (cells == cell).sum() * cells.drop_nulls().n_unique() >= 3 * cells.count()
        if cell in _WORDS_OR_GAPS and is_balanced and (cells == cell).sum() > 1:
            return True
        raise self._gap_or_level(cell, (cells == cell).arg_true()[0])

    def _gap_or_level(self, cell: str, row: int) -> BadCellError:
        as_gap = self._as_gap(cell)[0]
        if cell in DASHES:
            as_gap = Choice(as_gap.meaning, {"dash": "gap"})
        choices = [as_gap, self._as_text(Message("it is a level"))]
        return BadCellError(self.name, row, cell, Message("It could be a gap or a level."), choices)

    def _refuse_numbers(self, typed: pl.Series, levels: pl.Series) -> None:
        numbers = parse_numbers(levels, ".").fill_null(parse_numbers(levels, ","))
        among = typed.str.strip_chars().is_in(levels.filter(numbers.is_not_null()).implode())
        row = among.arg_true()[0]
        words = [*self._spellings.levels, *levels.filter(numbers.is_null()).drop_nulls()]
        missing = dict.fromkeys([*self._table.gaps_in_use(), *words[:_MOST_NUMERIC_LEVELS]])
        choices = [
            Choice(Message("the words mean gaps"), {"missing": list(missing)}),
            self._as_text(),
        ]
        problem = Message("The column begins with words and goes on with numbers.")
        raise BadCellError(self.name, row, typed[row], problem, choices)


def _plain(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars_start(NATIVE + QUOTED_NA[0]).str.normalize("NFC")
