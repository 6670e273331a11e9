"""Trials, held to sums of squares worked by hand, and to the textbooks'."""

import re
import shlex
from itertools import product

import numpy as np
import polars as pl
import pytest
from oracle import assert_alike, refused
from scipy import stats

import esquadro as eq

TRIAL = eq.simulate_trial()
ROLES = {"treatment": "cultivar", "dose": "dose", "block": "bloco"}


def between(data, *columns):
    """The sum of squares of the means of these columns' combinations."""
    means = data.select(pl.col("prod").mean().over(columns)).to_series()
    return ((means - data["prod"].mean()) ** 2).sum()


def split_plot(deviation, seed):
    random = np.random.default_rng(seed)
    plots = random.normal(0, deviation, (4, 3))
    rows = [
        (r, a, b, 20 + a + b * a / 2 + plots[r, a] + random.normal())
        for r, a, b in product(range(4), range(3), range(3))
    ]
    return pl.DataFrame(rows, ["bloco", "a", "b", "prod"], orient="row")


def test_a_factorial_in_blocks():
    trial = eq.trial(TRIAL, "prod", **ROLES)["prod"]
    main = [between(TRIAL, name) for name in ("bloco", "cultivar", "dose")]
    sums = [*main, between(TRIAL, "cultivar", "dose") - main[1] - main[2]]
    error = (TRIAL["prod"].var() * 59 - sum(sums)) / 42
    assert trial.terms["term"].to_list() == ["bloco", "cultivar", "dose", "cultivar:dose"]
    np.testing.assert_allclose(trial.terms["f"], np.array(sums) / [3, 2, 4, 8] / error)
    assert trial.cv_percent == pytest.approx(100 * error**0.5 / TRIAL["prod"].mean())
    means, curves = trial.effects
    assert (means.within, curves.within) == (["dose"], ["cultivar"])
    assert "prod ~ C(bloco) + cultivar * C(dose)" in str(trial)


@pytest.mark.parametrize(("deviation", "seed"), [(2, 0), (0, 0), (0, 5)])
def test_a_split_plot_keeps_both_errors_whichever_is_larger(deviation, seed):
    data = split_plot(deviation, seed)
    trial = eq.trial(data, "prod", treatment=["b", "a"], main_plot="a", block="bloco")["prod"]
    block, a, b = (between(data, name) for name in ("bloco", "a", "b"))
    ab = between(data, "a", "b") - a - b
    main = (between(data, "bloco", "a") - block - a) / 6
    sub = (data["prod"].var() * 35 - between(data, "bloco", "a") - b - ab) / 18
    assert (main < sub) == ("kept apart" in str(trial))
    np.testing.assert_allclose(
        trial.terms["f"], [block / 3 / main, a / 2 / main, b / 2 / sub, ab / 4 / sub]
    )
    np.testing.assert_allclose(trial.terms["df_denominator"], [6, 6, 18, 18])
    # Main treatments within a sub-treatment have the textbook's mixture of the two errors.
    found = eq.means(trial.fit, "a", within="b").comparisons
    mixture = (main + 2 * sub) / 3
    np.testing.assert_allclose(found["std_error"], (2 * mixture / 4) ** 0.5)
    np.testing.assert_allclose(
        found["df"], (main + 2 * sub) ** 2 / (main**2 / 6 + (2 * sub) ** 2 / 18)
    )


def test_a_split_plot_with_no_blocks_or_a_lost_plot():
    data = split_plot(2, 0)
    roles = {"treatment": ["a", "b"], "main_plot": "a"}
    found = eq.trial(data, "prod", replicate="bloco", **roles)["prod"].to_dict()
    assert found["main_plot_error"]["df"] == 9
    assert found["main_plot_error"]["ss"] == pytest.approx(
        between(data, "bloco", "a") - between(data, "a")
    )
    lost = eq.trial(data[1:], "prod", block="bloco", **roles)["prod"]
    expected = eq.anova(eq.mixed("prod ~ C(bloco) + C(a) * C(b) + (1|bloco:a)", data[1:]))
    np.testing.assert_allclose(lost.terms["p_value"], expected.terms["p_value"])
    assert "Satterthwaite" in str(lost)


def test_a_lost_plot_gets_yatess_mean():
    data = TRIAL.filter(cultivar="A")
    lost = data.with_columns(data["prod"].scatter(0, None))
    trial = eq.trial(lost, "prod", treatment="dose", block="bloco")["prod"]
    of_treatment, of_block = (
        lost.filter(**own)["prod"].sum() for own in ({"dose": 0}, {"bloco": 1})
    )
    estimate = (5 * of_treatment + 4 * of_block - lost["prod"].sum()) / 12
    assert trial.effects[0].means["estimate"][0] == pytest.approx((of_treatment + estimate) / 4)
    assert "missing values: 1" in str(trial) and "type II" in str(trial)


def test_a_latin_square():
    rows = [(i, j, (i + 2 * j) % 5) for i, j in product(range(5), repeat=2)]
    data = pl.DataFrame(rows, ["i", "j", "t"], orient="row").with_columns(TRIAL["prod"][:25])
    trial = eq.trial(data, "prod", treatment="t", block=["i", "j"])["prod"]
    np.testing.assert_allclose(trial.terms["ss"], [between(data, name) for name in "ijt"])
    assert trial.to_dict()["residual"]["df"] == 12 and "Latin square" in str(trial)


def test_an_interaction_confounded_with_blocks():
    rows = [(2 * r + (a + b + c) % 2, a, b, c) for r, a, b, c in product(range(3), *[range(2)] * 3)]
    data = pl.DataFrame(rows, ["bloco", *"abc"], orient="row").with_columns(TRIAL["prod"][:24])
    trial = eq.trial(data, "prod", treatment=list("abc"), block="bloco")["prod"]
    assert trial.terms["df"].to_list() == [5, *[1] * 6, 0] and "confounded" in str(trial)
    np.testing.assert_allclose(trial.terms["ss"][1:4], [between(data, name) for name in "abc"])


def test_with_no_effect_the_letters_rarely_differ_and_with_a_line_the_degree_is_1():
    random = np.random.default_rng(0)
    data = TRIAL.filter(cultivar="A")
    split = lines = 0
    for _ in range(100):
        own = data.with_columns(prod=random.normal(size=20))
        fit = eq.ols("prod ~ C(bloco) + C(dose)", own)
        split += len(set().union(*eq.means(fit, "dose").means["letters"])) > 1
        sloped = eq.ols(fit.formula, own.with_columns(pl.col("prod") + pl.col("dose") / 30))
        lines += eq.curve(sloped, "dose").curves["degree"][0] == 1
    assert split <= stats.binom.ppf(0.999, 100, 0.05) and lines >= stats.binom.ppf(0.001, 100, 0.9)


@pytest.mark.parametrize(
    ("data", "roles", "reason"),
    [
        (
            TRIAL.filter((pl.col("cultivar") != "B") | (pl.col("dose") != 50)),
            ROLES,
            'cultivar = "B", dose = "50"',
        ),
        (TRIAL.filter(bloco=1), {"treatment": ["cultivar", "dose"]}, "no replication"),
        (TRIAL, {"treatment": ["cultivar", "dose", "bloco"]}, "no replication"),
        (TRIAL.filter(bloco=1), ROLES, "one level"),
        (TRIAL, {"block": "bloco"}, "Name what was compared"),
        (TRIAL, {"treatment": "bloco", "block": "bloco"}, "both"),
        (TRIAL, {"dose": "cultivar"}, "does not hold numbers"),
        (TRIAL, {"treatment": "prod"}, "another role"),
        (TRIAL, ROLES | {"main_plot": "bloco"}, "not among the treatments"),
        (TRIAL, ROLES | {"main_plot": "cultivar", "block": None}, "Nothing tells"),
        (TRIAL, ROLES | {"main_plot": ["cultivar", "dose"]}, "none was split"),
        (TRIAL.with_row_index("plot"), ROLES | {"block": "plot"}, "is no block"),
        (
            TRIAL.with_columns(site=pl.col("dose") > 60),
            {"treatment": "dose", "block": "site"},
            "cannot tell",
        ),
        (TRIAL.with_columns(z=pl.col("dose") * 2), ROLES | {"covariate": "z"}, "cannot tell"),
        (TRIAL, ROLES | {"control": "Z"}, "exactly one"),
    ],
)
def test_a_role_that_the_layout_contradicts(data, roles, reason):
    with refused(reason):
        eq.trial(data, "prod", **roles)


def test_samples_of_one_plot_are_noticed():
    assert "samples from one plot" in str(
        eq.trial(TRIAL, "prod", treatment="cultivar", block="bloco")
    )
    found = eq.trial(TRIAL, "prod", treatment="cultivar", main_plot="cultivar", block="bloco")
    means = TRIAL.group_by("bloco", "cultivar").mean()
    expected = eq.trial(means, "prod", treatment="cultivar", block="bloco")
    np.testing.assert_allclose(found["prod"].terms["f"], expected["prod"].terms["f"])


def test_each_response_keeps_its_own_plots():
    data = TRIAL.with_columns(other=TRIAL["prod"].reverse().scatter([3, 40], None))
    both = eq.trial(data, ["prod", "log(other)"], **ROLES).to_dict()["responses"]
    for found in both:
        (alone,) = eq.trial(data, found["response"], **ROLES).to_dict()["responses"]
        assert_alike(found, alone)
    assert [own["n"] for own in both] == [60, 58]


def test_its_commands_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(3)
    t = np.repeat(np.arange(6), 10)
    pl.DataFrame({"t": t, "count": np.exp(t + random.normal(0, 0.4, 60))}).write_csv("c.csv")
    run = cli(
        "trial",
        "c.csv",
        "-y",
        "count",
        "--treatment",
        "t",
        "--control",
        "0",
        "-o",
        "r.md",
        "--label",
        "t=Trap",
    )
    (advised,) = re.findall(r"esquadro (trial .*)", run.out)
    assert "log(count)" in advised and "FAILS" not in cli(*shlex.split(advised)).out
    first = (tmp_path / "r.md").read_text("utf-8")
    again = re.findall(r"esquadro (trial .*)", first)[-1]
    assert cli(*shlex.split(again), "-o", "s.md").code == 0
    assert (tmp_path / "s.md").read_text("utf-8").replace("s-md-", "r-md-") == first


def test_textbook_trials(reference, cli):
    def trial(name, roles):
        arguments = (reference / "trials" / name, *roles.split(), "--json")
        (found,) = cli("trial", *arguments).json["responses"]
        return found, {term["term"]: term["f"] for term in found["terms"]}

    found, f = trial("batata.csv", "-y producao --treatment trat --block bloco")
    least = found["means"][0]["slices"][0]["least_difference"]
    np.testing.assert_allclose(
        [f["trat"], found["cv_percent"], least], [15.3744, 14.830, 6.9334], 5e-5
    )
    found, _ = trial("ancova.csv", "-y prod --treatment varied --block bloco --covariate nppp")
    (means,) = found["means"]
    assert [round(row["estimate"]) for row in means["means"]] == [
        4955,
        5716,
        4436,
        4522,
        4642,
        4389,
    ]
    assert (round(means["comparisons"][0]["p_value"], 4), round(found["cv_percent"], 3)) == (
        0.2296,
        8.713,
    )
    found, _ = trial("eucalipto.csv", "-y alt --treatment recipie --treatment especie")
    assert [round(row["f"], 3) for row in found["means"][0]["slices"]] == [33.958, 27.090]
    _, f = trial(
        "subdiv.csv",
        "-y prod --treatment varied --treatment espac --main-plot varied --block bloco",
    )
    np.testing.assert_allclose(
        [f["varied"], f["espac"], f["varied:espac"]], [38.679, 22.589, 1.4691], 5e-5
    )


def test_a_turn_that_the_curve_outdoes_is_called_local():
    doses = np.repeat([0.0, 1, 2, 3, 4, 5], 3)
    data = {"dose": doses, "y": doses * (doses - 2) * (doses - 3) + np.tile([-0.1, 0, 0.1], 6)}
    (curves,) = eq.trial(data, "y", dose="dose")["y"].effects
    assert curves.curves["kind"][0] == "local maximum"
    assert "end of the data: 30.000, at dose = 5." in " ".join(str(curves).split())


def test_a_level_of_significance_is_not_taken_for_one_of_confidence():
    with refused("give 0.95"):
        eq.trial(TRIAL, "prod", **ROLES, level=0.05)


def test_main_plots_that_were_not_named_are_asked_about():
    data = split_plot(3, 0)
    trial = eq.trial(data, "prod", treatment=["a", "b"], block="bloco")["prod"]
    assert "main_plot=['a']" in str(trial)


def test_another_scale_for_a_factorial_is_the_trial_again():
    data = split_plot(0, 0).with_columns((pl.col("prod") / 1.5).exp())
    trial = eq.trial(pl.concat([data] * 2), "prod", treatment=["a", "b"])["prod"]
    assert "eq.trial(" in trial.advice[1].command.text


def test_a_covariate_is_among_the_terms_summed_up(tmp_path):
    noise = np.random.default_rng(0).normal(size=TRIAL.height)
    data = TRIAL.with_columns(stand=pl.col("prod") + noise)
    eq.trial(data, "prod", **ROLES, covariate="stand").export(tmp_path / "t.md")
    assert re.search('significant at the 5% level: "stand"', (tmp_path / "t.md").read_text("utf-8"))
