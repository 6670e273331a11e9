"""Groups of rows by the values of some columns, in any number, with no Python object for each."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from esquadro.arrays import Integers
from esquadro.formula.blocks import compact
from esquadro.formula.evaluate import Rows
from esquadro.sources import as_series

_CODE = "code"


def key_frame(rows: Rows, names: Sequence[str]) -> pl.DataFrame:
    """The columns as whole numbers, floats or text, named by their positions."""
    return pl.DataFrame([key_column(rows, name).alias(str(j)) for j, name in enumerate(names)])


def key_column(rows: Rows, name: str) -> pl.Series:
    values = as_series(rows.values(name))
    if values.dtype.is_float() or values.dtype.is_decimal():
        return values.cast(pl.Float64) + 0.0  # Makes -0.0 the same as 0.0.
    if values.dtype.is_integer() or values.dtype == pl.Boolean:
        return values if values.dtype == pl.UInt64 else values.cast(pl.Int64)
    if isinstance(values.dtype, pl.Datetime):
        return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    return values.to_physical() if values.dtype == pl.Duration else values.cast(pl.String)


def numbered(keys: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
    """The distinct rows, and the place of each row among them."""
    if (values := _whole_numbers(keys)) is not None:
        low = int(values.min())
        if (span := int(values.max()) - low + 1) < 1 << 62:
            present, codes = compact(values - low, span)
            return pl.Series(keys.columns[0], present + low).cast(keys.dtypes[0]).to_frame(), codes
    distinct = keys.unique(maintain_order=True)
    return distinct, _joined(keys, distinct)


def united(*frames: pl.DataFrame) -> tuple[pl.DataFrame, list[Integers]]:
    """The distinct rows of all, and the places of each one's among them."""
    keys, places = numbered(pl.concat(frames, how="vertical_relaxed", rechunk=True))
    return keys, np.split(places, np.cumsum([one.height for one in frames[:-1]]))


def places_in(known: pl.DataFrame, keys: pl.DataFrame) -> Integers:
    """-1 for a row that is not among those known."""
    distinct, codes = numbered(keys)
    if distinct.schema != known.schema:
        both = pl.concat([known, distinct], how="vertical_relaxed")
        known, distinct = both[: known.height], both[known.height :]
    return _joined(distinct, known)[codes]


def sorting(keys: pl.DataFrame) -> Integers:
    return keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy().astype(np.int64)


def spelt_keys(keys: pl.DataFrame) -> pl.Series:
    """As the levels of a factor, or of an interaction, are named."""
    texts = (
        column.cast(pl.String).str.strip_suffix(".0" if column.dtype.is_float() else "")
        for column in keys
    )
    return pl.DataFrame(list(texts)).select(pl.concat_str(pl.all(), separator=":")).to_series()


def _whole_numbers(keys: pl.DataFrame) -> Integers | None:
    """These need no hashing. A text file gives them as floats."""
    if keys.width != 1 or not keys.height or (column := keys.to_series()).has_nulls():
        return None
    if column.dtype != pl.Float64:
        return column.to_numpy() if column.dtype == pl.Int64 else None
    values = column.to_numpy()
    if not np.abs(values).max() < 2**53:
        return None
    whole = values.astype(np.int64)
    return whole if np.array_equal(whole, values) else None


def _joined(keys: pl.DataFrame, distinct: pl.DataFrame) -> Integers:
    indexed = distinct.with_row_index(_CODE)
    found = keys.join(
        indexed, on=keys.columns, how="left", maintain_order="left", nulls_equal=True
    )[_CODE]
    return found.cast(pl.Int64).fill_null(-1).to_numpy()
