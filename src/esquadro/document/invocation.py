"""Commands for the user to run, quoted for their shell."""

import os
import shlex
from collections.abc import Sequence


def command_line(arguments: Sequence[str]) -> str:
    return " ".join(map(_quoted, ["esquadro", *arguments]))


def _quoted(text: str) -> str:
    """Double quotes wherever they will do, since cmd has no others."""
    if text and (shlex.quote(text) == text or text.isalnum()):
        return text
    if os.name == "nt":
        return '"' + text.replace('"', '\\"') + '"'
    return shlex.quote(text) if set(text) & set('"`$\\!') else f'"{text}"'
