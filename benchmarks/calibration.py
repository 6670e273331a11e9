"""How often check's verdicts and remedies are right, on simulated data.

python benchmarks/calibration.py [RUNS] [PART OF A NAME]
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import esquadro as eq

ROWS = 150
FORMULA = "y ~ x + z"


def autoregression(random, rho, n=ROWS):
    values = random.normal(size=n)
    values[0] /= np.sqrt(1 - rho**2) if rho < 1 else 1
    for t in range(1, n):
        values[t] += rho * values[t - 1]
    return values


def columns(random, n=ROWS, **own):
    """y is 10 + x + z and normal noise, unless `own` changes a part."""
    x, z, noise = random.normal(size=(3, n))
    data = {"x": x, "z": z, "noise": noise, "t": np.arange(n)} | own
    return data | {"y": 10 + data["x"] + data["z"] + data.pop("noise")}


def plus(change):
    """`change` gives what to add to the y of sound data."""

    def simulate(random):
        data = columns(random)
        return data | {"y": data["y"] + change(data)}

    return simulate


def with_noise(noise):
    """`noise` gives the errors, from the generator and x."""

    def simulate(random):
        x = random.normal(size=ROWS)
        return columns(random, x=x, noise=noise(random, x))

    return simulate


def serial(rho):
    return lambda random: columns(
        random, x=autoregression(random, rho), noise=autoregression(random, rho)
    )


def subjects(count):
    def simulate(random):
        subject = np.arange(ROWS) % count
        x, noise = random.normal(size=(2, count))[:, subject] + random.normal(size=(2, ROWS))
        return columns(random, x=x, noise=noise, subject=subject)

    return simulate


def pens(random):
    pen = np.arange(ROWS) // 25
    x, of_pen = random.normal(size=(2, 6))[:, pen]
    return columns(random, x=x, noise=of_pen + random.normal(size=ROWS), pen=pen)


def bad_leverage(random):
    data = columns(random)
    return data | {"x": data["x"] + 7 * (data["t"] % 20 == 3)}


def multiplicative(random):
    data = columns(random)
    return data | {"y": np.exp(0.4 * data["y"])}


def unequal_levels(random):
    level = np.arange(ROWS) % 5
    noise = random.normal(size=ROWS) * np.where(level == 4, 3, 1)
    return columns(random, noise=noise, f=level.astype(str))


def codes(random):
    data = columns(random, f=np.arange(ROWS) % 6 + 1)
    return data | {"y": data["y"] + np.array([0, 2, -1, 1.5, 0, 1])[data["f"] - 1]}


def coefficient(place=1, true=1.0):
    return lambda fit: fit.figures().ci_low[place] <= true <= fit.figures().ci_high[place]


def mean_at(true, **row):
    def covers(fit):
        found = fit.predict({"x": 1.0, "z": 1.0, "t": 0} | row, "confidence").row(0, named=True)
        return found["lower"] <= true <= found["upper"]

    return covers


def along_wave(fit):
    """The share of the curve that its band holds."""
    return np.mean([mean_at(11 + x + np.sin(2 * x), x=x)(fit) for x in np.linspace(-1.5, 1.5, 7)])


class Violation(NamedTuple):
    assumption: str
    simulate: Callable
    covers: Callable = coefficient()
    """Whether a fit's 95% interval holds the truth."""
    formula: str = FORMULA
    order: str | None = "t"


def late(data):
    return data["t"] >= 60


VIOLATIONS = {
    "A square": Violation("linear", plus(lambda d: 0.4 * d["x"] ** 2), mean_at(12.4)),
    "A wave": Violation("linear", plus(lambda d: np.sin(2 * d["x"])), along_wave),
    "An interaction": Violation("linear", plus(lambda d: d["x"] * d["z"] / 2), mean_at(12.5)),
    "Codes as numbers": Violation("linear", codes, mean_at(14, f=2), FORMULA + " + f"),
    "A log scale": Violation("linear", multiplicative, coefficient(true=0.4)),
    "Variance that grows": Violation(
        "constant_variance", with_noise(lambda r, x: r.normal(size=ROWS) * np.exp(x / 2))
    ),
    "Variance in a V": Violation(
        "constant_variance", with_noise(lambda r, x: r.normal(size=ROWS) * np.abs(x))
    ),
    "Variance by level": Violation(
        "constant_variance", unequal_levels, coefficient(-1, 0), FORMULA + " + f"
    ),
    "Autocorrelation of 0.5": Violation("uncorrelated", serial(0.5)),
    "Autocorrelation of 0.8": Violation("uncorrelated", serial(0.8)),
    "Random walks": Violation("uncorrelated", serial(1.0)),
    "30 subjects": Violation("uncorrelated", subjects(30), order=None),
    "10 subjects": Violation("uncorrelated", subjects(10), order=None),
    "6 pens, each of one x": Violation("uncorrelated", pens, order=None),
    "A level that shifts": Violation("constant_parameters", plus(late), mean_at(13, t=100)),
    "A slope that shifts": Violation("constant_parameters", plus(lambda d: late(d) * d["x"])),
    "A drift": Violation("constant_parameters", plus(lambda d: d["t"] / 80), mean_at(12.75, t=60)),
    "Skewed errors": Violation("normal", with_noise(lambda r, _: r.exponential(size=ROWS) - 1)),
    "Heavy tails": Violation("normal", with_noise(lambda r, _: r.standard_t(3, ROWS))),
    "Outliers": Violation("normal", plus(lambda d: 10 * (d["t"] % 50 == 7))),
    "Outliers that hide each other": Violation("normal", bad_leverage),
    "No intercept": Violation(
        "zero_mean", plus(lambda _: -9.5), mean_at(2.5), formula="y ~ 0 + x + z"
    ),
}


def skewed_predictors(random, n):
    return columns(random, n, x=random.lognormal(size=n), z=random.exponential(size=n))


def blocks(random, n):
    data = columns(random, n, x=np.zeros(n), z=np.zeros(n))
    return data | {"f": (data["t"] % 5).astype(str), "block": (data["t"] // 5 % 4).astype(str)}


def spare_columns(random, n):
    return columns(random, n, pen=random.integers(0, 10, n), day=np.arange(n) // 2)


SOUND = {
    "Normal predictors": (columns, FORMULA),
    "Skewed predictors": (skewed_predictors, FORMULA),
    "Treatments in blocks": (blocks, "y ~ f + block"),
    "Spare columns of groups": (spare_columns, FORMULA),
}


def failures(checked):
    return {key for key, finding in checked.findings.items() if finding.verdict == "matters"}


def after_first_remedy(checked, data):
    """The fit that a user would then have."""
    remedy = checked.findings[checked.causes[0]].remedies[0].remedy
    if remedy is None or remedy.analysis != "fit":
        return checked.fit
    keywords = remedy.request.keywords()
    fit = eq.resistant if keywords.pop("resistant", False) else eq.ols
    return fit(remedy.request.formula, data, **keywords)


def false_alarms(name, n, runs):
    """The shares of sound data with some failure, and with rows to check for slips."""
    simulate, formula = SOUND[name]
    random = np.random.default_rng(n)
    found = []
    for _ in range(runs):
        fit = eq.ols(formula, simulate(random, n))
        found.append((bool(failures(eq.check(fit, order="t"))), bool(eq.influence(fit).outliers)))
    return np.mean(found, axis=0)


def outcomes(name, runs):
    """The shares in which it is found, another is blamed, and the first remedy covers."""
    assumption, simulate, covers, formula, order = VIOLATIONS[name]
    random = np.random.default_rng(1)
    found, covered = [], []
    for _ in range(runs):
        checked = eq.check(eq.ols(formula, data := simulate(random)), order=order)
        failed = failures(checked)
        found.append((assumption in failed, bool(failed - {assumption})))
        if failed:
            try:
                covered.append(covers(after_first_remedy(checked, data)))
            except eq.EsquadroError:  # A remedy that is refused gives no interval.
                covered.append(False)
    return *np.mean(found, axis=0), np.mean(covered)


def main(runs=1000, part=""):
    sizes = (20, 40, 150, 1000)
    print("Sound data: some failure / rows to check, at n =", *sizes)
    for name in (name for name in SOUND if part in name):
        shares = (false_alarms(name, n, int(runs)) for n in sizes)
        print(
            f"| {name} |", *(f"{fails:.1%} / {slips:.1%} |" for fails, slips in shares), flush=True
        )
    print(f"At n = {ROWS}: found, another blamed, covered after the first remedy")
    for name in (name for name in VIOLATIONS if part in name):
        print(f"| {name} |", *(f"{share:.0%} |" for share in outcomes(name, int(runs))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
