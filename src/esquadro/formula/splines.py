"""Cubic splines: the bases of R's `bs` and `ns`, with knots at quantiles of the rows fitted."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats

DEGREE = 3


class Knots(NamedTuple):
    """In order, from the least value fitted to the greatest. They are saved with the model."""

    places: tuple[float, ...]


class Spline(NamedTuple):
    basis: Callable[[Floats, Knots, int], Floats]
    """A row for each column: its values, or with an order of 1 its slopes."""
    fewest_df: int
    """Its columns with no inner knot."""

    def probabilities(self, df: int) -> list[Fraction]:
        """Of the quantiles at which its knots lie."""
        pieces = df - self.fewest_df + 1
        return [Fraction(i, pieces) for i in range(pieces + 1)]


def _b_splines(knots: Knots) -> Any:
    """But the first, whose place the intercept takes. The knots are moved to run from 0 to 1."""
    from scipy.interpolate import BSpline

    places = np.pad(_standard(np.array(knots.places), knots), DEGREE, "edge")
    return BSpline(places, np.eye(len(places) - DEGREE - 1)[:, 1:], DEGREE)


def _standard(values: Floats, knots: Knots) -> Floats:
    return (values - knots.places[0]) / _width(knots)


def _width(knots: Knots) -> float:
    return knots.places[-1] - knots.places[0]


def _plain(values: Floats, knots: Knots, order: int) -> Floats:
    basis = _b_splines(knots)(_standard(values, knots), order).T
    return np.ascontiguousarray(basis / _width(knots) if order else basis)


def _natural(values: Floats, knots: Knots, order: int) -> Floats:
    """The combinations that have no curvature at either end, and run straight beyond."""
    splines = _b_splines(knots)
    ends = np.array([0.0, 1.0])
    # Adding 0 clears the sign of a zero, on which the reflections would depend.
    straight = np.linalg.qr(splines(ends, 2).T + 0.0, "complete").Q[:, 2:]
    values = _standard(values, knots)
    inside = values.clip(*ends)
    if order:
        slopes: Floats = straight.T @ splines(inside, 1).T / _width(knots)
        return slopes
    beyond = np.array([np.minimum(values, 0), np.maximum(values - 1, 0)])
    basis: Floats = straight.T @ (splines(inside).T + splines(ends, 1).T @ beyond)
    return basis


SPLINES = {"ns": Spline(_natural, 1), "bs": Spline(_plain, DEGREE)}
