"""Months and quarters written with the year first, such as 2021.10, 2021-10 and 2021 T4."""

import re

import polars as pl

from esquadro.sources.cells.dates import MONTH, MONTH_NUMBERS
from esquadro.sources.cells.numbers import NATIVE

_YEAR = "(?P<year>(?:1[89]|20)[0-9]{2})"
# Stored as a number, October loses its zero.
_AS_NUMBER = f"^{NATIVE}?{_YEAR}[.,](?P<month>0[1-9]|1[0-2]?)$"
_SPELLINGS = (
    _AS_NUMBER,
    f"^{_YEAR}(?:[-/]| ?m)(?P<month>0[1-9]|1[0-2])$",
    f"^{_YEAR}m(?P<month>[1-9])$",
    f"^{_YEAR}[-/ ]{MONTH.replace('(', '(?P<name>')}$",
    f"^{_YEAR}[-/. ]?[qt](?P<quarter>[1-4])$",
    f"^(?P<quarter>[1-4])[ºo°]? ?(?:trimestre|tri|t|q)[-/ ]?(?:de )?{_YEAR}$",
)
_ANY = re.compile("|".join(re.sub(r"\?P<\w+>", "", spelling) for spelling in _SPELLINGS))
_CELLS_LOOKED_AT = 3
_FEWEST_TO_PROVE = 4


def opens_with_month(typed: pl.Series) -> bool:
    """A quick test, which every column takes."""
    first = typed.head(_CELLS_LOOKED_AT).to_list()
    if not any(cell and cell[-1].isdigit() for cell in first):
        first += typed.filter(typed.str.contains("[0-9]")).head(1).to_list()
    return any(cell and _ANY.match(cell.strip().lower()) for cell in first)


def are_months(cells: pl.Series) -> bool:
    """Whether all could be, and are neither crop years such as 2010/11 nor tenths."""
    distinct = cells.drop_nulls().unique()
    months = parse_months(distinct)
    if months.null_count() or distinct.str.contains(r"[.,]1$").all():
        return False
    are_crop_years = (months.dt.year() + 1) % 100 == months.dt.month()
    return not (are_crop_years.all() and distinct.str.contains("^[0-9]{4}[-/][0-9]{2}$").all())


def are_surely_months(cells: pl.Series) -> bool:
    """Numbers too may look so, but hardly in several years or in the calendar's order."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    if not distinct.str.contains(_AS_NUMBER).all():
        return True
    months = parse_months(distinct)
    in_order = months.is_sorted() or months.is_sorted(descending=True)
    return len(months) >= _FEWEST_TO_PROVE and (in_order or months.dt.year().n_unique() > 1)


def parse_months(cells: pl.Series) -> pl.Series:
    """The first day of each; null where a cell is no month."""
    distinct = cells.drop_nulls().unique()
    lower = distinct.str.to_lowercase()
    days = []
    for spelling in _SPELLINGS:
        parts = lower.str.extract_groups(spelling).struct.unnest()
        if "quarter" in parts:
            month = 3 * pl.col("quarter").cast(pl.Int32) - 2
        elif "name" in parts:
            month = pl.col("name").replace(MONTH_NUMBERS)
        else:
            month = pl.col("month").replace({"1": "10"} if spelling == _AS_NUMBER else {})
        day = pl.date(pl.col("year").cast(pl.Int32), month.cast(pl.Int32), 1)
        days.append(parts.select(day).to_series())
    parsed = pl.select(pl.coalesce(days)).to_series()
    return cells.replace_strict(distinct, parsed, default=None, return_dtype=pl.Date)
