"""Documents as HTML: a fragment for notebooks, or one page that needs nothing else."""

import json
import math
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from html import escape
from pathlib import Path

from esquadro.document import paper
from esquadro.document.blocks import (
    Block,
    Cell,
    Command,
    Document,
    Equation,
    Facts,
    Figure,
    Heading,
    Note,
    Paragraph,
    Section,
    Slider,
    Table,
    headers,
)
from esquadro.document.numbers import Number, PValue
from esquadro.document.spelling import equation_pieces, spell
from esquadro.document.style import starred
from esquadro.message import Message
from esquadro.translation import current

_DPI = 130
_FEWEST_CHAPTERS = 3
_PRINTED_CHARACTERS = 104


def render_html(document: Document) -> str:
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    blocks = "\n".join(map(block_html, starred(document)))
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{blocks}\n</div>'


def render(document: Document, _stem: str) -> paper.Rendered:
    style, script = (
        Path(__file__).with_name(n).read_text("utf-8") for n in ("page.css", "page.js")
    )
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    lines = [
        f'<!DOCTYPE html>\n<html lang="{current()}">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(paper.title_of(document))}</title>\n<style>{style}</style>\n</head>\n<body>",
        *_body(list(paper.on_paper(document))),
        f"<script>{script}</script>\n</body>\n</html>\n",
    ]
    return paper.Rendered("\n".join(lines).encode())


def _body(blocks: Sequence[Block]) -> Iterator[str]:
    chapters = {
        place: block.text
        for place, block in enumerate(blocks)
        if isinstance(block, Section) and block.depth == 1
    }
    for place, block in enumerate(blocks):
        if len(chapters) >= _FEWEST_CHAPTERS and place == min(chapters):
            yield _contents(chapters)
        if place in chapters:
            yield f'<h2 id="part-{place}">{_text(chapters[place])}</h2>'
        elif isinstance(block, Table):
            yield _on_screen_and_paper(block)
        else:
            yield block_html(block)


def _contents(chapters: Mapping[int, Message]) -> str:
    title = _text(Message("Contents"))
    links = (f'<li><a href="#part-{at}">{_text(text)}</a></li>' for at, text in chapters.items())
    return f'<nav aria-label="{title}"><strong>{title}</strong><ol>{"".join(links)}</ol></nav>'


def _on_screen_and_paper(table: Table) -> str:
    """Paper cannot scroll, so a wide table is there again, in parts."""
    parts = list(paper.parts(table, _PRINTED_CHARACTERS))
    if len(parts) < 2:
        return _table(table)
    printed = "".join(map(_table, parts))
    return f'<div class="screen">{_table(table)}</div><div class="printed">{printed}</div>'


def block_html(block: Block) -> str:
    match block:
        case Section(text, depth):
            return f"<h{depth + 1}>{_text(text)}</h{depth + 1}>"
        case Heading(text):
            return f'<p class="lead"><strong>{_text(text)}</strong></p>'
        case Paragraph(text):
            return f"<p>{_text(text)}</p>"
        case Note(text):
            more = "".join(block_html(part) for part in block.attachments)
            return f"<ul><li>{_text(text)}{more}</li></ul>"
        case Command(text):
            return f"<pre>{_text(text)}</pre>"
        case Equation():
            pieces = (f"<span>{escape(piece)}</span>" for piece in equation_pieces(block))
            return f'<p class="equation">{" ".join(pieces)}</p>'
        case Facts(items):
            return _table(Table(headers("Measure", "Value"), items))
        case Table():
            return _table(block)
        case Figure():
            image = b64encode(paper.png_of(block, _DPI)).decode()
            title = "".join(paper.caption_parts(block))
            return (
                f"<figure><figcaption>{escape(title)}</figcaption>"
                f'<img alt="{escape(title)}" src="data:image/png;base64,{image}">'
                f"<p>{escape(paper.legend(block))}</p></figure>"
            )
        case Slider():
            return _slider(block)


def _table(table: Table) -> str:
    sides = ["right" if numeric else "left" for numeric in paper.numeric_columns(table)]
    head = "".join(
        f'<th scope="col" style="text-align:{s}">{_text(h)}</th>'
        for h, s in zip(table.headers, sides, strict=True)
    )
    rows = zip(table.rows, paper.paddings(table), strict=True)
    starts = ['<tr class="ruled">' if i in table.rules else "<tr>" for i in range(len(table.rows))]
    cells = ("".join(map(_cell, row, sides, room)) for row, room in rows)
    body = "\n".join(f"{start}{own}</tr>" for start, own in zip(starts, cells, strict=True))
    title = "".join(paper.caption_parts(table)) if table.number else table.title
    caption = f"<caption>{_text(title)}</caption>" if title else ""
    parts = f"{caption}<thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody>"
    hint = _text(Message("Scroll sideways for more columns"))
    return f'<div class="table" data-hint="{hint}"><div><table>{parts}</table></div></div>'


def _cell(cell: Cell, side: str, padding: float) -> str:
    value = cell.value if isinstance(cell, Number | PValue) else cell
    key = (
        f' data-value="{float(value)!r}"'
        if isinstance(value, int | float) and math.isfinite(value)
        else ""
    )
    room = f"--after:{padding:.3g}ch;" if padding else ""
    return f'<td style="{room}text-align:{side}"{key}>{_text(cell)}</td>'


def _slider(slider: Slider) -> str:
    """Every table is spelt here, so that the page needs no arithmetic of its own."""
    frames = [
        [spell(k), [list(map(spell, row[1:])) for row in table.rows], paper.paddings(table)]
        for k, table in slider.frames
    ]
    k, table = slider.frames[slider.start]
    return (
        f'<div class="slider" data-frames="{escape(json.dumps(frames, separators=(",", ":")))}">'
        f"<label>{_text(Message('Move k along the ridge trace:'))} "
        f'<input type="range" min="0" max="{len(frames) - 1}" value="{slider.start}"> '
        f"k = <output>{_text(k)}</output></label>{_table(table)}</div>"
    )


def _text(cell: Cell) -> str:
    return escape(spell(cell))
