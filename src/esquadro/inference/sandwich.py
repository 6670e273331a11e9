"""Robust covariances. In an orthonormal basis the bread is the identity, so each is its meat.

To add one, list it in `_MEATS` and teach `covariance_kind` its name.
"""

import math
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.inference import clusters
from esquadro.inference.covariances import HETEROSKEDASTIC, Covariance, CovarianceKind
from esquadro.inference.meats import Meat, Sandwich
from esquadro.message import Message
from esquadro.rows.chunks import FULL_LEVERAGE, Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Summary
from esquadro.rows.sequences import MOST_REPEATS, Pairs, pair_sums

_MOST_NAMED_ROWS = 10
_MOST_PERSISTENCE = 0.8
_TOO_PERSISTENT = Message(
    "Successive residuals have a correlation of {rho:.2f}, which is too much for Newey-West. If "
    "the series trend or wander, fit their differences, with diff()."
)


class _Scores(NamedTuple):
    products: Floats
    of_full_leverage: list[int]
    """The first few such rows."""


def covariance(rows: Observations, kind: CovarianceKind, bread: Floats | None = None) -> Covariance:
    """With instruments it is that of their moments, and `bread` takes those to the estimates."""
    projection = rows.projection
    found = rows.carry_out(meat(rows, kind, bread).plan())
    # Terms that are constant within clusters can leave each one's scores a sum of 0.
    rounding = 1e-16 * projection.residual_norm**2 / projection.tally.n
    return found._replace(matrix=found.matrix * (np.abs(found.matrix).max(initial=0) > rounding))


def meat(
    rows: Observations,
    kind: CovarianceKind,
    bread: Floats | None = None,
    auxiliary_df: int | None = None,
) -> Meat:
    """`auxiliary_df` is the residual's, where the scores are of an auxiliary regression."""
    df = auxiliary_df or rows.projection.df_residual
    return _MEATS[kind.name](Sandwich(rows, kind, df, bread, bool(auxiliary_df)))


def usual_lags(rows: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * math.pow(rows / 100, 2 / 9))


def _heteroskedastic(asked: Sandwich) -> Meat:
    """HC0 to HC3 differ only in a factor on each residual."""
    rows, kind, df, bread, _ = asked
    n = rows.projection.tally.n
    power = {"hc2": 0.5, "hc3": 1.0}.get(kind.name)

    def of_chunk(chunk: Chunk) -> _Scores:
        residual = chunk.residual
        full = []
        if power:
            leverage = chunk.leverage
            if bread is not None:
                leverage = np.einsum("ij,ij->j", chunk.basis, bread @ chunk.regressors)
                leverage += chunk.absorbed_leverage
            freedom = 1 - leverage
            if leverage.max() > FULL_LEVERAGE:
                full = chunk.numbers()[(leverage > FULL_LEVERAGE) & chunk.informative].tolist()
                freedom[leverage > FULL_LEVERAGE] = np.inf
            residual = residual / freedom**power
        return _Scores(chunk.gram(chunk.regressors * residual), full)

    def finish(scores: _Scores, _: Found) -> Covariance:
        matrix, full = scores
        notes = [
            Message("Standard errors allow for unequal variances ({name}).", name=kind.name.upper())
        ]
        if full:
            named = list(map(str, full[:_MOST_NAMED_ROWS]))
            if len(full) > _MOST_NAMED_ROWS:
                named.append("...")
            text = (
                "Rows of leverage 1: {rows}. The fit passes through them, so their variance cannot "
                "be estimated and counts as 0; errors that rest on them are too small."
            )
            notes.append(Message(text, rows=", ".join(named)))
        return Covariance(kind.name, matrix * (n / df if kind.name == "hc1" else 1), df, notes)

    def merge(one: _Scores, other: _Scores) -> _Scores:
        rows = one.of_full_leverage + other.of_full_leverage
        return _Scores(one.products + other.products, rows[: _MOST_NAMED_ROWS + 1])

    return Meat(Summary(of_chunk, merge), finish)


def _serial(asked: Sandwich) -> Meat:
    """Bartlett's weights are what comes of summing the scores in every window of L + 1 rows."""
    _, kind, df, *_ = asked
    projection = asked.rows.projection
    series = asked.rows.series_lengths
    rows = max(series)
    lags = min(usual_lags(sum(series) // len(series)), rows - 1) if kind.lags is None else kind.lags
    if lags >= rows:
        raise EsquadroError(
            "hac:{lags} needs a series of more than {rows:,} rows.", lags=lags, rows=rows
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

    neighbours = pair_sums(lambda c: c.white[-1:], 1, lambda run: run[:, 1:] @ run[0, :-1])

    def finish(pairs: Pairs, found: Found) -> Covariance:
        rho = float(found[neighbours].total[0]) / (projection.residual_norm**2 or math.nan)
        warnings = [_TOO_PERSISTENT.filled(rho=rho)] if rho > _MOST_PERSISTENCE else []
        text = (
            "Standard errors allow for unequal variances and autocorrelation (Newey-West, lags: "
            "{lags})."
        )
        return Covariance(f"hac:{lags}", pairs.total, df, [Message(text, lags=lags)], warnings)

    return Meat(
        pair_sums(lambda c: c.regressors * c.residual, max(lags, 1), within), finish, [neighbours]
    )


_MEATS = {
    **dict.fromkeys(HETEROSKEDASTIC, _heteroskedastic),
    "hac": _serial,
    "cluster": clusters.usual,
    "cr2": clusters.corrected,
    "cr3": clusters.corrected,
}
