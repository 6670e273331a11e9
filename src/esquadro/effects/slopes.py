"""Average marginal effects: the slope of the response on one input, averaged over the rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Block, Document, Heading, Note
from esquadro.document.charts import Chart, Intervals, Mark, Rule
from esquadro.document.tables import rows_of, table_of
from esquadro.effects.adjustments import adjustment_named
from esquadro.effects.comparing import compared, require_few_pairs
from esquadro.effects.conditions import At, key_named, keys_named, values_at
from esquadro.effects.contrasts import place_of
from esquadro.effects.derivatives import average_slopes
from esquadro.effects.grid import ReferenceGrid
from esquadro.effects.tables import (
    Comparison,
    about_model,
    column_name,
    estimate_columns,
    tested_table,
)
from esquadro.errors import EsquadroError
from esquadro.formula.calculus import depends_on
from esquadro.formula.inputs import Input
from esquadro.formula.selection import is_condition
from esquadro.formula.syntax import walk
from esquadro.linear.around import fixed_part
from esquadro.linear.notes import TIME_UNITS
from esquadro.message import Message, quoted
from esquadro.models.model import Model
from esquadro.rows.averages import is_quantity
from esquadro.typography import Verbatim


@dataclass(frozen=True, eq=False, repr=False)
class Slopes(Comparison):
    of: str
    within: Sequence[str]
    figures: Mapping[str, Floats]

    _PLUMBING = (*Comparison._PLUMBING, "figures", "marks", "slices")

    @cached_property
    def slopes(self) -> pl.DataFrame:
        """A row for each level `within`, or for each value at which the input itself is set."""
        letters = pl.Series(self.letters(), dtype=pl.String)
        within = pl.Series(self.levels, dtype=pl.String)
        return table_of({"within": within, **self.figures, "letters": letters})

    @property
    def table(self) -> pl.DataFrame:
        return self.slopes

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.fit.formula,
            "of": self.of,
            "within": [Input.of(key).label for key in self.within] or None,
            "level": self.fit.level,
            "slopes": rows_of(self.slopes),
            "comparisons": rows_of(self.comparisons),
            "notes": list(map(str, self._about())),
        }

    @property
    def _title(self) -> Message:
        return Message("Slope of {name} on {of}", name=self.fit.design.response.label, of=self.of)

    @property
    def _row_names(self) -> list[str]:
        return [self.of if level is None else Verbatim(level) for level in self.levels]

    def document(self) -> Document:
        table = self.slopes.with_columns(within=None)
        header = column_name(self.within) or Message("Term")
        own = tested_table(table, header, self._row_names, None, self._title)
        if any(marks := self.marks()):
            rows = [[*row, Verbatim(mark)] for row, mark in zip(own.rows, marks, strict=True)]
            own = replace(own, headers=[*own.headers, None], rows=rows)
        blocks: list[Block] = [Heading(self._title), replace(own, title=None, caption=self._title)]
        return [*blocks, *self.pair_blocks(None), *map(Note, self._about())]

    def _about(self) -> list[Message]:
        lead = Message("Slopes that share a letter do not differ by {test} at {percent:.4g}%.")
        return [*self.about_letters(lead), *self.notes]

    def charts(self) -> list[Chart]:
        estimate, low, high = (
            self.figures[name][::-1] for name in ("estimate", "ci_low", "ci_high")
        )
        marks: list[Mark] = [
            Intervals(estimate, low, high, self._row_names[::-1]),
            Rule(0, vertical=True),
        ]
        caption = Message("Bars are {percent:.10g}% intervals.", percent=100 * self.fit.level)
        y_label = column_name(self.within) or ""
        return [Chart(self._title, caption, marks, self._title, y_label, is_for_print=True)]


def slopes(
    fit: Model,
    of: str,
    *,
    within: str | Sequence[str] | None = None,
    at: At = None,
    compare: str | None = None,
    control: object = None,
) -> Slopes:
    """The average marginal effect of a column, through every term that it enters.

    Each slope is averaged over all the rows fitted, as if every row had that level of `within` and
    those values `at`. A column that is given several values has a slope at each. The rest is as
    for `means`.
    """
    linear = fixed_part(fit, Message("A marginal effect"))
    key = quantity_named(fit, of)
    chosen = values_at(fit.layout, at)
    outer = keys_named(fit.layout, within)
    outer += [name for name, values in chosen.items() if len(values) > 1 and name not in outer]
    method = adjustment_named(compare, control is not None)
    grid = ReferenceGrid(linear, chosen, outer)
    require_few_pairs(grid.size, 1)
    levels = grid.names(outer)
    reference = None if control is None else place_of(control, levels)
    estimands = average_slopes(grid, key)
    figures = estimands.figures
    are_same = outer and not estimands.less(estimands[:1]).weights.any()
    notes = [*_about_scale(fit, key), *grid.notes_on_settings()]
    if are_same:
        notes.append(
            Message("The model gives them all one slope. An interaction would let them differ.")
        )
    return Slopes(
        fit=fit,
        levels=levels if outer else [None],
        slice_names=[None],
        compared=[compared(estimands, figures.estimate, method, reference)],
        method=method,
        control=reference,
        notes=[*notes, *about_model(fit, linear)],
        of=Input.of(key).label,
        within=outer,
        figures=estimate_columns(estimands) | {"t": figures.t, "p_value": figures.p_value},
    )


def quantity_named(fit: Model, typed: object) -> str:
    key = key_named(fit.layout, typed)
    if key in fit.layout.levels or not is_quantity(fit.design, key):
        raise EsquadroError(
            "{name} is a factor, which has no slope. For its differences, use {option.means}.",
            name=quoted(key),
        )
    return key


def _about_scale(fit: Model, key: str) -> Iterator[Message]:
    own = fit.design.types[Input.of(key).column]
    yield Message(
        "A slope is the change in {name} for each unit of {of}, averaged over the {n:,} "
        "observations.",
        name=fit.design.response.label,
        of=Input.of(key).label,
        n=fit.n,
    )
    if own.kind in TIME_UNITS:
        yield TIME_UNITS[own.kind].filled(name=quoted(key))
    if own.is_percent:
        yield Message("{name} is a fraction: one unit is 100 percentage points.", name=quoted(key))
    nodes = (node for part in fit.design.parts if part.product for node in walk(part.product))
    if any(is_condition(node) and depends_on(node, key) for node in nodes):
        yield Message("The jump at a condition on {name} is no part of a slope.", name=quoted(key))
