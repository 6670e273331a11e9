"""The analysis of one response of a trial."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from esquadro.diagnostics.findings import DOUBT
from esquadro.diagnostics.result import ASSUMPTIONS, NAMES, NO_RESIDUALS, VERDICTS, Check
from esquadro.document import (
    Block,
    Command,
    Document,
    Figure,
    Heading,
    Illustrated,
    Note,
    Paragraph,
    Section,
    Table,
    headers,
)
from esquadro.document.charts import Chart
from esquadro.document.spelling import plain_note
from esquadro.errors import EsquadroError
from esquadro.inference.evidence import evidence_table
from esquadro.message import Message, joined
from esquadro.models.model import Model, OfModel
from esquadro.models.remedy import Remedy
from esquadro.reporting.effects import Effect, effect_blocks, effect_dicts, significance
from esquadro.reporting.provenance import repeating
from esquadro.sources.base import reading_line
from esquadro.trials.table import TrialTable
from esquadro.version import __version__

_SHOWN_TESTS = ("breusch_pagan", "levene", "bartlett", "shapiro_wilk", "reset")
_CHECKED = ("constant_variance", "normal", "linear")


@dataclass(frozen=True, eq=False, repr=False)
class Trial(OfModel, Illustrated):
    fit: Model
    description: Message
    analysis: TrialTable
    blocks: Sequence[str]
    treatment_terms: Sequence[str]
    check: Check
    advice: Sequence[Note]
    effects: Sequence[Effect]
    """Means for each factor and curves for each dose, sliced where they interact."""
    notes: Sequence[Message]
    again: Remedy
    checksums: list[Message]

    _PLUMBING = (
        *OfModel._PLUMBING,
        "advice",
        "again",
        "analysis",
        "blocks",
        "checksums",
        "notes",
        "treatment_terms",
    )

    @property
    def terms(self) -> pl.DataFrame:
        """The analysis of variance: a row for each term, named by its columns."""
        return self.analysis.terms

    @property
    def cv_percent(self) -> float:
        """From the residual mean square."""
        return self.analysis.cv_percents[-1]

    @property
    def table(self) -> pl.DataFrame:
        return self.terms

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        names = self.fit.paper_names(labels)
        pairs = zip(self.terms["term"], self.fit.design.term_labels, strict=True)
        return {own: names[typed] for own, typed in pairs} | names

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.analysis.to_dict(),
            "formula": self.fit.formula,
            "design": str(self.description),
            "n": self.fit.n,
            "check": self.check.to_dict(),
            **effect_dicts(self.effects),
            "notes": [*map(str, (*self.notes, *self._reading)), *map(plain_note, self.advice)],
        }

    @property
    def _title(self) -> Message:
        return Message("Trial: {name}", name=self.fit.design.response.label)

    def document(self) -> Document:
        effects = (block for block in effect_blocks(self.effects) if not isinstance(block, Figure))
        return [
            Heading(self._title),
            Paragraph(self.description),
            Command(self.fit.formula),
            *self._variance(),
            *map(Note, self._reading),
            *self._assumptions(),
            *effects,
        ]

    def pages(self) -> Document:
        p_values = dict(self.terms.select("term", "p_value").rows())
        tested = significance(
            {name: p_values[name] for name in self.treatment_terms}, self.fit.level
        )
        text = "The model {formula} was fitted with esquadro {version}."
        methods = Message(text, formula=self.fit.formula.replace("`", ""), version=__version__)
        pictures = self.check.charts()[:2] if self.check.fit.projection.has_residuals else []
        return [
            Section(self._title, 0),
            Paragraph(joined([self.description, *tested, *self._alarm()], " ")),
            Section(Message("Analysis of variance")),
            *self._variance(),
            Section(Message("Assumptions")),
            *self._assumptions(),
            *([Figure(pictures, Message("The residuals"))] if pictures else ()),
            Section(Message("Means and curves")),
            *effect_blocks(self.effects),
            Section(Message("Methods")),
            Paragraph(joined([methods, *self._reading], " ")),
            *repeating(self.again, self.checksums),
        ]

    def charts(self) -> list[Chart]:
        charts: list[Chart] = []
        for effect in self.effects:
            with suppress(EsquadroError):  # There may be too much to draw.
                charts += effect.charts()
        return charts or self.effects[0].charts()

    @property
    def _reading(self) -> list[Message]:
        decisions = self.check.fit.reading
        return [reading_line(decisions)] if decisions else []

    def _alarm(self) -> list[Message]:
        text = (
            "An assumption fails ({names}): read what is said of it before you rely on these tests."
        )
        causes = self.check.causes
        return [Message(text, names=joined(NAMES[key] for key in causes))] if causes else []

    def _variance(self) -> Iterator[Block]:
        title = Message("Analysis of variance of {name}", name=self.fit.design.response.label)
        yield from self.analysis.blocks(self.terms["term"].to_list(), title)
        yield from map(Note, self.notes)

    def _assumptions(self) -> Iterator[Block]:
        findings = self.check.findings
        keys = [
            k
            for k in dict.fromkeys((*_CHECKED, *self.check.causes))
            if findings[k].verdict != "untested"
        ]
        rows = [[ASSUMPTIONS[key], VERDICTS[findings[key].verdict]] for key in keys]
        if not rows:
            yield Note(NO_RESIDUALS)
            return
        yield Table(headers("Assumption", "Verdict"), rows, caption=Message("Assumptions"))
        tests = [
            test
            for key in keys
            for test in findings[key].tests
            if test.p_value < DOUBT or (test.test in _SHOWN_TESTS and test.term not in self.blocks)
        ]
        if (table := evidence_table(tests)).rows:
            yield replace(table, caption=Message("Tests of the assumptions"))
        yield from self.advice
        if any(findings[key].verdict == "doubtful" for key in keys):
            text = (
                "A doubt is a p-value under 0.05 that, among so many tests, may be chance. Look at "
                "the residuals."
            )
            yield Note(Message(text))
        yield from map(Note, self.check.notes())
