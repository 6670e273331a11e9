"""Documents as an HTML fragment, for notebooks."""

from html import escape

from esquadro.document.blocks import Block, Cell, Document, Equation, Facts, Heading, Note, Table
from esquadro.document.spelling import equation_pieces, is_numeric, spell


def render_html(document: Document) -> str:
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    blocks = "\n".join(map(_block, document))
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{blocks}\n</div>'


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h4>{escape(str(text))}</h4>"
        case Note(text, equation, command):
            run = f"<pre>{escape(spell(command.text))}</pre>" if command else ""
            return f"<p>{escape(str(text))}</p>{_block(equation) if equation else ''}{run}"
        case Equation():
            return f"<p><code>{escape(' '.join(equation_pieces(block)))}</code></p>"
        case Facts(items):
            return f"<table>{''.join(_row(*item) for item in items)}</table>"
        case Table(headers, rows, title):
            head = "".join(f"<th>{escape(spell(header))}</th>" for header in headers)
            body = "".join(_row(*row) for row in rows)
            caption = f"<caption>{escape(str(title))}</caption>" if title else ""
            return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _row(*cells: Cell) -> str:
    return f"<tr>{''.join(map(_cell, cells))}</tr>"


def _cell(cell: Cell) -> str:
    side = "right" if is_numeric(cell) else "left"
    return f'<td style="text-align:{side}">{escape(spell(cell))}</td>'
