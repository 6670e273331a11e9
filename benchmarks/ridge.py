"""Collinearity and ridge beside their peers, on simulated data: python benchmarks/ridge.py"""

from dataclasses import replace

import numpy as np
import statsmodels.api as sm
from fit import agree, simulate
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.outliers_influence import variance_inflation_factor
from timing import best_time, report, spell

import esquadro as eq

HERD = eq.simulate_herd().drop("gc")
X, Y = HERD.drop("PESNAS").to_numpy(), HERD["PESNAS"].to_numpy()


def study():
    ks = np.arange(10, 51) / 1000

    def ours():
        fit = eq.ols("PESNAS ~ .", HERD)
        results = (eq.collinearity(fit), eq.ridge_trace(fit, ks), eq.ridge(fit, "vif-weighted"))
        return [result.to_dict() for result in (fit, *results)]

    def theirs():
        design, scaler = sm.add_constant(X), StandardScaler()
        errors, scaled = sm.OLS(Y, design).fit().bse, scaler.fit_transform(X)
        vifs = [variance_inflation_factor(design, j) for j in range(1, 15)]
        return errors, vifs, [Ridge(len(Y) * k).fit(scaled, Y).coef_ / scaler.scale_ for k in ks]

    (_, diagnosis, trace, _), (_, vifs, slopes) = ours(), theirs()
    agree([row["vif"] for row in diagnosis["terms"]], vifs)
    agree(np.array(trace["estimate"])[:, 1:], slopes)
    seconds = best_time(ours)
    print(f"Fit, collinearity, trace and VIF-weighted ridge, 192,145 x 14: {spell(seconds)}")
    report("statsmodels and scikit-learn", best_time(theirs), seconds, 100)


def press():
    ks, scaled = np.geomspace(1e-5, 1, 100), StandardScaler().fit_transform(X)

    def ours():
        return eq.ridge_trace(eq.ols("PESNAS ~ .", HERD), ks, press=True)

    peer = RidgeCV(len(Y) * ks, store_cv_results=True).fit(scaled, Y)
    agree(ours().press, peer.cv_results_.sum(axis=0))
    theirs, seconds = best_time(lambda: RidgeCV(len(Y) * ks).fit(scaled, Y)), best_time(ours)
    print(f"Fit and PRESS at 100 values of k: {spell(seconds)}")
    report("RidgeCV", theirs, seconds, 10)
    seconds = best_time(lambda: eq.ridge(eq.ols("PESNAS ~ .", HERD), "press"))
    print(f"Fit and the rule press, over all k: {spell(seconds)}")
    report("RidgeCV at 100 values", theirs, seconds, 10)


def wide():
    frame, formula = simulate(5_000, 1_000)
    # Some near twins, so that there are dependencies to find.
    twins = {f"x{j}": frame[f"x{j + 1}"] + frame[f"x{j}"] / 5 for j in range(0, 10, 2)}
    frame, ks = frame.with_columns(**twins), np.linspace(0, 0.1, 100)
    fit, correlations = eq.ols(formula, frame), np.corrcoef(frame.drop("y").to_numpy().T)

    def analysed(finish):
        fresh = replace(fit)  # Without the decompositions that a fit remembers.
        return finish(eq.collinearity(fresh)), finish(eq.ridge_trace(fresh, ks))

    agree(eq.collinearity(fit).centered.eigenvalues, np.linalg.eigvalsh(correlations)[::-1])
    eigh = best_time(lambda: np.linalg.eigh(correlations))
    for title, finish in (("printed", str), ("as dictionaries", lambda result: result.to_dict())):
        seconds = best_time(lambda finish=finish: analysed(finish))
        print(f"Diagnosis and a 100-point trace of 1,000 predictors, {title}: {spell(seconds)}")
        report("one eigendecomposition", eigh, seconds, at_most=5)


if __name__ == "__main__":
    study()
    press()
    wide()
