"""A first or last row that may be the sum of the rest, though its label does not say so."""

import math
import re
from collections.abc import Mapping, Sequence

import polars as pl

from esquadro.sources.cells.gaps import as_typed
from esquadro.sources.cells.numbers import NATIVE
from esquadro.sources.cells.record import Record, is_figure
from esquadro.sources.summaries.labels import NO_LABEL, SUM_OR_MEAN, Candidate, Claim

WHOLES = ("brasil", "brazil", "geral", "todos", "todas", "all", "overall", "world", "mundo")
_NEIGHBOURS = 12
_COLUMNS = 8
_LABEL_COLUMNS = 3


def may_summarise(records: Sequence[Record], figures: Sequence[int]) -> bool:
    """Whether the first record stands out from the next, by its label or by its size."""
    if len(records) < 3:
        return False
    first, *others = records[: _NEIGHBOURS + 1]
    for j, cell in enumerate(first.cells[:_LABEL_COLUMNS]):
        is_hint = cell.casefold() in WHOLES or not (cell or j in figures)
        if is_hint and all(row.cell(j) not in (cell, "") for row in others):
            return True
    return _outweighs_all(records, figures)


def _outweighs_all(records: Sequence[Record], figures: Sequence[int]) -> bool:
    """A quick test that any sum passes: the first record is as large as the next ones together."""
    neighbours = records[: _NEIGHBOURS + 1]
    # The first column may hold codes.
    measures = [j for j in figures if j] or figures
    is_sum = False
    for position in measures[-_COLUMNS:]:
        found = _outweighs([row.cell(position) for row in neighbours])
        if found is False:
            return False
        is_sum = is_sum or bool(found)
    return is_sum


def unnamed_candidate(
    cells: Mapping[int, pl.Series], row: int, figures: Sequence[int]
) -> Candidate:
    """Its label is a blank where the others have cells, or else its first text."""
    blanks = [j for j, column in cells.items() if column.null_count() <= 1 and not column[row]]
    texts = [j for j in cells if j not in figures or not is_figure(cells[j][row] or "0")]
    position = next(iter([*blanks, *texts]), NO_LABEL)
    label = "" if position == NO_LABEL else as_typed(cells[position][row] or "").strip()
    is_blank = position in blanks and position not in figures
    return Candidate(row, position, label, SUM_OR_MEAN if is_blank else "sum", Claim.PART)


def _outweighs(cells: Sequence[str]) -> bool | None:
    """None where the column cannot tell: it is constant, signed, or not of numbers."""
    found = set()
    for decimal in ".," if any("," in cell or "." in cell for cell in cells) else ".":
        whole, *parts = (_rough_value(cell, decimal) for cell in cells)
        parts = [part for part in parts if math.isfinite(part)]
        if math.isfinite(whole) and len(parts) > 1 and min(parts) >= 0 and {whole} != set(parts):
            found.add(whole >= 0.95 * sum(parts) and whole > max(parts))
    return max(found, default=None)


def _rough_value(cell: str, decimal: str) -> float:
    mark = "." if cell.startswith(NATIVE) else decimal
    try:
        return float(re.sub(f"[^-/:0-9eE{mark}]", "", cell.replace("−", "-")).replace(",", "."))
    except ValueError:
        return math.nan
