"""All seven assumptions, from one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from esquadro.diagnostics import boxcox, linearity, serial, shape, stability, variance
from esquadro.diagnostics.auxiliary import Finding, Setting
from esquadro.diagnostics.boxcox import BoxCox
from esquadro.diagnostics.charts import check_charts
from esquadro.document import Block, Document, Heading, Illustrated, Note, Table, headers
from esquadro.document.charts import Chart
from esquadro.document.tables import strict
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import keys_of
from esquadro.inference.evidence import evidence_table
from esquadro.linear.fit import Fit, OfFit, require_fit
from esquadro.message import Message
from esquadro.models.describe import heading
from esquadro.models.support import Support
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Plan, planned, settled

_FEW_ROWS = 30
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
VERDICTS = {
    "matters": Message("FAILS, by enough to matter"),
    "negligible": Message("fails, but harmlessly"),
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

    _PLUMBING = (*OfFit._PLUMBING, "findings", "notes", "verdict_table")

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
        }

    def document(self) -> Document:
        blocks: list[Block] = [heading(Message("Assumptions"), self.fit), self.verdict_table()]
        blocks += map(Note, self.notes())
        for key, finding in self.findings.items():
            blocks.append(Heading(verdict_title(key, finding)))
            blocks += map(Note, [*finding.said, *finding.reasons()])
            blocks += [advice.note for advice in finding.remedies]
            if (table := evidence_table(finding.tests)).rows:
                blocks.append(replace(table, caption=ASSUMPTIONS[key]))
        return blocks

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

    def notes(self) -> list[Message]:
        if self.fit.df_residual >= _FEW_ROWS:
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
    observations, plan = check_plan(
        require_fit(fit, Message("The check of assumptions")), order, break_at
    )
    return observations.carry_out(plan)


def check_plan(
    fit: Fit, order: str | None, break_at: object, more: Sequence[str] = ()
) -> tuple[Observations, Plan[Check]]:
    source = fit.rows()
    if not fit.projection.has_residuals:
        findings = dict.fromkeys(ASSUMPTIONS, Finding("untested", [NO_RESIDUALS], [], {}, []))
        return fit.observations(), settled(Check(fit, findings, None))
    own = fit.design.order
    column = own if order is None else source.finder.find(str(order))
    if column != own and not fit.supports(Support.INDEPENDENT_ROWS):
        raise EsquadroError(
            "This fit depends on the order of its rows. Give {option.order} to the fit."
        )
    split = None if break_at is None else stability.break_at(break_at, column, source)
    inputs = keys_of([split.condition]) if split and split.condition else ()
    observations = fit.observations(*inputs, *more).in_order(column)
    is_serial = fit.method.follows_order or fit.request.covariance_kind.name == "hac"
    setting = Setting(fit, bool(column) or is_serial, None if column == own else column)
    box_cox = boxcox.plan(setting)
    plan = planned(
        {
            "linear": linearity.plan(setting, box_cox),
            "constant_variance": variance.plan(setting),
            "uncorrelated": serial.plan(setting),
            "constant_parameters": stability.plan(setting, split),
            "normal": shape.normality(setting, box_cox),
            "zero_mean": shape.zero_mean(setting),
            "exogenous": shape.exogeneity(setting),
        }
    )
    return observations, Plan([plan], lambda found: Check(fit, found[plan], column))


def verdict_title(assumption: str, finding: Finding) -> Message:
    title = ASSUMPTIONS[assumption]
    return Message("{title}: {verdict}", title=title, verdict=VERDICTS[finding.verdict])


def _finding_dict(finding: Finding) -> dict[str, Any]:
    sizes = {k: v.to_dict() if isinstance(v, BoxCox) else v for k, v in finding.sizes.items()}
    return {
        "verdict": finding.verdict,
        "sizes": strict(sizes),
        "notes": list(map(str, finding.said)),
        "remedies": [
            {"advice": str(text), "command": remedy and remedy.command.text}
            for text, remedy in finding.remedies
        ],
    }
