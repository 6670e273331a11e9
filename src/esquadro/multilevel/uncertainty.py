"""What not knowing the variances does to the fixed effects' tests."""

import math

import numpy as np

from esquadro.arrays import Floats
from esquadro.multilevel.likelihood import Changes, Point, total_along
from esquadro.multilevel.search import Optimum
from esquadro.multilevel.stacks import stacked_times

_STEP = 1e-4
_NEGLIGIBLE = 1e-6


class Spread:
    """Carries the uncertainty of θ and σ² to anything that is σ² times a function of G."""

    def __init__(self, optimum: Optimum) -> None:
        point, hessian = optimum
        lengths = np.sqrt(np.abs(hessian.diagonal())) + 1e-150
        values, vectors = np.linalg.eigh(hessian / np.outer(lengths, lengths))
        is_known = values > 1e-6
        self._errors = (vectors[:, is_known] * np.sqrt(2 / values[is_known])).T / lengths
        self.falls = point.along(point.changes)
        self._of_log_variance = -self.falls @ point.to_residual @ point.to_residual / point.rss
        self._df = point.likelihood.df

    def of(self, value: Floats, derivatives: Floats) -> Floats:
        """Given the function and its derivatives by θ: its changes along independent directions."""
        total = derivatives + np.multiply.outer(self._of_log_variance, value)
        return np.concatenate(
            [np.tensordot(self._errors, total, 1), [value * math.sqrt(2 / self._df)]]
        )


def by_satterthwaite(point: Point, spread: Spread) -> tuple[Floats, Floats]:
    """The covariance of the fixed effects over σ², and its spreads."""
    covariance = point.covariance
    return covariance, spread.of(covariance, covariance @ spread.falls[:, :-1, :-1] @ covariance)


def by_kenward_roger(point: Point) -> tuple[Floats, Floats]:
    """The same, from the expected information, and with the covariance corrected for its bias."""
    point = _off_zero(point)
    likelihood = point.likelihood
    changes = _spanning_changes(point)
    count = len(likelihood.places)
    information = np.empty((count + 1, count + 1))
    information[:-1, :-1] = _squared_traces(point, changes) / 2
    information[-1, :-1] = information[:-1, -1] = total_along(changes, point.traces) / 2
    information[-1, -1] = likelihood.df / 2
    lengths = np.sqrt(np.abs(information.diagonal()))
    values, vectors = np.linalg.eigh(information / np.outer(lengths, lengths))
    is_known = values > 1e-7
    errors = (vectors[:, is_known] / np.sqrt(values[is_known])).T / lengths
    # Along these the parameters are independent, so each adds its own part to the correction.
    independent = [np.tensordot(errors[:, :-1], own, 1) for own in changes]
    falls = point.along(independent)[:, :-1, :-1]
    covariance = point.covariance
    correction = -(falls @ covariance @ falls).sum(axis=0)
    for k in range(len(errors)):
        pairs = zip(independent, point.residual_sums, strict=True)
        correction += point.factorised.information(
            [stacked_times(own[k], sums[..., :-1]) for own, sums in pairs]
        )
    spreads = covariance @ falls @ covariance + np.multiply.outer(errors[:, -1], covariance)
    return covariance + 2 * covariance @ correction @ covariance, spreads


def _off_zero(point: Point) -> Point:
    """At a variance of 0 the traces have too few digits to be differenced."""
    lengths = []
    for f, (axes, traces) in enumerate(zip(point.axes, point.traces, strict=True)):
        information = np.diag(axes.T @ traces @ axes) / len(point.likelihood.sums[f])
        least = np.sqrt(_NEGLIGIBLE / np.maximum(information, _NEGLIGIBLE))
        lengths.append(np.maximum(point.lengths[f], least))
    return Point(point.likelihood, point.axes, lengths)


def _spanning_changes(point: Point) -> Changes:
    """One for each parameter. Each is positive, so G may move along it even from a boundary."""
    changes = [np.zeros_like(own) for own in point.units]
    for k, (f, i, j) in enumerate(point.likelihood.places):
        direction = point.axes[f][:, [i, j]] @ np.maximum(point.lengths[f][[i, j]], 1)
        changes[f][k] = np.outer(direction, direction)
    return changes


def _squared_traces(point: Point, changes: Changes) -> Floats:
    """tr(PVᵢPVⱼ), which is how fast tr(PVᵢ) falls along the change j."""
    likelihood = point.likelihood
    here = total_along(changes, point.traces)
    rows = []
    for k in range(len(here)):

        def traces(step: float, k: int = k) -> Floats:
            moved = (
                root @ root.T + step * own[k]
                for root, own in zip(point.roots, changes, strict=True)
            )
            values, axes = zip(*map(np.linalg.eigh, moved), strict=True)
            lengths = [np.sqrt(np.maximum(own, 0)) for own in values]
            return total_along(changes, Point(likelihood, list(axes), lengths).traces)

        f, *_ = likelihood.places[k]
        step = _STEP * len(likelihood.sums[f]) / max(here[k], 1e-12 * len(likelihood.sums[f])) / 2
        rows.append((3 * here - 4 * traces(step) + traces(2 * step)) / (2 * step))
    symmetric: Floats = (np.array(rows) + np.transpose(rows)) / 2
    return symmetric
