"""Adjusted means as tables, as a document and as a figure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Block, Cell, Document, Heading, Note, Number, PValue, Table, headers
from esquadro.document.charts import Chart, Estimated, Line, Mark
from esquadro.document.tables import rows_of, table_of
from esquadro.effects.tables import (
    Comparison,
    column_name,
    df_cell,
    figure_cells,
    level_title,
    sliced,
    subject_of,
    tested_table,
)
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import Input
from esquadro.formula.inversion import Inversion, inversion_of
from esquadro.formula.transforms import transform_of
from esquadro.message import Message, joined
from esquadro.models.describe import interval_headers
from esquadro.rows.averages import is_quantity
from esquadro.translation import punctuated
from esquadro.typography import Verbatim

_MOST_LINES = 12
_ON_MODEL_SCALE = ("estimate", "ci_low", "ci_high")
_ON_OWN_SCALE = ("median", "original_lower", "original_upper")


@dataclass(frozen=True, eq=False, repr=False)
class Means(Comparison):
    of: Sequence[str]
    within: Sequence[str]
    figures: Mapping[str, Floats]
    contrasts: pl.DataFrame
    """A row for each of the user's contrasts, in each slice. Nothing allows for their number."""
    cautions: Sequence[Message]

    _PLUMBING = (
        *Comparison._PLUMBING,
        "cautions",
        "figures",
        "findings",
        "marks",
        "slice_table",
        "subject",
        "title",
    )

    @cached_property
    def means(self) -> pl.DataFrame:
        """A row for each level, within each slice. A transformed response also comes back on its
        own scale: `median`, `original_lower` and `original_upper`."""
        within = pl.Series([n for n in self.slice_names for _ in self.levels], dtype=pl.String)
        columns = {"level": list(self.levels) * len(self.slice_names), "within": within}
        more: dict[str, Any] = {"letters": pl.Series(self.letters(), dtype=pl.String)}
        more["estimable"] = np.isfinite(self.figures["estimate"])
        if inversion := self._inversion:
            bounds = inversion.bounds(self.figures["ci_low"], self.figures["ci_high"])
            own = (inversion.original(self.figures["estimate"]), *bounds)
            more |= dict(zip(_ON_OWN_SCALE, own, strict=True))
        return table_of({**columns, **self.figures, **more})

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """A row for each pair, first less second; and for a logged response, their `ratio`."""
        table = super().comparisons
        transform = transform_of(self.fit.design.response.nodes[0])
        if not (transform and transform.log_of_base and self._inversion):
            return table
        if len(self._inversion.steps) > 1:
            return table
        names = dict(zip(("ratio", "ratio_low", "ratio_high"), _ON_MODEL_SCALE, strict=True))
        return table.with_columns(
            **{n: (pl.col(c) * transform.log_of_base).exp() for n, c in names.items()}
        )

    @property
    def table(self) -> pl.DataFrame:
        return self.means

    def shown(self, level: str | None) -> Verbatim:
        are_numbers = all(is_quantity(self.fit.design, key) for key in self.of)
        return Verbatim(punctuated(str(level)) if are_numbers else level)

    @property
    def _inversion(self) -> Inversion | None:
        return inversion_of(self.fit.design.response.nodes[0])

    def to_dict(self) -> dict[str, Any]:
        tables = ("means", "comparisons", "slices", "contrasts")
        return {
            "formula": self.fit.formula,
            "of": [Input.of(key).label for key in self.of],
            "within": [Input.of(key).label for key in self.within] or None,
            "compare": self.method,
            "level": self.fit.level,
            **{name: rows_of(getattr(self, name)) for name in tables},
            "notes": [str(text) for text in (*self._about(), *self.cautions)],
        }

    @property
    def title(self) -> Message:
        values = {"name": self.fit.design.response.label, "of": column_name(self.of)}
        if not self.within:
            return Message("Adjusted means of {name}, by {of}", **values)
        text = "Adjusted means of {name}, by {of} within {within}"
        return Message(text, within=column_name(self.within), **values)

    @property
    def subject(self) -> Message:
        return subject_of(self.of, self.within)

    def document(self) -> Document:
        within = column_name(self.within)
        blocks = [Heading(self.title), *self.findings(), self.slice_table()]
        blocks += self.pair_blocks(within)
        if self.contrasts.height:
            names = list(map(Verbatim, self.contrasts["contrast"]))
            title = Message("Contrasts, each tested on its own")
            blocks.append(tested_table(self.contrasts, Message("Contrast"), names, within, title))
        return [*blocks, *map(Note, self.cautions)]

    def findings(self) -> Iterator[Block]:
        """The means, and how to read them."""
        table = self.means
        titles: list[Cell] = [column_name(self.of), Message("Mean"), None]
        titles += [*headers("Std. error", "df"), *interval_headers(self.fit.level)]
        figures = figure_cells(table, ["estimate", "std_error", "ci_low", "ci_high"])
        rows: list[list[Cell]] = [
            [self.shown(level), mean, Verbatim(mark), error, df_cell(df), *ends]
            for level, mark, df, (mean, error, *ends) in zip(
                table["level"], self.marks(), table["df"], figures, strict=True
            )
        ]
        within = column_name(self.within)
        yield sliced(Table(titles, rows, caption=self.title), table["within"], within)
        yield Note(joined(self._about(), " "))
        if inversion := self._inversion:
            titles = [*titles[:1], Message("Median"), None, *titles[-2:]]
            rows = [
                [row[0], median, row[2], *ends]
                for row, (median, *ends) in zip(
                    rows, figure_cells(table, _ON_OWN_SCALE), strict=True
                )
            ]
            title = Message("The same, on the scale of {name}", name=inversion.label)
            yield sliced(Table(titles, rows, title), table["within"], within)
            text = (
                "Transformed back, a mean estimates the median. The tests are on the model's scale."
            )
            yield Note(Message(text))

    def _about(self) -> list[Message]:
        lead = Message("Means that share a letter do not differ by {test} at {percent:.4g}%.")
        if self.within:
            text = (
                "Within each level of {within}, means that share a letter do not differ by {test} "
                "at {percent:.4g}%."
            )
            lead = Message(text, within=column_name(self.within))
        notes = [*self.about_letters(lead), *self.notes]
        if not self.means["estimable"].all():
            text = (
                "A mean is not estimable where it needs a combination of levels that has no data, "
                "or an effect that the data cannot tell from another."
            )
            notes.append(Message(text))
        return notes

    def slice_table(self) -> Table:
        of = column_name(self.of)
        within = column_name(self.within)
        rows: list[list[Cell]] = [
            [
                of if name is None else Verbatim(name),
                test.df,
                df_cell(test.df_denominator),
                Number(test.statistic, decimals=2),
                PValue(test.p_value),
            ]
            for name, (_, _, test) in zip(self.slice_names, self.compared, strict=True)
        ]
        titles = [within or Message("Term"), *headers("df", "Error df", "F", "p-value")]
        title = Message("Test that the means are equal")
        if within:
            title = Message("Tests of {of} within each level of {within}", of=of, within=within)
        return Table(titles, rows, title)

    def charts(self) -> list[Chart]:
        if len(self.slice_names) > _MOST_LINES or not self.means["estimable"].any():
            raise EsquadroError(
                "A figure takes estimable means, in at most {most} slices. Choose fewer.",
                most=_MOST_LINES,
            )
        inversion = self._inversion
        count = len(self.levels)
        names = _ON_OWN_SCALE if inversion else _ON_MODEL_SCALE
        figures = self.means.select(names).to_numpy().reshape(-1, count, 3)
        beside = self.marks()
        marks: list[Mark] = []
        for group, own in enumerate(figures):
            aside = (group - (len(figures) - 1) / 2) * min(0.14, 0.7 / len(figures))
            x = np.arange(count, dtype=np.float64) + aside
            letters = beside[group * count :][:count]
            marks.append(Estimated(x, own[:, 0], own[:, 1], own[:, 2], letters, group))
            if self.within:
                marks.append(Line(x, own[:, 0], group=group))
        key = [level_title(self.within, own) for own in self.slice_names if own is not None]
        bars = Message("Bars are {percent:.10g}% intervals.", percent=100 * self.fit.level)
        said = [bars, *self._about()[:1]]
        if inversion:
            text = "The means are transformed back to {name}, where they estimate medians."
            said.insert(0, Message(text, name=inversion.label))
        return [
            Chart(
                title=self.title,
                caption=joined(said, " "),
                marks=marks,
                x_label=column_name(self.of) or "",
                y_label=inversion.label if inversion else self.fit.design.response.label,
                x_names=list(map(self.shown, self.levels)),
                key=key,
                is_for_print=True,
            )
        ]
