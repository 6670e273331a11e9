"""The effects of several sets of rows as those of them all."""

from collections.abc import Iterator, Sequence

import numpy as np

from esquadro import doubled
from esquadro.absorption.dummies import Dummies
from esquadro.absorption.effects import Absorption
from esquadro.absorption.passes import corrected, demeaned
from esquadro.arrays import Integers
from esquadro.doubled import Doubled
from esquadro.formula.blocks import Cell, row_chunks
from esquadro.moments.cells import Union
from esquadro.moments.exact import ExactMoments
from esquadro.moments.keys import places_in
from esquadro.parallel import tree_reduce


def merged_effects(
    parts: Sequence[tuple[Absorption, Sequence[Cell]]], union: Union
) -> tuple[ExactMoments, Absorption]:
    """Also the cross-products to add to the parts' own, for the differences among their effects.

    Each meeting of levels stands for its rows, with their weight and the values Dα.
    """
    crossings = [absorption.dummies.crossing for absorption, _ in parts]
    crossing = tree_reduce(lambda one, other: one.merge(other)[0], crossings).in_order()
    dummies = Dummies(crossing)

    def pieces() -> Iterator[tuple[Doubled, Integers, Doubled | None]]:
        for own, cells in parts:
            keys, meetings, weights, _ = own.dummies.crossing.compacted()
            places = map(places_in, crossing.keys, keys)
            levels = np.array([new[old] for new, old in zip(places, meetings, strict=True)])
            levels = levels + dummies.starts[:, None]
            old = meetings + own.dummies.starts[:, None]
            wide = Absorption(
                own.dummies, *(union.spread_columns(p, cells) for p in (own.high, own.low))
            )
            for part in row_chunks(len(weights), width):
                values = wide.removed(Doubled(np.zeros((width, len(weights[part])))), old[:, part])
                yield doubled.negate(values), levels[:, part], doubled.sqrt(Doubled(weights[part]))

    width = parts[0][0].high.shape[1] - len(parts[0][1]) + len(union.cells)
    guess = Absorption(dummies, *np.zeros((2, dummies.size, width)))
    for _ in range(2):  # As the two passes over the rows.
        between, guess = corrected(demeaned(guess, union.cells, pieces()), guess)
    return between._replace(products=_without_mass(between)), guess


def _without_mass(moments: ExactMoments) -> np.ndarray:
    products = moments.products.copy()
    products[0, 0] = 0
    return products
