"""The function that gives a `Mixed`."""

from dataclasses import replace
from typing import Any, Unpack

from esquadro.errors import EsquadroError
from esquadro.formula.design import Design
from esquadro.inference.distributions import DEFAULT_LEVEL, checked_level
from esquadro.linear.estimators import LEAST_SQUARES, SATTERTHWAITE, RandomEffects, estimator_of
from esquadro.linear.fit import Fit, fit_design
from esquadro.message import Message
from esquadro.models.model import Model, require
from esquadro.models.request import Request
from esquadro.models.support import Support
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
        formula, data, estimator, where, weights, freq, None, order, panel, level, reading, client
    )
    return fit_mixed(request, request.opened())


def model_of(request: Request, design: Design, source: Source) -> Fit | Mixed:
    """Of the kind that the design calls for, whichever the request had."""
    was_mixed = isinstance(request.estimator, RandomEffects)
    if not design.random:
        return fit_design(
            request._replace(estimator=LEAST_SQUARES) if was_mixed else request, design, source
        )
    if not was_mixed:
        request = request._replace(
            estimator=estimator_of(**request.estimator.keywords(), is_mixed=True)
        )
        request.roles()  # Refuses what a mixed model does not take.
    return mixed_model(request, source, problem_of(design, source))


def fit_mixed(request: Request, source: Source) -> Mixed:
    checked_level(request.level)
    design = request.design(source)
    if not design.random:
        raise EsquadroError(
            "A mixed model needs a random term in parentheses, as in y ~ x + (1|g)."
        )
    return mixed_model(request, source, problem_of(design, source))


def on_the_same_rows(model: Model, formula: str) -> tuple[Model, Model]:
    """The model and that of another formula, on the rows that both can use."""
    if not isinstance(model, Mixed):
        require(model, Message("The analysis of variance"), Support.PROJECTION)
    source = model.rows()
    request = model.request._replace(formula=formula)
    design = request.design(source)
    keys = (*model.design.model_keys, *design.model_keys)
    other = model_of(request, replace(design, masking=keys), source)
    if other.n != model.n:
        model = model_of(model.request, replace(model.design, masking=keys, learnt={}), source)
    return model, other
