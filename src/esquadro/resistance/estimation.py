"""MM regression as a step from the least-squares fit, along its orthonormal basis."""

from operator import add
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.inference.covariances import Covariance
from esquadro.linear.estimation import Estimation
from esquadro.resistance.bisquare import FOR_EFFICIENCY
from esquadro.resistance.iteration import Passes, covariance_of, held, located
from esquadro.resistance.start import Drawn, lots, start_from
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Summary
from esquadro.solving.projection import Projection
from esquadro.solving.rebasing import stepped
from esquadro.sources.base import HELD_CELLS

_SAMPLED_ROWS = 5000
LISTED_OUTLIERS = 100_000
# Of the residuals of least squares, within whose rounding the search works.
_FINEST_SCALE = 1e-11


class Outliers(NamedTuple):
    """The rows whose weight is 0."""

    rows: list[int]
    """The first so many."""
    observations: int

    def merge(self, other: "Outliers") -> "Outliers":
        rows = (self.rows + other.rows)[:LISTED_OUTLIERS]
        return Outliers(rows, self.observations + other.observations)


def mm_estimation(rows: Observations) -> tuple[Estimation, float, Outliers]:
    """With the scale, in working units."""
    projection = rows.projection
    start = start_from(_drawn(rows), projection.coordinates_but_constant()[:, :-1])
    _require_scale(start.scale, projection)
    passes = _passes(rows, start.conditioner)
    if (found := located(passes, start)) is None:
        raise EsquadroError(
            "The resistant fit did not converge. Use fewer terms, or join the rare levels."
        )
    _require_scale(found.scale, projection)
    step = found.slopes @ start.conditioner
    matrix = start.conditioner.T @ covariance_of(passes, found) @ start.conditioner
    covariance = Covariance("mm", matrix, projection.df_residual)
    estimation = Estimation(stepped(projection, step), covariance)
    return estimation, found.scale, _outliers(rows, step, found.scale)


def resistant_residuals(white: Floats, coordinates: Floats) -> Floats | None:
    """Over their scale, for rows in memory: their regressors and then their target."""
    ones = np.ones(white.shape[1])
    start = start_from(Drawn(white, ones, lots(np.arange(len(ones)) + 1)), coordinates)
    if start.scale < _FINEST_SCALE * white[-1].std():
        return None
    regressors = start.conditioner @ white[:-1]
    found = located(held([(regressors, white[-1], ones)]), start)
    return (white[-1] - found.slopes @ regressors) / found.scale if found else None


def _drawn(rows: Observations) -> Drawn:
    projection = rows.projection
    share = max(_SAMPLED_ROWS, 25 * projection.size) / projection.tally.used

    def of_chunk(chunk: Chunk) -> Drawn:
        counts = chunk.counted(np.ones(len(chunk.residual)))
        every = Drawn(chunk.white, counts, lots(chunk.numbers()))
        return every.thinned(share, chunk.leverage * counts)

    drawn: Drawn = rows.total(Summary(of_chunk, Drawn.merge))
    return drawn


def _passes(rows: Observations, conditioner: Floats) -> Passes:
    """Rows that take little memory are read once."""

    def conditioned(chunk: Chunk) -> tuple[Floats, Floats, Floats]:
        counts = chunk.counted(np.ones(len(chunk.residual)))
        return conditioner @ chunk.basis, chunk.residual.copy(), counts

    tally = rows.projection.tally
    if tally.used * (len(conditioner) + 2) <= HELD_CELLS:
        return held(rows.total(Summary(lambda chunk: [conditioned(chunk)], add)))
    return Passes(lambda work: rows.total(Summary(lambda c: work(*conditioned(c)))), tally.n)


def _outliers(rows: Observations, step: Floats, scale: float) -> Outliers:
    def of_chunk(chunk: Chunk) -> Outliers:
        is_out = np.abs(chunk.residual - step @ chunk.basis) >= FOR_EFFICIENCY * scale
        return Outliers(
            chunk.numbers()[is_out].tolist(), int(chunk.counted(is_out.astype(np.float64)).sum())
        )

    outliers: Outliers = rows.total(Summary(of_chunk, Outliers.merge))
    return outliers


def _require_scale(scale: float, projection: Projection) -> None:
    if not scale > _FINEST_SCALE * projection.sigma:
        raise EsquadroError(
            "Half of the rows or more lie on one exact fit, or nearly so beside a wild value, "
            "which leaves no scale to judge the others by. A response of few distinct values does "
            "this. Use least squares, and see {option.influence} for wild values."
        )
