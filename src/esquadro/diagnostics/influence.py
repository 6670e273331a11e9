"""What each row does to the fit, in closed form."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.absorption.dummies import no_leverages
from esquadro.arrays import Floats, Integers, Mask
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
from esquadro.errors import EsquadroError
from esquadro.formula.layout import INTERCEPT
from esquadro.message import Message, joined, quoted
from esquadro.regression import inference
from esquadro.regression.describe import heading
from esquadro.regression.fit import Fit, OfFit, require_fit
from esquadro.regression.observations import FULL_LEVERAGE, Chunk, Observations, Plan, Summary
from esquadro.sources import as_series

MEASURES = ("leverage", "rstandard", "rstudent", "cooks_d", "dffits", "covratio")
_MOST_SHOWN, _MOST_CHANGES = 5, 15


class _Totals(NamedTuple):
    press: float
    counts: Floats
    """Of the observations past the usual cut-offs: of leverage, Cook's D, and as outliers."""
    top: pl.DataFrame
    coordinates: Floats
    """Of the top rows, whitened, each with its residual; then its scale and absorbed levels."""

    def merge(self, other: "_Totals") -> "_Totals":
        top = pl.concat([self.top, other.top], how="vertical_relaxed")
        best = _worst(top["cooks_d"].to_numpy(), np.ones(top.height, bool))
        coordinates = np.hstack([self.coordinates, other.coordinates])[:, best]
        return _Totals(self.press + other.press, self.counts + other.counts, top[best], coordinates)


class _Measurer:
    """With frequencies, the measures are those of one of a row's observations."""

    def __init__(self, fit: Fit, observations: Observations, id: str | None, dfbetas: bool) -> None:
        self._fit, self._id, self._dfbetas = (
            fit.least_squares_only(Message("Influence")),
            id,
            dfbetas,
        )
        self.observations = observations
        solution, df = fit.estimate.solution, fit.df_residual
        self._sigma = inference.scaled_sigma(solution, df)
        rows = solution.whitening()[np.ix_(~solution.aliased, ~solution.aliased)]
        self._directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        self.outlying = inference.critical_t(1 - 0.05 / fit.n, df - 1) if fit.n < 1e14 else math.inf

    def batch(self, chunks: Iterator[Chunk]) -> tuple[pl.DataFrame, _Totals] | None:
        parts = list(chunks)
        if not parts:
            return None
        fit, found = self._fit, [self._measures(chunk) for chunk in parts]
        columns: dict[str, Any] = {
            key: np.concatenate([one[key] for one in found]) for key in found[0]
        }
        squares = columns.pop("press")
        counts = np.concatenate([chunk.counted(np.ones(len(chunk.residual))) for chunk in parts])
        beyond = (
            columns["leverage"] > 2 * fit.rank / fit.n,
            columns["cooks_d"] > 4 / fit.n,
            np.abs(columns["rstudent"]) > self.outlying,
        )
        if self._id:
            name = self._id if self._id not in columns else f"id_{self._id}"
            columns = {
                "row": columns["row"],
                name: as_series(parts[0].rows.values(self._id)),
            } | columns
        informative = np.concatenate([chunk.informative for chunk in parts])
        table, best = table_of(columns), _worst(columns["cooks_d"], informative)
        starts = np.searchsorted([chunk.part.start for chunk in parts], best, "right") - 1
        height = fit.estimate.size + 2 + len(fit.estimate.layout.design.absorbed)
        own = [_coordinates(parts[k], i) for k, i in zip(starts, best, strict=True)]
        coordinates = np.reshape(own, (len(best), height)).T
        totals = np.array([counts @ mask for mask in beyond])
        return table, _Totals(
            float(squares[informative] @ counts[informative]), totals, table[best], coordinates
        )

    def totals(self, chunks: Iterator[Chunk]) -> _Totals | None:
        return found[1] if (found := self.batch(chunks)) else None

    def _measures(self, chunk: Chunk) -> dict[str, Any]:
        rank, df = self._fit.rank, self._fit.df_residual
        freedom = np.where(chunk.leverage > FULL_LEVERAGE, np.nan, 1 - chunk.leverage)
        standard = chunk.residual / (self._sigma * np.sqrt(freedom))
        # s² without the row, over s².
        left = (df - np.square(standard)) / (df - 1)
        left[left < 1e-13] = 0.0
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            student, odds = standard / np.sqrt(left), chunk.leverage / freedom
            figures = (
                np.minimum(chunk.leverage, 1),
                standard,
                student,
                np.square(standard) * odds / rank,
            )
            figures += (student * np.sqrt(odds), left**rank / freedom)  # type: ignore[assignment]
            changes = (
                self._directions @ chunk.basis * (student / np.sqrt(freedom))
                if self._dfbetas
                else ()
            )
        own = self.observations.in_user_units(chunk)
        kept = (
            np.array(self._fit.terms, object)[~self._fit.estimate.solution.aliased]
            if self._dfbetas
            else ()
        )
        return {
            "row": chunk.numbers(),
            **{key: own[key] for key in ("fitted", "residual")},
            **dict(zip(MEASURES, figures, strict=True)),
            **{f"dfbetas_{term}": change for term, change in zip(kept, changes, strict=True)},
            "press": np.square(chunk.residual / freedom),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Influence(OfFit, Illustrated):
    """It holds only the rows that matter: `to_polars()` and `write` read them all again."""

    fit: Fit
    totals: _Totals
    measurer: _Measurer

    @property
    def press(self) -> float:
        """The sum of the squared errors in predicting each row from the others."""
        return inference.in_response_units(
            self.fit.estimate.solution, math.sqrt(self.totals.press), 2
        )

    @cached_property
    def top(self) -> pl.DataFrame:
        """Up to five rows whose Cook's distance passes 4/n, or whose leverage is 1."""
        return self.totals.top.filter(self._matter)

    @cached_property
    def without_top(self) -> pl.DataFrame:
        """The estimates if those of `top` that can be left out were, and the change in errors."""
        solution = self.fit.estimate.solution
        rows = self.totals.coordinates[
            :, self._matter & self.totals.top["cooks_d"].is_not_null().to_numpy()
        ]
        rows, (scales, *levels) = np.split(rows, [self.fit.estimate.size + 1])
        remaining = np.eye(rows.shape[1]) - rows[:-1].T @ rows[:-1]
        if (absorption := self.fit.estimate.absorption) and len(scales):
            own = np.zeros((absorption.dummies.size, len(scales)))
            own[np.array(levels, np.int64), np.arange(len(scales))] = scales
            remaining -= own.T @ absorption.dummies.solve(own, np.ones(len(scales)))
        step = np.full(len(solution.aliased), np.nan)
        if np.linalg.eigvalsh(remaining).min(initial=1) > 1 - FULL_LEVERAGE:
            step = solution.whitening()[:, ~solution.aliased] @ (
                rows[:-1] @ np.linalg.solve(remaining, -rows[-1])
            )
        change = inference.in_user_units(solution, step)
        columns = {"term": self.fit.terms, "estimate": self.fit.estimates}
        columns |= {
            "without": self.fit.estimates + change,
            "change_in_errors": change / self.fit.std_errors,
        }
        return table_of(columns)

    @property
    def table(self) -> pl.DataFrame:
        return self.top

    def to_polars(self) -> pl.DataFrame:
        """A row for each row fitted."""
        return pl.concat(_tables(self.measurer, lambda _: None), how="vertical_relaxed")

    def write(self, path: str | PathLike[str], decimal_comma: bool = False) -> None:
        """The same, streamed to a .csv, .tsv or .parquet file."""
        write_rows(_tables(self.measurer, lambda _: None), Path(path), self.inputs, decimal_comma)

    def to_dict(self) -> dict[str, Any]:
        keys = ("n_high_leverage", "n_high_cooks_d", "n_outliers")
        return {
            "formula": self.fit.formula,
            "n": self.fit.n,
            "press": finite(self.press),
            **dict(zip(keys, map(int, self.totals.counts), strict=True)),
            "rows": [{k: _plain(v) for k, v in row.items()} for row in rows_of(self.top)],
            "without_those_rows": rows_of(self.without_top) if self.top.height else None,
        }

    def document(self) -> Document:
        return [heading(Message("Influence"), self.fit), *self.findings(in_full=True)]

    def findings(self, in_full: bool) -> Document:
        """`in_full`, with the estimates that leaving the rows out would give."""
        fit, (leverages, distances, outliers) = self.fit, map(int, self.totals.counts)
        facts: list[tuple[Message, Cell]] = [
            (Message("Observations"), fit.n),
            (Message("PRESS"), Number(self.press, 8)),
            (Message("RSS"), Number(fit.rss, 8)),
            (Message("Leverage over twice the mean"), leverages),
            (Message("Cook's distance over 4/n"), distances),
            (Message("Outliers (Bonferroni, 5%)"), outliers),
        ]
        blocks: list[Block] = [Facts(facts, Message("Measures of influence"))]
        if fit.estimate.absorption:
            blocks.append(
                Note(
                    Message(
                        "Leverage counts the absorbed dummies. PRESS leaves out rows that they "
                        "alone fit."
                    )
                )
            )
        if not self.top.height:
            return [*blocks, Note(Message("No row stands out."))]
        return [*blocks, self._row_table(), *self._change_blocks(in_full)]

    def charts(self) -> list[Chart]:
        from esquadro.diagnostics.charts import leverage_charts

        return leverage_charts(self.fit, self.measurer.observations)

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
        if not (changes.height and self.top["cooks_d"].count()):
            return
        largest = changes.sort(pl.col("change_in_errors").abs(), descending=True)
        rows: list[list[Cell]] = [
            [
                Message("Intercept") if term == INTERCEPT else term,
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
        titles = headers("Term", "Estimate", "Without those rows", "Change, in std. errors")
        if in_full:
            yield Table(titles, rows, caption=Message("The estimates without those rows"))
        yield Note(
            self.warning()
            or Message("Leaving them out moves no estimate by as much as one standard error.")
        )

    def warning(self) -> Message | None:
        """If the rows that matter move an estimate by a standard error or more."""
        changes = self.without_top.drop_nulls("change_in_errors")
        sizes, rows = changes["change_in_errors"].abs(), self.top.drop_nulls("cooks_d")["row"]
        if not (sizes >= 1).any():
            return None
        term, *_, size = changes.row(sizes.arg_max() or 0)
        return Message(
            "Leaving out the most influential rows ({rows}) moves {term} by {size:.1f} standard "
            "errors. Check them for slips; leave a row out only for a reason.",
            rows=joined(map(str, rows)),
            term=quoted(Message("Intercept") if term == INTERCEPT else term),
            size=abs(size),
        )


def influence(
    fit: Fit,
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
    if reason := why_no_influence(require_fit(fit)):
        raise EsquadroError("{reason}", reason=reason)
    id = (id and fit.source and fit.source.finder.find(id)) or None
    observations = fit.observations([id] if id else ())
    if output is None:
        return observations.carry_out(influence_plan(fit, observations, id, dfbetas))
    measurer = _Measurer(fit, observations, id, dfbetas)
    totals: list[_Totals] = []

    def add(found: _Totals) -> None:
        totals[:] = [totals[0].merge(found) if totals else found]

    write_rows(_tables(measurer, add), Path(output), fit.inputs, decimal_comma)
    return Influence(fit, totals[0], measurer)


def why_no_influence(fit: Fit) -> Message | None:
    if fit.options.endog:
        return Message("Influence is for least squares, not instruments.")
    if fit.estimate.solution.perfect or fit.df_residual < 2:
        return Message("Influence needs residuals, and at least 2 degrees of freedom for them.")
    if fit.whitener and fit.whitener.is_serial:
        return Message("With correlated errors no row can be left out alone. Use the plain fit.")
    absorption = fit.estimate.absorption
    return no_leverages().message if absorption and not absorption.dummies.has_leverages else None


def influence_plan(
    fit: Fit, observations: Observations, id: str | None, dfbetas: bool = False
) -> Plan[Influence]:
    measurer = _Measurer(fit, observations, id, dfbetas)
    summary = Summary(
        lambda chunk: chunk, _Totals.merge, lambda _, chunks: measurer.totals(iter(chunks))
    )
    return Plan({"influence": summary}, lambda found: Influence(fit, found["influence"], measurer))


def _tables(measurer: _Measurer, add: Callable[[_Totals], None]) -> Iterator[pl.DataFrame]:
    observations: Observations = measurer.observations
    for table, totals in filter(None, observations.map(measurer.batch)):
        add(totals)
        yield table


def _worst(distances: Floats, eligible: Mask) -> Integers:
    """The places of the largest, after those that are undefined."""
    places = np.flatnonzero(eligible)
    order = np.where(np.isnan(distances), -np.inf, -distances)[places]
    if len(places) > _MOST_SHOWN:
        few = order <= np.partition(order, _MOST_SHOWN - 1)[_MOST_SHOWN - 1]
        places, order = places[few], order[few]
    return places[np.argsort(order, kind="stable")[:_MOST_SHOWN]]


def _coordinates(chunk: Chunk, row: int) -> Floats:
    own = row - chunk.part.start
    levels = () if chunk.levels is None else chunk.levels[:, row]
    return np.array([*chunk.white[:, own], 1 if chunk.scale is None else chunk.scale[own], *levels])


def _plain(value: object) -> object:
    return value if isinstance(value, str | int | float | None) else str(value)
