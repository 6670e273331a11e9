"""A curve in one input, as a constant and some functions of it, and the tests of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.effects.estimands import Estimands, stacked
from esquadro.effects.grid import Nodes, ReferenceGrid, multiplied
from esquadro.errors import EsquadroError
from esquadro.formula.calculus import Derivatives, depends_on, polynomial_of
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.syntax import Call, Chain, Constant, Name, Node, Power, label, walk
from esquadro.inference.evidence import Evidence
from esquadro.message import Message, quoted
from esquadro.rows.averages import with_setting

_DEGREES = {1: Message("Linear"), 2: Message("Quadratic"), 3: Message("Cubic")}


@dataclass(frozen=True, eq=False)
class CurveBasis:
    """Functions of one input, in the order in which they are tested."""

    grid: ReferenceGrid
    key: str
    functions: Sequence[Node]

    def values(self, x: Floats) -> Floats:
        """A row for each x: 1, and then each function."""
        rows = self._rows(x)
        return np.array([np.ones(len(x)), *(rows.column(f).high for f in self.functions)]).T

    def slopes(self, x: Floats) -> Floats:
        derivatives = Derivatives(self._rows(x), self.key)
        return np.array([np.zeros(len(x)), *map(derivatives.of, self.functions)]).T

    def powers(self, origin: float) -> Floats | None:
        """If all are polynomials: a row for each power of x − origin, as `values` has columns."""
        row = self._rows(np.array([origin]))
        each = [np.ones(1), *(polynomial_of(f, row, self.key) for f in self.functions)]
        found = [own for own in each if own is not None and np.isfinite(own).all()]
        if len(found) < len(each):
            return None
        size = max(map(len, found))
        return np.array([np.pad(own, (0, size - len(own))) for own in found]).T

    @cached_property
    def degrees(self) -> list[int | None]:
        """None for a function that is no polynomial."""
        row = self._rows(np.ones(1))
        each = (polynomial_of(function, row, self.key) for function in self.functions)
        return [None if own is None else len(own) - 1 for own in each]

    @property
    def is_polynomial(self) -> bool:
        """With every power up to its last."""
        return self.degrees == list(range(1, len(self.functions) + 1))

    @property
    def has_spline(self) -> bool:
        nodes = (node for function in self.functions for node in walk(function))
        return any(isinstance(node, Call) and node.function == "spline_column" for node in nodes)

    def _rows(self, x: Floats) -> Rows:
        others = [key for key in keys_of(self.functions) if key != self.key]
        (setting,) = self.grid.settings(others)
        return with_setting(self.grid.rows({self.key: x}, len(x)), setting)


class CurveShape(NamedTuple):
    basis: CurveBasis
    coefficients: Estimands
    """The constant first."""

    def values(self, x: Floats) -> Estimands:
        return self.coefficients.combined(self.basis.values(x))

    def slopes(self, x: Floats) -> Estimands:
        return self.coefficients.combined(self.basis.slopes(x))

    def of_powers(self) -> Floats | None:
        """A polynomial's coefficients, from the constant up."""
        powers = self.basis.powers(0.0)
        return None if powers is None else self.coefficients.combined(powers).figures.estimate


class Component(NamedTuple):
    """What some functions add to those before them."""

    name: Message | str
    degree: int | None
    ss: float
    test: Evidence


def shapes_of_model(grid: ReferenceGrid, key: str) -> list[CurveShape]:
    """The model's own, for each row of the grid."""
    design = grid.fit.design

    def own_nodes(nodes: Nodes) -> Nodes:
        return tuple(node for node in nodes if depends_on(node, key))

    each = (own_nodes(grid.variables_of(column)[0]) for column in grid.fit.layout.columns)
    products = list(dict.fromkeys(filter(None, each)))
    others = [k for nodes in products for k in keys_of(nodes) if k != key]
    is_offset = design.offset and depends_on(design.offset, key)
    if is_offset or any(len(grid.choices(other)) > 1 for other in others):
        raise EsquadroError(
            "{name} is in an offset, or in one expression with a column that varies here. Write "
            "its products as terms, a:b.",
            name=quoted(Input.of(key).label),
        )
    typed = CurveBasis(grid, key, list(map(_product, products)))
    if None not in typed.degrees:
        products = [products[j] for j in np.argsort(np.array(typed.degrees), kind="stable")]
    basis = CurveBasis(grid, key, list(map(_product, products)))

    def coefficient_of(wanted: Nodes) -> Estimands:
        def evaluate(rows: Rows, nodes: Nodes) -> Floats:
            rest = tuple(node for node in nodes if not depends_on(node, key))
            return multiplied(rows, rest) if own_nodes(nodes) == wanted else np.zeros(rows.size)

        return grid.estimands(evaluate)

    coefficients = list(map(coefficient_of, [(), *products]))
    return [
        CurveShape(basis, stacked([own[[row]] for own in coefficients])) for row in range(grid.size)
    ]


def _product(nodes: Nodes) -> Node:
    first, *rest = nodes
    return (
        Chain(first, tuple(("*", node) for node in rest), ":".join(map(label, nodes)))
        if rest
        else first
    )


def polynomial_basis(grid: ReferenceGrid, key: str, doses: Floats, degree: int) -> CurveBasis:
    """About the middle of the doses, where the powers are least alike."""
    centred = Chain(Name(key), (("-", Constant(float(doses.min() + doses.max()) / 2)),))
    return CurveBasis(grid, key, [Power(centred, Constant(float(d))) for d in range(1, degree + 1)])


def shape_through(means: Estimands, doses: Floats, basis: CurveBasis) -> CurveShape:
    """By least squares, with each mean weighted as the rows behind it are."""
    whitening = means.combinations.whitening()
    orthonormal, triangle = np.linalg.qr(whitening @ basis.values(doses))
    return CurveShape(basis, means.contrasted(np.linalg.solve(triangle, orthonormal.T @ whitening)))


def contrasts_of_means(means: Estimands, doses: Floats, basis: CurveBasis) -> Estimands:
    """One for each function in turn, and then those that are left: the lack of fit."""
    whitening = means.combinations.whitening()
    orthonormal = np.linalg.qr(whitening @ basis.values(doses), "complete").Q
    return means.contrasted(orthonormal.T[1:] @ whitening)


def contrasts_of_shape(shape: CurveShape) -> Estimands:
    """The same with no means, and so with none left."""
    slopes = shape.coefficients[1:]
    whitening = slopes.combinations.whitening()
    return slopes.combined(np.linalg.qr(whitening).Q.T @ whitening)


def components(contrasts: Estimands, basis: CurveBasis) -> list[Component]:
    """The columns of one spline go together."""
    groups: dict[object, list[int]] = {}
    for j, (function, degree) in enumerate(zip(basis.functions, basis.degrees, strict=True)):
        groups.setdefault(degree if basis.is_polynomial else label(function), []).append(j)
    return [
        component(
            _degree_name(name) if isinstance(name, int) else str(name),
            contrasts[places],
            name if isinstance(name, int) else None,
        )
        for name, places in groups.items()
    ]


def component(name: Message | str, contrasts: Estimands, degree: int | None = None) -> Component:
    ss = math.fsum(value * value for value in contrasts.figures.estimate.tolist())
    return Component(name, degree, ss, contrasts.joint_test())


def _degree_name(degree: int) -> Message:
    return _DEGREES.get(degree) or Message("Degree {degree}", degree=degree)
