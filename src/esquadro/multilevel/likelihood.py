"""−2 times the log-likelihood, or the restricted one, with β and σ² profiled out.

θ has the lower triangles of Λ's blocks, and is free of bounds: a variance of 0 is then an ordinary
minimum. Each point takes the triangles along its own G's principal axes, the longest first, so that
none is degenerate. A *change* is a q × q matrix for each grouping, along which G moves.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from esquadro.arrays import Floats
from esquadro.multilevel.equations import Effects, Equations, Factorised, inner_products
from esquadro.multilevel.groupings import Products
from esquadro.multilevel.stacks import stacked_times

# Of a working Λ: below it the equations of several groupings lose their gradient to rounding.
_LEAST_ROOT = 3e-5

Changes = list[Floats]


class Likelihood:
    def __init__(
        self, products: Products, blocks: Sequence[Sequence[slice]], n: int, is_restricted: bool
    ) -> None:
        """`blocks` has the effects of each grouping that may be correlated."""
        self.equations = Equations(products)
        self.sums = [one.sums for one in products.groupings]
        self.blocks = blocks
        self.is_restricted = is_restricted
        self.df = n - (self.sums[0].shape[2] - 1) * is_restricted
        """What divides the residual sum of squares."""
        self.places = [
            (f, i, j)
            for f, own in enumerate(blocks)
            for block in own
            for i in range(block.start, block.stop)
            for j in range(block.start, i + 1)
        ]
        self.entries: Changes = [
            np.zeros((len(self.places), *(one.shape[1],) * 2)) for one in self.sums
        ]
        """For each grouping, k matrices: a 1 at the place of each of θ."""
        for k, (f, i, j) in enumerate(self.places):
            self.entries[f][k, i, j] = 1.0

    def at(self, roots: Sequence[Floats]) -> "Point":
        """Given any Λ for each grouping."""
        axes = [np.eye(len(root)) for root in roots]
        lengths = [np.abs(root.diagonal()) for root in roots]
        for root, blocks, own_axes, own_lengths in zip(
            roots, self.blocks, axes, lengths, strict=True
        ):
            for block in (block for block in blocks if block.stop - block.start > 1):
                own_axes[block, block], own_lengths[block], _ = np.linalg.svd(root[block, block])
        return Point(self, axes, lengths)


class Point:
    """The criterion at one G. It raises LinAlgError where rounding leaves no residual."""

    def __init__(self, likelihood: Likelihood, axes: list[Floats], lengths: list[Floats]) -> None:
        self.likelihood = likelihood
        self.axes = axes
        self.lengths = lengths
        """For each grouping, G's principal axes and the standard deviations along them."""
        self.roots = roots = [own * sizes for own, sizes in zip(axes, lengths, strict=True)]
        equations = likelihood.equations
        used = [
            root
            if f == equations.first or lengths[f].min() >= _LEAST_ROOT
            else axes[f] * np.maximum(lengths[f], _LEAST_ROOT)
            for f, root in enumerate(roots)
        ]
        self.factorised = Factorised(equations, used)
        self.predicted = self.factorised.predicted(likelihood.sums)
        gram = np.eye(likelihood.sums[0].shape[2]) - inner_products(likelihood.sums, self.predicted)
        self.triangle: Floats = np.asarray(np.linalg.cholesky(gram).T, np.float64)
        """The factor of W'V⁻¹W."""
        inverse = np.linalg.inv(self.triangle)
        self.rss = float(self.triangle[-1, -1]) ** 2
        self.to_residual: Floats = inverse[:, -1] * self.triangle[-1, -1]
        """The weights on W that give the residual from the fixed effects."""
        self.covariance: Floats = inverse[:-1, :-1] @ inverse[:-1, :-1].T
        """Φ, that of the fixed effects over σ²."""
        self.criterion: float = self.factorised.log_determinant + likelihood.df * math.log(self.rss)
        if likelihood.is_restricted:
            self.criterion += 2 * float(np.log(self.triangle.diagonal()[:-1]).sum())
        for f, (root, regular) in enumerate(zip(roots, used, strict=True)):
            if regular is not root:
                self.criterion += float(
                    (self.slopes[f] * (root @ root.T - regular @ regular.T)).sum()
                )

    @cached_property
    def residual_sums(self) -> Effects:
        """Z'V⁻¹W."""
        explained = self.likelihood.equations.gram_times(self.predicted)
        return [
            np.subtract(sums, own, out=own)
            for sums, own in zip(self.likelihood.sums, explained, strict=True)
        ]

    def along(self, changes: Changes) -> Floats:
        """k × (r + 1) × (r + 1): how fast W'V⁻¹W falls along each."""
        total: Floats = np.sum(
            [np.tensordot(own, grams, 2) for own, grams in zip(changes, self._grams, strict=True)],
            axis=0,
        )
        return total

    @cached_property
    def traces(self) -> list[Floats]:
        """For each grouping, the derivative by its G of the criterion's log determinants."""
        traces = self.factorised.traces()
        if not self.likelihood.is_restricted:
            return traces
        pairs = zip(traces, self._grams, strict=True)
        return [
            own - (grams[..., :-1, :-1] * self.covariance).sum(axis=(2, 3)) for own, grams in pairs
        ]

    @cached_property
    def slopes(self) -> list[Floats]:
        """The same of the whole criterion."""
        weights = self.to_residual
        factor = self.likelihood.df / self.rss
        return [
            own - factor * (grams @ weights @ weights)
            for own, grams in zip(self.traces, self._grams, strict=True)
        ]

    @cached_property
    def units(self) -> Changes:
        """How each Λ moves with each of θ."""
        return [
            own @ entries for own, entries in zip(self.axes, self.likelihood.entries, strict=True)
        ]

    @cached_property
    def changes(self) -> Changes:
        """Those of θ."""
        return self._changes_at(self.roots)

    def moved(self, step: Floats) -> list[Floats]:
        """Each Λ, after a step in θ."""
        pairs = zip(self.roots, self.units, strict=True)
        return [
            root + (step @ own.reshape(len(step), -1)).reshape(root.shape) for root, own in pairs
        ]

    def gradient_after(self, step: Floats) -> Floats:
        """By this point's θ."""
        roots = self.moved(step)
        return total_along(self._changes_at(roots), self.likelihood.at(roots).slopes)

    def _changes_at(self, roots: Sequence[Floats]) -> Changes:
        halves = (own @ root.T for own, root in zip(self.units, roots, strict=True))
        return [half + half.mT for half in halves]

    @cached_property
    def gradient(self) -> Floats:
        return total_along(self.changes, self.slopes)

    def average_information(self) -> Floats:
        """In place of the Hessian: it takes no more than one solve."""
        weights = self.to_residual
        residuals = [stacked_times(own, weights[:, None]) for own in self.residual_sums]
        effects = [
            stacked_times(
                own[:, None, :, 0], changes.transpose(1, 2, 0).reshape(own.shape[1], -1)
            ).reshape(*own.shape[:2], -1)
            for own, changes in zip(residuals, self.changes, strict=True)
        ]
        with_w = self.along(self.changes) @ weights
        with_residual = with_w @ weights
        information = (
            self.factorised.information(effects)
            - with_w[:, :-1] @ self.covariance @ with_w[:, :-1].T
        )
        information -= np.outer(with_residual, with_residual) / self.rss
        # G is the square of Λ, which bends the criterion too.
        pairs = zip(self.units, self.slopes, strict=True)
        bending = sum(
            2 * np.einsum("kab,lab->kl", units, slopes @ units) for units, slopes in pairs
        )
        hessian: Floats = self.likelihood.df / self.rss * information + bending
        return hessian

    @cached_property
    def _grams(self) -> list[Floats]:
        """q × q × (r + 1) × (r + 1) for each grouping: the products of `residual_sums`."""
        found = []
        for own in self.residual_sums:
            levels, q, width = own.shape
            flat = own.reshape(levels, -1)
            found.append((flat.T @ flat).reshape(q, width, q, width).swapaxes(1, 2))
        return found


def total_along(changes: Changes, matrices: Sequence[Floats]) -> Floats:
    """For each change, its inner product with the groupings' matrices."""
    pairs = zip(changes, matrices, strict=True)
    total: Floats = np.sum(
        [own.reshape(len(own), -1) @ matrix.ravel() for own, matrix in pairs], axis=0
    )
    return total
