"""Letters that sum up all the comparisons of some means, "a" going to the highest."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Mask
from esquadro.inference.distributions import chi_square_tail

Groups = list[list[int]]
"""For each letter, the places of the means that have it."""


def cliques(are_alike: Mask) -> Groups:
    """Two means share one exactly when they are alike. Each is as large as it can be."""
    packed = np.packbits(are_alike | np.eye(len(are_alike), dtype=bool), axis=1, bitorder="little")
    alike = [int.from_bytes(row, "little") for row in packed]
    uncovered = list(alike)
    groups: Groups = []
    for place, own in enumerate(alike):
        while uncovered[place]:
            members = {place, _lowest(uncovered[place])}
            chosen = sum(1 << member for member in members)
            candidates = own & alike[_lowest(uncovered[place])] & ~chosen
            while candidates:
                members.add(member := _lowest(candidates))
                chosen |= 1 << member
                candidates &= alike[member] & ~chosen
            for member in members:
                uncovered[member] &= ~chosen
            groups.append(sorted(members))
    return sorted(_needed(groups, len(alike)))


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _needed(groups: Groups, size: int) -> Iterator[list[int]]:
    """All but those whose every pair another has too."""
    masks = [sum(1 << member for member in group) for group in groups]
    held: list[set[int]] = [set() for _ in range(size)]
    for index, group in enumerate(groups):
        for member in group:
            held[member].add(index)

    def is_covered(member: int, index: int) -> bool:
        left = masks[index]
        for other in held[member] - {index}:
            left &= ~masks[other]
        return not left

    for index, group in enumerate(groups):
        if all(is_covered(member, index) for member in (group[-1], *group)):
            for member in group:
                held[member].remove(index)
        else:
            yield group


def scott_knott(means: Floats, variances: Floats, dfs: Floats, alpha: float) -> Groups:
    """For means in falling order, with the variance and degrees of freedom of each difference.

    A mean's variance is taken as half that of the differences within the group being split.
    """
    groups = []
    pending = [(0, len(means))]
    while pending:
        start, stop = pending.pop()
        own = slice(start, stop)
        cut = _cut(means[own], variances[own, own], dfs[own, own], alpha)
        if cut:
            pending += [(start + cut, stop), (start, start + cut)]
        else:
            groups.append(list(range(start, stop)))
    return groups


def _cut(means: Floats, variances: Floats, dfs: Floats, alpha: float) -> int:
    if (count := len(means)) < 2:
        return 0
    pairs = np.triu_indices(count, 1)
    df = dfs[pairs].mean()
    centred = means - means.mean()
    sizes = np.arange(1, count)
    between = np.cumsum(centred)[:-1] ** 2 * count / (sizes * (count - sizes))
    variance = (centred @ centred + df * variances[pairs].mean() / 2) / (count + df)
    statistic = math.pi / (2 * (math.pi - 2)) * between.max() / variance
    is_clear = chi_square_tail(statistic, count / (math.pi - 2)) < alpha
    return int(between.argmax()) + 1 if is_clear else 0


class Lettering(NamedTuple):
    """The letters of one mean, by their places among the `total`."""

    places: Sequence[int]
    total: int

    @property
    def whole(self) -> str:
        return self._separator.join(map(self._letter, self.places))

    @property
    def brief(self) -> str:
        """With a run of five or more as its ends: a-e."""
        pairs = groupby(enumerate(self.places), lambda pair: pair[1] - pair[0])
        runs = ([self._letter(place) for _, place in run] for _, run in pairs)
        pieces = ([f"{run[0]}-{run[-1]}"] if run[4:] else run for run in runs)
        return self._separator.join(piece for own in pieces for piece in own)

    @property
    def _separator(self) -> str:
        return "" if self.total <= len(ascii_letters) else " "

    def _letter(self, place: int) -> str:
        return ascii_letters[place] if self.total <= len(ascii_letters) else f"a{place + 1}"
