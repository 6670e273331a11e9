"""The analysis of variance of a mixed model, and the comparison of two by their likelihoods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import (
    Block,
    Cell,
    Document,
    Heading,
    Note,
    Number,
    PValue,
    Result,
    Table,
    headers,
)
from esquadro.document.tables import rows_of
from esquadro.errors import EsquadroError
from esquadro.formula.design import RandomTerm
from esquadro.hypotheses.nesting import is_nested, require_same_rows
from esquadro.hypotheses.terms import about_type, term_directions
from esquadro.inference.criteria import penalised
from esquadro.inference.evidence import Evidence, evidence_table
from esquadro.linear.estimation import Estimation
from esquadro.linear.estimators import LEAST_SQUARES, RandomEffects
from esquadro.linear.fit import Fit
from esquadro.linear.notices import notices_of_terms
from esquadro.message import Message
from esquadro.models.describe import heading, term_cell
from esquadro.models.model import OfModel
from esquadro.multilevel.describe import ABOUT_TESTS, random_warnings
from esquadro.multilevel.estimation import log_likelihood
from esquadro.multilevel.ratios import random_tests, ratio_test
from esquadro.multilevel.result import Mixed
from esquadro.solving.projection import Projection

_BOUNDARY = Message("A variance cannot be under 0, and the p-values of variances allow for that.")


@dataclass(frozen=True, eq=False, repr=False)
class MixedAnova(OfModel):
    fit: Mixed
    type: int
    terms: pl.DataFrame
    """A row for each fixed term: df, ss, ms, f, p_value, df_denominator and ms_error."""
    random: pl.DataFrame
    """A row for each random effect: its likelihood-ratio test. A loaded model has none."""
    by_degree: bool

    @property
    def table(self) -> pl.DataFrame:
        return self.terms

    def to_dict(self) -> dict[str, Any]:
        tables = {"terms": rows_of(self.terms), "random": rows_of(self.random)}
        return {"formula": self.fit.formula, "n": self.fit.n, "type": self.type, **tables}

    def document(self) -> Document:
        rows: list[list[Cell]] = []
        for row in self.terms.with_columns(pl.col(pl.Float64).fill_null(math.nan)).to_dicts():
            errors: list[Cell] = [
                Number(row["df_denominator"], decimals=1),
                Number(row["ms_error"], 7),
            ]
            tests: list[Cell] = [Number(row["f"], decimals=2), PValue(row["p_value"])]
            cells: list[Cell] = [Number(row["ms"], 7), *errors, *tests]
            rows.append(
                [
                    row["term"],
                    row["df"],
                    *(cells if row["df"] else [Message("aliased"), *[None] * 4]),
                ]
            )
        titles = headers("Term", "df", "Mean square", "Error df", "Error MS", "F", "p-value")
        blocks: list[Block] = [heading(Message("Analysis of variance"), self.fit)]
        blocks += [Table(titles, rows, caption=Message("Tests of the fixed terms"))] if rows else []
        text = (
            "Each term has its own error. In a balanced design with no variance at 0 these are the "
            "classical ones; otherwise they are what F implies."
        )
        notes = [
            *about_type(self.fit.design, self.type, self.by_degree),
            Message(text),
            ABOUT_TESTS[self.fit.method.df],
        ]
        if self.random.height:
            rows = [
                [group, term_cell(term), Number(statistic, decimals=3), df, PValue(p_value)]
                for group, term, statistic, df, p_value in self.random.rows()
            ]
            titles = headers("Group", "Effect", "Likelihood ratio", "df", "p-value")
            blocks.append(Table(titles, rows, caption=Message("Tests of the random effects")))
            notes.append(_BOUNDARY)
        blocks += (notice.advice.note for notice in notices_of_terms(self.fit.linear))
        return [*blocks, *map(Note, (*notes, *random_warnings(self.fit)))]


def mixed_anova(model: Mixed, kind: int, by_degree: bool) -> MixedAnova:
    projection = model.linear.projection
    target = np.ascontiguousarray(projection.coordinates()[:, -1])
    rows = []
    for index, directions in enumerate(term_directions(projection, kind, by_degree)):
        along = target @ directions
        label = model.design.term_labels[index]
        if not len(along):
            rows.append((label, 0, *[math.nan] * 6))
            continue
        as_asked = _as_lmer_test_asks(projection, index, kind, directions)
        test = model.linear.basis_covariance.joint_test(directions, along, as_asked)
        ss = projection.units.length(float(np.linalg.norm(along)), 2)
        ms = ss / len(along)
        error = ms / test.statistic if test.statistic > 1e-20 else math.nan
        rows.append(
            (label, len(along), ss, ms, test.statistic, test.p_value, test.df_denominator, error)
        )
    figures = dict.fromkeys(("ss", "ms", "f", "p_value", "df_denominator", "ms_error"), pl.Float64)
    terms = pl.DataFrame(
        rows, {"term": pl.String, "df": pl.Int64, **figures}, orient="row"
    ).fill_nan(None)
    tests = [
        (group, term, test.statistic, test.df, test.p_value)
        for group, term, test in random_tests(model)
    ]
    random = pl.DataFrame(tests, ["group", "term", "statistic", "df", "p_value"], orient="row")
    return MixedAnova(model, kind, terms, random, by_degree)


def _as_lmer_test_asks(projection: Projection, index: int, kind: int, directions: Floats) -> Floats:
    """Each hypothesis is of one of the term's own coefficients; or, in sequence, begins with it."""
    design = projection.design
    own = [
        j
        for j, column in enumerate(projection.layout.columns)
        if column.term == index and projection.kept[j]
    ]
    if len(own) != directions.shape[1]:
        return directions.T
    weights = projection.units.columns(
        directions.T @ projection.coordinates()[:, own], np.array(own)
    )
    is_contained = any(set(design.terms[index]) < set(other) for other in design.terms)
    if kind == 1 or (kind == 2 and is_contained):
        rotation, triangle = np.linalg.qr(weights)
        as_asked: Floats = rotation.T @ directions.T / triangle.diagonal()[:, None]
    else:
        as_asked = np.asarray(np.linalg.solve(weights, directions.T), np.float64)
    scaled: Floats = as_asked / np.abs(as_asked).max()
    return scaled


class Compared(NamedTuple):
    formula: str
    parameters: int
    log_likelihood: float
    aic: float
    bic: float


@dataclass(frozen=True, eq=False, repr=False)
class MixedComparison(Result):
    models: Sequence[Compared]
    """The smaller first."""
    likelihood_ratio: Evidence
    f: Evidence | None
    """Where the larger only adds fixed terms."""
    n: int
    method: str
    notes: Sequence[Message]
    files: Sequence[Path]

    @property
    def inputs(self) -> Sequence[Path]:
        return self.files

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame([test.to_dict() for test in self._tests()])

    def _tests(self) -> list[Evidence]:
        return [self.likelihood_ratio, *([self.f] if self.f else [])]

    def to_dict(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "method": self.method,
            "models": [one._asdict() for one in self.models],
            "tests": [test.to_dict() for test in self._tests()],
            "notes": list(map(str, self.notes)),
        }

    def document(self) -> Document:
        rows: list[list[Cell]] = [
            [formula, parameters, *(Number(value, decimals=3) for value in figures)]
            for formula, parameters, *figures in self.models
        ]
        table = Table(headers("Model", "Parameters", "Log-likelihood", "AIC", "BIC"), rows)
        tests = evidence_table(self._tests())
        return [Heading(Message("Nested models")), table, tests, *map(Note, self.notes)]


def compared_by_likelihood(one: Mixed | Fit, other: Mixed | Fit) -> MixedComparison:
    smaller, larger = sorted((one, other), key=_parameters)
    small, large = (own.linear if isinstance(own, Mixed) else own for own in (smaller, larger))
    if any(
        isinstance(own, Fit) and (own.method != LEAST_SQUARES or own.robust or own.design.absorbed)
        for own in (one, other)
    ):
        raise EsquadroError(
            "A mixed model compares only with another, or with plain least squares."
        )
    require_same_rows(small, large)
    df = _parameters(larger) - _parameters(smaller)
    is_within = all(
        any(_is_within(term, wider) for wider in large.design.random)
        for term in small.design.random
    )
    if not (df and is_within and is_nested(_plain(smaller), _plain(larger))):
        raise EsquadroError(
            "Neither model is a special case of the other. Compare their AIC instead, with "
            "{option.ml} if their fixed terms differ."
        )
    have_same_terms = (
        set(small.design.parts) == set(large.design.parts) and small.terms[:1] == large.terms[:1]
    )
    ml = not have_same_terms or any(
        isinstance(own, Mixed) and own.method.ml for own in (one, other)
    )
    models = [_compared(own, ml) for own in (smaller, larger)]
    added = _effects(large) - _effects(small)
    test = ratio_test(
        models[0].log_likelihood, models[1].log_likelihood, df, is_on_boundary=added > 0
    )
    notes = [
        Message("Both are on the same {n:,} rows. A small p-value favours the larger.", n=large.n)
    ]
    f = _added_terms_test(small, large) if df == large.rank - small.rank else None
    if f:
        text = (
            "The likelihoods are by ML. With few groups their ratio's p-value is too small: prefer "
            "F, the larger model's test of the terms that it adds."
        )
        notes += [Message(text), ABOUT_TESTS[large.cov]]
    elif not have_same_terms:
        text = (
            "Their fixed terms differ, so both were fitted by ML. With few groups this p-value is "
            "too small: prefer the F of {option.test}."
        )
        notes.append(Message(text))
    notes += [_BOUNDARY] if added else []
    notes += (
        [Message("With several variances added, it errs on the large side.")] if added > 1 else []
    )
    return MixedComparison(
        models, test, f, large.n, "ml" if ml else "reml", notes, [*one.inputs, *other.inputs]
    )


def _plain(model: Mixed | Fit) -> Fit:
    """Least squares on its fixed terms, as far as it is known."""
    if isinstance(model, Fit):
        return model
    if model.problem is None:
        return model.linear
    return Fit(model.request, Estimation(model.problem.plain), model.source)


def _added_terms_test(small: Fit, large: Fit) -> Evidence | None:
    """The larger's F, if it has all the smaller's coefficients."""
    if not set(small.terms) < set(large.terms):
        return None
    coordinates = large.projection.coordinates()
    shared = [large.terms.index(name) for name in compress(small.terms, small.projection.kept)]
    directions = np.linalg.qr(coordinates[:, shared], "complete")[0][:, len(shared) :]
    return large.basis_covariance.joint_test(directions, coordinates[:, -1] @ directions)


def _parameters(model: Mixed | Fit) -> int:
    return model.n_parameters if isinstance(model, Mixed) else model.rank + 1


def _effects(fit: Fit) -> int:
    return sum(len(term.labels) for term in fit.design.random)


def _is_within(term: RandomTerm, wider: RandomTerm) -> bool:
    has_all = set(term.slopes) <= set(wider.slopes) and term.has_intercept <= wider.has_intercept
    return has_all and set(term.group) == set(wider.group)


def _compared(model: Mixed | Fit, ml: bool) -> Compared:
    if isinstance(model, Fit):
        value = log_likelihood(model.projection, 0.0, is_restricted=not ml)
    else:
        value = (model.refitted(RandomEffects(ml=True)) if ml else model).log_likelihood
    count = _parameters(model)
    return Compared(model.formula, count, value, *penalised(value, model.n, count))
