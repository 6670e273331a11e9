"""PRESS for many values of k in one pass: Σ (eᵢ / (1 − 1/n − hᵢᵢ))²."""

from collections.abc import Iterator

import numpy as np

from esquadro.arrays import Floats
from esquadro.rows.chunks import FULL_LEVERAGE, Chunk
from esquadro.rows.observations import Observations
from esquadro.shrinkage.spectral import Spectral
from esquadro.solving.standardised import Standardised

_CACHED_CELLS = 1 << 16


def press_in_a_pass(
    problem: Spectral, design: Standardised, rows: Observations, ks: Floats
) -> Floats:
    """Residuals and leverages are least squares', plus a change."""
    first = int(design.centred)
    rotation = design.spectrum.rotated(design.factor, np.eye(len(problem.values)))
    lost = problem.lost_to_ridge(ks)
    to_freedom = np.column_stack([lost, np.ones(len(ks))])
    to_residual = np.column_stack([lost * problem.along, np.ones(len(ks))])
    length = max(_CACHED_CELLS // len(ks), 256)

    def of_batch(chunks: Iterator[Chunk]) -> Floats:
        total = np.zeros(len(ks))
        for chunk in chunks:
            components = np.empty((len(rotation) + 1, len(chunk.residual)))
            np.matmul(rotation, chunk.basis[first:], out=components[:-1])
            freedom = 1 - chunk.leverage
            fitted_exactly = chunk.leverage > FULL_LEVERAGE
            components[-1] = np.where(fitted_exactly, 0.0, chunk.residual)
            squares = np.square(components)
            squares[-1] = np.where(fitted_exactly, 0.0, freedom)
            # A row that its own absorbed effect fits cannot be predicted, under any k.
            components[:, ~chunk.informative] = 0.0
            squares[-1, ~chunk.informative] = 1.0
            for start in range(0, len(freedom), length):
                part = slice(start, start + length)
                errors = to_residual @ components[:, part]
                with np.errstate(divide="ignore", invalid="ignore"):
                    errors /= to_freedom @ squares[:, part]
                total += np.vecdot(
                    errors, errors if chunk.counts is None else errors * chunk.counts[part]
                )
        return total

    return rows.reduce(of_batch, np.add)
