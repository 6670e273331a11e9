"""Predictions for new rows, with their intervals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from esquadro.errors import EsquadroError
from esquadro.formula.blocks import levels_of, usable_rows
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input
from esquadro.formula.layout import Layout
from esquadro.message import listed, quoted
from esquadro.regression import inference
from esquadro.regression.estimate import Estimate
from esquadro.regression.rowwise import Projection, chunks
from esquadro.sources import NameFinder, Source, open_source

Interval = Literal["confidence", "prediction"]
_OWN_COLUMNS = {"row", "predicted", "std_error", "lower", "upper", "estimable"}


def open_new(layout: Layout, data: Any, options: Mapping[str, Any], keep: Sequence[str]) -> Source:
    """Levels such as 01 stay text if they were in the fit, and so do the columns only copied."""
    types = layout.design.types
    copied = [name for name in keep if not NameFinder(types).matches(name)]
    texts = {key: levels for key, levels in layout.levels.items() if types[key].kind == "text"}
    return open_source(data, options, levels=texts, copied=copied)


def prediction_frames(
    estimate: Estimate, source: Source, interval: str | None, level: float, keep: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """A row for every row of the source, null where a predictor is missing."""
    if interval is not None and interval not in get_args(Interval):
        raise EsquadroError(
            'The interval is "confidence" or "prediction", not {given}.', given=quoted(interval)
        )
    if clashes := _OWN_COLUMNS.intersection(keep):
        raise EsquadroError("Cannot copy {name}: the output has its own.", name=listed(clashes))
    layout, design = estimate.layout, estimate.layout.design
    _check_kinds(layout, source)
    for batch in chunks(layout, source, list(dict.fromkeys((*design.predictor_keys, *keep)))):
        rows, _ = usable_rows(design, batch, fitting=False)
        _check_levels(layout, rows)
        frame = _predictions(estimate, Projection(estimate, rows), interval, level)
        if rows.chosen is not None:
            places = pl.repeat(None, batch.size, dtype=pl.UInt32, eager=True)
            frame = frame.select(pl.all().gather(places.scatter(rows.chosen, np.arange(rows.size))))
        number = pl.Series("row", np.arange(batch.size) + (batch.start + 1))
        kept = [pl.Series(name, batch.columns[name]) for name in dict.fromkeys(keep)]
        yield pl.DataFrame([number, *kept, *frame.get_columns()])


def _predictions(
    estimate: Estimate, projection: Projection, interval: str | None, level: float
) -> pl.DataFrame:
    solution, df = estimate.solution, estimate.df_residual
    predicted = projection.fitted().high
    columns: dict[str, Any] = {"predicted": predicted}
    if interval:
        sigma = inference.in_response_units(solution, inference.scaled_sigma(solution, df))
        std_error = sigma * np.sqrt(projection.leverage() + (interval == "prediction"))
        margin = inference.critical_t(level, df) * std_error
        columns |= {
            "std_error": std_error,
            "lower": predicted - margin,
            "upper": predicted + margin,
        }
    if solution.aliased.any():
        columns["estimable"] = projection.estimable()
    return pl.DataFrame(columns, nan_to_null=True)


def _check_kinds(layout: Layout, source: Source) -> None:
    design = layout.design
    for key in design.predictor_keys:
        if Input.of(key).parsed or key in design.factor_keys:
            continue
        kinds = design.types[key].kind, source.type_of(source.finder.find(key)).kind
        if kinds[0] != kinds[1] and not {*kinds} <= {"number", "integer"}:
            raise EsquadroError(
                "Column {name} is of type {new} here, but was of type {old} in the fit. Convert "
                "it.",
                name=quoted(key),
                old=kinds[0],
                new=kinds[1],
            )


def _check_levels(layout: Layout, rows: Rows) -> None:
    for key, known in layout.levels.items():
        codes, names = levels_of(key, rows.values(key))
        if unseen := set(names).difference(known):
            position = int(np.isin(codes, [names.index(name) for name in unseen]).argmax())
            raise EsquadroError(
                "Column {name} has the level {level} on row {row}, which the fit never saw. "
                "Its levels are {known}.",
                name=quoted(key),
                level=quoted(names[codes[position]]),
                row=rows.numbers()[position],
                known=listed(known),
            )
