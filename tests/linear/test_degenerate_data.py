"""Kinds of input on which other tools have gone wrong. All data here is simulated."""

import datetime
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import assert_holds, assert_same, exact_fit, refused

import esquadro as eq


@pytest.fixture(params=[40, 1500])
def data(request):
    random, rows = np.random.default_rng(0), request.param
    shares = random.dirichlet([3, 3, 3, 3], rows) * 100
    columns = dict(zip("NABC", shares.T, strict=True)) | {"x": random.normal(size=rows)}
    return pl.DataFrame(
        columns | {"g": random.choice(list("abc"), rows), "y": random.normal(size=rows)}
    )


def said(fit):
    return " ".join(str(fit).split())


class TestRankAndScale:
    @pytest.mark.parametrize(
        ("earlier", "later", "relation"),
        [
            ("N + A + B", "C", "C = 100 - N - A - B"),
            ("da + db", "dc", "dc = 1 - da - db"),
            ("A", "twin", "twin = A"),
            ("A", "zero", "zero = 0"),
            ("A", "seven", "seven = 7"),
            ("A + N + B", "total", "total = A + B"),
        ],
    )
    def test_the_later_term_is_aliased(self, data, earlier, later, relation):
        dummies = {f"d{level}": pl.col("g") == level for level in "abc"}
        total = pl.Series([float(f"{value:.15g}") for value in data["A"] + data["B"]])
        data = data.with_columns(**dummies, twin="A", zero=0.0, seven=7, total=total)
        fit, without = (
            eq.ols(f"y ~ {earlier} + {later} + x", data),
            eq.ols(f"y ~ {earlier} + x", data),
        )
        assert fit.coefficients.row(-2) == (later, *[None] * 7)
        assert [alias["relation"] for alias in fit.to_dict()["aliases"]] == [relation]
        assert relation in said(fit) or "zero on every row" in said(fit)
        kept = fit.coefficients.drop_nulls().drop("term")
        np.testing.assert_allclose(kept, without.coefficients.drop("term"), 1e-9)
        assert (fit.f, fit.aic) == pytest.approx((without.f, without.aic))
        ours, theirs = (model.predict(data, "prediction") for model in (fit, without))
        np.testing.assert_allclose(ours.drop("estimable"), theirs, 1e-9, 1e-12)
        assert ours["estimable"].all()

    def test_a_prediction_that_breaks_an_alias_is_marked(self, data):
        fit = eq.ols("y ~ N + A + B + C", data)
        new = {"N": [25, 25], "A": [25, 25], "B": [25, 25], "C": [25, 26]}
        assert fit.predict(new)["estimable"].to_list() == [True, False]

    def test_an_empty_cell_is_aliased(self, data):
        data = data.with_columns(
            h=pl.when(pl.col("x") > 0, pl.col("g") != "b").then(pl.lit("q")).otherwise(pl.lit("p"))
        )
        fit = eq.ols("y ~ g * h", data)
        assert fit.coefficients.filter(pl.col("estimate").is_null())["term"].to_list() == [
            "g[b]:h[q]"
        ]
        means = data.select(pl.col("y").mean().over("g", "h"))["y"]
        np.testing.assert_allclose(fit.fitted()["fitted"], means, atol=1e-12)
        assert fit.predict({"g": ["b"], "h": ["q"]})["estimable"].to_list() == [False]

    def test_a_level_that_only_dropped_rows_had_is_no_level(self, data):
        data = data.with_columns(x=pl.when(pl.col("g") != "a").then("x"))
        for kind in (pl.String, pl.Categorical, pl.Enum(list("abc"))):
            assert eq.ols("y ~ x + g", data.cast({"g": kind})).terms == ["Intercept", "x", "g[c]"]

    def test_a_lone_level_is_aliased(self, data):
        assert "g[a] = 1" in said(eq.ols("y ~ x + g", data, where="g == 'a'"))

    def test_more_terms_than_rows(self, data):
        fit = eq.ols("y ~ N + A + B + x", data[:3])
        assert (fit.rank, fit.df_residual) == (3, 0)
        assert "more terms than rows" in said(fit)
        assert "ridge" in said(fit)

    @pytest.mark.parametrize("offset", [0, 1, 1_700_000_000, 1_700_000_000_000_000_000])
    def test_an_offset_changes_no_slope(self, offset):
        x = np.array([36996616, 36996620, 36996623, 36996626]) + offset
        fit = eq.ols("y ~ x", {"x": x, "y": [1, 2, 3, 4]})
        assert fit.estimates[1] == pytest.approx(22 / 73, 1e-14)
        assert_holds(fit, exact_fit([x], [1, 2, 3, 4]))

    def test_nanosecond_timestamps_on_many_rows(self):
        random = np.random.default_rng(0)
        x = 1_700_000_000_000_000_000 + random.integers(0, 10**7, 3000)
        y = random.normal(size=3000)
        assert_holds(eq.ols_arrays(x, y), exact_fit([x], y))

    @pytest.mark.parametrize("unit", ["ms", "us", "ns"])
    def test_times_count_seconds_in_any_unit(self, unit):
        moments = [datetime.datetime(2024, 1, 1, 0, 0, second) for second in (16, 20, 23, 26)]
        frame = pl.DataFrame({"t": pl.Series(moments, dtype=pl.Datetime(unit)), "y": [1, 2, 3, 4]})
        for data in (frame, frame.to_pandas()):
            assert eq.ols("y ~ t", data).estimates[1] == pytest.approx(22 / 73, 1e-14)

    def test_rounded_relations_stay_and_are_named(self, data):
        total = data.with_columns(total=(pl.col("A") + pl.col("B")).cast(pl.Float32))
        fit = eq.ols("y ~ A + x + B + total", total)
        assert fit.rank == 5
        assert fit.to_dict()["near_dependencies"][0]["relation"] == "total ≈ A + B"
        fit = eq.ols("y ~ N + A + B + C", data.with_columns(pl.col(*"NABC").round(2)))
        (near,) = fit.to_dict()["near_dependencies"]
        assert [on["coefficient"] for on in near["on"]] == pytest.approx([100, -1, -1, -1], 1e-3)
        assert fit.rank == 5
        assert "Near-dependency" in said(fit)

    @pytest.mark.parametrize(
        "dtype", [pl.Int8, pl.UInt8, pl.Int64, pl.Int128, pl.Float32, pl.Decimal(9, 2)]
    )
    def test_storage_types_give_the_same_result(self, data, dtype):
        x, flag = data["A"].round().cast(pl.Int64), data["x"] > 0
        fit = eq.ols("y ~ x + I(x^3) + flag", {"y": data["y"], "x": x.cast(dtype), "flag": flag})
        assert_holds(
            fit, exact_fit([x.to_list(), (x**3).to_list(), flag.to_list()], data["y"].to_list())
        )

    def test_cubes_of_large_integers_do_not_wrap(self):
        x, y = [3 * 10**9 + 10**8 * k * k for k in range(9)], [2, 7, 1, 8, 2, 8, 1, 8, 2]
        assert_holds(eq.ols("y ~ I(x^3)", {"x": x, "y": y}), exact_fit([[v**3 for v in x]], y))

    @pytest.mark.parametrize("unit", [1e200, 1e-200])
    def test_extreme_units(self, data, unit):
        scaled = data.with_columns(pl.col("x", "y") * unit)
        fit, plain = eq.ols("y ~ x + A", scaled), eq.ols("y ~ x + A", data)
        np.testing.assert_allclose(fit.coefficients["t"], plain.coefficients["t"], 1e-10)
        assert fit.to_dict()["rss"] is None
        assert "beyond the range" in said(fit)
        assert fit.sigma == pytest.approx(plain.sigma * unit)
        np.testing.assert_allclose(fit.fitted()["fitted"] / unit, plain.fitted()["fitted"], 1e-8)
        with refused("x^2", "out of range"):
            eq.ols("y ~ I(x^2)", scaled)

    @pytest.mark.parametrize(
        ("x", "y", "estimates", "explanation"),
        [
            ([1, 2, 3, 5], [2, 4, 6, 10], [0, 2], "perfect"),
            ([0.1, 0.2, 0.3, 0.7], [1.3, 1.6, 1.9, 3.1], [1, 3], "perfect"),
            ([1, 2, 3, 5], [0.1] * 4, [0.1, 0], "constant"),
            ([1, 2, 3, 5], [0] * 4, [0, 0], "constant"),
            ([1, 2], [3, 5], [1, 2], "no residual degrees of freedom"),
        ],
    )
    def test_what_is_undefined_is_null_and_explained(self, x, y, estimates, explanation):
        fit = eq.ols("y ~ x", {"x": x, "y": y})
        result = fit.to_dict()
        assert fit.estimates == pytest.approx(estimates, rel=1e-14, abs=0)
        assert {
            result["f"],
            result["aic"],
            *(row["p_value"] for row in result["coefficients"]),
        } == {None}
        assert result["r2"] == (None if explanation == "constant" else 1)
        assert explanation in said(fit)
        assert "nan" not in said(fit)

    def test_a_p_value_is_never_zero(self):
        x, noise = np.random.default_rng(0).normal(size=(2, 100_002))
        fit = eq.ols_arrays(x, 0.19 * x + noise)
        assert fit.coefficients["t"][1] > 55
        assert 0 < fit.coefficients["p_value"][1] < 1e-300
        assert said(fit).count("<1e-300") == 2

    @pytest.mark.parametrize("right", ["0 + g + x", "0 + x + g", "0 + N + A + B + C"])
    def test_terms_that_sum_to_a_constant_stand_for_the_intercept(self, data, right):
        fit, usual = eq.ols(f"y ~ {right}", data), eq.ols(f"y ~ {right[4:]}", data)
        assert (fit.r2, fit.adj_r2, fit.f) == pytest.approx((usual.r2, usual.adj_r2, usual.f))
        assert "add up to a constant" in said(fit)
        np.testing.assert_allclose(fit.fitted(), usual.fitted(), atol=1e-10)


class TestRowsAndLevels:
    def test_one_mask_for_all_gaps(self, data):
        y, x, g = data["y"].clone(), data["x"].clone(), data["g"].clone()
        gappy = data.with_columns(
            y.scatter([0, 5], None), x.scatter([5, 7], math.nan), g.scatter(9, None), B=None
        )
        fit = eq.ols("y ~ x + g", gappy)
        kept = [row for row in range(data.height) if row not in (0, 5, 7, 9)]
        assert_same(fit, eq.ols("y ~ x + g", data[kept]))
        assert fit.to_dict()["dropped_by_column"] == {"y": 2, "x": 2, "g": 1}
        assert "missing values: 4" in said(fit)
        assert fit.residuals()["row"].to_list() == [row + 1 for row in kept]
        assert fit.predict(gappy)["predicted"].is_null().arg_true().to_list() == [5, 7, 9]
        assert eq.ols("A ~ x", gappy).n == data.height - 2
        assert eq.ols("A ~ N", gappy).n == data.height

    @pytest.mark.parametrize(
        ("term", "value", "shown"),
        [
            ("A", math.inf, "inf"),
            ("A", -math.inf, "-inf"),
            ("log(A)", 0, "0"),
            ("sqrt(A)", -2.5, "-2.5"),
            ("I(1/A)", 0, "0"),
        ],
    )
    def test_impossible_values_are_located(self, data, term, value, shown):
        data = data.with_columns(
            data["A"].clone().scatter(17, value), data["y"].clone().scatter(3, None)
        )
        with refused('"A"', "row 18", shown):
            eq.ols(f"y ~ x + {term}", data)

    @pytest.mark.parametrize("rows", [30, 200_000])
    def test_an_identifier_is_refused(self, rows):
        data = {"y": np.arange(rows) % 7, "id": pl.Series(np.arange(rows)).cast(pl.String)}
        with refused('"id"', "| id", "y ~ . - id"):
            eq.ols("y ~ .", data)

    def test_an_unseen_level_is_named(self, data):
        fit = eq.ols("y ~ scale(x) * g", data)
        with refused('"Zebu"', "row 2", '"g"'):
            fit.predict({"x": [1, 2], "g": ["a", "Zebu"]})
        many = fit.predict(data, "prediction")
        assert fit.predict(data[4], "prediction").row(0)[1:] == pytest.approx(many.row(4)[1:])

    def test_misspelt_names(self):
        data = {"Peso": [1, 3, 2], " Idade ": [1, 2, 4], "ab": [1, 2, 2], "AB": [2, 1, 1]}
        assert eq.ols("peso ~ IDADE", data).n == 3
        with refused('Did you mean " Idade "'):
            eq.ols("Peso ~ Idad", data)
        with refused('"ab", "AB"'):
            eq.ols("Peso ~ Ab", data)

    def test_numbers_stored_as_text(self, data):
        texts = data.with_columns(k=(pl.col("A") // 20).cast(pl.Int8).cast(pl.String) + ",5")
        assert "num(k)" in said(eq.ols("y ~ k", texts))
        assert_same(
            eq.ols("y ~ num(k)", texts),
            eq.ols("y ~ k", data.with_columns(k=pl.col("A") // 20 + 0.5)),
        )
        with refused('"12,3a"', "row 8", '"k"'):
            eq.ols("y ~ num(k)", texts.with_columns(texts["k"].scatter(7, "12,3a")))

    def test_declared_order_sets_the_reference(self, data):
        frame = data.to_pandas().astype({"g": pd.CategoricalDtype(list("cab"))})
        for declared in (frame, data.cast({"g": pl.Enum(list("cab"))})):
            assert eq.ols("y ~ g", declared).terms == ["Intercept", "g[a]", "g[b]"]


class TestKindsOfData:
    def test_every_container_gives_the_same_fit(self, data, tmp_path):
        data = data.with_columns(
            data["x"].clone().scatter(2, None), data["g"].clone().scatter(4, None)
        )
        frame = data.to_pandas()
        data.write_parquet(tmp_path / "ação [1].parquet")
        containers = [
            *(data.lazy(), pl.concat([data[:7], data[7:]], rechunk=False), pa.table(data)),
            *(
                frame,
                frame.astype({"g": object}),
                frame.convert_dtypes(),
                frame.astype({"g": "string[python]"}),
            ),
            *(data.to_pandas(use_pyarrow_extension_array=True), dict(frame.items())),
            *(data.to_dict(as_series=False), data.to_dicts(), eq.read(data)),
            {column.name: column.to_numpy() for column in data},
            tmp_path / "ação [1].parquet",
        ]
        complete = data.drop_nulls()
        columns = [complete["x"].to_list(), *((complete["g"] == level).to_list() for level in "bc")]
        exact = exact_fit(columns, complete["y"].to_list())
        for container in containers:
            assert_holds(eq.ols("y ~ x + g", container), exact)

    def test_arrays_in_any_layout(self, data, monkeypatch):
        monkeypatch.setattr("esquadro.moments.kernels.is_worth_compiling", lambda _: True)
        table, y = data.select("A", "x"), data["y"].to_numpy()
        X = table.to_numpy()
        exact = exact_fit(X.T, y)
        for matrix in (
            X,
            np.ascontiguousarray(X),
            X.astype(">f8"),
            X.tolist(),
            table,
            table.to_pandas(),
        ):
            assert_holds(eq.ols_arrays(matrix, y[:, None]), exact)
        assert_holds(eq.ols_arrays(X[::-1], y[::-1]), exact)
        assert eq.ols_arrays(table, y).terms == ["Intercept", "A", "x"]
        assert eq.ols_arrays(np.ma.masked_equal(X, X[3, 1]), y).n == len(y) - 1
        fit = eq.ols_arrays(X, y)
        np.testing.assert_allclose(
            fit.predict(X)["predicted"], fit.estimates[0] + X @ fit.estimates[1:], atol=1e-12
        )

    @pytest.mark.parametrize(
        ("bad", "message"),
        [
            ({"y": [1, 2], "x": [1]}, "must match"),
            ({"y": [], "x": []}, "no rows"),
            ({"y": [1, 2, 3], "x": [1, "2a", 3]}, '"2a"'),
            ({"y": [1, None], "x": [None, 2]}, "Every row has a gap"),
            ({"y": [1, 2], "x": [[1], [2]]}, "neither numbers"),
            (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), "Duplicate"),
            (7, "must be a path"),
        ],
    )
    def test_bad_tables(self, bad, message):
        with refused(message):
            eq.ols("y ~ x", bad)

    def test_a_fit_from_a_frame_allocates_nothing_that_grows_with_the_rows(self):
        import tracemalloc

        peaks = []
        for rows in (1 << 19, 1 << 19, 1 << 22):
            frame = pl.DataFrame({"y": np.arange(rows) % 11, "x": np.arange(rows) % 7 * 0.5})
            tracemalloc.start()
            eq.ols("y ~ x + I(x^2)", frame)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert peaks[2] < 4 * peaks[1]
