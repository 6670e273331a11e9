"""Words for the user, kept apart from their values so that they can be translated."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from string import Formatter
from typing import Any

from esquadro.translation import punctuated, translated

_LONGEST_QUOTE = 60
_PLAIN_FIELD = re.compile(r"\{\w+(?::z?,?(?:\.[0-9]{1,2})?[fg]?)?\}")


class _Localising(Formatter):
    def format_field(self, value: Any, specification: str) -> str:
        text = format(value, specification)
        if not isinstance(value, Real):
            return text
        return punctuated(f"{float(text):.0f}" if "e+0" in text else text)


@dataclass(frozen=True, init=False)
class Message:
    """An English template and the values of its `{fields}`, which may be messages too."""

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
            return (
                int(value)
                if isinstance(value, Integral)
                else value
                if isinstance(value, float)
                else str(value)
            )

        return {"template": self.template, "values": {k: plain(v) for k, v in self.values.items()}}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Message":
        """A template from a file may only name its values."""
        template, values = stored["template"], stored["values"].items()
        if set("{}") & set(_PLAIN_FIELD.sub("", template)):
            raise ValueError(template)
        message = cls(
            template, **{k: cls.restored(v) if isinstance(v, dict) else v for k, v in values}
        )
        str(message)  # Fails here, and not when it is shown.
        return message


def as_keyword(name: str, value: object) -> str:
    return f"{name}={value!r}"


OptionSpeller = Callable[[str, object], str]
_SPELLER: ContextVar[OptionSpeller] = ContextVar("option speller", default=as_keyword)


@dataclass(frozen=True)
class Option:
    """A keyword and its value within a message, which each front end spells in its own way."""

    name: str
    value: object

    def __str__(self) -> str:
        return _SPELLER.get()(self.name, self.value)


@contextmanager
def spelling_options(speller: OptionSpeller) -> Iterator[None]:
    token = _SPELLER.set(speller)
    try:
        yield
    finally:
        _SPELLER.reset(token)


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


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [quoted(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))
