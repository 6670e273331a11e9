"""Tails and critical values."""

import math
import sys
from functools import lru_cache
from typing import Any, overload

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.inference.quadrature import log_f

SMALLEST_P = sys.float_info.min
"""A p-value is never 0: one too small for float64 is given as this bound."""
DEFAULT_LEVEL = 0.95
_FEW = 100


def two_sided_p(t: Floats, df: float | Floats) -> Floats:
    if _are_few(t, df):
        with np.errstate(divide="ignore"):
            return _by_quadrature(2 * np.log(np.abs(t)), 1, df)
    from scipy.special import stdtr

    return np.maximum(2 * stdtr(1.0 * df, -np.abs(t)), SMALLEST_P)


def f_tail(f: Any, df: int, df_denominator: Any) -> Floats:
    if _are_few(f, df, df_denominator):
        with np.errstate(divide="ignore", invalid="ignore"):
            return _by_quadrature(np.log(f), df, df_denominator)
    from scipy.special import fdtrc

    tail: Floats = np.maximum(fdtrc(df, df_denominator, f), SMALLEST_P)
    return tail


def _are_few(values: Any, *dfs: Any) -> bool:
    are_usual = all(isinstance(df, int | float) and df >= 1 for df in dfs)
    return are_usual and np.size(values) <= _FEW


def _by_quadrature(logs: Floats, df: int, df_denominator: Any) -> Floats:
    tails = log_f(df, df_denominator).tail(logs.ravel())
    return np.maximum(tails.reshape(logs.shape), SMALLEST_P)


def chi_square_tail(statistic: float, df: float) -> float:
    from scipy.special import chdtrc

    return max(float(chdtrc(df, statistic)), SMALLEST_P)


@overload
def critical_t(level: float, df: float) -> float: ...
@overload
def critical_t(level: float, df: Floats) -> Floats: ...
def critical_t(level: float, df: float | Floats) -> float | Floats:
    if not isinstance(df, np.ndarray):
        return _remembered_t(level, df)
    distinct, places = np.unique(df, return_inverse=True)
    return _critical_ts(level, 1.0 * distinct)[places]


@lru_cache(maxsize=64)
def _remembered_t(level: float, df: float) -> float:
    if _are_few(level, df) and level >= 0.5:
        return math.exp(log_f(1, df).quantile(1 - level) / 2)
    return float(_critical_ts(level, np.array(df, np.float64)))


def _critical_ts(level: float, df: Floats) -> Floats:
    """SciPy's older inverses keep only 10 digits, and a step of Newton's wins the rest."""
    from scipy.special import betaln, stdtr, stdtrit

    tail = (1 - level) / 2
    t = stdtrit(df, tail)
    with np.errstate(all="ignore"):
        density = np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - betaln(df / 2, 0.5)) / df**0.5
        return np.where(np.isfinite(t), (stdtr(df, t) - tail) / density - t, -t)


def checked_level(level: float) -> float:
    if not (isinstance(level, int | float) and 0 < level < 1):
        raise EsquadroError(
            "The confidence level must lie between 0 and 1, such as 0.95, not {level}.", level=level
        )
    return float(level)
