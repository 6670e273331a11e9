"""Checks and influence, against R, SAS, refits and simulation."""

import shlex

import numpy as np
import polars as pl
import pytest
from designs import ODD_COLUMNS
from oracle import R_ANSWERS, SERIES, refused
from sas import assert_prints_as, sas_fit
from scipy import stats

import esquadro as eq

FORMULA = "y ~ x + z + f"


def by_name(result):
    return {row["test"]: row for row in result.to_dict()["tests"]}


def by_assumption(result):
    return {row["assumption"]: row for row in result.to_dict()["assumptions"]}


@pytest.mark.parametrize("rows", [60, 600])
def test_tests_are_those_of_r(any_batches, rows):
    result = eq.check(eq.ols(FORMULA, SERIES[:rows].sort("x")), order="t", break_at=30)
    found = by_name(result)
    names = "breusch_pagan white durbin_watson breusch_godfrey reset shapiro_wilk cusum chow"
    for name in names.split():
        ours = [found[name]["statistic"], found[name]["p_value"]]
        np.testing.assert_allclose(ours, R_ANSWERS[f"{rows} {name}"], 2e-6, err_msg=name)
    power = by_assumption(result)["linear"]["sizes"]["box_cox"]
    ours = [power[key] for key in ("lambda", "low", "high")]
    np.testing.assert_allclose(ours, R_ANSWERS[f"{rows} box_cox"], atol=0.0011)
    residuals = result.fit.residuals()["residual"]
    assert found["jarque_bera"]["statistic"] == pytest.approx(stats.jarque_bera(residuals)[0])


def test_lack_of_fit(any_batches):
    found = by_name(eq.check(eq.ols("y ~ year + f", SERIES)))["lack_of_fit"]
    np.testing.assert_allclose([found["statistic"], found["p_value"]], R_ANSWERS["lack_of_fit"])


def test_sas(reference):
    fit, printed = sas_fit(reference, "reaction", "lackfit")
    assert_prints_as(by_name(eq.check(fit))["lack_of_fit"]["statistic"], "22.07")
    fit, printed = sas_fit(reference, "uspopulation", "quadratic")
    found, influence = by_name(eq.check(fit))["durbin_watson"], eq.influence(fit, dfbetas=True)
    assert_prints_as(found["statistic"], printed["durbin_watson"]["d"])
    assert_prints_as(found["p_value"], printed["durbin_watson"]["pr_lt_dw"])
    assert_prints_as(influence.press, printed["press"])
    names = {"obs": "row", "hat": "leverage", "dfbetas_YearSq": "dfbetas_I(Year^2)"}
    for ours, theirs in zip(influence.to_polars().to_dicts(), printed["influence"], strict=True):
        for key, text in theirs.items():
            assert_prints_as(ours[names.get(key, key)], text)


@pytest.mark.parametrize("weights", [None, "w"])
def test_influence_is_what_refitting_gives(weights):
    data = SERIES[:30].with_columns(SERIES["z"][:30].scatter(4, None))
    fit = eq.ols(FORMULA, data, weights=weights)
    result, press = eq.influence(fit, dfbetas=True, id="t"), 0
    for row in result.to_polars().to_dicts():
        assert row["t"] == row["row"]
        other = eq.ols(FORMULA, data, weights=weights, where=f"t != {row['t']}")
        own, change = data[row["t"] - 1], fit.estimates - other.estimates
        new = other.predict(own, "prediction").row(0, named=True)
        error = own["y"][0] - new["predicted"]
        press += error**2 * (own["w"][0] if weights else 1)
        fitted_error = fit.predict(own, "confidence")["std_error"][0] * other.sigma / fit.sigma
        expected = {
            "leverage": 1 - row["residual"] / error,
            "rstudent": error / new["std_error"],
            "rstandard": error / new["std_error"] * other.sigma / fit.sigma,
            "cooks_d": change @ np.linalg.solve(fit.covariance, change) / fit.rank,
            "dffits": (row["fitted"] - new["predicted"]) / fitted_error,
            "covratio": np.linalg.det(other.covariance) / np.linalg.det(fit.covariance),
            "dfbetas_x": change[1] / fit.std_errors[1] * fit.sigma / other.sigma,
        }
        assert {key: row[key] for key in expected} == pytest.approx(expected)
    assert result.press == pytest.approx(press)
    without = data.filter(~pl.col("t").is_in(result.top["t"].to_list()))
    np.testing.assert_allclose(
        result.without_top["without"], eq.ols(FORMULA, without, weights=weights).estimates
    )


FAULTS = {
    "breusch_pagan white": lambda x, e: e * np.exp(0.8 * x),
    "durbin_watson breusch_godfrey": lambda x, e: e + 0.8 * np.roll(e, 1),
    "reset lack_of_fit": lambda x, e: e + 0.5 * x**2,
    "chow cusum": lambda x, e: e + (np.arange(len(e)) >= 60),
    "shapiro_wilk jarque_bera": lambda x, e: np.exp(e),
}


def rejections(fault, runs):
    random, found = np.random.default_rng(5), []
    for _ in range(runs):
        x, noise = random.normal(size=(2, 120))
        data = {"x": x.round(), "y": x.round() + fault(x.round(), noise), "t": np.arange(120)}
        tests = by_name(eq.check(eq.ols("y ~ x", data, order="t"), break_at=60))
        tests.pop("outliers", None)  # It is made only of rows that stand out.
        found.append({name: row["p_value"] < 0.05 for name, row in tests.items()})
    return pl.DataFrame(found).mean().row(0, named=True)


def test_each_test_holds_its_size():
    rates = rejections(lambda _, noise: noise, 400)
    assert len(rates) == 15
    assert all(0.01 < rate < 0.085 for rate in rates.values()), rates


@pytest.mark.parametrize("names", FAULTS)
def test_each_test_finds_its_fault(names):
    rates = rejections(FAULTS[names], 20)
    assert min(rates[name] for name in names.split()) >= 0.75


def test_size_leads_in_a_large_sample():
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 100_000))
    y = x + random.uniform(-1, 1, len(x)) * (1 + 0.03 * x)
    result = eq.check(eq.ols("y ~ x + z + I(z > 0)", {"x": x, "y": y, "z": z}))
    verdicts, tests = by_assumption(result), by_name(result)
    assert {verdicts[key]["verdict"] for key in ("constant_variance", "normal")} == {"negligible"}
    assert verdicts["uncorrelated"]["verdict"] == "untested"
    assert tests["durbin_watson"]["statistic"] == pytest.approx(2, abs=0.05)
    assert tests["white"]["df"] == 8  # The dummy's square is itself.
    assert "5,000" in tests["shapiro_wilk"]["reason"]
    assert "gives up" in tests["lack_of_fit"]["reason"]
    assert max(len(m.x) for c in result.charts() for m in c.marks if hasattr(m, "x")) < 15_000


@pytest.mark.parametrize("fault", FAULTS.values())
def test_every_remedy_runs(cli, tmp_path, fault):
    x, noise = np.random.default_rng(1).normal(size=(2, 100))
    data = pl.DataFrame({"a b": x, "y": 50 + x + fault(x, noise), "t": np.arange(100)})
    data.write_csv(path := tmp_path / "d.csv")
    found = cli("check", path, "-y", "y", "-x", "a b", "--order", "t", "--break", 60, "--json").json
    commands = [r["command"] for a in found["assumptions"] for r in a["remedies"] if r["command"]]
    assert commands
    assert all(cli(*shlex.split(command)[1:]).code == 0 for command in commands)


def test_a_changed_file_is_noticed(tmp_path):
    SERIES.write_csv(path := tmp_path / "d.csv")
    fit, y = eq.ols(FORMULA, path), SERIES["y"].to_numpy().copy()
    SERIES[1:].write_csv(path)
    with refused("changed"):
        eq.check(fit)
    fit = eq.ols_arrays(SERIES["x"], y)
    y[0] += 9
    with refused("changed"):
        eq.influence(fit)


def test_commands_write_rows_and_pictures(cli, write, tmp_path):
    path = write("id,x,y\n" + "".join(f"{i:03},{i % 7},{i * i % 11}\n" for i in range(1, 21)))
    rows, picture = tmp_path / "rows.csv", tmp_path / "check.svg"
    assert cli("influence", path, "y ~ x", "--id", "id", "-o", rows).code == 0
    assert rows.read_text().splitlines()[1].startswith("1,001,")
    assert "little power" in cli("check", path, "y ~ x", "--plot", picture).out
    assert "Normal Q-Q" in picture.read_text()


def test_rounding_is_not_evidence():
    assert eq.ols("y ~ f", ODD_COLUMNS, cov="cluster:f").coefficients["p_value"].null_count() == 3
    tests = eq.check(eq.ols("y ~ t", ODD_COLUMNS, freq="n")).tests
    assert "do not differ" in tests.filter(test="lack_of_fit")["reason"][0]
    assert eq.select(eq.ols("line ~ z + x + u", ODD_COLUMNS)).terms == ["x"]


def test_estimated_weights_are_advised_with_robust_errors():
    """Simulated, with a variance that they cannot follow."""
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    advice = eq.check(eq.ols("y ~ x", {"x": x, "y": x + abs(x) * noise})).findings
    requests = [one.remedy.request for one in advice["constant_variance"].remedies]
    assert [(one.estimator.name, one.cov) for one in requests] == [("ols", "hc3"), ("fgls", "hc3")]
