"""What a table's titles and notes say of the symbols among its numbers."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import polars as pl

from esquadro.sources.cells.record import Record

Dash = Literal["zero", "gap", "adds_nothing"]
"""A total shows only the last, which is as true of a lost plot as of a 0."""

_MARK = r"\(\w{1,2}\)|\*{1,3}|[¹²³⁴]"
_MARKED = rf"^(?:(\([0-9]{{1,2}}\)) ?)?([-+]?[0-9][0-9., ]*?%?) ?({_MARK})?$"
_VERB = r"(?:=|(?:dado num[eé]rico |valor )?igual a|significa|indica|representa|[a-z]+s)"
_ZERO = rf"(?:{_VERB}\s*(?:zero|0(?![.,]?[0-9]))|(?:valor |absolute )?(?:zero|nil))\b"
_GAP = (
    rf"{_VERB}?\s*(?:dados? |valor |num[eé]rico |data |value )*"
    r"(?:n[aã]o (?:dispon|se aplica|medid|avaliad|informad)|sem (?:dado|informa)|ausente|faltante"
    r"|inibido|omitido|(?:parcela )?perdid|missing|not (?:avail|applic|measured)|no data"
    r"|suppressed)"
)


class Legend(NamedTuple):
    dash: Dash | None = None
    gaps: frozenset[str] = frozenset()
    """Further spellings of a gap, in upper case."""
    marks: frozenset[str] = frozenset()
    """Those that call a footnote."""


def read_legend(records: Iterable[Record]) -> Legend:
    text = "\n".join(record.text for record in records)
    meanings: dict[Dash, str] = {"zero": _ZERO, "gap": _GAP}
    dashes = [name for name, words in meanings.items() if _defines(text, "[-–—]", words)]
    numbered = re.findall(r"(?m)^(?:\w+: *)?([0-9]{1,2}) ?[-–] ", text)
    marks = {*re.findall(rf"(?m)(?:^|[:.;] *)({_MARK})", text), *(f"({n})" for n in numbered)}
    return Legend(
        dashes[0] if len(dashes) == 1 else None,
        frozenset("X" if _defines(text, "x", _GAP) else ""),
        frozenset(marks),
    )


def marks_of(cells: pl.Series) -> pl.Series:
    """The footnote mark of each cell that is a number and such a mark."""
    before, _, after = cells.str.extract_groups(_MARKED).struct.unnest()
    return before.fill_null(after)


def without_marks(cells: pl.Series, marks: Iterable[str] | None = None) -> pl.Series:
    """With no `marks` named, any is taken off."""
    found = marks_of(cells)
    known = found.is_not_null() if marks is None else found.is_in(list(marks)).fill_null(False)
    return cells.str.extract(_MARKED, 2).zip_with(known, cells)


def _defines(text: str, symbol: str, meaning: str) -> bool:
    """The symbol opens a line or a clause, or stands in quotes or brackets."""
    defined = rf"""(?:(?:^|[:;.])[ \t]*{symbol}|[("'“]{symbol}[)"'”])"""
    return bool(re.search(rf"{defined}[ \t]*[-–:]?[ \t]*{meaning}", text, re.I | re.M))
