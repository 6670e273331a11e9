"""Ways to allow for many comparisons. To add one, list it in `ADJUSTMENTS`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.inference.distributions import critical_t, two_sided_p
from esquadro.inference.maxima import Maximum, of_all_pairs, of_correlated
from esquadro.message import Message, quoted

_MOST_SOLVED = 16


class Family(NamedTuple):
    """The comparisons that can be tested."""

    t: Floats
    df: Floats
    means: int
    """How many take part."""
    correlations: Callable[[], Floats]
    level: float


class Adjusted(NamedTuple):
    p_values: Floats
    critical: Floats
    """The multiple of its standard error that a difference's interval reaches."""


class Adjustment(NamedTuple):
    title: Message
    adjust: Callable[[Family], Adjusted] | None
    """None for one that forms groups, and tests no pair."""
    takes_control: bool = True
    has_least_difference: bool = True


def _tukey(family: Family) -> Adjusted:
    return _by_maximum(family, of_all_pairs(family.means))


def _dunnett(family: Family) -> Adjusted:
    return _by_maximum(family, of_correlated(family.correlations()))


def _by_maximum(family: Family, maximum: Maximum) -> Adjusted:
    def critical(inverse_df: Floats) -> Floats:
        return np.log(maximum.critical(family.level, 1 / inverse_df))

    distinct, places = np.unique((1 / family.df).astype(np.float64).round(13), return_inverse=True)
    if len(distinct) <= _MOST_SOLVED:
        logs = critical(distinct.clip(1e-13))
    else:
        ends = [distinct[0], distinct[-1]]
        logs = np.polynomial.Chebyshev.interpolate(critical, _MOST_SOLVED, ends)(distinct)
    return Adjusted(maximum.tail(family.t, family.df), np.exp(logs)[places])


def _unadjusted(family: Family) -> Adjusted:
    return Adjusted(two_sided_p(family.t, family.df), critical_t(family.level, family.df))


def _bonferroni(family: Family) -> Adjusted:
    count = len(family.t)
    own = _unadjusted(family._replace(level=1 - (1 - family.level) / count))
    return own._replace(p_values=np.minimum(own.p_values * count, 1.0))


def _holm(family: Family) -> Adjusted:
    """It has no intervals of its own, and takes Bonferroni's."""
    p_values = two_sided_p(family.t, family.df)
    order = np.argsort(p_values)
    p_values[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return _bonferroni(family)._replace(p_values=np.minimum(p_values, 1.0))


ADJUSTMENTS = {
    "tukey": Adjustment(Message("Tukey's test"), _tukey, takes_control=False),
    "dunnett": Adjustment(Message("Dunnett's test"), _dunnett),
    "holm": Adjustment(Message("Holm's test"), _holm, has_least_difference=False),
    "bonferroni": Adjustment(Message("Bonferroni's test"), _bonferroni),
    "lsd": Adjustment(Message("the t test (LSD)"), _unadjusted),
    "scott-knott": Adjustment(Message("the Scott-Knott test"), None, False, False),
}


def adjustment_named(given: object, has_control: bool) -> str:
    usual = "dunnett" if has_control else "tukey"
    name = usual if given is None else "-".join(str(given).lower().replace("_", " ").split())
    if name not in ADJUSTMENTS:
        raise EsquadroError(
            "There is no comparison {name}. Give one of {names}.",
            name=quoted(given),
            names=", ".join(ADJUSTMENTS),
        )
    if name == "dunnett" and not has_control:
        raise EsquadroError(
            "Dunnett's test compares with a control. Name it with {option.control}."
        )
    if has_control and not ADJUSTMENTS[name].takes_control:
        raise EsquadroError(
            "{name} compares all the levels, and takes no {option.control}. Use dunnett.", name=name
        )
    return name
