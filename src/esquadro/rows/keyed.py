"""Sums over the rows that share a key."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.formula.evaluate import Rows
from esquadro.moments.keys import key_column
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Summary


def sums_by_key(
    values: Callable[[Chunk], Floats],
    table: Callable[[Rows, Floats], pl.DataFrame],
    keys: Sequence[str],
    most: int | None = None,
) -> Summary:
    """A table with a row for each key, in the order met; None once there are more than `most`.

    `table` takes a batch with its chunks' `values` side by side, and has the `keys` among its
    columns. The others are summed.
    """
    has_given_up = False

    def within_limit(frame: pl.DataFrame) -> pl.DataFrame | None:
        nonlocal has_given_up
        sums = summed(frame, keys)
        has_given_up |= most is not None and sums.height > most
        return None if has_given_up else sums

    def of_batch(rows: Rows, parts: list[Floats]) -> pl.DataFrame | None:
        return None if has_given_up else within_limit(table(rows, np.hstack(parts)))

    def merge(one: pl.DataFrame | None, other: pl.DataFrame | None) -> pl.DataFrame | None:
        if one is None or other is None:
            return None
        return within_limit(pl.concat([one, other], how="vertical_relaxed"))

    return Summary(values, merge, of_batch)


def sums_by_columns(
    values: Callable[[Chunk], Floats], columns: Sequence[str], most: int | None = None
) -> Summary:
    """Keyed by inputs of the model. The table has `key_names`, and then "0", "1" and so on."""
    keys = key_names(columns)

    def table(rows: Rows, stacked: Floats) -> pl.DataFrame:
        own = [key_column(rows, name).alias(key) for key, name in zip(keys, columns, strict=True)]
        return pl.DataFrame([*own, *(pl.Series(str(j), row) for j, row in enumerate(stacked))])

    return sums_by_key(values, table, keys, most)


def key_names(columns: Sequence[str]) -> list[str]:
    return [f"key{j}" for j in range(len(columns))]


def summed(frame: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    return frame.group_by(keys, maintain_order=True).sum()
