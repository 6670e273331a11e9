"""The road from rows to a solution: as fast as will keep the digits."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Numeric
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Standard
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.selection import Tally
from esquadro.formula.syntax import Call
from esquadro.message import listed, quoted
from esquadro.moments.exact import ExactMoments, data_changed
from esquadro.moments.fast import FastMoments
from esquadro.moments.kernels import choose_kernel
from esquadro.moments.passes import exact_pass, fast_pass, residual_pass
from esquadro.parallel import single_blas_thread
from esquadro.regression.solution import Solution
from esquadro.regression.solve_exact import solve_exact
from esquadro.regression.solve_fast import solve_fast
from esquadro.sources import Source

# Up to here the exact pass takes a millisecond or two, so it is worth even three more digits.
_SMALL_ROWS, _SMALL_COLUMNS = 1000, 20
_SOLVED_BY_ONE_THREAD = range(50, 2000)


class Estimate(NamedTuple):
    """All that is kept of the rows."""

    layout: Layout
    moments: FastMoments | ExactMoments | None
    """None once the solution has moved away from theirs, as under GLS."""
    solution: Solution
    tally: Tally

    @property
    def df_residual(self) -> int:
        return self.tally.n - int(self.solution.aliased.tolist().count(False))

    def factor(self) -> Floats:
        """The columns, and then the target, in the orthonormal basis."""
        factor, constant = self.solution.factor.copy(), self.layout.constant
        top = factor[: max(constant, default=0) + 1]
        top += np.outer(top[:, constant].sum(axis=1), self.solution.basis.shift)
        return factor

    def constant(self) -> Floats | None:
        """A column of ones in the basis of the kept columns, if they span it."""
        solution, kept = self.solution, ~self.solution.aliased
        if not solution.has_constant:
            return None
        if self.layout.constant:
            units = np.ldexp(1.0, solution.exponents[self.layout.constant])
            ones: Floats = solution.factor[:-1, self.layout.constant] @ units
            return ones[kept]
        return (solution.means[:-1] @ solution.whitening())[kept] * solution.root_mass**2


def estimate(design: Design, source: Source) -> Estimate:
    for call in design.standardisers:
        design = replace(
            design, standards={**design.standards, call: _standard(design, source, call)}
        )
    kernel = choose_kernel(source.rows, len(design.dense))
    moments, tally = fast_pass(design, source, kernel)
    _require_rows(design, tally)
    layout = lay_out(design, moments.cells, tally.n) if design.coded else _plain_layout(design)
    small = tally.used <= _SMALL_ROWS and len(layout.columns) <= _SMALL_COLUMNS
    if small:
        solution = solve_fast(moments, layout, tally.n, None)
    else:
        refine = partial(residual_pass, design, source, moments, kernel=kernel)
        with single_blas_thread(len(layout.columns) in _SOLVED_BY_ONE_THREAD):
            solution = solve_fast(moments, layout, tally.n, refine)
    if solution:
        return Estimate(layout, moments, solution, tally)
    exact, second_tally = exact_pass(design, source, clean=not tally.dropped)
    if second_tally != tally or set(exact.cells) != set(layout.cells):
        raise data_changed()
    if exact.cells != layout.cells:
        layout = replace(layout, cells=exact.cells)
    return Estimate(layout, exact, solve_exact(exact, layout), tally)


@lru_cache(maxsize=4)
def _plain_layout(design: Design) -> Layout:
    return lay_out(design, [], 0)


def _standard(design: Design, source: Source, call: Call) -> Standard:
    """The mean and standard deviation of a call's argument over the rows that the model uses."""
    response = Numeric(call.arguments, call.text)
    alone = replace(
        design, response=response, terms=(), offsets=(), masking=design.model_keys, weights=None
    )
    moments, tally = exact_pass(alone, source)
    _require_rows(design, tally)
    (count, total), (_, squares) = moments.products.tolist()
    one, unit = (Fraction(2) ** int(exponent) for exponent in moments.exponents)
    mean = Fraction(total, count) * unit / one
    spread = math.isqrt(((squares * count - total**2) << 128) // (count * max(tally.n - 1, 1)))
    if call.function == "scale" and not spread:
        raise EsquadroError(
            "{call} is undefined: the value is the same on every row. Leave the term out.",
            call=quoted(call.text),
        )
    return Standard(float(mean), float(mean - Fraction(float(mean))), float(spread * unit / 2**64))


def _require_rows(design: Design, tally: Tally) -> None:
    if tally.used:
        return
    if tally.unchosen == tally.read:
        raise EsquadroError(
            "None of the {rows:,} rows meets the condition {where}. Check its spelling and case.",
            rows=tally.read,
            where=quoted(design.where),
        )
    if tally.weightless:
        raise EsquadroError("Every complete row has a weight or frequency of 0, so none is left.")
    raise EsquadroError(
        "Every row has a gap in a column that the model uses. Gaps are in {names}, the most "
        "first. Leave out the emptiest.",
        names=listed(sorted(tally.gaps, key=lambda name: -tally.gaps[name])),
    )
