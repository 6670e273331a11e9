"""What the reports of all kinds of model share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from esquadro.dependence.result import Collinearity
from esquadro.document import Block, Document, Section
from esquadro.document.blocks import Paragraph
from esquadro.hypotheses.anova import TermAnova
from esquadro.hypotheses.mixed import MixedAnova
from esquadro.hypotheses.wald import Hypothesis
from esquadro.linear.around import fixed_part
from esquadro.message import Message
from esquadro.models.model import Model, OfModel
from esquadro.models.remedy import Remedy
from esquadro.reporting.effects import Effect, effect_dicts
from esquadro.reporting.meanings import meanings
from esquadro.reporting.provenance import repeating
from esquadro.reporting.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class ModelReport(OfModel):
    fit: Model
    anova: TermAnova | MixedAnova | None
    study: Study | None
    """None for a saved model, which has no rows."""
    collinearity: Collinearity | None
    tests: Sequence[Hypothesis]
    checksums: list[Message]
    again: Remedy
    """How to make it again."""
    effects: Sequence[Effect]
    left_out: Sequence[str]
    """The inputs whose means or curves it does not show."""

    _PLUMBING = (*OfModel._PLUMBING, "again", "chapters", "left_out", "methods", "study")

    @abstractmethod
    def chapters(self) -> Iterator[Block]:
        """All between the summary and the methods."""

    @abstractmethod
    def methods(self) -> Message: ...

    def to_dict(self) -> dict[str, Any]:
        return {
            "fit": self.fit.to_dict(),
            "anova": self.anova and self.anova.to_dict(),
            "check": self.study and self.study.check.to_dict(),
            "collinearity": self.collinearity and self.collinearity.to_dict(),
            "tests": [test.to_dict() for test in self.tests],
            "meanings": list(map(str, meanings(fixed_part(self.fit, Message("The report"))))),
            "checksums": list(map(str, self.checksums)),
            **effect_dicts(self.effects),
        }

    def pages(self) -> Document:
        return [
            Section(Message("Regression of {name}", name=self.fit.design.response.label), 0),
            *self.document(),
            *self.chapters(),
            Section(Message("Methods")),
            Paragraph(self.methods()),
            *repeating(self.again, self.checksums),
        ]
