"""Words for the user, kept apart from their values so that they can be translated."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from numbers import Integral, Real
from string import Formatter
from typing import Any

from esquadro.front_end import Option, option_in_template
from esquadro.translation import punctuated, translated
from esquadro.typography import named, with_power_of_ten

_LONGEST_QUOTE = 60
_OPTION = "option."
_AS_TYPED = ("bare", "formula", "level", "reference", "where")
"""Fields that are to be typed again, or that name no term, and so take no label."""
_PLAIN_FIELD = re.compile(r"\{(?:option\.)?\w+(?::z?,?(?:\.[0-9]{1,2})?[fg]?)?\}")


class _Localising(Formatter):
    def get_field(self, name: str, args: Sequence[Any], values: Mapping[str, Any]) -> Any:
        if name.startswith(_OPTION):
            return Option(name.removeprefix(_OPTION)), name
        value, key = super().get_field(name, args, values)
        return named(value) if isinstance(value, str) and name not in _AS_TYPED else value, key

    def format_field(self, value: Any, specification: str) -> str:
        if isinstance(value, Option):
            return str(option_in_template(value.name, specification) if specification else value)
        text = format(value, specification)
        if not isinstance(value, Real):
            return text
        return with_power_of_ten(punctuated(f"{float(text):.0f}" if "e+0" in text else text))


@dataclass(frozen=True, init=False)
class Message:
    """An English template and the values of its `{fields}`, which may be messages too.

    A field such as `{option.where}` or `{option.cov:hc3}` needs no value: the front end spells it.
    """

    template: str
    values: dict[str, Any]

    def __init__(self, template: str, /, **values: Any) -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "values", values)

    def __str__(self) -> str:
        return printable(_Localising().vformat(translated(self.template), (), self.values))

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)

    def filled(self, **values: Any) -> "Message":
        return Message(self.template, **self.values, **values)

    def stored(self) -> dict[str, Any]:
        """For JSON, still in no language."""

        def plain(value: Any) -> Any:
            if isinstance(value, Message):
                return value.stored()
            if isinstance(value, Integral):
                return int(value)
            return value if isinstance(value, float) else str(value)

        return {"template": self.template, "values": {k: plain(v) for k, v in self.values.items()}}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Message":
        """A template from a file may only name its values."""
        template = stored["template"]
        values = stored["values"].items()
        if set("{}") & set(_PLAIN_FIELD.sub("", template)):
            raise ValueError(template)
        message = cls(
            template, **{k: cls.restored(v) if isinstance(v, dict) else v for k, v in values}
        )
        str(message)  # Fails here, and not when it is shown.
        return message


def joined(parts: Iterable[object], separator: str = ", ") -> Message:
    """Messages in a row, each of which can still be translated."""
    values = {f"_{index}": part for index, part in enumerate(parts)}
    return Message(separator.join(f"{{{name}}}" for name in values), **values)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in text)


def quoted(text: object) -> str:
    """A name or value of the user's, cut short if it would flood the message."""
    text = str(text)
    return f'"{text}"' if len(text) <= _LONGEST_QUOTE else f'"{text[:_LONGEST_QUOTE]}..."'


def row_list(numbers: Sequence[int], most: int = 12, is_all: bool = True) -> str:
    """Row numbers in order, with runs as "3-9"."""
    runs = [
        [n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda p: p[1] - p[0])
    ]
    spelt = [f"{run[0]}-{run[-1]}" if run[2:] else ", ".join(map(str, run)) for run in runs]
    return ", ".join([*spelt[:most], "…"] if spelt[most:] or not is_all else spelt)


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [quoted(name) for name in islice(names, most + 1)]
    return ", ".join([*shown[:most], "..."] if shown[most:] else shown)
