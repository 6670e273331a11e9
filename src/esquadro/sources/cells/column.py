"""One column of cells: what it holds, and turning its text into values."""

from collections.abc import Callable, Iterable
from itertools import islice
from threading import Lock

import polars as pl

from esquadro import limits
from esquadro.message import Message, quoted
from esquadro.sources.base import Decision, Kind, fold
from esquadro.sources.cells.codes import Codes
from esquadro.sources.cells.conventions import Stretches, settle_decimal, settle_order
from esquadro.sources.cells.dates import parse_dates, survey_dates
from esquadro.sources.cells.numbers import (
    NATIVE,
    Survey,
    parse_numbers,
    plain_marks,
    survey,
    without_gaps,
)
from esquadro.sources.cells.spellings import Spellings
from esquadro.sources.options import Settings

# So many different numbers among a column's words are measurements, not codes.
_MOST_NUMERIC_LEVELS = 50


class BadCellError(Exception):
    """A cell that its column cannot take. Whoever knows its row and line reports it."""

    def __init__(self, name: str, row: int, value: str, advice: Message) -> None:
        self.name, self.row, self.value, self.advice = name, row, value, advice
        self.line = 0


class CellColumn:
    """Learns its conventions from the first cells that depend on them, and then holds to them."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        gaps: Iterable[str],
        table: Callable[[bool], Stretches],
        implied_decimal: str | None = None,
    ) -> None:
        """`table` reads every column anew; given True, it may skip rows that hold no comma."""
        self.name, self.gaps = name, set(gaps)
        self.kind: Kind = "number"
        self.decimal, self._order = settings.decimal, settings.dates
        self.gaps_seen: set[str] = set()
        self._table, self._implied, self._told_gaps = table, implied_decimal, settings.missing
        self._decorated = self._guarded = False
        self._remarks: dict[str, Decision] = {}
        self._lock, self._conventions = Lock(), settings.conventions
        self._spellings: Spellings | None = None
        self.is_percent = self._is_factor = False
        self._codes: Codes | None = None

    def learn(self, sample: pl.Series, is_text: bool, is_factor: bool) -> None:
        """Decide the kind from cells as typed, not all of them gaps."""
        self._is_factor = is_factor
        if (
            not (is_text or is_factor or self.decimal == ",")
            and (marks := plain_marks(sample)) is not None
        ):
            self.decimal = self.decimal or marks or None
            self._shared("decimal", self.decimal)
            return
        if self._told_gaps is None and (sample.str.strip_chars() == "+").any():
            self.gaps.discard("-")  # The low level of a factorial design.
        cells = self._cleaned(sample)
        found = survey(cells)
        if is_factor and not is_text:
            is_text = bool(found.words and not survey_dates(cells).kind)
            is_text |= cells.str.contains("^[0-9]{19,}$").any()
        if is_text:
            self.kind = "text"
        elif found.numeric:
            self.kind = "integer" if found.long_integers else "number"
            self._settle(found, cells)
            self._codes = Codes(self.name) if is_factor else None
        else:
            self.kind = survey_dates(cells).kind or "text"
            self._guarded = not is_factor

    def unify(self, spellings: Spellings, sample: pl.Series) -> None:
        """From now on give each level one spelling, by preference the sample's commonest."""
        self._spellings = spellings
        counts = sample.rename("cell").to_frame().group_by("cell", maintain_order=True).len()
        self._levels(counts.sort("len", descending=True, maintain_order=True)["cell"])

    @property
    def parser_dtype(self) -> pl.DataType:
        """What the CSV parser can be trusted to make of the column."""
        if self.kind not in ("number", "integer") or self._decorated or self._codes:
            return pl.String()
        # Whole numbers need no decimal mark, and the first cell that does will fail to parse.
        return pl.Float64() if self.decimal and self.kind == "number" else pl.Int64()

    def convert(self, typed: pl.Series) -> pl.Series:
        if self.kind == "text":
            return self._levels(typed)
        cells = self._cleaned(typed)
        values = self._numbers(cells) if self.kind in ("number", "integer") else self._dates(cells)
        if values.null_count() > cells.null_count():
            row = (values.is_null() & cells.is_not_null()).arg_true()[0]
            raise BadCellError(self.name, row, cells[row].lstrip(NATIVE), self._advice(cells[row]))
        if self._codes:
            self._codes.add(cells, values)
        return values

    def finish(self) -> None:
        """Once every cell has been converted."""
        if self._codes:
            self._codes.require_distinct()
        self._codes = None

    def decisions(self) -> list[Decision]:
        spelt = [Decision(Message("{gap} as a gap", gap=quoted(g))) for g in sorted(self.gaps_seen)]
        return [*self._remarks.values(), *spelt]

    def _cleaned(self, typed: pl.Series) -> pl.Series:
        cells = without_gaps(typed, self.gaps)
        if cells.null_count() > typed.null_count():
            spelt = (
                typed.filter(cells.is_null()).drop_nulls().unique().str.strip_chars(f" {NATIVE}")
            )
            self.gaps_seen = self.gaps_seen | {gap for gap in spelt if gap.strip()}
        return cells

    def _levels(self, typed: pl.Series) -> pl.Series:
        distinct = typed.unique(maintain_order=True)
        levels = self._cleaned(distinct)
        if self._guarded and len(levels) > _MOST_NUMERIC_LEVELS and survey(levels).numeric:
            self._refuse_numbers(typed, levels)
        levels = levels.str.strip_prefix(NATIVE).str.normalize("NFC")
        # Other columns of so many levels are identifiers, and not worth the memory.
        if self._spellings is not None and (
            self._is_factor or max(len(levels), len(self._spellings) // 10) <= limits.LEVELS
        ):
            with self._lock:
                changes = self._spellings.changes(levels.drop_nulls().to_list())
            for spelt, usual in islice(changes.items(), 1):
                levels = levels.replace(changes)
                values = {"spelt": quoted(spelt), "usual": quoted(usual), "name": quoted(self.name)}
                self._remark(Message("spellings like {spelt} as {usual} in {name}", **values))
        return typed if levels.equals(distinct) else typed.replace_strict(distinct, levels)

    def _refuse_numbers(self, typed: pl.Series, levels: pl.Series) -> None:
        numbers = parse_numbers(levels, ".").fill_null(parse_numbers(levels, ","))
        among = typed.str.strip_chars().is_in(levels.filter(numbers.is_not_null()).implode())
        row = among.arg_true()[0]
        advice = Message(
            "The column begins with words and goes on with numbers. If the words mean gaps, name "
            "them with --missing; if all are codes, give --text {name}.",
            name=quoted(self.name),
        )
        raise BadCellError(self.name, row, typed[row], advice)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        if self.kind == "integer":
            integers = cells.cast(pl.Int64, strict=False)
            if integers.null_count() == cells.null_count():
                return integers
        if self.decimal is None:
            self._settle(survey(cells), cells)
        values = parse_numbers(cells, self.decimal or ".")
        if self._decorated and (percent := cells.str.ends_with("%")).any():
            bare = ~percent & (values.abs() > 1) & ~cells.str.starts_with(NATIVE)
            if bare.any():
                advice = Message("Other cells are percentages. Give this one its % sign.")
                raise BadCellError(self.name, bare.arg_true()[0], cells.filter(bare)[0], advice)
        return values

    def _settle(self, found: Survey, cells: pl.Series) -> None:
        with self._lock:
            self.decimal = self.decimal or found.decimal
            if self.decimal is None and found.ambiguous:
                table = self._table(self._implied == ".")
                earlier = self._shared("decimal", None)
                self.decimal = settle_decimal(self.name, found, table, self._implied, earlier)
            self._shared("decimal", self.decimal)
        grouping = "." if self.decimal == "," else ","
        marked = {mark for mark in ",.%$" if cells.str.contains(f"^[^{NATIVE}]*[{mark}]").any()}
        self._decorated = self._decorated or found.decorated or grouping in marked
        if self.decimal == "," and "," in marked:
            self._remark(Message("decimal commas"))
        if grouping in marked and self.decimal:
            self._remark(Message('"{mark}" between thousands', mark=grouping))
        if "%" in marked:
            self.is_percent = True
            self._remark(Message("percentages as fractions in {name}", name=quoted(self.name)))
        if "$" in marked:
            self._remark(Message("currency signs dropped from {name}", name=quoted(self.name)))

    def _dates(self, cells: pl.Series) -> pl.Series:
        if self._order is None and self.kind != "time":
            _, order, ambiguous = survey_dates(cells)
            with self._lock:
                self._order = self._order or order
                if self._order is None and ambiguous:
                    self._order = settle_order(
                        self.name, ambiguous, self._table(False), self._shared("dates", None)
                    )
                self._shared("dates", self._order)
        if self._order:
            text = (
                "the day first in {name}" if self._order == "dmy" else "the month first in {name}"
            )
            self._remark(Message(text, name=quoted(self.name)))
        return parse_dates(cells, self.kind, self._order or "dmy")

    def _shared(self, what: str, settled: str | None) -> str | None:
        """Tell the table's other files of a convention, or hear theirs."""
        key = (fold(self.name), what)
        return self._conventions.setdefault(key, settled) if settled else self._conventions.get(key)

    def _remark(self, text: Message) -> None:
        self._remarks.setdefault(text.template, Decision(text))

    def _advice(self, cell: str) -> Message:
        if self.kind not in ("number", "integer"):
            return Message(
                "It is not a valid {kind} like the others in the column. Correct the cell, or give "
                "--dates or --text {name}.",
                kind=self.kind,
                name=quoted(self.name),
            )
        if self.decimal and survey(pl.Series([cell])).numeric:
            return Message(
                'The column\'s decimal mark is "{mark}", and this cell has the other. Correct the '
                "cell, or give --decimal if it is the rest that was misread.",
                mark=self.decimal,
            )
        return Message(
            "It is not a number. Correct the cell; if it means a gap, give --missing {value}; if "
            "the column holds codes, give --text {name}.",
            value=quoted(cell),
            name=quoted(self.name),
        )
