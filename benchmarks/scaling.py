"""Each method at ten times the rows, on simulated data: python benchmarks/scaling.py [WORD]

WORD, such as python or command, keeps the cases that have it.
The levels of the factors grow with the rows.
"""

import sys
import tempfile
from contextlib import chdir
from functools import partial

import numpy as np
import polars as pl
from timing import best_time, run_python, spell

import esquadro as eq

ROWS = (170_000, 1_700_000)
FEW_ROWS = 1700
TERMS = "x0 + x1 + x2 + x3 + x4 + x5 + dose"


def simulate(rows):
    random = np.random.default_rng(rows)
    X = random.normal(size=(6, rows)) + random.normal(size=rows)
    unit, time = np.divmod(np.arange(rows), 10)
    breed, dose = random.integers(0, 7, rows), 25.0 * random.integers(0, 6, rows)
    y = X.sum(axis=0) + breed + dose * (1 - dose / 200) / 20 + random.normal(size=rows)
    y += random.normal(size=rows // 10)[unit]
    columns = {f"x{j}": column for j, column in enumerate(X)}
    columns |= {"y": y, "y2": y + X[0], "y3": y - X[1], "dose": dose, "unit": unit, "time": time}
    columns |= {"herd": unit // 6, "pen": unit % 37, "z": X[0] + random.normal(size=rows)}
    return pl.DataFrame(columns).with_columns(breed=pl.Series(list("ABCDEFG")).gather(breed))


def fit(data, terms=TERMS, **options):
    return eq.ols(f"y ~ {terms}", data, **options)


CASES = {
    "fit": fit,
    "factor": lambda d: fit(d, f"{TERMS} + breed"),
    "absorbed": lambda d: fit(d, f"{TERMS} | unit + time", cov="cluster:herd"),
    "absorbed, with a term that is absorbed too": lambda d: fit(d, f"{TERMS} + pen | unit"),
    "cr2": lambda d: fit(d, cov="cr2:pen"),
    "cr3": lambda d: fit(d, cov="cr3:herd"),
    "splines": lambda d: fit(d, "ns(x0, 5) + bs(x1, 6)"),
    "lags": lambda d: fit(d, "lag(x0) + diff(x1)", order="time", panel="unit"),
    "panel ar1": lambda d: fit(d, order="time", panel="unit", ar1=True),
    "panel hac": lambda d: fit(d, order="time", panel="unit", cov="hac:3"),
    "resistant": lambda d: eq.resistant(f"y ~ {TERMS}", d),
    "mixed": lambda d: eq.mixed(f"y ~ {TERMS} + (1|unit)", d).coefficients,
    "mixed, nested": lambda d: eq.mixed(f"y ~ {TERMS} + (1|herd/unit)", d).coefficients,
    "mixed, slopes": lambda d: eq.mixed(f"y ~ {TERMS} + (x0|herd) + (1|pen)", d).coefficients,
    "mixed, predicting": lambda d: eq.mixed(f"y ~ {TERMS} + (1|unit)", d).predict(d, "prediction"),
    "mixed, check": lambda d: eq.check(eq.mixed(f"y ~ {TERMS} + (1|unit)", d)),
    "means": lambda d: eq.means(fit(d, "x0 + breed * C(dose)"), "breed", within="dose"),
    "slopes": lambda d: eq.slopes(
        fit(d, "x0 * x1 + breed * poly(dose, 2)"), "dose", within="breed"
    ),
    "curve": lambda d: eq.curve(fit(d, "x0 + breed * poly(dose, 2)"), "dose", within="breed"),
    "trial": lambda d: eq.trial(d, "y", treatment="breed", dose="dose", block="pen").to_dict(),
    "responses": lambda d: eq.ols_each(["y", "y2", "y3"], TERMS, d),
    "lasso": lambda d: eq.lasso(f"y ~ {TERMS} + breed", d),
    "lasso, predicting": lambda d: eq.lasso(f"y ~ {TERMS}", d).predict(d),
    "pls": lambda d: eq.pls(f"y ~ {TERMS}", d, folds="herd"),
    "remedies": lambda d: eq.remedies(fit(d)),
    "path": lambda d: eq.path(fit(d)),
    "check": lambda d: eq.check(fit(d)),
    "influence": lambda d: eq.influence(fit(d)).to_dict(),
    "augment": lambda d: fit(d).augment(),
    "predict": lambda d: fit(d, f"{TERMS} + breed").predict(d, "prediction"),
    "predict, absorbed": lambda d: fit(d, f"{TERMS} | unit").predict(d),
    "save": lambda d: fit(d, f"{TERMS} | herd").saved(),
    "report": lambda d: eq.report(fit(d, f"{TERMS} + breed")).to_dict(),
}

COMMANDS = {
    "fit": ["fit", f"y ~ {TERMS}"],
    "absorbed": ["fit", f"y ~ {TERMS} | unit + time", "--cov", "cluster:herd"],
    "cr2": ["fit", f"y ~ {TERMS}", "--cov", "cr2:pen"],
    "splines": ["fit", "y ~ ns(x0, 5) + bs(x1, 6)"],
    "lags": ["fit", "y ~ lag(x0) + diff(x1)", "--order", "time", "--panel", "unit"],
    "resistant": ["fit", f"y ~ {TERMS}", "--resistant"],
    "mixed": ["fit", f"y ~ {TERMS} + (1|herd/unit)"],
    "means": ["means", "y ~ x0 + breed * C(dose)", "--of", "breed", "--within", "dose"],
    "slopes": ["slopes", "y ~ x0 + breed * poly(dose, 2)", "--of", "dose"],
    "curve": ["curve", "y ~ x0 + breed * poly(dose, 2)", "--of", "dose", "--within", "breed"],
    "trial": ["trial", "-y", "y", "--treatment", "breed", "--dose", "dose", "--block", "pen"],
    "lasso": ["lasso", f"y ~ {TERMS} + breed"],
    "pls": ["pls", f"y ~ {TERMS}"],
    "remedies": ["collinearity", f"y ~ {TERMS}", "--remedies"],
    "check": ["check", f"y ~ {TERMS}"],
    "report": ["report", f"y ~ {TERMS} + breed", "-o", "report.html"],
}


def show(title, times):
    growth = times[-1] / times[-2]
    verdict = "" if growth <= 11 else "  OVER 11x"
    spelt = "".join(f"{spell(seconds):>10}" for seconds in times)
    print(f"{title:<44}{spelt}{growth:7.1f}x{verdict}", flush=True)


if __name__ == "__main__":
    word, tables = "".join(sys.argv[1:2]), list(map(simulate, ROWS))
    for title, work in CASES.items():
        if word in f"python {title}":
            show(title, [best_time(partial(work, own), 0.3) for own in tables])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        paths = [f"{folder}/{rows}.csv" for rows in (FEW_ROWS, *ROWS)]
        for path, own in zip(paths, [simulate(FEW_ROWS), *tables], strict=True):
            own.write_csv(path, float_precision=3)
        for title, (command, *rest) in COMMANDS.items():
            if word in f"command {title}":
                runs = (
                    run_python("-m", "esquadro", command, one, *rest, repeats=2) for one in paths
                )
                show(f"command {title}", [seconds for seconds, *_ in runs])
