"""Fits in a forked child. Each parent is a new process, whose history is known."""

import sys

import pytest
from processes import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are guarded on Linux")

SCRIPT = """
import os, signal, sys
import numpy as np, polars as pl, esquadro as eq

rows = np.arange(60)
data = {"x": np.sin(rows), "y": np.cos(rows**2), "k": rows % 5, "g": ["a", "b"] * 30}
typed = data | {"day": rows.astype("datetime64[D]"), "count": [None, *(rows[1:] % 7).tolist()]}
X = np.sin(np.arange(300_000))
JOBS = {
    "arrays": lambda: eq.ols_arrays(data["x"], data["y"]),
    "numbers": lambda: eq.ols("y ~ x", pl.DataFrame(data), cov="hc3"),
    "gaps": lambda: eq.ols("y ~ day + count", typed, where="x > 0"),
    "long": lambda: eq.ols_arrays(X, X**2),
    "file": lambda: eq.ols("y ~ x", sys.argv[1]),
    "query": lambda: eq.ols("y ~ x", pl.LazyFrame(data)),
    "factor": lambda: eq.ols("y ~ x + g", data),
    "absorbed": lambda: eq.ols("y ~ x | k", data),
    "pairs": lambda: eq.ols("y ~ x | k:count", typed),
    "curve": lambda: eq.curve(eq.ols("y ~ x", data), "x"),
    "residuals": lambda: eq.ols_arrays(X, X**2).residuals(),
    "parquet": lambda: eq.ols("y ~ x", data).export(sys.argv[1] + ".parquet"),
    "own": lambda: pl.LazyFrame(data).collect_batches(lazy=True),  # The user's call is not ours.
    "check": lambda: eq.check(eq.ols("y ~ x", data)),
}
JOBS[sys.argv[2]]()
for name, job in JOBS.items():
    if not os.fork():
        signal.alarm(30)  # Ends a child that hangs.
        try:
            str(job())
            print(name, "done", flush=True)
        except eq.EsquadroError as error:
            print(name, "spawn" if 'get_context("spawn")' in str(error) else error, flush=True)
        os._exit(0)
    os.wait()
JOBS["file"]()
"""
WITHOUT_THREADS = ("arrays", "numbers", "gaps", "long", "absorbed", "own")
WITH_THREADS = (
    "file",
    "query",
    "pairs",
    "factor",
    "curve",
    "residuals",
    "parquet",
    "check",
)


@pytest.mark.parametrize(
    ("parent", "outcome"), [("arrays", "done"), ("file", "spawn"), ("long", "spawn")]
)
def test_a_child_works_or_is_told_to_spawn(write, parent, outcome):
    done = run("-c", SCRIPT, write("x,y\n1,2\n2,3\n4,4\n"), parent, text=True)
    assert done.returncode == 0, done.stderr
    outcomes = dict(line.split(" ", 1) for line in done.stdout.splitlines())
    assert outcomes == dict.fromkeys(WITHOUT_THREADS, "done") | dict.fromkeys(WITH_THREADS, outcome)
