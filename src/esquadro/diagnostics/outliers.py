"""Outliers by a resistant fit, which finds those that hide each other from least squares."""

import math
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Mask
from esquadro.inference.distributions import critical_t
from esquadro.linear.fit import Fit
from esquadro.models.support import Support
from esquadro.resistance.bisquare import FOR_EFFICIENCY
from esquadro.resistance.estimation import resistant_residuals

WIDEST_RESISTANT = 60
# Suspects are chosen for being far out, so the bar is higher than the 5% that it keeps.
_LEVEL = 0.005


class Outlying(NamedTuple):
    is_out: Mask
    residuals: Floats
    """From least squares on the other rows."""
    change: Floats
    """What leaving them out does to the fit, along its basis."""
    scale: float
    """The others' s."""


def can_look_for_outliers(fit: Fit) -> bool:
    is_plain = fit.supports(Support.LEAST_SQUARES) and fit.supports(Support.INDEPENDENT_ROWS)
    is_narrow = 0 < fit.rank <= WIDEST_RESISTANT and fit.df_residual > fit.rank
    return is_plain and is_narrow and not fit.projection.absorption


def outlying(fit: Fit, white: Floats) -> Outlying | None:
    """Among rows in the fit's basis: those that the resistant fit suspects, and a test confirms."""
    standard = resistant_residuals(white, fit.projection.coordinates_but_constant()[:, :-1])
    if standard is None:
        return None
    basis, target = white[:-1], white[-1]
    is_out = np.abs(standard) > FOR_EFFICIENCY
    while is_out.any():
        inverse = np.linalg.pinv(basis[:, ~is_out].T, rtol=1e-13)
        slopes = inverse @ target[~is_out]
        residuals = target - slopes @ basis
        df = int((~is_out).sum()) - len(basis)
        scale = float(np.linalg.norm(residuals[~is_out])) / math.sqrt(max(df, 1))
        spreads = np.sqrt(1 + np.square(np.linalg.qr(inverse.T, "r") @ basis).sum(axis=0))
        bar = critical_t(1 - _LEVEL / len(target), max(df, 1))
        is_confirmed = is_out & (np.abs(residuals) > bar * scale * spreads)
        if (is_confirmed == is_out).all():
            return Outlying(is_out, residuals, slopes - np.linalg.lstsq(basis.T, target)[0], scale)
        is_out = is_confirmed
    return None
