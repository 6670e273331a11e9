"""The moments of designs that differ only in their responses, from one pass.

The rows that have every response are summed once, with all the responses as columns. The others
are summed for each response in turn.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from esquadro.arrays import Integers, Mask
from esquadro.formula.binding import Numeric
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import gaps
from esquadro.formula.selection import Tally
from esquadro.moments.fast import FastMoments
from esquadro.moments.kernels import Kernel
from esquadro.moments.passes import READING, Pass, fast_batch, merger
from esquadro.sources import Batch, Source

EachSums = list[tuple[FastMoments, Tally]]


def shared_pass(designs: Sequence[Design], source: Source, kernel: Kernel) -> EachSums:
    first = designs[0]
    more = ((Numeric((design.target,), ""),) for design in designs[1:])
    joint = replace(first, terms=(*first.terms, *more))
    places = {node: place for place, node in enumerate(joint.dense, start=1)}
    columns = [np.array([0, *(places[node] for node in design.dense)]) for design in designs]
    responses = dict.fromkeys(key for design in designs for key in design.target_keys)
    merge_one = merger(first)

    def merge(ones: EachSums, others: EachSums) -> EachSums:
        return list(map(merge_one, ones, others))

    def together(batch: Batch) -> EachSums:
        moments, tally = fast_batch(joint, kernel, batch)
        cells = np.arange(len(joint.dense) + 1, len(moments.products))
        return [(_of_columns(moments, np.append(own, cells)), tally) for own in columns]

    def work(batch: Batch) -> EachSums:
        masks = [mask for key in responses if (mask := gaps(batch.columns[key])) is not None]
        if not masks:
            return together(batch)
        has_gap = reduce(np.logical_or, masks)
        others = _of_rows(batch, has_gap)
        apart = [fast_batch(design, kernel, others) for design in designs]
        return apart if has_gap.all() else merge(together(_of_rows(batch, ~has_gap)), apart)

    return Pass(joint, source, READING, kernel.uses_blas).reduced(work, merge)


def _of_rows(batch: Batch, chosen: Mask) -> Batch:
    frame = pl.DataFrame({str(j): own for j, own in enumerate(batch.columns.values())})
    columns = dict(zip(batch.columns, frame.filter(chosen).get_columns(), strict=True))
    numbers = Rows(batch, np.flatnonzero(chosen), {}).numbers()
    return Batch(columns, batch.start, len(numbers), batch.share, numbers)


def _of_columns(moments: FastMoments, own: Integers) -> FastMoments:
    cells, products, shift, error, input_error = moments
    lost = None if input_error is None else input_error[own]
    return FastMoments(cells, products[own][:, own], shift[own], error[own], lost)
