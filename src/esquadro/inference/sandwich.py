"""Robust covariances. In an orthonormal basis the bread is the identity, so each is its meat.

A meat is a `Summary` of the rows' scores, and a function that finishes it. To add one, list it in
`_MEATS` and teach `covariance_kind` its name.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.inference.covariances import HETEROSKEDASTIC, Covariance, CovarianceKind
from esquadro.message import Message, joined, quoted
from esquadro.rows.chunks import FULL_LEVERAGE, Chunk
from esquadro.rows.keyed import key_names, summed, sums_by_columns
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, Summary, settled
from esquadro.rows.sequences import MOST_REPEATS, Pairs, pair_sums
from esquadro.solving.projection import Projection

_MOST_NAMED_ROWS = 10


class Meat(NamedTuple):
    summary: Summary
    finish: Callable[[Any, Found], Covariance]
    """From the summary's value, and whatever else it `needs`."""
    needs: Sequence[Plan[Any]] = ()

    def plan(self, auxiliary: Callable[[Chunk], Chunk] | None = None) -> Plan[Covariance]:
        """`auxiliary` turns the rows into those of another regression."""
        scores = self.summary
        if auxiliary:
            scores = replace(scores, of_chunk=lambda chunk: self.summary.of_chunk(auxiliary(chunk)))
        return Plan([scores, *self.needs], lambda found: self.finish(found[scores], found))


class _Scores(NamedTuple):
    products: Floats
    of_full_leverage: list[int]
    """The first few such rows."""


def covariance(
    observations: Observations, kind: CovarianceKind, bread: Floats | None = None
) -> Covariance:
    """With instruments it is that of their moments, and `bread` serves only for leverages."""
    projection = observations.projection
    found = observations.carry_out(meat(projection, kind, bread).plan())
    # Terms that are constant within clusters can leave each one's scores a sum of 0.
    rounding = 1e-16 * projection.residual_norm**2 / projection.tally.n
    return found._replace(matrix=found.matrix * (np.abs(found.matrix).max(initial=0) > rounding))


def meat(
    projection: Projection, kind: CovarianceKind, bread: Floats | None = None, df: int | None = None
) -> Meat:
    """`df` is the residual's, where the scores are of an auxiliary regression."""
    return _MEATS[kind.name](projection, kind, df or projection.df_residual, bread)


def usual_lags(rows: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * math.pow(rows / 100, 2 / 9))


def _regressors(chunk: Chunk) -> Floats:
    return chunk.basis if chunk.instruments is None else chunk.instruments


def _heteroskedastic(
    projection: Projection, kind: CovarianceKind, df: int, bread: Floats | None
) -> Meat:
    """HC0 to HC3 differ only in a factor on each residual."""
    power = {"hc2": 0.5, "hc3": 1.0}.get(kind.name)

    def of_chunk(chunk: Chunk) -> _Scores:
        residual = chunk.residual
        full = []
        if power:
            leverage = chunk.leverage
            if bread is not None:
                leverage = np.einsum("ij,ij->j", chunk.basis, bread @ _regressors(chunk))
                leverage += chunk.absorbed_leverage
            freedom = 1 - leverage
            if leverage.max() > FULL_LEVERAGE:
                full = chunk.numbers()[(leverage > FULL_LEVERAGE) & chunk.informative].tolist()
                freedom[leverage > FULL_LEVERAGE] = np.inf
            residual = residual / freedom**power
        return _Scores(chunk.gram(_regressors(chunk) * residual), full)

    def finish(scores: _Scores, _: Found) -> Covariance:
        matrix, full = scores
        notes = [
            Message("Standard errors allow for unequal variances ({name}).", name=kind.name.upper())
        ]
        if full:
            rows = list(map(str, full[:_MOST_NAMED_ROWS]))
            if len(full) > _MOST_NAMED_ROWS:
                rows.append("...")
            text = (
                "Rows of leverage 1: {rows}. The fit passes through them, so their variance cannot "
                "be estimated and counts as 0; errors that rest on them are too small."
            )
            notes.append(Message(text, rows=", ".join(rows)))
        return Covariance(
            kind.name, matrix * (projection.tally.n / df if kind.name == "hc1" else 1), df, notes
        )

    def merge(one: _Scores, other: _Scores) -> _Scores:
        rows = one.of_full_leverage + other.of_full_leverage
        return _Scores(one.products + other.products, rows[: _MOST_NAMED_ROWS + 1])

    return Meat(Summary(of_chunk, merge), finish)


def _serial(projection: Projection, kind: CovarianceKind, df: int, _: Floats | None) -> Meat:
    """Bartlett's weights are what comes of summing the scores in every window of L + 1 rows."""
    rows = projection.tally.n
    lags = usual_lags(rows) if kind.lags is None else kind.lags
    if lags >= rows:
        raise EsquadroError(
            "hac:{lags} needs more than the {rows} rows used.", lags=lags, rows=rows
        )
    if projection.tally.repeats > MOST_REPEATS:
        raise EsquadroError("hac takes at most {most:,} repeated observations.", most=MOST_REPEATS)

    def within(scores: Floats) -> Floats:
        size = scores.shape[1]
        windows = np.empty((len(scores), size + lags))
        np.cumsum(scores, axis=1, out=windows[:, :size])
        windows[:, size:] = windows[:, size - 1 : size]
        windows[:, lags + 1 :] -= windows[:, : size - 1].copy()
        products: Floats = windows @ windows.T
        return products / (lags + 1)

    def finish(pairs: Pairs, _: Found) -> Covariance:
        text = (
            "Standard errors allow for unequal variances and autocorrelation (Newey-West, lags: "
            "{lags})."
        )
        return Covariance(f"hac:{lags}", pairs.total, df, [Message(text, lags=lags)])

    return Meat(pair_sums(lambda c: _regressors(c) * c.residual, max(lags, 1), within), finish)


def _clustered(projection: Projection, _kind: CovarianceKind, df: int, _: Floats | None) -> Meat:
    """With two columns: each one's meat, less that of their pairs."""
    design = projection.layout.design
    keys = key_names(design.clusters)
    nested_df = _nested_df(projection)

    def finish(sums: pl.DataFrame, found: Found) -> Covariance:
        width = sums.width - len(keys)
        total = np.zeros((width, width))
        sizes = []
        for count in range(1, len(keys) + 1):
            for chosen in combinations(keys, count):
                others = set(keys) - {*chosen}
                groups = summed(sums.drop(others), chosen) if others else sums
                scores = groups.drop(chosen).to_numpy()
                if len(scores) < 2:
                    raise EsquadroError(
                        "Column {name} makes one cluster of the rows used, and clustered errors "
                        "need many. Use another column, or {option.cov:hc3}.",
                        name=quoted(design.clusters[keys.index(chosen[0])]),
                    )
                total -= (-1) ** count * len(scores) / (len(scores) - 1) * (scores.T @ scores)
                sizes.append(len(scores))
        total *= (projection.tally.n - 1) / (df + found[nested_df])
        name = "cluster:" + ",".join(design.clusters)
        return Covariance(name, total, min(sizes) - 1, _cluster_notes(design.clusters, sizes))

    def scores(chunk: Chunk) -> Floats:
        return _regressors(chunk) * chunk.counted(chunk.residual)

    return Meat(sums_by_columns(scores, design.clusters), finish, [nested_df])


def _nested_df(projection: Projection) -> Plan[int]:
    """What absorbed factors take that lie within clusters. The count of clusters allows for it."""
    if projection.absorption is None:
        return settled(0)
    design = projection.design
    dummies = projection.absorption.dummies
    factors = list(zip(design.absorbed, dummies.crossing.sizes, strict=True))
    nestings = [[_is_nested(*factor, one) for one in design.clusters] for factor in factors]

    def conclude(found: Found) -> int:
        nested = [any(found[plan] for plan in own) for own in nestings]
        if not any(nested):
            return 0
        sizes = np.array(dummies.crossing.sizes)
        # Either way of counting what remains may count a redundant dummy.
        remaining = min(dummies.rank - sizes[nested].max(), (sizes[~np.array(nested)] - 1).sum())
        return dummies.rank - 1 - int(remaining)

    return Plan([plan for own in nestings for plan in own], conclude)


def _is_nested(columns: Sequence[str], levels: int, cluster: str) -> Plan[bool]:
    """Whether each level of an absorbed factor meets one cluster alone."""
    if cluster in columns:
        return settled(True)
    pairs = sums_by_columns(lambda c: c.white[:0], [*columns, cluster], most=levels)
    return Plan([pairs], lambda found: found[pairs] is not None)


def _cluster_notes(names: Sequence[str], sizes: Sequence[int]) -> list[Message]:
    pairs = zip(names, sizes, strict=False)
    counts = joined(Message("{name} ({size:,})", name=quoted(n), size=size) for n, size in pairs)
    text = "Standard errors are clustered by {counts}, and tests have {df:,} degrees of freedom."
    notes = [Message(text, counts=counts, df=min(sizes) - 1)]
    if min(sizes) < 30:
        notes.append(Message("With under 30 clusters, such errors tend to be too small."))
    return notes


_MEATS = dict.fromkeys(HETEROSKEDASTIC, _heteroskedastic) | {
    "hac": _serial,
    "cluster": _clustered,
}
