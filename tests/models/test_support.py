"""Each cell of the table in docs/models.md, and every analysis of some odd fits."""

import copy
import json
import pickle
from functools import cache

import numpy as np
import pytest
from designs import ODD_COLUMNS
from model_methods import FORMULA, HALVES, METHODS, PLAIN, WIDE
from oracle import ROOT, SERIES, assert_alike, refused

import esquadro as eq

KINDS = {
    "ols": lambda data: eq.ols(FORMULA, data),
    "weights": lambda data: eq.ols(FORMULA, data, weights="w"),
    "cov": lambda data: eq.ols(FORMULA, data, cov="hc3"),
    "absorbed": lambda data: eq.ols(FORMULA + " | f", data),
    "lags": lambda data: eq.ols(FORMULA + " + lag(u) + ns(v, 2)", data, order="t"),
    "merged": lambda data: eq.merge(eq.ols(FORMULA, data[:40]), eq.ols(FORMULA, data[40:])),
    "fgls": lambda data: eq.ols(FORMULA, data, fgls=True),
    "ar1": lambda data: eq.ols(FORMULA, data, ar1=True),
    "gls": lambda data: eq.gls(FORMULA, data, np.eye(data.height) + 0.1),
    "iv": lambda data: eq.iv(FORMULA, data, endog="d", instruments="u + v"),
    "resistant": lambda data: eq.resistant(FORMULA, data),
    "mixed": lambda data: eq.mixed(FORMULA + " + (1|farm)", data),
    "ridge": lambda data: eq.ridge(eq.ols(FORMULA, data), trace=[0.1, 0.2]),
    "pcr": lambda data: eq.pcr(eq.ols(FORMULA, data)),
    "path": lambda data: eq.path(eq.ols(FORMULA, data)),
    "lasso": lambda data: eq.lasso(FORMULA, data),
    "pls": lambda data: eq.pls(FORMULA, data),
    "wide": lambda data: eq.ols(WIDE, data),
    "wide ridge": lambda data: eq.ridge(eq.ols(WIDE, data), 1, trace=[0.1, 0.2]),
    "wide pcr": lambda data: eq.pcr(eq.ols(WIDE, data), components=3),
}
ANALYSES = {
    "compare": eq.compare,
    "test": lambda model, _: eq.test(model, "x = z"),
    "means": lambda model, _: eq.means(model, "x", at="x=0 1"),
    "slopes": lambda model, _: eq.slopes(model, "x"),
    "curve": lambda model, _: eq.curve(model, "x"),
    "report": lambda model, _: eq.report(model),
    "check": lambda model, _: eq.check(model, break_at=None if isinstance(model, eq.Mixed) else 24),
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
    """The tables of the page, joined side by side."""
    table = {}
    for text in (ROOT / "docs/models.md").read_text("utf-8").split("\n\n"):
        if text.startswith("| Analysis"):
            lines = (line.split("|")[1:-1] for line in text.splitlines())
            header, _, *rows = ([cell.strip(" `") for cell in line] for line in lines)
            for name, *cells in rows:
                table.setdefault(name, {}).update(zip(header[1:], cells, strict=True))
    return table


TABLE = documented()


@cache
def pair(kind):
    return [KINDS[kind](half) for half in HALVES]


@cache
def unpickled(kind):
    return pickle.loads(pickle.dumps(pair(kind)[0]))


def assert_whole(result):
    """It prints, has strict JSON, and comes back from a pickle the same."""
    assert json.dumps(result.to_dict(), allow_nan=False) and result.pages()
    back = pickle.loads(pickle.dumps(result))
    assert type(back) is type(result)
    assert str(back) == str(result)
    assert_alike(back.to_dict(), result.to_dict(), rtol=1e-13)


def test_the_table_has_every_analysis_and_kind():
    assert TABLE.keys() == ANALYSES.keys() | METHODS.keys()
    assert all(row.keys() == {"Needs", *KINDS} for row in TABLE.values())
    not_of_models = (
        "lasso pls gls iv language load loads mixed ols ols_arrays ols_by ols_each read resistant "
        "simulate_herd simulate_trial trial"
    )
    functions = {name for name in eq.__all__ if name.islower()}
    assert functions - {*not_of_models.split()} <= TABLE.keys()


def test_the_table_has_every_class_of_model_and_every_method():
    models = [pair(kind)[0] for kind in KINDS]
    public = (getattr(eq, name) for name in eq.__all__)
    classes = {own for own in public if isinstance(own, type) and issubclass(own, eq.Model)}
    assert classes - {eq.Model} <= set(map(type, models))
    methods = {
        f".{name}" for own in models for name in dir(own) if callable(getattr(type(own), name, 0))
    }
    assert {name for name in methods if name[1] != "_"} - {".to_dict"} <= TABLE.keys()


def asked(name, model, other):
    if name in METHODS:
        METHODS[name](model)
    else:
        assert_whole(ANALYSES[name](model, other))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", [*METHODS, *ANALYSES])
def test_each_cell(name, kind):
    model, other = pair(kind)
    row = TABLE[name]
    # A wide fit has no saved form, so its pickle keeps its columns.
    for own, has_rows in ((copy.deepcopy(model), True), (unpickled(kind), kind == "wide")):
        needs_rows = "rows" in (row["Needs"], row[kind])
        if row[kind] != "no" and (has_rows or not needs_rows):
            asked(name, own, other)
        else:
            with refused("" if row[kind] == "no" else "rows"):
                asked(name, own, other)


@pytest.mark.parametrize(
    ("several", "answered"),
    [
        (lambda: eq.ols_by(FORMULA, SERIES, by="g"), {".coefficients"}),
        (lambda: eq.ols_each(["y", "w"], "x + z", SERIES), {".plot", "compare"}),
    ],
)
def test_several_fits_together_refuse_what_is_for_one(several, answered):
    fits = several()
    for name in TABLE.keys() - answered - {".export", ".outest"}:
        with refused():
            asked(name, fits, fits)


def test_a_misspelt_attribute_is_no_refusal_and_a_property_keeps_its_own():
    with pytest.raises(AttributeError, match="object has no attribute 'sigm'"):
        _ = PLAIN.sigm
    two = eq.iv(FORMULA, SERIES, endog="d + z", instruments="u + v")
    with refused("Choose one from first_stages"):
        _ = two.first_stage
    assert not hasattr(pair("lasso")[0], "update")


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
    for analysis in ANALYSES.keys() - {"test", "merge", "means", "slopes", "curve"}:
        try:
            assert_whole(ANALYSES[analysis](fit, fit))
        except eq.EsquadroError:
            refusals.add(analysis)
    assert refusals == set(expected.split())
