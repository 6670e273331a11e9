"""Simulated problems for the methods that shrink, on folds that R is given too."""

import numpy as np
from problems import Method, Problem, frame, labelled, uneven

import esquadro as eq


def _correlated(random, rows, width):
    """A few columns matter, and each has units and an origin of its own."""
    common = random.normal(size=(rows, 3)) @ random.normal(size=(3, width))
    X = random.normal(size=(rows, width)) + random.choice([0, 0.5, 1.5]) * common
    y = 5 + X[:, :3] @ random.normal(size=3) + random.normal(size=rows)
    X = (X + random.normal(0, 3, width)) * 10 ** random.uniform(-2, 2, width)
    columns = {f"x{j}": own for j, own in enumerate(X.T)}
    return {"y": y, **columns, "fold": labelled("f", uneven(random, 5, rows))}


def _of_any_shape(random, seed):
    """Few rows, which are held; many, which are summed; or fewer than the columns."""
    rows, width = ((40, 10), (150, 6), (2100, 4), (35, 60))[seed % 4]
    return _correlated(random, rows + random.integers(20), width + random.integers(5))


def penalised(seed):
    random = np.random.default_rng(seed)
    data = _of_any_shape(random, seed)
    data["w"] = random.uniform(0.3, 3, len(data["y"]))
    settings = {"mix": (1, 0.5, 0.1)[seed % 3], "weighted": seed % 5 == 1, "kept": seed % 7 == 2}
    return Problem(frame(data), settings)


def of_lasso(data, mix, weighted, kept):
    """At every seventh of the first 50 penalties, where glmnet converges well."""
    options = {"weights": "w" if weighted else None, "keep": ["x0"] if kept else []}
    fit = eq.lasso("y ~ . - w", data, mix=mix, folds="fold", **options)
    path = fit.path
    step = path["penalty"][1] / path["penalty"][0]
    given = eq.lasso("y ~ . - w - fold", data, mix=mix, penalty=0.05, **options)
    shown = slice(0, 50, 7)
    found = {
        "first": [path["penalty"][0]],
        "fitted": given.fitted()["fitted"][:5],
        "nonzero": [np.count_nonzero(given.estimates[1:])],
    }
    # Wide data have one of two paths, and R has the errors of both.
    ratio = round(np.log10(step) * 99)
    for name in ("cv_error", "cv_std_error"):
        found[f"{name} {ratio}"] = path[name].to_numpy()[shown]
    return found


def latent(seed):
    random = np.random.default_rng(seed)
    return Problem(frame(_of_any_shape(random, seed)), {"count": 1 + seed % 3})


def of_pls(data, count):
    fit = eq.pls("y ~ .", data, components=count, folds="fold")
    path = fit.path[1:]
    return {
        "estimates": fit.estimates[:5],
        "cv_error": path["cv_error"],
        "explained": path.select("x_explained", "y_explained"),
        "importance": fit.importance[:4],
    }


def wide(seed):
    random = np.random.default_rng(seed)
    data = _correlated(random, random.integers(30, 70), random.integers(101, 160))
    return Problem(frame(data), {"k": 10 ** random.uniform(-2, 1), "count": 1 + seed % 6})


def of_wide(data, k, count):
    fit = eq.ols("y ~ . - fold", data)
    ridge = eq.ridge(fit, k)
    return {
        "ridge": ridge.estimates[:5],
        "loo_rmse": [ridge.loo_rmse, ridge.effective_df],
        "reml": [eq.ridge(fit, "reml").variance_share],
        "pcr": eq.pcr(fit, components=count).estimates[:5],
        "pcr_error": eq.pcr(fit, components="min", folds="fold").to_dict()["cv_errors"][1:9],
    }


def with_traits(seed):
    random = np.random.default_rng(seed)
    data = _correlated(random, random.integers(25, 200), random.integers(3, 7))
    data["w"] = random.uniform(0.3, 3, len(data["y"]))
    return Problem(frame(data), {"k": (0, 0.05)[seed % 2], "weighted": seed % 3 == 2})


def of_paths(data, k, weighted):
    fit = eq.ols("y ~ . - fold - w", data, weights="w" if weighted else None)
    result = eq.path(fit, k or None)
    return {
        "effects": result.effects.select("direct", "indirect", "correlation"),
        "via": result.indirect["effect"],
        "residual": [result.residual_effect],
    }


METHODS = {
    "lasso": Method(penalised, of_lasso, 8, 1e-5),
    "pls": Method(latent, of_pls, 4),
    "wide": Method(wide, of_wide, 3, looser={"reml": 1e-3}),
    "paths": Method(with_traits, of_paths, 4),
}
