"""The functions of one number that a formula may call. To add one, list it in `TRANSFORMS`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esquadro import doubled
from esquadro.arrays import Floats
from esquadro.doubled import Doubled
from esquadro.formula.splines import SPLINES, Knots
from esquadro.formula.syntax import Call, Node, walk


class Standard(NamedTuple):
    """What a transform learnt of its argument from the fitted rows. It is saved with the model."""

    mean: float
    mean_low: float
    deviation: float


Learnt = Standard | Knots


class Smearing(NamedTuple):
    """Duan's mean of the inverse of a prediction plus each residual, from a few of their means."""

    of_residuals: Callable[[Floats], Floats]
    """A row for each function of the residuals whose mean it needs."""
    mean: Callable[[Floats, Floats], Floats]
    """From the predictions and those means."""


class Transform(NamedTuple):
    apply: Callable[[Doubled, Standard | None], Doubled]
    slope: Callable[[Floats, Standard | None], Floats | float]
    """Its derivative."""
    learns: bool = False
    """Whether it needs a `Standard`, and so a pass of its own."""
    is_linear: bool = False
    needs_variation: bool = False
    log_of_base: float | None = None
    """For a logarithm, by which a coefficient is read as a percentage."""
    inverse: Callable[[Floats], Floats] | None = None
    """Where it has one, which must rise."""
    smearing: Smearing | None = None


def _of_each(
    function: Callable[[Floats], Floats],
    slope: Callable[[Floats], Floats],
    inverse: Callable[[Floats], Floats] | None = None,
    smearing: Smearing | None = None,
) -> Transform:
    return Transform(
        lambda x, _: Doubled(function(x.high)),
        lambda x, _: slope(x),
        inverse=inverse,
        smearing=smearing,
    )


def _logarithm(function: Callable[[Floats], Floats], log_of_base: float) -> Transform:
    def inverse(values: Floats) -> Floats:
        return np.exp(values * log_of_base)

    smearing = Smearing(lambda e: inverse(e)[None], lambda y, means: inverse(y) * means[0])
    own = _of_each(function, lambda x: 1 / (x * log_of_base), inverse, smearing)
    return own._replace(log_of_base=log_of_base)


_OF_LOG1P = Smearing(lambda e: np.exp(e)[None], lambda y, means: np.exp(y) * means[0] - 1)
_OF_ROOT = Smearing(
    lambda e: np.array([e, e * e]), lambda y, means: y * (y + 2 * means[0]) + means[1]
)
_OF_ASINH = Smearing(
    lambda e: np.array([np.cosh(e), np.sinh(e)]),
    lambda y, means: np.sinh(y) * means[0] + np.cosh(y) * means[1],
)


def _centred(values: Doubled, learnt: Standard | None) -> Doubled:
    assert learnt is not None
    return doubled.subtract(values, Doubled(np.array([learnt.mean]), np.array([learnt.mean_low])))


def _scaled(values: Doubled, learnt: Standard | None) -> Doubled:
    assert learnt is not None
    return doubled.divide(_centred(values, learnt), Doubled(np.array([learnt.deviation])))


def _slope_of_scaled(_: Floats, learnt: Standard | None) -> float:
    assert learnt is not None
    return 1 / learnt.deviation


TRANSFORMS = {
    "log": _logarithm(np.log, 1.0),
    "log2": _logarithm(np.log2, math.log(2)),
    "log10": _logarithm(np.log10, math.log(10)),
    "log1p": _of_each(np.log1p, lambda x: 1 / (1 + x), np.expm1, _OF_LOG1P),
    "exp": _of_each(np.exp, np.exp, np.log),
    "sqrt": _of_each(
        np.sqrt, lambda x: 0.5 / np.sqrt(x), lambda y: np.square(np.maximum(y, 0)), _OF_ROOT
    ),
    "abs": _of_each(np.abs, np.sign),
    "sin": _of_each(np.sin, np.cos),
    "cos": _of_each(np.cos, lambda x: -np.sin(x)),
    "asin": _of_each(
        np.arcsin,
        lambda x: (1 - x * x) ** -0.5,
        lambda y: np.sin(np.clip(y, -math.pi / 2, math.pi / 2)),
    ),
    "asinh": _of_each(np.arcsinh, lambda x: 1 / np.hypot(1, x), np.sinh, _OF_ASINH),
    "center": Transform(_centred, lambda *_: 1.0, learns=True, is_linear=True),
    "scale": Transform(
        _scaled, _slope_of_scaled, learns=True, is_linear=True, needs_variation=True
    ),
}


_LEARNING = (*SPLINES, *(name for name, own in TRANSFORMS.items() if own.learns))


def transform_of(node: Node) -> Transform | None:
    return TRANSFORMS.get(node.function) if isinstance(node, Call) else None


def learning_calls(node: Node) -> list[Call]:
    """Those within it that learn from the rows, each after any inside it."""
    calls = (part for part in walk(node) if isinstance(part, Call))
    return [call for call in calls if call.function in _LEARNING]
