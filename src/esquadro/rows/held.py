"""The model's columns in memory, for data whose rows are too few to be worth summing."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.absorption.crossing import crossing_of
from esquadro.absorption.dummies import Dummies
from esquadro.absorption.effects import Absorption
from esquadro.arrays import Floats
from esquadro.errors import EsquadroError, no_rows
from esquadro.formula.blocks import Block, checked_block
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import read_inputs
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.selection import Tally
from esquadro.formula.weights import weights_of
from esquadro.moments.passes import require_rows
from esquadro.sources import Batch, Source, as_series

_MOST_WITH_GAPS = 20


class HeldRows(NamedTuple):
    columns: Floats
    """p × n, without the intercept, and less any absorbed effects."""
    target: Floats
    scale: Floats | None
    """The root of each row's weight times its frequency, yet to be applied."""
    counts: Floats | None
    tally: Tally
    keys: Rows | None = None
    """The same rows, with the absorbed factors and any `more` inputs."""
    absorption: Absorption | None = None
    """Of the columns, and then the target."""


def hold(
    design: Design, source: Source, most_rows: int, more: Sequence[str] = ()
) -> tuple[HeldRows, Layout] | None:
    """None, as soon as the data are seen to have more than so many rows."""
    if source.rows is not None and source.rows > most_rows:
        return None
    batches = []
    for batch in read_inputs(source, list(dict.fromkeys((*design.keys, *more)))):
        if batch.start + batch.size > most_rows:
            return None
        if (batch.start + batch.size) * len(design.parts) > limits.WIDE_CELLS:
            raise EsquadroError(
                "Data this wide are held in memory, up to {most:,} cells. Use fewer columns or "
                "rows.",
                most=limits.WIDE_CELLS,
            )
        batches.append(batch)
    if not batches:
        raise no_rows()
    return _held(design, [checked_block(design, batch, False) for batch in batches], more)


def _held(
    design: Design, found: Sequence[tuple[Block, Tally]], more: Sequence[str]
) -> tuple[HeldRows, Layout]:
    tally = reduce(Tally.merge, (tally for _, tally in found))
    _require_most_rows(tally)
    require_rows(design, tally)
    blocks = [block for block, _ in found if block.size]
    cells = sorted({cell for block in blocks for coded in block.coded for cell in coded.cells})
    layout = lay_out(design, cells, tally.n)
    parts = [layout.written_out(b, slice(0, b.size)).high[design.intercept :] for b in blocks]
    matrix = np.hstack(parts) if parts[1:] else parts[0]
    scale = (
        np.concatenate([b.scale.high for b in blocks if b.scale]) if design.is_weighted else None
    )
    each = [weights_of(block.rows, None, design.frequency).counts for block in blocks]
    counts = np.concatenate([own for own in each if own is not None]) if design.frequency else None
    keys = _keys([block.rows for block in blocks], [*design.absorbed_keys, *more])
    absorption = absorb(design, matrix, keys, scale) if design.absorbed else None
    return HeldRows(matrix[:-1], matrix[-1], scale, counts, tally, keys, absorption), layout


def _require_most_rows(tally: Tally) -> None:
    """Among many columns, a few gaps in each would take nearly every row."""
    columns = sum(count > 0 for count in tally.gaps.values())
    if columns > _MOST_WITH_GAPS and tally.dropped > tally.used:
        raise EsquadroError(
            "Gaps in {columns:,} columns leave only {used:,} of {rows:,} rows complete. Impute "
            "them first, or leave out the columns that have gaps.",
            columns=columns,
            used=tally.used,
            rows=tally.used + tally.dropped,
        )


def _keys(each: Sequence[Rows], names: Sequence[str]) -> Rows:
    columns = {
        name: pl.concat(
            [as_series(rows.values(name)).to_frame("") for rows in each], how="vertical_relaxed"
        ).to_series()
        for name in names
    }
    numbers = np.concatenate([rows.numbers() for rows in each])
    return Rows(Batch(columns, 0, len(numbers), numbers=numbers), None, {})


def absorb(design: Design, matrix: Floats, keys: Rows, scale: Floats | None) -> Absorption:
    """It takes the effects off the matrix. The second round takes what rounding left."""
    from scipy.sparse import csr_array

    weights = np.ones(keys.size) if scale is None else np.square(scale)
    dummies = Dummies(crossing_of(keys, design.absorbed, weights).in_order())
    levels = dummies.meetings
    rows = np.tile(np.arange(keys.size), len(levels))
    table: Any = csr_array(
        (np.ones(levels.size), (levels.ravel(), rows)), (dummies.size, keys.size)
    )
    effects = np.zeros((dummies.size, len(matrix)))
    for _ in range(2):
        lengths = np.sqrt(np.square(matrix) @ weights)
        change = dummies.solve((table * weights) @ matrix.T, lengths)
        matrix -= (table.T @ change).T
        effects += change
    return Absorption(dummies, effects, np.zeros_like(effects))
