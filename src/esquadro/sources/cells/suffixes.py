"""Numbers with a multiplier or a unit after them, as in 1,20M and 35 kg."""

from typing import NamedTuple

import polars as pl

_MULTIPLIERS = {
    3: "K k mil thousand",
    6: "M mi milhão milhao milhões milhoes million millions",
    9: "B bi bn bilhão bilhao bilhões bilhoes billion billions",
    12: "T tri trilhão trilhao trilhões trilhoes trillion trillions",
}
_EXPONENTS = {name: power for power, names in _MULTIPLIERS.items() for name in names.split()}
_POWER = "(?:[23]|-[123]|⁻[¹²³])?"
_SUFFIXED = (
    r"^((?:[-+−]|(?:R|US)?\$ ?|[€£] ?)*(?:[0-9][0-9.,]*)?[0-9])\s?"
    rf"([\p{{L}}°º@'\x22*][\p{{L}}°º²³/.$%*]*{_POWER}(?: [\p{{L}}$]+{_POWER}){{0,2}}"
    r"|\(\w{1,2}\)|± ?[0-9][0-9.,]*)$"
)
# These differ from cell to cell, and are all one to the number before them.
_LETTERS = "a, b, c"
_ANNOTATIONS = {"^±.*": "±", "^[a-f]{1,4}$": _LETTERS}
_UNITS = r"(?i)^(?:[kmcµu]?[gml]|t|ton|ha|lbs?|oz|in|ft|s|min|h|[kmgt]b)\.?$"
# A few doses such as 2.5mg, or the hours of a day, each on several rows, are levels.
_MOST_DOSES = 12
_MOST_WHOLE = 50
_FEWEST_MEASURES = 6


def look_measured(cells: pl.Series) -> bool:
    """Whether most are numbers with a suffix, too varied for levels and too alike for codes."""
    cells = cells.drop_nulls()
    distinct = cells.unique()
    numbers, suffixes = (part.drop_nulls() for part in split(distinct))
    if 2 * len(numbers) < len(distinct):
        return False
    has_fractions = numbers.str.contains("[.,]").any()
    scaled = have_multipliers(distinct)
    if scaled and has_fractions and suffixes.n_unique() > 1:
        return True
    is_mostly_new = len(distinct) >= _FEWEST_MEASURES and 2 * len(distinct) > len(cells)
    is_varied = is_mostly_new or len(distinct) > (_MOST_DOSES if has_fractions else _MOST_WHOLE)
    is_one_unit = suffixes.n_unique() == 1 and suffixes[0] != _LETTERS
    are_units = scaled or is_one_unit or suffixes.str.contains(_UNITS).all()
    return bool(is_varied and (has_fractions or are_units))


def have_multipliers(cells: pl.Series) -> bool:
    suffixes = split(cells)[1].drop_nulls()
    return bool(len(suffixes) and suffixes.is_in(list(_EXPONENTS)).all())


def split(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The number and the suffix of each cell that has both."""
    number, suffix = cells.str.extract_groups(_SUFFIXED).struct.unnest()
    for pattern, kind in _ANNOTATIONS.items():
        suffix = suffix.str.replace(pattern, kind)
    return number, suffix


class Unsuffixed(NamedTuple):
    cells: pl.Series
    """With each multiplier as an exponent, and each unit taken off."""
    units: pl.Series
    multipliers: pl.Series


def without_suffixes(cells: pl.Series) -> Unsuffixed:
    number, suffix = split(cells)
    exponents = {name: f"e{exponent}" for name, exponent in _EXPONENTS.items()}
    exponent = suffix.replace_strict(exponents, default="", return_dtype=pl.String)
    multiplies = exponent != ""
    return Unsuffixed(
        (number + exponent).fill_null(cells),
        suffix.set(multiplies, None),
        suffix.filter(multiplies),
    )
