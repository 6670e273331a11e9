"""A column or a term, given on its own, as a formula must have it."""

from collections.abc import Sequence

from esquadro.errors import EsquadroError
from esquadro.formula.syntax import Call, Chain, Dot, Power, parse_expression, spell_name
from esquadro.sources import NameFinder


def as_term(text: str, finder: NameFinder) -> str:
    return text if not finder.matches(text) and is_term(text) else spell_name(text)


def is_term(text: str) -> bool:
    """Whether it reads as log(x) or a:b do, and not as a name such as "Peso (kg)" does."""
    try:
        node = parse_expression(text)
    except EsquadroError:
        return False
    if isinstance(node, Call):
        return " " not in text.partition("(")[0]
    if isinstance(node, Chain):
        return node.rest[0][0] in ":*+"
    return isinstance(node, Dot | Power) or "`" in text


def as_factor(name: str, is_text: bool) -> str:
    return spell_name(name) if is_text else f"C({spell_name(name)})"


def random_intercept(names: Sequence[str]) -> str:
    """For each combination of these columns' levels."""
    return f"(1|{':'.join(map(spell_name, names))})"
