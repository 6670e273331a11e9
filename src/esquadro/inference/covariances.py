"""The kinds of covariance that estimates may be given."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted

CLASSICAL = "classical"
HETEROSKEDASTIC = ("hc0", "hc1", "hc2", "hc3")


class CovarianceKind(NamedTuple):
    name: str = CLASSICAL
    clusters: tuple[str, ...] = ()
    lags: int | None = None


class Covariance(NamedTuple):
    """Of the target's coordinates in the basis, in working units."""

    name: str
    matrix: Floats
    df: int
    """For t and F."""
    notes: Sequence[Message] = ()


def covariance_kind(given: object) -> CovarianceKind:
    name, colon, rest = (part.strip() for part in str(given).partition(":"))
    name = name.lower()
    if name in (CLASSICAL, *HETEROSKEDASTIC) and not colon:
        return CovarianceKind(name)
    clusters = tuple(part.strip(" `") for part in rest.split(","))
    if name == "cluster" and all(clusters) and len(set(clusters)) == len(clusters) <= 2:
        return CovarianceKind(name, clusters)
    if name == "hac" and (not colon or re.fullmatch("[0-9]{1,9}", rest)):
        if colon and int(rest) > limits.LAGS:
            raise EsquadroError("hac takes at most {most:,} lags.", most=limits.LAGS)
        return CovarianceKind(name, lags=int(rest) if colon else None)
    raise EsquadroError(
        "There is no covariance {given}. Give classical, hc0, hc1, hc2, hc3, cluster:COLUMN, "
        "cluster:COLUMN,COLUMN, hac or hac:LAGS.",
        given=quoted(given),
    )
