"""Documents as plain text of 80 columns, in characters that every Windows code page has."""

import textwrap
from collections.abc import Iterator, Sequence

from esquadro.document.blocks import Block, Document, Equation, Facts, Heading, Note, Table
from esquadro.document.spelling import equation_pieces, is_numeric, spell

WIDTH = 80
_GAP = "  "


def render_text(document: Document) -> str:
    lines: list[str] = []
    previous: Block | None = None
    for block in document:
        if previous and not (isinstance(previous, Note) and isinstance(block, Note)):
            lines.append("")
        lines.extend(_lines(block))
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


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Heading(text):
            yield from wrap(str(text), rest="  ")
        case Note(text, equation):
            yield from wrap(str(text), "* ", "  ")
            if equation:
                yield from _equation(equation, indent=4)
        case Equation():
            yield from _equation(block, indent=2)
        case Facts():
            yield from _facts(block)
        case Table():
            yield from _table(block)


def _equation(equation: Equation, indent: int) -> Iterator[str]:
    first, *rest = equation_pieces(equation)
    line = " " * indent + first
    for piece in rest:
        if len(line) + 1 + len(piece) > WIDTH:
            yield line
            line = " " * (indent + 3)
        line += " " + piece
    yield line


def _facts(facts: Facts) -> Iterator[str]:
    """Two facts a line, reading down the left and then down the right."""
    items = [(str(label), spell(value)) for label, value in facts.items]
    half = (len(items) + 1) // 2
    columns = []
    for side in (items[:half], items[half:]):
        width = max((len(label + _GAP + value) for label, value in side), default=0)
        columns.append([label + value.rjust(width - len(label)) for label, value in side])
    for left, right in zip(columns[0], [*columns[1], ""], strict=False):
        yield left + _GAP * 3 + right


def _table(table: Table) -> Iterator[str]:
    header = [str(label) for label in table.headers]
    rows = [[spell(cell) for cell in row] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    numeric = [any(is_numeric(row[j]) for row in table.rows) for j in range(len(header))]
    excess = sum(widths) + len(_GAP) * (len(widths) - 1) - WIDTH
    if excess > 0:
        # A name too long for the narrowed column takes a line of its own; no figure is cut.
        widths[0] = max(widths[0] - excess, len(header[0]))

    def join(cells: Sequence[str]) -> str:
        return _GAP.join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(cells, widths, numeric, strict=True)
        )

    yield join(header)
    yield "-" * len(join(header))
    for name, *figures in rows:
        if len(name) > widths[0]:
            yield from wrap(name)
            name = ""
        yield join([name, *figures])
