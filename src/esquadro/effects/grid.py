"""A model's columns at chosen values of some inputs, averaged over the others.

The grid of the others is never built. A column is a product, so its average is that of its own few
variables: each factor's levels count alike, and each quantity stands at its mean.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Floats, Integers
from esquadro.document import Number
from esquadro.effects.conditions import Choices, number_of
from esquadro.effects.estimands import Estimands
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Factor, Numeric
from esquadro.formula.blocks import level_name
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.layout import Column, level_label
from esquadro.formula.syntax import Node, label
from esquadro.linear.fit import Fit
from esquadro.message import Message, joined, listed, quoted
from esquadro.rows.averages import Setting, is_quantity, mean_of
from esquadro.rows.extent import ranged_keys
from esquadro.sources import Batch

_MOST_NAMED = 12
_LARGEST = 1e300

Nodes = tuple[Node, ...]
Evaluate = Callable[[Rows, Nodes], Floats]
"""The number in a column, from those of its numeric variables."""


def multiplied(rows: Rows, nodes: Nodes) -> Floats:
    values = np.ones(rows.size)
    for node in nodes:
        values = values * rows.column(node).high
    return values


class ReferenceGrid:
    """It has a row for each combination of the `focal` inputs, the first changing slowest."""

    def __init__(self, fit: Fit, at: Mapping[str, Choices], focal: Sequence[str]) -> None:
        self.fit = fit
        self.at = at
        self.focal = focal
        self._layout = fit.layout
        self._design = fit.design
        if fit.level < 0.5:
            raise EsquadroError(
                "{option.level} is the confidence level, and not that of significance. For tests "
                "at {percent:.4g}%, give {level:.10g}.",
                percent=100 * fit.level,
                level=1 - fit.level,
            )
        for key in focal:
            if key not in at and key not in fit.layout.levels:
                raise EsquadroError(
                    "{name} enters the model as a number. To compare its values as levels, write "
                    'C({bare}); or choose some with {option.at}, as in "{bare}=10 20".',
                    name=quoted(Input.of(key).label),
                    bare=Input.of(key).label,
                )
        self.shape = [len(self.choices(key)) for key in focal]
        self.size = math.prod(self.shape)
        _require_few(self.size)
        places = np.indices(self.shape).reshape(len(focal), self.size)
        self._places: dict[str, Integers] = dict(zip(focal, places, strict=True))

    def choices(self, key: str) -> Choices:
        if key in self.at:
            return self.at[key]
        return self._layout.levels.get(key) or [self.means[key]]

    def names(self, keys: Sequence[str]) -> list[str]:
        """Of each combination of some inputs."""
        each = ([self.name_of(key, value) for value in self.choices(key)] for key in keys)
        return [":".join(names) for names in product(*each)]

    def name_of(self, key: str, value: float | str) -> str:
        if isinstance(value, str):
            return level_label(self._design, Factor(key, key), value)
        return level_name(value)

    @cached_property
    def means(self) -> dict[str, float]:
        """Of the quantities that are not set."""
        design = self._design
        nodes = filter(None, (*(part.product for part in design.parts), design.offset))
        keys = [k for k in keys_of(nodes) if k not in self.at and k not in self._layout.levels]
        known = self.fit.averages([mean_of(key) for key in keys if is_quantity(design, key)])
        for key in keys:
            if mean_of(key) not in known:
                raise EsquadroError(
                    "This model has no mean of {name}. Give it a value, with {option.at}.",
                    name=quoted(Input.of(key).label),
                )
        return {key: known[mean_of(key)][()] for key in keys}

    def estimands(self, evaluate: Evaluate = multiplied) -> Estimands:
        numbers: dict[Nodes, Floats] = {}
        weights = np.empty((len(self._layout.columns), self.size))
        for row, column in zip(weights, self._layout.columns, strict=True):
            nodes, cell = self.variables_of(column)
            if nodes not in numbers:
                numbers[nodes] = self._averaged(nodes, evaluate)
            if shared := cell and cell.keys() & set(keys_of(nodes)) - set(self.focal):
                raise EsquadroError(
                    "The term {term} has {name} twice, so it cannot be averaged. Simplify it.",
                    term=quoted(column.label),
                    name=listed(shared),
                )
            row[:] = numbers[nodes] * self._share(cell)
        if self.at and (np.abs(weights) > _LARGEST).any():
            raise EsquadroError("The values of {option.at} are out of range. Give smaller ones.")
        offset = self._design.offset
        constants = self._averaged((offset,), evaluate) if offset else np.zeros(self.size)
        return Estimands(self.fit, weights.T, constants, self._averaged((), evaluate))

    def variables_of(self, column: Column) -> tuple[Nodes, dict[str, str]]:
        """Its numbers, and its level of each factor."""
        term = () if column.term is None else self._design.terms[column.term]
        pairs = list(zip(term, column.choices, strict=True))
        nodes = tuple(v.nodes[int(chosen)] for v, chosen in pairs if isinstance(v, Numeric))
        return nodes, {v.column: str(chosen) for v, chosen in pairs if isinstance(v, Factor)}

    def rows(self, columns: Mapping[str, Floats | pl.Series], size: int) -> Rows:
        return Rows(Batch(columns, 0, size), None, self._design.learnt, strict=False)

    def as_input(self, key: str) -> Floats | pl.Series:
        """Its choices, as an expression reads them."""
        choices = self.choices(key)
        if not is_quantity(self._design, key):
            return pl.Series(choices)
        return np.array([number_of(self._layout, key, one) for one in choices])

    def _averaged(self, nodes: Nodes, evaluate: Evaluate) -> Floats:
        keys = keys_of(nodes)
        others = [key for key in keys if key not in self._places]
        shape = [len(self.choices(key)) for key in others]
        count = math.prod(shape)
        _require_few(count)
        own = np.indices(shape).reshape(len(others), count)
        places = {key: np.tile(row, self.size) for key, row in zip(others, own, strict=True)}
        places |= {key: self._places[key].repeat(count) for key in keys if key in self._places}
        columns = {key: self.as_input(key)[places[key]] for key in keys}
        with np.errstate(all="ignore"):
            values = evaluate(self.rows(columns, self.size * count), nodes)
        if not np.isfinite(values).all():
            raise EsquadroError(
                "{term} is undefined at these values of {names}. Choose others with {option.at}.",
                term=":".join(map(label, nodes)),
                names=listed(Input.of(key).label for key in keys),
            )
        averages: Floats = values.reshape(self.size, count).mean(axis=1)
        return averages

    def _share(self, cell: Mapping[str, str]) -> Floats | float:
        share: Floats | float = 1.0
        for key, level in cell.items():
            place = self._ranks[key].get(level)
            if place is None:
                return 0.0
            if key in self._places:
                share = share * (self._places[key] == place)
            elif key in self._nestings:
                parents, present, counts = self._nestings[key]
                above = tuple(cell[parent] for parent in parents)
                share = share / counts[above] if (above, level) in present else 0.0
            else:
                share = share / len(self._ranks[key])
        return share

    @cached_property
    def _ranks(self) -> dict[str, dict[object, int]]:
        return {
            key: {level: place for place, level in enumerate(self.choices(key))}
            for key in self._layout.levels
        }

    @cached_property
    def _nestings(self) -> dict[str, tuple[list[str], set[tuple[Any, str]], Counter[Any]]]:
        """For b in a/b: the factors above it, and which of its levels occur within theirs."""
        parts = self._design.coded
        beside = {
            key: set.intersection(*({*part.factors} for part in parts if key in part.factors))
            for key in self._layout.levels
        }
        nestings = {}
        for key, own in beside.items():
            parents = sorted(other for other in own if key not in beside[other])
            cells = (
                dict(zip(parts[index].factors, levels, strict=True))
                for index, levels in (self._layout.cells if parents else ())
                if key in parts[index].factors
            )
            present = {
                (tuple(cell[parent] for parent in parents), cell[key])
                for cell in cells
                if cell[key] in self._ranks[key]
            }
            if present:
                nestings[key] = (parents, present, Counter(above for above, _ in present))
        return nestings

    def settings(self, keys: Sequence[str]) -> list[Setting]:
        """Each combination of these inputs, as an expression reads them."""
        each = (self.as_input(key) for key in keys)
        return [dict(zip(keys, own, strict=True)) for own in product(*map(list, each))]

    def notes(self, but: Sequence[str] = ()) -> Iterator[Message]:
        """What became of the inputs that are not focal."""
        skipped = (*self.focal, *self.at, *but)
        absorption = self.fit.projection.absorption
        averaged = [key for key in self._layout.levels if key not in skipped]
        if absorption and absorption.dummies.average.is_even:
            averaged += self._design.absorbed_labels
        elif absorption:
            yield Message("The absorbed effects are averaged over the rows.")
        if averaged:
            yield Message("Averaged evenly over the levels of {names}.", names=listed(averaged))
        if means := [(key, mean) for key, mean in self.means.items() if key not in but]:
            held = (_setting(key, [mean]) for key, mean in means[:_MOST_NAMED])
            more = ["…"] if means[_MOST_NAMED:] else []
            yield Message("Held at their means: {values}.", values=joined([*held, *more], "; "))
        yield from self.notes_on_settings(but)

    def notes_on_settings(self, but: Sequence[str] = ()) -> Iterator[Message]:
        at = {key: values for key, values in self.at.items() if key not in but}
        if chosen := [_setting(k, values) for k, values in at.items() if k not in self.focal]:
            is_one = all(len(values) == 1 for key, values in at.items() if key not in self.focal)
            text = "Set at {values}." if is_one else "Set at, and averaged over: {values}."
            yield Message(text, values=joined(chosen, "; "))
        quantities = [key for key in at if key not in self._layout.levels]
        if quantities and (extent := self.fit.extent()):
            ends = zip(extent.lows, extent.highs, strict=True)
            for key, (low, high) in zip(ranged_keys(self._design), ends, strict=True):
                if key in quantities and not all(low <= float(x) <= high for x in at[key]):
                    text = "A value of {name} lies outside the data, where the model is untested."
                    yield Message(text, name=quoted(Input.of(key).label))


def _setting(key: str, values: Choices) -> Message:
    shown = (
        quoted(x) if isinstance(x, str) else Number(x, trim=True) for x in values[:_MOST_NAMED]
    )
    return Message("{name} = {values}", name=Input.of(key).label, values=joined(shown, " | "))


def _require_few(count: int) -> None:
    if count > limits.MEANS:
        raise EsquadroError(
            "That makes {count:,} combinations, and the limit is {most:,}. Choose fewer levels or "
            "values, with {option.at}.",
            count=count,
            most=limits.MEANS,
        )
