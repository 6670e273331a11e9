"""Text such as "A = B, 2*C + D = 1" as linear equations in the coefficients."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.layout import Layout
from esquadro.message import quoted
from esquadro.sources import NameFinder

_NUMBER = r"(?:[0-9]+(?:[.,][0-9]+|\.)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LONGEST = 100_000


class Restriction(NamedTuple):
    """weights · coefficients = value."""

    text: str
    weights: Floats
    value: float


class _Token(NamedTuple):
    kind: str
    text: str


def restrictions(text: str, layout: Layout) -> list[Restriction]:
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
            one for tokens in statements if tokens for one in _statement(tokens, names, layout)
        ]
    for one in found or [Restriction(text, np.zeros(1), 0.0)]:
        if not (one.weights.any() and np.isfinite([*one.weights, one.value]).all()):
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
        |(?P<name>(?:{"|".join(spellings)})(?![\w\[.]))|(?P<symbol>==?|[-+−*/(),;])
        |(?P<digits>{_NUMBER})|(?P<quoted_not>[^\s=+*/,;()-]+))"""
    finder = NameFinder(names)
    packed = {"".join(name.split()): name for name in names}
    for match in re.finditer(pattern, text, re.VERBOSE | re.IGNORECASE):
        kind = match.lastgroup or ""
        typed = match[kind].replace("`", "")
        if kind in ("number", "digits"):
            yield _Token("number", typed)
        elif kind == "symbol":
            yield _Token(kind, {"==": "=", "−": "-"}.get(typed, typed))
        elif finder.matches(typed) or "".join(typed.split()) not in packed:
            try:
                yield _Token("name", finder.find(typed))
            except EsquadroError as error:
                text = "Name the coefficients as the fit's table does. {reason}"
                raise EsquadroError(text, reason=error.message) from None
        else:
            yield _Token("name", packed["".join(typed.split())])


def _statement(
    tokens: list[_Token], names: dict[str, list[int]], layout: Layout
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
        difference = _Sum(left, names, size).value - _Sum(right, names, size).value
        text = " = ".join(" ".join(token.text for token in side) for side in (left, right))
        yield Restriction(text, difference[:-1], -float(difference[-1]))


class _Sum:
    """One side of an equation, as a weight for each coefficient and then a constant."""

    def __init__(self, tokens: list[_Token], names: dict[str, list[int]], size: int) -> None:
        self._text = " ".join(token.text for token in tokens)
        self._tokens = [_Token("end", ""), *reversed(tokens)]
        self._names = names
        self._size = size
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
        value = self._factor(depth)
        while (operator := self._accept("*", "/")) or self._tokens[-1].kind == "name":
            other = self._factor(depth)
            if other[:-1].any() and (operator == "/" or value[:-1].any()):
                raise EsquadroError(
                    "{text} is not linear in the coefficients. Multiply them only by numbers, and "
                    "part hypotheses with commas.",
                    text=quoted(self._text),
                )
            number, value = (value[-1], other) if other[:-1].any() else (other[-1], value)
            value = value / number if operator == "/" else value * number
        return value

    def _factor(self, depth: int) -> Floats:
        self._require(depth < limits.FORMULA_NESTING)
        if sign := self._accept("+", "-"):
            return self._factor(depth + 1) * (1 if sign == "+" else -1)
        if self._accept("("):
            value = self._sum(depth + 1)
            self._require(bool(self._accept(")")))
            return value
        self._require(self._tokens[-1].kind in ("number", "name"))
        kind, text = self._tokens.pop()
        value = np.zeros(self._size + 1)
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
                text=quoted(self._text),
            )
