"""Commands for the user to paste, in one spelling that bash, PowerShell and cmd all read alike.

The three share only double quotes, within which each still acts on some characters. Those are
written by name, in braces, and the command line turns them back.
"""

import re
from collections.abc import Sequence

_NAMED = {
    "dollar": "$",
    "percent": "%",
    "quote": '"',
    "backtick": "`",
    "backslash": "\\",
    "exclamation": "!",
    "brace": "{",
    "nothing": "",
}
_NAMES = {character: name for name, character in _NAMED.items()}
_BARE = re.compile(r"(?:\w|\.?/)[\w./:+=-]*|--?[a-z][a-z0-9-]*|-")
_CHARACTER = rf"\{{(?:{'|'.join(_NAMED)}|U\+(?:10|[0-9A-F])?[0-9A-F]{{4}})\}}"
_ESCAPE = re.compile(rf"\{{\{{(?P<column>(?:[^{{}}]|{_CHARACTER})+)\}}\}}|{_CHARACTER}")
_ACTIVE = re.compile(
    r"""[%"`“”„]"""
    r"|\$(?![ )/]|\Z)"  # The R$ of a name is harmless.
    r"|!(?![= ])"
    r"|\\(?![\w. *])"
    r"|[^ -~\w]"
)
_BACKTICKED = re.compile(r"`([^`{}]+)`")


def command_line(arguments: Sequence[str]) -> str:
    return " ".join(map(shell_word, ["esquadro", *arguments]))


def shell_word(text: str) -> str:
    if _BARE.fullmatch(text):
        return text
    # Braces of the user's own may read as an escape.
    faithful = (spelt for spelt in _spellings(text) if unescaped(spelt) == text)
    return f'"{next(faithful) or "{nothing}"}"'


def unescaped(argument: str) -> str:
    return _ESCAPE.sub(_meaning, argument)


def _spellings(text: str) -> list[str]:
    """From the most readable to the surest."""
    with_columns = _escaped(_BACKTICKED.sub(r"{{\1}}", text))
    return [with_columns, _escaped(text), _escaped(text.replace("{", "{brace}"))]


def _escaped(text: str) -> str:
    return _ACTIVE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    if character in _NAMES:
        return f"{{{_NAMES[character]}}}"
    if character.isprintable() and character not in "“”„":
        return character
    return f"{{U+{ord(character):04X}}}"


def _meaning(match: re.Match[str]) -> str:
    if match["column"]:
        return f"`{unescaped(match['column'])}`"
    name = match[0][1:-1]
    return _NAMED[name] if name in _NAMED else chr(int(name.removeprefix("U+"), 16))
