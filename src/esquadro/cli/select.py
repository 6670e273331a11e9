"""`esquadro select`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import fold_options, model_options, number, output_options, plot_option
from esquadro.cli.terminal import show


@click.command()
@model_options
@click.option(
    "--method",
    default="subsets",
    metavar="METHOD",
    help="subsets (the default), forward, backward, stepwise or vif.",
)
@click.option(
    "--criterion",
    metavar="NAME",
    help="aic, bic, cp or adj_r2 for subsets; p, aic or bic for steps; or cv.",
)
@click.option("--keep", metavar="TERM", multiple=True, help="A term for every model. Repeatable.")
@click.option("--best", type=int, default=1, metavar="N", help="How many subsets of each size.")
@click.option(
    "--enter", metavar="P", callback=number, help="The p-value under which a term enters."
)
@click.option("--stay", metavar="P", callback=number, help="The p-value over which a term leaves.")
@click.option(
    "--max-vif",
    metavar="VIF",
    default="10",
    callback=number,
    help="The limit for the method vif; 10 by default.",
)
@fold_options
@plot_option
@output_options
def select(
    plot: Path | None, output: Path | None, decimal_comma: bool, as_json: bool, **model: Any
) -> None:
    """Choose terms: best subsets, steps, or dropping by VIF."""
    from esquadro.cli.model import analysed
    from esquadro.selection import result as selection

    own = {
        key: model.pop(key)
        for key in (
            "method",
            "criterion",
            "keep",
            "best",
            "enter",
            "stay",
            "max_vif",
            "folds",
            "seed",
        )
    }
    result = analysed(partial(selection.select, **own), [plot, output], folds=own["folds"], **model)
    show(result, as_json, output, decimal_comma, plot)
