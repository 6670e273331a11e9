"""The model's named columns, chosen from those accumulated once every level is known."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from esquadro import limits
from esquadro.arrays import Integers
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Factor, Numeric, Variable
from esquadro.formula.blocks import (
    Block,
    Cell,
    level_name,
    levels_seen,
    too_many_levels,
    written_out,
)
from esquadro.formula.design import INTERCEPT, Design, Part, parts_of
from esquadro.formula.syntax import Name
from esquadro.formula.terms import too_wide
from esquadro.formula.width import contrasted
from esquadro.message import listed, quoted


class Column(NamedTuple):
    label: str
    term: int | None
    """The position of its term in the design; None for the intercept."""
    source: int | Cell
    """A position among the ones and the dense columns, or a cell, which may have had no rows."""
    choices: tuple[str | int, ...] = ()
    """For each variable of its term: the level, or the position of the power."""


@dataclass(frozen=True)
class Layout:
    design: Design
    columns: tuple[Column, ...]
    levels: Mapping[str, Sequence[str]]
    cells: Sequence[Cell]
    """The cells accumulated. In the moments they follow the ones and the dense columns."""

    @cached_property
    def labels(self) -> list[str]:
        return [column.label for column in self.columns]

    @cached_property
    def positions(self) -> Integers:
        """Where each column and then the target lie in the moments; -1 for an empty cell."""
        target = len(self.design.dense)
        places = {cell: target + 1 + index for index, cell in enumerate(self.cells)}
        sources = [column.source for column in self.columns]
        return np.array(
            [s if isinstance(s, int) else places.get(s, -1) for s in (*sources, target)]
        )

    @cached_property
    def places(self) -> dict[int | Cell, int]:
        """The position of the first column of each source, and of the target after them."""
        sources = [*(column.source for column in self.columns), len(self.design.dense)]
        places: dict[int | Cell, int] = {}
        for j, source in enumerate(sources):
            places.setdefault(source, j)
        return places

    @cached_property
    def repeats(self) -> dict[int, int]:
        """Each column that repeats an earlier one, as x does after poly(x, 2), with that one."""
        firsts = (self.places[column.source] for column in self.columns)
        return {j: first for j, first in enumerate(firsts) if first != j}

    @cached_property
    def is_whole(self) -> bool:
        """Whether the moments hold just these columns, in this order."""
        is_each_once = len(self.columns) == len(self.design.dense)
        return self.design.intercept and not self.cells and is_each_once

    def written_out(self, block: Block, part: slice) -> Doubled:
        """Some rows of each column and then of the target, each as a row."""
        columns = written_out(block, part, self.places, len(self.columns) + 1)
        for j, first in self.repeats.items():
            columns.high[j] = columns.high[first]
            if columns.low is not None:
                columns.low[j] = columns.low[first]
        return columns

    @cached_property
    def constant(self) -> list[int]:
        """Columns that sum to one by construction."""
        if self.design.intercept:
            return [0]
        term = self.design.constant_term
        index = self.design.terms.index(term) if term else -1
        return [j for j, column in enumerate(self.columns) if column.term == index]

    @cached_property
    def slopes(self) -> Sequence[Column]:
        """All but any intercept."""
        return self.columns[self.design.intercept :]

    @property
    def slope_labels(self) -> list[str]:
        return [column.label for column in self.slopes]

    @cached_property
    def unrounded(self) -> list[bool]:
        """Which columns, and then the target, storage in floats has left untouched."""
        design = self.design
        counted = {name for name, type_ in design.types.items() if type_.kind != "number"}
        dense = [True, *(isinstance(node, Name) and node.name in counted for node in design.dense)]
        return [0 <= place < len(dense) and dense[place] for place in self.positions.tolist()]


def lay_out(design: Design, cells: Sequence[Cell], rows: int) -> Layout:
    """Code the factors as R does with treatment contrasts."""
    levels = _levels(design, cells, rows)
    places: dict[Part, int] = {part: index for index, part in enumerate(design.coded)}
    dense = (part for part in design.parts if not part.factors)
    places |= {part: index for index, part in enumerate(dense, start=1)}
    contrasts = contrasted(design) if design.coded else {}
    columns = [Column(INTERCEPT, None, 0)] if design.intercept else []
    for index, term in enumerate(design.terms):
        choices = [_choices(design, v, levels, v in contrasts.get(term, ())) for v in term]
        if len(columns) + math.prod(map(len, choices)) > design.most_columns + 1:
            raise too_wide(design.most_columns)
        columns.extend(_columns(design, index, choices, [places[part] for part in parts_of(term)]))
    return Layout(design, tuple(columns), levels, cells)


def _levels(design: Design, cells: Sequence[Cell], rows: int) -> dict[str, list[str]]:
    seen = levels_seen(design, cells)
    return {key: _ordered(design, key, names, rows) for key, names in seen.items()}


def _ordered(design: Design, key: str, names: set[str], rows: int) -> list[str]:
    if len(names) > limits.LEVELS:
        raise too_many_levels(key, len(names))
    if len(names) == rows > 2:
        raise EsquadroError(
            "Column {name} is an identifier: as a factor it has {rows:,} levels, one for each "
            "row. Leave it out (y ~ . - {bare}). If it holds numbers stored as text, write "
            "num({bare}). Absorbing it (| {bare}) would leave nothing to fit.",
            name=quoted(key),
            rows=rows,
            bare=key,
        )
    if design.types[key].kind in ("number", "integer"):
        return sorted(names, key=lambda name: int(name) if name.isdigit() else float(name))
    ranks = {name: rank for rank, name in enumerate(design.types[key].levels or ())}
    return sorted(names, key=lambda name: (ranks.get(name, len(ranks)), name))


def _choices(
    design: Design, variable: Variable, levels: Mapping[str, Sequence[str]], is_contrasted: bool
) -> Sequence[str | int]:
    """A factor's levels that get a column, or the positions of a numeric variable's powers."""
    if isinstance(variable, Numeric):
        return range(len(variable.nodes))
    names = levels[variable.column]
    reference = reference_level(design, variable, names)
    # A lone level keeps its column, so that the fit can show it as aliased.
    return [name for name in names if name != reference] if is_contrasted and names[1:] else names


def level_label(design: Design, factor: Factor, level: str) -> str:
    """The level's value label, if it has one."""
    return dict(design.types[factor.column].labels or ()).get(level, level)


def reference_level(design: Design, factor: Factor, names: Sequence[str]) -> str:
    reference = names[0] if factor.reference is None else level_name(factor.reference)
    codes = {label: code for code, label in design.types[factor.column].labels or ()}
    reference = codes.get(reference, reference)
    if reference not in names:
        raise EsquadroError(
            "{level} cannot be the reference: in the rows used, the levels of {name} are {names}.",
            level=quoted(reference),
            name=quoted(factor.column),
            names=listed(names),
        )
    return reference


def _columns(
    design: Design, index: int, choices: Sequence[Sequence[str | int]], places: Sequence[int]
) -> Iterator[Column]:
    for choice in product(*reversed(choices)):
        labels = []
        cell = []
        part = 0
        stride = 1
        for variable, chosen in zip(design.terms[index], reversed(choice), strict=True):
            if isinstance(variable, Factor) and isinstance(chosen, str):
                labels.append(f"{variable.label}[{level_label(design, variable, chosen)}]")
                cell.append(chosen)
            elif isinstance(variable, Numeric) and isinstance(chosen, int):
                several = len(variable.nodes) > 1
                labels.append(f"{variable.label}[{chosen + 1}]" if several else variable.label)
                part = part + stride * chosen
                stride = stride * len(variable.nodes)
        source = (places[part], tuple(cell)) if cell else places[part]
        yield Column(":".join(labels), index, source, choice[::-1])
