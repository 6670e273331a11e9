"""Each row's influence, in closed form, and the few rows that have the most."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers, Mask
from esquadro.diagnostics.outliers import can_look_for_outliers
from esquadro.diagnostics.sample import picks
from esquadro.document.tables import table_of
from esquadro.inference.distributions import critical_t
from esquadro.linear.fit import Fit
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations

_MOST_SHOWN = 5


class Totals(NamedTuple):
    press: float
    n_high_leverage: float
    n_high_cooks_d: float
    n_outliers: float
    """Each is of the observations past the usual cut-off."""
    top: pl.DataFrame
    coordinates: Floats
    """Of the top rows, whitened, each with its residual; then its scale and absorbed levels."""
    sampled: Floats
    """Rows for a resistant fit: whitened, each with its residual and then its number."""

    def merge(self, other: "Totals") -> "Totals":
        top = pl.concat([self.top, other.top], how="vertical_relaxed")
        best = _worst(top["cooks_d"].to_numpy(), np.ones(top.height, bool))
        coordinates = np.hstack([self.coordinates, other.coordinates])[:, best]
        return Totals(
            press=self.press + other.press,
            n_high_leverage=self.n_high_leverage + other.n_high_leverage,
            n_high_cooks_d=self.n_high_cooks_d + other.n_high_cooks_d,
            n_outliers=self.n_outliers + other.n_outliers,
            top=top[best],
            coordinates=coordinates,
            sampled=np.hstack([self.sampled, other.sampled]),
        )


class Measurer:
    """With frequencies, the measures are those of one of a row's observations."""

    def __init__(self, fit: Fit, observations: Observations, id: str | None, dfbetas: bool) -> None:
        self._fit = fit
        self._id = id
        self._dfbetas = dfbetas
        self.observations = observations
        self._sigma = fit.projection.sigma
        rows = fit.projection.kept_directions()
        self._directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        is_countable = fit.n < 1e14
        level = 1 - 0.05 / fit.n
        self._outlying = critical_t(level, fit.df_residual - 1) if is_countable else math.inf

    def table_and_totals(self, chunks: Iterator[Chunk]) -> tuple[pl.DataFrame, Totals] | None:
        """Of a batch, if it has rows to use."""
        if not (parts := list(chunks)):
            return None
        columns = self._columns(parts)
        return table_of(columns), self._totals(parts, columns)

    def totals(self, parts: Sequence[Chunk]) -> Totals:
        return self._totals(parts, self._columns(parts))

    def _columns(self, parts: Sequence[Chunk]) -> dict[str, Any]:
        found = [self._measures(chunk) for chunk in parts]
        columns = {key: np.concatenate([one[key] for one in found]) for key in found[0]}
        if not self._id:
            return columns
        name = self._id if self._id not in columns else f"id_{self._id}"
        return {"row": columns["row"], name: parts[0].rows.values(self._id)} | columns

    def _totals(self, parts: Sequence[Chunk], columns: dict[str, Any]) -> Totals:
        fit = self._fit
        counts = np.concatenate([chunk.counted(np.ones(len(chunk.residual))) for chunk in parts])
        informative = np.concatenate([chunk.informative for chunk in parts])
        squares = np.concatenate([np.square(chunk.residual / chunk.freedom) for chunk in parts])
        best = _worst(columns["cooks_d"], informative)
        owners = np.searchsorted([chunk.part.start for chunk in parts], best, "right") - 1
        coordinates = [_coordinates(parts[k], row) for k, row in zip(owners, best, strict=True)]
        height = fit.projection.size + 2 + len(fit.design.absorbed)
        return Totals(
            press=float(squares[informative] @ counts[informative]),
            n_high_leverage=counts @ (columns["leverage"] > 2 * fit.rank / fit.n),
            n_high_cooks_d=counts @ (columns["cooks_d"] > 4 / fit.n),
            n_outliers=counts @ (np.abs(columns["rstudent"]) > self._outlying),
            top=table_of({name: values[best] for name, values in columns.items()}),
            coordinates=np.reshape(coordinates, (len(best), height)).T,
            sampled=np.hstack(list(map(self._sampled, parts))),
        )

    def _sampled(self, chunk: Chunk) -> Floats:
        if not can_look_for_outliers(self._fit):
            return np.zeros((0, 0))
        picked, _ = picks(chunk, self._fit.projection.tally)
        return np.vstack([chunk.white[:, picked], chunk.numbers()[picked]])

    def _measures(self, chunk: Chunk) -> dict[str, Any]:
        fit = self._fit
        df = fit.df_residual
        freedom = chunk.freedom
        standard = chunk.residual / (self._sigma * np.sqrt(freedom))
        # s² without the row, over s².
        left = (df - np.square(standard)) / (df - 1)
        left[left < 1e-13] = 0.0
        values = self.observations.in_user_units(chunk)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            student = standard / np.sqrt(left)
            odds = chunk.leverage / freedom
            measures = {
                "row": chunk.numbers(),
                "fitted": values["fitted"],
                "residual": values["residual"],
                "leverage": np.minimum(chunk.leverage, 1),
                "rstandard": standard,
                "rstudent": student,
                "cooks_d": np.square(standard) * odds / fit.rank,
                "dffits": student * np.sqrt(odds),
                "covratio": left**fit.rank / freedom,
            }
            if self._dfbetas:
                changes = self._directions @ chunk.basis * (student / np.sqrt(freedom))
                names = (f"dfbetas_{term}" for term in compress(fit.terms, fit.projection.kept))
                measures |= dict(zip(names, changes, strict=True))
        return measures


def _worst(distances: Floats, eligible: Mask) -> Integers:
    """The places of the largest, after those that are undefined."""
    places = np.flatnonzero(eligible)
    order = np.where(np.isnan(distances), -np.inf, -distances)[places]
    if len(places) > _MOST_SHOWN:
        few = order <= np.partition(order, _MOST_SHOWN - 1)[_MOST_SHOWN - 1]
        places = places[few]
        order = order[few]
    return places[np.argsort(order, kind="stable")[:_MOST_SHOWN]]


def _coordinates(chunk: Chunk, row: int) -> Floats:
    own = row - chunk.part.start
    levels = () if chunk.levels is None else chunk.levels[:, row]
    return np.array([*chunk.white[:, own], 1 if chunk.scale is None else chunk.scale[own], *levels])
