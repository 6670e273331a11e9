"""What the rest of a table shows of the meaning of 1.234 and 01/02/2024."""

import re
from collections.abc import Callable

import polars as pl

from esquadro.sources.cells.column import Stretches
from esquadro.sources.cells.dates import survey_dates
from esquadro.sources.cells.months import are_months, opens_with_month
from esquadro.sources.cells.numbers import NATIVE, survey

_CODE_NAME = re.compile(
    r"(?<![^\W_])(?:ite[mn]s?|c[oó]d(?:igo|e)?s?|id|cid|icd|cnae|ncm|cbo|conta|vers(?:[aã]o|ion)"
    r"|se[cç](?:[aã]o|tion)|quest(?:[aã]o|ion))(?![^\W_])",
    re.IGNORECASE,
)
# A code has no sign, exponent, currency or long fraction, and seldom starts with "0.".
_MEASURED = rf"^[^{NATIVE}]*[-−eE%$€£]|^0?[.,]|^[0-9]*[.,][0-9]{{4}}|[.,][0-9]{{3}}[.,][0-9]"


def decimal_shown(
    name: str, table: Stretches, implied: str | None, grouping: str | None
) -> str | None:
    """`implied` goes with the separator. The column itself hints that `grouping` is no decimal."""

    def shown(column: str, cells: pl.Series) -> str | None:
        found = survey(cells)
        if not (found.numeric and found.decimal):
            return None
        if column == name:
            return found.decimal
        if implied == "," and found.decimal == grouping == ".":
            return None  # Coordinates keep their point in tables that group thousands with it.
        if cells.str.contains(_MEASURED).any():
            return found.decimal
        # Against other signs it takes a column that can only be of measurements.
        is_contested = found.decimal == grouping or (implied == "," and found.decimal == ".")
        return None if found.words or _may_be_codes(column, cells, is_contested) else found.decimal

    return _evidence(name, table, shown)


def order_shown(name: str, table: Stretches) -> str | None:
    return _evidence(name, table, lambda _, cells: survey_dates(cells).order)


def _may_be_codes(name: str, cells: pl.Series, is_contested: bool) -> bool:
    """As are the items 1.1, 1.2 and 2.1 of a list, or the classes 47.11 and 10.91."""
    if _CODE_NAME.search(name) or (opens_with_month(cells) and are_months(cells)):
        return True
    parts = cells.drop_nulls().unique().str.extract_groups("^([0-9]+)[.,]([0-9]+)$").struct.unnest()
    parts = parts.drop_nulls().select(
        major=pl.first(), minor=pl.last().cast(pl.Int64, strict=False)
    )
    if not parts.height:
        return False
    lists = parts.group_by("major").agg(counted=pl.col("minor").max() == pl.len())
    if 2 * lists["counted"].sum() > lists.height:
        return True
    return is_contested and parts.height == cells.drop_nulls().n_unique()


def _evidence(
    name: str, table: Stretches, shown: Callable[[str, pl.Series], str | None]
) -> str | None:
    """The column's own evidence, or else that of the others if they agree."""
    others: set[str | None] = set()
    for columns in table:
        if own := shown(name, columns[name]):
            return own
        if len(others) < 2:
            others |= {shown(n, cells) for n, cells in columns.items() if n != name} - {None}
        if len(others) == 1:
            return others.pop()
    return None
