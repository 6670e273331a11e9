"""Documents as LaTeX, with booktabs."""

import re
from collections.abc import Iterator
from itertools import starmap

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
from esquadro.document.latex_text import FOREIGN_LETTER, escaped
from esquadro.document.spelling import equation_pieces, is_numeric, spell
from esquadro.message import Message

_DPI = 220
_ARTICLE_CHARACTERS = 70
_LONGEST_WHOLE_TABLE = 35
_PREAMBLE = r"""\documentclass[11pt,a4paper]{article}
\usepackage{iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\else\usepackage{fontspec}\fi
\usepackage[left=3cm,top=3cm,right=2cm,bottom=2cm]{geometry}
\usepackage{array,booktabs,longtable,graphicx,float}
\usepackage[labelsep=endash,font=small,skip=4pt,tableposition=top]{caption}
\setlength{\parindent}{0pt}\setlength{\parskip}{6pt}\setlength{\emergencystretch}{4em}
\newcommand{\room}{\par\vskip 0pt plus 12em\penalty-100\vskip 0pt plus -12em\relax}
\setlength{\tabcolsep}{4.5pt}\setlength{\LTcapwidth}{\textwidth}"""


def render(document: Document, stem: str) -> paper.Rendered:
    figures: dict[str, bytes] = {}
    words = {"tablename": Message("Table"), "figurename": Message("Figure")}
    names = "".join(f"\\renewcommand{{\\{name}}}{{{word}}}" for name, word in words.items())
    blocks = (
        _block(block, stem, figures) for block in paper.on_paper(document, paper.PAGE_CHARACTERS)
    )
    body = "\n\n".join(filter(None, blocks)).replace("\\end{itemize}\n\n\\begin{itemize}\n", "")
    lines = (_PREAMBLE, FOREIGN_LETTER, names, r"\begin{document}", body, "\\end{document}\n")
    return paper.Rendered("\n".join(lines).encode(), figures)


def render_fragment(document: Document, _stem: str) -> paper.Rendered:
    """Its tables alone, each with the notes under it, for a paper that loads booktabs."""
    lines = []
    for block in paper.on_paper(document):
        if isinstance(block, Table):
            sides = "".join("r" if numeric else "l" for numeric in paper.numeric_columns(block))
            box = _box_width(block)
            head, *body = _lines(block, box)
            lines += [r"{\footnotesize"] if box else []
            lines += [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *body]
            lines += [r"\bottomrule", r"\end{tabular}\par" + "}" * bool(box)]
        elif isinstance(block, Note) and lines:
            lines.append(rf"{{\footnotesize {_text(block.text)}\par}}")
    text = "\n".join(lines) + "\n"
    return paper.Rendered(
        (f"{FOREIGN_LETTER}\n{text}" if r"\foreignletter" in text else text).encode()
    )


def _block(block: Block, stem: str, figures: dict[str, bytes]) -> str:
    match block:
        case Section(text, 0):
            return rf"{{\raggedright\Large\bfseries {_text(text)}\par}}"
        case Section(text, depth):
            return rf"\room\{'sub' * (depth - 1)}section*{{{_text(text)}}}"
        case Heading(text):
            return rf"\textbf{{{_text(text)}}}\nopagebreak"
        case Paragraph(text):
            return _text(text)
        case Note(text):
            more = "".join("\n\n" + _block(part, stem, figures) for part in block.attachments)
            return f"\\begin{{itemize}}\n\\item {_text(text)}{more}\n\\end{{itemize}}"
        case Command(text):
            return rf"{{\raggedright\ttfamily\footnotesize {_text(text)}\par}}"
        case Equation():
            pieces = (
                _text(piece).replace("- ", "$-$ ").replace(" ", "~")
                for piece in equation_pieces(block)
            )
            return rf"\begin{{quote}}\raggedright {' '.join(pieces)}\end{{quote}}"
        case Table():
            return _table(block)
        case Figure():
            figures[name := f"{stem}-{block.number}.png"] = paper.png_of(block, _DPI)
            lines = (
                rf"\begin{{figure}}[!htb]\caption{{{_text(block.caption)}}}",
                rf"\includegraphics[width=\textwidth]{{{name}}}",
                rf"{{\small {_text(paper.legend(block))}\par}}\end{{figure}}",
            )
            return "\n".join(lines)
    return ""


def _table(table: Table) -> str:
    widths = paper.column_widths(table)
    numeric = paper.numeric_columns(table)
    total = max(sum(widths) + 1, 0.7 * paper.PAGE_CHARACTERS)
    columns = "".join(
        rf">{{\ragged{'left' if right else 'right'}\arraybackslash}}"
        rf"p{{\dimexpr {width / total:.3f}\textwidth-2\tabcolsep}}"
        for width, right in zip(widths, numeric, strict=True)
    )
    head, *body = _lines(table)
    caption = rf"\caption{{{_text(table.caption)}}}"
    top = rf"\toprule {head} \midrule"
    if len(body) < _LONGEST_WHOLE_TABLE:
        start = rf"\begin{{table}}[H]\centering\small{caption}\begin{{tabular}}{{{columns}}}"
        lines = [start, top, *body, r"\bottomrule \end{tabular}\end{table}"]
    else:
        start = rf"{{\small\begin{{longtable}}{{{columns}}}{caption}\\"
        lines = [
            start,
            rf"{top} \endfirsthead {top} \endhead",
            *body,
            r"\bottomrule \end{longtable}}",
        ]
    return r"\addtocounter{table}{-1}" * table.continued + "\n".join(lines)


def _box_width(table: Table) -> float | None:
    """The share of a line for each cell of words, if the table would not otherwise fit it."""
    columns = zip(table.headers, *table.rows, strict=True)
    needed = sum(max(len(spell(cell)) for cell in cells) + 2 for cells in columns)
    return 0.84 / (len(table.headers) + 0.8) if needed > _ARTICLE_CHARACTERS else None


def _lines(table: Table, box: float | None = None) -> Iterator[str]:
    def text(place: int, cell: Cell) -> str:
        if box is None or is_numeric(cell) or cell is None:
            return _text(cell)
        side, width = ("left", box) if place else ("right", 1.8 * box)
        return rf"\parbox[t]{{{width:.3f}\linewidth}}{{\ragged{side}\strut {_text(cell)}\strut}}"

    yield " & ".join(starmap(text, enumerate(table.headers))) + r" \\"
    for index, (row, room) in enumerate(zip(table.rows, paper.paddings(table), strict=True)):
        cells = (
            text(place, cell) + (rf"\hbox to{after / 2:.2f}em{{}}" if after else "")
            for place, (cell, after) in enumerate(zip(row, room, strict=True))
        )
        yield (r"\midrule " if index in table.rules else "") + " & ".join(cells) + r" \\"


def _text(cell: Cell) -> str:
    text = escaped(spell(cell))
    if is_numeric(cell):
        return text.replace("-", "$-$", text.lstrip("(").startswith("-")).replace(" ", "~")
    return re.sub(r"[0-9a-f]{16}(?=[0-9a-f]{16})", r"\g<0>\\allowbreak ", text)
