"""Scatters of any number of rows, in bounded memory.

Points are merged within the cells of a fine grid, at their mean. One that is alone in its cell, as
an extreme one is, keeps its exact place.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document.charts import Points
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Summary

MOST_UNBINNED = 5000


def cloud(
    place: Callable[[Chunk], tuple[Floats, Floats]], cell: tuple[float, float], binned: bool
) -> Summary:
    """`place` gives each row's x and y, and `cell` the grid's width and height."""

    def of_chunk(chunk: Chunk) -> Floats:
        x, y = place(chunk)
        return np.array([x, y, chunk.counted(np.ones(len(x))), chunk.numbers()])

    def of_batch(_: object, parts: list[Floats]) -> pl.DataFrame:
        points = np.hstack(parts)
        x, y, count, row = points[:, np.isfinite(points).all(axis=0)]
        across, down = (np.floor(x / cell[0]), np.floor(y / cell[1])) if binned else (row, row)
        sums = {"x": x * count, "y": y * count, "count": count, "row": row}
        return _by_cell(pl.DataFrame({"across": across, "down": down, **sums}))

    return Summary(of_chunk, lambda *two: _by_cell(pl.concat(two)), of_batch)


def _by_cell(points: pl.DataFrame) -> pl.DataFrame:
    return points.group_by("across", "down", maintain_order=True).sum()


def one_by_one(x: Floats, y: Floats, rows: Floats) -> pl.DataFrame:
    """The cloud of a few points held in memory."""
    return pl.DataFrame({"across": rows, "x": x, "y": y, "count": np.ones(len(x)), "row": rows})


def points_of(sums: pl.DataFrame) -> Points:
    x, y, counts = (sums[key].to_numpy() for key in ("x", "y", "count"))
    rows = np.where(counts == 1, sums["row"].to_numpy(), np.nan)
    return Points(x / counts, y / counts, (), counts if counts.max(initial=0) > 1 else None, rows)


def labelled(sums: pl.DataFrame, size: Floats, least: float) -> Points:
    """The row numbers of up to three lone points whose size passes the least."""
    lone = np.where(sums["count"].to_numpy() == 1, size, -np.inf)
    top = np.argsort(-lone, kind="stable")[:3]
    chosen = sums[top[lone[top] > least]]
    return Points(
        chosen["x"].to_numpy(), chosen["y"].to_numpy(), [f"{row:.0f}" for row in chosen["row"]]
    )
