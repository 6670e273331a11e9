"""`esquadro collinearity`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import fold_options, model_options, output_options, plot_option
from esquadro.cli.terminal import show
from esquadro.document import Result
from esquadro.errors import EsquadroError


@click.command()
@model_options
@click.option("--matrices", is_flag=True, help="Print every matrix whole, however large.")
@click.option("--remedies", is_flag=True, help="Compare the remedies, by cross-validation.")
@fold_options
@plot_option
@output_options
def collinearity(
    matrices: bool,
    remedies: bool,
    folds: str | None,
    seed: int,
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

    if folds and not remedies:
        raise EsquadroError("--folds is for --remedies. Give that too.")
    fit = fitted([plot, output], may_be_wide=True, folds=folds, **model)
    result: Result = diagnosis.collinearity(fit, matrices=matrices or None)
    if remedies:
        from esquadro.document.several import Followed
        from esquadro.reporting import remedies as comparison

        result = Followed(result, {"remedies": comparison.remedies(fit, folds=folds, seed=seed)})
    show(result, as_json, output, decimal_comma, plot)
