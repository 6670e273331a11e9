"""Each method at ten times the rows, on simulated data: python benchmarks/scaling.py [WORD]

WORD keeps the cases whose title has it. The levels of the factors grow with the rows.
"""

import sys

import numpy as np
import polars as pl
from timing import best_time, spell

import esquadro as eq

ROWS = (170_000, 1_700_000)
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

if __name__ == "__main__":
    tables = list(map(simulate, ROWS))
    for title, work in CASES.items():
        if "".join(sys.argv[1:2]) in title:
            short, long = (best_time(lambda own=own, work=work: work(own), 0.3) for own in tables)
            verdict = "" if long <= 11 * short else "  OVER 11x"
            line = f"{title:<44}{spell(short):>10}{spell(long):>10}{long / short:7.1f}x{verdict}"
            print(line, flush=True)
