"""The passes that take rows to moments, and up the ladder."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial

import numpy as np

from esquadro.errors import EsquadroError
from esquadro.formula.binding import Numeric
from esquadro.formula.design import Design
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.selection import Tally
from esquadro.formula.syntax import Call, Chain, Constant, Node
from esquadro.formula.transforms import TRANSFORMS, Standard
from esquadro.message import listed, quoted
from esquadro.moments.exact import data_changed
from esquadro.moments.kernels import Kernel, choose_kernel
from esquadro.moments.passes import exact_pass, fast_pass, residual_pass
from esquadro.solving.ladder import Moments, solved
from esquadro.solving.projection import Projection
from esquadro.sources import Source


def project(design: Design, source: Source) -> Projection:
    """Ordinary or weighted least squares."""
    for call in design.standardisers:
        standards = {**design.standards, call: _standard(design, source, call)}
        design = replace(design, standards=standards)
    kernel = choose_kernel(source.rows, len(design.dense))
    if design.absorbed:
        return _within_groups(design, source, kernel)
    sums, tally = fast_pass(design, source, kernel)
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
    scaled_sd = math.isqrt(((squares * count - total**2) << 128) // (count * max(tally.n - 1, 1)))
    if TRANSFORMS[call.function].needs_variation and not scaled_sd:
        raise EsquadroError(
            "{call} is undefined: the value is the same on every row. Leave the term out.",
            call=quoted(call.text),
        )
    return Standard(
        float(mean), float(mean - Fraction(float(mean))), float(scaled_sd * unit / 2**64)
    )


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
