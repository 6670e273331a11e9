"""Selection, against SAS and brute force."""

import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracle import SERIES, refused
from sas import assert_prints_as, sas_fit

import esquadro as eq


def test_sas_steps(reference):
    for method, key in (("forward", "entered"), ("backward", "removed")):
        fit, printed = sas_fit(reference, "fitness", method)
        steps = eq.select(fit, method).models.drop_nulls(key).to_dicts()
        for ours, theirs in zip(steps, printed["steps"], strict=True):
            assert ours[key] == theirs[key]
            for name in theirs.keys() & {"r2", "cp", "f", "p"}:
                assert_prints_as(
                    ours[name.replace("p", "p_value") if name == "p" else name], theirs[name]
                )


def test_sas_subsets(reference):
    fit, printed = sas_fit(reference, "fitness", "best20_by_cp")
    ours = eq.select(fit, best=20).models.sort("cp")[:20].to_dicts()
    fit, hald = sas_fit(reference, "hald", "rsquare")
    ours += eq.select(fit, best=2).models.to_dicts()
    for row, theirs in zip(ours, printed["models"] + hald["models"], strict=True):
        assert set(row["terms"]) == set(theirs["variables"])
        assert_prints_as(row["cp"], theirs["cp"])
        assert_prints_as(row["r2"], theirs["r2"])
    steps = eq.select(fit, "stepwise").models.select("entered", "removed").rows()
    assert steps == [("X4", None), ("X1", None), ("X2", None), (None, "X4")]


@given(st.integers(0, 9999), st.booleans(), st.booleans(), st.sampled_from([[], ["c"], ["a:f"]]))
def test_subsets_are_those_of_brute_force(seed, aliased, intercept, keep):
    random = np.random.default_rng(seed)
    a, b, c, d, e = random.normal(size=(5, 5)) @ random.normal(size=(5, 40))
    f, e = random.permutation(40) % 3, a - d if aliased else e
    dummies = np.array([f == 1, f == 2])
    columns = {"a": [a], "b": [b], "c": [c], "d": [d], "e": [e], "I(b^2)": [b * b]}
    columns |= {"f": dummies, "a:f": dummies * a} if intercept else {}
    y = random.normal(size=40) + sum(random.normal() * own[0] / 3 for own in columns.values())
    data = {"a": a, "b": b, "c": c, "d": d, "e": e, "f": f.astype(str), "y": y}
    keep = [term for term in keep if term in columns]
    fit = eq.ols(f"y ~ {intercept:d} + " + " + ".join(columns), data)
    models, needs = eq.select(fit, best=2, keep=keep).models, {"I(b^2)": {"b"}, "a:f": {"a", "f"}}
    for size in range(1, len(columns) + 1):
        expected = []
        for terms in combinations(columns, size):
            if set(keep).union(*(needs.get(term, ()) for term in terms)) <= set(terms):
                X = np.vstack([*[np.ones(40)] * intercept, *(columns[term] for term in terms)]).T
                rss = np.square(y - X @ np.linalg.lstsq(X, y)[0]).sum()
                expected.append(1 - rss / np.square(y - y.mean() * intercept).sum())
        ours = [row["r2"] for row in models.to_dicts() if len(row["terms"]) == size]
        np.testing.assert_allclose(ours, sorted(expected, reverse=True)[:2], 1e-9)


@pytest.mark.parametrize("absorbed", ["", " | farm"])
@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("method", ["subsets", "forward", "backward", "stepwise"])
def test_figures_are_those_of_refits(method, criterion, absorbed):
    fit = eq.ols("y ~ x * g + z + u + v + d + f" + absorbed, SERIES, weights="w")
    result = eq.select(fit, method, criterion=criterion)

    def refit(terms):
        return eq.ols(f"y ~ 1 + {' + '.join(terms)}{absorbed}", SERIES, weights="w")

    for row in result.models.to_dicts():
        other = refit(row["terms"])
        for key in ("r2", "adj_r2", "aic", "bic"):
            assert row[key] == pytest.approx(getattr(other, key))
        assert row["cp"] == pytest.approx(other.rss / fit.sigma**2 - 600 + 2 * other.rank)
    best = getattr(eq.ols(result.formula, SERIES, weights="w"), criterion)
    assert all(best < getattr(refit({*result.terms} ^ {t}), criterion) for t in "xzuvdf")
    assert "flatter" in str(result)


def test_dropping_by_vif():
    herd = eq.simulate_herd(3000).drop("gc")
    result, names = (
        eq.select(eq.ols("PESNAS ~ .", herd), "vif", keep="C", max_vif=5),
        herd.columns[1:],
    )
    for row in result.models[1:].to_dicts():
        vif = dict(
            zip(names, np.linalg.inv(np.corrcoef(herd[names].to_numpy().T)).diagonal(), strict=True)
        )
        assert row["vif"] == pytest.approx(vif[row["removed"]])
        assert row["vif"] == pytest.approx(max(v for name, v in vif.items() if name != "C"))
        names.remove(row["removed"])
    left = eq.collinearity(eq.ols(result.formula, herd)).terms
    assert left.filter(left["term"] != "C")["vif"].max() <= 5


def test_aliased_terms_and_too_few_rows(examples, cli, tmp_path):
    for method in ("subsets", "forward", "backward", "stepwise", "vif"):
        arguments = ("-y", "PESNAS", "--method", method, "--plot", tmp_path / "cp.svg", "--json")
        found = cli("select", examples / "herd_sample.txt", *arguments).json
        chosen = eq.ols(found["selected"]["formula"], examples / "herd_sample.txt")
        assert chosen.rank == len(chosen.terms), json.dumps(found)


def test_a_search_too_large_is_refused(monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 71))
    with refused("stepwise"):
        eq.select(eq.ols_arrays(X[:, 1:], X[:, 0]))
    monkeypatch.setattr("esquadro.selection.subsets._MOST_WORK", 1e5)
    with refused("stepwise"):
        eq.select(eq.ols_arrays(X[:, 1:30], X[:, 0]))
