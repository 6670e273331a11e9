"""Degrees of freedom for tests under CR2, after Bell and McCaffrey, and Pustejovsky and Tipton.

W is an orthonormal basis of the design, and cluster g has the leverage matrix B = W_g'W_g. Its
eigenvalues are those of the cluster's block of the hat matrix, however many rows it has.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from esquadro.arrays import Floats
from esquadro.rows.chunks import FULL_LEVERAGE

_HELD_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Leverages:
    matrices: Floats
    """G × R × R."""
    size: int
    """The model's own basis is the last so many of the R. Any before it are absorbed dummies."""

    def corrected(self, scores: Floats, power: float) -> Floats:
        """G × r, from G × R: each cluster's (I − B) to minus the power, times its scores."""
        return (scores[:, None] @ self._function_of(self._inflation(power)))[:, 0]

    def unmeasured(self) -> Floats:
        """r × r: it projects on the directions that exist in one cluster alone."""
        values, _ = self._spectra
        total: Floats = self._function_of(np.where(values > FULL_LEVERAGE, 1.0, 0.0)).sum(axis=0)
        return total[-self.size :]

    def dfs(self, directions: Floats) -> Floats:
        """Satterthwaite's, for each row's combination."""
        count = max(_HELD_CELLS // self.matrices[:, 0].size, 1)
        parts = np.split(directions[:, :, None], range(count, len(directions), count))
        return np.concatenate([self._wishart_dfs(part) for part in parts])

    def joint(self, hypotheses: Floats) -> tuple[float, float]:
        """As Hotelling's T²."""
        wishart_df = float(self._wishart_dfs(np.linalg.qr(hypotheses.T).Q[None])[0])
        df = wishart_df - len(hypotheses) + 1
        return df / wishart_df, df

    def _wishart_dfs(self, contrasts: Floats) -> Floats:
        """For each of m sets of q, m × r × q: those of the Wishart that their covariance is like.

        Clusters g and h add a q × q matrix P to it, and its variance is Σ tr(P²) + tr(P)².
        """
        within, across = self._shares
        count, _, q = contrasts.shape
        with np.errstate(all="ignore"):
            contrasts = _whitened(contrasts, within.sum(axis=0))
            own = contrasts.mT[:, None] @ _each_times(within, contrasts)
            sides = _each_times(across, contrasts)
            # Between two clusters P is minus the product of their sides. Sum that over all pairs,
            # and then put right the pairs of a cluster with itself.
            variance = _variance_of(own) - _variance_of(sides.mT @ sides)
            flat = sides.reshape(count, len(across), -1)
            for side in sides.transpose(2, 0, 3, 1):
                moments = (side @ flat).reshape(count, q, -1, q)
                variance += np.einsum("msjt,msjt->m", moments, moments + moments.swapaxes(1, 3))
            dfs: Floats = q * (q + 1) / variance
        return dfs

    @cached_property
    def _spectra(self) -> tuple[Floats, Floats]:
        return np.linalg.eigh(self.matrices)

    @cached_property
    def _shares(self) -> tuple[Floats, Floats]:
        """B where it is under 1, as G × r × r; and B(I − B)^−½, as G × R × r."""
        values, _ = self._spectra
        within = self._function_of(values * self._inflation(0))[:, -self.size :]
        return within, self._function_of(values * self._inflation(0.5))

    def _inflation(self, power: float) -> Floats:
        """0 where the residuals can show nothing, as a pseudo-inverse has it."""
        values, _ = self._spectra
        is_free = values <= FULL_LEVERAGE
        return is_free / np.where(is_free, 1 - values, 1.0) ** power

    def _function_of(self, values: Floats) -> Floats:
        """The model's own columns of each matrix, with these in place of its eigenvalues."""
        _, vectors = self._spectra
        return (vectors * values[:, None]) @ vectors[:, -self.size :].mT


def _each_times(matrices: Floats, contrasts: Floats) -> Floats:
    """m × G × R × q."""
    return np.moveaxis(np.tensordot(contrasts, matrices, (1, 2)), 1, -1)


def _whitened(contrasts: Floats, expected: Floats) -> Floats:
    """So that the expectation of their estimated covariance is the identity."""
    values, vectors = np.linalg.eigh(contrasts.mT @ expected @ contrasts)
    whitened: Floats = contrasts @ vectors / np.sqrt(values)[:, None]
    return whitened


def _variance_of(parts: Floats) -> Floats:
    traces = np.square(np.einsum("mgss->mg", parts)).sum(axis=1)
    variance: Floats = traces + np.square(parts).sum(axis=(1, 2, 3))
    return variance
