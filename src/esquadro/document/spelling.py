"""How cells and equations are spelt, for every renderer."""

from esquadro.document.blocks import Cell, Equation, Note
from esquadro.document.numbers import Number, PValue
from esquadro.message import printable
from esquadro.translation import punctuated, speaking
from esquadro.typography import named, with_power_of_ten

_LONGEST_EQUATION = 30


def spell(cell: Cell) -> str:
    if isinstance(cell, int):
        return punctuated(f"{cell:,}")
    if isinstance(cell, str):
        return printable(named(cell))
    return "" if cell is None else printable(format(cell))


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
    pieces = [f"{spell(equation.left)} {'≈' if equation.approximate else '='}"]
    for coefficient, name in equation.terms[:most]:
        size = f"{abs(coefficient):.{equation.digits}g}"
        size = f"{float(size):.0f}" if 1 <= abs(coefficient) < 1e9 and "e" in size else size
        size = with_power_of_ten(punctuated(size))
        product = spell(name) if name and size == "1" else f"{size} {spell(name)}".rstrip()
        signs = ("", "-") if len(pieces) == 1 else ("+ ", "- ")
        pieces.append(signs[coefficient < 0] + product)
    if len(equation.terms) > most:
        pieces.append("+ ...")
    for name in equation.effects:
        pieces.append(f"+ [{spell(name)}]" if pieces[1:] else f"[{spell(name)}]")
    return pieces if pieces[1:] else [*pieces, "0"]
