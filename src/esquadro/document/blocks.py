"""The parts of a document. A `str` is the user's own text; a `Message` is ours."""

from collections.abc import Sequence
from dataclasses import dataclass

from esquadro.message import Message


@dataclass(frozen=True)
class Number:
    """A value with the significant digits, or else the decimals, worth showing."""

    value: float
    digits: int = 6
    decimals: int | None = None
    trim: bool = False
    """Whether it is a value as typed, which needs no trailing zeros."""


@dataclass(frozen=True)
class PValue:
    value: float


@dataclass(frozen=True)
class Equation:
    """`left = Σ coefficient · name`, where an empty name stands for the constant."""

    left: str
    terms: Sequence[tuple[float, str]]
    approximate: bool = False
    digits: int = 6


@dataclass(frozen=True)
class Command:
    """Something to run, which is never wrapped."""

    text: str


Cell = Message | str | int | Number | PValue | None


@dataclass(frozen=True)
class Heading:
    text: Message


@dataclass(frozen=True)
class Note:
    text: Message
    equation: Equation | None = None
    command: Command | None = None


@dataclass(frozen=True)
class Facts:
    """Labelled single figures."""

    items: Sequence[tuple[Message, Cell]]


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    headers: Sequence[Message | str]
    rows: Sequence[Sequence[Cell]]
    title: Message | None = None


def headers(*templates: str) -> list[Message | str]:
    return list(map(Message, templates))


Block = Heading | Note | Equation | Facts | Table
Document = Sequence[Block]
