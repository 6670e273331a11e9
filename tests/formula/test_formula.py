"""The formula language, against R's answers in `r/` and against bad input."""

import contextlib
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import TESTS, assert_same, refused

import esquadro as eq
from esquadro.formula.syntax import spell_name
from esquadro.formula.width import check_levels
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.models.request import Request
from esquadro.moments.kernels import Kernel
from esquadro.moments.passes import fast_pass

FOLDER = TESTS / "r"
DATA = pl.read_csv(FOLDER / "data.csv")
ANSWERS = pl.read_csv(FOLDER / "answers.tsv", separator="\t", null_values="NA")


def name_key(term):
    """R writes no brackets, and may order an interaction's variables otherwise."""
    return ":".join(sorted(re.sub(r"""[][()'" ]|TRUE""", "", term).split(":")))


@pytest.mark.parametrize("formula", ANSWERS["formula"].unique(maintain_order=True))
def test_agrees_with_r(formula):
    theirs, fit = ANSWERS.filter(formula=formula), eq.ols(formula, FOLDER / "data.csv")
    places = {name_key(term): j for j, term in enumerate(fit.terms)}
    assert sorted(places) == sorted(map(name_key, theirs["term"]))
    ours = fit.coefficients[[places[name_key(term)] for term in theirs["term"]]]
    for column in ("estimate", "std_error", "p_value", "ci_low", "ci_high"):
        np.testing.assert_allclose(ours[column], theirs[column], rtol=1e-8)
    bounds = fit.predict(DATA[0], "prediction", level=0.9).select("lower", "upper").row(0)
    expected = theirs.select("aic", "bic", "log_likelihood", "lower", "upper").row(0)
    assert (fit.aic, fit.bic, fit.log_likelihood, *bounds) == pytest.approx(expected, 1e-10)


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("x:z + w + x", "x:z w x"),
        ("x * z * w", "x z w x:z x:w z:w x:z:w"),
        ("z:x + x:z + x:x + I(x)", "z:x x"),
        ("f * g", "f[b] f[c] g[q] f[b]:g[q] f[c]:g[q]"),
        ("x:w + x:g", "x:w x:g[p] x:g[q]"),  # R leaves out x:g[p], and so fits another model.
        ("C(k) + I(x**2)", "C(k)[10] C(k)[30] I(x**2)"),
        ("poly(x,2)", "poly(x,2)[1] poly(x,2)[2]"),
        ("X + `z`", "X z"),
        ("-1 + x + 1", "x"),
    ],
)
def test_terms_keep_their_typed_order_and_names(right, terms):
    assert eq.ols(f"y ~ {right}", DATA).terms == ["Intercept", *terms.split()]


@given(
    st.text(min_size=1).filter(lambda name: name != "y")
    | st.sampled_from(["*", "^x$", ".", "a`b", "and", "1"])
)
def test_any_column_name(name):
    frame = pl.DataFrame([DATA["y"], DATA["x"].alias(name)])
    for data in (frame, frame.lazy()):
        fit = eq.ols(f"y ~ {spell_name(name)}", data)
        assert fit.terms == ["Intercept", name]
        assert fit.estimates == pytest.approx(np.polyfit(DATA["x"], DATA["y"], 1)[::-1])
    keep = (
        [] if name in ("row", "predicted", "std_error", "lower", "upper", "estimable") else [name]
    )
    assert fit.predict(frame, keep=keep).height == eq.read(frame).rows == DATA.height


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y x", 'has no "~"'),
        ("y ~", "ends too soon"),
        ("~ x", "character 1"),
        ("y ~ x z", "backticks"),
        ("y ~ x, z", 'Join terms with "+"'),
        ("y ~ (x + z", '")" was expected'),
        ("y ~ `x", "never closed"),
        ("y ~ 'x'", "backticks, not quotes"),
        ("y ~ x^2", "Write I(x^2)"),
        ("y ~ 2 * x", "inside I()"),
        ("y ~ x + y", "also a predictor"),
        ("y ~ 0", "nothing to estimate"),
        ("2 ~ x", "names no column"),
        ("f ~ x", "num(f)"),
        ("y ~ log(f)", "holds text"),
        ("y ~ ln(x)", "no function"),
        ("y ~ log(x, 2)", "one argument"),
        ("y ~ poly(x, 1.5)", "whole degree"),
        ("y ~ log(C(k))", "only stand as a term"),
        ("y ~ C(f, ref='z')", '"a", "b", "c"'),
        ("y ~ x:offset(z)", "offset cannot"),
        ("y ~ x | f | g", "takes one"),
        ("y ~ scale(I(x - x))", "same on every row"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nests more than 50"),
        ("y ~ " + "-" * 500 + "x", "nests more than 50"),
        ("y ~ (" + "+".join(f"I(x+{j})" for j in range(40)) + ")^40", "more than 5,000 columns"),
        ("y ~ poly(x, 100):poly(z, 100):poly(w, 100)", "more than 5,000 columns"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_formulas(formula, message):
    with refused(message):
        eq.ols(formula, DATA)


def test_a_formula_never_runs_code(tmp_path):
    for code in (
        "open('{}', 'w')",
        "I(open('{}', 'w'))",
        "__import__('pathlib').Path('{}').touch()",
    ):
        with refused():
            eq.ols("y ~ " + code.format(tmp_path / "ran"), DATA)
        with refused():
            eq.ols("y ~ x", DATA, where=code.format(tmp_path / "ran"))
    assert not (tmp_path / "ran").exists()


ATOMS = st.sampled_from(["x", "z", "f", "k", "y", ".", "0", "1", "2", "1e999", "'a'", "nope"])
OPERATORS = st.sampled_from([*"+-*/:^&|<,", "==", " in ", ", ref="])
FUNCTIONS = st.sampled_from(
    ["", "-", "!", "I", "C", "log", "poly", "scale", "num", "offset", "missing"]
)
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("{}{}{}".format, inner, OPERATORS, inner)
        | st.builds("{}({})".format, FUNCTIONS, inner)
    ),
    max_leaves=6,
)


@settings(max_examples=500)
@given(EXPRESSIONS, st.sampled_from(["y ~ {}", "y ~ I({})", "{} ~ w", None]))
def test_any_expression_fits_or_is_refused(expression, template):
    with contextlib.suppress(eq.EsquadroError):
        formula, where = (template.format(expression), None) if template else ("y ~ x", expression)
        fit = eq.ols(formula, DATA, where=where)
        assert fit.residuals().height == fit.to_dict()["n"]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("f == 'a' & x >= 3", (pl.col("f") == "a") & (pl.col("x") >= 3)),
        ('f = "a" or !(k != 10)', (pl.col("f") == "a") | (pl.col("k") == 10)),
        ("2 < x <= 7", pl.col("x").is_between(2, 7, "right")),
        ("f in ('a', 'c') & k %in% c(2, 30)", pl.col("f").is_in(["a", "c"]) & (pl.col("k") != 10)),
        ("z > 0 & log(z) < 0", pl.col("z").is_between(0, 1, "none")),
        ("gappy > 0 | x > 5", (pl.col("gappy") > 0) | (pl.col("x") > 5)),
        ("!(gappy > 0)", pl.col("gappy") <= 0),
        ("!missing(gappy)", pl.col("gappy").is_not_null()),
        ("day >= '1970-01-11'", pl.col("k") >= 10),
    ],
)
def test_where_equals_filtering_first(where, expected):
    data = DATA.with_columns(
        gappy=pl.when(pl.col("g") == "p").then("z"), day=pl.col("k").cast(pl.Date)
    )
    assert_same(
        eq.ols("y ~ scale(x)", data, where=where), eq.ols("y ~ scale(x)", data.filter(expected))
    )
    assert eq.read(data, where=where).to_polars().equals(data.filter(expected))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("x", "not a condition"),
        ("f == 1", "in quotes"),
        ("x == 'a'", "Remove the quotes"),
        ("f == 'A'", "None of the 80 rows"),
        ("f == a", "in quotes"),
        ("scale(x) > 0", "cannot choose"),
    ],
)
def test_bad_conditions(where, message):
    with refused(message):
        eq.ols("y ~ x", DATA, where=where)


@pytest.mark.parametrize(("name", "inverse"), [("asin", np.sin), ("np.arcsinh", np.sinh)])
def test_inverse_functions(name, inverse):
    angles = np.linspace(-1, 1.5, 9)
    fit = eq.ols(f"y ~ {name}(x)", {"x": inverse(angles), "y": 1 + 2 * angles})
    np.testing.assert_allclose(fit.estimates, [1, 2])


@pytest.mark.parametrize("spelt", [int, float, str, lambda level: level * 1e9 + 0.5])
@pytest.mark.parametrize("levels", [3, 60])
@pytest.mark.parametrize("rare", [-1, 1, 500])
def test_a_level_on_one_row_of_many_is_found(spelt, levels, rare):
    codes = np.arange(20_000) % levels * 2
    codes[1] = rare
    y = np.where(codes == rare, 70.0, 20.0) + np.sin(np.arange(20_000)) * (codes == 2)
    fit = eq.ols("y ~ 0 + C(g)", {"g": list(map(spelt, codes.tolist())), "y": y})
    assert len(fit.terms) == levels + 1
    assert sorted(fit.estimates.round().tolist()) == [20] * levels + [70]


def _crossed(first, second):
    rows = np.arange(2 * first * second)
    return {"y": np.sin(rows), "a": rows % first, "b": rows // first % second}


def test_a_model_just_too_wide_is_refused_before_its_products_are_summed():
    tracemalloc.start()
    try:
        with refused("more than 5,000 columns"):
            eq.ols("y ~ C(a) * C(b)", _crossed(72, 71))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * 5112**2 / 4


def test_reference_levels_do_not_count_towards_the_width():
    """Besides the intercept, 3 by 7 levels make 20 columns, out of 31 cells."""
    design = replace(eq.ols("y ~ C(a) * C(b)", _crossed(3, 7)).design, most_columns=20)
    check_levels(design, {"a": 3, "b": 7})
    with refused("more than 20 columns"):
        check_levels(design, {"a": 2, "b": 11})


def test_an_identifier_spread_over_small_batches_is_refused_while_merging(monkeypatch):
    monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 20)
    data = {"y": np.sin(np.arange(400)), "g": np.arange(400).astype(str)}
    request = Request("y ~ g", data, LEAST_SQUARES)
    source = request.opened()
    design = replace(request.design(source), most_columns=30)
    with refused("more than 30 columns"):
        fast_pass(design, source, Kernel())
