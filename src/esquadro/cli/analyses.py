"""`esquadro check`, `anova` and `influence`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import (
    model_options,
    output_options,
    plot_option,
)
from esquadro.cli.terminal import show
from esquadro.output import is_document

break_option = click.option(
    "--break",
    "break_at",
    metavar="WHERE",
    help='Where a second regime starts: "ano >= 2000", a value of --order, or a row number.',
)
id_option = click.option("--id", metavar="COLUMN", help="A column that names the rows.")


@click.command()
@model_options
@break_option
@plot_option
@output_options
def check(
    break_at: str | None,
    plot: Path | None,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **model: Any,
) -> None:
    """Check the seven assumptions, and offer the remedy for each.

    \b
    esquadro check consumo.tsv "Consumo ~ Renda" --order i --plot check.png
    """
    from esquadro.cli.model import analysed
    from esquadro.diagnostics import check as checks

    result = analysed(partial(checks.check, break_at=break_at), [plot, output], **model)
    show(result, as_json, output, decimal_comma, plot)


@click.command()
@model_options
@click.option("--type", "kind", default="2", metavar="TYPE", help="1, 2 (the default) or 3.")
@click.option("--against", metavar="FORMULA", help="A nested model to compare, on the same rows.")
@output_options
def anova(
    kind: str,
    against: str | None,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **model: Any,
) -> None:
    """Test each term by its sum of squares, or compare two models."""
    from esquadro.cli.model import analysed, fitted, with_random
    from esquadro.hypotheses import anova as analysis
    from esquadro.multilevel.api import on_the_same_rows

    if against is None:
        result = analysed(partial(analysis.anova, type=kind), [output], **model)
        show(result, as_json, output, decimal_comma)
    else:
        fit = fitted([output], **model)
        against = with_random(against, model["random"], fit.rows().finder)
        show(analysis.anova(*on_the_same_rows(fit, against)), as_json, output, decimal_comma)


@click.command()
@model_options
@id_option
@click.option("--dfbetas", is_flag=True, help="Add each coefficient's DFBETAS to the file.")
@plot_option
@output_options
def influence(
    id: str | None,
    dfbetas: bool,
    plot: Path | None,
    output: Path | None,
    decimal_comma: bool,
    as_json: bool,
    **model: Any,
) -> None:
    """Find the rows that sway the fit. A .csv or .parquet output has every row."""
    from esquadro.cli.model import fitted
    from esquadro.diagnostics import influence as measures

    fit = fitted([output, plot], copied=[id] if id else [], **model)
    rows, document = (None, output) if output and is_document(output) else (output, None)
    result = measures.influence(
        fit, id=id, dfbetas=dfbetas, output=rows, decimal_comma=decimal_comma
    )
    show(result, as_json, document, plot=plot)
