"""Collinearity against SAS, brute force and exact arithmetic. Unless named, data is simulated."""

import json
import shlex
from fractions import Fraction

import flint
import numpy as np
import polars as pl
import pytest
from designs import correlated
from hypothesis import given, strategies as st
from oracle import exact_fit, refused
from sas import assert_prints_as, sas_fit

import esquadro as eq


def brute_vif(X):
    return np.linalg.inv(np.corrcoef(X.T)).diagonal()


@pytest.fixture
def shares():
    random = np.random.default_rng(0)
    A, B, C, _ = random.dirichlet([6, 6, 6, 0.15], 300).T * 100
    age, noise = random.normal(size=(2, 300))
    return pl.DataFrame({"y": age + 0.01 * A + noise, "A": A, "B": B, "C": C, "age": age})


def test_sas_fitness(reference):
    fit, printed = sas_fit(reference, "fitness", "full")
    result = eq.collinearity(fit).to_dict()
    for term, column, theirs in zip(
        result["terms"], result["columns"], printed["parameters"][1:], strict=True
    ):
        assert_prints_as(term["vif"], theirs["vif"])
        assert_prints_as(term["tolerance"], theirs["tol"])
        assert_prints_as(column["standardized"], theirs["stb"])
    ours = result["uncentered"]
    for i, theirs in enumerate(printed["collin"]):
        assert_prints_as(ours["eigenvalues"][i], theirs["eigenvalue"])
        assert_prints_as(ours["condition_indices"][i], theirs["condition_index"])
        for j, term in enumerate(fit.terms):
            assert_prints_as(ours["proportions"][i][j], theirs[term])
            assert_prints_as(
                result["estimate_correlations"]["matrix"][i][j], printed["corrb"][i][term]
            )


@given(st.integers(0, 10_000), st.sampled_from([(20, 2), (60, 5), (1500, 4), (400, 70)]))
def test_against_numpy(seed, shape):
    X, y = correlated(seed, *shape)
    result = eq.collinearity(eq.ols_arrays(X, y))
    R, design = np.corrcoef(X.T), np.column_stack([np.ones(len(X)), X])
    values, vectors = np.linalg.eigh(R)
    tolerance = 1e-13 * values[-1] / values[0]
    shares = vectors[:, ::-1] ** 2 / values[::-1]
    unit = design / np.linalg.norm(design, axis=0)
    np.testing.assert_allclose(result.terms["vif"], brute_vif(X), tolerance)
    np.testing.assert_allclose(result.correlations, R, atol=1e-11)
    np.testing.assert_allclose(result.centered.eigenvalues, values[::-1], tolerance)
    np.testing.assert_allclose(
        result.centered.proportions.T, shares / brute_vif(X)[:, None], atol=1e-6
    )
    np.testing.assert_allclose(result.uncentered.eigenvalues, np.linalg.svdvals(unit) ** 2, 1e-8)
    assert abs(result.pairs[0][2]) == pytest.approx(np.abs(np.triu(R, 1)).max())
    for finding in result.dependencies:
        columns = {f"x{j + 1}": column for j, column in enumerate(X.T)} | {"": 1}
        left = columns[finding.equation.left]
        residual = left - sum(slope * columns[name] for slope, name in finding.equation.terms)
        assert residual.var() / left.var() == pytest.approx(finding.unexplained, 1e-5)


def test_small_eigenvalues_and_large_vifs_on_filip(reference):
    data = pl.read_csv(reference / "nist/filip.csv")
    result = eq.collinearity(eq.ols("y ~ poly(x, 10)", data))
    powers = [[Fraction(x) ** power for x in data["x"]] for power in range(11)]
    centred = [[value - sum(column) / len(column) for value in column] for column in powers[1:]]
    inverse = exact_fit(powers[1:], data["y"].to_numpy()).inverse
    vif = [float(inverse[j][j] * sum(v * v for v in centred[j - 1])) for j in range(1, 11)]
    np.testing.assert_allclose(result.columns["vif"], vif, 1e-11)
    for ours, columns in ((result.centered, centred), (result.uncentered, powers)):
        # D⁻¹G is rational, and has the eigenvalues of the scaled cross-products.
        gram = [[sum(map(Fraction.__mul__, a, b)) for b in columns] for a in columns]
        rows = [
            [flint.fmpq(*(v / row[i]).as_integer_ratio()) for v in row]
            for i, row in enumerate(gram)
        ]
        roots = sorted(
            float(root.real) for root, _ in flint.fmpq_mat(rows).charpoly().complex_roots()
        )
        assert roots[0] < 1e-17
        np.testing.assert_allclose(ours.eigenvalues, roots[::-1], 1e-9)
        np.testing.assert_allclose(ours.proportions.sum(axis=0), 1, 1e-12)


def test_small_eigenvalues_of_a_wide_design():
    X, y = correlated(7, 300, 80)
    X[:, 1], X[:, 3] = X[:, 0] + 1e-3 * X[:, 1], X[:, 2] + 1e-2 * X[:, 3]
    centred = X - X.mean(axis=0)
    expected = np.linalg.svdvals(centred / np.linalg.norm(centred, axis=0)) ** 2
    assert 1e-12 < expected[-1] / expected[0] < 1e-8
    np.testing.assert_allclose(
        eq.collinearity(eq.ols_arrays(X, y)).centered.eigenvalues, expected, 1e-9
    )


def test_gvif_is_the_ratio_of_determinants_under_any_reference():
    random = np.random.default_rng(1)
    f = random.integers(0, 4, 90)
    data = {"f": f, "x": f + random.normal(size=90), "y": random.normal(size=90)}
    R = np.corrcoef([f == 1, f == 2, f == 3, data["x"], data["x"] ** 2])
    gvif = np.linalg.det(R[:3, :3]) * np.linalg.det(R[3:, 3:]) / np.linalg.det(R)
    for factor in ("C(f)", "C(f, ref=2)", "0 + C(f)"):
        terms = eq.collinearity(eq.ols(f"y ~ {factor} + poly(x, 2)", data)).terms
        assert terms["df"].to_list() == [3, 2]
        np.testing.assert_allclose(terms["vif"], gvif, 1e-10)


@pytest.mark.parametrize("rows", [40, 1500])
def test_vif_is_centred_whether_or_not_a_constant_was_added(rows):
    X, y = correlated(2, rows)
    with_ones = np.column_stack([X, np.ones(rows)])
    for design, intercept in ((X, False), (with_ones, False), (with_ones, True)):
        result = eq.collinearity(eq.ols_arrays(design, y + 50, intercept=intercept))
        np.testing.assert_allclose(result.terms["vif"][:5], brute_vif(X), 1e-9)
        assert "Collinearity" in str(result)


def test_shares_of_a_fixed_sum(shares):
    result = eq.collinearity(eq.ols("y ~ A + B + C + age", shares)).to_dict()
    (found,) = result["dependencies"]
    assert found["source"] == "fixed_sum"
    assert found["unharmed"] == ["age"]
    assert found["term"] == "C"
    slopes = np.polynomial.polynomial.polyfit(shares["A"] + shares["B"], shares["C"], 1)
    assert [on["coefficient"] for on in found["on"]] == pytest.approx(slopes[[0, 1, 1]], 0.02)
    with_it, without = (
        brute_vif(shares[:, 1:].to_numpy()),
        brute_vif(shares["A", "B", "age"].to_numpy()),
    )
    widening = {row["term"]: row["widening"] ** 2 for row in found["harmed"]}
    assert widening == pytest.approx(
        {"A": with_it[0] / without[0], "B": with_it[1] / without[1], "C": with_it[2]}
    )
    assert not found["harmless"]
    assert found["remedy"] == "eq.ols('y ~ A + B + C + age - C', data)"


def test_an_aliased_term_is_named_and_changes_nothing_else(shares):
    data = shares.with_columns(N=100 - pl.col("A") - pl.col("B") - pl.col("C"), zero=0)
    result = eq.collinearity(eq.ols("y ~ A + B + C + N + zero + age", data))
    without = eq.collinearity(eq.ols("y ~ A + B + C + age", data))
    np.testing.assert_allclose(result.terms["vif"].drop_nulls(), without.terms["vif"], 1e-9)
    np.testing.assert_allclose(result.centered.eigenvalues, without.centered.eigenvalues, 1e-9)
    exact = [(row["relation"], row["source"]) for row in result.to_dict()["exact_dependencies"]]
    assert exact == [("N = 100 - A - B - C", "fixed_sum"), ("zero = 0", "constant")]


@pytest.mark.parametrize(
    ("formula", "source"),
    [
        ("y ~ year + I(year^2) + z", "uncentered"),
        ("y ~ year + squared + z", "uncentered"),
        ("y ~ poly(year, 3)", "uncentered"),
        ("y ~ `z z` * year", "uncentered"),
        ("y ~ g * year", "uncentered"),
        ("y ~ f + z", "reference_level"),
    ],
)
def test_a_harmless_source_has_a_remedy_that_runs_and_keeps_the_model(
    cli, tmp_path, formula, source
):
    random = np.random.default_rng(3)
    year, z = random.integers(1990, 2020, 200), random.normal(size=200)
    f = ["a", *random.choice(["b", "c"], 199)]
    data = {
        "y": random.normal(size=200),
        "year": year,
        "squared": year**2,
        "z": z,
        "z z": z,
        "f": f,
    }
    pl.DataFrame({**data, "g": np.resize(["u", "v"], 200)}).write_csv(path := tmp_path / "a b.csv")
    before = cli("collinearity", path, formula, "--where", "z < 2", "--json").json
    found = before["dependencies"][0]
    assert (found["source"], found["harmless"]) == (source, True)
    _, _, *arguments = shlex.split(found["remedy"])
    after = cli("collinearity", *arguments, "--json").json
    assert (
        max(row["vif"] for row in after["columns"]) < 10 < max(r["vif"] for r in before["columns"])
    )
    assert cli("fit", *arguments, "--json").json["rss"] == pytest.approx(
        eq.ols(formula, path, where="z < 2").rss, 1e-9
    )


def test_centring_is_not_offered_where_it_would_change_the_model():
    x, z, y = np.random.default_rng(4).normal(size=(3, 50))
    result = eq.collinearity(eq.ols("y ~ I(x^2) + I(x^3)", {"x": x + 40, "y": y, "z": z}))
    assert result.dependencies[0].cause.kind == "twins"


def test_more_terms_than_rows():
    X, y = correlated(5, 4, 6)
    result = eq.collinearity(eq.ols_arrays(X, y))
    assert {found.cause.kind for found in result.exact_dependencies} == {"more_terms_than_rows"}
    assert "more terms than rows" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_no_collinearity_is_called_harmless_and_fit_points_only_past_10(shares):
    fit = eq.ols("y ~ A + I(age + 1000)", shares)
    assert "nearly uncorrelated" in str(eq.collinearity(fit))
    assert "harmless to the slopes" in str(eq.collinearity(fit))
    assert "collinearity" not in str(fit)
    assert "eq.collinearity" in str(eq.ols("y ~ .", shares))
    with refused("no predictors"):
        eq.collinearity(eq.ols("y ~ 1", shares))
    with refused("least-squares fit"):
        eq.collinearity(shares)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_change_nothing(unit):
    X, y = correlated(6)
    plain, scaled = (eq.collinearity(eq.ols_arrays(X * [u, 1, 1, 1, 1], y)) for u in (1, unit))
    np.testing.assert_allclose(scaled.columns[:, 1:], plain.columns[:, 1:], 1e-10)
    np.testing.assert_allclose(scaled.uncentered.eigenvalues, plain.uncentered.eigenvalues, 1e-10)
    assert len(str(scaled)) > 0


def test_a_saved_model_is_diagnosed_and_drawn(cli, shares, tmp_path):
    fit = eq.ols("y ~ .", shares.rename({"A": r"$\frac{$", "B": "\x1b[31m"}))
    fit.save(model := tmp_path / "m.json")
    run = cli("collinearity", model, "--json", "--plot", tmp_path / "c.svg")
    assert run.json["centered"] == eq.collinearity(fit).to_dict()["centered"]
    assert (tmp_path / "c.svg").read_text().count('<g id="axes_') == 3
    assert "\x1b" not in cli("collinearity", model).out
    assert cli("collinearity", model, "--plot", tmp_path / "c.bmp").code == 2


def test_the_ellipse_is_where_the_joint_test_turns(shares):
    from scipy.stats import f

    fit = eq.ols("y ~ .", shares)
    chart = eq.collinearity(fit).charts()[-1]
    pair = [fit.terms.index(chart.x_label), fit.terms.index(chart.y_label)]
    gaps = np.array([chart.marks[1].x, chart.marks[1].y]).T - fit.estimates[pair]
    distances = np.vecdot(gaps @ np.linalg.inv(fit.covariance[np.ix_(pair, pair)]), gaps)
    np.testing.assert_allclose(distances / 2, f.ppf(0.95, 2, fit.df_residual), 1e-8)


def test_the_simulated_herd(cli, tmp_path, examples):
    herd = eq.simulate_herd(20_000, seed=1)
    assert herd.equals(eq.simulate_herd(20_000, seed=1))
    # A calf's share is half its dam's and half its sire's, which its heterozygosity also fixes.
    dam = herd["AM", "BM", "CM"].to_numpy() / 100
    sire = herd["A", "B", "C"].to_numpy() / 50 - dam
    np.testing.assert_allclose(
        herd["AXB"] / 100, sire[:, 0] * dam[:, 1] + sire[:, 1] * dam[:, 0], atol=1e-4
    )
    vif = brute_vif(herd.drop("PESNAS", "gc").to_numpy())
    assert 5 <= ((vif > 10) & (vif < 40)).sum() == (vif > 10).sum()
    assert "simulated" in cli("example", tmp_path, "--rows", 50).out
    assert (tmp_path / "consumo.tsv").read_text() == (examples / "consumo.tsv").read_text()
    assert cli("example", tmp_path, "--rows", 60).code == 2
    assert pl.read_csv(tmp_path / "herd_simulated.csv").height == 50
