"""The analysis of variance by term, and the comparison of nested fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import (
    Cell,
    Document,
    Heading,
    Note,
    Number,
    PValue,
    Result,
    Table,
    finite,
    headers,
)
from esquadro.document.tables import rows_of, strict, table_of
from esquadro.errors import EsquadroError
from esquadro.hypotheses.terms import term_directions
from esquadro.hypotheses.wald import joint_test, require_errors
from esquadro.message import Message
from esquadro.regression import inference
from esquadro.regression.describe import heading
from esquadro.regression.evidence import Evidence, chi_square_test, evidence_table, f_test
from esquadro.regression.fit import Fit, OfFit, require_fit

_MEANINGS = {
    1: Message("Type I: each term after those typed before it."),
    2: Message("Type II: each term after all those that do not contain it."),
    3: Message(
        "Type III: each term after all the others, with every level of a factor counting alike."
    ),
}
_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


@dataclass(frozen=True, eq=False, repr=False)
class TermAnova(OfFit):
    fit: Fit
    type: int
    terms: pl.DataFrame
    """A row for each term: df, ss, ms, f, p_value and partial_eta2."""

    @property
    def table(self) -> pl.DataFrame:
        return self.terms

    def to_dict(self) -> dict[str, Any]:
        whole = self.fit.anova
        residual = {"df": whole.df_residual, "ss": whole.ss_residual, "ms": whole.ms_residual}
        figures = {"type": self.type, "terms": rows_of(self.terms), "residual": strict(residual)}
        return {"formula": self.fit.formula, "n": self.fit.n, **figures}

    def document(self) -> Document:
        whole, rows = self.fit.anova, list[list[Cell]]()
        for term, df, *figures in self.terms.rows():
            ss, ms, f, p_value, eta = (math.nan if value is None else value for value in figures)
            tests: list[Cell] = [Number(f, decimals=2), PValue(p_value), Number(eta, decimals=4)]
            cells: list[Cell] = [Number(ss, 8), Number(ms, 8), *tests]
            rows.append([term, df, *(cells if df else [Message("aliased"), *[None] * 4])])
        sums = [Number(whole.ss_residual, 8), Number(whole.ms_residual, 8)]
        rows.append([Message("Residual"), whole.df_residual, *sums, None, None, None])
        titles = headers(
            "Term", "df", "Sum of squares", "Mean square", "F", "p-value", "Partial η²"
        )
        notes = [_MEANINGS[self.type]]
        if self.fit.errors:
            notes += [
                Message("F is Wald's, so it is no ratio of mean squares."),
                *self.fit.errors.notes,
            ]
        table = Table(titles, rows)
        return [heading(Message("Analysis of variance"), self.fit), table, *map(Note, notes)]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    smaller: Fit
    larger: Fit
    f: Evidence
    likelihood_ratio: Evidence

    @property
    def inputs(self) -> Sequence[Path]:
        return [*self.smaller.inputs, *self.larger.inputs]

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.to_dict()["tests"])

    def to_dict(self) -> dict[str, Any]:
        figures = ("rss", "sigma2_ml", "log_likelihood", "aic", "bic")
        models = [
            {"formula": fit.formula, "df_residual": fit.df_residual}
            | {name: finite(getattr(fit, name)) for name in figures}
            for fit in (self.smaller, self.larger)
        ]
        return {
            "n": self.larger.n,
            "models": models,
            "tests": [self.f.to_dict(), self.likelihood_ratio.to_dict()],
        }

    def document(self) -> Document:
        rows: list[list[Cell]] = [
            [fit.formula, fit.df_residual, Number(fit.rss, 8), *_criteria(fit)]
            for fit in (self.smaller, self.larger)
        ]
        titles = headers("Model", "Residual df", "RSS", "Log-likelihood", "AIC", "BIC")
        note = Message(
            "Both are on the same {n:,} rows. A small p-value favours the larger.", n=self.larger.n
        )
        tests = evidence_table([self.f, self.likelihood_ratio])
        return [Heading(Message("Nested models")), Table(titles, rows), tests, Note(note)]


def _criteria(fit: Fit) -> list[Number]:
    return [Number(value, decimals=3) for value in (fit.log_likelihood, fit.aic, fit.bic)]


@overload
def anova(fit: Fit, *, type: int | str = 2) -> TermAnova: ...
@overload
def anova(fit: Fit, other: Fit) -> Comparison: ...
def anova(fit: Fit, other: Fit | None = None, *, type: int | str = 2) -> TermAnova | Comparison:
    """Each term's sum of squares, of type 1, 2 or 3; or the comparison of two nested fits."""
    require_fit(fit).least_squares_only(Message("The analysis of variance"))
    if other is not None:
        return _compared(*sorted((fit, require_fit(other)), key=lambda one: one.rank))
    if (kind := _TYPES.get(str(type).upper())) is None:
        raise EsquadroError("The type of the sums of squares is 1, 2 or 3, not {type}.", type=type)
    solution, labels = fit.estimate.solution, fit.estimate.layout.design.term_labels
    target, residual = (
        fit.estimate.factor()[:-1, -1][~solution.aliased],
        solution.residual_norms[-1],
    )
    counts, figures = [], []
    for directions in term_directions(fit.estimate, kind):
        along = target @ directions
        test, length = joint_test(fit, directions, along), float(np.linalg.norm(along))
        ss = inference.in_response_units(solution, length, 2)
        share = (length / (math.hypot(length, residual) or math.nan)) ** 2
        tested = (math.nan,) * 2 if solution.perfect else (test.statistic, test.p_value)
        counts.append(len(along))
        figures.append((ss, ss / len(along), *tested, share) if len(along) else (math.nan,) * 5)
    names = ("ss", "ms", "f", "p_value", "partial_eta2")
    columns = dict(zip(names, np.array(figures).reshape(-1, 5).T, strict=True))
    return TermAnova(fit, kind, table_of({"term": labels, "df": counts, **columns}))


def _compared(smaller: Fit, larger: Fit) -> Comparison:
    unsuited = (
        fit.errors or fit.estimator not in ("ols", "wls", "gls") for fit in (smaller, larger)
    )
    if any(unsuited) or bool(smaller.whitener) != bool(larger.whitener):
        raise EsquadroError("Such fits do not compare by RSS. Test the extra terms with --test.")
    require_errors(larger)
    _require_nested(smaller, larger)
    small, large = (fit.estimate.solution for fit in (smaller, larger))
    unit = int(small.exponents[-1] - large.exponents[-1])
    growth = max(math.ldexp(small.residual_norms[-1] / large.residual_norms[-1], unit) ** 2 - 1, 0)
    df = larger.rank - smaller.rank
    f = f_test("f", growth * larger.df_residual / df, df, larger.df_residual)
    return Comparison(
        smaller, larger, f, chi_square_test("likelihood_ratio", larger.n * math.log1p(growth), df)
    )


def _require_nested(smaller: Fit, larger: Fit) -> None:
    designs = [fit.estimate.layout.design for fit in (smaller, larger)]
    if designs[0].response != designs[1].response:
        raise EsquadroError("The two fits have different responses, so they do not compare.")
    logs = [fit.estimate.tally.log_weights for fit in (smaller, larger)]
    alike = math.isclose(logs[0], logs[1], rel_tol=1e-9, abs_tol=1e-9)
    if designs[0].offset == designs[1].offset:
        one, other = map(_mean_and_deviation, (smaller, larger))
        alike &= bool(np.abs(one - other).max() <= 1e-9 * np.abs(one).max())
    if smaller.n != larger.n or not alike:
        raise EsquadroError(
            "The two fits are not on the same rows and weights ({one:,} and {other:,} rows). Leave "
            "out the gaps of both with where=, or use the command's --against.",
            one=smaller.n,
            other=larger.n,
        )
    within = (
        set(designs[0].parts) <= set(designs[1].parts) and designs[0].offset == designs[1].offset
    )
    within &= larger.estimate.has_constant or not designs[0].intercept
    within &= set(designs[0].absorbed) <= set(designs[1].absorbed)
    if smaller.rank == larger.rank or not (within or _nested_on_rows(smaller, larger)):
        raise EsquadroError(
            "Neither model is a special case of the other. Compare their AIC instead."
        )


def _mean_and_deviation(fit: Fit) -> Floats:
    """Of the target, whatever the model."""
    solution = fit.estimate.solution
    deviation = math.hypot(solution.spreads[-1], fit.absorbed_norm) / solution.root_mass
    return np.array([fit.estimate.means()[-1], math.ldexp(deviation, int(solution.exponents[-1]))])


def _nested_on_rows(smaller: Fit, larger: Fit) -> bool:
    """As x is within C(x): then the two fits' difference is what the larger adds."""

    def residuals(fit: Fit) -> Floats:
        found = fit.observations().map(
            lambda chunks: [c.counted(np.ones(1)) ** 0.5 * c.residual for c in chunks]
        )
        whole = np.concatenate([part for parts in found for part in parts])
        scaled: Floats = np.ldexp(whole, int(fit.estimate.solution.exponents[-1])) / larger.sigma
        return scaled

    if not (smaller.source and larger.source):
        return False
    small, large = residuals(smaller), residuals(larger)
    bound = 1e-9 * np.linalg.norm(small) * np.linalg.norm(large)
    return len(small) == len(large) and bool(abs((small - large) @ large) <= bound)
