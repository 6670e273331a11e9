"""What each method of a model must give, if the model has it. Each was fitted to HALVES[0]."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from oracle import SERIES, assert_same

import esquadro as eq

FORMULA = "y ~ x + z + d"
MARKERS = pl.DataFrame(np.random.default_rng(0).normal(size=(SERIES.height, 100)))  # Simulated.
WIDE = " + ".join([FORMULA, *MARKERS.columns])
DATA = SERIES.hstack(MARKERS)
HALVES = DATA[:90], DATA[90:180]


def predicted(model, rows=HALVES[0]):
    return model.predict(rows)["predicted"].to_numpy()


def predicts(model):
    assert np.corrcoef(predicted(model)[1:], HALVES[0]["y"][1:])[0, 1] > 0


def has_intervals(model):
    mean, one = (model.predict(DATA, own).drop_nulls() for own in ("confidence", "prediction"))
    assert (one["upper"] - one["lower"] > mean["upper"] - mean["lower"]).all()
    assert mean["predicted"].is_between(mean["lower"], mean["upper"]).all()


def has_residuals(model):
    found = model.residuals()
    rows = found["row"].to_numpy() - 1
    np.testing.assert_allclose(found["fitted"], predicted(model)[rows])
    np.testing.assert_allclose(found["fitted"] + found["residual"], HALVES[0]["y"][rows])


def has_fitted(model):
    found = model.fitted()
    np.testing.assert_allclose(found["fitted"], predicted(model)[found["row"].to_numpy() - 1])


def augments(model):
    np.testing.assert_allclose(model.augment()["fitted"], predicted(model))


def has_coefficients(model):
    row = model.coefficients.filter(term="z")
    assert model["z"].estimate == row["estimate"].item() == model.estimates[model.terms.index("z")]


def has_covariance(model):
    np.testing.assert_allclose(np.diag(model.covariance), model.std_errors**2)


def changes_level(model):
    other = model.at_level(0.5)
    np.testing.assert_array_equal(other.estimates, model.estimates)
    assert not other["z"].ci_low <= model["z"].ci_low


def changes_covariance(model):
    other = model.with_cov("hc0")
    np.testing.assert_allclose(other.estimates, model.estimates)
    assert other.cov == "hc0" and other["z"].std_error != model["z"].std_error


def updates(model):
    more = model.update(HALVES[1])
    assert_same(more, eq.ols(model.formula, DATA[:180], weights=model.request.weights))


def has_effects(model):
    assert model.effects.height > 1


def has_outest(model):
    assert model.outest().filter(_TYPE_="PARMS")["z"].item() == pytest.approx(PLAIN["z"].estimate)


def saves(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.json")
        np.testing.assert_allclose(predicted(eq.load(path), DATA), predicted(model, DATA))


def exports(model):
    with tempfile.TemporaryDirectory() as folder:
        model.export(path := Path(folder) / "table.csv")
        written = pl.read_csv(path)
    assert written["term"].to_list() == model.table["term"].to_list()
    np.testing.assert_array_equal(written[:, 1], model.table[:, 1])


def plots(model):
    drawn = model.plot().figure.axes[0]
    assert drawn.has_data() or drawn.texts


PLAIN = eq.ols(FORMULA, HALVES[0])
METHODS = {
    ".coefficients": has_coefficients,
    ".predict": predicts,
    ".predict(interval=)": has_intervals,
    ".residuals": has_residuals,
    ".fitted": has_fitted,
    ".augment": augments,
    ".save": saves,
    ".export": exports,
    ".plot": plots,
    ".at_level": changes_level,
    ".covariance": has_covariance,
    ".with_cov": changes_covariance,
    ".update": updates,
    ".effects": has_effects,
    ".outest": has_outest,
}
