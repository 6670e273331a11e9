"""Published figures: the worked examples, NIST and SAS PROC REG."""

import json
from fractions import Fraction

import numpy as np
import pytest
from oracle import digits
from sas import assert_prints_as, sas_fit

import esquadro as eq

NIST = ("norris", "pontius", "noint1", "noint2", "filip", "longley")
NIST += tuple(f"wampler{number}" for number in range(1, 6))


def test_consumption(examples):
    simple = eq.ols("Consumo ~ Renda", examples / "consumo.tsv")
    assert simple.estimates[1] == pytest.approx(7764.4 / 15671.6, 1e-13)
    fit = eq.ols("Consumo ~ Renda + `Taxa de Juros`", examples / "consumo.tsv")
    table = fit.coefficients
    figures = {
        "52.69296051 0.49544399": simple.estimates,
        "148.522019379 0.613593381287 -1034.40784033": table["estimate"],
        "5.641206524 7.306917260 -3.873954423": table["t"],
        "2.3646 2.3646 2.3646": (table["ci_high"] - table["estimate"]) / table["std_error"],
        "9.794601946 671.539590968 5958.1": (fit.sigma, fit.rss, fit.anova.ss_total),
        "0.887289640830 0.855086681068": (fit.r2, fit.adj_r2),
        "7.225436859 7.3505421e-5 743.191975295": fit.covariance.diagonal() / fit.sigma**2,
    }
    for printed, values in figures.items():
        for text, value in zip(printed.split(), values, strict=True):
            assert_prints_as(value, text)


def test_herd_sample(examples):
    fit = eq.ols("PESNAS ~ .", examples / "herd_sample.txt")
    kept = fit.coefficients.drop_nulls("estimate")["term"].to_list()
    assert kept == ["Intercept", "B", "C", "NXB", "NXC", "HM", "cimp"]
    assert (fit.rank, len(fit.terms)) == (7, 15)
    assert_prints_as(fit.rss, "14.5283")


@pytest.mark.parametrize("name", NIST)
def test_nist_to_13_digits(reference, name):
    certified = json.loads((reference / "nist/certified.json").read_text())[name]
    terms = certified["formula_terms"]
    right = f"poly(x, {terms})" if isinstance(terms, int) else " + ".join(terms)
    fit = eq.ols(f"y ~ {right} + {certified['intercept']:d}", reference / f"nist/{name}.csv")
    ours = [*fit.estimates, *fit.std_errors, fit.sigma, fit.r2]
    theirs = [*certified["coef"], *certified["se"], certified["residual_sd"], certified["r2"]]
    for value, printed in zip(ours, theirs, strict=True):
        assert digits(value, Fraction(printed), Fraction(printed) or 1) >= 13
    if certified["f"] != "Infinity":
        assert digits(fit.f, Fraction(certified["f"])) >= 13


@pytest.mark.parametrize(
    "case",
    [
        *("class height", "class age_height", "fitness full", "fitness not_full_rank"),
        *("hald forward_step1", "hald forward_step2", "reaction lackfit"),
        *("uspopulation linear", "uspopulation quadratic"),
    ],
)
def test_sas_tables(reference, case):
    fit, printed = sas_fit(reference, *case.split())
    result = fit.to_dict()
    keys = {"se": "std_error", "p": "p_value", "lower95": "ci_low", "upper95": "ci_high"}
    keys |= {"root_mse": "sigma", "df": "df"}
    pairs = list(
        zip(
            result["anova"],
            map(printed["anova"].get, ("model", "error", "corrected_total")),
            strict=True,
        )
    )
    pairs.append((result, printed.get("fit", {})))
    for ours, theirs in zip(result["coefficients"], printed.get("parameters", []), strict=False):
        if theirs.get("df") == "0":
            assert ours["estimate"] is None
        else:
            # SAS's df is that of the estimate itself, and ours that of its t.
            pairs.append((ours, {key: text for key, text in theirs.items() if key != "df"}))
    checked = [
        assert_prints_as(ours[keys.get(key, key)], text)
        for ours, theirs in pairs
        for key, text in theirs.items()
        if keys.get(key, key) in ours
    ]
    assert len(checked) >= 13


def test_sas_covariance(reference):
    fit, printed = sas_fit(reference, "fitness", "full")
    for ours, theirs in zip(fit.covariance, printed["covb"], strict=True):
        for value, term in zip(ours, fit.terms, strict=True):
            assert_prints_as(value, theirs[term])


def test_sas_acetylene(reference):
    fit, printed = sas_fit(reference, "acetylene", "ridge")
    row = printed["outest"][0]
    for value, key in zip(
        [fit.sigma, *fit.estimates], ["_RMSE_", "Intercept", *printed["x"]], strict=True
    ):
        assert_prints_as(value, row[key])


def test_sas_predictions(reference):
    fit, printed = sas_fit(reference, "uspopulation", "quadratic")
    rows = printed["output_statistics"]
    new = {"Year": [int(row["Year"]) for row in rows]}
    mean, single = fit.predict(new, "confidence"), fit.predict(new, "prediction")
    columns = {"predicted": mean["predicted"], "se_mean": mean["std_error"]}
    columns |= {"lower_mean": mean["lower"], "upper_mean": mean["upper"]}
    columns |= {"lower_predict": single["lower"], "upper_predict": single["upper"]}
    for key, values in columns.items():
        for value, row in zip(values, rows, strict=True):
            assert_prints_as(value, row[key])
    for value, row in zip(fit.residuals()["residual"], printed["influence"], strict=True):
        assert_prints_as(value, row["residual"])


def test_sas_intervals_at_90_percent(reference):
    fit, printed = sas_fit(reference, "uspopulation", "linear", level=0.9)
    listing = json.loads((reference / "sas/uspopulation.json").read_text())["tableout"]["outest"]
    rows = {row["_TYPE_"]: row for row in listing if row["_MODEL_"] == "m1"}
    bounds = np.array(fit.coefficients.select("ci_low", "ci_high"))
    for (low, high), term in zip(bounds, ["Intercept", *printed["x"]], strict=True):
        assert_prints_as(low, rows["L90B"][term])
        assert_prints_as(high, rows["U90B"][term])
