"""Simulated problems of covariances, estimators and the functions of formulas."""

import numpy as np
import polars as pl
from problems import Method, Problem, frame, labelled, uneven, with_gaps

import esquadro as eq

SPLINES = ("ns(x, 2) + z", "ns(x, 5) + f", "bs(x, 3) + z", "bs(x, 6) + f", "ns(x, 3) * f")
LAGS = (
    "y ~ lag(x) + z",
    "y ~ lag(y) + x + lag(x, 2)",
    "diff(y) ~ diff(x) + lag(z)",
    "y ~ lag(diff(x)) + diff(z, 2)",
    "y ~ x + lag(log(w))",
)


def clustered(seed):
    """From 6 clusters to 30, with a treatment of whole clusters."""
    random = np.random.default_rng(seed)
    count = random.integers(6, 31)
    rows = count * random.integers(6, 14)
    g = uneven(random, count, rows)
    h = uneven(random, 4, rows)
    x, z, noise = random.normal(size=(3, rows))
    x = x + random.normal(size=count)[g]
    y = x + h + random.normal(size=count)[g] * (1 + z) + noise * np.exp(z / 2)
    data = {
        "y": with_gaps(random, y, 0.02),
        "x": x * random.choice([1e-3, 1, 1e3]),
        "z": z,
        "treated": g % 2,
        "g": labelled("g", g),
        "h": labelled("h", h),
        "w": random.uniform(0.3, 3, rows),
    }
    settings = {"absorbed": ("", "h", "g", "g + h")[seed % 4], "weighted": seed % 3 == 2}
    return Problem(frame(data), settings)


def of_clusters(data, absorbed, weighted):
    formula = "y ~ x + z" + ("" if "g" in absorbed else " + treated")
    formula += f" | {absorbed}" if absorbed else ""
    slopes = slice(0 if absorbed else 1, None)
    fit = eq.ols(formula, data, cov="cr2:g", weights="w" if weighted else None)
    joint = eq.test(fit, "x = 0, z = 0")
    return {
        "cr2": fit.std_errors[slopes],
        "df": fit.coefficients["df"][slopes],
        "joint": [joint.to_dict()[name] for name in ("f", "df_denominator")],
        "cr3": fit.with_cov("cr3:g").std_errors[slopes],
    }


def contaminated(seed):
    """Up to 30% of the rows are bad, in the response or in a predictor too."""
    random = np.random.default_rng(seed)
    rows = random.integers(50, 300)
    x, z = random.normal(size=(2, rows))
    f = uneven(random, 2, rows) if seed % 3 == 0 else np.arange(rows) % 3
    y = 3 + x - 2 * z + f + random.standard_t(random.choice([3, 30]), rows)
    is_bad = random.random(rows) < random.choice([0, 0.1, 0.3])
    y[is_bad] += random.normal(25, 5, is_bad.sum())
    x[is_bad] += random.choice([0, 6])
    data = {"y": y, "x": x, "z": z, "f": labelled("f", f), "w": random.uniform(0.5, 2, rows)}
    formula = ("y ~ x", "y ~ x + z", "y ~ x * z", "y ~ x + z + f")[seed % 4]
    return Problem(frame(data), {"formula": formula, "weighted": seed % 5 == 4})


def of_resistant(data, formula, weighted):
    fit = eq.resistant(formula, data, weights="w" if weighted else None)
    return {
        "scale": [fit.sigma],
        "estimates": fit.estimates,
        "errors": fit.std_errors,
        "weights": fit.residuals()["weight"][:10],
    }


def curved(seed):
    """Skewed, and at times with ties."""
    random = np.random.default_rng(seed)
    rows = random.integers(60, 400)
    x = random.gamma(random.choice([2, 20]), size=rows).round(random.choice([1, 8]))
    z, noise = random.normal(size=(2, rows))
    y = np.sin(x) + z + noise
    data = {
        "y": with_gaps(random, y),
        "x": x + random.choice([0, 2000]),
        "z": z,
        "f": labelled("f", np.arange(rows) % 2),
    }
    return Problem(frame(data), {"formula": f"y ~ {SPLINES[seed % len(SPLINES)]}"})


def of_splines(data, formula):
    fit = eq.ols(formula, data)
    low = data["x"].min()
    span = data["x"].max() - low
    new = {"x": low + span * np.array([-0.1, 0.2, 0.5, 1.1]), "z": [1] * 4, "f": ["f01"] * 4}
    predicted = fit.predict(new, "confidence")
    return {
        "sigma": [fit.sigma],
        "fitted": fit.fitted()["fitted"][:5],
        "predicted": predicted["predicted"],
        "errors": predicted["std_error"],
        "f": eq.anova(fit).terms["f"],
    }


def panel(seed):
    """Shuffled, with units that begin late, and but for Newey-West with years missing."""
    random = np.random.default_rng(seed)
    units = random.integers(8, 25)
    years = random.integers(9, 16)
    unit, year = np.divmod(np.arange(units * years), years)
    x, z, noise = random.normal(size=(3, units, years)).cumsum(axis=2).reshape(3, -1)
    y = x + random.normal(size=units)[unit] + noise
    w = random.uniform(1, 9, len(y))
    data = {"unit": labelled("u", unit), "year": 2000 + year, "y": y, "x": x, "z": z, "w": w}
    kind = ("pooled", "within", "two ways", "hac")[seed % 4]
    is_seen = year >= random.integers(0, 3, units)[unit]
    is_seen &= random.random(len(y)) > (0 if kind == "hac" else 0.07)
    chosen = random.permutation(np.flatnonzero(is_seen))
    return Problem(frame(data)[chosen], {"formula": LAGS[seed % len(LAGS)], "kind": kind})


def of_panels(data, formula, kind):
    absorbed = {"within": " | unit", "two ways": " | unit + year"}.get(kind, "")
    fit = eq.ols(formula + absorbed, data, order="year", panel="unit")
    return {
        "n": [fit.n, fit.df_residual],
        "estimates": fit.estimates,
        "errors": fit.std_errors,
        "robust": fit.with_cov("hac:2" if kind == "hac" else "cluster:unit").std_errors,
    }


def instrumented(seed):
    """With one to three endogenous columns, and instruments that may be weak."""
    random = np.random.default_rng(seed)
    rows = random.integers(80, 400)
    count = 1 + seed % 3
    z = random.normal(size=(count + random.integers(1, 4), rows))
    x, shock, noise = random.normal(size=(3, rows))
    strength = random.choice([0.15, 1])
    d = random.normal(0, strength, (count, len(z))) @ z + random.normal(size=(count, rows))
    d += x + shock
    y = d.sum(axis=0) + x + shock + noise * np.exp(x / 3)
    endog = {f"d{j}": own for j, own in enumerate(d)}
    instruments = {f"z{j}": own for j, own in enumerate(z)}
    data = {
        "y": with_gaps(random, y),
        "x": x,
        "g": labelled("g", uneven(random, 20, rows)),
        "w": random.uniform(0.5, 2, rows),
    }
    settings = {"endog": list(endog), "instruments": list(instruments), "weighted": seed % 4 == 3}
    return Problem(frame(data | endog | instruments), settings)


def of_instruments(data, endog, instruments, weighted):
    formula = " + ".join(["y ~ x", *endog])
    fit = eq.iv(
        formula, data, endog=endog, instruments=instruments, weights="w" if weighted else None
    )
    found = {
        "estimates": fit.estimates,
        "errors": fit.std_errors,
        "hc1": fit.with_cov("hc1").std_errors,
        "clustered": fit.with_cov("cluster:g").std_errors,
    }
    for own in fit.instrument_tests:
        found.setdefault(own.test, []).append(own.statistic)
    return found


def with_responses(seed):
    """Each has gaps of its own."""
    random = np.random.default_rng(seed)
    rows = random.integers(40, 200)
    x, z = random.normal(size=(2, rows))
    f = uneven(random, 4, rows)
    data = {"x": with_gaps(random, x), "z": z, "f": labelled("f", f), "w": np.exp(z / 2)}
    for name in ("a", "b", "c"):
        y = np.exp(random.normal(size=3) @ [x, z, f] / 4 + random.normal(size=rows))
        data[name] = with_gaps(random, y, random.choice([0, 0.08]))
    terms = ("x + z", "x * z + f", "x + offset(z)")[seed % 3]
    return Problem(frame(data), {"terms": terms, "weighted": seed % 2 == 1})


def of_responses(data, terms, weighted):
    fits = eq.ols_each(["a", "log(b)", "c"], terms, data, weights="w" if weighted else None)
    table = fits.table.filter(pl.col("estimate").is_not_null())
    return {
        "n": [fits[name].n for name in fits],
        "estimates": table["estimate"],
        "errors": table["std_error"],
    }


METHODS = {
    "clusters": Method(clustered, of_clusters, 12, 1e-6),
    "resistant": Method(contaminated, of_resistant, 5, 1e-4, minimised="scale"),
    "splines": Method(curved, of_splines, 5),
    "panels": Method(panel, of_panels, 10),
    "instruments": Method(instrumented, of_instruments, 6),
    "responses": Method(with_responses, of_responses, 3),
}
