"""How numbers are spelt, and what a column's spellings say of its decimal mark."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

NATIVE = "\x01"
"""Marks a cell that a workbook stores as a number: it follows no convention and suggests none."""

_SPACES = " \xa0\u202f\u2009"
_MINUSES = "−–"
_CURRENCIES = ("R$", "US$", "$", "€", "£")
_SIGN = f"[-+{_MINUSES}]"
_BLANK = f"[{_SPACES}]*"
_CURRENCY = "(?:" + "|".join(map(re.escape, _CURRENCIES)) + ")"
# Excel's accounting format prints 0 so.
_NO_MONEY = f"{_CURRENCY}{_BLANK}-"
# Read with either mark, and a thousand times apart.
_AMBIGUOUS = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}(?:[^0-9.,]|$)"


def _pattern(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}'{_SPACES}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    body = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    before = f"(?:{_SIGN}?{_BLANK}{_CURRENCY}?|{_CURRENCY}{_BLANK}{_SIGN}){_BLANK}"
    after = f"(?:[eE]{_SIGN}?[0-9]+|{_BLANK}(?:%|{_CURRENCY}))?"
    owed = rf"(?:{_CURRENCY}{_BLANK}\(|\({_CURRENCY}{_BLANK}){body}\)"
    return rf"^(?:{before}{body}{after}|{owed}|{_NO_MONEY}|{_SIGN}?(?i:inf|infinity)|{NATIVE}.*)$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}
_FEW_CELLS = 500
_PLAIN_LINES = re.compile(r"(?:-?[0-9]{1,12}+(?:\.[0-9]++)?+(?:\n|$))++")
_SURE_POINT = re.compile(r"\.(?![0-9]{3}(?![0-9]))")
_EITHER = re.compile("|".join(_PATTERNS.values()))


class Survey(NamedTuple):
    """What some cells of a column, gaps aside, look like."""

    numeric: bool
    """Whether numbers outweigh words, in cells or in variety."""
    words: int
    decimal: str | None
    """The mark that most of the cells which allow only one of them use."""
    ambiguous: str | None
    """A cell like 1.234."""
    grouped: bool
    """Whether plain hundreds, as in 813 and 1.079, make such cells look like thousands."""
    decorated: bool
    """Whether there is more to the cells than digits, a sign, one mark and an exponent."""
    long_integers: bool


def survey(cells: pl.Series) -> Survey:
    counts = cells.drop_nulls().rename("cell").value_counts()
    cell, count = counts.get_columns()
    point, comma = (cell.str.contains(_PATTERNS[decimal]) for decimal in ".,")
    is_number = point | comma
    numbers = int(count.filter(is_number).sum())
    words = int(count.filter(~is_number).sum())
    typed = cell.filter(is_number & ~cell.str.starts_with(NATIVE))
    lead = count.filter(point & ~comma).sum() - int(count.filter(comma & ~point).sum())
    torn = (point ^ comma).any()
    ambiguous = typed.filter(typed.str.contains(_AMBIGUOUS))
    integers = typed.filter(typed.str.contains("^-?[0-9]+$")).str.strip_chars("-").str.len_bytes()
    longest = integers.to_numpy().max(initial=0)
    return Survey(
        numeric=numbers > words or 2 * is_number.sum() > len(cell),
        words=words,
        decimal=("." if lead >= 0 else ",") if torn else None,
        ambiguous=ambiguous.sort()[0] if len(ambiguous) else None,
        grouped=longest == 3,
        decorated=not typed.str.contains("^[-+]?[0-9]*[.,]?[0-9]*(?:[eE][-+]?[0-9]+)?$").all(),
        long_integers=longest > 12 and len(integers) == len(typed),
    )


def plain_marks(cells: pl.Series) -> str | None:
    """A short cut past `survey`, for a wide file's sake.

    It is "" for short whole numbers, "." for plain decimals that settle their mark, or else None.
    """
    if len(cells) < _FEW_CELLS:
        text = "\n".join([cell for cell in cells.to_list() if cell is not None])
    else:
        text = cells.str.join("\n", ignore_nulls=True).item()
    if not _PLAIN_LINES.fullmatch(text) or text.count("\n") != cells.count() - 1:
        return None
    return "" if "." not in text else "." if _SURE_POINT.search(text) else None


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """The correctly rounded values; null where a cell is no number with this decimal mark."""
    dropped = (*_CURRENCIES, *_SPACES, "'", ")", "," if decimal == "." else ".")
    # A percentage moves the decimal point: dividing by 100 would round twice.
    changes = dict.fromkeys(dropped, "") | dict.fromkeys(f"({_MINUSES}", "-")
    changes |= {decimal: ".", "%": "e-2"}
    cell = pl.first()
    plain = (
        pl.when(cell.str.starts_with(NATIVE))
        .then(cell.str.strip_prefix(NATIVE))
        .when(cell.str.contains(f"^{_NO_MONEY}$"))
        .then(pl.lit("0"))
        .when(cell.str.contains(_PATTERNS[decimal]))
        .then(cell.str.replace_many(changes))
    )
    return cells.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series()


def is_number(cell: str) -> bool:
    return len(cell) < 400 and _EITHER.fullmatch(cell) is not None


def looks_numeric(cells: Iterable[str]) -> bool:
    return all(is_number(cell.strip()) for cell in cells)
