"""The rules that choose k. To add one, write a function and list it in RULES."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.shrinkage.estimators import Problem
from esquadro.shrinkage.spectral import Spectral
from esquadro.solving.spectrum import decompose
from esquadro.validation.components import PrincipalAxes, ridge_grid
from esquadro.validation.errors import Validation, validated
from esquadro.validation.training import Training

_THETA_STEPS = 100_000
_POINTS_A_DECADE = 3
_NODES = 17
_LOWER_END = Message(
    "The search for k ended on its lower boundary: by this rule, no k does better than 0."
)
_UPPER_END = Message(
    "The search for k ended on its upper boundary: by this rule the predictors tell nothing, and "
    "every slope shrinks to about 0."
)


class ChosenK(NamedTuple):
    k: float
    """θ where there is a k for each column; NaN if those were given one by one."""
    by_column: Floats | None = None
    boundary: Message | None = None
    tried: tuple[Floats, Validation] | None = None
    """The values of k that were cross-validated, and how they did."""


RuleForK = Callable[[Spectral, float], ChosenK]
"""Takes the largest VIF allowed, which most rules ignore."""


def _hkb(problem: Spectral, _: float) -> ChosenK:
    return _plug_in(problem, np.square(problem.along / problem.values).mean())


def _lawless_wang(problem: Spectral, _: float) -> ChosenK:
    return _plug_in(problem, np.square(problem.along).mean())


def _kibria_gm(problem: Spectral, _: float) -> ChosenK:
    with np.errstate(divide="ignore"):
        return _plug_in(problem, np.exp(2 * np.log(np.abs(problem.along / problem.values)).mean()))


def _kibria_median(problem: Spectral, _: float) -> ChosenK:
    with np.errstate(divide="ignore"):
        return _plug_in(problem, 1 / np.median(np.square(problem.values / problem.along)))


def _plug_in(problem: Spectral, signal: float) -> ChosenK:
    s2 = _error_variance(problem)
    if not signal:
        raise EsquadroError("It would divide by a coefficient that is exactly 0.")
    return ChosenK(float(s2 / signal))


def _error_variance(problem: Spectral) -> float:
    if not problem.df:
        raise EsquadroError("It needs s², and least squares has no residual degrees of freedom.")
    return problem.s2


def _mallows(problem: Spectral, _: float) -> ChosenK:
    s2 = _error_variance(problem)

    def excess(ks: Floats) -> Floats:
        """s² times the criterion, less its value at 0, which would drown the differences."""
        lost = problem.lost_to_ridge(ks)
        values: Floats = np.square(lost) @ np.square(problem.along) - 2 * s2 * lost.sum(axis=1)
        return values

    return _minimum(problem, excess)


def _gcv(problem: Spectral, _: float) -> ChosenK:
    def criterion(ks: Floats) -> Floats:
        lost = problem.lost_to_ridge(ks)
        added = np.square(lost) @ np.square(problem.along)
        freed = lost.sum(axis=1)
        values: Floats = added / (freed + problem.df) ** 2
        if problem.rss and problem.df:  # Its logarithm, less that at 0, keeps the differences.
            values = np.log1p(added / problem.rss) - 2 * np.log1p(freed / problem.df)
        return values

    return _minimum(problem, criterion)


def _press(problem: Spectral, _: float) -> ChosenK:
    return _minimum(problem, problem.press)


def _reml(problem: Spectral, _: float) -> ChosenK:
    """The slopes are random, with a variance of σ²/k. This is ridge-regression BLUP."""
    return _minimum(problem, problem.deviances)


def by_cross_validation(problem: Spectral, whole: Training) -> ChosenK:
    ks = ridge_grid(problem.eigenvalues)
    validation = validated(whole, lambda training: PrincipalAxes(training).ridge(ks))
    ends = {0: _UPPER_END, len(ks) - 1: _LOWER_END}
    return ChosenK(float(ks[validation.best]), None, ends.get(validation.best), (ks, validation))


def _minimum(problem: Spectral, criterion: Callable[[Floats], Floats]) -> ChosenK:
    """A grid over log k, then a polynomial through the best stretch: PRESS takes two passes."""
    from numpy.polynomial import Chebyshev

    low = 1e-6 * problem.eigenvalues[-1]
    high = 1e6 * problem.eigenvalues[0]
    if problem.rss and problem.df and (signal := np.square(problem.along / problem.values).max()):
        low = min(low, 1e-3 * problem.s2 / signal)
    logs = np.arange(math.log(low), math.log(high), math.log(10) / _POINTS_A_DECADE)
    best = int(criterion(np.exp(logs)).argmin())
    if best == 0:
        return ChosenK(0.0, boundary=_LOWER_END)
    if best == len(logs) - 1:
        return ChosenK(math.exp(logs[-1]), boundary=_UPPER_END)
    start = logs[best - 1]
    stop = logs[best + 1]
    curve = Chebyshev.interpolate(lambda x: criterion(np.exp(x)), _NODES - 1, [start, stop])
    turns = np.append(np.clip(curve.deriv().roots().real, start, stop), logs[best])
    return ChosenK(math.exp(turns[np.argmin(curve(turns))]))


def _vif(problem: Spectral, max_vif: float) -> ChosenK:
    """Every VIF falls as k grows, and is at most 1/4k."""
    shares = np.square(problem.vectors * problem.values)

    def holds(k: float) -> bool:
        return bool((shares @ (problem.eigenvalues + k) ** -2.0).max() <= max_vif)

    if holds(0.0):
        return ChosenK(0.0)
    low = 1e-17 * problem.eigenvalues[-1]
    high = 0.26 / max_vif
    while high > low * (1 + 1e-13):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (low, middle) if holds(middle) else (middle, high)
    return ChosenK(high * (1 + 1e-12))  # So that no rounding takes a VIF past the limit.


def _vif_weighted(problem: Spectral, max_vif: float) -> ChosenK:
    """K = θD. Ridge on Z·D^-½ has one k, θ, so one decomposition serves every step."""
    if not isinstance(problem, Problem) or problem.design.is_singular:
        raise EsquadroError("It needs every VIF, and that of an aliased term is infinite.")
    design = problem.design
    weights = design.vif / design.vif.max()
    if design.vif.max() <= max_vif:
        return ChosenK(0.0, 0.0 * weights)
    roots = np.sqrt(weights)
    values, vectors, _ = decompose(design.factor / roots, design.inverse * roots[:, None])
    shares = np.square(vectors * values / roots[:, None])

    def largest(step: int) -> float:
        return float((shares @ (values**2 + step / _THETA_STEPS) ** -2.0).max())

    step = bisect_left(range(_THETA_STEPS + 1), True, key=lambda step: largest(step) <= max_vif)
    if step > _THETA_STEPS:
        raise EsquadroError(
            "No θ up to 1 brings every VIF to {limit:g}; the largest is still {vif:.4g}. Raise "
            "{option.max_vif}, or use the rule vif.",
            limit=max_vif,
            vif=largest(_THETA_STEPS),
        )
    return ChosenK(step / _THETA_STEPS, step / _THETA_STEPS * weights)


RULES: dict[str, RuleForK] = {
    "hkb": _hkb,
    "lawless-wang": _lawless_wang,
    "kibria-gm": _kibria_gm,
    "kibria-median": _kibria_median,
    "mallows": _mallows,
    "gcv": _gcv,
    "press": _press,
    "vif": _vif,
    "vif-weighted": _vif_weighted,
    "reml": _reml,
}
CROSS_VALIDATION = "cv"
"""The rule that takes folds, and so is never among those compared."""


def about_reml(shares: Sequence[float]) -> Message:
    share, low, high = (100 * own for own in shares)
    return Message(
        "By REML this is ridge-regression BLUP, with the slopes taken as random. The terms account "
        "for {share:.1f}% of the variance (95%: {low:.0f} to {high:.0f}%). If they are markers, "
        "that is the genomic heritability.",
        share=share,
        low=low,
        high=high,
    )
