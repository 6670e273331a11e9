"""Each row's influence, in closed form, and the few rows that have the most."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers, Mask
from esquadro.document.tables import table_of
from esquadro.message import Message
from esquadro.regression import inference
from esquadro.regression.fit import Fit
from esquadro.regression.observations import Chunk, Observations

MEASURES = ("leverage", "rstandard", "rstudent", "cooks_d", "dffits", "covratio")
_MOST_SHOWN = 5


class Totals(NamedTuple):
    press: float
    counts: Floats
    """Of the observations past the usual cut-offs: of leverage, Cook's D, and as outliers."""
    top: pl.DataFrame
    coordinates: Floats
    """Of the top rows, whitened, each with its residual; then its scale and absorbed levels."""

    def merge(self, other: "Totals") -> "Totals":
        top = pl.concat([self.top, other.top], how="vertical_relaxed")
        best = _worst(top["cooks_d"].to_numpy(), np.ones(top.height, bool))
        coordinates = np.hstack([self.coordinates, other.coordinates])[:, best]
        return Totals(self.press + other.press, self.counts + other.counts, top[best], coordinates)


class Measurer:
    """With frequencies, the measures are those of one of a row's observations."""

    def __init__(self, fit: Fit, observations: Observations, id: str | None, dfbetas: bool) -> None:
        self._fit, self._id, self._dfbetas = (
            fit.least_squares_only(Message("Influence")),
            id,
            dfbetas,
        )
        self.observations = observations
        solution, df = fit.estimate.solution, fit.df_residual
        self._sigma = inference.scaled_sigma(solution, df)
        rows = solution.whitening()[np.ix_(~solution.aliased, ~solution.aliased)]
        self._directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        self.outlying = inference.critical_t(1 - 0.05 / fit.n, df - 1) if fit.n < 1e14 else math.inf

    def batch(self, chunks: Iterator[Chunk]) -> tuple[pl.DataFrame, Totals] | None:
        parts = list(chunks)
        if not parts:
            return None
        fit, found = self._fit, [self._measures(chunk) for chunk in parts]
        columns: dict[str, Any] = {
            key: np.concatenate([one[key] for one in found]) for key in found[0]
        }
        squares = columns.pop("press")
        counts = np.concatenate([chunk.counted(np.ones(len(chunk.residual))) for chunk in parts])
        beyond = (
            columns["leverage"] > 2 * fit.rank / fit.n,
            columns["cooks_d"] > 4 / fit.n,
            np.abs(columns["rstudent"]) > self.outlying,
        )
        if self._id:
            name = self._id if self._id not in columns else f"id_{self._id}"
            columns = {
                "row": columns["row"],
                name: parts[0].rows.values(self._id),
            } | columns
        informative = np.concatenate([chunk.informative for chunk in parts])
        table, best = table_of(columns), _worst(columns["cooks_d"], informative)
        starts = np.searchsorted([chunk.part.start for chunk in parts], best, "right") - 1
        height = fit.estimate.size + 2 + len(fit.estimate.layout.design.absorbed)
        own = [_coordinates(parts[k], i) for k, i in zip(starts, best, strict=True)]
        coordinates = np.reshape(own, (len(best), height)).T
        totals = np.array([counts @ mask for mask in beyond])
        return table, Totals(
            float(squares[informative] @ counts[informative]), totals, table[best], coordinates
        )

    def totals(self, chunks: Iterator[Chunk]) -> Totals | None:
        return found[1] if (found := self.batch(chunks)) else None

    def _measures(self, chunk: Chunk) -> dict[str, Any]:
        rank, df = self._fit.rank, self._fit.df_residual
        freedom = chunk.freedom
        standard = chunk.residual / (self._sigma * np.sqrt(freedom))
        # s² without the row, over s².
        left = (df - np.square(standard)) / (df - 1)
        left[left < 1e-13] = 0.0
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            student, odds = standard / np.sqrt(left), chunk.leverage / freedom
            figures = (
                np.minimum(chunk.leverage, 1),
                standard,
                student,
                np.square(standard) * odds / rank,
            )
            figures += (student * np.sqrt(odds), left**rank / freedom)  # type: ignore[assignment]
            changes = (
                self._directions @ chunk.basis * (student / np.sqrt(freedom))
                if self._dfbetas
                else ()
            )
        own = self.observations.in_user_units(chunk)
        kept = (
            np.array(self._fit.terms, object)[~self._fit.estimate.solution.aliased]
            if self._dfbetas
            else ()
        )
        return {
            "row": chunk.numbers(),
            **{key: own[key] for key in ("fitted", "residual")},
            **dict(zip(MEASURES, figures, strict=True)),
            **{f"dfbetas_{term}": change for term, change in zip(kept, changes, strict=True)},
            "press": np.square(chunk.residual / freedom),
        }


def _worst(distances: Floats, eligible: Mask) -> Integers:
    """The places of the largest, after those that are undefined."""
    places = np.flatnonzero(eligible)
    order = np.where(np.isnan(distances), -np.inf, -distances)[places]
    if len(places) > _MOST_SHOWN:
        few = order <= np.partition(order, _MOST_SHOWN - 1)[_MOST_SHOWN - 1]
        places, order = places[few], order[few]
    return places[np.argsort(order, kind="stable")[:_MOST_SHOWN]]


def _coordinates(chunk: Chunk, row: int) -> Floats:
    own = row - chunk.part.start
    levels = () if chunk.levels is None else chunk.levels[:, row]
    return np.array([*chunk.white[:, own], 1 if chunk.scale is None else chunk.scale[own], *levels])
