"""`esquadro collinearity`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import model_options, output_options, plot_option
from esquadro.cli.terminal import show


@click.command()
@model_options
@click.option("--matrices", is_flag=True, help="Print every matrix whole, however large.")
@plot_option
@output_options
def collinearity(
    matrices: bool,
    plot: Path | None,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **model: Any,
) -> None:
    """Diagnose multicollinearity: VIF, eigenvalues, dependencies.

    \b
    esquadro collinearity herd_simulated.csv "PESNAS ~ . - gc"
    esquadro collinearity MODEL.json
    """
    from esquadro.cli.model import fitted
    from esquadro.dependence import result as diagnosis

    result = diagnosis.collinearity(fitted([plot, output], **model), matrices=matrices or None)
    show(result, as_json, output, decimal_comma, plot)
