"""Tying a syntax tree to the data's columns, and refusing what makes no sense for them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.calendar import typed_moment
from esquadro.formula.inputs import Input, keys_of
from esquadro.formula.lags import lag_call
from esquadro.formula.splines import SPLINES
from esquadro.formula.syntax import (
    COMPARISONS,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    Power,
    Unary,
    label,
    parse_expression,
    whole_argument,
)
from esquadro.formula.timeline import Timing
from esquadro.formula.transforms import TRANSFORMS, learning_calls
from esquadro.message import listed, quoted
from esquadro.sources import ColumnType, NameFinder

_ARITHMETIC_CALLS = (*TRANSFORMS, "I", "num", "missing", "lag", "diff")
_TERM_CALLS = ("C", "poly", "offset", *SPLINES)


@dataclass(frozen=True)
class Numeric:
    """A variable of one numeric column, or of several for `poly`."""

    nodes: tuple[Node, ...]
    label: str = field(compare=False)
    is_offset: bool = False


@dataclass(frozen=True)
class Factor:
    column: str
    label: str = field(compare=False)
    reference: str | float | None = None


Variable = Numeric | Factor


class Binder:
    """In a bound tree every name is the key of an `Input`, and every operation is valid."""

    def __init__(self, finder: NameFinder, type_of: Callable[[str], ColumnType]) -> None:
        self._finder = finder
        self._type_of = type_of
        self.types: dict[str, ColumnType] = {}
        """Every column mentioned so far."""
        self.timing: Timing | None = None

    def variable(self, node: Node) -> Variable:
        """A name or a call that stands in a term."""
        match node:
            case Name(typed):
                name = self.find(typed)
                if self.types[name].kind == "text":
                    return Factor(name, typed)
                return Numeric((Name(name),), typed)
            case Call("C"):
                return self._factor(node)
            case Call("poly"):
                return self._polynomial(node)
            case Call(function) if function in SPLINES:
                return self._spline(node)
            case Call("offset"):
                return Numeric((self.arithmetic(_only_argument(node)),), node.text, is_offset=True)
        return Numeric((self.arithmetic(node),), label(node))

    def arithmetic(self, node: Node) -> Node:
        match node:
            case Name(typed):
                return self._number_column(typed)
            case Constant(float()):
                return node
            case Call():
                return self._call(node)
            case Unary("+", operand):
                return self.arithmetic(operand)
            case Unary(operator, operand):
                return Unary(operator, self.arithmetic(operand))
            case Power(base, exponent, text):
                return Power(self.arithmetic(base), self.arithmetic(exponent), text)
            case Chain(_, ((operator, _), *_)) if operator in (*COMPARISONS, "in"):
                return self._comparison(node)
            case Chain(first, rest, text) if rest[0][0] in "&|" and not all(
                keys_of([side]) for side in (first, *(operand for _, operand in rest))
            ):
                raise EsquadroError(
                    "In {text}, each side needs its own comparison. Or write x in (1, 2).",
                    text=quoted(text),
                )
            case Chain(first, rest, text) if rest[0][0] != ":":
                bound = tuple((operator, self.arithmetic(operand)) for operator, operand in rest)
                return Chain(self.arithmetic(first), bound, text)
            case Constant(text):
                raise EsquadroError(
                    "{text} is text, where a number is needed. For a column, write `{name}`.",
                    text=quoted(text),
                    name=text,
                )
        raise EsquadroError(
            "{text} has no meaning in arithmetic. Name the columns, and multiply with *.",
            text=quoted(label(node)),
        )

    def is_column(self, text: str) -> bool:
        return bool(self._finder.matches(text))

    def quantity(self, text: str) -> Node:
        """A column by its very name, or else arithmetic."""
        try:
            node = Name(text) if self.is_column(text) else parse_expression(text)
        except EsquadroError:
            node = Name(text)
        if calls := learning_calls(node):
            raise EsquadroError("Weights cannot use {call}.", call=quoted(calls[0].text))
        return self.arithmetic(node)

    def find(self, typed: str) -> str:
        name = self._finder.find(typed)
        if name not in self.types:
            self.types[name] = self._type_of(name)
        if self.types[name].kind == "other":
            raise EsquadroError(
                "Column {name} holds neither numbers, text nor dates. Convert it or leave it out.",
                name=quoted(name),
            )
        return name

    def _kind(self, node: Node) -> str | None:
        return self.types[self.find(node.name)].kind if isinstance(node, Name) else None

    def _number_column(self, typed: str) -> Name:
        name = self.find(typed)
        if self.types[name].kind == "text":
            raise EsquadroError(
                "Column {name} holds text, where a number is needed. "
                "If it holds numbers stored as text, write num({typed}).",
                name=quoted(name),
                typed=typed,
            )
        return Name(name)

    def _call(self, call: Call) -> Node:
        if call.function in _TERM_CALLS:
            raise EsquadroError(
                "{call} can only stand as a term, to the right of ~.", call=quoted(call.text)
            )
        if call.function == "Error":
            raise EsquadroError("For R's Error(block/plot), write a random term: (1|block/plot).")
        if call.function not in _ARITHMETIC_CALLS:
            raise EsquadroError(
                "There is no function {name}. The functions are {known}. "
                "If {call} is a column's name, put it between backticks.",
                name=quoted(call.function),
                known=", ".join((*_ARITHMETIC_CALLS, *_TERM_CALLS)),
                call=quoted(call.text),
            )
        if call.function in ("lag", "diff"):
            return lag_call(call, self.arithmetic(call.arguments[0]), self.timing)
        argument = _only_argument(call)
        if call.function == "missing":
            return Call("missing", (Name(self._named_column(call)),), text=call.text)
        if call.function == "num" and self._kind(argument) == "text":
            return Name(Input(self._named_column(call), parsed=True).key)
        if call.function in ("I", "num"):
            return self.arithmetic(argument)
        return Call(call.function, (self.arithmetic(argument),), text=call.text)

    def _named_column(self, call: Call) -> str:
        if not isinstance(call.arguments[0], Name):
            raise EsquadroError("{call} needs the name of a column.", call=quoted(call.text))
        return self.find(call.arguments[0].name)

    def _factor(self, call: Call) -> Factor:
        match call.arguments[1:], call.keywords:
            case (), ():
                return Factor(self._named_column(call), call.text)
            case (), (("ref", Constant(reference)),):
                return Factor(self._named_column(call), call.text, reference)
            case (), (("ref", Name(reference)),):  # Windows shells eat the quotes.
                return Factor(self._named_column(call), call.text, reference)
            case (), (("ref", Unary("-", Constant(float(size)))),):
                return Factor(self._named_column(call), call.text, -size)
        raise EsquadroError(
            "Cannot understand {call}. Write C(column) or C(column, ref='level').",
            call=quoted(call.text),
        )

    def _polynomial(self, call: Call) -> Numeric:
        if (top := whole_argument(call, "degree")) and 1 <= top <= limits.POWER:
            bound = self.arithmetic(call.arguments[0])
            powers = (Power(bound, Constant(float(d)), call.text) for d in range(2, top + 1))
            return Numeric((bound, *powers), call.text)
        raise EsquadroError(
            "Cannot understand {call}. Write poly(column, degree), with a whole degree "
            "from 1 to {limit}. Its powers are always raw.",
            call=quoted(call.text),
            limit=limits.POWER,
        )

    def _spline(self, call: Call) -> Numeric:
        fewest = SPLINES[call.function].fewest_df
        df = whole_argument(call, "df")
        if df is None or not fewest <= df <= limits.SPLINE_DF:
            raise EsquadroError(
                "Cannot understand {call}. Write {name}(column, df), with a whole df from {fewest} "
                "to {most}: the number of columns.",
                call=quoted(call.text),
                name=call.function,
                fewest=fewest,
                most=limits.SPLINE_DF,
            )
        arguments = (self.arithmetic(call.arguments[0]), Constant(float(df)))
        spline = Call(call.function, arguments, text=call.text)
        columns = ((spline, Constant(float(j))) for j in range(df))
        return Numeric(
            tuple(Call("spline_column", own, text=call.text) for own in columns), call.text
        )

    def _comparison(self, chain: Chain) -> Node:
        """`a < b < c` means both comparisons, and `a in (b, c)` either equality."""
        left = chain.first
        tests = []
        for operator, right in chain.rest:
            if isinstance(right, Call) and operator == "in":
                equal = [self._compare(left, "==", one, chain.text) for one in right.arguments]
                tests.append(_joined("|", equal, chain.text))
            else:
                tests.append(self._compare(left, operator, right, chain.text))
            left = right
        return _joined("&", tests, chain.text)

    def _compare(self, left: Node, operator: str, right: Node, text: str) -> Node:
        unknown = isinstance(right, Name) and not self._finder.matches(right.name)
        if unknown and self._kind(left) == "text":
            raise EsquadroError(
                "There is no column {name}. If it is a value, put it in quotes: '{value}'.",
                name=quoted(label(right)),
                value=label(right),
            )
        kinds = (self._kind(left), self._kind(right))
        if "text" in kinds:
            left = self._text_side(left, text)
            right = self._text_side(right, text)
            in_order = self._by_declared_order(left, operator, right, text)
            return in_order or _text_comparison(left, operator, right, text)
        left, right = self._as_code(left, right), self._as_code(right, left)
        bound_left = self._number_side(left, right, text)
        return Chain(bound_left, ((operator, self._number_side(right, left, text)),), text)

    def _by_declared_order(self, left: Node, operator: str, right: Node, text: str) -> Node | None:
        """An ordered column is under a level where it equals one of those before."""
        column, level = (left, right) if isinstance(left, Name) else (right, left)
        if operator in ("==", "!=") or not (
            isinstance(column, Name) and isinstance(level, Constant)
        ):
            return None
        own = self.types[column.name]
        if not (own.is_ordered and own.levels):
            return None
        if level.value not in own.levels:
            raise EsquadroError(
                "In {text}, {level} has no place in the order of the levels, {levels}.",
                text=quoted(text),
                level=quoted(level.value),
                levels=listed(own.levels),
            )
        place = own.levels.index(str(level.value))
        is_below = operator.startswith("<") == (column is left)
        others = own.levels[:place] if is_below else own.levels[place + 1 :]
        itself = _text_comparison(column, "==", level, text)
        if not operator.endswith("="):  # False, but for a gap.
            itself = _joined("&", [itself, _text_comparison(column, "!=", level, text)], text)
        equal = [_text_comparison(column, "==", Constant(name), text) for name in others]
        return _joined("|", [itself, *equal], text)

    def _as_code(self, node: Node, other: Node) -> Node:
        """A value label stands for its code."""
        if isinstance(node, Constant) and isinstance(other, Name):
            for code, text in self.types[self.find(other.name)].labels or ():
                if text == node.value:
                    return Constant(float(code))
        return node

    def _text_side(self, node: Node, text: str) -> Node:
        if isinstance(node, Name) and self._kind(node) == "text":
            return Name(self.find(node.name))
        if isinstance(node, Constant) and isinstance(node.value, str):
            return node
        raise EsquadroError(
            "{text} compares text with a number. Put the value in quotes, or the column in num().",
            text=quoted(text),
        )

    def _number_side(self, node: Node, other: Node, text: str) -> Node:
        is_time = self._kind(other) in ("date", "datetime", "time")
        if is_time and isinstance(other, Name) and not keys_of([node]):
            # Without its quotes, 2020-02-01 would be a subtraction.
            typed = node.value if isinstance(node, Constant) else label(node)
            return Constant(typed_moment(typed, self.types[self.find(other.name)], text))
        if not isinstance(node, Constant):
            return self.arithmetic(node)
        if isinstance(node.value, str):
            raise EsquadroError(
                "{text} compares a number with text. Remove the quotes from {value}.",
                text=quoted(text),
                value=quoted(node.value),
            )
        return node


def _text_comparison(left: Node, operator: str, right: Node, text: str) -> Node:
    return Call("compare_text", (left, right, Constant(operator)), text=text)


def _joined(operator: str, nodes: list[Node], text: str) -> Node:
    rest = tuple((operator, node) for node in nodes[1:])
    return Chain(nodes[0], rest, text) if rest else nodes[0]


def _only_argument(call: Call) -> Node:
    if len(call.arguments) != 1 or call.keywords:
        raise EsquadroError(
            "{call} takes one argument. Write decimals with a point.", call=quoted(call.text)
        )
    return call.arguments[0]
