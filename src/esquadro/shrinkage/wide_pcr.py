"""Principal-component regression for wide data, or with some terms unpenalised."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from esquadro.arrays import Floats
from esquadro.document import Cell, Number
from esquadro.document.charts import Chart, Line
from esquadro.linear.restoring import saved_floats
from esquadro.message import Message
from esquadro.models.subject import Subject
from esquadro.regularised.charts import error_chart
from esquadro.regularised.model import Regularised
from esquadro.regularised.settings import NO_TESTS, about_rule, place_by, too_many_components
from esquadro.regularised.solved import SolvedEquation, solved_of
from esquadro.shrinkage.spectral import WideProblem
from esquadro.validation.components import PrincipalAxes
from esquadro.validation.errors import Validation, validated
from esquadro.validation.training import Training

MOST_TRIED = 300


@dataclass(frozen=True, eq=False, repr=False)
class WidePcr(Regularised):
    components: int
    rule: str | None
    eigenvalues: Floats
    """Of the correlation matrix, but for those of 0."""

    key = "pcr"

    @property
    def abbreviation(self) -> Message:
        return Message("PCR")

    @property
    def explained(self) -> float:
        """The share of the predictors' variation that the components hold."""
        return float(self.eigenvalues[: self.components].sum() / self.eigenvalues.sum())

    def charts(self) -> list[Chart]:
        counts = np.arange(len(self.eigenvalues) + 1.0)
        caption = Message("A few large ones mean that the columns tell much the same.")
        marks = [Line(counts[1:], self.eigenvalues)]
        title = Message("Eigenvalues")
        charts = [
            Chart(title, caption, marks, Message("Component"), Message("Eigenvalue"), log_y=True)
        ]
        if self.validation:
            x = counts[: self.validation.errors.shape[1]]
            charts.append(
                error_chart(self.validation, x, Message("Components"), self.components, log_x=False)
            )
        return charts

    def _place(self) -> int:
        return self.components

    def _title(self) -> Message:
        return Message("Principal-component regression")

    def _facts(self) -> list[tuple[Message, Cell]]:
        return [
            (Message("Components"), self.components),
            (Message("Of predictors, %"), Number(100 * self.explained, decimals=2)),
        ]

    def _own_figures(self) -> dict[str, Any]:
        errors = self.validation and self.validation.mean.tolist()
        return {
            "components": self.components,
            "rule": self.rule,
            "explained": self.explained,
            "cv_errors": errors,
        }

    def _own_notes(self) -> Iterator[Message]:
        if self.rule:
            yield about_rule(self.rule)
        if self.validation and self.validation.best == 0:
            yield Message("No number of components predicts better than none at all.")
        yield NO_TESTS

    def _saved(self) -> dict[str, Any]:
        return {"components": self.components, "rule": self.rule, "eigenvalues": self.eigenvalues}


def validated_counts(whole: Training, most: int) -> Validation:
    """With no component, one, two and so on."""
    counts = np.arange(min(most, max(MOST_TRIED, 2_000_000 // whole.folds.width)) + 1)
    return validated(whole, lambda training: PrincipalAxes(training).leading(counts))


def wide_pcr(problem: WideProblem, components: int | str) -> WidePcr:
    rank = len(problem.eigenvalues)
    validation = rule = None
    if isinstance(components, str):
        rule = components
        validation = validated_counts(problem.whole, rank)
        components = max(place_by(rule, validation), 1)
    if components > rank:
        raise too_many_components(components, rank)
    solved = solved_of(problem.whole, problem.components.leading(np.array([components])))
    return WidePcr(problem.folds.subject, solved, validation, components, rule, problem.eigenvalues)


def restored_wide_pcr(
    subject: Subject, solved: SolvedEquation, validation: Validation | None, saved: dict[str, Any]
) -> WidePcr:
    eigenvalues = saved_floats(saved["eigenvalues"], -1)
    counts = range(validation.errors.shape[1] if validation else len(eigenvalues) + 1)
    rule = saved["rule"] and str(saved["rule"])
    return WidePcr(subject, solved, validation, counts[saved["components"]], rule, eigenvalues)
