"""Means over the fitted rows: of the inputs, and of the derivatives of the model's columns.

Frequencies count in them, and analytic weights do not.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.errors import data_changed
from esquadro.formula.blocks import Coded, coded_column, levels_of, usable_rows
from esquadro.formula.calculus import Derivatives
from esquadro.formula.design import Design, Part
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.syntax import Name
from esquadro.formula.weights import weights_of
from esquadro.moments.passes import READING, Pass
from esquadro.solving.projection import Projection
from esquadro.sources import Batch, Source

Setting = Mapping[str, float | str]
"""A value for each of some inputs."""
ByCell = dict[tuple[str, ...], float]
"""What the rows of each cell add to a mean. A part with no factor has the one cell ()."""


class Wanted(NamedTuple):
    part: Part
    by: str | None
    """The input by which its product is differentiated. With none, it is averaged as it is."""


Averages = Mapping[Wanted, ByCell]


def mean_of(key: str) -> Wanted:
    return Wanted(Part((), Name(key)), None)


def shares_of(part: Part) -> Wanted:
    return Wanted(Part(part.factors, None), None)


def evident(projection: Projection, is_whitened: bool) -> dict[Wanted, ByCell]:
    """Those that need no rows. The means of weighted or whitened columns will not do."""
    design = projection.design
    known: dict[Wanted, ByCell] = {shares_of(Part((), None)): {(): 1.0}}
    means = projection.means().tolist()
    for place, node in enumerate(design.dense[:-1], start=1):
        if isinstance(node, Name):
            known[Wanted(Part((), node), node.name)] = {(): 1.0}
            if not (design.weights or is_whitened):
                known[mean_of(node.name)] = {(): means[projection.layout.places[place]]}
    return known


def worth_saving(design: Design) -> dict[str, Wanted]:
    """What adjusted means and slopes ask for, unless an input is set, by its name in a file."""
    wanted = {}
    for place, part in enumerate((Part((), design.offset), *design.parts)):
        for key in keys_of(filter(None, [part.product])):
            if is_quantity(design, key):
                wanted[f"mean {key}"] = mean_of(key)
                wanted[f"slope {place} {key}"] = Wanted(part, key)
                wanted[f"shares {place}"] = shares_of(part)
    return wanted


def is_quantity(design: Design, key: str) -> bool:
    own = Input.of(key)
    return own.parsed or design.types[own.column].kind != "text"


def averaged(
    projection: Projection, source: Source, wanted: Sequence[Wanted], settings: Sequence[Setting]
) -> list[dict[Wanted, ByCell]]:
    """For each setting, as if every row had it. NaN where a derivative is undefined on a row."""
    design = projection.design
    n = projection.tally.n

    def of_batch(batch: Batch) -> Counter[Any]:
        rows, tally = usable_rows(design, batch)
        sums: dict[Any, Any] = {"n": tally.n}
        counts = weights_of(rows, None, design.frequency).counts
        cells = _cells(rows, wanted)
        for index, setting in enumerate(settings):
            own = with_setting(rows, setting)
            derivatives = {one.by: Derivatives(own, one.by) for one in wanted if one.by}
            for place, (part, by) in enumerate(wanted):
                values = np.ones(rows.size)
                if part.product:
                    values = (
                        derivatives[by].of(part.product) if by else own.column(part.product).high
                    )
                by_cell = _sums(
                    values if counts is None else values * counts, cells.get(part.factors)
                )
                sums |= {(index, place, cell): total for cell, total in by_cell.items()}
        return Counter(sums)

    def merge(one: Counter[Any], other: Counter[Any]) -> Counter[Any]:
        one.update(other)
        return one

    sums = Pass(design, source, READING, uses_blas=False).reduced(of_batch, merge)
    if sums.pop("n") != n:
        raise data_changed()
    found: list[dict[Wanted, ByCell]] = [{one: {} for one in wanted} for _ in settings]
    for (index, place, cell), total in sums.items():
        found[index][wanted[place]][cell] = total / n
    return found


def with_setting(rows: Rows, setting: Setting) -> Rows:
    size = rows.batch.size
    constants = {
        key: pl.repeat(value, size, eager=True) if isinstance(value, str) else np.full(size, value)
        for key, value in setting.items()
    }
    batch = rows.batch._replace(columns={**rows.batch.columns, **constants})
    return Rows(batch, rows.chosen, rows.learnt, strict=False)


def _cells(rows: Rows, wanted: Sequence[Wanted]) -> dict[tuple[str, ...], Coded]:
    needed = {one.part.factors for one in wanted if one.part.factors}
    levels = {key: levels_of(key, rows.values(key)) for key in set().union(*needed)}
    return {
        factors: coded_column(0, Part(factors, None), [levels[key] for key in factors], rows, False)
        for factors in needed
    }


def _sums(values: Floats, coded: Coded | None) -> ByCell:
    if coded is None:
        return {(): float(values.sum())}
    totals = np.bincount(coded.codes, values, len(coded.cells)).tolist()
    return {cell: total for (_, cell), total in zip(coded.cells, totals, strict=True)}
