"""The cross-products within the absorbed groups: from one pass, or precisely from a second."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from esquadro.absorption.crossing import Crossing, crossing_of
from esquadro.absorption.dummies import Dummies
from esquadro.absorption.effects import Absorption, shifted_effects
from esquadro.arrays import UNIT_ROUNDOFF, Floats, Integers
from esquadro.doubled import Doubled
from esquadro.errors import data_changed
from esquadro.formula.blocks import Block, Cell, checked_block, row_chunks, written_out
from esquadro.formula.design import Design
from esquadro.formula.selection import Tally
from esquadro.moments.cells import CellSums, Sparse, Union
from esquadro.moments.exact import ExactMoments, exact_moments
from esquadro.moments.fast import FastMoments, fast_moments
from esquadro.moments.kernels import Kernel
from esquadro.moments.passes import READING, READING_EXACTLY, Pass, merge_tallied, optimistically
from esquadro.parallel import side_by_side, tree_reduce
from esquadro.sources import Batch, Source
from esquadro.sources.base import MOST_BATCH_ROWS

_ROUNDINGS = 24


class LevelSums(NamedTuple):
    moments: FastMoments
    crossing: Crossing
    sums: list[Floats]
    """For each factor: a row for each level, with its weighted sums of the shifted columns."""
    tally: Tally

    def merge(self, other: "LevelSums") -> "LevelSums":
        tally = self.tally.merge(other.tally)
        if not (self.tally.used and other.tally.used):
            return (self if self.tally.used else other)._replace(tally=tally)
        crossing, *places = self.crossing.merge(other.crossing)
        with np.errstate(all="ignore"):
            moments = self.moments.merge(other.moments)
            totals = [np.zeros((size, len(moments.shift))) for size in crossing.sizes]
            for part, own in zip((self, other), places, strict=True):
                for total, sums, rows in zip(totals, part.sums, own, strict=True):
                    add_at(total, rows, moved_sums(sums, part.moments, moments))
        return LevelSums(moments, crossing, totals, tally)


class Demeaned(NamedTuple):
    """Of the columns less a first guess at their effects."""

    moments: ExactMoments
    sums: Floats

    def merge(self, other: "Demeaned") -> "Demeaned":
        return Demeaned(self.moments.merge(other.moments), self.sums + other.sums)


def level_pass(design: Design, source: Source, kernel: Kernel) -> LevelSums:
    def accumulate(block: Block, tally: Tally) -> LevelSums:
        moments = fast_moments(design, block, kernel)
        weights = np.square(block.scale.high) if block.scale else np.ones(block.size)
        crossing = crossing_of(block.rows, design.absorbed, weights)
        groupings = (
            Sparse(codes, size, weights if block.scale else None)
            for codes, size in zip(crossing.meetings, crossing.sizes, strict=True)
            if block.size
        )
        tasks = [partial(sums_by_level, block, moments.shift, own, kernel) for own in groupings]
        sums = side_by_side(tasks, block.size > MOST_BATCH_ROWS)
        return LevelSums(moments, crossing.tidied(), sums, tally)

    def work(batch: Batch) -> LevelSums:
        return optimistically(design, accumulate, lambda found: found.moments.error, batch)

    reading = Pass(design, source, READING, kernel.uses_blas, groups=design.absorbed)
    return reading.reduced(work, LevelSums.merge)


def within(found: LevelSums) -> tuple[FastMoments, Absorption]:
    """The total cross-products, less those of the effects."""
    moments = found.moments
    dummies = Dummies(found.crossing)
    sums = np.empty((dummies.size, len(moments.shift)))
    for start, own in zip(dummies.starts, found.sums, strict=True):
        sums[start : start + len(own)] = own
    sums[:, 0] = 0.0
    with np.errstate(all="ignore"):
        squares = moments.products.diagonal()
        effects = dummies.solve(sums, np.nan_to_num(np.sqrt(squares), posinf=0))
        taken = effects.T @ sums
        products = moments.products - (taken + taken.T) / 2
        products[0, 1:] = products[1:, 0] = 0.0
        sizes = squares + dummies.level_weights @ np.square(effects)
        error = moments.error + _ROUNDINGS * UNIT_ROUNDOFF * sizes
    absorption = shifted_effects(dummies, effects, moments.shift)
    return moments._replace(products=products, shift=0 * moments.shift, error=error), absorption


def precise_pass(
    design: Design, source: Source, cells: Sequence[Cell], guess: Absorption, expected: Tally
) -> tuple[ExactMoments, Absorption]:
    first = len(design.dense) + 1
    places: dict[int | Cell, int] = {j: j for j in range(1, first)}
    places |= {cell: first + index for index, cell in enumerate(cells)}

    def work(batch: Batch) -> tuple[Demeaned, Tally]:
        block, tally = checked_block(design, batch, precise=True)
        levels = guess.levels(design, block.rows)
        width = first + len(cells)
        pieces = (
            (written_out(block, part, places, width), levels[:, part], _part(block.scale, part))
            for part in row_chunks(block.size, width)
        )
        return demeaned(guess, cells, pieces), tally

    found, tally = Pass(design, source, READING_EXACTLY).reduced(work, merge_tallied)
    if not tally.same_counts(expected):
        raise data_changed()
    return corrected(found, guess)


def demeaned(
    guess: Absorption,
    cells: Sequence[Cell],
    pieces: Iterator[tuple[Doubled, Integers, Doubled | None]],
) -> Demeaned:
    """Each piece has its rows' columns, levels, and roots of weights."""
    sums = np.zeros_like(guess.high)
    width = guess.high.shape[1]
    parts = [ExactMoments(cells, np.zeros((width, width), object), np.full(width, 1 << 12))]
    for columns, levels, scale in pieces:
        high, low = guess.removed(columns, levels)
        assert low is not None
        dense = [Doubled(*pair) for pair in zip(high[1:], low[1:], strict=True)]
        parts.append(
            exact_moments(Block(len(high.T), dense, [], None, scale), Kernel())._replace(
                cells=cells
            )
        )
        for own in levels:
            within_levels = CellSums(Sparse(own, len(sums), scale and np.square(scale.high)))
            sums[within_levels.present] += np.transpose([within_levels.of(one) for one in high])
    return Demeaned(tree_reduce(ExactMoments.merge, parts[len(parts) > 1 :]), sums)


def corrected(found: Demeaned, guess: Absorption) -> tuple[ExactMoments, Absorption]:
    """The guess is off only within the span of the dummies, which costs its square."""
    cells, products, exponents = found.moments
    halves = np.array([entry.bit_length() // 2 for entry in products.diagonal()])
    units = (exponents + halves).astype(np.intc)
    sums = np.ldexp(found.sums, -units)
    change = guess.dummies.solve(sums, np.ones(len(units)))
    taken = (change.T @ sums + sums.T @ change) / 2
    products = products << 128
    for (i, j), value in np.ndenumerate(taken):
        products[i, j] -= math.floor(Fraction(value) * (1 << int(halves[i] + halves[j] + 128)))
    products[0, 1:] = products[1:, 0] = 0
    return ExactMoments(cells, products, exponents - 64), guess.plus(np.ldexp(change, units))


def add_at(totals: Floats, places: Integers, values: Floats) -> None:
    """Rows that are sorted by group have their places in one run, which is far quicker."""
    if (np.diff(places) == 1).all():
        totals[places[0] : places[-1] + 1] += values
    else:
        totals[places] = totals.take(places, axis=0) + values


def moved_sums(sums: Floats, old: FastMoments, new: FastMoments) -> Floats:
    """Sums by level of one set of moments' columns, as those of moments that took them in."""
    union = Union(new.cells, new.cells)
    step = union.widened(old.shift, old.cells) - new.shift
    moved: Floats = np.dot(sums[:, :1], step[None])  # Broadcasting is slow on such short rows.
    moved += union.spread_columns(sums, old.cells)
    return moved


def sums_by_level(block: Block, shift: Floats, groups: Sparse, kernel: Kernel) -> Floats:
    """A row for each level, with its sums of the shifted columns, times the groups' values."""
    dense = [column.high for column in block.dense]
    parts = [kernel.group_sums(dense, shift[: len(dense) + 1], groups)]
    for codes, cells, values in block.coded:
        pairs = CellSums(
            groups._replace(codes=groups.codes * len(cells) + codes, size=groups.size * len(cells))
        )
        parts.append(table := np.zeros((groups.size, len(cells))))
        table.ravel()[pairs.present] = pairs.of(values.high if values else None)
    return np.hstack(parts) if block.coded else parts[0]


def _part(values: Doubled | None, part: slice) -> Doubled | None:
    return values and Doubled(values.high[part], None if values.low is None else values.low[part])
