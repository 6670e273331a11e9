"""What the rounding of cross-products does to their solution. It is an estimate, not a proof.

With V = (Z'Z)⁻¹, v = (−b, 1) and an error of √(eᵢeⱼ) in each cross-product, to first order
δbⱼ = ‖Vⱼ√e‖·‖v√e‖, δVⱼⱼ = ‖Vⱼ√e‖² and δRSS = ‖v√e‖². Arrays may have a last axis for groups.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats

TOLERANCE = 1e-10
"""The relative error that a solution in float64 may have."""
SMALL_PROBLEM_TOLERANCE = 1e-13
# Within this range no square or inverse leaves float64's.
SMALLEST_SUM_OF_SQUARES = 1e-100
LARGEST_SUM_OF_SQUARES = 1e100


class Errors(NamedTuple):
    in_estimates: Floats
    """Absolute; the others are relative."""
    in_variances: Floats
    in_rss: Any


def propagated(
    variances: Floats,
    residual_norm: Any,
    exposure: Floats,
    of_sums: Any,
    of_residuals: Any = None,
    input_exposure: Floats | None = None,
) -> Errors:
    """The errors of a solution.

    Args:
        variances: Vⱼⱼ.
        residual_norm: √RSS.
        exposure: ‖Vⱼ√e‖².
        of_sums: ‖v√e‖.
        of_residuals: The length of any error in the residuals themselves.
        input_exposure: As `exposure`, for what the columns lost in being rounded to float64.
    """
    in_estimates = np.sqrt(exposure) * of_sums
    in_variances = exposure / variances
    in_rss = (of_sums / residual_norm) ** 2
    if of_residuals is not None:
        in_estimates += np.sqrt(variances) * of_residuals
        in_rss += 2 * of_residuals / residual_norm
    if input_exposure is not None:
        lengths = np.sqrt(input_exposure)
        in_estimates += lengths * residual_norm
        in_variances += 2 * lengths / np.sqrt(variances)
    return Errors(in_estimates, in_variances, in_rss)


def digits_of(relative_error: float) -> int:
    return max(int(-math.log10(relative_error)), 0)
