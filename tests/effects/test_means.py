"""Adjusted means, held to emmeans, SciPy, averaged predictions and the definition of a letter."""

from itertools import combinations, product
from pathlib import Path

import emmeans
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import assert_alike, refused
from scipy import stats

import esquadro as eq
from esquadro.effects.letters import Lettering, cliques
from esquadro.inference.maxima import of_all_pairs, of_correlated

RECORDED = emmeans.parsed(Path(emmeans.__file__).with_suffix(".tsv").read_text())
DATA = emmeans.simulated(0).data.drop_nulls()


def one_way(means, counts, seed=0):
    groups = np.repeat(np.arange(len(means)), counts)
    y = np.asarray(means, float)[groups] + np.random.default_rng(seed).normal(size=len(groups))
    return pl.DataFrame({"y": y, "g": groups + 1})


@pytest.mark.parametrize("seed", RECORDED)
def test_as_emmeans_has_them(seed):
    case = emmeans.simulated(seed)
    fit = case.fit()
    assert emmeans.differences(case, RECORDED[seed], fit) == []
    if seed < 16:
        assert emmeans.differences(case, RECORDED[seed], eq.loads(fit.saved())) == []


@pytest.mark.parametrize("means", [2, 3, 12, 100, 500])
@pytest.mark.parametrize("df", [1, 3.5, 20, 400])
def test_tukeys_distribution_is_scipys(means, df):
    t = np.array([0, 0.3, 2, 3.5, 5, 8])
    own = of_all_pairs(means)
    expected = stats.studentized_range.sf(t * 2**0.5, means, df)
    np.testing.assert_allclose(own.tail(t, np.full(6, df)), expected, 1e-7, 1e-9)
    many = np.concatenate([t, np.linspace(0, 30, 1500)])
    np.testing.assert_allclose(own.tail(many, np.full(1506, df))[:6], expected, 1e-7, 1e-9)
    (critical,) = own.critical(0.95, np.array([1.0 * df]))
    assert stats.studentized_range.sf(critical * 2**0.5, means, df) == pytest.approx(0.05, 1e-7)


def test_tiny_p_values_keep_their_digits():
    t = np.array([10.0, 25, 60, 1e4])
    for maximum in (of_all_pairs(2), of_correlated(np.ones((1, 1)))):
        np.testing.assert_allclose(maximum.tail(t, np.full(4, 30.0)), 2 * stats.t.sf(t, 30), 1e-8)


def test_dunnett_is_exact_for_unequal_groups():
    data = one_way([0, 0.5, 1.5, 1, -1], [3, 20, 5, 9, 14])
    control, *others = (data.filter(g=g)["y"].to_numpy() for g in range(1, 6))
    expected = stats.dunnett(*others, control=control, random_state=1)
    found = eq.means(eq.ols("y ~ C(g)", data), "g", control=1).comparisons
    assert found["first"].to_list() == list("2345") and set(found["second"]) == {"1"}
    np.testing.assert_allclose(found["p_value"], expected.pvalue, atol=5e-4)
    np.testing.assert_allclose(found["ci_low"], expected.confidence_interval().low, atol=0.01)


@settings(max_examples=150)
@given(st.integers(2, 14), st.floats(0, 1), st.integers(0, 10**6))
def test_a_letter_is_shared_exactly_by_those_alike(size, density, seed):
    upper = np.triu(np.random.default_rng(seed).random((size, size)) < density, 1)
    groups = cliques(upper | upper.T)

    def covered(own):
        return {pair for group in own for pair in product(group, group) if pair[0] <= pair[1]}

    expected = {(i, j) for i, j in product(range(size), repeat=2) if upper[i, j] or i == j}
    assert covered(groups) == expected
    assert all(covered([g for g in groups if g is not one]) != expected for one in groups)


@pytest.mark.parametrize("method", ["tukey", "holm", "bonferroni", "lsd"])
def test_letters_follow_the_p_values_when_unbalanced(method):
    # The ends are too uncertain to differ, though the two between them do.
    data = one_way([1.2, 0.9, 0.1, -0.2, 6], [2, 300, 300, 2, 10], seed=3)
    result = eq.means(eq.ols("y ~ C(g)", data), "g", compare=method)
    letters = dict(result.means.select("level", "letters").rows())
    for first, second, p in result.comparisons.select("first", "second", "p_value").rows():
        assert bool(set(letters[first]) & set(letters[second])) == (p >= 0.05)
    assert letters["5"] == "a" and max(map(len, letters.values())) > 1


def test_many_letters_stay_apart():
    assert Lettering([0, 1, 2, 3, 4, 7], 30).brief == "a-eh"
    assert Lettering([0, 10], 60).whole == "a1 a11"
    result = eq.means(eq.ols("y ~ C(g)", one_way(np.arange(60) * 50.0, 2)), "g")
    assert result.means["letters"].n_unique() == 60


def scott_knott(means, variance, df):
    """Of falling means, from the paper's formulas, by trying every cut."""
    k = len(means)
    if k == 1:
        return [means]
    sums = [
        sum(len(part) * (np.mean(part) - np.mean(means)) ** 2 for part in (means[:c], means[c:]))
        for c in range(1, k)
    ]
    spread = (np.var(means) * k + df * variance) / (k + df)
    statistic = np.pi / (2 * (np.pi - 2)) * max(sums) / spread
    if statistic < stats.chi2.ppf(0.95, k / (np.pi - 2)):
        return [means]
    cut = int(np.argmax(sums)) + 1
    return scott_knott(means[:cut], variance, df) + scott_knott(means[cut:], variance, df)


@pytest.mark.parametrize("seed", range(6))
def test_scott_knott(seed):
    data = one_way(np.random.default_rng(seed).normal(0, 1.5, 14), 4, seed)
    fit = eq.ols("y ~ C(g)", data)
    found = eq.means(fit, "g", compare="Scott Knott").means.sort("estimate", descending=True)
    falling = sorted(data.group_by("g").mean()["y"], reverse=True)
    groups = scott_knott(falling, fit.sigma**2 / 4, fit.df_residual)
    assert len(groups) > 1
    assert found["letters"].to_list() == [chr(97 + i) for i, g in enumerate(groups) for _ in g]


@pytest.mark.parametrize(
    "fit",
    [
        lambda: eq.ols("y ~ a * b + log(z) * c", DATA, fgls=True),
        lambda: eq.ols("y ~ a * b + log(z) * c", DATA, ar1=True),
        lambda: eq.ols("y ~ a * b + z * c", DATA, weights="w", cov="cr2:g"),
        lambda: eq.resistant("y ~ a * b + z * c", DATA),
        lambda: eq.iv("y ~ a * b + z + c", DATA, endog="z", instruments="o + w"),
    ],
)
def test_a_mean_is_the_average_prediction_over_the_grid(fit):
    model = fit()
    levels = [DATA[name].unique().sort() for name in "abc"]
    grid = pl.DataFrame(list(product(*levels)), list("abc"), orient="row")
    grid = grid.with_columns(z=DATA["z"].mean())
    expected = grid.select("a", model.predict(grid)["predicted"]).group_by("a").mean().sort("a")
    np.testing.assert_allclose(eq.means(model, "a").means["estimate"], expected["predicted"], 1e-10)


def test_frequencies_are_repeated_rows(any_batches):
    data = DATA.with_columns(n=pl.int_range(pl.len()) % 3 + 1)
    repeated = data[np.repeat(np.arange(data.height), data["n"])]
    one, other = eq.ols("y ~ a * log(z)", data, freq="n"), eq.ols("y ~ a * log(z)", repeated)
    for analysis, of in ((eq.means, "a"), (eq.slopes, "z")):
        assert_alike(analysis(one, of).to_dict(), analysis(other, of).to_dict(), ["notes"])


@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (0, 1e150), (0, 1e-150)])
def test_neither_origin_nor_units_change_a_comparison(shift, unit):
    data = one_way([0, 1, 2, 0.5], [5, 7, 4, 9]).with_columns((pl.col("y") * 64).round())
    plain = eq.means(eq.ols("y ~ C(g)", data), "g")
    moved = eq.means(eq.ols("y ~ C(g)", data.with_columns((pl.col("y") + shift) * unit)), "g")
    np.testing.assert_allclose(moved.comparisons["p_value"], plain.comparisons["p_value"], 1e-10)


def test_what_cannot_be_estimated_is_said_to_be_so():
    data = DATA.filter((pl.col("a") != "a00") | (pl.col("b") != "b00"))
    result = eq.means(eq.ols("y ~ a * b", data), "a")
    assert result.means["estimate"].is_null().to_list()[:2] == [True, False]
    assert result.means["letters"][0] is None and "not estimable" in str(result)
    is_known = result.comparisons["p_value"].is_not_null()
    assert is_known.to_list() == (result.comparisons["first"] != "a00").to_list()


def test_differences_hold_where_the_means_do_not():
    data = DATA.with_columns(
        pair=pl.when(pl.col("h") == "h00").then(pl.lit("p")).otherwise(pl.lit("q"))
    )
    result = eq.means(eq.ols("y ~ a + h + pair", data), "a")
    assert result.means["estimate"].count() == 0
    expected = eq.means(eq.ols("y ~ a + h", data), "a").comparisons
    np.testing.assert_allclose(result.comparisons["p_value"], expected["p_value"], 1e-9)


def test_a_logged_response_comes_back():
    data = one_way([5, 6, 7], 6).with_columns(pl.col("y").exp())
    result = eq.means(eq.ols("log10(y) ~ C(g)", data), "g")
    geometric = [stats.gmean(data.filter(g=g)["y"]) for g in (1, 2, 3)]
    np.testing.assert_allclose(result.means["median"], geometric)
    np.testing.assert_allclose(result.means["original_lower"], 10 ** result.means["ci_low"])
    ratios = [one / other for one, other in combinations(geometric, 2)]
    np.testing.assert_allclose(result.comparisons["ratio"], ratios)


@pytest.mark.parametrize(
    "contrast",
    [
        "1, 2 vs 4",
        "1 2 VS 4",
        "0,5 0,5 0 -1",
        "1/2,1/2,0,-1",
        "name: 0.5*1 + 0.5*2 - 4",
        [0.5, 0.5, 0, -1],
        {"k": {1: 0.5, 2: 0.5, "4": -1}},
    ],
)
def test_a_contrast_however_it_is_spelt(contrast):
    data = one_way([0, 1, 2, 3], [4, 5, 6, 7])
    fit = eq.ols("y ~ C(g)", data)
    (row,) = eq.means(fit, "g", contrast=contrast).contrasts.to_dicts()
    means = data.group_by("g").mean().sort("g")["y"]
    assert row["estimate"] == pytest.approx((means[0] + means[1]) / 2 - means[3])
    assert row["std_error"] == pytest.approx(fit.sigma * (1 / 16 + 1 / 20 + 1 / 7) ** 0.5)


@pytest.mark.parametrize(
    "at", ["x=1.5 3, c=c01", ["X = 1,5; 3", "c=C01"], {"x": [1.5, 3], "c": "c01"}]
)
def test_values_however_they_are_spelt(at):
    fit = eq.ols("y ~ a + c + x", DATA)
    found = eq.means(fit, "x", within="a", at=at).means[:2]
    expected = fit.predict({"a": ["a00"] * 2, "c": ["c01"] * 2, "x": [1.5, 3]})["predicted"]
    assert found["level"].to_list() == ["1.5", "3"]
    np.testing.assert_allclose(found["estimate"], expected)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"of": "x"}, "C(x)"),
        ({"of": "w"}, "not among"),
        ({"of": "g"}, "absorbed"),
        ({"within": "a"}, "both"),
        ({"at": "x"}, "a column and its values"),
        ({"at": "x=high"}, "takes numbers"),
        ({"at": "z=-1"}, "undefined"),
        ({"at": "b=none"}, "no level"),
        ({"compare": "duncan"}, "scott-knott"),
        ({"compare": "dunnett"}, "control="),
        ({"compare": "tukey", "control": "a00"}, "Use dunnett"),
        ({"control": "a"}, "no level"),
        ({"contrast": "1 -1"}, "a weight for each"),
        ({"contrast": "a00 vs a00"}, "both sides"),
        ({"contrast": "a00 over a01"}, "Cannot understand"),
        ({"of": "x", "at": {"x": range(5000)}}, "limit"),
    ],
)
def test_refusals(options, reason):
    with refused(reason):
        eq.means(eq.ols("y ~ a + b + x + log(z) | g", DATA), **{"of": "a"} | options)


def test_the_command(cli, tmp_path):
    DATA.write_csv(data := tmp_path / "d.csv")
    arguments = ["means", data, "y ~ a * b + x", "--of", "a", "--within", "b", "--at", "x=2"]
    found = cli(*arguments, "--json", "--plot", tmp_path / "m.svg").json
    expected = eq.means(eq.ols("y ~ a * b + x", DATA), "a", within="b", at={"x": 2})
    assert_alike(found, expected.to_dict(), ["notes"])
    assert [(row["within"], row["level"]) for row in found["means"][:2]] == [
        ("b00", "a00"),
        ("b00", "a01"),
    ]
    assert (tmp_path / "m.svg").stat().st_size
