"""`esquadro predict`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esquadro.cli.options import decimal_comma_option, level_option, reading_options
from esquadro.cli.terminal import print_rows, remark
from esquadro.message import Message

if TYPE_CHECKING:
    import polars as pl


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
    from esquadro.sources import reading_line

    fit = load(model) if level is None else load(model).at_level(level)
    predictions = fit.predictions(files, interval, keep, reading)
    source = predictions.source
    frames = _counted(predictions)
    if output:
        write_rows(frames, output, [model, *source.paths], decimal_comma)
    else:
        for text in delimited(frames, decimal_comma):
            print_rows(text)
    if inversion := predictions.inversion:
        text = (
            'The column "predicted" is of {response}. On the scale of {name}, "median" is the '
            'typical value, and "smeared_mean", where it can be given, the average.'
        )
        remark(Message(text, response=fit.design.response.label, name=inversion.label))
    if unusual := source.unusual(source.names):
        remark(reading_line(unusual))


def _counted(frames: Iterable["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
    """Pass predictions on, and then say how many are missing, arbitrary or extrapolated."""
    missing = arbitrary = outside = new = 0
    for frame in frames:
        missing += frame["predicted"].null_count()
        arbitrary += int((~frame["estimable"]).sum()) if "estimable" in frame else 0
        outside += int(frame["outside"].sum()) if "outside" in frame else 0
        new += int(frame["new_group"].sum()) if "new_group" in frame else 0
        yield frame
    if missing:
        remark(
            Message("Rows with no prediction, for a gap in a predictor: {rows:,}.", rows=missing)
        )
    if new:
        text = (
            "Rows of a group that the fit never saw, predicted as of an average one (column "
            '"new_group"): {rows:,}.'
        )
        remark(Message(text, rows=new))
    if outside:
        text = (
            "Rows outside the data fitted, in one predictor or in their combination, where nothing "
            'shows that the model holds (column "outside"): {rows:,}.'
        )
        remark(Message(text, rows=outside))
    if arbitrary:
        remark(
            Message(
                "Rows that break a relation among the aliased terms, so that the data do not "
                'determine their prediction (column "estimable"): {rows:,}.',
                rows=arbitrary,
            )
        )
