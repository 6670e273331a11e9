"""`esquadro merge`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import output_options, reading_options, save_option
from esquadro.cli.terminal import show
from esquadro.output import check_outputs


@click.command()
@click.argument("models", nargs=-1, required=True, type=Path, metavar="MODEL.json...")
@click.option(
    "--add", "files", metavar="FILE", multiple=True, help="New rows to take in. Repeatable."
)
@save_option
@output_options
@reading_options
def merge(
    models: tuple[Path, ...],
    files: tuple[str, ...],
    save: Path | None,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Join saved models, and new rows, into the fit of all their rows."""
    from esquadro.linear import api
    from esquadro.loading import load

    check_outputs([save, output], models)
    result = api.merge(*map(load, models))
    if files:
        result = result.update(files, **reading)
    if save:
        result.save(save)
    show(result, as_json, output, decimal_comma)
