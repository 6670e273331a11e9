"""Rows of the design through the orthogonal basis, so as to keep the digits of the solve."""

from collections.abc import Iterator

import numpy as np

from esquadro import doubled
from esquadro.arrays import Floats, Integers, Mask
from esquadro.doubled import Doubled
from esquadro.formula.blocks import Block
from esquadro.moments.kernels import Kernel
from esquadro.regression.estimate import Estimate
from esquadro.regression.solution import MOST_CANCELLATION

_CHUNK_CELLS = 1 << 17
_FEWEST_CHUNK_ROWS = 256
_ESTIMABLE = 1e-9


class Projector:
    """Matrices have a row for each column of the model, then one for the target."""

    def __init__(self, estimate: Estimate) -> None:
        self._layout, self._solution = estimate.layout, estimate.solution
        solution = self._solution
        self._root_mass = solution.root_mass
        centres = solution.means - solution.basis.shift
        self._sizes = np.hypot(solution.spreads, centres * self._root_mass)
        self._chosen = np.flatnonzero(np.append(~solution.aliased, True))
        self._lengths = solution.residual_norms[self._chosen]
        weights = solution.basis.high[:, self._chosen]
        (self._delicate,) = np.nonzero(
            self._sizes @ np.abs(weights) > MOST_CANCELLATION * self._lengths
        )
        self._lengths[-1] = 1.0
        self._weights = np.ascontiguousarray((weights / self._lengths).T)

    def chunks(self, block: Block, kernel: Kernel) -> Iterator[tuple[slice, Doubled]]:
        """The rows in the solution's units and about its shift, a few at a time."""
        shift, rounded = self._solution.basis.shift, any(c.low is not None for c in block.dense)
        if (
            block.size
            and self._layout.is_whole
            and self._solution.method != "exact"
            and not rounded
        ):
            for start, columns in kernel.blocks([column.high for column in block.dense], shift):
                yield slice(start, start + columns.shape[1]), Doubled(columns)
            return
        length = max(_CHUNK_CELLS // len(shift), _FEWEST_CHUNK_ROWS)
        for start in range(0, block.size, length):
            part = slice(start, min(start + length, block.size))
            high, low = self._written_out(block, part)
            if self._solution.exponents.any():
                units = -self._solution.exponents[:, None].astype(np.intc)
                high, low = np.ldexp(high, units), None if low is None else np.ldexp(low, units)
            yield part, Doubled(np.subtract(high, shift[:, None], out=high), low)

    def project(self, columns: Doubled) -> Floats:
        """Each row's coordinates in the orthonormal basis, and then its residual."""
        high, low = columns
        projected = self._weights @ (high if low is None else high + low)
        if len(self._delicate):
            precise = self._precisely(columns, self._chosen[self._delicate]).high
            projected[self._delicate] = precise / self._lengths[self._delicate, None]
        return projected

    def centred(self, columns: Doubled) -> Floats:
        """The columns less their means."""
        centred = columns.high - (self._solution.means - self._solution.basis.shift)[:, None]
        return centred if columns.low is None else centred + columns.low

    def estimable(self, columns: Doubled) -> Mask:
        """Whether each row obeys the aliases, without which its prediction is arbitrary."""
        weights = self._solution.basis.high[:, :-1][:, self._solution.aliased].T
        typical = np.abs(columns.high) + self._sizes[:, None] / self._root_mass
        broken = np.abs(weights @ columns.high) > _ESTIMABLE * (np.abs(weights) @ typical)
        return ~np.asarray(broken.any(axis=0))

    def _precisely(self, columns: Doubled, chosen: Integers) -> Doubled:
        basis, (high, low) = self._solution.basis, columns
        total = Doubled(np.zeros((len(chosen), high.shape[1])))
        for i in np.flatnonzero(basis.high[:, chosen].any(axis=1)):
            rest = None if basis.low is None else basis.low[i, chosen, None]
            column = Doubled(high[i], None if low is None else low[i])
            term = doubled.multiply(Doubled(basis.high[i, chosen, None], rest), column)
            total = doubled.add(total, term)
        return total

    def _written_out(self, block: Block, part: slice) -> Doubled:
        places, size = self._layout.places, part.stop - part.start
        # The extra last row takes what has no column: the reference levels.
        high, low = np.zeros((len(places) + 1, size)), None
        high[places.get(0, -1)] = 1.0
        entries: list[tuple[tuple[int | Integers, slice | Integers], Doubled | None]] = [
            ((places.get(j, -1), slice(None)), values) for j, values in enumerate(block.dense, 1)
        ]
        for codes, cells, values in block.coded:
            own = np.array([places.get(cell, -1) for cell in cells], np.int64)
            entries.append(((own[codes[part]], np.arange(size)), values))
        for where, values in entries:
            high[where] = values.high[part] if values else 1.0
            if values and values.low is not None:
                low = np.zeros_like(high) if low is None else low
                low[where] = values.low[part]
        return Doubled(high[:-1], None if low is None else low[:-1])
