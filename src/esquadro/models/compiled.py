"""Predictions of a plain linear model, and whether each row is outside, in one read of the rows."""

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.compiling import jit
from esquadro.moments.compiled import column_at, fetch_ahead

_BLOCK_ROWS = 256


@jit("contract")
def predict(
    places: Integers,
    terms: Floats,
    constant: float,
    origin: float,
    basis: Floats,
    most_leverage: float,
    predicted: Floats,
    outside: Mask,
) -> bool:
    """Whether every prediction is finite.

    `terms` has a row for each column: shift, slope, lowest, highest, mean less the shift, and what
    its square about the mean can add to a leverage. `basis` takes ones and shifted columns to it.
    """
    rows = len(predicted)
    bounds = np.empty(_BLOCK_ROWS)
    beyond = np.empty(_BLOCK_ROWS)
    totals = np.empty(_BLOCK_ROWS)
    shifted = np.empty((len(places), _BLOCK_ROWS))
    unfinished = 0
    for start in range(0, rows, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, rows - start)
        for i in range(count):
            totals[i] = constant
            bounds[i] = basis[0, 0] ** 2
            beyond[i] = 0.0
        for j in range(len(places)):
            fetch_ahead(places[j : j + 1], start + 2 * _BLOCK_ROWS, start + 3 * _BLOCK_ROWS)
            column = column_at(places[j], start, count, shifted[j])
            shift = terms[j, 0]
            slope = terms[j, 1]
            lowest = terms[j, 2]
            highest = terms[j, 3]
            centre = terms[j, 4]
            weight = terms[j, 5]
            for i in range(count):
                value = column[i]
                totals[i] += slope * (value - shift)
                bounds[i] += weight * (value - shift - centre) ** 2
                beyond[i] = 1.0 if (value < lowest) | (value > highest) else beyond[i]
        doubts = 0
        for i in range(count):
            doubts += bounds[i] > most_leverage
        if doubts:
            _leverages(places, terms, basis, start, count, shifted, bounds)
        own = predicted[start : start + count]
        marks = outside[start : start + count]
        for i in range(count):
            own[i] = totals[i] + origin
            unfinished += own[i] * 0.0 != 0.0
        for i in range(count):
            marks[i] = (beyond[i] > 0.0) | (bounds[i] > most_leverage)
    return unfinished == 0


@jit("contract")
def _leverages(
    places: Integers,
    terms: Floats,
    basis: Floats,
    start: int,
    count: int,
    shifted: Floats,
    out: Floats,
) -> None:
    along = np.empty(count)
    for i in range(count):
        out[i] = basis[0, 0] ** 2
    for k in range(len(places)):
        own = shifted[k]
        column = column_at(places[k], start, count, own)
        shift = terms[k, 0]
        first = basis[k + 1, 0]
        last = basis[k + 1, k + 1]
        for i in range(count):
            own[i] = column[i] - shift
        for i in range(count):
            along[i] = first + last * own[i]
        for j in range(0, k - 3, 4):
            w0 = basis[k + 1, j + 1]
            w1 = basis[k + 1, j + 2]
            w2 = basis[k + 1, j + 3]
            w3 = basis[k + 1, j + 4]
            x0 = shifted[j]
            x1 = shifted[j + 1]
            x2 = shifted[j + 2]
            x3 = shifted[j + 3]
            for i in range(count):
                along[i] = along[i] + w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
        for j in range(k - k % 4, k):
            weight = basis[k + 1, j + 1]
            earlier = shifted[j]
            for i in range(count):
                along[i] += weight * earlier[i]
        for i in range(count):
            out[i] += along[i] * along[i]
