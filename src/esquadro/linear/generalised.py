"""Generalised least squares, as a correction to the ordinary fit within its orthonormal basis.

However ill-conditioned the design, the whitened basis is only as ill-conditioned as the whitener.
"""

import math
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.front_end import Option
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Plan, Summary
from esquadro.rows.sequences import end_products, lag_products
from esquadro.rows.whiteners import Ar1, Given, Variance, Whitener
from esquadro.solving.projection import Projection
from esquadro.solving.rebasing import rebased

_MOST_ITERATIONS = 10_000
_WELL_CONDITIONED = 100.0
_GRAM = Summary(lambda chunk: chunk.gram(chunk.white))


def prais_winsten(observations: Observations) -> Observations:
    """Iterated to convergence on the sums of one pass."""
    _require_residuals(observations.projection, Option("ar1", True))
    lags = lag_products()
    series = observations.series_lengths
    if max(series) < 2:
        raise EsquadroError("No unit of the panel has two rows, so none can be autocorrelated.")
    ends = end_products(lags, bool(observations.projection.design.panel))
    plan = Plan([_GRAM, lags, ends], itemgetter(_GRAM, lags, ends))
    gram, pairs, (firsts, lasts) = observations.carry_out(plan)
    but_last = gram - lasts
    inner = but_last - firsts
    lagged = pairs.total + pairs.total.T
    rho = 0.0
    for _ in range(_MOST_ITERATIONS):
        white = gram - rho * lagged + rho**2 * inner
        residual = np.append(-np.linalg.solve(white[:-1, :-1], white[:-1, -1]), 1.0)
        previous = rho
        rho = float(residual @ lagged @ residual / (2 * residual @ but_last @ residual))
        if not abs(rho) < 1:
            break
        if abs(rho - previous) < 1e-13:
            return _whitened(observations, Ar1(rho), len(series) * math.log1p(-(rho**2)))
    raise EsquadroError(
        "The errors' autocorrelation does not settle between -1 and 1 (it reached {rho:.4g}). The "
        "series may trend or wander: fit its differences, or add a trend.",
        rho=rho,
    )


def feasible(observations: Observations) -> Observations:
    """Weights from the regression of the log squared residuals on the predictors."""
    projection = observations.projection
    _require_residuals(projection, Option("fgls", True))
    rows = projection.tally.n
    sigma = projection.residual_norm / projection.df_residual**0.5

    def sums(chunk: Chunk) -> Floats:
        size = np.abs(chunk.residual) / sigma
        # A residual of 0 comes of leverage 1, and says nothing of the variance.
        logs = 2 * np.log(np.where(size > 1e-10, size, 1.0))
        return chunk.gram(np.vstack([chunk.basis, np.full(len(logs), rows**-0.5), logs]))

    gram = observations.total(Summary(sums))
    slopes = np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], 1e-9)[0][:-1]
    # Logs of mean 0 give weights whose geometric mean is 1, so that s keeps the response's units.
    mean = float(slopes @ gram[:-2, -2]) / rows**0.5
    return _whitened(observations, Variance(slopes, -mean), 0.0)


def with_covariance(observations: Observations, given: Any) -> Observations:
    tally = observations.projection.tally
    try:
        matrix = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        matrix = np.zeros(0)
    if matrix.shape not in ((tally.read,) * 2, (tally.used,) * 2):
        raise EsquadroError(
            "The covariance must be a matrix of numbers, {rows:,} by {rows:,}, as the rows are. "
            "For variances alone, give their reciprocals as weights.",
            rows=tally.read,
        )
    if len(matrix) > tally.used:
        used = observations.residuals()["row"].to_numpy() - 1
        matrix = matrix[np.ix_(used, used)]
    root = _cholesky(matrix)
    variances = matrix.diagonal()
    shared = float(variances[0]) if np.allclose(variances, variances[0], 1e-12, 0) else None
    return _whitened(observations, Given(root, shared), -2 * float(np.log(root.diagonal()).sum()))


def _cholesky(matrix: Floats) -> Floats:
    from scipy.linalg import lapack

    if not np.isfinite(matrix).all() or abs(matrix - matrix.T).max() > 1e-12 * abs(matrix).max():
        raise EsquadroError("The covariance must be symmetric, with no gap or infinity.")
    root, failed = lapack.dpotrf(matrix, lower=True)
    vanishing = np.square(root.diagonal()) <= 1e-13 * matrix.diagonal()
    if failed or vanishing.any():
        raise EsquadroError(
            "The covariance is not positive definite: by row {row}, some combination of the errors "
            "has no variance, or a negative one. Check its signs, and that no two rows are alike.",
            row=failed or int(vanishing.argmax()) + 1,
        )
    return np.asarray(root, np.float64)


def _whitened(observations: Observations, whitener: Whitener, log_weights: float) -> Observations:
    """A second round, in the basis that the first gave, wins back what that one lost."""
    projection = observations.projection
    tally = projection.tally._replace(log_weights=projection.tally.log_weights + log_weights)
    projection = projection._replace(tally=tally, moments=None)
    for _ in range(3):
        trial = replace(observations, projection=projection, whitener=whitener, provisional=True)
        gram = trial.total(_GRAM)
        try:
            triangle = np.linalg.cholesky(gram[:-1, :-1], upper=True)
        except np.linalg.LinAlgError:
            break
        along = np.linalg.solve(triangle.T, gram[:-1, -1])
        rss = max(gram[-1, -1] - along @ along, 0.0)
        projection = rebased(projection, triangle, along, math.sqrt(rss))
        if isinstance(whitener, Variance):
            whitener = replace(whitener, slopes=triangle @ whitener.slopes)
        settled = (
            np.linalg.cond(triangle) ** 2 < _WELL_CONDITIONED
            and gram[-1, -1] <= _WELL_CONDITIONED * rss
        )
        if settled or projection.is_perfect:
            return replace(observations, projection=projection, whitener=whitener)
    raise EsquadroError("The errors' variances are too unequal to fit. Look for an outlier.")


def _require_residuals(projection: Projection, option: Option) -> None:
    if not projection.has_residuals:
        raise EsquadroError(
            "{method} learns from the residuals, and there are too few.", method=option
        )
