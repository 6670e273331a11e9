"""How gaps are spelt."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import polars as pl

from esquadro.sources.cells.numbers import NATIVE

QUOTED_NA = "\x03NA"
"""Stands for an NA between quotes, which R and others write for the two letters."""
UNCALCULATED = "\x04"
"""Stands for a formula whose value the workbook does not store."""

WORDS_LIKE_GAPS = ("Na", "Nan")
"""Sodium, and a name. No program writes a gap so."""
DASHES = ("-", "–", "—")
EXCEL_ERRORS = (
    *("#N/A", "#N/D", "#DIV/0!", "#VALUE!", "#VALOR!", "#REF!", "#NUM!", "#NÚM!", "#NULL!"),
    *("#NULO!", "#NAME?", "#NOME?", "#SPILL!", "#DESPEJAR!", "#CALC!", "#FIELD!", "#CAMPO!"),
    *("#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#PYTHON!", "#GETTING_DATA"),
)
_GAPS = ("NA", "N/A", "NAN", "NULL", "<NA>", "N/D", ".", "..", "...", "…", "--")


def gap_spellings(missing: Sequence[str] | None) -> frozenset[str]:
    """In upper case: those given, or else the usual ones."""
    if missing is None:
        return USUAL_GAPS
    return frozenset({"", UNCALCULATED, *(spelling.strip().upper() for spelling in missing)})


USUAL_GAPS = gap_spellings((*_GAPS, *DASHES, *EXCEL_ERRORS))


@lru_cache(maxsize=8)
def less(gaps: frozenset[str], some: tuple[str, ...]) -> frozenset[str]:
    """One set for all the columns of a wide file."""
    return gaps.difference(some)


def without_gaps(cells: pl.Series, gaps: Iterable[str]) -> pl.Series:
    """The cells without their outer spaces, and null for each gap."""
    cells = cells.str.strip_chars()
    spellings = "|".join(map(pl.escape_regex, gaps))
    spelt = cells.str.contains(f"(?i)^[{NATIVE}{QUOTED_NA[0]}]?(?:{spellings})$")
    return cells.set(spelt, None) if spelt.any() else cells


def spelt_gaps(typed: pl.Series, cleaned: pl.Series) -> set[str]:
    """The spellings that `without_gaps` took out."""
    if cleaned.null_count() == typed.null_count():
        return set()
    return set(typed.filter(cleaned.is_null()).drop_nulls().unique().str.strip_chars()) - {""}


def as_typed(cell: str) -> str:
    return cell.lstrip(NATIVE + QUOTED_NA[0])
