"""A start for the S-estimate, from rows held in memory: Salibián-Barrera and Yohai's search.

Matrices have a column for each row. Candidates are fits through just enough rows, and a few that a
monotone loss finds, which suit factors.
"""

import math
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.resistance.bisquare import BREAKDOWN, FOR_SCALE, Bisquare

_SEED = 1
_CANDIDATES = 500
_FINALISTS = 5
_SEARCHED_ROWS = 400
_HELD_CELLS = 1 << 19
_NORMAL_MEDIAN = 0.6745
_FAR_OUT = 10.0


class Drawn(NamedTuple):
    """Rows that stand for more."""

    white: Floats
    """The regressors, and then the target."""
    counts: Floats
    """How many observations each stands for."""
    luck: Floats
    """Its lot, over its chance of being drawn: even from 0 to 1."""

    def merge(self, other: "Drawn") -> "Drawn":
        return Drawn(*map(np.hstack, zip(self, other, strict=True)))

    def thinned(self, share: float, leverage: Floats) -> "Drawn":
        """Rows of high leverage are favoured, so that no rare level is left out."""
        chance = np.minimum(share + 10 * leverage, 1)
        kept = self.luck < chance
        chance = chance[kept]
        return Drawn(self.white[:, kept], self.counts[kept] / chance, self.luck[kept] / chance)


class Start(NamedTuple):
    conditioner: Floats
    """r × r: to a basis that is orthonormal over the rows that are not far out."""
    slopes: Floats
    """In that basis."""
    scale: float


def lots(numbers: Integers) -> Floats:
    """Even from 0 to 1, and fixed by a row's number, however the rows are shared out."""
    mixed = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    even: Floats = np.ldexp((mixed >> np.uint64(11)).astype(np.float64), -53)
    return even


def start_from(sample: Drawn, coordinates: Floats) -> Start:
    """`coordinates` has the user's columns in the basis of the sample."""
    damping = _damping(coordinates.T @ sample.white[:-1])
    conditioner, rank = _conditioner(sample.white[:-1] * (damping * np.sqrt(sample.counts)))
    white = np.vstack([conditioner[:rank] @ sample.white[:-1], sample.white[-1]])
    sample = sample._replace(white=white)
    leverage = np.square(white[:-1] * damping).sum(axis=0) * sample.counts
    few = sample.thinned(max(_SEARCHED_ROWS, 10 * rank) / len(damping), leverage)
    candidates, scales = _improved(few, _through_rows(few), steps=2)
    best = candidates[np.argsort(_scales(few, candidates, scales, 6))[:_FINALISTS]]
    finalists, scales = _improved(sample, np.vstack([best, _monotone(sample, damping)]), steps=50)
    scales = _scales(sample, finalists, scales, 30)
    slopes = np.pad(finalists[scales.argmin()], (0, len(conditioner) - rank))
    return Start(conditioner, slopes, float(scales.min()))


def _damping(columns: Floats) -> Floats:
    """What brings each row within some deviations of the median, in every column."""
    distances = np.abs(columns - np.median(columns, axis=1, keepdims=True))
    usual = np.quantile(distances, 0.6, axis=1, keepdims=True)
    is_measured = usual > 1e-13 * distances.max(axis=1, keepdims=True)
    furthest = (distances / np.where(is_measured, usual, np.inf)).max(axis=0, initial=0)
    damping: Floats = _FAR_OUT / np.maximum(furthest, _FAR_OUT)
    return damping


def _conditioner(regressors: Floats) -> tuple[Floats, int]:
    """With how many of its directions these rows have."""
    _, lengths, directions = np.linalg.svd(np.linalg.qr(regressors.T, "r"))
    rank = int((lengths > 1e-14 * lengths[0]).sum())
    return directions / np.pad(lengths[:rank], (0, len(directions) - rank), constant_values=1)[
        :, None
    ], rank


def _through_rows(sample: Drawn) -> Floats:
    """Each candidate takes rows at random, among those that its earlier rows do not span."""
    random = np.random.default_rng(_SEED)
    regressors = sample.white[:-1]
    width = len(regressors)
    lengths = np.maximum(np.linalg.norm(regressors, axis=0), 1e-300)
    units = regressors / lengths
    priorities = sample.counts / random.exponential(size=(_CANDIDATES, len(lengths)))
    slopes = np.zeros((_CANDIDATES, width))
    # Each projects on the directions that its rows have yet to fix.
    free = np.tile(np.eye(width), (_CANDIDATES, 1, 1))
    for _ in range(width):
        is_new = np.abs(free @ random.normal(size=width) @ units) > 1e-7
        chosen = (priorities * is_new).argmax(axis=1)
        rows = units.T[chosen]
        new = (free @ rows[:, :, None])[:, :, 0]
        gain = new / np.maximum(np.vecdot(new, new), 1e-20)[:, None]
        slopes += (
            gain * (sample.white[-1, chosen] / lengths[chosen] - np.vecdot(slopes, rows))[:, None]
        )
        free -= gain[:, :, None] * new[:, None]
    return slopes


def _monotone(sample: Drawn, damping: Floats) -> Floats:
    """Least squares, and steps from it toward the least absolute residuals."""
    path = [np.zeros((1, len(sample.white) - 1))]
    for _ in range(12):
        residuals = _residuals(sample, path[-1])
        sizes = np.maximum(np.abs(residuals), np.median(np.abs(residuals)) / 10 or 1e-300)
        weights = sizes.min() / sizes * damping**2
        path.append(path[-1] + _weighted_step(sample, residuals, weights))
    return np.vstack([path[0], path[-1]])


def _improved(sample: Drawn, slopes: Floats, steps: int) -> tuple[Floats, Floats]:
    """Reweighting, which lowers each candidate's scale at every step."""
    sizes = np.abs(_residuals(sample, slopes))
    middle = (sizes.shape[1] + slopes.shape[1] - 1) // 2
    scales = np.partition(sizes, middle, axis=1)[:, middle] / _NORMAL_MEDIAN + 1e-300
    for _ in range(steps):
        bisquare = _bisquare(residuals := _residuals(sample, slopes), scales)
        step = _weighted_step(sample, residuals, bisquare.weight)
        slopes = slopes + step
        scales = _rescaled(sample, bisquare, scales)
        if (np.linalg.norm(step, axis=1) < 1e-3 * math.sqrt(sample.counts.sum()) * scales).all():
            break
    return slopes, scales


def _scales(sample: Drawn, slopes: Floats, scales: Floats, steps: int) -> Floats:
    residuals = _residuals(sample, slopes)
    for _ in range(steps):
        scales = _rescaled(sample, _bisquare(residuals, scales), scales)
    return scales


def _bisquare(residuals: Floats, scales: Floats) -> Bisquare:
    with np.errstate(over="ignore"):
        return Bisquare(residuals / scales[:, None], FOR_SCALE)


def _rescaled(sample: Drawn, bisquare: Bisquare, scales: Floats) -> Floats:
    df = sample.counts.sum() - len(sample.white) + 1
    rescaled: Floats = scales * np.sqrt(bisquare.loss @ sample.counts / (BREAKDOWN * df)) + 1e-300
    return rescaled


def _residuals(sample: Drawn, slopes: Floats) -> Floats:
    residuals: Floats = sample.white[-1] - slopes @ sample.white[:-1]
    return residuals


def _weighted_step(sample: Drawn, residuals: Floats, weights: Floats) -> Floats:
    regressors = sample.white[:-1]
    weights = weights * sample.counts
    count = max(_HELD_CELLS // regressors.size, 1)
    parts = np.split(weights, range(count, len(weights), count))
    grams = np.concatenate([(regressors * part[:, None]) @ regressors.T for part in parts])
    return solved_gently(grams, (weights * residuals) @ regressors.T)


def solved_gently(grams: Floats, right: Floats) -> Floats:
    """No step is taken along a direction all of whose rows have a weight of 0."""
    sizes = grams.diagonal(axis1=-1, axis2=-2).max(axis=-1) + 1e-300
    ridge = 1e-13 * np.multiply.outer(sizes, np.eye(right.shape[-1]))
    return np.linalg.solve(grams + ridge, right[..., None])[..., 0]
