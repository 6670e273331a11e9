"""The report of a mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from esquadro.dependence.result import Collinearity
from esquadro.diagnostics.mixed import check_mixed
from esquadro.document import Block, Document, Note, Paragraph, Result, Section
from esquadro.hypotheses.mixed import MixedAnova, mixed_anova
from esquadro.hypotheses.wald import Hypothesis
from esquadro.linear.notes import design_notes
from esquadro.message import Message, joined, listed
from esquadro.models.describe import fitted_equation
from esquadro.models.remedy import Remedy
from esquadro.multilevel.describe import method_notes, mixed_facts, random_warnings, variance_tables
from esquadro.multilevel.result import Mixed
from esquadro.reporting import provenance, sections
from esquadro.reporting.meanings import meanings
from esquadro.reporting.study import Study, described
from esquadro.version import __version__

_CLEAR = Message("By their F tests, significant at the {percent:g}% level: {names}.")
_UNCLEAR = Message("Not significant at the {percent:g}% level: {names}.")


@dataclass(frozen=True, eq=False, repr=False)
class MixedReport(Result):
    fit: Mixed
    anova: MixedAnova
    study: Study | None
    collinearity: Collinearity | None
    tests: Sequence[Hypothesis]
    checksums: list[Message]
    again: Remedy

    _PLUMBING = (*Result._PLUMBING, "again", "study")

    @property
    def inputs(self) -> Sequence[Path]:
        return self.fit.inputs

    def to_dict(self) -> dict[str, Any]:
        return {
            "fit": self.fit.to_dict(),
            "anova": self.anova.to_dict(),
            "check": self.study and self.study.check.to_dict(),
            "collinearity": self.collinearity and self.collinearity.to_dict(),
            "tests": [test.to_dict() for test in self.tests],
            "meanings": list(map(str, meanings(self.fit.linear))),
            "checksums": list(map(str, self.checksums)),
        }

    def document(self) -> Document:
        """The summary alone. The whole goes to a file."""
        model = self.fit
        text = (
            "On {n:,} observations, the fixed terms account for {fixed:.1f}% of the variation in "
            "{name}, and with the random effects {both:.1f}%. Of what the fixed terms leave, "
            "{icc:.1f}% lies between the groups."
        )
        shares = Message(
            text,
            n=model.n,
            name=model.design.response.label,
            fixed=100 * model.marginal_r2,
            both=100 * model.conditional_r2,
            icc=100 * model.icc,
        )
        tested = self.anova.terms.drop_nulls("p_value")
        is_clear = tested["p_value"] < 1 - model.level
        percent = 100 * (1 - model.level)
        said = [
            lead.filled(names=listed(names, 14), percent=percent)
            for lead, names in (
                (_CLEAR, tested["term"].filter(is_clear)),
                (_UNCLEAR, tested["term"].filter(~is_clear)),
            )
            if len(names)
        ]
        diagnosis = self.collinearity
        if diagnosis and not sections.needs_verdict(diagnosis):
            diagnosis = None
        rest = sections.cautioned(said, is_clear.any(), model.linear, self.study, diagnosis)
        warnings = () if self.study else random_warnings(model)
        return [Section(Message("Summary")), Note(shares), *rest, *map(Note, warnings)]

    def pages(self) -> Document:
        model = self.fit
        title = Message("Regression of {name}", name=model.design.response.label)
        blocks: list[Block] = [
            Section(title, 0),
            *self.document(),
            *sections.data(model.linear, self.study),
        ]
        lead = Message("{method}. The equation of the fixed effects is:", method=model.method.title)
        blocks += [
            Section(Message("Model")),
            Paragraph(lead),
            fitted_equation(model),
            mixed_facts(model),
        ]
        blocks += [*self.anova.document()[1:], *sections.coefficients(model.linear)]
        blocks += design_notes(model.linear.projection)
        blocks += [Section(Message("Random effects")), *variance_tables(model)]
        blocks += map(sections.figure_of, model.charts())
        blocks += sections.hypotheses(self.tests)
        blocks += sections.assumptions(self.study) if self.study else ()
        blocks += sections.collinearity(self.collinearity) if self.collinearity else ()
        text = (
            "The model {formula} was fitted to {n:,} observations with esquadro {version}. Method: "
            "{method}. Intervals are of {level:g}%; those of variances take them for multiples of "
            "a chi-square."
        )
        methods = Message(
            text,
            formula=model.formula.replace("`", ""),
            n=model.n,
            version=__version__,
            method=model.method.title,
            level=100 * model.level,
        )
        blocks += [
            Section(Message("Methods")),
            Paragraph(joined([methods, *method_notes(model)], " ")),
        ]
        return [*blocks, *provenance.repeating(self.again, self.checksums)]


def mixed_report(model: Mixed, tests: Sequence[Hypothesis], again: Remedy) -> MixedReport:
    found = None
    if model.source:
        checked = check_mixed(model)
        columns = model.linear.observations().carry_out(described(model.linear))
        found = Study(columns, checked, None, dict(checked.pictures))
    diagnosis = sections.diagnosis_of(model.generalised())
    return MixedReport(
        model,
        mixed_anova(model, 2),
        found,
        diagnosis,
        tests,
        provenance.checksums(model.linear),
        again,
    )
