"""The model that a request asks for, whatever its kind."""

from esquadro.linear.estimation import LinearEstimator
from esquadro.linear.estimators import RandomEffects
from esquadro.linear.wide import fit_unless_wide
from esquadro.models.model import Model
from esquadro.models.request import Request
from esquadro.sources import Source


def model_for(request: Request, source: Source) -> Model:
    """The rarer kinds are imported only when asked for."""
    if isinstance(request.estimator, RandomEffects):
        from esquadro.multilevel.api import fit_mixed

        return fit_mixed(request, source)
    if isinstance(request.estimator, LinearEstimator):
        return fit_unless_wide(request, request.design(source, may_be_wide=True), source)
    from esquadro.resistance.api import fit_resistant

    return fit_resistant(request, source)
