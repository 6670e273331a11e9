"""Partial least squares of one response, by orthogonal scores. The columns are never deflated."""

import math
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.validation.training import Solutions, Training

_EXHAUSTED = 1e-12


class Latent(NamedTuple):
    """A row for each component that the data have, up to the number asked for."""

    weights: Floats
    scores: Floats
    """Of unit length."""
    lengths: Floats
    """Those that the scores had."""
    directions: Floats
    """The slopes that give each score."""
    along: Floats
    """The target along each."""

    def solutions(self, count: int) -> Solutions:
        """With none, one, two and so on. Past the last component the fit stays as it is."""
        slopes = np.zeros((count + 1, self.directions.shape[1]))
        slopes[1 : len(self.along) + 1] = self.directions * self.along[:, None]
        return Solutions(slopes.cumsum(axis=0))


def latent_of(training: Training, count: int) -> Latent:
    columns = training.columns
    width, height = columns.shape
    weights = np.empty((count, width))
    # Each score, and then its direction, so that one step makes both orthogonal to the earlier.
    both = np.empty((count, height + width))
    lengths = np.empty(count)
    along = np.empty(count)
    residual = training.target.copy()
    found = 0
    while found < count:
        weight = columns @ residual
        if (size := math.sqrt(weight @ weight)) <= _EXHAUSTED * training.deviation:
            break
        weights[found] = both[found, height:] = weight / size
        own = both[found]
        score = own[:height]
        np.matmul(weights[found], columns, out=score)
        own -= both[:found, :height] @ score @ both[:found]
        own -= both[:found, :height] @ score @ both[:found]
        lengths[found] = length = math.sqrt(score @ score)
        if length <= training.folds.noise:
            break
        own /= length
        along[found] = score @ residual
        residual -= along[found] * score
        found += 1
    return Latent(
        weights[:found],
        both[:found, :height],
        lengths[:found],
        both[:found, height:],
        along[:found],
    )
