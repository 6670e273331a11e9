"""How names and numbers are set on paper: Dose² and 9.3 × 10⁻⁶. A terminal has what one types."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_NAMES: ContextVar[Mapping[str, str] | None] = ContextVar("names on paper", default=None)


class Verbatim(str):
    """The user's text where it names no term, such as a level, and so is never replaced."""


@contextmanager
def typeset(names: Mapping[str, str] | None) -> Iterator[None]:
    """With what each term is called on paper. None is for a terminal."""
    token = _NAMES.set(names)
    try:
        yield
    finally:
        _NAMES.reset(token)


def names_on_paper() -> Mapping[str, str]:
    return _NAMES.get() or {}


def named(text: str) -> str:
    """A name, an interaction of names, or a list of names in quotes."""
    names = _NAMES.get()
    if not names or isinstance(text, Verbatim):
        return text
    if text.startswith('"'):
        return re.sub(r'(?<=")[^"]+(?=")', lambda name: names.get(name[0], name[0]), text)
    if text not in names and ":" in text and all(part in names for part in text.split(":")):
        return " × ".join(names[part] for part in text.split(":"))
    return names.get(text, text)


def raised(power: int) -> str:
    return str(power).translate(_RAISED)


def with_power_of_ten(number: str) -> str:
    mantissa, _, exponent = number.partition("e")
    if not exponent or _NAMES.get() is None:
        return number
    return f"{mantissa} × 10{raised(int(exponent))}"
