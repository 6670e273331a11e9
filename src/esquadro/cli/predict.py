"""`esquadro predict`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.options import decimal_comma_option, level_option, reading_options
from esquadro.cli.terminal import print_rows, remark


@click.command()
@click.argument("model", type=Path, metavar="MODEL.json")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "-o", "--output", type=Path, metavar="FILE", help="A .csv, .tsv or .parquet file to write."
)
@click.option(
    "--interval",
    type=click.Choice(["confidence", "prediction"], case_sensitive=False),
    help="Add intervals for the mean, or for one observation.",
)
@level_option
@click.option("--id", "keep", metavar="COLUMN", multiple=True, help="A column to copy. Repeatable.")
@decimal_comma_option
@reading_options
def predict(
    model: Path,
    files: tuple[str, ...],
    output: Path | None,
    interval: str | None,
    level: float | None,
    keep: tuple[str, ...],
    decimal_comma: bool,
    **reading: Any,
) -> None:
    """Predict new rows from a model written by --save."""
    from esquadro.document.export import delimited, write_rows
    from esquadro.loading import load
    from esquadro.models.cautions import with_cautions
    from esquadro.sources import reading_line

    fit = load(model) if level is None else load(model).at_level(level)
    predictions = fit.predictions(files, interval, keep, reading)
    source = predictions.source
    frames = with_cautions(predictions, fit.design.response.label, remark)
    if output:
        write_rows(frames, output, [model, *source.paths], decimal_comma)
    else:
        for text in delimited(frames, decimal_comma):
            print_rows(text)
    if unusual := source.unusual(source.names):
        remark(reading_line(unusual))
