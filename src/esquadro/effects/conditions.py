"""The columns that an analysis is of, and the values at which the user sets others."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

from esquadro import limits
from esquadro.errors import EsquadroError, names_of, typed_number
from esquadro.formula.blocks import level_name
from esquadro.formula.calendar import typed_moment
from esquadro.formula.inputs import Input, is_lagged
from esquadro.formula.layout import Layout
from esquadro.message import listed, quoted
from esquadro.rows.averages import is_quantity
from esquadro.sources import NameFinder

At = str | Sequence[str] | Mapping[str, Any] | None
Choices = Sequence[float] | Sequence[str]
"""Numbers for a quantity, and the names of levels for a factor."""

_NEXT_NAME = re.compile(r"[,;&]\s*(?=(?:`[^`]+`|[^\W\d][^,;=]*)=)")
_DECLARED = re.compile(r"(?:C|factor|num)\(([^,()]+)(?:,.*)?\)")


def key_named(layout: Layout, typed: object) -> str:
    """The input that the model reads of a column."""
    design = layout.design
    keys = {Input.of(key).column: key for key in design.predictor_keys if not is_lagged(key)}
    finder = NameFinder(keys)
    name = str(typed).strip()
    if not finder.matches(name):
        name = (inner[1] if (inner := _DECLARED.fullmatch(name)) else name).strip("` ")
    if NameFinder(design.group_keys).matches(name) and not finder.matches(name):
        raise EsquadroError(
            "{name} is random, so its levels have predicted effects and no means. To compare them, "
            "make it a term, C({bare}).",
            name=quoted(name),
            bare=name,
        )
    if not finder.matches(name):
        raise EsquadroError(
            "{name} is not among the model's predictors, {names}.",
            name=quoted(name),
            names=listed(keys, 20) or "-",
        )
    key = keys[finder.find(name)]
    if key in design.absorbed_keys and key not in design.factor_keys:
        raise EsquadroError(
            "{name} is absorbed, so its levels are averaged. To look at them, make it a term, "
            "C({bare}).",
            name=quoted(name),
            bare=name,
        )
    return key


def keys_named(layout: Layout, given: object) -> list[str]:
    """Several may be joined by ":", as in a term."""
    finder = NameFinder(layout.design.types)
    names = names_of(given)
    parts = (p for name in names for p in ([name] if finder.matches(name) else name.split(":")))
    return list(dict.fromkeys(key_named(layout, part) for part in parts))


def values_at(layout: Layout, at: At) -> dict[str, Choices]:
    chosen: dict[str, Choices] = {}
    for name, given in at.items() if isinstance(at, Mapping) else _assignments(at):
        key = key_named(layout, name)
        if key in chosen:
            raise EsquadroError(
                '{name} is set twice. List its values: "x=10 20".', name=quoted(name)
            )
        chosen[key] = _values(layout, key, given)
        if not 0 < len(chosen[key]) <= limits.MEANS:
            raise EsquadroError(
                "Give {name} from 1 to {most:,} values.", name=quoted(name), most=limits.MEANS
            )
    return chosen


def level_named(layout: Layout, key: str, given: object) -> str | None:
    """By its name or its label, in any letter case."""
    levels = layout.levels[key]
    codes = {label: code for code, label in layout.design.types[key].labels or () if code in levels}
    names = codes | dict(zip(levels, levels, strict=True))
    name = level_among(names, level_name(given), is_quantity(layout.design, key))
    return None if name is None else names[name]


def level_among(names: Iterable[str], typed: str, may_be_number: bool) -> str | None:
    """The one that was meant: in any letter case, quoted, or as 1,50 is for 1.5."""
    typed = typed.strip()
    spellings = [typed, typed.strip("'\"`")]
    if may_be_number:
        number = typed_number(typed)
        spellings.append(typed.replace(",", ".") if number is None else level_name(number))
    each = map(NameFinder(names).matches, spellings)
    return next((matches[0] for matches in each if len(matches) == 1), None)


def _assignments(at: object) -> Iterator[tuple[str, str]]:
    for text in names_of(at):
        for one in _NEXT_NAME.split(text):
            name, sign, values = one.replace("==", "=").partition("=")
            if not (sign and name.strip()):
                raise EsquadroError(
                    '{option.at} takes a column and its values, as in "x=10" or "x=10 20"; not '
                    "{text}.",
                    text=quoted(text),
                )
            yield name, values


def _values(layout: Layout, key: str, given: object) -> Choices:
    is_factor = key in layout.levels
    if isinstance(given, str):
        is_whole = is_factor and level_named(layout, key, given) is not None
        is_text = not is_quantity(layout.design, key)
        each: list[object] = [given] if is_whole else [*_parted(given, is_text)]
    else:
        each = list(given) if isinstance(given, Iterable) else [given]
    if is_factor:
        return list(dict.fromkeys(_level(layout, key, one) for one in each))
    if not is_quantity(layout.design, key):
        return [str(one).strip("'\" ") for one in each]
    return list(dict.fromkeys(number_of(layout, key, one) for one in each))


def _parted(text: str, is_text: bool) -> list[str]:
    """Between digits, a lone comma is a decimal mark."""
    if is_text:
        return [
            part.strip()
            for part in re.split("[,;]" if re.search("[,;]", text) else " ", text)
            if part.strip()
        ]
    words = re.split(r"\s*;\s*|,?\s+", text.strip())
    parts = (w.split(",") if w.count(",") > 1 or ("," in w and "." in w) else [w] for w in words)
    return [part for own in parts for part in own if part]


def _level(layout: Layout, key: str, given: object) -> str:
    if (level := level_named(layout, key, given)) is None:
        raise EsquadroError(
            "{name} has no level {level}. Its levels are {levels}.",
            name=quoted(key),
            level=quoted(given),
            levels=listed(layout.levels[key], 20),
        )
    return level


def number_of(layout: Layout, key: str, given: object) -> float:
    own = layout.design.types[Input.of(key).column]
    if own.kind in ("date", "datetime", "time") and not isinstance(given, Real):
        return float(typed_moment(str(given), own, f"{key}={given}"))
    if (number := typed_number(str(given))) is None:
        raise EsquadroError(
            "{name} takes numbers, not {value}.",
            name=quoted(Input.of(key).label),
            value=quoted(given),
        )
    return number
