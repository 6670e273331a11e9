"""Saved models."""

import contextlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import SERIES, TESTS, assert_alike, assert_same, refused

import esquadro as eq

DATA = pl.read_csv(TESTS / "r/data.csv")


@pytest.mark.parametrize("copies", [1, 20])
@pytest.mark.parametrize(
    "formula",
    ["y ~ . - w", "log(y) ~ scale(x) * C(f, ref='c') + offset(z)", "y ~ 0 + poly(x, 9) + I(2 * x)"],
)
def test_a_loaded_model_answers_as_the_fit_did(tmp_path, formula, copies):
    fit = eq.ols(formula, pl.concat([DATA] * copies), where="k > 2", level=0.9)
    fit.save(tmp_path / "m.json")
    loaded = eq.load(tmp_path / "m.json")
    assert (loaded.to_dict(), str(loaded)) == (fit.to_dict(), str(fit))
    np.testing.assert_array_equal(loaded.covariance, fit.covariance)
    assert loaded.predict(DATA.drop("y"), "prediction").equals(fit.predict(DATA, "prediction"))
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "m.json").read_bytes()
    with refused("no rows"):
        loaded.residuals()


def test_no_value_of_a_row_is_saved(tmp_path):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    eq.ols_arrays(X[:, 1:], X[:, 0]).save(tmp_path / "m.json")
    saved = []
    json.loads(
        (tmp_path / "m.json").read_text(), parse_float=lambda text: saved.append(float(text))
    )
    assert len(saved) < 100
    assert not set(saved) & set(X.ravel())


@pytest.mark.parametrize(
    "path", sorted((TESTS / "saved_models").glob("*.json")), ids=lambda p: p.stem
)
def test_models_of_every_released_format_open_whole(path):
    """Each was saved from r/data.csv, so R's answers say what it must hold."""
    fit = eq.load(path)
    answers = pl.read_csv(path.parent.parent / "r/answers.tsv", separator="\t", null_values="NA")
    theirs = answers.filter(formula=fit.formula)
    np.testing.assert_allclose(fit.estimates, theirs["estimate"], 1e-9)
    np.testing.assert_allclose(fit.std_errors, theirs["std_error"], 1e-9)
    assert fit.predict(DATA, "prediction", 0.9)["lower"][0] == pytest.approx(theirs["lower"][0])


@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("ridge", lambda fit: eq.ridge(fit, 0.05)),
        ("ridge-by-term", lambda fit: eq.ridge(fit, [0.1, 0.2, 0.3])),
        ("pcr", lambda fit: eq.pcr(fit, 1)),
    ],
)
def test_biased_models_of_every_released_format_open_whole(name, estimator):
    loaded = eq.load(TESTS / f"saved_models/biased/v1-{name}.json")
    fresh = estimator(eq.ols("y ~ poly(x, 2) * g", DATA))
    np.testing.assert_allclose(
        loaded.predict(DATA, "confidence"), fresh.predict(DATA, "confidence")[:, :5], 1e-9
    )


KINDS = {
    "weighted": lambda: eq.ols("y ~ x + f", SERIES, weights="w", freq="year", where="z > -1"),
    "clustered": lambda: eq.ols("y ~ x + f", SERIES, cov="cluster:farm,year"),
    "ar1": lambda: eq.ols("y ~ x", SERIES, ar1=True, order="t", cov="hac"),
    "fgls": lambda: eq.ols("y ~ x", SERIES, fgls=True),
    "gls": lambda: eq.gls("y ~ x", SERIES, np.eye(600) + 0.1),
    "gmm": lambda: eq.iv("y ~ x + d", SERIES, endog="d", instruments="u", method="gmm"),
    "absorbed": lambda: eq.ols("y ~ x | f:g + year", SERIES),
    "merged": lambda: eq.ols("y ~ x + f", SERIES[:9]).update(SERIES[9:]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_every_released_format_opens_whole(kind):
    """Other tests hold the fresh fits to R and the textbook."""
    loaded, fresh = eq.load(TESTS / f"saved_models/kinds/v1-{kind}.json"), KINDS[kind]()
    assert_alike(loaded.to_dict(), fresh.to_dict(), ("digits", "method", "notes"))
    found = loaded.predict(SERIES, "prediction")
    np.testing.assert_allclose(found, fresh.predict(SERIES, "prediction").select(found.columns))


LATER_KINDS = {
    "cr2": lambda: eq.ols("y ~ x + I(farm == 3)", SERIES, cov="cr2:farm"),
    "spline": lambda: eq.ols("log(y) ~ ns(x, 3)", SERIES),
    "panel": lambda: eq.ols("y ~ lag(x)", SERIES, order="t", panel="f", ar1=True),
    "mixed": lambda: eq.mixed("y ~ x + (x|farm) + (1|f)", SERIES, df="kenward-roger"),
    "resistant": lambda: eq.resistant("y ~ x + f", SERIES),
    "lasso": lambda: eq.lasso("y ~ x + z | f", SERIES, folds=2),
    "pls": lambda: eq.pls("y ~ x + f", SERIES, folds=2),
    "path": lambda: eq.path(eq.ols("y ~ x + z", SERIES)),
    "kept-ridge": lambda: eq.ridge(eq.ols("y ~ x + f", SERIES), 0.1, keep="f"),
    "validated-pcr": lambda: eq.pcr(eq.ols("y ~ x + f", SERIES), folds=2),
}


@pytest.mark.parametrize("kind", LATER_KINDS)
def test_every_kind_of_version_2_opens_whole(kind):
    loaded, fresh = eq.load(TESTS / f"saved_models/kinds/v2-{kind}.json"), LATER_KINDS[kind]()
    assert json.loads(fresh.saved())["version"] == 2
    assert_alike(loaded.to_dict(), fresh.to_dict(), ("digits", "method", "notes"))
    interval = None if np.isnan(fresh.std_errors).all() else "prediction"
    assert_alike(*(one.predict(SERIES, interval).to_dicts() for one in (loaded, fresh)))


def test_other_files_are_refused(write):
    for content in (
        b"",
        b"y,x\n1,2\n",
        b"[]",
        b'{"format": "other"}',
        b"{" + b'"a":{' * 99_999,
        b"\xff",
    ):
        with refused("not a model"):
            eq.load(write(content))
    with refused("Upgrade"):
        eq.load(write('{"format": "esquadro-model", "version": 99}'))


@settings(max_examples=400)
@given(st.data(), st.sampled_from([None, "x", -1, 1e308, [], {}, [[1]], True]))
def test_a_damaged_model_opens_or_is_refused(tmp_path, data, junk):
    saved = data.draw(st.sampled_from(sorted((TESTS / "saved_models").rglob("*.json"))))
    path, rows = tmp_path / "m.json", SERIES if saved.parent.name == "kinds" else DATA
    part = model = json.loads(saved.read_text())
    while True:
        key = data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        if not (isinstance(part[key], dict | list) and part[key] and data.draw(st.integers(0, 4))):
            break
        part = part[key]
    part[key] = junk
    path.write_text(json.dumps(model))
    with contextlib.suppress(eq.EsquadroError), np.errstate(all="ignore"):
        fit = eq.load(path)
        assert " ~ " in str(fit)
        assert fit.predict(rows, "prediction").height == rows.height


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def locked(*_):
        raise PermissionError(13, "Permission denied")

    (path := tmp_path / "m.json").write_text("old")
    monkeypatch.setattr(Path, "replace", locked)
    with refused("Excel"):
        eq.ols("y ~ x", DATA).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("m.json", "old")]


def test_a_model_saved_with_brackets_opens_as_the_absorbed_fit_that_it_is():
    loaded = eq.load(TESTS / "saved_models/kinds/v1-bracketed.json")
    data = {
        "y": [1, 3, 2, 5, 7, 6, 9, 12],
        "x": [1, 2, 3, 4, 5, 6, 7, 9],
        "z": [1, 0, 0, 1, 1, 1, 0, 1],
        "g": list("aabbaabb"),
    }
    assert_same(loaded, eq.ols("y ~ x + z | g", data))
    assert eq.select(loaded).formula.endswith("|g")


def test_a_model_saved_with_a_column_for_its_reference_opens_as_it_was_fitted():
    loaded = eq.load(TESTS / "saved_models/kinds/v1-reference.json")
    for model in (loaded, eq.loads(loaded.saved())):
        assert_same(model, eq.ols("y ~ x:f", SERIES))


@pytest.mark.parametrize("flag", [-1, 1, True])
def test_a_term_wrongly_marked_as_aliased_is_damage(flag):
    model = json.loads(eq.ols("y ~ x + z", SERIES).saved())
    model["solution"]["aliased"][1] = flag
    with refused("damaged"):
        eq.loads(json.dumps(model))
