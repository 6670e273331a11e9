"""Uncorrelated errors: Durbin-Watson and Breusch-Godfrey of order 1."""

import math
from typing import Any

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import (
    Finding,
    Setting,
    not_applicable,
    ratio_text,
    ratios_matter,
    verdict_of,
)
from esquadro.inference.distributions import SMALLEST_P
from esquadro.inference.evidence import Evidence, chi_square_test
from esquadro.linear.estimators import LEAST_SQUARES, PraisWinsten
from esquadro.message import Message
from esquadro.models.remedy import Advice, refit
from esquadro.models.support import Support
from esquadro.rows.plans import Found, Plan, Summary
from esquadro.rows.sequences import MOST_REPEATS, Pairs, in_turn, lag_products

_MOST_EXACT_ROWS = 500
_NAMES = ("durbin_watson", "breusch_godfrey")


def plan(setting: Setting) -> Plan[Finding]:
    fit = setting.fit
    if not fit.supports(Support.LEAST_SQUARES):
        return not_applicable(Message("It is for least squares alone."), *_NAMES)
    if fit.projection.tally.repeats > MOST_REPEATS:
        return not_applicable(Message("The frequencies are too large to take in turn."), *_NAMES)
    first_lag = lag_products(1)
    if fit.projection.absorption:
        return Plan([first_lag], lambda found: _within_groups(setting, found[first_lag]))
    is_exact = setting.n <= _MOST_EXACT_ROWS
    basis = Summary(lambda c: np.hstack(list(in_turn(c, c.basis))), lambda *two: np.hstack(two))
    second_lag = lag_products(2)
    error_ratios = setting.error_ratios("hac") if setting.is_ordered else None

    def conclude(found: Found) -> Finding:
        pairs = found[first_lag]
        rss = setting.sigma**2 * fit.df_residual
        rho, d = _correlation_and_d(setting, pairs)
        if is_exact:
            below, above = _exact_tails(d, found[basis])
        else:
            below, above = _normal_tails(d, setting.n, pairs, found[second_lag])
        durbin_watson = Evidence("durbin_watson", d, below)
        breusch_godfrey = _breusch_godfrey(setting.n, pairs, rss)
        tests = [durbin_watson, breusch_godfrey]
        sizes: dict[str, Any] = {"autocorrelation": rho, "durbin_watson_p_negative": above}
        said = [Message("Successive residuals have a correlation of {rho:z.3f}.", rho=rho)]
        if error_ratios is None:
            said.append(
                Message("That means something only if the rows are in order of time or place.")
            )
            hint = Message(
                "For a verdict, give {option.order:COLUMN}. For rows in groups, use "
                "{option.cov:cluster:COLUMN}."
            )
            return Finding("untested", said, tests, sizes, [Advice(hint)])
        ratios = found[error_ratios]
        sizes["robust_error_ratios"] = list(ratios)
        said.append(ratio_text(Message("Newey-West"), ratios))
        either_side = [durbin_watson._replace(p_value=2 * min(below, above)), breusch_godfrey]
        verdict = verdict_of(either_side, ratios_matter(ratios) or abs(rho) > 0.2)
        if verdict in ("matters", "negligible") and setting.allows_for("hac"):
            verdict = "allowed_for"
            said.append(Message("The fit's own errors allow for this."))
        remedies = _remedies(setting) if verdict == "matters" else []
        return Finding(verdict, said, tests, sizes, remedies)

    return Plan([first_lag, basis if is_exact else second_lag, error_ratios], conclude)


def _correlation_and_d(setting: Setting, pairs: Pairs) -> tuple[float, float]:
    rss = setting.sigma**2 * setting.fit.df_residual
    rho = float(pairs.total[-1, -1]) / rss
    return rho, 2 * (1 - rho) - float(pairs.head[-1, 0] ** 2 + pairs.tail[-1, 0] ** 2) / rss


def _within_groups(setting: Setting, pairs: Pairs) -> Finding:
    rho, d = _correlation_and_d(setting, pairs)
    reason = Message("Absorbing a group itself correlates its residuals.")
    tests = [Evidence("durbin_watson", d), Evidence("breusch_godfrey", reason=reason)]
    said = [Message("Successive residuals have a correlation of {rho:z.3f}.", rho=rho)]
    if setting.allows_for("cluster", "hac"):
        return Finding("allowed_for", said, tests, {"autocorrelation": rho}, [])
    group = setting.fit.design.absorbed_keys[0]
    remedy = Advice(
        Message("To allow for any correlation within the groups:"),
        refit(setting.fit.request, cov=f"cluster:{group}"),
    )
    return Finding("untested", said, tests, {"autocorrelation": rho}, [remedy])


def _remedies(setting: Setting) -> list[Advice]:
    request = setting.fit.request
    order = setting.order or request.order
    robust = refit(request, cov="hac", order=order)
    modelled = refit(request, estimator=PraisWinsten(), order=order)
    found = []
    if robust.is_possible:
        found.append(Advice(Message("Keep the estimates, and correct their errors:"), robust))
    if request.estimator == LEAST_SQUARES and modelled.is_possible:
        found.append(Advice(Message("Or model the correlation:"), modelled))
    return found


def _breusch_godfrey(n: int, pairs: Pairs, rss: float) -> Evidence:
    """The residual before the first counts as 0."""
    along = pairs.total[:-1, -1]
    left = rss - float(pairs.tail[-1, 0] ** 2 + along @ along)
    if left <= 1e-12 * rss:
        return Evidence("breusch_godfrey", reason=Message("Too few rows."))
    return chi_square_test("breusch_godfrey", n * pairs.total[-1, -1] ** 2 / (left * rss), 1)


def _normal_tails(d: float, n: int, first: Pairs, second: Pairs) -> tuple[float, float]:
    """From the exact mean and variance of d = e'Ae/e'e, with A the sum of squared differences."""
    from scipy.special import ndtr

    one = first.total[:-1, :-1]
    two = second.total[:-1, :-1]
    ends = np.hstack([second.head[:-1], second.tail[:-1]])
    rank = len(one)
    outer = ends[:, [0, 3]]
    inside = 2 * np.eye(rank) - one - one.T - outer @ outer.T
    squared = 6 * rank - 8 * one.trace() + 2 * two.trace() - 4 * np.square(outer).sum()
    squared += 2 * (ends[:, 0] @ ends[:, 1] + ends[:, 2] @ ends[:, 3])
    total = 2 * (n - 1) - inside.trace()
    squares = 2 * (3 * n - 4) - 2 * squared + np.square(inside).sum()
    mean = total / (n - rank)
    z = (d - mean) / math.sqrt(2 * (squares - total * mean) / ((n - rank) * (n - rank + 2)))
    return max(float(ndtr(z)), SMALLEST_P), max(float(ndtr(-z)), SMALLEST_P)


def _exact_tails(d: float, basis: Floats) -> tuple[float, float]:
    """Under normal errors, d is a weighted mean of the eigenvalues of A among the residuals."""
    residual_space = np.linalg.qr(basis.T, "complete").Q[:, len(basis) :]
    steps = np.diff(residual_space, axis=0)
    weights = np.linalg.eigvalsh(steps.T @ steps) - d
    if np.ptp(weights) < 1e-9:
        return math.nan, math.nan
    lower = weights.sum() > 0
    small = max(_chance_negative(weights if lower else -weights), SMALLEST_P)
    return (small, 1 - small) if lower else (1 - small, small)


def _chance_negative(weights: Floats) -> float:
    """P(Σ wχ²₁ < 0), inverting the generating function through its saddle point, to keep tails."""
    if weights.min() > -1e-12:
        return 0.0
    low = 0.0
    high = -0.5 / weights.min()
    for _ in range(60):
        saddle = (low + high) / 2
        falling = (weights / (1 + 2 * saddle * weights)).sum() + 1 / saddle > 0
        low, high = (saddle, high) if falling else (low, saddle)
    width = (2 * np.square(weights / (1 + 2 * saddle * weights)).sum() + saddle**-2) ** -0.5
    step = 0.04
    nodes = np.arange(step / 2, 40, step)
    points = saddle + 1j * width * np.sinh(nodes)
    values = np.exp(-0.5 * np.log1p(2 * np.outer(points, weights)).sum(axis=1)) / points
    return min(float(values.real @ np.cosh(nodes)) * width * step / math.pi, 1.0)
