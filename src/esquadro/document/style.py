"""What the user chose for documents and figures: labels, and marks of significance."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import NamedTuple

from esquadro.document.blocks import Block, Cell, Document, Note, Table
from esquadro.document.numbers import PValue
from esquadro.errors import EsquadroError
from esquadro.message import Message, joined

USUAL_STARS = (0.05, 0.01, 0.001)

Labels = Mapping[str, str] | None
Stars = bool | Sequence[float]


class Style(NamedTuple):
    labels: Mapping[str, str] = {}
    """By column or term."""
    star_levels: Sequence[float] = ()


_STYLE: ContextVar[Style | None] = ContextVar("style", default=None)


def current_style() -> Style:
    return _STYLE.get() or Style()


@contextmanager
def styled(labels: Labels = None, stars: Stars = False) -> Iterator[None]:
    """Adds to any style that is in force."""
    outer = current_style()
    all_labels = {**outer.labels, **checked_labels(labels)}
    token = _STYLE.set(Style(all_labels, star_levels(stars) or outer.star_levels))
    try:
        yield
    finally:
        _STYLE.reset(token)


def checked_labels(labels: Labels) -> Mapping[str, str]:
    if labels is None:
        return {}
    if isinstance(labels, Mapping) and all(isinstance(t, str) for p in labels.items() for t in p):
        return labels
    raise EsquadroError('Labels are text by name, as in {{"dose": "Dose (kg/ha)"}}.')


def star_levels(stars: Stars) -> Sequence[float]:
    if isinstance(stars, bool):
        return USUAL_STARS if stars else ()
    is_listed = isinstance(stars, list | tuple)
    if not (is_listed and all(isinstance(level, float) and 0 < level < 1 for level in stars)):
        raise EsquadroError(
            "The levels of the stars lie between 0 and 1, as 0.1, 0.05 and 0.01 do."
        )
    return sorted(set(stars), reverse=True)


def stars_of(p_value: float, levels: Sequence[float]) -> str:
    return "*" * sum(p_value < level for level in levels)


def key_to_stars(levels: Sequence[float]) -> Message:
    parts = (
        Message("{stars} p < {limit:g}", stars="*" * count, limit=level)
        for count, level in enumerate(levels, start=1)
    )
    return Message("Significance: {key}.", key=joined(parts, "; "))


def starred(document: Document) -> Iterator[Block]:
    """With the marks that the style asks for, and their key under each table that has any."""
    levels = current_style().star_levels

    def marked(cell: Cell) -> Cell:
        return (
            replace(cell, stars=stars_of(cell.value, levels)) if isinstance(cell, PValue) else cell
        )

    for block in document:
        if not (levels and isinstance(block, Table)):
            yield block
            continue
        rows = [list(map(marked, row)) for row in block.rows]
        yield replace(block, rows=rows)
        if any(isinstance(cell, PValue) and cell.stars for row in rows for cell in row):
            yield Note(key_to_stars(levels))
