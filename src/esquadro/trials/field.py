"""How the plots were laid out, as the rows show it, and the roles that it contradicts."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from esquadro.errors import EsquadroError
from esquadro.formula.blocks import levels_of, usable_rows
from esquadro.formula.design import Design
from esquadro.formula.selection import Tally
from esquadro.message import Message, joined, listed, quoted
from esquadro.moments.passes import READING, Pass, require_rows
from esquadro.sources import Batch, Source
from esquadro.trials.roles import TrialRoles


class Field:
    def __init__(self, roles: TrialRoles, design: Design, source: Source) -> None:
        self._roles = roles
        self._response = design.response.label
        self._blockings = roles.blockings(source)
        self._blocks = roles.block_columns(source)
        self._plots = roles.plot_columns(source)
        self._names = [*self._blocks, *roles.replicate, *roles.factors]

        def of_batch(batch: Batch) -> tuple[Counter[tuple[str, ...]], Tally]:
            rows, tally = usable_rows(design, batch)
            levels = (levels_of(name, rows.values(name)) for name in self._names)
            columns = (np.array(names, object)[codes] for codes, names in levels)
            return Counter(zip(*columns, strict=True)), tally

        self._counts, tally = Pass(design, source, READING, uses_blas=False).reduced(
            of_batch, lambda one, other: (one[0] + other[0], one[1].merge(other[1]))
        )
        require_rows(design, tally)
        self.n = tally.used

    def _by(self, names: Sequence[str]) -> Counter[tuple[str, ...]]:
        """The rows of each combination of these columns."""
        places = [self._names.index(name) for name in names]
        counts = Counter[tuple[str, ...]]()
        for cell, count in self._counts.items():
            counts[tuple(cell[place] for place in places)] += count
        return counts

    def _size(self, names: Sequence[str]) -> int:
        return len(self._by(names))

    def require_sound(self) -> None:
        factors = self._roles.factors
        for name in (*factors, *self._blocks):
            if self._size([name]) < 2:
                raise EsquadroError(
                    "{name} has one level in the rows used, so there is nothing to compare. Leave "
                    "it out.",
                    name=quoted(name),
                )
        cells = self._by(factors)
        if len(cells) == self.n:
            raise EsquadroError(
                "There is no replication: each treatment has one plot, which leaves no error to "
                "test against. If one of {names} numbers the repetitions, it is no treatment. "
                "Otherwise fit a formula with fewer interactions.",
                names=listed(factors),
            )
        self._require_every(cells)
        for names in self._blockings:
            if self._size(names) == self._size([*names, *factors]):
                raise EsquadroError(
                    "Each level of {name} has a single treatment, so it is no block: a block holds "
                    "several. Leave it out; or, if it names main plots, give it as "
                    "{option.replicate}.",
                    name=quoted(":".join(names)),
                )
        if self._roles.main_plot and self._size(self._plots) == self.n:
            raise EsquadroError(
                "Each main plot has one row, so none was split. Leave out {option.main_plot}."
            )
        if self._roles.main_plot and self._size(self._plots) == self._size(self._roles.main_plot):
            raise EsquadroError(
                "There is no replication of the main plots: each level of {names} has one.",
                names=listed(self._roles.main_plot),
            )

    def _require_every(self, cells: Counter[tuple[str, ...]]) -> None:
        factors = self._roles.factors
        levels = [[level for (level,) in self._by([name])] for name in factors]
        if not (count := math.prod(map(len, levels)) - len(cells)):
            return
        empty = next(cell for cell in product(*levels) if cell not in cells)
        named = (f"{name} = {quoted(level)}" for name, level in zip(factors, empty, strict=True))
        raise EsquadroError(
            "The factorial has an empty cell: no plot with {cell} has a value of {response} (empty "
            "cells in all: {count:,}). Leave out a level with {option.where}; or, as for a "
            "factorial with an added control, name each combination in one column and give that "
            "as the treatment.",
            cell=", ".join(named),
            response=quoted(self._response),
            count=count,
        )

    @property
    def is_balanced(self) -> bool:
        """Whether the sums of squares of the terms add up to the total."""
        factors = self._roles.factors
        groups = [factors, *self._blockings]
        pairs = list(combinations(groups, 2)) or [(factors, [])]
        if self._roles.main_plot:
            pairs.append((self._plots, [name for name in factors if name not in self._plots]))
        return not self._roles.covariate and all(self._are_crossed(*pair) for pair in pairs)

    def _are_crossed(self, one: Sequence[str], other: Sequence[str]) -> bool:
        """Evenly."""
        cells = self._by([*one, *other])
        return len(cells) == self._size(one) * self._size(other) and len({*cells.values()}) == 1

    def description(self) -> Message:
        roles = self._roles
        sizes = " × ".join(str(self._size([name])) for name in roles.factors)
        text = "a {sizes} factorial" if roles.factors[1:] else "{sizes} treatments"
        parts = [self._arrangement(), Message(text, sizes=sizes)]
        if roles.main_plot:
            parts.append(
                Message(
                    "split plots, with {names} on the main plots", names=listed(roles.main_plot)
                )
            )
        if roles.covariate:
            parts.append(Message("adjusted for {names}", names=listed(roles.covariate)))
        return Message("{design}; {n:,} observations.", design=joined(parts, "; "), n=self.n)

    def _arrangement(self) -> Message:
        sizes = list(map(self._size, self._blockings))
        if not sizes:
            return Message("Fully randomised")
        treatments = self._size(self._roles.main_plot or self._roles.factors)
        if sizes == [treatments] * 2 and self._size(self._blocks) > treatments * (treatments - 1):
            return Message("Latin square")
        counts = joined(sizes, " × ") if len(self._blocks) == len(sizes) == 2 else sizes[-1]
        return Message("Randomised blocks ({counts})", counts=counts)

    def cautions(self) -> Iterator[Message]:
        if self._blocks and not self._roles.main_plot and min(self._counts.values()) > 1:
            yield Message(
                "Each treatment has several rows in each block, and each was taken for a plot of "
                "its own. If they are samples from one plot, these tests are too liberal: give "
                "every treatment as {option.main_plot} too."
            )
