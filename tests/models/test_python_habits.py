"""What a user of pandas, statsmodels or joblib expects to work. All data here is simulated."""

import copy
import pickle
import pickletools
import re

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import ROOT, SERIES, assert_same, refused
from scipy import stats

import esquadro as eq

FRAME = SERIES.to_pandas()


def least_squares(frame, response, *terms):
    X = np.column_stack([np.ones(len(frame)), *(frame[term] for term in terms)])
    b = np.linalg.lstsq(X, frame[response])[0]
    return b, X @ b


class TestAugment:
    def test_a_filtered_and_shuffled_frame_keeps_its_rows_in_place(self, any_batches):
        frame = FRAME[FRAME.z > 0].sample(frac=1, random_state=1)
        frame.iloc[3, frame.columns.get_loc("x")] = np.nan
        before = frame.copy()
        whole = eq.ols("y ~ x", frame, where="f != 'c'").augment()
        used = frame[frame.x.notna() & (frame.f != "c")]
        fitted = pd.Series(least_squares(used, "y", "x")[1], used.index).reindex(frame.index)
        pd.testing.assert_frame_equal(whole, frame.assign(fitted=fitted, residual=frame.y - fitted))
        pd.testing.assert_frame_equal(frame, before)

    def test_rows_that_were_sorted_for_the_fit_go_back(self):
        frame = FRAME.sample(frac=1, random_state=2).set_index("f")
        fit = eq.ols("y ~ x", frame, ar1=True, order="t")
        expected = fit["Intercept"].estimate + fit["x"].estimate * frame.x
        np.testing.assert_allclose(fit.augment().fitted, expected)

    COLUMNS = {"name": list("abcde"), "x": [0.0, 1, None, 2, 3], "y": [1.0, 1, 9, 5, 5]}  # noqa: RUF012

    @pytest.mark.parametrize(
        ("make", "as_polars"),
        [
            (pl.DataFrame, pl.DataFrame),
            (pl.LazyFrame, pl.LazyFrame.collect),
            (pa.table, pl.from_arrow),
            (dict, lambda found: pl.DataFrame(found, nan_to_null=True, strict=False)),
            (lambda columns: pl.DataFrame(columns).to_dicts(), pl.DataFrame),
        ],
    )
    def test_each_kind_of_table_comes_back_as_itself(self, make, as_polars):
        whole = eq.ols("y ~ x", data := make(self.COLUMNS)).augment()
        assert type(whole) is type(data)
        assert as_polars(whole).columns == ["name", "x", "y", "fitted", "residual"]
        assert as_polars(whole)["fitted"].round(9).to_list() == [0.6, 2.2, None, 3.8, 5.4]

    def test_lists_sorted_after_the_fit_do_not_scramble_it(self):
        fit = eq.ols("y ~ x", data := {"x": [3, 2, 1, 0], "y": [5, 5, 1, 1]})
        data["x"].sort()
        whole = fit.augment()
        np.testing.assert_allclose(whole["fitted"], 0.6 + 1.6 * np.array(whole["x"]))

    def test_a_file_gives_polars(self, write):
        whole = eq.ols("y ~ x", write("n;x;y\na;0;1\nb;1;1\nc;;9\nd;2;5\ne;3;5")).augment()
        assert whole["residual"].round(9).to_list() == [0.4, -1.2, None, 1.2, -0.4]

    def test_no_column_is_overwritten(self):
        fit = eq.ols("y ~ x", FRAME.assign(fitted=1))
        with refused('"fitted"'):
            fit.augment()
        assert list(fit.augment(fitted="hat").columns[-3:]) == ["fitted", "hat", "residual"]

    def test_ridge_gives_its_own_values(self):
        ridge = eq.ridge(eq.ols("y ~ x", FRAME), 1.0)
        slope = least_squares(FRAME, "y", "x")[0][1] / 2
        expected = FRAME.y.mean() + slope * (FRAME.x - FRAME.x.mean())
        np.testing.assert_allclose(ridge.augment().fitted, expected)


class TestPandasColumns:
    def test_named_index_levels(self):
        panel = FRAME.set_index(["farm", "year"])
        flat = eq.ols("y ~ x + year | farm", FRAME, cov="cluster:farm")
        assert_same(eq.ols("y ~ x + year | farm", panel, cov="cluster:farm"), flat)

    def test_a_dot_leaves_the_index_out(self):
        fit = eq.ols("y ~ .", FRAME.set_index("year")[["x", "y"]], where="year > 1")
        assert fit.terms == pickle.loads(pickle.dumps(fit)).terms == ["Intercept", "x"]
        assert eq.ols_arrays(FRAME.set_index("t")[["x"]], FRAME.y).terms == ["Intercept", "x"]

    @pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h"])
    def test_a_period_is_its_start(self, frequency):
        periods = pd.period_range("1990-01-01", periods=30, freq=frequency, name="when")
        frame = FRAME[:30].set_index(periods)
        unit = pd.Timedelta(seconds=1 if frequency == "h" else 86_400)
        counted = frame.assign(n=(periods.start_time - pd.Timestamp(0)) / unit)
        expected = stats.linregress(counted.n, counted.y).slope
        for data in (frame, frame.reset_index()):
            fit = eq.ols("y ~ when", data, cov="hac", order="when")
            assert fit["when"].estimate == pytest.approx(expected, rel=1e-9)
        assert fit.predict({"when": periods[0]}).drop("outside").equals(fit.predict()[:1])

    def test_a_stored_index_is_no_predictor(self, tmp_path):
        FRAME[["y", "x"]].sample(50, random_state=0).to_parquet(path := tmp_path / "d.parquet")
        assert eq.ols("y ~ .", path).terms == ["Intercept", "x"]

    def test_series_in_different_orders_are_refused(self):
        with refused("different orders"):
            eq.ols_arrays(FRAME[["x"]], FRAME.y.sort_values())
        with refused("different orders"):
            eq.ols("y ~ x", {"y": FRAME.y.sort_values(), "x": FRAME.x})

    @pytest.mark.parametrize("where", ["g <= 'b'", "g < 'a'", "g > 'c'", "'b' > g", "'a' <= g"])
    def test_conditions_follow_a_declared_order(self, where):
        frame = FRAME.assign(g=pd.Categorical(FRAME.f, ["c", "a", "b"], ordered=True))
        assert eq.ols("y ~ x", frame, where=where).n == len(frame.query(where))

    @pytest.mark.parametrize("zone", ["Asia/Tokyo", "-03:00", "UTC", None])
    def test_conditions_are_in_the_columns_time_zone(self, zone):
        frame = FRAME.assign(when=pd.date_range("2020-03-20", periods=600, freq="h", tz=zone))
        expected = (frame.when >= "2020-04-01").sum()
        for where in ("when >= '2020-04-01'", "when >= '2020Q2'"):
            assert eq.ols("y ~ x", frame, where=where).n == expected


class TestPredict:
    FIT = eq.ols("y ~ x + f + C(year)", FRAME)

    def test_one_row(self):
        row = FRAME.iloc[7]
        expected = self.FIT.predict(FRAME[7:8], "prediction")
        for given in (row, row.to_dict(), {"x": row.x, "f": [row.f], "year": np.int64(row.year)}):
            assert self.FIT.predict(given, "prediction").equals(expected)

    def test_a_row_of_numbers_whose_codes_became_floats(self):
        fit = eq.ols("y ~ x + C(year)", frame := FRAME[["y", "x", "year"]])
        assert fit.predict(frame.iloc[7]).equals(fit.predict(frame[7:8]))

    @pytest.mark.parametrize("formula", ["y ~ x + band", "y ~ x | band"])
    def test_a_row_whose_level_is_an_interval(self, formula):
        fit = eq.ols(formula, frame := FRAME.assign(band=pd.cut(FRAME.z, 3)))
        for row in (frame.iloc[7], frame.iloc[7].to_dict()):
            assert fit.predict(row).equals(fit.predict(frame[7:8]))

    @pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
    def test_a_gap(self, gap):
        assert eq.ols("y ~ x", FRAME).predict({"x": gap})["predicted"].to_list() == [None]

    def test_a_series_that_is_the_one_predictor(self):
        predicted = eq.ols("y ~ x", FRAME).predict(FRAME.x)["predicted"]
        np.testing.assert_allclose(predicted, least_squares(FRAME, "y", "x")[1])

    def test_with_no_argument_the_rows_fitted(self, any_batches):
        found = eq.ols("y ~ x", FRAME, where="z > 0").predict(keep=["t"])
        used = FRAME[FRAME.z > 0]
        assert found["row"].to_list() == list(used.index + 1)
        assert found["t"].to_list() == list(used.t)
        np.testing.assert_allclose(found["predicted"], least_squares(used, "y", "x")[1])


class TestFigures:
    def test_a_term_by_its_name(self):
        fit, theirs = eq.ols("y ~ x", FRAME), stats.linregress(FRAME.x, FRAME.y)
        assert fit["x"][:3] == ("x", pytest.approx(theirs.slope), pytest.approx(theirs.stderr))
        assert (fit["x"].p_value, fit["x"].df) == (pytest.approx(theirs.pvalue, rel=1e-6), 598)
        assert "x" in fit and "z" not in fit
        with pytest.raises(KeyError, match='are "Intercept", "x"'):
            fit["z"]

    def test_the_first_stage_is_on_the_fits_own_rows(self):
        frame = FRAME.assign(y=FRAME.y.where(FRAME.index > 9))
        fit = eq.iv("y ~ d + x", frame, endog="d", instruments="u + v", cov="hc1")
        stage = fit.first_stage
        np.testing.assert_allclose(stage.estimates, least_squares(frame[10:], "d", *"xuv")[0])
        assert eq.test(stage, "u, v").f == pytest.approx(fit.instrument_tests[0].statistic)
        assert eq.ols("y ~ x", FRAME).first_stage is None

    def test_several_first_stages(self):
        fit = eq.iv("y ~ d * f", FRAME, endog="d", instruments="u * f")
        assert list(fit.first_stages) == ["d", "d:f[b]", "d:f[c]"]
        observed = fit.first_stages["d:f[c]"].residuals()["observed"]
        np.testing.assert_array_equal(observed, FRAME.d * (FRAME.f == "c"))
        with refused("first_stages"):
            _ = fit.first_stage

    @pytest.mark.parametrize("cov", ["classical", "hc3", "cluster:farm", "hac:2"])
    def test_another_covariance(self, cov, write):
        for data in (FRAME, write(SERIES.write_csv())):
            other = eq.ols("y ~ x | f", data, weights="w", cov="hc1").with_cov(cov)
            assert_same(other, eq.ols("y ~ x | f", FRAME, weights="w", cov=cov))

    def test_another_covariance_changes_neither_terms_nor_rows(self):
        fit = eq.ols("y ~ .", FRAME[["y", "x", "year"]])
        assert fit.with_cov("cluster:year").terms == fit.terms
        with refused("from 600 to 599"):
            eq.ols("y ~ x", FRAME.assign(g=FRAME.farm.shift())).with_cov("cluster:g")

    def test_another_covariance_notices_that_the_rows_changed(self):
        fit = eq.ols_arrays(FRAME.x.to_numpy(), y := FRAME.y.to_numpy().copy())
        y *= 2
        with refused("changed"):
            fit.with_cov("hc3")

    def test_what_a_fit_lacks_is_no_attribute(self):
        assert not hasattr(eq.ols("y ~ x", FRAME), "effects")

    @pytest.mark.parametrize("make", [lambda fit: fit, eq.ridge, eq.pcr])
    def test_completion_shows_what_the_docs_do(self, make):
        docs = " ".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
        shown = [name for name in dir(make(eq.ols("y ~ x + z", FRAME))) if name[0] != "_"]
        assert "predict" in shown
        assert [name for name in shown if not re.search(rf"[`.]{name}\b", docs)] == []


class TestCopies:
    def test_a_deep_copy_keeps_the_rows_of_a_file(self, write):
        fit = eq.ols("y ~ x", write(SERIES.write_csv()))
        assert copy.deepcopy(fit).residuals().equals(fit.residuals())

    def test_results_come_back_from_joblib(self):
        def work(formula):
            fit = eq.ols(formula, FRAME)
            return fit, eq.check(fit), eq.ols_by(formula, FRAME, by="f"), eq.read(FRAME)

        (theirs,) = joblib.Parallel(2)([joblib.delayed(work)("y ~ x")])
        assert [one.to_dict() for one in theirs] == [one.to_dict() for one in work("y ~ x")]

    @pytest.mark.parametrize("make", [lambda fit: fit, eq.ridge, eq.pcr])
    def test_a_pickled_model_names_nothing_of_ours_that_may_move(self, make):
        stream = pickle.dumps(make(eq.ols("y ~ x + z", FRAME)))
        words = (text for _, text, _ in pickletools.genops(stream) if isinstance(text, str))
        assert [word for word in words if word.startswith("esquadro")] == ["esquadro:loads"]

    def test_a_pickled_check_holds_no_rows_and_guards_its_file(self, write):
        path = write(SERIES.write_csv())
        for data in (FRAME, path):
            stream = pickle.dumps(eq.check(eq.ols("y ~ x", data), order="t"))
            assert FRAME.y[5].tobytes() not in stream
        with refused("input"):
            pickle.loads(stream).export(path)


class TestOtherLibrariesWords:
    @pytest.mark.parametrize(
        ("options", "ours"),
        [
            ({"cov_type": "HC3"}, "cov='hc3'"),
            ({"cov_type": "HAC", "cov_kwds": {"maxlags": 4}}, "cov='hac:4'"),
            ({"cov_type": "cluster", "cov_kwds": {"groups": FRAME.farm}}, "cov='cluster:farm'"),
            ({"vcov": {"CRV1": "farm + year"}}, "cov='cluster:farm,year'"),
            ({"vcov": "hetero"}, "cov='hc1'"),
            ({"subset": "x > 0"}, "where="),
        ],
    )
    def test_a_keyword_gets_its_equivalent(self, options, ours):
        with refused(ours):
            eq.ols("y ~ x", FRAME, **options)

    def test_functions_just_work(self):
        theirs = eq.ols("np.exp(z) ~ np.log(w) + factor(year) + as.factor(f)", FRAME)
        assert_same(theirs, eq.ols("exp(z) ~ log(w) + C(year) + f", FRAME))

    @pytest.mark.parametrize("term", ["(1|f)", "(x|f)", "x + (1 | f)", "(x + z || f)"])
    def test_random_terms_lead_to_the_mixed_model(self, term):
        with refused("eq.mixed()"):
            eq.ols(f"y ~ {term}", FRAME)
