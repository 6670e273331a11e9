"""Running sums of the stretches of rows that lie between candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.sources.summaries.figures import Numbers

# A median needs the values themselves, which are kept up to this many.
_MOST_KEPT_CELLS = 1 << 22


class Sums(NamedTuple):
    """Stretches by readings, all of which add up."""

    n: Floats
    total: Floats
    squares: Floats
    """About `Stretches.shift`."""
    dashes: Floats


class Stretches:
    """Stretch i has the rows just above candidate i, and the last has those below them all."""

    def __init__(self) -> None:
        self._parts: list[Floats] = []
        self._values: list[Floats] | None = []
        self.shift: Floats = np.zeros(0)

    def add(self, figures: Numbers, candidates: Sequence[int]) -> None:
        """The next chunk, with the rows of its candidates."""
        values = np.delete(figures.values, candidates, axis=0) if candidates else figures.values
        dashes = np.delete(figures.dashes, candidates, axis=0) if candidates else figures.dashes
        if not self._parts:
            self.shift = np.nan_to_num(np.fmax.reduce(values, axis=0, initial=np.nan))
        starts = np.array([0, *(row - index for index, row in enumerate(candidates))])
        part = self._summed(values, dashes, starts)
        if self._parts:  # The stretch that was open goes on.
            carried = self._parts[-1][-1]
            self._parts[-1] = self._parts[-1][:-1]
            part[0, :4] += carried[:4]
            part[0, 4:] = np.fmax(part[0, 4:], carried[4:])
        self._parts.append(part)
        if self._values is not None:
            kept = sum(earlier.size for earlier in self._values) + values.size
            self._values = [*self._values, values] if kept <= _MOST_KEPT_CELLS else None

    def finish(self, candidates: Integers, height: int) -> None:
        """With every candidate's row, and the count of all rows."""
        parts = np.concatenate(self._parts)
        self._parts = []
        self._extremes = parts[:, 4:]
        self._running = np.concatenate([np.zeros_like(parts[:1, :4]), parts[:, :4].cumsum(axis=0)])
        self._table = None if self._values is None else np.concatenate(self._values)
        ends = candidates - np.arange(len(candidates))
        self.bounds = np.concatenate([[0], ends, [height - len(candidates)]])
        """The ordinary rows before each stretch, and then all of them."""

    def sums(self, starts: Integers, stops: Integers) -> Sums:
        """Of each range of stretches."""
        with np.errstate(invalid="ignore"):  # Squares past the range of floats prove nothing.
            sums = self._running[stops] - self._running[starts]
        return Sums(*sums.transpose(1, 0, 2))

    def extremes(self, start: int, stop: int) -> tuple[Floats, Floats]:
        negated_least, greatest = np.fmax.reduce(self._extremes[start:stop], initial=np.nan)
        return -negated_least, greatest

    def median(self, start: int, stop: int) -> Floats:
        medians = np.full(len(self.shift), np.nan)
        if self._table is not None:
            for j, values in enumerate(self._table[self.bounds[start] : self.bounds[stop]].T):
                if len(present := values[~np.isnan(values)]):
                    medians[j] = np.median(present)
        return medians

    def _summed(self, values: Floats, dashes: Mask, starts: Integers) -> Floats:
        """Stretches by (the four `Sums`, the least negated, the greatest) by readings."""
        part = np.zeros((len(starts), 6, values.shape[1]))
        part[:, 4:] = np.nan
        filled = np.diff(starts, append=len(values)) > 0
        if not filled.any():
            return part
        starts = starts[filled]
        for j, column in enumerate(values.T):  # One at a time, each stays in cache.
            present = np.isfinite(column)
            numbers = column if present.all() else np.where(present, column, 0.0)
            with np.errstate(over="ignore", invalid="ignore"):
                squares = np.square(numbers - self.shift[j] * present)
                for k, terms in enumerate((present, numbers, squares, dashes[:, j])):
                    part[filled, k, j] = np.add.reduceat(terms, starts, dtype=float)
            part[filled, 4, j] = -np.fmin.reduceat(column, starts)
            part[filled, 5, j] = np.fmax.reduceat(column, starts)
        return part
