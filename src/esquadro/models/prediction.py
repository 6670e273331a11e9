"""Predictions for new rows, with their intervals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Mask
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError, names_of
from esquadro.formula.blocks import Block, coded_columns, levels_of, usable_rows
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.layout import Layout
from esquadro.formula.syntax import text_constants
from esquadro.inference.estimates import interval_of
from esquadro.message import Message, listed, quoted
from esquadro.moments.kernels import choose_kernel
from esquadro.moments.passes import Pass
from esquadro.rows.projector import Projector
from esquadro.rows.whiteners import Given, Whitener
from esquadro.solving.projection import Projection
from esquadro.sources import Batch, Fitted, NameFinder, Source, open_source

Interval = Literal["confidence", "prediction"]

_OWN_COLUMNS = ("row", "predicted", "std_error", "lower", "upper", "estimable", "row_weight")


class Predicted(NamedTuple):
    """For a chunk of rows, in working units."""

    values: Floats
    """Less the projector's `target_origin`."""
    std_errors: Floats | None
    estimable: Mask | None = None


class Predictor(NamedTuple):
    """What prediction needs of a model."""

    projection: Projection
    projector: Projector
    predict: Callable[[Doubled, bool], Predicted]
    """From a chunk of the projector's, and whether standard errors are wanted."""
    sigma: float
    df: int
    level: float
    whitener: Whitener | None
    is_classical: bool
    """Whether the covariance of its estimates is."""


class Predictions:
    """A frame for each batch of the data, with nulls where a predictor is missing."""

    def __init__(
        self,
        predictor: Predictor,
        data: Any,
        interval: str | None,
        keep: Sequence[str],
        options: Mapping[str, Any],
    ) -> None:
        """`data` may be the model's own `Source`, of which only the rows used are predicted."""
        self._predictor = predictor
        self._projection = projection = predictor.projection
        self._design = projection.design
        self._interval = interval
        self._require_interval()
        self._keep = list(dict.fromkeys(names_of(keep)))
        if clashes := [name for name in self._keep if name in _OWN_COLUMNS]:
            raise EsquadroError("Cannot copy {name}: the output has its own.", name=listed(clashes))
        self._are_fitted = isinstance(data, Source)
        if self._are_fitted and options:
            raise EsquadroError("The option {names} is for new rows only.", names=listed(options))
        self.source = data if self._are_fitted else open_new(projection, data, options, self._keep)
        weights = self._design.weights
        keys = keys_of([weights]) if weights and interval == "prediction" else ()
        are_present = all(self.source.finder.matches(Input.of(key).column) for key in keys)
        self._weight_keys = keys if are_present else ()
        self._conversions = conversions(projection.layout, self.source)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        own = self._design.keys if self._are_fitted else self._design.predictor_keys
        keys = list(dict.fromkeys((*own, *self._keep, *self._weight_keys)))
        rows = Pass(self._design, self.source, Message("Predicting"), only=keys)
        return rows.mapped(self._of_batch)

    def _require_interval(self) -> None:
        interval = self._interval
        if interval is not None and str(interval) not in get_args(Interval):
            raise EsquadroError(
                'The interval is "confidence" or "prediction", not {given}.', given=quoted(interval)
            )
        whitener = self._predictor.whitener
        if interval == "prediction" and isinstance(whitener, Given) and whitener.variance is None:
            raise EsquadroError(
                "The rows' variances differ, so that of a new row is unknown. Ask for a "
                "confidence interval."
            )
        if interval and self._projection.absorption and not self._predictor.is_classical:
            raise EsquadroError(
                "Absorbed effects have only classical errors. Predict with no interval, or fit "
                "with no {option.cov} or instruments."
            )

    def _of_batch(self, batch: Batch) -> pl.DataFrame:
        dates = {key: to(batch.columns[key]) for key, to in self._conversions.items()}
        alike = batch._replace(columns={**batch.columns, **dates})
        rows, _ = usable_rows(self._design, alike, fitting=self._are_fitted)
        _check_levels(self._projection.layout, rows)
        frame = self._frame(rows)
        number = pl.Series("row", np.arange(batch.start + 1, batch.start + batch.size + 1))
        labels = [number, *(pl.Series(name, batch.columns[name]) for name in self._keep)]
        if rows.chosen is not None and self._are_fitted:
            labels = [column.gather(rows.chosen) for column in labels]
        elif rows.chosen is not None:
            places = pl.repeat(None, batch.size, dtype=pl.UInt32, eager=True)
            frame = frame.select(pl.all().gather(places.scatter(rows.chosen, np.arange(rows.size))))
        return pl.DataFrame([*labels, *frame.get_columns()])

    def _frame(self, rows: Rows) -> pl.DataFrame:
        design = self._design
        projector = self._predictor.projector
        units = self._projection.units
        origin = projector.target_origin
        dense = [rows.column(node) for node in design.dense[:-1]]
        dense.append(Doubled(np.full(rows.size, units.response(origin))))
        block = Block(rows.size, dense, coded_columns(design, rows, precise=True), rows)
        levels = projector.levels(block)
        kernel = choose_kernel(self.source.rows, len(dense))
        parts = [self._chunk(columns) for _, columns in projector.chunks(block, kernel, levels)]
        parts = parts or [self._chunk(projector.no_rows())]
        found = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        found["predicted"] += origin
        for key in found.keys() & {"predicted", "std_error"}:
            found[key] = units.response(found[key])
        if design.offset:
            found["predicted"] += rows.column(design.offset).high
        if levels is not None and self._projection.absorption:
            dummies = self._projection.absorption.dummies
            if self._interval:
                of_effects = self._predictor.sigma * dummies.leverages(levels) ** 0.5
                found["std_error"] = np.hypot(found["std_error"], of_effects)
            if dummies.rank <= dummies.size - len(levels):
                found["estimable"] = found.get("estimable", True) & dummies.connected(levels)
        if self._interval:
            found |= self._bounds(rows, found)
        columns = {key: found[key] for key in _OWN_COLUMNS if key in found}
        return pl.DataFrame(columns, nan_to_null=True)

    def _chunk(self, columns: Doubled) -> dict[str, Any]:
        predictor = self._predictor
        predicted = predictor.predict(columns, bool(self._interval))
        found: dict[str, Any] = {"predicted": predicted.values}
        if self._interval:
            found["std_error"] = predicted.std_errors
        if predicted.estimable is not None:
            found["estimable"] = predicted.estimable
        if predictor.whitener and self._interval == "prediction":
            scale = predictor.whitener.alone(predictor.projector.project(columns))
            found["scale"] = np.ones(len(predicted.values)) * scale
        return found

    def _weights(self, rows: Rows) -> Floats:
        """Those of the new rows, or 1 if they have no such column."""
        weights = self._design.weights
        if not (weights and self._weight_keys):
            return np.ones(rows.size)
        return Rows(rows.batch, rows.chosen, {}, strict=False).column(weights).high

    def _bounds(self, rows: Rows, found: dict[str, Floats]) -> dict[str, Floats]:
        predictor = self._predictor
        std_error = found["std_error"]
        more = {}
        if self._interval == "prediction":
            if self._design.weights:
                more["row_weight"] = self._weights(rows)
            with np.errstate(divide="ignore", invalid="ignore"):
                scale = found.get("scale", 1.0) * np.sqrt(more.get("row_weight", 1.0))
                noise = predictor.sigma / scale
                noise = np.where(noise < np.inf, noise, np.nan)
                # As hypot, which is five times slower.
                unit = predictor.sigma or 1.0
                std_error = unit * np.sqrt(np.square(std_error / unit) + np.square(noise / unit))
        lower, upper = interval_of(found["predicted"], std_error, predictor.df, predictor.level)
        return {"std_error": std_error, "lower": lower, "upper": upper, **more}


def open_new(
    projection: Projection, data: Any, options: Mapping[str, Any], keep: Sequence[str] | None
) -> Source:
    """Levels such as 01 stay text if they were in the fit, and so do the columns only copied.

    `keep` names those, and is None for rows that are to be fitted rather than predicted.
    """
    design = projection.layout.design
    fitted = Fitted(design.types, projection.text_levels(), predicts=keep is not None)
    copied = [name for name in keep or () if not NameFinder(design.types).matches(name)]
    mentioned = text_constants(design.formula, design.where)
    factors = design.absorbed_keys
    return open_source(data, options, factors, mentioned, fitted, copied)


def conversions(layout: Layout, source: Source) -> dict[str, Callable[[Any], pl.Series]]:
    """Dates count days and times seconds, so each must be given as the fit had it."""
    design = layout.design
    conversions: dict[str, Callable[[Any], pl.Series]] = {}
    factors = (*design.factor_keys, *design.absorbed_keys)
    for key in design.predictor_keys:
        if Input.of(key).parsed:
            continue
        kinds = design.types[key].kind, source.type_of(source.finder.find(key)).kind
        if kinds == ("datetime", "date"):
            conversions[key] = lambda dates: dates.cast(pl.Datetime("us"))
        elif kinds == ("date", "datetime") and key in factors:
            conversions[key] = lambda times: times.dt.date()
        elif kinds == ("date", "datetime"):
            conversions[key] = lambda times: times.dt.epoch("ms") / 86_400_000
        elif (
            key not in factors
            and len({*kinds} | {"number", "integer"}) > 2
            and kinds[0] != kinds[1]
        ):
            raise EsquadroError(
                "Column {name} is of type {new} here, but was of type {old} in the fit. Convert "
                "it.",
                name=quoted(key),
                old=kinds[0],
                new=kinds[1],
            )
    return conversions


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
