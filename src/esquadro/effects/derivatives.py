"""The derivative of each of a model's columns by one input, averaged over the fitted rows."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from esquadro.effects.estimands import Estimands
from esquadro.effects.grid import ReferenceGrid
from esquadro.errors import EsquadroError
from esquadro.formula.calculus import Derivatives, depends_on
from esquadro.formula.design import Part
from esquadro.formula.inputs import Input, keys_of
from esquadro.message import listed, quoted
from esquadro.rows.averages import ByCell, Wanted, averaged, shares_of, with_setting


def average_slopes(grid: ReferenceGrid, key: str) -> Estimands:
    """For each row of the grid, as if all the data had its values."""
    fit = grid.fit
    design = fit.design
    offset = Part((), design.offset)
    parts = [p for p in (*design.parts, offset) if p.product and depends_on(p.product, key)]
    fixed = list(dict.fromkeys((*grid.focal, *grid.at)))
    by_setting = _mean_derivatives(grid, parts, key, fixed)
    dense = [None, *(part for part in design.parts if not part.factors)]
    weights = np.zeros((grid.size, len(fit.terms)))
    constants = np.zeros(grid.size)
    for row, (values, means) in enumerate(
        zip(product(*map(grid.choices, fixed)), by_setting, strict=True)
    ):
        setting = dict(zip(fixed, values, strict=True))
        pooled = {part: _pooled(part, own, setting) for part, own in means.items()}
        for j, (_, _, source, _) in enumerate(fit.layout.columns):
            part, cell = (
                (dense[source], ())
                if isinstance(source, int)
                else (design.coded[source[0]], source[1])
            )
            weights[row, j] = pooled[part].get(cell, 0.0) if part in pooled else 0.0
        constants[row] = pooled[offset][()] if offset in pooled else 0.0
    if not np.isfinite(weights.sum() + constants.sum()):
        raise EsquadroError(
            "The slope on {name} is infinite or undefined on some rows, as that of a root is at 0. "
            "Choose values with {option.at}.",
            name=quoted(Input.of(key).label),
        )
    return Estimands(fit, weights, constants, np.zeros(grid.size))


def _pooled(part: Part, means: ByCell, setting: Mapping[str, object]) -> ByCell:
    """With the rows of every level of a factor that is set moved to that level."""
    pooled: ByCell = {}
    for cell, mean in means.items():
        moved = tuple(
            str(setting.get(k, level)) for k, level in zip(part.factors, cell, strict=True)
        )
        pooled[moved] = pooled.get(moved, 0.0) + mean
    return pooled


def _mean_derivatives(
    grid: ReferenceGrid, parts: Sequence[Part], key: str, fixed: Sequence[str]
) -> list[dict[Part, ByCell]]:
    """Only a product of inputs that are set with others that are not needs a pass of its own."""
    fit = grid.fit
    inputs = {part: set(keys_of(filter(None, [part.product]))) for part in parts}
    free = [part for part in parts if inputs[part].isdisjoint(fixed)]
    settled = [part for part in parts if inputs[part] <= set(fixed)]
    mixed = [Wanted(part, key) for part in parts if part not in (*free, *settled)]
    wanted = [*(Wanted(part, key) for part in free), *map(shares_of, settled)]
    known = fit.averages(wanted)
    if (mixed and not fit.source) or any(one not in known for one in wanted):
        others = {Input.of(k).label for own in inputs.values() for k in own if k not in fixed}
        raise EsquadroError(
            "This slope needs the rows, which a saved model lacks. Fit the data again, or set "
            "{names} with {option.at}.",
            names=listed(sorted(others)) or "-",
        )
    numbers = [name for name in fixed if any(name in own for own in inputs.values())]
    settings = grid.settings(numbers)
    passed = (
        averaged(fit.projection, fit.rows(), mixed, settings) if mixed else [{}] * len(settings)
    )
    found = {}
    for values, setting, own in zip(
        product(*map(grid.choices, numbers)), settings, passed, strict=True
    ):
        means = {part: known[Wanted(part, key)] for part in free}
        means |= {one.part: by_cell for one, by_cell in own.items()}
        derivatives = Derivatives(with_setting(grid.rows({}, 1), setting), key)
        for part in settled:
            assert part.product is not None
            slope = float(derivatives.of(part.product)[0])
            means[part] = {cell: slope * share for cell, share in known[shares_of(part)].items()}
        found[values] = means
    places = [fixed.index(name) for name in numbers]
    return [found[tuple(own[i] for i in places)] for own in product(*map(grid.choices, fixed))]
