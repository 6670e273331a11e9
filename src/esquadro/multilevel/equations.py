"""Henderson's equations for given Λ. The largest grouping's block is diagonal, and goes first.

`Effects` have an array for each grouping, N × q × k, for k vectors at once.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.multilevel.crossed import Crossed
from esquadro.multilevel.groupings import Products
from esquadro.multilevel.stacks import inverted, stacked_times

Effects = list[Floats]


class Equations:
    def __init__(self, products: Products) -> None:
        self.groupings = products.groupings
        sizes = [one.grams[:, 0].size for one in self.groupings]
        self.first = sizes.index(max(sizes))
        self.crossed = Crossed(products, self.first) if len(sizes) > 1 else None

    def gram_times(self, effects: Effects) -> Effects:
        """Z'Z times them."""
        own = effects[self.first]
        top = stacked_times(self.groupings[self.first].grams, own)
        if (crossed := self.crossed) is None:
            return [top]
        rest = _joined(effects[f] for f in crossed.others)
        top += (crossed.across @ rest).reshape(top.shape)
        return self.together(top, crossed.across.T @ _joined([own]) + crossed.within @ rest)

    def together(self, top: Floats, rest: Floats) -> Effects:
        assert self.crossed is not None
        parts = {self.first: top, **self.crossed.split(rest)}
        return [parts[f] for f in range(len(parts))]


class Factorised:
    def __init__(self, equations: Equations, roots: Sequence[Floats]) -> None:
        """`roots` has each grouping's Λ. Where there are several, none may be singular."""
        self._equations = equations
        self.roots = roots
        root = roots[equations.first]
        self._grams = grams = equations.groupings[equations.first].grams
        inner, self.log_determinant = inverted(np.eye(len(root)) + _sandwiched(root.T, grams))
        self._shrinkage = _sandwiched(root, inner)
        if crossed := equations.crossed:
            self._inverse = crossed.factorised(dict(enumerate(roots)), self._shrinkage)
            self.log_determinant += self._inverse.log_determinant

    def predicted(self, sums: Effects) -> Effects:
        """GZ'V⁻¹w, from Z'w."""
        equations = self._equations
        top = stacked_times(self._shrinkage, sums[equations.first])
        if (crossed := equations.crossed) is None:
            return [top]
        left = _joined(sums[f] for f in crossed.others) - crossed.across.T @ _joined([top])
        scaled = _joined(
            stacked_times(self.roots[f].T, own) for f, own in crossed.split(left).items()
        )
        solved = crossed.split(crossed.solved(self._inverse, scaled))
        rest = _joined(stacked_times(self.roots[f], own) for f, own in solved.items())
        top -= stacked_times(self._shrinkage, (crossed.across @ rest).reshape(top.shape))
        return equations.together(top, rest)

    def information(self, effects: Effects) -> Floats:
        """k × k: a'Z'V⁻¹Za."""
        sums = self._equations.gram_times(effects)
        return inner_products(sums, effects) - inner_products(sums, self.predicted(sums))

    def traces(self) -> list[Floats]:
        """q × q for each grouping: the sum over its levels of their blocks of Z'V⁻¹Z."""
        equations = self._equations
        kept = np.eye(self._grams.shape[1]) - stacked_times(self._grams, self._shrinkage)
        top = stacked_times(kept, self._grams)
        traces = {}
        if crossed := equations.crossed:
            top -= stacked_times(stacked_times(kept, self._reach), kept.mT)
            for f in crossed.others:
                blocks = crossed.diagonal(self._inverse, f)
                learnt = (np.eye(blocks.shape[1]) - blocks).sum(axis=0)
                inverse = np.linalg.inv(self.roots[f])
                traces[f] = inverse.T @ learnt @ inverse
        traces[equations.first] = top.sum(axis=0)
        return [traces[f] for f in range(len(traces))]

    def conditional_covariances(self) -> list[Floats]:
        """N × q × q for each grouping, over σ²: those of a level's effects, were β known."""
        equations = self._equations
        found = {equations.first: self._shrinkage}
        if crossed := equations.crossed:
            more = stacked_times(stacked_times(self._shrinkage, self._reach), self._shrinkage)
            found[equations.first] = self._shrinkage + more
            for f in crossed.others:
                found[f] = _sandwiched(self.roots[f], crossed.diagonal(self._inverse, f))
        return [found[f] for f in range(len(found))]

    def cross_variances(self, levels: Sequence[Integers], columns: Sequence[Floats]) -> Floats:
        """For rows of Z: twice the conditional covariances between their groupings' parts."""
        first = self._equations.first
        crossed = self._equations.crossed
        assert crossed is not None
        shrunk = np.einsum("iab,ib->ia", self._shrinkage[levels[first]], columns[first])
        total = np.zeros(len(shrunk))
        for f in crossed.others:
            scaled = columns[f] @ self.roots[f]
            with_first = crossed.with_first(self._inverse, levels[first], f, levels[f])
            total -= np.einsum("ia,iab,ib->i", shrunk, with_first, scaled)
            for g in (g for g in crossed.others if g > f):
                between = crossed.between(self._inverse, f, g, np.array([levels[f], levels[g]]))
                total += np.einsum("ia,iab,ib->i", scaled, between, columns[g] @ self.roots[g])
        return 2 * total

    @cached_property
    def _reach(self) -> Floats:
        assert self._equations.crossed is not None
        return self._equations.crossed.reach(self._inverse)


def inner_products(one: Effects, other: Effects) -> Floats:
    products: Floats = np.sum(
        [_joined([a]).T @ _joined([b]) for a, b in zip(one, other, strict=True)], axis=0
    )
    return products


def _sandwiched(outer: Floats, matrices: Floats) -> Floats:
    """outer · each · outer', for symmetric ones."""
    return stacked_times(stacked_times(matrices, outer.T).mT, outer.T)


def _joined(parts: Iterable[Floats]) -> Floats:
    """With a row for each effect."""
    flat = [part.reshape(-1, part.shape[2]) for part in parts]
    return np.vstack(flat) if flat[1:] else flat[0]
