"""Regressors for scikit-learn, which is an extra: pip install ".[sklearn]"."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from esquadro.arrays import Floats
from esquadro.formula.design import Design
from esquadro.linear.api import array_problem
from esquadro.linear.fit import Fit, fit_design
from esquadro.linear.merging import extended
from esquadro.models.request import Request
from esquadro.shrinkage.api import ridge
from esquadro.shrinkage.results import Ridge
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.sources import Source

__all__ = ["OLSRegressor", "RidgeRegressor"]


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` is inverse to each row's variance."""
        return self._learn(fit_design(*self._problem(X, y, sample_weight, first=True)))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take in more rows, in exact arithmetic: the result is the fit to all of them."""
        earlier = getattr(self, "least_squares_", None)
        problem = self._problem(X, y, sample_weight, first=earlier is None)
        return self._learn(Fit(*extended(earlier, *problem)))

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        predicted: Floats = validate_data(self, X, reset=False) @ self.coef_ + self.intercept_
        return predicted

    @abstractmethod
    def _result(self, fit: Fit) -> Fit | Ridge: ...

    def _problem(self, X: Any, y: Any, weights: Any, first: bool) -> tuple[Request, Design, Source]:
        X, y = validate_data(self, X, y, y_numeric=True, reset=first)
        weights = None if weights is None else check_array(weights, ensure_2d=False)
        names = getattr(self, "feature_names_in_", None)
        return array_problem(X, y, self.fit_intercept, names, weights)

    def _learn(self, fit: Fit) -> Self:
        self.least_squares_ = fit
        self.result_ = self._result(fit)
        own = dict(zip(self.result_.terms, np.nan_to_num(self.result_.estimates), strict=True))
        self.coef_ = np.array([own.get(term, 0.0) for term in fit.terms[self.fit_intercept :]])
        has_intercept = self.fit_intercept or self.result_.terms != fit.terms
        self.intercept_ = float(self.result_.estimates[0]) if has_intercept else 0.0
        return self


class OLSRegressor(_Regressor):
    """Least squares. `result_` is the whole `Fit`; in `coef_`, an aliased term has 0."""

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def _result(self, fit: Fit) -> Fit:
        return fit


class RidgeRegressor(_Regressor):
    """Ridge, with `k` and `max_vif` as for `esquadro.ridge`. `result_` is the whole `Ridge`.

    The default rule is vif, under which a weight of 2 is a row twice, as scikit-learn expects.
    """

    def __init__(
        self, k: Any = "vif", *, max_vif: float = TROUBLESOME_VIF, fit_intercept: bool = True
    ) -> None:
        self.k = k
        self.max_vif = max_vif
        self.fit_intercept = fit_intercept

    @property
    def k_(self) -> float:
        """The k that was used."""
        return self.result_.k if isinstance(self.result_, Ridge) else 0.0

    def _result(self, fit: Fit) -> Fit | Ridge:
        return ridge(fit, self.k, max_vif=self.max_vif) if len(fit.scalings.whole.columns) else fit
