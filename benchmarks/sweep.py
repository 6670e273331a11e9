"""Many shapes and kinds of input, each beside its fastest peer: python benchmarks/sweep.py [WORD]

The peer of a plain fit is polars_ds. WORD keeps the cases whose title has it.
"""

import logging
import sys
import warnings

import numpy as np
import polars as pl
import polars_ds
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fit import simulate
from sklearn.linear_model import LinearRegression
from timing import best_time, spell

import esquadro as eq

logging.disable(logging.INFO)
warnings.simplefilter("ignore")
ROWS = 1_000_000


def plain(frame, ours=None):
    names = [name for name in frame.columns if name != "y"]
    peer = polars_ds.lin_reg_report(
        *names,
        target="y",
        add_bias=True,
        null_policy="skip" if frame["x0"].null_count() else "raise",
    )
    ours = ours or (lambda: eq.ols("y ~ .", frame))
    return lambda: ours().coefficients, "polars_ds", lambda: frame.cast(pl.Float64).select(peer)


def shapes():
    sizes = [
        (10, 1),
        (1000, 3),
        (30_000, 7),
        (200_000, 1),
        (10 * ROWS, 1),
        (8 * ROWS, 2),
        (6 * ROWS, 5),
    ]
    sizes += [
        (2 * ROWS, 17),
        (ROWS, 33),
        (300_000, 67),
        (100_000, 199),
        (100_000, 257),
        (8_000, 2000),
    ]
    for rows, width in sizes:
        yield (
            f"shape {rows:,} x {width}",
            lambda rows=rows, width=width: plain(simulate(rows, width)[0]),
        )


def storage():
    frame, random = simulate(2 * ROWS, 11)[0], np.random.default_rng(0)
    gaps = [
        pl.when(pl.Series(random.random(frame.height) > 0.01)).then(name).alias(name)
        for name in frame.columns
    ]
    yield "storage int64", lambda: plain(frame.select((pl.all() * 100).cast(pl.Int64)))
    yield "storage int8", lambda: plain(frame.select(pl.all().clip(-99, 99).cast(pl.Int8)))
    yield "storage float32", lambda: plain(frame.cast(pl.Float32))
    yield "storage with gaps", lambda: plain(frame.select(gaps))
    yield (
        "storage in 2,000 chunks",
        lambda: plain(
            pl.concat(
                [pl.DataFrame(part.to_numpy(), part.columns) for part in frame.iter_slices(1000)],
                rechunk=False,
            )
        ),
    )
    weights, X = random.random(frame.height) + 0.5, frame.drop("y").to_numpy()
    weighted = frame.with_columns(w=weights)
    yield (
        "storage with weights",
        lambda: (
            lambda: eq.ols("y ~ .", weighted, weights="w").coefficients,
            "scikit-learn",
            lambda: LinearRegression().fit(X, frame["y"].to_numpy(), weights),
        ),
    )
    table = frame.to_pandas()
    yield "storage pandas", lambda: plain(frame, lambda: eq.ols("y ~ .", table))
    for order in "CF":
        X, y = np.array(frame.drop("y").to_numpy(), order=order), frame["y"].to_numpy()
        yield (
            f"storage {order}-ordered array",
            lambda X=X, y=y: plain(frame, lambda: eq.ols_arrays(X, y)),
        )
    wide = simulate(100_000, 150)[0]
    X, y = np.ascontiguousarray(wide.drop("y").to_numpy()), wide["y"].to_numpy()
    yield "storage wide C-ordered array", lambda: plain(wide, lambda: eq.ols_arrays(X, y))


def conditioning():
    frame = simulate(ROWS, 11)[0]
    for title, column in (
        ("near twins", pl.col("x0") + pl.col("x1") * 1e-6),
        ("aliased", pl.col("x0") + pl.col("x2")),
    ):
        own = frame.with_columns(x1=column)
        X, y = sm.add_constant(own.drop("y").to_numpy()), own["y"].to_numpy()
        yield (
            f"conditioning {title}",
            lambda own=own, X=X, y=y: (
                lambda: eq.ols("y ~ .", own).coefficients,
                "statsmodels",
                lambda: sm.OLS(y, X).fit().bse,
            ),
        )


def formulas():
    frame, random = simulate(300_000, 5)[0], np.random.default_rng(0)
    for levels, terms in (
        (2, "x0 * f + x1"),
        (20, "x0 * f + x1"),
        (20, "f * g + x0"),
        (200, "x0 + f"),
        (2000, "x0 + f"),
        (2, "x0 * x1 + I(x2**2) + log(y2)"),
    ):
        own = frame[: 300_000 if levels < 2000 else 30_000].with_columns(y2=pl.col("x3").abs())
        own = own.with_columns(
            f=random.integers(0, levels, own.height).astype(str),
            g=random.integers(0, 5, own.height).astype(str),
        )
        text, table = f"y ~ {terms}", own.to_pandas()
        yield (
            f"formula {text}, {levels} levels",
            lambda own=own, text=text, table=table: (
                lambda: eq.ols(text, own).coefficients,
                "pyfixest",
                lambda: pyfixest.feols(text, table, "iid"),
            ),
        )


def analyses():
    frame, formula = simulate(ROWS, 8)
    frame = frame.with_columns(z=pl.col("x0") + pl.col("x1").shuffle(0))
    table, fit = frame.to_pandas(), eq.ols(formula, frame)
    X, y = sm.add_constant(frame.drop("y", "z").to_numpy()), frame["y"].to_numpy()
    theirs, simple = sm.OLS(y, X).fit(), LinearRegression().fit(X[:, 1:], y)
    named, exogenous = smf.ols(formula, table).fit(), formula.replace("x0 + ", "")
    cases = {
        "predict": (lambda: fit.predict(frame), "scikit-learn", lambda: simple.predict(X[:, 1:])),
        "intervals": (
            lambda: fit.predict(frame, "prediction"),
            "statsmodels",
            lambda: theirs.get_prediction(X).conf_int(obs=True),
        ),
        "residuals": (fit.residuals, "statsmodels, fit included", lambda: sm.OLS(y, X).fit().resid),
        "Newey-West": (
            lambda: eq.ols(formula, frame, cov="hac:8"),
            "statsmodels",
            lambda: sm.OLS(y, X).fit("pinv", "HAC", {"maxlags": 8}),
        ),
        "AR(1)": (
            lambda: eq.ols(formula, frame, ar1=True),
            "statsmodels",
            lambda: sm.GLSAR(y, X).iterative_fit(),
        ),
        "instruments": (
            lambda: eq.iv(formula, frame, endog="x0", instruments="z"),
            "pyfixest",
            lambda: pyfixest.feols(f"{exogenous} | x0 ~ z", table, "iid"),
        ),
        "anova": (lambda: eq.anova(fit), "statsmodels", lambda: sm.stats.anova_lm(named, typ=2)),
        "hypothesis": (
            lambda: eq.test(fit, "x0 = x1"),
            "statsmodels",
            lambda: named.f_test("x0 = x1"),
        ),
        "read": (lambda: eq.read(frame), "pandas", table.describe),
    }
    for title, case in cases.items():
        yield f"analysis {title}", lambda case=case: case


if __name__ == "__main__":
    word = "".join(sys.argv[1:2])
    for group in (shapes, storage, conditioning, formulas, analyses):
        for title, case in group():
            if word in title:
                ours, peer, theirs = case()
                seconds, other = best_time(ours, 0.5), best_time(theirs, 0.5)
                verdict = "" if other >= 2 * seconds else "  UNDER 2x"
                print(
                    f"{title:<56}{spell(seconds):>10}{other / seconds:8.1f}x {peer}{verdict}",
                    flush=True,
                )
