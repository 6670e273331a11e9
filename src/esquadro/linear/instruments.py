"""Two-stage least squares and two-step GMM, as corrections to the ordinary fit.

Q is the orthonormal basis of the model's columns, Z that of the instruments, and A = Z'Q.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.building import other_terms
from esquadro.formula.design import Design, keys_of_term
from esquadro.formula.inputs import Input, is_lagged
from esquadro.formula.terms import Term
from esquadro.inference import sandwich
from esquadro.inference.covariances import CLASSICAL, Covariance, CovarianceKind, wald
from esquadro.inference.evidence import Evidence, added_terms_test, chi_square_test, f_test
from esquadro.linear.estimation import Estimation
from esquadro.message import Message, listed
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, Summary, planned, settled
from esquadro.solving.from_rows import project
from esquadro.solving.projection import Projection
from esquadro.solving.rebasing import stepped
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
    plain: Observations, source: Source, endog: str, kind: CovarianceKind, is_gmm: bool
) -> Estimation:
    ordinary = plain.projection
    design = ordinary.design
    endogenous = endogenous_terms(design, endog)
    exogenous, excluded = instrumenting_terms(design, endogenous)
    instruments = project(design.with_terms([*exogenous, *excluded]), source)
    plain = replace(plain, instruments=instruments)
    columns = compress(instruments.layout.columns, instruments.kept)
    included = sum(column.term is None or column.term < len(exogenous) for column in columns)
    cross = plain.total(Summary(_cross_products))
    A = cross[:, :-1]
    moments = cross[:, -1]
    df = ordinary.df_residual
    _require_identified(A, included, df)
    is_classical = kind.name == CLASSICAL

    def fitted_by(bread: Floats) -> tuple[Projection, Covariance]:
        """With the covariance of the moments."""
        projection = stepped(ordinary, bread @ moments)
        if is_classical:
            matrix = np.eye(len(A)) * projection.residual_norm**2 / df
            return projection, Covariance(CLASSICAL, matrix, df)
        return projection, sandwich.covariance(replace(plain, projection=projection), kind, bread)

    bread = np.linalg.pinv(A)
    projection, meat = fitted_by(bread)
    additions = [
        *_first_stage(plain, A, included, endogenous),
        _wu_hausman(plain, A, included, moments),
    ]
    tests = [one.test for one in additions] if is_classical else _robust(plain, additions, kind)
    values, vectors = np.linalg.eigh(meat.matrix)
    weighting = (vectors / np.sqrt(values)).T if values[0] > 1e-13 * values[-1] else None
    tests.append(_overidentification(plain, A, moments, weighting, is_classical))
    if is_gmm and not is_classical:
        if weighting is None:
            raise EsquadroError(
                "GMM needs more clusters, or residuals, than there are instruments."
            )
        bread = np.linalg.pinv(weighting @ A) @ weighting
        projection, meat = fitted_by(bread)
    robust = meat._replace(matrix=bread @ meat.matrix @ bread.T)
    return Estimation(projection, robust, instruments=instruments, instrument_tests=tests)


def instrumenting_terms(design: Design, endogenous: list[int]) -> tuple[list[Term], list[Term]]:
    """The model's exogenous terms, and the instruments that are not among them."""
    exogenous = [term for i, term in enumerate(design.terms) if i not in endogenous]
    return exogenous, [term for term in design.instruments if term not in exogenous]


def _cross_products(chunk: Chunk) -> Floats:
    assert chunk.instruments is not None
    return chunk.counted(chunk.instruments) @ chunk.white.T


def weakest_instruments(tests: Sequence[Evidence]) -> float:
    """The least F of strength. First stages can each be strong, and yet not tell terms apart."""
    strengths = (test for test in tests if test.test in ("first_stage_f", "conditional_f"))
    return min((test.statistic for test in strengths if not test.reason), default=math.inf)


def endogenous_terms(design: Design, endog: str) -> list[int]:
    """Any term that involves an endogenous column is endogenous."""
    try:
        named = {key for term in other_terms(design, endog) for key in keys_of_term(term)}
    except EsquadroError as error:
        text = "The endogenous terms must also stand in the formula. {reason}"
        raise EsquadroError(text, reason=error.message) from None
    if absent := named - set(design.predictor_keys):
        raise EsquadroError(
            "The endogenous {names} must also stand in the formula.",
            names=listed(sorted(Input.of(key).label for key in absent)),
        )
    named |= set(design.target_keys)
    # An earlier value may be exogenous where the present one, or a difference, is not.
    present = {
        key for term in design.instruments for key in keys_of_term(term) if not is_lagged(key)
    }
    if both := named & present:
        raise EsquadroError(
            "{names} is endogenous, so it is no instrument.", names=listed(sorted(both))
        )
    endogenous = [i for i, term in enumerate(design.terms) if named & set(keys_of_term(term))]
    if own := [design.term_labels[i] for i in endogenous if design.terms[i] in design.instruments]:
        raise EsquadroError("{names} is endogenous, so it is no instrument.", names=listed(own))
    return endogenous


def _require_identified(A: Floats, included: int, df_residual: int) -> None:
    instruments = A.shape[0] - included
    endogenous = A.shape[1] - included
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
    plain: Observations, A: Floats, included: int, terms: list[int]
) -> Iterator[_Addition]:
    """Each endogenous column's F; and with several, Sanderson and Windmeijer's conditional one."""
    projection = plain.projection
    coordinates = projection.coordinates()
    columns = projection.layout.columns
    places = [j for j, own in enumerate(columns) if own.term in terms and projection.kept[j]]
    df = projection.tally.n - included - projection.df_absorbed

    def addition(name: str, label: str, column: Floats, others: int) -> _Addition:
        """`others` endogenous columns have taken as many of the instruments' directions."""
        own = column - A[:included].T @ (A[:included] @ column)
        along = A[included:] @ own
        explained = float(np.square(along).sum())
        test = added_terms_test(name, explained, float(own @ own), len(along) - others, df - others)

        def rows(chunk: Chunk) -> Floats:
            assert chunk.instruments is not None
            residual = column @ chunk.basis - A @ column @ chunk.instruments
            return np.vstack([chunk.instruments, residual])

        return _Addition(test._replace(term=label), along, rows)

    for j in places:
        yield addition("first_stage_f", columns[j].label, coordinates[:, j], others=0)
    for j in places if places[1:] else ():
        column = coordinates[:, j]
        rest = coordinates[:, [other for other in places if other != j]]
        rest = rest / np.linalg.norm(A[included:] @ rest, axis=0)
        slopes = np.linalg.lstsq(A[included:] @ rest, A[included:] @ column)[0]
        yield addition("conditional_f", columns[j].label, column - rest @ slopes, len(slopes))


def _wu_hausman(plain: Observations, A: Floats, included: int, moments: Floats) -> _Addition:
    """Whether the first stage's fitted values add to the ordinary fit."""
    directions, correlations, _ = np.linalg.svd(A[included:], full_matrices=False)
    count = A.shape[1] - included
    freedom = 1 - np.square(correlations[:count])
    new = (directions[:, :count][:, freedom > 1e-12] / np.sqrt(freedom[freedom > 1e-12])).T
    along = new @ moments[included:]
    rss = plain.projection.residual_norm**2

    def rows(chunk: Chunk) -> Floats:
        assert chunk.instruments is not None
        added = new @ (chunk.instruments[included:] - A[included:] @ chunk.basis)
        return np.vstack([chunk.basis, added, chunk.residual - along @ added])

    df = plain.projection.df_residual
    return _Addition(
        added_terms_test("wu_hausman", float(along @ along), rss, len(along), df), along, rows
    )


def _robust(
    plain: Observations, additions: list[_Addition], kind: CovarianceKind
) -> list[Evidence]:
    """The same tests by Wald's F, under the fit's own kind of covariance."""

    def plan(addition: _Addition) -> Plan[Evidence]:
        test, along, rows = addition
        df = test.df
        if test.reason or not (df and test.df_denominator):
            return settled(test)
        meat = sandwich.meat(plain, kind, auxiliary_df=int(test.df_denominator))
        robust = meat.plan(lambda chunk: replace(chunk, white=rows(chunk), instruments=None))

        def conclude(found: Found) -> Evidence:
            covariance = found[robust]
            added = slice(-len(along), None)
            statistic = wald(along, covariance.matrix[added, added]) / df
            return f_test(test.test, statistic, df, covariance.df)._replace(term=test.term)

        return Plan([robust], conclude)

    return list(plain.carry_out(planned(dict(enumerate(map(plan, additions))))).values())


def _overidentification(
    plain: Observations, A: Floats, moments: Floats, weighting: Floats | None, classical: bool
) -> Evidence:
    name = "sargan" if classical else "hansen"
    df = A.shape[0] - A.shape[1]
    if not df:
        return Evidence(name, reason=Message("It needs more instruments than endogenous terms."))
    if weighting is None:
        return Evidence(name, reason=Message("It needs more clusters than instruments."))
    weighted = weighting @ A
    left = weighting @ moments - weighted @ np.linalg.lstsq(weighted, weighting @ moments)[0]
    # Sargan's is n·R², whose variance has n in the denominator.
    ratio = plain.projection.tally.n / plain.projection.df_residual if classical else 1.0
    return chi_square_test(name, ratio * float(left @ left), df)
