"""The command line in the user's language, Click's own words included."""

import gettext
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import pairwise

import click

from esquadro.cli.options import TrailingOption
from esquadro.translation import DOMAIN, LOCALES, current, language_named, speaking, translated

lang_option = click.Option(
    ["--lang"], metavar="LANG", expose_value=False, help="pt or en; by default, your locale's."
)


def language_asked(arguments: Sequence[str]) -> str | None:
    """Found before the parsing, whose own errors and help need it."""
    words = [
        part
        for one in arguments
        for part in (one.split("=", 1) if one.startswith("--lang=") else [one])
    ]
    return dict(pairwise(words)).get("--lang")


@contextmanager
def in_language(asked: str | None) -> Iterator[None]:
    """Click asks gettext's global domain, which goes by the environment."""
    chosen = language_named(asked) or current()
    before = os.environ.get("LANGUAGE")
    gettext.bindtextdomain(DOMAIN, LOCALES)
    domain = gettext.textdomain()
    os.environ["LANGUAGE"] = chosen
    gettext.textdomain(DOMAIN)
    try:
        with speaking(chosen):
            yield
    finally:
        gettext.textdomain(domain)
        del os.environ["LANGUAGE"]
        os.environ.update({"LANGUAGE": before} if before else {})


def localised(command: click.Command) -> click.Command:
    """A copy with --lang, whose help is translated up to its examples."""
    command = copy(command)
    own = sorted(command.params, key=lambda parameter: isinstance(parameter, TrailingOption))
    command.params = list(map(copy, [*own, lang_option]))
    first, newline, examples = (command.help or "").partition("\n")
    command.help = translated(first) + newline + examples
    command.short_help = translated(first)
    command.options_metavar = translated("[OPTIONS]")
    for parameter in command.params:
        parameter.metavar = parameter.metavar and translated(parameter.metavar)
        if isinstance(parameter, click.Option) and parameter.help:
            parameter.help = translated(parameter.help)
    return command
