"""Outliers by a resistant fit, which finds those that hide each other from least squares."""

import math
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Mask
from esquadro.inference.distributions import SMALLEST_P
from esquadro.inference.evidence import Evidence, added_terms_test
from esquadro.linear.fit import Fit
from esquadro.models.support import Support
from esquadro.resistance.bisquare import FOR_EFFICIENCY
from esquadro.resistance.estimation import resistant_residuals

WIDEST_RESISTANT = 60
_LEVEL = 0.04
_SUSPECT = 3.0
_MOST_TRIED = 16


class Outlying(NamedTuple):
    is_out: Mask
    residuals: Floats
    """From least squares on the other rows."""
    change: Floats
    """What leaving them out does to the fit, along its basis."""
    scale: float
    """The others' s."""
    test: Evidence


def can_look_for_outliers(fit: Fit) -> bool:
    is_plain = fit.supports(Support.LEAST_SQUARES) and fit.supports(Support.INDEPENDENT_ROWS)
    is_narrow = 0 < fit.rank <= WIDEST_RESISTANT and fit.df_residual > fit.rank
    return is_plain and is_narrow and not fit.projection.absorption


def outlying(fit: Fit, white: Floats) -> Outlying | None:
    """Of rows in the fit's basis. The resistant fit ranks them, and a test says how many."""
    standard = resistant_residuals(white, fit.projection.coordinates_but_constant()[:, :-1])
    if standard is None:
        return None
    basis, target = white[:-1], white[-1]
    size = len(target)
    order = np.argsort(-np.abs(standard), kind="stable")
    sizes = np.abs(standard[order[: (size - len(basis)) // 2]])
    whole = np.linalg.lstsq(basis.T, target)[0]
    rss = float(np.square(target - whole @ basis).sum())
    by_leverage = np.argsort(np.argsort(-np.square(basis).sum(axis=0))) + 1
    best = None
    least = math.log(_LEVEL)
    for count in _counts(sizes):
        is_out = np.isin(np.arange(size), order[:count])
        slopes = np.linalg.lstsq(basis[:, ~is_out].T, target[~is_out], 1e-13)[0]
        residuals = target - slopes @ basis
        left = float(np.square(residuals[~is_out]).sum())
        df = size - len(basis) - count
        log_p = _log_tail(left / rss, count, df) + _log_sets(
            count, size, int(by_leverage[is_out].max())
        )
        if log_p < least:
            least = log_p
            test = added_terms_test("outliers", rss - left, rss, count, df + count)
            test = test._replace(p_value=max(math.exp(log_p), SMALLEST_P))
            best = Outlying(is_out, residuals, slopes - whole, math.sqrt(left / df), test)
    return best


def _counts(sizes: Floats) -> list[int]:
    """Of the furthest rows, worth trying: up to where the sizes fall the most, and a few others."""
    suspects = int((sizes > _SUSPECT).sum())
    falls = np.argsort(sizes[1 : suspects + 1] / sizes[:-1][:suspects], kind="stable")
    counts = {
        1,
        2,
        suspects,
        int((sizes > FOR_EFFICIENCY).sum()),
        *(falls[:_MOST_TRIED] + 1).tolist(),
    }
    return sorted(count for count in counts if 0 < count <= suspects)


def _log_sets(count: int, size: int, leading: int) -> float:
    """Bonferroni's factor for a set of rows, which lie among so many of the highest leverage."""

    def log_choices(among: int) -> float:
        return math.lgamma(among + 1) - math.lgamma(count + 1) - math.lgamma(among - count + 1)

    of_leverage = log_choices(leading) + math.log(leading * (leading + 1))
    return min(log_choices(size), of_leverage) + math.log(2 * count * (count + 1))


def _log_tail(share_left: float, count: int, df: int) -> float:
    """Of F, for leaving out so many rows."""
    from scipy.special import betainc, betaln

    a = df / 2
    b = count / 2
    share_left = min(max(share_left, 1e-300), 1 - 1e-15)
    tail = float(betainc(a, b, share_left))
    leading_term = (
        a * math.log(share_left) + (b - 1) * math.log1p(-share_left) - math.log(a) - betaln(a, b)
    )
    return math.log(tail) if tail > 1e-290 else float(leading_term)
