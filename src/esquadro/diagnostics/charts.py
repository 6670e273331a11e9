"""Pictures of the residuals, from one pass over the rows."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Setting
from esquadro.diagnostics.boxcox import BoxCox
from esquadro.diagnostics.clouds import MOST_UNBINNED, cloud, labelled, points_of
from esquadro.diagnostics.residual_charts import (
    FITTED,
    STANDARDISED,
    order_chart,
    quantile_chart,
    residual_chart,
    scale_chart,
)
from esquadro.document import Number
from esquadro.document.charts import Band, Chart, Line, Mark, Rule
from esquadro.formula.syntax import Name
from esquadro.inference.estimates import interval_of
from esquadro.linear.fit import Fit
from esquadro.message import Message
from esquadro.models.prediction import ProjectedPredictions
from esquadro.models.support import Support
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.ordering import Ordered
from esquadro.rows.plans import Plan, planned

_CELLS_A_DEVIATION = 16
_MOST_ADDED_VARIABLES = 6


_Panel = Plan[Chart]


def check_panels(fit: Fit, observations: Observations, added_variables: bool) -> dict[str, _Panel]:
    panels = _Panels(fit, observations)
    chosen = {
        "residuals": panels.residuals(),
        "quantiles": panels.quantiles(),
        "scale": panels.scale_location(),
    }
    if fit.supports(Support.LEAST_SQUARES) and fit.projection.has_leverages and fit.rank:
        chosen["leverage"] = panels.leverage()
    chosen |= {"order": panels.in_order(), "line": panels.line()}
    if added_variables and fit.supports(Support.LEAST_SQUARES):
        chosen |= {f"added {j}": panel for j, panel in enumerate(panels.added_variables())}
    return chosen


def check_charts(fit: Fit, observations: Observations, power: BoxCox | None) -> list[Chart]:
    charts = observations.carry_out(planned(check_panels(fit, observations, True))).values()
    return [*charts, *([] if power is None else [_box_cox(power)])]


def leverage_charts(fit: Fit, observations: Observations) -> list[Chart]:
    return [observations.carry_out(_Panels(fit, observations).leverage())]


class _Panels:
    def __init__(self, fit: Fit, observations: Observations) -> None:
        self._fit = fit
        self._observations = observations
        self._setting = Setting(fit, is_ordered=False)
        projection = fit.projection
        self._units = units = projection.units
        self._response_sd = fit.response_deviation
        self._fitted_sd = self._response_sd
        is_plain = not (fit.design.offset or projection.absorption)
        if is_plain and fit.supports(Support.LEAST_SQUARES) and projection.model_norm:
            self._fitted_sd = float(units.response(projection.model_norm / projection.ones_norm))

    def residuals(self) -> _Panel:
        return self._panel(
            lambda c: (self._fitted(c), self._standard(c)), self._fitted_sd, 1, residual_chart
        )

    def scale_location(self) -> _Panel:
        def place(chunk: Chunk) -> tuple[Floats, Floats]:
            return self._fitted(chunk), np.sqrt(np.abs(self._standard(chunk)))

        return self._panel(place, self._fitted_sd, 0.4, scale_chart)

    def quantiles(self) -> _Panel:
        return self._panel(lambda c: (c.residual * 0, self._standard(c)), 1, 0.1, quantile_chart)

    def leverage(self) -> _Panel:
        rank = self._fit.rank
        caption = Message(
            "Good is no point beyond the grey curves, which are Cook's distances of 0.5. A point "
            "far to the right and far from 0 pulls the fit toward itself."
        )

        def draw(sums: pl.DataFrame) -> Chart:
            points = points_of(sums)
            reach = 1.15 * np.abs(points.y).max(initial=2)
            across = np.linspace(0, min(1.05 * points.x.max(initial=0.01), 0.999), 200)[1:]
            height = np.sqrt(0.5 * rank * (1 - across) / across)
            curves = [
                Line(across[height < reach], sign * height[height < reach], faint=True)
                for sign in (1, -1)
            ]
            distances = np.square(points.y) * points.x / (1 - points.x) / rank
            marks: list[Mark] = [
                points,
                Rule(0),
                *curves,
                labelled(sums, distances, 4 / self._fit.n),
            ]
            return Chart(
                Message("Residuals against leverage"),
                caption,
                marks,
                Message("Leverage"),
                STANDARDISED,
            )

        return self._panel(lambda c: (c.leverage, self._standard(c)), rank / self._fit.n, 1, draw)

    def in_order(self) -> _Panel:
        is_sorted = isinstance(self._observations.source, Ordered)

        def place(chunk: Chunk) -> tuple[Floats, Floats]:
            places = np.arange(chunk.part.start, chunk.part.stop) + chunk.rows.batch.start + 1
            return np.asarray(places if is_sorted else chunk.numbers(), np.float64), self._standard(
                chunk
            )

        draw = partial(order_chart, is_sorted=is_sorted)
        tally = self._fit.projection.tally
        return self._panel(place, (tally.used if is_sorted else tally.read) / 10, 1, draw)

    def line(self) -> _Panel:
        """Against the predictor where there is just one, and else against the fitted values."""
        fit = self._fit
        design = self._fit.design
        key, *others = design.predictor_keys or ("",)
        is_number = key in design.types and design.types[key].kind in ("number", "integer")
        single = (
            is_number and not others and not (design.coded or design.weights or design.absorbed)
        )
        percent = Number(100 * fit.level, trim=True)

        def place(chunk: Chunk) -> tuple[Floats, Floats]:
            own = self._observations.in_user_units(chunk)
            across = chunk.rows.column(Name(key)).high[chunk.part] if single else own["fitted"]
            return across, own["observed"]

        def draw(sums: pl.DataFrame) -> Chart:
            points = points_of(sums)
            grid = np.linspace(points.x.min(), points.x.max(), 100)
            if not single:
                low, high = interval_of(grid, fit.sigma, fit.df_residual, fit.level)
                has_one_variance = fit.estimator in ("ols", "2sls", "gmm")
                band = [Band(grid, low, high)] if has_one_variance else []
                text = (
                    "Good is an even cloud about the line. Where there is a band, about "
                    "{percent}% of the points belong in it."
                )
                marks: list[Mark] = [*band, points, Line(grid, grid)]
                title = Message("Observed against fitted values")
                return Chart(
                    title, Message(text, percent=percent), marks, FITTED, design.response.label
                )
            predictor = fit.predictor()._replace(extent=lambda: None)  # That would take a pass.
            kinds = ("prediction", "confidence")
            bands = [
                pl.concat(ProjectedPredictions(predictor, {key: grid}, kind, (), {}))
                for kind in kinds
            ]
            marks = [
                Band(grid, band["lower"].to_numpy(), band["upper"].to_numpy()) for band in bands
            ]
            marks += [points, Line(grid, bands[0]["predicted"].to_numpy())]
            text = (
                "The inner band is for the mean, and the outer for one observation. Good is about"
                " {percent}% of the points in the outer, all along it."
            )
            return Chart(
                Message("The fitted line"),
                Message(text, percent=percent),
                marks,
                key,
                design.response.label,
            )

        width = self._fitted_sd
        if single and (j := fit.layout.places.get(1)) and design.dense[0] == Name(key):
            width = fit.projection.deviation(j)
        elif single:
            single = fit.projection.tally.used <= MOST_UNBINNED
        return self._panel(place, width, self._response_sd, draw)

    def added_variables(self) -> list[_Panel]:
        """For the slopes of largest t, where there are several."""
        slopes = np.flatnonzero(self._fit.projection.kept)[self._fit.design.intercept :]
        t = np.abs(self._fit.coefficients["t"].fill_null(0).to_numpy()[slopes])
        chosen = np.sort(slopes[np.argsort(-t, kind="stable")[:_MOST_ADDED_VARIABLES]])
        return [self._added_variable(int(j)) for j in chosen] if len(slopes) > 1 else []

    def _added_variable(self, j: int) -> _Panel:
        fit = self._fit
        row = fit.projection.directions()[j]
        own = self._units.columns(row / (row @ row), j)
        slope = fit.estimates[j]
        label = fit.terms[j]
        margin = fit.figures().ci_high[j] - slope

        def place(chunk: Chunk) -> tuple[Floats, Floats]:
            across = own @ chunk.basis
            return across, slope * across + self._units.response(chunk.residual)

        def draw(sums: pl.DataFrame) -> Chart:
            points = points_of(sums)
            grid = np.array([points.x.min(), 0, points.x.max()])
            band = Band(grid, slope * grid - margin * abs(grid), slope * grid + margin * abs(grid))
            text = (
                "The line's slope is the coefficient. Good is a straight trend that many points "
                "support, not one or two."
            )
            given = "{name}, given the other terms"
            labels = (Message(given, name=name) for name in (label, fit.design.response.label))
            title = Message("Added variable: {name}", name=label)
            return Chart(
                title,
                Message(text),
                [band, points, Line(grid, slope * grid)],
                next(labels),
                next(labels),
            )

        width = float(self._units.columns((row @ row * fit.n) ** -0.5, j))
        return self._panel(place, width, math.hypot(slope * width, fit.sigma), draw)

    def _panel(
        self,
        place: Callable[[Chunk], tuple[Floats, Floats]],
        width: float,
        height: float,
        draw: Callable[[pl.DataFrame], Chart],
    ) -> _Panel:
        cell = ((width or 1) / _CELLS_A_DEVIATION, (height or 1) / _CELLS_A_DEVIATION)
        sums = cloud(place, cell, binned=self._fit.projection.tally.used > MOST_UNBINNED)
        return Plan([sums], lambda found: draw(found[sums]))

    def _fitted(self, chunk: Chunk) -> Floats:
        return self._observations.in_user_units(chunk)["fitted"]

    def _standard(self, chunk: Chunk) -> Floats:
        if not self._fit.projection.has_leverages:
            return self._setting.standard(chunk)
        return self._setting.standard(chunk) / np.sqrt(chunk.freedom)


def _box_cox(power: BoxCox) -> Chart:
    near = (
        power.profile > max(-60, power.profile.min() - 1)
        if np.sum(power.profile > -60) > 5
        else power.profile < 1
    )
    marks: list[Mark] = [Line(power.powers[near], power.profile[near]), Rule(-1.92, Message("95%"))]
    marks.append(Rule(1, Message("as it is"), vertical=True))
    return Chart(
        Message("Box-Cox profile"),
        Message(
            "Good is a peak near 1. One near 0.5 suggests the square root of the response; near "
            "0, its log."
        ),
        marks,
        Message("Power of the response, λ"),
        Message("Log-likelihood, less its maximum"),
    )
