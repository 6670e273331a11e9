"""The first few of each method's simulated problems, against R's recorded answers."""

import pytest
from methods import HERE, METHODS, differences, parsed

ANSWERS = parsed((HERE / "methods.tsv").read_text())
CASES = [(name, seed) for name, method in METHODS.items() for seed in range(method.recorded)]


@pytest.mark.parametrize(("name", "seed"), CASES)
def test_it_agrees_with_r(name, seed):
    assert not differences(name, seed, ANSWERS[name, seed])
