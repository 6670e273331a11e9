"""Settling what 1.234 and 01/02/2024 mean from the evidence of a whole table, or refusing to."""

from collections.abc import Callable, Iterable, Mapping

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.sources.cells.dates import survey_dates
from esquadro.sources.cells.numbers import Survey, survey

Stretches = Iterable[Mapping[str, pl.Series]]
"""Successive rows of the table, by column name, with null for gaps."""


def settle_decimal(
    name: str, own: Survey, table: Stretches, implied: str | None, earlier: str | None
) -> str:
    """The decimal mark of a column whose cells so far allow both.

    `implied` is the mark that goes with the separator, and `earlier` that of another file.
    """

    def shown(cells: pl.Series) -> str | None:
        found = survey(cells)
        return found.decimal if found.numeric else None

    if decimal := _evidence(name, table, shown):
        return decimal
    example = own.ambiguous or ""
    if implied and implied in example and not own.grouped:
        return implied
    if earlier:
        return earlier
    mark, other = ("point", "comma") if "." in example else ("comma", "point")
    raise EsquadroError(
        "Column {name} is ambiguous: the {word} in {example} could be a decimal mark or a "
        "thousands separator, and nothing else in the data settles it. Give --decimal {mark} if "
        "it marks decimals, or --decimal {other} if it groups thousands (in Python, "
        "decimal='{other}').",
        name=quoted(name),
        example=quoted(example),
        mark=mark,
        word=Message("point" if mark == "point" else "comma"),
        other=other,
    )


def settle_order(name: str, example: str, table: Stretches, earlier: str | None) -> str:
    if order := _evidence(name, table, lambda cells: survey_dates(cells).order) or earlier:
        return order
    raise EsquadroError(
        "Column {name} is ambiguous: the date {example} could have the day or the month first, and "
        "nothing else in the data settles it. Give --dates dmy or --dates mdy (in Python, "
        "dates='dmy').",
        name=quoted(name),
        example=quoted(example),
    )


def _evidence(name: str, table: Stretches, shown: Callable[[pl.Series], str | None]) -> str | None:
    """The column's own evidence, or else that of the others if they agree."""
    others: set[str | None] = set()
    for columns in table:
        if own := shown(columns[name]):
            return own
        if len(others) < 2:
            others |= {shown(cells) for other, cells in columns.items() if other != name} - {None}
        if len(others) == 1:
            return others.pop()
    return None
