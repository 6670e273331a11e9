"""Rows of the design through the orthogonal basis, so as to keep the digits of the solve."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from esquadro import doubled
from esquadro.arrays import Floats, Integers, Mask
from esquadro.doubled import Doubled
from esquadro.formula.blocks import CHUNK_CELLS, Block, row_chunks
from esquadro.moments.kernels import Kernel
from esquadro.solving.projection import Projection
from esquadro.solving.solution import MOST_CANCELLATION

_ESTIMABLE = 1e-9


class Projector:
    """Matrices have a row for each column of the model, then one for the target."""

    def __init__(self, projection: Projection) -> None:
        self.design = projection.design
        self._layout = projection.layout
        self._solution = solution = projection.solution
        self.ones_norm = solution.ones_norm
        self.absorption = projection.absorption and projection.absorption.of_columns(
            projection.layout.positions
        )
        centres = solution.means - solution.basis.shift
        self._sizes = np.hypot(solution.centred_norms, centres * self.ones_norm)
        self._chosen = np.flatnonzero(np.append(~solution.aliased, True))
        self._lengths = solution.residual_norms[self._chosen]
        weights = solution.basis.high[:, self._chosen]
        (self._delicate,) = np.nonzero(
            self._sizes @ np.abs(weights) > MOST_CANCELLATION * self._lengths
        )
        self._lengths[-1] = 1.0
        self._is_rough = solution.method != "exact" and not len(self._delicate)
        self._weights = np.ascontiguousarray((weights / self._lengths).T)

    @property
    def target_origin(self) -> float:
        """What `chunks` takes off the target."""
        return float(self._solution.basis.shift[-1])

    @property
    def shift(self) -> Floats:
        """What `chunks` takes off each column, in working units."""
        return self._solution.basis.shift

    @property
    def is_plain(self) -> bool:
        """Whether rows need only be shifted, and multiplied in float64, with no column aliased."""
        return self._layout.is_whole and self._is_rough and not self._solution.aliased.any()

    def no_rows(self) -> Doubled:
        return Doubled(np.zeros((len(self._solution.basis.shift), 0)))

    def levels(self, block: Block) -> Integers | None:
        """Of the absorbed factors."""
        if self.absorption is None:
            return None
        return self.absorption.levels(self.design, block.rows)

    def chunks(
        self, block: Block, kernel: Kernel, levels: Integers | None
    ) -> Iterator[tuple[slice, Doubled]]:
        """The rows in working units, less its shift and any effects, a few at a time."""
        shift = self._solution.basis.shift
        rounded = any(c.low is not None for c in block.dense)
        if (
            block.size
            and self._layout.is_whole
            and self._solution.method != "exact"
            and not rounded
        ):
            dense = [column.high for column in block.dense]
            for start, columns in kernel.blocks(dense, shift, None, CHUNK_CELLS):
                yield slice(start, start + columns.shape[1]), Doubled(columns)
            return
        for part in row_chunks(block.size, len(shift)):
            high, low = self._layout.written_out(block, part)
            if self.absorption and levels is not None and self._is_rough and low is None:
                high = self.absorption.roughly_removed(high, levels[:, part])
            elif self.absorption and levels is not None:
                high, low = self.absorption.removed(Doubled(high, low), levels[:, part])
            if self._solution.exponents.any():
                units = -self._solution.exponents[:, None].astype(np.intc)
                high = np.ldexp(high, units)
                low = None if low is None else np.ldexp(low, units)
            yield part, Doubled(np.subtract(high, shift[:, None], out=high), low)

    def project(self, columns: Doubled, whole: bool = True) -> Floats:
        """Each row's coordinates in the orthonormal basis, if `whole`, and then its residual."""
        high, low = columns
        if not (whole or len(self._delicate)):
            return self._weights[-1:] @ (high if low is None else high + low)
        projected = self._weights @ (high if low is None else high + low)
        if len(self._delicate):
            precise = self._precisely(columns, self._chosen[self._delicate]).high
            projected[self._delicate] = precise / self._lengths[self._delicate, None]
        return projected

    def of_sums(self, sums: Floats, shift: Floats, positions: Integers) -> Floats:
        """As `project`, for sums of the moments' shifted columns, of which the first is ones."""
        units = -self._solution.exponents[:, None].astype(np.intc)
        present = (positions >= 0)[:, None]
        columns = np.ldexp(sums[positions] * present, units)
        gaps = (
            np.ldexp(shift[positions, None] * present, units) - self._solution.basis.shift[:, None]
        )
        if not gaps.any():
            return self.project(Doubled(columns))
        if not len(self._delicate):
            return self.project(Doubled(columns + gaps * sums[0]))
        moved = doubled.multiply(Doubled(gaps), Doubled(sums[:1]))
        return self.project(doubled.add(Doubled(columns), moved))

    def between(self, levels: Integers) -> Floats:
        """As `project`, for what the absorbed factors explain of the rows beyond their mean."""
        assert self.absorption is not None
        explained = self.absorption.explained(levels) - self._absorbed_means[:, None]
        return self._weights @ np.ldexp(explained, -self._solution.exponents[:, None])

    @cached_property
    def _absorbed_means(self) -> Floats:
        assert self.absorption is not None
        return self.absorption.means()

    def centred(self, columns: Doubled) -> Floats:
        """The columns less their means."""
        centred = columns.high - (self._solution.means - self._solution.basis.shift)[:, None]
        return centred if columns.low is None else centred + columns.low

    def estimable(self, columns: Doubled) -> Mask:
        """Whether each row obeys the aliases, without which its prediction is arbitrary."""
        weights = self._solution.basis.high[:, :-1][:, self._solution.aliased].T
        typical = np.abs(columns.high) + self._sizes[:, None] / self.ones_norm
        if self.absorption:
            effects = np.abs(self.absorption.high).max(axis=0)
            typical += 1e-3 * np.ldexp(effects, -self._solution.exponents)[:, None]
        broken = np.abs(weights @ columns.high) > _ESTIMABLE * (np.abs(weights) @ typical)
        return ~np.asarray(broken.any(axis=0))

    def _precisely(self, columns: Doubled, chosen: Integers) -> Doubled:
        basis = self._solution.basis
        high, low = columns
        total = Doubled(np.zeros((len(chosen), high.shape[1])))
        for i in np.flatnonzero(basis.high[:, chosen].any(axis=1)):
            rest = None if basis.low is None else basis.low[i, chosen, None]
            column = Doubled(high[i], None if low is None else low[i])
            term = doubled.multiply(Doubled(basis.high[i, chosen, None], rest), column)
            total = doubled.add(total, term)
        return total
