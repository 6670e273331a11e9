"""The best subsets of each size, by branch and bound on a triangular factor.

A node has some terms fixed, and the others in order of importance. It gives the RSS of each
leading run of those for nothing. Its child j fixes the first j and drops the next, and is cut
when its own RSS is no better than the best so far of every size that it could give (Gatu and
Kontoghiorghes, 2006; Hofmann, Gatu and Kontoghiorghes, 2007).
"""

import math

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats, Integers
from esquadro.compiling import jit
from esquadro.errors import EsquadroError
from esquadro.selection.candidates import Candidates, Subset

_MOST_WORK = 1.5e10


def best_subsets(candidates: Candidates, count: int) -> list[Subset]:
    """Up to `count` of each size, as sizes count terms."""
    free = sorted(candidates.terms - candidates.kept)
    columns, owners = candidates.beyond_kept()
    if len(free) > limits.SUBSET_TERMS or len(owners) > 10 * limits.SUBSET_TERMS:
        raise _too_large()
    needs = [sum(1 << free.index(i) for i in candidates.needs[j] - candidates.kept) for j in free]
    best = np.full((len(free) + 1, count), np.inf)
    masks = np.zeros((len(free) + 1, count), np.int64)
    places = np.searchsorted(free, owners)
    matrix = np.ascontiguousarray(np.linalg.qr(columns, "r"))
    order = np.append(np.argsort(places, kind="stable"), len(places))
    widths = np.bincount(places, minlength=len(free))
    arguments = (widths, np.array(needs, np.int64), float(candidates.tolerance), _MOST_WORK)
    if free and not _search(np.ascontiguousarray(matrix[:, order]), *arguments, best, masks):
        raise _too_large()
    sets = [
        frozenset(j for k, j in enumerate(free) if mask >> k & 1)
        for mask in masks[best < np.inf].tolist()
    ]
    found = [
        candidates.fitted(candidates.kept | terms)
        for terms in ([frozenset[int](), *sets] if candidates.kept else sets)
    ]
    return [model for model in found if model.rank < candidates.df_total]


def _too_large() -> EsquadroError:
    return EsquadroError(
        "The search among all subsets is too large to finish. Use {option.method:stepwise}, or fix "
        "some terms with {option.keep}; it takes at most {most} free ones.",
        most=limits.SUBSET_TERMS,
    )


@jit("reassoc", "contract")
def _triangularise(
    matrix: Floats, height: int, width: int, tolerance: float, rows: Integers
) -> int:
    """By rotations, in place; the last column is the target. Returns the rank of the others.

    `rows[j]` becomes the rank of the columns before j.
    """
    rank = 0
    for j in range(width):
        rows[j] = rank
        if rank == height:
            continue
        for i in range(rank + 1, height):
            if matrix[i, j] != 0.0:
                top = matrix[rank]
                below = matrix[i]
                length = math.sqrt(top[j] * top[j] + below[j] * below[j])
                if length > 0.0:
                    cosine = top[j] / length
                    sine = below[j] / length
                    for k in range(j, width):
                        top[k], below[k] = (
                            cosine * top[k] + sine * below[k],
                            cosine * below[k] - sine * top[k],
                        )
                below[j] = 0.0
        if j < width - 1:
            if abs(matrix[rank, j]) > tolerance:
                rank += 1
            else:
                matrix[rank, j] = 0.0
    return rank


@jit("reassoc", "contract")
def _column_costs(matrix: Floats, width: int, costs: Floats, row: Floats) -> None:
    """What dropping each column of a full-rank triangle would add to RSS."""
    for j in range(width):
        for k in range(j, width + 1):
            row[k] = 0.0
        row[j] = 1.0
        squares = 0.0
        for i in range(j, width):
            entry = row[i] / matrix[i, i]
            squares += entry * entry
            for k in range(i + 1, width + 1):
                row[k] -= entry * matrix[i, k]
        costs[j] = row[width] * row[width] / squares


@jit()
def _record(best: Floats, masks: Integers, rss: float, mask: int) -> None:
    """Among those of its size, in order."""
    for known in masks:
        if known == mask:
            return
    place = len(best) - 1
    while place and best[place - 1] > rss:
        best[place] = best[place - 1]
        masks[place] = masks[place - 1]
        place -= 1
    best[place] = rss
    masks[place] = mask


@jit()
def _search(
    root: Floats,
    widths: Integers,
    needs: Integers,
    tolerance: float,
    budget: float,
    best: Floats,
    masks: Integers,
) -> bool:
    """Whether it ended within the budget. Sets of terms are bits; arrays go by depth."""
    count = len(widths)
    side = root.shape[1]
    matrices = np.zeros((count + 1, side, side))
    scratch = np.zeros((side, side))
    terms = np.zeros((count + 1, count), np.int64)
    starts = np.zeros((count + 1, count + 1), np.int64)
    rows = np.zeros((count + 1, side), np.int64)
    bounds = np.zeros((count + 1, count))
    free, fixed, sizes, child = np.zeros((4, count + 1), np.int64)
    costs = np.zeros(side)
    row = np.zeros(side)
    own = np.zeros(count)
    pending = np.arange(count)
    order = np.arange(count)
    height = len(root)
    width = side - 1
    depth = 0
    free[0] = count
    for i in range(height):
        for k in range(side):
            scratch[i, k] = root[i, k]
    while True:
        # Enter the node whose columns are in `scratch`, and whose terms are `pending`.
        n = free[depth]
        matrix = matrices[depth]
        budget -= width**3 + 300
        if budget < 0:
            return False
        rank = _triangularise(scratch, height, width + 1, tolerance, rows[depth])
        if rank == width:
            _column_costs(scratch, width, costs, row)
        first = 0
        for t in range(n):
            starts[-1, t] = first
            own[t] = 0.0
            for k in range(first, first + widths[pending[t]]):
                own[t] = max(own[t], costs[k] if rank == width else 0.0)
            first = first + widths[pending[t]]
            place = t
            while place and own[order[place - 1]] < own[t]:
                order[place] = order[place - 1]
                place = place - 1
            order[place] = t
        height = min(rank + 1, height)
        first = 0
        for t in range(n):
            terms[depth, t] = pending[order[t]]
            starts[depth, t] = first
            for k in range(widths[terms[depth, t]]):
                for i in range(height):
                    matrix[i, first] = scratch[i, starts[-1, order[t]] + k]
                first += 1
        starts[depth, n] = width
        for i in range(side):
            matrix[i, width] = scratch[i, width] if i < height else 0.0
        for i in range(height, min(width + 1, side)):
            for k in range(width):
                matrix[i, k] = 0.0
        rank = _triangularise(matrix, height, width + 1, tolerance, rows[depth])
        mask = fixed[depth]
        for t in range(n):
            mask |= 1 << terms[depth, t]
            rss = 0.0
            for i in range(rows[depth, starts[depth, t + 1]], rank + 1):
                rss += matrix[i, width] * matrix[i, width]
            size = sizes[depth] + t + 1
            if rss < best[size, -1]:
                whole = True
                for term in range(count):
                    whole &= not (mask >> term & 1 and needs[term] & ~mask)
                if whole:
                    _record(best[size], masks[size], rss, mask)
            bounds[depth, t] = matrix[rank, width] ** 2 + own[order[t]] * (1 - 1e-6)
        child[depth] = n - 1

        # Find the next child that is worth entering, here or further up.
        while True:
            child[depth] -= 1
            j = child[depth]
            n = free[depth]
            if j < 0:
                depth -= 1
                if depth < 0:
                    return True
                continue
            worth = False
            mask = fixed[depth]
            for size in range(sizes[depth] + j + 1, sizes[depth] + n):
                worth |= bounds[depth, j] < best[size, -1]
            if worth:
                for t in range(j):
                    mask |= 1 << terms[depth, t]
                for term in range(count):
                    worth &= not (mask >> term & 1 and needs[term] >> terms[depth, j] & 1)
            if worth:
                break
        top = rows[depth, starts[depth, j]]
        left = starts[depth, j + 1]
        width = starts[depth, n] - left
        height = rows[depth, starts[depth, n]] + 1 - top
        for i in range(height):
            for k in range(width + 1):
                scratch[i, k] = matrices[depth, top + i, left + k]
        for t in range(j + 1, n):
            pending[t - j - 1] = terms[depth, t]
        free[depth + 1] = n - j - 1
        fixed[depth + 1] = mask
        sizes[depth + 1] = sizes[depth] + j
        depth += 1
