"""The columns that an expression reads, and their values as numbers."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from esquadro import doubled
from esquadro.arrays import Integers, Mask
from esquadro.doubled import Doubled
from esquadro.errors import data_changed, no_rows
from esquadro.formula.syntax import Name, Node, walk
from esquadro.formula.timeline import Timeline, TimeStep, Timing, require_orderable
from esquadro.sources import Batch, Source, Values, as_series, number_parser
from esquadro.sources.base import as_one_batch

_PARSED = "\0num:"
_LAGGED = "\0lag:"
_LARGEST_EXACT_INTEGER = 1 << 53
_TICKS_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_FLOAT64 = np.dtype(np.float64)
_HELD: WeakKeyDictionary[Source, dict[object, Any]] = WeakKeyDictionary()
"""Timelines and lagged columns, which every pass over a source would otherwise work out anew."""


class Input(NamedTuple):
    column: str
    parsed: bool = False
    """Whether `num()` turns its text into numbers."""

    lag: int = 0
    """How many steps of time earlier its value is taken."""
    timing: Timing | None = None

    @property
    def key(self) -> str:
        """What a bound expression calls it, and a batch holds it under."""
        if self.lag:
            return _LAGGED + json.dumps(self)
        return _PARSED + self.column if self.parsed else self.column

    @property
    def label(self) -> str:
        return f"lag({self.column}, {self.lag})" if self.lag else self.column

    @classmethod
    def of(cls, key: str) -> "Input":
        if not key.startswith(_LAGGED):
            return cls(key.removeprefix(_PARSED), key.startswith(_PARSED))
        column, parsed, lag, (order, units, time_step) = json.loads(key.removeprefix(_LAGGED))
        return cls(column, parsed, lag, Timing(order, tuple(units), TimeStep(*time_step)))


def keys_of(nodes: Iterable[Node]) -> tuple[str, ...]:
    names = (part.name for node in nodes for part in walk(node) if isinstance(part, Name))
    return tuple(dict.fromkeys(names))


def read_inputs(source: Source, keys: Sequence[str], long: bool = False) -> Iterator[Batch]:
    """Batches that hold each key, from a source that may spell the names in its own way."""
    as_named = keys and (keys == source.names or set(source.names).issuperset(keys))
    read = source.long_batches if long else source.batches
    batches = read(keys) if as_named else _renamed(source, keys, read)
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


def _renamed(
    source: Source, keys: Sequence[str], read: Callable[[Sequence[str]], Iterator[Batch]]
) -> Iterator[Batch]:
    lagged = {key: _lagged(source, Input.of(key)) for key in keys if is_lagged(key)}
    keys = [key for key in keys if key not in lagged]
    inputs = [Input.of(key) for key in keys]
    names = {key: source.finder.find(one.column) for key, one in zip(keys, inputs, strict=True)}
    parsers = {
        one.key: number_parser(source, names[one.key])
        for one in inputs
        if one.parsed and source.type_of(names[one.key]).kind == "text"
    }
    # With no column to read there would be no rows to count.
    for batch in read(list(dict.fromkeys(names.values())) or source.names[:1]):
        columns = {key: batch.columns[name] for key, name in names.items()}
        for key, parse in parsers.items():
            columns[key] = parse(columns[key], batch.start)
        for key, whole in lagged.items():
            columns[key] = whole.slice(batch.start, batch.size)
            if len(columns[key]) < batch.size:
                raise data_changed()
        yield batch._replace(columns=columns)


def is_lagged(key: str) -> bool:
    return key.startswith(_LAGGED)


def timeline_of(source: Source, order: str, units: tuple[str, ...]) -> Timeline:
    held = _HELD.setdefault(source, {})
    if (order, units) not in held:
        own = source.type_of(source.finder.find(order))
        require_orderable(order, own)
        times, *others = _whole(source, [order, *units])
        if own.kind == "text":
            times = times.cast(pl.String).cast(pl.Enum(own.levels or ()))
        held[order, units] = Timeline(times, others, order)
    timeline: Timeline = held[order, units]
    return timeline


def _lagged(source: Source, own: Input) -> pl.Series:
    assert own.timing is not None
    order, units, time_step = own.timing
    held = _HELD.setdefault(source, {})
    if own not in held:
        (values,) = _whole(source, [own._replace(lag=0).key])
        held[own] = values.gather(timeline_of(source, order, units).earlier(own.lag, time_step))
    lagged: pl.Series = held[own]
    return lagged


def _whole(source: Source, keys: Sequence[str]) -> list[pl.Series]:
    if not (batches := list(read_inputs(source, list(dict.fromkeys(keys))))):
        raise no_rows()
    columns = as_one_batch(batches).columns
    return [as_series(columns[key]) for key in keys]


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
        if values.null_count():
            return values.is_nan().fill_null(True).to_numpy()
        values = values.to_numpy()
    if values.dtype.kind != "f":
        return None
    mask: Mask = np.isnan(values)
    return mask if mask.any() else None
