"""Transformations of the rows after which their errors are uncorrelated and of one variance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from esquadro.arrays import Floats, Mask

Whiten = Callable[[Floats, Mask | None], tuple[Floats, Floats | None]]
"""From successive chunks, with their `edges`, to the same whitened, and the factor on each row if
that is all it was."""


@dataclass(frozen=True)
class Ar1:
    """Prais and Winsten's, for errors that follow eₜ = ρeₜ₋₁ + noise."""

    is_serial: ClassVar[bool] = True
    rho: float

    def begin(self) -> Whiten:
        previous: Floats | None = None

        def whiten(rows: Floats, edges: Mask | None) -> tuple[Floats, None]:
            nonlocal previous
            white = rows.copy()
            white[:, 1:] -= self.rho * rows[:, :-1]
            first = rows[:, 0]
            white[:, 0] = (
                self.alone(first) * first if previous is None else first - self.rho * previous
            )
            if edges is not None:
                white[:, edges[:-1]] = self.alone(rows) * rows[:, edges[:-1]]
            previous = rows[:, -1]
            return white, None

        return whiten

    def alone(self, _rows: Floats) -> float:
        """The factor that gives a row with no neighbours the variance σ²."""
        return math.sqrt(1 - self.rho**2)


@dataclass(frozen=True)
class Variance:
    """For errors whose log variance is linear in the predictors."""

    is_serial: ClassVar[bool] = False
    slopes: Floats
    """On the basis of the design."""
    constant: float

    def begin(self) -> Whiten:
        return lambda rows, _: (rows * (scale := self.alone(rows)), scale)

    def alone(self, rows: Floats) -> Floats:
        scale: Floats = np.exp((self.slopes @ rows[:-1] + self.constant) / -2)
        return scale


@dataclass(frozen=True)
class Given:
    """For errors whose covariance is known up to σ²."""

    is_serial: ClassVar[bool] = True
    root: Floats
    """Its lower Cholesky factor. A loaded model has none."""
    variance: float | None
    """That of every row, if they share one."""

    def begin(self) -> Whiten:
        from scipy.linalg import solve_triangular

        done: list[Floats] = []

        def whiten(rows: Floats, _edges: Mask | None) -> tuple[Floats, None]:
            start = sum(part.shape[1] for part in done)
            band = self.root[start : start + rows.shape[1]]
            rest = rows - np.hstack(done) @ band[:, :start].T if done else rows
            done.append(solve_triangular(band[:, start : start + len(band)], rest.T, lower=True).T)
            return done[-1], None

        return whiten

    def alone(self, _rows: Floats) -> float:
        return math.nan if self.variance is None else math.pow(self.variance, -0.5)


Whitener = Ar1 | Variance | Given
