"""Words for the user, kept apart from their values so that they can be translated."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

_LONGEST_QUOTE = 60


@dataclass(frozen=True, init=False)
class Message:
    """An English template and the values of its `{fields}`, which may be messages too."""

    template: str
    values: dict[str, Any]

    def __init__(self, template: str, /, **values: Any) -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "values", values)

    def __str__(self) -> str:
        return printable(self.template.format(**self.values))

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)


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
