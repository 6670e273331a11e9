"""Whether each candidate's figures are its summary of other rows, to their printed rounding."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.sources.summaries.figures import FigureReader
from esquadro.sources.summaries.labels import SUM_OR_MEAN, Candidate
from esquadro.sources.summaries.sums import Stretches, Sums

_FLOAT_NOISE = 1e-11
# Whole numbers are more often counts than rounded, so a total of them may be only this far off.
_MOST_WHOLE_SLACK = 2e-3
_FEWEST_NESTED = 5


class Printed(NamedTuple):
    """The candidates' own figures: candidates by readings."""

    values: Floats
    units: Floats
    """The worth of the last digit; NaN where the cell has no digit."""


class Proof(NamedTuple):
    """An entry for each candidate."""

    holds: Mask
    """Every figure agrees, and at least one is no mere copy of a constant."""
    figures: Integers
    """How many agree as a summary of two rows or more, whether or not the others do."""
    parts: Integers
    """The rows summarised."""
    dash_adds_nothing: Mask
    dash_is_zero: Mask
    dash_is_gap: Mask


class Prover:
    def __init__(
        self,
        candidates: Sequence[Candidate],
        printed: Printed,
        stretches: Stretches,
        reader: FigureReader,
    ) -> None:
        self._candidates = candidates
        self._printed = printed
        self._stretches = stretches
        self._part_units = reader.part_units
        self._statistics = np.array([one.statistic for one in candidates])
        self._indices = np.arange(len(candidates))
        positions = np.array([position for position, _ in reader.readings])
        self._firsts = np.flatnonzero(np.diff(positions, prepend=-1))
        labels = np.array([one.position for one in candidates])[:, None]
        self._given = self._any(~np.isnan(printed.units)) & (positions[self._firsts] != labels)
        self._is_stub = positions[self._firsts] < labels
        self._is_stub &= (self._given & ~self._is_stub).any(axis=1, keepdims=True)
        self.is_bare: Mask = ~self._given.any(axis=1)
        """Which candidates have no figures."""

    def above(self) -> Proof:
        """Of the nearest stretch, of those since a summary of the same kind, or of all."""
        stops = self._indices + 1
        sizes = np.diff(self._stretches.bounds)[:-1]
        nearest = np.maximum.accumulate(np.where(sizes > 0, self._indices, 0))
        ranges = (nearest, self._neighbours(self._indices, -1) + 1, np.zeros_like(stops))
        return _best([self._of(starts, stops) for starts in ranges])

    def below(self) -> Proof:
        """Some tables put each total first."""
        starts = self._indices + 1
        count = len(self._indices)
        ranges = (
            starts + 1,
            self._neighbours(self._indices[::-1], count) + 1,
            starts * 0 + count + 1,
        )
        return _best([self._of(starts, stops) for stops in ranges])

    def is_weighted_mean(self, index: int) -> bool:
        """Whether each figure is the sum of all the rows above, or lies within their range."""
        least, greatest = self._stretches.extremes(0, index + 1)
        values = self._printed.values[index]
        sums = self._stretches.sums(self._indices * 0, self._indices + 1)
        is_sum = self._near(sums.total, self._sum_slack(sums))[index]
        agrees = self._any((is_sum | ((least <= values) & (values <= greatest)))[None])[0]
        return bool((agrees | ~self._given[index]).all())

    def counts_twice(self, index: int) -> bool:
        """Whether the other rows add up to two or three times its figures, as with subtotals."""
        rest = self._all_rows()
        values = self._printed.values
        slack = self._sum_slack(rest)
        agrees = self._near(rest.total / 2, slack) | self._near(rest.total / 3, slack)
        agrees &= (values != 0) & (rest.n >= _FEWEST_NESTED) & (self._greatest() <= values)
        return bool(2 * self._any(agrees)[index].sum() > self._given[index].sum())

    def total_the_rest(self, group: Integers) -> bool:
        """Whether some rows together hold the sum of all the others, as do totals by year."""
        rest = self._all_rows()
        own = np.nansum(self._printed.values[group], axis=0)
        slack = self._sum_slack(rest) + _FLOAT_NOISE * np.abs(own)
        agrees = (np.abs(own - rest.total) <= slack) & (own != 0) & (rest.n >= 2 * len(group))
        return bool(agrees.any())

    def _all_rows(self) -> Sums:
        return self._stretches.sums(np.array([0]), np.array([len(self._indices) + 1]))

    def _greatest(self) -> Floats:
        return self._stretches.extremes(0, len(self._indices) + 1)[1]

    def _neighbours(self, order: Integers, none: int) -> Integers:
        """The candidate of the same kind that comes before each, in the given order."""
        found = np.empty_like(order)
        last = dict[tuple[int, str], int]()
        for index in order.tolist():
            kind = self._candidates[index].position, self._candidates[index].statistic
            found[index] = last.get(kind, none)
            last[kind] = index
        return found

    def _of(self, starts: Integers, stops: Integers) -> Proof:
        sums = self._stretches.sums(starts, stops)
        values = self._printed.values
        is_sum, is_mean = (self._statistics[:, None] == name for name in ("sum", "mean"))
        with np.errstate(all="ignore"):
            mean = sums.total / sums.n
            scatter = sums.squares - sums.n * (mean - self._stretches.shift) ** 2
            is_constant = scatter <= _FLOAT_NOISE * sums.squares
            agrees = np.zeros(values.shape, bool)
            for rows, expected, slack in self._expected(sums, mean, scatter, starts, stops):
                agrees |= rows[:, None] & self._near(expected, slack)
            with_zeros = is_mean & self._near(sums.total / (sums.n + sums.dashes), 0.0)
        skips_dashes = agrees & is_mean & ~with_zeros
        counts_dashes = with_zeros & ~agrees
        adds_up = agrees & is_sum
        agrees = (agrees | with_zeros) & (sums.n + sums.dashes > 0)
        is_key = is_constant & self._near(mean, 0.0)
        excused = self._any(agrees | is_key) | ~self._given | self._is_stub
        agreeing = self._any(agrees) & self._given
        telling = agrees & ~is_key & (sums.n > 1) & (values != 0)
        holds = excused.all(axis=1) & agreeing.any(axis=1)
        has_dashes = sums.dashes > 0
        return Proof(
            holds,
            (self._any(telling) & self._given).sum(axis=1),
            self._stretches.bounds[stops] - self._stretches.bounds[starts],
            holds & (adds_up & has_dashes).any(axis=1),
            holds & (counts_dashes & has_dashes).any(axis=1),
            holds & (skips_dashes & has_dashes).any(axis=1),
        )

    def _expected(
        self, sums: Sums, mean: Floats, scatter: Floats, starts: Integers, stops: Integers
    ) -> Iterator[tuple[Mask, Floats, Floats | float]]:
        """Candidates, a value that their statistic may have, and the slack for rounded parts."""
        statistics = self._statistics
        sum_slack = self._sum_slack(sums)
        yield np.isin(statistics, ("sum", SUM_OR_MEAN)), sums.total, sum_slack
        yield np.isin(statistics, ("mean", SUM_OR_MEAN)), mean, sum_slack / sums.n
        yield statistics == "count", sums.n, 0.0
        for count in (sums.n - 1, sums.n):
            sd = np.sqrt(np.maximum(scatter, 0.0) / count)
            yield statistics == "sd", sd, 0.0
            yield statistics == "variance", sd**2, 0.0
            yield statistics == "se", sd / np.sqrt(sums.n), 0.0
            yield statistics == "cv", sd / mean, 0.0
            yield statistics == "cv", 100 * sd / mean, 0.0
        of_order = np.isin(statistics, ("min", "max", "median"))
        expected = np.full(mean.shape, np.nan)
        for index in np.flatnonzero(of_order):
            span = starts[index], stops[index]
            if statistics[index] == "median":
                expected[index] = self._stretches.median(*span)
            else:
                expected[index] = self._stretches.extremes(*span)[int(statistics[index] == "max")]
        yield of_order, expected, 0.0

    def _sum_slack(self, sums: Sums) -> Floats:
        """Each part is off by up to half a unit, and many by four standard errors at most."""
        slack = self._part_units * np.minimum(sums.n / 2, 4 * np.sqrt(sums.n / 12))
        are_counts = (self._part_units >= 1) & (slack > _MOST_WHOLE_SLACK * np.abs(sums.total))
        return np.where(are_counts, 0.0, slack)

    def _near(self, expected: Floats, slack: Floats | float) -> Mask:
        values, units = self._printed
        with np.errstate(invalid="ignore"):
            noise = _FLOAT_NOISE * (np.abs(values) + np.abs(self._stretches.shift))
            near: Mask = np.abs(values - expected) <= units / 2 + slack + noise
        return near

    def _any(self, by_reading: Mask) -> Mask:
        """By column."""
        return np.logical_or.reduceat(by_reading, self._firsts, axis=1)


def _best(proofs: list[Proof]) -> Proof:
    """For each candidate, the first range that holds, or else that with the most figures."""
    scores = [np.where(proof.holds, 1 << 30, proof.figures) for proof in proofs]
    best = np.argmax(scores, axis=0)
    return Proof(*(np.choose(best, field) for field in zip(*proofs, strict=True)))
