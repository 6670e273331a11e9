"""What prediction needs to know of the fitted rows: how far they reach, and their residuals."""

import math
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Mask
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.inversion import inversion_of
from esquadro.formula.syntax import Name
from esquadro.rows.chunks import Chunk, leverages_of
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Summary


class Extent(NamedTuple):
    leverage: float
    """The greatest, taking no account of a row's own weight."""
    lows: Floats
    highs: Floats
    """Of each of `ranged_keys`."""
    residual_means: Floats | None
    """For the `Smearing` of a transformed response."""

    def merge(self, other: "Extent") -> "Extent":
        means = self.residual_means
        return Extent(
            max(self.leverage, other.leverage),
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            None if means is None or other.residual_means is None else means + other.residual_means,
        )

    def is_beyond_range(self, design: Design, rows: Rows) -> Mask:
        beyond = np.zeros(rows.size, bool)
        for key, low, high in zip(ranged_keys(design), self.lows, self.highs, strict=True):
            values = rows.column(Name(key)).high
            beyond |= (values < low) | (values > high)
        return beyond

    def is_beyond_cloud(self, leverages: Floats) -> Mask:
        """Outside the ellipsoid that holds the fitted rows, though each column be in range."""
        beyond: Mask = leverages > self.leverage
        return beyond


def ranged_keys(design: Design) -> list[str]:
    """The predictors that enter as numbers."""
    keys = keys_of(part.product for part in design.parts if part.product)
    columns = (design.types[Input.of(key).column] for key in keys)
    pairs = zip(keys, columns, strict=True)
    return [key for key, own in pairs if own.kind != "text" or Input.of(key).parsed]


def extent_of(rows: Observations, has_alike_errors: bool) -> Extent:
    """Smearing takes every residual to be one that any row might have had."""
    projection = rows.projection
    keys = ranged_keys(projection.design)
    inversion = inversion_of(projection.design.response.nodes[0])
    smearing = inversion.smearing if inversion and has_alike_errors else None

    def of_chunk(chunk: Chunk) -> Extent:
        columns = [chunk.rows.column(Name(key)).high[chunk.part] for key in keys]
        means = None
        if smearing:
            with np.errstate(over="ignore"):
                values = smearing.of_residuals(projection.units.response(chunk.plain[-1]))
            means = chunk.counted(values).sum(axis=1) / projection.tally.n
        return Extent(
            float(leverages_of(chunk.plain[:-1]).max()),
            np.array([column.min() for column in columns]),
            np.array([column.max() for column in columns]),
            means,
        )

    extent: Extent = rows.total(Summary(of_chunk, Extent.merge))
    # Rounded outward, so that a saved model gives away no row's values.
    _, leverage = _widened(0.0, extent.leverage * (1 + 1e-8))
    lows, highs = np.reshape(list(map(_widened, extent.lows, extent.highs)), (-1, 2)).T
    extent = extent._replace(leverage=leverage, lows=lows, highs=highs)
    is_finite = extent.residual_means is not None and np.isfinite(extent.residual_means).all()
    return extent if is_finite else extent._replace(residual_means=None)


def _widened(low: float, high: float) -> tuple[float, float]:
    """By at most 1% of the range."""
    if not 1e-300 < high - low < 1e300:
        return low, high
    step = 10.0 ** (math.floor(math.log10(high - low)) - 2)
    return min(math.floor(low / step) * step, low), max(math.ceil(high / step) * step, high)
