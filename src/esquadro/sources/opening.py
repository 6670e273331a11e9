"""Whatever the user calls data, as a source."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import Message, listed
from esquadro.sources.base import ColumnType, NameFinder, Source, fold, require_distinct
from esquadro.sources.cells.spellings import Spellings
from esquadro.sources.files import Files
from esquadro.sources.frames import (
    Columns,
    LazyColumns,
    PandasColumns,
    as_values,
    explained,
    from_mapping,
    from_polars,
    is_pandas,
    matrix_columns,
    require_aligned,
)
from esquadro.sources.options import checked
from esquadro.sources.shelf import Shelf

# These also govern num(), so they mean something for a table in memory.
_FOR_ANY_DATA = {"decimal", "missing", "dash"}


class Fitted(NamedTuple):
    """What a model knows of its columns, by which new rows are read."""

    types: Mapping[str, ColumnType]
    levels: Mapping[str, Sequence[str]]
    """Of the text columns."""
    predicts: bool
    """Whether every row is to be answered, a total included."""


def open_source(
    data: Any,
    options: Mapping[str, Any],
    factors: Sequence[str] = (),
    mentioned: Sequence[str] = (),
    fitted: Fitted | None = None,
    copied: Sequence[str] = (),
    scheduler: Any = None,
) -> Source:
    """`factors` and `mentioned` are the columns inside C() and the text values of a formula.

    `fitted` describes the model that the rows are for; `copied` columns stay as typed.
    `scheduler` is a Dask client or the address of one's scheduler.
    """
    settings = checked(options)
    types, levels, predicts = fitted or Fitted({}, {}, False)
    spellings = partial(Spellings, mentioned, case=settings.case)
    known = {fold(name): spellings(names) for name, names in levels.items()}
    conventions = {(fold(name), "kind"): str(own.kind) for name, own in types.items()}
    for name, own in types.items():
        if own.first_year:
            conventions[fold(name), "first_year"] = str(own.first_year)
    settings = settings._replace(
        every_row=predicts,
        as_text=list(levels),
        copied=copied,
        factors=factors,
        spellings=defaultdict(spellings, known),
        conventions=conventions,
    )
    if isinstance(data, Shelf):
        return data.opened(settings, mentioned)
    if patterns := file_patterns(data):
        files = Files(patterns, settings)
        if scheduler is not None:
            from esquadro.sources.cluster import spread_files

            spread_files(files, scheduler)
        return files
    if given := [
        name for name, value in options.items() if value is not None and name not in _FOR_ANY_DATA
    ]:
        raise EsquadroError("The option {names} is for files only.", names=listed(given))
    if hasattr(data, "npartitions"):
        from esquadro.sources.cluster import DaskFrame

        return DaskFrame(data, settings, scheduler)
    if scheduler is not None:
        raise EsquadroError("Workers read files or a Dask frame. These data are already here.")
    source = _in_memory(_as_rows(data, types) if predicts else data)
    source.settings = settings
    if source.table is None:
        source.table = _snapshot(data)
    return source


def file_patterns(data: Any) -> list[str] | None:
    """The paths or globs that the data are, if they are."""
    if isinstance(data, Shelf):
        return [data.name]
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return list(map(os.fspath, paths))
    return None


def _snapshot(data: Any) -> Any:
    """A list that its owner sorts after the fit must not change which row is which."""
    if isinstance(data, Mapping):
        return {name: [*own] if isinstance(own, list) else own for name, own in data.items()}
    return [*data] if isinstance(data, list) else data


def _as_rows(data: Any, known: Mapping[str, ColumnType]) -> Any:
    """Rows to predict may be one row, or one column, or have a value that stands for them all."""
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.Series):
        return data.to_frame()
    finder = NameFinder(known)

    def plain(name: object, value: Any) -> Any:
        """A level that is an object, such as an interval of pandas', was fitted as its text."""
        is_text = any(known[match].kind == "text" for match in finder.matches(str(name)))
        is_object = hasattr(value, "closed") or hasattr(value, "start_time")
        if is_text and is_object and value == value:
            return str(value)
        return value.item() if isinstance(value, np.ndarray) else value

    if is_pandas(data) and data.ndim == 1:
        if finder.matches(str(data.name)):
            return data.to_frame()
        values = [plain(*pair) for pair in data.items()]
        return type(data)(values, data.index, dtype=object).to_frame().T.infer_objects()
    if not isinstance(data, Mapping):
        return data
    columns = {name: values for name, values in data.items() if not _is_scalar(values)}
    rows = len(next(iter(columns.values()), [None]))
    return {
        name: columns[name] if name in columns else [plain(name, value)] * rows
        for name, value in data.items()
    }


def _is_scalar(value: object) -> bool:
    return isinstance(value, str) or not isinstance(value, Sized) or getattr(value, "ndim", 1) == 0


def open_arrays(X: Any, y: Any, names: Sequence[str] | None, more: Mapping[str, Any]) -> Source:
    """The columns of X, then `more`, then y."""
    if more or type(X) is not np.ndarray:
        require_aligned({"X": X, "y": y, **more})
    if type(X) is not np.ndarray and (
        isinstance(X, pl.DataFrame | Mapping) or hasattr(X, "columns")
    ):
        table = _in_memory(X)
        assert isinstance(table, Columns)
        own = [name for name in table.names if not table.type_of(name).is_index]
        columns = [table.whole(name) for name in own]
    else:
        columns = matrix_columns(X)
        own = [f"x{j}" for j in range(1, len(columns) + 1)]
    if names is not None:
        names = (
            list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        )
        if len(names) != len(own):
            raise EsquadroError(
                "There are {names} names for {columns} columns.", names=len(names), columns=len(own)
            )
        require_distinct(own := list(map(str, names)))
    for name, given in (*more.items(), ("y", y)):
        values = as_values(name, given)
        if columns and len(columns[0]) != len(values):
            raise EsquadroError(
                "X has {rows:,} rows and {name} has {values:,}. They must match.",
                rows=len(columns[0]),
                name=name,
                values=len(values),
            )
        while name in own:
            name += "_"
        own = [*own, name]
        columns = [*columns, values]
    return Columns(dict(zip(own, columns, strict=True)), len(values))


def _in_memory(data: Any) -> Source:
    if isinstance(data, pl.DataFrame):
        return from_polars(data)
    if isinstance(data, pl.LazyFrame):
        return LazyColumns(data)
    if isinstance(data, Mapping):
        return from_mapping(data)
    if is_pandas(data) and data.ndim == 2:
        return PandasColumns(data)
    if hasattr(data, "__arrow_c_stream__"):
        with explained(Message("the Arrow table")):
            return from_polars(pl.DataFrame(data))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return from_mapping({name: data[name] for name in data.dtype.names})
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return from_mapping({name: [row.get(name) for row in data] for name in names})
    if isinstance(data, np.ndarray | list | tuple) and len(data):
        return from_mapping({f"x{j}": c for j, c in enumerate(matrix_columns(data), start=1)})
    raise EsquadroError(
        "The data must be a path, a Polars, pandas or Arrow table, or a dict of columns, not "
        "{kind}.",
        kind=type(data).__name__,
    )
