"""Sums over the rows that share the values of some columns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.formula.evaluate import Rows
from esquadro.moments.keys import key_frame, numbered, united
from esquadro.parallel import tree_reduce
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Summary


class KeyedSums(NamedTuple):
    keys: pl.DataFrame
    """A row for each group."""
    sums: Floats
    """With the groups along the first axis."""

    def merge(self, other: "KeyedSums") -> "KeyedSums":
        keys, (mine, theirs) = united(self.keys, other.keys)
        sums = np.zeros((keys.height, *self.sums.shape[1:]))
        sums[mine] = self.sums
        sums[theirs] += other.sums
        return KeyedSums(keys, sums)

    def by_column(self, j: int) -> "KeyedSums":
        """Summed over the other columns of the key."""
        keys, codes = numbered(self.keys[:, [j]])
        return KeyedSums(keys, group_sums(self.sums.T, codes, keys.height))


class _Part(NamedTuple):
    """Of a chunk, with the keys of its whole batch."""

    keys: pl.DataFrame
    codes: Integers | None
    """Of the batch's rows, unless the values have been gathered."""
    values: Floats


def sums_by_columns(
    values: Callable[[Chunk], Floats], columns: Sequence[str], most: int | None = None
) -> Summary:
    """`KeyedSums` of each row of values, by inputs of the model; None past `most` groups."""
    return _keyed(values, group_sums, columns, most, gathered_at_once=5000)


def products_by_columns(
    values: Callable[[Chunk], Floats], columns: Sequence[str], most: int
) -> Summary:
    """The same, of the products of every two rows of values."""
    return _keyed(values, _products, columns, most, gathered_at_once=100)


def _keyed(
    values: Callable[[Chunk], Floats],
    gather: Callable[[Floats, Integers, int], Floats],
    columns: Sequence[str],
    most: int | None,
    gathered_at_once: int,
) -> Summary:
    """Up to so many groups, each chunk is gathered while it is in the cache."""
    has_given_up = False

    def gives_up(groups: int) -> bool:
        nonlocal has_given_up
        has_given_up |= most is not None and groups > most
        return has_given_up

    def numbering(rows: Rows) -> tuple[pl.DataFrame, Integers] | None:
        if has_given_up:
            return None
        frame = key_frame(rows, columns)
        if most is not None and frame.height > most and gives_up(frame.to_series().n_unique()):
            return None
        keys, codes = numbered(frame)
        return None if gives_up(keys.height) else (keys, codes)

    def of_chunk(chunk: Chunk) -> _Part | None:
        if numbering not in chunk.of_batch:
            chunk.of_batch[numbering] = numbering(chunk.rows)
        if chunk.of_batch[numbering] is None:
            return None
        keys, codes = chunk.of_batch[numbering]
        own = values(chunk)
        if keys.height > gathered_at_once:
            return _Part(keys, codes, own)
        return _Part(keys, None, gather(own, codes[chunk.part], keys.height))

    def of_batch(_: Rows, parts: list[_Part | None]) -> KeyedSums | None:
        if (first := parts[0]) is None:
            return None
        each = [part.values for part in parts if part]
        if first.codes is None:
            return KeyedSums(first.keys, tree_reduce(np.add, each))
        return KeyedSums(first.keys, gather(np.hstack(each), first.codes, first.keys.height))

    def merge(one: KeyedSums | None, other: KeyedSums | None) -> KeyedSums | None:
        if one is None or other is None:
            return None
        both = one.merge(other)
        return None if gives_up(both.keys.height) else both

    return Summary(of_chunk, merge, of_batch)


def group_sums(values: Floats, codes: Integers, groups: int) -> Floats:
    """A row for each group, and a column for each row of values."""
    sums = [np.bincount(codes, row, groups) for row in values]
    return np.array(sums, np.float64).reshape(len(values), groups).T


def _products(values: Floats, codes: Integers, groups: int) -> Floats:
    # NumPy sorts codes of 16 bits in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(groups)), kind="stable")
    ordered = values.take(order, axis=1)
    ends = np.cumsum(np.bincount(codes, minlength=groups))
    return np.array([rows @ rows.T for rows in np.split(ordered, ends[:-1], axis=1)])
