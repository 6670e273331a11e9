"""What the checks share: the fit's standard units, and regressions on its residuals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.inference import sandwich
from esquadro.inference.covariances import CovarianceKind
from esquadro.inference.evidence import Evidence, added_terms_test
from esquadro.linear.fit import Fit
from esquadro.message import Message
from esquadro.models.support import Support
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, Summary, settled

# Of the largest eigenvalue of a scaled Gram matrix: under this, one is only its rounding.
_NOISE = 1e-13

ErrorRatios = tuple[float, float]
"""The least and the greatest ratio of a robust standard error to the classical one."""


@dataclass(frozen=True)
class Setting:
    """A fit with residuals to check."""

    fit: Fit
    is_ordered: bool
    """Whether the user has said that the rows are in an order that means something."""
    order: str | None = None
    """The column that puts them so."""

    @cached_property
    def n(self) -> int:
        return self.fit.n

    @property
    def takes_more_columns(self) -> bool:
        """Whether a column can be tested by adding it row by row to this least squares."""
        supports = self.fit.supports
        return supports(Support.LEAST_SQUARES) and supports(Support.INDEPENDENT_ROWS)

    @cached_property
    def sigma(self) -> float:
        """In working units."""
        return self.fit.projection.sigma

    @cached_property
    def _fitted_weights(self) -> Floats:
        projection = self.fit.projection
        target = projection.target_but_constant()
        if (ones := projection.constant()) is not None:
            target = target - ones * (ones @ target / (ones @ ones))
        length = math.hypot(projection.model_norm, self.fit.absorbed_norm) or math.inf
        weights: Floats = np.append(target, 1.0) * (projection.ones_norm / length)
        return weights

    def fitted(self, chunk: Chunk) -> Floats:
        """Less any mean, and with a variance of 1."""
        weights = self._fitted_weights
        fitted: Floats = weights[:-1] @ chunk.raw[:-1]
        if chunk.levels is not None:
            fitted += weights[-1] * (chunk.raw[-1] - chunk.plain[-1])
        return fitted

    def standard(self, chunk: Chunk) -> Floats:
        """The residuals over s."""
        return chunk.residual / self.sigma

    def absorbed_products(
        self, columns: Callable[[Chunk], Floats]
    ) -> Plan[Callable[[Floats], Floats]]:
        """From weighted columns' sums of squares, to what absorption explains of their products."""
        if (absorption := self.fit.projection.absorption) is None:
            return settled(lambda squares: np.zeros((len(squares), len(squares))))
        dummies = absorption.dummies

        def of_chunk(chunk: Chunk) -> tuple[Floats, Integers]:
            assert chunk.levels is not None
            return chunk.counted(chunk.scaled(columns(chunk))), chunk.levels[:, chunk.part]

        def of_batch(_: object, parts: list[tuple[Floats, Integers]]) -> Floats:
            values, levels = (np.hstack(part) for part in zip(*parts, strict=True))
            return np.transpose([dummies.sums(levels, one) for one in values])

        def conclude(found: Found) -> Callable[[Floats], Floats]:
            sums: Floats = found[by_level]
            return lambda squares: sums.T @ dummies.solve(sums, np.sqrt(squares))

        by_level = Summary(of_chunk, np.add, of_batch)
        return Plan([by_level], conclude)

    def added_test(self, name: str, columns: Callable[[Chunk], Floats]) -> Plan[Evidence]:
        """Of more columns beside the model's."""
        products = Summary(lambda c: c.gram(np.vstack([c.basis, columns(c), self.standard(c)])))
        absorbed = self.absorbed_products(columns)

        def conclude(found: Found) -> Evidence:
            size = self.fit.projection.size
            gram = found[products].copy()
            squares = found[products].diagonal()[:-1]
            gram[size:-1, size:-1] -= found[absorbed](squares[size:])
            rank, explained = regress(gram, squares)
            rss = float(gram[-1, -1])
            return added_terms_test(name, explained, rss, rank - size, self.fit.df_residual)

        return Plan([products, absorbed], conclude)

    def error_ratios(self, rows: Observations, cov: str) -> Plan[ErrorRatios]:
        robust = sandwich.meat(rows, CovarianceKind(cov)).plan()

        def conclude(found: Found) -> ErrorRatios:
            directions = self.fit.projection.kept_directions()
            ratios = found[robust].deviations(directions) / np.linalg.norm(directions, axis=1)
            ratios = ratios[np.isfinite(ratios)] / self.sigma
            return (float(ratios.min()), float(ratios.max())) if len(ratios) else (1.0, 1.0)

        return Plan([robust], conclude)


def regress(gram: Floats, squares: Floats) -> tuple[int, float]:
    """The rank of all columns but the last, and the sum of its squares that they explain.

    `squares` are those of the columns before anything was taken from them.
    """
    if not len(squares):
        return 0, 0.0
    lengths = np.sqrt(squares)
    # A column that is only the rounding of a zero must not be scaled up to matter.
    lengths = np.where(lengths > 1e-9 * lengths.max(), lengths, np.inf)
    values, vectors = np.linalg.eigh(gram[:-1, :-1] / np.outer(lengths, lengths))
    real = values > _NOISE * max(values[-1], 1)
    along = (gram[-1, :-1] / lengths) @ vectors[:, real]
    return int(real.sum()), float(np.square(along) @ (1 / values[real]))


def beyond_chance(test: Evidence) -> float:
    """The share of RSS that an F test's columns explain, less what chance would give them."""
    if test.reason or not (test.df and test.df_denominator):
        return math.nan
    explained = test.statistic * test.df
    return max(explained - test.df, 0) / (explained + test.df_denominator)


def share_text(text: Message, share: float) -> list[Message]:
    """`text` has the field {share}, a percentage. Nothing is said of a share that is unknown."""
    return [text.filled(share=round(100 * share, 3))] if math.isfinite(share) else []


def ratio_text(kind: Message, ratios: ErrorRatios) -> Message:
    low, high = ratios
    text = "{kind} errors are {low:.2f} to {high:.2f} times the classical ones."
    return Message(text, kind=kind, low=low, high=high)


def ratios_matter(ratios: ErrorRatios) -> bool:
    low, high = ratios
    return low < 0.9 or high > 1.1
