"""Some whole groups of a long table, whose rows may lie too far apart to meet in the sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.diagnostics.auxiliary import Setting
from esquadro.diagnostics.sample import MOST_SAMPLED
from esquadro.formula.evaluate import Rows
from esquadro.moments.keys import key_column, key_frame, numbered
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Found, Plan, Summary

# Groups so large that they give more rows than this are well seen in the sample.
_MOST_ROWS = 20 * MOST_SAMPLED
_RESIDUAL = "residual"


class WholeGroups(NamedTuple):
    codes: Integers
    residuals: Floats
    lie_within_clusters: bool


def whole_groups(setting: Setting, key: str) -> Plan[WholeGroups | None]:
    """A lot drawn from its name picks each group, so all its rows come, from whatever batch."""
    columns: Sequence[str] = [key, *setting.fit.design.clusters]
    one_in = -(-setting.n // MOST_SAMPLED)

    def of_batch(rows: Rows, residuals: list[Floats]) -> pl.DataFrame | None:
        names = key_column(rows, key)
        if names.dtype.is_float() and (np.nan_to_num(names.head(100).to_numpy()) % 1).any():
            return None
        is_named = (names.fill_nan(None) if names.dtype.is_float() else names).is_not_null()
        # A text file may give one batch as integers and the next as floats.
        lots = (names.cast(pl.Float64) if names.dtype.is_numeric() else names).hash()
        frame = key_frame(rows, columns).with_columns(pl.Series(_RESIDUAL, np.hstack(residuals)))
        return frame.filter(is_named & (lots % one_in == 0))

    def merge(one: pl.DataFrame | None, other: pl.DataFrame | None) -> pl.DataFrame | None:
        if one is None or other is None or one.height + other.height > _MOST_ROWS:
            return None
        return pl.concat([one, other], how="vertical_relaxed")

    def conclude(found: Found) -> WholeGroups | None:
        if (frame := found[picked]) is None or not frame.height:
            return None
        groups, codes = numbered(frame[:, [0]])
        pairs = (numbered(frame[:, [0, j]])[0] for j in range(1, len(columns)))
        is_within = any(own.height == groups.height for own in pairs)
        return WholeGroups(codes, frame[_RESIDUAL].to_numpy(), is_within)

    def of_chunk(chunk: Chunk) -> Floats:
        return chunk.residual / setting.sigma

    picked = Summary(of_chunk, merge, of_batch)
    return Plan([picked], conclude)
