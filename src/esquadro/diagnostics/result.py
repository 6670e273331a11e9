"""The verdicts on the seven assumptions, as a dictionary and as a document."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from esquadro.diagnostics.boxcox import BoxCox
from esquadro.diagnostics.charts import check_charts
from esquadro.diagnostics.findings import Finding
from esquadro.diagnostics.sample import MOST_SAMPLED
from esquadro.document import Block, Document, Heading, Illustrated, Note, Table, headers
from esquadro.document.charts import Chart
from esquadro.document.tables import strict
from esquadro.errors import EsquadroError
from esquadro.inference.evidence import evidence_table
from esquadro.linear.fit import Fit, OfFit
from esquadro.message import Message
from esquadro.models.describe import heading
from esquadro.models.remedy import Notice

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
