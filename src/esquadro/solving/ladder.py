"""From moments to a solution, by the cheapest of three methods that keeps the digits."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.formula.layout import Layout
from esquadro.formula.selection import Tally
from esquadro.moments.exact import ExactMoments
from esquadro.moments.fast import FastMoments
from esquadro.parallel import single_blas_thread
from esquadro.solving.aliasing import solve_with_aliases
from esquadro.solving.exact import solve_exact
from esquadro.solving.fast import solve_fast
from esquadro.solving.projection import Projection
from esquadro.solving.solution import ALIAS_TOLERANCE
from esquadro.solving.triangular import SMALL_ORDER

if TYPE_CHECKING:
    from esquadro.absorption.effects import Absorption

# Up to here the exact pass takes a millisecond or two, so it is worth even three more digits.
_SMALL_ROWS = 1000
_SMALL_COLUMNS = 20
_SOLVED_BY_ONE_THREAD = range(SMALL_ORDER - 1, 2000)
_DIGITS_WITHIN_GROUPS = 14


class Moments(NamedTuple):
    """What some rows come to, before any solve."""

    sums: FastMoments | ExactMoments
    tally: Tally
    absorption: "Absorption | None" = None
    """With it, the sums are of the columns less their effects."""
    digits: int = 15
    """Fewer where exact sums came of merging rounded ones."""


def solved(
    layout: Layout,
    first: Moments,
    exactly: Callable[[], Moments],
    residual_pass: Callable[[Floats], Floats] | None = None,
    absorbed_norms: Floats | None = None,
    rereading_is_cheap: bool = True,
) -> Projection:
    """Fast, then refined, then exact.

    Args:
        layout: The model's columns.
        first: The moments at hand, which serve if they are exact, or keep the digits.
        exactly: Gives the same moments in exact arithmetic.
        residual_pass: As for `solve_fast`, if the rows can be read again.
        absorbed_norms: The length that absorption took from each column.
        rereading_is_cheap: Whether `exactly` would give a small problem more digits.
    """
    sums, tally, absorption, _ = first
    if isinstance(sums, FastMoments):
        width = len(layout.columns)
        is_small = rereading_is_cheap and tally.used <= _SMALL_ROWS and width <= _SMALL_COLUMNS
        observations = tally.n - (absorption.dummies.rank if absorption else 0)
        with single_blas_thread(width in _SOLVED_BY_ONE_THREAD):
            solution = solve_fast(
                sums, layout, observations, is_small, residual_pass, absorbed_norms
            )
            if not (solution or absorption) and width > _SMALL_COLUMNS:
                solution = solve_with_aliases(sums, layout, observations, residual_pass)
        if solution:
            return Projection(layout, sums, solution, tally, absorption)
    exact = exactly() if isinstance(sums, FastMoments) else first
    assert isinstance(exact.sums, ExactMoments)
    if exact.sums.cells != layout.cells:
        layout = replace(layout, cells=exact.sums.cells)
    if exact.absorption:
        return _within_groups(exact.sums, layout, tally, exact.absorption)
    return Projection(layout, exact.sums, solve_exact(exact.sums, layout), tally)


def norms_absorbed(layout: Layout, absorption: "Absorption") -> Floats:
    """Integers and times are stored exactly, so their mean says nothing about rounding."""
    own = absorption.of_columns(layout.positions)
    ones_norm = math.sqrt(absorption.dummies.crossing.weights.sum())
    offsets = np.abs(own.means()) * ones_norm * np.where(layout.unrounded, 1e-14, 1)
    norms: Floats = np.hypot(own.between(), offsets)
    return norms


def _within_groups(
    sums: ExactMoments, layout: Layout, tally: Tally, absorption: "Absorption"
) -> Projection:
    """A column that varies within the groups only by its rounding is made zero."""
    absorbed = norms_absorbed(layout, absorption)
    products = sums.products.copy()
    for j, norm in zip(layout.positions[:-1].tolist(), absorbed.tolist(), strict=False):
        squares = max(products[j, j], 0)
        log_within = math.log2(squares) / 2 + sums.exponents[j] if squares else -math.inf
        if j >= 0 and norm and log_within <= math.log2(norm) + math.log2(ALIAS_TOLERANCE):
            products[j] = products[:, j] = 0
    solution = solve_exact(sums._replace(products=products), layout, absorbed)
    solution = solution._replace(digits=_DIGITS_WITHIN_GROUPS)
    return Projection(layout, sums, solution, tally, absorption)
