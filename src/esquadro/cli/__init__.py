"""The command line: a thin front end on the library."""

import io
import sys
from typing import Annotated

import typer

import esquadro
from esquadro.cli.commands import fit, inspect, predict
from esquadro.cli.terminal import complain
from esquadro.errors import EsquadroError
from esquadro.message import Message

BAD_INPUT = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (fit, predict, inspect):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"esquadro {esquadro.__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Linear regression, from the file as it is to numbers that you can publish."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows redirects in cp1252, which lacks many of the letters that names may have.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # We expand globs ourselves; Click would also rewrite the ~, * and % of a formula.
        app(arguments, prog_name="esquadro", windows_expand_args=False)
    except EsquadroError as error:
        complain(error.message)
        sys.exit(BAD_INPUT)
    except MemoryError:
        complain(Message("There is not enough memory for this model. Use fewer terms or levels."))
        sys.exit(BAD_INPUT)
