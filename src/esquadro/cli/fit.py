"""`esquadro fit`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import (
    decimal_comma_option,
    json_option,
    model_options,
    rows_path,
    save_option,
)
from esquadro.cli.terminal import show
from esquadro.errors import EsquadroError


@click.command()
@model_options
@click.option(
    "--test",
    "hypotheses",
    metavar="TEXT",
    multiple=True,
    help='Test jointly: "A = B, C = 0". Repeatable.',
)
@click.option("--by", metavar="COLUMN", multiple=True, help="Fit each group of it. Repeatable.")
@click.option(
    "--effects", type=Path, metavar="FILE", callback=rows_path, help="Write the absorbed effects."
)
@decimal_comma_option
@save_option
@json_option
def fit(
    hypotheses: tuple[str, ...],
    by: tuple[str, ...],
    effects: Path | None,
    decimal_comma: bool,
    save: Path | None,
    as_json: bool,
    **model: Any,
) -> None:
    """Fit a linear model by least squares.

    \b
    esquadro fit consumo.tsv -y Consumo -x Renda -x "Taxa de Juros"
    esquadro fit herd.csv "weight ~ age + I(age^2) + breed"
    """
    from esquadro.cli.model import fitted, requested

    if by:
        from esquadro.grouped.result import fit_groups

        if hypotheses or effects or save:
            raise EsquadroError("--test, --effects and --save are for one fit, not for --by.")
        show(fit_groups(*requested([], by=by, **model), by), as_json)
        return
    result = fitted([save, effects], **model)
    tests = []
    if hypotheses:
        from esquadro.hypotheses.wald import test

        tests = [test(result, text) for text in hypotheses]
    if effects:
        from esquadro.document.export import write_rows

        write_rows([result.effects], effects, result.inputs, decimal_comma)
    if save:
        result.save(save)
    show(result, as_json, **({"tests": tests} if tests else {}))
