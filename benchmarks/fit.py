"""Least squares beside its peers, on simulated data: python benchmarks/fit.py [CASE...]"""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import polars_ds
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_info
from timing import best_time, report, run_python, spell

import esquadro as eq

PEER_SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
fit = smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit()
fit.summary().as_text()
print(fit.params.tolist())
"""


def simulate(rows, width, slopes=None, noise=1.0):
    random = np.random.default_rng(rows + width)
    columns = {f"x{j}": random.normal(size=rows) + j % 5 for j in range(width)}
    slopes = random.normal(size=width) if slopes is None else slopes
    signal = sum(slope * column for slope, column in zip(slopes, columns.values(), strict=True))
    frame = pl.DataFrame({"y": 20 + signal + noise * random.normal(size=rows), **columns})
    return frame, "y ~ " + " + ".join(columns)


def agree(ours, theirs, tolerance=1e-7):
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * 1e-3)


def heading(title, fit, seconds):
    print(f"{title}: {spell(seconds)} ({fit.to_dict()['method']}, {fit.digits} digits)")


def large(rows, width, target, memory_target=None):
    frame, formula = simulate(rows, width)
    X, y, names = frame.drop("y").to_numpy(), frame["y"].to_numpy(), frame.columns[1:]
    with_ones = sm.add_constant(X)

    def by_polars_ds():
        table = polars_ds.lin_reg_report(*names, target="y", add_bias=True)
        return frame.select(table.alias("report")).unnest("report")

    fit, peer, careful = eq.ols(formula, frame), by_polars_ds(), sm.OLS(y, with_ones).fit()
    agree(fit.estimates, np.roll(peer["beta"], 1), 1e-5)
    agree(fit.std_errors, np.roll(peer["std_err"], 1), 1e-5)
    agree(fit.estimates, careful.params)
    agree(fit.std_errors, careful.bse)
    agree(fit.estimates[1:], LinearRegression().fit(X, y).coef_)
    ours = best_time(lambda: eq.ols(formula, frame).coefficients)
    heading(f"{rows:,} x {width:,}", fit, ours)
    report("polars_ds.lin_reg_report", theirs := best_time(by_polars_ds), ours, target)
    with patch("esquadro.moments.kernels.is_worth_compiling", lambda _: False):
        early = best_time(lambda: eq.ols(formula, frame).coefficients)
    report("the same, before our kernels are loaded", theirs, early)
    report("statsmodels OLS", best_time(lambda: sm.OLS(y, with_ones).fit().bse), ours)
    report("scikit-learn (no errors)", best_time(lambda: LinearRegression().fit(X, y)), ours)
    if memory_target:
        columns = [column.to_numpy() for column in frame]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            read = best_time(lambda: list(pool.map(np.max, columns)))
        report("one read of the memory", read, ours, at_most=memory_target)


def ill_conditioned(rows=1_000_000):
    frame, formula = simulate(rows, 14)
    frame = frame.with_columns(x1=pl.col("x0") + 1e-6 * pl.col("x1"))
    X, y = sm.add_constant(frame.drop("y").to_numpy()), frame["y"].to_numpy()
    fit = eq.ols(formula, frame)
    agree(fit.estimates, sm.OLS(y, X).fit().params, 1e-5)
    ours = best_time(lambda: eq.ols(formula, frame).coefficients)
    heading(f"{rows:,} x 14, two columns alike to 1e-6", fit, ours)
    report("statsmodels OLS", best_time(lambda: sm.OLS(y, X).fit().bse), ours, 1)


def small():
    frame, formula = simulate(100, 5)
    pandas_frame, fit = frame.to_pandas(), eq.ols(formula, frame)
    agree(fit.std_errors, smf.ols(formula, pandas_frame).fit().bse)
    ours = best_time(lambda: eq.ols(formula, frame).coefficients)
    heading("100 x 5, by formula", fit, ours)
    theirs = best_time(lambda: smf.ols(formula, pandas_frame).fit().bse)
    report("statsmodels formula interface", theirs, ours, 5)
    arrays(simulate(100, 5, slopes=[1, -1, 1, -1, 1], noise=2)[0])
    arrays(simulate(100, 5, slopes=[1, 0, 0, 2, 3], noise=0.1)[0])


def arrays(frame):
    X, y = np.ascontiguousarray(frame.drop("y").to_numpy()), frame["y"].to_numpy()
    with_ones, fit = sm.add_constant(X), eq.ols_arrays(X, y)
    target = 3 if fit.to_dict()["method"] == "exact" else 1

    def their_table():
        result = sm.OLS(y, with_ones).fit()
        return result.bse, result.pvalues, result.conf_int()

    agree(fit.std_errors, their_table()[0])
    ours = best_time(lambda: eq.ols_arrays(X, y).std_errors)
    heading("100 x 5, arrays, to standard errors", fit, ours)
    report("statsmodels OLS", best_time(lambda: sm.OLS(y, with_ones).fit().bse), ours, None, target)
    ours = best_time(lambda: eq.ols_arrays(X, y).coefficients)
    heading("100 x 5, arrays, to the whole table", fit, ours)
    report("statsmodels OLS, p-values and intervals", best_time(their_table), ours, None, target)


def command():
    frame, formula = simulate(100, 5)
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder) / "small.csv")
        answer = run_python("-m", "esquadro", "fit", path, formula, "--json", repeats=1)[2]
        ours = run_python("-m", "esquadro", "fit", path, formula, repeats=7)[0]
        theirs, _, expected = run_python("-c", PEER_SCRIPT, path, formula, repeats=7)
    agree([row["estimate"] for row in json.loads(answer)["coefficients"]], json.loads(expected))
    print(f"The command on a small CSV, whole process: {spell(ours)}")
    report("pandas + statsmodels script", theirs, ours, 2)


CASES = {
    "short": lambda: large(20_000, 10, target=2),
    "herd": lambda: large(192_145, 14, target=6),
    "tall": lambda: large(5_000_000, 14, target=10, memory_target=3),
    "medium": lambda: large(500_000, 100, target=2),
    "wide": lambda: large(30_000, 1_000, target=3),
    "ill": ill_conditioned,
    "small": small,
    "command": command,
}

if __name__ == "__main__":
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    print(f"Threads: {pl.thread_pool_size()}. BLAS kernels: {', '.join(kernels)}.")
    for case in sys.argv[1:] or CASES:
        CASES[case]()
