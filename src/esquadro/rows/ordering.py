"""The fitted rows in the order of a column. Sorting holds their columns in memory."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from esquadro.errors import EsquadroError
from esquadro.formula.blocks import usable_rows
from esquadro.formula.design import Design
from esquadro.formula.inputs import gaps, read_inputs
from esquadro.message import quoted
from esquadro.sources import Source, as_series
from esquadro.sources.frames import Numbered


class Ordered(Numbered):
    def __init__(self, design: Design, source: Source, order: str, more: Sequence[str]) -> None:
        if source.type_of(order).kind == "text" and not source.type_of(order).levels:
            raise EsquadroError(
                "Column {name} holds text, which has no sure order. Order by a number or a date.",
                name=quoted(order),
            )
        keys = list(dict.fromkeys((order, *design.keys, *more)))
        frames = []
        numbers = []
        for batch in read_inputs(source, keys):
            rows, _ = usable_rows(design, batch)
            columns = (as_series(rows.values(key)).alias(str(j)) for j, key in enumerate(keys))
            frames.append(pl.DataFrame(list(columns)))
            numbers.append(rows.numbers())
        frame = pl.concat(frames, how="vertical_relaxed")
        self._numbers = np.concatenate(numbers)
        if (empty := gaps(frame["0"])) is not None:
            raise EsquadroError(
                "Column {name} has a gap on row {row}, which leaves that row no place in the "
                "order.",
                name=quoted(order),
                row=self._numbers[empty.argmax()],
            )
        places = frame["0"].arg_sort().to_numpy()
        frame = frame[places]
        self._numbers = self._numbers[places]
        if len(tied := (frame["0"][1:] == frame["0"][:-1]).arg_true()):
            first, second = sorted(self._numbers[tied[0] : tied[0] + 2])
            raise EsquadroError(
                "Rows {first} and {second} are tied: both have {value} in {name}. An order needs "
                "one row at each time. Choose one series with {option.where}, or for several use "
                "{option.cov:cluster:COLUMN}.",
                first=first,
                second=second,
                value=frame["0"][tied[0]],
                name=quoted(order),
            )
        super().__init__(dict(zip(keys, frame.get_columns(), strict=True)), self._numbers)
