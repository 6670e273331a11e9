"""Wide ridge, held to the p × p formulas; the table of remedies, to brute force and simulation."""

from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from oracle import SERIES, assert_alike, refused
from scipy.optimize import minimize_scalar

import esquadro as eq


def markers(seed, rows=30, columns=140):
    """Simulated."""
    random = np.random.default_rng(seed)
    X = random.binomial(2, 0.4, (rows, columns)) + 2 * random.normal(size=(rows, 1))
    return X, 5 + X @ random.normal(0, 0.2, columns) + 2 * random.normal(size=rows)


def primal(X, y, k, w=None, free=0, scaled_by=None):
    """The first `free` columns have no penalty."""
    w = np.ones(len(y)) if w is None else w
    basis = X if scaled_by is None else scaled_by
    weights = w if scaled_by is None else np.ones(len(basis))
    lengths = weights @ (basis - np.average(basis, axis=0, weights=weights)) ** 2
    lengths[:free] = 0
    A = np.column_stack([np.ones(len(y)), X])
    return np.linalg.solve((A.T * w) @ A + k * np.diag([0, *lengths]), (A.T * w) @ y)


@pytest.mark.parametrize("seed", range(4))
def test_wide_ridge_is_the_primal(seed, write):
    X, y = markers(seed)
    w = np.random.default_rng(seed).uniform(1, 3, len(y))
    fit = eq.ols_arrays(X, y, weights=w)
    np.testing.assert_allclose(eq.ridge(fit, 0.3).estimates, primal(X, y, 0.3, w), 1e-8)
    kept = eq.ridge(fit, 0.3, keep=["x1", "x2"])
    np.testing.assert_allclose(kept.estimates, primal(X, y, 0.3, w, 2), 1e-8)
    path = write(pl.DataFrame(X).with_columns(y=y).write_csv(separator=";", decimal_comma=True))
    from_file = eq.ridge(eq.ols("y ~ .", path), 0.3, trace=[0.1, 2])
    np.testing.assert_allclose(from_file.estimates, primal(X, y, 0.3), 1e-8)
    traced = from_file.trace.coefficients.filter(k=2)["estimate"]
    np.testing.assert_allclose(traced, primal(X, y, 2)[1:], 1e-8)


@pytest.mark.parametrize("free", [0, 2])
def test_press_leaves_each_row_out(free):
    X, y = markers(5)
    errors = []
    for i in range(len(y)):
        b = primal(np.delete(X, i, 0), np.delete(y, i), 0.5, free=free, scaled_by=X)
        errors.append(y[i] - b[0] - X[i] @ b[1:])
    trace = eq.ridge_trace(eq.ols_arrays(X, y), [0.5], keep=["x1", "x2"][:free])
    assert trace.summary["press"][0] == pytest.approx(np.sum(np.square(errors)), 1e-8)


@pytest.mark.parametrize("columns", [6, 140])
def test_reml_and_gcv_from_the_n_by_n_matrices(columns):
    X, y = markers(7, 60, columns)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    G, ones, n = Z @ Z.T / len(y), np.ones(len(y)), len(y)

    def deviance(log_k):
        inverse = np.linalg.inv(np.eye(n) + G / np.exp(log_k))
        P = inverse - np.outer(ones @ inverse, ones @ inverse) / inverse.sum()
        return (n - 1) * np.log(y @ P @ y) - np.linalg.slogdet(inverse)[1] + np.log(inverse.sum())

    def gcv(log_k):
        residual = np.linalg.inv(np.eye(n) + G / np.exp(log_k)) - 1 / n
        return np.sum((residual @ y) ** 2) / np.trace(residual) ** 2

    for rule, criterion in (("gcv", gcv), ("reml", deviance)):
        ridge = eq.ridge(eq.ols_arrays(X, y), rule)
        best = minimize_scalar(criterion, bounds=(-8, 6), options={"xatol": 1e-8})
        assert ridge.k == pytest.approx(np.exp(best.x), 1e-4)
    assert ridge.variance_share == pytest.approx(columns / (columns + n * ridge.k))


def test_reml_finds_the_heritability():
    random = np.random.default_rng(0)
    shares = []
    for _ in range(30):
        X = random.binomial(2, 0.5, (200, 250)) * 2**0.5
        y = X @ random.normal(0, (0.4 / 250) ** 0.5, 250) + random.normal(0, 0.6**0.5, 200)
        found = eq.ridge(eq.ols_arrays(X, y), "reml").to_dict()
        shares.append([found["variance_share"], *found["variance_share_interval"]])
    assert np.mean(shares, axis=0)[0] == pytest.approx(0.4, abs=0.05)
    assert sum(low < 0.4 < high for _, low, high in shares) >= 26


def test_wide_principal_components():
    X, y = markers(8)
    left, values, right = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0), full_matrices=False)
    slopes = (y @ left / values)[:5] @ right[:5] / X.std(axis=0)
    fit = eq.ols_arrays(X, y)
    for own in (eq.pcr(fit, components=5), eq.pcr(fit, 135)):
        np.testing.assert_allclose(own.estimates[1:], slopes, 1e-8)
    for model in (eq.pcr(fit), eq.ridge(fit), eq.ridge(fit, "cv")):
        assert_alike(eq.loads(model.saved()).to_dict(), model.to_dict())


def test_a_plain_fit_names_the_way_out(cli, write):
    X, y = markers(9)
    path = write(pl.DataFrame(X).with_columns(y=y).write_csv())
    run = cli("fit", path, "-y", "y")
    assert run.code == 2 and "esquadro ridge" in run.err
    with refused("more terms than rows"):
        eq.check(eq.ols_arrays(X, y))
    assert cli("ridge", path, "-y", "y", "--k", "reml", "--json").json["variance_share"] > 0


def test_groups_that_move_together():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 5000))
    X[:, [7, 4000, 4999]] = X[:, [3]] * [1, -2, 3] + 0.1 * random.normal(size=(80, 3))
    X[:, 11] = X[:, 10]
    X[:, 20] = 4
    diagnosis = eq.collinearity(eq.ols_arrays(X, random.normal(size=80)))
    found = diagnosis.groups.group_by("group", maintain_order=True).agg("term")["term"].to_list()
    assert found == [["x4", "x8", "x4001", "x5000"], ["x11", "x12"]]
    assert diagnosis.groups["correlation"][2] == pytest.approx(np.corrcoef(X.T[[3, 4000]])[0, 1])
    assert diagnosis.rank == 79 and 77 < diagnosis.effective_rank < 79


def folded(data, work, but=()):
    """The squared error of each row, where `work` fits the other folds."""
    data = data.filter(~pl.col("fold").is_in(but))
    parts = data.partition_by("fold")
    each = (work(data.filter(pl.col("fold") != own["fold"][0])).predict(own) for own in parts)
    return np.concatenate(
        [(p["predicted"] - own["y"]) ** 2 for p, own in zip(each, parts, strict=True)]
    )


DATA = SERIES.with_columns(fold=pl.int_range(pl.len()) % 4, near=pl.col("x") + pl.col("u") / 20)
FORMULA = "y ~ x + near + z + v"


def test_the_table_of_remedies_by_brute_force():
    table = eq.remedies(eq.ols(FORMULA, DATA), folds="fold").methods
    errors = dict(table["method", "cv_error"].rows())

    def dropped(rows):
        return eq.ols(eq.select(eq.ols(FORMULA, rows), "vif").formula, rows)

    def tuned(rows):
        def of(count):
            return lambda own: eq.pcr(eq.ols(FORMULA, own), 4 - count)

        return min(map(of, range(1, 5)), key=lambda work: folded(rows, work).mean())(rows)

    works = {"least_squares": lambda rows: eq.ols(FORMULA, rows), "vif": dropped, "pcr": tuned}
    for name, work in works.items():
        assert errors[name] == pytest.approx(folded(DATA, work).mean(), 1e-9)


def test_ridge_and_selection_by_cross_validation():
    fit = eq.ols(FORMULA, DATA)
    ridge = eq.ridge(fit, folds="fold", keep="z")
    again = folded(DATA, lambda rows: eq.ridge(eq.ols(FORMULA, rows), ridge.k, keep="z"))
    assert ridge.cv_error == pytest.approx(again.mean(), 1e-9)

    def error(k):
        return folded(DATA, lambda rows: eq.ridge(eq.ols(FORMULA, rows), k)).mean()

    k = eq.ridge(fit, "cv", folds="fold").k
    assert error(k) < min(error(2 * k + 1e-3), error(k / 2) + 1e-12)

    def best_pair(rows):
        pairs = combinations(["x", "near", "z", "v"], 2)
        return max((eq.ols("y ~ " + "+".join(own), rows) for own in pairs), key=lambda one: one.r2)

    models = eq.select(fit, criterion="cv", folds="fold").models
    assert models["cv_error"][1] == pytest.approx(folded(DATA, best_pair).mean(), 1e-9)


def verdicts(rows, columns, closeness, signal, runs=30):
    found = Counter()
    for seed in range(runs):
        random = np.random.default_rng(seed)
        X = random.normal(size=(rows, 1)) + closeness * random.normal(size=(rows, columns))
        y = signal * X.mean(axis=1) + random.normal(size=rows)
        found[eq.remedies(eq.ols_arrays(X, y), folds=5).verdict] += 1
    return found


def test_the_verdict_by_simulation():
    assert verdicts(1000, 4, 0.1, 2)["least_squares"] >= 28
    crowded = verdicts(50, 30, 0.1, 2)
    assert crowded["remedy"] >= 18 and not crowded["least_squares"]


def test_a_report_compares_them_where_collinearity_calls_for_it():
    assert eq.report(eq.ols(FORMULA, DATA[:40])).to_dict()["remedies"]["methods"]
    assert eq.report(eq.ols("y ~ x + z", DATA)).to_dict()["remedies"] is None


@pytest.mark.parametrize("k", [0, 0.05])
def test_path_analysis_from_the_correlations(k):
    R = np.corrcoef(DATA["x", "near", "z", "v", "y"].to_numpy().T)
    direct = np.linalg.solve(R[:4, :4] + k * np.eye(4), R[4, :4])
    path = eq.path(eq.ols(FORMULA, DATA), k)
    expected = np.column_stack([direct, R[:4, :4] @ direct - direct, R[4, :4]])
    np.testing.assert_allclose(path.effects["direct", "indirect", "correlation"], expected, 1e-8)
    assert path.to_dict()["terms"][0]["via"]["z"] == pytest.approx(R[0, 2] * direct[2])
    assert path.residual_effect == pytest.approx((1 - direct @ R[4, :4]) ** 0.5)
    with refused("exact combinations"):
        eq.path(eq.ols("y ~ x + u + near + I(x + u)", DATA))


def test_the_textbooks_path(reference, cli, tmp_path):
    data = reference / "trials/trilha.csv"
    found = cli("path", data, "w ~ v + s + z", "--json", "--plot", tmp_path / "p.svg").json
    figures = [*(row["direct"] for row in found["terms"]), found["residual_effect"]]
    np.testing.assert_allclose(figures, [0.858752, 0.510725, 0.488769, 0.105213], atol=1e-6)


def test_absorbed_groups_do_not_leak_into_the_folds():
    random = np.random.default_rng(0)
    data = pl.DataFrame(random.normal(size=(60, 150))).with_columns(
        y=random.normal(size=60), g=pl.int_range(60) // 4, fold=pl.int_range(60) % 4
    )
    formula = "y ~ . - fold | g"
    fit = eq.ols(formula, data)
    again = folded(data, lambda rows: eq.pls(formula, rows, components=3, folds=2))
    assert eq.pls(formula, data, components=3, folds="fold").cv_error == pytest.approx(again.mean())
    table = eq.remedies(fit, folds=4).methods
    assert "least_squares" not in table["method"] and table["r2"].max() < 0.15


def test_small_groups_of_tall_data_stay_whole():
    random = np.random.default_rng(0)
    data = pl.DataFrame(random.normal(size=(2400, 60)))
    data = data.with_columns(y=random.normal(size=2400), g=pl.int_range(2400) // 2)
    errors = eq.lasso("y ~ . | g", data, folds=5).path["cv_error"]
    assert errors[-1] > 1.02 * errors[0]


def tall_in_small_groups():
    """Simulated. The folds cut each group of four, and a herd holds whole groups."""
    random = np.random.default_rng(0)
    rows = np.arange(2400)
    data = pl.DataFrame(random.normal(size=(2400, 3)), ["x", "z", "y"])
    return data.with_columns(
        g=rows // 4, h=rows % 7, fold=rows % 4, herd=rows // 400, w=1 + rows % 3
    )


@pytest.mark.parametrize("absorbed", ["g", "h + g"])
def test_folds_that_cut_small_groups_of_tall_data_do_not_flatter(absorbed, write, monkeypatch):
    monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 701)
    data = tall_in_small_groups()
    formula = f"y ~ x + z | {absorbed}"
    errors = folded(data, lambda rows: eq.ols(formula, rows, weights="w"))
    by_refitting = np.average(errors, weights=data.sort("fold", maintain_order=True)["w"])
    for rows in (data, write(data.write_csv())):
        fit = eq.pls(formula, rows, components=2, folds="fold", weights="w")
        assert fit.cv_error == pytest.approx(by_refitting)


def test_past_the_memory_only_folds_that_cut_small_groups_are_refused(monkeypatch):
    monkeypatch.setattr("esquadro.limits.CUT_GROUP_CELLS", 3 * 2399)
    data = tall_in_small_groups()
    with refused('"fold" cut across', "keeps each group whole"):
        eq.lasso("y ~ x + z | g", data, folds="fold")
    for folds in ("herd", "g", 4):
        # With a whole group left out, its own mean is taken off: 3/4 of the variance is left.
        error = eq.lasso("y ~ x + z | g", data, folds=folds).cv_error
        assert error == pytest.approx(0.75, abs=0.06)


def test_random_folds_do_not_flatter_noise_in_two_crossed_small_factors():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 2400))
    data = {"x": x, "y": y, "g": np.arange(2400) // 4, "h": random.permutation(2400) // 6}
    # No prediction of a row that was left out can beat the variance of pure noise.
    assert eq.lasso("y ~ x | g + h", data, folds=4).cv_error > 0.95


def test_scattered_gaps_are_not_allowed_to_take_most_rows():
    X, y = markers(0)
    X[np.arange(140) % 25, np.arange(140)] = np.nan
    with refused("only 5 of 30", "Impute"):
        eq.lasso("y ~ .", pl.DataFrame(X).with_columns(y=y))
