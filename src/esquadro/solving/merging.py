"""The moments of several sets of rows, solved as those of them all."""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce

import numpy as np

from esquadro.absorption.merging import merged_effects
from esquadro.errors import EsquadroError
from esquadro.formula.design import Design
from esquadro.formula.layout import lay_out
from esquadro.formula.selection import Tally
from esquadro.moments.cells import Union
from esquadro.moments.conversion import as_exact, as_fast
from esquadro.moments.exact import ExactMoments
from esquadro.moments.fast import FastMoments, moved
from esquadro.moments.passes import exact_pass
from esquadro.solving.ladder import Moments, norms_absorbed, solved
from esquadro.solving.projection import Projection
from esquadro.solving.rounding import digits_of, propagated
from esquadro.sources import Source


def moments_of(projection: Projection) -> Moments:
    assert projection.moments is not None
    moments = Moments(projection.moments, projection.tally, projection.absorption)
    is_exact = projection.solution.method == "exact"
    return moments._replace(digits=projection.solution.digits) if is_exact else moments


def ready_to_merge(projection: Projection, source: Source) -> Projection:
    """Moments that needed refining would lose digits in a merge, so they are read exactly."""
    fast = projection.moments
    if projection.solution.method != "refined" or not isinstance(fast, FastMoments):
        return projection
    with suppress(EsquadroError):  # Rows that have changed cannot serve.
        exact, _ = exact_pass(projection.design, source)
        again = as_fast(exact, len(projection.design.dense))
        if again.cells == fast.cells:
            gaps = np.abs(moved(again.products, again.shift - fast.shift) - fast.products)
            if (gaps <= 1e3 * np.sqrt(np.outer(fast.error, fast.error))).all():
                return projection._replace(moments=exact)
    return projection


def combined(design: Design, parts: Sequence[Moments]) -> Projection:
    tally = reduce(Tally.merge, (part.tally for part in parts))
    sums = [part.sums for part in parts]
    cells = sorted({cell for one in sums for cell in one.cells})
    layout = lay_out(design, cells, tally.n)
    everything = Union(cells, cells)
    absorption = None
    if effects := [(part.absorption, part.sums.cells) for part in parts if part.absorption]:
        between, absorption = merged_effects(effects, everything)
        sums.append(between)
    rounded = [one.widened(everything) for one in sums if isinstance(one, FastMoments)]

    def exactly() -> Moments:
        exact = reduce(ExactMoments.merge, map(as_exact, sums))
        return Moments(exact.widened(everything), tally, absorption)

    shifted = len(design.dense) if design.starts_with_constant and not absorption else 0
    fast = _in_float64(sums, shifted) if rounded else None
    first = Moments(fast.widened(everything), tally, absorption) if fast else exactly()
    projection = solved(
        layout,
        first,
        exactly,
        absorbed_norms=norms_absorbed(layout, absorption) if absorption and fast else None,
        rereading_is_cheap=False,
    )
    digits = [projection.solution.digits, *(part.digits for part in parts)]
    if projection.solution.method == "exact":
        digits.append(_digits_left(projection, rounded))
    return projection._replace(solution=projection.solution._replace(digits=min(digits)))


def _in_float64(sums: Sequence[FastMoments | ExactMoments], shifted: int) -> FastMoments | None:
    with suppress(OverflowError), np.errstate(all="ignore"):
        return reduce(FastMoments.merge, (as_fast(one, shifted) for one in sums))
    return None


def _digits_left(projection: Projection, rounded: Sequence[FastMoments]) -> int:
    """Of an exact solution, some of whose moments were rounded."""
    layout = projection.layout
    present = layout.positions >= 0
    exponents = projection.solution.exponents.astype(np.intc)
    inverse = projection.inverse_factor()
    kept = projection.kept
    exposure = np.zeros(projection.size)
    in_rss = 0.0
    for moments in rounded:
        to_constant = exponents[layout.constant, None] - exponents
        shift = np.ldexp(moments.shift[layout.positions] * present, to_constant)
        errors = np.ldexp(np.abs(moments.error[layout.positions]) * present, -2 * exponents)
        shifted = inverse.copy()
        shifted[layout.constant] += shift[:, :-1] @ inverse
        weights = projection.solution.relations[:, -1].copy()
        weights[layout.constant] += shift @ weights
        exposure += np.square(inverse[kept] @ shifted.T) @ errors[:-1]
        in_rss += np.square(weights) @ errors
    variances = np.vecdot(inverse, inverse)[kept]
    rss = projection.residual_norm**2 or in_rss or 1.0
    found = propagated(variances, rss**0.5, exposure, in_rss**0.5)
    std_errors = np.sqrt(variances * rss / max(projection.df_residual, 1))
    sizes = np.maximum(np.abs(projection.coefficients[kept]), std_errors)
    return digits_of(max(*(found.in_estimates / sizes), *found.in_variances, found.in_rss, 1e-15))
