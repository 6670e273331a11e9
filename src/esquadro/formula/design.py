"""A formula bound to a schema: which columns to compute, before any level is known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from esquadro import limits
from esquadro.formula.binding import Factor, Numeric
from esquadro.formula.inputs import is_lagged, keys_of
from esquadro.formula.syntax import (
    Call,
    Chain,
    Constant,
    Name,
    Node,
    spell_name,
    split_absorbed,
)
from esquadro.formula.terms import Term
from esquadro.formula.timeline import TimeStep, Timing
from esquadro.formula.transforms import Learnt, learning_calls
from esquadro.sources import ColumnType, NameFinder

INTERCEPT = "Intercept"


class Part(NamedTuple):
    """A product of numbers, within each cell of some factors. A term has one for each power."""

    factors: tuple[str, ...]
    product: Node | None


class RandomTerm(NamedTuple):
    """Effects that each group draws together, and which may be correlated."""

    group: tuple[str, ...]
    """The columns whose combinations are the groups."""
    group_label: str
    has_intercept: bool
    slopes: tuple[Node, ...]
    labels: tuple[str, ...]
    """Of its effects, any intercept first."""
    text: str
    """As a formula must have it."""


class Roles(NamedTuple):
    """What else, besides the formula, the user asks of the columns."""

    where: str | None = None
    weights: str | None = None
    frequency: str | None = None
    clusters: tuple[str, ...] = ()
    order: str | None = None
    instruments: str | None = None
    by: tuple[str, ...] = ()
    panel: str | None = None
    time_step: TimeStep | None = None
    most_columns: int = limits.DESIGN_COLUMNS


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
    learnt: Mapping[Node, Learnt] = field(default_factory=dict)
    masking: tuple[str, ...] = ()
    """More inputs whose gaps drop a row: one mask serves weights, clusters and side passes."""
    weights: Node | None = None
    frequency: Node | None = None
    clusters: tuple[str, ...] = ()
    order: str | None = None
    instruments: tuple[Term, ...] = ()
    absorbed: tuple[tuple[str, ...], ...] = ()
    """The columns of each absorbed factor. They take the intercept's place."""
    panel: str | None = None
    timing: Timing | None = None
    """What a lag goes by."""
    random: tuple[RandomTerm, ...] = ()
    obeys_references: bool = True
    """False for a saved model whose interaction has a column for the level that `ref=` names."""
    most_columns: int = limits.DESIGN_COLUMNS

    def with_terms(self, terms: Sequence[Term]) -> "Design":
        """Other terms, on the same rows."""
        return replace(self, terms=tuple(terms), masking=self.model_keys, learnt={})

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
        lead = [] if self.intercept or self.absorbed else ["0"]
        right = " + ".join([*lead, *terms, *(offset.label for offset in self.offsets)]) or "1"
        right = " + ".join([right, *(term.text for term in self.random)])
        return f"{self.spelt((self.response,))} ~ {right}{split_absorbed(self.formula)[1]}"

    @cached_property
    def absorbed_labels(self) -> list[str]:
        return [":".join(names) for names in self.absorbed]

    @cached_property
    def absorbed_keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for names in self.absorbed for key in names))

    @cached_property
    def random_slopes(self) -> tuple[Node, ...]:
        return tuple(node for term in self.random for node in term.slopes)

    @cached_property
    def group_keys(self) -> tuple[str, ...]:
        """Of the random terms."""
        return tuple(dict.fromkeys(key for term in self.random for key in term.group))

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
    def bare_term_labels(self) -> list[str]:
        """With each factor by its column: a:b for C(a):C(b)."""
        return [
            ":".join(v.column if isinstance(v, Factor) else v.label for v in term)
            for term in self.terms
        ]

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
        nodes = [*(part.product for part in self.parts), self.offset, *self.random_slopes]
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
    def has_lags(self) -> bool:
        return self.timing is not None and any(map(is_lagged, self.keys))

    @cached_property
    def is_plain(self) -> bool:
        """Whether every input is a column of the design as it stands."""
        bare = all(isinstance(node, Name) for node in self.dense)
        bare = bare and all(isinstance(node, Name) for node in self.random_slopes)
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
    def learners(self) -> tuple[Call, ...]:
        """The calls that learn from the rows, such as `center`, each after those inside it."""
        nodes = (
            *self.dense,
            *(part.product for part in self.coded if part.product),
            *self.random_slopes,
        )
        return tuple(dict.fromkeys(call for node in nodes for call in learning_calls(node)))


def keys_of_term(term: Term) -> tuple[str, ...]:
    nodes = (
        node for v in term for node in (v.nodes if isinstance(v, Numeric) else [Name(v.column)])
    )
    return keys_of(nodes)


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
