"""`esquadro inspect`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import output_options, reading_options, where_option
from esquadro.cli.terminal import show


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@where_option
@output_options
@reading_options
def inspect(
    files: tuple[str, ...],
    where: str | None,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Show a table as it is understood, and how it was read."""
    from esquadro.inspection import read

    show(read(files, where=where, **reading), as_json, output, decimal_comma)
