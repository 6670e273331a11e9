"""Absorption, groups, subsets and Dask beside peers: python benchmarks/groups.py [CASE...]"""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import polars_ds
import pyfixest
from fit import agree, simulate
from timing import best_time, report, spell

import esquadro as eq

logging.disable(logging.INFO)
ROWS = 1_000_000
LEAPS = """
d <- read.csv(commandArgs(TRUE)[1])
x <- as.matrix(d[-1])
search <- function() leaps::regsubsets(x, d$y, nvmax = ncol(x), really.big = TRUE)
cat(min(replicate(3, system.time(search())[3])), summary(search())$rsq)
"""


def absorbed():
    (frame, formula), random = simulate(ROWS, 14), np.random.default_rng(0)
    herd = random.integers(0, 4000, ROWS)
    sires = {
        "crossed": random.integers(0, 5000, ROWS),
        "weak": herd * 5 // 4 + random.integers(0, 4, ROWS),
    }
    frame = frame.with_columns(herd=herd, **sires)
    table = frame.to_pandas()
    for factors, target in (("herd", 10), ("herd + crossed", 3), ("herd + weak", 1)):
        text = f"{formula} | {factors}"
        seconds = best_time(lambda text=text: eq.ols(text, frame).coefficients)
        print(f"1,000,000 x 14 | {factors}: {spell(seconds)}")
        try:
            agree(eq.ols(text, frame).estimates, pyfixest.feols(text, table).coef(), 1e-4)
        except ValueError as error:
            print(f"  pyfixest gave no answer: {error}")
            continue
        report(
            "pyfixest",
            best_time(lambda text=text: pyfixest.feols(text, table, "iid")),
            seconds,
            target,
        )


def by_group():
    frame, formula = simulate(ROWS, 5)
    frame = frame.with_columns(g=np.random.default_rng(0).integers(0, 4000, ROWS))
    fit = polars_ds.lin_reg_report(*frame.columns[1:-1], target="y", add_bias=True).alias("fit")
    ours, theirs = eq.ols_by(formula, frame, by="g").coefficients, frame.group_by("g").agg(fit)
    first = theirs.sort("g").explode("fit").unnest("fit").filter(features="x0")
    agree(ours.filter(term="x0")["std_error"], first["std_err"])
    seconds = best_time(lambda: eq.ols_by(formula, frame, by="g"))
    print(f"4,000 fits of 5 predictors: {spell(seconds)}")
    report("polars_ds", best_time(lambda: frame.group_by("g").agg(fit)), seconds, 2)


def subsets():
    random = np.random.default_rng(0)
    for title, slopes in (("noise", np.zeros(30)), ("half real", 0.1 * (np.arange(30) % 2))):
        X = random.normal(size=(1000, 30)) + random.normal(size=(1000, 1))
        frame = pl.DataFrame({"y": X @ slopes + random.normal(size=1000)}).hstack(pl.DataFrame(X))
        seconds = best_time(lambda frame=frame: eq.select(eq.ols("y ~ .", frame)).models)
        print(f"Best subsets of 30 predictors, {title}: {spell(seconds)}")
        if shutil.which("Rscript"):
            with tempfile.TemporaryDirectory() as folder:
                frame.write_csv(path := Path(folder) / "data.csv")
                output = subprocess.check_output(
                    ["Rscript", "-e", "; ".join(LEAPS.split("\n")[1:-1]), path]
                )
            theirs, *r2 = map(float, output.split())
            agree(eq.select(eq.ols("y ~ .", frame)).models["r2"], r2, 1e-5)
            report("R's leaps", theirs, seconds, 2)


def keep_to_one_core(dask_worker):
    """As on a machine of its own. Only Linux can."""
    for thread in Path("/proc/self/task").glob("*"):
        os.sched_setaffinity(int(thread.name), {dask_worker.name})


def cluster():
    import dask
    from distributed import LocalCluster

    frame, formula = simulate(5 * ROWS, 14)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with tempfile.TemporaryDirectory() as folder:
        for index in range(4):
            frame.write_parquet(Path(folder) / f"{index}.parquet")
        files = f"{folder}/*.parquet"
        here = best_time(lambda: eq.ols(formula, files))
        options["env"] = {"POLARS_MAX_THREADS": "1"}
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
        with LocalCluster(n_workers=2, **options) as workers, workers.get_client() as client:
            client.run(keep_to_one_core)
            agree(eq.ols(formula, files, client=client).estimates, eq.ols(formula, files).estimates)
            seconds = best_time(lambda: eq.ols(formula, files, client=client))
            twice = best_time(lambda: eq.ols(f"{formula} + I(x0 + x1)", files, client=client), 0)
            frame.write_csv(text := f"{folder}/one.csv", float_precision=3)
            shared = best_time(lambda: eq.ols(formula, text, client=client))
            with patch("esquadro.sources.delimited.table.TextTable.pieces", lambda *_: []):
                whole = best_time(lambda: eq.ols(formula, text, client=client))
        alone = best_time(lambda: eq.ols(formula, text))
    print(f"Two Dask workers on one CSV, 5,000,000 x 14: {spell(shared)}")
    report("one worker", whole, shared)
    report("one process", alone, shared, at_most=1.5)
    print(f"Two Dask workers, 20,000,000 x 14: {spell(seconds)}; if exact, {spell(twice)}")
    report("one process", here, seconds, at_most=1.5)


if __name__ == "__main__":
    for case in (absorbed, by_group, subsets, cluster):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
