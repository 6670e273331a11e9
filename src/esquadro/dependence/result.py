"""The diagnosis of a fit's collinearity, with all that it shows."""

from typing import Any, cast

from esquadro.dependence.charts import collinearity_charts
from esquadro.dependence.describe import collinearity_dict, collinearity_document
from esquadro.dependence.diagnosis import Diagnosis
from esquadro.dependence.wide import wide_collinearity
from esquadro.document import Document, Illustrated
from esquadro.document.charts import Chart
from esquadro.errors import EsquadroError
from esquadro.linear.fit import require_fit
from esquadro.linear.wide import Wide
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.support import Support
from esquadro.multilevel.result import Mixed

_MOST_TERMS_IN_MATRICES = 8


class Collinearity(Diagnosis, Illustrated):
    """Aliased terms are named, and the figures are those of the fit without them."""

    def to_dict(self) -> dict[str, Any]:
        return collinearity_dict(self)

    def document(self) -> Document:
        return collinearity_document(self)

    def charts(self) -> list[Chart]:
        return collinearity_charts(self)


def collinearity(fit: Model, *, matrices: bool | None = None) -> Collinearity:
    """Diagnose multicollinearity. It needs no rows, so a loaded model will do.

    That of a mixed model is under its fitted covariance.
    `matrices` says whether printing shows the matrices whole; by default, only if they are small.
    Wide data give a `WideCollinearity`.
    """
    if isinstance(fit, Wide):
        return cast("Collinearity", wide_collinearity(fit))
    fit = fit.generalised() if isinstance(fit, Mixed) else fit
    fit = require_fit(fit, Message("The diagnosis of collinearity"), Support.LEAST_SQUARES)
    if not fit.design.terms:
        raise EsquadroError("The model has no predictors, so there is no collinearity to diagnose.")
    if matrices is None:
        matrices = len(fit.terms) <= _MOST_TERMS_IN_MATRICES
    return Collinearity(fit.classical(), matrices)
