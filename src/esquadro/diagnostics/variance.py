"""Constant variance: Breusch-Pagan in Koenker's form, and White's n·R²."""

import math

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Setting, ratio_text, ratios_matter, regress
from esquadro.diagnostics.findings import Finding, Repair, Suspicion, verdict_of
from esquadro.diagnostics.levels import spreads_of
from esquadro.diagnostics.repairs.scales import response_rescalings
from esquadro.diagnostics.repairs.spread import changing_variances
from esquadro.diagnostics.residuals import Residuals
from esquadro.diagnostics.sample import Sample
from esquadro.document.numbers import brief
from esquadro.inference.covariances import CLASSICAL
from esquadro.inference.evidence import Evidence, chi_square_test
from esquadro.linear.estimators import LEAST_SQUARES, FeasibleGls
from esquadro.linear.fit import Fit
from esquadro.message import Message, quoted
from esquadro.models.remedy import Advice, refit
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, Summary

_WIDEST_WHITE = 300
_CACHED_ROWS = 1024
_NOTICEABLE = 0.4
_NOTICEABLE_RATIO = 2.0
_HARM = Message("The estimates are not biased by it, but their tests and intervals are off.")
_ALLOWED = Message("The errors of the coefficients allow for this. Prediction intervals do not.")


def plan(setting: Setting, rows: Observations, sampled: Plan[Sample]) -> Plan[Suspicion]:
    fit = setting.fit
    kind = robust_kind(fit)
    width = fit.projection.size + (not fit.design.intercept)
    in_full = width * (width + 1) // 2 <= min(_WIDEST_WHITE, setting.n - 2)

    def predictors(chunk: Chunk) -> Floats:
        """As the user has them, whatever the weights, after a constant."""
        own = chunk.raw[:-1]
        if chunk.instruments is not None:
            own = chunk.instruments if chunk.scale is None else chunk.instruments / chunk.scale
        own = own * fit.projection.ones_norm
        return own if fit.design.intercept else np.vstack([np.ones(len(own.T)), own])

    @Summary
    def linear(chunk: Chunk) -> Floats:
        return chunk.gram(np.vstack([predictors(chunk), np.square(setting.standard(chunk))]))

    @Summary
    def quadratic(chunk: Chunk) -> Floats:
        squares = np.square(setting.standard(chunk))
        if in_full:
            return _products_gram(predictors(chunk), squares, chunk.counts)
        fitted = setting.fitted(chunk)
        return chunk.gram(np.array([np.ones(len(fitted)), fitted, fitted**2, squares]))

    def on_instruments(found: Found) -> Suspicion:
        tests = [
            koenker_test("breusch_pagan", found[linear], setting.n),
            Evidence("white", reason=Message("It is for least squares alone.")),
        ]
        said = [Message("The squared residuals are regressed on the instruments.")]
        return _suspicion(found[sampled], Finding(verdict_of(tests, True), said, tests))

    if not fit.supports(Support.LEAST_SQUARES):
        return Plan([linear, sampled], on_instruments)
    error_ratios = setting.error_ratios(rows, kind)

    def conclude(found: Found) -> Suspicion:
        tests = [
            koenker_test("breusch_pagan", found[linear], setting.n),
            koenker_test("white", found[quadratic], setting.n),
        ]
        ratios = found[error_ratios]
        said = [ratio_text(Message("Robust ({kind})", kind=kind.upper()), ratios)]
        if not in_full:
            text = (
                "White's full design would be too wide, so it uses the fitted values and their "
                "squares."
            )
            said.append(Message(text))
        sizes = {"robust_error_ratios": list(ratios), "white_form": "full" if in_full else "fitted"}
        is_large = (
            ratios_matter(ratios) or _variation(tests[0], found[linear], setting.n) > _NOTICEABLE
        )
        rough: list[Evidence] = []
        for spreads in spreads_of(found[sampled]):
            (rough if spreads.is_rough else tests).append(spreads.levene)
            tests.append(spreads.bartlett)
            is_large |= spreads.high > _NOTICEABLE_RATIO * spreads.low
            text = (
                "By the levels of {name}, the residuals' standard deviation runs from {low} to "
                "{high}."
            )
            low, high = (brief(fit.sigma * size) for size in (spreads.low, spreads.high))
            said.append(Message(text, name=quoted(spreads.factor), low=low, high=high))
        finding = Finding(verdict_of(tests, is_large, rough), said, [*tests, *rough], sizes)
        return _suspicion(found[sampled], finding)

    return Plan([linear, quadratic, error_ratios, sampled], conclude)


def _variation(test: Evidence, gram: Floats, n: int) -> float:
    """The coefficient of variation of the rows' variances, beyond chance, from n·R²."""
    relative_variance = gram[-1, -1] * gram[0, 0] / gram[0, -1] ** 2 - 1
    return math.sqrt(max((test.statistic - (test.df or 0)) / n * relative_variance, 0))


def robust_kind(fit: Fit) -> str:
    """Leverages are slow to get across absorbed factors, and overcorrect within small groups."""
    return "hc1" if fit.projection.absorption else "hc3"


def _products_gram(columns: Floats, target: Floats, counts: Floats | None) -> Floats:
    """Of every product of two columns, and then the target."""
    width = len(columns)
    buffer = np.empty((width * (width + 1) // 2 + 1, _CACHED_ROWS + 8))
    total = np.zeros((len(buffer), len(buffer)))
    for start in range(0, len(target), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        part = columns[:, rows]
        products = buffer[:, : len(target[rows])]
        top = 0
        for j in range(width):
            np.multiply(part[j], part[j:], out=products[top : top + width - j])
            top += width - j
        products[-1] = target[rows]
        if counts is not None:
            products *= np.sqrt(counts[rows])
        total += products @ products.T
    return total


def koenker_test(name: str, gram: Floats, n: int) -> Evidence:
    """The first column is a constant."""
    rank, explained = regress(gram, gram.diagonal()[:-1])
    of_mean = gram[0, -1] ** 2 / gram[0, 0]
    total = gram[-1, -1] - of_mean
    if rank < 2:
        return Evidence(name, reason=Message("The model has no predictor that varies."))
    if total <= 1e-12 * gram[-1, -1]:
        return Evidence(name, reason=Message("The residuals are all of one size."))
    return chi_square_test(name, n * max(explained - of_mean, 0) / total, rank - 1)


def _suspicion(sample: Sample, finding: Finding) -> Suspicion:
    fit = sample.setting.fit
    is_robust = fit.request.covariance_kind.name != CLASSICAL
    if is_robust and finding.verdict in ("matters", "negligible"):
        finding = finding.saying(_ALLOWED)._replace(verdict="allowed_for")

    def errors(request: Request) -> Request:
        is_classical = request.covariance_kind.name == CLASSICAL
        return request._replace(cov=robust_kind(fit)) if is_classical else request

    def advice(request: Request) -> list[Advice]:
        if request.covariance_kind.name == CLASSICAL:
            return []
        found = [Advice(Message("Use robust errors:"), refit(request))]
        is_plain = request.estimator == LEAST_SQUARES and not fit.projection.absorption
        # The weights are only estimated, so the errors must stay robust.
        if is_plain and (weighted := refit(request, estimator=FeasibleGls())).is_possible:
            text = "For more precision, give {option.weights} if you know the variances, or:"
            found.append(Advice(Message(text), weighted))
        return found

    def repairs(residuals: Residuals) -> list[Repair]:
        changing = (
            one._replace(errors=errors) for one in changing_variances(sample, residuals, advice)
        )
        return [*changing, *response_rescalings(sample, residuals)]

    return Suspicion(finding, repairs, [_HARM])
