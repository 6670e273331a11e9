"""Groups that need a fit of their own, each as a source of its rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import read_inputs
from esquadro.formula.selection import select
from esquadro.moments.keys import key_frame, places_in
from esquadro.sources import Batch, ColumnType, Source, as_series
from esquadro.sources.base import HELD_CELLS
from esquadro.sources.frames import Numbered


class _Chosen(Source):
    """The rows of some groups, streamed."""

    def __init__(
        self, design: Design, source: Source, by: Sequence[str], keys: pl.DataFrame
    ) -> None:
        self._design = design
        self._source = source
        self._by = by
        self._keys = keys
        self.names = design.keys

    def type_of(self, name: str) -> ColumnType:
        return self._source.type_of(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return (batch for batch, _ in self.placed())

    def placed(self) -> Iterator[tuple[Batch, Integers]]:
        """With the place of each row's group."""
        for batch in read_inputs(self._source, self.names):
            chosen = select(batch, self._design.condition, self._by)[0]
            places = places_in(self._keys, key_frame(Rows(batch, chosen, {}), self._by))
            own = np.flatnonzero(places >= 0)
            rows = Rows(batch, own if chosen is None else chosen[own], {})
            columns = {name: rows.values(name) for name in self.names}
            if rows.size:
                yield (
                    Batch(columns, batch.start, rows.size, batch.share, rows.numbers()),
                    places[own],
                )


def each_group(
    design: Design, source: Source, by: Sequence[str], keys: pl.DataFrame, rows: Floats
) -> Iterator[Source]:
    """As many at a pass as fit in memory. One too large for that is streamed."""
    ends = np.cumsum(rows * len(design.keys))
    start = 0
    while start < len(ends):
        stop = int(np.searchsorted(ends, (ends[start - 1] if start else 0) + HELD_CELLS, "right"))
        chosen = _Chosen(design, source, by, keys[start : max(stop, start + 1)])
        yield from _held(chosen) if stop > start else [chosen]
        start = max(stop, start + 1)


def _held(chosen: _Chosen) -> Iterator[Source]:
    batches, places = zip(*chosen.placed(), strict=True)
    frames = (
        pl.DataFrame({str(j): as_series(values) for j, values in enumerate(batch.columns.values())})
        for batch in batches
    )
    order = np.argsort(groups := np.concatenate(places), kind="stable")
    frame = pl.concat(frames, how="vertical_relaxed")[order]
    numbers = np.concatenate([batch.numbers for batch in batches])[order]
    del batches
    plain = (c.to_numpy() if c.dtype == pl.Float64 else c for c in frame.get_columns())
    columns = dict(zip(chosen.names, plain, strict=True))
    ends = np.cumsum(np.bincount(groups)).tolist()
    for part in map(slice, [0, *ends], ends):
        yield Numbered({name: values[part] for name, values in columns.items()}, numbers[part])
