"""What the checks share: the fit's standard units, and regressions on its residuals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.document import Command
from esquadro.message import Message
from esquadro.regression import inference, sandwich
from esquadro.regression.evidence import Evidence, added_terms_test
from esquadro.regression.fit import Fit
from esquadro.regression.observations import Chunk, Plan, Summary
from esquadro.regression.options import CovarianceKind
from esquadro.regression.sandwich import Covariance

SIGNIFICANT = 0.05
# Of the largest eigenvalue of a scaled Gram matrix: under this, one is only its rounding.
_NOISE = 1e-13

Verdict = Literal["matters", "negligible", "no_evidence", "allowed_for", "untested"]


class Finding(NamedTuple):
    """What the checks of one assumption came to."""

    verdict: Verdict
    said: list[Message]
    """How large the departure is, and what it does to this fit."""
    tests: list[Evidence]
    sizes: dict[str, Any]
    remedies: list[tuple[Message, Command | None]]

    def reasons(self) -> list[Message]:
        absent = (test for test in self.tests if test.reason)
        return [
            Message("{test}: not tested. {reason}", test=t.title, reason=t.reason) for t in absent
        ]


@dataclass(frozen=True)
class Setting:
    """A fit with residuals to check."""

    fit: Fit
    is_ordered: bool
    """Whether the user has said that the rows are in an order that means something."""
    order: str | None = None
    """The column, if it was given for the checks alone."""

    @cached_property
    def n(self) -> int:
        return self.fit.n

    @cached_property
    def sigma(self) -> float:
        """In the solution's units."""
        return inference.scaled_sigma(self.fit.estimate.solution, self.fit.df_residual)

    @cached_property
    def _fitted_weights(self) -> Floats:
        estimate = self.fit.estimate
        ones, kept = estimate.constant(), ~estimate.solution.aliased
        target = (estimate.factor() if ones is None else estimate.solution.factor)[:-1, -1][kept]
        if ones is not None:
            target = target - ones * (ones @ target / (ones @ ones))
        length = math.hypot(estimate.solution.model_norm, self.fit.absorbed_norm) or math.inf
        weights: Floats = np.append(target, 1.0) * (estimate.solution.root_mass / length)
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

    def level_sums(self, name: str, columns: Callable[[Chunk], Floats]) -> dict[str, Summary]:
        """For `absorbed_products`, of weighted columns."""
        if (absorption := self.fit.estimate.absorption) is None:
            return {}
        dummies = absorption.dummies

        def of_chunk(chunk: Chunk) -> tuple[Floats, Integers]:
            assert chunk.levels is not None
            return chunk.counted(chunk.scaled(columns(chunk))), chunk.levels[:, chunk.part]

        def of_batch(_: object, parts: list[tuple[Floats, Integers]]) -> Floats:
            values, levels = (np.hstack(part) for part in zip(*parts, strict=True))
            return np.transpose([dummies.sums(levels, one) for one in values])

        return {f"{name} by level": Summary(of_chunk, np.add, of_batch)}

    def absorbed_products(self, name: str, found: dict[str, Any], squares: Floats) -> Floats:
        """What the absorbed factors explain of the cross-products of those columns."""
        if (absorption := self.fit.estimate.absorption) is None:
            return np.zeros((len(squares),) * 2)
        sums: Floats = found[f"{name} by level"]
        return sums.T @ absorption.dummies.solve(sums, np.sqrt(squares))

    def added(self, name: str, columns: Callable[[Chunk], Floats]) -> dict[str, Summary]:
        """For `added_test`, of more columns beside the model's."""
        gram = Summary(lambda c: c.gram(np.vstack([c.basis, columns(c), self.standard(c)])))
        return {name: gram, **self.level_sums(name, columns)}

    def added_test(self, name: str, found: dict[str, Any]) -> tuple[Evidence, float]:
        """With the share of RSS that the columns explain beyond chance."""
        gram, size = found[name].copy(), self.fit.estimate.size
        squares = found[name].diagonal()[:-1]
        gram[size:-1, size:-1] -= self.absorbed_products(name, found, squares[size:])
        rank, explained = regress(gram, squares)
        rss = float(gram[-1, -1])
        test = added_terms_test(name, explained, rss, rank - size, self.fit.df_residual)
        return test, beyond_chance(test)

    def error_ratios(self, robust: Covariance) -> tuple[float, float]:
        """The least and the greatest ratio of a robust standard error to the classical one."""
        solution = self.fit.estimate.solution
        rows = solution.whitening()[np.ix_(~solution.aliased, ~solution.aliased)]
        ratios = inference.deviations(rows, robust.matrix) / np.linalg.norm(rows, axis=1)
        ratios = (
            ratios[np.isfinite(ratios)] / self.sigma if np.isfinite(ratios).any() else np.ones(1)
        )
        return float(ratios.min()), float(ratios.max())

    def meat(self, name: str) -> sandwich.Meat:
        return sandwich.meat(self.fit.estimate, CovarianceKind(name))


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


def is_significant(tests: list[Evidence]) -> bool:
    """At 5% over all of them together."""
    p_values = [test.p_value for test in tests if not math.isnan(test.p_value)]
    return any(p_value * len(p_values) < SIGNIFICANT for p_value in p_values)


def verdict_of(tests: list[Evidence], is_large: bool) -> Verdict:
    if all(test.reason for test in tests):
        return "untested"
    if not is_significant(tests):
        return "no_evidence"
    return "matters" if is_large else "negligible"


def ratio_text(kind: Message, ratios: tuple[float, float]) -> Message:
    return Message(
        "{kind} errors are {low:.2f} to {high:.2f} times the classical ones.",
        kind=kind,
        low=ratios[0],
        high=ratios[1],
    )


def ratios_matter(ratios: tuple[float, float]) -> bool:
    return ratios[0] < 0.9 or ratios[1] > 1.1


def not_applicable(reason: Message, *names: str) -> Plan[Finding]:
    tests = [Evidence(name, reason=reason) for name in names]
    return Plan({}, lambda _: Finding("untested", [], tests, {}, []))
