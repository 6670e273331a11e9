"""The distribution of Durbin and Watson's d: the chance of one as low, and of one as high."""

import math

import numpy as np

from esquadro.arrays import Floats
from esquadro.inference.distributions import SMALLEST_P
from esquadro.rows.sequences import Pairs


def normal_tails(d: float, n: int, first: Pairs, second: Pairs) -> tuple[float, float]:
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


def exact_tails(d: float, basis: Floats) -> tuple[float, float]:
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
