"""The options that several commands share."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from esquadro.document.style import Stars, styled
from esquadro.errors import EsquadroError
from esquadro.message import quoted
from esquadro.output import check_document, check_export, check_picture, check_rows

Command = Callable[..., None]

_READING: list[tuple[str, str, str, dict[str, Any]]] = [
    ("--sheet", "NAME", "The sheet of a workbook, by name or from 1.", {}),
    ("--sep", "MARK", "comma, semicolon, tab, bar, spaces or a character.", {}),
    ("--decimal", "MARK", "The decimal mark: comma or point.", {}),
    ("--encoding", "NAME", "The text encoding, such as utf-8 or cp1252.", {}),
    ("--header", "LINE", "The line that holds the names; 0 if none does.", {"type": int}),
    ("--footer", "ROWS", "Rows to leave out at the end; 0 keeps a Total.", {"type": int}),
    ("--dates", "ORDER", "dmy or mdy, for 01/02/2024; ym, for 2024.02.", {}),
    ("--first-year", "YEAR", "The earliest year that two digits stand for.", {"type": int}),
    (
        "--missing",
        "TEXT",
        "How gaps are spelt, in place of the usual. Repeatable.",
        {"multiple": True},
    ),
    ("--text", "COLUMN", "A column to read as text, as typed. Repeatable.", {"multiple": True}),
    (
        "--number",
        "COLUMN",
        "A column to read as numbers, as in 1.2M or 35 kg. Repeatable.",
        {"multiple": True},
    ),
    ("--dash", "MEANING", 'zero or gap, for "-" among numbers.', {}),
    ("--case", "WHAT", "keep or ignore the letter case of levels.", {}),
    ("--summaries", "WHAT", "keep or drop rows that only look like totals.", {}),
    ("--comments", "WHAT", "keep or drop rows that begin with #.", {}),
    ("--align", "HOW", "left, right or position: how names meet columns.", {}),
]


class TrailingOption(click.Option):
    """It goes after the command's own in the help."""


def reading_options(command: Command, kind: type[click.Option] = click.Option) -> Command:
    """An option for each of `ReadOptions`, all of which the command takes as `**reading`."""
    for name, metavar, text, more in reversed(_READING):
        option = click.option(name, cls=kind, metavar=metavar, help=text, callback=_or_none, **more)
        command = option(command)
    return command


def refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Click would keep the last value of such an option, and drop the others in silence."""
    _, _, given = command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(given).items():
        if (
            count > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            raise EsquadroError(
                "{option} is given more than once, and takes only one value. Keep one.",
                option="/".join(option.opts),
            )


def _or_none(_context: click.Context, _option: click.Parameter, value: object) -> object:
    return None if value == () else value


def number(_context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    """With either decimal mark."""
    try:
        return None if text is None else float(text.replace(",", "."))
    except ValueError:
        message = "{option} takes a number, not {text}."
        raise EsquadroError(message, option=option.opts[0], text=quoted(text)) from None


def rows_path(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    return path and check_rows(path)


def document_path(
    _context: click.Context, _option: click.Parameter, path: Path | None
) -> Path | None:
    return path and check_document(path)


def _export(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    return path and check_export(path)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda own, option: option(own), reversed(options), command)


def _picture(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    return path and check_picture(path)


def _all_of(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> str | None:
    return " & ".join(f"({one})" for one in given) if given[1:] else next(iter(given), None)


def _level(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    """0.9, 0,9, 90 and 90% are all the same."""
    if text is None:
        return None
    number = text.strip().replace(",", ".").removesuffix("%").strip()
    try:
        return float(f"{number}e-2" if "%" in text or float(number) >= 50 else number)
    except ValueError:
        message = "--level takes a number such as 0.95, not {text}."
        raise EsquadroError(message, text=quoted(text)) from None


def pairs(_context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    found = {}
    for text in given:
        name, sign, value = text.partition("=")
        if not (sign and name.strip() and value.strip()):
            message = (
                '{option} takes a name and its new text, as in "dose=Dose (kg/ha)"; not {text}.'
            )
            raise EsquadroError(message, option=option.opts[0], text=quoted(text))
        found[name.strip()] = value.strip()
    return found


def _labels(context: click.Context, option: click.Parameter, given: Sequence[str]) -> None:
    context.with_resource(styled(labels=pairs(context, option, given)))


def _stars(context: click.Context, option: click.Parameter, given: str | bool | None) -> None:
    stars: Stars = bool(given)
    if isinstance(given, str):
        words = re.split(r"[;\s]+|,(?=\s|0?\.)", given.strip())
        stars = [number(context, option, word) or 0.0 for word in words if word]
    context.with_resource(styled(stars=stars))


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, in full precision.")
where_option = click.option(
    "--where",
    metavar="CONDITION",
    multiple=True,
    callback=_all_of,
    help="""The rows to use: "sexo == 'M' & ano >= 2000".""",
)
level_option = click.option(
    "--level", metavar="LEVEL", callback=_level, help="The confidence level, such as 0.9 or 90%."
)
save_option = click.option(
    "--save", type=Path, metavar="MODEL.json", help="Save the model, to predict or analyse later."
)
plot_option = click.option(
    "--plot", type=Path, metavar="FILE", callback=_picture, help="Draw to a .png, .svg or .pdf."
)
decimal_comma_option = click.option(
    "--decimal-comma", is_flag=True, help="Write semicolons and commas, for Brazilian Excel."
)
output_option = click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    callback=_export,
    help="Write it too: .html, .docx, .xlsx, .md, .tex, .csv or .parquet.",
)
style_options = together(
    click.option(
        "--label",
        metavar="COLUMN=TEXT",
        multiple=True,
        expose_value=False,
        callback=_labels,
        help='Its name in documents and figures: "dose=Dose (kg/ha)". Repeatable.',
    ),
    click.option(
        "--stars",
        is_flag=True,
        expose_value=False,
        is_eager=True,
        callback=_stars,
        help="Mark p-values under 0.05, 0.01 and 0.001.",
    ),
    click.option(
        "--star-levels",
        metavar="LEVELS",
        expose_value=False,
        callback=_stars,
        help='Mark those under other levels: "0.1 0.05 0.01".',
    ),
)
keep_option = click.option(
    "--keep",
    metavar="TERM",
    multiple=True,
    help="A term that stays in, with no penalty. Repeatable.",
)
fold_options = together(
    click.option(
        "--folds",
        metavar="N|COLUMN",
        help="For cross-validation: 10 by default, or a column whose levels stay whole.",
    ),
    click.option("--seed", type=int, default=0, metavar="N", help="Of the random folds."),
)
output_options = together(output_option, style_options, decimal_comma_option, json_option)

_MODEL = [
    click.argument("arguments", nargs=-1, metavar="FILE... [FORMULA]"),
    click.option(
        "-y",
        "responses",
        metavar="COLUMN",
        multiple=True,
        help="The response, in place of a formula. Repeatable.",
    ),
    click.option(
        "-x",
        "predictors",
        metavar="COLUMN",
        multiple=True,
        help="A predictor. Repeatable; with none, all other columns.",
    ),
    click.option(
        "--absorb",
        metavar="COLUMN",
        multiple=True,
        help='A factor to absorb, as after "|". Repeatable.',
    ),
    click.option(
        "--random",
        metavar="COLUMN",
        multiple=True,
        help="Groups with a random effect, as (1|COLUMN). Repeatable.",
    ),
    click.option("--ml", is_flag=True, help="Fit a mixed model by ML, in place of REML."),
    click.option(
        "--df", metavar="METHOD", help="For a mixed model: satterthwaite or kenward-roger."
    ),
    where_option,
    click.option(
        "--weights", metavar="COLUMN", help='Weights, inverse to the variance; also "1/x".'
    ),
    click.option("--freq", metavar="COLUMN", help="How many observations each row stands for."),
    click.option(
        "--cov",
        metavar="KIND",
        help="Robust errors: hc0 to hc3, cluster:A, cluster:A,B, cr2:A, cr3:A, hac or hac:LAGS.",
    ),
    click.option("--order", metavar="COLUMN", help="The column that orders the rows in time."),
    click.option("--panel", metavar="COLUMN", help="The column that tells series apart."),
    click.option("--ar1", is_flag=True, help="Allow for autocorrelation, by Prais-Winsten."),
    click.option("--fgls", is_flag=True, help="Weight by a variance estimated from the terms."),
    click.option(
        "--endog",
        metavar="TERMS",
        multiple=True,
        callback=_or_none,
        help="Endogenous terms of the formula.",
    ),
    click.option(
        "--instruments",
        metavar="TERMS",
        multiple=True,
        callback=_or_none,
        help='Their instruments: "Z1 + Z2".',
    ),
    click.option("--gmm", is_flag=True, help="Two-step GMM, in place of two-stage least squares."),
    click.option(
        "--scheduler", metavar="ADDRESS", help="A Dask scheduler, whose workers read the files."
    ),
    level_option,
]


def model_options(command: Command) -> Command:
    """All that `model.fitted` takes. Those for reading go last in the help."""
    command = reading_options(command, TrailingOption)
    for option in reversed(_MODEL):
        command = option(command)
    return command
