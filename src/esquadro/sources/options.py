"""The overrides for everything that reading a file otherwise works out."""

import codecs
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from esquadro.errors import EsquadroError
from esquadro.message import Message, listed, quoted
from esquadro.sources.cells.spellings import Spellings

SPACES = " "
_MOST_MARGIN_LINES = 1_000_000
_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|"}
_SEPARATOR_NAMES |= {"space": SPACES, "spaces": SPACES}
_DECIMAL_NAMES = {",": ",", "comma": ",", ".": ".", "point": "."}


class ReadOptions(TypedDict, total=False):
    sep: str | None
    """One character, or comma, semicolon, tab, bar or spaces."""
    decimal: str | None
    """The decimal mark: "," or ".", also spelt comma or point."""
    encoding: str | None
    header: int | None
    """The line or sheet row that holds the names, from 1; 0 if there is none."""
    footer: int | None
    """How many of the last rows that are not empty to leave out; 0 keeps even a "Total"."""
    sheet: str | int | None
    """A name, or a position from 1."""
    missing: Sequence[str] | None
    """The spellings of a gap, in place of the usual ones. An empty cell always is one."""
    dates: Literal["dmy", "mdy"] | None
    text: Sequence[str] | None
    """Columns to read as text just as it is typed, whatever it looks like."""


class Settings(NamedTuple):
    """`ReadOptions`, checked."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None
    footer: int | None = None
    sheet: str | int | None = None
    missing: Sequence[str] | None = None
    dates: str | None = None
    text: Sequence[str] = ()
    as_text: Sequence[str] = ()
    """Columns that a model knows to be text."""
    copied: Sequence[str] = ()
    """Like `text`, for a caller that does not know whether the columns are there."""
    factors: Sequence[str] = ()
    """Columns whose words are levels rather than typos, even among numbers."""
    spellings: Mapping[str, Spellings] = {}
    """By folded column name. All the files of a table share them."""
    conventions: dict[tuple[str, str], str] = {}  # noqa: RUF012 (each table is given its own)
    """Likewise: the decimal mark or date order that an earlier file showed for a column."""

    @property
    def missing_codes(self) -> list[float]:
        """The gaps that are given as numbers."""
        plain = (gap.strip().replace(",", ".") for gap in self.missing or ())
        return [float(gap) for gap in plain if re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?", gap)]


def checked(options: Mapping[str, Any]) -> Settings:
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise EsquadroError(
            "There is no option {name}. The options for reading are {known}.",
            name=listed(sorted(unknown)),
            known=", ".join(ReadOptions.__annotations__),
        )
    given = {name: value for name, value in options.items() if value is not None}
    return Settings(**{name: _checked(name, value) for name, value in given.items()})


def _checked(name: str, value: Any) -> Any:
    match name, value:
        case "sep", str():
            mark = _SEPARATOR_NAMES.get(value.lower(), value)
            if len(mark) == 1 and mark.isascii() and not mark.isalnum() and mark not in '"\r\n':
                return mark
        case "decimal", str() if value.lower() in _DECIMAL_NAMES:
            return _DECIMAL_NAMES[value.lower()]
        case "encoding", str() if _is_text_encoding(value):
            return codecs.lookup(value).name
        case (("header" | "footer"), int()) if 0 <= value <= _MOST_MARGIN_LINES:
            return value
        case ("sheet", str() | int()) | ("dates", "dmy" | "mdy"):
            return value
        case (("missing" | "text"), str()):
            return (value,)
        case (("missing" | "text"), list() | tuple() | set()):
            return tuple(map(str, value))
    expected = {
        "sep": Message("one character, or comma, semicolon, tab, bar or spaces"),
        "decimal": Message("comma or point"),
        "encoding": Message("a name such as utf-8, utf-16 or cp1252"),
        "header": Message("a line number, or 0"),
        "footer": Message("a number of rows"),
        "dates": Message("dmy or mdy"),
    }
    raise EsquadroError(
        "The option {name} takes {expected}, not {value}.",
        name=name,
        expected=expected.get(name, Message("text")),
        value=quoted(value),
    )


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True
