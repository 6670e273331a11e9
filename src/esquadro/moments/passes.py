"""A pass over the rows: map each batch to a small value, and merge the values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError, no_rows
from esquadro.formula.blocks import Block, check_cells, check_width, checked_block, unchecked_block
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import is_lagged, read_inputs
from esquadro.formula.selection import Tally
from esquadro.message import Message, listed, quoted
from esquadro.moments.exact import ExactMoments, exact_moments
from esquadro.moments.fast import FastMoments, fast_moments, relation_products, residual_products
from esquadro.moments.kernels import Kernel, choose_kernel
from esquadro.moments.keys import has_many_levels, key_frame
from esquadro.parallel import ordered_map, single_blas_thread, thread_count, tree_reduce
from esquadro.progress import Bar, progress
from esquadro.sources import Batch, Source

Value = TypeVar("Value")
Sums = TypeVar("Sums", FastMoments, ExactMoments)

READING = Message("Reading the rows")
_REFINING = Message("Refining the estimates")
READING_EXACTLY = Message("Reading the rows in exact arithmetic")
# Past this width BLAS's own threads do as well as ours, and hold one batch instead of several.
_WIDEST_THREADED = 2000
_TRIFLING_CELLS = 50_000


class _Mergeable(Protocol):
    def merge(self, other: Self, /) -> Self: ...


Merging = TypeVar("Merging", bound=_Mergeable)


class Pass(NamedTuple):
    """Memory, files and a cluster differ only in who runs it."""

    design: Design
    source: Source
    description: Message
    uses_blas: bool = True
    more: Sequence[str] = ()
    """Inputs to read besides the design's."""
    serial: bool = False
    """Whether the work must take one batch after another."""
    only: list[str] | None = None
    """The inputs to read, in place of the design's."""
    groups: Sequence[Sequence[str]] = ()
    """The inputs of each grouping that the work sums by."""

    def reduced(
        self, work: Callable[[Batch], Value], merge: Callable[[Value, Value], Value]
    ) -> Value:
        """The order of merging is fixed, so the thread count cannot change the result."""
        # A worker's part may lack the row that a lag comes from.
        if self.source.cluster is None or self.serial or any(map(is_lagged, self.keys)):
            return tree_reduce(merge, self.mapped(work))
        keys = self.keys
        groups = self.groups

        def of_part(part: Source) -> list[Value]:
            values = map(work, _batches(part, keys, groups))
            return [tree_reduce(merge, chain([first], values)) for first in islice(values, 1)]

        found = self.source.cluster.reduce(
            of_part, lambda a, b: [merge(a[0], b[0])] if a and b else a + b
        )
        if not found:
            raise no_rows()
        return found[0]

    def mapped(self, work: Callable[[Batch], Value]) -> Iterator[Value]:
        """On this machine, in the order of the rows."""
        batches = _batches(self.source, self.keys, self.groups)
        width = len(self.design.dense)
        if self.source.rows and self.source.rows * width < _TRIFLING_CELLS:
            yield from map(work, batches)
            return
        threads = thread_count() if width <= _WIDEST_THREADED and not self.serial else 1
        one_thread = single_blas_thread(self.uses_blas and threads > 1, with_scipy=False)
        with progress(self.description) as bar, one_thread:
            yield from ordered_map(work, _reported(batches, bar), threads)

    @property
    def keys(self) -> list[str]:
        own = self.design.keys if self.only is None else self.only
        return list(dict.fromkeys((*own, *self.more))) if self.more else own


def fast_pass(design: Design, source: Source, kernel: Kernel) -> tuple[FastMoments, Tally]:
    work = partial(fast_batch, design, kernel)
    return Pass(design, source, READING, kernel.uses_blas).reduced(work, merger(design))


def fast_batch(design: Design, kernel: Kernel, batch: Batch) -> tuple[FastMoments, Tally]:
    def accumulate(block: Block, tally: Tally) -> tuple[FastMoments, Tally]:
        return fast_moments(design, block, kernel), tally

    return optimistically(design, accumulate, lambda found: found[0].error, batch)


def residual_pass(
    design: Design, source: Source, moments: FastMoments, weights: Floats, kernel: Kernel
) -> Floats:
    """Of one row of weights; or of several, whose residuals should be about zero."""
    products = residual_products if weights.ndim == 1 else relation_products

    def accumulate(block: Block, _: Tally) -> Floats:
        return products(block, moments, weights, kernel)

    def work(batch: Batch) -> Floats:
        return optimistically(design, accumulate, np.ravel, batch)

    uses_blas = kernel.uses_blas or weights.ndim > 1
    return Pass(design, source, _REFINING, uses_blas).reduced(work, np.add)


def exact_pass(design: Design, source: Source, clean: bool = False) -> tuple[ExactMoments, Tally]:
    """`clean` says that an earlier pass found no gaps."""
    kernel = choose_kernel(source.rows, len(design.dense))

    def work(batch: Batch) -> tuple[ExactMoments, Tally]:
        if clean and not design.is_weighted and (unchecked := unchecked_block(design, batch)):
            return exact_moments(unchecked[0], kernel), unchecked[1]
        block, tally = checked_block(design, batch, precise=True)
        return exact_moments(block, kernel), tally

    return Pass(design, source, READING_EXACTLY).reduced(work, merger(design))


def optimistically(
    design: Design,
    accumulate: Callable[[Block, Tally], Value],
    witness: Callable[[Value], Floats],
    batch: Batch,
    witnessed: bool = True,
) -> Value:
    """Looking for NaN first would cost a second read, so look only when the sums show one."""
    with np.errstate(all="ignore"):
        if witnessed and (unchecked := unchecked_block(design, batch)):
            value = accumulate(*unchecked)
            if sum(witness(value).tolist()) * 0 == 0:
                return value
        return accumulate(*checked_block(design, batch, precise=False))


def merger(
    design: Design,
) -> Callable[[tuple[Sums, Tally], tuple[Sums, Tally]], tuple[Sums, Tally]]:
    def merge(one: tuple[Sums, Tally], other: tuple[Sums, Tally]) -> tuple[Sums, Tally]:
        cells = {*one[0].cells, *other[0].cells}
        check_width(design, len(cells))
        check_cells(design, cells, one[1].used + other[1].used)
        return merge_tallied(one, other)

    return merge


def merge_tallied(
    one: tuple[Merging, Tally], other: tuple[Merging, Tally]
) -> tuple[Merging, Tally]:
    sums, tally = one
    other_sums, other_tally = other
    with np.errstate(all="ignore"):  # The solver looks for overflow.
        return sums.merge(other_sums), tally.merge(other_tally)


def _batches(source: Source, keys: list[str], groups: Sequence[Sequence[str]]) -> Iterator[Batch]:
    """Merging sums of very many levels costs more than summing, so they get fewer batches."""
    batches = read_inputs(source, keys)
    if not groups or (first := next(batches, None)) is None:
        return batches
    rows = Rows(first, None, {})
    if first.share != 1 and any(has_many_levels(key_frame(rows, names)) for names in groups):
        return read_inputs(source, keys, long=True)
    return chain([first], batches)


def _reported(batches: Iterable[Batch], bar: Bar) -> Iterator[Batch]:
    batch = None
    for batch in batches:
        yield batch
        bar.reach(batch.share)
    if batch is None:
        raise no_rows()


def require_rows(design: Design, tally: Tally) -> None:
    if tally.used:
        return
    if tally.unchosen == tally.read:
        raise EsquadroError(
            "None of the {rows:,} rows meets the condition {where}. Check its spelling and case.",
            rows=tally.read,
            where=quoted(design.where),
        )
    if tally.weightless:
        raise EsquadroError("Every complete row has a weight or frequency of zero.")
    raise EsquadroError(
        "Every row has a gap in a column that the model uses. Gaps are in {names}, the most "
        "first. Leave out the emptiest.",
        names=listed(sorted(tally.gaps, key=lambda name: -tally.gaps[name])),
    )
