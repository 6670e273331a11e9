"""The regressors for scikit-learn."""

import pickle

import numpy as np
import pytest
from oracle import SERIES, assert_same
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import esquadro as eq
from esquadro.sklearn import LassoRegressor, OLSRegressor, PLSRegressor, RidgeRegressor

X, Y, W = SERIES.select("x", "d", "u").to_pandas(), SERIES["y"].to_numpy(), SERIES["w"].to_numpy()


@parametrize_with_checks([OLSRegressor(), RidgeRegressor(), LassoRegressor(), PLSRegressor()])
def test_conventions(estimator, check):
    check(estimator)


def test_the_lasso_and_pls_are_scikit_learns():
    standard, folds = StandardScaler().fit_transform(X), KFold(4)
    ours = LassoRegressor(cv=folds).fit(standard, Y)
    theirs = Lasso(ours.penalty_, tol=1e-12).fit(standard, Y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, 1e-7)
    ours, theirs = PLSRegressor(2).fit(X, Y), PLSRegression(2).fit(X, Y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_pls_takes_the_components_that_a_search_would():
    grid = {"n_components": [1, 2, 3]}
    search = GridSearchCV(PLSRegression(), grid, cv=KFold(4), scoring="neg_mean_squared_error")
    best = search.fit(X, Y).best_params_["n_components"]
    assert PLSRegressor(cv=KFold(4)).fit(X, Y).n_components_ == best


def test_wide_ridge_is_scikit_learns():
    wide = StandardScaler().fit_transform(np.random.default_rng(0).normal(size=(20, 6000)))
    ours, theirs = RidgeRegressor(2.0).fit(wide, Y[:20]), Ridge(40.0).fit(wide, Y[:20])
    np.testing.assert_allclose(ours.coef_, theirs.coef_, 1e-7)
    assert pickle.loads(pickle.dumps(ours)).k_ == 2


def test_ridge_in_a_search_is_scikit_learns():
    ours = make_pipeline(StandardScaler(), RidgeRegressor())
    search = GridSearchCV(ours, {"ridgeregressor__k": [0.01, 5.0]}).fit(X, Y)
    theirs = make_pipeline(StandardScaler(), Ridge(len(Y) * 0.01)).fit(X, Y)
    np.testing.assert_allclose(search.predict(X), theirs.predict(X))


@pytest.mark.parametrize("weighted", [0, 300, 600])
def test_partial_fits_are_the_whole_fit(weighted):
    model, weights = OLSRegressor(), np.where(np.arange(600) < weighted, W, 1)
    for start in range(0, 600, 3 if weighted else 100):
        rows = slice(start, start + (3 if weighted else 100))
        model.partial_fit(X[rows], Y[rows], weights[rows] if start < weighted else None)
    assert_same(model.result_, eq.ols_arrays(X, Y, weights=weights))
    assert model.result_.terms == ["Intercept", "x", "d", "u"]


def test_a_pickled_model_holds_no_rows():
    assert len(pickle.dumps(RidgeRegressor().fit(np.tile(X, (20, 1)), np.tile(Y, 20)))) < 20_000
