"""Robust errors, checks and influence beside their peers: python benchmarks/checks.py"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyfixest
import statsmodels.api as sm
from fit import agree, simulate
from statsmodels.stats.diagnostic import het_white
from timing import best_time, report, spell

import esquadro as eq


def compare(title, ours, peer, theirs, target):
    agree(ours(), theirs())
    seconds = best_time(ours)
    print(f"{title}: {spell(seconds)}")
    report(peer, best_time(theirs), seconds, target)


def main(rows):
    frame, formula = simulate(rows, 14)
    X, y = sm.add_constant(frame.drop("y").to_numpy()), frame["y"].to_numpy()
    frame = frame.with_columns(g=np.random.default_rng(1).integers(0, 4000, rows))
    table, residuals = frame.to_pandas(), sm.OLS(y, X).fit().resid
    compare(
        f"HC3, {rows:,} x 14",
        lambda: eq.ols(formula, frame, cov="hc3").std_errors,
        "statsmodels",
        lambda: sm.OLS(y, X).fit(cov_type="HC3").bse,
        10,
    )
    compare(
        "4,000 clusters",
        lambda: eq.ols(formula, frame, cov="cluster:g").std_errors,
        "pyfixest",
        lambda: pyfixest.feols(formula, table, vcov={"CRV1": "g"}).se().to_numpy(),
        5,
    )
    compare(
        "The fit and all of check",
        lambda: eq.check(eq.ols(formula, frame)).tests.filter(test="white")["statistic"][0],
        "statsmodels' White test alone",
        lambda: het_white(residuals, X)[0],
        10,
    )
    seconds = best_time(lambda: eq.influence(eq.ols(formula, frame), dfbetas=True).to_polars())
    print(f"The fit and every influence measure: {spell(seconds)}")


def few_clusters(rows):
    frame, formula = simulate(rows, 14)
    frame = frame.with_columns(g=np.random.default_rng(1).integers(0, 50, rows))
    table = frame.to_pandas()

    def jackknife():
        return pyfixest.feols(formula, table, vcov={"CRV3": "g"}).se().to_numpy()

    # pyfixest multiplies the jackknife by the usual factors for clusters.
    ratios = jackknife() / eq.ols(formula, frame, cov="cr3:g").std_errors
    agree(ratios, np.full(15, ratios[0]))
    theirs = best_time(jackknife)
    for cov in ("cr2:g", "cr3:g"):
        seconds = best_time(lambda cov=cov: eq.ols(formula, frame, cov=cov).coefficients)
        print(f"{cov[:3].upper()}, 50 clusters, {rows:,} x 14: {spell(seconds)}")
        report("pyfixest's CRV3", theirs, seconds, 5)


LMROB = """
data <- read.csv(commandArgs(TRUE))
seconds <- replicate(2, system.time(fit <<- robustbase::lmrob(y ~ ., data))[["elapsed"]])
cat(sprintf("%.15g", c(min(seconds), coef(fit))))
"""


def resistant(rows):
    """A tenth of the rows are outliers. It needs R, with robustbase."""
    frame, formula = simulate(rows, 14)
    frame = frame.with_columns(y=frame["y"] + 20 * (np.arange(rows) % 10 == 0))
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder) / "rows.csv")
        printed = subprocess.check_output(["Rscript", "-e", LMROB.replace("\n", "; ")[2:], path])
    theirs, *estimates = map(float, printed.split())
    np.testing.assert_allclose(eq.resistant(formula, frame).estimates, estimates, 1e-5, 1e-6)
    seconds = best_time(lambda: eq.resistant(formula, frame).coefficients)
    print(f"MM regression, {rows:,} x 14: {spell(seconds)}")
    report("R's lmrob", theirs, seconds, 10)


def influence():
    frame, formula = simulate(3000, 14)
    X, y = sm.add_constant(frame.drop("y").to_numpy()), frame["y"].to_numpy()
    compare(
        "Every influence measure, 3,000 x 14",
        lambda: eq.influence(eq.ols(formula, frame), dfbetas=True).to_polars()["dffits"],
        "statsmodels",
        lambda: sm.OLS(y, X).fit().get_influence().summary_frame()["dffits"],
        100,
    )


if __name__ == "__main__":
    main(192_145)
    main(1_921_450)
    few_clusters(192_145)
    few_clusters(1_921_450)
    resistant(192_145)
    influence()
