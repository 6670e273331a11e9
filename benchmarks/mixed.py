"""Mixed models beside their peers: python benchmarks/mixed.py [CASE...]

Each is the whole call to the table of coefficients; ours has their degrees of freedom too. The
cases insteval and split_plot need R, with lmerTest.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import files
import gpboost
import mixedlm
import mixedlm_rs
import numpy as np
import polars as pl
from fit import agree, simulate
from timing import best_time, report, run_python, spell

import esquadro as eq

warnings.simplefilter("ignore")


def with_groups(rows, width, **codes):
    frame, fixed = simulate(rows, width)
    random = np.random.default_rng(2)
    effects = sum(random.normal(size=own.max() + 1)[own] / 2 for own in codes.values())
    return frame.with_columns(y=frame["y"] + effects, **codes), fixed


def ours(title, formula, frame):
    seconds = best_time(lambda: eq.mixed(formula, frame).coefficients)
    print(f"{title}: {spell(seconds)}")
    return seconds, eq.mixed(formula, frame)


def beside_rs(seconds, fit, fixed, frame, group, slopes, target):
    table = frame.to_pandas()

    def theirs():
        return mixedlm_rs.mixedlm(fixed, table, groups=table[group], re_formula=slopes).fit()

    agree(fit.std_errors, theirs().bse_fe, 1e-3)
    report("mixedlm-rs", best_time(lambda: theirs().bse_fe), seconds, target)


def beside_crossed(seconds, fit, frame, groups):
    table = frame.to_pandas()
    X = np.column_stack([np.ones(frame.height), *(frame[term] for term in fit.terms[1:])])

    def by_mixedlm():
        return np.sqrt(mixedlm.lmer(fit.formula, table).vcov().diagonal())

    def by_gpboost():
        model = gpboost.GPModel(group_data=table[groups], likelihood="gaussian")
        model.fit(table["y"], X)
        return np.asarray(model.get_coef(std_err=True))[1]

    for name, theirs in (("GPBoost, by ML", by_gpboost), ("mixedlm", by_mixedlm)):
        agree(fit.std_errors, theirs(), 0.03)
        report(name, best_time(theirs), seconds, 2)


def herd():
    gc = np.random.default_rng(1).integers(0, 4000, 192_145)
    frame, fixed = with_groups(192_145, 14, gc=gc)
    beside_rs(
        *ours("192,145 x 14, (1|gc)", fixed + " + (1|gc)", frame), fixed, frame, "gc", None, 5
    )
    frame = frame.with_columns(
        y=frame["y"] + frame["x0"] * np.random.default_rng(3).normal(size=4000)[gc] / 3
    )
    beside_rs(*ours("With (x0|gc)", fixed + " + (x0|gc)", frame), fixed, frame, "gc", "~x0", 5)


def sires():
    gc, sire = np.random.default_rng(1).integers(0, [[4000], [1000]], (2, 192_145))
    frame, fixed = with_groups(192_145, 14, gc=gc, sire=sire)
    timed = ours("With 1,000 crossed sires", fixed + " + (1|gc) + (1|sire)", frame)
    beside_crossed(*timed, frame, ["gc", "sire"])


def from_r(code):
    return subprocess.check_output(
        ["Rscript", "-e", f"suppressMessages(library(lmerTest)); {code}"]
    )


def insteval():
    frame = pl.read_csv(from_r("write.csv(InstEval, row.names = FALSE)")).cast(pl.Int64)
    timed = ours("InstEval", "y ~ service + (1|s) + (1|d)", frame)
    beside_crossed(*timed, frame, ["s", "d"])


def million():
    in_order = np.arange(3_000_000) // 3
    shuffled = np.random.default_rng(9).permutation(in_order)
    for title, g in (("A million levels", in_order), ("The same, shuffled", shuffled)):
        frame, fixed = with_groups(3_000_000, 5, g=g)
        beside_rs(*ours(title, fixed + " + (1|g)", frame), fixed, frame, "g", None, 2)


def nested():
    inner = np.random.default_rng(1).integers(0, 100_000, 500_000)
    frame, fixed = with_groups(500_000, 5, outer=inner // 20, inner=inner)
    timed = ours("100,000 nested in 5,000", fixed + " + (1|outer) + (1|inner)", frame)
    beside_crossed(*timed, frame, ["outer", "inner"])


def split_plot():
    formula = "Y ~ N * V + (1|B/V)"
    frame = pl.read_csv(from_r("write.csv(MASS::oats, row.names = FALSE)"))
    seconds, fit = ours("Yates's oats", formula, frame)
    table = f"coef(summary(lmer({formula}, MASS::oats)))"
    code = f"t <- replicate(20, system.time({table})[[3]]); cat(min(t), {table}[, 3])"
    theirs, *dfs = map(float, from_r(code).split())
    agree(fit.coefficients["df"], dfs, 1e-3)
    report("lmerTest", theirs, seconds, 2)


def file():
    gc = np.random.default_rng(1).integers(0, 4000, files.ROWS)
    frame = files.simulate().with_columns(y=(pl.col("y") + 5 * np.sin(gc)).round(2), gc=gc)
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder) / "rows.csv")
        plain, _, _ = run_python("-m", "esquadro", "fit", path, files.FORMULA)
        seconds, peak, _ = run_python("-m", "esquadro", "fit", path, files.FORMULA + " + (1|gc)")
    print(f"5,000,000 rows from a file: {spell(seconds)}, {peak} MB")
    report("the plain fit", plain, seconds, at_most=1.3)


if __name__ == "__main__":
    cases = (herd, sires, insteval, million, nested, split_plot, file)
    for case in cases:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
