"""The sections of a report. One with nothing to say stays short."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from esquadro.dependence import describe as dependence
from esquadro.dependence.charts import correlation_chart
from esquadro.dependence.result import Collinearity, collinearity as diagnosed
from esquadro.diagnostics.result import NAMES, NO_RESIDUALS, Check, verdict_title
from esquadro.document import (
    Block,
    Cell,
    Figure,
    Heading,
    Note,
    Number,
    Paragraph,
    Result,
    Section,
    Slider,
    Table,
    brief,
    headers,
)
from esquadro.document.charts import Chart
from esquadro.formula.binding import Factor
from esquadro.formula.design import keys_of_term
from esquadro.hypotheses.wald import Hypothesis
from esquadro.inference.evidence import evidence_table
from esquadro.inspection import column_details
from esquadro.linear import describe
from esquadro.linear.fit import Fit
from esquadro.linear.notes import fit_notes, row_notes
from esquadro.linear.notices import fit_notices, notices_of_terms
from esquadro.message import Message, joined, listed
from esquadro.models.describe import coefficient_table, fitted_equation, term_names
from esquadro.reporting.effects import blocks_of, significance, whole_terms
from esquadro.reporting.meanings import meanings, preamble
from esquadro.reporting.study import Study
from esquadro.shrinkage.charts import default_grid
from esquadro.shrinkage.results import Pcr, Ridge
from esquadro.solving.relations import aliases
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.sources import reading_line

_MOST_MEANINGS = 40
_MOST_READ_LEVELS = 3
_MOST_SLIDING_TERMS = 60
_FRAMES = 60
_QUIET = {
    "no_evidence": Message("Tested, with no evidence against: {names}."),
    "negligible": Message("Failing, but harmlessly to the coefficients: {names}."),
    "allowed_for": Message("Allowed for by the fit: {names}."),
    "follows": Message("Upset only by another failure: {names}."),
    "doubtful": Message("In some doubt: {names}."),
    "untested": Message("Not tested: {names}."),
}


def summary(
    fit: Fit,
    tests: pl.DataFrame | None,
    study: Study | None,
    diagnosis: Collinearity | None,
    biased: Ridge | Pcr | None,
) -> Iterator[Block]:
    yield Section(Message("Summary"))
    response = fit.design.response.label
    is_plain = fit.projection.has_constant and fit.estimator == "ols" and not fit.design.offset
    if math.isfinite(fit.r2 + fit.sigma) and not is_plain:
        text = (
            "On {n:,} observations, R² is {r2:.3f} and s is {sigma}. The notes to the "
            "coefficients say what they measure here."
        )
        yield Note(Message(text, n=fit.n, r2=fit.r2, sigma=brief(fit.sigma)))
    elif math.isfinite(fit.r2 + fit.sigma):
        text = (
            "On {n:,} observations, the model accounts for {share:.1f}% of the variation in "
            "{name}, and a typical residual is {sigma}."
        )
        yield Note(
            Message(text, n=fit.n, share=100 * fit.r2, name=response, sigma=brief(fit.sigma))
        )
    if fit.projection.is_perfect or not fit.df_residual:
        yield Note(NO_RESIDUALS)
        return
    yield from conclusions(fit, tests, study, diagnosis, biased)


def conclusions(
    fit: Fit,
    tests: pl.DataFrame | None,
    study: Study | None,
    diagnosis: Collinearity | None,
    biased: Ridge | Pcr | None,
) -> Iterator[Block]:
    """Factors and curves go by their `tests`, since the sign of one column says little."""
    design = fit.design
    whole = [] if tests is None else whole_terms(design)
    is_slope = [
        column.term is not None and column.term not in whole for column in fit.layout.columns
    ]
    slopes = fit.coefficients.filter(is_slope)
    p_values = {} if tests is None else dict(tests[whole].select("term", "p_value").rows())
    signs = []
    if len(above := slopes.filter(slopes["ci_low"] > 0)["term"]):
        signs.append(Message("Clearly above zero: {names}.", names=listed(above, 14)))
    if len(below := slopes.filter(slopes["ci_high"] < 0)["term"]):
        signs.append(Message("Clearly below zero: {names}.", names=listed(below, 14)))
    lead = Message("Coefficients, by their {level:g}% intervals.", level=100 * fit.level)
    said = [lead, *(signs or [Message("None is clearly apart from zero.")])]
    said = [*significance(p_values, fit.level), *(said if slopes.height else ())]
    is_clear = any(p is not None and p < 1 - fit.level for p in p_values.values())
    yield from cautioned(said, bool(signs) or is_clear, fit, study, diagnosis, biased)


def cautioned(
    said: list[Message],
    has_findings: bool,
    fit: Fit,
    study: Study | None,
    diagnosis: Collinearity | None,
    biased: Ridge | Pcr | None = None,
) -> Iterator[Block]:
    """What was found, and then how far to rely on it."""
    doubts = _doubts(fit, study)
    if doubts and has_findings:
        said = [*said, Message("Read the points below before you rely on these.")]
    if said:
        yield Note(joined(said, " "))
    yield from doubts
    unchecked = Note(Message("No assumption was checked: a saved model holds no rows."))
    yield _untested(study.check) if study else unchecked
    if diagnosis:
        said = [
            dependence.verdict(diagnosis)
            if needs_verdict(diagnosis)
            else dependence.harm(diagnosis)
        ]
        if biased:
            said.append(
                Message("Steadier, biased estimates are given beside those of least squares.")
            )
        yield Note(joined(said, " "))


def _doubts(fit: Fit, study: Study | None) -> list[Note]:
    if study is None:
        return [
            notice.advice.note
            for notice in (notices_of_terms if fit.design.random else fit_notices)(fit)
        ]
    # Where an assumption fails, far rows are either named with it or explained by it.
    advice = study.influence.advice() if study.influence and not study.check.causes else None
    return [*study.check.headlines(), *([advice.note] if advice else ())]


def diagnosis_of(fit: Fit) -> Collinearity | None:
    slopes = len(fit.terms) - fit.design.intercept
    if slopes < 2 or not fit.has_collinearity_measures:
        return None
    return diagnosed(fit, matrices=False)


def is_collinear(diagnosis: Collinearity) -> bool:
    return diagnosis.max_vif > TROUBLESOME_VIF and not all(
        one.harmless for one in diagnosis.dependencies
    )


def needs_verdict(diagnosis: Collinearity) -> bool:
    return is_collinear(diagnosis) or bool(diagnosis.exact_dependencies)


def _untested(check: Check) -> Note:
    """What the checks that raised no alarm came to, and the next step for those not made."""
    said = []
    for verdict, text in _QUIET.items():
        if names := [NAMES[key] for key, own in check.findings.items() if own.verdict == verdict]:
            said.append(text.filled(names=joined(names)))
    if check.has_little_power:
        said.append(Message("With so few rows, the tests have little power."))
    correlation = check.findings["uncorrelated"]
    is_told = "uncorrelated" in check.causes or any(
        kind == "unordered" for kind, _ in check.notices
    )
    if is_told or not correlation.remedies:
        return Note(joined(said, " "))
    step = correlation.remedies[0]
    return step._replace(text=joined([*said, step.text], " ")).note


def data(fit: Fit, study: Study | None) -> Iterator[Block]:
    yield Section(Message("Data"))
    tally = fit.projection.tally
    design = fit.design
    used = Message("Of {read:,} rows read, {used:,} were used.", read=tally.read, used=tally.used)
    reading = [reading_line(fit.reading)] if fit.reading else []
    yield Paragraph(joined([used, *row_notes(design, tally), *reading], " "))
    columns = study.columns if study else ()
    rows: list[list[Cell]] = [
        [
            c.name,
            Number(c.mean, 5),
            Number(c.sd, 4),
            *(Number(end, 6, trim=True) for end in (c.minimum, c.maximum)),
        ]
        for c in columns
        if c.type == "number" and c.name not in design.factor_keys
    ]
    if rows:
        caption = Message(
            "The rows used, unweighted"
            if design.is_weighted
            else "Descriptive statistics of the rows used"
        )
        yield Table(
            headers("Variable", "Mean", "Std. dev.", "Minimum", "Maximum"), rows, caption=caption
        )
    yield from (Note(text) for column in columns for text in column_details(column))


def model(fit: Fit, study: Study | None) -> Iterator[Block]:
    yield Section(Message("Model"))
    yield Paragraph(Message("{method}. The fitted equation is:", method=fit.title))
    yield fitted_equation(fit)
    yield describe.facts(fit)
    yield describe.overall_table(fit)
    if study and "line" in study.charts:
        yield Figure([study.charts["line"]], study.charts["line"].title)


def notes(fit: Fit) -> Iterator[Block]:
    if found := fit_notes(fit, aliases(fit.projection), [], in_report=True):
        yield Heading(Message("Notes"))
        yield from found


def coefficients(fit: Fit) -> Iterator[Block]:
    yield Section(Message("Coefficients"))
    yield coefficient_table(fit)
    sentences = meanings(fit, skipped=_unread_terms(fit))
    if first := list(islice(sentences, _MOST_MEANINGS)):
        yield Paragraph(preamble(fit, is_trial=bool(blocks_of(fit.design))))
        yield from map(Note, first)
    if next(sentences, None):
        yield Note(Message("The other coefficients are read in the same way."))


def _unread_terms(fit: Fit) -> list[int]:
    """Blocks, and factors whose means say it better."""
    blocks = blocks_of(fit.design)
    levels = fit.layout.levels
    return [
        index
        for index, term in enumerate(fit.design.terms)
        if all(isinstance(variable, Factor) for variable in term)
        and any(key in blocks or len(levels[key]) > _MOST_READ_LEVELS for key in keys_of_term(term))
    ]


def term_tests(anova: Result | None) -> Iterator[Block]:
    if anova:
        yield Section(Message("Analysis of variance"))
        yield from anova.document()[1:]


def hypotheses(tests: Sequence[Hypothesis]) -> Iterator[Block]:
    if tests:
        yield Section(Message("Hypotheses"))
        yield from (block for test in tests for block in test.document()[1:])


def assumptions(study: Study) -> Iterator[Block]:
    yield Section(Message("Assumptions"))
    check = study.check
    findings = check.findings
    if not study.charts:
        yield Paragraph(findings["linear"].said[0])
        return
    yield check.verdict_table()
    yield from map(Paragraph, check.notes())
    if (
        tests := evidence_table([test for finding in findings.values() for test in finding.tests])
    ).rows:
        yield replace(tests, caption=Message("Tests of the assumptions"))
    for key, finding in findings.items():
        yield Section(verdict_title(key, finding), 2)
        yield Paragraph(joined([*finding.said, *finding.reasons()], " "))
        yield from (advice.note for advice in finding.remedies)
    chosen = [study.charts[name] for name in ("residuals", "quantiles", "scale", "order")]
    yield Figure(chosen, Message("The residuals"))


def collinearity(diagnosis: Collinearity) -> Iterator[Block]:
    yield Section(Message("Collinearity"))
    yield Paragraph(dependence.verdict(diagnosis))
    if not (diagnosis.max_vif > TROUBLESOME_VIF or diagnosis.exact_dependencies):
        return
    yield from dependence.findings(diagnosis, most=3)
    dummies = {c.label for c in diagnosis.fit.layout.columns if not isinstance(c.source, int)}
    shown = [j for j, term in enumerate(diagnosis.centered.terms) if term not in dummies]
    if len(shown) > 2:
        yield figure_of(correlation_chart(diagnosis, shown))


def shrinkage(biased: Ridge | Pcr, reason: Message) -> Iterator[Block]:
    is_ridge = isinstance(biased, Ridge)
    yield Section(Message("Ridge regression" if is_ridge else "Principal-component regression"))
    yield Paragraph(reason)
    yield from biased.document()[1:]
    if isinstance(biased, Ridge):
        yield from map(figure_of, biased.charts())
        if len(biased.terms) <= _MOST_SLIDING_TERMS:
            yield _slider(biased)


def _slider(ridge: Ridge) -> Slider:
    own = ridge.k if ridge.choice.by_column is None else 0.0
    grid = np.unique(ridge.trace.k) if ridge.trace else default_grid(ridge.problem, own or None)
    ks = np.unique([0.0, own, *grid[:: -(-len(grid) // _FRAMES)]])
    figures = ridge.problem.figures(ridge.problem.ridge(ks))
    titles = headers("Term", "Estimate", "Std. error", "VIF")
    frames = []
    for k, *columns in zip(
        ks.tolist(), figures.estimate, figures.std_error, figures.vif, strict=True
    ):
        rows: Sequence[Sequence[Cell]] = [
            [
                term,
                Number(b),
                Number(error, 4),
                None if math.isnan(vif) else Number(vif, decimals=3),
            ]
            for term, b, error, vif in zip(term_names(ridge), *columns, strict=True)
        ]
        frames.append((Number(k, 4, trim=True), Table(titles, rows)))
    return Slider(frames, int(np.searchsorted(ks, own)))


def influence(study: Study) -> Iterator[Block]:
    if study.influence:
        yield Section(Message("Influential rows"))
        yield from study.influence.findings(in_full=bool(study.influence.warning()))
        if "leverage" in study.charts and study.influence.warning():
            yield figure_of(study.charts["leverage"])


def figure_of(chart: Chart) -> Figure:
    return Figure([chart], chart.title)
