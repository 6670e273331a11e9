"""Ordinary jobs of awkward shapes, on simulated data: python benchmarks/corners.py [CASE...]"""

import logging
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pyfixest
import statsmodels.api as sm
from fit import agree, simulate
from sklearn.linear_model import LinearRegression
from timing import best_time, report, run_python, spell

import esquadro as eq

logging.disable(logging.INFO)
warnings.simplefilter("ignore")
OUR_SCRIPT = """
import sys, polars as pl, esquadro as eq
print(eq.ols("y ~ .", pl.read_parquet(sys.argv[1])).coefficients)
"""
THEIR_SCRIPT = """
import sys, polars as pl, polars_ds
frame = pl.read_parquet(sys.argv[1])
print(frame.select(polars_ds.lin_reg_report(*frame.columns[1:], target="y", add_bias=True)))
"""


def labour_market(workers=1_000_000, firms=50_000, moving=0.25):
    """Each worker is seen in three successive years, and may move to any other firm."""
    frame, formula = simulate(3 * workers, 3)
    random = np.random.default_rng(0)
    employers = random.integers(0, firms, (workers, 3))
    for year in (1, 2):
        stays = random.random(workers) > moving
        employers[stays, year] = employers[stays, year - 1]
    frame = frame.with_columns(
        worker=np.repeat(np.arange(workers), 3),
        firm=employers.ravel(),
        year=(random.integers(2000, 2018, (workers, 1)) + np.arange(3)).ravel(),
    )
    effects = (
        random.normal(size=workers)[frame["worker"]] + random.normal(size=firms)[frame["firm"]]
    )
    return frame.with_columns(y=pl.col("y") + effects, x0=pl.col("x0") + effects / 2), formula


def workers():
    frame, formula = labour_market()
    texts = frame.with_columns(
        pl.format("{}-{}", pl.lit(n), n).alias(n) for n in ("worker", "firm")
    )
    random = np.random.default_rng(1)
    sizes = {"worker": 1_000_000, "firm": 50_000, "year": 20}
    drawn = {name: random.integers(0, size, frame.height) for name, size in sizes.items()}
    for title, own in (
        ("every level drawn at random", frame.with_columns(**drawn)),
        ("in order", frame),
        ("shuffled", frame.sample(fraction=1, shuffle=True, seed=0)),
        ("text codes", texts),
        ("text codes, shuffled", texts.sample(fraction=1, shuffle=True, seed=0)),
    ):
        table = own.to_pandas()
        for factors in ("worker + firm + year", "worker"):
            text = f"{formula} | {factors}"

            def ours(text=text, own=own):
                return eq.ols(text, own, cov="cluster:worker")

            def theirs(text=text, table=table):
                return pyfixest.feols(text, table, {"CRV1": "worker"})

            agree(ours().estimates, theirs().coef(), 1e-5)
            seconds = best_time(lambda: ours().coefficients)
            print(f"3,000,000 x 3 | {factors}, clustered, {title}: {spell(seconds)}")
            report("pyfixest", best_time(theirs), seconds, 3)


def aliased():
    frame = simulate(20_000, 300)[0].with_columns(x150=pl.col("x3") + pl.col("x70"))
    X, y = sm.add_constant(frame.drop("y").to_numpy()), frame["y"].to_numpy()
    agree(eq.ols("y ~ .", frame).sigma ** 2, sm.OLS(y, X).fit().scale)
    seconds = best_time(lambda: eq.ols("y ~ .", frame).coefficients)
    print(f"20,000 x 300, one column the sum of two others: {spell(seconds)}")
    report("statsmodels", best_time(lambda: sm.OLS(y, X).fit().bse), seconds, 2)


def nested():
    frame = simulate(50_000, 2)[0]
    herd = np.random.default_rng(0).integers(0, 1000, frame.height)
    frame = frame.with_columns(herd=herd.astype(str), region=(herd // 50).astype(str))
    both, alone = "y ~ x0 + x1 + region + herd", "y ~ x0 + x1 + herd"
    agree(eq.ols(both, frame).estimates[1:3], eq.ols(alone, frame).estimates[1:3])
    seconds = best_time(lambda: eq.ols(both, frame).coefficients)
    print(f"1,000 herds within 20 regions: {spell(seconds)}")
    report(
        "the herds alone", best_time(lambda: eq.ols(alone, frame).coefficients), seconds, None, 3
    )


def predict():
    frame, formula = simulate(1_000_000, 8)
    X = frame.drop("y").to_numpy()
    fit, peer = eq.ols(formula, frame), LinearRegression().fit(X, frame["y"].to_numpy())
    agree(fit.predict(frame)["predicted"], peer.predict(X))
    seconds = best_time(lambda: fit.predict(frame))
    print(f"Predicting 1,000,000 x 8: {spell(seconds)}")
    report("scikit-learn", best_time(lambda: peer.predict(X)), seconds, 2)


def script():
    with tempfile.TemporaryDirectory() as folder:
        simulate(192_145, 14)[0].write_parquet(path := Path(folder) / "herd.parquet")
        ours = run_python("-c", OUR_SCRIPT, path, repeats=9)[0]
        theirs = run_python("-c", THEIR_SCRIPT, path, repeats=9)[0]
    print(f"A script that loads 192,145 x 14 and fits once, whole process: {spell(ours)}")
    report("the same with polars_ds", theirs, ours, 0.5)


if __name__ == "__main__":
    for case in (workers, aliased, nested, predict, script):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
