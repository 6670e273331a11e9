"""A solution moved within its own orthonormal basis, which costs it no digits."""

import math

import numpy as np

from esquadro import doubled
from esquadro.arrays import Floats
from esquadro.doubled import Doubled
from esquadro.regression.estimate import Estimate
from esquadro.regression.solution import Basis

_DIGITS_AFTER_ROWS = 11


def rebased(estimate: Estimate, triangle: Floats, along: Floats, residual_norm: float) -> Estimate:
    """The new basis is the old times triangle⁻¹, and the fit moves `along` it."""
    solution = estimate.solution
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
    ones = estimate.constant()
    moved = solution._replace(
        digits=min(solution.digits, _DIGITS_AFTER_ROWS),
        relations=solution.relations @ change,
        residual_norms=lengths,
        factor=factor,
        basis=_changed(solution.basis, change),
    )
    estimate = estimate._replace(solution=moved)
    if ones is None:
        model = float(np.linalg.norm(estimate.factor()[:-1, -1]))
        moved = moved._replace(model_norm=model, total_norm=math.hypot(model, residual_norm))
        return estimate._replace(solution=moved)
    ones = np.append(triangle @ ones, 0.0)
    columns, mass = factor[[*kept, -1]], float(ones @ ones)
    centres = ones @ columns / mass
    centred = columns - np.outer(ones, centres)
    spreads = np.linalg.norm(centred, axis=0)
    moved = moved._replace(
        root_mass=math.sqrt(mass),
        means=centres + solution.basis.shift,
        spreads=spreads,
        model_norm=float(np.linalg.norm(centred[:-1, -1])),
        total_norm=float(spreads[-1]),
    )
    return estimate._replace(solution=moved)


def _changed(basis: Basis, change: Floats) -> Basis:
    if basis.low is None:
        return basis._replace(high=basis.high @ change)
    total = Doubled(np.zeros_like(change))
    for i, row in enumerate(change):
        column = Doubled(basis.high[:, i, None], basis.low[:, i, None])
        total = doubled.add(total, doubled.multiply(column, Doubled(row)))
    return Basis(basis.shift, *total)
