"""Sums of squares, restrictions and nested fits."""

import contextlib

import numpy as np
import pytest
from designs import ODD_COLUMNS
from hypothesis import given, strategies as st
from oracle import R_ANSWERS, SERIES, refused
from sas import assert_prints_as, sas_fit

import esquadro as eq


def test_nested_fits_need_the_same_rows_and_weights():
    for one, other in ((ODD_COLUMNS[:24], {}), (ODD_COLUMNS[24:], {"weights": "w"})):
        with refused("same rows"):
            eq.anova(eq.ols("y ~ x", one, **other), eq.ols("y ~ x | f", ODD_COLUMNS[24:]))
    fits = [eq.ols(formula, ODD_COLUMNS, weights="w") for formula in ("y ~ n", "y ~ C(n)")]
    assert eq.anova(*fits).f.statistic == pytest.approx((fits[0].rss / fits[1].rss - 1) * 45)


FORMULA = "y ~ x + z + f"


def test_sas_sums_of_squares(reference):
    fit, printed = sas_fit(reference, "fitness", "full")
    for kind in (1, 2):
        for value, row in zip(
            eq.anova(fit, type=kind).terms["ss"], printed["parameters"][1:], strict=True
        ):
            assert_prints_as(value, row[f"ss{kind}"])


@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("formula", ["y ~ f * g + x", "y ~ x * f * g", "y ~ x + z + x:z + f"])
def test_anova_is_that_of_car(formula, kind):
    # R puts interactions last, whatever their typed order.
    typed = {"y ~ f * g + x": "y ~ f + g + x + f:g", "y ~ x + z + x:z + f": "y ~ x + z + f + x:z"}
    fit = eq.ols(typed.get(formula, formula), SERIES, weights="w")
    table = eq.anova(fit, type=kind).terms
    for term, *figures in table.select("term", "ss", "f", "p_value").rows():
        np.testing.assert_allclose(figures, R_ANSWERS[f"anova {kind} {formula} {term}"], 1e-8)
    np.testing.assert_allclose(table["partial_eta2"], table["ss"] / (table["ss"] + fit.rss))


def test_type_3_is_deaf_to_coding():
    formulas = ("y ~ f * g * x", "y ~ C(f, ref='c') * C(g, ref='q') * x")
    np.testing.assert_allclose(*(eq.anova(eq.ols(f, SERIES), type=3).terms["ss"] for f in formulas))


@pytest.mark.parametrize("kind", ["classical", "hc3"])
@pytest.mark.parametrize(
    "text", ["x - 2*z = 1, f[b] = f[c]", "X = 1 + 2 z; (f[b] - f[c]) / 2,5 == 0, 2*f[c] = 2*f[b]"]
)
def test_restrictions(kind, text):
    result = eq.test(eq.ols(FORMULA, SERIES, cov=kind), text)
    np.testing.assert_allclose([result.f, result.p_value], R_ANSWERS[f"wald {kind}"], 1e-8)


def test_nested_fits(cli, tmp_path):
    SERIES.write_csv(path := tmp_path / "series.csv")
    tests = cli("anova", path, FORMULA, "--against", "y ~ x", "--json").json["tests"]
    ours = [test[key] for test in tests for key in ("statistic", "p_value")]
    np.testing.assert_allclose(ours, R_ANSWERS["nested"], 1e-8)
    with refused("same rows"):
        eq.anova(eq.ols("y ~ x", SERIES[1:]), eq.ols(FORMULA, SERIES))
    with refused("special case"):
        eq.anova(eq.ols("y ~ u", SERIES), eq.ols(FORMULA, SERIES))


@given(st.lists(st.sampled_from([*"xzf=,;+-*/()[]`0 ", "f[b]", "1e999", "2,5", "."]), max_size=9))
def test_any_hypothesis_is_tested_or_refused(pieces):
    with contextlib.suppress(eq.EsquadroError):
        assert 0 < eq.test(eq.ols(FORMULA, SERIES), "".join(pieces)).p_value <= 1


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("x / z", lambda b: b[1] / b[2]),
        ("-x / (2 * I(x^2)) = 1", lambda b: -b[1] / (2 * b[3]) - 1),
        ("100 * (exp(x) - 1)", lambda b: 100 * np.expm1(b[1])),
        (
            "x * z - x^2 + log(Intercept^2) = 2^z",
            lambda b: b[1] * b[2] - b[1] ** 2 + np.log(b[0] ** 2) - 2 ** b[2],
        ),
    ],
)
def test_the_delta_method(text, function):
    fit = eq.ols("y ~ x + z + I(x^2)", SERIES, cov="hc1")
    result = eq.test(fit, text)
    gradient = np.array([function(fit.estimates + 1e-30j * step).imag * 1e30 for step in np.eye(4)])
    (row,) = result.restrictions.to_dicts()
    assert row["estimate"] == pytest.approx(function(fit.estimates))
    assert row["std_error"] == pytest.approx((gradient @ fit.covariance @ gradient) ** 0.5)
    assert "delta method" in str(result) and "95% low" in str(result)


def test_a_ratio_over_an_unclear_divisor_is_flagged():
    fit = eq.ols(
        "y ~ x + noise",
        SERIES.with_columns(noise=np.random.default_rng(0).normal(size=SERIES.height)),
    )
    assert "divisor" in str(eq.test(fit, "x / noise")) and "divisor" not in str(
        eq.test(fit, "noise / x")
    )
    with refused("undefined at the estimates"):
        eq.test(fit, "log(-x^2)")


@pytest.mark.parametrize("kind", [2, 3])
def test_a_term_is_tested_after_one_that_it_aliases(kind):
    random = np.random.default_rng(0)
    state = np.arange(120) % 12
    x, y = random.normal(size=(2, 120))
    data = {"state": state, "region": state % 3, "x": x, "y": y + state % 3}
    whole = eq.ols("y ~ x + C(state) + C(region)", data)
    columns = np.column_stack([x, state[:, None] % 3 == np.arange(3)])
    added = np.linalg.lstsq(columns, data["y"])[1][0] - whole.rss
    row = eq.anova(whole, type=kind).terms.row(1, named=True)
    assert (row["df"], row["ss"]) == (9, pytest.approx(added))
