"""Many predictions of a model whose terms are the columns themselves, by a compiled kernel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.doubled import Doubled
from esquadro.formula.inputs import as_numbers
from esquadro.formula.syntax import Name
from esquadro.moments.kernels import places_of
from esquadro.moments.repaying import is_worth_compiling
from esquadro.rows.extent import Extent, ranged_keys
from esquadro.rows.projector import Projector
from esquadro.solving.projection import Projection
from esquadro.sources import Batch

_SECONDS_SAVED_A_CELL = 2.5e-9
# Past this width BLAS is quicker at the leverages.
_WIDEST = 60


class PlainPredictor(NamedTuple):
    """With the columns' names, and the model as the kernel takes it."""

    names: list[str]
    terms: Floats
    constant: float
    origin: float
    basis: Floats
    most_leverage: float
    predicted: Floats
    """Room for all the rows."""

    def frame(self, batch: Batch) -> pl.DataFrame | None:
        """None if some row has a gap, or is otherwise not finite."""
        from esquadro.models.compiled import predict

        columns = [as_numbers(batch.columns[name]) for name in self.names]
        if any(column.low is not None for column in columns):
            return None
        predicted = self.predicted[batch.start : batch.start + batch.size]
        outside = np.empty(batch.size, bool)
        places = places_of([column.high for column in columns])
        model = (self.terms, self.constant, self.origin, self.basis, self.most_leverage)
        if not predict(places, *model, predicted, outside):
            return None
        return pl.DataFrame([pl.Series("predicted", predicted), pl.Series("outside", outside)])


def plain_predictor(
    projection: Projection,
    projector: Projector,
    predict: Callable[[Doubled], Floats],
    extent: Extent,
    rows_in_memory: int | None,
) -> PlainPredictor | None:
    """`predict` takes a chunk of the projector's."""
    design = projection.design
    names = [node.name for node in design.dense[:-1] if isinstance(node, Name)]
    if not (design.is_plain and projector.is_plain and 0 < len(names) <= _WIDEST):
        return None
    if names != ranged_keys(design) or not rows_in_memory:
        return None
    if not is_worth_compiling(rows_in_memory * len(names) * _SECONDS_SAVED_A_CELL):
        return None
    norms = projection.centred_norms[1:-1]
    constant, slopes = _equation(predict, norms)
    basis = projector.project(Doubled(np.eye(len(names) + 2, len(names) + 1)))[:-1]
    # No leverage exceeds a multiple of the row's squared distance, in deviations, from the means.
    stretch = np.linalg.norm(basis[1:, 1:] * norms, 2) * (1 + 1e-6)
    shift = projector.shift[1:-1]
    centres = -np.linalg.solve(basis[1:, 1:], basis[1:, 0])
    terms = [
        shift,
        slopes,
        extent.lows,
        extent.highs,
        centres,
        np.square(stretch / norms),
    ]
    return PlainPredictor(
        names,
        np.column_stack(terms),
        constant,
        projector.target_origin,
        basis.copy(),
        extent.leverage,
        np.empty(rows_in_memory),
    )


def _equation(predict: Callable[[Doubled], Floats], norms: Floats) -> tuple[float, Floats]:
    """The prediction at the shift, and the slopes, from a step in each column longer than any."""
    steps = np.ldexp(1.0, np.frexp(norms)[1])
    rows = np.zeros((len(steps) + 2, len(steps) + 1))
    rows[0] = 1.0
    rows[1:-1, 1:] = np.diag(steps)
    values = predict(Doubled(rows))
    return float(values[0]), (values[1:] - values[0]) / steps
