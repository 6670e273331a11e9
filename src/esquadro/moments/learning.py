"""What `center`, `scale` and the splines learn from the rows that a model uses."""

import math
from dataclasses import replace
from fractions import Fraction

from esquadro.errors import EsquadroError
from esquadro.formula.binding import Numeric
from esquadro.formula.design import Design
from esquadro.formula.splines import SPLINES, Knots
from esquadro.formula.syntax import Call, Chain, Constant, Node
from esquadro.formula.transforms import TRANSFORMS, Standard
from esquadro.message import quoted
from esquadro.moments.passes import exact_pass, require_rows
from esquadro.moments.quantiles import quantiles
from esquadro.sources import Source


def with_learnt(design: Design, source: Source) -> Design:
    for call in design.learners:
        learn = _knots if call.function in SPLINES else _standard
        design = replace(design, learnt={**design.learnt, call: learn(design, source, call)})
    return design


def _knots(design: Design, source: Source, call: Call) -> Knots:
    argument, df = call.arguments
    assert isinstance(df, Constant)
    probabilities = SPLINES[call.function].probabilities(int(df.value))
    places = quantiles(design, source, argument, probabilities)
    if len(set(places)) < len(places):
        raise EsquadroError(
            "{call} would have two knots in one place, since its values repeat so much. Lower its "
            "df, or make the column a factor with C().",
            call=quoted(call.text),
        )
    return Knots(tuple(places))


def _standard(design: Design, source: Source, call: Call) -> Standard:
    """The mean and standard deviation of a call's argument."""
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
