"""The language in which messages and numbers are spelt."""

import gettext
import locale
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

DOMAIN = "esquadro"
LOCALES = Path(__file__).parent / "locales"

_DECIMAL_COMMA = str.maketrans(".,", ",.")
_CHOSEN: ContextVar[str | None] = ContextVar("language", default=None)


def language_named(name: object) -> str | None:
    """Ours, from a name such as pt-BR, en_US.UTF-8 or Windows' Portuguese_Brazil."""
    text = str(name).strip().lower()
    return "pt" if text.startswith(("pt", "portugu")) else "en" if text.startswith("en") else None


def current() -> str:
    """The one chosen, or else that of the user's locale."""
    if chosen := _CHOSEN.get():
        return chosen
    return _of_locale()


@cache
def _of_locale() -> str:
    names = (os.environ.get(name) for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    return language_named(next(filter(None, names), locale.setlocale(locale.LC_CTYPE))) or "en"


@contextmanager
def speaking(language: str) -> Iterator[None]:
    token = _CHOSEN.set(language)
    try:
        yield
    finally:
        _CHOSEN.reset(token)


def translated(template: str) -> str:
    return _catalogue(current()).gettext(template) if template else template


def punctuated(number: str) -> str:
    """A number that has English punctuation, with the language's."""
    return number.translate(_DECIMAL_COMMA) if current() == "pt" else number


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    return gettext.translation(DOMAIN, LOCALES, [language], fallback=language == "en")
