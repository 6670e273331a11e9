"""Options and remedies as they are typed on the command line."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from esquadro.cli.shell import command_line, shell_word
from esquadro.front_end import FrontEnd
from esquadro.message import Message

if TYPE_CHECKING:
    from esquadro.models.remedy import Remedy

_MENTIONS: dict[str, object] = {
    "any_name": Message(" On the command line, -y and -x take any name."),
    "collinearity": "esquadro collinearity",
    "curve": "esquadro curve",
    "influence": "esquadro influence",
    "iv": Message("--endog and --instruments"),
    "lasso": "esquadro lasso",
    "pls": "esquadro pls",
    "remedies": "esquadro collinearity --remedies",
    "ridge": "esquadro ridge",
    "means": "esquadro means",
    "mixed": "esquadro fit",
    "output": Message("-o FILE"),
}
_FLAGS = {"labels": "--label", "response": "-y", "stars": "--star-levels"}
_GRIDS = ("k", "trace", "stars")


class CommandLine(FrontEnd):
    def mention(self, name: str) -> str:
        return str(_MENTIONS.get(name, _flag(name)))

    def option(self, name: str, value: object) -> str:
        return " ".join(map(shell_word, _arguments(name, value)))

    def text(self, text: str) -> str:
        return shell_word(text)

    def remedy(self, remedy: "Remedy") -> str:
        request = remedy.request
        files = [_not_an_option(pattern) for pattern in request.data or ["FILE"]]
        options = {**request.reading, **request.keywords(), **remedy.options}
        flags = (one for name, value in options.items() for one in _arguments(name, value))
        return command_line([remedy.analysis, *files, *filter(None, [request.formula]), *flags])


def _flag(name: str) -> str:
    return _FLAGS.get(name) or "--" + name.removesuffix("_at").replace("_", "-")


def _arguments(name: str, given: Any) -> list[str]:
    """Those that give a keyword its value, or each of its values."""
    if name == "labels" and given:
        given = [f"{column}={text}" for column, text in given.items()]
    elif name in _GRIDS and isinstance(given, Mapping):
        given = " ".join(f"{term}={k}" for term, k in given.items())
    elif name in _GRIDS and isinstance(given, Iterable) and not isinstance(given, str):
        given = " ".join(map(str, given))
    arguments = []
    for value in given if isinstance(given, list | tuple | set) else [given]:
        if value is True:
            arguments.append(_flag(name))
        elif value is not None and value is not False:
            arguments += [_flag(name), str(value)]
    return arguments


def _not_an_option(pattern: str) -> str:
    return f"./{pattern}" if pattern.startswith("-") and pattern != "-" else pattern
