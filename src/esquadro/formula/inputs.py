"""The columns that an expression reads, and their values as numbers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro import doubled
from esquadro.arrays import Integers, Mask
from esquadro.doubled import Doubled
from esquadro.formula.syntax import Name, Node, walk
from esquadro.sources import Batch, Source, Values, as_series, number_parser

_PARSED = "\0num:"
_LARGEST_EXACT_INTEGER = 1 << 53
_TICKS_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_FLOAT64 = np.dtype(np.float64)


class Input(NamedTuple):
    column: str
    parsed: bool = False
    """Whether `num()` turns its text into numbers."""

    @property
    def key(self) -> str:
        """What a bound expression calls it, and a batch holds it under."""
        return _PARSED + self.column if self.parsed else self.column

    @classmethod
    def of(cls, key: str) -> "Input":
        return cls(key.removeprefix(_PARSED), key.startswith(_PARSED))


def keys_of(nodes: Iterable[Node]) -> tuple[str, ...]:
    names = (part.name for node in nodes for part in walk(node) if isinstance(part, Name))
    return tuple(dict.fromkeys(names))


def read_inputs(source: Source, keys: Sequence[str]) -> Iterator[Batch]:
    """Batches that hold each key, from a source that may spell the names in its own way."""
    as_named = keys and (keys == source.names or set(source.names).issuperset(keys))
    batches = source.batches(keys) if as_named else _renamed(source, keys)
    codes = source.settings.missing_codes
    return (_without_codes(batch, codes) for batch in batches) if codes else batches


def _without_codes(batch: Batch, codes: list[float]) -> Batch:
    """A gap given as -999 goes by its value, however it is spelt or stored."""
    columns = {key: as_series(values) for key, values in batch.columns.items()}
    for key, values in columns.items():
        if values.dtype.is_numeric():
            stored = pl.Float32 if values.dtype == pl.Float32 else pl.Float64
            coded = values.cast(stored).is_in(pl.Series(codes).cast(stored).implode())
            columns[key] = values.set(coded.fill_null(False), None)
    return batch._replace(columns=columns)


def _renamed(source: Source, keys: Sequence[str]) -> Iterator[Batch]:
    inputs = [Input.of(key) for key in keys]
    names = {key: source.finder.find(one.column) for key, one in zip(keys, inputs, strict=True)}
    parsers = {
        one.key: number_parser(source, names[one.key])
        for one in inputs
        if one.parsed and source.type_of(names[one.key]).kind == "text"
    }
    # With no column to read there would be no rows to count.
    for batch in source.batches(list(dict.fromkeys(names.values())) or source.names[:1]):
        columns = {key: batch.columns[name] for key, name in names.items()}
        for key, parse in parsers.items():
            columns[key] = parse(columns[key], batch.start)
        yield batch._replace(columns=columns)


def as_numbers(values: Values) -> Doubled:
    """The exact values, with gaps as NaN. Dates count days, and times seconds, from 1970."""
    if isinstance(values, pl.Series):
        dtype = values.dtype
        if not isinstance(dtype, pl.Float64):
            return _converted(values, dtype)
        values = values.to_numpy()
    if values.dtype is _FLOAT64:
        return Doubled(values)
    high = values.astype(np.float64)
    if values.dtype.kind in "iu" and values.itemsize == 8 and _exceeds_float(values):
        rest = values & 0xFFFFFFFF
        return doubled.add(Doubled((values - rest).astype(float)), Doubled(rest.astype(float)))
    return Doubled(high)


def _converted(values: pl.Series, dtype: pl.DataType) -> Doubled:
    if isinstance(dtype, pl.Datetime | pl.Duration | pl.Time):
        ticks = _TICKS_A_SECOND[getattr(dtype, "time_unit", "ns")]
        return doubled.divide(as_numbers(values.to_physical()), Doubled(np.array([ticks])))
    if isinstance(dtype, pl.Int64 | pl.UInt64):
        return as_numbers(values.to_numpy())
    return Doubled(values.cast(pl.Float64).to_numpy())


def _exceeds_float(values: Integers) -> bool:
    return max(int(values.max(initial=0)), -int(values.min(initial=0))) > _LARGEST_EXACT_INTEGER


def gaps(values: Values) -> Mask | None:
    """Where the values are null or NaN; None if nowhere."""
    if isinstance(values, pl.Series):
        if not values.dtype.is_float():
            return values.is_null().to_numpy() if values.null_count() else None
        values = values.to_numpy()
    if values.dtype.kind != "f":
        return None
    mask: Mask = np.isnan(values)
    return mask if mask.any() else None
