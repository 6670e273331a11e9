"""What a result has to show, in no language or format, and the renderers that give it one."""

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
from esquadro.document.numbers import Number, PValue, brief
from esquadro.document.result import Illustrated, Result, finite
from esquadro.document.spelling import plain_equation, plain_note

__all__ = [
    "Block",
    "Cell",
    "Command",
    "Document",
    "Equation",
    "Facts",
    "Figure",
    "Heading",
    "Illustrated",
    "Note",
    "Number",
    "PValue",
    "Paragraph",
    "Result",
    "Section",
    "Slider",
    "Table",
    "brief",
    "finite",
    "headers",
    "plain_equation",
    "plain_note",
]
