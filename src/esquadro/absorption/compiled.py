"""The Numba twins of `Schur`'s work on each step, for millions of meetings.

The meetings are in the order of the eliminated levels, of which level g has those from
`starts[g]` to `starts[g + 1]`. `others` has a row for each meeting, with its other levels.
"""

import numpy as np
from numpy.typing import NDArray

from esquadro.arrays import Floats, Integers
from esquadro.compiling import jit
from esquadro.moments.compiled import fetch_row

Levels = NDArray[np.uint32]
AT_ONCE = 4


@jit()
def group(
    own: Integers,
    others: Integers,
    weights: Floats,
    places: Integers,
    levels: Levels,
    ordered: Floats,
) -> None:
    """Put each meeting in the next of its eliminated level's `places`, unless that is -1."""
    for i in range(len(own)):
        fetch_row(places, own, i)
        place = places[own[i]]
        if place >= 0:
            places[own[i]] = place + 1
            ordered[place] = weights[i]
            for factor in range(len(others)):
                levels[place, factor] = others[factor, i] - len(places)


@jit()
def diagonal(starts: Integers, others: Levels, weights: Floats, size: int) -> Floats:
    """What the eliminated levels leave of each other level's sum of squares."""
    left = np.zeros(size)
    met = np.zeros(size)
    for g in range(len(starts) - 1):
        total = 0.0
        for i in range(starts[g], starts[g + 1]):
            total += weights[i]
            for level in others[i]:
                met[level] += weights[i]
        for i in range(starts[g], starts[g + 1]):
            for level in others[i]:
                left[level] += met[level] * (1 - met[level] / total)
                met[level] = 0.0
    return left


@jit("contract")
def product(
    starts: Integers, others: Levels, weights: Floats, effects: Floats, most: int
) -> Floats:
    """Of AT_ONCE columns of effects, given flat, written out so that they stay in registers."""
    image = np.zeros_like(effects)
    values = np.empty((most, AT_ONCE))
    factors = others.shape[1]
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for g in range(len(starts) - 1):
        first = np.uint64(starts[g])
        last = np.uint64(starts[g + 1])
        total = m0 = m1 = m2 = m3 = 0.0
        for i in range(first, last):
            v0 = v1 = v2 = v3 = 0.0
            for factor in range(factors):
                place = four * others[i, factor]
                v0 += effects[place]
                v1 += effects[place + one]
                v2 += effects[place + two]
                v3 += effects[place + three]
            weight = weights[i]
            total += weight
            m0 += weight * v0
            m1 += weight * v1
            m2 += weight * v2
            m3 += weight * v3
            values[i - first, 0] = v0
            values[i - first, 1] = v1
            values[i - first, 2] = v2
            values[i - first, 3] = v3
        share = 1 / total
        for i in range(first, last):
            weight = weights[i]
            v0 = weight * (values[i - first, 0] - m0 * share)
            v1 = weight * (values[i - first, 1] - m1 * share)
            v2 = weight * (values[i - first, 2] - m2 * share)
            v3 = weight * (values[i - first, 3] - m3 * share)
            for factor in range(factors):
                place = four * others[i, factor]
                image[place] += v0
                image[place + one] += v1
                image[place + two] += v2
                image[place + three] += v3
    return image


@jit("contract")
def move(
    values: Floats, sources: Integers, weights: Floats, targets: Integers, totals: Floats
) -> None:
    """Each meeting adds its source's row of values, weighted, to its target's row of totals."""
    for i in range(len(weights)):
        fetch_row(values, sources, i)
        fetch_row(totals, targets, i)
        source = np.uint64(sources[i])
        target = np.uint64(targets[i])
        for j in range(values.shape[1]):
            totals[target, j] += weights[i] * values[source, j]
