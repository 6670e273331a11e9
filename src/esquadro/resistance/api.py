"""The function that gives a `Resistant`."""

from dataclasses import replace
from typing import Any, Unpack

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.linear.fit import fit_design
from esquadro.models.request import Request
from esquadro.resistance.estimation import mm_estimation
from esquadro.resistance.result import Mm, Resistant
from esquadro.sources import ReadOptions, Source


def resistant(
    formula: str,
    data: Any,
    *,
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    order: str | None = None,
    panel: str | None = None,
    level: float = DEFAULT_LEVEL,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> Resistant:
    """MM regression, which up to half of the rows cannot carry away. It gives the same each time.

    The arguments are as for `ols`. `order` and `panel` serve only lags.
    """
    request = Request(
        formula, data, Mm(), where, weights, freq, None, order, panel, level, reading, client
    )
    return fit_resistant(request, request.opened())


def fit_resistant(request: Request, source: Source) -> Resistant:
    design = request.design(source)
    if design.absorbed:
        raise EsquadroError("A resistant fit cannot absorb factors. Add them as terms, with C().")
    plain = fit_design(request._replace(estimator=LEAST_SQUARES, order=None), design, source)
    if not 0 < plain.rank <= limits.RESISTANT_COLUMNS:
        raise EsquadroError(
            "A resistant fit takes 1 to {most} columns.", most=limits.RESISTANT_COLUMNS
        )
    if plain.projection.is_perfect or plain.df_residual <= plain.rank:
        raise EsquadroError(
            "A resistant fit needs residuals, and over twice as many rows as estimates. Use least "
            "squares, or fewer terms."
        )
    estimation, scale, outliers = mm_estimation(plain.observations())
    linear = replace(
        plain, request=request._replace(estimator=LEAST_SQUARES), estimation=estimation
    )
    return Resistant(request, source, linear, scale, outliers)
