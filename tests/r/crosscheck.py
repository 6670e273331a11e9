"""Compare esquadro with R on simulated models: python tests/r/crosscheck.py [COUNT]

Needs Rscript with lmtest, sandwich, car and strucchange. A model's number is its seed.
"""

import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import esquadro as eq

HERE = Path(__file__).resolve().parent
UNTESTED = ("Too few rows repeat", "Repeats within a cluster")
TOLERANCE = 1e-7
COVARIANCES = ["classical"] * 4 + ["hc0", "hc1", "hc2", "hc3", "hac:3", "cluster:c1"]
COVARIANCES += ["cluster:c1,c2", "cluster:A"]
RESPONSES = ["y"] * 4 + ["log(y)", "sqrt(y)"]
NUMERIC = ["x", "x + z", "log(x) + z", "x + I(x^2)", "poly(x, 3)", "x * z", "sqrt(x) + exp(z)"]
NUMERIC += ["k", "z + offset(x)", "scale(x) + k"]
CROSSED = ["f", "f + g", "f * g", "f * u", "g * u + f", "C(k) + g"]
# Spelt out, since R miscodes (f + g + u)^2 when told to keep the order.
CROSSED += ["f + g + u + f:g + f:u + g:u", "f + g + u + f:g + f:u + g:u + f:g:u"]
NESTED = ["f / g", "f / u", "f:u"]
ABSORBED = ["A", "A + B", "A + B + D", "B + A", "A + D"]
HARD = ["year + I(year^2)", "year + z", "year * z", "poly(x, 7)"]


class Model(NamedTuple):
    id: int
    formula: str
    absorbed: str
    cov: str
    weighted: int
    repeated: int
    aliased: int
    crossed: int
    hard: int
    break_at: int


def simulate(seed):
    """A model, its rows, and rows to predict."""
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    def chance(probability):
        return int(rng.random() < probability)

    def factor(prefix, shares):
        codes = rng.choice(len(shares), n, p=np.divide(shares, sum(shares)))
        return codes, [f"{prefix}{code:02}" for code in codes]

    n = 520 if chance(0.02) else int(rng.integers(45, 120))
    data = {"row": np.arange(1, n + 1), "t": np.arange(1, n + 1), "k": rng.integers(1, 5, n)}
    # Sixty-fourths are read exactly by both programs, and keep an alias exact.
    data["x"] = rng.integers(64, 576, n) / 64
    data["z"], data["u"] = np.round(rng.normal(size=(2, n)) * 64) / 64
    data["twin"], data["year"] = data["x"] - 2 * data["z"], 2000 + data["x"]
    signal = 40 + data["x"] + data["z"] + 0.1 * data["x"] ** 2 * chance(0.3)
    rare = pick([1, 1, 0.12])
    shares = {"f": [1, 1, 1, rare], "g": [2, 1], "A": [4] * 6 + [0.5] * 6, "B": [1] * 4}
    for name, own in (shares | {"D": [1] * 3, "c1": [1] * 30, "c2": [1] * 14}).items():
        codes, data[name] = factor(name.lower(), own)
        signal = signal + rng.normal(size=len(own))[codes] / 2
    if chance(0.2):
        data["B"] = [f"b{int(level[1:]) % 3}" for level in data["A"]]
    data["level"] = np.array([int(level[1:]) ** 2 / 4 for level in data["A"]])
    noise = rng.standard_t(8, n) * (1 + chance(0.5) * data["x"] / 6)
    data["y"] = np.round(np.abs(signal + noise) * 1024) / 1024

    hard = chance(0.04)
    weighted, repeated = (0, 0) if hard else (chance(0.35), chance(0.2))
    data["w"] = rng.integers(0, 13, n) / 4 if weighted else np.ones(n)
    data["m"] = rng.choice(4, n, p=[0.05, 0.65, 0.2, 0.1]) if repeated else np.ones(n, int)
    absorbed = pick(ABSORBED) if not hard and chance(0.3) else ""
    aliased, crossed = int(not hard and chance(0.15)), chance(0.85)
    parts = [pick(NUMERIC)] * chance(0.85) + [pick(CROSSED if crossed else NESTED)] * chance(0.7)
    if aliased:
        parts = ["x + z", "level" if absorbed and chance(0.5) else "twin", pick(["u", "f", "g"])]
    if "C(k)" in "".join(parts) and re.search(r"\bk\b", parts[0]) and len(parts) > 1:
        parts = parts[1:]
    right = pick(HARD) if hard else " + ".join(parts) or ("x" if absorbed else "1")
    if parts and not (absorbed or hard) and chance(0.12):
        right = "0 + " + right
    formula = f"{pick(RESPONSES)} ~ {right}"
    cov = "classical" if hard else pick(COVARIANCES)

    frame = pl.DataFrame(data)
    if not hard and chance(0.4):
        gaps = {name: pl.Series(rng.random(n) < 0.03) for name in ("y", "z", "f", "B")}
        frame = frame.with_columns(
            pl.when(~gap).then(name).alias(name) for name, gap in gaps.items()
        )
    new = frame.drop_nulls().filter(pl.col("w") * pl.col("m") > 0).head(4)
    new = new.with_columns(pl.col("x", "u") + 0.5, pl.col("g", "B").reverse())
    new = new.with_columns(pl.col("twin") + pl.Series([0.5, 0.5, 0.5, 1]))
    flags = (weighted, repeated, aliased, crossed, hard)
    return Model(seed, formula, absorbed, cov, *flags, n // 2), frame, new


def ask_r(cases):
    answers = defaultdict(dict)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models = pl.DataFrame([model._asdict() for model, _, _ in cases])
        models.write_csv(folder / "models.tsv", separator="\t", quote_style="never")
        for model, frame, new in cases:
            both = pl.concat([frame.with_columns(new=0), new.with_columns(new=1)])
            both.write_csv(folder / f"{model.id}.csv")
        subprocess.run(["Rscript", HERE / "crosscheck.R", folder], check=True)
        for line in (folder / "answers.tsv").read_text().splitlines():
            seed, key, text = line.split("\t")
            values = text.split(";") if text else []
            if key not in ("names", "error"):
                values = np.array([value.replace("NA", "nan") for value in values], float)
            answers[int(seed)][key] = values
    return answers


def plain_name(name):
    """What R's name for a coefficient shares with ours."""
    name = re.sub(r"poly\(x, \d\)", "poly", name)
    return frozenset(re.sub(r"[][() ]", "", name).split(":"))


class Comparison:
    def __init__(self, model, answers, tally):
        self.model, self.answers, self.tally, self.faults = model, answers, tally, []
        self.withheld = set()
        """The keys that may lack figures, since our output says why."""

    def same(self, key, ours, scale=0.0, where=True, tolerance=TOLERANCE):
        """Relative to R's figure, or to `scale` where that is larger."""
        if key not in self.answers:
            return
        ours, theirs = np.ravel(np.asarray(ours, float)), self.answers[key]
        if ours.shape != theirs.shape:
            self.faults.append(f"{key}: {ours.size} figures against R's {theirs.size}")
            return
        with np.errstate(invalid="ignore"):
            close = np.abs(ours - theirs) <= tolerance * np.fmax(np.abs(theirs), np.ravel(scale))
        wanted = np.broadcast_to(np.ravel(where), ours.shape)
        if key in self.withheld:
            self.tally["withheld, with a reason"] += int((wanted & np.isnan(ours)).sum())
            wanted = wanted & ~np.isnan(ours)
        wrong = wanted & ~(close | (np.isnan(ours) & np.isnan(theirs)))
        self.tally["figures"] += int(wanted.sum())
        if wrong.any():
            at = wrong.argmax()
            self.faults.append(f"{key}[{at}]: {ours[at]:.12g} against R's {theirs[at]:.12g}")

    def run(self, frame, new):
        model = self.model
        if "error" in self.answers:
            self.faults.append(f"R failed: {self.answers['error']}")
            return
        fit = eq.ols(
            model.formula + (f" | {model.absorbed}" if model.absorbed else ""),
            frame,
            weights="w" if model.weighted else None,
            freq="m" if model.repeated else None,
            cov=model.cov,
        )
        places = {plain_name(t): j for j, t in enumerate(fit.terms) if ~np.isnan(fit.estimates[j])}
        names = [plain_name(name) for name in self.answers["names"]]
        if set(names) != set(places):
            self.faults.append(f"terms: {fit.terms} against R's {self.answers['names']}")
            return
        order = [places[name] for name in names]
        if "No test for" in str(fit):
            self.withheld |= {
                "covariance",
                "p_values",
                "intervals",
                "f",
                "confidence",
                "prediction",
            }
        self.same("counts", [fit.n, fit.rank, fit.df_residual, fit.df_tests], tolerance=0)
        if model.hard:
            self.referee(fit, order)
            return
        self.coefficients(fit, order)
        self.influence(fit, order)
        self.predictions(fit, new)
        self.anova(fit)
        self.checks(fit)

    def referee(self, fit, order):
        """R loses digits on these designs, so rational arithmetic says who is right."""
        from oracle import exact_fit

        y = self.answers["response"]
        exact = exact_fit(self.answers["design"].reshape(-1, len(y)), y, intercept=False)
        truth = {
            "estimates": np.array(exact.estimates, float),
            "covariance": np.array(
                np.multiply(exact.inverse, exact.rss / Fraction(exact.df)), float
            ),
        }
        errors = np.array(exact.std_errors, float)
        scales = {"estimates": errors, "covariance": np.outer(errors, errors)}
        ours = {"estimates": fit.estimates[order], "covariance": fit.covariance[order][:, order]}
        for key, value in truth.items():
            theirs, self.answers[key] = self.answers[key], value.ravel()
            scale = np.fmax(np.abs(value), scales[key]).ravel()
            self.tally["R's figures that miss 10 digits"] += int(
                (np.abs(theirs - value.ravel()) > 1e-10 * scale).sum()
            )
            self.same(key, ours[key], scale, tolerance=1e-10)

    def coefficients(self, fit, order):
        scale, table = self.answers["classical"], np.array(fit.figures())[:, order]
        variances = self.answers["covariance"][:: len(order) + 1]
        # A robust variance may be negative, or only rounding: then R's t means nothing.
        real = variances > 1e-8 * scale**2
        self.same("estimates", table[0], scale)
        self.same("covariance", fit.covariance[order][:, order], np.outer(scale, scale))
        self.same("p_values", table[3], 1e-290, real, 1e-5)
        self.same("intervals", table[4:], np.tile(scale, 2), np.tile(real, 2))
        self.same("likelihood", [fit.log_likelihood, fit.aic, fit.bic, fit.sigma, fit.rss])
        self.same("r2", [fit.r2, fit.adj_r2], 1e-3)
        self.same("f", [fit.f, fit.f_p_value], 1e-290, tolerance=1e-5)

    def influence(self, fit, order):
        table = eq.influence(fit, dfbetas=True).to_polars()
        table = table.filter(pl.col("row").is_in(self.answers["rows"].astype(int).tolist()))
        self.same("rows", table["row"], tolerance=0)
        for name in table.columns[1:9]:
            self.same(f"influence.{name}", table[name], 1e-3)
        ranks = np.argsort(np.argsort(order))
        self.same("dfbetas", table[:, 9:].to_numpy().T[ranks] if order else [], 1e-3)

    def predictions(self, fit, new):
        estimable = self.answers["estimable"] > 0
        scale = fit.sigma**2 / fit.n
        real = estimable & (self.answers["predicted_variance"] > 1e-8 * scale)
        has_intervals = not self.model.absorbed or self.model.cov == "classical"
        for interval in ("confidence", "prediction") * has_intervals:
            table = fit.predict(new, interval=interval)
            self.same(interval, [table["lower"], table["upper"]], fit.sigma, np.tile(real, 2))
        table = fit.predict(new)
        self.same("predicted", table["predicted"], fit.sigma, estimable)
        self.same("estimable", table.get_column("estimable", default=np.ones(new.height)))

    def anova(self, fit):
        for kind in (1, 2, 3):
            if f"anova{kind}.df" in self.answers:
                table = eq.anova(fit, type=kind).terms
                self.same(f"anova{kind}.df", table["df"], tolerance=0)
                self.same(f"anova{kind}.ss", table["ss"], 1e-4 * fit.rss)
                figures = [table["f"], table["p_value"]]
                self.same(f"anova{kind}.test", figures, 1e-6, tolerance=1e-5)

    def checks(self, fit):
        found = eq.check(fit, order="t", break_at=self.model.break_at)
        for test in found.to_dict()["tests"]:
            key = test["test"]
            if key == "lack_of_fit" and any(word in str(test["reason"]) for word in UNTESTED):
                self.withheld.add(key)
            if key == "white":
                key += "." + found.findings["constant_variance"].sizes["white_form"]
            figures = [test["statistic"], test["p_value"]][: len(self.answers.get(key, ()))]
            # R approximates the tails of these two.
            floor = {"durbin_watson": 1.0, "cusum": 1.0}.get(key, 1e-6)
            self.same(key, figures, floor, tolerance=1e-5)


def main(count):
    sys.path.insert(0, str(HERE.parent / "helpers"))
    warnings.simplefilter("error", RuntimeWarning)
    cases = [simulate(seed) for seed in range(count)]
    answers, tally = ask_r(cases), Counter()
    for model, frame, new in cases:
        comparison = Comparison(model, answers[model.id], tally)
        try:
            comparison.run(frame, new)
        except Exception as problem:
            comparison.faults.append(repr(problem))
        tally.update(models=1, disagreements=len(comparison.faults))
        if comparison.faults:
            print(model, *comparison.faults, sep="\n    ")
    for name, total in tally.items():
        print(f"{name}: {total:,}")
    return int(tally["disagreements"] > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 3000))
