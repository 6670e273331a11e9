"""The road from rows to a solution, within absorbed groups."""

import math

import numpy as np
import polars as pl

from esquadro.absorption.effects import Absorption
from esquadro.absorption.passes import level_pass, precise_pass, within
from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.design import Design
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.selection import Tally
from esquadro.moments.exact import ExactMoments
from esquadro.moments.kernels import Kernel
from esquadro.moments.keys import spelt_keys
from esquadro.regression.estimate import Estimate, is_small, require_rows
from esquadro.regression.solution import ALIAS_TOLERANCE
from esquadro.regression.solve_exact import solve_exact
from esquadro.regression.solve_fast import solve_fast
from esquadro.sources import Source

_DIGITS = 14


def absorbed_estimate(design: Design, source: Source, kernel: Kernel) -> Estimate:
    found = level_pass(design, source, kernel)
    require_rows(design, tally := found.tally)
    moments, absorption = within(found)
    layout, total = lay_out(design, moments.cells, tally.n), found.moments
    with np.errstate(all="ignore"):
        lengths = (
            np.sqrt(total.products.diagonal()) + np.abs(total.shift) * total.products[0, 0] ** 0.5
        )
    observations, small = tally.n - absorption.dummies.rank, is_small(layout, tally)
    if solution := solve_fast(
        moments, layout, observations, small, None, lengths[layout.positions]
    ):
        return Estimate(layout, moments, solution, tally, absorption)
    exact, absorption = precise_pass(design, source, moments.cells, absorption, tally)
    return solved_within(exact, layout, tally, absorption)


def solved_within(
    moments: ExactMoments, layout: Layout, tally: Tally, absorption: Absorption
) -> Estimate:
    """A column that varies within the groups only by its rounding is made zero."""
    taken, products = absorbed_lengths(layout, absorption), moments.products.copy()
    for j, length in zip(layout.positions[:-1].tolist(), taken.tolist(), strict=False):
        squares = max(products[j, j], 0)
        own = math.log2(squares) / 2 + moments.exponents[j] if squares else -math.inf
        if j >= 0 and length and own <= math.log2(length) + math.log2(ALIAS_TOLERANCE):
            products[j] = products[:, j] = 0
    solution = solve_exact(moments._replace(products=products), layout, taken)
    return Estimate(layout, moments, solution._replace(digits=_DIGITS), tally, absorption)


def absorbed_lengths(layout: Layout, absorption: Absorption) -> Floats:
    """Integers and times are stored exactly, so their mean says nothing about rounding."""
    own = absorption.of_columns(layout.positions)
    root_mass = math.sqrt(absorption.dummies.crossing.weights.sum())
    offsets = np.abs(own.means()) * root_mass * np.where(layout.unrounded, 1e-14, 1)
    lengths: Floats = np.hypot(own.between(), offsets)
    return lengths


def effect_table(estimate: Estimate) -> pl.DataFrame:
    layout, solution, absorption = estimate.layout, estimate.solution, estimate.absorption
    if absorption is None:
        raise EsquadroError('The model absorbs no factor. Name one after "|": y ~ x | group.')
    own, dummies = absorption.of_columns(layout.positions), absorption.dummies
    weights = np.ldexp(solution.relations[:, -1], solution.exponents[-1] - solution.exponents)
    effects, tables = own.high @ weights + own.low @ weights, []
    sizes = zip(dummies.starts, dummies.crossing.sizes, strict=True)
    parts = [slice(start, start + size) for start, size in sizes]
    for part in parts[1:]:
        mean = np.average(effects[part], weights=dummies.mass[part])
        effects[part] -= mean
        effects[parts[0]] += mean
    labels = layout.design.absorbed_labels
    for label, keys, part in zip(labels, dummies.crossing.keys, parts, strict=True):
        columns = {"level": spelt_keys(keys), "weight": dummies.mass[part], "effect": effects[part]}
        tables.append(pl.DataFrame({"factor": label, **columns}))
    return pl.concat(tables)
