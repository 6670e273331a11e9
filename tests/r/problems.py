"""What the simulated problems of methods.py have in common."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl


class Problem(NamedTuple):
    data: pl.DataFrame
    settings: dict
    """Both programs are given these."""


class Method(NamedTuple):
    """Its name is that of a function in methods.R."""

    simulated: Callable[[int], Problem]
    figures: Callable[..., dict]
    """Of the data and the settings, under the names that R gives its own."""
    recorded: int
    tolerance: float = 1e-7
    looser: Mapping[str, float] = {}
    """For the figures that either program finds by a search."""
    minimised: str | None = None
    """A figure that may have several minima. At another, nothing else can be compared."""


def frame(columns):
    return pl.DataFrame(columns, nan_to_null=True)


def labelled(prefix, codes):
    return [f"{prefix}{code:02}" for code in codes]


def uneven(random, levels, rows):
    """Codes of groups of unequal sizes, with at least three rows in each."""
    shares = random.dirichlet(np.full(levels, 2.0))
    others = random.choice(levels, rows - 3 * levels, p=shares)
    return random.permutation(np.append(np.tile(np.arange(levels), 3), others))


def with_gaps(random, values, share=0.05):
    return np.where(random.random(len(values)) < share, np.nan, values)
