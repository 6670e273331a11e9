"""The values of bound expressions on the rows of a batch, in double-double."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from esquadro import doubled, limits
from esquadro.arrays import Floats, Integers
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import Input, as_numbers, gaps, keys_of
from esquadro.formula.splines import SPLINES, Knots
from esquadro.formula.syntax import Call, Chain, Constant, Name, Node, Power, Unary, label, walk
from esquadro.formula.transforms import TRANSFORMS, Learnt
from esquadro.message import Message, joined, quoted
from esquadro.sources import Batch, Values, as_series

_COMPARE: dict[Any, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# Under this, a product's low half would be lost to underflow.
_SMALLEST_PRODUCT = 1e-290


class Rows:
    """Chosen rows of a batch. Conditions are 1, 0, or NaN when unknown."""

    def __init__(
        self,
        batch: Batch,
        chosen: Integers | None,
        learnt: Mapping[Node, Learnt],
        strict: bool = True,
    ) -> None:
        self.batch = batch
        self.chosen = chosen
        self.size = batch.size if chosen is None else len(chosen)
        self.learnt = learnt
        self._bases: dict[Node, Floats] = {}
        self._strict = strict
        self._columns: dict[str, Doubled] = {}
        self._derived: dict[Node, Doubled] = {}

    def numbers(self, part: slice = slice(None)) -> Integers:
        """The user's number for each row, from 1."""
        positions = (
            np.arange(*part.indices(self.size)) if self.chosen is None else self.chosen[part]
        )
        if self.batch.numbers is not None:
            return self.batch.numbers[positions]
        return positions + (self.batch.start + 1)

    def values(self, key: str) -> Values:
        values = self.batch.columns[key]
        if self.chosen is None:
            return values
        return (
            values.gather(self.chosen)
            if isinstance(values, pl.Series)
            else values.take(self.chosen)
        )

    def column(self, node: Node, precise: bool = True) -> Doubled:
        """A value for each row. Unless `precise`, a last multiplication may round."""
        if isinstance(node, Name):
            return self._named(node.name)
        with np.errstate(all="ignore"):
            value = self._value(node) if precise else self._checked(node, precise=False)
        if len(value.high) == self.size:
            return value
        return Doubled(*(None if v is None else np.repeat(v, self.size) for v in value))  # type: ignore[arg-type]

    def is_unrounded(self, node: Node, values: Doubled) -> bool:
        """Whether `values.high` is all of it, as it is of a small product of whole inputs."""
        if not all(map(_is_of_a_product, walk(node))):
            return False
        inputs = (self._named(key) for key in keys_of([node]))
        are_whole = all(
            low is None and _are_whole(high[:8]) and _are_whole(high) for high, low in inputs
        )
        return are_whole and bool(np.abs(values.high).max() < 2**53)

    def refuse_infinite(self, key: str) -> None:
        values = self._named(key).high
        if not np.isfinite(values).all():
            position = int(np.isfinite(values).argmin())
            raise EsquadroError(
                "Column {name} holds {value} on row {row}. Correct it, or leave the cell empty.",
                name=quoted(Input.of(key).label),
                value=values[position],
                row=self.numbers()[position],
            )

    def _named(self, key: str) -> Doubled:
        if key not in self._columns:
            self._columns[key] = as_numbers(self.values(key))
        return self._columns[key]

    def _value(self, node: Node) -> Doubled:
        if isinstance(node, Name):
            return self._named(node.name)
        if node not in self._derived:
            self._derived[node] = self._checked(node, precise=True)
        return self._derived[node]

    def _checked(self, node: Node, precise: bool) -> Doubled:
        value = self._compute(node, precise)
        if self._strict and self.size and not np.isfinite(value.high).all():
            raise self._undefined(node, int(np.isfinite(value.high).argmin()))
        return value

    def _compute(self, node: Node, precise: bool) -> Doubled:
        match node:
            case Constant(value):
                return _constant(float(value))
            case Unary("-", operand):
                return doubled.negate(self._value(operand))
            case Unary(_, operand):
                return Doubled(1 - _truth(self._value(operand)))
            case Power():
                return self._power(node, precise)
            case Chain(left, ((symbol, other),)) if symbol in _COMPARE:
                return _operate(self._as_stored(left, other), symbol, self._as_stored(other, left))
            case Chain(first, rest):
                total = self._value(first)
                for count, (symbol, operand) in enumerate(rest, start=1):
                    right = self._value(operand)
                    if symbol == "*":
                        total = self._multiply(node, total, right, precise or count < len(rest))
                    else:
                        total = _operate(total, symbol, right)
                return total
        assert isinstance(node, Call)
        return self._call(node)

    def _as_stored(self, node: Node, other: Node) -> Doubled:
        """A typed 0.1 must equal the 0.1 of a column in single precision."""
        value = self._value(node)
        if not isinstance(other, Name) or keys_of([node]):
            return value
        single = as_series(self.batch.columns[other.name][:0]).dtype == pl.Float32
        return Doubled(value.high.astype(np.float32).astype(np.float64)) if single else value

    def _call(self, call: Call) -> Doubled:
        match call.function, call.arguments:
            case "compare_text", (left, right, Constant(symbol)):
                outcome = _COMPARE[symbol](self._text(left), self._text(right))
                return Doubled(outcome.cast(pl.Float64).to_numpy())
            case "missing", (Name(key),):
                mask = gaps(self.values(key))
                return _constant(0.0) if mask is None else Doubled(mask.astype(np.float64))
            case "lag" | "diff", (spelt_out,):
                return self._value(spelt_out)
            case "spline_column", (Call() as spline, Constant(column)):
                return Doubled(self._basis(spline)[int(column)])
        learnt = self.learnt.get(call)
        assert not isinstance(learnt, Knots)
        return TRANSFORMS[call.function].apply(self._value(call.arguments[0]), learnt)

    def _basis(self, spline: Call) -> Floats:
        if spline not in self._bases:
            knots = self.learnt[spline]
            assert isinstance(knots, Knots)
            values = self.column(spline.arguments[0]).high
            self._bases[spline] = SPLINES[spline.function].basis(values, knots, 0)
        return self._bases[spline]

    def _text(self, node: Node) -> pl.Series | str:
        if isinstance(node, Name):
            return as_series(self.values(node.name)).cast(pl.String)
        return label(node)

    def _power(self, node: Power, precise: bool) -> Doubled:
        base = self._value(node.base)
        exponent = self._value(node.exponent).high
        degree = 0.0 if keys_of([node.exponent]) else float(exponent[0])
        if not (degree.is_integer() and 1 <= abs(degree) <= limits.POWER):
            return Doubled(np.power(base.high, exponent))
        if degree < 0:
            return doubled.divide(_constant(1.0), self._value(_raised(node, -degree)))
        if degree == 1:
            return base
        half = degree // 2
        left = self._value(_raised(node, degree - half))
        right = self._value(_raised(node, half))
        return self._multiply(node, left, right, precise)

    def _multiply(self, node: Node, left: Doubled, right: Doubled, precise: bool) -> Doubled:
        product = doubled.multiply(left, right) if precise else Doubled(left.high * right.high)
        if self._strict and self.size and not abs(product.high[:64]).max() > _SMALLEST_PRODUCT:
            vanished = (abs(product.high) <= _SMALLEST_PRODUCT).all()
            if vanished and (nonzero := (left.high != 0) & (right.high != 0)).any():
                raise self._undefined(node, int(nonzero.argmax()))
        return product

    def _undefined(self, node: Node, position: int) -> EsquadroError:
        cells = [
            Message(
                "{name} is {value}",
                name=quoted(Input.of(key).label),
                value=as_series(self.values(key))[position],
            )
            for key in keys_of([node])
        ]
        return EsquadroError(
            "{expression} is undefined or out of range on row {row}{cells}. Correct the value, "
            "change its units or the transformation, or leave such rows out with {option.where}.",
            expression=label(node),
            row=self.numbers()[position],
            cells=joined(["", joined(cells[:4])], ": ") if cells else "",
        )


def _constant(value: float) -> Doubled:
    return Doubled(np.array([value]))


def _raised(node: Power, degree: float) -> Power:
    return Power(node.base, Constant(degree), node.text)


def _truth(value: Doubled) -> Floats:
    return np.abs(np.sign(value.high))


def _operate(left: Doubled, symbol: str, right: Doubled) -> Doubled:
    match symbol:
        case "+":
            return doubled.add(left, right)
        case "-":
            return doubled.subtract(left, right)
        case "/":
            return doubled.divide(left, right)
        case "&" | "|":
            # One false side settles "and", and one true side "or", even if the other is unknown.
            one = _truth(left)
            other = _truth(right)
            settled = float(symbol == "|")
            return Doubled(np.where((one == settled) | (other == settled), settled, one * other))
    unknown = np.isnan(left.high) | np.isnan(right.high)
    return Doubled(np.where(unknown, np.nan, _COMPARE[symbol](left.high, right.high)))


def _is_of_a_product(node: Node) -> bool:
    match node:
        case Constant(value):
            return isinstance(value, int | float) and value >= 1 and float(value).is_integer()
        case Chain(_, rest):
            return all(symbol == "*" for symbol, _ in rest)
        case Power(_, exponent):
            return isinstance(exponent, Constant) and float(exponent.value) <= limits.POWER
    return isinstance(node, Name)


def _are_whole(values: Floats) -> bool:
    return np.array_equal(np.rint(values), values)
