"""Values of k as users give them: one, one for each term, or a grid in SAS's notation."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.message import listed, quoted
from esquadro.solving.standardised import Standardised
from esquadro.sources import NameFinder

NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]+|\.)?|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_STRETCH = re.compile(rf"({NUMBER})(?:\s*to\s*({NUMBER})\s*by\s*({NUMBER}))?(?:[\s;]+|$)", re.I)
_NAMED = re.compile(rf"(.+?)=\s*({NUMBER})(?:[\s,;]+|$)")
_LARGEST = 1e100


def checked_k(value: object) -> float:
    if isinstance(value, Real | Decimal) and 0 <= float(value) <= _LARGEST:
        return float(value) + 0.0
    raise EsquadroError(
        "k must be a finite number that is not negative, such as 0.01, not {value}.",
        value=float(value) if isinstance(value, Decimal) else value,
    )


def grid(given: object) -> Floats:
    if isinstance(given, str):
        values: Iterable[object] = _parsed(given)
    else:
        values = given if isinstance(given, Iterable) else [given]
    ks = []
    for value in values:
        ks.append(checked_k(value))
        if len(ks) > limits.GRID_POINTS:
            raise EsquadroError(
                "The grid has more than {limit:,} values of k. Take longer steps.",
                limit=limits.GRID_POINTS,
            )
    if not ks:
        raise EsquadroError(
            'The grid of k is empty. Write it from low to high, as in "0.01 to 0.05 by .001".'
        )
    return np.array(ks)


def by_column(given: Any, design: Standardised) -> Floats:
    """From a k for each term or column, in order, or by name with 0 for the rest."""
    layout = design.projection.layout
    terms = layout.design.term_labels
    slopes = layout.columns[layout.design.intercept :]
    if isinstance(given, str) and "=" in given:
        given = _named(given)
    if not isinstance(given, Mapping):
        ks = grid(given).tolist()
        names = terms if len(ks) == len(terms) else [column.label for column in slopes]
        if len(ks) != len(names):
            raise EsquadroError(
                "There are {count} values of k for {terms} terms ({names}). Give one for all, or "
                "one for each; for a trace, use {option.trace}.",
                count=len(ks),
                terms=len(terms),
                names=listed(terms),
            )
        given = dict(zip(names, ks, strict=True))
    finder = NameFinder([*terms, *(column.label for column in slopes)])
    named = {finder.find(str(name)): checked_k(k) for name, k in given.items()}
    columns = [layout.columns[j] for j in design.columns]
    return np.array([named.get(c.label, named.get(terms[c.term or 0], 0.0)) for c in columns])


def _named(text: str) -> dict[str, float]:
    named = {}
    position = 0
    while position < len(text := text.strip()):
        if not (match := _NAMED.match(text, position)):
            raise EsquadroError(
                'Cannot understand {text}. Write each term\'s k as in "A=0.01 B=0.02".',
                text=quoted(text[position:]),
            )
        named[match[1].strip(" `")] = float(_decimal(match[2]))
        position = match.end()
    return named


def _parsed(text: str) -> Iterable[Decimal]:
    """In decimal arithmetic, so that 0.01 to 0.05 by .001 has 41 values and ends at 0.05."""
    # A comma parts values where it cannot be a decimal mark.
    plain = re.sub(r"," if "." in text else r",(?=\s|$)", " ", text).strip()
    position = 0
    while position < len(plain):
        if not (match := _STRETCH.match(plain, position)):
            raise EsquadroError(
                'Cannot understand {text}. Write values such as "0 0.1 1", or a range such as '
                '"0.01 to 0.05 by .001".',
                text=quoted(plain[position:]),
            )
        start = _decimal(match[1])
        position = match.end()
        if match[2] is None:
            yield start
        elif step := _decimal(match[3]):
            count = math.floor((_decimal(match[2]) - start) / step) + 1
            yield from (start + index * step for index in range(count))
        else:
            raise EsquadroError("The step of the grid {text} is 0.", text=quoted(text))


def _decimal(text: str) -> Decimal:
    return Decimal(text.replace(",", "."))
