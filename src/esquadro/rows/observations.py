"""The rows of a fit, and the pass that carries out a plan on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Mask
from esquadro.errors import data_changed
from esquadro.formula.blocks import block_of, unchecked_block, usable_rows
from esquadro.formula.evaluate import Rows
from esquadro.formula.weights import weights_of
from esquadro.message import Message
from esquadro.moments.kernels import Kernel, choose_kernel
from esquadro.moments.passes import Pass
from esquadro.parallel import tree_reduce
from esquadro.rows.chunks import Chunk
from esquadro.rows.ordering import Ordered
from esquadro.rows.plans import Found, Plan, Summary
from esquadro.rows.projector import Projector
from esquadro.rows.whiteners import Whiten, Whitener
from esquadro.solving.projection import Projection
from esquadro.sources import Batch, Source

Value = TypeVar("Value")

_READING = Message("Reading the residuals")
_UNCHANGED = 1e-6
_MOST_HELD = 8


@dataclass(frozen=True)
class Observations:
    """The rows of a fit, read anew at each use, and checked to be the same."""

    projection: Projection
    source: Source
    whitener: Whitener | None = None
    instruments: Projection | None = None
    more: Sequence[str] = ()
    """Inputs to read besides the model's."""
    provisional: bool = False
    """Whether the estimate has yet to take in the whitener, so that its RSS is not theirs."""

    def in_order(self, order: str | None) -> "Observations":
        design = self.projection.design
        if not (order or design.panel) or isinstance(self.source, Ordered):
            return self
        return replace(self, source=Ordered(design, self.source, order, self.more))

    @property
    def series_lengths(self) -> list[int]:
        """The observations of each unit of a panel that is in order; or else all of them."""
        edges = self._edges
        return (
            [self.projection.tally.n] if edges is None else np.diff(np.flatnonzero(edges)).tolist()
        )

    @property
    def _edges(self) -> Mask | None:
        return self.source.edges if isinstance(self.source, Ordered) else None

    def map(self, work: Callable[[Iterator[Chunk]], Value]) -> Iterator[Value]:
        """What `work` makes of the chunks of each batch, in the order of the rows."""
        seen = np.zeros(2)
        for value, totals in self._pass().mapped(self._of_batch(work)):
            seen += totals
            yield value
        self._require_same(seen)

    def reduce(
        self,
        work: Callable[[Iterator[Chunk]], Value | None],
        merge: Callable[[Value, Value], Value],
    ) -> Value:
        """The same merged, where None stands for a batch with no rows to use."""

        def both(one: tuple[Any, Floats], other: tuple[Any, Floats]) -> tuple[Any, Floats]:
            value, totals = one
            other_value, other_totals = other
            if value is None or other_value is None:
                return other if value is None else one
            return merge(value, other_value), totals + other_totals

        value, seen = self._pass().reduced(self._of_batch(work), both)
        self._require_same(seen)
        assert value is not None
        return value

    def _pass(self) -> Pass:
        serial = bool(self.whitener and self.whitener.is_serial)
        return Pass(self.projection.design, self.source, _READING, more=self.more, serial=serial)

    def _of_batch(
        self, work: Callable[[Iterator[Chunk]], Value]
    ) -> Callable[[Batch], tuple[Value, Floats]]:
        whiten = self.whitener.begin() if self.whitener else None
        projector = Projector(self.projection)
        kernel = choose_kernel(self.source.rows, len(self.projection.design.dense))

        def of_batch(batch: Batch) -> tuple[Value, Floats]:
            totals = np.zeros(2)
            return work(self._chunks(batch, projector, kernel, whiten, totals)), totals

        return of_batch

    def _require_same(self, seen: Floats) -> None:
        projection = self.projection
        rows, rss = seen
        drift = 0.0 if self.provisional else abs(rss**0.5 - projection.residual_norm)
        allowed = _UNCHANGED * projection.residual_norm + 1e-14 * projection.norms[-1]
        if rows != projection.tally.used or not (drift <= allowed or projection.is_perfect):
            raise data_changed()

    def carry_out(self, plan: Plan[Value]) -> Value:
        """In one pass, or in none if it needs no rows."""
        summaries = plan.summaries()
        values = self._gathered(summaries) if summaries else []
        return Found(dict(zip(summaries, values, strict=True)))[plan]

    def total(self, summary: Summary) -> Any:
        return self._gathered([summary])[0]

    def _gathered(self, summaries: Sequence[Summary]) -> list[Any]:
        def of_batch(chunks: Iterator[Chunk]) -> list[Any] | None:
            found: dict[Summary, list[Any]] = {summary: [] for summary in summaries}
            chunk = None
            for chunk in chunks:
                for summary, values in found.items():
                    values.append(summary.of_chunk(chunk))
                    if len(values) == _MOST_HELD and not summary.of_batch:
                        values[:] = [tree_reduce(summary.merge, values)]
            if chunk is None:
                return None
            return [
                one.of_batch(chunk.rows, values) if one.of_batch else tree_reduce(one.merge, values)
                for one, values in found.items()
            ]

        def merge(ones: list[Any], others: list[Any]) -> list[Any]:
            triples = zip(summaries, ones, others, strict=True)
            return [summary.merge(one, other) for summary, one, other in triples]

        pairs = zip(summaries, self.reduce(of_batch, merge), strict=True)
        return [summary.finish(value) for summary, value in pairs]

    def residuals(self) -> pl.DataFrame:
        def frames(chunks: Iterator[Chunk]) -> list[pl.DataFrame]:
            return [pl.DataFrame({"row": c.numbers(), **self.in_user_units(c)}) for c in chunks]

        return pl.concat(frame for found in self.map(frames) for frame in found)

    def in_user_units(self, chunk: Chunk) -> dict[str, Floats]:
        observed = chunk.rows.column(self.projection.design.response.nodes[0]).high[chunk.part]
        residual = self.projection.units.response(chunk.plain[-1])
        return {"observed": observed, "fitted": observed - residual, "residual": residual}

    def _chunks(
        self,
        batch: Batch,
        projector: Projector,
        kernel: Kernel,
        whiten: Whiten | None,
        totals: Floats,
    ) -> Iterator[Chunk]:
        """Adds the count of the rows and their RSS to `totals`."""
        design = self.projection.design
        if not self.projection.tally.dropped and (unchecked := unchecked_block(design, batch)):
            block, _ = unchecked
            rows = block.rows
        else:
            rows, _ = usable_rows(design, batch)
            block = block_of(design, rows, precise=True)
        weights, counts = weights_of(rows, design.weights, design.frequency)
        roots = np.sqrt(weights.high) if weights else None
        instruments = self._instruments(rows, kernel, roots)
        levels = projector.levels(block)
        shared: dict[object, Any] = {}
        for part, columns in projector.chunks(block, kernel, levels):
            plain = projector.project(columns)
            scale = None if roots is None else roots[part]
            white = plain if scale is None else plain * scale
            edges = self._edges
            if edges is not None:
                edges = edges[batch.start + part.start : batch.start + part.stop + 1]
            if whiten:
                white, scale = whiten(white, edges)
            chunk = Chunk(
                rows=rows,
                part=part,
                plain=plain,
                white=white,
                scale=scale,
                counts=None if counts is None else counts[part],
                instruments=None if instruments is None else instruments[:, part],
                projector=projector,
                levels=levels,
                of_batch=shared,
                edges=edges,
            )
            totals += (plain.shape[1], chunk.counted(chunk.residual) @ chunk.residual)
            yield chunk

    def _instruments(self, rows: Rows, kernel: Kernel, roots: Floats | None) -> Floats | None:
        if self.instruments is None or not rows.size:
            return None
        projector = Projector(self.instruments)
        block = block_of(self.instruments.layout.design, rows, True)
        chunks = projector.chunks(block, kernel, projector.levels(block))
        plain = np.hstack([projector.project(columns)[:-1] for _, columns in chunks])
        return plain if roots is None else plain * roots
