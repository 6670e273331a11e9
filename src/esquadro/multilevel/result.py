"""The fitted mixed model."""

import math
from typing import Any

import numpy as np

from esquadro.document import Document, Illustrated
from esquadro.document.charts import Chart
from esquadro.linear.estimation import Estimation
from esquadro.linear.estimators import RandomEffects
from esquadro.linear.fit import Fit
from esquadro.linear.saving import model_text
from esquadro.message import Message
from esquadro.models.describe import coefficient_chart
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.multilevel import saving
from esquadro.multilevel.charts import effect_charts
from esquadro.multilevel.describe import mixed_dict, mixed_document
from esquadro.multilevel.estimation import MixedProblem, estimated
from esquadro.multilevel.figures import MixedModel
from esquadro.rows.whiteners import Given
from esquadro.solving.rebasing import rebased
from esquadro.sources import Source


class Mixed(MixedModel, Illustrated):
    """A fitted linear mixed model. Its `coefficients` are the fixed effects."""

    _PLUMBING = (*MixedModel._PLUMBING, "generalised", "refitted")

    def to_dict(self) -> dict[str, Any]:
        return mixed_dict(self)

    def document(self) -> Document:
        return mixed_document(self)

    def charts(self) -> list[Chart]:
        return [coefficient_chart(self), *effect_charts(self)]

    def saved(self) -> str:
        return model_text(self.linear, mixed=saving.saved_estimation(self.estimation))

    def refitted(self, method: RandomEffects) -> "Mixed":
        """The same rows and terms by another method, with no pass."""
        if method == self.method:
            return self
        if self.problem is None:
            raise self.refusal(Message("This"), Support.ROWS)
        return mixed_model(self.request._replace(estimator=method), self.rows(), self.problem)

    def generalised(self) -> Fit:
        """Generalised least squares under the fitted covariance, for analyses that need no rows."""
        projection = self.linear.projection
        residual_norm = self.estimation.sigma * math.sqrt(projection.df_residual)
        whitened = rebased(
            projection, self.estimation.triangle, np.zeros(projection.size), residual_norm
        )
        estimation = Estimation(whitened, whitener=Given(np.zeros((0, 0)), None))
        return Fit(self.request, estimation, earlier_files=self.inputs)


def mixed_model(request: Request, source: Source, problem: MixedProblem) -> Mixed:
    assert isinstance(request.estimator, RandomEffects)
    estimation = estimated(problem, request.estimator)
    reading = source.unusual(list(problem.plain.design.types))
    linear = Fit(request, estimation.linear, source, reading)
    return Mixed(request, source, linear, estimation, problem)


def restored_mixed(linear: Fit, saved: dict[str, Any]) -> Mixed:
    return Mixed(linear.request, None, linear, saving.restored_estimation(linear, saved), None)
