"""`esquadro fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esquadro.cli.options import (
    decimal_comma_option,
    json_option,
    model_options,
    output_option,
    rows_path,
    save_option,
    together,
)
from esquadro.cli.terminal import show
from esquadro.errors import EsquadroError

if TYPE_CHECKING:
    from esquadro.linear.fit import Fit

fit_options = together(
    click.option(
        "--test", metavar="TEXT", multiple=True, help='Test jointly: "A = B, C = 0". Repeatable.'
    ),
    click.option("--steps", is_flag=True, help="Derive the answer, with these numbers."),
    click.option("--by", metavar="COLUMN", multiple=True, help="Fit each group of it. Repeatable."),
    click.option(
        "--effects",
        type=Path,
        metavar="FILE",
        callback=rows_path,
        help="Write the absorbed effects.",
    ),
    save_option,
    decimal_comma_option,
)


@click.command()
@model_options
@fit_options
@output_option
@json_option
def fit(
    test: tuple[str, ...],
    steps: bool,
    by: tuple[str, ...],
    effects: Path | None,
    save: Path | None,
    decimal_comma: bool,
    output: Path | None,
    as_json: bool,
    **model: Any,
) -> None:
    """Fit a linear model by least squares.

    \b
    esquadro fit consumo.tsv -y Consumo -x Renda -x "Taxa de Juros"
    esquadro fit herd_simulated.csv "PESNAS ~ A + B + C + C(cimp) | gc"
    """
    from esquadro.cli.model import fitted, requested

    if by:
        from esquadro.grouped.api import fit_groups

        if test or steps or effects or save:
            raise EsquadroError("--test, --steps, --effects and --save are for one fit, not --by.")
        show(fit_groups(*requested([output], by=by, **model)), as_json, output, decimal_comma)
        return
    result = fitted([save, effects, output], **model)
    more = dict[str, Any]()
    if steps:
        from esquadro.reporting import steps as derivation

        more["steps"] = derivation.steps(result)
    if test:
        from esquadro.hypotheses import wald

        more["tests"] = [wald.test(result, text) for text in test]
    write_fit(result, effects, save, decimal_comma)
    show(result, as_json, output, decimal_comma, **more)


def write_fit(fit: "Fit", effects: Path | None, save: Path | None, decimal_comma: bool) -> None:
    if effects:
        from esquadro.document.export import write_rows

        write_rows([fit.effects], effects, fit.inputs, decimal_comma)
    if save:
        fit.save(save)
