"""The test of restrictions, under the fit's own covariance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from esquadro.document import Cell, Document, Note, Number, PValue, Table, headers
from esquadro.document.tables import rows_of, table_of
from esquadro.errors import EsquadroError
from esquadro.hypotheses.restrictions import Restriction, restrictions
from esquadro.inference.covariances import CLASSICAL
from esquadro.inference.evidence import Evidence, evidence_table
from esquadro.message import Message, quoted
from esquadro.models.describe import heading, interval_headers
from esquadro.models.model import Model, OfModel, require
from esquadro.models.support import Support
from esquadro.multilevel.describe import ABOUT_TESTS

_REDUNDANT = 1e-10
_CLEAR_DIVISOR = 4


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis(OfModel):
    fit: Model
    joint: Evidence
    restrictions: pl.DataFrame
    """A row for each: its left side less its right, with std_error, t, p_value and an interval."""
    notes: Sequence[Message]

    @property
    def table(self) -> pl.DataFrame:
        return self.restrictions

    @property
    def f(self) -> float:
        return self.joint.statistic

    @property
    def p_value(self) -> float:
        return self.joint.p_value

    def to_dict(self) -> dict[str, Any]:
        joint = self.joint.to_dict()
        return {
            "f": joint["statistic"],
            **{key: joint[key] for key in ("df", "df_denominator", "p_value")},
            "cov": self.fit.cov,
            "restrictions": rows_of(self.restrictions),
            "notes": list(map(str, self.notes)),
        }

    def document(self) -> Document:
        rows: list[list[Cell]] = [
            [
                text,
                Number(estimate),
                Number(error, 5),
                Number(t, decimals=2),
                PValue(p_value),
                Number(low, 5),
                Number(high, 5),
            ]
            for text, estimate, error, t, p_value, low, high in self.restrictions.fill_null(
                math.nan
            ).rows()
        ]
        titles = headers("Hypothesis", "Estimate", "Std. error", "t", "p-value")
        titles += interval_headers(self.fit.level)
        text = Message(
            "The covariance is {name}.",
            name=Message("classical") if self.fit.cov == CLASSICAL else self.fit.cov,
        )
        table = Table(titles, rows, caption=Message("Restrictions"))
        return [
            heading(Message("Test"), self.fit),
            table,
            evidence_table([self.joint]),
            *map(Note, self.notes),
            Note(ABOUT_TESTS.get(self.fit.cov, text)),
        ]


def test(fit: Model, hypothesis: str) -> Hypothesis:
    """Test restrictions jointly, by Wald's F: ``"A = B, 2*C + D = 1"``.

    Coefficients go by their names in the fit's table. A term alone sets all of its own to 0.
    Ratios, powers and functions such as exp() go by the delta method: ``"-x / (2 * I(x^2))"``.
    """
    fit = require(fit, Message("A test of restrictions"), Support.COMBINATIONS)
    found = restrictions(hypothesis, fit.layout, fit.estimates)
    weights = np.array([one.weights for one in found])
    combinations = fit.combinations(weights, np.array([one.value for one in found]))
    if (aliased := weights.any(axis=0) & np.isnan(fit.estimates)).any():
        name = fit.terms[int(aliased.argmax())]
        raise EsquadroError("{name} is aliased, so it has no estimate to test.", name=quoted(name))
    if not combinations.is_in_range:
        raise EsquadroError(
            "{text} is too far from the estimates to test.", text=quoted(hypothesis)
        )
    independent = _independent(found)
    covariance = combinations.covariance
    if (is_lost := covariance.is_unmeasured(combinations.directions)).any():
        raise EsquadroError(
            "{text} cannot be tested: a single cluster determines it.",
            text=quoted(found[int(is_lost.argmax())].text),
        )
    joint = combinations.joint_test(independent)
    if math.isnan(joint.statistic):
        raise EsquadroError(
            "The covariance of these restrictions is not positive definite, so they cannot be "
            "tested jointly. With clusters, test fewer restrictions than there are clusters."
        )
    figures = combinations.estimates(fit.level)._asdict()
    table = table_of({"hypothesis": [one.text for one in found], **figures})
    return Hypothesis(fit, joint, table, list(_notes(fit, found)))


def _notes(fit: Model, found: Sequence[Restriction]) -> Iterator[Message]:
    if not all(one.text.endswith(" = 0") for one in found):
        yield Message("Each estimate is of the left side minus the right side.")
    if not all(one.is_linear for one in found):
        yield Message("A function of coefficients is tested by the delta method, an approximation.")
    if len(divisors := np.array([own for one in found for own in one.divisors])):
        t = fit.combinations(divisors[:, :-1], -divisors[:, -1]).estimates(fit.level).t
        if not (smallest := np.abs(t).min()) > _CLEAR_DIVISOR:
            text = (
                "A divisor is only {t:.1f} standard errors from 0, so the ratio may lie far "
                "outside its interval."
            )
            yield Message(text, t=smallest)


test.__test__ = False  # type: ignore[attr-defined]  # Or pytest would collect it from users' files.


def _independent(found: Sequence[Restriction]) -> list[int]:
    """Those that the earlier ones do not imply."""
    kept: list[int] = []
    basis = np.zeros((0, len(found[0].weights) + 1))
    for index, (text, weights, value, _, _) in enumerate(found):
        row = np.append(weights, value) / np.abs(weights).max()
        along = basis[:, :-1] @ row[:-1]
        rest = row - along @ basis
        if (length := np.linalg.norm(rest[:-1])) > _REDUNDANT:
            kept.append(index)
            basis = np.vstack([basis, rest / length])
        elif abs(rest[-1]) > _REDUNDANT * (abs(row[-1]) + np.abs(along) @ np.abs(basis[:, -1])):
            raise EsquadroError("{text} contradicts the hypotheses before it.", text=quoted(text))
    return kept
