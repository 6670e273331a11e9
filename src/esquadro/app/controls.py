"""Single controls. Each says where in the page's state its value goes."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress

from markupsafe import Markup

from esquadro.app.markup import button, tag
from esquadro.formula.syntax import spell_name
from esquadro.message import Message

_COMPARISONS = {"==": "=", "!=": "≠", ">": ">", ">=": "≥", "<": "<", "<=": "≤"}


def bound_to(path: list[str], pair: str | None = None) -> dict[str, str | None]:
    """In a list of pairs, the value goes beside that name."""
    return {"data_path": json.dumps(path), "data_pair": pair}


def select(choices: Mapping[str, object], chosen: str, **attributes: object) -> Markup:
    every = {**choices, chosen: choices.get(chosen, chosen)}
    options = (
        tag("option", text, value=value, selected=value == chosen) for value, text in every.items()
    )
    return tag("select", *options, **attributes)


def labelled(key: str, label: object, control: Markup) -> Markup:
    return tag("div", tag("label", label, for_=key), control, class_="field")


def flag(key: str, path: list[str], label: Message, is_on: bool) -> Markup:
    box = tag("input", type="checkbox", id=key, checked=is_on, **bound_to(path))
    return tag("div", tag("label", box, label), class_="field flag")


def details(key: str, title: Message, fields: Iterable[Markup], is_open: bool) -> Markup:
    return tag(
        "details",
        tag("summary", title),
        tag("div", *fields, class_="fields"),
        id=f"more-{key}",
        open=is_open,
    )


def slider(k: object) -> Markup:
    """On a scale of powers of ten."""
    power = -2.0
    with suppress(ValueError):
        power = math.log10(float(str(k).replace(",", ".")))
    control = tag(
        "input", type="range", id="slider", min=-6, max=3, step=0.05, value=round(power, 2)
    )
    return labelled("slider", Message("Move k along the ridge trace:"), control)


def condition_builder(kinds: Mapping[str, str | None]) -> Markup:
    """It writes a condition into the filter, for those who would not know its spelling."""
    columns = (
        tag("option", name, value=spell_name(name), data_kind=kind) for name, kind in kinds.items()
    )
    parts = [
        tag("select", *columns, id="condition-column", aria_label=Message("Column")),
        select(_COMPARISONS, "==", id="condition-sign", aria_label=Message("Comparison")),
        tag(
            "input", id="condition-value", aria_label=Message("Value"), placeholder=Message("Value")
        ),
    ]
    adding = button(Message("Add to the filter"), "filter", id="filter")
    return tag(
        "details",
        tag("summary", Message("Make a condition")),
        tag("div", *parts, class_="condition"),
        adding,
        id="condition",
    )
