"""The parts of a document. A `str` is the user's own text; a `Message` is ours."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from esquadro.document.numbers import Number, PValue
from esquadro.message import Message

if TYPE_CHECKING:
    from esquadro.document.charts import Chart


@dataclass(frozen=True)
class Equation:
    """`left = Σ coefficient · name`, where an empty name stands for the constant."""

    left: str
    terms: Sequence[tuple[float, str]]
    approximate: bool = False
    digits: int = 6
    effects: Sequence[str] = ()
    """The absorbed factors whose effects are added."""


@dataclass(frozen=True)
class Command:
    """Something to run, which is never wrapped."""

    text: str
    remedy: object = field(default=None, compare=False)
    """What it runs, for a front end that can do so itself."""


Cell = Message | str | int | Number | PValue | None


@dataclass(frozen=True)
class Heading:
    text: Message


@dataclass(frozen=True)
class Section:
    """The start of a part of a long document. Depth 0 is its title."""

    text: Message
    depth: int = 1


@dataclass(frozen=True)
class Paragraph:
    text: Message


@dataclass(frozen=True)
class Note:
    text: Message
    equation: Equation | None = None
    command: Command | None = None

    @property
    def attachments(self) -> list[Equation | Command]:
        return [part for part in (self.equation, self.command) if part]


@dataclass(frozen=True)
class Facts:
    """Labelled single figures."""

    items: Sequence[tuple[Message, Cell]]
    caption: Message | None = None


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    headers: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    title: Message | None = None
    caption: Message | None = None
    """What a page calls it, where a terminal needs no title."""
    number: int = 0
    continued: bool = False
    rules: Sequence[int] = ()
    """The rows that have a line above them."""


@dataclass(frozen=True)
class Figure:
    charts: Sequence["Chart"]
    caption: Message
    number: int = 0


@dataclass(frozen=True)
class Slider:
    """Tables of one shape, each for a value of k. Only HTML shows it."""

    frames: Sequence[tuple[Number, Table]]
    start: int


def headers(*templates: str) -> list[Cell]:
    return list(map(Message, templates))


Block = Section | Heading | Paragraph | Note | Command | Equation | Facts | Table | Figure | Slider
Document = Sequence[Block]
