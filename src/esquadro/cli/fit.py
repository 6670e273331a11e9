"""`esquadro fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esquadro.cli.options import (
    decimal_comma_option,
    json_option,
    model_options,
    output_option,
    plot_option,
    rows_path,
    save_option,
    style_options,
    together,
)
from esquadro.cli.terminal import show
from esquadro.document import Illustrated
from esquadro.errors import EsquadroError
from esquadro.message import Message

if TYPE_CHECKING:
    from esquadro.models.model import Model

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
        help="Write the absorbed or random effects.",
    ),
    save_option,
    style_options,
    decimal_comma_option,
)


@click.command()
@model_options
@click.option("--resistant", is_flag=True, help="MM regression, which outliers cannot carry away.")
@fit_options
@plot_option
@output_option
@json_option
def fit(
    resistant: bool,
    plot: Path | None,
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
    """Fit a linear model, by least squares or with random effects.

    \b
    esquadro fit consumo.tsv -y Consumo -x Renda -x "Taxa de Juros"
    esquadro fit herd_simulated.csv "PESNAS ~ A + B + C + C(cimp) | gc"
    esquadro fit herd_simulated.csv "PESNAS ~ A + B + C + C(cimp) + (1|gc)"
    """
    from esquadro.cli.model import fitted_each, requested, require_one_response
    from esquadro.document.several import Responses
    from esquadro.reporting.followed import followed

    if by:
        from esquadro.grouped.api import fit_groups

        if test or steps or effects or save or resistant or plot:
            raise EsquadroError(
                "--test, --steps, --effects, --save, --plot and --resistant are for one fit, not "
                "--by."
            )
        show(fit_groups(*requested([output], by=by, **model)), as_json, output, decimal_comma)
        return
    outputs = [save, effects, output, plot]
    if save or effects:
        require_one_response(model)
    fits = [_resistant(outputs, model)] if resistant else fitted_each(outputs, **model)
    results = {own.design.response.label: followed(own, steps, test) for own in fits}
    result: Illustrated = Responses(results) if fits[1:] else next(iter(results.values()))
    if plot:
        result.plot(plot)
    write_fit(fits[0], effects, save, decimal_comma)
    show(result, as_json, output, decimal_comma)


def _resistant(outputs: list[Path | None], model: dict[str, Any]) -> "Model":
    from esquadro.cli.model import requested
    from esquadro.fitting import model_for
    from esquadro.resistance.result import Mm

    request, source = requested(outputs, **model)
    return model_for(request._replace(estimator=Mm.in_place_of(request.estimator)), source)


def write_fit(fit: "Model", effects: Path | None, save: Path | None, decimal_comma: bool) -> None:
    if effects:
        from esquadro.document.export import write_rows
        from esquadro.linear.fit import require_fit
        from esquadro.multilevel.result import Mixed

        own = fit if isinstance(fit, Mixed) else require_fit(fit, Message("This"))
        write_rows([own.effects], effects, fit.inputs, decimal_comma)
    if save:
        fit.save(save)
