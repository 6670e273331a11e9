"""Choosing the language."""

from contextlib import AbstractContextManager

from esquadro.errors import EsquadroError
from esquadro.message import quoted
from esquadro.translation import current, language_named, speaking


def language(lang: str | None) -> AbstractContextManager[None]:
    """Within `with eq.language("pt")`, results, errors and plots are in that language."""
    if (known := current() if lang is None else language_named(lang)) is None:
        raise EsquadroError("The language is en or pt, not {given}.", given=quoted(lang))
    return speaking(known)
