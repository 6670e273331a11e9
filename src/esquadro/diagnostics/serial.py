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
from esquadro.document import Command
from esquadro.message import Message
from esquadro.regression.evidence import SMALLEST_P, Evidence, chi_square_test
from esquadro.regression.observations import Plan, Summary
from esquadro.regression.remedy import rerun
from esquadro.regression.sequences import MOST_REPEATS, Pairs, in_turn, lag_products

_MOST_EXACT_ROWS = 500
_NAMES = ("durbin_watson", "breusch_godfrey")


def plan(setting: Setting) -> Plan[Finding]:
    fit = setting.fit
    if fit.options.endog:
        return not_applicable(Message("It is for least squares alone."), *_NAMES)
    if fit.estimate.tally.repeats > MOST_REPEATS:
        return not_applicable(Message("The frequencies are too large to take in turn."), *_NAMES)
    robust, summaries = setting.meat("hac"), {"lag 1": lag_products(1)}
    if fit.estimate.absorption:
        return Plan(summaries, lambda found: _within_groups(setting, found["lag 1"]))
    if setting.n <= _MOST_EXACT_ROWS:
        rows = Summary(lambda c: np.hstack(list(in_turn(c, c.basis))), lambda *two: np.hstack(two))
        summaries["basis"] = rows
    else:
        summaries["lag 2"] = lag_products(2)
    if setting.is_ordered:
        summaries["hac"] = robust.summary

    def conclude(found: dict[str, Any]) -> Finding:
        pairs, rss = found["lag 1"], setting.sigma**2 * fit.df_residual
        rho, d = _correlation_and_d(setting, pairs)
        if "basis" in found:
            below, above = _exact_tails(d, found["basis"])
        else:
            below, above = _normal_tails(d, setting.n, pairs, found["lag 2"])
        tests = [Evidence("durbin_watson", d, below), _breusch_godfrey(setting.n, pairs, rss)]
        sizes = {"autocorrelation": rho, "durbin_watson_p_negative": above}
        said = [Message("Successive residuals have a correlation of {rho:z.3f}.", rho=rho)]
        if not setting.is_ordered:
            said.append(
                Message("That means something only if the rows are in order of time or place.")
            )
            hint = Message(
                "For a verdict, give --order COLUMN. For rows in groups, use --cov cluster:COLUMN."
            )
            return Finding("untested", said, tests, sizes, [(hint, None)])
        ratios = setting.error_ratios(robust.finish(found["hac"]))
        said.append(ratio_text(Message("Newey-West"), ratios))
        either_side = [tests[0]._replace(p_value=2 * min(below, above)), tests[1]]
        verdict = verdict_of(either_side, ratios_matter(ratios) or abs(rho) > 0.2)
        if verdict in ("matters", "negligible") and fit.options.kind.name == "hac":
            verdict, said = "allowed_for", [*said, Message("The fit's own errors allow for this.")]
        remedies = _remedies(setting) if verdict == "matters" else []
        return Finding(
            verdict, said, tests, sizes | {"robust_error_ratios": list(ratios)}, remedies
        )

    return Plan(summaries, conclude)


def _correlation_and_d(setting: Setting, pairs: Pairs) -> tuple[float, float]:
    rss = setting.sigma**2 * setting.fit.df_residual
    rho = float(pairs.total[-1, -1]) / rss
    return rho, 2 * (1 - rho) - float(pairs.head[-1, 0] ** 2 + pairs.tail[-1, 0] ** 2) / rss


def _within_groups(setting: Setting, pairs: Pairs) -> Finding:
    rho, d = _correlation_and_d(setting, pairs)
    reason = Message("Absorbing a group itself correlates its residuals.")
    tests = [Evidence("durbin_watson", d), Evidence("breusch_godfrey", reason=reason)]
    said = [Message("Successive residuals have a correlation of {rho:z.3f}.", rho=rho)]
    if setting.fit.options.kind.name in ("cluster", "hac"):
        return Finding("allowed_for", said, tests, {"autocorrelation": rho}, [])
    group = setting.fit.estimate.layout.design.absorbed_keys[0]
    remedy = (
        Message("To allow for any correlation within the groups:"),
        rerun(setting.fit, cov=f"cluster:{group}"),
    )
    return Finding("untested", said, tests, {"autocorrelation": rho}, [remedy])


def _remedies(setting: Setting) -> list[tuple[Message, Command | None]]:
    fit, order = setting.fit, {"order": setting.order} if setting.order else {}
    if fit.estimator == "gls":
        return []
    found: list[tuple[Message, Command | None]] = [
        (Message("Keep the estimates, and correct their errors:"), rerun(fit, cov="hac", **order))
    ]
    if fit.estimator in ("ols", "wls") and not fit.options.freq:
        found.append((Message("Or model the correlation:"), rerun(fit, ar1=True, **order)))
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

    one, two = first.total[:-1, :-1], second.total[:-1, :-1]
    ends = np.hstack([second.head[:-1], second.tail[:-1]])
    rank, outer = len(one), ends[:, [0, 3]]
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
    low, high = 0.0, -0.5 / weights.min()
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
