"""What the fit says of one grouping: its variances, and each level's predicted effects (BLUP)."""

from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.formula.evaluate import Rows
from esquadro.moments.keys import key_frame, places_in
from esquadro.multilevel.groupings import Coding
from esquadro.multilevel.likelihood import Point
from esquadro.multilevel.stacks import stacked_times
from esquadro.multilevel.uncertainty import Spread

# As the search has it, in working effects.
_NO_VARIANCE = 1e-9


class GroupEffects(NamedTuple):
    """In working effects, and the working units of the response. Variances are over σ²."""

    coding: Coding
    keys: pl.DataFrame
    weights: Floats
    gram: Floats
    """q × q: Z'Z, summed over the levels."""
    covariance: Floats
    """q × q: G."""
    spreads: Floats
    """k × q × q: its changes along independent directions, with that of σ² in them."""
    effects: Floats
    """N × q."""
    conditional: Floats
    """N × q × q: their errors' covariance, were the fixed effects known."""
    sensitivities: Floats
    """N × q × r: how they fall as the fixed effects rise."""

    def scaled_covariance(self) -> tuple[Floats, Floats]:
        """Of the user's effects, each times its slope's scale; and its spreads."""
        back = self.coding.to_scaled
        return back @ self.covariance @ back.T, back @ self.spreads @ back.T

    def ranks(self) -> list[int]:
        """Of each term's covariance."""
        blocks = (self.covariance[block, block] for block in self.coding.blocks)
        spectra = map(np.linalg.eigvalsh, blocks)
        return [int((own > max(_NO_VARIANCE, 1e-13 * own[-1])).sum()) for own in spectra]

    def part_of(self, rows: Rows, are_named: bool) -> "RandomPart":
        """A group that the fit never saw has no predicted effect, and the whole variance."""
        columns = self.coding.loadings.T @ self.coding.factoring.raw_columns(rows)
        places = np.full(rows.size, -1)
        if are_named and rows.size:
            places = places_in(self.keys, key_frame(rows, self.coding.factoring.group))
        return RandomPart(self, columns.T, places)


class RandomPart(NamedTuple):
    """Of some rows."""

    source: GroupEffects
    columns: Floats
    """A row for each, of its working columns."""
    places: Integers
    """Of each one's level, or −1."""

    def cut(self, part: slice) -> "RandomPart":
        return RandomPart(self.source, self.columns[part], self.places[part])

    def values(self) -> Floats:
        values: Floats = np.vecdot(self.columns, self.source.effects[self.places]) * (
            self.places >= 0
        )
        return values

    def variances(self) -> Floats:
        """Over σ², were the fixed effects known."""
        is_known = (self.places >= 0)[:, None, None]
        own = np.where(is_known, self.source.conditional[self.places], self.source.covariance)
        variances: Floats = np.einsum("ia,iab,ib->i", self.columns, own, self.columns)
        return variances

    def sensitivities(self) -> Floats:
        own = self.source.sensitivities[self.places]
        each: Floats = np.einsum("ia,iar->ir", self.columns * (self.places >= 0)[:, None], own)
        return each


def group_effects(point: Point, spread: Spread, residual_norm: float) -> list[GroupEffects]:
    """`residual_norm` is that of least squares, which W's last column was divided by."""
    found = []
    conditionals = point.factorised.conditional_covariances()
    for f, grouping in enumerate(point.likelihood.equations.groupings):
        root = point.roots[f]
        covariance = root @ root.T
        # The equations keep a singular Λ just off its boundary.
        is_absent = not root.any()
        predicted = point.predicted[f] * 0 if is_absent else point.predicted[f]
        found.append(
            GroupEffects(
                coding=grouping.coding,
                keys=grouping.keys,
                weights=grouping.weights,
                gram=grouping.grams.sum(axis=0),
                covariance=covariance,
                spreads=spread.of(covariance, point.changes[f]),
                effects=stacked_times(predicted, point.to_residual[:, None])[..., 0]
                * residual_norm,
                conditional=conditionals[f] * 0 if is_absent else conditionals[f],
                sensitivities=predicted[..., :-1],
            )
        )
    return found
