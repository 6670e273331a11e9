"""The analysis of variance by term, and the comparison of nested fits."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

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
from esquadro.document.several import Composite
from esquadro.document.tables import rows_of, strict, table_of
from esquadro.errors import EsquadroError
from esquadro.hypotheses.mixed import MixedAnova, compared_by_likelihood, mixed_anova
from esquadro.hypotheses.nesting import require_nested
from esquadro.hypotheses.terms import about_type, term_directions
from esquadro.inference.evidence import Evidence, chi_square_test, evidence_table, f_test
from esquadro.linear.fit import Fit, OfFit, require_fit
from esquadro.message import Message
from esquadro.models.describe import heading
from esquadro.models.model import Model
from esquadro.models.support import Support
from esquadro.multilevel.result import Mixed

_ANOVA = Message("The analysis of variance")
_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


@dataclass(frozen=True, eq=False, repr=False)
class TermAnova(OfFit):
    fit: Fit
    type: int
    terms: pl.DataFrame
    """A row for each term: df, ss, ms, f, p_value and partial_eta2."""
    by_degree: bool

    @property
    def table(self) -> pl.DataFrame:
        return self.terms

    def to_dict(self) -> dict[str, Any]:
        whole = self.fit.anova
        residual = {"df": whole.df_residual, "ss": whole.ss_residual, "ms": whole.ms_residual}
        figures = {"type": self.type, "terms": rows_of(self.terms), "residual": strict(residual)}
        return {"formula": self.fit.formula, "n": self.fit.n, **figures}

    def document(self) -> Document:
        whole = self.fit.anova
        rows = list[list[Cell]]()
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
        notes = about_type(self.fit.design, self.type, self.by_degree)
        if self.fit.robust:
            notes += [
                Message("F is Wald's, so it is no ratio of mean squares."),
                *self.fit.robust.notes,
                *self.fit.robust.warnings,
            ]
        table = Table(titles, rows, caption=Message("Analysis of variance, by term"))
        return [heading(Message("Analysis of variance"), self.fit), table, *map(Note, notes)]


@dataclass(frozen=True, eq=False, repr=False)
class NestedModels(Composite):
    smaller: Fit
    larger: Fit
    f: Evidence
    likelihood_ratio: Evidence

    def parts(self) -> list[Fit]:
        return [self.smaller, self.larger]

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
def anova(fit: Mixed, *, type: int | str = 2) -> MixedAnova: ...
@overload
def anova(fit: Fit, other: Fit) -> NestedModels: ...
@overload
def anova(fit: Model, other: Model | None = None, *, type: int | str = 2) -> Result: ...
def anova(fit: Model, other: Model | None = None, *, type: int | str = 2) -> Result:
    """Each term's test, of type 1, 2 or 3; or the comparison of two nested models."""
    one, *others = (
        model if isinstance(model, Mixed) else require_fit(model, _ANOVA, Support.LEAST_SQUARES)
        for model in ([fit] if other is None else [fit, other])
    )
    if others:
        (two,) = others
        if isinstance(one, Mixed) or isinstance(two, Mixed):
            return compared_by_likelihood(one, two)
        return _compared(*sorted((one, two), key=lambda own: own.rank))
    if (kind := _TYPES.get(str(type).upper())) is None:
        raise EsquadroError("The type of the sums of squares is 1, 2 or 3, not {type}.", type=type)
    return by_term(one, kind, by_degree=False)


def by_term(model: Fit | Mixed, kind: int, by_degree: bool) -> TermAnova | MixedAnova:
    """`by_degree`, type 2 does not adjust a power for higher ones."""
    if isinstance(model, Mixed):
        return mixed_anova(model, kind, by_degree)
    return _of_fit(model, kind, by_degree)


def _of_fit(fit: Fit, kind: int, by_degree: bool) -> TermAnova:
    projection = fit.projection
    target = np.ascontiguousarray(projection.coordinates()[:, -1])
    rows = [_term_row(fit, target, own) for own in term_directions(projection, kind, by_degree)]
    figures = np.array(rows, np.float64).reshape(-1, len(_TermRow._fields)).T
    columns = dict(zip(_TermRow._fields, figures, strict=True)) | {"df": [row.df for row in rows]}
    return TermAnova(fit, kind, table_of({"term": fit.design.term_labels, **columns}), by_degree)


class _TermRow(NamedTuple):
    df: int
    ss: float = math.nan
    ms: float = math.nan
    f: float = math.nan
    p_value: float = math.nan
    partial_eta2: float = math.nan


def _term_row(fit: Fit, target: Floats, directions: Floats) -> _TermRow:
    projection = fit.projection
    along = target @ directions
    if not (df := len(along)):
        return _TermRow(df)
    length = float(np.linalg.norm(along))
    ss = projection.units.length(length, 2)
    share = (length / (math.hypot(length, projection.residual_norm) or math.nan)) ** 2
    test = (
        Evidence("f")
        if projection.is_perfect
        else fit.basis_covariance.joint_test(directions, along)
    )
    return _TermRow(df, ss, ss / df, test.statistic, test.p_value, share)


def _compared(smaller: Fit, larger: Fit) -> NestedModels:
    methods = {smaller.method.name, larger.method.name}
    if methods not in ({"ols"}, {"gls"}) or smaller.robust or larger.robust:
        raise EsquadroError(
            "Such fits do not compare by RSS. Test the extra terms with {option.test}."
        )
    larger.require_error_variance()
    require_nested(smaller, larger)
    small = smaller.projection
    large = larger.projection
    ratio = small.units.ratio(small.residual_norm / large.residual_norm, large.units)
    growth = max(ratio**2 - 1, 0)
    df = larger.rank - smaller.rank
    f = f_test("f", growth * larger.df_residual / df, df, larger.df_residual)
    likelihood_ratio = chi_square_test("likelihood_ratio", larger.n * math.log1p(growth), df)
    return NestedModels(smaller, larger, f, likelihood_ratio)
