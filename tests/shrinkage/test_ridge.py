"""Ridge and principal components against SAS and plain loops. Unless named, data is simulated."""

import json

import numpy as np
import polars as pl
import pytest
from designs import correlated
from hypothesis import given, settings, strategies as st
from oracle import refused
from sas import assert_prints_as, sas_fit
from scipy.optimize import minimize_scalar

import esquadro as eq

ACETYLENE = "x4 ~ x1 + x2 + x3 + x1:x2 + I(x1^2)"


class Brute:
    """The textbook formulas, one inverse at a time."""

    def __init__(self, X, y, intercept=True):
        self.n, self.p = X.shape
        self.means, self.mean = X.mean(axis=0) * intercept, y.mean() * intercept
        self.lengths = np.linalg.norm(X - self.means, axis=0)
        self.Z, self.y = (X - self.means) / self.lengths, y - self.mean
        self.R, self.intercept = self.Z.T @ self.Z, intercept
        self.df = self.n - np.linalg.matrix_rank(self.Z) - intercept
        self.b = np.linalg.pinv(self.Z, 1e-10) @ self.y
        self.s2 = ((self.y - self.Z @ self.b) ** 2).sum() / (self.df or np.nan)

    def inverse(self, k):
        return np.linalg.inv(self.R + np.eye(self.p) * k)

    def vif(self, k):
        return (self.inverse(k) @ self.R @ self.inverse(k)).diagonal()

    def hat(self, k):
        return self.Z @ self.inverse(k) @ self.Z.T

    def rss(self, k):
        return ((self.y - self.hat(k) @ self.y) ** 2).sum()

    def press(self, k):
        """Refits without each row, keeping the scale of the whole."""
        design = np.column_stack([np.ones((self.n, int(self.intercept))), self.Z])
        penalty = np.diag([0] * self.intercept + [k] * self.p)
        total = 0
        for i in range(self.n):
            rest, y = np.delete(design, i, 0), np.delete(self.y, i)
            total += (
                self.y[i] - design[i] @ np.linalg.solve(rest.T @ rest + penalty, rest.T @ y)
            ) ** 2
        return total

    def check(self, model, W, tolerance=1e-7):
        b, spread = W @ self.Z.T @ self.y, W @ self.R @ W
        s2 = ((self.y - self.Z @ b) ** 2).sum() / (self.df or np.nan)
        covariance = s2 * spread / np.outer(self.lengths, self.lengths)
        estimates, errors = b / self.lengths, np.sqrt(covariance.diagonal())
        if self.intercept:
            estimates = [self.mean - self.means @ estimates, *estimates]
            errors = [np.sqrt(s2 / self.n + self.means @ covariance @ self.means), *errors]
        table = model.coefficients.tail(self.p)
        np.testing.assert_allclose(model.estimates, estimates, tolerance)
        np.testing.assert_allclose(model.std_errors, errors, tolerance)
        np.testing.assert_allclose(table["vif"], spread.diagonal(), tolerance)
        np.testing.assert_allclose(table["standardized"], b / np.linalg.norm(self.y), tolerance)
        overall = [model.effective_df, model.mse, model.bias_percent + 1]
        mse = self.s2 * spread.trace() + ((b - self.b) ** 2).sum()
        bias = 100 * (1 - np.linalg.norm(W @ self.R) / self.p**0.5)
        np.testing.assert_allclose(overall, [(W @ self.R).trace(), mse, bias + 1], tolerance)
        rows = self.Z * self.lengths + self.means
        predicted = model.predict(rows, "confidence")
        variances = s2 * (self.intercept / self.n + np.vecdot(self.Z @ spread, self.Z))
        np.testing.assert_allclose(predicted["predicted"], self.mean + self.Z @ b, tolerance, 1e-9)
        np.testing.assert_allclose(predicted["std_error"], np.sqrt(variances), tolerance)


def test_sas_acetylene(reference, cli, tmp_path):
    _, printed = sas_fit(reference, "acetylene", "ridge")
    path = tmp_path / "outest.csv"
    cli(
        "ridge",
        reference / "sas/acetylene.csv",
        ACETYLENE,
        "--trace",
        "0 to 0.02 by .002",
        "--outest",
        path,
    )
    for ours, theirs in zip(pl.read_csv(path).rows(), printed["outest"], strict=True):
        for value, (name, text) in zip(ours, theirs.items(), strict=True):
            if text is None or name in ("_MODEL_", "_TYPE_", "_DEPVAR_"):
                assert value == text
            else:
                assert_prints_as(value, text)


def test_known_values_on_acetylene(reference):
    fit = eq.ols(ACETYLENE, reference / "sas/acetylene.csv")
    weighted = eq.ridge(fit, "vif-weighted")
    assert weighted.k == 0.17699
    assert_prints_as(weighted.coefficients["vif"].max(), "9.99995")
    assert_prints_as(weighted.bias_percent, "19.6156")
    assert_prints_as(eq.ridge(fit, "hkb").k, "2.68695e-5")
    assert_prints_as(eq.ridge(fit, "lawless-wang").k, "0.00316596")


def test_the_published_k_follow_from_the_published_vifs():
    """A design built to have the herd study's VIFs, and a limit that gives its θ."""
    vifs = "21.75254 15.32731 39.67365 8.88700 17.23765 20.71882 6.85061 16.29980 6.65902 7.75293"
    vifs = np.array(f"{vifs} 21.51806 17.26589 2.95334 1.13265".split(), float)
    ks = "0.01511 0.01064 0.02755 0.00617 0.01197 0.01439 0.00476 0.01132 0.00462 0.00538 0.01494"
    random = np.random.default_rng(0)
    basis = np.linalg.qr(np.column_stack([np.ones(60), random.normal(size=(60, 28))]))[0][:, 1:]
    own, partners = basis[:, :14], basis[:, 14:]
    X = np.hstack([own, own * np.sqrt(1 - 1 / vifs) + partners / np.sqrt(vifs)])
    y = random.normal(size=60)
    limit = Brute(X, y).vif(0.02755 * np.tile(vifs, 2) / vifs.max()).max() * (1 + 1e-9)
    ridge = eq.ridge(eq.ols_arrays(X, y), "vif-weighted", max_vif=limit)
    assert ridge.k == 0.02755
    for value, text in zip(
        ridge.coefficients["k"][1:15], f"{ks} 0.01199 0.00205 0.00079".split(), strict=True
    ):
        assert_prints_as(value, text)


@settings(max_examples=60)
@given(
    st.integers(0, 10_000),
    st.sampled_from([(30, 1), (30, 4), (1200, 3), (5, 9), (200, 70)]),
    st.booleans(),
    st.booleans(),
    st.floats(-3, 1),
)
def test_against_the_formulas(seed, shape, intercept, repeated, exponent):
    X, y = correlated(seed, *shape)
    if repeated:
        X = np.column_stack([X, 2 * X[:, 0]])
    intercept |= shape[1] > shape[0]  # Such columns would span a constant.
    fit, brute, k = eq.ols_arrays(X, y, intercept=intercept), Brute(X, y, intercept), 10**exponent
    brute.check(eq.ridge(fit, k), brute.inverse(k), 1e-6)
    ks = k * np.linspace(0.5, 2, brute.p)
    brute.check(eq.ridge(fit, ks), brute.inverse(ks), 1e-6)
    trace = eq.ridge_trace(fit, [1, k]).coefficients.tail(len(fit.terms))
    np.testing.assert_allclose(trace["estimate"], eq.ridge(fit, k).estimates, 1e-10)
    values, vectors = np.linalg.eigh(brute.R)
    omit = seed % brute.p
    kept = (np.arange(brute.p) >= omit) & (values > 1e-12)
    brute.check(eq.pcr(fit, omit), vectors[:, kept] / values[kept] @ vectors[:, kept].T, 1e-5)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(1, 5))
def test_every_rule_by_brute_force(seed, intercept):
    X, y = correlated(seed, 40, 5)
    fit, brute = eq.ols_arrays(X, y, intercept=intercept), Brute(X, y, intercept)
    values, vectors = np.linalg.eigh(brute.R)
    a, n, s2 = vectors.T @ brute.b, brute.n, brute.s2

    def best(criterion):
        start = min(np.linspace(-14, 3, 35), key=lambda x: criterion(np.exp(x)))
        bounds = (start - 0.5, start + 0.5)
        return np.exp(
            minimize_scalar(
                lambda x: criterion(np.exp(x)), bounds=bounds, options={"xatol": 1e-7}
            ).x
        )

    expected = {
        "hkb": 5 * s2 / (brute.b @ brute.b),
        "lawless-wang": 5 * s2 / (values @ a**2),
        "kibria-gm": np.prod(s2 / a**2) ** 0.2,
        "kibria-median": np.median(s2 / a**2),
        "mallows": best(lambda k: brute.rss(k) / s2 - n + 2 + 2 * brute.hat(k).trace()),
        "gcv": best(lambda k: n * brute.rss(k) / (n - intercept - brute.hat(k).trace()) ** 2),
        "press": best(brute.press),
    }
    compared = {row["rule"]: row["k"] for row in eq.ridge(fit).to_dict()["rules"]}
    assert {rule: compared[rule] for rule in expected} == pytest.approx(expected, 1e-4)
    assert eq.ridge(fit).k == eq.ridge(fit, "GCV").k == compared["gcv"]
    assert brute.vif(eq.ridge(fit, "vif", max_vif=1).k).max() == pytest.approx(1, 1e-9)
    press = eq.ridge_trace(fit, [0, 0.01, 1], press=True).summary["press"]
    np.testing.assert_allclose(press, [brute.press(k) for k in (0, 0.01, 1)], 1e-8)


def test_vif_weighted_equals_the_loop():
    herd = eq.simulate_herd(3000).drop("gc")
    X, y = herd.drop("PESNAS").to_numpy(), herd["PESNAS"].to_numpy()
    brute = Brute(X, y)
    weights = brute.vif(0) / brute.vif(0).max()
    step = next(i for i in range(1, 100_001) if brute.vif(i * 1e-5 * weights).max() <= 10)
    ridge = eq.ridge(eq.ols_arrays(X, y), "vif-weighted")
    assert ridge.k == pytest.approx(step * 1e-5, 1e-12)
    brute.check(ridge, brute.inverse(ridge.k * weights))
    assert eq.ridge(eq.ols_arrays(X, y), "vif-weighted", max_vif=100).k == 0


def test_more_terms_than_rows():
    X, y = correlated(1, 8, 12)
    fit, brute = eq.ols_arrays(X, y), Brute(X, y)
    rules = {row["rule"]: row for row in eq.ridge(fit).to_dict()["rules"]}
    assert {rule for rule in rules if rules[rule]["reason"] is None} == {
        "gcv",
        "press",
        "reml",
        "vif",
    }
    np.testing.assert_allclose(
        eq.ridge_trace(fit, [0.1], press=True).summary["press"], brute.press(0.1)
    )
    np.testing.assert_allclose(eq.pcr(fit, 0).estimates[1:], brute.b / brute.lengths, 1e-9)
    assert "cannot be estimated" in str(eq.ridge(fit, 0.1))
    with refused("hkb", "degrees of freedom"):
        eq.ridge(fit, "hkb")
    with refused("aliased"):
        eq.ridge(fit, "vif-weighted")


@pytest.mark.parametrize("rows", [30, 1500])
def test_factors_units_and_a_hidden_constant(rows, tmp_path):
    random = np.random.default_rng(2)
    f, (x, y) = np.resize(["a", "b", "c"], rows), random.normal(size=(2, rows))
    data = pl.DataFrame({"f": f, "x": x, "y": y + 100, "one": 1})
    brute = Brute(np.column_stack([f == "b", f == "c", x]), y + 100)
    expected = brute.mean + brute.hat(0.3) @ brute.y
    for right in ("f + x", "0 + f + x", "f + I(x * 1e200)", "f + one + x", "0 + x + one + f"):
        ridge = eq.ridge(eq.ols(f"y ~ {right}", data), 0.3)
        ridge.save(tmp_path / "m.json")
        for model in (ridge, eq.load(tmp_path / "m.json")):
            np.testing.assert_allclose(model.predict(data)["predicted"], expected, 1e-11)
            assert "Ridge" in str(model)
    by_name = eq.ridge(eq.ols("y ~ f + x", data), "F=0,2 x=0.1")
    assert by_name.coefficients["k"].to_list() == [0, 0.2, 0.2, 0.1]
    assert by_name.coefficients.equals(eq.ridge(eq.ols("y ~ f + x", data), [0.2, 0.1]).coefficients)


def test_k_of_0_keeps_the_digits_on_filip(reference):
    fit = eq.ols("y ~ poly(x, 10)", reference / "nist/filip.csv")
    np.testing.assert_allclose(eq.ridge(fit, 0).estimates, fit.estimates, 1e-7)
    np.testing.assert_allclose(eq.ridge(fit, 0).std_errors, fit.std_errors, 1e-7)


def test_the_equivalent_penalty():
    X, y = correlated(3)
    ridge = eq.ridge(eq.ols_arrays(X, y), 0.05)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    slopes = np.linalg.solve(Z.T @ Z + ridge.equivalent_penalty * np.eye(5), Z.T @ y)
    np.testing.assert_allclose(ridge.estimates[1:], slopes / X.std(axis=0), 1e-10)


@pytest.mark.parametrize(
    "options", ["--k vif-weighted --max-vif 1,5", "--k 0,03", "--pcomit 1", "--k 0.1,0.2"]
)
def test_saved_models_answer_alike(cli, examples, tmp_path, options):
    data, model = examples / "consumo.tsv", tmp_path / "m.json"
    result = cli("ridge", data, "Consumo ~ . - i", *options.split(), "--save", model, "--json").json
    assert eq.load(model).to_dict() == result
    assert "p_value" not in json.dumps(result)
    estimates = [row["estimate"] for row in result["coefficients"]]
    first = cli("predict", model, data).out.splitlines()[1].split(",")[1]
    assert float(first) == pytest.approx(np.dot(estimates, [1, 139, 0.115]))
    assert "least-squares fit" in cli("collinearity", model).err


def test_what_it_says():
    X, y = correlated(4, 20_000, 3)
    fit = eq.ols_arrays(X, y)
    assert "The estimate of" in str(eq.ridge(fit, 5))
    assert "The estimate of" not in str(eq.ridge(fit))
    assert "no confidence interval" in " ".join(str(eq.ridge(fit)).split())
    assert "gcv chose it" in str(eq.ridge(fit))
    exact = eq.ridge(eq.ols_arrays(X[:50], X[:50].sum(axis=1)), "gcv")
    assert exact.k == 0
    assert "lower boundary" in str(exact)
    unrelated = eq.ridge(eq.ols_arrays([1, 2, 3, 4, 5], [1, -1, 0, -1, 1.01]), "gcv")
    assert "upper boundary" in str(unrelated)
    assert unrelated.to_dict()["on_boundary"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.01 to 0.05 by .001", [i / 1000 for i in range(10, 51)]),
        ("0,01 TO 0,03 BY 0,01", [0.01, 0.02, 0.03]),
        ("0, 0.1 to .25 by .1; 1e1", [0, 0.1, 0.2, 10]),
        ("0,5, 1", [0.5, 1]),
        ("1 to 0 by -0.5", [1, 0.5, 0]),
    ],
)
def test_grids(text, expected):
    assert eq.ridge_trace(eq.ols_arrays(*correlated(0)), text).k.tolist() == expected


@given(st.text("0123456789 .,-e=xtoby;", max_size=20))
def test_any_text_for_k_fits_or_is_refused(text):
    fit = eq.ols_arrays(*correlated(0, 10, 2))
    for call in (eq.ridge, eq.ridge_trace):
        try:
            json.dumps(call(fit, text).to_dict(), allow_nan=False)
        except eq.EsquadroError as error:
            assert str(error)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--k", "-0.1"], "not negative"),
        (["--k", "nan"], "no rule"),
        (["--k", "0.1 0.2 0.3"], "3 values of k for 2 terms"),
        (["--k", "Rendaa=1"], "Did you mean"),
        (["--trace", "0.05 to 0.01 by .001"], "empty"),
        (["--trace", ""], "empty"),
        (["--trace", "0 to 1 by 0"], "step"),
        (["--trace", "0 to 1e99 by 1e-99"], "more than 10,000"),
        (["--k", "vif", "--max-vif", "0"], "No k can"),
        (["--k", "vif-weighted", "--max-vif", "0.01"], "No θ up to 1"),
        (["--pcomit", "2"], "from 0 to 1"),
        (["--pcomit", "1", "--k", "1"], "replace ridge"),
        (["--outest", "a.csv", "--save", "a.csv"], "two outputs"),
    ],
)
def test_bad_options(cli, examples, options, message):
    run = cli("ridge", examples / "consumo.tsv", "Consumo ~ . - i", *options)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_outest_and_plots(cli, examples, tmp_path):
    fit = eq.ols("Consumo ~ . - i", examples / "consumo.tsv")
    table = eq.pcr(fit, 1).outest(seb=True, stb=True)
    assert table["_TYPE_"].to_list() == ["PARMS", "SEB", "IPCVIF", "IPC", "IPCSEB", "IPCSTB"]
    assert table["_PCOMIT_"].to_list() == [None, None, 1, 1, 1, 1]
    assert table.row(4)[6:9] == tuple(eq.pcr(fit, 1).std_errors)
    fit.save(model := tmp_path / "m.json")
    assert cli("ridge", model, "--plot", tmp_path / "r.png").code == 0
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    assert "holds no rows" in cli("ridge", model, "--k", "press").err


def test_fourteen_labels_do_not_overlap():
    fit = eq.ols("PESNAS ~ . - gc", eq.simulate_herd(2000))
    figure = eq.ridge_trace(fit, "0.01 to 0.05 by .001").plot().figure
    figure.draw_without_rendering()
    for axes in figure.axes:
        heights = sorted(
            axes.transAxes.transform(text.xyann)[1]
            for text in axes.texts
            if text.get_text() in fit.terms
        )
        assert len(heights) == 14
        assert np.diff(heights).min() >= 9 * figure.dpi / 72
