"""The fitted rows in order of time, within any units. Sorting holds their columns in memory."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from esquadro.arrays import Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import usable_rows
from esquadro.formula.design import Design
from esquadro.formula.inputs import gaps, read_inputs
from esquadro.formula.timeline import require_one_row_a_time, require_orderable, starts_of_runs
from esquadro.message import quoted
from esquadro.sources import Source, as_series
from esquadro.sources.frames import Numbered


class Ordered(Numbered):
    edges: Mask | None
    """In a panel: whether a unit starts at each row, and then True for the end."""

    def __init__(
        self, design: Design, source: Source, order: str | None, more: Sequence[str]
    ) -> None:
        if order:
            require_orderable(order, source.type_of(order))
        sorting = [key for key in (design.panel, order) if key]
        keys = list(dict.fromkeys((*sorting, *design.keys, *more)))
        frame, numbers = _held(design, source, keys)
        times = str(keys.index(order)) if order else None
        if times and (empty := gaps(frame[times])) is not None:
            raise EsquadroError(
                "Column {name} has a gap on row {row}, which leaves that row no place in the "
                "order.",
                name=quoted(order),
                row=numbers[empty.argmax()],
            )
        by = [str(keys.index(key)) for key in sorting]
        places = frame.select(pl.arg_sort_by(by, maintain_order=True)).to_series().to_numpy()
        frame = frame[places]
        numbers = numbers[places]
        starts = starts_of_runs([frame["0"]] if design.panel else [], frame.height)
        if order and times:
            require_one_row_a_time(frame[times], ~starts[1:], numbers, order)
        self.edges = np.append(starts, True) if design.panel else None
        super().__init__(dict(zip(keys, frame.get_columns(), strict=True)), numbers)


def _held(design: Design, source: Source, keys: Sequence[str]) -> tuple[pl.DataFrame, Integers]:
    """With the columns named by their places, and the user's number for each row."""
    frames = []
    numbers = []
    for batch in read_inputs(source, keys):
        rows, _ = usable_rows(design, batch)
        columns = (as_series(rows.values(key)).alias(str(j)) for j, key in enumerate(keys))
        frames.append(pl.DataFrame(list(columns)))
        numbers.append(rows.numbers())
    return pl.concat(frames, how="vertical_relaxed"), np.concatenate(numbers)
