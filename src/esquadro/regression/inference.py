"""Standard errors, tests and intervals. NaN stands for what does not exist."""

import math
import sys
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.regression.evidence import SMALLEST_P, f_test
from esquadro.regression.solution import Solution


class Scaled(NamedTuple):
    """Estimates in the solution's own units, where nothing overflows."""

    estimates: Floats
    std_errors: Floats
    sigma: float


class Anova(NamedTuple):
    """The model against the mean, or against zero where it has no constant."""

    df_model: int
    df_residual: int
    ss_model: float
    ss_residual: float
    ss_total: float
    r2: float
    adj_r2: float
    f: float
    p_value: float

    @property
    def df_total(self) -> int:
        return self.df_model + self.df_residual

    @property
    def ms_model(self) -> float:
        return _ratio(self.ss_model, self.df_model)

    @property
    def ms_residual(self) -> float:
        return _ratio(self.ss_residual, self.df_residual)


def scaled_sigma(solution: Solution, df_residual: int) -> float:
    return _ratio(float(solution.residual_norms[-1]), math.sqrt(df_residual))


def scaled_estimates(solution: Solution, df_residual: int, spread: Floats | None) -> Scaled:
    """`spread` is the covariance in the orthonormal basis, if it is not s² times the identity."""
    sigma = scaled_sigma(solution, df_residual)
    whitening = solution.whitening()
    estimates = 0.0 - solution.relations[:-1, -1]
    if spread is None:
        std_errors = np.sqrt(np.vecdot(whitening, whitening)) * sigma
    else:
        std_errors = deviations(whitening[:, ~solution.aliased], spread) if sigma else 0 * estimates
    estimates[solution.aliased] = std_errors[solution.aliased] = np.nan
    return Scaled(estimates, std_errors, sigma)


def deviations(combinations: Floats, spread: Floats) -> Floats:
    """The standard deviation of each row's combination. Clusters can leave it undefined."""
    variances = np.vecdot(combinations @ spread, combinations)
    rounding = 1e-14 * np.vecdot(combinations, combinations) * np.abs(spread).max(initial=0)
    return np.sqrt(
        np.where(variances > rounding, variances, np.where(combinations.any(axis=1), np.nan, 0))
    )


def wald(values: Floats, spread: Floats) -> float:
    """values'·spread⁻¹·values; NaN unless that covariance is positive definite."""
    sizes = np.sqrt(np.abs(spread.diagonal()))
    if not (len(sizes) and sizes.min() > 0):
        return math.nan
    eigenvalues, vectors = np.linalg.eigh(spread / np.outer(sizes, sizes))
    if eigenvalues[0] < 1e-12 * eigenvalues[-1]:
        return math.nan
    return float(np.square(values / sizes @ vectors) @ (1 / eigenvalues))


def in_user_units(solution: Solution, coefficients: Floats) -> Floats:
    if solution.method != "exact":
        return coefficients
    with np.errstate(over="ignore", under="ignore"):
        converted: Floats = np.ldexp(coefficients, solution.exponents[-1] - solution.exponents[:-1])
        return converted


def in_response_units(solution: Solution, value: float, power: int = 1) -> float:
    """A length, raised to a power. NaN if float64 cannot hold the result."""
    try:
        result = math.ldexp(value, int(solution.exponents[-1])) ** power
    except OverflowError:
        return math.nan
    return float(result) if result >= sys.float_info.min or value == 0 else math.nan


def anova(solution: Solution, rank: int, rows: int) -> Anova:
    df_model, df_residual = rank - solution.has_constant, rows - rank
    model = solution.model_norm if df_model else 0.0
    residual, total = float(solution.residual_norms[-1]), solution.total_norm
    signal = math.nan if solution.perfect else _ratio(model, residual)
    f = signal * signal * _ratio(df_residual, df_model)
    unexplained = _ratio(residual, total) ** 2
    return Anova(
        df_model,
        df_residual,
        ss_model=in_response_units(solution, model, 2),
        ss_residual=in_response_units(solution, residual, 2),
        ss_total=in_response_units(solution, total, 2),
        r2=1 - unexplained if unexplained < 0.5 else _ratio(model, total) ** 2,
        adj_r2=1 - unexplained * _ratio(df_model + df_residual, df_residual),
        f=f,
        p_value=f_test("f", f, df_model, df_residual).p_value,
    )


def log_likelihood(solution: Solution, rows: int) -> float:
    if solution.perfect:
        return math.nan
    log_norm = math.log(solution.residual_norms[-1]) + int(solution.exponents[-1]) * math.log(2)
    return -rows / 2 * (math.log(2 * math.pi / rows) + 1 + 2 * log_norm)


def two_sided_p(t: Floats, df: float | Floats) -> Floats:
    from scipy.special import stdtr

    return np.maximum(2 * stdtr(1.0 * df, -np.abs(t)), SMALLEST_P)


@lru_cache(maxsize=64)
def critical_t(level: float, df: int) -> float:
    """SciPy's older inverses keep only 10 digits, and a step of Newton's wins the rest."""
    from scipy.special import betaln, stdtr, stdtrit

    tail = (1 - level) / 2
    t = float(stdtrit(float(df), tail))
    if not math.isfinite(t):
        return -t
    density = math.exp(-(df + 1) / 2 * math.log1p(t * t / df) - betaln(df / 2, 0.5)) / df**0.5
    return float((stdtr(float(df), t) - tail) / density) - t


def checked_level(level: float) -> float:
    if not (isinstance(level, int | float) and 0 < level < 1):
        raise EsquadroError(
            "The confidence level must lie between 0 and 1, such as 0.95, not {level}.", level=level
        )
    return float(level)


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan
