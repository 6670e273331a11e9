"""What becomes of the rows that bear a label: all of them leave, or stay, or need a question."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Integers, Mask
from esquadro.sources.cells.legend import Dash
from esquadro.sources.summaries.labels import (
    NO_LABEL,
    SUM_OR_MEAN,
    UNKNOWN,
    Candidate,
    Claim,
    Key,
    name_of,
)
from esquadro.sources.summaries.proof import Proof, Prover
from esquadro.sources.summaries.unnamed import WHOLES

# With fewer cells than this above it, a row may be their sum by chance, as in doses 1, 2, 3, 6.
_BEYOND_CHANCE = 8
_PARTLY_BEYOND_CHANCE = 4
_LONGEST_ABBREVIATION = 4


class Fate(Enum):
    LEAVES = auto()
    STAYS = auto()
    UNPROVED = auto()
    """It is named as a summary, and is none of the rows above."""
    UNNAMED = auto()
    """It adds up, and is not plainly named as a summary of the rows above."""
    FOLLOWS = auto()
    """It stands under the table's total or mean, and cannot be checked."""
    NESTED = auto()
    """It is the total of a table that holds subtotals under other names."""


class Verdict(NamedTuple):
    fate: Fate
    rows: list[Candidate]
    example: Candidate
    """The row to ask about."""


class Judge:
    def __init__(
        self,
        candidates: Sequence[Candidate],
        prover: Prover,
        height: int,
        is_tabnet: bool,
        every_row: bool,
    ) -> None:
        """`is_tabnet` is for DATASUS, whose closing Total of rates or means is a weighted mean."""
        self._candidates = candidates
        self._prover = prover
        self._is_tabnet = is_tabnet
        self._every_row = every_row
        self._has_plain = any(one.claim == Claim.PLAIN for one in candidates)
        self._above = prover.above()
        self._below = prover.below()
        self._rows = np.array([one.row for one in candidates])
        self._is_closing = self._rows + np.arange(len(candidates))[::-1] == height - 1
        groups: dict[Key, list[int]] = defaultdict(list)
        for index, candidate in enumerate(candidates):
            groups[candidate.key].append(index)
        self._groups = {key: np.array(indices) for key, indices in groups.items()}

    def verdicts(self) -> dict[Key, Verdict]:
        verdicts = {}
        for key, group in self._groups.items():
            rows = [self._candidates[index] for index in group]
            example = rows[int(np.argmin(self._above.holds[group]))]
            verdicts[key] = Verdict(self._fate(group, example), rows, example)
        return verdicts

    def dash(self, verdicts: dict[Key, Verdict]) -> Dash | None:
        """What the summaries that leave show a dash to be. A mean outweighs a total."""
        leaving = [
            index
            for key, verdict in verdicts.items()
            if verdict.fate is Fate.LEAVES
            for index in self._groups[key]
        ]
        if self._above.dash_is_gap[leaving].any():
            return "gap"
        if self._above.dash_is_zero[leaving].any():
            return "zero"
        return "adds_nothing" if self._above.dash_adds_nothing[leaving].any() else None

    def _fate(self, group: Integers, one: Candidate) -> Fate:
        holds = self._above.holds[group]
        is_bare = self._prover.is_bare[group]
        if one.statistic == UNKNOWN:
            follows = self._is_closing[group].all() and self._follows_plain(group[0], proved=True)
            return Fate.FOLLOWS if follows else Fate.STAYS
        if self._is_nested(group, one):
            return Fate.NESTED
        if one.claim == Claim.PART:
            adds_up = self._unlikely(self._above, group) | self._unlikely(self._below, group)
            return Fate.UNNAMED if 2 * adds_up.sum() > len(group) else Fate.STAYS
        is_closing = bool(self._is_closing[group].all())
        if is_bare.all():
            leaves = is_closing and one.claim == Claim.PLAIN and not self._every_row
            return Fate.LEAVES if leaves else Fate.STAYS
        if (holds | is_bare).all():
            is_alone = one.claim == Claim.MINOR and not self._has_plain
            cells = (self._above.figures * self._above.parts)[group].sum()
            return Fate.UNNAMED if is_alone and cells < _BEYOND_CHANCE else Fate.LEAVES
        if one.statistic == "sum":
            return self._of_total(group, is_closing)
        mostly_agrees = 2 * (holds | (self._above.figures[group] > 0)).sum() > len(group) > 1
        if mostly_agrees and not self._is_crowded(group):
            return Fate.UNPROVED
        is_spelt_out = one.claim == Claim.PLAIN or len(one.label) > _LONGEST_ABBREVIATION
        if len(group) == 1 and is_closing and (is_spelt_out or self._follows_plain(group[0])):
            return Fate.UNPROVED
        return Fate.STAYS

    def _of_total(self, group: Integers, is_closing: bool) -> Fate:
        if self._is_tabnet and is_closing and self._prover.is_weighted_mean(group[0]):
            return Fate.LEAVES
        if self._below.holds[group].all():
            return Fate.UNNAMED
        in_part = (self._above.figures[group] > 0) | (self._below.figures[group] > 0)
        is_level = self._is_crowded(group) and 4 * in_part.sum() <= len(group)
        if is_level and self._prover.total_the_rest(group):
            return Fate.UNNAMED
        return Fate.STAYS if is_level else Fate.UNPROVED

    def _is_nested(self, group: Integers, one: Candidate) -> bool:
        is_total = one.statistic in ("sum", SUM_OR_MEAN) and len(group) == 1 and _hints(one)
        if not is_total or self._above.holds[group[0]] or self._below.holds[group[0]]:
            return False
        return self._prover.counts_twice(group[0])

    def _is_crowded(self, group: Integers) -> bool:
        """Whether the label recurs with too few rows between to summarise, as a level does."""
        return bool((np.diff(self._rows[group], prepend=-1) <= 2).sum() >= 2)

    def _follows_plain(self, index: int, proved: bool = False) -> bool:
        """Whether a closing total or mean stands above it; if `proved`, one that adds up."""
        closing = np.flatnonzero(
            self._is_closing & self._above.holds if proved else self._is_closing
        )
        earlier = closing[closing < index].tolist()
        return any(self._candidates[i].claim == Claim.PLAIN for i in earlier)

    def _unlikely(self, proof: Proof, group: Integers) -> Mask:
        """Which rows add up, and hardly by chance."""
        one = self._candidates[group[0]]
        cells = proof.figures[group] * proof.parts[group]
        if not _hints(one):
            return proof.holds[group] & (cells >= _BEYOND_CHANCE)
        # Beside the sums may stand a rate, such as a yield.
        in_part = (cells >= _PARTLY_BEYOND_CHANCE) & (one.statistic == "sum")
        adds_up: Mask = in_part | (proof.holds[group] & (cells >= 2))
        return adds_up


def _hints(one: Candidate) -> bool:
    """Whether its label is one that a total might have."""
    is_likely = one.label.casefold() in ("", *WHOLES) or name_of(one.label)
    return bool(is_likely) and one.position != NO_LABEL
