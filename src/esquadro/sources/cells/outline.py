"""Where the table begins, under its titles, and what its columns are."""

from collections.abc import Sequence
from typing import NamedTuple

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.questions import Choice, Question, UnclearError
from esquadro.sources.base import Decision, require_distinct
from esquadro.sources.cells.header import Header, HeaderSearch, told_header
from esquadro.sources.cells.names import Alignment, Typing, joined_names
from esquadro.sources.cells.record import Record, is_figure
from esquadro.sources.cells.shape import Shape
from esquadro.sources.options import Settings

HEAD_RECORDS = 300


class Outline(NamedTuple):
    columns: dict[str, int]
    """The position of each column in a record."""
    shape: Shape
    above: Sequence[Record]
    """The titles, the header and any units."""
    rows: Sequence[Record]
    """The first records under them."""
    decisions: list[Decision]

    @property
    def width(self) -> int:
        """The fields up to the last column."""
        return max(self.columns.values()) + 1

    def is_shifted(self, record: Record, width: int) -> bool:
        """Whether a value past `width` fields, and an empty one within, suggest a doubled tab."""
        beyond = next(filter(None, record.cells[width:]), None)
        if beyond is None or all(record.cells[j] for j in self.columns.values() if j < width):
            return False
        return is_figure(beyond) or any(row.cell(width - 1) == beyond for row in self.rows)


def find_outline(
    records: Sequence[Record], settings: Settings, label: Message, typing: Typing
) -> Outline:
    """From the first records that are not empty."""
    if settings.header is None:
        shape = _shape(records, settings, label)
        header = HeaderSearch(records, shape, label, typing.is_tabbed).find()
    else:
        header = told_header(records, settings.header, label)
        shape = _shape(records[header.first - len(header.rows) :], settings, label)
    rows = [row.cells for row in records[header.first :] if len(row.cells) == shape.fields]
    filled = [j for j, cells in enumerate(zip(*rows, strict=True)) if any(cells)]
    names = Record(0, [])
    if header.rows:
        last = records[header.rows[-1]]
        names = Record(last.line, joined_names([records[index] for index in header.rows]))
        placed = Alignment(names, rows, filled, typing, label).names(settings.align)
        names = names._replace(cells=placed)
    named = [j for j, name in enumerate(names.cells) if name]
    positions = sorted({*filled, *named})
    titles = [names.cell(j) or f"column{n}" for n, j in enumerate(positions, start=1)]
    require_distinct(titles)
    outline = Outline(
        dict(zip(titles, positions, strict=True)),
        shape,
        records[: header.first],
        records[header.first :],
        _decisions(records, header),
    )
    if named and positions[-1] > named[-1] and settings.align is None:
        _require_unshifted(outline, named[-1] + 1, label)
    return outline


def shifted_row(record: Record, label: Message) -> UnclearError:
    unclear = Message(
        "In {file}, line {line} has an empty field, and then a value past the last name: {text}. "
        "If a separator is doubled there, delete one.",
        file=label,
        line=record.line,
        text=quoted(record.text),
    )
    choice = Choice(Message("each value is in its own column"), {"align": "position"})
    return UnclearError(Question(unclear, [choice], label, record.line))


def _shape(records: Sequence[Record], settings: Settings, label: Message) -> Shape:
    shape = Shape(records, settings.missing)
    if shape.fields > limits.COLUMNS:
        raise EsquadroError(
            "{file} has {count:,} columns, and the limit is {limit:,}. Is each row an observation?",
            file=label,
            count=shape.fields,
            limit=limits.COLUMNS,
        )
    return shape


def _require_unshifted(outline: Outline, width: int, label: Message) -> None:
    """A nameless last column is real if some row fills it and all the others too."""
    longer = [row for row in outline.rows if any(row.cells[width:])]
    if 2 * len(longer) <= len(outline.rows) and all(outline.is_shifted(r, width) for r in longer):
        raise shifted_row(longer[0], label)


def _decisions(records: Sequence[Record], header: Header) -> list[Decision]:
    if not header.rows:
        return [Decision(Message("no header"))]
    last = header.rows[-1]
    decisions = [Decision(Message("the header on line {line}", line=records[last].line), last > 0)]
    if header.first > last + 1:
        line = records[last + 1].line
        decisions.append(Decision(Message("the units on line {line} left out", line=line)))
    return decisions
