"""What the formats for pages share: numbered captions, and tables that fit the page."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from esquadro.document.blocks import (
    Block,
    Cell,
    Document,
    Facts,
    Figure,
    Heading,
    Section,
    Table,
    headers,
)
from esquadro.document.spelling import is_numeric, spell
from esquadro.document.style import starred
from esquadro.message import Message
from esquadro.typography import names_on_paper

PAGE_CHARACTERS = 92
_FEWEST_NAME_CHARACTERS = 15
_NAME_CHARACTERS = 30
_WIDTHS = (
    dict.fromkeys("., ", 0.5)
    | dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", 0.6)
    | {")": 0.67, "-": 0.67, "×": 1.13}
)
"""As in Times, and nearly so in the others, where a digit has 1."""


class Rendered(NamedTuple):
    content: bytes
    beside: dict[str, bytes] = {}  # noqa: RUF012 (never changed)
    """Files to write in the same folder, by name."""


def on_paper(document: Document, width: int | None = None) -> Iterator[Block]:
    """The first heading is the title. A table of more than `width` characters goes in parts."""
    tables = count(1)
    figures = count(1)
    subject = Message("Results")
    for index, block in enumerate(starred(document)):
        if isinstance(block, Facts):
            block = Table(headers("Measure", "Value"), block.items, caption=block.caption)
        if isinstance(block, Heading) and not index:
            block = Section(block.text, 0)
        if isinstance(block, Table):
            block = replace(
                block, caption=block.caption or block.title or subject, number=next(tables)
            )
            yield from parts(block, width) if width else [block]
        else:
            subject = block.text if isinstance(block, Section) else subject
            yield replace(block, number=next(figures)) if isinstance(block, Figure) else block


def title_of(document: Document) -> str:
    first = document[0]
    return str(first.text) if isinstance(first, Heading | Section) else "esquadro"


def caption_parts(block: Table | Figure) -> tuple[str, str, str]:
    """What goes before the number, the number, and what follows it."""
    kind = Message("Table") if isinstance(block, Table) else Message("Figure")
    return f"{kind} ", str(block.number), f" – {block.caption}"


def legend(figure: Figure) -> str:
    """How to read each of its charts."""
    if len({str(chart.caption) for chart in figure.charts}) == 1:
        return str(figure.charts[0].caption)
    return " ".join(f"{chart.title}: {chart.caption}" for chart in figure.charts)


def numeric_columns(table: Table) -> list[bool]:
    return [
        bool(j) and any(is_numeric(row[j]) for row in table.rows) for j in range(len(table.headers))
    ]


def column_widths(table: Table) -> list[int]:
    """In characters. Words may wrap, and figures may not."""
    widths = []
    room = paddings(table)
    for j, (header, numeric) in enumerate(zip(table.headers, numeric_columns(table), strict=True)):
        lengths = (
            _width(spell(row[j])) + own[j] for row, own in zip(table.rows, room, strict=True)
        )
        longest = math.ceil(max(lengths, default=0))
        words = max(map(len, spell(header).split()), default=0)
        widths.append(max(longest if numeric else min(longest, _NAME_CHARACTERS), words) + 3)
    if (excess := sum(widths) - PAGE_CHARACTERS) > 0:
        widths[0] = max(widths[0] - excess, min(widths[0], _FEWEST_NAME_CHARACTERS))
    return widths


def paddings(table: Table) -> list[list[float]]:
    """The room to leave after each figure, in widths of a digit, so that decimal marks line up."""
    columns = []
    for cells in zip(*table.rows, strict=True):
        tails = [_after_units(cell) if is_numeric(cell) else None for cell in cells]
        longest = max(filter(None, tails), default=0.0)
        columns.append([0.0 if tail is None else longest - tail for tail in tails])
    return [list(row) for row in zip(*columns, strict=True)]


def _after_units(cell: Cell) -> float:
    if isinstance(cell, int):
        return 0.0
    tail = spell(cell).lstrip("(<-").lstrip("0123456789")
    return _width(tail)


def _width(text: str) -> float:
    return sum(_WIDTHS.get(sign, 1.0) for sign in text)


def png_of(figure: Figure, dpi: int) -> bytes:
    from esquadro.document.drawing import Picture

    return Picture(figure.charts, (), names_on_paper(), on_page=True).small_png(dpi)


def parts(table: Table, width: int) -> Iterator[Table]:
    first, *widths = column_widths(table)
    panels = [[0]]
    used = 0
    for j, own in enumerate(widths, start=1):
        if first + used + own > width and used:
            panels = [*panels, [0]]
            used = 0
        panels[-1].append(j)
        used += own
    for index, panel in enumerate(panels):
        rows = [[row[j] for j in panel] for row in table.rows]
        caption = (
            Message("{caption} (continued)", caption=table.caption) if index else table.caption
        )
        yield replace(
            table,
            headers=[table.headers[j] for j in panel],
            rows=rows,
            caption=caption,
            continued=bool(index),
        )
