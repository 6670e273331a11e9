"""The test of linear restrictions, under the fit's own covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Cell, Document, Note, Number, PValue, Table, headers
from esquadro.document.tables import rows_of, table_of
from esquadro.errors import EsquadroError
from esquadro.hypotheses.restrictions import Restriction, restrictions
from esquadro.message import Message, quoted
from esquadro.regression import inference
from esquadro.regression.describe import heading
from esquadro.regression.evidence import Evidence, evidence_table, f_test
from esquadro.regression.fit import Fit, OfFit, require_fit
from esquadro.regression.options import CLASSICAL

_REDUNDANT = 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis(OfFit):
    fit: Fit
    joint: Evidence
    restrictions: pl.DataFrame
    """A row for each: its left side less its right, with std_error, t, p_value and an interval."""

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
            "cov": self.fit.errors.name if self.fit.errors else CLASSICAL,
            "restrictions": rows_of(self.restrictions),
        }

    def document(self) -> Document:
        rows: list[list[Cell]] = [
            [text, Number(estimate), Number(error, 5), Number(t, decimals=2), PValue(p_value)]
            for text, estimate, error, t, p_value, *_ in self.restrictions.fill_null(
                math.nan
            ).rows()
        ]
        titles = headers("Hypothesis", "Left less right", "Std. error", "t", "p-value")
        text = Message(
            "The covariance is {name}.",
            name=Message("classical") if (name := self.to_dict()["cov"]) == CLASSICAL else name,
        )
        table = Table(titles, rows, caption=Message("Restrictions"))
        return [
            heading(Message("Test"), self.fit),
            table,
            evidence_table([self.joint]),
            Note(text),
        ]


def test(fit: Fit, hypothesis: str) -> Hypothesis:
    """Test linear restrictions jointly, by Wald's F: ``"A = B, 2*C + D = 1"``.

    Coefficients go by their names in the fit's table. A term alone sets all of its own to 0.
    """
    require_errors(require_fit(fit))
    solution, found = fit.estimate.solution, restrictions(hypothesis, fit.estimate.layout)
    weights, values = (
        np.array([one.weights for one in found]),
        np.array([one.value for one in found]),
    )
    if weights[:, solution.aliased].any():
        name = fit.terms[int((weights.any(axis=0) & solution.aliased).argmax())]
        raise EsquadroError("{name} is aliased, so it has no estimate to test.", name=quoted(name))
    independent = _independent(found)
    # Each restriction in units of its own, where nothing overflows.
    units = solution.exponents[-1] - solution.exponents[:-1]
    scales = np.where(weights != 0, units + np.frexp(weights)[1], -(10**6)).max(axis=1)
    with np.errstate(over="ignore", under="ignore"):
        weights = np.ldexp(weights, units - scales[:, None])
        gaps = weights @ -solution.relations[:-1, -1] - np.ldexp(values, -scales)
    combinations = weights @ solution.whitening()[:, ~solution.aliased]
    if not np.abs(gaps).max() < 1e100:
        raise EsquadroError(
            "{text} is too far from the estimates to test.", text=quoted(hypothesis)
        )
    directions, triangle = np.linalg.qr(combinations[independent].T)
    joint = joint_test(fit, directions, np.linalg.solve(triangle.T, gaps[independent]))
    if math.isnan(joint.statistic):
        raise EsquadroError(
            "The covariance of these restrictions is not positive definite, so they cannot be "
            "tested jointly. With clusters, test fewer restrictions than there are clusters."
        )
    errors = inference.deviations(combinations, fit.spread)
    margin = inference.critical_t(fit.level, fit.df_tests) * errors
    estimate, error, low, high = np.ldexp([gaps, errors, gaps - margin, gaps + margin], scales)
    columns = {"hypothesis": [one.text for one in found], "estimate": estimate, "std_error": error}
    columns |= {"t": gaps / errors, "p_value": inference.two_sided_p(gaps / errors, fit.df_tests)}
    return Hypothesis(fit, joint, table_of(columns | {"ci_low": low, "ci_high": high}))


test.__test__ = False  # type: ignore[attr-defined]  # Or pytest would collect it from users' files.


def require_errors(fit: Fit) -> None:
    if fit.estimate.solution.perfect or not fit.df_residual:
        raise EsquadroError("The fit is perfect, so it has no error variance to test against.")


def joint_test(fit: Fit, directions: Floats, gaps: Floats) -> Evidence:
    """That the fit, which lies `gaps` along orthonormal directions of its basis, should not."""
    statistic = inference.wald(gaps, directions.T @ fit.spread @ directions)
    return f_test("f", statistic / (len(gaps) or math.nan), len(gaps), fit.df_tests)


def _independent(found: Sequence[Restriction]) -> list[int]:
    """Those that the earlier ones do not imply."""
    kept: list[int] = []
    basis = np.zeros((0, len(found[0].weights) + 1))
    for index, (text, weights, value) in enumerate(found):
        row = np.append(weights, value) / np.abs(weights).max()
        along = basis[:, :-1] @ row[:-1]
        rest = row - along @ basis
        if (length := np.linalg.norm(rest[:-1])) > _REDUNDANT:
            kept.append(index)
            basis = np.vstack([basis, rest / length])
        elif abs(rest[-1]) > _REDUNDANT * (abs(row[-1]) + np.abs(along) @ np.abs(basis[:, -1])):
            raise EsquadroError("{text} contradicts the hypotheses before it.", text=quoted(text))
    return kept
