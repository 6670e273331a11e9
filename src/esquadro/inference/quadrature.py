"""The tail of F, and so of t, by quadrature. Importing SciPy's takes longer than most fits.

For any degrees of freedom, the density of v = log F is smooth and log-concave, with its mode at 0.
Each tail is summed outward from its edge, by the trapezoidal rule on double-exponential nodes.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from esquadro.arrays import Floats

_STEPS = np.arange(-61, 100) / 16
_NODES = np.exp(_STEPS - np.exp(-_STEPS))
_WEIGHTS = _NODES * (1 + np.exp(-_STEPS)) / 16
# Beyond these, F has reached its limits in float64.
_MOST_DF = 1e30
_FARTHEST = 700.0
_MOST_NEWTON_STEPS = 200


class LogF:
    def __init__(self, df: float, df_denominator: float) -> None:
        self._top = df / 2
        self._both = (df + min(df_denominator, _MOST_DF)) / 2
        self._deviation = math.sqrt(2 / df + 2 / df_denominator)
        with np.errstate(all="ignore"):
            self._total = float(self._outward(np.zeros(2), np.array([-1.0, 1.0])).sum())

    def tail(self, v: Floats) -> Floats:
        """The chance of more than each v."""
        with np.errstate(all="ignore"):
            edges = v.clip(-_FARTHEST, _FARTHEST)
            beyond = self._outward(edges, np.copysign(1.0, edges)) / self._total
        return np.where(np.signbit(v), 1 - beyond, beyond * (v < np.inf))

    def quantile(self, tail: float) -> float:
        """Newton's method on the logarithm of the tail, whose concavity makes it converge."""
        v = 1.0
        for _ in range(_MOST_NEWTON_STEPS):
            beyond = float(self.tail(np.array([v]))[0])
            density = math.exp(self._log_density(v)) / self._total
            step = math.log(beyond / tail) * beyond / density
            # A longer step could reach where the tail underflows.
            v += min(step, 1.0)
            if abs(step) < 1e-10:
                break
        return v

    def _log_density(self, v: Any) -> Any:
        """Less that at the mode."""
        return self._top * v - self._both * np.log1p(self._top / self._both * np.expm1(v))

    def _outward(self, edges: Floats, directions: Floats) -> Floats:
        growth = np.expm1(edges)
        slopes = (
            self._top
            * (1 - self._top / self._both)
            * growth
            / (1 + self._top / self._both * growth)
        )
        scales = 1 / (np.abs(slopes) + 1 / self._deviation)
        points = edges[:, None] + (directions * scales)[:, None] * _NODES
        masses: Floats = np.exp(self._log_density(points)) @ _WEIGHTS * scales
        return masses


log_f = lru_cache(maxsize=64)(LogF)
