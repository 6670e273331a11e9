"""The user's own table, with more columns beside its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from esquadro.arrays import Integers
from esquadro.errors import EsquadroError
from esquadro.message import quoted
from esquadro.sources.base import Source, as_series
from esquadro.sources.frames import is_pandas
from esquadro.sources.times import stacked


def augmented(source: Source, places: Integers, more: Sequence[pl.Series]) -> Any:
    """`more` has a value for each of the rows at `places`, from 0. The other rows get nulls."""
    names = [column.name for column in more]
    for name in names:
        if name in source.names or names.count(name) > 1:
            raise EsquadroError(
                "The data already have a column {name}. Name the new ones, as in "
                "augment(fitted='fitted_2', residual='residual_2').",
                name=quoted(name),
            )
    table = source.table if _can_take_columns(source.table) else _whole(source)
    height = table.select(pl.len()).collect().item() if isinstance(table, pl.LazyFrame) else None
    gaps = pl.repeat(None, height or source.rows or len(table), dtype=pl.Float64, eager=True)
    return _beside(table, [gaps.alias(own.name).clone().scatter(places, own) for own in more])


def _can_take_columns(table: Any) -> bool:
    if isinstance(table, list):
        return isinstance(table[0], Mapping)
    is_ours = isinstance(table, pl.DataFrame | pl.LazyFrame | Mapping)
    return is_ours or is_pandas(table) or hasattr(table, "append_column")


def _beside(table: Any, columns: Sequence[pl.Series]) -> Any:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.with_columns(columns)
    if is_pandas(table):  # Arrays go by position, where a Series would go by the index.
        return table.assign(**{own.name: own.to_numpy(writable=True) for own in columns})
    if isinstance(table, Mapping):
        return {**table, **{own.name: own.to_numpy(writable=True) for own in columns}}
    if isinstance(table, list):
        return [row | own for row, own in zip(table, pl.DataFrame(columns).to_dicts(), strict=True)]
    for column in columns:
        table = table.append_column(column.name, column.to_arrow())
    return table


def _whole(source: Source) -> pl.DataFrame:
    frames = [
        pl.DataFrame([as_series(batch.columns[name]).alias(name) for name in source.names])
        for batch in source.batches(source.names)
    ]
    return stacked(frames, (name for name in source.names if source.type_of(name).kind == "time"))
