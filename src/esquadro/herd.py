"""A simulated composite herd, after the design of a study of Montana Tropical calves.

The four biological types are N (zebu), A (adapted taurine), B (British) and C (continental).
A calf has half of each parent's shares, and its heterozygosity for types i and j is the chance
that a locus has one allele from each. No figure here comes from a real animal.
"""

from itertools import combinations
from numbers import Integral

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError

CALVES = 192_145
_MOST_CALVES = 20_000_000
_TYPES = "NABC"
_CALVES_A_GROUP = 48
# Sires by their shares of N, A, B and C, and how often each is used in successive generations.
_SIRES = np.array(
    [
        *([1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]),
        *([0.25, 0.5, 0.25, 0], [0.25, 0.5, 0, 0.25], [0.125, 0.5, 0.25, 0.125]),
        *([0.25, 0.25, 0.25, 0.25], [0.5, 0, 0.5, 0], [0, 0.5, 0.5, 0]),
    ]
)
_FOUNDER_DAMS = [0.74, 0.01, 0.24, 0.01]
_USE = [
    [0.01, 0.01, 0.71, 0.27, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.01, 0.9, 0.01, 0.01, 0.02, 0.01, 0.01, 0.01, 0.01, 0.01],
    [0.02, 0.68, 0.01, 0.01, 0.07, 0.01, 0.01, 0.01, 0.06, 0.12],
]
_BORN_IN = [0.16, 0.66, 0.18]
# Kilograms at birth for each percentage point.
_EFFECTS = {"A": 0.008, "B": 0.012, "C": 0.035, "NXA": 0.006, "NXB": 0.009, "NXC": 0.012}
_EFFECTS |= {"AXB": 0.003, "AXC": 0.002, "BXC": 0.0, "AM": 0.01, "BM": 0.014, "CM": 0.018}
_EFFECTS |= {"HM": 0.004}


def simulate_herd(calves: int = CALVES, seed: int = 0) -> pl.DataFrame:
    """Simulated birth weights, PESNAS, with their predictors in percent.

    A, B and C are direct shares and AM, BM and CM maternal ones; NXA to BXC are direct
    heterozygosities and HM the maternal one; cimp is the dam's age class, and gc the
    contemporary group.
    """
    if not _is_whole(calves, 1, _MOST_CALVES):
        raise EsquadroError("A herd has from 1 to {most:,} calves.", most=_MOST_CALVES)
    random = seeded(seed)
    sire, dam, dam_heterozygosity = _parents(random, calves)
    shares = {name: (sire[:, i] + dam[:, i]) / 2 for i, name in enumerate(_TYPES) if i}
    for i, j in combinations(range(4), 2):
        shares[f"{_TYPES[i]}X{_TYPES[j]}"] = sire[:, i] * dam[:, j] + sire[:, j] * dam[:, i]
    shares |= {f"{name}M": dam[:, i] for i, name in enumerate(_TYPES) if i}
    percent = {name: (100 * share).round(3) for name, share in shares.items()}
    percent["HM"] = (100 * dam_heterozygosity).round(3)
    age = random.choice(np.arange(1, 8), calves, p=[0.12, 0.2, 0.18, 0.17, 0.18, 0.1, 0.05])
    groups = max(calves // _CALVES_A_GROUP, 1)
    group = np.sort(random.integers(0, groups, calves))
    genetic = sum(_EFFECTS[name] * values for name, values in percent.items())
    noise = random.normal(0, 2.3, groups)[group] + random.normal(0, 3.65, calves)
    weight = np.clip(np.rint(29.1 + genetic + 0.25 * age + noise), 20, 44).astype(np.int64)
    label = "g" + pl.Series(group + 1).cast(pl.String).str.zfill(len(str(groups)))
    return pl.DataFrame({"PESNAS": weight, **percent, "cimp": age, "gc": label})


def seeded(seed: int) -> np.random.Generator:
    if not _is_whole(seed, 0, 2**63):
        raise EsquadroError("A seed is a whole number from 0.")
    return np.random.default_rng(seed)


def _is_whole(value: object, least: int, most: int) -> bool:
    return (
        isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most
    )


def _parents(random: np.random.Generator, calves: int) -> tuple[Floats, Floats, Floats]:
    """Each calf's dam line starts from a purebred cow, and is crossed once a generation."""
    generation = random.choice(len(_BORN_IN), calves, p=_BORN_IN)
    dam = np.eye(4)[random.choice(4, calves, p=_FOUNDER_DAMS)]
    sire = _SIRES[random.choice(len(_SIRES), calves, p=_USE[0])]
    heterozygosity = np.zeros(calves)
    for step, use in enumerate(_USE[1:], start=1):
        later = generation >= step
        heterozygosity[later] = 1 - np.vecdot(sire[later], dam[later])
        dam[later] = (sire[later] + dam[later]) / 2
        sire[later] = _SIRES[random.choice(len(_SIRES), int(later.sum()), p=use)]
    return sire, dam, heterozygosity
