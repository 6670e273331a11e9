"""All seven assumptions, from one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from esquadro.diagnostics import linearity, serial, shape, stability, variance
from esquadro.diagnostics.auxiliary import Finding, Setting
from esquadro.diagnostics.boxcox import BoxCox
from esquadro.document import Block, Document, Heading, Illustrated, Note, Table, headers
from esquadro.document.charts import Chart
from esquadro.document.tables import strict
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import keys_of
from esquadro.message import Message
from esquadro.regression.describe import heading
from esquadro.regression.evidence import evidence_table
from esquadro.regression.fit import Fit, OfFit, require_fit
from esquadro.regression.observations import Observations, Plan, needs_rows, planned

_FEW_ROWS = 30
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
    observations: Observations | None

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
            title = Message(
                "{title}: {verdict}", title=ASSUMPTIONS[key], verdict=VERDICTS[finding.verdict]
            )
            blocks += [Heading(title), *map(Note, [*finding.said, *finding.reasons()])]
            blocks += [Note(text, command=command) for text, command in finding.remedies]
            if (table := evidence_table(finding.tests)).rows:
                blocks.append(replace(table, caption=ASSUMPTIONS[key]))
        return blocks

    def verdict_table(self) -> Table:
        rows = [[ASSUMPTIONS[key], VERDICTS[found.verdict]] for key, found in self.findings.items()]
        return Table(
            headers("Assumption", "Verdict"), rows, caption=Message("The seven assumptions")
        )

    def charts(self) -> list[Chart]:
        from esquadro.diagnostics.charts import check_charts

        if self.observations is None:
            raise EsquadroError("The fit leaves too few residuals, or only rounding, to check.")
        return check_charts(
            self.fit, self.observations, self.findings["linear"].sizes.get("box_cox")
        )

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
    observations, plan = check_plan(require_fit(fit), order, break_at)
    return observations.carry_out(plan)


def check_plan(
    fit: Fit, order: str | None, break_at: object, more: Sequence[str] = ()
) -> tuple[Observations, Plan[Check]]:
    if fit.source is None:
        raise needs_rows()
    if fit.estimate.solution.perfect or fit.df_residual < 2:
        said = [Message("The fit leaves too few residuals, or only rounding, to check.")]
        findings = dict.fromkeys(ASSUMPTIONS, Finding("untested", said, [], {}, []))
        return fit.observations(), Plan({}, lambda _: Check(fit, findings, None))
    own = fit.estimate.layout.design.order
    column = own if order is None else fit.source.finder.find(str(order))
    if column != own and fit.is_serial:
        raise EsquadroError("This fit depends on the order of its rows. Give order= to the fit.")
    split = None if break_at is None else stability.break_at(break_at, column, fit.source)
    inputs = keys_of([split.condition]) if split and split.condition else ()
    observations = fit.observations([*inputs, *more]).in_order(column)
    is_ordered = bool(column) or fit.options.ar1 or fit.options.kind.name == "hac"
    setting = Setting(fit, is_ordered, None if column == own else column)
    plans = [
        *(linearity.plan(setting), variance.plan(setting), serial.plan(setting)),
        stability.plan(setting, split),
        *(shape.normality(setting), shape.zero_mean(setting), shape.exogeneity(setting)),
    ]
    summaries, conclude = planned(dict(zip(ASSUMPTIONS, plans, strict=True)))
    return observations, Plan(summaries, lambda found: Check(fit, conclude(found), observations))


def _finding_dict(finding: Finding) -> dict[str, Any]:
    sizes = {k: v.to_dict() if isinstance(v, BoxCox) else v for k, v in finding.sizes.items()}
    return {
        "verdict": finding.verdict,
        "sizes": strict(sizes),
        "notes": list(map(str, finding.said)),
        "remedies": [
            {"advice": str(text), "command": run and run.text} for text, run in finding.remedies
        ],
    }
