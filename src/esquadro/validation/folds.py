"""The data by fold, as rows that any method can be fitted to.

Tall data keeps only each fold's cross-products. A root of those stands for the rows: it has the
same sums of squares, and no more rows than there are columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esquadro.absorption.effects import Absorption
from esquadro.arrays import Floats, Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.formula.selection import Tally
from esquadro.message import Message
from esquadro.models.subject import Subject
from esquadro.rows.held import HeldRows, absorb

_ALL_BUT_NOTHING = 1e-6


class RowSet(NamedTuple):
    """m rows, each already times the root of its weight, but for the columns."""

    columns: Floats
    """p × n, of which `chosen` are these."""
    target: Floats
    ones: Floats
    chosen: Integers | None = None
    scale: Floats | None = None
    """Yet to be applied to the columns."""
    is_even: bool = False
    """Whether the ones are all 1."""

    def block(self, which: Integers | slice) -> Floats:
        """Some of the columns, as a new array."""
        block = self.columns[which]
        if self.chosen is not None:
            block = (
                block.take(self.chosen, axis=1)
                if block.flags.c_contiguous
                else block[:, self.chosen]
            )
        is_own = self.chosen is not None or not isinstance(which, slice)
        if self.scale is None:
            return block.astype(np.float64, copy=not is_own)
        scaled: Floats = block * self.scale
        return scaled


@dataclass(frozen=True, eq=False)
class Folds(ABC):
    subject: Subject
    tally: Tally
    is_centred: bool
    absorption: Absorption | None
    """Of the columns and then the target, which are less their effects."""
    shift: Floats
    """What was taken off each of those."""
    weights: Floats
    """Of each fold."""
    counts: Floats
    """The observations of each."""
    description: Message

    @abstractmethod
    def rows(self, chosen: Mask) -> RowSet:
        """Of some folds together."""

    @property
    @abstractmethod
    def noise(self) -> float:
        """The share of a column's length that rounding may leave of it when it is constant."""

    def learnt_from(self, chosen: Mask) -> "Folds":
        """With any absorbed effects estimated from those folds alone, where that can be done."""
        return self

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def width(self) -> int:
        return len(self.shift) - 1

    @property
    def df_absorbed(self) -> int:
        return self.absorption.dummies.rank if self.absorption else 0

    @cached_property
    def floors(self) -> Floats:
        """Under such a deviation, a column is constant within the absorbed groups."""
        if self.absorption is None:
            return np.zeros(self.width)
        floors: Floats = 1e-10 * np.abs(self.absorption.high[:, :-1]).max(axis=0)
        return floors

    def left_out(self, fold: int) -> RowSet:
        return self.rows(np.arange(len(self)) == fold)


@dataclass(frozen=True, eq=False)
class HeldFolds(Folds):
    held: HeldRows
    places: Integers
    """Each row's fold."""

    noise = 1e-14

    def learnt_from(self, chosen: Mask) -> Folds:
        """Centred on all the rows, one that is left out would be minus the sum of its mates."""
        held = self.held
        if chosen.all() or held.absorption is None or held.keys is None:
            return self
        # A group that has no row in those folds keeps its own mean.
        scale = np.where(chosen[self.places], 1.0, _ALL_BUT_NOTHING)
        scale *= 1.0 if held.scale is None else held.scale
        matrix = np.vstack([held.columns, held.target])
        absorb(self.subject.known.layout.design, matrix, held.keys, scale)
        return replace(self, held=held._replace(columns=matrix[:-1], target=matrix[-1]))

    def rows(self, chosen: Mask) -> RowSet:
        held = self.held
        own = slice(None) if chosen.all() else np.flatnonzero(chosen[self.places])
        scale = None if held.scale is None else held.scale[own]
        ones = np.ones(len(held.target[own])) if scale is None else scale
        return RowSet(
            held.columns,
            held.target[own] * ones,
            ones,
            None if isinstance(own, slice) else own,
            scale,
            scale is None,
        )


@dataclass(frozen=True, eq=False)
class SummedFolds(Folds):
    products: Floats
    """For each fold, the cross-products of the ones, the columns and the target."""

    noise = 3e-7

    def rows(self, chosen: Mask) -> RowSet:
        """A training set is the sum of its folds, and never the whole less the others."""
        return _root(self.products[chosen].sum(axis=0))

    def left_out(self, fold: int) -> RowSet:
        return self._roots[fold]

    @cached_property
    def _roots(self) -> Sequence[RowSet]:
        return list(map(_root, self.products))


def _root(products: Floats) -> RowSet:
    from scipy.linalg.lapack import dpstrf

    lengths = np.sqrt(products.diagonal())
    units = np.where(lengths > 0, lengths, 1.0)
    triangle, order, rank, _ = dpstrf(products / units / units[:, None], lower=True)
    root = np.empty((len(products), rank))
    root[order - 1] = np.tril(triangle)[:, :rank]
    root *= lengths[:, None]
    return RowSet(root[1:-1], root[-1], root[0])


def out_of_range() -> EsquadroError:
    return EsquadroError("The sums of these values are out of range. Change their units.")
