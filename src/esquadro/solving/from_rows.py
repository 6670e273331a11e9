"""The passes that take rows to moments, and up the ladder."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from esquadro.errors import data_changed
from esquadro.formula.design import Design
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.selection import Tally
from esquadro.moments.fast import FastMoments
from esquadro.moments.kernels import Kernel, choose_kernel
from esquadro.moments.learning import with_learnt
from esquadro.moments.passes import exact_pass, fast_pass, require_rows, residual_pass
from esquadro.moments.targets import shared_pass
from esquadro.solving.ladder import Moments, solved
from esquadro.solving.projection import Projection
from esquadro.sources import Source


def project(design: Design, source: Source) -> Projection:
    """Ordinary or weighted least squares."""
    design = with_learnt(design, source)
    kernel = choose_kernel(source.rows, len(design.dense))
    if design.absorbed:
        return _within_groups(design, source, kernel)
    return solved_from(design, source, kernel, *fast_pass(design, source, kernel))


def project_each(designs: Sequence[Design], source: Source) -> list[Projection]:
    """For designs that differ only in their responses."""
    if any(design.learners or design.absorbed for design in designs):
        return [project(design, source) for design in designs]
    kernel = choose_kernel(source.rows, len(designs[0].dense) + len(designs))
    found = zip(designs, shared_pass(designs, source, kernel), strict=True)
    return [solved_from(design, source, kernel, *sums) for design, sums in found]


def solved_from(
    design: Design, source: Source, kernel: Kernel, sums: FastMoments, tally: Tally
) -> Projection:
    """Given the first pass."""
    require_rows(design, tally)
    layout = lay_out(design, sums.cells, tally.n) if design.coded else _plain_layout(design)

    def exactly() -> Moments:
        exact, again = exact_pass(design, source, clean=not tally.dropped)
        if not again.same_counts(tally) or set(exact.cells) != set(layout.cells):
            raise data_changed()
        return Moments(exact, tally)

    refine = partial(residual_pass, design, source, sums, kernel=kernel)
    return solved(layout, Moments(sums, tally), exactly, refine)


def exact_moments_of(design: Design, source: Source) -> Moments:
    """For rows that will be merged with others, whose conditioning is unknown."""
    if not design.absorbed:
        sums, tally = exact_pass(design, source)
        require_rows(design, tally)
        return Moments(sums, tally)
    from esquadro.absorption.passes import level_pass, precise_pass, within

    found = level_pass(design, source, choose_kernel(source.rows, len(design.dense)))
    require_rows(design, found.tally)
    _, rough = within(found)
    sums, absorption = precise_pass(design, source, found.moments.cells, rough, found.tally)
    return Moments(sums, found.tally, absorption)


def _within_groups(design: Design, source: Source, kernel: Kernel) -> Projection:
    from esquadro.absorption.passes import level_pass, precise_pass, within

    found = level_pass(design, source, kernel)
    tally = found.tally
    require_rows(design, tally)
    sums, absorption = within(found)
    layout = lay_out(design, sums.cells, tally.n)
    products = found.moments.products
    with np.errstate(all="ignore"):
        norms = np.sqrt(products.diagonal()) + np.abs(found.moments.shift) * products[0, 0] ** 0.5

    def exactly() -> Moments:
        exact, corrected = precise_pass(design, source, sums.cells, absorption, tally)
        return Moments(exact, tally, corrected)

    first = Moments(sums, tally, absorption)
    return solved(layout, first, exactly, absorbed_norms=norms[layout.positions])


@lru_cache(maxsize=4)
def _plain_layout(design: Design) -> Layout:
    return lay_out(design, [], 0)
