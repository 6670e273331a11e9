"""A pass over the rows: map each batch to a small value, and merge the values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import Block, check_width, checked_block, unchecked_block
from esquadro.formula.design import Design
from esquadro.formula.inputs import read_inputs
from esquadro.formula.selection import Tally
from esquadro.message import Message
from esquadro.moments.exact import ExactMoments, exact_moments
from esquadro.moments.fast import FastMoments, fast_moments, residual_products
from esquadro.moments.kernels import Kernel
from esquadro.parallel import ordered_map, single_blas_thread, thread_count, tree_reduce
from esquadro.progress import Bar, progress
from esquadro.sources import Batch, Source

Value = TypeVar("Value")
Moments = TypeVar("Moments", FastMoments, ExactMoments)

_READING = Message("Reading the rows")
_REFINING = Message("Refining the estimates")
_READING_EXACTLY = Message("Reading the rows in exact arithmetic")
# Past this width BLAS's own threads do as well as ours, and hold one batch instead of several.
_WIDEST_THREADED = 2000
_TRIFLING_CELLS = 50_000


def run_pass(
    design: Design,
    source: Source,
    work: Callable[[Batch], Value],
    merge: Callable[[Value, Value], Value],
    description: Message,
    uses_blas: bool = True,
) -> Value:
    """The order of merging is fixed, so the thread count cannot change the result."""
    return tree_reduce(merge, mapped_batches(design, source, work, description, uses_blas))


def mapped_batches(
    design: Design,
    source: Source,
    work: Callable[[Batch], Value],
    description: Message,
    uses_blas: bool = True,
    more: Sequence[str] = (),
    serial: bool = False,
) -> Iterator[Value]:
    """`more` inputs are read besides the design's. `serial` work takes one batch after another."""
    batches = read_inputs(
        source, list(dict.fromkeys((*design.keys, *more))) if more else design.keys
    )
    width = len(design.dense)
    if source.rows and source.rows * width < _TRIFLING_CELLS:
        yield from map(work, batches)
        return
    threads = thread_count() if width <= _WIDEST_THREADED and not serial else 1
    with progress(description) as bar, single_blas_thread(uses_blas and threads > 1):
        yield from ordered_map(work, _reported(batches, bar), threads)


def fast_pass(design: Design, source: Source, kernel: Kernel) -> tuple[FastMoments, Tally]:
    def work(batch: Batch) -> tuple[FastMoments, Tally]:
        return _optimistically(
            design, lambda block: fast_moments(design, block, kernel), lambda m: m.error, batch
        )

    return run_pass(design, source, work, _merger(design), _READING, kernel.uses_blas)


def residual_pass(
    design: Design, source: Source, moments: FastMoments, weights: Floats, kernel: Kernel
) -> Floats:
    def work(batch: Batch) -> Floats:
        accumulate = partial(residual_products, moments=moments, weights=weights, kernel=kernel)
        return _optimistically(design, accumulate, lambda products: products, batch)[0]

    return run_pass(design, source, work, np.add, _REFINING, kernel.uses_blas)


def exact_pass(design: Design, source: Source, clean: bool = False) -> tuple[ExactMoments, Tally]:
    """`clean` says that an earlier pass found no gaps."""

    def work(batch: Batch) -> tuple[ExactMoments, Tally]:
        if clean and not design.is_weighted and (unchecked := unchecked_block(design, batch)):
            return exact_moments(unchecked[0]), unchecked[1]
        block, tally = checked_block(design, batch, precise=True)
        return exact_moments(block), tally

    return run_pass(design, source, work, _merger(design), _READING_EXACTLY)


def _optimistically(
    design: Design,
    accumulate: Callable[[Block], Value],
    witness: Callable[[Value], Floats],
    batch: Batch,
) -> tuple[Value, Tally]:
    """Looking for NaN first would cost a second read, so look only when the sums show one."""
    with np.errstate(all="ignore"):
        if unchecked := unchecked_block(design, batch):
            value = accumulate(unchecked[0])
            if sum(witness(value).tolist()) * 0 == 0:
                return value, unchecked[1]
        block, tally = checked_block(design, batch, precise=False)
        return accumulate(block), tally


def _merger(
    design: Design,
) -> Callable[[tuple[Moments, Tally], tuple[Moments, Tally]], tuple[Moments, Tally]]:
    def merge(one: tuple[Moments, Tally], other: tuple[Moments, Tally]) -> tuple[Moments, Tally]:
        check_width(design, len({*one[0].cells, *other[0].cells}))
        with np.errstate(all="ignore"):  # The solver looks for overflow.
            return one[0].merge(other[0]), one[1].merge(other[1])

    return merge


def _reported(batches: Iterable[Batch], bar: Bar) -> Iterator[Batch]:
    batch = None
    for batch in batches:
        yield batch
        bar.reach(batch.share)
    if batch is None:
        raise EsquadroError("The data have no rows.")
