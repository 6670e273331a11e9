"""The commands."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

import esquadro
from esquadro.cli.options import (
    Json,
    Level,
    Where,
    formula_from,
    parse_level,
    split_arguments,
    with_reading_options,
)
from esquadro.cli.terminal import remark, show
from esquadro.document.export import delimited, write_rows
from esquadro.formula.design import declared_factors
from esquadro.message import Message, printable
from esquadro.output import check_output
from esquadro.regression.api import fit_source
from esquadro.regression.prediction import open_new, prediction_frames
from esquadro.sources import open_source, reading_line

Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Files, globs, or - for standard input.")
]


@with_reading_options
def fit(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE... [FORMULA]", help='The data, then a formula such as "y ~ x1 + x2".'
        ),
    ],
    response: Annotated[
        str | None,
        typer.Option("-y", metavar="COLUMN", help="The response, in place of a formula."),
    ] = None,
    predictors: Annotated[
        list[str] | None,
        typer.Option(
            "-x", metavar="COLUMN", help="A predictor. Repeatable; with none, all other columns."
        ),
    ] = None,
    where: Where = None,
    level: Level = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="MODEL.json", help="Save the model, for esquadro predict."),
    ] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Fit a linear model by least squares.

    \b
    esquadro fit consumo.tsv -y Consumo -x Renda -x "Taxa de Juros"
    esquadro fit herd.csv "weight ~ age + I(age^2) + breed"
    """
    predictors = predictors or []
    files, formula = split_arguments(arguments, response, predictors)
    factors = (
        declared_factors(formula) if formula else [n for x in predictors for n in _factors_in(x)]
    )
    source = open_source(files, reading, factors=factors)
    if save:
        check_output(save, source.paths)
    formula = formula or formula_from(response or "", predictors, source.finder)
    result = fit_source(formula, source, where, parse_level(level or "0.95"))
    if save:
        result.save(save)
    show(result, as_json)


@with_reading_options
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL.json", help="Written by esquadro fit --save.")
    ],
    files: Files,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="A .csv, .tsv or .parquet file; by default, standard output.",
        ),
    ] = None,
    interval: Annotated[
        str | None,
        typer.Option(
            metavar="KIND", help="confidence, for the mean, or prediction, for one observation."
        ),
    ] = None,
    level: Level = None,
    keep: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="COLUMN", help="A column to copy to the output. Repeatable."),
    ] = None,
    decimal_comma: Annotated[
        bool,
        typer.Option(
            "--decimal-comma", help="Write semicolons and decimal commas, for Brazilian Excel."
        ),
    ] = False,
    **reading: Any,
) -> None:
    """Predict new rows from a saved model."""
    fitted = esquadro.load(model)
    fitted = fitted.at_level(parse_level(level)) if level else fitted
    source = open_new(fitted.estimate.layout.design, files, reading, keep or ())
    frames = _counted(
        prediction_frames(
            fitted.estimate, source, interval and interval.lower(), fitted.level, keep or ()
        )
    )
    if output:
        write_rows(frames, output, [model, *source.paths], decimal_comma)
    else:
        for text in delimited(frames, decimal_comma):
            shown = (
                "".join(printable(line) + "\n" for line in text.splitlines())
                if sys.stdout.isatty()
                else text
            )
            sys.stdout.write(shown)
    if unusual := source.unusual(source.names):
        remark(reading_line(unusual))


@with_reading_options
def inspect(files: Files, where: Where = None, as_json: Json = False, **reading: Any) -> None:
    """Show a table as it is understood, and every decision taken in reading it."""
    show(esquadro.read(files, where=where, **reading), as_json)


def _factors_in(predictor: str) -> list[str]:
    try:
        return declared_factors(f"y ~ {predictor}")
    except esquadro.EsquadroError:  # It is a name, such as "Vitamina C (mg por kg)".
        return []


def _counted(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Pass predictions on, and then say how many are missing or arbitrary."""
    missing = arbitrary = 0
    for frame in frames:
        missing += frame["predicted"].null_count()
        arbitrary += int((~frame["estimable"]).sum()) if "estimable" in frame else 0
        yield frame
    if missing:
        remark(
            Message("Rows with no prediction, for a gap in a predictor: {rows:,}.", rows=missing)
        )
    if arbitrary:
        remark(
            Message(
                "Rows that break a relation among the aliased terms, so that the data do not "
                'determine their prediction (column "estimable"): {rows:,}.',
                rows=arbitrary,
            )
        )
