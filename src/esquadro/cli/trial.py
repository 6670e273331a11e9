"""`esquadro trial`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.effects import comparison_options, degree_option
from esquadro.cli.options import (
    level_option,
    output_options,
    plot_option,
    reading_options,
    where_option,
)
from esquadro.cli.terminal import show
from esquadro.output import check_outputs


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "-y",
    "response",
    metavar="COLUMN",
    multiple=True,
    required=True,
    help="What was measured. Repeatable.",
)
@click.option(
    "--treatment", metavar="COLUMN", multiple=True, help="A factor. Repeatable, for a factorial."
)
@click.option(
    "--dose",
    metavar="COLUMN",
    multiple=True,
    help="A factor of amounts, which gets curves. Repeatable.",
)
@click.option(
    "--block", metavar="COLUMN", multiple=True, help="The blocks. Twice, for a Latin square."
)
@click.option(
    "--main-plot",
    metavar="COLUMN",
    multiple=True,
    help="A factor on the main plots of a split plot. Repeatable.",
)
@click.option(
    "--replicate", metavar="COLUMN", help="What tells main plots apart, where there are no blocks."
)
@click.option(
    "--covariate", metavar="COLUMN", multiple=True, help="A measure to adjust for. Repeatable."
)
@comparison_options
@degree_option
@where_option
@level_option
@plot_option
@output_options
@reading_options
def trial(
    files: tuple[str, ...],
    plot: Path | None,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Analyse a designed trial, from the roles of its columns.

    \b
    esquadro trial trial_simulated.csv -y prod --treatment cultivar --dose dose --block bloco
    """
    from esquadro.trials import api

    given = {name: value for name, value in options.items() if value is not None}
    result = api.trial(list(files), **given)
    check_outputs([plot, output], result.inputs)
    show(result, as_json, output, decimal_comma, plot)
