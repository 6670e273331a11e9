"""The rows that sway a fit, and what leaving them out would change."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.absorption.dummies import no_leverages
from esquadro.arrays import Floats, Mask
from esquadro.diagnostics.charts import leverage_charts
from esquadro.diagnostics.measures import Measurer, Totals
from esquadro.diagnostics.outliers import can_look_for_outliers, outlying
from esquadro.document import (
    Block,
    Cell,
    Document,
    Facts,
    Illustrated,
    Note,
    Number,
    Table,
    finite,
    headers,
)
from esquadro.document.charts import Chart
from esquadro.document.export import write_rows
from esquadro.document.tables import rows_of, table_of
from esquadro.errors import EsquadroError, path_of
from esquadro.inference.distributions import critical_t
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.linear.fit import Fit, OfFit, require_fit
from esquadro.message import Message, joined, quoted, row_list
from esquadro.models.describe import heading, term_cell
from esquadro.models.model import Model
from esquadro.models.remedy import Advice, refit
from esquadro.models.support import Support
from esquadro.resistance.result import Mm
from esquadro.rows.chunks import FULL_LEVERAGE
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Plan, Summary

_MOST_CHANGES = 15
_OUTLIER_LEVEL = 0.02
_INFLUENCE = Message("Influence")


class Stray(NamedTuple):
    rows: list[int]
    step: Floats
    """What leaving them out does to the estimates, in working units."""
    is_all: bool


@dataclass(frozen=True, eq=False, repr=False)
class Influence(OfFit, Illustrated):
    """It holds only the rows that matter: `to_polars()` and `write` read them all again."""

    fit: Fit
    totals: Totals
    id: str | None
    dfbetas: bool

    _PLUMBING = (*OfFit._PLUMBING, "advice", "findings", "stray", "totals", "warning")

    @property
    def press(self) -> float:
        """The sum of the squared errors in predicting each row from the others."""
        return self.fit.projection.units.length(math.sqrt(self.totals.press), 2)

    @cached_property
    def top(self) -> pl.DataFrame:
        """Up to five rows whose Cook's distance passes 4/n, or whose leverage is 1."""
        return self.totals.top.filter(self._matter)

    @cached_property
    def without_top(self) -> pl.DataFrame:
        """The estimates if those of `top` that can be left out were, and the change in errors."""
        chosen = self._matter & self.totals.top["cooks_d"].is_not_null().to_numpy()
        return self._changes(self._step_without(chosen))

    def _changes(self, step: Floats) -> pl.DataFrame:
        change = self.fit.projection.units.coefficients(step)
        columns = {"term": self.fit.terms, "estimate": self.fit.estimates}
        columns |= {
            "without": self.fit.estimates + change,
            "change_in_errors": change / self.fit.std_errors,
        }
        return table_of(columns)

    @property
    def outliers(self) -> list[int]:
        """The rows far from the fit of the others, though they hide each other."""
        return list(self.stray.rows) if self.stray else []

    @cached_property
    def stray(self) -> Stray | None:
        """By a resistant fit of the sample; or else of the `top`, those that are outliers alone."""
        fit = self.fit
        white, numbers = np.split(self.totals.sampled, [-1])
        is_all = white.shape[1] == fit.n
        if white.size and (found := outlying(fit, white)):
            rows = np.unique(numbers[0, found.is_out]).astype(np.int64).tolist()
            return Stray(rows, fit.projection.directions() @ found.change, is_all)
        sizes = np.abs(self.totals.top["rstudent"].to_numpy())
        is_out = sizes > critical_t(1 - _OUTLIER_LEVEL / min(fit.n, 1e12), fit.df_residual - 1)
        if not is_out.any():
            return None
        rows = sorted(self.totals.top["row"].filter(is_out))
        return Stray(rows, self._step_without(is_out), len(rows) < self.totals.top.height)

    def _step_without(self, chosen: Mask) -> Floats:
        """What leaving out these of the top rows does to the estimates, in working units."""
        projection = self.fit.projection
        rows = self.totals.coordinates[:, chosen]
        rows, (scales, *levels) = np.split(rows, [self.fit.projection.size + 1])
        remaining = np.eye(rows.shape[1]) - rows[:-1].T @ rows[:-1]
        if (absorption := self.fit.projection.absorption) and len(scales):
            own = np.zeros((absorption.dummies.size, len(scales)))
            own[np.array(levels, np.int64), np.arange(len(scales))] = scales
            remaining -= own.T @ absorption.dummies.solve(own, np.ones(len(scales)))
        step = np.full(len(projection.aliased), np.nan)
        if np.linalg.eigvalsh(remaining).min(initial=1) > 1 - FULL_LEVERAGE:
            step = projection.directions() @ (rows[:-1] @ np.linalg.solve(remaining, -rows[-1]))
        return step

    @property
    def table(self) -> pl.DataFrame:
        return self.top

    def to_polars(self) -> pl.DataFrame:
        """A row for each row fitted."""
        return pl.concat(self._tables(), how="vertical_relaxed")

    def write(self, path: str | PathLike[str], decimal_comma: bool = False) -> None:
        """The same, streamed to a .csv, .tsv or .parquet file."""
        write_rows(self._tables(), path_of(path), self.inputs, decimal_comma)

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.fit.formula,
            "n": self.fit.n,
            "press": finite(self.press),
            "n_high_leverage": int(self.totals.n_high_leverage),
            "n_high_cooks_d": int(self.totals.n_high_cooks_d),
            "n_outliers": int(self.totals.n_outliers),
            "rows": [{k: _plain(v) for k, v in row.items()} for row in rows_of(self.top)],
            "without_those_rows": rows_of(self.without_top) if self.top.height else None,
            "outliers": self.outliers,
            "warning": (text := self.warning()) and str(text),
        }

    def document(self) -> Document:
        return [heading(Message("Influence"), self.fit), *self.findings(in_full=True)]

    def findings(self, in_full: bool) -> Document:
        """`in_full`, with the estimates that leaving the rows out would give."""
        fit = self.fit
        facts: list[tuple[Message, Cell]] = [
            (Message("Observations"), fit.n),
            (Message("PRESS"), Number(self.press, 8)),
            (Message("RSS"), Number(fit.rss, 8)),
            (Message("Leverage over twice the mean"), int(self.totals.n_high_leverage)),
            (Message("Cook's distance over 4/n"), int(self.totals.n_high_cooks_d)),
            (Message("Outliers (Bonferroni, 5%)"), int(self.totals.n_outliers)),
        ]
        blocks: list[Block] = [Facts(facts, Message("Measures of influence"))]
        if advice := self.advice():
            blocks.append(advice.note)
        if fit.projection.absorption:
            blocks.append(
                Note(
                    Message(
                        "Leverage counts the absorbed dummies. PRESS leaves out rows that they "
                        "alone fit."
                    )
                )
            )
        if not self.top.height:
            return blocks if advice else [*blocks, Note(Message("No row stands out."))]
        return [*blocks, self._row_table(), *self._change_blocks(in_full)]

    def charts(self) -> list[Chart]:
        return leverage_charts(self.fit, self.fit.observations())

    def _tables(self) -> Iterator[pl.DataFrame]:
        measurer = Measurer(self.fit, _observations(self.fit, self.id), self.id, self.dfbetas)
        return _tables(measurer, lambda _: None)

    @property
    def _matter(self) -> Any:
        return ~(self.totals.top["cooks_d"].to_numpy() <= 4 / self.fit.n)

    def _row_table(self) -> Table:
        labels = self.top.columns[: self.top.columns.index("fitted")]
        shown = ("residual", "leverage", "rstudent", "cooks_d", "dffits")
        rows: list[list[Cell]] = [
            [str(row[key]) for key in labels]
            + [Number(math.nan if row[key] is None else row[key], 4) for key in shown]
            for row in self.top.iter_rows(named=True)
        ]
        titles = headers("Residual", "Leverage", "Studentised", "Cook's D", "DFFITS")
        return Table(
            [Message("Row"), *labels[1:], *titles], rows, Message("The most influential rows")
        )

    def _change_blocks(self, in_full: bool) -> Iterator[Block]:
        changes = self.without_top.drop_nulls("without")
        if self.top["cooks_d"].null_count():
            text = (
                "A row of leverage 1 alone fixes an estimate, so its other measures and PRESS are"
                " undefined."
            )
            yield Note(Message(text))
        if self.stray:  # Where they hide each other, the top rows may be good ones.
            changes = self._changes(self.stray.step).drop_nulls("without")
        if not (changes.height and self.top["cooks_d"].count()):
            return
        largest = changes.sort(pl.col("change_in_errors").abs(), descending=True)
        rows: list[list[Cell]] = [
            [
                term_cell(term),
                Number(estimate),
                Number(without),
                Number(change, decimals=2),
            ]
            for term, estimate, without, change in (
                changes if changes.height <= _MOST_CHANGES else largest[:_MOST_CHANGES]
            )
            .fill_null(math.nan)
            .rows()
        ]
        titles = headers(
            "Term",
            "Estimate",
            "Without the outliers" if self.stray else "Without those rows",
            "Change, in std. errors",
        )
        if in_full:
            yield Table(titles, rows, caption=Message("The estimates without those rows"))
        if self.stray:
            return
        term, *_, size = largest.row(0)
        if size is not None and abs(size) >= 1:
            text = (
                "Leaving them out moves {term} by {size:.1f} standard errors. Rows chosen for "
                "their pull often do, so that alone is no sign of a slip."
            )
            yield Note(Message(text, term=quoted(term_cell(term)), size=abs(size)))
        else:
            yield Note(
                Message("Leaving them out moves no estimate by as much as one standard error.")
            )

    def warning(self) -> Message | None:
        """If there are outliers."""
        if self.stray is None:
            return None
        rows, step, is_all = self.stray
        change = np.abs(self.fit.projection.units.coefficients(step) / self.fit.std_errors)
        said = [
            Message(
                "Rows that lie far from the fit of the others: {rows}.",
                rows=row_list(rows, is_all=is_all),
            )
        ]
        if is_all and set(rows) - set(self.top["row"]) and len(rows) > 1:
            said.append(
                Message(
                    "They hide each other from measures that leave out one row at a time, which "
                    "may blame good rows."
                )
            )
        if (change >= 0.05).any():
            place = int(np.nanargmax(change))
            text = "Without them {term} moves by {size:.1f} standard errors."
            said.append(
                Message(
                    text, term=quoted(term_cell(self.fit.terms[place])), size=float(change[place])
                )
            )
        text = (
            "Unless the model has the wrong form, check them for slips; leave a row out only for a "
            "reason."
        )
        return joined([*said, Message(text)], " ")

    def advice(self) -> Advice | None:
        if (text := self.warning()) is None:
            return None
        remedy = refit(self.fit.request, estimator=Mm())
        if not (
            can_look_for_outliers(self.fit)
            and remedy.is_possible
            and self.fit.method == LEAST_SQUARES
        ):
            return Advice(text)
        return Advice(Message("{text} This fit resists them:", text=text), remedy)


def influence(
    fit: Model,
    *,
    id: str | None = None,
    dfbetas: bool = False,
    output: str | PathLike[str] | None = None,
    decimal_comma: bool = False,
) -> Influence:
    """Leverage, studentised residuals, Cook's distance, DFFITS, COVRATIO and PRESS.

    Args:
        fit: A fit that still has its data.
        id: A column that names the rows.
        dfbetas: Add each coefficient's DFBETAS.
        output: A .csv, .tsv or .parquet file to stream every row's measures to, in the same pass.
        decimal_comma: Write it for Brazilian Excel.
    """
    fit = require_fit(fit, _INFLUENCE)
    if error := why_no_influence(fit):
        raise error
    id = fit.rows().finder.find(id) if id else None
    observations = _observations(fit, id)
    if output is None:
        return observations.carry_out(influence_plan(fit, observations, id, dfbetas))
    measurer = Measurer(fit, observations, id, dfbetas)
    totals: list[Totals] = []

    def add(found: Totals) -> None:
        totals[:] = [totals[0].merge(found) if totals else found]

    write_rows(_tables(measurer, add), path_of(output), fit.inputs, decimal_comma)
    return Influence(fit, totals[0], id, dfbetas)


def why_no_influence(fit: Fit) -> EsquadroError | None:
    for need in (Support.LEAST_SQUARES, Support.INDEPENDENT_ROWS):
        if not fit.supports(need):
            return fit.refusal(_INFLUENCE, need)
    if not (fit.projection.has_residuals and fit.rank):
        return EsquadroError(
            "Influence needs an estimate, and residuals with 2 degrees of freedom."
        )
    return None if fit.projection.has_leverages else no_leverages()


def influence_plan(
    fit: Fit, observations: Observations, id: str | None, dfbetas: bool = False
) -> Plan[Influence]:
    measurer = Measurer(fit, observations, id, dfbetas)
    totals = Summary(lambda chunk: chunk, Totals.merge, lambda _, chunks: measurer.totals(chunks))
    return Plan([totals], lambda found: Influence(fit, found[totals], id, dfbetas))


def _observations(fit: Fit, id: str | None) -> Observations:
    return fit.observations(id) if id else fit.observations()


def _tables(measurer: Measurer, add: Callable[[Totals], None]) -> Iterator[pl.DataFrame]:
    for table, totals in filter(None, measurer.observations.map(measurer.table_and_totals)):
        add(totals)
        yield table


def _plain(value: object) -> object:
    return value if isinstance(value, str | int | float | None) else str(value)
