"""Values for single rows, through the orthogonal basis so as to keep digits."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from esquadro import doubled
from esquadro.arrays import Floats, Integers, Mask
from esquadro.doubled import Doubled
from esquadro.formula.blocks import coded_columns, usable_rows
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import read_inputs
from esquadro.formula.layout import Layout
from esquadro.message import Message
from esquadro.progress import progress
from esquadro.regression.estimate import Estimate
from esquadro.regression.solution import MOST_CANCELLATION
from esquadro.sources import Batch, Source, spans

_CHUNK_CELLS = 1 << 19
_ESTIMABLE = 1e-9


def residual_frames(estimate: Estimate, source: Source) -> Iterator[pl.DataFrame]:
    design = estimate.layout.design
    for batch in chunks(estimate.layout, source, design.keys):
        rows, _ = usable_rows(design, batch)
        observed = rows.column(design.response.nodes[0])
        fitted = Projection(estimate, rows).fitted()
        yield pl.DataFrame(
            {
                "row": rows.numbers(),
                "observed": observed.high,
                "fitted": fitted.high,
                "residual": doubled.subtract(observed, fitted).high,
            }
        )


class Projection:
    """Rows of the design, in the solution's units and about its shift."""

    def __init__(self, estimate: Estimate, rows: Rows) -> None:
        self._layout, _, self._solution, tally = estimate
        self._rows, self._count = rows, tally.used
        high, low = _design_matrix(self._layout, rows)
        shift = self._solution.basis.shift
        if self._solution.exponents.any():
            units = -self._solution.exponents[:-1, None].astype(np.intc)
            high, low = np.ldexp(high, units), None if low is None else np.ldexp(low, units)
        self._columns = Doubled(high - shift[:-1, None], low)
        centres = self._solution.means - shift
        self._sizes = np.hypot(self._solution.spreads, centres * tally.used**0.5)[:-1]

    def fitted(self) -> Doubled:
        high, low = self._combine(np.array([len(self._sizes)]))
        level = Doubled(self._solution.basis.shift[-1:])
        scaled = doubled.subtract(level, Doubled(high[0], None if low is None else low[0]))
        unit = int(self._solution.exponents[-1])
        fitted = Doubled(*(np.ldexp(part, unit) for part in scaled if part is not None))
        offset = self._layout.design.offset
        return doubled.add(fitted, self._rows.column(offset)) if offset else fitted

    def leverage(self) -> Floats:
        """x'(X'X)⁻¹x for each row."""
        kept = np.flatnonzero(~self._solution.aliased)
        along = self._combine(kept).high / self._solution.residual_norms[kept, None]
        leverage: Floats = np.einsum("ij,ij->j", along, along)
        return leverage

    def estimable(self) -> Mask:
        """Whether each row obeys the aliases, without which its prediction is arbitrary."""
        weights = self._solution.basis.high[:-1, :-1][:, self._solution.aliased].T
        typical = np.abs(self._columns.high) + self._sizes[:, None] / self._count**0.5
        broken = np.abs(weights @ self._columns.high) > _ESTIMABLE * (np.abs(weights) @ typical)
        obeys: Mask = ~broken.any(axis=0)
        return obeys

    def _combine(self, chosen: Integers) -> Doubled:
        """A row of values for each chosen column of the basis."""
        basis, (high, low) = self._solution.basis, self._columns
        weights = basis.high[:-1, chosen]
        plain = weights.T @ (high if low is None else high + low)
        lengths = self._solution.residual_norms[chosen]
        (delicate,) = np.nonzero(self._sizes @ np.abs(weights) > MOST_CANCELLATION * lengths)
        if not len(delicate):
            return Doubled(plain)
        total = Doubled(np.zeros((len(delicate), high.shape[1])))
        for i in np.flatnonzero(weights[:, delicate].any(axis=1)):
            rest = None if basis.low is None else basis.low[i, chosen[delicate], None]
            column = Doubled(high[i], None if low is None else low[i])
            term = doubled.multiply(Doubled(weights[i, delicate, None], rest), column)
            total = doubled.add(total, term)
        lost = np.zeros_like(plain)
        plain[delicate], lost[delicate] = total.high, 0.0 if total.low is None else total.low
        return Doubled(plain, lost)


def _design_matrix(layout: Layout, rows: Rows) -> Doubled:
    """X', with a row for each of the model's columns."""
    design = layout.design
    places = {column.source: j for j, column in enumerate(layout.columns)}
    # The extra last row takes what has no column: the reference levels.
    high, low = np.zeros((len(places) + 1, rows.size)), None
    ones = Doubled(np.ones(rows.size))
    dense = [ones, *(rows.column(node) for node in design.dense[:-1])]
    entries: list[tuple[tuple[int | Integers, slice | Integers], Doubled]]
    entries = [((places.get(j, -1), slice(None)), values) for j, values in enumerate(dense)]
    for codes, cells, values in coded_columns(design, rows, precise=True):
        own = np.array([places.get(cell, -1) for cell in cells], np.int64)
        entries.append(((own[codes], np.arange(rows.size)), values or ones))
    for where, values in entries:
        high[where] = values.high
        if values.low is not None:
            low = np.zeros_like(high) if low is None else low
            low[where] = values.low
    return Doubled(high[:-1], None if low is None else low[:-1])


def chunks(layout: Layout, source: Source, keys: list[str]) -> Iterator[Batch]:
    """Batches short enough for their dummies to be written out."""
    most = max(_CHUNK_CELLS // len(layout.columns), 256)
    with progress(Message("Computing fitted values")) as bar:
        for batch in read_inputs(source, keys):
            for start, size in spans(batch.size, most):
                columns = {
                    key: values[start : start + size] for key, values in batch.columns.items()
                }
                yield Batch(columns, batch.start + start, size)
            bar.reach(batch.share)
