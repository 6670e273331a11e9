"""Random terms, in lme4's notation: (1|g), (x|g), (x||g), (0 + x|g), (1|a/b) and (1|a:b)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Binder, Factor, Numeric
from esquadro.formula.design import INTERCEPT, RandomTerm, keys_of_term, parts_of
from esquadro.formula.syntax import (
    Chain,
    Constant,
    Name,
    Node,
    absorbed_part,
    label,
    parse_formula,
    spell_name,
    split_absorbed,
)
from esquadro.formula.terms import Expansion, Term
from esquadro.message import quoted


def split_random(right: Node) -> tuple[Node, list[Chain]]:
    """The right side of a formula without its random terms, and those."""
    operands = [("+", right)]
    if isinstance(right, Chain) and right.rest[0][0] in "+-" and not right.is_bracketed:
        operands = [("+", right.first), *right.rest]
    random = [node for symbol, node in operands if symbol == "+" and is_random(node)]
    if not random:
        return right, []
    fixed = tuple(
        (symbol, node) for symbol, node in operands if not any(node is one for one in random)
    )
    rest = Chain(Constant(1.0), fixed, label(right)) if fixed else Constant(1.0)
    return rest, [node for node in random if isinstance(node, Chain)]


def is_random(node: Node) -> bool:
    return isinstance(node, Chain) and node.is_bracketed and [s for s, _ in node.rest] == ["|"]


def has_random_terms(formula: object) -> bool:
    if not (isinstance(formula, str) and "|" in formula):
        return False
    _, right = parse_formula(formula)
    fixed, _ = absorbed_part(right) or (right, None)
    return bool(split_random(fixed)[1])


def random_terms(chains: Sequence[Chain], binder: Binder) -> tuple[RandomTerm, ...]:
    terms = tuple(term for chain in chains for term in _terms_of(chain, binder))
    effects = Counter(
        (frozenset(term.group), effect)
        for term in terms
        for effect in ((None,) if term.has_intercept else ()) + term.slopes
    )
    for (group, _), count in effects.items():
        if count > 1:
            raise EsquadroError(
                "The groups of {name} have the same random effect twice. A term has an intercept "
                "unless it begins with 0, as in (1|g) + (0 + x|g).",
                name=quoted(":".join(sorted(group))),
            )
    if len(effects) > limits.RANDOM_EFFECTS:
        raise EsquadroError(
            "A model takes at most {most} kinds of random effect.", most=limits.RANDOM_EFFECTS
        )
    return terms


def groups_of(node: Node, binder: Binder) -> list[Term]:
    """Every column after "|" counts as a factor."""

    def factor(part: Node) -> Factor:
        variable = (
            binder.variable(part)
            if not isinstance(part, Name)
            else Factor(binder.find(part.name), part.name)
        )
        if not isinstance(variable, Factor):
            raise EsquadroError(
                'Only columns, and interactions such as a:b, go after "|"; not {text}.',
                text=quoted(label(part)),
            )
        return Factor(variable.column, variable.column)

    return Expansion(node, factor, tuple).terms


def _terms_of(chain: Chain, binder: Binder) -> Iterator[RandomTerm]:
    ((_, grouping),) = chain.rest
    effects = Expansion(chain.first, binder.variable, tuple)
    groups = groups_of(grouping, binder)
    if not (groups and (effects.terms or effects.intercept)):
        raise EsquadroError(
            "{text} has no effect, or no groups. Write (1|g) or (x|g).",
            text=quoted(f"({chain.text})"),
        )
    slopes = [_Slopes.of(term, chain, binder) for term in effects.terms]
    parts = [(effects.intercept, slopes)]
    if split_absorbed(chain.text)[1].startswith("||"):
        parts = [*([(True, [])] if effects.intercept else ()), *((False, [one]) for one in slopes)]
    for group in groups:
        names = keys_of_term(group)
        for has_intercept, own in parts:
            spelt = " + ".join(["1" if has_intercept else "0", *(one.text for one in own)])
            yield RandomTerm(
                group=names,
                group_label=":".join(names),
                has_intercept=has_intercept,
                slopes=tuple(node for one in own for node in one.nodes),
                labels=(
                    *([INTERCEPT] if has_intercept else ()),
                    *(text for one in own for text in one.labels),
                ),
                text=f"({spelt}|{':'.join(map(spell_name, names))})",
            )


class _Slopes(NamedTuple):
    """Of one term before the "|"."""

    nodes: list[Node]
    labels: list[str]
    text: str

    @classmethod
    def of(cls, term: Term, chain: Chain, binder: Binder) -> "_Slopes":
        if not all(isinstance(variable, Numeric) and not variable.is_offset for variable in term):
            raise EsquadroError(
                "In {text}, a random slope must be of a number. For an effect of each level f in "
                "each group g, write (1|g) + (1|g:f); for a factor of two levels, (I(f == 'b')|g).",
                text=quoted(f"({chain.text})"),
            )
        nodes = [part.product for part in parts_of(term) if part.product]
        name = ":".join(variable.label for variable in term)
        labels = [f"{name}[{j + 1}]" for j in range(len(nodes))] if nodes[1:] else [name]
        spelt = (spell_name(v.label) if binder.is_column(v.label) else v.label for v in term)
        return cls(nodes, labels, ":".join(spelt))
