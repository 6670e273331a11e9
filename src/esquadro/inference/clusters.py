"""Clustered errors: the usual ones, and CR2 and CR3, which correct each cluster's residuals."""

from collections.abc import Sequence
from itertools import compress
from operator import itemgetter

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.front_end import Option
from esquadro.inference.covariances import Covariance
from esquadro.inference.leverages import Leverages
from esquadro.inference.meats import Meat, Sandwich
from esquadro.inference.nesting import (
    crossing_levels,
    nested_df,
    nested_factors,
    with_crossing_dummies,
)
from esquadro.message import Message, joined, listed, quoted
from esquadro.rows.chunks import Chunk
from esquadro.rows.keyed import KeyedSums, products_by_columns, sums_by_columns
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, Summary
from esquadro.solving.projection import Projection

FEW_CLUSTERS = 25
"""In effect. Under this the usual errors give intervals that cover less than 93%."""
# A cluster with less of every estimate than this cannot alone determine one.
_SUSPECT_SHARE = 0.25


def usual(asked: Sandwich) -> Meat:
    """With two columns: each one's meat, less that of their pairs."""
    projection = asked.rows.projection
    names = projection.design.clusters
    nested = nested_factors(projection, names)
    directions = projection.kept_directions()[: 0 if asked.is_auxiliary else None]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    weights = directions if asked.bread is None else directions @ asked.bread

    def scores(chunk: Chunk) -> Floats:
        """Then the square of each row's weight in each estimate."""
        regressors = chunk.regressors
        values = np.empty((len(regressors) + len(weights), len(chunk.residual)))
        own, squares = np.split(values, [len(regressors)])
        np.multiply(regressors, chunk.residual, out=own)
        if len(weights):
            np.square(np.matmul(weights, regressors, out=squares), out=squares)
        return chunk.counted(values)

    def finish(cells: KeyedSums, found: Found) -> Covariance:
        ways = [cells.by_column(j) for j in range(len(names))] if names[1:] else [cells]
        sizes = [_counted(name, way) for name, way in zip(names, ways, strict=True)]
        width = cells.sums.shape[1] - len(weights)
        total = sum(_meat_of(way.sums[:, :width]) for way in ways) + np.zeros((width, width))
        if names[1:]:
            total -= _meat_of(cells.sums[:, :width])
        total *= (projection.tally.n - 1) / (asked.df + nested_df(projection, found[nested]))
        text = (
            "Standard errors are clustered by {counts}, and tests have {df:,} degrees of freedom."
        )
        note = Message(text, counts=_counts(names, sizes), df=min(sizes) - 1)
        covariance = Covariance("cluster:" + ",".join(names), total, min(sizes) - 1, [note])
        for name, way in zip(names, ways, strict=True):
            covariance = _examined(covariance, asked, name, way.sums[:, width:])
        return covariance

    return Meat(sums_by_columns(scores, names), finish, [nested])


def corrected(asked: Sandwich) -> Meat:
    """Bell and McCaffrey's CR2, or CR3, which is the jackknife over the clusters."""
    projection = asked.rows.projection
    (name,) = projection.design.clusters
    kind = asked.kind.name
    if asked.bread is not None or asked.is_auxiliary:
        raise EsquadroError(
            "{kind} is for least squares. With instruments, give {usual}.",
            kind=kind,
            usual=Option("cov", f"cluster:{name}"),
        )
    products = _cluster_products(asked.rows, name)

    def finish(_: object, found: Found) -> Covariance:
        if (sums := found[products]) is None:
            raise EsquadroError(
                "There are too many clusters and columns for {kind}: the clusters times the square "
                "of the columns must be under {most:,}, counting absorbed levels that cross the "
                "clusters, of which it takes {levels:,}. Absorb any factor that lies within the "
                "clusters; or give {usual}, which with many clusters is as good.",
                kind=kind,
                most=limits.CLUSTER_CELLS,
                levels=limits.CROSSING_LEVELS,
                usual=Option("cov", f"cluster:{name}"),
            )
        size = _counted(name, sums)
        leverages = Leverages(sums.sums[:, :-1, :-1], projection.size)
        scores = leverages.corrected(sums.sums[:, :-1, -1], 0.5 if kind == "cr2" else 1.0)
        note = _CORRECTIONS[kind].filled(counts=_counts([name], [size]), df=size - 1)
        covariance = Covariance(f"{kind}:{name}", scores.T @ scores, size - 1, [note])
        covariance = covariance._replace(freedom=leverages if kind == "cr2" else None)
        return _with_unmeasured(covariance, projection, name, leverages)

    return Meat(None, finish, [products]) if projection.size else usual(asked)


_CORRECTIONS = {
    "cr2": Message(
        "Standard errors are clustered by {counts}, and corrected for few clusters (CR2). Each "
        "test has Satterthwaite's degrees of freedom."
    ),
    "cr3": Message(
        "Standard errors come from leaving out each cluster of {counts} in turn (CR3), and tests "
        "have {df:,} degrees of freedom."
    ),
}


def _cluster_products(rows: Observations, name: str) -> Plan[KeyedSums | None]:
    """Of any dummies that cross the clusters, the basis and the residual. None past the limit."""
    projection = rows.projection
    nested = nested_factors(projection, [name])

    def products(crossing: int) -> Summary:
        def values(chunk: Chunk) -> Floats:
            stacked = np.vstack([chunk.regressors, chunk.white]) if crossing else chunk.white.copy()
            return stacked if chunk.counts is None else stacked * np.sqrt(chunk.counts)

        most = limits.CLUSTER_CELLS // (projection.size + crossing + 1) ** 2
        return products_by_columns(values, [name], most)

    def in_another_pass(found: Found) -> KeyedSums | None:
        if (crossing := crossing_levels(projection, found[nested])) > limits.CROSSING_LEVELS:
            return None
        wider = with_crossing_dummies(rows, found[nested])
        sums: KeyedSums | None = wider.total(products(crossing))
        return sums

    if all(name in factor for factor in projection.design.absorbed):
        own = products(0)
        return Plan([own], itemgetter(own))
    return Plan([nested], in_another_pass)


def _examined(covariance: Covariance, asked: Sandwich, name: str, squares: Floats) -> Covariance:
    """Given each cluster's part in the variance of each estimate, were the rows independent."""
    projection = asked.rows.projection
    if not squares.size:
        return covariance
    shares = squares / squares.sum(axis=0)
    if shares.max() > _SUSPECT_SHARE and asked.bread is None:
        sums = asked.rows.carry_out(_cluster_products(asked.rows, name))
        if sums is not None:
            leverages = Leverages(sums.sums[:, :-1, :-1], projection.size)
            covariance = _with_unmeasured(covariance, projection, name, leverages)
    # Carter, Schnepel and Steigerwald's effective number.
    effective = 1 / np.square(shares).sum(axis=0)
    effective[covariance.is_unmeasured(projection.kept_directions())] = np.inf
    first = int(projection.design.intercept and len(effective) > 1)
    worst = first + int(effective[first:].argmin())
    if effective[worst] >= FEW_CLUSTERS:
        return covariance
    warning = Message(
        "In effect {term} rests on {count:.1f} clusters of {name}, and under {few} these errors "
        "tend to be too small.",
        term=quoted(list(compress(projection.layout.labels, projection.kept))[worst]),
        count=float(effective[worst]),
        name=quoted(name),
        few=FEW_CLUSTERS,
    )
    if asked.bread is None and len(asked.kind.clusters) == 1:
        warning = Message(
            "{warning} Give {cr2}.", warning=warning, cr2=Option("cov", f"cr2:{name}")
        )
    return covariance._replace(warnings=[*covariance.warnings, warning])


def _with_unmeasured(
    covariance: Covariance, projection: Projection, name: str, leverages: Leverages
) -> Covariance:
    unmeasured = leverages.unmeasured()
    if not unmeasured.any():
        return covariance
    directions = projection.kept_directions()
    is_lost = covariance._replace(unmeasured=unmeasured).is_unmeasured(directions)
    if covariance.unmeasured is not None:
        unmeasured = unmeasured + covariance.unmeasured
    warnings = list(covariance.warnings)
    if terms := list(compress(compress(projection.layout.labels, projection.kept), is_lost)):
        text = (
            "No test for {terms}: a single cluster of {name} determines it. The fit passes through "
            "that cluster, so nothing shows how far it strayed by chance. Only more such clusters "
            "can mend this."
        )
        warnings.append(Message(text, terms=listed(terms, 6), name=quoted(name)))
    return covariance._replace(unmeasured=unmeasured, warnings=warnings)


def _meat_of(scores: Floats) -> Floats:
    return len(scores) / (len(scores) - 1) * (scores.T @ scores)


def _counted(name: str, clusters: KeyedSums) -> int:
    if clusters.keys.height < 2:
        raise EsquadroError(
            "Column {name} makes one cluster of the rows used, and clustered errors need many. Use "
            "another column, or {option.cov:hc3}.",
            name=quoted(name),
        )
    return clusters.keys.height


def _counts(names: Sequence[str], sizes: Sequence[int]) -> Message:
    pairs = zip(names, sizes, strict=True)
    return joined(Message("{name} ({size:,})", name=quoted(n), size=size) for n, size in pairs)
