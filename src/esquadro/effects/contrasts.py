"""Users' own contrasts of means: weights, or one set of levels against another."""

import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from esquadro.arrays import Floats
from esquadro.effects.conditions import level_among
from esquadro.errors import EsquadroError
from esquadro.message import listed, quoted
from esquadro.sources import NameFinder

Contrasts = str | Sequence[Any] | Mapping[str, Any] | None

_WEIGHT = r"[-+]?(?:[0-9]+(?:[.,][0-9]+)?|\.[0-9]+)(?:/[1-9][0-9]*)?"
_VERSUS = re.compile(r"\s+(?:vs\.?|versus)\s+", re.IGNORECASE)
_MULTIPLE = rf"\s*(?P<sign>[-+]?)\s*(?:(?P<weight>{_WEIGHT})(?:\s*\*\s*|\s+|(?=[^\W\d])))??"


def contrasts_of(given: Contrasts, levels: Sequence[str]) -> dict[str, Floats]:
    """By name, the weight of each level."""
    contrasts = {}
    for name, own in _named(given):
        weights = _weights(own, levels)
        if not (weights.any() and np.isfinite(weights).all()):
            raise EsquadroError("The contrast {name} gives no level a weight.", name=quoted(name))
        contrasts[name] = weights
    return contrasts


def place_of(level: object, levels: Sequence[str]) -> int:
    typed = str(level).strip()
    if (name := level_among(levels, typed, may_be_number=True)) is not None:
        return levels.index(name)
    raise EsquadroError(
        "There is no level {level}. The levels are {levels}.",
        level=quoted(typed),
        levels=listed(levels, 20),
    )


def _named(given: Contrasts) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from ((str(name), own) for name, own in given.items())
        return
    each = [] if given is None else [given] if isinstance(given, str) else list(given)
    for own in [each] if each and isinstance(each[0], Real) else each:
        name, colon, rest = own.partition(": ") if isinstance(own, str) else (str(own), "", "")
        yield name.strip(), rest if colon else own


def _weights(given: Any, levels: Sequence[str]) -> Floats:
    if isinstance(given, str):
        return _typed(given.strip().replace("−", "-"), levels)
    values = list(given.values() if isinstance(given, Mapping) else np.ravel(given))
    if not all(isinstance(value, Real) for value in values):
        raise _unclear(given)
    if isinstance(given, Mapping):
        places = [place_of(level, levels) for level in given]
        return np.bincount(np.array(places, np.int64), values, len(levels)).astype(np.float64)
    if len(values) != len(levels):
        raise EsquadroError(
            "A contrast takes a weight for each of the {count:,} levels, {levels}; this has "
            "{given:,}.",
            count=len(levels),
            levels=listed(levels, 20),
            given=len(values),
        )
    return np.array(values, np.float64)


def _typed(text: str, levels: Sequence[str]) -> Floats:
    if len(sides := _VERSUS.split(text)) == 2:
        left, right = (_mean_of(side, levels) for side in sides)
        if (left * right).any():
            raise EsquadroError("{text} has a level on both sides.", text=quoted(text))
        return left - right
    words = re.split(r"\s*;\s*|,?\s+", text) if re.search(r"[\s;]", text) else text.split(",")
    if words[1:] and all(re.fullmatch(_WEIGHT, word) for word in words):
        return _weights(list(map(_number, words)), levels)
    names = "|".join(map(re.escape, sorted(levels, key=len, reverse=True)))
    term = re.compile(rf"{_MULTIPLE}`?(?P<level>{names})`?\s*(?=[-+]|$)", re.IGNORECASE)
    weights = np.zeros(len(levels))
    position = 0
    while position < len(text):
        if not (found := term.match(text, position)):
            raise _unclear(text)
        size = _number(found["weight"] or "1")
        weights[place_of(found["level"], levels)] += -size if found["sign"] == "-" else size
        position = found.end()
    return weights


def _mean_of(text: str, levels: Sequence[str]) -> Floats:
    is_one = NameFinder(levels).matches(text.strip())
    names = [text] if is_one else re.split(r"[,;+]" if re.search("[,;+]", text) else r"\s+", text)
    weights = np.zeros(len(levels))
    weights[[place_of(name, levels) for name in names]] = 1.0
    shares: Floats = weights / weights.sum()
    return shares


def _number(text: str) -> float:
    top, _, bottom = text.replace(",", ".").partition("/")
    return float(top) / float(bottom or 1)


def _unclear(given: object) -> EsquadroError:
    return EsquadroError(
        'Cannot understand the contrast {text}. Write "A, B vs C", "A + B - 2*C" or "1 1 -2".',
        text=quoted(given),
    )
