"""The function that gives a `Mixed`."""

from typing import Any, Unpack

from esquadro.errors import EsquadroError
from esquadro.inference.distributions import DEFAULT_LEVEL, checked_level
from esquadro.linear.estimators import SATTERTHWAITE, estimator_of
from esquadro.models.request import Request
from esquadro.multilevel.estimation import problem_of
from esquadro.multilevel.result import Mixed, mixed_model
from esquadro.sources import ReadOptions, Source


def mixed(
    formula: str,
    data: Any,
    *,
    ml: bool = False,
    df: str = SATTERTHWAITE,
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    order: str | None = None,
    panel: str | None = None,
    level: float = DEFAULT_LEVEL,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> Mixed:
    """Fit a linear mixed model, such as ``"weight ~ age + (age|animal) + (1|herd)"``.

    It is by REML, or with `ml` by maximum likelihood. `df` is satterthwaite or kenward-roger. The
    rest is as for `ols`, but `order` and `panel` serve only lags.
    """
    estimator = estimator_of(ml=ml, df=df, is_mixed=True)
    request = Request(
        formula,
        data,
        estimator,
        where,
        weights,
        freq,
        None,
        order,
        level,
        reading,
        client,
        panel=panel,
    )
    return fit_mixed(request, request.opened())


def fit_mixed(request: Request, source: Source) -> Mixed:
    checked_level(request.level)
    design = request.design(source)
    if not design.random:
        raise EsquadroError(
            "A mixed model needs a random term in parentheses, as in y ~ x + (1|g)."
        )
    return mixed_model(request, source, problem_of(design, source))
