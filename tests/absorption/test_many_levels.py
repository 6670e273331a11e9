"""The ways of very many levels, on few. All data here is simulated."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

import esquadro as eq
from esquadro.absorption.linking import linked_sets
from esquadro.moments import keys

VALUES = st.sampled_from(
    [
        st.integers(-3, 40),
        st.integers(-(2**63), 2**63 - 1),
        st.sampled_from([0.5, 1.0, 2.0, 1e300, 7.0]),
        st.text("ab", max_size=3) | st.none(),
    ]
)
COLUMNS = VALUES.flatmap(lambda values: st.lists(values, min_size=2, max_size=40))


@pytest.fixture(params=["apart", "clashing"])
def hashes(request, monkeypatch):
    """Clashing hashes have only three values."""
    if request.param == "clashing":
        usual = pl.Series.hash
        monkeypatch.setattr(pl.Series, "hash", lambda own, seed: usual(own, seed) % 3 * 2**60)


@given(COLUMNS)
def test_numbering_and_looking_up_agree_with_lists(hashes, values):
    frame = pl.DataFrame({"0": values})
    distinct, codes = keys.numbered(frame)
    assert len(distinct) == len(set(values))
    assert distinct[codes].equals(frame)
    known = keys.numbered(frame[: len(values) // 2])[0]
    listed = known["0"].to_list()
    expected = [listed.index(value) if value in listed else -1 for value in values]
    assert keys.places_in(known, frame).tolist() == expected


def test_whole_floats_are_found_among_integers():
    known = pl.DataFrame({"0": [7, 3, 9]})
    assert keys.places_in(known, pl.DataFrame({"0": [3.0, 3.5, 9.0]})).tolist() == [1, -1, 2]


@given(st.integers(0, 2**32), st.integers(1, 12), st.integers(1, 300))
def test_linked_sets_are_those_of_a_search(seed, size, rows):
    random = np.random.default_rng(seed)
    own = np.append(np.arange(size), random.integers(0, size, rows))
    through = np.unique(own % 3 * 1000 + random.integers(0, 30, len(own)), return_inverse=True)[1]
    meets = np.zeros((size, through.max() + 1))
    meets[own, through] = 1
    reached = np.linalg.matrix_power(meets @ meets.T, size) > 0
    labels, of_through = linked_sets(through, own, size)
    assert np.array_equal(labels[:, None] == labels, reached)
    assert np.array_equal(of_through[through], labels[own])


@pytest.mark.parametrize("cluster", ["worker", "town", "worker,firm"])
@pytest.mark.parametrize("is_file", [False, True])
def test_long_batches_against_dummies(kernel, monkeypatch, tmp_path, cluster, is_file):
    random = np.random.default_rng(0)
    worker, firm, year = (random.integers(0, size, 900) for size in (300, 25, 6))
    X = random.normal(size=(5, 900)) + firm / 9
    y, weights = X.sum(axis=0) + np.sin(worker) + random.normal(size=900), random.random(900) + 1
    codes = {"worker": [f"w{own}" for own in worker], "firm": firm * 10**11, "town": worker % 70}
    numbers = {f"x{j}": column for j, column in enumerate(X)} | {"y": y, "w": weights}
    data = pl.DataFrame(codes | numbers | {"year": year})
    if is_file:
        data.write_parquet(data := tmp_path / "d.parquet")
    formula = "y ~ x0 + x1 + x2 + x3 + x4 | worker + firm + year"
    in_one_batch = eq.ols(formula, data, weights="w", cov=f"cluster:{cluster}")
    monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 100)
    monkeypatch.setattr("esquadro.sources.base._LONG_BATCH_CELLS", 3000)
    monkeypatch.setattr("esquadro.moments.keys._FEW_LEVELS", 10)
    monkeypatch.setattr("esquadro.rows.keyed._GATHERED_AT_ONCE", 10)
    fit = eq.ols(formula, data, weights="w", cov=f"cluster:{cluster}")
    dummies = np.hstack([own[:, None] == np.unique(own) for own in (worker, firm, year)])
    root = np.sqrt(weights)[:, None]
    columns = np.column_stack([*X, y]) * root
    effects, _, rank, _ = np.linalg.lstsq(dummies * root, columns)
    within = columns - dummies * root @ effects
    np.testing.assert_allclose(
        fit.estimates, np.linalg.lstsq(within[:, :5], within[:, 5])[0], 1e-10
    )
    assert fit.df_residual == 900 - 5 - rank
    np.testing.assert_allclose(fit.covariance, in_one_batch.covariance, 1e-9)
    workers = fit.effects.filter(factor="worker")["level"]
    assert workers.is_sorted()
