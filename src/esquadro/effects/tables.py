"""What the results of means and of slopes share: tidy tables, and their parts of a document."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Block, Cell, Illustrated, Note, Number, PValue, Table, brief, headers
from esquadro.document.numbers import shared_decimals
from esquadro.document.tables import table_of
from esquadro.effects.adjustments import ADJUSTMENTS
from esquadro.effects.comparing import Slice
from esquadro.effects.estimands import Estimands
from esquadro.formula.inputs import Input
from esquadro.linear.fit import Fit
from esquadro.linear.notes import row_notes
from esquadro.linear.notices import notices_of_terms
from esquadro.message import Message, joined
from esquadro.models.model import Model, OfModel
from esquadro.multilevel.describe import ABOUT_TESTS
from esquadro.typography import Verbatim

_MOST_SHOWN_PAIRS = 45
_SHORTEST_WORD = 5
_NOT_ESTIMABLE = Message("not estimable")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(OfModel, Illustrated):
    """Some levels, compared within each of some slices."""

    fit: Model
    levels: Sequence[str | None]
    slice_names: Sequence[str | None]
    compared: Sequence[Slice]
    method: str
    control: int | None
    notes: Sequence[Message]

    _PLUMBING = (
        *OfModel._PLUMBING,
        *(
            "about_letters",
            "compared",
            "least_difference",
            "letters",
            "notes",
            "pair_blocks",
            "shown",
            "slice_names",
        ),
    )

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """A row for each pair, first less second. Its p-value and interval allow for the others."""
        levels = pl.Series(self.levels, dtype=pl.String)
        tables = []
        for name, (pairs, _, _) in zip(self.slice_names, self.compared, strict=True):
            columns = {
                "first": levels.gather(pairs.first),
                "second": levels.gather(pairs.second),
                "within": pl.repeat(name, len(pairs.first), dtype=pl.String, eager=True),
                "estimate": pairs.estimate,
                "std_error": pairs.std_error,
                "df": pairs.df,
                "p_value": pairs.p_value,
                "ci_low": pairs.estimate - pairs.margin,
                "ci_high": pairs.estimate + pairs.margin,
            }
            tables.append(table_of(columns))
        return pl.concat(tables)

    @cached_property
    def slices(self) -> pl.DataFrame:
        """A row for each slice: the F test that its levels are equal, and the least significant
        difference, where all its pairs have the same."""
        tests = [own.test for own in self.compared]
        least = [self._least_differences([own]) for own in self.compared]
        columns = {
            "within": pl.Series(self.slice_names, dtype=pl.String),
            "df": [test.df for test in tests],
            "f": np.array([test.statistic for test in tests]),
            "p_value": np.array([test.p_value for test in tests]),
            "df_denominator": np.array([test.df_denominator or math.nan for test in tests], float),
            "least_difference": np.array([own[0] if len(own) == 1 else math.nan for own in least]),
        }
        return table_of(columns)

    def shown(self, level: str | None) -> Verbatim:
        """In the language being written."""
        return Verbatim(level)

    def letters(self, is_brief: bool = False) -> list[str | None]:
        each = (one for own in self.compared for one in own.letters)
        return [one and (one.brief if is_brief else one.whole) for one in each]

    def _least_differences(self, slices: Sequence[Slice]) -> list[float]:
        """The one, or else the smallest and the largest."""
        margins = np.concatenate([own.pairs.margin for own in slices])
        margins = margins[np.isfinite(margins)]
        if not (len(margins) and ADJUSTMENTS[self.method].has_least_difference):
            return []
        is_one = np.ptp(margins) < 1e-7 * margins.max()
        return [float(margins.mean())] if is_one else [margins.min(), margins.max()]

    def about_letters(self, lead: Message) -> Iterator[Message]:
        """`lead` says where the letters stand, and takes the {test} and its {percent}."""
        values = {"test": ADJUSTMENTS[self.method].title, "percent": 100 * (1 - self.fit.level)}
        if self.control is not None:
            text = (
                "An asterisk marks a difference from the control, {level}, by {test} at "
                "{percent:.4g}%."
            )
            yield Message(text, level=self.shown(self.levels[self.control]), **values)
        elif any(self.letters()):
            yield lead.filled(**values)
        if size := self.least_difference():
            yield Message("The least significant difference is {size}.", size=size)

    def least_difference(self) -> Message | None:
        match self._least_differences(self.compared):
            case [least]:
                return Message("{size}", size=brief(least, 5))
            case [low, high]:
                return Message(
                    "between {low} and {high}, by the pair", low=brief(low), high=brief(high)
                )
        return None

    def marks(self) -> list[str]:
        """What stands beside each level: its letters, or a star if it differs from the control."""
        if self.control is None:
            return [own or "" for own in self.letters(is_brief=True)]
        marks = []
        for own in self.compared:
            stars = ["*" * bool(p < 1 - self.fit.level) for p in own.pairs.p_value]
            marks += [*stars[: self.control], "", *stars[self.control :]]
        return marks

    def pair_blocks(self, within: Cell) -> Iterator[Block]:
        table = self.comparisons
        if ADJUSTMENTS[self.method].adjust is None or not table["std_error"].count():
            return
        if table.height > _MOST_SHOWN_PAIRS and self.control is None:
            text = "{option.json} has each of the {count:,} comparisons."
            yield Note(Message(text, count=table.height))
            return
        pairs = zip(table["first"], table["second"], strict=True)
        names = [Verbatim(f"{self.shown(first)} − {self.shown(second)}") for first, second in pairs]
        title = Message("Differences, by {test}", test=ADJUSTMENTS[self.method].title)
        yield tested_table(table, Message("Comparison"), names, within, title)


def estimate_columns(estimands: Estimands) -> dict[str, Floats]:
    figures = estimands.figures
    return {
        "estimate": figures.estimate,
        "std_error": figures.std_error,
        "df": estimands.dfs,
        "ci_low": figures.ci_low,
        "ci_high": figures.ci_high,
    }


def floats_of(table: pl.DataFrame, name: str) -> list[float]:
    return table[name].fill_null(math.nan).to_list()


def figure_cells(table: pl.DataFrame, names: Sequence[str]) -> list[list[Cell]]:
    """A row for each of the table's, with the decimals that its standard errors call for."""
    scale = "std_error" if "std_error" in names and table["std_error"].count() else names[0]
    decimals = shared_decimals(floats_of(table, scale), 3 if scale == "std_error" else 4)
    rows: list[list[Cell]] = []
    for figures in zip(*(floats_of(table, name) for name in names), strict=True):
        if math.isnan(figures[0]):
            rows.append([_NOT_ESTIMABLE, *[None] * len(figures[1:])])
        else:
            rows.append([Number(value, 5, decimals) for value in figures])
    return rows


def df_cell(df: float | None) -> Cell:
    if df is None or math.isnan(df):
        return None
    return round(df) if abs(df - round(df)) < 0.005 else Number(df, decimals=1)


def sliced(table: Table, names: pl.Series, within: Cell) -> Table:
    """With a first column that names each slice, once."""
    if within is None:
        return table
    starts = [i for i, name in enumerate(names) if not i or name != names[i - 1]]
    first = dict.fromkeys(range(len(names))) | {i: Verbatim(names[i]) for i in starts}
    rows = [[first[i], *row] for i, row in enumerate(table.rows)]
    return replace(table, headers=[within, *table.headers], rows=rows, rules=starts[1:])


def tested_table(
    table: pl.DataFrame, header: Cell, names: Sequence[Cell], within: Cell, title: Message
) -> Table:
    """Of estimates with p-values. Any ratios come last."""
    titles = [header, *headers("Estimate", "Std. error", "Low", "High", "df", "p-value")]
    figures = figure_cells(table, ["estimate", "std_error", "ci_low", "ci_high"])
    rows: list[list[Cell]] = [
        [name, *own, df_cell(df), None if p_value is None else PValue(p_value)]
        for name, own, df, p_value in zip(
            names, figures, table["df"], table["p_value"], strict=True
        )
    ]
    if "ratio" in table.columns:
        titles.append(Message("Ratio"))
        rows = [
            [*row, ratio and Number(ratio, 4)]
            for row, ratio in zip(rows, table["ratio"], strict=True)
        ]
    return sliced(Table(titles, rows, title), table["within"], within)


def about_model(model: Model, linear: Fit) -> list[Message]:
    """What a reader of any of these results must know of the fit."""
    notes = [Message("The model is {formula}.", formula=" ".join(model.formula.split()))]
    notes += row_notes(linear.design, linear.projection.tally)
    if model.cov in ABOUT_TESTS:
        notes.append(ABOUT_TESTS[model.cov])
    elif linear.robust:
        notes += [*linear.robust.notes, *linear.robust.warnings]
    return [*notes, *(notice.advice.text for notice in notices_of_terms(linear))]


def about_absorbed(linear: Fit) -> Iterator[Message]:
    if linear.projection.absorption and linear.robust:
        yield Message(
            "In these intervals, the average of the absorbed effects has its classical error. "
            "Differences do not involve it."
        )


def subject_of(keys: Sequence[str], outer: Sequence[str]) -> Message:
    text = "{of}, within {within}" if outer else "{of}"
    return Message(text, of=column_name(keys), within=column_name(outer))


def level_title(keys: Sequence[str], level: str | None) -> Message:
    """A code needs the name of its column before it, and a word does not."""
    if len(re.sub(r"[\W\d_]", "", level or "")) >= _SHORTEST_WORD:
        return Message("{level}", level=level)
    return Message("{name} {level}", name=column_name(keys), level=level)


def column_name(keys: Sequence[str]) -> Message | None:
    return joined((Input.of(key).label for key in keys), " × ") if keys else None
