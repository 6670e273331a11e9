"""Degrees of freedom for a covariance that rests on estimated variance components."""

from dataclasses import dataclass

import numpy as np

from esquadro.arrays import Floats

_ALIKE = 1e-7


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """As lmerTest has them."""

    matrix: Floats
    """r × r: the covariance of the coordinates."""
    spreads: Floats
    """k × r × r: what it gains from one standard error along each of k independent directions."""

    def dfs(self, directions: Floats) -> Floats:
        variances = np.vecdot(directions @ self.matrix, directions)
        with np.errstate(all="ignore"):
            relative = np.vecdot(directions @ self.spreads, directions) / variances
            dfs: Floats = 2 / np.square(relative).sum(axis=0)
        return dfs

    def joint(self, hypotheses: Floats) -> tuple[float, float]:
        """Fai and Cornelius match the mean of a sum of independent t²."""
        _, vectors = np.linalg.eigh(hypotheses @ self.matrix @ hypotheses.T)
        dfs = self.dfs(vectors.T @ hypotheses)
        if np.ptp(dfs) < _ALIKE * dfs.max():
            return 1.0, float(dfs.mean())
        if dfs.min() <= 2:
            return 1.0, 2.0
        excess = float((2 / (dfs - 2)).sum())
        return 1.0, 2 + 2 * len(dfs) / excess


class KenwardRoger(Satterthwaite):
    """`matrix` is without their correction. For one combination the two rules are the same."""

    def joint(self, hypotheses: Floats) -> tuple[float, float]:
        q = len(hypotheses)
        basis = np.linalg.qr(hypotheses.T).Q
        whitened = np.linalg.solve(np.linalg.cholesky(basis.T @ self.matrix @ basis), basis.T)
        spreads = whitened @ self.spreads @ whitened.T
        a1 = float(np.square(np.trace(spreads, axis1=1, axis2=2)).sum())
        a2 = float(np.square(spreads).sum())
        # One stratum of error: the test is exact, where their formulas may divide by zero.
        if abs(a1 - q * a2) < _ALIKE * a1:
            return 1.0, 2 * q / a2
        b = (a1 + 6 * a2) / (2 * q)
        g = ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
        c1, c2, c3 = (top / (3 * q + 2 * (1 - g)) for top in (g, q - g, q + 2 - g))
        rho = (1 + c1 * b) * ((1 - a2 / q) / (1 - c2 * b)) ** 2 / (q * (1 - c3 * b))
        df = 4 + (q + 2) / (q * rho - 1)
        return df * (1 - a2 / q) / (df - 2), df
