"""Ridge for wide data, or with some terms unpenalised. It is an equation alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Block, Cell, Number, Table, finite
from esquadro.document.charts import Chart
from esquadro.document.tables import rows_of
from esquadro.errors import EsquadroError
from esquadro.linear.restoring import saved_floats
from esquadro.message import Message
from esquadro.models.subject import Subject
from esquadro.regularised.charts import error_chart
from esquadro.regularised.model import Regularised
from esquadro.regularised.settings import NO_TESTS
from esquadro.regularised.solved import SolvedEquation, solved_of
from esquadro.shrinkage.rules import ChosenK, about_reml
from esquadro.shrinkage.spectral import WideProblem
from esquadro.shrinkage.wide_trace import LEFT_OUT, WideTrace, summary_cells
from esquadro.validation.components import ridge_grid
from esquadro.validation.errors import Validation

_FIGURES = ("k", "effective_df", "r2", "loo_rmse")


@dataclass(frozen=True, eq=False, repr=False)
class WideRidge(Regularised):
    rule: str | None
    boundary: Message | None
    compared: Sequence[str]
    summary: Floats
    """A row for the k used, and then one for each rule compared."""
    shares: Sequence[float]
    """Under the rule reml, that of the variance and its interval."""
    tried: Floats
    """The values of k that were cross-validated."""
    trace: WideTrace | None = None
    usual_trace: WideTrace | None = None

    key = "ridge"
    _PLUMBING = (
        *Regularised._PLUMBING,
        "boundary",
        "compared",
        "shares",
        "summary",
        "tried",
        "usual_trace",
    )

    @property
    def abbreviation(self) -> Message:
        return Message("Ridge")

    @property
    def k(self) -> float:
        return float(self.summary[0, 0])

    @property
    def effective_df(self) -> float:
        """Of the penalised terms."""
        return float(self.summary[0, 1])

    @property
    def loo_rmse(self) -> float:
        """With each row left out in turn, at this k and these scales."""
        return float(self.summary[0, 3])

    @property
    def variance_share(self) -> float:
        """Of the terms, under the rule reml, and otherwise NaN."""
        return self.shares[0] if self.shares else math.nan

    @property
    def rules(self) -> pl.DataFrame:
        """A row for each that was compared."""
        figures = pl.DataFrame(self.summary[1:], list(_FIGURES), orient="row").fill_nan(None)
        return figures.insert_column(0, pl.Series("rule", self.compared, pl.String))

    def charts(self) -> list[Chart]:
        trace = self.trace or self.usual_trace
        charts = trace.charts() if trace else []
        if self.validation:
            shown = self.tried > 0
            own = self.validation._replace(errors=self.validation.errors[:, shown])
            charts.append(error_chart(own, self.tried[shown], "k", self.k, log_x=True))
        if not charts:
            raise EsquadroError(
                "The trace of these estimates needs the rows, which a saved model lacks."
            )
        return charts

    def _place(self) -> int | None:
        return self.validation.best if self.validation else None

    def _title(self) -> Message:
        return Message("Ridge")

    def _facts(self) -> list[tuple[Message, Cell]]:
        name = Message("k, by the rule {rule}", rule=self.rule) if self.rule else Message("k")
        facts: list[tuple[Message, Cell]] = [
            (Message("Slopes"), len(self.layout.slopes)),
            (name, Number(self.k)),
            (Message("Effective degrees of freedom"), Number(self.effective_df, decimals=2)),
        ]
        has_own = not (self.validation or math.isnan(self.loo_rmse))
        return [*facts, (LEFT_OUT, Number(self.loo_rmse, 5))] if has_own else facts

    def _own_blocks(self, most: int) -> Iterator[Block]:
        if self.compared:
            titles, rows = summary_cells(self.rules)
            named: list[list[Cell]] = [
                [rule, *row] for rule, row in zip(self.compared, rows, strict=True)
            ]
            yield Table([Message("Rule"), *titles], named, caption=Message("Rules for k"))
        yield from self.trace.document() if self.trace else ()

    def _own_figures(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "rule": self.rule,
            "on_boundary": self.boundary is not None,
            "effective_df": self.effective_df,
            "loo_rmse": finite(self.loo_rmse),
            "variance_share": finite(self.variance_share),
            "variance_share_interval": list(self.shares[1:]) or None,
            "rules": rows_of(self.rules) or None,
            "trace": self.trace and self.trace.to_dict(),
        }

    def _own_notes(self) -> Iterator[Message]:
        if self.compared:
            yield Message("No k was given, so gcv chose it, for the best prediction.")
        if self.boundary:
            yield self.boundary
        if self.shares:
            yield about_reml(self.shares)
        yield NO_TESTS

    def _saved(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "boundary": self.boundary,
            "compared": self.compared,
            "summary": [list(map(finite, row)) for row in self.summary.tolist()],
            "shares": self.shares,
            "tried": self.tried,
        }


def wide_ridge(
    problem: WideProblem,
    choice: ChosenK,
    rule: str | None,
    compared: Mapping[str, float],
    traced: Floats | None,
) -> WideRidge:
    ks = np.array([choice.k, *compared.values()])
    tried, validation = choice.tried or (np.zeros(0), None)
    return WideRidge(
        subject=problem.folds.subject,
        solved=solved_of(problem.whole, problem.components.ridge(ks[:1])),
        validation=validation,
        rule=rule,
        boundary=choice.boundary,
        compared=list(compared),
        summary=WideTrace(problem, ks).summary.select(_FIGURES).to_numpy(),
        shares=problem.variance_shares(choice.k) if rule == "reml" else [],
        tried=tried,
        trace=None if traced is None else WideTrace(problem, traced, choice.k),
        usual_trace=WideTrace(problem, ridge_grid(problem.eigenvalues)[10:-10:2], choice.k),
    )


def restored_wide_ridge(
    subject: Subject, solved: SolvedEquation, validation: Validation | None, saved: dict[str, Any]
) -> WideRidge:
    compared = list(map(str, saved["compared"]))
    return WideRidge(
        subject,
        solved,
        validation,
        rule=saved["rule"] and str(saved["rule"]),
        boundary=Message.restored(saved["boundary"]) if saved["boundary"] else None,
        compared=compared,
        summary=np.array(saved["summary"], float).reshape(1 + len(compared), len(_FIGURES)),
        shares=saved_floats(saved["shares"], 3 * (saved["rule"] == "reml")).tolist(),
        tried=saved_floats(saved["tried"], validation.errors.shape[1] if validation else 0),
    )
