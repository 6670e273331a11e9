"""`esquadro check`, `anova` and `influence`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import (
    decimal_comma_option,
    json_option,
    model_options,
    plot_option,
    rows_path,
)
from esquadro.cli.terminal import show


@click.command()
@model_options
@click.option(
    "--break",
    "break_at",
    metavar="WHERE",
    help='Where a second regime starts: "ano >= 2000", a value of --order, or a row number.',
)
@plot_option
@json_option
def check(break_at: str | None, plot: Path | None, as_json: bool, **model: Any) -> None:
    """Check the seven assumptions, and offer the remedy for each.

    \b
    esquadro check consumo.tsv "Consumo ~ Renda" --order i --plot check.png
    """
    from esquadro.cli.model import fitted
    from esquadro.diagnostics import check as checks

    result = checks.check(fitted([plot], **model), break_at=break_at)
    if plot:
        result.plot(plot)
    show(result, as_json)


@click.command()
@model_options
@click.option("--type", "kind", default="2", metavar="TYPE", help="1, 2 (the default) or 3.")
@click.option("--against", metavar="FORMULA", help="A nested model to compare, on the same rows.")
@json_option
def anova(kind: str, against: str | None, as_json: bool, **model: Any) -> None:
    """Test each term by its sum of squares, or compare two models."""
    from esquadro.cli.model import fitted
    from esquadro.hypotheses import anova as analysis
    from esquadro.regression.api import on_the_same_rows

    fit = fitted([], **model)
    if against is None:
        show(analysis.anova(fit, type=kind), as_json)
    else:
        show(analysis.anova(*on_the_same_rows(fit, against)), as_json)


@click.command()
@model_options
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    callback=rows_path,
    help="A .csv, .tsv or .parquet file for every row.",
)
@click.option("--id", "name", metavar="COLUMN", help="A column that names the rows.")
@click.option("--dfbetas", is_flag=True, help="Add each coefficient's DFBETAS to the file.")
@decimal_comma_option
@plot_option
@json_option
def influence(
    output: Path | None,
    name: str | None,
    dfbetas: bool,
    decimal_comma: bool,
    plot: Path | None,
    as_json: bool,
    **model: Any,
) -> None:
    """Find the rows that sway the fit, and what they change."""
    from esquadro.cli.model import fitted
    from esquadro.diagnostics import influence as measures

    fit = fitted([output, plot], copied=[name] if name else [], **model)
    result = measures.influence(
        fit, id=name, dfbetas=dfbetas, output=output, decimal_comma=decimal_comma
    )
    if plot:
        result.plot(plot)
    show(result, as_json)
