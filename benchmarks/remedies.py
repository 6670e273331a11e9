"""Wide ridge, the lasso, PLS and the table of remedies: python benchmarks/remedies.py [CASE...]

Each time is of the whole call, on simulated data. It needs scikit-learn, ikpls, and R with glmnet.
adelie needs an older NumPy, so ADELIE_PYTHON may name the Python of an environment that has it.
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_time, report, run_python, spell

import esquadro as eq
from esquadro.sklearn import LassoRegressor, PLSRegressor

_GLMNET = """
suppressMessages(library(glmnet))
d <- matrix(readBin("data.bin", "double", {cells}), {rows}); x <- d[, -1]; y <- d[, 1]
cat(system.time(cv.glmnet(x, y, lambda = scan("penalties.txt", quiet = TRUE)))[["elapsed"]])
"""
_ADELIE = """
import time, adelie, numpy as np
d = np.fromfile("data.bin").reshape(-1, {rows}).T
x = np.asfortranarray((d[:, 1:] - d[:, 1:].mean(0)) / d[:, 1:].std(0))
start = time.perf_counter()
adelie.cv_grpnet(x, adelie.glm.gaussian(d[:, 0].copy()), n_folds=10, min_ratio={ratio},
                 n_threads=1, progress_bar=False)
print(time.perf_counter() - start)
"""


def simulated(rows, columns):
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, columns)) + 0.7 * random.normal(size=(rows, 1))
    return X, X[:, :10] @ random.normal(size=10) + 2 * random.normal(size=rows)


def ridge():
    from sklearn.linear_model import RidgeCV

    ks = np.geomspace(1e-2, 1e3, 100)
    for shape in ((200, 3000), (1000, 20_000)):
        X, y = simulated(*shape)
        X = (X - X.mean(axis=0)) / X.std(axis=0)

        def ours(X=X, y=y):
            model = eq.ridge(eq.ols_arrays(X, y), "press", trace=ks)
            return model.trace.summary, model.estimates

        seconds = best_time(ours)
        tracemalloc.start()
        summary, _ = ours()
        share = tracemalloc.get_traced_memory()[1] / X.nbytes
        tracemalloc.stop()
        print(f"Ridge, {shape}: {spell(seconds)}, with {share:.2f} times the data's memory more")
        peer = RidgeCV(len(y) * ks)
        report("RidgeCV", best_time(partial(peer.fit, X, y)), seconds, 2)
        np.testing.assert_allclose(summary["press"].min(), -len(y) * peer.best_score_, 1e-7)


def elsewhere(program, script, X, y, penalties):
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([y, X.T]).tofile(Path(folder) / "data.bin")
        np.savetxt(Path(folder) / "penalties.txt", penalties)
        sizes = {"rows": len(y), "cells": X.size + len(y), "ratio": penalties[-1] / penalties[0]}
        (Path(folder) / "script").write_text(script.format(**sizes))
        return float(subprocess.check_output([program, "script"], cwd=folder).split()[-1])


def lasso():
    from sklearn.linear_model import LassoCV

    for shape, target in (((192_145, 14), 20), ((200_000, 100), 20), ((500, 10_000), 2)):
        X, y = simulated(*shape)
        model = LassoRegressor()
        seconds = best_time(partial(model.fit, X, y))
        penalties = model.result_.path["penalty"].to_numpy()
        print(f"Lasso, {shape}: {spell(seconds)}")
        if shape[0] > shape[1]:  # On wide data it takes ten times as long as the others.
            frame = pl.DataFrame(X).with_columns(y=y)
            seconds = max(seconds, by_formula := best_time(partial(eq.lasso, "y ~ .", frame)))
            print(f"  From a data frame: {spell(by_formula)}")
            peer = LassoCV(alphas=penalties, cv=10, n_jobs=-1)
            report("LassoCV", best_time(partial(peer.fit, X / X.std(axis=0), y)), seconds, target)
        report("glmnet", elsewhere("Rscript", _GLMNET, X, y, penalties), seconds, target)
        if python := os.environ.get("ADELIE_PYTHON"):
            report("adelie", elsewhere(python, _ADELIE, X, y, penalties), seconds, target)


def pls():
    from ikpls.fast_cross_validation.numpy_ikpls import PLS

    X, y = simulated(200_000, 100)
    seconds = best_time(lambda: PLSRegressor().fit(X, y))
    print(f"PLS, 20 components, 10 folds, {X.shape}: {spell(seconds)}")

    def errors(observed, predicted):
        return np.square(predicted - observed).mean(axis=(1, 2))

    def theirs():
        folds = np.arange(len(y)) % 10
        return PLS(algorithm=2).cross_validate(X, y, 20, folds, errors, n_jobs=1, verbose=0)

    with redirect_stdout(None):
        peer = best_time(theirs)
    report("ikpls", peer, seconds, 3)


def table():
    herd, formula = eq.simulate_herd(), "PESNAS ~ . - gc"
    fit = eq.ols(formula, herd)
    seconds = best_time(lambda: eq.remedies(fit).methods)
    print(f"The table of remedies for the herd: {spell(seconds)}")
    report(
        "One plain fit", best_time(lambda: eq.ols(formula, herd).coefficients), seconds, at_most=20
    )
    with tempfile.TemporaryDirectory() as folder:
        herd.write_csv(path := Path(folder) / "herd.csv")
        seconds = best_time(lambda: eq.remedies(eq.ols(formula, path)).methods)
        print(f"From a file, with the fit: {spell(seconds)}")
        report("One plain fit", best_time(lambda: eq.ols(formula, path)), seconds, at_most=20)


def markers():
    random = np.random.default_rng(0)
    for columns in (20_000, 200_000):
        X = random.binomial(2, 0.3, (200, columns))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "markers.csv"
            header = ",".join(["y", *(f"m{j}" for j in range(columns))])
            table = np.column_stack([X[:, :50].sum(axis=1), X])
            np.savetxt(path, table, "%d", ",", header=header, comments="")
            seconds, peak, _ = run_python("-m", "esquadro", "ridge", path, "-y", "y", repeats=1)
        print(f"The command ridge on a CSV of {X.shape}: {spell(seconds)}, {peak} MB")


if __name__ == "__main__":
    for case in sys.argv[1:] or ["ridge", "lasso", "pls", "table", "markers"]:
        globals()[case]()
