"""Passes over the fitted rows, for the questions that cross-products cannot answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import block_of, unchecked_block, usable_rows
from esquadro.formula.evaluate import Rows
from esquadro.formula.weights import weights_of
from esquadro.message import Message
from esquadro.moments.exact import data_changed
from esquadro.moments.kernels import Kernel, choose_kernel
from esquadro.moments.passes import Pass
from esquadro.parallel import tree_reduce
from esquadro.regression.estimate import Estimate
from esquadro.regression.ordering import Ordered
from esquadro.regression.rowwise import Projector
from esquadro.regression.whiteners import Whiten, Whitener
from esquadro.sources import Batch, Source

Value = TypeVar("Value")

FULL_LEVERAGE = 1 - 1e-10
_READING = Message("Reading the residuals")
_UNCHANGED = 1e-6


@dataclass
class Chunk:
    """Consecutive fitted rows, each a column of these matrices, in the solution's units."""

    rows: Rows
    """The whole batch, of which these are `part`."""
    part: slice
    plain: Floats
    """Coordinates in the basis of the design, and then the residual."""
    white: Floats
    """The same once weighted or otherwise whitened, so that the basis is orthonormal."""
    scale: Floats | None
    """What weighted each row, if anything did."""
    counts: Floats | None
    """How many observations each row stands for."""
    instruments: Floats | None
    projector: Projector
    levels: Integers | None
    """Of the absorbed factors, for the whole batch."""
    of_batch: dict[str, Floats]
    """What is quicker to work out once for all the chunks of a batch."""

    @property
    def basis(self) -> Floats:
        return self.white[:-1]

    @property
    def residual(self) -> Floats:
        residual: Floats = self.white[-1]
        return residual

    @cached_property
    def leverage(self) -> Floats:
        leverage: Floats = np.einsum("ij,ij->j", self.basis, self.basis)
        return leverage + self.absorbed_leverage if self.projector.absorption else leverage

    @property
    def freedom(self) -> Floats:
        """1 less the leverage; NaN for a row that the fit must pass through."""
        return np.where(self.leverage > FULL_LEVERAGE, np.nan, 1 - self.leverage)

    @property
    def absorbed_leverage(self) -> Floats:
        """The part of the leverage that the absorbed dummies would have."""
        if self.projector.absorption is None or self.levels is None:
            return np.zeros(len(self.residual))
        if "leverages" not in self.of_batch:
            self.of_batch["leverages"] = self.projector.absorption.dummies.leverages(self.levels)
        own = self.of_batch["leverages"][self.part]
        return self.scaled(self.scaled(own))

    @property
    def informative(self) -> Mask:
        """All but the rows that the absorbed effects fit exactly, such as singletons."""
        return self.absorbed_leverage <= FULL_LEVERAGE

    @cached_property
    def raw(self) -> Floats:
        """As `plain`, with the differences between absorbed groups put back."""
        if self.levels is None:
            return self.plain
        return self.plain + self.projector.between(self.levels[:, self.part])

    def numbers(self) -> Integers:
        return self.rows.numbers(self.part)

    def counted(self, values: Floats) -> Floats:
        return values if self.counts is None else values * self.counts

    def scaled(self, values: Floats) -> Floats:
        return values if self.scale is None else values * self.scale

    def gram(self, columns: Floats) -> Floats:
        """The sums over the observations of the products of these rows of values."""
        gram: Floats = self.counted(columns) @ columns.T
        return gram


class Summary(NamedTuple):
    """Something to learn from a pass: a value for each chunk, and how neighbours merge."""

    of_chunk: Callable[[Chunk], Any]
    merge: Callable[[Any, Any], Any] = np.add
    of_batch: Callable[[Rows, list[Any]], Any] | None = None
    """In place of merging within a batch, for work that is quicker in bulk."""


class Plan(NamedTuple, Generic[Value]):
    """What an analysis needs of a pass that it may share, and how it concludes from that."""

    summaries: dict[str, Summary]
    conclude: Callable[[dict[str, Any]], Value]


def planned(plans: Mapping[str, Plan[Value]]) -> Plan[dict[str, Value]]:
    """All of them as one."""
    summaries = {name: one for plan in plans.values() for name, one in plan.summaries.items()}
    return Plan(summaries, lambda found: {key: plan.conclude(found) for key, plan in plans.items()})


@dataclass(frozen=True)
class Observations:
    """The rows of a fit, read anew at each use, and checked to be the same."""

    estimate: Estimate
    source: Source
    whitener: Whitener | None = None
    instruments: Estimate | None = None
    more: Sequence[str] = ()
    """Inputs to read besides the model's."""
    provisional: bool = False
    """Whether the estimate has yet to take in the whitener, so that its RSS is not theirs."""

    def in_order(self, order: str | None) -> "Observations":
        if order is None or isinstance(self.source, Ordered):
            return self
        design = self.estimate.layout.design
        return replace(self, source=Ordered(design, self.source, order, self.more))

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
            if one[0] is None or other[0] is None:
                return other if one[0] is None else one
            return merge(one[0], other[0]), one[1] + other[1]

        value, seen = self._pass().reduced(self._of_batch(work), both)
        self._require_same(seen)
        assert value is not None
        return value

    def _pass(self) -> Pass:
        serial = bool(self.whitener and self.whitener.is_serial)
        return Pass(self.estimate.layout.design, self.source, _READING, True, self.more, serial)

    def _of_batch(
        self, work: Callable[[Iterator[Chunk]], Value]
    ) -> Callable[[Batch], tuple[Value, Floats]]:
        whiten, projector = (
            self.whitener.begin() if self.whitener else None,
            Projector(self.estimate),
        )
        kernel = choose_kernel(self.source.rows, len(self.estimate.layout.design.dense))

        def of_batch(batch: Batch) -> tuple[Value, Floats]:
            totals = np.zeros(2)
            return work(self._chunks(batch, projector, kernel, whiten, totals)), totals

        return of_batch

    def _require_same(self, seen: Floats) -> None:
        solution = self.estimate.solution
        drift = 0.0 if self.provisional else abs(seen[1] ** 0.5 - solution.residual_norms[-1])
        allowed = _UNCHANGED * solution.residual_norms[-1] + 1e-14 * solution.norms[-1]
        if seen[0] != self.estimate.tally.used or not (drift <= allowed or solution.perfect):
            raise data_changed()

    def gather(self, summaries: Mapping[str, Summary]) -> dict[str, Any]:
        """All of them, in one pass."""

        def of_batch(chunks: Iterator[Chunk]) -> dict[str, Any] | None:
            found: dict[str, list[Any]] = {name: [] for name in summaries}
            chunk = None
            for chunk in chunks:
                for name, summary in summaries.items():
                    values = found[name]
                    values.append(summary.of_chunk(chunk))
                    if len(values) == 8 and not summary.of_batch:
                        values[:] = [tree_reduce(summary.merge, values)]
            if chunk is None:
                return None
            return {
                name: whole(chunk.rows, found[name]) if whole else tree_reduce(merge, found[name])
                for name, (_, merge, whole) in summaries.items()
            }

        def merge(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
            return {name: summaries[name].merge(one[name], other[name]) for name in summaries}

        return self.reduce(of_batch, merge)

    def carry_out(self, plan: Plan[Value]) -> Value:
        return plan.conclude(self.gather(plan.summaries) if plan.summaries else {})

    def total(self, summary: Summary) -> Any:
        return self.gather({"": summary})[""]

    def residuals(self) -> pl.DataFrame:
        def frames(chunks: Iterator[Chunk]) -> list[pl.DataFrame]:
            return [pl.DataFrame({"row": c.numbers(), **self.in_user_units(c)}) for c in chunks]

        return pl.concat(frame for found in self.map(frames) for frame in found)

    def in_user_units(self, chunk: Chunk) -> dict[str, Floats]:
        observed = chunk.rows.column(self.estimate.layout.design.response.nodes[0]).high[chunk.part]
        residual = np.ldexp(chunk.plain[-1], int(self.estimate.solution.exponents[-1]))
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
        design = self.estimate.layout.design
        if not self.estimate.tally.dropped and (unchecked := unchecked_block(design, batch)):
            rows, block = unchecked[0].rows, unchecked[0]
        else:
            rows, _ = usable_rows(design, batch)
            block = block_of(design, rows, precise=True)
        weights, counts = weights_of(rows, design.weights, design.frequency)
        roots = np.sqrt(weights.high) if weights else None
        instruments = self._instruments(rows, kernel, roots)
        levels, shared = projector.levels(block), dict[str, Floats]()
        for part, columns in projector.chunks(block, kernel, levels):
            plain, scale = projector.project(columns), None if roots is None else roots[part]
            white = plain if scale is None else plain * scale
            if whiten:
                white, scale = whiten(white)
            own = (
                None if values is None else values[..., part] for values in (counts, instruments)
            )
            chunk = Chunk(
                rows, part, plain, white, scale, next(own), next(own), projector, levels, shared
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


def needs_rows() -> EsquadroError:
    return EsquadroError(
        "This needs the rows, and a saved model holds no rows. Fit the data again."
    )
