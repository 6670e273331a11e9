"""How many columns the levels of factors make, known before any product is summed."""

import math
from collections.abc import Mapping

from esquadro.formula.binding import Factor, Numeric, Variable
from esquadro.formula.design import Design
from esquadro.formula.terms import Term, too_wide

Contrasted = Mapping[Term, set[Variable]]


def check_levels(design: Design, counts: Mapping[str, int]) -> None:
    """`counts` may be of some rows alone: more rows could only add levels, and so columns."""
    most = design.most_columns + 1
    # The first is an upper bound, which spares most models the search for contrasts.
    if _width(design, counts, {}) > most and _width(design, counts, contrasted(design)) > most:
        raise too_wide(design.most_columns)


def _width(design: Design, counts: Mapping[str, int], contrasts: Contrasted) -> int:
    def columns(variable: Variable, term: Term) -> int:
        if isinstance(variable, Numeric):
            return len(variable.nodes)
        return counts[variable.column] - (variable in contrasts.get(term, ()))

    widths = (math.prod(columns(variable, term) for variable in term) for term in design.terms)
    return design.intercept + sum(widths)


def contrasted(design: Design) -> Contrasted:
    """A factor drops its reference where lower terms already span the term without it, and in
    any interaction if the formula names that reference."""
    spanned: dict[frozenset[Variable], set[frozenset[Variable]]] = {}
    if design.intercept or design.absorbed:
        spanned[frozenset()] = {frozenset()}
    found = {}
    for term in sorted(design.terms, key=len):
        factors = frozenset(variable for variable in term if isinstance(variable, Factor))
        earlier = spanned.setdefault(frozenset(term) - factors, set())
        found[term] = {
            factor
            for factor in term
            if (rest := factors - {factor}) in earlier or any(rest <= other for other in earlier)
        }
        if len(term) > 1 and design.obeys_references:
            found[term] |= {factor for factor in factors if factor.reference is not None}
        earlier.add(factors)
    return found
