"""The requests for fits that go with another, on its own rows."""

from collections.abc import Iterator
from dataclasses import replace

from esquadro.errors import EsquadroError
from esquadro.formula.binding import Factor
from esquadro.formula.design import Design
from esquadro.formula.layout import Column
from esquadro.formula.syntax import Dot, parse_formula, spell_name, split_absorbed, walk
from esquadro.inference.covariances import CLASSICAL
from esquadro.linear.estimators import LEAST_SQUARES, Instrumental
from esquadro.linear.figures import LinearModel
from esquadro.linear.instruments import endogenous_terms, instrumenting_terms
from esquadro.message import quoted
from esquadro.models.request import Request
from esquadro.sources import Source, file_patterns


def under_covariance(fit: LinearModel, cov: str, order: str | None) -> tuple[Request, Source]:
    source = fit.rows()
    request = fit.request._replace(cov=cov, order=order or fit.request.order)
    _, right = parse_formula(request.formula)
    if any(isinstance(node, Dot) for node in walk(right)):  # It leaves out the clusters' columns.
        terms = [fit.design.spelt(term) for term in fit.design.terms]
        request = request._replace(formula=fit.design.rewritten(terms))
    # A file's column is read in another way once it is known to name groups.
    if request.covariance_kind.clusters and file_patterns(request.data) not in (None, ["-"]):
        source = request.opened()
    return request, source


def first_stages(fit: LinearModel) -> Iterator[tuple[str, Request, Design]]:
    """Each with the label of its endogenous column."""
    estimator = fit.request.estimator
    if not isinstance(estimator, Instrumental):
        return
    design = fit.design
    endogenous = endogenous_terms(design, estimator.endogenous_terms)
    exogenous, excluded = instrumenting_terms(design, endogenous)
    constant = [] if design.intercept or design.absorbed else ["0"]
    right = " + ".join([*constant, *map(design.spelt, (*exogenous, *excluded))])
    _, absorbed = split_absorbed(design.formula)
    cov = fit.request.cov or (None if estimator.usual_cov == CLASSICAL else estimator.usual_cov)
    for column, is_kept in zip(fit.layout.columns, fit.projection.kept, strict=True):
        if is_kept and column.term in endogenous:
            formula = f"{_as_response(design, column)} ~ {right}{absorbed}"
            request = fit.request._replace(formula=formula, estimator=LEAST_SQUARES, cov=cov)
            own = request.design(fit.rows())
            yield column.label, request, replace(own, masking=design.model_keys)


def _as_response(design: Design, column: Column) -> str:
    """The arithmetic that gives a column of the design."""
    assert column.term is not None
    levels = iter(() if isinstance(column.source, int) else column.source[1])
    parts = []
    for variable in design.terms[column.term]:
        if isinstance(variable, Factor):
            level = next(levels)
            is_number = design.types[variable.column].kind in ("number", "integer")
            quote = "" if is_number else '"' if "'" in level else "'"
            parts.append(f"I({spell_name(variable.column)} == {quote}{level}{quote})")
        elif len(variable.nodes) == 1:
            parts.append(design.spelt((variable,)))
        else:
            raise EsquadroError(
                "For the first stages of {name}, write each power as a term, as in x + I(x^2).",
                name=quoted(variable.label),
            )
    return f"I({' * '.join(parts)})" if parts[1:] else parts[0]
