"""Predictions for new rows, with their intervals."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol, get_args

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Mask
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import Block, coded_columns
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.inversion import Inversion, inversion_of
from esquadro.inference.distributions import critical_t
from esquadro.message import quoted
from esquadro.models.plain_prediction import plain_predictor
from esquadro.models.predictions import Predictions
from esquadro.moments.kernels import choose_kernel
from esquadro.rows.chunks import leverages_of
from esquadro.rows.extent import Extent
from esquadro.rows.projector import Projector
from esquadro.rows.whiteners import Given, Whitener
from esquadro.solving.projection import Projection
from esquadro.sources import Batch

Interval = Literal["confidence", "prediction"]

_OWN_COLUMNS = ("row", "predicted", "std_error", "lower", "upper", "estimable", "row_weight")
_ORIGINAL_COLUMNS = ("median", "smeared_mean", "original_lower", "original_upper")


class Predicted(NamedTuple):
    """For a chunk of rows, in working units."""

    values: Floats
    """Less the projector's `target_origin`."""
    std_errors: Floats | None
    dfs: int | Floats
    estimable: Mask | None = None
    unbiased: "Predicted | None" = None
    """What gives the intervals of biased values, whose own errors leave out the bias."""
    leverages: Floats | None = None
    """If they were worked out on the way."""


class GroupRows(Protocol):
    """Some rows, as a model with random effects sees them."""

    def predict(self, part: slice, columns: Doubled, with_errors: bool) -> Predicted: ...

    def are_new(self) -> Mask:
        """Whether each has a group that the fit never saw."""


class Predictor(NamedTuple):
    """What prediction needs of a model."""

    projection: Projection
    projector: Projector
    predict: Callable[[Doubled, bool], Predicted]
    """From a chunk of the projector's, and whether standard errors are wanted."""
    sigma: float
    level: float
    whitener: Whitener | None
    is_classical: bool
    """Whether the covariance of its estimates is."""
    extent: Callable[[], Extent | None]
    in_groups: Callable[[Rows], GroupRows] | None = None
    """Where it is given, it predicts in place of `predict`."""

    def without_smearing(self) -> "Predictor":
        """For a model whose residuals are not those that `extent` has."""

        def extent() -> Extent | None:
            return (own := self.extent()) and own._replace(residual_means=None)

        return self._replace(extent=extent)


class ProjectedPredictions(Predictions):
    def __init__(
        self,
        predictor: Predictor,
        data: Any,
        interval: str | None,
        keep: Sequence[str],
        options: Mapping[str, Any],
    ) -> None:
        self._predictor = predictor
        self._projection = projection = predictor.projection
        design = projection.design
        self._interval = interval
        self._require_interval()
        columns = (
            *_OWN_COLUMNS,
            *(_ORIGINAL_COLUMNS if inversion_of(design.response.nodes[0]) else ()),
            "outside",
            *(["new_group"] if predictor.in_groups else ()),
        )
        super().__init__(
            design, projection.layout.levels, projection.absorption, columns, data, keep, options
        )
        weights = design.weights
        keys = keys_of([weights]) if weights and interval == "prediction" else ()
        are_present = all(self.source.finder.matches(Input.of(key).column) for key in keys)
        self._weight_keys = keys if are_present else ()
        self._more_keys += [
            *self._weight_keys,
            *filter(self.source.finder.matches, design.group_keys),
        ]
        self._extent = predictor.extent() if self.inversion or not self._are_fitted else None
        self._plain = None
        if self._extent and not (
            interval or self.inversion or predictor.in_groups or design.offset
        ):
            self._plain = plain_predictor(
                projection,
                predictor.projector,
                lambda columns: predictor.predict(columns, False).values,
                self._extent,
                self.source.rows,
            )

    def _whole_frame(self, batch: Batch) -> pl.DataFrame | None:
        return self._plain and self._plain.frame(batch)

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
        in_groups = self._predictor.in_groups
        groups = in_groups(rows) if in_groups else None

        def of_chunk(part: slice, columns: Doubled) -> dict[str, Any]:
            predict = partial(groups.predict, part) if groups else self._predictor.predict
            return self._chunk(columns, predict(columns, bool(self._interval)))

        parts = [of_chunk(*chunk) for chunk in projector.chunks(block, kernel, levels)]
        parts = parts or [of_chunk(slice(0), projector.no_rows())]
        found = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        if groups and not self._are_fitted:
            found["new_group"] = groups.are_new()
        for key in found.keys() & {"predicted", "unbiased"}:
            found[key] = units.response(found[key] + origin)
            if design.offset:
                found[key] += rows.column(design.offset).high
        errors = found.keys() & {"std_error", "unbiased_error"}
        for key in errors:
            found[key] = units.response(found[key])
        if levels is not None and self._projection.absorption:
            dummies = self._projection.absorption.dummies
            for key in errors:
                of_effects = self._predictor.sigma * dummies.leverages(levels) ** 0.5
                found[key] = np.hypot(found[key], of_effects)
            if dummies.rank <= dummies.size - len(levels):
                found["estimable"] = found.get("estimable", True) & dummies.connected(levels)
        if self._interval:
            found |= self._bounds(rows, found)
        if self.inversion:
            found |= self._on_original_scale(self.inversion, found)
        if self._extent and "outside" in found:
            found["outside"] |= self._extent.is_beyond_range(design, rows)
            found["outside"] |= np.logical_not(found.get("estimable", True))
        columns = {key: found[key] for key in self._columns if key in found}
        return pl.DataFrame(columns, nan_to_null=True)

    def _chunk(self, columns: Doubled, predicted: Predicted) -> dict[str, Any]:
        predictor = self._predictor
        found: dict[str, Any] = {"predicted": predicted.values}
        if self._interval:
            found["std_error"] = predicted.std_errors
            found["critical"] = np.ones(len(predicted.values)) * critical_t(
                predictor.level, predicted.dfs
            )
        if predicted.estimable is not None:
            found["estimable"] = predicted.estimable
        if unbiased := predicted.unbiased:
            found["unbiased"] = unbiased.values
            found["unbiased_error"] = unbiased.std_errors
            if unbiased.estimable is not None:
                found["unbiased_error"][~unbiased.estimable] = np.nan
        if self._extent and not self._are_fitted:
            projector = predictor.projector
            leverages = predicted.leverages
            if leverages is None:
                leverages = leverages_of(projector.project(columns)[:-1])
            found["outside"] = self._extent.is_beyond_cloud(leverages)
            if self._projection.aliased.any():
                found["outside"] |= ~projector.estimable(columns)
        if predictor.whitener and self._interval == "prediction":
            scale = predictor.whitener.alone(predictor.projector.project(columns))
            found["scale"] = np.ones(len(predicted.values)) * scale
        return found

    def _on_original_scale(
        self, inversion: Inversion, found: dict[str, Floats]
    ) -> dict[str, Floats]:
        more = {"median": inversion.original(found["predicted"])}
        if self._extent and (means := self._extent.residual_means) is not None:
            more["smeared_mean"] = inversion.smeared_mean(found["predicted"], means)
        if self._interval:
            lower, upper = inversion.bounds(found["lower"], found["upper"])
            more |= {"original_lower": lower, "original_upper": upper}
        return more

    def _weights(self, rows: Rows) -> Floats:
        """Those of the new rows, or 1 if they have no such column."""
        weights = self._design.weights
        if not (weights and self._weight_keys):
            return np.ones(rows.size)
        return Rows(rows.batch, rows.chosen, {}, strict=False).column(weights).high

    def _bounds(self, rows: Rows, found: dict[str, Floats]) -> dict[str, Floats]:
        errors = found.keys() & {"std_error", "unbiased_error"}
        more = {key: found[key] for key in errors}
        if self._interval == "prediction":
            weights = self._weights(rows) if self._design.weights else np.ones(1)
            scale = found.get("scale", 1.0) * np.sqrt(np.maximum(weights, 0))
            more = {key: self._with_noise(found[key], scale) for key in errors}
            if self._design.weights:
                more["row_weight"] = weights
        margin = found["critical"] * more.get("unbiased_error", more["std_error"])
        centre = found.get("unbiased", found["predicted"])
        more["lower"] = np.minimum(centre - margin, found["predicted"])
        more["upper"] = np.maximum(centre + margin, found["predicted"])
        return more

    def _with_noise(self, std_errors: Floats, scale: Floats) -> Floats:
        """Those of one observation, whose error has the deviation s / scale."""
        sigma = self._predictor.sigma
        noise = sigma / np.where(scale > 0, scale, np.nan)
        # As hypot, which is five times slower.
        unit = sigma or 1.0
        total: Floats = unit * np.sqrt(np.square(std_errors / unit) + np.square(noise / unit))
        return total
