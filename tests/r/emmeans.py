"""Adjusted means and slopes of simulated, unbalanced designs, beside emmeans.

python tests/r/emmeans.py 600     compares so many; it needs R with emmeans 2, lmerTest and sandwich
python tests/r/emmeans.py record  writes R's answers for the first few to emmeans.tsv, for the tests
"""

import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import esquadro as eq

HERE = Path(__file__).parent
TERMS = (
    "a * b + x",
    "a * b + c + x + I(x^2) + offset(o)",
    "a * (b + x) + log(z)",
    "a + b * c + x:z + x + z",
    "0 + a * b + x + ns(z, 3)",
)
KINDS = ("plain", "weights", "hc3", "cluster", "absorbed", "mixed", "empty cell", "nested")
RECORDED = 40


class Case(NamedTuple):
    data: pl.DataFrame
    terms: str
    kind: str

    def fit(self):
        formula = f"y ~ {self.terms}"
        if self.kind == "mixed":
            return eq.mixed(formula + " + (1|g)", self.data)
        if self.kind == "absorbed":
            return eq.ols(formula.replace("0 + ", "") + " | g + h", self.data)
        options = {
            "weights": {"weights": "w"},
            "hc3": {"cov": "hc3"},
            "cluster": {"cov": "cluster:g"},
        }
        nested = " + h + h:unit" if self.kind == "nested" else ""
        return eq.ols(formula + nested, self.data, **options.get(self.kind, {}))


def simulated(seed):
    random = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    rows = random.integers(200, 320)
    sizes = {"a": random.integers(3, 6), "b": random.integers(2, 4), "c": 2, "g": 24, "h": 3}
    codes = {
        name: random.choice(size, rows, p=random.dirichlet(np.full(size, 12.0)))
        for name, size in sizes.items()
    }
    codes["unit"] = 10 * codes["h"] + random.integers(0, 2 + codes["h"])
    x, o, noise = random.normal(size=(3, rows))
    z, w = random.uniform(0.5, 4, (2, rows))
    effects = sum(random.normal(0, 0.6, 40)[own] for own in codes.values())
    y = 10 + effects + x * (1 + codes["a"] / 4) + np.log(z) + noise / np.sqrt(w)
    y[random.random(rows) < 0.05] = np.nan
    levels = {name: [f"{name}{code:02}" for code in own] for name, own in codes.items()}
    data = pl.DataFrame({"y": y, "x": x + 3, "z": z, "w": w, "o": o, **levels}).fill_nan(None)
    if kind == "empty cell":
        data = data.filter((pl.col("a") != "a01") | (pl.col("b") != "b01"))
    return Case(data, TERMS[seed % len(TERMS)], kind)


def ours(fit):
    """Under the names that emmeans.R gives its figures."""
    alone = eq.means(fit, "a", at={"x": [2, 3.5]})
    sliced = eq.means(fit, "a", within="b")
    at = {name: value for name, value in (("x", 2.5), ("z", 2)) if name in fit.design.types}
    slopes = eq.slopes(fit, "x", within="a", at=at).slopes
    columns = {
        "alone": alone.means["estimate"],
        "alone_error": alone.means["std_error"],
        "mean": sliced.means["estimate"],
        "error": sliced.means["std_error"],
        "df": sliced.means["df"],
        "difference": sliced.comparisons["estimate"],
        "difference_error": sliced.comparisons["std_error"],
        "tukey": sliced.comparisons["p_value"],
        "tukey_low": sliced.comparisons["ci_low"],
        "f": sliced.slices["f"],
        "slope": slopes["estimate"],
        "slope_error": slopes["std_error"],
    }
    for method in ("holm", "bonferroni", "lsd"):
        columns[method] = eq.means(fit, "a", within="b", compare=method).comparisons["p_value"]
    columns["dunnett"] = eq.means(fit, "a", within="b", control="a00").comparisons["p_value"]
    return {name: own.to_numpy() for name, own in columns.items()}


def differences(case, theirs, fit=None):
    """The figures that differ. R's Tukey is good to 1e-6, and its Dunnett is by Monte Carlo."""
    usual = 2e-3 if case.kind == "mixed" else 1e-7
    bounds = {
        "tukey": 1e-6,
        "tukey_low": 1e-4,
        "dunnett": 0.004,
        "slope": 1e-6,
        "slope_error": 1e-6,
    }
    found = []
    for name, own in ours(fit or case.fit()).items():
        bound = max(bounds.get(name, 0), usual)
        if name == "dunnett" and case.kind in ("hc3", "cluster"):
            bound = 0.02  # Hsu's approximation, where the correlations are least like products.
        if name == "dunnett" and case.kind == "empty cell":
            continue  # R's multivariate t takes in the comparisons that do not exist.
        if not np.allclose(own, theirs[name], bound, bound, equal_nan=True):
            found.append(name)
    return found


def parsed(text):
    answers = {}
    for line in text.splitlines():
        seed, name, values = line.split("\t")
        answers.setdefault(int(seed), {})[name] = np.array(
            values.replace("NA", "nan").split(), float
        )
    return answers


def by_r(count):
    with tempfile.TemporaryDirectory() as folder:
        cases = list(map(simulated, range(count)))
        for seed, case in enumerate(cases):
            case.data.write_csv(Path(folder) / f"{seed}.csv")
        table = {"terms": [case.terms for case in cases], "kind": [case.kind for case in cases]}
        pl.DataFrame(table).write_csv(Path(folder) / "cases.csv")
        command = [shutil.which("Rscript"), HERE / "emmeans.R"]
        return subprocess.check_output(command, cwd=folder, text=True)


if __name__ == "__main__":
    if sys.argv[1] == "record":
        (HERE / "emmeans.tsv").write_text(by_r(RECORDED))
        sys.exit()
    tally = Counter()
    for seed, theirs in parsed(by_r(int(sys.argv[1]))).items():
        case = simulated(seed)
        if found := differences(case, theirs):
            print(seed, case.kind, case.terms, found)
        tally["differ" if found else "agree"] += 1
    print(dict(tally))
