"""The lasso, held to its optimality conditions; PLS, to its Krylov space; both, to brute force."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import SERIES, assert_alike, refused

import esquadro as eq


def collinear(seed, rows, columns, closeness=0.1):
    """Simulated."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3)) @ random.normal(size=(3, columns))
    X = (X + closeness * random.normal(size=X.shape)) * random.uniform(0.1, 9, columns) + 50
    y = X[:, :2] @ [1, -1] + random.normal(size=rows)
    return X, y, pl.DataFrame(X).with_columns(y=y)


def standard(X, weights):
    centred = X - np.average(X, axis=0, weights=weights)
    deviations = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    return centred / deviations, deviations


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.sampled_from([(15, 4), (200, 12), (30, 60), (25, 700), (3000, 5)]),
    st.sampled_from([1.0, 0.1, 1e-4, 0.0]),
    st.sampled_from([1.0, 0.3]),
    st.booleans(),
)
def test_the_optimality_conditions_hold_along_the_path(seed, shape, closeness, mix, is_weighted):
    X, y, data = collinear(seed, *shape, closeness)
    w = np.random.default_rng(seed).uniform(1, 4, len(y)) ** is_weighted
    options = {"weights": "w"} if is_weighted else {}
    lasso = eq.lasso("y ~ . - w", data.with_columns(w=w), mix=mix, folds=3, **options)
    Z, deviations = standard(X, w)
    target, unit = standard(y, w)
    for penalty in lasso.path["penalty"][::9]:
        own = dict(lasso.path_coefficients.filter(penalty=penalty)["term", "estimate"].rows())
        b = np.array([own.get(name, 0.0) for name in data.columns[:-1]]) * deviations / unit
        size = penalty / unit
        gradient = (w * (target - Z @ b)) @ Z / w.sum() - size * (1 - mix) * b
        breach = np.where(
            b, gradient - size * mix * np.sign(b), (abs(gradient) - size * mix).clip(0)
        )
        assert abs(breach).max() < 1e-8


def test_smooth_spectra_go_far_down_the_path():
    random = np.random.default_rng(0)
    peaks = np.exp(-np.square(np.linspace(0, 1, 250) - random.uniform(size=(12, 1))) / 0.02)
    amounts = random.uniform(size=(30, 12))
    X = amounts @ peaks + 1e-4 * random.normal(size=(30, 250))
    data = pl.DataFrame(X).with_columns(y=X[:, 100] - 2 * X[:, 115] + X[:, 130])
    lasso = eq.lasso("y ~ .", data)
    assert lasso.penalty < lasso.path["penalty"][0] / 100
    assert eq.lasso("y ~ .", data, penalty=1e-7).r2 > lasso.r2


def test_a_factor_enters_whole_whatever_its_coding():
    one = eq.lasso("y ~ x + z + f", SERIES)
    renamed = SERIES.with_columns(pl.col("f").replace({"a": "z"}))
    other = eq.lasso("y ~ x + z + f", renamed)
    dummies = one.path_coefficients.filter(pl.col("term").str.starts_with("f["))
    assert set(dummies.group_by("penalty").len()["len"]) == {SERIES["f"].n_unique() - 1}
    np.testing.assert_allclose(one.path["cv_error"], other.path["cv_error"], 1e-8)
    np.testing.assert_allclose(*(own.fitted()["fitted"] for own in (one, other)), 1e-8)


@pytest.mark.parametrize("rows", [200, 4000])
def test_kept_terms_and_absorbed_factors_have_no_penalty(rows):
    data = collinear(0, rows, 5, 1.0)[2].with_columns(g=pl.int_range(rows) % 7)
    kept = eq.lasso("y ~ column_0 + column_1 + C(g)", data, keep="g", penalty=1e9)
    plain = eq.ols("y ~ C(g)", data)
    np.testing.assert_allclose(kept.fitted()["fitted"], plain.fitted()["fitted"], 1e-9)
    formula = "y ~ column_0 + column_1 | g"
    for free in (eq.lasso(formula, data, penalty=0), eq.pls(formula, data, components=2)):
        expected = eq.ols(formula, data).predict(data)["predicted"]
        np.testing.assert_allclose(free.predict(data)["predicted"], expected, 1e-8)


def krylov(X, y, count):
    """PLS is least squares within the span of X'y, X'X X'y and so on."""
    Z, deviations = standard(X, None)
    basis = np.zeros((X.shape[1], 0))
    vector = Z.T @ (y - y.mean())
    for _ in range(count):
        basis = np.linalg.qr(np.column_stack([basis, vector]))[0]
        vector = Z.T @ (Z @ basis[:, -1])
    slopes = basis @ np.linalg.lstsq(Z @ basis, y - y.mean())[0] / deviations
    return np.append(y.mean() - X.mean(axis=0) @ slopes, slopes)


@pytest.mark.parametrize("shape", [(40, 6), (30, 150), (2500, 8)])
def test_pls_and_its_errors_by_brute_force(shape, any_batches):
    X, y, data = collinear(1, *shape, 1.0)
    farm = np.arange(len(y)) ** 2 % 7
    pls = eq.pls("y ~ .", data.with_columns(farm=farm), components=4, folds="farm")
    np.testing.assert_allclose(pls.estimates, krylov(X, y, 4), 1e-7)
    errors = np.empty(len(y))
    for out in (farm == own for own in set(farm)):
        b = krylov(X[~out], y[~out], 4)
        errors[out] = y[out] - b[0] - X[out] @ b[1:]
    assert pls.cv_error == pytest.approx(np.mean(errors**2), 1e-8)
    assert np.mean(pls.importance**2) == pytest.approx(1)


def test_folds_do_not_depend_on_batches_or_on_where_the_data_are(tmp_path, monkeypatch):
    data = collinear(2, 2600, 4)[2].with_columns(f=pl.int_range(2600) % 300)
    data = data.with_columns(pl.when(pl.col("f") != 5).then("column_0"))
    data.write_parquet(tmp_path / "d.parquet")
    for folds in (None, "f"):
        whole = eq.lasso("y ~ . - f", data, folds=folds).path["cv_error"]
        with monkeypatch.context() as patch:
            patch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 177)
            parted = eq.lasso("y ~ . - f", tmp_path / "d.parquet", folds=folds)
        np.testing.assert_allclose(parted.path["cv_error"], whole, 1e-9)
    assert eq.lasso("y ~ . - f", data, seed=1).cv_error != eq.lasso("y ~ . - f", data).cv_error


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is absent")
@pytest.mark.parametrize("mix", [1, 0.5])
def test_against_glmnet(tmp_path, mix):
    data = collinear(3, 90, 7, 2.0)[2].with_columns(fold=pl.int_range(90) % 5 + 1)
    data.write_csv(tmp_path / "d.csv")
    lasso = eq.lasso("y ~ .", data, folds="fold", mix=mix)
    lasso.path.write_csv(tmp_path / "path.csv")
    script = f"""
    if (!require(glmnet, quietly = TRUE)) quit(status = 77)
    d <- read.csv("d.csv"); x <- as.matrix(d[1:7])
    cv <- cv.glmnet(x, d$y, foldid = d$fold, alpha = {mix}, lambda = read.csv("path.csv")$penalty,
                    thresh = 1e-20)
    options(digits = 15)
    cat(glmnet(x, d$y, alpha = {mix})$lambda[1], cv$lambda.1se, cv$cvm, cv$cvsd,
        as.vector(coef(cv, s = "lambda.min")))
    """
    (tmp_path / "s.R").write_text(script)
    run = subprocess.run(["Rscript", "s.R"], cwd=tmp_path, capture_output=True, check=False)
    if run.returncode == 77:
        pytest.skip("glmnet is absent")
    ours = [lasso.path["penalty"][0], lasso.to_dict()["penalty_1se"], *lasso.path["cv_error"]]
    ours += [*lasso.path["cv_std_error"], *lasso.estimates]
    np.testing.assert_allclose(ours, list(map(float, run.stdout.split())), 1e-6, 1e-8)


@pytest.mark.parametrize("method", [eq.lasso, eq.pls])
def test_awkward_columns_and_folds(method):
    data = collinear(4, 30, 3, 1.0)[2]
    plain = method("y ~ .", data)
    with_constant = method("y ~ .", data.with_columns(one=0.1))
    np.testing.assert_allclose(with_constant.estimates, [*plain.estimates, 0], 1e-8)
    assert 'given 0: "one"' in str(with_constant)
    twins = method("y ~ .", data.with_columns(twin="column_0"))
    assert twins.r2 == pytest.approx(plain.r2, abs=0.01)
    lone = method("y ~ .", data.with_columns(f=pl.Series(["rare"] + ["common"] * 29)))
    assert "one fold alone" in str(lone)
    with refused("more folds than rows"):
        method("y ~ .", data, folds=31)
    with refused("at least 2 folds"):
        method("y ~ .", data.with_columns(farm=1), folds="farm")


@pytest.mark.parametrize("command", ["lasso", "pls"])
def test_the_commands_save_draw_and_export(cli, tmp_path, command):
    collinear(5, 40, 120)[2].write_csv(data := tmp_path / "d.csv")
    files = [tmp_path / name for name in ("m.json", "p.png", "o.csv")]
    options = ["--save", files[0], "--plot", files[1], "-o", files[2], "--folds", 4]
    found = cli(command, data, "-y", "y", *options, "--json").json
    assert_alike(eq.load(files[0]).to_dict(), found, ["notes"])
    assert pl.read_csv(files[2]).height == 121 and files[1].stat().st_size
    assert "Validação cruzada" in cli(command, data, "-y", "y", "--lang", "pt").out
    assert cli("predict", files[0], data).code == 0
