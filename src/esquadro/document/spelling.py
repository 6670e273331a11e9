"""How cells and equations are spelt, for every renderer."""

import math

from esquadro.document.blocks import Cell, Equation, Note, Number, PValue
from esquadro.message import printable
from esquadro.translation import punctuated, speaking

_SMALLEST_SHOWN_P = 1e-300
_LONGEST_EQUATION = 30
_ABSENT = "."


def spell(cell: Cell) -> str:
    if isinstance(cell, int | Number | PValue):
        figure = punctuated(text) if (text := _figure(cell)) != _ABSENT else text
        return f"({figure})" if isinstance(cell, Number) and cell.bracketed else figure
    return "" if cell is None else printable(str(cell))


def _figure(cell: int | Number | PValue) -> str:
    match cell:
        case Number(value, _, int(decimals)) if abs(value) < 1e9:
            return f"{value:z.{decimals}f}"
        case Number(value, digits, trim=True) if abs(value) < 1e12:
            return f"{value:z.{12 if float(value).is_integer() else digits}g}"
        case Number(value, digits):
            return _number(value, digits)
        case PValue(value):
            return _p_value(value)
    return f"{cell:,}"


def brief(value: float, digits: int = 4) -> Number:
    """For a figure within a sentence."""
    return Number(value, digits)


def is_numeric(cell: Cell) -> bool:
    return isinstance(cell, int | Number | PValue)


def plain_equation(equation: Equation) -> str:
    """For JSON, and so with decimal points in any language."""
    with speaking("en"):
        return " ".join(equation_pieces(equation, len(equation.terms)))


def plain_note(note: Note) -> str:
    text = f"{note.text} {plain_equation(note.equation)}" if note.equation else str(note.text)
    return f"{text} {note.command.text}" if note.command else text


def equation_pieces(equation: Equation, most: int = _LONGEST_EQUATION) -> list[str]:
    """The equation cut at the places where a line may break."""
    pieces = [f"{printable(equation.left)} {'≈' if equation.approximate else '='}"]
    for coefficient, name in equation.terms[:most]:
        size = f"{abs(coefficient):.{equation.digits}g}"
        size = f"{float(size):.0f}" if 1 <= abs(coefficient) < 1e9 and "e" in size else size
        size = punctuated(size)
        product = printable(name if name and size == "1" else f"{size} {name}".rstrip())
        signs = ("", "-") if len(pieces) == 1 else ("+ ", "- ")
        pieces.append(signs[coefficient < 0] + product)
    if len(equation.terms) > most:
        pieces.append("+ ...")
    for name in equation.effects:
        pieces.append(f"{'+ ' * (len(pieces) > 1)}[{printable(name)}]")
    return pieces if pieces[1:] else [*pieces, "0"]


def _number(value: float, digits: int) -> str:
    if not math.isfinite(value):
        return _ABSENT
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    if -5 < exponent < 9:
        return f"{value:.{max(digits - 1 - exponent, 0)}f}"
    return f"{value:.{min(digits - 1, 4)}e}"


def _p_value(value: float) -> str:
    if math.isnan(value):
        return _ABSENT
    if value < _SMALLEST_SHOWN_P:
        return f"<{_SMALLEST_SHOWN_P:.0e}"
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}"
