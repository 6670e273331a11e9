"""Sums over the rows that share the values of some columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.formula.evaluate import Rows
from esquadro.moments.keys import key_column, numbered, united
from esquadro.parallel import side_by_side, tree_reduce
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Summary

_GATHERED_AT_ONCE = 5000
_MOST_WAITING_CELLS = 1 << 25
_THREADED_GROUPS = 100_000


class KeyedSums(NamedTuple):
    keys: pl.DataFrame
    """A row for each group. An absorbed factor is there as the numbers of its levels."""
    sums: Floats
    """With the groups along the first axis."""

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
    return _keyed(values, group_sums, columns, most, _GATHERED_AT_ONCE)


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

    def numbering(chunk: Chunk) -> tuple[pl.DataFrame, Integers] | None:
        if has_given_up:
            return None
        keys, codes = numbered(_keys_of(chunk, columns))
        return None if gives_up(keys.height) else (keys, codes)

    def of_chunk(chunk: Chunk) -> _Part | None:
        if numbering not in chunk.of_batch:
            chunk.of_batch[numbering] = numbering(chunk)
        if chunk.of_batch[numbering] is None:
            return None
        keys, codes = chunk.of_batch[numbering]
        own = values(chunk)
        if keys.height > gathered_at_once:
            return _Part(keys, codes, own)
        return _Part(keys, None, gather(own, codes[chunk.part], keys.height))

    def of_batch(_: Rows, parts: list[_Part | None]) -> list[KeyedSums] | None:
        if (first := parts[0]) is None:
            return None
        each = [part.values for part in parts if part]
        if first.codes is None:
            return [KeyedSums(first.keys, tree_reduce(np.add, each))]
        return [KeyedSums(first.keys, gather(np.hstack(each), first.codes, first.keys.height))]

    def merge(one: list[KeyedSums] | None, other: list[KeyedSums] | None) -> list[KeyedSums] | None:
        """Numbering many groups is the costly step, so their parts wait for more."""
        if one is None or other is None:
            return None
        parts = one + other
        largest = max(part.keys.height for part in parts)
        cells = sum(part.sums.size + part.keys.height for part in parts)
        if largest > gathered_at_once and cells < _MOST_WAITING_CELLS:
            return parts
        return None if (whole := finish(parts)) is None else [whole]

    def finish(parts: list[KeyedSums] | None) -> KeyedSums | None:
        if parts is None:
            return None
        whole = _added(parts) if parts[1:] else parts[0]
        return None if gives_up(whole.keys.height) else whole

    return Summary(of_chunk, merge, of_batch, finish)


def _keys_of(chunk: Chunk, columns: Sequence[str]) -> pl.DataFrame:
    absorbed = chunk.projector.design.absorbed
    levels = {} if chunk.levels is None else dict(zip(absorbed, chunk.levels, strict=True))
    own = (levels[name,] if (name,) in levels else key_column(chunk.rows, name) for name in columns)
    return pl.DataFrame({str(j): column for j, column in enumerate(own)})


def _added(parts: Sequence[KeyedSums]) -> KeyedSums:
    keys, places = united(*(part.keys for part in parts))
    shape = parts[0].sums.shape[1:]
    if len(shape) > 1:
        sums = np.zeros((keys.height, *shape))
        for part, own in zip(parts, places, strict=True):
            sums[own] += part.sums
        return KeyedSums(keys, sums)
    columns = np.zeros((*shape, keys.height))

    def add(j: int) -> None:
        for part, own in zip(parts, places, strict=True):
            np.add.at(columns[j], own, part.sums[:, j])

    side_by_side([partial(add, j) for j in range(len(columns))], keys.height > _THREADED_GROUPS)
    return KeyedSums(keys, columns.T)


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
