"""Robust covariances. In an orthonormal basis the bread is the identity, so each is its meat.

A meat is a `Summary` of the rows' scores, and a function that finishes it. To add one, list it in
`_MEATS` and teach `FitOptions.kind` its name.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.evaluate import Rows
from esquadro.message import Message, joined, quoted
from esquadro.moments.keys import key_column
from esquadro.regression.estimate import Estimate
from esquadro.regression.observations import FULL_LEVERAGE, Chunk, Observations, Summary
from esquadro.regression.options import CovarianceKind
from esquadro.regression.sequences import MOST_REPEATS, Pairs, pair_sums

_MOST_NAMED_ROWS = 10


class Covariance(NamedTuple):
    """Of the estimates' coordinates in the basis, in the solution's units."""

    name: str
    matrix: Floats
    df: int
    """For t and F."""
    notes: Sequence[Message] = ()


class Meat(NamedTuple):
    summary: Summary
    finish: Callable[[Any], Covariance]


def covariance(
    observations: Observations, kind: CovarianceKind, bread: Floats | None = None
) -> Covariance:
    """With instruments it is that of their moments, and `bread` serves only for leverages."""
    summary, finish = meat(observations.estimate, kind, bread)
    found, estimate = finish(observations.total(summary)), observations.estimate
    # Terms that are constant within clusters can leave each one's scores a sum of 0.
    rounding = 1e-16 * estimate.solution.residual_norms[-1] ** 2 / estimate.tally.n
    return found._replace(matrix=found.matrix * (np.abs(found.matrix).max(initial=0) > rounding))


def meat(
    estimate: Estimate, kind: CovarianceKind, bread: Floats | None = None, df: int | None = None
) -> Meat:
    """`df` is the residual's, where the scores are of an auxiliary regression."""
    return _MEATS[kind.name](estimate, kind, df or estimate.df_residual, bread)


def usual_lags(rows: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * math.pow(rows / 100, 2 / 9))


def _regressors(chunk: Chunk) -> Floats:
    return chunk.basis if chunk.instruments is None else chunk.instruments


def _heteroskedastic(
    estimate: Estimate, kind: CovarianceKind, df: int, bread: Floats | None
) -> Meat:
    """HC0 to HC3 differ only in a factor on each residual."""
    power = {"hc2": 0.5, "hc3": 1.0}.get(kind.name)

    def of_chunk(chunk: Chunk) -> tuple[Floats, list[int]]:
        residual, full = chunk.residual, []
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
        return chunk.gram(_regressors(chunk) * residual), full

    def finish(found: tuple[Floats, list[int]]) -> Covariance:
        matrix, full = found
        notes = [
            Message("Standard errors allow for unequal variances ({name}).", name=kind.name.upper())
        ]
        if full:
            rows = [*map(str, full[:_MOST_NAMED_ROWS]), *["..."] * (len(full) > _MOST_NAMED_ROWS)]
            text = (
                "Rows of leverage 1: {rows}. The fit passes through them, so their variance cannot "
                "be estimated and counts as 0; errors that rest on them are too small."
            )
            notes.append(Message(text, rows=", ".join(rows)))
        return Covariance(
            kind.name, matrix * (estimate.tally.n / df if kind.name == "hc1" else 1), df, notes
        )

    return Meat(
        Summary(of_chunk, lambda a, b: (a[0] + b[0], (a[1] + b[1])[: _MOST_NAMED_ROWS + 1])), finish
    )


def _serial(estimate: Estimate, kind: CovarianceKind, df: int, _: Floats | None) -> Meat:
    """Bartlett's weights are what comes of summing the scores in every window of L + 1 rows."""
    rows = estimate.tally.n
    lags = usual_lags(rows) if kind.lags is None else kind.lags
    if lags >= rows:
        raise EsquadroError(
            "hac:{lags} needs more than the {rows} rows used.", lags=lags, rows=rows
        )
    if estimate.tally.repeats > MOST_REPEATS:
        raise EsquadroError("hac takes at most {most:,} repeated observations.", most=MOST_REPEATS)

    def within(scores: Floats) -> Floats:
        size = scores.shape[1]
        windows = np.empty((len(scores), size + lags))
        np.cumsum(scores, axis=1, out=windows[:, :size])
        windows[:, size:] = windows[:, size - 1 : size]
        windows[:, lags + 1 :] -= windows[:, : size - 1].copy()
        products: Floats = windows @ windows.T
        return products / (lags + 1)

    def finish(pairs: Pairs) -> Covariance:
        text = (
            "Standard errors allow for unequal variances and autocorrelation (Newey-West, lags: "
            "{lags})."
        )
        return Covariance(f"hac:{lags}", pairs.total, df, [Message(text, lags=lags)])

    return Meat(pair_sums(lambda c: _regressors(c) * c.residual, max(lags, 1), within), finish)


def _clustered(estimate: Estimate, _kind: CovarianceKind, df: int, _: Floats | None) -> Meat:
    """With two columns: each one's meat, less that of their pairs."""
    design = estimate.layout.design
    keys = [f"key{j}" for j in range(len(design.clusters))]

    def of_batch(rows: Rows, scores: list[Floats]) -> pl.DataFrame:
        columns = [pl.Series(str(j), values) for j, values in enumerate(np.hstack(scores))]
        named = zip(keys, design.clusters, strict=True)
        return _summed(
            pl.DataFrame([*(key_column(rows, name).alias(k) for k, name in named), *columns]), keys
        )

    def finish(sums: pl.DataFrame) -> Covariance:
        total, sizes = np.zeros((sums.width - len(keys),) * 2), []
        for count in range(1, len(keys) + 1):
            for chosen in combinations(keys, count):
                groups = (
                    sums
                    if count == len(keys)
                    else _summed(sums.drop(set(keys) - {*chosen}), chosen)
                )
                scores = groups.drop(chosen).to_numpy()
                if len(scores) < 2:
                    raise EsquadroError(
                        "Column {name} makes one cluster of the rows used, and clustered errors "
                        "need many. Use another column, or --cov hc3.",
                        name=quoted(design.clusters[keys.index(chosen[0])]),
                    )
                total -= (-1) ** count * len(scores) / (len(scores) - 1) * (scores.T @ scores)
                sizes.append(len(scores))
        total *= (estimate.tally.n - 1) / df
        name = "cluster:" + ",".join(design.clusters)
        return Covariance(name, total, min(sizes) - 1, _cluster_notes(design.clusters, sizes))

    def merge(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        return _summed(pl.concat([one, other], how="vertical_relaxed"), keys)

    return Meat(Summary(lambda c: _regressors(c) * c.counted(c.residual), merge, of_batch), finish)


def _summed(frame: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    return frame.group_by(keys, maintain_order=True).sum()


def _cluster_notes(names: Sequence[str], sizes: Sequence[int]) -> list[Message]:
    pairs = zip(names, sizes, strict=False)
    counts = joined(Message("{name} ({size:,})", name=quoted(n), size=size) for n, size in pairs)
    text = "Standard errors are clustered by {counts}, and tests have {df:,} degrees of freedom."
    notes = [Message(text, counts=counts, df=min(sizes) - 1)]
    if min(sizes) < 30:
        notes.append(Message("With under 30 clusters, such errors tend to be too small."))
    return notes


_MEATS = dict.fromkeys(("hc0", "hc1", "hc2", "hc3"), _heteroskedastic) | {
    "hac": _serial,
    "cluster": _clustered,
}
