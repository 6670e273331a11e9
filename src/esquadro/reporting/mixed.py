"""The report of a mixed model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from esquadro.diagnostics.mixed import check_mixed
from esquadro.document import Block, Document, Note, Paragraph, Section
from esquadro.hypotheses.mixed import MixedAnova, mixed_anova
from esquadro.hypotheses.wald import Hypothesis
from esquadro.linear.notes import design_notes
from esquadro.message import Message, joined
from esquadro.models.describe import fitted_equation
from esquadro.models.remedy import Remedy
from esquadro.multilevel.charts import effect_charts
from esquadro.multilevel.describe import method_notes, mixed_facts, random_warnings, variance_tables
from esquadro.multilevel.result import Mixed
from esquadro.reporting import provenance, sections
from esquadro.reporting.base import ModelReport
from esquadro.reporting.effects import effect_chapter, effects_of, significance
from esquadro.reporting.study import Study, described
from esquadro.version import __version__


@dataclass(frozen=True, eq=False, repr=False)
class MixedReport(ModelReport):
    fit: Mixed
    anova: MixedAnova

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
        terms = self.anova.terms
        said = significance(dict(terms.select("term", "p_value").rows()), model.level)
        is_clear = terms["p_value"] < 1 - model.level
        diagnosis = self.collinearity
        if diagnosis and not sections.needs_verdict(diagnosis):
            diagnosis = None
        rest = sections.cautioned(said, is_clear.any(), model.linear, self.study, diagnosis)
        warnings = () if self.study else random_warnings(model)
        return [Section(Message("Summary")), Note(shares), *rest, *map(Note, warnings)]

    def chapters(self) -> Iterator[Block]:
        model = self.fit
        yield from sections.data(model.linear, self.study)
        lead = Message("{method}. The equation of the fixed effects is:", method=model.method.title)
        yield from (
            Section(Message("Model")),
            Paragraph(lead),
            fitted_equation(model),
            mixed_facts(model),
        )
        yield from sections.term_tests(self.anova)
        yield from effect_chapter(self.effects, self.left_out)
        yield from sections.coefficients(model.linear)
        yield from design_notes(model.linear.projection)
        yield Section(Message("Random effects"))
        yield from variance_tables(model)
        yield from map(sections.figure_of, effect_charts(model))
        yield from sections.hypotheses(self.tests)
        yield from sections.assumptions(self.study) if self.study else ()
        yield from sections.collinearity(self.collinearity) if self.collinearity else ()

    def methods(self) -> Message:
        model = self.fit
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
        return joined([methods, *method_notes(model)], " ")


def mixed_report(model: Mixed, tests: Sequence[Hypothesis], again: Remedy) -> MixedReport:
    found = None
    if model.source:
        checked = check_mixed(model)
        columns = model.linear.observations().carry_out(described(model.linear))
        found = Study(columns, checked, None, dict(checked.pictures))
    diagnosis = sections.diagnosis_of(model.generalised())
    anova = mixed_anova(model, 2, by_degree=True)
    sums = provenance.checksums(model.linear)
    return MixedReport(
        model, anova, found, diagnosis, tests, sums, again, *effects_of(model, anova.terms)
    )
