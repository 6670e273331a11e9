"""The textbook's table of a trial: each term over its own error, the total, and the CV."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from esquadro.document import Block, Cell, Note, Number, PValue, Table, headers
from esquadro.document.numbers import brief, shared_decimals
from esquadro.document.tables import rows_of, strict
from esquadro.effects.tables import df_cell
from esquadro.message import Message, joined
from esquadro.multilevel.strata import Stratum


class TrialTable(NamedTuple):
    terms: pl.DataFrame
    """A row for each: df, ss, ms, f, p_value and df_denominator."""
    is_on_main_plots: Sequence[bool]
    errors: Sequence[Stratum]
    """That of any main plots, and then the residual."""
    total: Stratum
    mean: float
    is_balanced: bool

    @property
    def cv_percents(self) -> list[float]:
        """NaN unless the mean is positive."""
        mean = self.mean if self.mean > 0 else math.nan
        return [100 * math.sqrt(error.ms) / mean for error in self.errors]

    def to_dict(self) -> dict[str, Any]:
        *main, residual = (
            strict({"df": own.df, "ss": own.ss, "ms": own.ms, "cv_percent": cv})
            for own, cv in zip(self.errors, self.cv_percents, strict=True)
        )
        return {
            "cv_percent": residual["cv_percent"],
            "terms": rows_of(self.terms),
            "residual": residual,
            "main_plot_error": next(iter(main), None),
            "total": strict(self.total._asdict()),
            "mean": self.mean,
        }

    def blocks(self, names: Sequence[Cell], title: Message) -> Iterator[Block]:
        """With the name of each term."""
        decimals = shared_decimals([error.ms for error in self.errors], 4)
        has_own_dfs = len(self.errors) > 1 and not self.is_balanced

        def row(name: Cell, own: Stratum, *tests: Cell) -> list[Cell]:
            sums = [Number(value, decimals=decimals) for value in (own.ss, own.ms)]
            return [name, own.df, *sums, *(tests or [None] * (2 + has_own_dfs))]

        def of_term(name: Cell, term: Mapping[str, Any]) -> list[Cell]:
            if not term["df"]:
                return [name, 0, Message("confounded"), *[None] * (3 + has_own_dfs)]
            tests: list[Cell] = [Number(term["f"], decimals=2), PValue(term["p_value"])]
            own = [df_cell(term["df_denominator"])] if has_own_dfs else []
            return row(name, Stratum(term["df"], term["ss"]), *own, *tests)

        terms = list(
            map(
                of_term,
                names,
                self.terms.with_columns(pl.col(pl.Float64).fill_null(math.nan)).to_dicts(),
            )
        )
        rows = [own for own, is_main in zip(terms, self.is_on_main_plots, strict=True) if is_main]
        rows += [row(Message("Error (a)"), own) for own in self.errors[:-1]]
        rules = [len(rows)] if rows else []
        rows += [
            own for own, is_main in zip(terms, self.is_on_main_plots, strict=True) if not is_main
        ]
        rows.append(row(Message("Error (b)" if self.errors[1:] else "Residual"), self.errors[-1]))
        rows.append(row(Message("Total"), self.total))
        rows[-1][3] = None
        titles = headers("Source", "df", "Sum of squares", "Mean square", "F", "p-value")
        if has_own_dfs:
            titles = headers("Source", "df", "SS", "MS", "Error df", "F", "p-value")
        yield Table(titles, rows, caption=title, rules=[*rules, len(rows) - 1])
        said = [self.precision()]
        if not self.is_balanced:
            text = (
                "Each term is adjusted for those that do not contain it (type II), so the sums of "
                "squares need not add up to the total."
            )
            said.append(Message(text))
        if has_own_dfs:
            said.append(
                Message(
                    "The tests are the mixed model's, with Satterthwaite's degrees of freedom, so "
                    "F is not quite the ratio of these mean squares."
                )
            )
        yield Note(joined(said, " "))

    def precision(self) -> Message:
        mean = brief(self.mean, 5)
        match self.cv_percents:
            case [cv] if self.mean > 0:
                return Message("The mean is {mean}, and the CV is {cv:.2f}%.", mean=mean, cv=cv)
            case [main, cv] if self.mean > 0:
                text = (
                    "The mean is {mean}. The CV is {main:.2f}% for main plots (a), and {cv:.2f}% "
                    "within them (b)."
                )
                return Message(text, mean=mean, main=main, cv=cv)
        return Message("The mean is {mean}, which is not positive, so there is no CV.", mean=mean)
