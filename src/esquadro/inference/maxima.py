"""The distributions of Tukey's and Dunnett's statistics, for any number of values at once.

Each is the largest of some |t| that share a denominator s. The chance that the largest |z| passes
w is tabulated once, and then averaged over s. Both integrals are by the trapezoid rule, which is
exact to rounding on such smooth, bell-shaped functions.
"""

import math
from functools import lru_cache

import numpy as np

from esquadro.arrays import Floats
from esquadro.inference.distributions import SMALLEST_P

_STEP = 0.025
_FARTHEST = 15.0
"""Past it, no two of the statistics are large together, and Bonferroni's bound is exact."""
_PLACES = np.arange(0, _FARTHEST + 4 * _STEP, _STEP)
_NEIGHBOURS = 6
_MOST_AT_ONCE = 1 << 17
_FEWEST_INTERPOLATED = 1000
_MOST_LOADING = 0.9995
_NEARLY_NORMAL = 1e9


class Maximum:
    """Of `count` statistics, given the chance that their largest |z| passes each of `_PLACES`."""

    def __init__(self, count: int, chances: Floats) -> None:
        self._count = count
        self._log_chances = np.log(chances)
        self._median = float(_PLACES[np.argmax(chances < 0.5)])

    def tail(self, t: Floats, df: Floats) -> Floats:
        """The chance that the largest passes each |t|."""
        logs = np.full(len(t), np.nan)
        is_known = np.isfinite(t) & (df > 0)
        sizes = np.abs(t[is_known])
        dfs = np.minimum(df[is_known], _NEARLY_NORMAL)
        if len(sizes) >= _FEWEST_INTERPOLATED and np.ptp(dfs) < 1e-9 * dfs[0]:
            places = np.arcsinh(sizes) / 0.01
            knots = np.sinh(0.01 * np.arange(places.max() + _NEIGHBOURS))
            logs[is_known] = _between(self._log_tail(knots, np.full(len(knots), dfs[0])), places)
        elif len(sizes):
            logs[is_known] = self._log_tail(sizes, dfs)
        tails: Floats = np.clip(np.exp(logs), SMALLEST_P, 1.0)
        return tails

    def critical(self, level: float, df: Floats) -> Floats:
        """What the largest stays under with this chance, by false position on logarithms."""
        from scipy.special import stdtrit

        def excess(log_t: Floats) -> Floats:
            return self._log_tail(np.exp(log_t), df) - math.log1p(-level)

        df = np.minimum(df, _NEARLY_NORMAL)
        one = np.log(-stdtrit(df, (1 - level) / 2))
        other = np.log(-stdtrit(df, (1 - level) / 2 / self._count))
        at_one = excess(one)
        at_other = excess(other)
        for _ in range(60):
            is_open = (np.abs(at_other) > 1e-12) & (at_other != at_one)
            if not is_open.any():
                break
            step = at_other * (other - one) / np.where(is_open, at_other - at_one, np.inf)
            at_new = excess(other - step)
            has_crossed = at_new * at_other < 0
            one = np.where(has_crossed, other, one)
            at_one = np.where(has_crossed, at_other, at_one / 2)
            other = other - step
            at_other = at_new
        return np.asarray(np.exp(other), np.float64)

    def _log_tail(self, t: Floats, df: Floats) -> Floats:
        """The integral is over log s, about where its integrand peaks."""
        logs = np.empty(len(t))
        # Those of like degrees of freedom need like numbers of points.
        bands = np.floor(np.log2(df)).clip(max=8)
        for band in np.unique(bands):
            (own,) = np.nonzero(bands == band)
            offsets = _offsets(2.0**band)
            for part in np.array_split(own, -(-len(own) * len(offsets) // _MOST_AT_ONCE)):
                logs[part] = self._integral(t[part, None], df[part, None], offsets)
        return logs

    def _integral(self, t: Floats, df: Floats, offsets: Floats) -> Floats:
        def log_density(log_s: Floats) -> Floats:
            density: Floats = df * (log_s - np.expm1(2 * log_s) / 2)
            return density

        spread = offsets / np.sqrt(2 * df)
        where_it_falls = np.log(self._median / np.maximum(t, self._median))
        log_s = np.maximum(-np.log1p(t * t / df) / 2, where_it_falls) + spread
        logs = log_density(log_s) + self._log_chance(t * np.exp(log_s))
        top = logs.max(axis=1, keepdims=True)
        total = np.exp(logs - top).sum(axis=1) / np.exp(log_density(spread)).sum(axis=1)
        return np.asarray(top[:, 0] + np.log(total), np.float64)

    def _log_chance(self, w: Floats) -> Floats:
        from scipy.special import log_ndtr

        logs = _between(self._log_chances, np.minimum(w, _FARTHEST) / _STEP)
        is_far = w > _FARTHEST
        logs[is_far] = math.log(2 * self._count) + log_ndtr(-w[is_far])
        return logs


@lru_cache(maxsize=8)
def of_all_pairs(means: int) -> Maximum:
    """Tukey's: the studentised range over √2."""
    from scipy.special import log_ndtr, ndtr

    highest = np.arange(-8, 19, 0.125)
    log_under = log_ndtr(highest)
    far_under = ndtr(highest - math.sqrt(2) * _PLACES[:, None]) / np.exp(log_under)
    with np.errstate(divide="ignore"):
        any_far = -np.expm1((means - 1) * np.log1p(-np.minimum(far_under, 1.0)))
    density = np.exp((means - 1) * log_under - highest**2 / 2)
    return Maximum(means * (means - 1) // 2, any_far @ density / density.sum())


def of_correlated(correlations: Floats) -> Maximum:
    """Dunnett's. Correlations that are not products of loadings get the nearest, after Hsu."""
    from scipy.special import ndtr

    loadings, counts = np.unique(np.abs(_loadings(correlations)).round(10), return_counts=True)
    rests = np.sqrt(1 - loadings**2)
    shared = np.arange(0, _FARTHEST + 6, min(0.2, rests.min() / 3))
    log_within = np.zeros((len(_PLACES), len(shared)))
    for loading, rest, count in zip(loadings, rests, counts, strict=True):
        beyond = sum(ndtr((sign * loading * shared - _PLACES[:, None]) / rest) for sign in (1, -1))
        with np.errstate(divide="ignore"):
            log_within += count * np.log1p(-np.minimum(beyond, 1.0))
    density = np.exp(-(shared**2) / 2)
    density[0] /= 2
    return Maximum(len(correlations), -np.expm1(log_within) @ density / density.sum())


def _loadings(correlations: Floats) -> Floats:
    """Of the one factor that best fits them, by least squares."""
    others = correlations - np.diag(correlations.diagonal())
    loadings = np.full(len(others), math.sqrt(np.abs(others).max(initial=0)))
    for _ in range(500):
        rest = loadings @ loadings - loadings**2
        better = np.divide(others @ loadings, rest, out=np.zeros_like(rest), where=rest > 0)
        change = (better.clip(-_MOST_LOADING, _MOST_LOADING) - loadings) / 2
        loadings += change
        if np.abs(change).max() < 1e-13:
            break
    return loadings


def _offsets(df: float) -> Floats:
    """In deviations of log s, whose left tail is long when the degrees of freedom are few."""
    deviation = (2 * df) ** -0.5
    step = min(0.5, 0.04 / deviation)
    return np.arange(-9 - 30 / df / deviation, 9, step)


def _between(table: Floats, places: Floats) -> Floats:
    """Lagrange's interpolation, at places counted in the table's own even steps."""
    starts = (places - (_NEIGHBOURS // 2 - 1)).astype(np.int64).clip(0, len(table) - _NEIGHBOURS)
    beyond = places - starts
    total = np.zeros_like(places)
    for order in reversed(range(_NEIGHBOURS)):
        total *= (beyond - order) / (order + 1)
        total += np.diff(table, order).take(starts)
    return total
