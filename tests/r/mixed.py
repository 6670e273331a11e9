"""Simulated mixed models beside lme4, lmerTest and pbkrtest.

python tests/r/mixed.py 1000    compares so many; it needs R with those packages
python tests/r/mixed.py record  writes R's answers for the first few to mixed.tsv, for the tests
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
RANDOM = (
    "(1|a)",
    "(x|a)",
    "(1|a/b)",
    "(1|a) + (1|c)",
    "(x||a)",
    "(1|a) + (0 + x|c)",
    "(x|a) + (z|c)",
    "(1|a) + (1|c) + (1|a:c)",
    "(x + z|a)",
    "(x|a) + (1|a:b) + (1|c)",
)
FIXED = ("x + f", "x + z + f * h", "x + h + offset(o)")
RECORDED = 30


class Case(NamedTuple):
    data: pl.DataFrame
    formula: str
    ml: bool
    weighted: bool
    unit: float
    """Of our response. R is given 1, since lmerTest's degrees of freedom go wrong with others."""

    def fit(self, **options):
        weights = "w" if self.weighted else None
        data = self.data.with_columns(pl.col("y", "o") * self.unit)
        return eq.mixed(self.formula, data, ml=self.ml, weights=weights, **options)


def simulated(seed):
    """Unbalanced, with gaps; some variances are 0 or huge, and some columns badly scaled."""
    random = np.random.default_rng(seed)
    rows = random.integers(90, 300)
    levels = random.integers(5, 20)
    a = random.choice(levels, rows, p=random.dirichlet(np.full(levels, 3.0)))
    b, f = random.integers(0, 3, (2, rows))
    c = random.integers(0, random.integers(4, 10), rows)
    x, z, noise = random.normal(size=(3, rows))
    w = random.uniform(0.5, 3, rows)
    y = x + (f == 1) + noise
    for group, column in ((a, 1), (a, x), (a, z), (3 * a + b, 1), (c, 1), (c, x), (c, z)):
        size = random.choice([0, 0, 0.3, 1, 30], p=[0.2, 0.2, 0.3, 0.27, 0.03])
        y = y + size * random.normal(size=100)[group] * column
    x = (x + random.choice([0, 0, 5])) * random.choice([1, 1, 1, 30])
    y = np.where(random.random(rows) < 0.04, np.nan, y)
    labels = {"a": a, "b": b, "c": c, "f": f, "h": a % 2}
    data = {name: [f"{name}{level}" for level in own] for name, own in labels.items()}
    frame = pl.DataFrame(data | {"x": x, "z": z, "o": z, "w": w, "y": y}, nan_to_null=True)
    formula = f"y ~ {FIXED[seed % 3]} + {RANDOM[seed % 10]}"
    return Case(frame, formula, seed % 7 == 3, seed % 11 in (4, 8), random.choice([1, 1e-40, 1e5]))


def figures(case):
    fit = case.fit()
    df = fit.n - len(fit.terms) * (not case.ml)
    found = {
        "log_likelihood": [fit.log_likelihood + df * np.log(case.unit)],
        "coefficients": fit.coefficients.select("estimate", "std_error", "df"),
        "variances": fit.variance_components["variance"].sort(),
        "fitted": fit.fitted()["fitted"][:5],
        "effects": [fit.effects["effect"].abs().sum(), fit.effects["conditional_sd"].sum()],
    }
    for kind in (1, 2, 3):
        found[f"anova {kind}"] = eq.anova(fit, type=kind).terms.select("f", "df_denominator")
    if not (case.ml or case.weighted):
        fit = case.fit(df="kenward-roger")
        found["kenward_roger"] = fit.coefficients.select("std_error", "df")
        found["kenward_roger anova"] = eq.anova(fit, type=3).terms.select("f", "df_denominator")
    if case.weighted:  # lmerTest forms these hypotheses without the weights, and lm with them.
        del found["anova 1"], found["anova 2"]
    units = {
        "coefficients": [case.unit, case.unit, 1],
        "variances": case.unit**2,
        "fitted": case.unit,
        "effects": case.unit,
        "kenward_roger": [case.unit, 1],
    }
    return {name: (np.asarray(own) / units.get(name, 1)).T.ravel() for name, own in found.items()}


def disagreements(ours, theirs, tolerance=2e-3):
    """Where R stopped short of our optimum, nothing else can be compared."""
    gain = 2 * (ours["log_likelihood"][0] - theirs["log_likelihood"])
    if gain.min() < -1e-6:
        return ["worse criterion"]
    if gain[0] > 1e-6:
        return ["R stopped short"]
    return [
        name
        for name in theirs.keys() & ours.keys() - {"log_likelihood"}
        if not np.allclose(ours[name], theirs[name], tolerance, 1e-3 if name == "effects" else 1e-6)
    ]


def answers(path):
    found = {}
    for line in path.read_text().splitlines():
        key, values = line.split("\t")
        seed, name = key.split(" ", 1)
        found.setdefault(int(seed), {})[name] = np.array(values.replace("NA", "nan").split(), float)
    return found


def ask_r(count, folder):
    lines = ["name\tformula\tml\tweighted"]
    for seed in range(count):
        data, formula, ml, weighted, _ = simulated(seed)
        data.write_csv(folder / f"{seed}.csv")
        lines.append(
            f"{seed}\t{formula}\t{ml}\t{weighted}".replace("True", "TRUE").replace("False", "FALSE")
        )
    (folder / "models.tsv").write_text("\n".join(lines) + "\n")
    subprocess.run(["Rscript", HERE / "mixed.R", folder], check=True)
    return folder / "answers.tsv"


def compare(path):
    outcomes = Counter()
    for seed, theirs in answers(path).items():
        try:
            found = disagreements(figures(simulated(seed)), theirs)
        except eq.EsquadroError as error:
            found = [str(error)]
        outcomes.update(found or ["agrees"])
        if found and found != ["R stopped short"]:
            print(seed, simulated(seed).formula, found)
    print(dict(outcomes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        if sys.argv[1] == "record":
            shutil.copy(ask_r(RECORDED, Path(name)), HERE / "mixed.tsv")
        else:
            compare(ask_r(int(sys.argv[1]), Path(name)))
