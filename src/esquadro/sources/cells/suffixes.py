"""Numbers with a multiplier or a unit after them, as in 1,20M and 35 kg."""

import polars as pl

_EXPONENTS = {
    "K": 3,
    "k": 3,
    "mil": 3,
    "M": 6,
    "mi": 6,
    "B": 9,
    "bi": 9,
    "bn": 9,
    "T": 12,
    "tri": 12,
}
_SUFFIXED = (
    r"^((?:[-+−]|(?:R|US)?\$ ?|[€£] ?)*(?:[0-9][0-9.,]*)?[0-9])\s?"
    r"([\p{L}°º@'\x22*][\p{L}°º²³/.$%*]*(?:[23]|-1)?(?: [\p{L}$]+)?|\(\w{1,2}\))$"
)
_UNITS = r"(?i)^(?:[kmcµu]?[gml]|t|ton|ha|lbs?|oz|in|ft|s|min|h|[kmgt]b)\.?$"
# A few doses such as 2.5mg, or the hours of a day, each on several rows, are levels.
_MOST_DOSES, _MOST_WHOLE, _FEWEST_MEASURES = 12, 50, 6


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
    are_units = scaled or suffixes.n_unique() == 1 or suffixes.str.contains(_UNITS).all()
    return bool(is_varied and (has_fractions or are_units))


def have_multipliers(cells: pl.Series) -> bool:
    suffixes = split(cells)[1].drop_nulls()
    return bool(len(suffixes) and suffixes.is_in(list(_EXPONENTS)).all())


def split(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The number and the suffix of each cell that has both."""
    number, suffix = cells.str.extract_groups(_SUFFIXED).struct.unnest()
    return number, suffix


def without_suffixes(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells with each multiplier as an exponent and each unit taken off; and those units."""
    number, suffix = split(cells)
    exponents = {name: f"e{exponent}" for name, exponent in _EXPONENTS.items()}
    exponent = suffix.replace_strict(exponents, default="", return_dtype=pl.String)
    units = suffix.set(exponent != "", None)
    return (number + exponent).fill_null(cells), units
