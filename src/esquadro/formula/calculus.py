"""An expression as a function of one input: its derivative, and its form as a polynomial."""

import numpy as np
from numpy.polynomial import polynomial

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import keys_of
from esquadro.formula.selection import is_condition
from esquadro.formula.splines import SPLINES, Knots
from esquadro.formula.syntax import Call, Chain, Constant, Name, Node, Power, Unary
from esquadro.formula.transforms import TRANSFORMS


def depends_on(node: Node, key: str) -> bool:
    return key in keys_of([node])


class Derivatives:
    """On some rows, by one input. A condition is flat wherever it does not jump."""

    def __init__(self, rows: Rows, key: str) -> None:
        self._rows = rows
        self._key = key
        self._splines: dict[Node, Floats] = {}

    def of(self, node: Node) -> Floats:
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._slope(node), self._rows.size)

    def _value(self, node: Node) -> Floats:
        return self._rows.column(node, precise=False).high

    def _slope(self, node: Node) -> Floats | float:
        if not depends_on(node, self._key) or is_condition(node):
            return 0.0
        match node:
            case Unary(_, operand):
                return -self._slope(operand)
            case Power():
                return self._of_power(node)
            case Chain():
                return self._of_chain(node)
            case Call("lag" | "diff", (spelt_out,)):
                return self._slope(spelt_out)
            case Call("spline_column", (Call() as spline, Constant(column))):
                slopes: Floats = self._of_spline(spline)[int(column)]
                return slopes
            case Call(function, (argument,)):
                learnt = self._rows.learnt.get(node)
                assert not isinstance(learnt, Knots)
                outer = TRANSFORMS[function].slope(self._value(argument), learnt)
                return outer * self._slope(argument)
        return 1.0

    def _of_power(self, node: Power) -> Floats:
        base = self._value(node.base)
        if not keys_of([node.exponent]):
            # NumPy is far quicker with one exponent for all.
            power = float(self._value(node.exponent)[0]) if self._rows.size else 1.0
            return power * base ** (power - 1) * self._slope(node.base)
        exponent = self._value(node.exponent)
        slope: Floats = exponent * base ** (exponent - 1) * self._slope(node.base)
        if depends_on(node.exponent, self._key):
            slope = slope + self._value(node) * np.log(base) * self._slope(node.exponent)
        return slope

    def _of_chain(self, node: Chain) -> Floats | float:
        slope = self._slope(node.first)
        if node.rest[0][0] in "+-":
            for symbol, operand in node.rest:
                slope = slope + self._slope(operand) * (1 if symbol == "+" else -1)
            return slope
        value = self._value(node.first)
        for symbol, operand in node.rest:
            other = self._value(operand)
            if symbol == "*":
                slope = slope * other + value * self._slope(operand)
                value = value * other
            else:
                value = value / other
                slope = (slope - value * self._slope(operand)) / other
        return slope

    def _of_spline(self, spline: Call) -> Floats:
        if spline not in self._splines:
            knots = self._rows.learnt[spline]
            assert isinstance(knots, Knots)
            argument = spline.arguments[0]
            outer = SPLINES[spline.function].basis(self._value(argument), knots, 1)
            self._splines[spline] = outer * self._slope(argument)
        return self._splines[spline]


def polynomial_of(node: Node, row: Rows, key: str) -> Floats | None:
    """Its coefficients, from the constant up, in the input less its value on the one row."""
    value = row.column(node).high[:1]
    if not depends_on(node, key):
        return value
    match node:
        case Name():
            return np.append(value, 1.0)
        case Unary("-", operand):
            inner = polynomial_of(operand, row, key)
            return None if inner is None else -inner
        case Power(base, Constant(float(power))) if power in range(1, limits.POWER + 1):
            inner = polynomial_of(base, row, key)
            if inner is None or (len(inner) - 1) * power > limits.POWER:
                return None
            return np.asarray(polynomial.polypow(inner, int(power), limits.POWER), np.float64)
        case Chain() if not is_condition(node):
            return _of_arithmetic(node, row, key)
        case Call(function, (argument,)) if (
            function in TRANSFORMS and TRANSFORMS[function].is_linear
        ):
            if (inner := polynomial_of(argument, row, key)) is None:
                return None
            learnt = row.learnt.get(node)
            assert not isinstance(learnt, Knots)
            return np.append(value, inner[1:] * TRANSFORMS[function].slope(inner[:1], learnt))
    return None


def _of_arithmetic(node: Chain, row: Rows, key: str) -> Floats | None:
    operations = {"+": polynomial.polyadd, "-": polynomial.polysub, "*": polynomial.polymul}
    total = polynomial_of(node.first, row, key)
    for symbol, operand in node.rest:
        other = polynomial_of(operand, row, key)
        if total is None or other is None or (symbol == "/" and len(other) > 1):
            return None
        total = (
            total / other
            if symbol == "/"
            else np.asarray(operations[symbol](total, other), np.float64)
        )
    return total
