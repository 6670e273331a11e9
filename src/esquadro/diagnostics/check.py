"""All seven assumptions, from one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from esquadro.diagnostics import linearity, serial, shape, stability, variance
from esquadro.diagnostics.auxiliary import Finding, Plan, Setting
from esquadro.diagnostics.boxcox import BoxCox
from esquadro.document import Block, Cell, Document, Heading, Illustrated, Note, Table
from esquadro.document.charts import Chart
from esquadro.document.tables import strict
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import keys_of
from esquadro.message import Message
from esquadro.regression.describe import heading
from esquadro.regression.evidence import Evidence, evidence_table
from esquadro.regression.fit import Fit, require_fit
from esquadro.regression.observations import Observations, needs_rows

_FEW_ROWS = 30
_TITLES = {
    "linear": "Linear model",
    "constant_variance": "Constant variance",
    "uncorrelated": "Uncorrelated errors",
    "constant_parameters": "Constant parameters",
    "normal": "Normal errors",
    "zero_mean": "Errors of mean zero",
    "exogenous": "Fixed regressors",
}
_VERDICTS = {
    "matters": "FAILS, by enough to matter",
    "negligible": "fails, but harmlessly",
    "no_evidence": "no evidence against it",
    "allowed_for": "allowed for by the fit",
    "untested": "no verdict",
}


@dataclass(frozen=True, eq=False, repr=False)
class Check(Illustrated):
    fit: Fit
    findings: dict[str, Finding]
    """By assumption."""
    observations: Observations | None

    @cached_property
    def tests(self) -> pl.DataFrame:
        """A row for each test; one that does not apply has nulls, and its reason."""
        return pl.DataFrame(self.to_dict()["tests"], infer_schema_length=None)

    @property
    def inputs(self) -> Sequence[Path]:
        return self.fit.inputs

    def to_dict(self) -> dict[str, Any]:
        findings = self.findings.items()
        return {
            "formula": self.fit.formula,
            "n": self.fit.n,
            "tests": [
                test.to_dict() | {"assumption": key} for key, f in findings for test in f.tests
            ],
            "assumptions": [{"assumption": key, **_finding_dict(f)} for key, f in findings],
            "notes": list(map(str, self._notes())),
        }

    def document(self) -> Document:
        rows: list[list[Cell]] = [
            [Message(_TITLES[key]), Message(_VERDICTS[finding.verdict])]
            for key, finding in self.findings.items()
        ]
        blocks: list[Block] = [heading(Message("Assumptions"), self.fit)]
        blocks += [
            Table([Message("Assumption"), Message("Verdict")], rows),
            *map(Note, self._notes()),
        ]
        for (title, verdict), finding in zip(rows, self.findings.values(), strict=True):
            blocks.append(Heading(Message("{title}: {verdict}", title=title, verdict=verdict)))
            blocks += map(Note, [*finding.said, *_reasons(finding.tests)])
            blocks += [Note(text, command=command) for text, command in finding.remedies]
            if (table := evidence_table(finding.tests)).rows:
                blocks.append(table)
        return blocks

    def charts(self) -> list[Chart]:
        from esquadro.diagnostics.charts import check_charts

        if self.observations is None:
            raise EsquadroError("The fit is perfect, so it has no residuals to plot.")
        return check_charts(
            self.fit, self.observations, self.findings["linear"].sizes.get("box_cox")
        )

    def _notes(self) -> list[Message]:
        if self.fit.df_residual >= _FEW_ROWS:
            return []
        text = (
            "With {n} rows these tests have little power, so finding nothing is weak comfort, and "
            "the chi-square ones are rough. Look at the pictures too (--plot FILE)."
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
    own = require_fit(fit).estimate.layout.design.order
    if fit.source is None:
        raise needs_rows()
    if fit.estimate.solution.perfect or fit.df_residual < 2:
        said = [Message("The fit leaves too few residuals, or only rounding, to check.")]
        return Check(fit, dict.fromkeys(_TITLES, Finding("untested", said, [], {}, [])), None)
    column = own if order is None else fit.source.finder.find(str(order))
    if column != own and fit.whitener and fit.whitener.is_serial:
        raise EsquadroError("This fit depends on the order of its rows. Give order= to the fit.")
    split = None if break_at is None else stability.break_at(break_at, column, fit.source)
    more = keys_of([split.condition]) if split and split.condition else ()
    observations = fit.observations(more).in_order(column)
    is_ordered = bool(column) or fit.options.ar1 or fit.options.kind.name == "hac"
    setting = Setting(fit, is_ordered, None if column == own else column)
    plans: list[Plan] = [
        *(linearity.plan(setting), variance.plan(setting), serial.plan(setting)),
        stability.plan(setting, split),
        *(shape.normality(setting), shape.zero_mean(setting), shape.exogeneity(setting)),
    ]
    found = observations.gather({name: s for plan in plans for name, s in plan.summaries.items()})
    findings = dict(zip(_TITLES, (plan.conclude(found) for plan in plans), strict=True))
    return Check(fit, findings, observations)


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


def _reasons(tests: Sequence[Evidence]) -> list[Message]:
    absent = (test for test in tests if test.reason)
    return [Message("{test}: not tested. {reason}", test=t.title, reason=t.reason) for t in absent]
