"""Fits by group, and fits that merge."""

import numpy as np
import polars as pl
import pytest
from designs import TROUBLES, hard_design
from hypothesis import given, settings, strategies as st
from oracle import SERIES, assert_alike, assert_same, digits, digits_held, exact_fit, refused

import esquadro as eq

DATA = SERIES.with_columns(n=pl.col("t") % 3 + 1, pen=pl.col("t") % 60)


@pytest.mark.parametrize(
    ("formula", "by", "options"),
    [
        ("y ~ x + z", "pen", {}),
        ("log(y) ~ x + I(x^2) + offset(z / 9)", "pen", {"weights": "w", "freq": "n"}),
        ("y ~ 1", "pen", {"where": "z > -2"}),
        ("y ~ scale(x) * f", "year", {"cov": "hc3"}),
        ("y ~ 0 + x | year", "g", {}),
    ],
)
def test_each_group_gets_its_own_fit(any_batches, monkeypatch, formula, by, options):
    monkeypatch.setattr("esquadro.grouped.apart.HELD_CELLS", 900)
    groups = eq.ols_by(formula, DATA, by=by, **options).to_dict()["groups"]
    assert [group["group"] for group in groups] == DATA[by].unique().sort().to_list()
    for group in groups:
        alone = eq.ols(formula, DATA.filter(pl.col(by) == group["group"]), **options).to_dict()
        assert_alike(
            *({key: one[key] for key in group.keys() & alone.keys()} for one in (group, alone)),
            ["digits"],
            1e-9,
        )


def test_degenerate_groups_get_a_status(cli, tmp_path):
    rows = {
        "fine": [(1, 2), (2, 1), (3, 5)],
        "flat": [(1, 2), (1, 3), (1, 5)],
        "gaps": [(None, 2)],
        "line": [(1, 2), (2, 4), (3, 6)],
        "one": [(1, 2)],
    }
    data = pl.DataFrame([(g, *row) for g in rows for row in rows[g]], ["g", "x", "y"], orient="row")
    data.write_csv(path := tmp_path / "d.csv")
    groups = cli("fit", path, "y ~ x", "--by", "g", "--json").json["groups"]
    assert [g["status"] for g in groups] == ["ok", "aliased", "no_rows", "perfect", "saturated"]
    assert groups[0]["coefficients"][1]["estimate"] == pytest.approx(1.5)
    assert "too few rows" in cli("fit", path, "y ~ .", "--by", "g").out
    failed = eq.ols_by("y ~ scale(x)", data, by=["g"]).summary.filter(group="flat")
    assert "same on every row" in failed["reason"][0]


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sets(st.sampled_from(TROUBLES), max_size=2),
    st.sampled_from([12, 300]),
)
def test_groups_keep_the_digits(kernel, seed, troubles, rows):
    X, y = hard_design(seed, rows, 2, troubles)
    frame = pl.DataFrame({"y": y} | {f"x{j}": column for j, column in enumerate(X)})
    fits = eq.ols_by("y ~ .", frame.join(pl.DataFrame({"g": range(51)}), how="cross"), by="g")
    exact, claimed = exact_fit(X, y), fits.summary["digits"][0]
    for row, estimate, error in zip(
        fits.coefficients.to_dicts(), exact.estimates, exact.std_errors, strict=False
    ):
        assert digits(row["estimate"], estimate, max(abs(estimate), error)) >= claimed >= 10
        assert digits(row["std_error"], error) >= claimed


@pytest.mark.parametrize("copies", [1, 9])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("log(y) ~ poly(x, 3) * g + C(farm)", {"weights": "w", "freq": "n"}),
        ("y ~ 0 + x + I(2 * x) + f", {}),
        ("y ~ x + f | year", {"weights": "w"}),
        ("y ~ x + sqrt(farm) + I(x + year / 3) | farm + year + g", {}),
    ],
)
def test_merged_and_updated_fits_are_the_fit_of_all(tmp_path, formula, options, copies):
    data = pl.concat([DATA] * copies)
    parts = [data.filter(pl.col("farm").is_between(*span)) for span in ((15, 25), (1, 5), (6, 14))]
    for index, part in enumerate(parts):
        eq.ols(formula, part, **options).save(tmp_path / f"{index}.json")
    loaded, whole = (
        [eq.load(tmp_path / f"{i}.json") for i in range(3)],
        eq.ols(formula, data, **options),
    )
    for fit in (eq.merge(*loaded), eq.merge(loaded[:2]).update(parts[2])):
        assert fit.terms == whole.terms
        assert_same(fit, whole)
        assert fit.aic == pytest.approx(whole.aic, 1e-10)
        np.testing.assert_allclose(
            fit.predict(DATA)["predicted"], whole.predict(DATA)["predicted"], 1e-10
        )


@given(st.integers(0, 2**32), st.sets(st.sampled_from(TROUBLES), max_size=2), st.booleans())
def test_a_merged_fit_claims_no_more_digits_than_hold(tmp_path, seed, troubles, saved):
    X, y = hard_design(seed, 2400, 2, troubles)
    fits = [eq.ols_arrays(X.T[part], y[part]) for part in (slice(1200), slice(1200, None))]
    for index, fit in enumerate(fits * saved):
        fit.save(tmp_path / "m.json")
        fits[index] = eq.load(tmp_path / "m.json")
    merged = eq.merge(fits)
    assert (9 if saved else 10) <= merged.digits <= digits_held(merged, exact_fit(X, y))


def test_models_that_do_not_match_are_refused():
    fit = eq.ols("y ~ x + f", DATA)
    for reason, other in {
        "formulas": eq.ols("y ~ z + f", DATA),
        "weights": eq.ols("y ~ x + f", DATA, weights="w"),
        "types": eq.ols("y ~ x + f", DATA.with_columns(f=pl.col("year"))),
        "every residual": eq.ols("y ~ x + f", DATA, cov="hc1"),
        "fixed centre": eq.ols("y ~ center(x) + f", DATA),
    }.items():
        with refused(reason):
            eq.merge(fit, other)
    with refused("Spell them alike"):
        eq.merge(
            *(
                eq.ols("y ~ f", DATA.with_columns(pl.col("f").replace("a", s)))
                for s in ("Nelore", "NELORE")
            )
        )


def test_the_merge_command(cli, tmp_path):
    eq.ols("y ~ x", DATA[:300]).save(model := tmp_path / "m.json")
    DATA[300:].write_csv(rows := tmp_path / "new.csv")
    found = cli("merge", model, "--add", rows, "--json").json
    assert found["coefficients"][1]["estimate"] == pytest.approx(
        np.polyfit(DATA["x"], DATA["y"], 1)[0]
    )
    assert cli("merge", model, "--add", rows, "--save", rows).code == 2


def test_a_failed_groups_reason_follows_the_language():
    groups = eq.ols_by("y ~ x", SERIES, by="f", cov="cluster:f")
    with eq.language("pt"):
        assert all("coluna" in reason.lower() for reason in groups.summary["reason"])
    assert all("one cluster" in reason for reason in groups.summary["reason"])
