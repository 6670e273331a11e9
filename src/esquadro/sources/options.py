"""The overrides for everything that reading a file otherwise works out."""

import codecs
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from esquadro.errors import EsquadroError
from esquadro.message import Message, listed, quoted
from esquadro.sources.cells.spellings import Spellings

IRREGULAR = "irregular"
"""A convention that agrees with no other."""
SPACES = " "
_MOST_MARGIN_LINES = 1_000_000
_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|"}
_SEPARATOR_NAMES |= {"space": SPACES, "spaces": SPACES}
_DECIMAL_NAMES = {",": ",", "comma": ",", ".": ".", "point": "."}
_LAST_FIRST_YEAR = 9900
_ANSWERS = {
    "dates": ("dmy", "mdy", "ym"),
    "dash": ("zero", "gap"),
    "case": ("keep", "ignore"),
    "summaries": ("keep", "drop"),
    "comments": ("keep", "drop"),
    "align": ("left", "right", "position"),
}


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
    dates: Literal["dmy", "mdy", "ym"] | None
    """The order of 01/02/2024; or "ym", which makes a month of 2024.02."""
    first_year: int | None
    """The earliest year that two digits stand for."""
    text: Sequence[str] | None
    """Columns to read as text just as it is typed, whatever it looks like."""
    number: Sequence[str] | None
    """Columns to read as numbers, though they look like months or have a suffix or footnotes."""
    dash: Literal["zero", "gap"] | None
    """What "-" means among numbers."""
    case: Literal["keep", "ignore"] | None
    """Whether levels that differ only in letter case are different."""
    summaries: Literal["keep", "drop"] | None
    """What to do with rows that look like totals or means, and are not proved to be."""
    comments: Literal["keep", "drop"] | None
    """What to do with rows that begin with #."""
    align: Literal["left", "right", "position"] | None
    """Where names and columns disagree: in order from the left or the right, or as they stand."""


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
    first_year: int | None = None
    text: Sequence[str] = ()
    number: Sequence[str] = ()
    dash: str | None = None
    case: str | None = None
    summaries: str | None = None
    comments: str | None = None
    align: str | None = None
    files: int = 1
    """How many make up the table."""
    every_row: bool = False
    """For predictions, which answer each row given, a total included."""
    as_text: Sequence[str] = ()
    """Columns that a model knows to be text."""
    copied: Sequence[str] = ()
    """Like `text`, for a caller that does not know whether the columns are there."""
    factors: Sequence[str] = ()
    """Columns whose words are levels rather than typos, even among numbers."""
    spellings: Mapping[str, Spellings] = {}
    """By folded column name. All the files of a table share them."""
    conventions: dict[tuple[str, str], str] = {}  # noqa: RUF012 (each table is given its own)
    """Likewise: what an earlier file, or a fitted model, settled for a column."""
    are_own_conventions: bool = False
    """Whether they were learnt from this very file, so that it need not be searched again."""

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
        case "sheet", str() | int():
            return value
        case "first_year", int() if 1 <= value <= _LAST_FIRST_YEAR:
            return value
        case _, str() if value.lower() in _ANSWERS.get(name, ()):
            return value.lower()
        case (("missing" | "text" | "number"), str()):
            return (value,)
        case (("missing" | "text" | "number"), list() | tuple() | set()):
            return tuple(map(str, value))
    expected = {
        "sep": Message("one character, or comma, semicolon, tab, bar or spaces"),
        "decimal": Message("comma or point"),
        "encoding": Message("a name such as utf-8, utf-16 or cp1252"),
        "header": Message("a line number, or 0"),
        "footer": Message("a number of rows"),
        "first_year": Message("a year"),
    }
    for option, (*others, last) in _ANSWERS.items():
        expected[option] = Message("{others} or {last}", others=", ".join(others), last=last)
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
