"""Predictions from an equation alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from esquadro.formula.blocks import coded_columns
from esquadro.formula.design import Part
from esquadro.formula.evaluate import Rows
from esquadro.formula.layout import Layout
from esquadro.models.predictions import Predictions
from esquadro.regularised.solved import SolvedEquation
from esquadro.sources import Source

_COLUMNS = ("row", "predicted", "median")


class PlainPredictions(Predictions):
    """New rows need only the terms whose estimates are not all 0."""

    def __init__(
        self,
        layout: Layout,
        solved: SolvedEquation,
        data: Any,
        keep: Sequence[str],
        options: Mapping[str, Any],
        with_observed: bool = False,
    ) -> None:
        whole = layout.design
        self._effects = solved.effects
        self._with_observed = with_observed
        used = [
            (layout.columns[j], float(solved.estimates[j]))
            for j in np.flatnonzero(solved.estimates)
        ]
        self._intercept = sum(estimate for column, estimate in used if column.term is None)
        self._dense = [
            (whole.dense[column.source - 1], estimate)
            for column, estimate in used
            if isinstance(column.source, int) and column.source
        ]
        # Two terms may make the same column, and then share its effect.
        self._coded = defaultdict[tuple[Part, tuple[str, ...]], float](float)
        for column, estimate in used:
            if not isinstance(column.source, int):
                self._coded[whole.coded[column.source[0]], column.source[1]] += estimate
        terms = sorted({column.term for column, _ in used if column.term is not None})
        masking = whole.model_keys if isinstance(data, Source) else ()
        design = replace(whole, terms=tuple(whole.terms[term] for term in terms), masking=masking)
        levels = {key: layout.levels[key] for key in design.factor_keys}
        super().__init__(design, levels, solved.effects, _COLUMNS, data, keep, options)

    def _frame(self, rows: Rows) -> pl.DataFrame:
        design = self._design
        values = np.full(rows.size, self._intercept, np.float64)
        for node, estimate in (*self._dense, *([(design.offset, 1.0)] if design.offset else ())):
            values += estimate * rows.column(node, precise=False).high
        for codes, cells, numbers in coded_columns(design, rows, precise=False):
            of_cells = np.array(
                [self._coded.get((design.coded[part], cell), 0.0) for part, cell in cells]
            )
            values += of_cells[codes] * (numbers.high if numbers else 1.0)
        if self._effects:
            values += self._effects.explained(self._effects.levels(design, rows))[0]
        columns = {"predicted": values}
        if self.inversion:
            columns["median"] = self.inversion.original(values)
        if self._with_observed:
            columns["observed"] = rows.column(design.response.nodes[0]).high
        return pl.DataFrame(columns, nan_to_null=True)
