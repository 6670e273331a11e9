"""A simulated field trial: three maize cultivars at five doses of nitrogen, in four blocks."""

from itertools import product

import polars as pl

from esquadro.herd import seeded

_DOSES = (0, 50, 100, 150, 200)
_BLOCKS = 4
# Tonnes a hectare with no nitrogen, what the best dose adds, and that dose in kg/ha.
_CULTIVARS = {"A": (5.2, 3.0, 130.0), "B": (4.6, 4.6, 170.0), "C": (5.6, 1.6, 110.0)}


def simulate_trial(seed: int = 0) -> pl.DataFrame:
    """Simulated yields, `prod`, by `bloco`, `cultivar` and `dose`. No plot is real."""
    random = seeded(seed)
    of_blocks = random.normal(0, 0.4, _BLOCKS)
    rows = []
    for block, cultivar, dose in product(range(_BLOCKS), _CULTIVARS, _DOSES):
        base, gain, best = _CULTIVARS[cultivar]
        expected = base + gain * (1 - (dose / best - 1) ** 2) + of_blocks[block]
        rows.append((block + 1, cultivar, dose, round(expected + random.normal(0, 0.45), 2)))
    return pl.DataFrame(rows, ["bloco", "cultivar", "dose", "prod"], orient="row")
