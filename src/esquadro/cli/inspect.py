"""`esquadro inspect`."""

from typing import Any

import click

from esquadro.cli.options import json_option, reading_options, where_option
from esquadro.cli.terminal import show


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@where_option
@json_option
@reading_options
def inspect(files: tuple[str, ...], where: str | None, as_json: bool, **reading: Any) -> None:
    """Show a table as it is understood, and how it was read."""
    from esquadro.inspection import read

    show(read(files, where=where, **reading), as_json)
