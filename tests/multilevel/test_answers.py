"""Mixed models against lme4, the dense covariance, and the classical tables."""

import numpy as np
import polars as pl
import pytest
from dense_mixed import Dense, parts_of
from hypothesis import given, settings, strategies as st
from mixed import HERE, answers, disagreements, figures, simulated
from oracle import SERIES, assert_alike, refused
from scipy import stats

import esquadro as eq

RECORDED = answers(HERE / "mixed.tsv")


def grouped(seed, rows=160):
    random = np.random.default_rng(seed)
    a, c = random.integers(0, 14, rows), random.integers(0, 9, rows)
    x, noise = random.normal(size=(2, rows))
    level, slope, crossed = 2 * random.normal(size=(3, 14))
    w = random.uniform(0.5, 2, rows)
    y = x + level[a] + slope[a] * x + crossed[c] + noise / np.sqrt(w)
    return pl.DataFrame({"a": a, "c": c, "x": x, "w": w, "y": y})


def dense_of(fit, data):
    """Of y ~ x + (x|a) + (1|c) with weights, at the fit's variances."""
    a, c, x, w, y = data.to_numpy().T
    ones = np.ones(len(x))
    level, slope, crossed, residual = fit.variance_components["variance"]
    covariance = fit.correlations["correlation"][0] * np.sqrt(level * slope)
    parts = [*parts_of(a, ones, x), *parts_of(c, ones), np.diag(1 / w)]
    return Dense(np.c_[ones, x], y, parts, [level, slope, covariance, crossed, residual])


def split_plot(seed):
    """4 blocks, 3 varieties on plots, 3 doses on sub-plots."""
    random = np.random.default_rng(seed)
    block, variety, dose = np.indices((4, 3, 3)).reshape(3, -1)
    y = 30 * np.arange(4)[block] + 5 * random.normal(size=12)[3 * block + variety] + dose
    return {"block": block, "variety": variety, "dose": dose, "y": y + random.normal(size=36)}


@pytest.mark.parametrize("seed", RECORDED)
def test_it_is_lme4_lmer_test_and_pbkrtest(seed):
    found = disagreements(figures(simulated(seed)), RECORDED[seed])
    assert found in ([], ["R stopped short"])


@settings(max_examples=8)
@given(st.integers(0, 999))
def test_it_is_the_dense_model_at_its_peak(seed):
    data = grouped(seed)
    fit = eq.mixed("y ~ x + (x|a) + (1|c)", data, weights="w")
    dense = dense_of(fit, data)
    np.testing.assert_allclose(fit.estimates, dense.estimates, 1e-9)
    np.testing.assert_allclose(fit.std_errors**2, np.diag(dense.covariance), 1e-9)
    np.testing.assert_allclose(fit.coefficients["df"], dense.satterthwaite(), 1e-5)
    assert fit.log_likelihood == pytest.approx(dense.restricted_log_likelihood(), abs=1e-8)
    assert dense.score() @ np.linalg.solve(dense.observed_information(), dense.score()) < 1e-10
    residuals = fit.sigma**2 * dense.p @ dense.y / data["w"].to_numpy()
    np.testing.assert_allclose(fit.fitted()["fitted"], dense.y - residuals, atol=1e-7)


def test_predicted_effects_have_hendersons_errors():
    data = grouped(1)
    fit = eq.mixed("y ~ x + (x|a) + (1|c)", data, weights="w")
    dense = dense_of(fit, data)
    effects = fit.effects.filter(group="c")
    z = np.equal.outer(data["c"].to_numpy(), effects["level"].cast(int).to_numpy())
    g = fit.variance_components["variance"][2]
    np.testing.assert_allclose(effects["effect"], g * z.T @ dense.p @ dense.y, 1e-7)
    for column, matrix in (("std_error", dense.p), ("conditional_sd", dense.inverse)):
        np.testing.assert_allclose(effects[column] ** 2, g - g * g * np.diag(z.T @ matrix @ z))


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
@pytest.mark.parametrize("kind", [1, 2, 3])
def test_a_balanced_split_plot_has_the_classical_table(df, kind):
    data = split_plot(3)
    y = data["y"].reshape(4, 3, 3)

    def squares(*axes):
        """Of the effect of these axes together."""
        effect = y.mean(tuple({0, 1, 2} - set(axes)), keepdims=True)
        for axis in axes:
            effect = effect - effect.mean(axis, keepdims=True)
        return np.square(np.broadcast_to(effect, y.shape)).sum()

    plots, sub_plots = squares(0, 1) / 6, (squares(0, 2) + squares(0, 1, 2)) / 18
    fit = eq.mixed("y ~ C(variety) * C(dose) + (1|block/variety)", data, df=df)
    table = eq.anova(fit, type=kind).terms
    f = [squares(1) / 2 / plots, squares(2) / 2 / sub_plots, squares(1, 2) / 4 / sub_plots]
    np.testing.assert_allclose(table["f"], f, 1e-5)
    np.testing.assert_allclose(table["df_denominator"], [6, 18, 18], 1e-4)
    np.testing.assert_allclose(table["ms_error"], [plots, sub_plots, sub_plots], 1e-5)
    residual = fit.variance_components.row(-1, named=True)
    limits = 18 * sub_plots / stats.chi2.ppf([0.975, 0.025], 18)
    np.testing.assert_allclose([residual["ci_low"], residual["ci_high"]], limits, 1e-4)


def test_a_variance_of_zero_is_reached_and_explained():
    data = grouped(2).with_columns(pl.col("y") - pl.col("y").mean().over("a"))
    fit, plain = eq.mixed("y ~ 1 + (1|a)", data), eq.ols("y ~ 1", data)
    assert fit.is_singular and fit.variance_components["variance"][0] == 0
    assert "estimated as 0" in " ".join(str(fit).split())
    np.testing.assert_allclose(fit.std_errors, plain.std_errors)


def test_a_correlation_of_one_is_reached():
    group, x = np.indices((8, 5)).reshape(2, -1)
    y = group * (1 + x) + np.tile([1, -2, 0, 2, -1], 8)
    fit = eq.mixed("y ~ x + (x|g)", {"g": group, "x": x, "y": y})
    assert fit.is_singular and fit.correlations["correlation"][0] == pytest.approx(1, abs=1e-12)


@settings(max_examples=10)
@given(st.sampled_from([1e-90, 1e-3, 1e90]), st.sampled_from([0, 2000, 1e7]))
def test_units_and_origins_change_nothing(unit, origin):
    data = grouped(4)
    moved = data.with_columns((pl.col("x") + origin) / unit, (pl.col("y") + origin) * unit**0.5)
    one, other = (eq.mixed("y ~ x + (x|a) + (1|c)", own) for own in (data, moved))
    assert_alike(
        *(own.coefficients.select("t", "df")[1].to_dicts() for own in (one, other)), (), 1e-5
    )
    assert other.icc == pytest.approx(one.icc, 1e-6)


@pytest.mark.parametrize("random", ["(x|farm)", "(1|farm/f)", "(x||farm) + (1|g)"])
def test_batches_kernels_and_the_rows_order_change_nothing(random, kernel, monkeypatch):
    formula = f"y ~ x + z * k + {random}"
    data = SERIES[:300].with_columns(k=pl.format("k{}", pl.col("t") // 110))
    whole = eq.mixed(formula, data, weights="w")
    monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 23)
    parts = eq.mixed(formula, data.reverse(), weights="w")
    for table in ("coefficients", "variance_components", "effects"):
        assert_alike(*(getattr(one, table).to_dicts() for one in (whole, parts)), rtol=1e-5)


def test_frequencies_are_repeated_rows():
    data = grouped(5).with_columns(n=1 + pl.int_range(pl.len()) % 3)
    repeated = data[np.arange(data.height).repeat(data["n"])]
    one, other = eq.mixed("y ~ x + (x|a)", data, freq="n"), eq.mixed("y ~ x + (x|a)", repeated)
    assert_alike(one.coefficients.to_dicts(), other.coefficients.to_dicts(), rtol=1e-6)


def test_a_variances_likelihood_ratio_allows_for_the_boundary():
    data = grouped(6).with_columns(a=pl.int_range(pl.len()) % 7, y=pl.col("w"))
    data = data.with_columns(pl.col("y") + 0.05 * pl.col("a"))
    fit = eq.mixed("y ~ x + (1|a)", data)
    x, y = np.c_[np.ones(160), data["x"]], data["y"].to_numpy()
    without = Dense(x, y, [np.eye(160)], [np.linalg.lstsq(x, y)[1][0] / 158])
    ratio = 2 * (fit.log_likelihood - without.restricted_log_likelihood())
    assert ratio > 1
    for table in (eq.anova(fit).random, eq.anova(eq.ols("y ~ x", data), fit).table):
        assert table["statistic"][0] == pytest.approx(ratio)
        assert table["p_value"][0] == pytest.approx(stats.chi2.sf(ratio, 1) / 2)


def test_models_of_other_fixed_terms_are_compared_by_ml():
    formulas = ("y ~ 1 + (1|a)", "y ~ x + (1|a)")
    found = eq.anova(*(eq.mixed(one, grouped(7)) for one in formulas)).likelihood_ratio
    small, large = (eq.mixed(one, grouped(7), ml=True).log_likelihood for one in formulas)
    assert found.p_value == pytest.approx(stats.chi2.sf(2 * (large - small), 1))
    with refused("special case"):
        eq.anova(eq.mixed("y ~ x + (1|c)", grouped(7)), eq.mixed("y ~ 1 + (1|a)", grouped(7)))


def test_predictions_for_known_and_new_groups():
    data = grouped(8)
    a, _, x, _, y = data.to_numpy().T
    fit = eq.mixed("y ~ x + (1|a)", data)
    g, residual = fit.variance_components["variance"]
    dense = Dense(
        np.c_[np.ones(160), x], y, [*parts_of(a, np.ones(160)), np.eye(160)], [g, residual]
    )
    for model in (fit, eq.loads(fit.saved())):
        found = model.predict({"x": [2.0, 2.0], "a": [3, 99]}, "prediction")
        assert found["new_group"].to_list() == [False, True]
        for row, shared in zip(found.to_dicts(), (g * (a == 3), 0 * a), strict=True):
            weights = np.array([1, 2]) @ dense.gain + shared @ dense.p
            variance = weights @ dense.v @ weights - 2 * weights @ shared + g
            assert row["predicted"] == pytest.approx(weights @ y)
            assert row["std_error"] ** 2 == pytest.approx(variance + residual)


def test_prediction_errors_of_several_groupings_go_together():
    data = grouped(10).with_columns(b=pl.col("a") * 2 + (pl.col("w") > 1))
    data = data.with_columns(pl.col("y") + pl.col("b") % 3).filter(pl.col("a") != pl.col("c"))
    fit = eq.mixed("y ~ x + (1|b) + (1|c) + (x|a)", data)
    new = pl.DataFrame({"a": [3, 3, 4, 99], "c": [3, 99, 2, 1], "b": [6, 7, 99, 99], "x": 2.0})
    a, c, b, x = pl.concat([data.select(new.columns), new]).to_numpy().T
    ones, n = np.ones(len(x)), data.height
    parts = np.array([*parts_of(b, ones), *parts_of(c, ones), *parts_of(a, ones, x)])
    *variances, residual = fit.variance_components["variance"]
    variances.append(fit.correlations["correlation"][0] * np.sqrt(variances[2] * variances[3]))
    columns = np.c_[ones, x]
    dense = Dense(columns[:n], ones[:n], [*parts[:, :n, :n], np.eye(n)], [*variances, residual])
    shared = np.tensordot(variances, parts, 1)[n:]
    weights = columns[n:] @ dense.gain + shared[:, :n] @ dense.p
    errors = (weights @ dense.v - 2 * shared[:, :n]) @ weights.T + shared[:, n:]
    for model in (fit, eq.loads(fit.saved())):
        found = model.predict(new, "confidence")["std_error"]
        np.testing.assert_allclose(found**2, np.diag(errors), 1e-6)


def test_a_comparison_of_fixed_terms_has_their_f():
    data = split_plot(3)
    larger = eq.mixed("y ~ C(variety) + C(dose) + (1|block/variety)", data)
    found = eq.anova(eq.mixed("y ~ C(dose) + (1|block/variety)", data), larger).f
    assert (found.df, found.df_denominator) == pytest.approx((2, 6))
    assert found.statistic == pytest.approx(eq.anova(larger).terms["f"][0])
    line = eq.mixed("y ~ C(variety) + dose + (1|block/variety)", data)
    assert eq.anova(line, larger).likelihood_ratio.df == 1


def test_collinearity_is_under_the_fitted_covariance():
    data = grouped(9).with_columns(z=pl.col("a") + 0.3 * pl.col("x") + pl.col("w"))
    fit = eq.mixed("y ~ x + z + (1|a)", data)
    ones = np.ones(160)
    parts = [*parts_of(data["a"].to_numpy(), ones), np.eye(160)]
    dense = Dense(np.c_[ones, data["x", "z"]], ones, parts, fit.variance_components["variance"])
    slopes = dense.covariance[1:, 1:]
    vif = 1 / (1 - slopes[0, 1] ** 2 / slopes[0, 0] / slopes[1, 1])
    np.testing.assert_allclose(eq.collinearity(fit).table["vif"].drop_nulls(), vif)
