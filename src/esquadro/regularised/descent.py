"""The lasso and the elastic net, solved to rounding. Compiled.

It minimises ½‖y − Zb‖² + Σ λw‖b_g‖ + ½μ‖b‖², where each group g is one column or several
orthonormal ones. Coordinate descent finds which are in the model. It would crawl on collinear
columns, so Newton's method then solves for those, with a Cholesky factor that is updated as they
enter and leave.
"""

import math
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.compiling import jit

# Dependent columns leave the factor invertible, and a step along them ends at a change of sign.
_DAMPING = 1e-13
_DEPENDENT = 1e-5
_MOST_ROUNDS = 100_000
_ROUNDS_OF_A_FACTOR = 50


class Descent(NamedTuple):
    """What is solved, and how far it has got."""

    columns: Floats
    squares: Floats
    """Each column's squared length, at most 1."""
    starts: Integers
    """Of each group, and then the end."""
    weights: Floats
    owners: Integers
    slopes: Floats
    residual: Floats
    factor: Floats
    """Upper triangular, for the first `size[0]` columns in `order`."""
    order: Integers
    size: Integers
    is_factored: Integers
    """For each column."""
    widest: int
    """The most columns in a group."""


@jit("reassoc", "contract")
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@jit("contract")
def _subtract(values: Floats, times: float, other: Floats) -> None:
    for i in range(len(values)):
        values[i] -= times * other[i]


@jit()
def _length(state: Descent, group: int, slopes: Floats) -> float:
    own = slopes[state.starts[group] : state.starts[group + 1]]
    return math.sqrt(_dot(own, own))


@jit()
def _sweep(
    state: Descent, working: Integers, penalty: float, ridge: float, tolerance: float
) -> bool:
    """It moves only the groups that break their condition, and says whether none did."""
    columns, slopes, residual = state.columns, state.slopes, state.residual
    gradient = np.empty(state.widest)
    is_solved = True
    for group in working:
        start = state.starts[group]
        width = state.starts[group + 1] - start
        bound = penalty * state.weights[group]
        curvature = state.squares[start] if width == 1 else 1.0
        length = _length(state, group, slopes)
        pull = ridge + bound / length if length else 0.0
        breach = 0.0
        for i in range(width):
            gradient[i] = _dot(columns[start + i], residual)
            breach += (gradient[i] - pull * slopes[start + i]) ** 2
        if math.sqrt(breach) <= tolerance + (0.0 if length else bound):
            continue
        is_solved = False
        for i in range(width):
            gradient[i] += curvature * slopes[start + i]
        reach = math.sqrt(_dot(gradient[:width], gradient[:width]))
        share = (1 - bound / reach) / (curvature + ridge) if reach > bound else 0.0
        for i in range(width):
            _subtract(residual, share * gradient[i] - slopes[start + i], columns[start + i])
            slopes[start + i] = share * gradient[i]
    return is_solved


@jit()
def _forward(factor: Floats, values: Floats, size: int) -> None:
    for i in range(size):
        values[i] /= factor[i, i]
        _subtract(values[i + 1 : size], values[i], factor[i, i + 1 : size])


@jit()
def _append(state: Descent, column: int, penalty: float, ridge: float, work: Floats) -> None:
    size = state.size[0]
    group = state.owners[column]
    slopes = state.slopes
    for i in range(size):
        work[i] = _dot(state.columns[state.order[i]], state.columns[column])
    diagonal = state.squares[column] + ridge
    if state.starts[group + 1] - state.starts[group] > 1:
        length = _length(state, group, slopes)
        bend = penalty * state.weights[group] / length
        diagonal += bend * (1 - (slopes[column] / length) ** 2)
        for earlier in range(state.starts[group], column):
            work[size - column + earlier] -= bend * slopes[column] * slopes[earlier] / length**2
    _forward(state.factor, work, size)
    for i in range(size):
        state.factor[i, size] = work[i]
    state.factor[size, size] = math.sqrt(max(diagonal - _dot(work[:size], work[:size]), _DAMPING))
    state.order[size] = column
    state.is_factored[column] = 1
    state.size[0] += 1


@jit("contract")
def _remove(state: Descent, place: int) -> None:
    """Rotations make the factor triangular again."""
    factor = state.factor
    size = state.size[0] - 1
    state.is_factored[state.order[place]] = 0
    for i in range(place, size):
        state.order[i] = state.order[i + 1]
    for i in range(place + 1):
        row = factor[i, place : size + 1]
        for j in range(size - place):
            row[j] = row[j + 1]
    for i in range(place, size):
        upper = factor[i, i:size]
        lower = factor[i + 1, i : size + 1]
        length = math.hypot(upper[0], lower[1])
        cosine = upper[0] / length
        sine = lower[1] / length
        for j in range(size - i):
            above = upper[j]
            below = lower[j + 1]
            upper[j] = cosine * above + sine * below
            lower[j] = cosine * below - sine * above
    state.size[0] = size


@jit()
def _factorise(state: Descent, working: Integers, penalty: float, ridge: float, anew: bool) -> bool:
    """For the groups in the model. True if it stopped at a lone column that the others determine,
    since a run of those would blow up."""
    work = np.empty(len(state.order))
    for place in range(state.size[0] - 1, -1, -1):
        if anew or state.slopes[state.order[place]] == 0:
            _remove(state, place)
    for group in working:
        if not state.is_factored[state.starts[group]] and _length(state, group, state.slopes):
            if state.size[0] + state.starts[group + 1] - state.starts[group] > len(state.order):
                return False
            for column in range(state.starts[group], state.starts[group + 1]):
                _append(state, column, penalty, ridge, work)
            last = state.size[0] - 1
            if (
                state.factor[last, last] < _DEPENDENT
                and state.starts[group + 1] - state.starts[group] == 1
            ):
                return True
    return False


@jit()
def _penalty_of(state: Descent, working: Integers, penalty: float, ridge: float) -> float:
    total = 0.0
    for group in working:
        length = _length(state, group, state.slopes)
        total += length * (penalty * state.weights[group] + ridge * length / 2)
    return total


@jit()
def _newton(state: Descent, working: Integers, penalty: float, ridge: float) -> None:
    """A lone column that would change its sign leaves at 0, and the step goes on without it."""
    slopes, factor, order = state.slopes, state.factor, state.order
    count = state.size[0]
    moved = order[:count].copy()
    before = np.empty(count)
    wanted = np.empty(count)
    for i in range(count):
        group = state.owners[order[i]]
        pull = ridge + penalty * state.weights[group] / _length(state, group, slopes)
        before[i] = slopes[order[i]]
        wanted[i] = _dot(state.columns[order[i]], state.residual) - pull * before[i]
    worst = _dot(state.residual, state.residual) / 2 + _penalty_of(state, working, penalty, ridge)
    while state.size[0]:
        size = state.size[0]
        step = wanted[:size].copy()
        _forward(factor, step, size)
        share = 1.0
        leaving = -1
        for i in range(size - 1, -1, -1):
            step[i] = (step[i] - _dot(factor[i, i + 1 : size], step[i + 1 :])) / factor[i, i]
            group = state.owners[order[i]]
            is_lone = state.starts[group + 1] - state.starts[group] == 1
            if is_lone and slopes[order[i]] * (slopes[order[i]] + share * step[i]) < 0:
                share = -slopes[order[i]] / step[i]
                leaving = i
        for i in range(size):
            slopes[order[i]] += share * step[i]
        if leaving < 0:
            break
        slopes[order[leaving]] = 0.0
        _remove(state, leaving)
        for i in range(leaving, size - 1):
            wanted[i] = wanted[i + 1]
        for i in range(size - 1):
            wanted[i] *= 1 - share
    # With groups the objective is not quadratic, and the step may be too long.
    change = 1.0
    for halving in range(40):
        for i in range(count):
            column = moved[i]
            _subtract(state.residual, change * (slopes[column] - before[i]), state.columns[column])
            if halving:
                slopes[column] = (slopes[column] + before[i]) / 2
        now = _dot(state.residual, state.residual) / 2 + _penalty_of(state, working, penalty, ridge)
        if now <= worst * (1 + 1e-13) + 1e-15:
            return
        change = -0.5


@jit()
def follow(
    state: Descent,
    working: Integers,
    penalties: Floats,
    ridges: Floats,
    shown: Integers,
    slopes: Floats,
    residuals: Floats,
) -> bool:
    """Over the `working` groups, it fills in a row of the `shown` slopes and one of the residuals
    for each penalty. False if it did not converge."""
    for place in range(len(penalties)):
        penalty = penalties[place]
        ridge = ridges[place]
        changes_shape = ridge > 0 or state.widest > 1
        size = 0.0
        active = 0
        for column in shown:
            size += abs(state.slopes[column])
            active += state.slopes[column] != 0
        tolerance = max(1e-10 * penalty, 1e-14 * (10 + size))
        # Where the factor must be made anew, sweeps get as much work as that would take.
        sweeps = 1 + active * active // (2 * len(shown)) if changes_shape else 1
        for turn in range(_MOST_ROUNDS + 1):
            if turn == _MOST_ROUNDS:
                return False
            is_due = (turn + changes_shape) % sweeps == 0
            anew = changes_shape or turn % _ROUNDS_OF_A_FACTOR == _ROUNDS_OF_A_FACTOR - 1
            for _ in range(len(shown) * is_due):
                has_more = _factorise(state, working, penalty, ridge, anew)
                _newton(state, working, penalty, ridge)
                anew = False
                if not has_more:
                    break
            if _sweep(state, working, penalty, ridge, tolerance):
                break
        for i in range(len(shown)):
            slopes[place, i] = state.slopes[shown[i]]
        for i in range(len(state.residual)):
            residuals[place, i] = state.residual[i]
    return True
