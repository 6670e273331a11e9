"""Solving exact cross-products in fixed point, with so many bits that no digit is at risk."""

import math
from itertools import compress
from operator import mul
from typing import Any

import numpy as np

from esquadro.arrays import BigIntegers, Floats, Mask
from esquadro.formula.layout import Layout
from esquadro.message import Message
from esquadro.moments.exact import ExactMoments
from esquadro.progress import progress
from esquadro.solving.solution import ALIAS_TOLERANCE, MOST_CANCELLATION, Basis, Solution

# The rank rule caps the condition number near 2^93 and the coefficients near 2^47, so rounding
# stays within the last 140 bits. What lies there is an exact zero.
_NOISE = 1 << 140
_GUARD_BITS = 224
_PANEL = 48
_ROUNDING_OF_DATA = 2.0**-52
_DIGITS = 15
_SOLVING = Message("Solving in extended precision")


def solve_exact(moments: ExactMoments, layout: Layout, absorbed: Floats | None = None) -> Solution:
    """`absorbed` is the length that absorption took from each column."""
    present = layout.positions >= 0
    work = _Orthogonalisation(moments, layout, present, absorbed)
    size = int(np.count_nonzero(present))
    if len(work.products) <= _PANEL:
        work.extend()
    else:
        with progress(_SOLVING) as bar:
            while (done := work.extend()) < len(work.products):
                bar.reach((done / len(work.products)) ** 2)
    # Where the constant is not a column, it was tried after the target.
    has_constant = bool(layout.constant) or work.dependent[size]
    target = size - 1
    total = work.centred[target] if has_constant else work.products[target][target]
    high, low = work.relations(size)
    solution = Solution(
        method="exact",
        digits=_DIGITS,
        exponents=np.array(work.exponents[:size]),
        aliased=np.array(work.dependent[:target], bool),
        relations=high,
        residual_norms=np.array(work.lengths[:size]),
        factor=work.factor(size),
        ones_norm=work.ones_norm,
        basis=Basis(np.zeros(size), high, low),
        means=np.array(work.means[:size]),
        centred_norms=np.array(work.centred_norms[:size]),
        has_constant=has_constant,
        model_norm=work.root(total - work.pivots[target]),
        total_norm=work.root(total),
        is_perfect=work.lengths[target] <= _ROUNDING_OF_DATA * work.reach(target),
    )
    return solution.widened(present)


class _Orthogonalisation:
    """Gram–Schmidt on the cross-products, a panel of columns at a time.

    Numbers are integers in units of 2^-bits, with every column scaled to a length near one.
    """

    def __init__(
        self, moments: ExactMoments, layout: Layout, present: Mask, absorbed: Floats | None
    ) -> None:
        """`present` is false for the cells that had no rows."""
        places = layout.positions[present].tolist()
        self._target = len(places) - 1
        self._scale(moments, places if layout.constant else [*places, 0])
        # Integers and times are stored exactly, so their offset says nothing about rounding.
        centring = [layout.design.intercept and own for own in compress(layout.unrounded, present)]
        self._norms = [
            centred_norm if unrounded else self.root(self.products[j][j])
            for j, (centred_norm, unrounded) in enumerate(
                zip(self.centred_norms, [*centring, False], strict=False)
            )
        ]
        if absorbed is not None:
            with np.errstate(over="ignore"):
                taken = np.ldexp(absorbed[present], -np.array(self.exponents[:-1], np.intc)).clip(
                    max=1e200
                )
            self._norms[:-1] = np.hypot(self._norms[:-1], taken).tolist()
        self.columns: list[list[int]] = []
        """Column j of the relations, down to its diagonal."""
        self._floats: list[list[float]] = []
        self._coordinates: list[list[float]] = []
        """Row i of the factor, as far as the columns done."""
        self.pivots: list[int] = []
        self.lengths: list[float] = []
        self.dependent: list[bool] = []

    def extend(self) -> int:
        """Orthogonalise the next panel, and return the number of columns done."""
        start = len(self.columns)
        bits = self._bits
        stop = min(start + _PANEL, len(self.products))
        panel, above = self._projected(start, stop)
        # Each row is the panel's products from its diagonal on, then its column of the relations.
        rows = [panel[i][i:] + above[i] + [0] * i + [self._one] for i in range(stop - start)]
        for k, row in enumerate(rows):
            self._coordinates.append([0.0] * (start + k))
            if not self._record(row[0], row[len(rows) - k :]):
                continue
            self._add_coordinates(start + k, row[: len(rows) - k])
            for gap in range(1, len(rows) - k):
                if ratio := (row[gap] << bits) // row[0]:
                    later = rows[k + gap]
                    later[: len(row) - gap] = [
                        a - (ratio * b >> bits) for a, b in zip(later, row[gap:], strict=False)
                    ]
        return stop

    def relations(self, size: int) -> tuple[Floats, Floats | None]:
        """The relations as floats, and what those round away where it could matter to a row."""
        high = np.array([floats + [0.0] * (size - len(floats)) for floats in self._floats[:size]]).T
        low = None
        for j, floats in enumerate(self._floats[:size]):
            if sum(map(abs, floats)) > MOST_CANCELLATION * self.lengths[j]:
                low = np.zeros((size, size)) if low is None else low
                pairs = zip(self.columns[j], map(float.as_integer_ratio, floats), strict=True)
                low[: j + 1, j] = [
                    (exact - (top << self._bits) // bottom) / self._one
                    for exact, (top, bottom) in pairs
                ]
        return np.ascontiguousarray(high), low

    def factor(self, size: int) -> Floats:
        rows = [row + [0.0] * (size - len(row)) for row in self._coordinates[:size]]
        rows[-1][size - 1] = self.lengths[size - 1]
        return np.array([row[:size] for row in rows])

    def reach(self, j: int) -> float:
        """‖xⱼ‖ + Σ|βᵢ|‖xᵢ‖."""
        return float(sum(map(mul, map(abs, self._floats[j]), self._norms)))

    def root(self, value: int) -> float:
        """The square root, which may be in float64's range when the value is not."""
        if value < _NOISE:
            return 0.0
        halves = (value.bit_length() - 128) // 2
        return math.ldexp(math.sqrt(value >> 2 * halves), halves - self._bits // 2)

    def _scale(self, moments: ExactMoments, places: list[int]) -> None:
        raw = moments.products.tolist()
        exponents = moments.exponents.tolist()
        halves = [(raw[p][p].bit_length() + 1) // 2 for p in places]
        self._bits = bits = 2 * max(halves) + _GUARD_BITS
        self._one = 1 << bits
        columns = list(zip(places, halves, strict=True))
        self.exponents = [exponents[p] + half for p, half in columns]
        self.products = [[raw[p][q] << (bits - g - h) for q, h in columns] for p, g in columns]
        ones = raw[0]
        count = raw[0][0]
        self.centred = [
            ((raw[p][p] * count - ones[p] ** 2) << (bits - 2 * half)) // count
            for p, half in columns
        ]
        # The roots of weights are rounded to 106 bits, which must not make a constant vary.
        self.centred = [squares * (squares > self._one >> 196) for squares in self.centred]
        half = (count.bit_length() + 1) // 2
        self.ones_norm = math.ldexp(math.sqrt(count / (1 << 2 * half)), half + exponents[0])
        self.centred_norms = [self.root(squares) for squares in self.centred]
        self.means = [
            math.ldexp((ones[p] << half) / (count << own), -half - exponents[0])
            for p, own in columns
        ]

    def _record(self, pivot: int, column: list[int]) -> bool:
        """Keep a finished column, and say whether later ones are to be projected off it."""
        j = len(self.columns)
        one = self._one
        column = [0 if -_NOISE < entry < _NOISE else entry for entry in column]
        self.columns.append(column)
        self._floats.append([entry / one for entry in column])
        self.pivots.append(pivot)
        self.lengths.append(self.root(pivot))
        self.dependent.append(self.lengths[j] <= ALIAS_TOLERANCE * self.reach(j))
        return j < self._target and not self.dependent[j]

    def _add_coordinates(self, i: int, products: list[int]) -> None:
        one = self._one
        length = self.lengths[i]
        self._coordinates[i] += [product / one / length for product in products]

    def _projected(self, start: int, stop: int) -> tuple[list[list[int]], list[list[int]]]:
        """A panel's products and relations once the earlier panels are projected off it."""
        panel = [row[start:stop] for row in self.products[start:stop]]
        kept = [j for j in range(min(start, self._target)) if not self.dependent[j]]
        if not kept:
            return panel, [[0] * start] * len(panel)
        from flint import fmpz_mat

        basis = fmpz_mat([self.columns[j] + [0] * (start - j - 1) for j in kept])
        along = self._rescaled(basis * fmpz_mat([row[start:stop] for row in self.products[:start]]))
        for j, products in zip(kept, along.tolist(), strict=True):
            self._add_coordinates(j, products)
        pivots = np.array([self.pivots[j] for j in kept], object)
        ratios = fmpz_mat(((along << self._bits) // pivots[:, None]).T.tolist())
        remaining = np.array(panel, object) - self._rescaled(ratios * fmpz_mat(along.tolist()))
        return remaining.tolist(), (-self._rescaled(ratios * basis)).tolist()

    def _rescaled(self, product: Any) -> BigIntegers:
        rows = product.tolist()
        return np.array([[int(entry) >> self._bits for entry in row] for row in rows], object)
