"""What the absorbed factors explain of each column, and how to take it off the rows."""

from dataclasses import dataclass, replace

import numpy as np

from esquadro import doubled
from esquadro.absorption.dummies import Dummies
from esquadro.arrays import Floats, Integers
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import row_chunks
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.message import quoted
from esquadro.moments.keys import key_frame, spelt_keys


@dataclass(frozen=True, eq=False)
class Absorption:
    dummies: Dummies
    high: Floats
    """The effects in the user's units: a row for each level, and a column for each column."""
    low: Floats

    def plus(self, change: Floats) -> "Absorption":
        high, low = doubled.add(Doubled(self.high, self.low), Doubled(change))
        assert low is not None
        return replace(self, high=high, low=low)

    def of_columns(self, positions: Integers) -> "Absorption":
        """Position -1, a cell with no rows, has no effects."""
        high, low = (part.take(positions, axis=1) for part in (self.high, self.low))
        high[:, positions < 0] = low[:, positions < 0] = 0.0
        return replace(self, high=high, low=low)

    def levels(self, design: Design, rows: Rows) -> Integers:
        """A row for each factor, with the number of each row's level."""
        found = []
        for names, register in zip(design.absorbed, self.dummies.registers, strict=True):
            found.append(register.places(keys := key_frame(rows, names)))
            if found[-1].min(initial=0) < 0:
                position = int(found[-1].argmin())
                raise EsquadroError(
                    "Column {name} has the level {level} on row {row}, which the fit never saw.",
                    name=quoted(":".join(names)),
                    level=quoted(spelt_keys(keys[position])[0]),
                    row=rows.numbers()[position],
                )
        return np.asarray(np.array(found) + self.dummies.starts[:, None], np.int64)

    def explained(self, levels: Integers) -> Floats:
        """Dα, with a row for each column."""
        total: Floats = np.sum([self.high.take(own, axis=0) for own in levels], axis=0).T
        return total

    def removed(self, columns: Doubled, levels: Integers) -> Doubled:
        """The columns less Dα, in double-double."""
        for own in levels:
            high, low = (np.ascontiguousarray(part[own].T) for part in (self.high, self.low))
            columns = doubled.subtract(columns, Doubled(high, low))
        return columns

    def roughly_removed(self, columns: Floats, levels: Integers) -> Floats:
        """The same in float64, where the fast method has shown that little cancels."""
        largest, *others = levels[self.dummies.order]
        # The largest factor carries the columns' offsets, so its effects alone need both parts.
        columns -= self.high.take(largest, axis=0).T
        rest = self.low.take(largest, axis=0)
        for own in others:
            rest += self.high.take(own, axis=0)
        columns -= rest.T
        return columns

    def means(self) -> Floats:
        level_weights = self.dummies.level_weights
        means: Floats = level_weights / level_weights[: self.dummies.first].sum() @ self.high
        return means

    def between(self) -> Floats:
        """The length of each column's Dα about its mean."""
        meetings = self.dummies.meetings
        shares = self.dummies.crossing.weights
        lengths = []
        for high, low in zip(self.high.T, self.low.T, strict=True):
            values = (high[meetings] - high[meetings[:, :1]] + low[meetings]).sum(axis=0)
            values -= values @ shares / shares.sum()
            unit = np.abs(values).max() or 1.0
            lengths.append(unit * (np.square(values / unit) @ shares) ** 0.5)
        return np.array(lengths)


def shifted_effects(dummies: Dummies, effects: Floats, shift: Floats) -> Absorption:
    """From the effects of the columns less a shift, which it overwrites."""
    low = np.zeros_like(effects)
    for part in row_chunks(dummies.first, 8 * len(shift)):
        shifts = np.tile(shift, (part.stop - part.start, 1))
        effects[part], low[part] = doubled.add(Doubled(effects[part]), Doubled(shifts))
    return Absorption(dummies, effects, low)
