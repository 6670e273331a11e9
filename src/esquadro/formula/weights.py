"""Analytic weights, which divide a row's variance, and frequencies, which repeat the row."""

from typing import NamedTuple

import numpy as np

from esquadro import doubled
from esquadro.arrays import Floats, Mask
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.formula.evaluate import Rows
from esquadro.formula.selection import Tally
from esquadro.formula.syntax import Node, label
from esquadro.message import Message, quoted

_MOST_FREQUENCY = 2.0**53


class Weights(NamedTuple):
    analytic: Doubled | None = None
    counts: Floats | None = None

    def zeros(self) -> Mask | None:
        masks = [values == 0 for values in self._given() if not values.all()]
        return np.logical_or.reduce(masks) if masks else None

    def counted(self, tally: Tally) -> Tally:
        if self.counts is not None:
            tally = tally._replace(repeats=int(self.counts.sum()) - len(self.counts))
        if self.analytic is not None:
            logs = np.log(self.analytic.high)
            total = logs.sum() if self.counts is None else logs @ self.counts
            tally = tally._replace(log_weights=float(total))
        return tally

    def root(self, precise: bool) -> Doubled | None:
        """What multiplies each row in the cross-products."""
        counts = None if self.counts is None else Doubled(self.counts)
        both = doubled.multiply(self.analytic, counts) if self.analytic and counts else None
        if (weight := both or self.analytic or counts) is None:
            return None
        return doubled.sqrt(weight) if precise else Doubled(np.sqrt(weight.high))

    def _given(self) -> list[Floats]:
        given = (self.analytic.high if self.analytic else None, self.counts)
        return [values for values in given if values is not None]


def weights_of(rows: Rows, analytic: Node | None, frequency: Node | None) -> Weights:
    weights = rows.column(analytic) if analytic else None
    counts = rows.column(frequency).high if frequency else None
    if analytic and weights:
        valid = (weights.high >= 0) & (weights.high < np.inf)
        _require(valid, rows, analytic, Message("A weight must be positive, or 0 to drop the row."))
    if frequency and counts is not None:
        valid = (counts >= 0) & (counts == np.rint(counts)) & (counts < _MOST_FREQUENCY)
        advice = Message(
            "A frequency is a whole number from 0; for other values, use {option.weights}."
        )
        _require(valid, rows, frequency, advice)
    return Weights(weights, counts)


def _require(valid: Mask, rows: Rows, node: Node, advice: Message) -> None:
    if not valid.all():
        position = int(valid.argmin())
        raise EsquadroError(
            "{name} is {value:g} on row {row}. {advice}",
            name=quoted(label(node)),
            value=rows.column(node).high[position],
            row=rows.numbers()[position],
            advice=advice,
        )
