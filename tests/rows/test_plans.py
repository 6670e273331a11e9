"""Plans that share a pass."""

import numpy as np
import polars as pl
import pytest
from oracle import SERIES

import esquadro as eq
from esquadro.rows.keyed import sums_by_columns
from esquadro.rows.plans import Plan, Summary, planned


def sum_of_powers(power):
    summary = Summary(lambda chunk: (chunk.residual**power).sum())
    return Plan([summary], lambda found: found[summary])


def test_plans_made_alike_keep_their_own_sums(any_batches):
    fit = eq.ols("y ~ x", SERIES)
    slope, intercept = np.polyfit(SERIES["x"], SERIES["y"], 1)
    residuals = (SERIES["y"] - intercept - slope * SERIES["x"]).to_numpy()
    found = fit.observations().carry_out(planned({p: sum_of_powers(p) for p in (2, 4)}))
    in_user_units = {p: fit.projection.units.response(total, p) for p, total in found.items()}
    assert in_user_units == pytest.approx({p: (residuals**p).sum() for p in (2, 4)})


def test_a_shared_plan_is_concluded_once():
    conclusions = []
    shared = Plan([], lambda _: conclusions.append("once"))
    users = {key: Plan([shared], lambda found: found[shared]) for key in "ab"}
    eq.ols("y ~ x", SERIES).observations().carry_out(planned(users))
    assert conclusions == ["once"]


@pytest.mark.parametrize(("most", "gives_up"), [(None, False), (3, False), (2, True)])
def test_sums_by_key(any_batches, most, gives_up):
    counts = sums_by_columns(lambda chunk: np.ones((1, len(chunk.residual))), ["f"], most)
    found = eq.ols("y ~ f", SERIES).observations().total(counts)
    expected = SERIES.group_by("f").agg(pl.len()).rows()
    assert (found is None) == gives_up
    assert gives_up or dict(zip(found.keys["0"], found.sums[:, 0], strict=True)) == dict(expected)
