"""The report."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from esquadro.dependence.result import Collinearity
from esquadro.document import Block, Document, Result, Section
from esquadro.document.numbers import brief
from esquadro.errors import EsquadroError, names_of, path_of
from esquadro.front_end import Option
from esquadro.hypotheses import wald
from esquadro.linear.fit import Fit, require_fit
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.remedy import Remedy, further
from esquadro.multilevel.result import Mixed
from esquadro.output import check_document, check_output
from esquadro.reporting import provenance, sections, steps as derivation
from esquadro.reporting.meanings import meanings
from esquadro.reporting.mixed import MixedReport, mixed_report
from esquadro.reporting.study import Study, study
from esquadro.shrinkage import api as shrinkage
from esquadro.shrinkage.results import Pcr, Ridge
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.speech import language

# Where collinearity calls for ridge, steady coefficients are the aim.
DEFAULT_RULE = "vif"
_OF_BIAS = ("k", "max_vif", "trace", "pcomit")


@dataclass(frozen=True, eq=False, repr=False)
class Report(Result):
    fit: Fit
    study: Study | None
    """None for a saved model, which has no rows."""
    collinearity: Collinearity | None
    biased: Ridge | Pcr | None
    tests: Sequence[wald.Hypothesis]
    steps: derivation.Steps | None
    checksums: list[Message]
    again: Remedy
    """How to make it again."""

    _PLUMBING = (*Result._PLUMBING, "again", "study")

    @property
    def inputs(self) -> Sequence[Path]:
        return self.fit.inputs

    def to_dict(self) -> dict[str, Any]:
        parts: dict[str, Result | None] = {
            "fit": self.fit,
            "check": self.study.check if self.study else None,
            "influence": self.study.influence if self.study else None,
            "collinearity": self.collinearity,
            "ridge": self.biased,
            "steps": self.steps,
        }
        return {key: part and part.to_dict() for key, part in parts.items()} | {
            "tests": [test.to_dict() for test in self.tests],
            "meanings": list(map(str, meanings(self.fit))),
            "checksums": list(map(str, self.checksums)),
        }

    def document(self) -> Document:
        """The summary alone. The whole goes to a file."""
        return list(sections.summary(self.fit, self.study, self.collinearity, self.biased))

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

    def pages(self) -> Document:
        fit = self.fit
        rows = self.study
        title = Message("Regression of {name}", name=fit.design.response.label)
        blocks: list[Block] = [Section(title, 0), *self.document()]
        blocks += [*sections.data(fit, rows), *sections.model(fit, rows)]
        blocks += sections.hypotheses(self.tests)
        blocks += sections.assumptions(rows) if rows else ()
        blocks += sections.collinearity(self.collinearity) if self.collinearity else ()
        blocks += sections.shrinkage(self.biased, self._reason_for_bias()) if self.biased else ()
        blocks += sections.influence(rows) if rows else ()
        if self.steps:
            blocks += [Section(Message("Step by step")), *self.steps.document()[1:]]
        methods = provenance.methods(fit, self.again, self.checksums)
        return [*blocks, Section(Message("Methods")), *methods]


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
) -> Report | MixedReport:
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
    """
    model = fit if isinstance(fit, Mixed) else require_fit(fit, Message("The report"))
    speaking = language(lang)
    path = None if output is None else check_document(path_of(output))
    if path:
        check_output(path, model.inputs)
    shrinkage.require_one_remedy(pcomit, k, max_vif, trace)
    hypotheses = names_of(test)
    tests = [wald.test(model, text) for text in hypotheses]
    options = {
        "k": k,
        "max_vif": max_vif,
        "trace": trace,
        "pcomit": pcomit,
        "test": hypotheses or None,
    }
    options |= {"break_at": break_at, "id": id, "steps": steps or None}
    again = further(model.request, "report", output=path.name if path else "report.html", **options)
    result: Report | MixedReport
    if isinstance(model, Mixed):
        for name in (
            name for name, value in options.items() if value is not None and name != "test"
        ):
            raise EsquadroError("The report of a mixed model takes no {name}.", name=Option(name))
        result = mixed_report(model, tests, again)
    else:
        result = _of_fit(model, tests, again)
    if path:
        with speaking:
            result.export(path)
    return result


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
    return Report(fit, rows, diagnosis, biased, tests, derived, sums.result(), again)
