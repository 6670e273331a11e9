"""All seven assumptions, from one pass over the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import polars as pl

from esquadro.diagnostics import groups, linearity, serial, shape, stability, variance
from esquadro.diagnostics.auxiliary import Setting
from esquadro.diagnostics.boxcox import BoxCox
from esquadro.diagnostics.causes import weighed
from esquadro.diagnostics.charts import check_charts
from esquadro.diagnostics.findings import Finding, Verdict
from esquadro.diagnostics.notices import lone_rows, notices_of
from esquadro.diagnostics.sample import MOST_SAMPLED, sample_plan, with_other_columns
from esquadro.document import Block, Document, Heading, Illustrated, Note, Table, headers
from esquadro.document.charts import Chart
from esquadro.document.tables import strict
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import keys_of
from esquadro.inference.evidence import evidence_table
from esquadro.linear.fit import Fit, OfFit, require_fit
from esquadro.message import Message
from esquadro.models.describe import heading
from esquadro.models.remedy import Notice
from esquadro.models.support import Support
from esquadro.parallel import single_blas_thread
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, planned, settled

_FEW_ROWS = 30
_ASSUMPTION_OF = {"serial": "uncorrelated", "groups": "uncorrelated"}
NO_RESIDUALS = Message("The fit leaves too few residuals, or only rounding, to check.")
ASSUMPTIONS = {
    "linear": Message("Linear model"),
    "constant_variance": Message("Constant variance"),
    "uncorrelated": Message("Uncorrelated errors"),
    "constant_parameters": Message("Constant parameters"),
    "normal": Message("Normal errors"),
    "zero_mean": Message("Errors of mean zero"),
    "exogenous": Message("Fixed regressors"),
}
NAMES = {
    "linear": Message("linear model"),
    "constant_variance": Message("constant variance"),
    "uncorrelated": Message("uncorrelated errors"),
    "constant_parameters": Message("constant parameters"),
    "normal": Message("normal errors"),
    "zero_mean": Message("errors of mean zero"),
    "exogenous": Message("fixed regressors"),
}
"""The same, within a sentence."""
VERDICTS = {
    "matters": Message("FAILS, by enough to matter"),
    "follows": Message("upset only by another failure"),
    "negligible": Message("fails, but harmlessly"),
    "doubtful": Message("in some doubt"),
    "no_evidence": Message("no evidence against it"),
    "allowed_for": Message("allowed for by the fit"),
    "untested": Message("no verdict"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Check(OfFit, Illustrated):
    fit: Fit
    findings: dict[str, Finding]
    """By assumption."""
    order: str | None
    """The column that ordered the rows."""
    causes: Sequence[str] = ()
    """The assumptions that fail by enough to matter, the leading cause first."""
    notices: Sequence[Notice] = ()

    _PLUMBING = (
        *OfFit._PLUMBING,
        "causes",
        "findings",
        "has_little_power",
        "headlines",
        "notes",
        "notices",
        "verdict_table",
    )

    @cached_property
    def tests(self) -> pl.DataFrame:
        """A row for each test; one that does not apply has nulls, and its reason."""
        return pl.DataFrame(self.to_dict()["tests"], infer_schema_length=None)

    @property
    def table(self) -> pl.DataFrame:
        return self.tests

    def to_dict(self) -> dict[str, Any]:
        findings = self.findings.items()
        return {
            "formula": self.fit.formula,
            "n": self.fit.n,
            "tests": [
                test.to_dict() | {"assumption": key} for key, f in findings for test in f.tests
            ],
            "assumptions": [{"assumption": key, **_finding_dict(f)} for key, f in findings],
            "notes": list(map(str, self.notes())),
            "leading_cause": next(iter(self.causes), None),
            "notices": [{"kind": kind, **advice.to_dict()} for kind, advice in self.notices],
        }

    def document(self) -> Document:
        blocks: list[Block] = [heading(Message("Assumptions"), self.fit), self.verdict_table()]
        blocks += [*self.headlines(), *map(Note, self.notes())]
        for key, finding in self.findings.items():
            blocks.append(Heading(verdict_title(key, finding)))
            blocks += map(Note, [*finding.said, *finding.reasons()])
            blocks += [advice.note for advice in finding.remedies]
            if (table := evidence_table(finding.tests)).rows:
                blocks.append(replace(table, caption=ASSUMPTIONS[key]))
        return blocks

    def headlines(self) -> list[Note]:
        """Each cause with its first remedy, and then what else was noticed."""
        notes: list[Note] = []
        for key in self.causes:
            advice = self.findings[key].remedies[0]
            text = Message("An assumption fails: {name}. {advice}")
            if len(self.causes) > 1 and not notes:
                text = Message("The leading failure: {name}. {advice}")
            notes.append(
                advice._replace(text=text.filled(name=NAMES[key], advice=advice.text)).note
            )
        told = {note.command for note in notes}
        new = [(kind, advice.note) for kind, advice in self.notices]
        new = [(kind, note) for kind, note in new if kind != "codes" or note.command not in told]
        # Correlation that has no verdict may well be graver than the failures that have one.
        first = [note for kind, note in new if kind == "unordered"]
        return [*first, *notes, *(note for kind, note in new if kind != "unordered")]

    def verdict_table(self) -> Table:
        rows = [[ASSUMPTIONS[key], VERDICTS[found.verdict]] for key, found in self.findings.items()]
        return Table(
            headers("Assumption", "Verdict"), rows, caption=Message("The seven assumptions")
        )

    def charts(self) -> list[Chart]:
        if not self.fit.projection.has_residuals:
            raise EsquadroError("{text}", text=NO_RESIDUALS)
        observations = self.fit.observations().in_order(self.order)
        return check_charts(self.fit, observations, self.findings["linear"].sizes.get("box_cox"))

    @property
    def has_little_power(self) -> bool:
        return self.fit.df_residual < _FEW_ROWS

    def notes(self) -> list[Message]:
        if self.fit.n > MOST_SAMPLED:
            text = (
                "Added terms, breaks, groups and the variances of levels were tested on about "
                "{rows:,} rows, spread through the data."
            )
            return [Message(text, rows=MOST_SAMPLED)]
        if not self.has_little_power:
            return []
        text = (
            "With {n} rows these tests have little power, so finding nothing is weak comfort, and "
            "the chi-square ones are rough. Look at the pictures too."
        )
        return [Message(text, n=self.fit.n)]


def check(fit: Fit, *, order: str | None = None, break_at: object = None) -> Check:
    """Check each assumption of least squares, and say what a departure does to this fit.

    Args:
        fit: A fit that still has its data.
        order: The column that orders the rows in time, unless the fit was given one.
        break_at: Where a second regime starts, for Chow's test: a condition such as
            ``"year >= 2000"``, a value of the ordering column, or else a row number.
    """
    fit = require_fit(fit, Message("The check of assumptions"))

    def checked(others: Sequence[str]) -> Check:
        rows, plan = check_plan(fit, order, break_at, others)
        return rows.carry_out(plan)

    return with_other_columns(fit, checked)


def check_plan(
    fit: Fit, order: str | None, break_at: object, others: Sequence[str], more: Sequence[str] = ()
) -> tuple[Observations, Plan[Check]]:
    """Subjects and times are sought among the `others`. The pass also reads `more` columns."""
    source = fit.rows()
    if not fit.projection.has_residuals:
        findings = dict.fromkeys(ASSUMPTIONS, Finding("untested", [NO_RESIDUALS]))
        return fit.observations(), settled(Check(fit, findings, None))
    own = fit.design.order
    column = own if order is None else source.finder.find(str(order))
    if column != own and not fit.supports(Support.INDEPENDENT_ROWS):
        raise EsquadroError(
            "This fit depends on the order of its rows. Give {option.order} to the fit."
        )
    split = None if break_at is None else stability.break_at(break_at, column, source)
    inputs = [
        *keys_of([split.condition] if split and split.condition else []),
        *filter(None, [column]),
    ]
    others = [name for name in others if name != column]
    rows = fit.observations(*inputs, *others, *more).in_order(column)
    is_serial = fit.method.follows_order or fit.request.covariance_kind.name == "hac"
    setting = Setting(fit, bool(column) or is_serial, column)
    sampled = sample_plan(
        setting, list(dict.fromkeys((*fit.design.keys, *inputs, *others))), others
    )
    # Each may change the errors that remedies use, and later changes allow for earlier failures.
    suspicions = planned(
        {
            "linear": linearity.plan(setting, sampled),
            "constant_variance": variance.plan(setting, rows, sampled),
            "serial": serial.plan(setting, rows, sampled),
            "groups": Plan([sampled], lambda found: groups.suspicion(found[sampled])),
            "constant_parameters": stability.plan(setting, sampled, split),
            "normal": shape.normality(setting, sampled),
            "zero_mean": shape.zero_mean(setting),
        }
    )
    lone = lone_rows(setting)

    def conclude(found: Found) -> Check:
        sample = found[sampled]
        with single_blas_thread(wanted=True):
            findings, left = weighed(sample, found[suspicions])
        notices = notices_of(sample, findings, left, found[lone])
        merged = _by_assumption({**findings, "exogenous": shape.exogeneity(fit)})
        causes = [key for key, finding in merged.items() if finding.verdict == "matters"]
        return Check(fit, {key: merged[key] for key in ASSUMPTIONS}, column, causes, notices)

    return rows, Plan([suspicions, lone, sampled], conclude)


def _by_assumption(findings: Mapping[str, Finding]) -> dict[str, Finding]:
    """In the same order. Correlation in time and by group make one, with the graver verdict."""
    merged: dict[str, Finding] = {}
    for suspicion, finding in findings.items():
        key = _ASSUMPTION_OF.get(suspicion, suspicion)
        if cause := finding.follows_from:
            cause = _ASSUMPTION_OF.get(cause, cause)
            text = Message(
                "Its tests reject, but no longer do once this is mended: {name}.", name=NAMES[cause]
            )
            finding = finding._replace(
                said=[] if cause == key else [text], follows_from=None if cause == key else cause
            )
        merged[key] = _together(merged[key], finding) if key in merged else finding
    return merged


def _together(one: Finding, other: Finding) -> Finding:
    def gravity(finding: Finding) -> int:
        is_own_echo = finding.verdict == "follows" and not finding.follows_from
        return len(VERDICTS) if is_own_echo else get_args(Verdict).index(finding.verdict)

    graver, lesser = sorted((one, other), key=gravity)
    remedies = (
        graver.remedies if graver.verdict == "matters" else [*graver.remedies, *lesser.remedies]
    )
    return graver._replace(
        said=[*graver.said, *(text for text in lesser.said if text not in graver.said)],
        tests=sorted([*one.tests, *other.tests], key=lambda test: test.test == "groups"),
        sizes={**lesser.sizes, **graver.sizes},
        remedies=remedies,
    )


def verdict_title(assumption: str, finding: Finding) -> Message:
    title = ASSUMPTIONS[assumption]
    return Message("{title}: {verdict}", title=title, verdict=VERDICTS[finding.verdict])


def _finding_dict(finding: Finding) -> dict[str, Any]:
    sizes = {k: v.to_dict() if isinstance(v, BoxCox) else v for k, v in finding.sizes.items()}
    return {
        "verdict": finding.verdict,
        "sizes": strict(sizes),
        "notes": list(map(str, finding.said)),
        "remedies": [advice.to_dict() for advice in finding.remedies],
        "follows_from": finding.follows_from,
    }
