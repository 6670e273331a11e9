"""The functions of one number that a formula may call. To add one, list it in `TRANSFORMS`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esquadro import doubled
from esquadro.arrays import Floats
from esquadro.doubled import Doubled
from esquadro.formula.syntax import Call, Node, walk


class Standard(NamedTuple):
    """What a transform learnt of its argument from the fitted rows. It is saved with the model."""

    mean: float
    mean_low: float
    deviation: float


class Transform(NamedTuple):
    apply: Callable[[Doubled, Standard | None], Doubled]
    learns: bool = False
    """Whether it needs a `Standard`, and so a pass of its own."""
    needs_variation: bool = False
    log_of_base: float | None = None
    """For a logarithm, by which a coefficient is read as a percentage."""


def _of_each(function: Callable[[Floats], Floats], log_of_base: float | None = None) -> Transform:
    return Transform(lambda values, _: Doubled(function(values.high)), log_of_base=log_of_base)


def _centred(values: Doubled, learnt: Standard | None) -> Doubled:
    assert learnt is not None
    return doubled.subtract(values, Doubled(np.array([learnt.mean]), np.array([learnt.mean_low])))


def _scaled(values: Doubled, learnt: Standard | None) -> Doubled:
    assert learnt is not None
    return doubled.divide(_centred(values, learnt), Doubled(np.array([learnt.deviation])))


TRANSFORMS = {
    "log": _of_each(np.log, log_of_base=1.0),
    "log2": _of_each(np.log2, log_of_base=math.log(2)),
    "log10": _of_each(np.log10, log_of_base=math.log(10)),
    "log1p": _of_each(np.log1p),
    "exp": _of_each(np.exp),
    "sqrt": _of_each(np.sqrt),
    "abs": _of_each(np.abs),
    "sin": _of_each(np.sin),
    "cos": _of_each(np.cos),
    "asin": _of_each(np.arcsin),
    "asinh": _of_each(np.arcsinh),
    "center": Transform(_centred, learns=True),
    "scale": Transform(_scaled, learns=True, needs_variation=True),
}


def transform_of(node: Node) -> Transform | None:
    return TRANSFORMS.get(node.function) if isinstance(node, Call) else None


def learning_calls(node: Node) -> list[Call]:
    """Those within it that learn from the rows, each after any inside it."""
    calls = (part for part in walk(node) if isinstance(part, Call))
    return [call for call in calls if (own := transform_of(call)) and own.learns]
