"""Absorbed factors against clusters: those within them are free, and those across them are not."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from esquadro.formula.binding import Factor
from esquadro.rows.keyed import sums_by_columns
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Plan, settled
from esquadro.solving.from_rows import project
from esquadro.solving.projection import Projection


def nested_factors(projection: Projection, clusters: Sequence[str]) -> Plan[list[bool]]:
    """For each absorbed factor, whether it lies within the clusters of one of these columns."""
    sizes = projection.absorption.dummies.crossing.sizes if projection.absorption else []
    factors = zip(projection.design.absorbed, sizes, strict=True)
    nestings = [[_is_nested(*factor, one) for one in clusters] for factor in factors]
    return Plan(
        [plan for own in nestings for plan in own],
        lambda found: [any(found[plan] for plan in own) for own in nestings],
    )


def nested_df(projection: Projection, nested: list[bool]) -> int:
    """What the nested factors take. The count of clusters allows for it."""
    if projection.absorption is None or not any(nested):
        return 0
    dummies = projection.absorption.dummies
    sizes = np.array(dummies.crossing.sizes)
    # Either way of counting what remains may count a redundant dummy.
    remaining = min(dummies.rank - sizes[nested].max(), (sizes[~np.array(nested)] - 1).sum())
    return dummies.rank - 1 - int(remaining)


def crossing_levels(projection: Projection, nested: list[bool]) -> int:
    sizes = projection.absorption.dummies.crossing.sizes if projection.absorption else []
    return sum(size for size, is_nested in zip(sizes, nested, strict=True) if not is_nested)


def with_crossing_dummies(rows: Observations, nested: list[bool]) -> Observations:
    """The rows with a basis of the factors that cross the clusters, as their instruments."""
    if all(nested):
        return replace(rows, instruments=None)
    design = rows.projection.design
    crossing = (
        own for own, is_nested in zip(design.absorbed, nested, strict=True) if not is_nested
    )
    terms = [tuple(Factor(name, name) for name in own) for own in crossing]
    within = tuple(compress(design.absorbed, nested))
    dummies = replace(design.with_terms(terms), absorbed=within, intercept=not within)
    return replace(rows, instruments=project(dummies, rows.source))


def _is_nested(columns: Sequence[str], levels: int, cluster: str) -> Plan[bool]:
    """Whether each level of an absorbed factor meets one cluster alone."""
    if cluster in columns:
        return settled(True)
    pairs = sums_by_columns(lambda c: c.white[:0], [*columns, cluster], most=levels)
    return Plan([pairs], lambda found: found[pairs] is not None)
