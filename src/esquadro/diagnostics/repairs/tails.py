"""Errors that are not normal: a few outliers, heavy tails, or skewness."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.findings import Repair
from esquadro.diagnostics.outliers import can_look_for_outliers, outlying
from esquadro.diagnostics.residuals import Residuals, standardised
from esquadro.diagnostics.sample import Sample
from esquadro.inference.covariances import CLASSICAL, HETEROSKEDASTIC
from esquadro.inference.distributions import SMALLEST_P
from esquadro.inference.evidence import Evidence
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.linear.fit import Fit
from esquadro.message import Message, row_list
from esquadro.models.remedy import Advice, further, refit
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.resistance.result import Mm

_TAIL_DFS = (1.5, 3.0, 6.0)
_SHIFTS = (0.02, 0.1, 0.4, 1.5)
"""In standard deviations: how far below the least residual a lognormal may start."""


def shapes(sample: Sample, residuals: Residuals) -> list[Repair]:
    test = shapiro_wilk(residuals.values)
    if test.reason:
        return []
    values = standardised(residuals.values)
    values /= values.std()
    fit = sample.setting.fit

    def repair(gain: float, advice: Callable[[Request], list[Advice]]) -> Repair:
        return Repair(test, residuals.score(gain, 1), lambda: _made_normal(residuals), advice)

    heavy = max(_gain_of_t(values, df) for df in _TAIL_DFS)
    skewed = max(_gain_of_lognormal(side * values, shift) for side in (1, -1) for shift in _SHIFTS)
    if skewed > heavy:
        smooth = repair(skewed, lambda _: [Advice(_SKEWED)])
    elif heavy > 0:
        text = Message("The tails are heavy, and a resistant fit is then more precise:")
        smooth = repair(heavy, lambda request: _resisting(fit, request, text))
    else:
        smooth = repair(0.0, lambda _: [Advice(_OTHERWISE)])
    return [smooth]


_SKEWED = Message(
    "No refit here mends this skewness. It hardly touches the intervals of the slopes, unless the "
    "rows are few; do not use prediction intervals."
)
_OTHERWISE = Message(
    "No refit here mends this. Residuals in humps may mean that a factor is missing: see their "
    "pictures."
)


def shapiro_wilk(residuals: Floats) -> Evidence:
    if len(residuals) < 3 or np.ptp(residuals) < 1e-9:
        return Evidence("shapiro_wilk", reason=Message("Too few rows."))
    from scipy.stats import shapiro

    with warnings.catch_warnings(action="ignore"):
        statistic, p_value = shapiro(residuals)
    return Evidence("shapiro_wilk", float(statistic), max(float(p_value), SMALLEST_P))


def few_bad_rows(sample: Sample) -> list[Repair]:
    """As a mixture, in which a few rows have a large variance of their own."""
    fit = sample.setting.fit
    residuals = sample.residuals
    if not can_look_for_outliers(fit):
        return []
    if (found := outlying(fit, sample.white)) is None:
        return []
    is_out = found.is_out
    count = int(is_out.sum())
    size = residuals.size
    gain = size * math.log(residuals.rss / size) + 2 * size * math.log(1 - count / size)
    gain += 2 * count * math.log(count / (size - count))
    for part in (is_out, ~is_out):
        gain -= part.sum() * math.log(np.square(found.residuals[part]).mean() or 1e-300)

    def applied() -> Residuals:
        noise = np.random.default_rng(0).normal(0, found.scale, size)
        return residuals.replaced(np.where(is_out, noise, found.residuals))

    text = Message(
        "Rows that lie far from the fit of the others: {rows}. Check them for slips. If they are "
        "right, this fit keeps them from ruling the estimates:",
        rows=row_list(np.unique(sample.numbers[is_out]).tolist(), is_all=sample.is_whole),
    )
    # A mixture also fits heavy tails, and naming the rows says more.
    return [
        Repair(
            found.test,
            gain,
            applied,
            lambda request: _resisting(fit, request, text),
            is_plainest=True,
        )
    ]


def _resisting(fit: Fit, request: Request, text: Message) -> list[Advice]:
    is_independent = request.covariance_kind.name in (CLASSICAL, *HETEROSKEDASTIC)
    if can_look_for_outliers(fit) and is_independent and request.estimator == LEAST_SQUARES:
        return [Advice(text, refit(request, estimator=Mm(), cov=None))]
    if fit.supports(Support.LEAST_SQUARES) and fit.supports(Support.INDEPENDENT_ROWS):
        return [
            Advice(Message("See whether a few rows cause it:"), further(fit.request, "influence"))
        ]
    return []


def _gain_of_t(values: Floats, df: float) -> float:
    """Over the normal, for values of variance 1."""
    centre = float(np.median(values))
    variance = 0.5
    for _ in range(15):
        weights = (df + 1) / (df + np.square(values - centre) / variance)
        centre = float(weights @ values / weights.sum())
        variance = max(float(weights @ np.square(values - centre) / weights.sum()), 1e-12)
    constant = (
        2 * (math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) + 1 - math.log(df * variance / 2)
    )
    return len(values) * constant - (df + 1) * float(
        np.log1p(np.square(values - centre) / (df * variance)).sum()
    )


def _gain_of_lognormal(values: Floats, shift: float) -> float:
    logs = np.log(values - values.min() + shift)
    return -len(values) * math.log(logs.var()) - 2 * float(logs.sum())


def _made_normal(residuals: Residuals) -> Residuals:
    from scipy.special import ndtri
    from scipy.stats import rankdata

    return residuals.replaced(ndtri(rankdata(residuals.values) / (residuals.size + 1)))
