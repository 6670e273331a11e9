"""Documents as Markdown, with GitHub's tables."""

import re

from esquadro.document import paper
from esquadro.document.blocks import (
    Block,
    Cell,
    Command,
    Document,
    Equation,
    Figure,
    Heading,
    Note,
    Paragraph,
    Section,
    Table,
)
from esquadro.document.spelling import equation_pieces, spell

_DPI = 150
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_MARKUP = re.compile(
    r"[\\`*_\[\]<>&|~$^#@{}]|^[-+=:](?![0-9])|(?<=^[0-9])[.)](?= )|:(?=//)|(?<=www)\."
)


def render(document: Document, stem: str) -> paper.Rendered:
    figures: dict[str, bytes] = {}
    blocks = (_block(block, stem, figures) for block in paper.on_paper(document))
    return paper.Rendered(("\n\n".join(filter(None, blocks)) + "\n").encode(), figures)


def _block(block: Block, stem: str, figures: dict[str, bytes]) -> str:
    match block:
        case Section(text, depth):
            return f"{'#' * (depth + 1)} {_text(text)}"
        case Heading(text):
            return f"**{_text(text)}**"
        case Paragraph(text):
            return _text(text)
        case Note(text):
            more = (_block(part, stem, figures) for part in block.attachments)
            return "\n\n  ".join([f"- {_text(text)}", *(one.replace("\n", "\n  ") for one in more)])
        case Command(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}\n{spell(text)}\n{fence}"
        case Equation():
            return "> " + _text(" ".join(equation_pieces(block)))
        case Table(headers, rows):
            rule = "|".join("--:" if numeric else ":--" for numeric in paper.numeric_columns(block))
            head, *body = (f"| {' | '.join(map(_text, row))} |" for row in (headers, *rows))
            return "\n".join(
                [_text("".join(paper.caption_parts(block))), "", head, f"|{rule}|", *body]
            )
        case Figure():
            figures[name := f"{stem}-{block.number}.png"] = paper.png_of(block, _DPI)
            title = _text("".join(paper.caption_parts(block)))
            return f"{title}\n\n![{title}]({name})\n\n{_text(paper.legend(block))}"
    return ""


def _text(cell: Cell) -> str:
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), spell(cell).strip())
