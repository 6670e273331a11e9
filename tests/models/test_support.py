"""Each cell of the table in docs/models.md, and every analysis of some odd fits."""

import copy
import json
import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest
from designs import ODD_COLUMNS
from oracle import ROOT, SERIES, assert_alike, refused

import esquadro as eq

FORMULA = "y ~ x + z + d"
HALVES = SERIES[:90], SERIES[90:180]
KINDS = {
    "ols": lambda data: eq.ols(FORMULA, data),
    "weights": lambda data: eq.ols(FORMULA, data, weights="w"),
    "cov": lambda data: eq.ols(FORMULA, data, cov="hc3"),
    "absorbed": lambda data: eq.ols(FORMULA + " | f", data),
    "fgls": lambda data: eq.ols(FORMULA, data, fgls=True),
    "ar1": lambda data: eq.ols(FORMULA, data, ar1=True),
    "gls": lambda data: eq.gls(FORMULA, data, np.eye(data.height) + 0.1),
    "iv": lambda data: eq.iv(FORMULA, data, endog="d", instruments="u + v"),
    "resistant": lambda data: eq.resistant(FORMULA, data),
    "mixed": lambda data: eq.mixed(FORMULA + " + (1|farm)", data),
    "ridge": lambda data: eq.ridge(eq.ols(FORMULA, data), trace=[0.1, 0.2]),
    "pcr": lambda data: eq.pcr(eq.ols(FORMULA, data)),
    "lasso": lambda data: eq.lasso(FORMULA, data),
    "pls": lambda data: eq.pls(FORMULA, data),
}
ANALYSES = {
    "predict": lambda model, _: model.predict(SERIES),
    "compare": eq.compare,
    "augment": lambda model, _: model.augment(),
    "test": lambda model, _: eq.test(model, "x = z"),
    "means": lambda model, _: eq.means(model, "x", at="x=0 1"),
    "slopes": lambda model, _: eq.slopes(model, "x"),
    "curve": lambda model, _: eq.curve(model, "x"),
    "report": lambda model, _: eq.report(model),
    "check": lambda model, _: eq.check(model, break_at=None if model.design.random else 24),
    "anova": lambda model, _: eq.anova(model, type=3),
    "collinearity": lambda model, _: eq.collinearity(model),
    "ridge": lambda model, _: eq.ridge(model),
    "ridge_trace": lambda model, _: eq.ridge_trace(model, [0.1, 1]),
    "pcr": lambda model, _: eq.pcr(model),
    "path": lambda model, _: eq.path(model, 0.1),
    "remedies": lambda model, _: eq.remedies(model, folds=3),
    "select": lambda model, _: eq.select(model, "stepwise"),
    "influence": lambda model, _: eq.influence(model, dfbetas=True),
    "steps": lambda model, _: eq.steps(model),
    "merge": eq.merge,
}


def documented():
    lines = (ROOT / "docs/models.md").read_text("utf-8").splitlines()
    cells = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    header, _, *rows = filter(None, cells)
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


TABLE = documented()


@cache
def pair(kind):
    return [KINDS[kind](half) for half in HALVES]


def assert_whole(result):
    """It prints, has strict JSON, and comes back from a pickle the same."""
    if isinstance(result, pl.DataFrame):
        assert result[:, -1].count() == result.height
        return
    assert json.dumps(result.to_dict(), allow_nan=False) and result.pages()
    back = pickle.loads(pickle.dumps(result))
    assert type(back) is type(result)
    assert str(back) == str(result)
    assert_alike(back.to_dict(), result.to_dict(), rtol=1e-13)


def test_the_table_has_every_analysis_and_kind():
    assert TABLE.keys() == ANALYSES.keys()
    assert all(row.keys() == {"Needs", *KINDS} for row in TABLE.values())
    not_of_models = (
        "lasso pls gls iv language load loads mixed ols ols_arrays ols_by ols_each read resistant "
        "simulate_herd simulate_trial trial"
    )
    functions = {name for name in eq.__all__ if name.islower()}
    assert functions - {*not_of_models.split()} <= TABLE.keys()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("analysis", ANALYSES)
def test_each_cell(analysis, kind):
    model, other = pair(kind)
    row = TABLE[analysis]
    for own, has_rows in ((copy.deepcopy(model), True), (pickle.loads(pickle.dumps(model)), False)):
        if row[kind] == "yes" and (has_rows or row["Needs"] != "rows"):
            assert_whole(ANALYSES[analysis](own, other))
        else:
            with refused("holds no rows" if row[kind] == "yes" else ""):
                ANALYSES[analysis](own, other)


SHRINKING = "ridge ridge_trace pcr select path remedies"
# With the analyses that each must refuse, for want of a slope, a residual or classical errors.
ODD_FITS = {
    "absorbed alone": ("y ~ 1 | f", {}, f"{SHRINKING} collinearity steps"),
    "all aliased": (
        "y ~ I(f == 'a') | f + g",
        {"weights": "w", "cov": "hc3"},
        f"{SHRINKING} steps",
    ),
    "nothing estimated": ("y ~ 0 + zero", {}, f"{SHRINKING} influence steps"),
    "mean": ("y ~ 1", {"freq": "n"}, f"{SHRINKING} collinearity"),
    "perfect": ("line ~ x + z", {"cov": "hc1"}, "influence steps"),
    "saturated": ("y ~ x + z + u + v", {"where": "t < 4"}, "influence"),
    "no intercept": (
        "y ~ 0 + x + offset(z)",
        {"ar1": True},
        "collinearity influence path pcr remedies steps",
    ),
    "huge": ("huge ~ x * f", {"fgls": True}, "remedies steps"),
    "clustered by its own factor": ("y ~ f", {"cov": "cluster:f"}, "steps"),
}


@pytest.mark.parametrize("name", ODD_FITS)
def test_odd_fits_refuse_only_what_they_must(name):
    formula, options, expected = ODD_FITS[name]
    fit = eq.ols(formula, ODD_COLUMNS, **options)
    for model in (fit, eq.loads(fit.saved())):
        predicted = model.predict(ODD_COLUMNS)[fit.fitted()["row"] - 1]
        np.testing.assert_allclose(predicted["predicted"], fit.fitted()["fitted"], 1e-9, 1e-9)
        assert "estimable" not in predicted or predicted["estimable"].all()
    refusals = set()
    for analysis in ANALYSES.keys() - {
        "predict",
        "augment",
        "test",
        "merge",
        "means",
        "slopes",
        "curve",
    }:
        try:
            assert_whole(ANALYSES[analysis](fit, fit))
        except eq.EsquadroError:
            refusals.add(analysis)
    assert refusals == set(expected.split())
