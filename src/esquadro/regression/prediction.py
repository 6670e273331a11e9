"""Predictions for new rows, with their intervals."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, get_args

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Result
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError, names_of
from esquadro.formula.blocks import Block, coded_columns, levels_of, usable_rows
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.layout import Layout
from esquadro.formula.syntax import text_constants
from esquadro.message import Message, listed, quoted
from esquadro.moments.kernels import choose_kernel
from esquadro.moments.passes import Pass
from esquadro.regression import inference
from esquadro.regression.estimate import Estimate
from esquadro.regression.rowwise import Projector
from esquadro.regression.whiteners import Given
from esquadro.sources import Batch, Fitted, NameFinder, ReadOptions, Source, open_source

if TYPE_CHECKING:
    from esquadro.regression.fit import Fit

Interval = Literal["confidence", "prediction"]
Predictor = Callable[[Doubled, bool], dict[str, Any]]
"""From a chunk of `Projector` to `predicted` less the target's shift, and if asked its `std_error`,
both in the solution's units; perhaps `estimable` too."""

_OWN_COLUMNS = ("row", "predicted", "std_error", "lower", "upper", "estimable", "row_weight")


class Model(Result):
    """An estimated equation, which predicts and can be saved."""

    level: float

    @property
    @abstractmethod
    def sigma(self) -> float:
        """The residual standard deviation."""

    @abstractmethod
    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, with no rows in it. `esquadro.load` reads it back."""

    @abstractmethod
    def _predictor(self) -> tuple["Fit", Projector, Predictor]:
        """The fit is the one whose basis the projector has."""

    def at_level(self, level: float) -> Self:
        """The same model with intervals of another confidence level."""
        return replace(self, level=inference.checked_level(level))  # type: ignore[type-var]

    def predict(
        self,
        new: Any,
        interval: Interval | None = None,
        level: float | None = None,
        keep: Sequence[str] = (),
        **options: Unpack[ReadOptions],
    ) -> pl.DataFrame:
        """`row` and `predicted` for each new row; with an interval, `std_error`, `lower`, `upper`.

        A "confidence" interval is for the mean response, a "prediction" one for one observation.
        The columns named in `keep` are copied from the new data.
        """
        model = self if level is None else self.at_level(level)
        return pl.concat(Predictions(model, new, interval, keep, options), how="vertical_relaxed")


class Predictions:
    """A frame for each batch of the new data, with nulls where a predictor is missing."""

    def __init__(
        self,
        model: Model,
        new: Any,
        interval: str | None,
        keep: Sequence[str],
        options: Mapping[str, Any],
    ) -> None:
        if interval is not None and str(interval) not in get_args(Interval):
            raise EsquadroError(
                'The interval is "confidence" or "prediction", not {given}.', given=quoted(interval)
            )
        self._keep = list(dict.fromkeys(names_of(keep)))
        if clashes := [name for name in self._keep if name in _OWN_COLUMNS]:
            raise EsquadroError("Cannot copy {name}: the output has its own.", name=listed(clashes))
        self._model, self._interval = model, interval
        self._fit, self._projector, self._predict = model._predictor()
        self._estimate = self._fit.estimate
        whitener = self._fit.whitener
        if interval == "prediction" and isinstance(whitener, Given) and whitener.variance is None:
            raise EsquadroError(
                "The rows' variances differ, so that of a new row is unknown. Ask for a "
                "confidence interval."
            )
        if interval and self._estimate.absorption and self._fit.errors:
            raise EsquadroError(
                "Absorbed effects have only classical errors. Predict with no interval, or fit "
                "with no --cov or instruments."
            )
        self.source = open_new(self._estimate, new, options, self._keep)
        weights = self._estimate.layout.design.weights
        keys = keys_of([weights]) if weights and interval == "prediction" else ()
        present = all(self.source.finder.matches(Input.of(key).column) for key in keys)
        self._weight_keys = keys if present else ()
        self._conversions = conversions(self._estimate.layout, self.source)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        design = self._estimate.layout.design
        keys = list(dict.fromkeys((*design.predictor_keys, *self._keep, *self._weight_keys)))
        rows = Pass(design, self.source, Message("Predicting"), only=keys)
        return rows.mapped(self._of_batch)

    def _of_batch(self, batch: Batch) -> pl.DataFrame:
        dates = {key: to(batch.columns[key]) for key, to in self._conversions.items()}
        alike = batch._replace(columns={**batch.columns, **dates})
        rows, _ = usable_rows(self._estimate.layout.design, alike, fitting=False)
        _check_levels(self._estimate.layout, rows)
        frame = self._frame(rows)
        if rows.chosen is not None:
            places = pl.repeat(None, batch.size, dtype=pl.UInt32, eager=True)
            frame = frame.select(pl.all().gather(places.scatter(rows.chosen, np.arange(rows.size))))
        number = pl.Series("row", np.arange(batch.start + 1, batch.start + batch.size + 1))
        kept = [pl.Series(name, batch.columns[name]) for name in self._keep]
        return pl.DataFrame([number, *kept, *frame.get_columns()])

    def _frame(self, rows: Rows) -> pl.DataFrame:
        design, solution = self._estimate.layout.design, self._estimate.solution
        unit, shift = int(solution.exponents[-1]), solution.basis.shift
        dense = [rows.column(node) for node in design.dense[:-1]]
        dense.append(Doubled(np.full(rows.size, np.ldexp(shift[-1], unit))))
        block = Block(rows.size, dense, coded_columns(design, rows, precise=True), rows)
        levels, kernel = self._projector.levels(block), choose_kernel(self.source.rows, len(dense))
        parts = [
            self._chunk(columns) for _, columns in self._projector.chunks(block, kernel, levels)
        ]
        parts = parts or [self._chunk(Doubled(np.zeros((len(shift), 0))))]
        found = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        found["predicted"] += shift[-1]
        for key in found.keys() & {"predicted", "std_error"} if unit else ():
            found[key] = np.ldexp(found[key], unit)
        if design.offset:
            found["predicted"] += rows.column(design.offset).high
        if levels is not None and self._estimate.absorption:
            dummies = self._estimate.absorption.dummies
            if self._interval:
                own = self._model.sigma * dummies.leverages(levels) ** 0.5
                found["std_error"] = np.hypot(found["std_error"], own)
            if dummies.rank <= dummies.size - len(levels):
                found["estimable"] = found.get("estimable", True) & dummies.connected(levels)
        if self._interval:
            found |= self._bounds(rows, found)
        return pl.DataFrame(
            {key: found[key] for key in _OWN_COLUMNS if key in found}, nan_to_null=True
        )

    def _chunk(self, columns: Doubled) -> dict[str, Any]:
        found, whitener = self._predict(columns, bool(self._interval)), self._fit.whitener
        if not self._interval:
            found.pop("std_error", None)
        if whitener and self._interval == "prediction":
            found["scale"] = np.ones(columns.high.shape[1]) * whitener.alone(
                self._projector.project(columns)
            )
        return found

    def _weights(self, rows: Rows) -> Floats:
        """Those of the new rows, or 1 if they have no such column."""
        weights = self._estimate.layout.design.weights
        if not (weights and self._weight_keys):
            return np.ones(rows.size)
        return Rows(rows.batch, rows.chosen, {}, strict=False).column(weights).high

    def _bounds(self, rows: Rows, found: dict[str, Floats]) -> dict[str, Floats]:
        predicted, std_error, more = found["predicted"], found["std_error"], {}
        if self._interval == "prediction":
            if self._estimate.layout.design.weights:
                more["row_weight"] = self._weights(rows)
            with np.errstate(divide="ignore", invalid="ignore"):
                noise = self._model.sigma / (
                    found.get("scale", 1.0) * np.sqrt(more.get("row_weight", 1.0))
                )
                noise = np.where(noise < np.inf, noise, np.nan)
                # As hypot, which is five times slower.
                unit = self._model.sigma or 1.0
                std_error = unit * np.sqrt(np.square(std_error / unit) + np.square(noise / unit))
        margin = inference.critical_t(self._model.level, self._fit.df_tests) * std_error
        return {
            "std_error": std_error,
            "lower": predicted - margin,
            "upper": predicted + margin,
            **more,
        }


def open_new(
    estimate: Estimate, data: Any, options: Mapping[str, Any], keep: Sequence[str] | None
) -> Source:
    """Levels such as 01 stay text if they were in the fit, and so do the columns only copied.

    `keep` names those, and is None for rows that are to be fitted rather than predicted.
    """
    design = estimate.layout.design
    fitted = Fitted(design.types, estimate.text_levels(), predicts=keep is not None)
    copied = [name for name in keep or () if not NameFinder(design.types).matches(name)]
    mentioned, factors = text_constants(design.formula, design.where), design.absorbed_keys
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
