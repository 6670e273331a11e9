"""Arguments that make no sense are refused."""

import contextlib

import numpy as np
from designs import ODD_COLUMNS
from hypothesis import given, strategies as st
from oracle import refused

import esquadro as eq


@given(st.lists(st.sampled_from([*"0123456789.,;=- e", " to ", " by ", "x", "1e999"]), max_size=10))
def test_any_grid_or_covariance_is_taken_or_refused(pieces):
    fit = eq.ols("y ~ x + z", ODD_COLUMNS)
    with contextlib.suppress(eq.EsquadroError):
        assert eq.ridge_trace(fit, "".join(pieces)).k.min() >= 0
    with contextlib.suppress(eq.EsquadroError):
        assert eq.ols("y ~ x", ODD_COLUMNS, cov="hac:" + "".join(pieces)).cov.startswith("hac")


def test_arguments_of_the_wrong_type():
    fit = eq.ols("y ~ x + z", ODD_COLUMNS)
    for call in (
        lambda: eq.load(None),
        lambda: fit.export(5),
        lambda: eq.influence(fit, id=5),
        lambda: eq.select(fit, keep=5),
        lambda: eq.iv("y ~ x", ODD_COLUMNS, endog=np.ones(48), instruments="z"),
        lambda: eq.ols("y ~ x", ODD_COLUMNS, fgls=np.ones(48)),
        lambda: eq.merge(fit, fit),
    ):
        with refused():
            call()
