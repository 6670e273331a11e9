"""What every model that is an equation alone has: estimates, predictions and a file."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from esquadro.arrays import Floats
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
from esquadro.document.tables import rows_of, table_of
from esquadro.errors import EsquadroError
from esquadro.inference.estimates import Estimates
from esquadro.linear.notes import row_notes
from esquadro.message import Message, listed
from esquadro.models.describe import heading, term_cell
from esquadro.models.predictions import Predictions
from esquadro.models.subject import OfSubject, Subject
from esquadro.regularised.predicting import PlainPredictions
from esquadro.regularised.solved import SolvedEquation, solved_text
from esquadro.sources import reading_line
from esquadro.validation.errors import Validation

_IN_A_TERMINAL = 25
_ON_PAGES = 100


@dataclass(frozen=True, eq=False, repr=False)
class Regularised(OfSubject, Illustrated):
    subject: Subject
    solved: SolvedEquation
    validation: Validation | None

    _PLUMBING = (*OfSubject._PLUMBING, "key", "solved", "validation")
    key: ClassVar[str]
    """Of its part of a saved model."""

    @property
    def kind(self) -> Message:
        return Message("biased estimates")

    @property
    def n(self) -> int:
        return self.solved.tally.n

    @property
    def estimates(self) -> Floats:
        return self.solved.estimates.copy()

    @property
    def std_errors(self) -> Floats:
        """There are none."""
        return np.full(len(self.solved.estimates), np.nan)

    @property
    def sigma(self) -> float:
        """The root mean square of the residuals, which flatters: see the error of prediction."""
        return math.sqrt(self.solved.rss / self.n)

    @property
    def r2(self) -> float:
        """On the rows fitted, and within any absorbed groups."""
        return 1 - self.solved.rss / (self.solved.tss or math.nan)

    @property
    def cv_error(self) -> float:
        """The mean squared error on the folds left out, at the setting used."""
        place = self._place()
        return (
            math.nan
            if self.validation is None or place is None
            else float(self.validation.mean[place])
        )

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each term: estimate, and `standardized`, in deviations of both."""
        figures = {"estimate": self.estimates, "std_error": self.std_errors}
        own = {"standardized": self.solved.standardized, **self._own_columns()}
        return table_of({"term": self.terms, **figures, **own})

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    def term_dfs(self) -> list[None]:
        return [None] * len(self.terms)

    def figures(self) -> Estimates:
        return Estimates(self.estimates, *[self.std_errors] * 5)

    def predictions(
        self, data: Any, interval: str | None, keep: Sequence[str], options: Mapping[str, Any]
    ) -> Predictions:
        if interval:
            raise EsquadroError(
                "These estimates are biased, so their predictions have no intervals. The error of "
                "cross-validation says how far off they tend to be."
            )
        return PlainPredictions(self.layout, self.solved, data, keep, options)

    def residuals(self) -> pl.DataFrame:
        each = PlainPredictions(self.layout, self.solved, self.rows(), (), {}, with_observed=True)
        table = pl.concat(each).select("row", "observed", fitted="predicted")
        return table.with_columns(residual=table["observed"] - table["fitted"])

    def saved(self) -> str:
        return solved_text(
            self.subject.known, self.solved, self.validation, self.key, self._saved()
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.formula,
            "n": self.n,
            "n_dropped": self.solved.tally.dropped,
            **self._own_figures(),
            "r2": finite(self.r2),
            "cv_error": finite(self.cv_error),
            "folds": self.validation and len(self.validation.weights),
            "coefficients": rows_of(self.coefficients),
            "notes": list(map(str, self._notes())),
        }

    def document(self) -> Document:
        return self._document(_IN_A_TERMINAL)

    def pages(self) -> Document:
        return self.with_figures(self._document(_ON_PAGES))

    def sheets(self) -> Document:
        return self.with_figures(self._document(len(self.terms)))

    def _document(self, most: int) -> Document:
        facts: list[tuple[Message, Cell]] = [(Message("Observations"), self.n), *self._facts()]
        facts.append((Message("R² on the rows fitted"), Number(self.r2, decimals=4)))
        if not math.isnan(self.cv_error):
            unexplained = self.cv_error / (self.solved.variance or math.nan)
            facts.append((Message("Error of prediction (RMSE)"), Number(self.cv_error**0.5, 5)))
            facts.append((Message("R² of prediction"), Number(1 - unexplained, decimals=4)))
        blocks: list[Block] = [
            heading(self._title(), self),
            Facts(facts, Message("Measures of fit")),
        ]
        return [
            *blocks,
            *self._estimate_blocks(most),
            *self._own_blocks(most),
            *map(Note, self._notes()),
        ]

    def _estimate_blocks(self, most: int) -> Iterator[Block]:
        """Of too many, the intercept, the first few that are kept, and the largest of the rest."""
        table = self._shown()
        first = int(self.design.intercept)
        count = table.height - first
        if count > most:
            kept = [self.layout.slopes[j].label for j in self.solved.kept]
            is_fixed = pl.col("term").is_in([*self.terms[:first], *kept])
            size = pl.col("standardized").abs()
            largest = table.filter(~is_fixed).sort(size, descending=True, maintain_order=True)
            table = pl.concat([table.filter(is_fixed)[: first + most // 5], largest])[
                : first + most
            ]
        own = self._own_headers()
        rows: list[list[Cell]] = [
            [
                term_cell(term),
                Number(estimate),
                *(None if value is None else Number(value, 4) for value in figures),
            ]
            for term, estimate, *figures in table.select(
                "term", "estimate", "standardized", *own
            ).rows()
        ]
        titles = [*headers("Term", "Estimate", "Standardised"), *own.values()]
        yield Table(titles, rows, caption=Message("Estimates of the coefficients"))
        if count > most:
            text = (
                "Of {count:,} slopes, {shown} are shown, by their standardised size. A .csv or "
                ".xlsx file, by {option.output}, has all."
            )
            yield Note(Message(text, shown=most, count=count))

    def _notes(self) -> Iterator[Message]:
        known = self.subject.known
        labels = self.layout.slope_labels
        yield from self._own_notes()
        if self.validation:
            yield from self.validation.notes(labels)
        if kept := self.solved.kept:
            terms = dict.fromkeys(self.layout.slopes[j].term or 0 for j in kept)
            names = listed(self.design.term_labels[term] for term in terms)
            yield Message("Kept in, with no penalty: {names}.", names=names)
        if constant := self.solved.constant:
            text = "Constant, and so given 0: {names} ({count:,} in all)."
            yield Message(text, names=listed((labels[j] for j in constant), 5), count=len(constant))
        if self.design.absorbed:
            yield Message(
                "The absorbed effects have no penalty. R² is of what they leave, and predictions "
                "are for groups that are known."
            )
        yield from row_notes(self.design, self.solved.tally)
        if known.reading:
            yield reading_line(known.reading)

    def _shown(self) -> pl.DataFrame:
        return self.coefficients

    def _own_columns(self) -> dict[str, Floats]:
        return {}

    def _own_headers(self) -> dict[str, Message]:
        return {}

    def _own_blocks(self, most: int) -> Iterator[Block]:
        return iter(())

    def _by_term(self, of_slopes: Floats) -> Floats:
        return np.append([math.nan] * (len(self.solved.estimates) - len(of_slopes)), of_slopes)

    @abstractmethod
    def _place(self) -> int | None:
        """Of its own setting, among those of the validation."""

    @abstractmethod
    def _title(self) -> Message: ...

    @abstractmethod
    def _facts(self) -> Sequence[tuple[Message, Cell]]: ...

    @abstractmethod
    def _own_figures(self) -> dict[str, Any]: ...

    @abstractmethod
    def _own_notes(self) -> Iterator[Message]: ...

    @abstractmethod
    def _saved(self) -> dict[str, Any]: ...
