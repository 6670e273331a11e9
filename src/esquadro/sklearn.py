"""Regressors for scikit-learn, which is an extra: pip install ".[sklearn]"."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from esquadro import limits
from esquadro.arrays import Floats, Mask
from esquadro.errors import EsquadroError
from esquadro.formula.building import require_width
from esquadro.formula.design import Design
from esquadro.linear.api import array_problem, array_subject
from esquadro.linear.fit import Fit, fit_design
from esquadro.linear.merging import extended
from esquadro.linear.wide import NARROWEST, Wide, held_arrays
from esquadro.models.request import Request
from esquadro.models.subject import Subject
from esquadro.regularised.lasso import checked_mix, fit_lasso, penalty_of
from esquadro.regularised.pls import fit_pls
from esquadro.regularised.settings import components_of
from esquadro.rows.held import HeldRows
from esquadro.shrinkage.api import ridge
from esquadro.shrinkage.results import Ridge
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.sources import Source
from esquadro.validation.assigning import folding_of
from esquadro.validation.folds import Folds, out_of_range
from esquadro.validation.reading import folds_of_rows

__all__ = ["LassoRegressor", "OLSRegressor", "PLSRegressor", "RidgeRegressor"]


class _Linear(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    least_squares_: Fit | None

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        predicted: Floats = validate_data(self, X, reset=False) @ self.coef_ + self.intercept_
        return predicted

    def _held(
        self, X: Any, y: Any, weights: Any, fewest: int = 1
    ) -> tuple[Subject, HeldRows, Mask]:
        """With which rows have a weight."""
        # `held_arrays` looks for gaps, and sooner.
        given = {"y_numeric": True, "ensure_min_samples": fewest, "ensure_all_finite": False}
        X, y = validate_data(self, X, y, **given)
        is_used = np.ones(len(y), bool)
        if weights is not None:
            weights = check_array(weights, ensure_2d=False)
            if weights.shape != y.shape or weights.min() < 0 or not weights.any():
                raise ValueError("Give a weight for each row, none negative and not all zero.")
            is_used = weights > 0
            X, y, weights = X[is_used], y[is_used], weights[is_used]
        if (held := held_arrays(np.asarray(X), np.asarray(y), weights)) is None:
            check_array(X)
            raise out_of_range()
        names = getattr(self, "feature_names_in_", None)
        return array_subject(X, y, self.fit_intercept, names, weights), held, is_used

    def _keep(self, result: Any) -> Self:
        """Of a model that is an equation alone."""
        self.result_ = result
        self.coef_ = result.estimates[self.fit_intercept :]
        self.intercept_ = float(result.estimates[0]) if self.fit_intercept else 0.0
        return self


class _Regressor(_Linear):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` is inverse to each row's variance."""
        return self._learn(fit_design(*self._problem(X, y, sample_weight, first=True)))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take in more rows, in exact arithmetic: the result is the fit to all of them."""
        earlier = getattr(self, "least_squares_", None)
        if earlier is None and hasattr(self, "result_"):
            raise EsquadroError("A fit to wide data cannot take in more rows. Use fit on them all.")
        problem = self._problem(X, y, sample_weight, first=earlier is None)
        return self._learn(Fit(*extended(earlier, *problem)))

    @abstractmethod
    def _result(self, fit: Fit) -> Fit | Ridge: ...

    def _problem(self, X: Any, y: Any, weights: Any, first: bool) -> tuple[Request, Design, Source]:
        X, y = validate_data(self, X, y, y_numeric=True, reset=first)
        weights = None if weights is None else check_array(weights, ensure_2d=False)
        names = getattr(self, "feature_names_in_", None)
        request, design, source = array_problem(X, y, self.fit_intercept, names, weights)
        require_width(design.terms, limits.DESIGN_COLUMNS)
        return request, design, source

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
        return float(getattr(self.result_, "k", 0.0))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` is inverse to each row's variance."""
        match getattr(X, "shape", ()):
            case (rows, columns) if columns >= max(NARROWEST, rows + 1):
                subject, held, _ = self._held(X, y, sample_weight)
                self.least_squares_ = None
                wide = Wide(subject, held, self.fit_intercept)
                return self._keep(ridge(wide, self.k, max_vif=self.max_vif))
        return super().fit(X, y, sample_weight)

    def _result(self, fit: Fit) -> Fit | Ridge:
        return ridge(fit, self.k, max_vif=self.max_vif) if len(fit.scalings.whole.columns) else fit


class _Validated(_Linear):
    """`cv` is a number of seeded folds, or a splitter whose test sets part the rows among them."""

    cv: Any
    random_state: int

    def _folds(self, X: Any, y: Any, weights: Any, setting: object) -> Folds:
        """A setting that is given needs no more than one."""
        is_tuned = isinstance(setting, str)
        subject, held, is_used = self._held(X, y, weights, 1 + is_tuned)
        is_count = self.cv is None or isinstance(self.cv, int)
        folding = folding_of(self.cv if is_count else None, self.random_state)
        if is_count or not is_tuned:
            return folds_of_rows(subject, held, self.fit_intercept, folding if is_tuned else None)
        tests = [np.arange(len(is_used))[test] for _, test in check_cv(self.cv).split(X, y)]
        if not np.array_equal(np.sort(rows := np.concatenate(tests)), np.arange(len(is_used))):
            raise EsquadroError(
                "The test sets of cv must hold each row once, as those of KFold do."
            )
        places = np.arange(len(tests)).repeat(list(map(len, tests)))[np.argsort(rows)]
        return folds_of_rows(subject, held, self.fit_intercept, None, places[is_used])


class LassoRegressor(_Validated):
    """The lasso, with `penalty` and `mix` as for `esquadro.lasso`. `result_` is the `Lasso`."""

    def __init__(
        self,
        penalty: float | str = "min",
        *,
        mix: float = 1.0,
        cv: Any = None,
        random_state: int = 0,
        fit_intercept: bool = True,
    ) -> None:
        self.penalty = penalty
        self.mix = mix
        self.cv = cv
        self.random_state = random_state
        self.fit_intercept = fit_intercept

    @property
    def penalty_(self) -> float:
        """The one that was used."""
        return float(self.result_.penalty)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        penalty = penalty_of(self.penalty)
        folds = self._folds(X, y, sample_weight, penalty)
        # By the weights, so that one of 2 is a row twice.
        is_wide = bool(folds.weights.sum() <= folds.width)
        owners = np.arange(folds.width)
        return self._keep(
            fit_lasso(folds, owners[:0], owners, penalty, checked_mix(self.mix), is_wide)
        )


class PLSRegressor(_Validated):
    """Partial least squares, with `components` as for `esquadro.pls`. `result_` is the `Pls`."""

    def __init__(
        self,
        components: int | str = "min",
        *,
        cv: Any = None,
        random_state: int = 0,
        fit_intercept: bool = True,
    ) -> None:
        self.components = components
        self.cv = cv
        self.random_state = random_state
        self.fit_intercept = fit_intercept

    @property
    def n_components_(self) -> int:
        """How many were used."""
        return int(self.result_.components)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        components = components_of(self.components)
        folds = self._folds(X, y, sample_weight, components)
        return self._keep(fit_pls(folds, np.zeros(0, np.int64), components))
