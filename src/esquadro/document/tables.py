"""Tables of results, and their strict JSON, in which what does not exist is null."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document.result import finite


def table_of(columns: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(name, v, nan_to_null=True) for name, v in columns.items()])


def strict(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: finite(value) if isinstance(value, float) else value for key, value in row.items()}


def rows_of(table: pl.DataFrame) -> list[dict[str, Any]]:
    return list(map(strict, table.to_dicts()))


def strict_lists(values: Floats) -> list[Any]:
    objects = values.astype(object)
    objects[~np.isfinite(values)] = None
    lists: list[Any] = objects.tolist()
    return lists
