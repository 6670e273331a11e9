"""`esquadro compare`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import output_options, pairs
from esquadro.cli.terminal import show
from esquadro.errors import EsquadroError
from esquadro.output import check_outputs


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL.json...")
@click.option("--name", metavar="TEXT", multiple=True, help="Of each column, in turn. Repeatable.")
@click.option(
    "--keep", metavar="TERM", multiple=True, help="Show only these rows, in this order. Repeatable."
)
@click.option("--drop", metavar="TERM", multiple=True, help="Leave out these rows. Repeatable.")
@click.option(
    "--rename",
    metavar="TERM=TEXT",
    multiple=True,
    callback=pairs,
    help="Give a row another name. Repeatable.",
)
@click.option("--digits", type=int, metavar="N", help="Decimals of the estimates and their errors.")
@click.option(
    "--fragment", is_flag=True, help="In a .tex file, write only the table, to be put in a paper."
)
@output_options
def compare(
    models: tuple[str, ...],
    name: tuple[str, ...],
    fragment: bool,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **layout: Any,
) -> None:
    """Set saved models side by side, as a journal's table.

    \b
    esquadro compare one.json two.json --stars --digits 3 -o table.tex --fragment
    """
    from esquadro.loading import load
    from esquadro.reporting import comparison
    from esquadro.sources.files import expanded

    paths = [path for pattern in models for path in expanded(pattern)]
    check_outputs([output], paths)
    if name and not len(name) == len(set(name)) == len(paths):
        raise EsquadroError(
            "Give each of the {count} models a --name of its own.", count=len(paths)
        )
    loaded = list(map(load, paths))
    result = comparison.compare(dict(zip(name, loaded, strict=True)) if name else loaded, **layout)
    show(result, as_json, output, decimal_comma, fragment=fragment)
