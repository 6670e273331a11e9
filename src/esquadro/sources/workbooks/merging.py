"""Merged cells, whose one value stands for every cell of their range."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from esquadro.sources.workbooks.markup import Range


def filled(columns: dict[int, pl.Series], merged: Sequence[Range]) -> dict[int, pl.Series]:
    """A title or a note, which has its row to itself, stays in its first cell."""
    if not merged:
        return columns
    counts = np.sum([cells.is_not_null().to_numpy() for cells in columns.values()], axis=0)
    # By column to fill, and then by the column of the value: the row that each row copies.
    sources: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for (top, left), (bottom, right) in merged:
        if left not in columns or top >= len(counts) or counts[top : bottom + 1].max() < 2:
            continue
        for j in (j for j in range(left, min(right, max(columns)) + 1) if j in columns):
            sources[j][left].append((top, bottom + 1))
    result = dict(columns)
    for j, by_source in sources.items():
        for left, spans in by_source.items():
            copied = np.full(len(counts), -1)
            for top, stop in spans:
                copied[top:stop] = top
            # A row with nothing else in it is no observation.
            copied[counts == 0] = -1
            values = columns[left].gather(np.maximum(copied, 0))
            result[j] = values.zip_with(pl.Series(copied >= 0), result[j])
    return result
