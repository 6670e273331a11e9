"""CR2 and CR3 against clubSandwich and the jackknife, and what clusters cannot show."""

import numpy as np
import polars as pl
import pytest
from oracle import R_ANSWERS, SERIES, assert_same, refused
from scipy import stats

import esquadro as eq

DATA = SERIES.with_columns(few=pl.col("farm").clip(upper_bound=20))
SLOPES = ["x", "z", "f[b]", "f[c]"]
MODELS = [
    ("plain", "", None),
    ("weighted", "", "w"),
    ("nested", "| few", None),
    ("nested", "+ C(few)", None),
    ("crossed", "| year", None),
    ("both", "| few + year", None),
    ("both", "+ C(year) | few", None),
]


@pytest.mark.parametrize(("name", "more", "weights"), MODELS)
def test_cr2_is_clubsandwichs(any_batches, name, more, weights):
    fitted = eq.ols(f"y ~ x + z + f {more}", DATA, cov="cr2:few", weights=weights)
    for fit in (fitted, eq.loads(fitted.saved())):
        ours = [
            getattr(fit[term], key) for key in ("std_error", "df", "p_value") for term in SLOPES
        ]
        np.testing.assert_allclose(ours, R_ANSWERS[f"cr2 {name}"], 1e-8)
        joint = eq.test(fit, "z, f").to_dict()
        ours = [joint[key] for key in ("f", "df_denominator", "p_value")]
        np.testing.assert_allclose(ours, R_ANSWERS[f"cr2 {name} joint"], 1e-8)
        own = fit["x"]
        assert own.ci_high - own.estimate == pytest.approx(
            stats.t.ppf(0.975, own.df) * own.std_error
        )


@pytest.mark.parametrize(("name", "more"), [("plain", ""), ("crossed", "| year")])
def test_cr3_is_clubsandwichs(name, more):
    fit = eq.ols(f"y ~ x + z + f {more}", DATA, cov="cr3:few")
    np.testing.assert_allclose(fit.std_errors[-4:], R_ANSWERS[f"cr3 {name}"], 1e-8)
    assert fit["x"].df == 19


@pytest.mark.parametrize("absorbed", ["few", "farm", "farm + year + g"])
def test_cr3_is_the_jackknife(absorbed):
    formula = f"y ~ x + z | {absorbed}"
    fit = eq.ols(formula, DATA, cov="cr3:few", weights="w")
    without = [eq.ols(formula, DATA, where=f"few != {g}", weights="w") for g in range(1, 21)]
    changes = np.array([one.estimates - fit.estimates for one in without])
    np.testing.assert_allclose(fit.covariance, changes.T @ changes, 1e-8)


def test_frequencies_are_repeated_rows():
    counted = DATA.with_columns(n=pl.col("t") % 3 + 1)
    repeated = counted[np.repeat(np.arange(600), counted["n"])]
    fit = eq.ols("y ~ x + z", counted, cov="cr2:few", freq="n")
    other = eq.ols("y ~ x + z", repeated, cov="cr2:few")
    assert_same(fit, other)
    np.testing.assert_allclose(fit.coefficients["df"], other.coefficients["df"])


def test_a_prediction_has_the_degrees_of_freedom_of_its_own_combination():
    found = eq.ols("y ~ x", DATA, cov="cr2:few").predict({"x": [2.0, 7.0]}, "confidence")
    at_7 = eq.ols("y ~ I(x - 7)", DATA, cov="cr2:few")["Intercept"]
    assert found.row(1)[3:5] == pytest.approx((at_7.ci_low, at_7.ci_high))


@pytest.mark.parametrize("kind", ["cluster", "cr2", "cr3"])
@pytest.mark.parametrize(
    "formula", ["y ~ x + I(farm == 3)", "y ~ x + I(farm == 3 & year > 6) | farm + year"]
)
def test_what_one_cluster_determines_has_no_test(kind, formula):
    fitted = eq.ols(formula, DATA, cov=f"{kind}:farm")
    for fit in (fitted, eq.loads(fitted.saved())):
        *others, last = fit.coefficients.to_dicts()
        assert last["estimate"] == pytest.approx(eq.ols(formula, DATA).estimates[-1])
        assert [last[key] for key in ("std_error", "p_value", "ci_low")] == [None] * 3
        assert all(row["p_value"] for row in others)
        assert any("a single cluster" in note for note in fit.to_dict()["notes"])
        assert np.isnan(fit.f)
        with refused("a single cluster"):
            eq.test(fit, f"`{last['term']}` = 0")


def test_cr2_is_advised_by_the_clusters_that_count():
    random = np.random.default_rng(0)
    g = np.arange(2000) // 20
    data = {"g": g, "y": random.normal(size=2000), "even": g % 2, "rare": 1 * (g < 4)}
    assert "cr2" not in str(eq.ols("y ~ even", data, cov="cluster:g"))
    # The four treated clusters each have 24% of the variance.
    effective = 1 / (4 * 0.24**2 + 96 * (0.04 / 96) ** 2)
    notes = " ".join(eq.ols("y ~ rare", data, cov="cluster:g").to_dict()["notes"])
    assert f"{effective:.1f} clusters" in notes
    assert "cov='cr2:g'" in notes


def test_refusals(monkeypatch):
    with refused("cr2 is for least squares", "cluster:few"):
        eq.iv("y ~ d", DATA, endog="d", instruments="u", cov="cr2:few")
    with refused("There is no covariance"):
        eq.ols("y ~ x", DATA, cov="cr2:few,year")
    with refused("one cluster"):
        eq.ols("y ~ x", DATA, cov="cr3:few", where="few == 1")
    monkeypatch.setattr("esquadro.limits.CLUSTER_CELLS", 50)
    with refused("too many clusters", "cluster:few"):
        eq.ols("y ~ x", DATA, cov="cr2:few")
