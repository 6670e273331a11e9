"""The names of summaries, and the rows that bear one."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.sources.cells.gaps import as_typed
from esquadro.sources.cells.grid import KeyWords
from esquadro.sources.cells.record import Record, is_figure

_TOTAL = r"(?:grand |sub[- ]?)?tota(?:l|is|ls)|soma|somat[oó]ri[oa]|sum"
_MEAN = r"(?:grand |overall )?(?:m[eé]dias?|means?|average|avg)"
_STATISTICS = {
    "sum": _TOTAL,
    "mean": _MEAN,
    "median": r"mediana?",
    "sd": r"d\.?p|s\.?d|desv(?:io|\.)?(?:[- ]?pad(?:r[aã]o)?)?"
    r"|st(?:d|andard)?\.? ?dev(?:iation)?|std",
    "variance": r"var(?:i[aâ]nc(?:ia|e))?",
    "se": r"e\.?p|s\.?e|[se][ep]m|erro[- ]padr[aã]o(?: da m[eé]dia)?|st(?:d|andard)\.? ?err(?:or)?",
    "cv": r"c\.?v|coef(?:\.|iciente|ficient) (?:de varia[cç][aã]o|of variation)",
    "min": r"m[ií]n(?:im[oa]|imum)?",
    "max": r"m[aá]x(?:im[oa]|imum)?",
    "count": r"n|count|contagem",
}
_ENDING = r"(?: gera(?:l|is)| general| global| bra[sz]il)?[ .:%*]*(?:\([^()]*\)[ :]*)?"
# These are compiled at their first use, which a table of numbers never makes.
_WHOLLY = {name: f"(?:{words}){_ENDING}" for name, words in _STATISTICS.items()}
_IN_PART = {
    name: rf"(?:{words})\b[-\s:]*(?:d[aeo]s? |of |for )?(.+)|(.+?)[-\s:]+(?:{words})"
    for name, words in (("sum", _TOTAL), ("mean", _MEAN))
}
# Excel's other subtotals, as in "North Max". They count only under their own group.
_OF_GROUP = {
    name: rf"([^\W\d].*?) (?:{_STATISTICS[name]})"
    for name in ("min", "max", "count", "sd", "variance")
}
_ANY = (
    rf"(?i)^\s*(?:(?:{'|'.join(_STATISTICS.values())}){_ENDING}"
    rf"|(?:{_TOTAL}|{_MEAN})\b.*|.*[-\s:](?:{_TOTAL}|{_MEAN})"
    rf"|.* (?:{'|'.join(_STATISTICS[name] for name in _OF_GROUP)}))\s*$"
)
# Beside these, "Média" is the middle of a scale.
_GRADES = (
    r"(?i)\b(?:alt[ao]|baix[ao]|pequen[ao]|grande|boa|ruim|forte|fraca|leve|pesada|curta|longa"
    r"|high|low|good|poor|bad|above|below|small|large|short|tall)\b"
)
_KEY_WORDS = (
    *("subtotal", "total", "totais", "soma", "somatório", "somatorio", "somatória", "somatoria"),
    *("sum", "média", "media", "mean", "average", "avg"),
)
_FRAGMENTS = "ota|OTA|oma|OMA|[sS]um|SUM|dia|DIA|ean|EAN|rage|RAGE|[aA]vg|AVG"
_LONGEST_RUN = 5
"""Means of one name never stand so many together."""
_LONGEST_TAIL = 8
UNKNOWN = "unknown"
"""The statistic of a row that only its place makes suspect."""
SUM_OR_MEAN = "sum or mean"
NO_LABEL = -1
"""The position of the label in a table that has only figures."""


class Claim(IntEnum):
    """How plainly a label says that its row is a summary."""

    PART = 0
    """It only holds such a name, as "Total mixed ration" does."""
    MINOR = 1
    """It names a spread, an extreme or a count, and may as well be a state or a pet."""
    PLAIN = 2


class SummaryName(NamedTuple):
    statistic: str
    claim: Claim
    group: str = ""
    """The rest of a label such as "Total North"."""


class Candidate(NamedTuple):
    row: int
    position: int
    label: str
    statistic: str
    claim: Claim

    @property
    def key(self) -> "Key":
        return self.position, self.label.casefold()


Key = tuple[int, str]
"""A label, folded, and the position of its column."""


@lru_cache(maxsize=1024)
def name_of(label: str) -> SummaryName | None:
    folded = " ".join(label.casefold().split())
    for statistic, pattern in _WHOLLY.items():
        if re.fullmatch(pattern, folded):
            return SummaryName(statistic, Claim.PLAIN if statistic in _IN_PART else Claim.MINOR)
    for statistic, pattern in _IN_PART.items():
        if len(folded) < 200 and (match := re.fullmatch(pattern, folded)):
            return SummaryName(statistic, Claim.PART, (match[1] or match[2]).strip("() "))
    return None


def _name_at(label: str, cells: Mapping[int, pl.Series], row: int) -> SummaryName | None:
    """A label that holds its group's name is plain, if the row above has that name."""
    name = name_of(label)
    if not row or (name and not name.group):
        return name
    above = _labels_of(cells, row - 1)
    if name:
        return name._replace(claim=Claim.PLAIN) if name.group in above else name
    for statistic, pattern in _OF_GROUP.items():
        if (match := re.fullmatch(pattern, label.strip().casefold())) and match[1] in above:
            return SummaryName(statistic, Claim.PLAIN, match[1])
    return None


def key_words(levels: Collection[str]) -> KeyWords:
    """What every name of a total or a mean holds, unless it is just one of the `levels`."""
    spellings = (
        # Spelt out in each case, they are found five times as fast.
        case(word) + ("[ :(]" if word in levels else r"[sS]?(?-u:\b)")
        for word in _KEY_WORDS
        for case in (str.lower, str.upper, str.title)
    )
    return KeyWords(_FRAGMENTS, rf"(?:{'|'.join(spellings)})")


def evident_levels(records: Sequence[Record], positions: Iterable[int]) -> set[Key]:
    """The labels that the first records show to be levels, with no need to add anything up."""
    levels = set()
    for position in positions:
        cells = [record.cell(position) for record in records]
        counts = Counter(cells)
        names = {cell: name for cell, n in counts.items() if n > 1 and (name := name_of(cell))}
        is_graded = bool(names) and any(re.search(_GRADES, cell) for cell in counts)
        for label, name in names.items():
            rows = [row for row, cell in enumerate(cells) if cell == label]
            steps = np.diff(rows)
            if name.claim == Claim.MINOR:
                # As summaries, they would stand with a total or a mean.
                is_level = any(_stands_loose(records, row) for row in rows[:-1] if row)
            elif is_graded or name.claim == Claim.PART:
                is_level = (steps <= 2).sum() >= 2
            else:
                is_level = name.statistic != "sum" and any(
                    cells[row : row + _LONGEST_RUN] == [label] * _LONGEST_RUN for row in rows
                )
            if is_level:
                levels.add((position, label.casefold()))
    return levels


def _stands_loose(records: Sequence[Record], row: int) -> bool:
    neighbours = (*records[row - 1].filled, *records[row + 1].filled)
    return not any(name_of(cell) for cell in neighbours if not is_figure(cell))


def find_candidates(cells: Mapping[int, pl.Series], levels: set[Key]) -> list[Candidate]:
    """A label for each row that has one, in order. What is plainly a level is added to `levels`."""
    found: dict[int, Candidate] = {}
    for position, column in cells.items():
        for candidate in _in_column(position, column, cells, levels):
            if candidate.row not in found or candidate.claim > found[candidate.row].claim:
                found[candidate.row] = candidate
    candidates = [found[row] for row in sorted(found)]
    height = len(next(iter(cells.values())))
    if loose := _loose(candidates, height):
        levels |= loose
        return find_candidates(cells, levels)
    tail = [one for one in _tail(candidates, cells) if one.key not in levels]
    return sorted(({one.row: one for one in tail} | found).values())


def _tail(candidates: Sequence[Candidate], cells: Mapping[int, pl.Series]) -> list[Candidate]:
    """The few rows under a table's one total or mean, such as a least significant difference."""
    plain = [one for one in candidates if one.claim == Claim.PLAIN]
    if not plain or [one.statistic for one in plain].count(plain[-1].statistic) > 1:
        return []
    last = plain[-1]
    column = cells[last.position]
    name = name_of(last.label)
    labels = column[last.row + 1 :]
    if not name or name.group or last.label.casefold().startswith("sub"):
        return []
    if len(labels) > _LONGEST_TAIL or column.is_duplicated()[last.row + 1 :].any():
        return []
    return [
        Candidate(row, last.position, as_typed(label or "").strip(), UNKNOWN, Claim.MINOR)
        for row, label in enumerate(labels, start=last.row + 1)
    ]


def _in_column(
    position: int, column: pl.Series, cells: Mapping[int, pl.Series], levels: Collection[Key]
) -> list[Candidate]:
    suspects = column.filter(column.str.contains(_ANY)).unique()
    labels = [label for label in suspects if (position, label.strip().casefold()) not in levels]
    if not labels:
        return []
    is_graded = column.str.contains(_GRADES).any()
    rows = column.is_in(labels).arg_true()
    candidates = []
    for row, typed in zip(rows, column.gather(rows), strict=True):
        if (name := _name_at(typed, cells, row)) is None:
            continue
        claim = name.claim
        if name.statistic == "mean" and is_graded:
            claim = Claim.PART
        candidates.append(Candidate(row, position, typed.strip(), name.statistic, claim))
    return candidates


def _labels_of(cells: Mapping[int, pl.Series], row: int) -> set[str]:
    return {as_typed(column[row] or "").strip().casefold() for column in cells.values()}


def _loose(candidates: list[Candidate], height: int) -> set[Key]:
    """Minor names stand with a total or a mean, or at an end of the rows. Others are levels."""
    rows = np.array([candidate.row for candidate in candidates])
    runs = np.cumsum(np.diff(rows, prepend=-2) > 1)
    held = {
        run
        for run, one in zip(runs, candidates, strict=True)
        if one.claim != Claim.MINOR or one.row in (0, height - 1)
    }
    loose = {one.key for run, one in zip(runs, candidates, strict=True) if run not in held}
    repeated = (a for a, b in pairwise(candidates) if a.key == b.key and a.row + 1 == b.row)
    return loose | {one.key for one in repeated if one.claim == Claim.MINOR}
