"""Whatever is typed is answered or refused, and what can be read one way only is read so."""

import contextlib
import json
import operator

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import SERIES, refused

import esquadro as eq

LEVELS = ["A", "a b", "10", "1.5", "B-2", "São", "A+B"]
DATA = SERIES[:84].with_columns(
    gappy=pl.when(pl.col("t") % 5 > 0).then("u"),
    unit=pl.col("t") % 4,
    period=(pl.col("t") - 1) // 4,
    day=pl.date(2020, 1, 1) + pl.duration(days=pl.col("t")),
    dose=pl.col("t") % 5 * 2.5,
    flag=pl.col("u") > 0,
    one=1,
    name=pl.Series(LEVELS * 12),
)
FIT = eq.ols("y ~ name + x + log(w) + f * C(dose) + day + flag", DATA)
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "2.5",
    "2,5",
    "1e308",
    "1e999",
    "1e-320",
    "9" * 30,
    "nan",
    "٣",
    "²",
]


def one_of(*words):
    return st.sampled_from(words)


def pieced(*pieces, most=8):
    return st.lists(one_of(*pieces, *NUMBERS), max_size=most).map("".join)


def answered(function, *arguments, **options):
    """The result, which prints and has strict JSON; or None if it was refused."""
    with contextlib.suppress(eq.EsquadroError):
        result = function(*arguments, **options)
        assert str(result) and json.dumps(result.to_dict(), allow_nan=False)
        return result
    return None


COLUMNS = one_of("x", "x", "z", "w", "f", "g", "farm", "gappy", "dose", "day", "flag", "one", "y")
FUNCTIONS = one_of("lag", "diff", "log", "C", "scale", "center", "asin", "offset", "I", "num")
WITH_COUNTS = one_of("ns", "bs", "lag", "diff", "poly")
COUNTS = one_of("1", "2", "3", "4", "df=3", "k=1", "x") | one_of(*NUMBERS)
VARIABLES = st.recursive(
    COLUMNS,
    lambda inner: (
        st.builds("{}({})".format, FUNCTIONS, inner)
        | st.builds("{}({}, {})".format, WITH_COUNTS, inner, COUNTS)
        | st.builds("{}{}{}".format, inner, one_of(*":*+/-"), inner)
    ),
    max_leaves=3,
)
_USUAL = one_of(
    *("x", "f", "f", "dose", "C(dose)", "poly(x, 2)", "I(x^2)", "C(f, ref='b')", "flag", "day"),
    *("ns(x, 2)", "bs(x, 4)", "lag(x)", "diff(x)", "lag(f)", "scale(x)", "gappy", "offset(z)"),
)
SUMS = st.recursive(
    _USUAL,
    lambda inner: st.builds("{} {} {}".format, inner, one_of(*"++*:/"), inner),
    max_leaves=4,
)
GROUPS = one_of("farm", "unit", "f/g", "farm:g", "C(unit)", "farm + f") | VARIABLES
RANDOM = st.builds(
    " + ({}{}{}{})".format,
    one_of("", "", "0 + ", "1 + "),
    one_of("1", "1", "0", ".") | VARIABLES,
    one_of("|", "|", "||"),
    GROUPS,
)
ENDINGS = st.just("") | RANDOM | GROUPS.map(" | {}".format) | one_of(" - 1", " + (1|f) | g")


def assert_predicts_as_fitted(fit):
    fitted = fit.fitted()
    rows = fitted["row"] - 1
    loaded = eq.loads(fit.saved())
    if not fit.design.has_lags:
        predicted = loaded.predict(DATA[rows])["predicted"]
    else:
        # Lags need the rows that were dropped too, and those may have levels of their own.
        try:
            predicted = loaded.predict(DATA)["predicted"][rows]
        except eq.EsquadroError as error:
            assert "never saw" in str(error)
            return
    np.testing.assert_allclose(predicted, fitted["fitted"], 1e-6, 1e-6)


@settings(max_examples=60)
@given(one_of("y", "log(y)") | VARIABLES, SUMS | VARIABLES, ENDINGS, st.booleans())
def test_a_formula_that_fits_predicts_its_own_rows_once_saved(response, terms, ending, is_panel):
    formula = f"{response} ~ {terms}{ending}"
    timing = {"order": "period", "panel": "unit"} if is_panel else {"order": "t"}
    for function in (eq.ols, eq.mixed):
        if fit := answered(function, formula, DATA, **timing):
            assert_predicts_as_fitted(fit)
            answered(eq.anova, fit)
            answered(eq.collinearity, fit)
            answered(eq.slopes, fit, "x")
            answered(eq.curve, fit, "x")
            answered(eq.means, fit, "f")


_SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
}
_SIDES = {
    "x": (pl.col("x"), {"3": 3, "4.5": 4.5, "-z": -pl.col("z"), "2 * w - 1": 2 * pl.col("w") - 1}),
    "gappy": (pl.col("gappy"), {"0": 0, "-.5": -0.5, "v": pl.col("v")}),
    "abs(z)^2": (pl.col("z") ** 2, {"1e-1": 0.1}),
    "lag(x)": (pl.col("x").shift(), {"x": pl.col("x"), "4": 4}),
    "name": (pl.col("name"), {f"'{level}'": pl.lit(level) for level in LEVELS}),
    "day": (
        pl.col("day"),
        {"'2020-02-10'": pl.date(2020, 2, 10), "'2020-03'": pl.date(2020, 3, 1)},
    ),
}
_COMPARISONS = [
    (f"{left} {sign} {right}", compare(column, value))
    for left, (column, values) in _SIDES.items()
    for right, value in values.items()
    for sign, compare in _SIGNS.items()
]
_OTHERS = [
    ("flag == 1", pl.col("flag")),
    ("missing(gappy)", pl.col("gappy").is_null()),
    ("name in ('10', 'A+B')", pl.col("name").is_in(["10", "A+B"])),
    ("dose in (2.5, 10)", pl.col("dose").is_in([2.5, 10.0])),
]
CONDITIONS = st.recursive(
    one_of(*_COMPARISONS) | one_of(*_OTHERS),
    lambda inner: (
        st.builds(lambda a: (f"!({a[0]})", ~a[1]), inner)
        | st.builds(lambda a, b: (f"({a[0]} | {b[0]})", a[1] | b[1]), inner, inner)
        | st.builds(lambda a, b: (f"{a[0]} & {b[0]}", a[1] & b[1]), inner, inner)
    ),
    max_leaves=4,
)


@settings(max_examples=100)
@given(CONDITIONS)
def test_a_condition_keeps_the_rows_that_polars_does(condition):
    text, expression = condition
    fit = answered(eq.ols, "y ~ 1", DATA, where=text, order="t")
    expected = DATA.filter(expression)["t"].to_list()
    assert (fit.fitted()["row"].to_list() if fit else []) == expected


_OF_CONDITIONS = (*"x(),!&|<'\"`-^ ", "day", "name", "flag", "==", " in ", "missing(", "lag(")
_MOMENTS = (
    "'2020-02-30'",
    "'2020Q5'",
    "'0000-01'",
    "'9999-12-31 23:59:60'",
    "'10:00'",
    "'A'",
    "''",
)


@settings(max_examples=100)
@given(one_of("", "day > ", "name in (", "x < "), pieced(*_OF_CONDITIONS, *_MOMENTS, most=5))
def test_any_condition_is_obeyed_or_refused(start, rest):
    if fit := answered(eq.ols, "y ~ x", DATA, where=start + rest):
        assert 0 < fit.n <= DATA.height


def test_what_once_ended_in_a_traceback_or_a_warning():
    with refused("no column"):
        eq.lasso("y ~ x + z", DATA, folds="--2")
    with refused("a count from 1"):
        eq.pls("y ~ x + z", DATA, components="9" * 5000)
    with refused("out of range"):
        eq.curve(FIT, "dose", at="flag=1e308")
    with refused("too far"):
        eq.test(FIT, "x^1e-320")


WEIGHTS = st.lists(one_of(0, 0, 1, -1, 2, -0.5, 10), min_size=7, max_size=7).filter(any)


def spelt(weights, names, times):
    return " ".join(
        f"{'-' if weight < 0 else '+'} {f'{abs(weight)}{times}' if abs(weight) != 1 else ''}{name}"
        for weight, name in zip(weights, names, strict=True)
        if weight
    ).removeprefix("+ ")


@settings(max_examples=40)
@given(WEIGHTS, one_of("*", " * "), one_of(0, 3, -1.5))
def test_a_linear_hypothesis_has_the_weights_typed(weights, times, constant):
    text = f"{spelt(weights, FIT.terms[1:8], times)} = {constant}"
    (found,) = eq.test(FIT, text).to_dict()["restrictions"]
    variance = weights @ FIT.covariance[1:8, 1:8] @ weights
    assert found["t"] == pytest.approx((weights @ FIT.estimates[1:8] - constant) / variance**0.5)


_OF_HYPOTHESES = (
    *"x=,;+-*/^()[]` ",
    "name[10]",
    "name",
    "log(w)",
    "exp(",
    "sqrt(",
    "log(",
    "f:C(dose)",
)


@settings(max_examples=100)
@given(
    one_of("", "x = ", "x^", "x / ", "exp(x * "), pieced(*_OF_HYPOTHESES, most=5), one_of("", ")")
)
def test_any_hypothesis_has_a_p_value_or_is_refused(start, middle, end):
    if result := answered(eq.test, FIT, start + middle + end):
        assert not result.p_value <= 0 and not result.p_value > 1


@settings(max_examples=40)
@given(WEIGHTS, one_of("*", " * ", " "))
def test_a_contrast_has_the_weights_typed(weights, times):
    names = [f"`{name}`" for name in sorted(LEVELS)]
    typed = [spelt(weights, names, times), " ".join(map(str, weights))]
    result = eq.means(FIT, "name", contrast=typed)
    expected = weights @ result.means["estimate"].to_numpy()
    np.testing.assert_allclose(result.contrasts["estimate"], expected, atol=1e-9)


@settings(max_examples=100)
@given(
    one_of("contrast", "control"), pieced(*LEVELS, *"+-*/,;:` ", " vs ", ": ", "/0", " A", most=6)
)
def test_any_contrast_or_control_is_taken_or_refused(option, text):
    answered(eq.means, FIT, "name", **{option: text})


@settings(max_examples=100)
@given(
    one_of((eq.means, "name"), (eq.means, "x"), (eq.slopes, "w"), (eq.curve, "dose")),
    one_of("", "x=", "w=", "day=", "dose=", "flag=", "name=", "f="),
    pieced(*"=,; `'%", "x=", "a", "true", "2020-02-01", *_MOMENTS, most=4),
)
def test_any_values_to_set_are_taken_or_refused(asked, start, rest):
    function, of = asked
    answered(function, FIT, of, at=start + rest)


SETTINGS = one_of(*NUMBERS, "", " 3 ", "--2", "min", "1se", "`f`", *DATA.columns) | one_of(
    None, True, 0, 3, 84, 85, 2.0, 0.5, -1, 1e308, float("nan"), 10**30, np.int8(3), (), ["f"]
)
_PLAIN = eq.ols("y ~ x + z + f", DATA)
_TUNED = [
    (eq.lasso, ("y ~ x + z + f | g", DATA), {}, "folds seed penalty mix keep"),
    (eq.pls, ("y ~ x + z + f", DATA), {}, "folds seed components keep"),
    (eq.ridge, (_PLAIN, "cv"), {}, "folds seed keep"),
    (eq.pcr, (_PLAIN,), {}, "folds seed components omit keep"),
    (eq.select, (_PLAIN,), {"criterion": "cv"}, "folds seed"),
    (eq.path, (_PLAIN,), {}, "k max_vif"),
    (eq.curve, (FIT, "dose"), {}, "degree within"),
]


@settings(max_examples=80)
@given(one_of(*_TUNED), SETTINGS, st.data())
def test_any_folds_or_setting_is_taken_or_refused(tuned, value, data):
    function, arguments, options, names = tuned
    answered(function, *arguments, **options, **{data.draw(one_of(*names.split())): value})
