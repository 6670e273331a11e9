"""One model for each of several responses."""

from collections.abc import Sequence
from typing import Any, Unpack

from esquadro import limits
from esquadro.document.several import Responses
from esquadro.errors import EsquadroError, names_of
from esquadro.formula.design import Design
from esquadro.formula.inputs import Input
from esquadro.formula.syntax import (
    Name,
    parse_expression,
    right_side,
    walk,
)
from esquadro.formula.typed import as_term
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.linear.fit import Fit, fit_projection, require_linear
from esquadro.message import quoted
from esquadro.models.request import Request
from esquadro.solving.from_rows import project_each
from esquadro.sources import ReadOptions, Source
from esquadro.sources.base import fold


def ols_each(
    responses: Sequence[str],
    terms: str,
    data: Any,
    *,
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    cov: str | None = None,
    level: float = DEFAULT_LEVEL,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> Responses[Fit]:
    """Fit several responses to the same terms, in one pass. Each keeps its own complete rows.

    `terms` is the right side of a formula, and the rest is as for `ols`.
    """
    formula = f"y ~ {str(terms).strip().removeprefix('~').strip()}"
    request = Request(
        formula,
        data,
        LEAST_SQUARES,
        where,
        weights,
        freq,
        cov,
        level=level,
        reading=reading,
        client=client,
    )
    source = request.opened()
    fits = fit_each(for_each(request, names_of(responses), source), source)
    return Responses({fit.design.response.label: fit for fit in fits})


def for_each(request: Request, responses: Sequence[str], source: Source) -> list[Request]:
    """The request with each response in place of its own. "." stands for none of them."""
    if not 0 < len(responses) <= limits.RESPONSES:
        raise EsquadroError("Name from 1 to {most:,} responses.", most=limits.RESPONSES)
    sides = [as_term(text, source.finder) for text in responses]
    folded = [fold(side) for side in sides]
    for text, own in zip(responses, folded, strict=True):
        if folded.count(own) > 1:
            raise EsquadroError("The response {name} is given twice.", name=quoted(text))
    if sides[1:]:
        nodes = (node for side in sides for node in walk(parse_expression(side)))
        request = request.without([*dict.fromkeys(n.name for n in nodes if isinstance(n, Name))])
    terms = right_side(request.formula).strip()
    return [request._replace(formula=f"{side} ~ {terms}") for side in sides]


def held_designs(requests: Sequence[Request], source: Source) -> list[Design]:
    """What follows the shared pass goes response by response, so the source keeps their columns."""
    designs = [request.design(source) for request in requests]
    source.hold([Input.of(key).column for design in designs for key in design.keys])
    return designs


def fit_each(requests: Sequence[Request], source: Source) -> list[Fit]:
    designs = held_designs(requests, source)
    require_linear(requests[0], designs[0])
    found = zip(requests, project_each(designs, source), strict=True)
    return [fit_projection(request, plain, source) for request, plain in found]
