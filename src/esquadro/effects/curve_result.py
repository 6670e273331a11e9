"""Curves as tables, as a document and as a figure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import (
    Block,
    Cell,
    Document,
    Heading,
    Illustrated,
    Note,
    Number,
    PValue,
    Table,
    brief,
    headers,
    plain_equation,
)
from esquadro.document.charts import Band, Chart, Estimated, Line, Mark
from esquadro.document.numbers import shared_decimals
from esquadro.document.spelling import equation_pieces
from esquadro.document.tables import rows_of, strict_lists, table_of
from esquadro.effects.estimands import Estimands
from esquadro.effects.level_curve import LevelCurve
from esquadro.effects.optimum import TurningPoint
from esquadro.effects.tables import (
    column_name,
    df_cell,
    estimate_columns,
    figure_cells,
    level_title,
    sliced,
    subject_of,
)
from esquadro.errors import EsquadroError
from esquadro.formula.inversion import inversion_of
from esquadro.message import Message, joined
from esquadro.models.model import Model, OfModel
from esquadro.translation import speaking
from esquadro.typography import Verbatim, typeset

_POINTS = 101
_MOST_CURVES = 12
_MOST_SHOWN_MEANS = 60
_KINDS = {
    "maximum": Message("maximum"),
    "minimum": Message("minimum"),
    "local maximum": Message("local maximum"),
    "local minimum": Message("local minimum"),
}
_COLUMNS: dict[str, Any] = {
    "within": pl.String,
    **dict.fromkeys(("optimum", "optimum_low", "optimum_high", "at_optimum"), pl.Float64),
    "inside": pl.Boolean,
    "lack_of_fit_p": pl.Float64,
    **dict.fromkeys(("kind", "equation"), pl.String),
    "degree": pl.Int64,
    **dict.fromkeys(("r2_means", "lack_of_fit_f"), pl.Float64),
    "lack_of_fit_df": pl.Int64,
    **dict.fromkeys(("at_optimum_low", "at_optimum_high", "median_at_optimum"), pl.Float64),
}


@dataclass(frozen=True, eq=False, repr=False)
class Curves(OfModel, Illustrated):
    fit: Model
    of: str
    within: Sequence[str]
    by_level: Mapping[str | None, LevelCurve | None]
    """None for one that cannot be estimated."""
    is_degree_chosen: bool
    notes: Sequence[Message]
    cautions: Sequence[Message]

    _PLUMBING = (
        *OfModel._PLUMBING,
        *(
            "by_level",
            "cautions",
            "findings",
            "is_degree_chosen",
            "notes",
            "subject",
            "title",
            "verdicts",
        ),
    )

    @cached_property
    def curves(self) -> pl.DataFrame:
        """A row for each level `within`: its optimum, lack of fit, equation and R² on the means."""
        rows = [
            {"within": name, **(self._figures(own) if own else {})}
            for name, own in self.by_level.items()
        ]
        return pl.DataFrame(rows, _COLUMNS).fill_nan(None)

    @cached_property
    def degrees(self) -> pl.DataFrame:
        """A row for each level and degree, tested after the lower ones; then the lack of fit."""
        with speaking("en"):
            rows = [
                (
                    name,
                    str(term),
                    degree,
                    test.df,
                    ss,
                    test.statistic,
                    test.p_value,
                    test.df_denominator,
                )
                for name, own in self._known
                for term, degree, ss, test in filter(
                    None, (*own.tests, *own.beyond, own.lack_of_fit)
                )
            ]
        schema = {"within": pl.String, "term": pl.String, "degree": pl.Int64, "df": pl.Int64}
        figures = dict.fromkeys(("ss", "f", "p_value", "df_denominator"), pl.Float64)
        return pl.DataFrame(rows, {**schema, **figures}, orient="row").fill_nan(None)

    @cached_property
    def means(self) -> pl.DataFrame:
        """A row for each level and value of x, if the values repeat: its adjusted mean."""
        each = ((name, *own.means) for name, own in self._known if own.means)
        return _along(list(each))

    @cached_property
    def points(self) -> pl.DataFrame:
        """The curves with their bands, at even steps across the data."""
        each = (
            (name, own, np.linspace(*own.span, _POINTS)) for name, own in self._known if own.span
        )
        return _along([(name, x, own.shape.values(x)) for name, own, x in each])

    @property
    def table(self) -> pl.DataFrame:
        return self.curves

    @property
    def _known(self) -> list[tuple[str | None, LevelCurve]]:
        return [(name, own) for name, own in self.by_level.items() if own]

    def _figures(self, own: LevelCurve) -> dict[str, Any]:
        response = self.fit.design.response
        with typeset(None):
            equation = own.equation(response.label, self.of)
            figures: dict[str, Any] = {"equation": equation and plain_equation(equation)}
        figures["r2_means"] = own.r2
        if own.shape.basis.is_polynomial:
            figures["degree"] = len(own.shape.basis.functions)
        if own.lack_of_fit:
            test = own.lack_of_fit.test
            figures |= {"lack_of_fit_p": test.p_value, "lack_of_fit_f": test.statistic}
            figures["lack_of_fit_df"] = test.df
        if own.optimum:
            place, low, high, is_maximum = own.optimum
            there = own.shape.values(np.array([place])).figures
            figures |= {"optimum": place, "optimum_low": low, "optimum_high": high}
            kind = "local " * bool(own.farther_end) + ("maximum" if is_maximum else "minimum")
            figures |= {"inside": own.is_inside, "kind": kind}
            figures["at_optimum"] = there.estimate[0]
            figures |= {"at_optimum_low": there.ci_low[0], "at_optimum_high": there.ci_high[0]}
            if inversion := inversion_of(response.nodes[0]):
                figures["median_at_optimum"] = inversion.original(there.estimate)[0]
        return figures

    def to_dict(self) -> dict[str, Any]:
        curves = rows_of(self.curves)
        for row, own in zip(curves, self.by_level.values(), strict=True):
            powers = own.shape.of_powers() if own else None
            row["coefficients"] = None if powers is None else strict_lists(powers)
        return {
            "formula": self.fit.formula,
            "of": self.of,
            "level": self.fit.level,
            "curves": curves,
            **{name: rows_of(getattr(self, name)) for name in ("degrees", "means", "points")},
            "notes": list(map(str, (*self.verdicts(), *self._about(), *self.cautions))),
        }

    @property
    def title(self) -> Message:
        values = {"name": self.fit.design.response.label, "of": self.of}
        if not self.within:
            return Message("Curve of {name} on {of}", **values)
        return Message(
            "Curves of {name} on {of}, by {within}", within=column_name(self.within), **values
        )

    @property
    def subject(self) -> Message:
        return subject_of([self.of], self.within)

    def document(self) -> Document:
        return [Heading(self.title), *self.findings(), *map(Note, self.cautions)]

    def findings(self) -> Iterator[Block]:
        yield from self._means_table()
        yield self._test_table()
        yield Note(joined(self._about(), " "))
        for own, verdict in zip(self.by_level.values(), self.verdicts(), strict=True):
            yield Note(verdict, own and own.equation(self.fit.design.response.label, self.of))

    def verdicts(self) -> Iterator[Message]:
        """What each curve comes to."""
        for name, own in self.by_level.items():
            yield joined([*([self._lead(name)] if self.within else []), *self._said(own)], " ")

    def _lead(self, name: str | None) -> Message:
        return Message("{title}:", title=level_title(self.within, name))

    def _means_table(self) -> Iterator[Table]:
        if not 0 < (table := self.means).height <= _MOST_SHOWN_MEANS:
            return
        figures = figure_cells(table, ["estimate", "std_error"])
        rows = [[Number(x, trim=True), *own] for x, own in zip(table["x"], figures, strict=True)]
        title = Message(
            "Adjusted means of {name}, by {of}", name=self.fit.design.response.label, of=self.of
        )
        whole = Table([self.of, *headers("Mean", "Std. error")], rows, caption=title)
        yield sliced(whole, table["within"], column_name(self.within))

    def _test_table(self) -> Table:
        lines = [
            (
                name,
                Message("Of which {term}", term=one.name) if one in own.beyond else one.name,
                one,
            )
            for name, own in self._known
            for one in filter(None, (*own.tests, own.lack_of_fit, *own.beyond))
        ]
        decimals = shared_decimals([max((one.ss for _, _, one in lines), default=0.0)], 6)
        rows: list[list[Cell]] = [
            [
                term,
                test.df,
                Number(ss, decimals=decimals),
                Number(ss / (test.df or math.nan), decimals=decimals),
                df_cell(test.df_denominator),
                Number(test.statistic, decimals=2),
                PValue(test.p_value),
            ]
            for _, term, (_, _, ss, test) in lines
        ]
        titles = headers("Source", "df", "SS", "MS", "Error df", "F", "p-value")
        table = Table(titles, rows, caption=Message("{title}: tests", title=self.title))
        return sliced(table, pl.Series([name for name, _, _ in lines]), column_name(self.within))

    def _about(self) -> list[Message]:
        said = [Message("Each part is tested after those above it.")]
        if any(own.means for _, own in self._known):
            said.append(Message("The error is that of the model with a mean for each value."))
        else:
            text = (
                "Lack of fit was not tested: that takes the rows of a least-squares or mixed fit, "
                "with few values, each repeated."
            )
            said.append(Message(text))
        if self.is_degree_chosen:
            text = (
                "The degree is the highest that is significant at {percent:.4g}%: up to the "
                "quadratic, or with five values or more the cubic."
            )
            said.append(Message(text, percent=100 * (1 - self.fit.level)))
        return [*said, *self.notes]

    def _said(self, own: LevelCurve | None) -> Iterator[Message]:
        if own is None:
            yield Message("The data cannot estimate this curve.")
            return
        alpha = 1 - self.fit.level
        if not own.tests:
            yield Message("No trend is fitted, only the mean.")
        elif not any(one.test.p_value < alpha for one in own.tests):
            yield Message("No part of the curve is significant.")
        if own.tests and not math.isnan(own.r2):
            yield Message("R² on the means is {r2:.4f}.", r2=own.r2)
        if own.lack_of_fit and own.lack_of_fit.test.p_value < alpha:
            yield Message("The lack of fit is significant: the means depart from this curve.")
        if own.optimum:
            yield from self._about_optimum(own, own.optimum)
        elif own.tests and own.shape.basis.degrees != [1] and own.span:
            yield Message("The curve does not turn within the data.")

    def _about_optimum(self, own: LevelCurve, optimum: TurningPoint) -> Iterator[Message]:
        figures = self._figures(own)
        inversion = inversion_of(self.fit.design.response.nodes[0])
        yield Message(
            "The {kind} is {value}, at {of} = {place}.",
            kind=_KINDS[figures["kind"]],
            value=brief(figures["at_optimum"], 5),
            of=self.of,
            place=brief(optimum.place, 5),
        )
        if inversion:
            median = brief(figures["median_at_optimum"], 5)
            yield Message("There {name} is {value}.", name=inversion.label, value=median)
        if math.isnan(optimum.low + optimum.high):
            yield Message("The data do not bound that place.")
        else:
            text = "The {percent:.10g}% interval of that {of} (Fieller's) is from {low} to {high}."
            ends = {"low": brief(optimum.low), "high": brief(optimum.high)}
            yield Message(text, percent=100 * self.fit.level, of=self.of, **ends)
        if own.span:
            text = (
                "It lies inside the data, {low} to {high}."
                if own.is_inside
                else "It lies OUTSIDE the data, {low} to {high}: do not recommend it."
            )
            yield Message(
                text, low=Number(own.span[0], trim=True), high=Number(own.span[1], trim=True)
            )
        if end := own.farther_end:
            text = "The curve goes beyond it at the end of the data: {value}, at {of} = {place}."
            yield Message(text, value=brief(end[1], 5), of=self.of, place=Number(end[0], trim=True))

    def charts(self) -> list[Chart]:
        if not self.points.height or len(self._known) > _MOST_CURVES:
            raise EsquadroError(
                "A figure takes at most {most} curves, and the range of the data, which some saved "
                "models lack.",
                most=_MOST_CURVES,
            )
        marks: list[Mark] = []
        key = []
        for group, (name, own) in enumerate(self._known):
            points = self.points.filter(pl.col("within").eq_missing(name))
            x, y, low, high = points.select("x", "estimate", "ci_low", "ci_high").to_numpy().T
            marks += [Band(x, low, high, group=group), Line(x, y, group=group)]
            if drawn := own.rows or (own.means and (own.means[0], own.means[1].figures.estimate)):
                marks.append(Estimated(*drawn, drawn[1], drawn[1], group=group))
            key.append(self._in_key(name, own))
        said = [
            Message(
                "The band is the {percent:.10g}% interval of the curve.",
                percent=100 * self.fit.level,
            )
        ]
        if any(own.means for _, own in self._known):
            said.append(Message("Points are the adjusted means."))
        elif any(own.rows for _, own in self._known):
            said.append(Message("Points are the observations, adjusted for the other terms."))
        response = self.fit.design.response.label
        shown = key if any(map(str, key)) else []
        return [
            Chart(
                self.title,
                joined(said, " "),
                marks,
                self.of,
                response,
                key=shown,
                is_for_print=True,
            )
        ]

    def _in_key(self, name: str | None, own: LevelCurve) -> Message:
        parts: list[object] = [self._lead(name)] if self.within else []
        with typeset({self.of: "x"}):
            if equation := own.equation("ŷ", self.of, digits=4):
                parts.append(Verbatim(" ".join(equation_pieces(equation)).replace("- ", "− ")))
        if own.tests and not math.isnan(own.r2):
            parts.append(Message("(R² = {r2:.3f})", r2=own.r2))
        return joined(parts, "  ")


def _along(each: Sequence[tuple[str | None, Floats, Estimands]]) -> pl.DataFrame:
    tables = [
        table_of(
            {"within": pl.Series([name] * len(x), dtype=pl.String), "x": x} | estimate_columns(own)
        )
        for name, x, own in each
    ]
    return pl.concat(tables) if tables else pl.DataFrame()
