"""A solution moved within its own orthonormal basis, which costs it no digits."""

import math

import numpy as np

from esquadro import doubled
from esquadro.arrays import Floats
from esquadro.doubled import Doubled
from esquadro.solving.projection import Projection
from esquadro.solving.solution import Basis

_DIGITS_AFTER_ROWS = 11


def rebased(
    projection: Projection, triangle: Floats, along: Floats, residual_norm: float
) -> Projection:
    """The new basis is the old times triangle⁻¹, and the fit moves `along` it."""
    solution = projection.solution
    kept = np.flatnonzero(~solution.aliased)
    lengths = solution.residual_norms.copy()
    inverse = np.linalg.inv(triangle) / lengths[kept, None]
    lengths[kept] *= triangle.diagonal()
    lengths[-1] = residual_norm
    change = np.eye(len(lengths))
    change[np.ix_(kept, kept)] = np.triu(inverse * lengths[kept], 1) + np.eye(len(kept))
    change[kept, -1] = -inverse @ along
    factor = solution.factor.copy()
    factor[kept] = triangle @ factor[kept]
    factor[kept, -1] += along
    factor[-1, -1] = residual_norm
    ones = projection.constant()
    moved = solution._replace(
        digits=min(solution.digits, _DIGITS_AFTER_ROWS),
        relations=solution.relations @ change,
        residual_norms=lengths,
        factor=factor,
        basis=_changed(solution.basis, change),
    )
    projection = projection._replace(solution=moved, moments=None)
    if ones is None:
        model = float(np.linalg.norm(projection.factor()[:-1, -1]))
        moved = moved._replace(model_norm=model, total_norm=math.hypot(model, residual_norm))
        return projection._replace(solution=moved)
    ones = np.append(triangle @ ones, 0.0)
    columns = factor[[*kept, -1]]
    total_weight = float(ones @ ones)
    centres = ones @ columns / total_weight
    centred = columns - np.outer(ones, centres)
    centred_norms = np.linalg.norm(centred, axis=0)
    moved = moved._replace(
        ones_norm=math.sqrt(total_weight),
        means=centres + solution.basis.shift,
        centred_norms=centred_norms,
        model_norm=float(np.linalg.norm(centred[:-1, -1])),
        total_norm=float(centred_norms[-1]),
    )
    return projection._replace(solution=moved)


def stepped(projection: Projection, step: Floats) -> Projection:
    """The fit moved off least squares, by a step along its basis. The target is as it was."""
    residual_norm = math.hypot(projection.residual_norm, *step)
    solution = rebased(projection, np.eye(len(step)), step, residual_norm).solution
    solution = solution._replace(
        means=projection.solution.means,
        total_norm=projection.total_norm,
        centred_norms=projection.centred_norms,
    )
    return projection._replace(solution=solution, moments=None)


def _changed(basis: Basis, change: Floats) -> Basis:
    if basis.low is None:
        return basis._replace(high=basis.high @ change)
    total = Doubled(np.zeros_like(change))
    for i, row in enumerate(change):
        column = Doubled(basis.high[:, i, None], basis.low[:, i, None])
        total = doubled.add(total, doubled.multiply(column, Doubled(row)))
    return Basis(basis.shift, *total)
