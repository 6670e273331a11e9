"""From a start to the MM estimate over all the rows, a pass for each of Newton's steps."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.resistance.bisquare import BREAKDOWN, FOR_EFFICIENCY, FOR_SCALE, Bisquare
from esquadro.resistance.start import Start, solved_gently

_TOLERANCE = 1e-6
"""On a step, in scales. The error after one of Newton's is about its square."""
_TRUSTED_STEP = 0.15
_MOST_NEWTON_STEPS = 40
_MOST_STEPS = 1000

Work = Callable[[Floats, Floats, Floats], Floats]
"""From regressors, their target and their counts, to sums."""


class Passes(NamedTuple):
    total: Callable[[Work], Floats]
    """One pass, with the regressors in the basis of the start."""
    n: float


class Located(NamedTuple):
    slopes: Floats
    initial: Floats
    """The S-estimate."""
    scale: float


def held(parts: Sequence[tuple[Floats, Floats, Floats]]) -> Passes:
    n = sum(float(counts.sum()) for *_, counts in parts)
    return Passes(lambda work: reduce(np.add, (work(*part) for part in parts)), n)


def located(rows: Passes, start: Start) -> Located | None:
    """None if it does not converge."""
    initial = _descended(rows, start.slopes, start.scale, FOR_SCALE)
    final = initial and _descended(rows, *initial, FOR_EFFICIENCY)
    return Located(final[0], initial[0], initial[1]) if initial and final else None


def covariance_of(rows: Passes, found: Located) -> Floats:
    """Croux, Dhaene and Hoorelbeke's, which allows for outliers and for unequal variances."""

    def work(regressors: Floats, target: Floats, counts: Floats) -> Floats:
        final = Bisquare((target - found.slopes @ regressors) / found.scale, FOR_EFFICIENCY)
        initial = Bisquare((target - found.initial @ regressors) / found.scale, FOR_SCALE)
        scores = np.vstack([regressors * final.psi, initial.loss - BREAKDOWN])
        slopes = np.zeros((len(scores), len(scores)))
        slopes[:-1] = _products(regressors, final.psi_slope * counts, final.standard)
        slopes[-1, -1] = initial.loss_by_log_scale @ counts
        scores *= np.sqrt(counts)
        products = scores @ scores.T
        # The mean loss is short of the breakdown point by the share of the estimates.
        products[-1, -1] += 2 * BREAKDOWN * (initial.loss - BREAKDOWN) @ counts
        return np.array([slopes, products])

    slopes, products = rows.total(work)
    bread = np.linalg.pinv(slopes, rtol=1e-13)[:-1] * found.scale
    covariance: Floats = bread @ products @ bread.T
    return (covariance + covariance.T) / 2


def _descended(rows: Passes, slopes: Floats, scale: float, c: float) -> tuple[Floats, float] | None:
    """The scale moves with the slopes in the S-step, and is fixed in the M-step."""
    for count in range(_MOST_STEPS):
        trusted = _newton(rows, slopes, scale, c) if count < _MOST_NEWTON_STEPS else None
        step, growth = trusted or _reweighted(rows, slopes, scale, c)
        slopes = slopes + step * scale
        scale *= math.exp(growth)
        if _size(rows, step, growth) < _TOLERANCE * (1 if trusted else 1e-3):
            return slopes, scale
    return None


def _newton(rows: Passes, slopes: Floats, scale: float, c: float) -> tuple[Floats, float] | None:
    """None where the loss is not convex, or the step might leave this minimum for another."""
    hessian, by_log_scale, gradient, growth = _sums(rows, slopes, scale, c, attrgetter("psi_slope"))
    if np.linalg.eigvalsh(hessian)[0] < -1e-14 * hessian.max():
        return None
    step = solved_gently(hessian, gradient - by_log_scale * growth)
    return (step, growth) if _size(rows, step, growth) < _TRUSTED_STEP else None


def _reweighted(rows: Passes, slopes: Floats, scale: float, c: float) -> tuple[Floats, float]:
    gram, _, gradient, growth = _sums(rows, slopes, scale, c, attrgetter("weight"))
    return solved_gently(gram, gradient), min(max(growth, -0.5), 0.5)


def _sums(
    rows: Passes, slopes: Floats, scale: float, c: float, curvature: Callable[[Bisquare], Floats]
) -> tuple[Floats, Floats, Floats, float]:
    """Σ hxx' and Σ hux for the curvature h, Σ ψx, and Newton's step in the log of the scale."""
    width = len(slopes)

    def work(regressors: Floats, target: Floats, counts: Floats) -> Floats:
        bisquare = Bisquare((target - slopes @ regressors) / scale, c)
        sums = np.zeros((width + 1, width + 2))
        sums[:-1, :-1] = _products(regressors, curvature(bisquare) * counts, bisquare.standard)
        sums[:-1, -1] = regressors @ (bisquare.psi * counts)
        sums[-1, :2] = bisquare.loss @ counts, bisquare.loss_by_log_scale @ counts
        return sums

    sums = rows.total(work)
    loss, loss_by_log_scale = sums[-1, :2].tolist()
    growth = (loss - BREAKDOWN * (rows.n - width)) / max(loss_by_log_scale, 1e-300)
    return sums[:-1, :-2], sums[:-1, -2], sums[:-1, -1], growth if c == FOR_SCALE else 0.0


def _products(regressors: Floats, weights: Floats, standard: Floats) -> Floats:
    weighted = regressors * weights
    return np.column_stack([weighted @ regressors.T, weighted @ standard])


def _size(rows: Passes, step: Floats, growth: float) -> float:
    """About how far it moves a typical residual, in scales."""
    return max(float(np.linalg.norm(step)) / math.sqrt(rows.n), abs(growth))
