"""Text such as "A = B, 2*C + D = 1" as equations in the coefficients.

A ratio, or any other function, is replaced by its tangent at the estimates: the delta method.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.formula.layout import Layout
from esquadro.formula.transforms import TRANSFORMS
from esquadro.message import quoted
from esquadro.sources import NameFinder

_NUMBER = r"(?:[0-9]+(?:[.,][0-9]+|\.)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LONGEST = 100_000
_FUNCTIONS = [name for name, own in TRANSFORMS.items() if not own.learns]


class Restriction(NamedTuple):
    """weights · coefficients = value."""

    text: str
    weights: Floats
    value: float
    is_linear: bool = True
    divisors: Sequence[Floats] = ()
    """Each as its weights, and then its constant."""


class _Token(NamedTuple):
    kind: str
    text: str


def restrictions(text: str, layout: Layout, estimates: Floats) -> list[Restriction]:
    """A term or coefficient on its own, with no "=", is set to 0."""
    if not isinstance(text, str) or not text.strip() or len(text) > _LONGEST:
        raise EsquadroError('A hypothesis is text such as "A = B, C = 0".')
    names = _names(layout)
    statements: list[list[_Token]] = [[]]
    for token in _tokens(text, names):
        if token.kind == "symbol" and token.text in ",;":
            statements.append([])
        else:
            statements[-1].append(token)
    with np.errstate(all="ignore"):
        found = [
            one
            for tokens in statements
            if tokens
            for one in _statement(tokens, names, layout, estimates)
        ]
    for one in found or [Restriction(text, np.zeros(1), 0.0)]:
        is_finite = np.isfinite([*one.weights, one.value]).all()
        if not (is_finite or one.is_linear):
            raise EsquadroError("{text} is undefined at the estimates.", text=quoted(one.text))
        if not (one.weights.any() and is_finite):
            raise EsquadroError("{text} says nothing about a coefficient.", text=quoted(one.text))
    return found


def _names(layout: Layout) -> dict[str, list[int]]:
    names: dict[str, list[int]] = {}
    for j, column in enumerate(layout.columns):
        if column.term is not None:
            names.setdefault(layout.design.term_labels[column.term], []).append(j)
    return names | {label: [j] for j, label in enumerate(layout.labels)}


def _tokens(text: str, names: dict[str, list[int]]) -> Iterator[_Token]:
    """Names go as the table of coefficients prints them, so the longest that fits is the one."""
    spellings = (re.escape(n).replace(r"\ ", r"\s*") for n in sorted(names, key=len, reverse=True))
    pattern = rf"""\s*(?:`(?P<quoted>[^`]+)`(?![\[:])|(?P<number>{_NUMBER})(?![^\W\d])
        |(?P<name>(?:{"|".join(spellings)})(?![\w\[.]))|(?P<symbol>==?|\*\*|[-+−*/^(),;])
        |(?P<function>(?:{"|".join(_FUNCTIONS)})(?=\())
        |(?P<digits>{_NUMBER})|(?P<quoted_not>[^\s=+*/^,;()-]+))"""
    finder = NameFinder(names)
    packed = {"".join(name.split()): name for name in names}
    for match in re.finditer(pattern, text, re.VERBOSE | re.IGNORECASE):
        kind = match.lastgroup or ""
        typed = match[kind].replace("`", "")
        if kind in ("number", "digits"):
            yield _Token("number", typed)
        elif kind == "symbol":
            yield _Token(kind, {"==": "=", "−": "-", "**": "^"}.get(typed, typed))
        elif kind == "function":
            yield _Token(kind, typed.lower())
        elif finder.matches(typed) or "".join(typed.split()) not in packed:
            try:
                yield _Token("name", finder.find(typed))
            except EsquadroError as error:
                text = "Name the coefficients as the fit's table does. {reason}"
                raise EsquadroError(text, reason=error.message) from None
        else:
            yield _Token("name", packed["".join(typed.split())])


def _statement(
    tokens: list[_Token], names: dict[str, list[int]], layout: Layout, estimates: Floats
) -> Iterator[Restriction]:
    size = len(layout.columns)
    sides = [list[_Token]()]
    for token in tokens:
        sides.append([]) if token == ("symbol", "=") else sides[-1].append(token)
    if len(sides) > 2 and any("," in token.text for token in tokens if token.kind == "number"):
        raise EsquadroError(
            "A comma between digits could be a decimal mark, or part two hypotheses. Put a space "
            "after it, or write decimals with a point."
        )
    if len(sides[0]) == 1 and sides[0][0].kind == "name" and sides[1:] in ([], [[("number", "0")]]):
        for j in names[sides[0][0].text]:
            yield Restriction(f"{layout.labels[j]} = 0", np.eye(1, size, j)[0], 0.0)
        return
    for left, right in pairwise(sides if sides[1:] else [*sides, [_Token("number", "0")]]):
        one, other = (_Sum(side, names, estimates) for side in (left, right))
        difference = one.value - other.value
        yield Restriction(
            text=f"{one.text} = {other.text}",
            weights=difference[:-1],
            value=-float(difference[-1]),
            is_linear=one.is_linear and other.is_linear,
            divisors=[*one.divisors, *other.divisors],
        )


class _Sum:
    """One side of an equation, as a weight for each coefficient and then a constant."""

    def __init__(
        self, tokens: list[_Token], names: dict[str, list[int]], estimates: Floats
    ) -> None:
        spaced = " ".join(token.text + "\0" * (token.kind == "function") for token in tokens)
        self.text = spaced.replace("\0 ", "").replace("( ", "(").replace(" )", ")")
        self.is_linear = True
        self.divisors: list[Floats] = []
        self._tokens = [_Token("end", ""), *reversed(tokens)]
        self._names = names
        self._point = np.append(np.nan_to_num(estimates), 1.0)
        self.value = self._sum(0)
        self._require(len(self._tokens) == 1)

    def _accept(self, *symbols: str) -> str:
        kind, text = self._tokens[-1]
        return self._tokens.pop().text if kind == "symbol" and text in symbols else ""

    def _sum(self, depth: int) -> Floats:
        total = self._product(depth)
        while sign := self._accept("+", "-"):
            total = total + self._product(depth) * (1 if sign == "+" else -1)
        return total

    def _product(self, depth: int) -> Floats:
        value = self._power(depth)
        while (operator := self._accept("*", "/")) or self._tokens[-1].kind == "name":
            # Two names side by side are two hypotheses that lack their comma.
            self._require(bool(operator) or not value[:-1].any())
            other = self._power(depth)
            value = self._divided(value, other) if operator == "/" else self._times(value, other)
        return value

    def _times(self, one: Floats, other: Floats) -> Floats:
        if not (one[:-1].any() and other[:-1].any()):
            product: Floats = other * one[-1] if other[:-1].any() else one * other[-1]
            return product
        a, b = one @ self._point, other @ self._point
        return self._tangent(a * b, one * b + other * a)

    def _divided(self, one: Floats, other: Floats) -> Floats:
        if not other[:-1].any():
            quotient: Floats = one / other[-1]
            return quotient
        self.divisors.append(other)
        a, b = one @ self._point, other @ self._point
        return self._tangent(a / b, (one - other * (a / b)) / b)

    def _power(self, depth: int) -> Floats:
        base = self._factor(depth)
        if not self._accept("^"):
            return base
        exponent = self._power(depth + 1)
        a, b = base @ self._point, exponent @ self._point
        slopes = base * (b * a ** (b - 1))
        if exponent[:-1].any():
            slopes = slopes + exponent * (a**b * np.log(a))
        return self._tangent(a**b, slopes)

    def _tangent(self, value: float, slopes: Floats) -> Floats:
        self.is_linear &= not slopes[:-1].any()
        return np.append(slopes[:-1], value - slopes[:-1] @ self._point[:-1])

    def _factor(self, depth: int) -> Floats:
        self._require(depth < limits.FORMULA_NESTING)
        if sign := self._accept("+", "-"):
            return self._power(depth + 1) * (1 if sign == "+" else -1)
        if self._tokens[-1].kind == "function":
            function = TRANSFORMS[self._tokens.pop().text]
            inner = self._factor(depth + 1)
            x = np.array([inner @ self._point])
            return self._tangent(
                function.apply(Doubled(x), None).high[0], inner * function.slope(x, None)
            )
        if self._accept("("):
            value = self._sum(depth + 1)
            self._require(bool(self._accept(")")))
            return value
        self._require(self._tokens[-1].kind in ("number", "name"))
        kind, text = self._tokens.pop()
        value = np.zeros(len(self._point))
        if kind == "number":
            value[-1] = float(text.replace(",", "."))
        elif len(self._names[text]) == 1:
            value[self._names[text]] = 1.0
        else:
            raise EsquadroError(
                "{name} has several coefficients. Name one, or give it alone.", name=quoted(text)
            )
        return value

    def _require(self, holds: bool) -> None:
        if not holds:
            raise EsquadroError(
                'Cannot understand {text}. Write equations such as "A = B, 2*C + D = 1".',
                text=quoted(self.text),
            )
