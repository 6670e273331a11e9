"""Newton's method on θ: by the average information at first, and then by the Hessian itself."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.multilevel.likelihood import Likelihood, Point

_ROUGH_STEPS = 12
_MOST_STEPS = 100
_ROUGH = 1e-7
_FINE = 1e-15
"""On Newton's decrement, which is about twice what the criterion has yet to fall."""
_WITHIN_ROUNDING = 1e-4
# Of the variance that a group's own rows leave its effect.
_NO_VARIANCE = 1e-6
_LEAST_RSS = 1e-12
_FEW_EFFECTS = 2000
_FEW_LEVELS = 100
_MOST_LEANINGS = 6


class Optimum(NamedTuple):
    point: Point
    hessian: Floats


def optimum_of(likelihood: Likelihood) -> Optimum:
    """With few levels the likelihood may have several peaks, so there are several starts."""
    start = _start(likelihood)
    starts = [start]
    if min(map(len, likelihood.sums)) < _FEW_LEVELS and _is_small(likelihood):
        starts += [[size * np.eye(len(root)) for root in start] for size in (0.2, 10.0)]
        starts += _leaning_starts(likelihood, start)
    try:
        points = [_descended(likelihood.at(roots)) for roots in starts]
        optimum = _polished(min(points, key=lambda point: point.criterion))
    except np.linalg.LinAlgError:
        raise _no_residual() from None
    if optimum is None:
        raise EsquadroError(
            "The search for the variances did not converge. Simplify the random terms: (x||g) in "
            "place of (x|g), or fewer of them."
        )
    return optimum


def _no_residual() -> EsquadroError:
    return EsquadroError(
        "The search for the variances did not converge: the random effects fit the rows exactly, "
        "or all but. If the response is the same on all the rows of a group, fit one row of each."
    )


def _is_small(likelihood: Likelihood) -> bool:
    crossed = likelihood.equations.crossed
    effects = sum(one[..., 0].size for one in likelihood.sums)
    return effects <= _FEW_EFFECTS and (crossed is None or crossed.size <= _FEW_EFFECTS // 10)


def _start(likelihood: Likelihood) -> list[Floats]:
    """Each effect's variance by a one-way analysis of the residuals, shared among the groupings."""
    groupings = likelihood.equations.groupings
    roots = []
    for one in groupings:
        sizes = one.grams.diagonal(0, 1, 2)
        squares = np.square(one.sums[..., -1])
        between = (squares / np.maximum(sizes, 1e-12)).sum(axis=0)
        levels = len(sizes)
        residual_df = max(likelihood.df - levels * len(between), likelihood.df / 10)
        within = max(1 - between.sum(), (1 - between.max()) / 10, _LEAST_RSS) / residual_df
        roots.append(np.sqrt(np.maximum((between / levels / within - 1) / len(groupings), 0.25)))
    return list(map(np.diag, roots))


def _leaning_starts(likelihood: Likelihood, start: list[Floats]) -> Iterator[list[Floats]]:
    """Correlated effects can have a peak for each way that they lean together."""
    for f, i, j in [place for place in likelihood.places if place[1] != place[2]][:_MOST_LEANINGS]:
        for sign in (1, -1):
            root = start[f] / 5
            root[[j, i], j] = start[f][j, j], sign * start[f][i, i]
            yield [*start[:f], root, *start[f + 1 :]]


def _descended(point: Point) -> Point:
    for _ in range(_ROUGH_STEPS):
        step, decrement = _newton(point, point.average_information())
        if decrement < _ROUGH or (better := _searched(point, step, decrement)) is None:
            break
        point = better
    return point


def _polished(point: Point) -> Optimum | None:
    likelihood = point.likelihood
    is_small = _is_small(likelihood)
    last = math.inf
    for _ in range(_MOST_STEPS):
        if point.rss < _LEAST_RSS:
            raise np.linalg.LinAlgError
        point = _on_boundary(point)
        hessian = _hessian(point, is_central=is_small)
        step, decrement = _newton(point, hessian)
        is_stalled = last / 4 < decrement < _ROUGH * max(1, 1e-9 / point.rss)
        last = decrement
        better = None
        if decrement > (_FINE if is_small else 4 * _ROUGH) and not is_stalled:
            if (better := _searched(point, step, decrement)) is None:
                return None
        elif (better := _off_saddle(point, hessian)) is None:
            return Optimum(point, hessian)
        point = better
    return None


def _sizes(point: Point) -> Floats:
    """Of each of θ: the deviation along its row's axis, or of a modest effect."""
    return np.array([max(point.lengths[f][i], 0.3) for f, i, _ in point.likelihood.places])


def _newton(point: Point, hessian: Floats) -> tuple[Floats, float]:
    """Downhill even where the criterion is concave, and with its decrement."""
    lengths = np.sqrt(np.abs(hessian.diagonal())) + 1e-6 / _sizes(point)
    values, vectors = np.linalg.eigh(hessian / np.outer(lengths, lengths))
    along = point.gradient / lengths @ vectors
    values = np.maximum(np.abs(values), 1e-7)
    return -vectors @ (along / values) / lengths, float(along @ (along / values))


def _searched(point: Point, step: Floats, decrement: float) -> Point | None:
    reach = np.array([max(point.lengths[f][j], 0.3) for f, _, j in point.likelihood.places])
    length = min(2 / float(np.abs(step / reach).max()), 1.0)
    slack = _rounding(point) if decrement < _WITHIN_ROUNDING else 0
    for _ in range(30):
        trial = _tried(point, length * step)
        if trial and trial.criterion < point.criterion - 1e-4 * length * decrement + slack:
            break
        length /= 3
    else:
        return None
    # Far below a large variance the criterion is steep, and Newton's steps are short.
    while point.criterion - trial.criterion > max(0.6 * length * decrement, 1):
        further = _tried(point, 2.5 * length * step)
        if further is None or further.criterion >= trial.criterion:
            break
        trial = further
        length *= 2.5
    return trial


def _tried(point: Point, step: Floats) -> Point | None:
    with suppress(np.linalg.LinAlgError):
        return point.likelihood.at(point.moved(step))
    return None


def _hessian(point: Point, is_central: bool) -> Floats:
    """By differences of the gradient, whose rounding grows as the residual shrinks."""
    noise = 1e-15 / point.rss
    steps = _sizes(point) * (noise ** (1 / 3) if is_central else 10 * noise**0.5)
    rows = []
    for step, size in zip(np.diag(steps), steps, strict=True):
        behind = point.gradient_after(-step) if is_central else point.gradient
        rows.append((point.gradient_after(step) - behind) / (size * (1 + is_central)))
    hessian: Floats = (np.array(rows) + np.transpose(rows)) / 2
    return hessian


def _off_saddle(point: Point, hessian: Floats) -> Point | None:
    """A variance of 0 has no gradient, even where it ought to grow."""
    sizes = _sizes(point)
    values, vectors = np.linalg.eigh(hessian * np.outer(sizes, sizes))
    for length in (1, 0.3, 0.1, 0.03, 0.01) if values[0] < -1e-5 else ():
        trial = _tried(point, length * sizes * vectors[:, 0])
        if trial and trial.criterion < point.criterion - 1e-9 - _rounding(point):
            return trial
    return None


def _on_boundary(point: Point) -> Point:
    """With each variance that has all but vanished made 0."""
    lengths = [np.where(own**2 < _NO_VARIANCE, 0.0, own) for own in point.lengths]
    if all(map(np.array_equal, lengths, point.lengths)):
        return point
    trial = Point(point.likelihood, point.axes, lengths)
    return trial if trial.criterion < point.criterion + 1e-8 + _rounding(point) else point


def _rounding(point: Point) -> float:
    """Of the criterion. The residual sum of squares is what a subtraction leaves."""
    return float(1e-14 * point.likelihood.df / point.rss + 1e-12)
