"""A column of numbers."""

from typing import Self

import polars as pl

from esquadro.message import Message, quoted
from esquadro.questions import Choice
from esquadro.sources.base import ColumnType, Kind
from esquadro.sources.cells.codes import Codes
from esquadro.sources.cells.column import BadCellError, CellColumn, Surroundings
from esquadro.sources.cells.conventions import decimal_shown
from esquadro.sources.cells.gaps import DASHES, less, without_gaps
from esquadro.sources.cells.legend import marks_of, without_marks
from esquadro.sources.cells.numbers import NATIVE, Survey, parse_numbers, survey
from esquadro.sources.cells.suffixes import split, without_suffixes

_FEWEST_TO_JUDGE = 5
_FAR_DEVIATIONS = 1.5
_RUN = 4
_MARK_NAMES = {".": "point", ",": "comma"}


class NumberColumn(CellColumn):
    def __init__(self, name: str, table: Surroundings, is_told: bool = False) -> None:
        """A column that `is_told` to hold numbers loses any suffixes and footnote marks."""
        super().__init__(name, table)
        self.decimal = self._settings.decimal
        self._kind: Kind = "number"
        self._is_told = self._decorated = is_told
        self._codes: Codes | None = None
        self._unit: str | None = None
        self._multiplier: str | None = None
        self._has_numbers = True
        self._is_percent = False
        told_dashes = self._gaps.intersection(DASHES) if self._settings.missing else ()
        self._open_dashes = [dash for dash in DASHES if dash not in told_dashes]
        self._gaps = less(self._gaps, tuple(self._open_dashes))

    def of_plain(self, marks: str) -> Self:
        """Of cells that `plain_marks` knows."""
        self.decimal = self.decimal or marks or None
        self._shared("decimal", self.decimal)
        return self

    def of_survey(self, found: Survey, cells: pl.Series, is_factor: bool) -> Self:
        self._kind = "integer" if found.long_integers else "number"
        self._settle(found, cells)
        self._codes = Codes() if is_factor else None
        return self

    def of_gaps(self) -> Self:
        """With no numbers beside them, dashes are gaps unless proved to be zeros."""
        self._has_numbers = False
        return self

    @property
    def type(self) -> ColumnType:
        return ColumnType(self._kind, is_percent=self._is_percent)

    @property
    def parser_dtype(self) -> pl.DataType:
        if self._decorated or self._codes:
            return pl.String()
        # Whole numbers need no decimal mark, and the first cell that does will fail to parse.
        return pl.Float64() if self.decimal and self._kind == "number" else pl.Int64()

    def convert(self, typed: pl.Series) -> pl.Series:
        if (plain := self._plain_codes(typed)) is not None:
            return plain
        cells = self._without_dashes(self._cleaned(typed))
        if self._is_told:
            cells = self._without_suffixes(cells)
        values = self._numbers(cells)
        if self._first_unread(cells, values) is not None:
            cells = self._by_legend(cells)
            values = self._numbers(cells)
        if (row := self._first_unread(cells, values)) is not None:
            raise self._bad_cell(row, cells[row])
        if self._codes:
            self._codes.add(cells, values)
        return values

    def finish(self) -> None:
        twins = self._codes and self._codes.twins()
        self._shared("codes", self._codes.style() if self._codes else None)
        self._shared("unit", self._unit)
        self._codes = None
        if twins:
            unclear = Message(
                "In {file}, column {name} names groups, and as numbers its {one} and {other} are "
                "the same. Write them alike, if they are one group.",
                one=quoted(twins[0]),
                other=quoted(twins[1]),
            )
            raise self._ask(unclear, self._as_text(Message("they are different groups")))

    def _plain_codes(self, typed: pl.Series) -> pl.Series | None:
        """Most codes are bare digits, which need none of the cleaning."""
        if not self._codes or self._decorated or self._settings.missing:
            return None
        whole = typed.cast(pl.Int64, strict=False)
        if not whole.cast(pl.String).equals(typed):
            return None
        dtype = pl.Int64 if self._kind == "integer" else pl.Float64
        distinct = whole.unique()
        self._codes.add(distinct.cast(pl.String), distinct.cast(dtype))
        return whole.cast(dtype)

    def _without_dashes(self, cells: pl.Series) -> pl.Series:
        is_dash = cells.is_in(self._open_dashes).fill_null(False)
        if not is_dash.any():
            return cells
        row = is_dash.arg_true()[0]
        meaning = self._settings.dash or self._table.dash()
        if meaning == "adds_nothing":
            meaning = None if self._may_be_lost(cells, is_dash) else "zero"
        if meaning == "zero":
            self._decorated = True
            self._remark(Message("{dash} as 0", dash=quoted(cells[row])))
            return cells.set(is_dash, "0")
        if meaning is None and self._has_numbers:
            problem = Message("It could be 0 or a gap, and nothing in the file proves which.")
            choices = [
                Choice(Message("it means 0"), {"dash": "zero"}),
                Choice(Message("it means a gap"), {"dash": "gap"}),
            ]
            raise BadCellError(self.name, row, cells[row], problem, choices)
        # The parser would share the spelling with other columns, where it is still in doubt.
        self._decorated = self._decorated or meaning is None
        self.gaps_seen = self.gaps_seen | set(cells.filter(is_dash).unique())
        return cells.set(is_dash, None)

    def _may_be_lost(self, cells: pl.Series, is_dash: pl.Series) -> bool:
        """Lost plots lie scattered among values well off 0. A series starts or ends with a run."""
        values = parse_numbers(cells.filter(~is_dash), self.decimal or ".").drop_nulls().to_numpy()
        has_run = is_dash.head(_RUN).all() or is_dash.tail(_RUN).all()
        if has_run or len(values) < max(_FEWEST_TO_JUDGE, is_dash.sum()):
            return False
        return bool(abs(values.mean()) > _FAR_DEVIATIONS * values.std(ddof=1))

    def _without_suffixes(self, typed: pl.Series) -> pl.Series:
        cells, units, multipliers = without_suffixes(without_marks(typed))
        with self._lock:
            self._unit = self._unit or next(iter(units.drop_nulls()), None)
            self._multiplier = self._multiplier or next(iter(multipliers), None)
        if self._multiplier:
            values = {"word": quoted(self._multiplier), "name": quoted(self.name)}
            self._remark(Message("suffixes like {word} as multipliers in {name}", **values))
        if self._unit is None:
            return cells
        if self._multiplier:
            row = next(iter(split(typed)[1].is_not_null().arg_true()), 0)
            problem = Message(
                "The column has both {word}, which multiplies, and {unit}, which is not known to. "
                "Write its numbers in full.",
                word=quoted(self._multiplier),
                unit=quoted(self._unit),
            )
            raise BadCellError(self.name, row, typed[row], problem)
        self._remark(
            Message("{unit} dropped from {name}", unit=quoted(self._unit), name=quoted(self.name))
        )
        if (is_other := units != self._unit).any():
            problem = Message("Other cells are in {unit}. Convert it.", unit=quoted(self._unit))
            raise BadCellError(
                self.name, is_other.arg_true()[0], typed.filter(is_other)[0], problem
            )
        return cells

    def _by_legend(self, cells: pl.Series) -> pl.Series:
        """Without the footnote marks and the further gaps that the notes explain."""
        is_x = cells.str.to_uppercase() == "X"
        if not (is_x.any() or marks_of(cells).count()):
            return cells
        legend = self._table.legend()
        if is_x.any() and legend.gaps:
            self.gaps_seen = self.gaps_seen | set(cells.filter(is_x).unique())
            cells = without_gaps(cells, legend.gaps)
        unmarked = without_marks(cells, legend.marks)
        if not unmarked.equals(cells):
            self._decorated = True
            self._remark(Message("footnote marks dropped from {name}", name=quoted(self.name)))
        return unmarked

    def _numbers(self, cells: pl.Series) -> pl.Series:
        if self._kind == "integer":
            integers = cells.cast(pl.Int64, strict=False)
            if integers.null_count() == cells.null_count():
                return integers
        if self.decimal is None:
            self._settle(survey(cells), cells)
        values = parse_numbers(cells, self.decimal or ".")
        if self._decorated and (percent := cells.str.ends_with("%")).any():
            bare = ~percent & (values.abs() > 1) & ~cells.str.starts_with(NATIVE)
            if bare.any():
                problem = Message("Other cells are percentages. Give this one its % sign.")
                raise BadCellError(self.name, bare.arg_true()[0], cells.filter(bare)[0], problem)
        return values

    def _settle(self, found: Survey, cells: pl.Series) -> None:
        with self._lock:
            self.decimal = self.decimal or found.decimal
            if self.decimal is None and found.ambiguous:
                self.decimal = self._known("decimal") or self._decimal_from_table(
                    found, found.ambiguous
                )
            self._shared("decimal", self.decimal)
        grouping = "." if self.decimal == "," else ","
        marked = {mark for mark in ",.%$" if cells.str.contains(f"^[^{NATIVE}]*[{mark}]").any()}
        self._decorated = self._decorated or found.decorated or grouping in marked
        if self.decimal == "," and "," in marked:
            self._remark(Message("decimal commas"))
        if grouping in marked and self.decimal:
            self._remark(Message('"{mark}" between thousands', mark=grouping))
        if "%" in marked:
            self._is_percent = True
            self._remark(Message("percentages as fractions in {name}", name=quoted(self.name)))
        if "$" in marked:
            self._remark(Message("currency signs dropped from {name}", name=quoted(self.name)))

    def _decimal_from_table(self, own: Survey, example: str) -> str:
        """For a column whose cells so far allow both marks."""
        implied = self._table.implied_decimal
        mark, other = (".", ",") if "." in example else (",", ".")
        stretches = self._table.stretches(implied == ".")
        if shown := decimal_shown(self.name, stretches, implied, mark if own.grouped else None):
            return shown
        if implied == mark and not own.grouped:
            return mark
        if earlier := self._shared("decimal", None):
            return earlier
        unclear = Message(
            "In {file}, column {name} is ambiguous: the {word} in {example} could be a decimal "
            "mark or a thousands separator, and nothing else in the data settles it.",
            example=quoted(example),
            word=Message("point" if mark == "." else "comma"),
        )
        raise self._ask(
            unclear,
            Choice(Message("it marks decimals"), {"decimal": _MARK_NAMES[mark]}),
            Choice(Message("it groups thousands"), {"decimal": _MARK_NAMES[other]}),
        )

    def _bad_cell(self, row: int, cell: str) -> BadCellError:
        if cell == self.name:
            problem = Message("The line seems to repeat the header. Delete it.")
            return BadCellError(self.name, row, cell, problem)
        alone = pl.Series([cell])
        if self.decimal and survey(alone).numeric:
            problem = Message(
                'The column\'s decimal mark is "{mark}", and this cell has the other. Correct it, '
                "if it is a slip.",
                mark=self.decimal,
            )
            other = _MARK_NAMES["," if self.decimal == "." else "."]
            choices = [Choice(Message("it is the rest that was misread"), {"decimal": other})]
            return BadCellError(self.name, row, cell, problem, choices)
        choices = [*self._as_gap(cell), self._as_text()]
        if not self._is_told and (marks_of(alone).count() or split(alone)[0].count()):
            meaning = Message("it is a number with a unit, a multiplier or a footnote mark")
            choices.append(Choice(meaning, {"number": [*self._settings.number, self.name]}))
        problem = Message("It is not a number. Correct it, if it is a slip.")
        return BadCellError(self.name, row, cell, problem, choices)
