"""Tables that are already Python objects: Polars, pandas, Arrow and arrays."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.sources.base import (
    Batch,
    ColumnType,
    Source,
    Values,
    as_batches,
    batch_rows,
    column_type,
    columns_of,
    harmless,
    require_distinct,
    spans,
)

_TYPE_SAMPLE_ROWS = 1000
_LONG_VIEW_ROWS = 1 << 24
_DAYS_OR_LONGER = re.compile(r"period\[[0-9]*[YAQMWDB]")


class Columns(Source):
    """Columns of equal length in memory. Batches are views of them."""

    rows: int

    def __init__(self, columns: Mapping[str, Any], rows: int) -> None:
        self._columns = columns
        self.names = list(columns)
        self.rows = rows

    def type_of(self, name: str) -> ColumnType:
        values = self._columns[name]
        if isinstance(values, np.ndarray):
            return ColumnType("number" if values.dtype.kind == "f" else "integer")
        return column_type(values.dtype)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return self._cut(names, batch_rows(len(names)))

    def long_batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return self._cut(names, _LONG_VIEW_ROWS)

    def _cut(self, names: Sequence[str], most: int) -> Iterator[Batch]:
        rows = self.rows
        if 0 < rows <= most:
            yield Batch({name: self.whole(name) for name in names}, 0, rows, 1.0)
            return
        cutters = {name: self._cutter(name) for name in names}
        for start, size in spans(rows, most):
            part = slice(start, start + size)
            yield Batch({n: cut(part) for n, cut in cutters.items()}, start, size, part.stop / rows)

    def whole(self, name: str) -> Values:
        values: Values = self._columns[name]
        return values

    def _cutter(self, name: str) -> Callable[[slice], Values]:
        values = self.whole(name)
        if isinstance(values, np.ndarray):
            return values.__getitem__
        if values.dtype == pl.Float64 and values.n_chunks() == 1 and not values.null_count():
            return values.to_numpy().__getitem__  # Still a view, and ten times quicker to cut.
        return lambda part: values.slice(part.start, part.stop - part.start)


class Numbered(Columns):
    """Rows taken out of their order, which keep the user's numbers."""

    def __init__(self, columns: Mapping[str, Any], numbers: NDArray[Any]) -> None:
        super().__init__(columns, len(numbers))
        self._numbers = numbers

    def _cut(self, names: Sequence[str], most: int) -> Iterator[Batch]:
        for batch in super()._cut(names, most):
            yield batch._replace(numbers=self._numbers[batch.start : batch.start + batch.size])


class PandasColumns(Columns):
    """Converts only the columns used, a batch at a time, and needs no pyarrow."""

    def __init__(self, frame: Any) -> None:
        names = [str(name) for name in frame.columns]
        require_distinct(names)
        named = ((str(name), j) for j, name in enumerate(frame.index.names) if name is not None)
        self._index_levels = {name: j for name, j in named if name not in names}
        places = {name: j for j, name in enumerate(names)} | self._index_levels
        super().__init__(places, len(frame))
        self.table = frame.copy(deep=False)
        self._taken: dict[str, Any] = {}

    def type_of(self, name: str) -> ColumnType:
        found = self._type_of(name)
        return found._replace(is_index=True) if name in self._index_levels else found

    def _type_of(self, name: str) -> ColumnType:
        values = self._column(name)
        if isinstance(values, np.ndarray):
            return Columns({name: values}, self.rows).type_of(name)
        sample = values.iloc[:_TYPE_SAMPLE_ROWS]
        if values.dtype == object and sample.isna().all():
            sample = values.dropna().iloc[:_TYPE_SAMPLE_ROWS]
        if zone := getattr(values.dtype, "tz", None):
            return ColumnType("datetime", zone=_zone_name(zone))
        return column_type(_from_pandas(name, sample).dtype)

    def whole(self, name: str) -> Values:
        return self._cutter(name)(slice(None))

    def _cutter(self, name: str) -> Callable[[slice], Values]:
        values = self._column(name)
        if isinstance(values, np.ndarray):
            return values.__getitem__
        return lambda part: _from_pandas(name, values.iloc[part])

    def _column(self, name: str) -> Any:
        if name not in self._taken:
            place = self._columns[name]
            if name in self._index_levels:
                values = _level_of(self.table.index, place)
            else:
                values = self.table.iloc[:, place]
            self._taken[name] = values.to_numpy() if _is_plain(values.dtype) else values
        return self._taken[name]


class LazyColumns(Source):
    """A Polars query, run anew for each pass."""

    def __init__(self, query: pl.LazyFrame, label: Message | None = None) -> None:
        label = label or Message("the LazyFrame")
        self._query = query
        self._label = label
        with explained(label):
            self._schema = query.collect_schema()
        self.names = self._schema.names()

    def type_of(self, name: str) -> ColumnType:
        return column_type(self._schema[name])

    def is_empty(self, name: str) -> bool:
        return self._schema[name] == pl.Null

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        # By position, since Polars takes some names for patterns.
        positions = {name: position for position, name in enumerate(self.names)}
        query = self._query.select(pl.nth([positions[name] for name in names]))
        with explained(self._label):
            total = self._count()
            frames = query.collect_batches(chunk_size=batch_rows(len(names)))
            for batch in as_batches((frame, None) for frame in frames):
                yield batch._replace(share=(batch.start + batch.size) / total if total else None)

    def _count(self) -> int | None:
        """The number of rows, where it comes at no cost."""
        return None


@contextmanager
def explained(label: Message) -> Iterator[None]:
    """Turn a reader's failure into our error."""
    try:
        yield
    except EsquadroError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise EsquadroError(
            "Cannot read {what}: {reason}. If it is damaged or truncated, save or copy it again.",
            what=label,
            reason=reason.rstrip("."),
        ) from error


def from_polars(frame: pl.DataFrame) -> Columns:
    return Columns(columns_of(frame), frame.height)


def from_mapping(data: Mapping[Any, Any]) -> Columns:
    require_distinct([str(name) for name in data])
    require_aligned(data)
    columns = {str(name): as_values(str(name), values) for name, values in data.items()}
    first = next(iter(columns), "")
    for name, values in columns.items():
        if len(values) != len(columns[first]):
            raise EsquadroError(
                "Column {name} has {rows:,} rows but {first} has {expected:,}. They must match.",
                name=quoted(name),
                rows=len(values),
                first=quoted(first),
                expected=len(columns[first]),
            )
    return Columns(columns, len(columns.get(first, ())))


def matrix_columns(matrix: Any) -> list[Values]:
    """The columns of a matrix with a row for each observation; a vector is one column."""
    try:
        array = matrix if isinstance(matrix, np.ma.MaskedArray) else np.asarray(matrix)
    except ValueError as error:
        raise EsquadroError("The rows of X differ in length. They must match.") from error
    if array.ndim not in (1, 2):
        raise EsquadroError(
            "X must be a matrix with a row for each observation, not {what} of shape {shape}.",
            what=type(matrix).__name__,
            shape=array.shape,
        )
    columns = list(array.T) if array.ndim == 2 else [array]
    if type(array) is np.ndarray and _is_plain(array.dtype):
        return columns
    return [as_values(f"x{j}", column) for j, column in enumerate(columns, start=1)]


def as_values(name: str, values: Any) -> Values:
    """One column, from whatever holds it."""
    if isinstance(values, pl.Series):
        return harmless(values)
    if isinstance(values, np.ndarray):
        return _from_numpy(name, values)
    if is_pandas(values):
        return _from_pandas(name, values) if values.ndim == 1 else _from_numpy(name, values.values)
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise EsquadroError("Column {name} must be a sequence of values.", name=quoted(name))
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return pl.Series(values)
    return _from_objects(name, list(values))


def is_pandas(data: object) -> bool:
    return hasattr(data, "iloc") and not hasattr(data, "npartitions")


def _zone_name(zone: Any) -> str | None:
    named = getattr(zone, "key", None) or getattr(zone, "zone", None)  # By zoneinfo, or by pytz.
    return named or datetime.now(zone).strftime("%z")


def require_aligned(given: Mapping[str, Any]) -> None:
    """Rows are paired by position, which pandas' labels must not contradict."""
    indexes = [(name, values.index) for name, values in given.items() if is_pandas(values)]
    for (name, index), (other_name, other) in pairwise(indexes):
        if len(index) == len(other) and not index.equals(other) and index.isin(other).all():
            raise EsquadroError(
                "{one} and {other} have the same index in different orders. Sort them alike, or "
                "for rows that are paired by position, give one's .to_numpy().",
                one=quoted(name),
                other=quoted(other_name),
            )


def _level_of(index: Any, place: int) -> Any:
    """By position, which a level whose name is a number would otherwise be taken for."""
    return index.set_names([None] * index.nlevels).get_level_values(place).to_series()


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _from_numpy(name: str, values: Any) -> Values:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise EsquadroError(
            "Column {name} must have one dimension, not shape {shape}.",
            name=quoted(name),
            shape=values.shape,
        )
    if type(values) is np.ndarray and _is_plain(values.dtype):
        return values
    if values.dtype.kind in "mM" and not isinstance(values, np.ma.MaskedArray):
        unit = np.datetime_data(values.dtype)[0]
        exact = unit in ("ms", "us", "ns") or (unit == "D" and values.dtype.kind == "M")
        return pl.Series(values if exact else values.astype(f"{values.dtype.kind}8[ms]"))
    return _from_objects(name, values.tolist())


def _from_pandas(name: str, values: Any) -> pl.Series:
    dtype = values.dtype
    if dtype.name == "category":
        levels = [str(level) for level in dtype.categories]
        codes = pl.Series(values.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        return pl.Series(levels, dtype=pl.Enum(levels)).gather(codes)
    if dtype.name.startswith("period["):  # Each stands for its start.
        starts = _from_pandas(name, values.dt.start_time)
        return starts.dt.date() if _DAYS_OR_LONGER.match(dtype.name) else starts
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(values.array.__arrow_array__())
    if getattr(dtype, "tz", None):
        return pl.Series(_from_numpy(name, values.dt.tz_convert(None).to_numpy()))
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return pl.Series(_from_numpy(name, values.to_numpy()))
    return _from_objects(name, values.to_numpy(dtype=object, na_value=None).tolist())


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    gaps = {kind for kind in set(map(type, values)) if kind.__name__ in ("NAType", "NaTType")}
    values = [None if type(v) in gaps or (isinstance(v, float) and v != v) else v for v in values]
    if values and hasattr(values[0], "start_time"):  # pandas' Period.
        return _from_pandas(name, sys.modules["pandas"].Series(values))
    kinds = {isinstance(value, str) for value in values if value is not None}
    if len(kinds) > 1:
        # The rarer kind is the likelier mistake.
        stray_is_text = 2 * sum(isinstance(value, str) for value in values) <= len(values)
        stray = next(v for v in values if v is not None and isinstance(v, str) == stray_is_text)
        raise EsquadroError(
            "Column {name} mixes text and numbers: see {value}. Make it one or the other.",
            name=quoted(name),
            value=quoted(stray),
        )
    with explained(Message("column {name}", name=quoted(name))):
        return pl.Series(values, strict=False)
