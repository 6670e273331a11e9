"""A column of totals, as proof that the dashes beside it are zeros."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from esquadro.sources.options import Settings
from esquadro.sources.summaries.figures import FigureReader
from esquadro.sources.summaries.labels import Claim, name_of

_FLOAT_NOISE = 1e-11


def totals_count_dashes(figures: Mapping[str, pl.Series], settings: Settings) -> bool:
    """Whether some neighbouring columns, with a dash among them, add up to a Total in each row."""
    totals = [j for j, name in enumerate(figures) if name_of(name) == ("sum", Claim.PLAIN, "")]
    if not totals:
        return False
    cells = dict(enumerate(figures.values()))
    for decimal in settings.decimal or ".,":
        reader = FigureReader(cells, settings._replace(decimal=decimal))
        values, dashes = reader.of_cells(cells)
        values = np.where(dashes, 0.0, values)
        for total in totals:
            for side in (np.arange(total)[::-1], np.arange(total + 1, len(cells))):
                sums = np.nancumsum(values[:, side], axis=1)
                units = np.where(reader.part_units < 1, reader.part_units, 0.0)
                slack = (units[side].cumsum() + units[total]) / 2 + _FLOAT_NOISE * np.abs(sums)
                adds_up = (np.abs(sums - values[:, [total]]) <= slack).all(axis=0)
                has_dash = dashes[:, side].any(axis=0).cumsum() > 0
                if (adds_up & has_dash)[1:].any():
                    return True
    return False
