"""A formula bound to a schema: which columns to compute, before any level is known."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Binder, Factor, Numeric, Variable
from esquadro.formula.evaluate import STANDARDISERS, Standard
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.selection import bind_condition
from esquadro.formula.syntax import (
    Call,
    Chain,
    Constant,
    Name,
    Node,
    label,
    parse_expression,
    parse_formula,
    spell_name,
    split_absorbed,
    walk,
)
from esquadro.formula.terms import Expansion, Term, too_wide
from esquadro.message import quoted
from esquadro.sources import ColumnType, NameFinder


class Part(NamedTuple):
    """A product of numbers, within each cell of some factors. A term has one for each power."""

    factors: tuple[str, ...]
    product: Node | None


class Roles(NamedTuple):
    """What else, besides the formula, the user asks of the columns."""

    where: str | None = None
    weights: str | None = None
    frequency: str | None = None
    clusters: tuple[str, ...] = ()
    order: str | None = None
    instruments: str | None = None
    by: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Design:
    formula: str
    where: str | None
    types: Mapping[str, ColumnType]
    """The columns that the formula and the condition mention, in the data's order."""
    response: Numeric
    terms: tuple[Term, ...]
    offsets: tuple[Numeric, ...]
    intercept: bool
    condition: Node | None
    standards: Mapping[Node, Standard] = field(default_factory=dict)
    masking: tuple[str, ...] = ()
    """More inputs whose gaps drop a row: one mask serves weights, clusters and side passes."""
    weights: Node | None = None
    frequency: Node | None = None
    clusters: tuple[str, ...] = ()
    order: str | None = None
    instruments: tuple[Term, ...] = ()
    absorbed: tuple[tuple[str, ...], ...] = ()
    """The columns of each absorbed factor. They take the intercept's place."""

    def with_terms(self, terms: Sequence[Term]) -> "Design":
        """Other terms, on the same rows."""
        return replace(self, terms=tuple(terms), masking=self.model_keys, standards={})

    def bare(self) -> "Design":
        """Nothing to compute, on the same rows."""
        one = Numeric((Constant(1.0),), "")
        return replace(self, response=one, terms=(), offsets=(), masking=self.model_keys)

    def spelt(self, term: Term, anew: Mapping[str, str] | None = None) -> str:
        """As a formula must have it, with some variables, by their labels, spelt `anew`."""
        finder = NameFinder(self.types)
        own = (spell_name(v.label) if finder.matches(v.label) else v.label for v in term)
        return ":".join((anew or {}).get(v.label, text) for v, text in zip(term, own, strict=True))

    def amended(self, more: str) -> str:
        """The formula with more text after its terms."""
        terms, absorbed = split_absorbed(self.formula)
        return f"{terms} {more}{absorbed}"

    def rewritten(self, terms: Sequence[str]) -> str:
        """The formula with other terms, given as text."""
        lead = ["0"] * (not self.intercept and not self.absorbed)
        right = " + ".join([*lead, *terms, *(offset.label for offset in self.offsets)]) or "1"
        return f"{self.spelt((self.response,))} ~ {right}{split_absorbed(self.formula)[1]}"

    @cached_property
    def absorbed_keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for names in self.absorbed for key in names))

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights or self.frequency)

    @cached_property
    def target_keys(self) -> tuple[str, ...]:
        return keys_of(self.response.nodes)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return tuple(dict.fromkeys(part for term in self.terms for part in parts_of(term)))

    @cached_property
    def term_labels(self) -> list[str]:
        return [":".join(variable.label for variable in term) for term in self.terms]

    @cached_property
    def offset(self) -> Node | None:
        """The sum of the offsets."""
        nodes = [offset.nodes[0] for offset in self.offsets]
        if len(nodes) < 2:
            return nodes[0] if nodes else None
        return Chain(nodes[0], tuple(("+", node) for node in nodes[1:]), "offset")

    @cached_property
    def target(self) -> Node:
        """What the terms explain: the response less any offset."""
        response = self.response.nodes[0]
        if self.offset is None:
            return response
        return Chain(response, (("-", self.offset),), f"{self.response.label} - offset")

    @cached_property
    def dense(self) -> tuple[Node, ...]:
        """The columns that involve no factor; the target is the last."""
        return (*(p.product for p in self.parts if p.product and not p.factors), self.target)

    @cached_property
    def coded(self) -> tuple[Part, ...]:
        return tuple(part for part in self.parts if part.factors)

    @cached_property
    def factor_keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for part in self.coded for key in part.factors))

    @cached_property
    def predictor_keys(self) -> tuple[str, ...]:
        nodes = [*(part.product for part in self.parts), self.offset]
        keys = (*keys_of(filter(None, nodes)), *self.factor_keys, *self.absorbed_keys)
        return tuple(dict.fromkeys(keys))

    @cached_property
    def model_keys(self) -> tuple[str, ...]:
        """The inputs in which a gap drops the row."""
        keys = (*self.predictor_keys, *self.target_keys, *self.masking)
        return tuple(dict.fromkeys(keys))

    @cached_property
    def keys(self) -> list[str]:
        """Every input that a pass reads."""
        condition = keys_of([self.condition] if self.condition else [])
        return list(dict.fromkeys((*self.model_keys, *condition)))

    @cached_property
    def is_plain(self) -> bool:
        """Whether every input is a column of the design as it stands."""
        bare = all(isinstance(node, Name) for node in self.dense)
        return bare and not self.coded and self.condition is None

    @cached_property
    def starts_with_constant(self) -> bool:
        """Whether the first term spans the constant, so that the others may be shifted."""
        return self.intercept or bool(self.absorbed) or self.constant_term == self.terms[0]

    @cached_property
    def constant_term(self) -> Term | None:
        """With no intercept, the term of factors alone that takes a column for every cell."""
        candidates = (term for term in self.terms if all(isinstance(v, Factor) for v in term))
        return None if self.intercept or self.absorbed else min(candidates, key=len, default=None)

    @cached_property
    def standardisers(self) -> tuple[Call, ...]:
        """The calls of `center` and `scale`, each after those inside it."""
        nodes = (*self.dense, *(part.product for part in self.coded if part.product))
        calls = (part for node in nodes for part in walk(node) if isinstance(part, Call))
        return tuple(dict.fromkeys(call for call in calls if call.function in STANDARDISERS))


def build_design(
    formula: str, roles: Roles, names: Sequence[str], type_of: Callable[[str], ColumnType]
) -> Design:
    left, right = parse_formula(formula)
    binder = Binder(NameFinder(names), type_of)
    response = Numeric((binder.arithmetic(left),), label(left))
    responding = {Input.of(key).column for key in keys_of(response.nodes)}
    if not responding:
        raise EsquadroError(
            "The response {text} names no column. If it is a name, put it between backticks.",
            text=quoted(response.label),
        )
    weights, frequency = (None if text is None else binder.quantity(text) for text in roles[1:3])
    absorbed: tuple[tuple[str, ...], ...] = ()
    if isinstance(right, Chain) and [operator for operator, _ in right.rest] == ["|"]:
        absorbed = _absorbed(right.rest[0][1], binder)
        right = right.first
    clusters = tuple(map(binder.find, roles.clusters))
    grouping = (*clusters, *map(binder.find, roles.by), *(key for f in absorbed for key in f))
    instruments = _terms(roles.instruments, binder) if roles.instruments else ()
    outside = (key for term in instruments for key in keys_of_term(term))
    masking = (*keys_of(filter(None, (weights, frequency))), *grouping, *outside)
    # A column that only weights, groups or instruments is not among those that "." means.
    alone = (node.name for node in (weights, frequency) if isinstance(node, Name))
    taken = {*responding, *alone, *grouping, *(key for t in instruments for key in keys_of_term(t))}
    expansion = Expansion(right, binder.variable, lambda: (n for n in names if n not in taken))
    terms = tuple(term for term in expansion.terms if not any(map(_is_offset, term)))
    _check_terms(response, terms, expansion.intercept or bool(absorbed))
    intercept = expansion.intercept and not absorbed
    condition = None if roles.where is None else bind_condition(roles.where, binder)
    order = None if roles.order is None else binder.find(roles.order)
    types = {name: binder.types[name] for name in names if name in binder.types}
    offsets = _offsets([term for term in expansion.terms if any(map(_is_offset, term))])
    return Design(
        *(formula, roles.where, types, response, terms, offsets, intercept, condition),
        masking=(*masking, order) if order else masking,
        weights=weights,
        frequency=frequency,
        clusters=clusters,
        order=order,
        instruments=instruments,
        absorbed=absorbed,
    )


def _absorbed(node: Node, binder: Binder) -> tuple[tuple[str, ...], ...]:
    """Every column counts as a factor. One that is also within an interaction adds nothing."""

    def factor(part: Node) -> Factor:
        variable = (
            Factor(binder.find(part.name), "") if isinstance(part, Name) else binder.variable(part)
        )
        if not isinstance(variable, Factor):
            raise EsquadroError(
                'Only columns, and interactions such as a:b, go after "|"; not {text}.',
                text=quoted(label(part)),
            )
        return Factor(variable.column, "")

    terms = Expansion(node, factor, tuple).terms
    if not 0 < len(terms) <= limits.ABSORBED_FACTORS:
        raise EsquadroError('Name 1 to {most} factors after "|".', most=limits.ABSORBED_FACTORS)
    own = (term for term in terms if not any(set(term) < set(other) for other in terms))
    return tuple(keys_of_term(term) for term in own)


def other_terms(design: Design, text: str) -> tuple[Term, ...]:
    """Terms of the columns that the design already has."""
    return _terms(text, Binder(NameFinder(design.types), design.types.__getitem__))


def keys_of_term(term: Term) -> tuple[str, ...]:
    nodes = (
        node for v in term for node in (v.nodes if isinstance(v, Numeric) else [Name(v.column)])
    )
    return keys_of(nodes)


def _terms(text: str, binder: Binder) -> tuple[Term, ...]:
    node = Name(text) if binder.is_column(text) else parse_expression(text)
    return tuple(Expansion(node, binder.variable, tuple).terms)


def declared_factors(formula: str) -> list[str]:
    """The names in C() or after "|", whose words a reader must not take for typos."""
    if isinstance(formula, str) and not re.search(r"C\s*\(|\|", formula):
        return []
    right = parse_formula(formula)[1]
    calls = (node for node in walk(right) if isinstance(node, Call))
    inside = [call.arguments[0] for call in calls if call.function == "C"]
    if isinstance(right, Chain) and right.rest[0][0] == "|":
        inside += walk(right.rest[0][1])
    return [node.name for node in inside if isinstance(node, Name)]


def parts_of(term: Term) -> Iterator[Part]:
    """One part for each choice of powers, the first variable's changing fastest."""
    factors = tuple(variable.column for variable in term if isinstance(variable, Factor))
    numerics = [variable for variable in term if isinstance(variable, Numeric)]
    for choice in product(*(variable.nodes for variable in reversed(numerics))):
        if len(choice) < 2:
            yield Part(factors, choice[0] if choice else None)
        else:
            first, *rest = reversed(choice)
            text = ":".join(variable.label for variable in numerics)
            yield Part(factors, Chain(first, tuple(("*", node) for node in rest), text))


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
    widths = (math.prod(len(v.nodes) for v in term if isinstance(v, Numeric)) for term in terms)
    if sum(widths) > limits.DESIGN_COLUMNS:
        raise too_wide()
