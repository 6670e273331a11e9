"""The options that several commands share, and what people type for them."""

import inspect
import os
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any

import typer

from esquadro.errors import EsquadroError
from esquadro.formula.syntax import Call, Chain, Dot, Power, parse_expression, spell_name
from esquadro.message import quoted
from esquadro.sources import NameFinder

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, in full precision.")]
Where = Annotated[
    str | None,
    typer.Option(metavar="CONDITION", help="""Use only some rows: "sexo == 'M' & ano >= 2000"."""),
]
Level = Annotated[
    str | None, typer.Option("--level", metavar="LEVEL", help="Confidence level: 0.95 or 95%.")
]

_READING: dict[str, tuple[Any, str, str]] = {
    "sheet": (str, "NAME", "The sheet of a workbook, by name or from 1."),
    "sep": (str, "MARK", "The separator: comma, semicolon, tab, bar, spaces or a character."),
    "decimal": (str, "MARK", "The decimal mark: comma or point."),
    "encoding": (str, "NAME", "The text encoding, such as utf-8 or cp1252."),
    "header": (int, "LINE", "The line that holds the names; 0 if none does."),
    "footer": (int, "ROWS", "Rows to leave out at the end; 0 keeps even a Total."),
    "missing": (list[str], "TEXT", "A spelling of a gap, in place of the usual ones. Repeatable."),
    "dates": (str, "ORDER", "dmy or mdy, for dates like 01/02/2024."),
    "text": (list[str], "COLUMN", "A column to read as text. Repeatable."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes `**reading` an option for each of `ReadOptions`."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(**arguments)

    *parameters, _ = inspect.signature(command).parameters.values()
    for name, (kind, metavar, text) in _READING.items():
        option = typer.Option(f"--{name}", metavar=metavar, help=text)
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def parse_level(text: str) -> float:
    """0.9, 0,9, 90 and 90% are all the same."""
    number = text.strip().replace(",", ".").removesuffix("%").strip()
    try:
        return float(f"{number}e-2" if "%" in text or float(number) >= 50 else number)
    except ValueError:
        raise EsquadroError(
            "--level takes a number such as 0.95, not {text}.", text=quoted(text)
        ) from None


def split_arguments(
    arguments: Sequence[str], response: str | None, predictors: Sequence[str]
) -> tuple[list[str], str | None]:
    """The files and the formula. Paths can have a ~ too, as in ~/data and PROGRA~1."""
    formulas = [text for text in arguments if _is_formula(text)]
    files = [text for text in arguments if text not in formulas]
    if formulas and (response is not None or predictors):
        raise EsquadroError("Give either a formula or -y and -x, not both.")
    if len(formulas) > 1 or "~" in arguments:
        raise EsquadroError('Give one formula, between double quotes: "y ~ x1 + x2".')
    if not formulas and response is None:
        raise EsquadroError(
            'Say what to fit: a formula such as "y ~ x1 + x2", or -y COLUMN with -x COLUMN.'
        )
    if not files:
        raise EsquadroError("Name the data file, or - for standard input.")
    return files, formulas[0] if formulas else None


def formula_from(response: str, predictors: Sequence[str], finder: NameFinder) -> str:
    """With no -x, every other column is a predictor."""
    terms = " + ".join(_term(text, finder) for text in predictors)
    return f"{_term(response, finder)} ~ {terms or '.'}"


def _is_formula(text: str) -> bool:
    before, tilde, after = text.partition("~")
    is_path = not before or os.sep in before or after[:1].isdigit() and "." in after  # noqa: RUF021
    return bool(tilde) and not os.path.exists(text) and not (is_path and " ~" not in text)  # noqa: PTH110


def _term(text: str, finder: NameFinder) -> str:
    """A column's name, or else a term such as log(x) or a:b."""
    if finder.matches(text):
        return spell_name(
            text.strip() if finder.matches(text.strip()) == finder.matches(text) else text
        )
    try:
        node = parse_expression(text)
    except EsquadroError:
        return spell_name(text)
    is_call = isinstance(node, Call) and " " not in text.partition("(")[0]
    is_product = isinstance(node, Chain) and node.rest[0][0] in ":*+"
    return (
        text
        if is_call or is_product or isinstance(node, Dot | Power) or "`" in text
        else spell_name(text)
    )
