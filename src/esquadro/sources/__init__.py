"""Files, frames and arrays as typed batches of rows."""

from esquadro.sources.augmenting import augmented
from esquadro.sources.base import (
    Batch,
    ColumnType,
    Kind,
    NameFinder,
    Source,
    Values,
    as_series,
    reading_line,
    spans,
)
from esquadro.sources.cells.numbers import looks_numeric
from esquadro.sources.cells.table import number_parser
from esquadro.sources.opening import Fitted, file_patterns, open_arrays, open_source
from esquadro.sources.options import ReadOptions
from esquadro.sources.times import in_one_kind, stacked

__all__ = [
    "Batch",
    "ColumnType",
    "Fitted",
    "Kind",
    "NameFinder",
    "ReadOptions",
    "Source",
    "Values",
    "as_series",
    "augmented",
    "file_patterns",
    "in_one_kind",
    "looks_numeric",
    "number_parser",
    "open_arrays",
    "open_source",
    "reading_line",
    "spans",
    "stacked",
]
