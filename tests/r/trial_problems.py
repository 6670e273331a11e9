"""Simulated field trials and curves of response."""

import itertools

import numpy as np
from problems import Method, Problem, frame, labelled

import esquadro as eq

ROLES = {
    "randomised": {"treatment": "a"},
    "blocks": {"treatment": "a", "block": "r"},
    "factorial": {"treatment": ["a", "b"], "block": "r"},
    "covariance": {"treatment": "a", "block": "r", "covariate": "z"},
    "latin square": {"treatment": "a", "block": ["r", "b"]},
    "split plot": {"treatment": ["a", "b"], "main_plot": "a", "block": "r"},
    "split, no blocks": {"treatment": ["a", "b"], "main_plot": "a", "replicate": "r"},
}


def _crossed(*sizes):
    return np.array(list(itertools.product(*map(range, sizes)))).T


def planted(seed):
    """A third of them have lost two plots."""
    random = np.random.default_rng(seed)
    design = list(ROLES)[seed % len(ROLES)]
    if design == "latin square":
        side = random.integers(4, 8)
        r, b = _crossed(side, side)
        a = random.permutation(side)[(r + b) % side]
    else:
        subplots = random.integers(2, 5) if "b" in ROLES[design]["treatment"] else 1
        r, a, b = _crossed(random.integers(4, 7), random.integers(3, 7), subplots)
    z, noise = random.normal(size=(2, len(a)))
    y = 30 + z + noise + sum(random.normal(size=8)[own] for own in (r, a, b))
    if "split" in design:
        y += random.normal(0, random.choice([0, 1, 3]), (8, 8))[r, a]
    if is_lost := seed % 3 == 2:
        y[random.choice(len(y), 2, replace=False)] = np.nan
    levels = {name: labelled(name, own) for name, own in zip("rab", (r, a, b), strict=True)}
    data = frame({"y": y.round(2), "z": z, **levels})
    return Problem(data[random.permutation(len(y))], {"design": design, "is_lost": is_lost})


def of_trials(data, design, is_lost):
    trial = eq.trial(data, "y", **ROLES[design])["y"]
    found = {name: trial.terms[name] for name in ("df", "f", "df_denominator")}
    if "split" in design and is_lost:
        return {f"mixed {name}": own for name, own in found.items()}
    found |= {"ss": trial.terms["ss"], "cv": [trial.cv_percent]}
    if ROLES[design]["treatment"] == "a":
        (means,) = trial.effects
        found |= {"means": means.means["estimate"], "tukey": means.comparisons["p_value"]}
    return found


def dosed(seed):
    """Uneven doses in blocks, with an optimum that the data may not bound."""
    random = np.random.default_rng(seed)
    doses = np.sort(random.choice(12, random.integers(5, 8), replace=False))
    block, place = _crossed(random.integers(3, 6), len(doses))
    x = doses[place]
    bend = random.choice([-0.3, -0.03, 0.1])
    y = 20 + block + bend * (x - random.uniform(2, 12)) ** 2 + random.normal(size=len(x))
    y[random.choice(len(y), seed % 3, replace=False)] = np.nan
    data = {"y": y, "x": x * random.choice([0.25, 1, 50]), "block": labelled("b", block)}
    return Problem(frame(data), {"is_factor": seed % 2 == 1})


def of_curves(data, is_factor):
    if is_factor:
        result = eq.curve(eq.ols("y ~ block + C(x)", data), "x", degree=2)
    else:
        result = eq.curve(eq.ols("y ~ x + I(x^2) | block", data), "x")
    curve = result.curves
    return {
        "optimum": curve.select("optimum", "at_optimum"),
        "fieller": curve.select("optimum_low", "optimum_high"),
        "lack_of_fit": curve.select("lack_of_fit_df", "lack_of_fit_f", "lack_of_fit_p"),
        "degrees": result.degrees["f"][:2],
    }


METHODS = {
    "trials": Method(
        planted,
        of_trials,
        14,
        looser={"tukey": 1e-5, "mixed f": 2e-3, "mixed df_denominator": 2e-3},
    ),
    "curves": Method(dosed, of_curves, 8),
}
