"""Robust errors, checks and influence beside their peers: python benchmarks/checks.py"""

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
    influence()
