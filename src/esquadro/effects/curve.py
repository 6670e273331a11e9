"""The response against one input, averaged over the rest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.effects.conditions import At, Choices, key_named, keys_named, number_of, values_at
from esquadro.effects.curve_result import Curves
from esquadro.effects.doses import MOST_DRAWN, doses_of, with_free_means
from esquadro.effects.estimands import Estimands
from esquadro.effects.grid import ReferenceGrid
from esquadro.effects.level_curve import LevelCurve
from esquadro.effects.means import interacting, require_apart
from esquadro.effects.optimum import optimum_of
from esquadro.effects.shapes import (
    CurveShape,
    component,
    components,
    contrasts_of_means,
    contrasts_of_shape,
    polynomial_basis,
    shape_through,
    shapes_of_model,
)
from esquadro.effects.tables import about_absorbed, about_model
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import Input
from esquadro.linear.around import fixed_part
from esquadro.linear.fit import Fit
from esquadro.message import Message, listed, quoted
from esquadro.models.model import Model
from esquadro.models.support import Support
from esquadro.rows.averages import is_quantity
from esquadro.rows.extent import ranged_keys

_HIGHEST_CHOSEN = 3
_LACK_OF_FIT = Message("Lack of fit")


class _DoseMeans(NamedTuple):
    doses: Floats
    means: Estimands


def curve(
    fit: Model,
    of: str,
    *,
    within: str | Sequence[str] | None = None,
    at: At = None,
    degree: int | None = None,
) -> Curves:
    """The response against one column: its equation, tests, lack of fit and optimum.

    If the column enters as a number, the curve is the model's own. If its values are the levels of
    a factor, it is a polynomial through their adjusted means, of this `degree` or else of the
    highest that is significant, up to the cubic. The rest is as for `means`.
    """
    linear = fixed_part(fit, Message("A curve"))
    key = key_named(fit.layout, of)
    outer = keys_named(fit.layout, within)
    require_apart([key], outer)
    chosen = values_at(fit.layout, at)
    _require_curve(fit, key, chosen, degree)
    if key in fit.layout.levels:
        grid = ReferenceGrid(linear, chosen, outer)
        curves = [
            _through(grid, key, own, degree) for own in _dose_means(linear, chosen, outer, key)
        ]
    else:
        # It must have some value, which no weight will depend on.
        grid = ReferenceGrid(linear, {**chosen, key: [1.0]}, outer)
        curves = list(_of_model(fit, grid, key, chosen))
    if not any(curves):
        raise EsquadroError(
            "The data cannot estimate this curve: {name} has too few values for it, or a term that "
            "it needs is aliased. Fit a simpler one.",
            name=quoted(Input.of(key).label),
        )
    names: Sequence[str | None] = grid.names(outer) if outer else [None]
    notes = [*grid.notes(but=[key]), *about_absorbed(linear)]
    cautions = about_model(fit, linear)
    if others := interacting(grid, [key]):
        text = (
            "In this model the curve changes with {names}. Look at it {option.within}, or "
            "{option.at} chosen values."
        )
        cautions.insert(0, Message(text, names=listed(Input.of(own).label for own in others)))
    is_chosen = key in fit.layout.levels and degree is None
    return Curves(
        fit,
        Input.of(key).label,
        outer,
        dict(zip(names, curves, strict=True)),
        is_chosen,
        notes,
        cautions,
    )


def _require_curve(fit: Model, key: str, at: Mapping[str, Choices], degree: object) -> None:
    name = Input.of(key).label
    if not is_quantity(fit.design, key):
        raise EsquadroError(
            "{name} holds text, which has no curve. For its levels, use {option.means}.",
            name=quoted(name),
        )
    if key not in fit.layout.levels and degree is not None:
        raise EsquadroError(
            "{name} enters as a number, so the formula sets the curve. For {option.degree}, write "
            "C({bare}).",
            name=quoted(name),
            bare=name,
        )
    if key not in fit.layout.levels and key in at:
        raise EsquadroError(
            "The curve runs over all of {name}. For its value at some, use {option.means}.",
            name=quoted(name),
        )
    if not (degree is None or (isinstance(degree, int) and 0 <= degree <= limits.POWER)):
        raise EsquadroError("The degree is a whole number from 0, not {degree}.", degree=degree)


def _dose_means(
    fit: Fit, at: Mapping[str, Choices], outer: Sequence[str], key: str
) -> Iterator[_DoseMeans]:
    """For each slice, those that can be estimated."""
    grid = ReferenceGrid(fit, at, [*outer, key])
    doses = np.array([number_of(fit.layout, key, level) for level in grid.choices(key)])
    means = grid.estimands()
    for start in range(0, grid.size, len(doses)):
        (known,) = np.nonzero(means.combinations.estimable[start : start + len(doses)])
        yield _DoseMeans(doses[known], means[start + known])


def _through(
    grid: ReferenceGrid, key: str, own: _DoseMeans, degree: int | None
) -> LevelCurve | None:
    doses, means = own
    if len(doses) < max((degree or 0) + 1, 2):
        return None
    if degree is None:
        # Past the parabola, some lack of fit must be left to test.
        highest = min(len(doses) - 1 if len(doses) <= 3 else len(doses) - 2, _HIGHEST_CHOSEN)
        basis = polynomial_basis(grid, key, doses, highest)
        tried = components(contrasts_of_means(means, doses, basis), basis)
        clear = (one.degree or 0 for one in tried if one.test.p_value < 1 - grid.fit.level)
        degree = max(clear, default=0)
    shape = shape_through(means, doses, polynomial_basis(grid, key, doses, degree))
    return _against_means(shape, (doses.min(), doses.max()), own)


def _of_model(
    model: Model, grid: ReferenceGrid, key: str, at: Mapping[str, Choices]
) -> Iterator[LevelCurve | None]:
    fit = grid.fit
    shapes = shapes_of_model(grid, key)
    is_known = [
        shape.coefficients.combinations.estimable[1:].all()
        and len(shape.coefficients[1:].combinations.independent()) == len(shape.basis.functions)
        for shape in shapes
    ]
    if not fit.source:
        for shape, known in zip(shapes, is_known, strict=True):
            yield _alone(shape, _saved_span(fit, key)) if known else None
        return
    factors = [name for name in grid.focal if name in fit.layout.levels]
    rows = doses_of(fit, key, factors)
    free = with_free_means(model, key, rows["x"].n_unique())
    if not free and rows.height == fit.projection.tally.used <= MOST_DRAWN:
        rows = rows.with_columns(model.residuals()["residual"])
    each_means = _dose_means(free, at, grid.focal, key) if free else [None] * grid.size
    cells = product(*map(grid.choices, grid.focal))
    for shape, known, cell, means in zip(shapes, is_known, cells, each_means, strict=True):
        levels = [level for name, level in zip(grid.focal, cell, strict=True) if name in factors]
        own = rows.filter(True, *(pl.col(str(j)) == level for j, level in enumerate(levels)))
        x = (own if own.height else rows)["x"].to_numpy()
        span = (float(x.min()), float(x.max()))
        if not known:
            yield None
        elif means and len(means.doses) > len(shape.basis.functions):
            yield _against_means(shape, span, means)
        else:
            yield _with_rows(_alone(shape, span), own, fit)


def _saved_span(fit: Fit, key: str) -> tuple[float, float] | None:
    if (extent := fit.extent()) is None:
        return None
    place = ranged_keys(fit.design).index(key)
    return float(extent.lows[place]), float(extent.highs[place])


def _alone(shape: CurveShape, span: tuple[float, float] | None) -> LevelCurve:
    tests = components(contrasts_of_shape(shape), shape.basis)
    return LevelCurve(shape, span, optimum_of(shape, span), tests)


def _with_rows(own: LevelCurve, rows: pl.DataFrame, fit: Fit) -> LevelCurve:
    """Few rows are drawn, each as far from the curve as its residual."""
    if "residual" not in rows.columns or not rows.height:
        return own
    x = rows["x"].to_numpy()
    y = own.shape.values(x).figures.estimate + rows["residual"].to_numpy()
    are_means = len(fit.design.predictor_keys) == 1 and rows["x"].is_unique().all()
    is_plain = fit.supports(Support.LEAST_SQUARES) and fit.projection.has_constant
    return own._replace(rows=(x, y), r2=fit.r2 if are_means and is_plain else math.nan)


def _against_means(shape: CurveShape, span: tuple[float, float], own: _DoseMeans) -> LevelCurve:
    """Every test is against the pure error."""
    doses, means = own
    basis = shape.basis
    size = len(basis.functions)
    has_next = basis.is_polynomial and size < _HIGHEST_CHOSEN and len(doses) > size + 2
    highest = min(len(doses) - 2, _HIGHEST_CHOSEN) if has_next else size
    wider = (
        polynomial_basis(basis.grid, basis.key, doses, highest) if basis.is_polynomial else basis
    )
    contrasts = contrasts_of_means(means, doses, wider)
    tests = components(contrasts, wider)
    beyond = [one for one in tests if (one.degree or 0) > size]
    tests = tests[: len(tests) - len(beyond)]
    lack = component(_LACK_OF_FIT, contrasts[size:]) if len(contrasts) > size else None
    explained = sum(one.ss for one in tests)
    return LevelCurve(
        shape=shape,
        span=span,
        optimum=optimum_of(shape, span),
        tests=tests,
        lack_of_fit=lack,
        beyond=beyond,
        r2=explained / ((explained + (lack.ss if lack else 0.0)) or math.nan),
        means=own,
    )
