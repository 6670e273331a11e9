"""The one pass: the moments of the fixed terms, and their products with Z, level by level."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.absorption.passes import add_at, moved_sums, sums_by_level
from esquadro.arrays import Floats, Integers
from esquadro.formula.blocks import Block, check_width, compact, usable_rows
from esquadro.formula.design import Design, RandomTerm
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import read_inputs
from esquadro.formula.selection import Tally
from esquadro.formula.syntax import Node
from esquadro.moments.cells import Sparse
from esquadro.moments.fast import FastMoments, fast_moments
from esquadro.moments.kernels import Kernel
from esquadro.moments.keys import key_frame, numbered, united
from esquadro.moments.passes import READING, Pass, optimistically
from esquadro.parallel import tree_reduce
from esquadro.rows.keyed import group_sums
from esquadro.sources import Batch, Source

_MERGED_AT_ONCE = 16


class Factoring(NamedTuple):
    """The random terms of one grouping. Its raw columns are ones, and then each slope."""

    terms: tuple[RandomTerm, ...]
    origins: Floats
    scales: Floats
    """What is taken off each slope and then divides it, so that no sum cancels or overflows."""

    @property
    def label(self) -> str:
        return self.terms[0].group_label

    @property
    def group(self) -> tuple[str, ...]:
        return self.terms[0].group

    @property
    def slopes(self) -> list[Node]:
        return [node for term in self.terms for node in term.slopes]

    def raw_columns(self, rows: Rows) -> Floats:
        columns = np.ones((1 + len(self.origins), rows.size))
        for column, node, origin, scale in zip(
            columns[1:], self.slopes, self.origins, self.scales, strict=True
        ):
            column[:] = (rows.column(node).high - origin) / scale
        return columns


class Meetings(NamedTuple):
    """The pairs of levels of two groupings that share a row."""

    levels: Integers
    """2 × m."""
    products: Floats
    """m × q × q′."""


class GroupSums(NamedTuple):
    keys: pl.DataFrame
    grams: Floats
    """N × q × q."""
    sums: Floats
    """N × q × the moments' columns."""


class RandomSums(NamedTuple):
    moments: FastMoments
    tally: Tally
    groupings: list[GroupSums]
    meetings: dict[tuple[int, int], Meetings]


def _gathered(design: Design, one: list[RandomSums], other: list[RandomSums]) -> list[RandomSums]:
    """Merging copies every level's sums, so several parts wait to be merged at once."""
    parts = one + other
    check_width(design, len({cell for part in parts for cell in part.moments.cells}))
    return [_merged(parts)] if len(parts) >= _MERGED_AT_ONCE else parts


def _merged(parts: list[RandomSums]) -> RandomSums:
    tally = tree_reduce(Tally.merge, [one.tally for one in parts])
    parts = [one for one in parts if one.tally.used] or parts[:1]
    if len(parts) == 1:
        return parts[0]._replace(tally=tally)
    groupings = []
    places = []
    with np.errstate(all="ignore"):
        moments = tree_reduce(FastMoments.merge, [one.moments for one in parts])
        for each in zip(*(one.groupings for one in parts), strict=True):
            keys, own = united(*(one.keys for one in each))
            grams = np.zeros((keys.height, *each[0].grams.shape[1:]))
            sums = np.zeros((*grams.shape[:2], len(moments.shift)))
            for one, part, rows in zip(each, parts, own, strict=True):
                add_at(grams, rows, one.grams)
                flat = moved_sums(one.sums.reshape(-1, one.sums.shape[2]), part.moments, moments)
                add_at(sums, rows, flat.reshape(len(rows), *sums.shape[1:]))
            groupings.append(GroupSums(keys, grams, sums))
            places.append(own)
    meetings = {}
    for f, g in parts[0].meetings:
        met = [one.meetings[f, g] for one in parts]
        mine, theirs = (
            np.concatenate([own[one.levels[j]] for own, one in zip(places[h], met, strict=True)])
            for j, h in enumerate((f, g))
        )
        products = np.concatenate([one.products for one in met])
        heights = (groupings[f].keys.height, groupings[g].keys.height)
        meetings[f, g] = _met(mine, theirs, products, *heights)
    return RandomSums(moments, tally, groupings, meetings)


def factorings_of(design: Design, source: Source) -> list[Factoring]:
    """A slope's origin and scale need only be rough, so the first rows give them."""
    rows = _first_rows(design, source) if design.random_slopes else None
    factorings = []
    for terms in terms_by_grouping(design):
        columns = [
            rows.column(node).high if rows else np.zeros(1)
            for term in terms
            for node in term.slopes
        ]
        origins = np.array([np.partition(own, len(own) // 2)[len(own) // 2] for own in columns])
        scales = [
            np.abs(own - origin).max() or abs(origin) or 1.0
            for own, origin in zip(columns, origins, strict=True)
        ]
        factorings.append(Factoring(terms, origins, np.array(scales)))
    return factorings


def terms_by_grouping(design: Design) -> list[tuple[RandomTerm, ...]]:
    groups = dict.fromkeys(frozenset(term.group) for term in design.random)
    return [tuple(term for term in design.random if set(term.group) == group) for group in groups]


def random_pass(
    design: Design, source: Source, kernel: Kernel, factorings: Sequence[Factoring]
) -> RandomSums:
    def accumulate(block: Block, tally: Tally) -> RandomSums:
        moments = fast_moments(design, block, kernel)
        if not block.size:
            return RandomSums(moments, tally, [], {})
        weights = np.square(block.scale.high) if block.scale else None
        columns = [one.raw_columns(block.rows) for one in factorings]
        weighted = columns if weights is None else [own * weights for own in columns]
        keys, codes = zip(
            *(numbered(key_frame(block.rows, one.group)) for one in factorings), strict=True
        )
        groupings = []
        for f, own in enumerate(keys):
            values = [weights, *weighted[f][1:]]
            sums = [
                sums_by_level(block, moments.shift, Sparse(codes[f], own.height, one), kernel)
                for one in values
            ]
            grams = _by_code(_outer(weighted[f], columns[f]), codes[f], own.height)
            groupings.append(GroupSums(own, grams, np.stack(sums, axis=1)))
        meetings = {
            (f, g): _met(
                codes[f], codes[g], _outer(weighted[f], columns[g]), keys[f].height, keys[g].height
            )
            for f, g in combinations(range(len(keys)), 2)
        }
        return RandomSums(moments, tally, groupings, meetings)

    def witness(found: RandomSums) -> Floats:
        return np.append(found.moments.error, [one.grams.sum() for one in found.groupings])

    def work(batch: Batch) -> list[RandomSums]:
        return [optimistically(design, accumulate, witness, batch)]

    groups = [one.group for one in factorings]
    reading = Pass(design, source, READING, kernel.uses_blas, groups=groups)
    return _merged(reading.reduced(work, partial(_gathered, design)))


def _first_rows(design: Design, source: Source) -> Rows | None:
    found = (usable_rows(design, batch)[0] for batch in read_inputs(source, design.keys))
    return next((rows for rows in found if rows.size), None)


def _outer(left: Floats, right: Floats) -> Floats:
    """Of each row's columns, with the rows along the first axis."""
    return np.moveaxis(left[:, None] * right, 2, 0)


def _by_code(values: Floats, codes: Integers, size: int) -> Floats:
    sums = group_sums(values.reshape(len(codes), -1).T, codes, size)
    return sums.reshape(size, *values.shape[1:])


def _met(one: Integers, other: Integers, products: Floats, height: int, width: int) -> Meetings:
    pairs, codes = compact(one * width + other, height * width)
    return Meetings(np.array(np.divmod(pairs, width)), _by_code(products, codes, len(pairs)))
