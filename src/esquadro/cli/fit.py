"""`esquadro fit`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import json_option, model_options, save_option
from esquadro.cli.terminal import show


@click.command()
@model_options
@click.option(
    "--test",
    "hypotheses",
    metavar="TEXT",
    multiple=True,
    help='Test jointly: "A = B, C = 0". Repeatable.',
)
@save_option
@json_option
def fit(hypotheses: tuple[str, ...], save: Path | None, as_json: bool, **model: Any) -> None:
    """Fit a linear model by least squares.

    \b
    esquadro fit consumo.tsv -y Consumo -x Renda -x "Taxa de Juros"
    esquadro fit herd.csv "weight ~ age + I(age^2) + breed"
    """
    from esquadro.cli.model import fitted

    result = fitted([save], **model)
    tests = []
    if hypotheses:
        from esquadro.hypotheses.wald import test

        tests = [test(result, text) for text in hypotheses]
    if save:
        result.save(save)
    show(result, as_json, **({"tests": tests} if tests else {}))
