"""What is said of classic data, and of simulated data with the same faults."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import R_ANSWERS, SERIES

import esquadro as eq

HAC = {"cov": "hac", "order": "t"}
# With what the report's summary must say, and what the whole report must not.
CASES = [
    ("macro", "inflation ~ unemp", {}, "correlation of 0.64", "No assumption"),
    ("walks", "y ~ x", HAC, "diff(y) ~ diff(x)", "errors allow for this"),
    ("lagged", "y ~ ylag", {"order": "t"}, "No remedy here recovers", "eep the estimates"),
    (
        "grunfeld",
        "invest ~ value + capital | firm",
        {"cov": "cluster:year"},
        "cluster:firm,year",
        "errors: allowed",
    ),
    ("sleep", "Reaction ~ Days", {}, "cr2:Subject", "hc3'"),
    ("onetreated", "y ~ x", {"cov": "cluster:g"}, "a single cluster", "interval: from"),
    ("trees", "log(Volume) ~ log(Girth) + log(Height)", {}, "against: linear model", "FAILS"),
    ("mtcars", "mpg ~ disp + cyl + hp + drat", {}, "yet no slope is", "no harm"),
    ("anscombe", "y4 ~ x4", {}, "Row 8 alone", "Row 3"),
    ("anscombe", "y3 ~ x3", {}, "of the others: 3.", "I(y3^"),
    ("hbk", "Y ~ .", {}, "of the others: 1-10.", "11-14"),
    ("mammals", "brain ~ body", {}, "log(brain) ~ log(body)", "I(body^2)"),
    ("vshape", "y ~ x", {}, "cov='hc3'", "fgls=True)"),
    ("insectcode", "count ~ spray", {}, "C(spray)", "I(spray^2)"),
    ("mroz", "lfp ~ k5 + age + inc", {}, "from -0.28", "against: linear model, constant variance"),
    ("longley", "Employed ~ .", {}, "widens the intervals", "mean squared error"),
    (
        "../../reference/trials/batata",
        "producao ~ trat + bloco",
        {},
        "C(trat) + C(bloco)",
        "I(trat^2)",
    ),
    (
        "../../reference/trials/pulgao",
        "pulgoes ~ trat",
        {},
        "log(pulgoes) ~ trat",
        "variance: no evidence",
    ),
]


def flat(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(("name", "formula", "options", "said", "unsaid"), CASES)
def test_classic_data(reference, tmp_path, name, formula, options, said, unsaid):
    path = reference.parent / f"cases/verdicts/{name}.csv"
    report = eq.report(eq.ols(formula, path, **options), tmp_path / "r.md")
    assert said in flat(report)
    assert unsaid not in (tmp_path / "r.md").read_text("utf-8")


def test_levene_and_bartlett_are_those_of_r():
    tests = eq.check(eq.ols("y ~ f", SERIES)).tests
    for name in ("levene", "bartlett"):
        ours = tests.filter(test=name).select("statistic", "p_value").row(0)
        np.testing.assert_allclose(ours, R_ANSWERS[name], 1e-9)


@settings(max_examples=30)
@given(st.integers(0, 9999), st.sampled_from([None, "t"]), st.sampled_from([None, 25]))
def test_no_evidence_never_stands_beside_a_small_p_value(seed, order, break_at):
    data = SERIES.sample(50, seed=seed).with_columns(t=np.arange(50))
    found = eq.check(eq.ols("y ~ x + d + f", data), order=order, break_at=break_at).to_dict()
    calm = {one["assumption"] for one in found["assumptions"] if one["verdict"] == "no_evidence"}
    assert all((t["p_value"] or 1) >= 0.05 for t in found["tests"] if t["assumption"] in calm)


def simulated(rows=200):
    random = np.random.default_rng(3)
    x, z, noise = random.normal(size=(3, rows))
    t = np.arange(rows)
    walk = noise.cumsum()
    return pl.DataFrame(
        {
            **{"t": t, "x": x, "z": z, "twin": x + z / 30, "y": x + noise, "walk": walk},
            "before": np.append(0, walk[:-1]),
            "lot": t % 5 + 1,
            "passed": 1 * (x + noise > 0),
            "count": random.poisson(np.exp(x / 2)),
            "rising": t / 20 + noise,
            "also": t / 20 + z,
        }
    )


@pytest.mark.parametrize(
    ("kind", "formula", "order", "is_in_fit"),
    [
        ("codes", "y ~ x + lot", None, True),
        ("binary_response", "passed ~ x", None, True),
        ("count_response", "count ~ x", None, False),
        ("shared_slopes", "y ~ x + twin", None, True),
        ("lagged_response", "y ~ x + lag(y)", "t", True),
        ("lagged_response", "walk ~ before", None, False),
        ("unordered", "walk ~ x", None, False),
        ("trending", "rising ~ also", "t", False),
        ("lone_row", "y ~ x + I(t == 9)", None, False),
        (None, "y ~ x + z", "t", False),
    ],
)
def test_notices(kind, formula, order, is_in_fit):
    fit = eq.ols(formula, simulated(), order=order)
    notices = eq.check(fit).to_dict()["notices"]
    assert [notice["kind"] for notice in notices] == ([kind] if kind else [])
    for notice in notices:
        assert notice["advice"][:60] in flat(eq.report(fit))
        assert (notice["advice"][:60] in flat(fit)) == is_in_fit


def panel(rho):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 30, 12))
    for t in range(1, 12):
        noise[:, t] += rho * noise[:, t - 1]
    unit, t = np.divmod(np.arange(360), 12)
    return {"unit": unit, "t": t, "x": x.ravel(), "y": (x + noise).ravel() + unit}


@pytest.mark.parametrize(
    ("rho", "cov", "verdicts"),
    [
        (0, None, ("no_evidence", "doubtful")),
        (0.7, None, ("matters",)),
        (0.7, "cluster:t", ("matters",)),
        (0.7, "cluster:unit", ("allowed_for",)),
    ],
)
def test_only_clusters_by_unit_allow_for_serial_correlation(rho, cov, verdicts):
    fit = eq.ols("y ~ x | unit", panel(rho), order="t", panel="unit", cov=cov)
    assert eq.check(fit).findings["uncorrelated"].verdict in verdicts


def test_subjects_are_found_in_a_sample_and_past_a_typo_elsewhere(write):
    random = np.random.default_rng(0)
    cow = np.arange(30_000) // 5
    x = random.normal(size=len(cow))
    data = pl.DataFrame(
        {"cow": cow, "x": x, "y": x + random.normal(size=(2, 30_000))[0, cow] + np.roll(x, 7)}
    )
    found = eq.check(eq.ols("y ~ . - cow", data)).to_dict()
    assert found["leading_cause"] == "uncorrelated"
    assert "cluster:cow" in found["assumptions"][2]["remedies"][0]["command"]
    found = eq.check(eq.ols("y ~ x", write(data.write_csv() + "12a,0,0\n"))).to_dict()
    assert any("12a" in notice["advice"] for notice in found["notices"])


def test_only_what_may_name_units_is_taken_for_groups():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 300))
    dose = np.arange(300) % 5
    years = random.geometric(0.1, 300)
    data = {"x": x, "dose": dose, "label": dose.astype(str), "years": years, "gap": [None, 1] * 150}
    data["y"] = x + (dose - 2) ** 2 + np.sin(years) / 2 + noise
    data["grade"] = np.digitize(data["y"], [0, 2, 4]).astype(str)
    assert list(eq.check(eq.ols("y ~ x + dose", data)).causes) == ["linear"]


def test_outliers_that_hide_each_other_are_found():
    x, noise = np.random.default_rng(0).normal(size=(2, 80))
    is_bad = np.arange(80) < 12
    fit = eq.ols("y ~ x", {"x": x + 12 * is_bad, "y": 3 * x + noise})
    found = eq.influence(fit).to_dict()
    assert found["n_outliers"] == 0
    assert found["outliers"] == list(range(1, 13))


def test_an_instrumented_coefficient_is_an_effect(tmp_path):
    fit = eq.iv("y ~ x + d", SERIES, endog="d", instruments="u + v")
    *_, of_x, of_d = eq.report(fit, tmp_path / "r.md").to_dict()["meanings"]
    assert f"the effect on y is {fit['d'].estimate:.4g}" in of_d
    assert "need not be an effect" in of_x
    assert "association" not in (tmp_path / "r.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("shared", "cov", "verdict"),
    [
        (0, None, "untested doubtful"),
        (1, None, "matters"),
        (1, "cluster:wave", "matters"),
        (1, "cluster:town", "allowed_for"),
    ],
)
def test_subjects_whose_rows_lie_far_apart(shared, cov, verdict):
    random = np.random.default_rng(0)
    subject = np.tile(np.arange(70_130), 3)
    x, effect = random.normal(size=(2, 70_130))[:, subject]
    y = x + shared * effect + random.normal(size=len(x))
    columns = {"subject": subject, "town": subject % 997, "wave": np.arange(len(x)) // 70_130}
    found = eq.check(eq.ols("y ~ x", columns | {"x": x, "y": y}, cov=cov)).to_dict()
    (own,) = (one for one in found["assumptions"] if one["assumption"] == "uncorrelated")
    assert own["verdict"] in verdict.split()
    if verdict == "matters":
        assert own["sizes"]["group_correlation"] == pytest.approx(0.5, abs=0.05)
        assert "cluster:subject" in str(own["remedies"][0])


def _uncorrelated(fit):
    (own,) = (
        a for a in eq.check(fit).to_dict()["assumptions"] if a["assumption"] == "uncorrelated"
    )
    return own["verdict"], own["sizes"].get("group")


def test_far_subjects_need_no_telling_name_and_survive_an_unread_column(write):
    random = np.random.default_rng(0)
    subject = np.tile(np.arange(30_130), 2)
    x, effect = random.normal(size=(2, 30_130))[:, subject]
    slip = ["1"] * 60_259 + ["one"]
    data = pl.DataFrame({"k": subject, "slip": slip, "x": x, "y": x + effect})
    data = data.with_columns(pl.col("y") + random.normal(size=len(x)))
    assert _uncorrelated(eq.ols("y ~ x", write(data.write_csv()))) == ("matters", "k")


@pytest.mark.parametrize(
    ("of_school", "expected"), [(0, ("allowed_for", "child")), (0.6, ("matters", "school"))]
)
def test_clusters_within_larger_groups_do_not_reassure(of_school, expected):
    random = np.random.default_rng(0)
    child = np.arange(2400) // 4
    school = child // 15
    x = random.normal(size=40)[school]
    y = x + of_school * random.normal(size=40)[school] + random.normal(size=600)[child]
    data = {"child": child, "school": school, "x": x, "y": y + random.normal(size=2400)}
    assert _uncorrelated(eq.ols("y ~ x", data, cov="cluster:child")) == expected
