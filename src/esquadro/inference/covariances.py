"""The kinds of covariance that estimates may be given."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats, Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import row_chunks
from esquadro.inference.evidence import Evidence, f_test
from esquadro.message import Message, quoted

CLASSICAL = "classical"
HETEROSKEDASTIC = ("hc0", "hc1", "hc2", "hc3")


_CLUSTERED = {"cluster": 2, "cr2": 1, "cr3": 1}
"""With how many columns each takes."""
# A standard error that misses this share of the variance is a tenth too small.
_MOST_UNMEASURED = 0.2


class CovarianceKind(NamedTuple):
    name: str = CLASSICAL
    clusters: tuple[str, ...] = ()
    lags: int | None = None


class Freedom(Protocol):
    """Degrees of freedom that depend on what is tested."""

    def dfs(self, directions: Floats) -> Floats:
        """For each row's combination."""

    def joint(self, hypotheses: Floats) -> tuple[float, float]:
        """For q × r: the factor on Wald's F, and its denominator's degrees of freedom."""


class _Widened(NamedTuple):
    """It leaves the last direction out of account."""

    freedom: Freedom
    df: int

    def dfs(self, directions: Floats) -> Floats:
        own = directions[:, :-1]
        dfs = np.full(len(own), float(self.df))
        if (has_any := own.any(axis=1)).any():
            dfs[has_any] = self.freedom.dfs(own[has_any])
        return dfs

    def joint(self, hypotheses: Floats) -> tuple[float, float]:
        return self.freedom.joint(hypotheses[:, :-1])


class Covariance(NamedTuple):
    """Of the target's r coordinates in the basis, in working units.

    A matrix of `directions` has a row for each linear combination of those coordinates.
    """

    name: str
    matrix: Floats
    df: int
    """For t and F, unless `freedom` gives each its own."""
    notes: Sequence[Message] = ()
    warnings: Sequence[Message] = ()
    """Why these errors cannot be trusted."""
    unmeasured: Floats | None = None
    """r × r: it projects on the directions whose variance no residual can show."""
    freedom: Freedom | None = None

    def deviations(self, directions: Floats) -> Floats:
        """The standard deviation of each combination. Clusters can leave it undefined."""
        variances = np.vecdot(directions @ self.matrix, directions)
        rounding = 1e-14 * np.vecdot(directions, directions) * np.abs(self.matrix).max(initial=0)
        is_known = (variances > rounding) & ~self.is_unmeasured(directions)
        otherwise = np.where(directions.any(axis=1), np.nan, 0)
        return np.sqrt(np.where(is_known, variances, otherwise))

    def is_unmeasured(self, directions: Floats) -> Mask:
        if self.unmeasured is None:
            return np.zeros(len(directions), bool)
        missed = np.vecdot(directions @ self.unmeasured, directions)
        mask: Mask = missed > _MOST_UNMEASURED * np.vecdot(directions, directions)
        return mask

    def dfs(self, directions: Floats) -> int | Floats:
        """One for all, or one for each."""
        if self.freedom is None:
            return self.df
        return np.where(self.is_unmeasured(directions), np.nan, self.freedom.dfs(directions))

    def of_differences(
        self, directions: Floats, first: Integers, second: Integers
    ) -> tuple[Floats, Floats]:
        """The deviations and the degrees of freedom of so many differences of two combinations."""
        if self.freedom is None and self.unmeasured is None:
            matrix = directions @ self.matrix @ directions.T
            both = matrix.diagonal()[first] + matrix.diagonal()[second]
            variances = both - 2 * matrix[first, second]
            deviations = np.sqrt(np.where(variances > 1e-13 * both, variances, np.nan))
            return deviations, np.full(len(first), float(self.df))
        figures = np.empty((2, len(first)))
        for part in row_chunks(len(first), directions.shape[1]):
            own = directions[first[part]] - directions[second[part]]
            figures[0, part] = self.deviations(own)
            figures[1, part] = self.dfs(own)
        return figures[0], figures[1]

    def widened(self, variance: float) -> "Covariance":
        """With a last direction more, independent of the others."""
        matrix = np.pad(self.matrix, (0, 1))
        matrix[-1, -1] = variance
        unmeasured = None if self.unmeasured is None else np.pad(self.unmeasured, (0, 1))
        freedom = self.freedom and _Widened(self.freedom, self.df)
        return self._replace(matrix=matrix, unmeasured=unmeasured, freedom=freedom)

    def joint_test(self, columns: Floats, gaps: Floats, as_asked: Floats | None = None) -> Evidence:
        """Wald's F, for a fit `gaps` from the hypothesis along r × q orthonormal columns.

        Satterthwaite's degrees of freedom also depend on how its q × r directions were asked.
        """
        q = len(gaps)
        statistic = wald(gaps, columns.T @ self.matrix @ columns) / (q or math.nan)
        if self.unmeasured is not None:
            missed = np.linalg.eigvalsh(columns.T @ self.unmeasured @ columns)
            statistic = math.nan if missed.max(initial=0) > _MOST_UNMEASURED else statistic
        if self.freedom is None or math.isnan(statistic):
            return f_test("f", statistic, q, self.df)
        factor, df = self.freedom.joint(columns.T if as_asked is None else as_asked)
        return f_test("f", statistic * factor, q, df) if df > 0 else Evidence("f", df=q)


def wald(values: Floats, covariance: Floats) -> float:
    """values'·covariance⁻¹·values; NaN unless the covariance is positive definite."""
    sizes = np.sqrt(np.abs(covariance.diagonal()))
    if not (len(sizes) and sizes.min() > 0):
        return math.nan
    eigenvalues, vectors = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    if eigenvalues[0] < 1e-12 * eigenvalues[-1]:
        return math.nan
    return float(np.square(values / sizes @ vectors) @ (1 / eigenvalues))


def covariance_kind(given: object) -> CovarianceKind:
    name, colon, rest = (part.strip() for part in str(given).partition(":"))
    name = name.lower()
    if name in (CLASSICAL, *HETEROSKEDASTIC) and not colon:
        return CovarianceKind(name)
    clusters = tuple(part.strip(" `") for part in rest.split(","))
    if all(clusters) and len(set(clusters)) == len(clusters) <= _CLUSTERED.get(name, 0):
        return CovarianceKind(name, clusters)
    if name == "hac" and (not colon or re.fullmatch("[0-9]{1,9}", rest)):
        if colon and int(rest) > limits.LAGS:
            raise EsquadroError("hac takes at most {most:,} lags.", most=limits.LAGS)
        return CovarianceKind(name, lags=int(rest) if colon else None)
    raise EsquadroError(
        "There is no covariance {given}. Give classical, hc0, hc1, hc2, hc3, cluster:COLUMN, "
        "cluster:COLUMN,COLUMN, cr2:COLUMN, cr3:COLUMN, hac or hac:LAGS.",
        given=quoted(given),
    )
