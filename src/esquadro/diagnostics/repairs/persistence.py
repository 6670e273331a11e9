"""What serial correlation does, and what mends it, which depends on the series."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import itemgetter

import numpy as np

from esquadro.diagnostics.findings import Finding, Repair, Suspicion
from esquadro.diagnostics.groups import clustered
from esquadro.diagnostics.residuals import Residuals
from esquadro.diagnostics.sample import Sample
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Factor
from esquadro.formula.syntax import right_side
from esquadro.formula.timeline import Timeline
from esquadro.inference.evidence import chi_square_test
from esquadro.linear.estimators import LEAST_SQUARES, PraisWinsten
from esquadro.linear.notices import lags_of_response
from esquadro.message import Message, quoted
from esquadro.models.remedy import Advice, refit
from esquadro.models.request import Request
from esquadro.rows.whiteners import Ar1
from esquadro.sources import as_series

_MOST_LAGS = 12
_FEWEST_UNITS = 5
_PERSISTENT = 0.7
_MOSTLY = 0.8
_ALLOWED = Message("The fit's own errors allow for this.")
_HARM = Message("The estimates are not biased by it, but their errors are wrong.")
_SPURIOUS = Message(
    "The residuals may wander and never return. Series that do so look related when they are not, "
    "and no standard error allows for that."
)
_INCONSISTENT = Message(
    "With an earlier value of the response among the terms, the estimates are biased however many "
    "rows there are, and no standard error allows for that."
)
_PARTLY = Message("Newey-West's lags reach too little of so lasting a correlation.")


def suspicion(sample: Sample, finding: Finding, rho: float) -> Suspicion:
    if finding.verdict not in ("matters", "negligible"):
        return Suspicion(finding)
    if lags_of(sample):
        graver = finding._replace(verdict="matters") if abs(rho) > 0.05 else finding
        return Suspicion(graver, partial(_autoregression, sample, _more_lags), [_INCONSISTENT])
    if wanders(sample, rho):
        return Suspicion(finding, partial(_autoregression, sample, differencing), [_SPURIOUS])

    def repairs(residuals: Residuals) -> list[Repair]:
        (repair,) = _autoregression(sample, _correcting, residuals)
        return [repair._replace(errors=partial(_errors, sample))]

    is_hac = sample.setting.fit.request.covariance_kind.name == "hac"
    if cluster_of_neighbours(sample) or (is_hac and _is_reached(sample, rho)):
        return Suspicion(finding.saying(_ALLOWED)._replace(verdict="allowed_for"), repairs)
    return Suspicion(finding, repairs, [_PARTLY if is_hac else _HARM])


def lags_of(sample: Sample) -> list[str]:
    """The terms that are earlier values of the response, by the formula or by their numbers."""
    found = lags_of_response(sample.setting.fit.design)
    response = sample.response
    if found or len(np.unique(response[:100])) < 10:
        return found
    return [
        slope.term[0].label
        for slope in sample.slopes
        if any(
            np.mean(slope.values[lag : 100 + lag] == response[:-lag][:100]) > 0.6
            for lag in range(1, min(_MOST_LAGS, sample.size // 2) + 1)
        )
    ]


def wanders(sample: Sample, rho: float) -> bool:
    """Whether a unit root in the residuals survives Engle and Granger's test, at about 5%."""
    persistent = sum(sample.correlation(slope.values) > _PERSISTENT for slope in sample.slopes)
    is_one_series = not sample.setting.fit.design.panel
    return (
        is_one_series and rho > 0.5 and sample.setting.n * (1 - rho) < 15 + 5.5 * min(persistent, 5)
    )


def cluster_of_neighbours(sample: Sample) -> str | None:
    """The fit's column of clusters, if successive rows mostly lie in one."""
    clusters = sample.setting.fit.design.clusters
    return next((key for key in clusters if sample.holds_series(key)), None)


def unit_of(sample: Sample) -> str | None:
    """The column whose groups are series, or else the first absorbed one."""
    design = sample.setting.fit.design
    units = (key for key in design.absorbed_keys if sample.holds_series(key))
    return design.panel or next(units, None) or next(iter(design.absorbed_keys), None)


def differencing(sample: Sample, request: Request) -> list[Advice]:
    design = sample.setting.fit.design
    order = sample.setting.order
    slopes = {slope.term: slope.key for slope in sample.slopes}
    others = (term for term in design.terms if term not in slopes)
    text = Message("Fit the changes from one time to the next:")
    if order and not _has_even_steps(sample, order):
        uneven = (
            "No remedy here mends this, since differences need times in even steps, which {name} "
            "lacks."
        )
        return [Advice(Message(uneven, name=quoted(order)))]
    if (
        not order
        or design.offsets
        or not all(isinstance(v, Factor) for term in others for v in term)
    ):
        return [
            Advice(
                Message(
                    "Fit the changes from one time to the next, with diff() and {option.order}."
                )
            )
        ]
    terms = [
        f"diff({design.spelt(term)})" if term in slopes else design.spelt(term)
        for term in design.terms
        if slopes.get(term) != order
    ]
    formula = f"diff({design.spelt((design.response,))}) ~{right_side(design.rewritten(terms))}"
    # The changes may have little of the correlation that the fit's own options were for.
    estimator = LEAST_SQUARES if request.estimator == PraisWinsten() else request.estimator
    cov = None if request.covariance_kind.name == "hac" else request.cov
    return [
        Advice(text, refit(request, formula=formula, order=order, estimator=estimator, cov=cov))
    ]


def _is_reached(sample: Sample, rho: float) -> bool:
    """Whether Bartlett's weights take in most of the long-run variance of the slopes' scores."""
    lags = int(sample.setting.fit.cov.partition(":")[2])
    of_terms = max((sample.correlation(slope.values) for slope in sample.slopes), default=1.0)
    own = rho * min(max(of_terms, 0), 1)
    steps = np.arange(1, lags + 1)
    reached = 1 + 2 * (1 - steps / (lags + 1)) @ own**steps
    return bool(reached > _MOSTLY * (1 + own) / (1 - own))


def within_units(sample: Sample, finding: Finding, key: str) -> Suspicion:
    """With no order given, but rows that follow each other within the groups of a column."""

    def advice(_: Sample, request: Request) -> list[Advice]:
        text = "Residuals are correlated within {name}. Cluster the errors by it:"
        return [Advice(Message(text, name=quoted(key)), refit(request))]

    def repairs(residuals: Residuals) -> list[Repair]:
        (repair,) = _autoregression(sample, advice, residuals)
        return [repair._replace(errors=lambda request: clustered(sample, request, key))]

    return Suspicion(finding, repairs, [_HARM])


def _errors(sample: Sample, request: Request) -> Request:
    """In a panel, clusters allow for any correlation, where Prais-Winsten may not settle."""
    request = request._replace(order=sample.setting.order)
    modelled = request._replace(estimator=PraisWinsten())
    fit = sample.setting.fit
    key = unit_of(sample)
    if key and sample.holds_series(key) and sample.codes(key).max() >= _FEWEST_UNITS - 1:
        return clustered(sample, request, key)
    settles = not fit.design.panel or sample.correlation(sample.white[-1]) < _PERSISTENT
    if (
        request.estimator == LEAST_SQUARES
        and settles
        and not (fit.design.absorbed or modelled.clash())
    ):
        return modelled
    return request._replace(cov="hac")


def _has_even_steps(sample: Sample, order: str) -> bool:
    design = sample.setting.fit.design
    units = [as_series(sample.rows.values(design.panel))] if design.panel else []
    with suppress(EsquadroError):
        timeline = Timeline(as_series(sample.rows.values(order)), units, order)
        return timeline.earlier(1, timeline.time_step()).count() > sample.size / 2
    return False


def _correcting(sample: Sample, request: Request) -> list[Advice]:
    own = sample.setting.fit.request
    is_new = (request.estimator, request.covariance_kind.name) != (
        own.estimator,
        own.covariance_kind.name,
    )
    if not (is_new and refit(request).is_possible):
        return []
    if request.estimator == own.estimator:
        return [Advice(Message("Correct the errors:"), refit(request))]
    found = [Advice(Message("Model the correlation:"), refit(request))]
    if own.covariance_kind.name != "hac":
        text = (
            "Or keep the estimates, with errors that allow for it, but come out too small in short "
            "series:"
        )
        found.append(Advice(Message(text), refit(request, estimator=own.estimator, cov="hac")))
    return found


def _more_lags(sample: Sample, request: Request) -> list[Advice]:
    design = sample.setting.fit.design
    order = sample.setting.order
    text = (
        "No remedy here recovers these coefficients. One more lag of each term takes up the "
        "correlation, in a model whose coefficients mean something else"
    )
    lagged = [f"lag({design.spelt(slope.term)})" for slope in sample.slopes if slope.key != order]
    if not (order and lagged and _has_even_steps(sample, order)):
        return [Advice(Message("{text}.", text=Message(text)))]
    formula = design.amended(" ".join(f"+ {term}" for term in lagged))
    return [
        Advice(Message("{text}:", text=Message(text)), refit(request, formula=formula, order=order))
    ]


def _autoregression(
    sample: Sample, advice: Callable[[Sample, Request], list[Advice]], residuals: Residuals
) -> list[Repair]:
    """Least squares hides some of the correlation, so larger ones are tried too."""
    pairs = int(sample.follows.sum())
    edges = np.concatenate([[True], ~sample.follows, [True]])

    def tried(rho: float) -> tuple[float, Residuals]:
        after = residuals.filtered(lambda columns: Ar1(rho).begin()(columns, edges)[0])
        gain = residuals.df * math.log(residuals.rss / after.rss)
        return gain + (sample.size - pairs) * math.log1p(-(rho**2)), after

    rho = min(max(sample.correlation(residuals.values), -0.99), 0.99)
    rhos = [rho + share * (0.995 - rho) for share in (0, 0.2, 0.5, 1)]
    gain, after = max(map(tried, rhos), key=itemgetter(0))
    test = chi_square_test("breusch_godfrey", pairs * rho**2, 1)
    return [Repair(test, residuals.score(gain, 1), lambda: after, partial(advice, sample))]
