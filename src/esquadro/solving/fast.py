"""Solving in float64, with an estimate of how many digits survive."""

import math
from collections.abc import Callable

import numpy as np

from esquadro.arrays import UNIT_ROUNDOFF, Floats, Integers
from esquadro.formula.layout import Layout
from esquadro.moments.fast import FastMoments
from esquadro.solving.rounding import (
    LARGEST_SUM_OF_SQUARES,
    SMALL_PROBLEM_TOLERANCE,
    SMALLEST_SUM_OF_SQUARES,
    TOLERANCE,
    digits_of,
    propagated,
)
from esquadro.solving.solution import ALIAS_TOLERANCE, Basis, Solution
from esquadro.solving.triangular import cholesky, inverted


def solve_fast(
    moments: FastMoments,
    layout: Layout,
    observations: int,
    small: bool,
    residual_pass: Callable[[Floats], Floats] | None = None,
    absorbed: Floats | None = None,
    left_out: Integers | None = None,
) -> Solution | None:
    """The solution, if it is good enough. A `small` problem is held to more digits.

    `residual_pass` takes weights for the columns of the moments and returns Z'r followed by r'r.
    `absorbed` is the length that absorption took from each column. Columns `left_out` are taken
    to have no rows.
    """
    with np.errstate(all="ignore"):
        system = _System(moments, layout, observations, left_out)
        if not system.factorise(SMALL_PROBLEM_TOLERANCE if small else 1.0):
            return None
        if system.in_doubt(absorbed):
            return None
        if small:
            error = system.first_error(of_itself=True)
            return system.solution(error) if error <= SMALL_PROBLEM_TOLERANCE else None
        error = system.first_error(of_itself=False)
        missed = not error <= TOLERANCE
        if missed and residual_pass and system.refined_error(error_of_step=None) <= TOLERANCE:
            error = system.refine(residual_pass)
        return system.solution(error) if error <= TOLERANCE else None


def solve_again(moments: FastMoments, layout: Layout, same_span: bool) -> Solution:
    """Moments that were solved, in another layout. Unless `same_span`, RSS means nothing."""
    if not same_span:  # The new layout might fit the target exactly, which would stop Cholesky.
        products = moments.products.copy()
        target = layout.positions[-1]
        products[target, target] *= 2
        moments = moments._replace(products=products)
    system = _System(moments, layout, 0)
    system.factorise(math.inf)
    return system.solution(TOLERANCE)


class _System:
    """The normal equations of the columns that had rows. The target is the last."""

    def __init__(
        self,
        moments: FastMoments,
        layout: Layout,
        observations: int,
        left_out: Integers | None = None,
    ) -> None:
        self._moments = moments
        self._layout = layout
        self._observations = observations
        self._total_weight = float(moments.products[0, 0])
        self._products = moments.products
        self._shift = moments.shift
        self._error = moments.error
        self._input_error = moments.input_error
        self._sums = self._products[0]
        self._constant: int | list[int] = 0
        self._refined = False
        self._is_whole = layout.is_whole and left_out is None
        self._present = layout.positions >= 0
        if self._is_whole:
            return
        if left_out is not None:
            self._present[left_out] = False
        self._positions = index = layout.positions[self._present]
        self._products = self._products[index].take(index, axis=1)
        self._shift = self._shift[index]
        self._error = self._error[index]
        self._sums = self._sums[index]
        self._input_error = None if self._input_error is None else self._input_error[index]
        places = np.cumsum(self._present) - 1
        self._constant = [places[j] for j in layout.constant if self._present[j]]

    def factorise(self, tolerance: float) -> bool:
        """Whether it succeeds, with some hope of an RSS within the tolerance."""
        squares = self._products.diagonal()
        listed = squares.tolist()
        if not (min(listed) > SMALLEST_SUM_OF_SQUARES and sum(listed) < LARGEST_SUM_OF_SQUARES):
            return False
        factor = cholesky(self._products)
        if factor is None or self._error[-1] > tolerance * factor[-1, -1] ** 2:
            return False
        self._lengths = factor.diagonal().copy()
        self._factor = factor
        self._inverse = inverted(factor)
        self._shifted = self._inverse * self._lengths
        self._relations = self._unshift(self._shifted)
        centre = self._sums / self._total_weight
        self._means = centre + self._shift
        self._centred_norms = np.sqrt(np.maximum(squares - centre * self._sums, 0))
        inverse_factor = self._relations[:-1, :-1] / self._lengths[:-1]
        self._variances = np.vecdot(inverse_factor, inverse_factor)
        # Row j is how estimate j answers an error in the shifted equations, squared.
        self._gains = np.square(inverse_factor @ self._inverse[:-1, :-1].T)
        self._exposure = self._gains @ self._error[:-1]
        return True

    def in_doubt(self, absorbed: Floats | None) -> bool:
        """Whether a column, the target or the constant may depend on the others."""
        if not 1 < len(self._lengths) <= self._observations:
            return True
        norms = np.hypot(self._centred_norms, self._means * math.sqrt(self._total_weight))
        if absorbed is not None:
            norms = np.hypot(norms, absorbed[self._present])
        closeness = norms @ np.abs(self._relations) / self._lengths
        if not sum(closeness.tolist()) * ALIAS_TOLERANCE < 0.5:
            return True
        if self._constant != []:
            return False
        along = self._sums[:-1] @ self._inverse[:-1, :-1]
        return not along @ along < self._total_weight * (1 - 1e-8)

    def first_error(self, of_itself: bool) -> float:
        weights = np.square(self._shifted[:, -1])
        of_sums = math.sqrt(weights @ self._error)
        of_residuals = 0.0 if self._input_error is None else math.sqrt(weights @ self._input_error)
        return self._relative_error(of_sums, of_residuals, of_itself)

    def refined_error(self, error_of_step: float | None) -> float:
        """The error after `refine`; before it, the step is taken to be the error it mends."""
        weights = np.square(self._shifted[:, -1])
        squares = self._products.diagonal()
        if error_of_step is None:
            drift = np.square(self._inverse[:-1, :-1]).sum(axis=1) @ self._error[:-1]
            error_of_step = drift * math.sqrt(weights @ self._error)
        of_sums = error_of_step + self._lengths[-1] * math.sqrt((self._error / squares).max())
        # Each residual is itself rounded: once in the shift, and then along a sum of p terms.
        lost = ((1 + math.sqrt(len(weights)) / 2) * UNIT_ROUNDOFF) ** 2 * squares
        of_residuals = math.sqrt(
            weights @ (lost if self._input_error is None else lost + self._input_error)
        )
        return self._relative_error(of_sums, of_residuals, of_itself=False)

    def refine(self, residual_pass: Callable[[Floats], Floats]) -> float:
        """One Newton step from the residuals of the rows themselves."""
        index = slice(None) if self._is_whole else self._positions
        weights = np.zeros(len(self._moments.shift))
        weights[index] = self._shifted[:, -1]
        products = residual_pass(weights)
        along = products[:-1][index][:-1] @ self._inverse[:-1, :-1]
        step = self._inverse[:-1, :-1] @ along
        self._shifted[:-1, -1] -= step
        self._lengths[-1] = np.sqrt(products[-1] - along @ along)
        self._relations = self._unshift(self._shifted)
        self._refined = True
        return self.refined_error(math.sqrt(np.square(step) @ self._error[:-1]))

    def solution(self, error: float) -> Solution:
        has_constant = self._constant != []
        explained = self._products[-1, :-1]
        if has_constant:
            explained = explained - self._sums[:-1] * (self._sums[-1] / self._total_weight)
        model_squares = max(-float(explained @ self._shifted[:-1, -1]), 0.0)
        size = len(self._lengths)
        solution = Solution(
            method="refined" if self._refined else "fast",
            digits=digits_of(error),
            exponents=np.zeros(size, np.int64),
            aliased=np.zeros(size - 1, bool),
            relations=self._relations,
            residual_norms=self._lengths,
            factor=self._factor,
            ones_norm=math.sqrt(self._total_weight),
            basis=Basis(self._shift, self._shifted, None),
            means=self._means,
            centred_norms=self._centred_norms,
            has_constant=has_constant,
            model_norm=math.sqrt(model_squares),
            total_norm=float(self._centred_norms[-1])
            if has_constant
            else self._products[-1, -1] ** 0.5,
            is_perfect=False,
        )
        return solution if self._is_whole else solution.widened(self._present)

    def _unshift(self, relations: Floats) -> Floats:
        unshifted = relations.copy()
        unshifted[self._constant] -= self._shift @ relations
        return unshifted

    def _relative_error(self, of_sums: float, of_residuals: float, of_itself: bool) -> float:
        """The worst over the coefficients, their standard errors and RSS."""
        residual = float(self._lengths[-1])
        inputs = None if self._input_error is None else self._gains @ self._input_error[:-1]
        in_estimates, in_variances, in_rss = propagated(
            self._variances, residual, self._exposure, of_sums, of_residuals or None, inputs
        )
        cancelled = np.abs(self._shift) @ np.abs(self._shifted[:, -1])
        in_estimates[self._constant] += 4 * UNIT_ROUNDOFF * float(cancelled)
        yardsticks = np.abs(self._relations[:-1, -1])
        if not of_itself:
            sigma = residual / math.sqrt(self._observations - len(yardsticks))
            yardsticks = np.maximum(yardsticks, np.sqrt(self._variances) * sigma)
        in_errors = (max(in_variances.tolist()) + in_rss) / 2
        return float((in_estimates / yardsticks).max(initial=max(in_rss, in_errors)))
