"""The road from rows to a solution: as fast as will keep the digits."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Numeric
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Standard
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.selection import Tally
from esquadro.formula.syntax import Call, Chain, Constant, Node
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

if TYPE_CHECKING:
    from esquadro.absorption.effects import Absorption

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
    absorption: "Absorption | None" = None
    """With it, the moments and the solution are of the columns less their effects."""

    @property
    def size(self) -> int:
        """How many coefficients are estimated."""
        return int(self.solution.aliased.tolist().count(False))

    @property
    def df_absorbed(self) -> int:
        return self.absorption.dummies.rank if self.absorption else 0

    @property
    def df_residual(self) -> int:
        return max(self.tally.n - self.size - self.df_absorbed, 0)

    @property
    def has_constant(self) -> bool:
        return self.solution.has_constant or self.absorption is not None

    @property
    def has_leverages(self) -> bool:
        return self.absorption is None or self.absorption.dummies.has_leverages

    def text_levels(self) -> dict[str, Sequence[str]]:
        """By column, absorbed ones too."""
        design, levels = self.layout.design, dict(self.layout.levels)
        keys = self.absorption.dummies.crossing.keys if self.absorption else []
        for names, frame in zip(design.absorbed, keys, strict=True):
            texts = (
                pair
                for pair in zip(names, frame, strict=True)
                if design.types[pair[0]].kind == "text"
            )
            for name, column in texts:
                levels.setdefault(name, column.unique(maintain_order=True).to_list())
        return {name: own for name, own in levels.items() if design.types[name].kind == "text"}

    def means(self) -> Floats:
        """Of the columns and then the target, in the user's units."""
        if self.absorption:
            return self.absorption.of_columns(self.layout.positions).means()
        return np.ldexp(self.solution.means, self.solution.exponents)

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
    if design.absorbed:
        from esquadro.regression.absorbed import absorbed_estimate

        return absorbed_estimate(design, source, kernel)
    moments, tally = fast_pass(design, source, kernel)
    require_rows(design, tally)
    layout = lay_out(design, moments.cells, tally.n) if design.coded else _plain_layout(design)
    refine = partial(residual_pass, design, source, moments, kernel=kernel)
    with single_blas_thread(len(layout.columns) in _SOLVED_BY_ONE_THREAD):
        solution = solve_fast(moments, layout, tally.n, is_small(layout, tally), refine)
    if solution:
        return Estimate(layout, moments, solution, tally)
    exact, second_tally = exact_pass(design, source, clean=not tally.dropped)
    if not second_tally.same_counts(tally) or set(exact.cells) != set(layout.cells):
        raise data_changed()
    if exact.cells != layout.cells:
        layout = replace(layout, cells=exact.cells)
    return Estimate(layout, exact, solve_exact(exact, layout), tally)


def is_small(layout: Layout, tally: Tally) -> bool:
    return tally.used <= _SMALL_ROWS and len(layout.columns) <= _SMALL_COLUMNS


@lru_cache(maxsize=4)
def _plain_layout(design: Design) -> Layout:
    return lay_out(design, [], 0)


def _standard(design: Design, source: Source, call: Call) -> Standard:
    """The mean and standard deviation of a call's argument over the rows that the model uses."""
    response = Numeric(call.arguments, call.text)
    alone = replace(
        design.bare(), response=response, weights=design.weights and _nonzero(design.weights)
    )
    moments, tally = exact_pass(alone, source)
    require_rows(design, tally)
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


def _nonzero(weights: Node) -> Node:
    return Chain(weights, (("!=", Constant(0.0)),))


def require_rows(design: Design, tally: Tally) -> None:
    if tally.used:
        return
    if tally.unchosen == tally.read:
        raise EsquadroError(
            "None of the {rows:,} rows meets the condition {where}. Check its spelling and case.",
            rows=tally.read,
            where=quoted(design.where),
        )
    if tally.weightless:
        raise EsquadroError("Every complete row has a weight or frequency of zero.")
    raise EsquadroError(
        "Every row has a gap in a column that the model uses. Gaps are in {names}, the most "
        "first. Leave out the emptiest.",
        names=listed(sorted(tally.gaps, key=lambda name: -tally.gaps[name])),
    )
