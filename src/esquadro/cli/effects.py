"""`esquadro means`, `slopes` and `curve`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import model_options, output_options, plot_option, together
from esquadro.cli.terminal import show
from esquadro.document import Result

_of_option = click.option("--of", metavar="COLUMN", required=True, help="The predictor.")
_conditions = together(
    click.option(
        "--within", metavar="COLUMN", multiple=True, help="For each level of it. Repeatable."
    ),
    click.option(
        "--at",
        metavar="COLUMN=VALUES",
        multiple=True,
        help='Set another predictor: "age=30" or "age=30 40". Repeatable.',
    ),
)
comparison_options = together(
    click.option(
        "--compare",
        metavar="TEST",
        help="tukey (the default), dunnett, holm, bonferroni, lsd or scott-knott.",
    ),
    click.option("--control", metavar="LEVEL", help="Compare each level with this one alone."),
)
degree_option = click.option(
    "--degree", type=int, metavar="N", help="Of the polynomial through the means of the doses."
)


@click.command()
@model_options
@click.option(
    "--of", metavar="COLUMN", multiple=True, required=True, help="The factor. Repeatable."
)
@_conditions
@comparison_options
@click.option(
    "--contrast",
    metavar="TEXT",
    multiple=True,
    help='Test "A, B vs C", "A + B - 2*C" or "1 1 -2". Repeatable.',
)
@plot_option
@output_options
def means(**options: Any) -> None:
    """Compare adjusted means, with letters.

    \b
    esquadro means trial_simulated.csv "prod ~ C(bloco) + cultivar*C(dose)" --of cultivar
    """
    from esquadro.effects import means as analysis

    _run(analysis.means, ("compare", "control", "contrast"), **options)


@click.command()
@model_options
@_of_option
@_conditions
@comparison_options
@plot_option
@output_options
def slopes(**options: Any) -> None:
    """Average a predictor's slope, through its powers and interactions.

    \b
    esquadro slopes trial_simulated.csv "prod ~ cultivar*poly(dose, 2)" --of dose --at "dose=0"
    """
    from esquadro.effects import slopes as analysis

    _run(analysis.slopes, ("compare", "control"), **options)


@click.command()
@model_options
@_of_option
@_conditions
@degree_option
@plot_option
@output_options
def curve(**options: Any) -> None:
    """Give the response's curve on a predictor: equation, tests and optimum.

    \b
    esquadro curve trial_simulated.csv "prod ~ cultivar*poly(dose, 2)" --of dose --within cultivar
    """
    from esquadro.effects import curve as analysis

    _run(analysis.curve, ("degree",), **options)


def _run(
    analysis: Callable[..., Result],
    keywords: Sequence[str],
    plot: Path | None,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **model: Any,
) -> None:
    from esquadro.cli.model import analysed

    own = {key: model.pop(key) for key in ("of", "within", "at", *keywords)}
    result = analysed(partial(analysis, **own), [plot, output], **model)
    show(result, as_json, output, decimal_comma, plot)
