"""The normal equations of the dummies, D'WD α = s.

The factor with the most levels has a diagonal block, and is eliminated. What is left for the
other levels is the Schur complement, which conjugate gradients solve.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from esquadro import limits
from esquadro.absorption.crossing import Crossing
from esquadro.arrays import Floats, Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.parallel import ordered_map, thread_count

_TOLERANCE = 1e-14
_TRIAL_STEPS = 12
_MOST_STEPS = 20_000
_MOST_RANKED_LEVELS = 2500
_MOST_FACTOR_FLOPS = 3e11
_MOST_SCHUR_PRODUCTS = 5e8
_THREADED_MEETINGS = 100_000
_GATHERED_AT_ONCE = 1 << 21


class Average(NamedTuple):
    """Of the absorbed effects."""

    shares: Floats
    """Of each level."""
    leverage: float
    is_even: bool


class Dummies:
    """Levels are numbered through all the factors, those of the largest first."""

    def __init__(self, crossing: Crossing) -> None:
        self.crossing = crossing
        sizes = np.array(crossing.sizes)
        self._order = np.argsort(-sizes, kind="stable")
        self.starts = np.empty_like(sizes)
        self.starts[self._order] = np.cumsum(sizes[self._order]) - sizes[self._order]
        self.size = int(sizes.sum())
        self.first = int(sizes.max())
        self.meetings: Integers = crossing.meetings + self.starts[:, None]
        self.level_weights = self.sums(self.meetings, crossing.weights)
        self._is_factorised = False

    def sums(self, levels: Integers, values: Floats) -> Floats:
        """D'·values, for rows that have these levels."""
        total: Floats = np.sum([np.bincount(own, values, self.size) for own in levels], axis=0)
        return total

    @cached_property
    def rank(self) -> int:
        """Unless `rank_is_exact`, it may be too high, which makes tests conservative."""
        return self.size - int(np.count_nonzero(self._redundant))

    @property
    def rank_is_exact(self) -> bool:
        return len(self.starts) < 3 or self.size - self.first <= _MOST_RANKED_LEVELS

    @property
    def has_leverages(self) -> bool:
        return self.size - self.first <= limits.LEVERAGE_LEVELS and self.rank_is_exact

    def solve(self, sums: Floats, lengths: Floats) -> Floats:
        """Effects for each column of sums, given about the length of the column summed."""
        first = self.first
        level_weights = self.level_weights[:, None]
        if first == self.size:
            return sums / level_weights
        units = np.maximum(np.abs(sums / np.sqrt(level_weights)).max(axis=0), lengths)
        units = np.where(units > 0, units, 1.0)
        sums = sums / units
        right = sums[first:] - self._shares.T @ sums[:first]
        rest = self._iterated(right, _TRIAL_STEPS)
        if rest is None and not self._is_factorised:
            self._factorise()
        if rest is None and (rest := self._iterated(right, _MOST_STEPS)) is None:
            raise EsquadroError(
                "The absorbed factors are so weakly connected that their effects did not converge "
                "in {steps:,} steps. Absorb fewer, or join their rare levels.",
                steps=_MOST_STEPS,
            )
        return np.vstack([sums[:first] / level_weights[:first] - self._shares @ rest, rest]) * units

    def leverages(self, levels: Integers) -> Floats:
        """d'(D'WD)⁻d for each row's dummies d."""
        own, *others = levels[self._order]
        total: Floats = 1 / self.level_weights[own]
        if others:
            inverse = self._inverse
            others = [other - self.first for other in others]
            total = total + self._mean_of_mean[own]
            for one in others:
                total += sum(inverse[one, other] for other in others) - 2 * self._mean(own, one)
        return total

    @cached_property
    def average(self) -> Average:
        """With each factor's levels alike; or, where the rows cannot tell that, by their rows."""
        sizes = np.array(self.crossing.sizes)[self._order]
        even = np.repeat(1 / sizes, sizes)
        if self.first == self.size or np.abs(self._null_probes @ even).max() < 1e-9:
            solved = self.solve(even[:, None], np.zeros(1))[:, 0]
            return Average(even, float(even @ solved), is_even=True)
        total = float(self.crossing.weights.sum())
        return Average(self.level_weights / total, 1 / total, is_even=False)

    def connected(self, levels: Integers) -> Mask:
        """Whether each row's levels are linked by the fitted rows, so that their sum is known."""
        mask = np.ones(levels.shape[1], bool)
        if self.first < self.size and self.rank_is_exact:
            for vector in self._null_probes:
                mask &= np.abs(vector[levels].sum(axis=0)) < 1e-6
        else:
            for a, b in combinations(range(len(levels)), 2):
                labels = self._components(a, b)
                mask &= labels[levels[a]] == labels[levels[b]]
        return mask

    @cached_property
    def _null_probes(self) -> Floats:
        """Two arbitrary sets of effects that add up to zero on every fitted row."""
        probes = np.random.default_rng(0).normal(size=(2, self.size))
        weighted = probes[:, self.meetings].sum(axis=1) * self.crossing.weights
        sums = np.array([self.sums(self.meetings, values) for values in weighted])
        return probes - self.solve(sums.T, np.zeros(2)).T

    def _table(self, rows: Integers, columns: Integers, height: int) -> Any:
        from scipy.sparse import csr_array

        weights = np.tile(self.crossing.weights, len(rows))
        places = (rows.ravel().astype(np.int32), (columns.ravel() - self.first).astype(np.int32))
        return csr_array((weights, places), shape=(height, self.size - self.first))

    @cached_property
    def _across(self) -> Any:
        """The weight on which each eliminated level meets each other one."""
        own = self.meetings[self._order[0]]
        others = self.meetings[self._order[1:]]
        return self._table(np.tile(own, (len(others), 1)), others, self.first)

    @cached_property
    def _shares(self) -> Any:
        shares = self._across.copy()
        shares.data /= np.repeat(self.level_weights[: self.first], np.diff(shares.indptr))
        return shares

    @cached_property
    def _among(self) -> Any:
        """The block of D'WD for the other levels."""
        from scipy.sparse import diags_array

        block = diags_array(self.level_weights[self.first :]).tocsr()
        for a, b in combinations(self._order[1:], 2):
            rows = self.meetings[[a]] - self.first
            table = self._table(rows, self.meetings[[b]], self.size - self.first)
            block = block + table + table.T
        return block

    @cached_property
    def _schur(self) -> Any:
        """Scaled as if the levels each had a weight of 1."""
        scale = self.level_weights[self.first :] ** -0.5
        return ((self._among - self._across.T @ self._shares) * scale * scale[:, None]).tocsr()

    def _components(self, a: int, b: int) -> Integers:
        """A label for each set of levels that rows link, taking two factors alone."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        if len(self.starts) == 2:
            table = self._across
            rows = np.append(table.indptr, np.full(self.size - self.first, table.nnz, np.int32))
            graph = csr_array((table.data, table.indices + self.first, rows), (self.size,) * 2)
        else:
            places = (self.meetings[a].astype(np.int32), self.meetings[b].astype(np.int32))
            graph = csr_array((self.crossing.weights, places), (self.size,) * 2)
        return np.asarray(connected_components(graph, directed=False)[1], np.int64)

    def _linked(self, factor: int, other: int) -> Integers:
        """A label for each of a factor's levels, shared by those that the other factor links."""
        start = self.starts[factor]
        return self._components(other, factor)[start : start + self.crossing.sizes[factor]]

    @cached_property
    def _sets(self) -> Integers:
        """For each level that is left, a set whose effects can all move by a constant."""
        labels = [self._linked(one, self._order[0]) + one * self.size for one in self._order[1:]]
        return np.unique(np.concatenate(labels), return_inverse=True)[1]

    @cached_property
    def _redundant(self) -> Mask:
        """The levels that are left whose dummies the others determine."""
        mask = np.zeros(self.size - self.first, bool)
        if len(self.starts) > 2 and self.rank_is_exact:
            from scipy.linalg import lapack

            matrix = self._schur.toarray()
            _, pivots, rank, _ = lapack.dpstrf(matrix, tol=1e-10)
            mask[pivots[rank * (matrix.max() > 1e-10) :] - 1] = True
        elif len(self.starts) == 2:
            mask[np.unique(self._sets, return_index=True)[1]] = True
        else:
            for count, factor in enumerate(self._order[1:], start=1):
                linked = (self._linked(factor, other) for other in self._order[:count])
                firsts = max((np.unique(own, return_index=True)[1] for own in linked), key=len)
                mask[firsts + self.starts[factor] - self.first] = True
        return mask

    @cached_property
    def _precondition(self) -> Callable[[Floats], Floats]:
        level_weights = self.level_weights[self.first :]
        taken = np.bincount(
            self._across.indices, self._across.data * self._shares.data, len(level_weights)
        )
        diagonal = np.where(
            level_weights - taken > 1e-12 * level_weights, level_weights - taken, level_weights
        )[:, None]
        return lambda residual: residual / diagonal

    def _factorise(self) -> None:
        """Weak links slow the iteration, but also keep a factorisation sparse."""
        from scipy.sparse import eye_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        self._is_factorised = True
        if np.square(np.diff(self._across.indptr), dtype=np.float64).sum() > _MOST_SCHUR_PRODUCTS:
            return
        kept = np.flatnonzero(~self._redundant)
        matrix: Any = (self._schur[kept][:, kept] + 1e-13 * eye_array(len(kept))).tocsr()
        order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
        banded = matrix[order][:, order]
        widths = np.arange(len(kept)) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])
        cycles = max(self._across.nnz - self.size, 0) if len(self.starts) == 2 else np.inf
        if min(np.square(widths, dtype=np.float64).sum(), cycles**3 / 3) > _MOST_FACTOR_FLOPS:
            return
        factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        scale = self.level_weights[self.first :][kept, None] ** -0.5

        def precondition(residual: Floats) -> Floats:
            step = np.zeros_like(residual)
            step[kept] = factors.solve(residual[kept] * scale) * scale
            return step

        self._precondition = precondition

    def __getstate__(self) -> dict[str, Any]:
        """A factorisation cannot be sent to a worker, which has no use for it."""
        return {key: value for key, value in vars(self).items() if key != "_precondition"}

    def _iterated(self, right: Floats, steps: int) -> Floats | None:
        threaded = self._across.nnz > _THREADED_MEETINGS and not self._is_factorised
        threads = thread_count() if threaded else 1
        _ = self._sets, self._among, self._precondition  # Once, and not in each thread.
        parts = map(np.ascontiguousarray, np.array_split(right, min(threads, len(right.T)), axis=1))
        found = list(ordered_map(lambda part: self._descend(part, steps), parts, threads))
        converged = [part for part in found if part is not None]
        return np.hstack(converged) if len(converged) == len(found) else None

    def _descend(self, residual: Floats, steps: int) -> Floats | None:
        """Preconditioned conjugate gradients, on every column at once."""
        from scipy.sparse import csr_array

        level_weights = self.level_weights[self.first :, None]
        sets = self._sets
        members: Any = csr_array((np.ones(len(sets)), (sets, np.arange(len(sets)))))
        shares = level_weights / (members @ level_weights)[sets]
        solution = np.zeros_like(residual)
        direction = np.zeros_like(residual)
        previous = np.ones(residual.shape[1])
        for _ in range(steps + 1):
            # Rounding adds what no effects could explain, and the iteration would chase it.
            residual = residual - shares * (members @ residual)[sets]
            active = (np.square(residual) / level_weights).sum(axis=0) > _TOLERANCE**2
            if not active.any():
                return solution if np.isfinite(residual).all() else None
            step = self._precondition(residual) * active
            fit = np.einsum("ij,ij->j", residual, step)
            direction = step + direction * (fit / previous)
            image = self._among @ direction - self._across.T @ (self._shares @ direction)
            length = fit / np.where(active, np.einsum("ij,ij->j", direction, image), 1.0)
            solution += length * direction
            residual = residual - length * image
            previous = np.where(active, fit, 1.0)
        return None

    @cached_property
    def _inverse(self) -> Floats:
        """Of the Schur complement, with zeros for the redundant levels."""
        from scipy.linalg import inv

        if not self.has_leverages:
            raise no_leverages()
        matrix = self._schur.toarray()
        gone = self._redundant
        matrix[gone] = 0.0
        matrix[:, gone] = 0.0
        matrix[gone, gone] = 1.0
        inverse = np.asarray(inv(matrix, overwrite_a=True, check_finite=False), np.float64)
        scale = self.level_weights[self.first :] ** -0.5 * ~gone
        inverse *= scale
        inverse *= scale[:, None]
        return np.ascontiguousarray(inverse)

    def _mean(self, own: Integers, others: Integers) -> Floats:
        """Of the inverse's row for each of `others`, over the levels that each of `own` meets."""
        means = np.empty(len(own))
        order = np.argsort(own, kind="stable")
        length = max(_GATHERED_AT_ONCE // len(self._inverse), 1)
        present, starts = np.unique(own[order], return_index=True)
        ends = [*starts[length::length], len(own)]
        for top, start, end in zip(range(0, len(present), length), [0, *ends], ends, strict=False):
            chosen = present[top : top + length]
            rows = order[start:end]
            table = self._shares[chosen] @ self._inverse
            means[rows] = table[np.searchsorted(chosen, own[rows]), others[rows]]
        return means

    @cached_property
    def _mean_of_mean(self) -> Floats:
        shares = self._shares
        own = np.repeat(np.arange(self.first), np.diff(shares.indptr))
        return np.bincount(own, shares.data * self._mean(own, shares.indices)).astype(np.float64)


def no_leverages() -> EsquadroError:
    return EsquadroError(
        "This needs each row's leverage, which takes at most {most:,} absorbed levels "
        "besides those of the largest factor ({ranked:,} with three factors or more). "
        "Absorb fewer; {option.cov:hc1} and clusters need no leverage.",
        most=limits.LEVERAGE_LEVELS,
        ranked=_MOST_RANKED_LEVELS,
    )
