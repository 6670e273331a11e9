"""From a transformed response back to what was transformed."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.syntax import Call, Chain, Constant, Name, Node, Power, Unary, label
from esquadro.formula.transforms import Smearing, transform_of
from esquadro.sources import Batch


class _Step(NamedTuple):
    """It undoes one operation."""

    inner: Node
    undo: Callable[[Floats], Floats]
    rises: bool = True
    is_linear: bool = False
    smearing: Smearing | None = None


class Inversion(NamedTuple):
    steps: Sequence[_Step]
    """The outermost first."""

    @property
    def label(self) -> str:
        """Of what it leads back to."""
        inner = self.steps[-1].inner
        return Input.of(inner.name).label if isinstance(inner, Name) else label(inner)

    @property
    def smearing(self) -> Smearing | None:
        first, *rest = self.steps
        return first.smearing if all(step.is_linear for step in rest) else None

    def original(self, values: Floats) -> Floats:
        """NaN where no value transforms to it."""
        return _undone(values, self.steps)

    def bounds(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        if sum(not step.rises for step in self.steps) % 2:
            lower, upper = upper, lower
        return self.original(lower), self.original(upper)

    def smeared_mean(self, predicted: Floats, residual_means: Floats) -> Floats:
        assert self.smearing is not None
        with np.errstate(all="ignore"):
            return _undone(self.smearing.mean(predicted, residual_means), self.steps[1:])


def inversion_of(response: Node) -> Inversion | None:
    """As far in as it can be undone: log(a / b) leads back to a / b."""
    steps: list[_Step] = []
    while step := _step(steps[-1].inner if steps else response):
        steps.append(step)
    return None if all(step.is_linear for step in steps) else Inversion(steps)


def _undone(values: Floats, steps: Sequence[_Step]) -> Floats:
    with np.errstate(all="ignore"):
        values = reduce(lambda own, step: step.undo(own), steps, values)
    return np.where(np.isfinite(values), values, np.nan)


def _step(node: Node) -> _Step | None:
    match node:
        case Call(_, (inner,)) if (own := transform_of(node)) and own.inverse:
            return _Step(inner, own.inverse, smearing=own.smearing)
        case Unary("-", inner):
            return _Step(inner, np.negative, rises=False, is_linear=True)
        case Power(inner, exponent) if not keys_of([exponent]) and (power := _number(exponent)):
            return _root(inner, power, 1.0)
        case Chain(first, rest) if rest[0][0] in "+-*/":
            return _arithmetic([("", first), *rest])
    return None


def _root(inner: Node, power: float, factor: float) -> _Step:
    """Of factor · inner^power, for a positive inner."""
    return _Step(
        inner,
        lambda values: np.where(values / factor > 0, values / factor, np.nan) ** (1 / power),
        rises=power * factor > 0,
    )


def _arithmetic(operands: list[tuple[str, Node]]) -> _Step | None:
    varying = [(symbol, operand) for symbol, operand in operands if keys_of([operand])]
    if len(varying) != 1:
        return None
    ((symbol, inner),) = varying

    def at(value: float) -> float:
        (_, first), *rest = ((s, Constant(value) if o is inner else o) for s, o in operands)
        return _number(Chain(first, tuple(rest)))

    if symbol == "/":
        return _root(inner, -1.0, at(1.0)) if at(1.0) else None
    constant = at(0.0)
    slope = at(1.0) - constant
    return _Step(inner, lambda y: (y - constant) / slope, slope > 0, True) if slope else None


def _number(node: Node) -> float:
    return float(Rows(Batch({}, 0, 1), None, {}, strict=False).column(node).high[0])
