"""Z in working columns, whose effects are uncorrelated and of one size in a typical group."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.design import RandomTerm
from esquadro.message import quoted
from esquadro.moments.fast import FastMoments
from esquadro.multilevel.stacks import stacked_times
from esquadro.multilevel.sums import Factoring, Meetings, RandomSums
from esquadro.rows.projector import Projector
from esquadro.solving.projection import Projection

# Of a slope's sum of squares.
_NO_VARIATION = 1e-12


class Coding(NamedTuple):
    """How a grouping's working effects relate to the user's."""

    factoring: Factoring
    loadings: Floats
    """From the raw columns to the working ones."""
    to_scaled: Floats
    """q × q: from working effects to the user's, each but for its slope's scale."""

    @property
    def blocks(self) -> list[slice]:
        """The effects of each term."""
        return slices_of([len(term.labels) for term in self.factoring.terms])

    @property
    def labels(self) -> list[str]:
        return [label for term in self.factoring.terms for label in term.labels]

    @property
    def scales(self) -> Floats:
        """Of each effect."""
        slopes = iter(self.factoring.scales)
        terms = self.factoring.terms
        return np.array(
            [
                1.0 if term.has_intercept and not j else next(slopes)
                for term in terms
                for j in range(len(term.labels))
            ]
        )


class Grouping(NamedTuple):
    coding: Coding
    keys: pl.DataFrame
    weights: Floats
    """Of each level: its rows, if the model has none."""
    grams: Floats
    """N × q × q: Z'Z."""
    sums: Floats
    """N × q × (r + 1): Z'W."""


class Products(NamedTuple):
    """All that the likelihood needs of the rows."""

    groupings: list[Grouping]
    meetings: dict[tuple[int, int], Meetings]

    def combined(self, weights: Sequence[Floats]) -> "Products":
        """With these combinations of each grouping's columns. The codings no longer hold."""
        kept = [f for f, own in enumerate(weights) if own.size]
        groupings = [
            one._replace(grams=_between(own, one.grams, own), sums=stacked_times(own.T, one.sums))
            for one, own in zip(self.groupings, weights, strict=True)
            if own.size
        ]
        meetings = {
            (kept.index(f), kept.index(g)): Meetings(levels, _between(weights[f], own, weights[g]))
            for (f, g), (levels, own) in self.meetings.items()
            if f in kept and g in kept
        }
        return Products(groupings, meetings)


def slices_of(sizes: Sequence[int]) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return list(map(slice, [0, *ends], ends))


def products_of(found: RandomSums, factorings: Sequence[Factoring], plain: Projection) -> Products:
    groupings = []
    for factoring, (keys, grams, sums) in zip(factorings, found.groupings, strict=True):
        _require_levels(factoring, keys.height, plain.tally.n)
        coding = _coding(factoring, grams.mean(axis=0))
        loadings = coding.loadings
        sums = stacked_times(loadings.T, _in_basis(sums, found.moments, plain))
        grouping = Grouping(coding, keys, grams[:, 0, 0], _between(loadings, grams, loadings), sums)
        _require_not_fixed(grouping)
        groupings.append(grouping)
    meetings = {}
    for (f, g), (levels, products) in found.meetings.items():
        _require_distinct(groupings[f], groupings[g], len(products))
        products = _between(groupings[f].coding.loadings, products, groupings[g].coding.loadings)
        meetings[f, g] = Meetings(levels, products)
    return Products(groupings, meetings)


def _between(left: Floats, matrices: Floats, right: Floats) -> Floats:
    return stacked_times(stacked_times(left.T, matrices), right)


def _coding(factoring: Factoring, gram: Floats) -> Coding:
    """A term with an intercept is the same about any origin. One without must have its own back."""
    loadings = []
    to_scaled = []
    first = 1
    offsets = factoring.origins / factoring.scales
    for term in factoring.terms:
        own = np.arange(first, first + len(term.slopes))
        first += len(own)
        base = np.eye(len(gram))[:, [0, *own] if term.has_intercept else own]
        back = np.eye(len(term.labels))
        if term.has_intercept:
            back[0, 1:] = -offsets[own - 1]
        else:
            base[0] = offsets[own - 1]
        whitening = _whitening(base.T @ gram @ base, term)
        loadings.append(base @ whitening)
        to_scaled.append(back @ whitening)
    coding = Coding(factoring, np.hstack(loadings), np.zeros((0, 0)))
    whole = np.zeros((len(coding.labels),) * 2)
    for block, own_block in zip(coding.blocks, to_scaled, strict=True):
        whole[block, block] = own_block
    return coding._replace(to_scaled=whole)


def _whitening(gram: Floats, term: RandomTerm) -> Floats:
    with suppress(np.linalg.LinAlgError):
        root = np.linalg.cholesky(gram)
        if (np.square(root.diagonal()) > _NO_VARIATION * gram.diagonal()).all():
            return np.asarray(np.linalg.inv(root).T, np.float64)
    raise EsquadroError(
        "In {text}, a slope is constant, or a combination of the others. Leave it out.",
        text=quoted(term.text),
    )


def _in_basis(sums: Floats, moments: FastMoments, plain: Projection) -> Floats:
    """From sums of the moments' shifted columns to those of W."""
    flat = sums.reshape(-1, sums.shape[2])
    positions = replace(plain.layout, cells=moments.cells).positions
    projected = Projector(plain).of_sums(flat.T, moments.shift, positions)
    projected[-1] /= plain.residual_norm
    # One effect a level is multiplied by broadcasting, which wants the levels innermost.
    by_level = projected.T if sums.shape[1] == 1 else np.ascontiguousarray(projected.T)
    return by_level.reshape(*sums.shape[:2], -1)


def _require_levels(factoring: Factoring, levels: int, n: int) -> None:
    name = quoted(factoring.label)
    if levels < 2:
        raise EsquadroError(
            "{name} has one level in the rows used, and a variance needs several. Leave its "
            "random term out.",
            name=name,
        )
    if levels >= n:
        raise EsquadroError(
            "{name} has a level for every row, so its effects are the residuals. Leave its random "
            "term out.",
            name=name,
        )
    for term in factoring.terms:
        if levels * len(term.labels) >= n:
            raise EsquadroError(
                "{text} has {effects:,} effects for {n:,} rows, so they cannot be told from the "
                "residuals. Leave out a slope.",
                text=quoted(term.text),
                effects=levels * len(term.labels),
                n=n,
            )


def _require_not_fixed(grouping: Grouping) -> None:
    """Working columns have a mean square of 1 a level, and the fixed terms must leave some."""
    levels, _, width = grouping.sums.shape
    for term, block in zip(grouping.coding.factoring.terms, grouping.coding.blocks, strict=True):
        if (
            width > levels
            and (
                np.square(grouping.sums[:, block, :-1]).sum(axis=(0, 2)) > levels * (1 - 1e-8)
            ).any()
        ):
            raise EsquadroError(
                "{name} is both fixed and random: the fixed terms already tell its levels apart, "
                "and leave {text} no variance. Take it out of the one or the other.",
                name=quoted(term.group_label),
                text=quoted(term.text),
            )


def _require_distinct(one: Grouping, other: Grouping, meetings: int) -> None:
    is_same = meetings == one.keys.height == other.keys.height
    if is_same and set(one.coding.labels) & set(other.coding.labels):
        raise EsquadroError(
            "{one} and {other} make the same groups, so their variances cannot be told apart. Keep "
            "one.",
            one=quoted(one.coding.factoring.label),
            other=quoted(other.coding.factoring.label),
        )
