"""From the text of a formula and the names of the data to a design."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Binder, Numeric, Variable
from esquadro.formula.design import Design, Roles, keys_of_term
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.random import groups_of, random_terms, split_random
from esquadro.formula.selection import bind_condition
from esquadro.formula.syntax import (
    Call,
    Name,
    Node,
    absorbed_part,
    label,
    parse_expression,
    parse_formula,
    walk,
)
from esquadro.formula.terms import Expansion, Term, too_wide
from esquadro.formula.timeline import Timing
from esquadro.message import quoted
from esquadro.sources import ColumnType, NameFinder

_MOST_REMEMBERED_NAMES = 5000


def build_design(
    formula: str, roles: Roles, names: Sequence[str], type_of: Callable[[str], ColumnType]
) -> Design:
    """The last few are remembered, since a simulation fits the same model again and again."""
    texts = (formula, "" if roles.where is None else roles.where, *roles.by)
    if len(names) > _MOST_REMEMBERED_NAMES or not all(isinstance(text, str) for text in texts):
        return _built(formula, roles, names, type_of)
    memory = _memory(formula, roles, tuple(names))
    for design, types in memory[:]:
        if all(type_of(name) == own for name, own in types.items()):
            return design
    asked: dict[str, ColumnType] = {}
    design = _built(formula, roles, names, lambda name: asked.setdefault(name, type_of(name)))
    memory[:] = [(design, asked)]
    return design


@lru_cache(maxsize=4)
def _memory(*_: Hashable) -> list[tuple[Design, dict[str, ColumnType]]]:
    """Room for a design, with the types that it was built on."""
    return []


def _built(
    formula: str, roles: Roles, names: Sequence[str], type_of: Callable[[str], ColumnType]
) -> Design:
    left, right = parse_formula(formula)
    binder = Binder(NameFinder(names), type_of)
    order = None if roles.order is None else binder.find(roles.order)
    panel = None if roles.panel is None else binder.find(roles.panel)
    series = (*([panel] if panel else ()), *map(binder.find, roles.by))
    if order:
        binder.timing = (
            Timing(order, series, roles.time_step) if roles.time_step else Timing(order, series)
        )
    response = Numeric((binder.arithmetic(left),), label(left))
    responding = {Input.of(key).column for key in keys_of(response.nodes)}
    if not responding:
        raise EsquadroError(
            "The response {text} names no column. If it is a name, put it between backticks.",
            text=quoted(response.label),
        )
    weights = None if roles.weights is None else binder.quantity(roles.weights)
    frequency = None if roles.frequency is None else binder.quantity(roles.frequency)
    absorbed: tuple[tuple[str, ...], ...] = ()
    if sides := absorbed_part(right):
        right, factors = sides
        absorbed = _absorbed(factors, binder)
    right, chains = split_random(right)
    random = random_terms(chains, binder) if chains else ()
    if random and absorbed:
        raise EsquadroError(
            "A mixed model cannot absorb factors. Make them random, or terms with C()."
        )
    clusters = tuple(map(binder.find, roles.clusters))
    grouping = (*clusters, *series, *(key for f in absorbed for key in f))
    grouping += tuple(key for term in random for key in term.group)
    instruments = _terms(roles.instruments, binder) if roles.instruments else ()
    outside = [key for term in instruments for key in keys_of_term(term)]
    masking = (*keys_of(filter(None, (weights, frequency))), *grouping, *outside)
    masking += keys_of(node for term in random for node in term.slopes)
    # A column that only weights, groups or instruments is not among those that "." means.
    alone = (node.name for node in (weights, frequency) if isinstance(node, Name))
    taken = {*responding, *alone, *grouping, *outside}

    def others() -> Iterator[str]:
        return (name for name in names if name not in taken and not type_of(name).is_index)

    expansion = Expansion(right, binder.variable, others, roles.most_columns)
    terms = tuple(term for term in expansion.terms if not any(map(_is_offset, term)))
    _check_terms(response, terms, expansion.intercept or bool(absorbed))
    require_width(terms, roles.most_columns)
    intercept = expansion.intercept and not absorbed
    condition = None if roles.where is None else bind_condition(roles.where, binder)
    types = {name: binder.types[name] for name in names if name in binder.types}
    offsets = _offsets([term for term in expansion.terms if any(map(_is_offset, term))])
    return Design(
        formula=formula,
        where=roles.where,
        types=types,
        response=response,
        terms=terms,
        offsets=offsets,
        intercept=intercept,
        condition=condition,
        masking=(*masking, order) if order else masking,
        weights=weights,
        frequency=frequency,
        clusters=clusters,
        order=order,
        instruments=instruments,
        absorbed=absorbed,
        panel=panel,
        random=random,
        timing=binder.timing,
        most_columns=roles.most_columns,
    )


def _absorbed(node: Node, binder: Binder) -> tuple[tuple[str, ...], ...]:
    """One that is also within an interaction adds nothing."""
    terms = groups_of(node, binder)
    if not 0 < len(terms) <= limits.ABSORBED_FACTORS:
        raise EsquadroError('Name 1 to {most} factors after "|".', most=limits.ABSORBED_FACTORS)
    own = (term for term in terms if not any(set(term) < set(other) for other in terms))
    return tuple(keys_of_term(term) for term in own)


def other_terms(design: Design, text: str) -> tuple[Term, ...]:
    """Terms of the columns that the design already has."""
    binder = Binder(NameFinder(design.types), design.types.__getitem__)
    binder.timing = design.timing
    return _terms(text, binder)


def _terms(text: str, binder: Binder) -> tuple[Term, ...]:
    node = Name(text) if binder.is_column(text) else parse_expression(text)
    return tuple(Expansion(node, binder.variable, tuple).terms)


def declared_factors(formula: str) -> list[str]:
    """The names in C() or after "|", whose words a reader must not take for typos."""
    if isinstance(formula, str) and not re.search(r"(?:C|factor)\s*\(|\|", formula):
        return []
    right = parse_formula(formula)[1]
    calls = (node for node in walk(right) if isinstance(node, Call))
    inside = [call.arguments[0] for call in calls if call.function == "C"]
    if sides := absorbed_part(right):
        _, factors = sides
        inside += walk(factors)
    inside += (node for chain in split_random(right)[1] for node in walk(chain.rest[0][1]))
    return [node.name for node in inside if isinstance(node, Name)]


def _is_offset(variable: Variable) -> bool:
    return isinstance(variable, Numeric) and variable.is_offset


def _offsets(terms: list[Term]) -> tuple[Numeric, ...]:
    if any(len(term) > 1 for term in terms):
        raise EsquadroError("An offset cannot be part of an interaction. Add it with +.")
    return tuple(variable for (variable,) in terms if isinstance(variable, Numeric))


def _check_terms(response: Numeric, terms: tuple[Term, ...], intercept: bool) -> None:
    if not terms and not intercept:
        raise EsquadroError("The model has nothing to estimate. Add a term or keep the intercept.")
    if (response,) in terms:
        raise EsquadroError(
            "The response {name} is also a predictor. Take it off the right side.",
            name=quoted(response.label),
        )


def require_width(terms: Sequence[Term], most: int) -> None:
    widths = (math.prod(len(v.nodes) for v in term if isinstance(v, Numeric)) for term in terms)
    if sum(widths) > most:
        raise too_wide(most)
