"""Passes over the fitted rows, for the questions that cross-products cannot answer."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import block_of, unchecked_block, usable_rows
from esquadro.formula.evaluate import Rows
from esquadro.message import Message
from esquadro.moments.exact import data_changed
from esquadro.moments.kernels import choose_kernel
from esquadro.moments.passes import mapped_batches
from esquadro.regression.estimate import Estimate
from esquadro.regression.rowwise import Projector
from esquadro.sources import Batch, Source

Value = TypeVar("Value")

_READING = Message("Reading the residuals")
_UNCHANGED = 1e-6


class Chunk(NamedTuple):
    """Consecutive fitted rows, in the solution's units."""

    rows: Rows
    """The whole batch, of which these are `part`."""
    part: slice
    basis: Floats
    """A column for each row: its coordinates in the orthonormal basis of the design."""
    residual: Floats

    def numbers(self) -> Integers:
        return self.rows.numbers(self.part)

    def leverage(self) -> Floats:
        leverage: Floats = np.einsum("ij,ij->j", self.basis, self.basis)
        return leverage


class Observations:
    """The rows of a fit, read anew at each use, and checked to be the same."""

    def __init__(self, estimate: Estimate, source: Source | None) -> None:
        if source is None:
            raise EsquadroError(
                "This needs the rows, and a saved model holds no rows. Fit the data again."
            )
        self.estimate, self.source = estimate, source
        self._projector = Projector(estimate)
        self._kernel = choose_kernel(source.rows, len(estimate.layout.design.dense))

    def map(self, work: Callable[[Iterator[Chunk]], Value]) -> Iterator[Value]:
        """What `work` makes of the chunks of each batch, in the order of the rows."""

        def of_batch(batch: Batch) -> tuple[Value, Floats]:
            totals = np.zeros(2)
            return work(self._chunks(batch, totals)), totals

        design, seen = self.estimate.layout.design, np.zeros(2)
        for value, totals in mapped_batches(design, self.source, of_batch, _READING):
            seen += totals
            yield value
        solution = self.estimate.solution
        drift = abs(seen[1] ** 0.5 - solution.residual_norms[-1])
        allowed = _UNCHANGED * solution.residual_norms[-1] + 1e-14 * solution.norms[-1]
        if seen[0] != self.estimate.tally.used or not drift <= allowed:
            raise data_changed()

    def residuals(self) -> pl.DataFrame:
        response = self.estimate.layout.design.response.nodes[0]
        unit = int(self.estimate.solution.exponents[-1])

        def frames(chunks: Iterator[Chunk]) -> list[pl.DataFrame]:
            found = []
            for chunk in chunks:
                observed = chunk.rows.column(response).high[chunk.part]
                residual = np.ldexp(chunk.residual, unit)
                columns = {"row": chunk.numbers(), "observed": observed}
                columns |= {"fitted": observed - residual, "residual": residual}
                found.append(pl.DataFrame(columns))
            return found

        return pl.concat(frame for found in self.map(frames) for frame in found)

    def _chunks(self, batch: Batch, totals: Floats) -> Iterator[Chunk]:
        """Adds the count of the rows and their RSS to `totals`."""
        design = self.estimate.layout.design
        if not self.estimate.tally.dropped and (block := unchecked_block(design, batch)):
            rows = Rows(batch, None, design.standards)
        else:
            rows, _ = usable_rows(design, batch)
            block = block_of(design, rows, precise=True)
        for part, columns in self._projector.chunks(block, self._kernel):
            projected = self._projector.project(columns)
            totals += (projected.shape[1], projected[-1] @ projected[-1])
            yield Chunk(rows, part, projected[:-1], projected[-1])
