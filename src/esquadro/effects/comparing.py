"""All that is said of one set of means or slopes: their differences, letters and joint test."""

from typing import NamedTuple

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats, Integers
from esquadro.effects.adjustments import ADJUSTMENTS, Family
from esquadro.effects.estimands import Estimands
from esquadro.effects.letters import Lettering, cliques, scott_knott
from esquadro.errors import EsquadroError
from esquadro.inference.evidence import Evidence


class MeanPairs(NamedTuple):
    """Each is first less second, with NaN for what cannot be estimated."""

    first: Integers
    second: Integers
    estimate: Floats
    std_error: Floats
    df: Floats
    p_value: Floats
    margin: Floats
    """Of an interval that allows for the others."""


class Slice(NamedTuple):
    pairs: MeanPairs
    letters: list[Lettering | None]
    test: Evidence
    """That all are equal."""


def require_few_pairs(means: int, slices: int) -> None:
    if (count := slices * means * (means - 1) // 2) > limits.PAIRS:
        raise EsquadroError(
            "That makes {count:,} comparisons, and the limit is {most:,}. Compare with a "
            "{option.control}, or choose fewer levels with {option.at}.",
            count=count,
            most=limits.PAIRS,
        )


def compared(means: Estimands, estimates: Floats, method: str, control: int | None) -> Slice:
    count = len(means)
    if control is None:
        first, second = np.triu_indices(count, 1)
    else:
        first = np.delete(np.arange(count), control)
        second = np.full(count - 1, control)
    # What the means share, however large, is taken off before any rounding.
    differences = means.less(means[:1]).combinations.differences(first, second)
    unknown = np.full(len(first), np.nan)
    pairs = MeanPairs(first, second, *differences, unknown, unknown.copy())
    (tested,) = np.nonzero((pairs.std_error > 0) & (pairs.df > 0))
    adjust = ADJUSTMENTS[method].adjust
    if adjust and len(tested):
        family = Family(
            t=pairs.estimate[tested] / pairs.std_error[tested],
            df=pairs.df[tested],
            means=int(np.count_nonzero(np.bincount(np.append(first[tested], second[tested])))),
            correlations=lambda: _of_pairs(means, pairs, tested).combinations.correlations(),
            level=means.fit.level,
        )
        adjusted = adjust(family)
        pairs.p_value[tested] = adjusted.p_values
        pairs.margin[tested] = adjusted.critical * pairs.std_error[tested]
    letters: list[Lettering | None] = [None] * count
    if control is None and len(tested):
        letters = _letters(estimates, pairs, 1 - means.fit.level, has_p_values=bool(adjust))
    return Slice(pairs, letters, _equality(means, pairs))


def _of_pairs(means: Estimands, pairs: MeanPairs, chosen: Integers) -> Estimands:
    return means[pairs.first[chosen]].less(means[pairs.second[chosen]])


def _equality(means: Estimands, pairs: MeanPairs) -> Evidence:
    """Each mean is tied to the first that it can be compared with."""
    (known,) = np.nonzero(np.isfinite(pairs.estimate))
    later = np.maximum(pairs.first, pairs.second)[known]
    is_against_one = len(pairs.first) < len(means)
    ties = known if is_against_one else known[np.unique(later, return_index=True)[1]]
    return _of_pairs(means, pairs, ties).joint_test() if len(ties) else Evidence("f", df=0)


def _letters(
    estimates: Floats, pairs: MeanPairs, alpha: float, has_p_values: bool
) -> list[Lettering | None]:
    """For the means that have an estimate, and a test against each of the others."""
    count = len(estimates)

    def square(values: Floats) -> Floats:
        matrix = np.zeros((count, count))
        matrix[pairs.first, pairs.second] = values
        return matrix + matrix.T

    is_untested = np.isnan(square(pairs.std_error * pairs.df))
    (chosen,) = np.nonzero(np.isfinite(estimates) & (is_untested.sum(axis=1) < count - 1))
    order = chosen[np.argsort(-estimates[chosen], kind="stable")]
    own = np.ix_(order, order)
    if len(order) < 2 or is_untested[own].any():
        return [None] * count
    if has_p_values:
        groups = cliques(square(pairs.p_value)[own] >= alpha)
    else:
        unit = np.nanmax(pairs.std_error)
        variances = square(np.square(pairs.std_error / unit))[own]
        groups = scott_knott(estimates[order] / unit, variances, square(pairs.df)[own], alpha)
    places: list[list[int]] = [[] for _ in range(count)]
    for letter, group in enumerate(groups):
        for member in order[group].tolist():
            places[member].append(letter)
    return [Lettering(own, len(groups)) if own else None for own in places]
