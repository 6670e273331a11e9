"""Documents as plain text of 80 columns."""

import textwrap
from collections.abc import Callable, Iterator, Sequence

from esquadro.document.blocks import (
    Block,
    Cell,
    Command,
    Document,
    Equation,
    Facts,
    Heading,
    Note,
    Paragraph,
    Section,
    Table,
)
from esquadro.document.code_pages import spelt_out
from esquadro.document.numbers import Number, PValue
from esquadro.document.spelling import equation_pieces, is_numeric, spell
from esquadro.document.style import starred

WIDTH = 80
_GAP = "  "
_NARROWEST_NAMES = 4

_Shown = Callable[[object], str]


def render_text(document: Document, encoding: str = "utf-8") -> str:
    """What the encoding lacks is spelt out before any padding, so that the columns hold."""

    def shown(text: object) -> str:
        return spelt_out(str(text), encoding)

    lines: list[str] = []
    previous: Block | None = None
    for block in starred(document):
        if previous and not (isinstance(block, Note | Equation) and type(previous) is type(block)):
            lines.append("")
        lines.extend(_lines(block, shown))
        previous = block
    return "\n".join(line.rstrip() for line in lines)


def wrap(text: str, first: str = "", rest: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _lines(block: Block, shown: _Shown) -> Iterator[str]:
    match block:
        case Section(text) | Heading(text):
            yield from wrap(shown(text), rest="  ")
        case Paragraph(text):
            yield from wrap(shown(text))
        case Note(text, equation, command):
            yield from wrap(shown(text), "* ", "  ")
            if equation:
                yield from _equation(equation, shown, indent=4)
            if command:
                yield "    " + shown(spell(command.text))
        case Command(text):
            yield "  " + shown(spell(text))
        case Equation():
            yield from _equation(block, shown, indent=2)
        case Facts():
            yield from _facts(block, shown)
        case Table():
            yield from _table(block, shown)


def _equation(equation: Equation, shown: _Shown, indent: int) -> Iterator[str]:
    first, *rest = map(shown, equation_pieces(equation))
    line = " " * indent + first
    for piece in rest:
        if len(line) + 1 + len(piece) > WIDTH:
            yield line
            line = " " * (indent + 3)
        line += " " + piece
    yield line


def _facts(facts: Facts, shown: _Shown) -> Iterator[str]:
    """Two facts a line, reading down the left and then down the right."""
    items = [(shown(label), shown(spell(value))) for label, value in facts.items]
    half = (len(items) + 1) // 2
    columns = []
    for side in (items[:half], items[half:]):
        width = max((len(label + _GAP + value) for label, value in side), default=0)
        columns.append([label + value.rjust(width - len(label)) for label, value in side])
    for left, right in zip(columns[0], [*columns[1], ""], strict=False):
        yield left + _GAP * 3 + right


def _table(table: Table, shown: _Shown) -> Iterator[str]:
    header = [shown(spell(cell)) for cell in table.headers]
    rows = [list(map(shown, row)) for row in _spelt_rows(table)]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    numeric = [any(is_numeric(row[j]) for row in table.rows) for j in range(len(header))]
    # A name too long for the narrowed column takes a line of its own; no figure is cut.
    room = WIDTH - sum(width + len(_GAP) for width in widths[1:])
    narrowest = max(len(header[0]), _NARROWEST_NAMES if room >= _NARROWEST_NAMES else 24)
    widths[0] = min(widths[0], max(room, narrowest))

    def join(cells: Sequence[str], panel: Sequence[int]) -> str:
        aligned = (
            cells[j].rjust(widths[j]) if numeric[j] else cells[j].ljust(widths[j]) for j in panel
        )
        return _GAP.join(aligned)

    yield from wrap(shown(table.title)) if table.title else ()
    for count, panel in enumerate(_panels(widths)):
        if count:
            yield ""
        yield join(header, panel)
        yield "-" * len(
            join(header, panel).rstrip() if not header[panel[-1]] else join(header, panel)
        )
        for name, *figures in rows:
            if count and not any(figures[j - 1] for j in panel[1:]):
                continue
            if len(name) > widths[0]:
                yield from wrap(name)
                name = ""
            yield join([name, *figures], panel)


def _spelt_rows(table: Table) -> list[list[str]]:
    """Stars hang beyond the figures."""
    most = [max(len(_stars(cell)) for cell in column) for column in zip(*table.rows, strict=True)]
    return [
        [
            spell(cell) + " " * (stars - len(_stars(cell))) if is_numeric(cell) else spell(cell)
            for cell, stars in zip(row, most, strict=True)
        ]
        for row in table.rows
    ]


def _stars(cell: Cell) -> str:
    return cell.stars if isinstance(cell, Number | PValue) else ""


def _panels(widths: Sequence[int]) -> Iterator[list[int]]:
    """A table too wide for the page goes in parts, each with the first column."""
    panel = [0]
    used = widths[0]
    for j, width in enumerate(widths[1:], start=1):
        if used + len(_GAP) + width > WIDTH and len(panel) > 1:
            yield panel
            panel = [0]
            used = widths[0]
        panel.append(j)
        used += len(_GAP) + width
    yield panel
