"""What a result has to show, in no language or format, and the renderers that give it one."""

from esquadro.document.blocks import (
    Block,
    Cell,
    Document,
    Equation,
    Facts,
    Heading,
    Note,
    Number,
    PValue,
    Table,
)
from esquadro.document.result import Result, finite
from esquadro.document.spelling import plain_equation, plain_note

__all__ = [
    "Block",
    "Cell",
    "Document",
    "Equation",
    "Facts",
    "Heading",
    "Note",
    "Number",
    "PValue",
    "Result",
    "Table",
    "finite",
    "plain_equation",
    "plain_note",
]
