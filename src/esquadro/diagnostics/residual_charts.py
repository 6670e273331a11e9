"""The pictures that the residuals of any model have, each drawn from the sums of a cloud."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from esquadro.diagnostics.clouds import labelled, points_of
from esquadro.document.charts import Chart, Line, Mark, Rule
from esquadro.message import Message

FITTED = Message("Fitted value")
STANDARDISED = Message("Standardised residual")
_FEWEST_FOR_TREND = 30


def residual_chart(sums: pl.DataFrame) -> Chart:
    caption = Message(
        "Good is a level band about 0. A bend means that a power or transformation is missing; "
        "a funnel, that the variance changes."
    )
    marks: list[Mark] = [*_scatter(sums), Rule(0), _trend(sums)]
    return Chart(Message("Residuals against fitted values"), caption, marks, FITTED, STANDARDISED)


def scale_chart(sums: pl.DataFrame) -> Chart:
    caption = Message("Good is a level line. If it rises or falls, so does the errors' variance.")
    marks: list[Mark] = [points_of(sums), _trend(sums)]
    label = Message("√|standardised residual|")
    return Chart(Message("Scale and location"), caption, marks, FITTED, label)


def quantile_chart(sums: pl.DataFrame) -> Chart:
    from scipy.special import ndtri

    caption = Message(
        "Good is on the line. An arc means skewness; ends that swing away from the line, "
        "heavy tails."
    )
    counts = (sums := sums.sort(pl.col("y") / pl.col("count")))["count"].to_numpy()
    expected = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())
    ends = expected[[0, -1]]
    marks: list[Mark] = [
        Line(ends, ends, faint=True),
        replace(points_of(sums), x=expected, counts=None),
    ]
    return Chart(Message("Normal Q-Q"), caption, marks, Message("Normal quantile"), STANDARDISED)


def order_chart(sums: pl.DataFrame, is_sorted: bool) -> Chart:
    caption = Message(
        "Good is no pattern. Waves mean autocorrelation; a step or a drift, parameters that change."
    )
    label = Message("Place in the order" if is_sorted else "Row")
    marks: list[Mark] = [*_scatter(sums), Rule(0), _trend(sums)]
    return Chart(Message("Residuals in order"), caption, marks, label, STANDARDISED)


def _scatter(sums: pl.DataFrame) -> list[Mark]:
    points = points_of(sums)
    usual_extreme = max(3, math.sqrt(2 * math.log(sums["count"].sum())))
    return [points, labelled(sums, np.abs(points.y), usual_extreme)]


def _trend(sums: pl.DataFrame) -> Line:
    """The means of stretches that hold equal numbers of observations."""
    sums = sums.sort("across" if sums["count"].max() != 1 else pl.col("x"))
    total = float(sums["count"].sum())
    count = min(max(int(total**0.4), 2), 25)
    cumulative = (sums["count"].cum_sum() - sums["count"] / 2) * (count / total)
    stretches = sums.with_columns(part=cumulative.floor()).with_columns(
        pl.col("part").first().over("across")
    )
    means = points_of(stretches.group_by("part", maintain_order=True).sum())
    shown = len(means.x) * (total >= _FEWEST_FOR_TREND)
    return Line(means.x[:shown], means.y[:shown], trend=True)
