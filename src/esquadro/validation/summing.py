"""One pass over tall data, into cross-products by fold. It streams, and runs on Dask."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.absorption.effects import Absorption
from esquadro.absorption.passes import level_pass, within
from esquadro.arrays import Floats, Integers
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import Block, Coded, row_chunks
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.selection import Tally
from esquadro.formula.weights import weights_of
from esquadro.message import Message, quoted
from esquadro.models.request import Request
from esquadro.models.subject import Subject, described
from esquadro.moments.cells import Union
from esquadro.moments.fast import FastMoments, fast_moments, moved
from esquadro.moments.kernels import Kernel, choose_kernel
from esquadro.moments.passes import READING, Pass, merge_tallied, optimistically, require_rows
from esquadro.parallel import tree_reduce
from esquadro.sources import Batch, Source
from esquadro.validation.assigning import MOST_OWN_FOLDS, USUAL_FOLDS, Folding
from esquadro.validation.folds import SummedFolds, out_of_range

_SMALL_GROUP = 20


class CutGroupsError(EsquadroError):
    """Sums by fold cannot serve, and the rows can."""

    width = 0
    """Of the model, with its target."""


class _Fold(NamedTuple):
    moments: FastMoments
    observations: float
    groups: Integers
    """The levels that it has of the factors that the folds might cut."""

    def merge(self, other: "_Fold") -> "_Fold":
        return _Fold(
            self.moments.merge(other.moments),
            self.observations + other.observations,
            np.union1d(self.groups, other.groups),
        )


class _ByFold(NamedTuple):
    """Keyed by the names of a column's levels while they are few, and else by number."""

    folds: dict[int | str, _Fold]
    folding: Folding | None

    def merge(self, other: "_ByFold") -> "_ByFold":
        keys = {*self.folds, *other.folds}
        are_many = len(keys) > MOST_OWN_FOLDS or any(isinstance(key, int) for key in keys)
        folds: dict[int | str, _Fold] = {}
        for key, own in (*self.folds.items(), *other.folds.items()):
            if are_many and self.folding and isinstance(key, str):
                key = self.folding.dealt(key)
            folds[key] = folds[key].merge(own) if key in folds else own
        return self._replace(folds=folds)


def summed_folds(
    request: Request, design: Design, source: Source, folding: Folding | None
) -> SummedFolds:
    """Absorbed effects take a pass before it, and are those of all the rows."""
    kernel = choose_kernel(source.rows, len(design.dense))
    layout = absorption = None
    at_risk: list[int] = []
    if design.absorbed:
        found = level_pass(design, source, kernel)
        require_rows(design, found.tally)
        layout = lay_out(design, found.moments.cells, found.tally.n)
        absorption = within(found)[1].of_columns(layout.positions)
        # A row that is left out would show through the mean of a small group.
        sizes = absorption.dummies.crossing.sizes
        small = [j for j, size in enumerate(sizes) if _SMALL_GROUP * size > found.tally.used]
        if folding and small:
            largest = design.absorbed[int(np.argmax(sizes))][0]
            folding = folding._replace(column=folding.column or largest)
            at_risk = [j for j in small if folding.column not in design.absorbed[j]]
    if source.cluster and folding and not folding.column:
        source.cluster.count()

    def accumulate(block: Block, tally: Tally) -> tuple[_ByFold, Tally]:
        if not block.size:
            return _ByFold({}, folding), tally
        keys, places = _assigned(block, folding)
        require_room(len(keys), len(block.dense) + sum(len(own.cells) for own in block.coded))
        counts = np.bincount(places, weights_of(block.rows, None, design.frequency).counts)
        folds = {}
        for place, part in _by_place(block, places):
            moments = (
                _within(design, part, layout, absorption, kernel)
                if layout and absorption
                else fast_moments(design, part, kernel)
            )
            levels = absorption.levels(design, part.rows)[at_risk] if absorption and at_risk else ()
            groups = np.unique(np.asarray(levels, np.int64))
            folds[keys[place]] = _Fold(moments, float(counts[place]), groups)
        return _ByFold(folds, folding), tally

    def witness(found: tuple[_ByFold, Tally]) -> Floats:
        return np.array([own.moments.error.sum() for own in found[0].folds.values()])

    def work(batch: Batch) -> tuple[_ByFold, Tally]:
        # Dropping nulls in a hurry loses the rows' numbers.
        has_nulls = any(
            isinstance(own, pl.Series) and own.null_count() for own in batch.columns.values()
        )
        return optimistically(design, accumulate, witness, batch, witnessed=not has_nulls)

    rows = Pass(design, source, READING, kernel.uses_blas, folding.more if folding else ())
    (by_key, _), tally = rows.reduced(work, merge_tallied)
    require_rows(design, tally)
    if folding and not folding.column:
        folding.require_rows(tally.used)
    each = [by_key[key] for key in sorted(by_key)]
    if at_risk and folding and layout:
        _require_whole_groups(each, folding, layout)
    cells = sorted({cell for own in each for cell in own.moments.cells})
    known = layout or lay_out(design, cells, tally.n)
    require_room(len(each), len(known.columns))
    positions = (
        np.arange(1, len(known.positions) + 1) if layout else known.positions[design.intercept :]
    )
    products, shift = _aligned(
        [own.moments for own in each], Union(cells, cells), positions, design.intercept
    )
    are_dealt = not isinstance(next(iter(by_key)), str)
    return SummedFolds(
        subject=Subject(lambda: described(request, source, known)),
        tally=tally,
        is_centred=design.intercept,
        absorption=absorption,
        shift=shift,
        weights=products[:, 0, 0],
        counts=np.array([own.observations for own in each]),
        description=folding.description(len(each), are_dealt) if folding else Message(""),
        products=checked_sums(products, shift),
    )


def _require_whole_groups(each: Sequence[_Fold], folding: Folding, layout: Layout) -> None:
    groups = np.concatenate([own.groups for own in each])
    if len(np.unique(groups)) < len(groups):
        error = CutGroupsError(
            "The folds of {name} cut across small absorbed groups, so each training set needs "
            "effects of its own, and these data are too large for that. Give {option.folds} a "
            "column that keeps each group whole, or absorb fewer factors.",
            name=quoted(folding.column),
        )
        error.width = len(layout.positions)
        raise error


def require_room(folds: int, columns: int) -> None:
    if folds * columns**2 > limits.FOLD_CELLS:
        raise EsquadroError(
            "The sums of {folds:,} folds of {columns:,} columns are too large. Give fewer "
            "{option.folds}.",
            folds=folds,
            columns=columns,
        )


def checked_sums(products: Floats, shift: Floats) -> Floats:
    if not np.isfinite(products).all() or (np.abs(shift[shift != 0]) < 1e-140).any():
        raise out_of_range()
    return products


def _assigned(block: Block, folding: Folding | None) -> tuple[Sequence[int | str], Integers]:
    """The keys of the folds, and the place of each row among them."""
    if folding is None:
        return [0], np.zeros(block.size, np.int64)
    if not folding.column:
        return range(folding.folds or USUAL_FOLDS), folding.of_numbers(block.rows.numbers())
    names, codes = folding.levels(block.rows)
    if len(names) <= MOST_OWN_FOLDS:
        return names, codes
    return range(folding.folds or USUAL_FOLDS), np.array(list(map(folding.dealt, names)))[codes]


def _by_place(block: Block, places: Integers) -> Iterator[tuple[int, Block]]:
    order = np.argsort(places.astype(np.int16, copy=False), kind="stable")
    sizes = np.bincount(places)

    def ordered(values: Doubled | None) -> list[Doubled | None]:
        if values is None:
            return [None] * len(sizes)
        whole = values.high.take(order)
        return [Doubled(whole[part]) for part in parts]

    ends = np.cumsum(sizes).tolist()
    parts = list(map(slice, [0, *ends], ends))
    dense = list(map(ordered, block.dense))
    coded = [(own.codes.take(order), own.cells, ordered(own.values)) for own in block.coded]
    scales = ordered(block.scale)
    for place in np.flatnonzero(sizes).tolist():
        chosen = order[parts[place]]
        rows = block.rows
        yield (
            place,
            Block(
                size=len(chosen),
                dense=[column for own in dense if (column := own[place])],
                coded=[
                    Coded(codes[parts[place]], cells, values[place])
                    for codes, cells, values in coded
                ],
                source=Rows(rows.batch, chosen if rows.chosen is None else rows.chosen[chosen], {}),
                scale=scales[place],
            ),
        )


def _within(
    design: Design, block: Block, layout: Layout, absorption: Absorption, kernel: Kernel
) -> FastMoments:
    """Of the model's columns less their effects, with the dummies written out."""
    levels = absorption.levels(design, block.rows)
    width = len(layout.positions)
    shift = np.zeros(width + 1)

    def of_part(part: slice) -> Floats:
        columns = layout.written_out(block, part).high
        columns -= absorption.explained(levels[:, part])
        return kernel.cross_products(
            list(columns), shift, block.scale.high[part] if block.scale else None
        )

    products = tree_reduce(np.add, map(of_part, row_chunks(block.size, width)))
    return FastMoments([], products, shift, products.diagonal(), None)


def _aligned(
    each: Sequence[FastMoments], union: Union, positions: Integers, is_centred: bool
) -> tuple[Floats, Floats]:
    """About one shift, and of the ones and those positions alone, where -1 is an empty cell."""
    widened = [own.widened(union) for own in each]
    shift = widened[0].shift * is_centred
    chosen = np.append(0, positions)
    products = np.array(
        [moved(own.products, own.shift - shift)[np.ix_(chosen, chosen)] for own in widened]
    )
    products[:, chosen < 0] = 0.0
    products[:, :, chosen < 0] = 0.0
    return products, np.where(positions < 0, 0.0, shift[positions])
