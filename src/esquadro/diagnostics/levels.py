"""Whether the levels of each factor have one variance: Levene's and Bartlett's tests."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.sample import Sample
from esquadro.inference.evidence import Evidence, added_terms_test, chi_square_test
from esquadro.message import Message

_MOST_FACTORS = 6
_MOST_LEVELS = 100
_FEWEST_ROWS = 3


class Spreads(NamedTuple):
    """Of the residuals, by the levels of one factor that have enough rows."""

    factor: str
    levene: Evidence
    bartlett: Evidence
    low: float
    high: float
    """The least and the greatest standard deviation, over s."""
    is_rough: bool
    """Whether some level has so few rows that Levene's test rejects too often."""


def spreads_of(sample: Sample) -> Iterator[Spreads]:
    for key in sample.setting.fit.design.factor_keys[:_MOST_FACTORS]:
        codes = sample.codes(key)
        if codes.max() >= _MOST_LEVELS:
            continue
        groups = [sample.white[-1, codes == code] for code in range(codes.max() + 1)]
        groups = [group for group in groups if len(group) >= _FEWEST_ROWS]
        variances = np.array([group.var(ddof=1) for group in groups])
        if len(groups) > 1 and variances.max() > 1e-12:
            yield Spreads(
                factor=key,
                levene=_levene(groups)._replace(term=key),
                bartlett=_bartlett(groups, variances)._replace(term=key),
                low=math.sqrt(variances.min()),
                high=math.sqrt(variances.max()),
                is_rough=min(map(len, groups)) < 2 * _FEWEST_ROWS,
            )


def _levene(groups: list[Floats]) -> Evidence:
    """About the medians, as Brown and Forsythe have it."""
    distances = [np.abs(group - np.median(group)) for group in groups]
    together = np.concatenate(distances)
    between = sum(len(own) * (own.mean() - together.mean()) ** 2 for own in distances)
    total = float(together.var()) * len(together)
    if total < 1e-12 * len(together):
        return Evidence("levene", reason=Message("The residuals are all of one size."))
    return added_terms_test("levene", float(between), total, len(groups) - 1, len(together) - 1)


def _bartlett(groups: list[Floats], variances: Floats) -> Evidence:
    if variances.min() < 1e-20:
        return Evidence("bartlett", reason=Message("The rows of one level do not differ at all."))
    dfs = np.array([len(group) - 1 for group in groups])
    statistic = dfs @ np.log(dfs @ variances / dfs.sum() / variances)
    correction = 1 + ((1 / dfs).sum() - 1 / dfs.sum()) / (3 * len(dfs) - 3)
    return chi_square_test("bartlett", max(statistic / correction, 0), len(dfs) - 1)
