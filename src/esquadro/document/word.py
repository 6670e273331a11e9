"""Documents for Word: A4 with ABNT's margins, and tables of three rules."""

import io
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor

from esquadro.document import paper
from esquadro.document.blocks import (
    Block,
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
from esquadro.translation import current

_TEXT_CM = 16.0
_DPI = 220
_DIGIT_POINTS = 5
_FONT = "Times New Roman"
_TABLE = "Table Text"
_CODE = "Command"
_LEGEND = "Legend"
# Size in points, bold, and the space before and after.
_STYLES = {
    "Normal": (12, False, 0, 6),
    "Title": (16, True, 0, 12),
    "Heading 1": (13, True, 16, 6),
    "Heading 2": (12, True, 10, 3),
    "Heading 3": (12, False, 8, 3),
    "Caption": (10, False, 10, 3),
    "List Bullet": (12, False, 0, 3),
    _TABLE: (10, False, 1, 1),
    _CODE: (9, False, 0, 6),
    _LEGEND: (10, False, 0, 10),
}


def render(document: Document, _stem: str) -> paper.Rendered:
    file = _blank()
    file.core_properties.title = paper.title_of(document)[:250]
    file.core_properties.author = ""
    file.core_properties.comments = ""
    after_table = False
    for block in paper.on_paper(document, paper.PAGE_CHARACTERS):
        first = _add(file, block)
        if after_table and first is not None and not isinstance(block, Section):
            first.paragraph_format.space_before = Pt(12)
        after_table = isinstance(block, Table)
    file.save(content := io.BytesIO())
    return paper.Rendered(content.getvalue())


def _blank() -> Any:
    file: Any = docx.Document()
    page = file.sections[0]
    page.page_width = Cm(21)
    page.page_height = Cm(29.7)
    page.left_margin = Cm(3)
    page.top_margin = Cm(3)
    page.right_margin = Cm(2)
    page.bottom_margin = Cm(2)
    for name, (size, bold, before, after) in _STYLES.items():
        style = file.styles[name] if name in file.styles else file.styles.add_style(name, 1)
        for themed in style.element.xpath("w:rPr/w:rFonts | w:pPr/w:pBdr"):
            themed.getparent().remove(themed)
        style.font.name = "Courier New" if name == _CODE else _FONT
        style.font.size = Pt(size)
        style.font.bold = bold
        style.font.color.rgb = RGBColor(0, 0, 0)
        spacing = style.paragraph_format
        spacing.space_before = Pt(before)
        spacing.space_after = Pt(after)
        spacing.line_spacing = 1.0
    file.styles["Heading 3"].font.italic = True
    file.styles["Caption"].paragraph_format.keep_with_next = True
    file.styles[_CODE].paragraph_format.left_indent = Cm(0.65)
    for language in file.styles.element.xpath("w:docDefaults//w:lang"):
        language.set(qn("w:val"), {"pt": "pt-BR", "en": "en-GB"}[current()])
    number = page.header.paragraphs[0]
    number.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    _field(number, "PAGE", "1")
    return file


def _add(file: Any, block: Block) -> Any:
    """Returns the first paragraph that it makes."""
    match block:
        case Section(text, depth):
            return file.add_heading(str(text), depth)
        case Heading(text):
            paragraph = file.add_paragraph()
            paragraph.add_run(str(text)).bold = paragraph.paragraph_format.keep_with_next = True
        case Paragraph(text):
            paragraph = file.add_paragraph(str(text))
        case Note(text):
            paragraph = file.add_paragraph(str(text), "List Bullet")
            paragraph.paragraph_format.keep_with_next = bool(block.attachments)
            for part in block.attachments:
                _add(file, part)
        case Command(text):
            return file.add_paragraph(spell(text), _CODE)
        case Equation():
            paragraph = file.add_paragraph(
                " ".join(p.replace("- ", "− ").replace(" ", "\xa0") for p in equation_pieces(block))
            )
            paragraph.paragraph_format.left_indent = Cm(1.25)
        case Table():
            paragraph = _caption(file, block)
            _table(file, block)
        case Figure():
            paragraph = _caption(file, block)
            picture = file.add_paragraph()
            picture.paragraph_format.keep_with_next = True
            picture.add_run().add_picture(io.BytesIO(paper.png_of(block, _DPI)), Cm(_TEXT_CM))
            file.add_paragraph(paper.legend(block), _LEGEND)
        case _:
            return None
    return paragraph


def _caption(file: Any, block: Table | Figure) -> Any:
    """Its number is a field, which Word renumbers and lists when it is pasted into a thesis."""
    kind, number, rest = paper.caption_parts(block)
    paragraph = file.add_paragraph(kind, "Caption")
    repeat = "\\c " if isinstance(block, Table) and block.continued else ""
    _field(paragraph, f"SEQ {kind}{repeat}\\* ARABIC", number)
    paragraph.add_run(rest)
    return paragraph


def _table(file: Any, table: Table) -> None:
    widths = paper.column_widths(table)
    numeric = paper.numeric_columns(table)
    grid = file.add_table(len(table.rows) + 1, len(widths))
    grid.autofit = False
    style = file.styles[_TABLE].style_id
    sizes = [
        Cm(_TEXT_CM * width / max(sum(widths), 0.6 * paper.PAGE_CHARACTERS)) for width in widths
    ]
    for column, size in zip(grid.columns, sizes, strict=True):
        column.width = size
    last = len(table.rows)
    paddings = [[0.0] * len(widths), *paper.paddings(table)]
    for index, (row, cells) in enumerate(
        zip(grid._tbl.tr_lst, [table.headers, *table.rows], strict=True)
    ):
        properties = ["cantSplit"] if index else ["cantSplit", "tblHeader"]
        row.get_or_add_trPr().extend(map(_element, properties))
        rules = {"top": 8, "bottom": 4} if not index else {"bottom": 8} if index == last else {}
        if index - 1 in table.rules:
            rules = {"top": 4} | rules
        places = zip(row.tc_lst, cells, sizes, numeric, paddings[index], strict=True)
        for place, cell, size, right, padding in places:
            place.width = size
            paragraph = place.p_lst[0]
            if rules:
                place.tcPr.append(borders := _element("tcBorders"))
                borders.extend(
                    _element(side, val="single", sz=n, color="000000") for side, n in rules.items()
                )
            paragraph.style = style
            paragraph.pPr.keepNext_val = index < last and (last < 30 or index < 3)
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if right else WD_ALIGN_PARAGRAPH.LEFT
            if padding:
                paragraph.pPr.ind_right = Pt(padding * _DIGIT_POINTS)
            paragraph.add_r().text = spell(cell)


def _field(paragraph: Any, instruction: str, shown: str) -> None:
    field = _element("fldSimple", instr=instruction)
    run = paragraph.add_run(shown)._r
    run.addprevious(field)
    field.append(run)


def _element(tag: str, **attributes: object) -> Any:
    return OxmlElement(
        f"w:{tag}", {qn(f"w:{key}"): str(value) for key, value in attributes.items()}
    )
