"""Two-stage least squares and two-step GMM, as corrections to the ordinary fit.

Q is the orthonormal basis of the model's columns, Z that of the instruments, and A = Z'Q.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.building import other_terms
from esquadro.formula.design import Design, keys_of_term
from esquadro.message import Message, listed
from esquadro.regression import sandwich
from esquadro.regression.estimate import estimate as least_squares
from esquadro.regression.evidence import Evidence, added_terms_test, chi_square_test, f_test
from esquadro.regression.inference import wald
from esquadro.regression.observations import Chunk, Observations, Plan, Summary, planned
from esquadro.regression.options import CLASSICAL, CovarianceKind, FitOptions, as_terms
from esquadro.regression.rebasing import rebased
from esquadro.regression.sandwich import Covariance
from esquadro.sources import Source

_NO_CORRELATION = 1e-7


class _Addition(NamedTuple):
    """The test of the last columns of an auxiliary regression."""

    test: Evidence
    along: Floats
    """Their coefficients."""
    rows: Callable[[Chunk], Floats]
    """That regression's orthonormal basis, and then its residual."""


def instrumented(
    plain: Observations, source: Source, options: FitOptions
) -> tuple[Observations, Covariance, list[Evidence]]:
    base, kind = plain.estimate, options.kind
    endogenous = _endogenous_terms(base.layout.design, options)
    exogenous = [t for i, t in enumerate(base.layout.design.terms) if i not in endogenous]
    excluded = [term for term in base.layout.design.instruments if term not in exogenous]
    first = least_squares(base.layout.design.with_terms([*exogenous, *excluded]), source)
    plain = replace(plain, instruments=first)
    columns = [
        c for c, gone in zip(first.layout.columns, first.solution.aliased, strict=True) if not gone
    ]
    inside = sum(column.term is None or column.term < len(exogenous) for column in columns)
    cross = plain.total(Summary(_cross_products))
    A, moments = cross[:, :-1], cross[:, -1]
    _require_identified(A, inside, base.df_residual)

    def moved(step: Floats) -> Observations:
        length = math.hypot(base.solution.residual_norms[-1], *step)
        solution = rebased(base, np.eye(len(step)), step, length).solution
        solution = solution._replace(
            total_norm=base.solution.total_norm, spreads=base.solution.spreads
        )
        return replace(plain, estimate=base._replace(solution=solution, moments=None))

    bread = np.linalg.pinv(A)
    fitted = moved(bread @ moments)
    rss = fitted.estimate.solution.residual_norms[-1] ** 2
    spread = Covariance(CLASSICAL, np.eye(len(A)) * rss / base.df_residual, base.df_residual)
    if kind.name != CLASSICAL:
        spread = sandwich.covariance(fitted, kind, bread)
    additions = [
        *_first_stage(plain, A, inside, endogenous),
        _wu_hausman(plain, A, inside, moments),
    ]
    tests = (
        [one.test for one in additions]
        if kind.name == CLASSICAL
        else _robust(plain, additions, kind)
    )
    values, vectors = np.linalg.eigh(spread.matrix)
    weighting = (vectors / np.sqrt(values)).T if values[0] > 1e-13 * values[-1] else None
    tests.append(_overidentification(plain, A, moments, weighting, kind.name == CLASSICAL))
    if options.gmm and kind.name != CLASSICAL:
        if weighting is None:
            raise EsquadroError(
                "GMM needs more clusters, or residuals, than there are instruments."
            )
        bread = np.linalg.pinv(weighting @ A) @ weighting
        fitted = moved(bread @ moments)
        spread = sandwich.covariance(fitted, kind, bread)
    return fitted, spread._replace(matrix=bread @ spread.matrix @ bread.T), tests


def _cross_products(chunk: Chunk) -> Floats:
    assert chunk.instruments is not None
    return chunk.counted(chunk.instruments) @ chunk.white.T


def _endogenous_terms(design: Design, options: FitOptions) -> list[int]:
    """Any term that involves an endogenous column is endogenous."""
    named = {
        key
        for term in other_terms(design, as_terms(options.endog or ""))
        for key in keys_of_term(term)
    }
    if absent := named - set(design.predictor_keys):
        raise EsquadroError(
            "The endogenous {names} must also stand in the formula.", names=listed(sorted(absent))
        )
    named |= set(design.target_keys)
    if both := named & {key for term in design.instruments for key in keys_of_term(term)}:
        raise EsquadroError(
            "{names} is endogenous, so it is no instrument.", names=listed(sorted(both))
        )
    return [i for i, term in enumerate(design.terms) if named & set(keys_of_term(term))]


def _require_identified(A: Floats, inside: int, df_residual: int) -> None:
    instruments, endogenous = A.shape[0] - inside, A.shape[1] - inside
    if instruments < endogenous:
        raise EsquadroError(
            "Too few instruments: {instruments} for {endogenous} endogenous columns. Each needs "
            "one that is not among the model's terms, nor a combination of them.",
            instruments=instruments,
            endogenous=endogenous,
        )
    if endogenous < 1 or df_residual < 1:
        raise EsquadroError("The endogenous terms are aliased, or the rows too few, to instrument.")
    if np.linalg.svdvals(A)[-1] < _NO_CORRELATION:
        raise EsquadroError(
            "The instruments are uncorrelated with an endogenous term, given the other terms, so "
            "they cannot identify it. Find others."
        )


def _first_stage(
    plain: Observations, A: Floats, inside: int, terms: list[int]
) -> Iterator[_Addition]:
    layout, solution = plain.estimate.layout, plain.estimate.solution
    factor, df = plain.estimate.factor()[:-1][~solution.aliased], plain.estimate.tally.n - inside
    df -= plain.estimate.df_absorbed
    for j, column in enumerate(layout.columns):
        if column.term in terms and not solution.aliased[j]:
            own = factor[:, j] - A[:inside].T @ (A[:inside] @ factor[:, j])
            explained = float(np.square(A[inside:] @ own).sum())
            test = added_terms_test(
                "first_stage_f", explained, float(own @ own), len(A) - inside, df
            )

            def rows(chunk: Chunk, own: Floats = factor[:, j]) -> Floats:
                assert chunk.instruments is not None
                return np.vstack(
                    [chunk.instruments, own @ chunk.basis - A @ own @ chunk.instruments]
                )

            yield _Addition(test._replace(term=column.label), A[inside:] @ own, rows)


def _wu_hausman(plain: Observations, A: Floats, inside: int, moments: Floats) -> _Addition:
    """Whether the first stage's fitted values add to the ordinary fit."""
    directions, correlations, _ = np.linalg.svd(A[inside:], full_matrices=False)
    count = A.shape[1] - inside
    freedom = 1 - np.square(correlations[:count])
    new = (directions[:, :count][:, freedom > 1e-12] / np.sqrt(freedom[freedom > 1e-12])).T
    along, rss = new @ moments[inside:], plain.estimate.solution.residual_norms[-1] ** 2

    def rows(chunk: Chunk) -> Floats:
        assert chunk.instruments is not None
        added = new @ (chunk.instruments[inside:] - A[inside:] @ chunk.basis)
        return np.vstack([chunk.basis, added, chunk.residual - along @ added])

    df = plain.estimate.df_residual
    return _Addition(
        added_terms_test("wu_hausman", float(along @ along), rss, len(along), df), along, rows
    )


def _robust(
    plain: Observations, additions: list[_Addition], kind: CovarianceKind
) -> list[Evidence]:
    """The same tests by Wald's F, under the fit's own kind of covariance."""

    def plan(addition: _Addition) -> Plan[Evidence]:
        test, along, rows = addition
        if test.reason or not test.df_denominator:
            return Plan({}, lambda _: test)
        summary, finish = sandwich.meat(plain.estimate, kind, df=test.df_denominator)
        name, own = f"{test.test} {test.term}", slice(-len(along), None)

        def conclude(found: dict[str, Any]) -> Evidence:
            spread = finish(found[name])
            statistic = wald(along, spread.matrix[own, own]) / len(along)
            return f_test(test.test, statistic, len(along), spread.df)._replace(term=test.term)

        of_chunk = summary.of_chunk
        summary = summary._replace(
            of_chunk=lambda c: of_chunk(replace(c, white=rows(c), instruments=None))
        )
        return Plan({name: summary}, conclude)

    plans = {str(index): plan(addition) for index, addition in enumerate(additions)}
    return list(plain.carry_out(planned(plans)).values())


def _overidentification(
    plain: Observations, A: Floats, moments: Floats, weighting: Floats | None, classical: bool
) -> Evidence:
    name, df = "sargan" if classical else "hansen", A.shape[0] - A.shape[1]
    if not df:
        return Evidence(name, reason=Message("It needs more instruments than endogenous terms."))
    if weighting is None:
        return Evidence(name, reason=Message("It needs more clusters than instruments."))
    weighted = weighting @ A
    left = weighting @ moments - weighted @ np.linalg.lstsq(weighted, weighting @ moments)[0]
    # Sargan's is n·R², whose variance has n in the denominator.
    ratio = plain.estimate.tally.n / plain.estimate.df_residual if classical else 1.0
    return chi_square_test(name, ratio * float(left @ left), df)
