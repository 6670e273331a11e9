"""Means, slopes and several responses: python benchmarks/effects.py [CASE...]

Each time is of the analysis of a model already fitted, but for the responses, which are whole fits.
The cases pairs and slopes need R, with emmeans and marginaleffects.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_time, report, run_python, spell

import esquadro as eq
from esquadro.inference.maxima import of_all_pairs


def by_r(frame, setting, work):
    """The best of three times, and the figures that the work ends with."""
    script = f"""
    suppressMessages({{ data <- read.csv("data.csv", stringsAsFactors = TRUE); {setting} }})
    times <- sapply(1:3, function(i) system.time(found <<- {{ {work} }})[["elapsed"]])
    cat(min(times), found)
    """
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(Path(folder) / "data.csv")
        (Path(folder) / "script.R").write_text(script)
        output = subprocess.check_output(["Rscript", "script.R"], cwd=folder, text=True)
    seconds, *figures = map(float, output.split())
    return seconds, figures


def variety_trial(treatments):
    random = np.random.default_rng(treatments)
    block, treatment = np.indices((4, treatments)).reshape(2, -1)
    y = random.normal(0, 1.5, treatments)[treatment] + block + random.normal(size=len(block))
    frame = pl.DataFrame({"y": y, "b": block, "t": treatment})
    return frame.sample(fraction=0.95, seed=1)


def pairs():
    def timed(treatments):
        fit = eq.ols("y ~ C(b) + C(t)", variety_trial(treatments))

        def work():
            of_all_pairs.cache_clear()
            result = eq.means(fit, "t")
            return result.means, result.comparisons

        seconds = best_time(work)
        print(f"All pairs of {treatments} treatments, unbalanced, with letters: {spell(seconds)}")
        return seconds, work()[1]

    seconds, comparisons = timed(100)
    setting = "library(emmeans); fit <- lm(y ~ factor(b) + factor(t), data)"
    theirs, p_values = by_r(
        variety_trial(100), setting, 'summary(pairs(emmeans(fit, "t")))$p.value'
    )
    np.testing.assert_allclose(comparisons["p_value"], p_values, atol=1e-5)
    report("emmeans, with no letters", theirs, seconds, 5)
    report("100 treatments", seconds, timed(500)[0], at_most=25)


def slopes():
    random = np.random.default_rng(0)
    rows = 1_000_000
    x, z = random.uniform(1, 5, (2, rows))
    g = random.integers(0, 4, rows)
    y = np.log(x) * (1 + g) + x * z + random.normal(size=rows)
    frame = pl.DataFrame({"y": y, "x": x, "z": z, "g": np.array(list("abcd"))[g]})
    formula = "y ~ g * log(x) + I(x^2) + x * z"
    fit = eq.ols(formula, frame)

    def work():
        fit.kept.averages.clear()
        return eq.slopes(fit, "x").slopes

    seconds = best_time(work)
    print(f"The average slope over a million rows: {spell(seconds)}")
    setting = f"library(marginaleffects); fit <- lm({formula}, data)"
    theirs, figures = by_r(
        frame, setting, 'with(avg_slopes(fit, variables = "x"), c(estimate, std.error))'
    )
    np.testing.assert_allclose(work().select("estimate", "std_error").row(0), figures, 1e-2)
    report("marginaleffects, in R", theirs, seconds, 10)


def responses():
    herd = eq.simulate_herd().drop("gc")
    terms = " + ".join(herd.columns[1:])
    names = [f"y{j}" for j in range(10)]
    random = np.random.default_rng(0)
    whole = herd.with_columns(
        (herd["PESNAS"] + random.normal(size=herd.height).round(1)).alias(name) for name in names
    )
    gappy = whole.with_columns(
        whole[name].scatter(random.choice(herd.height, herd.height // 100), None) for name in names
    )
    with tempfile.TemporaryDirectory() as folder:
        whole.write_csv(path := Path(folder) / "herd.csv")
        for title, data in (
            ("in memory", whole),
            ("each with 1% of gaps", gappy),
            ("from a file", path),
        ):
            one = best_time(lambda data=data: eq.ols(f"y0 ~ {terms}", data).coefficients)
            ten = best_time(lambda data=data: eq.ols_each(names, terms, data).table)
            print(f"Ten responses of the herd, {title}: {spell(ten)}")
            report("one response", one, ten, at_most=2)
        command = ["-m", "esquadro", "fit", path, "-x", terms]
        one, *_ = run_python(*command, "-y", "y0")
        ten, *_ = run_python(*command, *(part for name in names for part in ("-y", name)))
        print(f"The same by the command: {spell(ten)}")
        report("one response", one, ten, at_most=2)


if __name__ == "__main__":
    for case in sys.argv[1:] or ("pairs", "slopes", "responses"):
        globals()[case]()
