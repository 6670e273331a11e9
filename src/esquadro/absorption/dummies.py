"""The normal equations of the dummies, D'WD α = s.

The factor with the most levels has a diagonal block, and is eliminated. What is left for the
other levels is the Schur complement, which conjugate gradients solve.
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from esquadro import limits
from esquadro.absorption.crossing import Crossing
from esquadro.absorption.linking import linked_sets
from esquadro.absorption.schur import Schur, schur_of
from esquadro.arrays import Floats, Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.moments.keys import Register

_TOLERANCE = 1e-14
_TRIAL_STEPS = 400
_STEPS_TO_JUDGE = 12
_MOST_STEPS = 20_000
_MOST_RANKED_LEVELS = 2500
_MOST_FACTOR_FLOPS = 3e11
_MOST_SCHUR_PRODUCTS = 5e8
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
        self.order = np.argsort(-sizes, kind="stable")
        self.starts = np.empty_like(sizes)
        self.starts[self.order] = np.cumsum(sizes[self.order]) - sizes[self.order]
        self.size = int(sizes.sum())
        self.first = int(sizes.max())
        self.meetings: Integers = crossing.meetings + self.starts[:, None]
        weights = (np.bincount(crossing.meetings[j], crossing.weights) for j in self.order)
        self.level_weights: Floats = np.concatenate(list(weights), dtype=np.float64)
        self._is_factorised = False
        self._links: dict[tuple[int, int], tuple[Integers, Integers]] = {}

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
        scaled = np.ascontiguousarray(sums.T) / np.sqrt(self.level_weights)
        units = np.maximum(np.abs(scaled, out=scaled).max(axis=1), lengths)
        units = np.where(units > 0, units, 1.0)
        right = (sums[first:] - self._schur.carried(sums[:first])) / units
        rest = None if self._is_factorised else self._descend(right, _TRIAL_STEPS, is_trial=True)
        if rest is None and not self._is_factorised:
            self._factorise()
        if rest is None and (rest := self._descend(right, _MOST_STEPS)) is None:
            raise EsquadroError(
                "The absorbed factors are so weakly connected that their effects did not converge "
                "in {steps:,} steps. Absorb fewer, or join their rare levels.",
                steps=_MOST_STEPS,
            )
        effects = sums / level_weights
        effects[first:] = rest * units
        effects[:first] -= self._schur.averaged(effects[first:])
        return effects

    def leverages(self, levels: Integers) -> Floats:
        """d'(D'WD)⁻d for each row's dummies d."""
        own, *others = levels[self.order]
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
        sizes = np.array(self.crossing.sizes)[self.order]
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
            for a, b in combinations(self.order, 2):
                of_smaller, of_larger = self._components(a, b)
                mask &= (
                    of_larger[levels[a] - self.starts[a]] == of_smaller[levels[b] - self.starts[b]]
                )
        return mask

    @cached_property
    def _null_probes(self) -> Floats:
        """Two arbitrary sets of effects that add up to zero on every fitted row."""
        probes = np.random.default_rng(0).normal(size=(2, self.size))
        weighted = probes[:, self.meetings].sum(axis=1) * self.crossing.weights
        sums = np.array([self.sums(self.meetings, values) for values in weighted])
        return probes - self.solve(sums.T, np.zeros(2)).T

    @cached_property
    def registers(self) -> list[Register]:
        return list(map(Register, self.crossing.keys))

    @cached_property
    def _schur(self) -> Schur:
        is_ordered = (np.diff(self.order) > 0).all()
        meetings = self.meetings if is_ordered else self.meetings[self.order]
        return schur_of(meetings, self.crossing.weights, self.level_weights, self.first)

    def _components(self, larger: int, smaller: int) -> tuple[Integers, Integers]:
        """For the smaller's levels and then the larger's, a label shared by those linked."""
        if (larger, smaller) not in self._links:
            meetings = self.crossing.meetings
            size = self.crossing.sizes[smaller]
            self._links[larger, smaller] = linked_sets(meetings[larger], meetings[smaller], size)
        return self._links[larger, smaller]

    @cached_property
    def _sets(self) -> Integers:
        """For each level that is left, a set whose effects can all move by a constant."""
        largest, *others = self.order
        labels = [self._components(largest, one)[0] + one * self.size for one in others]
        return np.unique(np.concatenate(labels), return_inverse=True)[1]

    @cached_property
    def _redundant(self) -> Mask:
        """The levels that are left whose dummies the others determine."""
        mask = np.zeros(self.size - self.first, bool)
        if len(self.starts) > 2 and self.rank_is_exact:
            from scipy.linalg import lapack

            matrix = self._schur.matrix.toarray()
            _, pivots, rank, _ = lapack.dpstrf(matrix, tol=1e-10)
            mask[pivots[rank * (matrix.max() > 1e-10) :] - 1] = True
        elif len(self.starts) == 2:
            mask[np.unique(self._sets, return_index=True)[1]] = True
        else:
            for count, factor in enumerate(self.order[1:], start=1):
                linked = (self._components(other, factor)[0] for other in self.order[:count])
                firsts = max((np.unique(own, return_index=True)[1] for own in linked), key=len)
                mask[firsts + self.starts[factor] - self.first] = True
        return mask

    @cached_property
    def _precondition(self) -> Callable[[Floats], Floats]:
        level_weights = self.level_weights[self.first :]
        diagonal = self._schur.diagonal()
        diagonal = np.where(diagonal > 1e-12 * level_weights, diagonal, level_weights)
        return lambda residual: residual / diagonal

    def _factorise(self) -> None:
        """Weak links slow the iteration, but also keep a factorisation sparse."""
        from scipy.sparse import eye_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        self._is_factorised = True
        if (
            np.square(np.diff(self._schur.across.indptr), dtype=np.float64).sum()
            > _MOST_SCHUR_PRODUCTS
        ):
            return
        kept = np.flatnonzero(~self._redundant)
        matrix: Any = (self._schur.matrix[kept][:, kept] + 1e-13 * eye_array(len(kept))).tocsr()
        order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
        banded = matrix[order][:, order]
        widths = np.arange(len(kept)) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])
        cycles = max(self._schur.across.nnz - self.size, 0) if len(self.starts) == 2 else np.inf
        if min(np.square(widths, dtype=np.float64).sum(), cycles**3 / 3) > _MOST_FACTOR_FLOPS:
            return
        factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        scale = self.level_weights[self.first :][kept] ** -0.5

        def precondition(residual: Floats) -> Floats:
            step = np.zeros_like(residual)
            step[:, kept] = factors.solve((residual[:, kept] * scale).T).T * scale
            return step

        self._precondition = precondition

    def __getstate__(self) -> dict[str, Any]:
        """A factorisation cannot be sent to a worker, and another machine may hash otherwise."""
        local = ("_precondition", "_schur", "registers")
        state = {key: value for key, value in vars(self).items() if key not in local}
        return state | {"_is_factorised": False}

    def _descend(self, right: Floats, steps: int, is_trial: bool = False) -> Floats | None:
        """Preconditioned conjugate gradients, on every column at once.

        A trial stops as soon as its pace shows that the steps will not be enough.
        """
        level_weights = self.level_weights[self.first :]
        sets = self._sets
        shares = level_weights / np.bincount(sets, level_weights)[sets]
        residual = right.T.copy()
        solution = np.zeros_like(residual)
        direction = np.zeros_like(residual)
        previous = np.ones(len(residual))
        worst = []
        for count in range(steps + 1):
            for own in residual:
                # Rounding adds what no effects could explain, and the iteration would chase it.
                own -= shares * np.bincount(sets, own).take(sets)
            squares = np.einsum("ij,ij->i", residual, residual / level_weights)
            (active,) = np.nonzero(squares > _TOLERANCE**2)
            if not len(active):
                return solution.T if np.isfinite(squares).all() else None
            worst.append(math.log(squares[active].max() / _TOLERANCE**2))
            if is_trial and count >= _STEPS_TO_JUDGE:
                pace = (worst[count // 2] - worst[-1]) / (count - count // 2)
                if worst[-1] > pace * (steps - count):
                    return None
            step = self._precondition(residual[active])
            fit = np.einsum("ij,ij->i", residual[active], step)
            step += direction[active] * (fit / previous[active])[:, None]
            image = self._schur.times(step)
            length = (fit / np.einsum("ij,ij->i", step, image))[:, None]
            solution[active] += length * step
            residual[active] -= length * image
            direction[active] = step
            previous[active] = fit
        return None

    @cached_property
    def _inverse(self) -> Floats:
        """Of the Schur complement, with zeros for the redundant levels."""
        from scipy.linalg import inv

        if not self.has_leverages:
            raise no_leverages()
        matrix = self._schur.matrix.toarray()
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
            table = self._schur.shares[chosen] @ self._inverse
            means[rows] = table[np.searchsorted(chosen, own[rows]), others[rows]]
        return means

    @cached_property
    def _mean_of_mean(self) -> Floats:
        shares = self._schur.shares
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
