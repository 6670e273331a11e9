"""Simulated designs that are hard to solve."""

import numpy as np
import polars as pl
from oracle import SERIES

import esquadro as eq

TROUBLES = (
    *("twins", "offset", "timestamps", "outlier", "near exact", "huge", "tiny"),
    *("two values", "rounded", "sorted", "skewed", "no signal"),
)


def hard_design(seed, rows, width, troubles):
    random = np.random.default_rng(seed)
    X, noise = random.normal(size=(width, rows)), random.normal(size=rows)
    if "two values" in troubles:
        X[0] = np.where(X[0] > np.median(X[0]), *random.uniform(-1, 1, 2))
    if "skewed" in troubles:
        X[-1] = np.exp(2 * X[-1])
    if "rounded" in troubles:
        X, noise = X.round(2), noise.round(2)
    if "sorted" in troubles:
        X[-1].sort()
    if "twins" in troubles and width > 1:
        X[1] = X[0] + X[1] * 10 ** -random.uniform(0, 8)
    if "outlier" in troubles:
        X[0, 0] = 10 ** random.uniform(2, 12)
    if "near exact" in troubles:
        noise *= 10 ** -random.uniform(1, 17)
    slopes = (
        random.normal(size=width) * (random.random(width) < 0.8) * ("no signal" not in troubles)
    )
    y = slopes @ X + noise + random.choice([0, 1, 1e3]) * ("near exact" not in troubles)
    if "offset" in troubles:
        X += 10 ** random.uniform(0, 3, (width, 1))
    if "timestamps" in troubles:
        X = np.vstack([X, 1.7e9 + np.arange(rows) * random.choice([1, 60, 86400])])
    for trouble, unit in (("huge", 1e200), ("tiny", 1e-200)):
        if trouble in troubles:
            return X * unit, y * random.choice([1, unit])
    return X, y


def correlated(seed, rows=60, width=5):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width)) @ random.normal(size=(width, width)) + random.normal()
    return X, X @ random.normal(size=width) + 3 * random.normal(size=rows)


ODD_COLUMNS = SERIES[:48].with_columns(
    zero=0.0, line=2 * pl.col("x") + 1, n=pl.col("t") % 3 + 1, huge=pl.col("y") * 1e200
)


_FORMULA = "y ~ x + z + f"


COVARIANCES = (
    "classical",
    "hc0",
    "hc1",
    "hc2",
    "hc3",
    "cluster:farm",
    "cluster:farm,year",
    "hac:4",
)


ESTIMATORS = {
    "ols": lambda data, **more: eq.ols(_FORMULA, data, **more),
    "wls": lambda data, **more: eq.ols(_FORMULA, data, weights="w", **more),
    "iv": lambda data, **more: eq.iv("y ~ x + d + f", data, endog="d", instruments="u + v", **more),
}
