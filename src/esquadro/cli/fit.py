"""`esquadro fit`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import json_option, level_option, reading_options, where_option
from esquadro.cli.terminal import show
from esquadro.output import check_output


@click.command()
@click.argument("arguments", nargs=-1, metavar="FILE... [FORMULA]")
@click.option("-y", "response", metavar="COLUMN", help="The response, in place of a formula.")
@click.option(
    "-x",
    "predictors",
    metavar="COLUMN",
    multiple=True,
    help="A predictor. Repeatable; with none, all other columns.",
)
@where_option
@level_option
@click.option("--save", type=Path, metavar="MODEL.json", help="Save the model, to predict with.")
@json_option
@reading_options
def fit(
    arguments: tuple[str, ...],
    response: str | None,
    predictors: tuple[str, ...],
    where: str | None,
    level: float | None,
    save: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Fit a linear model by least squares.

    \b
    esquadro fit consumo.tsv -y Consumo -x Renda -x "Taxa de Juros"
    esquadro fit herd.csv "weight ~ age + I(age^2) + breed"
    """
    from esquadro.cli.model import formula_and_source
    from esquadro.regression.api import DEFAULT_LEVEL, fit_source

    formula, source = formula_and_source(arguments, response, predictors, reading)
    if save:
        check_output(save, source.paths)
    result = fit_source(formula, source, where, DEFAULT_LEVEL if level is None else level)
    if save:
        result.save(save)
    show(result, as_json)
