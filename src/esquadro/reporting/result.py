"""The report."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from esquadro import limits
from esquadro.document import Block, Document, Result, Section
from esquadro.document.numbers import brief
from esquadro.document.style import Labels, Stars
from esquadro.errors import EsquadroError, names_of, path_of
from esquadro.front_end import Option
from esquadro.hypotheses import wald
from esquadro.hypotheses.anova import by_term
from esquadro.linear.fit import Fit, require_fit
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.remedy import Remedy, further
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.multilevel.result import Mixed
from esquadro.output import check_document, check_output
from esquadro.reporting import provenance, sections, steps as derivation
from esquadro.reporting.base import ModelReport
from esquadro.reporting.effects import effect_chapter, effects_of
from esquadro.reporting.groups import GroupReport, group_report
from esquadro.reporting.mixed import MixedReport, mixed_report
from esquadro.reporting.remedies import Remedies, remedies
from esquadro.reporting.study import study
from esquadro.shrinkage import api as shrinkage
from esquadro.shrinkage.results import Pcr, Ridge
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.sources import Source
from esquadro.speech import language

# Where collinearity calls for ridge, steady coefficients are the aim.
DEFAULT_RULE = "vif"
_OF_BIAS = ("k", "max_vif", "trace", "pcomit")


@dataclass(frozen=True, eq=False, repr=False)
class Report(ModelReport):
    fit: Fit
    biased: Ridge | Pcr | None
    steps: derivation.Steps | None
    remedies: Remedies | None

    def to_dict(self) -> dict[str, Any]:
        parts: dict[str, Result | None] = {
            "influence": self.study.influence if self.study else None,
            "ridge": self.biased,
            "steps": self.steps,
            "remedies": self.remedies,
        }
        return super().to_dict() | {key: part and part.to_dict() for key, part in parts.items()}

    def document(self) -> Document:
        """The summary alone. The whole goes to a file."""
        tests = self.anova.terms if self.anova else None
        return list(sections.summary(self.fit, tests, self.study, self.collinearity, self.biased))

    def _reason_for_bias(self) -> Message:
        if self.collinearity is None or any(
            self.again.options[key] is not None for key in _OF_BIAS
        ):
            return Message("This chapter was asked for.")
        text = (
            "This chapter is here because the largest VIF is {vif}, over 10, and leaves some "
            "estimates unclear. It shows how far they move under a little bias. For tests and "
            "intervals, keep to least squares."
        )
        return Message(text, vif=brief(self.collinearity.max_vif))

    def chapters(self) -> Iterator[Block]:
        fit = self.fit
        rows = self.study
        yield from (*sections.data(fit, rows), *sections.model(fit, rows))
        yield from sections.term_tests(self.anova)
        yield from effect_chapter(self.effects, self.left_out)
        yield from (*sections.coefficients(fit), *sections.notes(fit))
        yield from sections.hypotheses(self.tests)
        yield from sections.assumptions(rows) if rows else ()
        yield from sections.collinearity(self.collinearity) if self.collinearity else ()
        if self.remedies:
            yield from (Section(Message("Which remedy?"), 2), *self.remedies.findings())
        yield from sections.shrinkage(self.biased, self._reason_for_bias()) if self.biased else ()
        yield from sections.influence(rows) if rows else ()
        if self.steps:
            yield from (Section(Message("Step by step")), *self.steps.document()[1:])

    def methods(self) -> Message:
        return provenance.methods(self.fit)


def report(
    fit: Model,
    output: str | PathLike[str] | None = None,
    *,
    lang: str | None = None,
    k: Any = None,
    max_vif: float | None = None,
    trace: shrinkage.Grid | None = None,
    pcomit: int | None = None,
    test: str | Sequence[str] = (),
    break_at: object = None,
    id: str | None = None,
    steps: bool = False,
    by: str | Sequence[str] = (),
    labels: Labels = None,
    stars: Stars = False,
) -> Report | MixedReport | GroupReport:
    """Write a whole report on a fit, as .html, .docx, .xlsx, .md or .tex.

    Args:
        fit: The fit. A loaded model's report lacks what needs the rows.
        output: The file. Without it, the report is returned for `export`.
        lang: pt or en; by default, that of the user's locale.
        k: As for `ridge`, and so are `max_vif` and `trace`. With none of them, ridge is shown
            where collinearity calls for it, by the rule vif.
        pcomit: In place of ridge, omit this many principal components.
        test: Hypotheses, as for `test`.
        break_at: As for `check`.
        id: A column that names the influential rows.
        steps: Add the derivation.
        by: Fit each group of this column or these, and report on each.
        labels: As for `export`, and so is `stars`.
    """
    model = _reportable(fit)
    speaking = language(lang)
    path = None if output is None else check_document(path_of(output))
    if path:
        check_output(path, model.inputs)
    options = report_options(
        path,
        k=k,
        max_vif=max_vif,
        trace=trace,
        pcomit=pcomit,
        test=test,
        break_at=break_at,
        id=id,
        steps=steps,
    )
    result: Report | MixedReport | GroupReport
    if groups := names_of(by):
        result = report_by(model.request._replace(by=groups), model.rows(), options)
    else:
        result = report_of(model, options)
    if path:
        with speaking:
            result.export(path, labels=labels, stars=stars)
    return result


def report_options(path: Path | None, **given: Any) -> dict[str, Any]:
    """As a command that makes it again has them, with None for those not given."""
    shrinkage.require_one_remedy(*(given[key] for key in ("pcomit", "k", "max_vif", "trace")))
    plain = {"test": names_of(given["test"]) or None, "steps": given["steps"] or None}
    return {"output": path.name if path else "report.html", **given, **plain}


def _reportable(fit: Model) -> Fit | Mixed:
    return fit if isinstance(fit, Mixed) else require_fit(fit, Message("The report"))


def report_by(request: Request, source: Source, options: Mapping[str, Any]) -> GroupReport:
    return group_report(request, source, options, report_of)


def report_of(fit: Model, options: Mapping[str, Any]) -> Report | MixedReport:
    model = _reportable(fit)
    tests = [wald.test(model, text) for text in options["test"] or ()]
    again = further(model.request, "report", **options)
    if not isinstance(model, Mixed):
        return _of_fit(model, tests, again)
    for name, value in options.items():
        if value is not None and name not in ("test", "output"):
            raise EsquadroError("The report of a mixed model takes no {name}.", name=Option(name))
    return mixed_report(model, tests, again)


def _of_fit(fit: Fit, tests: Sequence[wald.Hypothesis], again: Remedy) -> Report:
    """The options are those that would make it `again`."""
    k, max_vif, trace, pcomit = (again.options[key] for key in _OF_BIAS)
    derived = derivation.steps(fit) if again.options["steps"] else None
    diagnosis = sections.diagnosis_of(fit)
    is_wanted = any(value is not None for value in (k, max_vif, trace))
    biased: Ridge | Pcr | None = None
    if pcomit is not None:
        biased = shrinkage.pcr(fit, pcomit)
    elif is_wanted or (diagnosis and sections.is_collinear(diagnosis)):
        limit = TROUBLESOME_VIF if max_vif is None else max_vif
        biased = shrinkage.ridge(fit, DEFAULT_RULE if k is None else k, max_vif=limit, trace=trace)
    with ThreadPoolExecutor(1) as pool:
        sums = pool.submit(provenance.checksums, fit)
        rows = study(fit, again.options["break_at"], again.options["id"]) if fit.source else None
    can_test = fit.supports(Support.LEAST_SQUARES) and fit.design.terms and fit.df_residual
    anova = by_term(fit, 2, by_degree=True) if can_test else None
    effects = (
        effects_of(fit, anova.terms if anova else None)
        if fit.projection.has_residuals
        else ([], [])
    )
    compared = None
    if (
        diagnosis
        and sections.is_collinear(diagnosis)
        and len(fit.terms) <= limits.REPORTED_REMEDIES
    ):
        with suppress(EsquadroError):  # A loaded model, for one, has no rows to fold.
            # Random folds would flatter a series.
            is_series = fit.request.order or fit.cov.startswith("hac")
            compared = None if is_series else remedies(fit)
    return Report(
        fit,
        anova,
        rows,
        diagnosis,
        tests,
        sums.result(),
        again,
        *effects,
        biased,
        derived,
        compared,
    )
