"""Text to a syntax tree. One grammar serves formulas and row conditions; nothing is run."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Constant:
    value: float | str


@dataclass(frozen=True)
class Dot:
    """Every other column."""


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()
    text: str = field(default="", compare=False)


@dataclass(frozen=True)
class Unary:
    operator: str
    operand: "Node"


@dataclass(frozen=True)
class Chain:
    """Operators of one precedence, left to right. Flat, so that length is not depth."""

    first: "Node"
    rest: tuple[tuple[str, "Node"], ...]
    text: str = field(default="", compare=False)
    is_bracketed: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Power:
    base: "Node"
    exponent: "Node"
    text: str = field(default="", compare=False)


Node = Name | Constant | Dot | Call | Unary | Chain | Power

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_PRECEDENCE = {"|": 1, "&": 2, **dict.fromkeys((*COMPARISONS, "in"), 4)}
_PRECEDENCE |= {"+": 5, "-": 5, "*": 6, "/": 6, ":": 7}
_NOT = 3
_SIGN = 8
_SYNONYMS = {"**": "^", "=": "==", "<>": "!=", "&&": "&", "||": "|", "%in%": "in", "−": "-"}
_FOREIGN_NAMES = {"factor": "C", "as.factor": "C", "np.absolute": "abs"}
_FOREIGN_NAMES |= {"np.arcsin": "asin", "np.arcsinh": "asinh"}
_MODULE = re.compile(r"^(?:np|numpy|math)\.")
_WORDS = {"and": "&", "or": "|", "in": "in"}
_BARE_NAME = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.\u0300-\u036f]*"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<name>{_BARE_NAME})
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    | (?P<backticked>`(?:[^`]|``)*`)
    | (?P<string>"[^"]*"|'[^']*')
    | (?P<symbol>\*\*|[=!<>]=|<>|&&|\|\||%in%|\S)
    )""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def parse_formula(text: str) -> tuple[Node, Node]:
    """The two sides of `response ~ terms`."""
    if not isinstance(text, str) or "~" not in text:
        raise EsquadroError(
            'A formula is text of the form "y ~ x1 + x2"; {text} has no "~".', text=quoted(text)
        )
    parser = _Parser(text)
    response = parser.expression()
    parser.expect("~")
    terms = parser.expression()
    parser.expect("")
    return response, terms


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.expect("")
    return node


def spell_name(name: str) -> str:
    """A column's name as a formula must have it."""
    return name if re.fullmatch(_BARE_NAME, name) else "`" + name.replace("`", "``") + "`"


def right_side(formula: str) -> str:
    return next(formula[m.end() :] for m in _TOKEN.finditer(formula) if m["symbol"] == "~")


def split_absorbed(formula: str) -> tuple[str, str]:
    """The formula up to its "|", and the rest."""
    depth = 0
    for match in _TOKEN.finditer(formula):
        depth += (match["symbol"] == "(") - (match["symbol"] == ")")
        if match["symbol"] in ("|", "||") and not depth:
            return formula[: match.start()], formula[match.start() :]
    return formula, ""


def absorbed_part(right: Node) -> tuple[Node, Node] | None:
    """The two sides of the "|" in the right side of a formula."""
    match right:
        case Chain(first, (("|", factors),), is_bracketed=False):
            return first, factors
    return None


def text_constants(*texts: object) -> list[str]:
    tokens = (match for text in texts if isinstance(text, str) for match in _QUOTED.finditer(text))
    return [match[0][1:-1] for match in tokens if match[0][0] != "`"]


def with_names(text: str, replacement: Callable[[str], str | None]) -> str:
    """The text with some of its column names replaced."""

    def replaced(match: re.Match[str]) -> str:
        name = match["name"] or (match["backticked"] or "")[1:-1].replace("``", "`")
        is_column = name and not text[match.end() :].lstrip().startswith(("(", "="))
        new = replacement(name) if is_column else None
        return match[0].replace(match[0].lstrip(), new) if new else match[0]

    return _TOKEN.sub(replaced, text)


def label(node: Node) -> str:
    """The node as it was typed; a lone name loses its backticks."""
    match node:
        case Name(name):
            return name
        case Constant(value):
            return value if isinstance(value, str) else f"{value:.15g}"
        case Unary(operator, Chain(text=text)):
            return f"{operator}({text})"
        case Unary(operator, operand):
            return operator + label(operand)
        case Dot():
            return "."
        case _:
            return node.text


def whole_argument(call: Call, name: str, default: int | None = None) -> int | None:
    """The second of its two arguments, by position or by this name. None if it is not whole."""
    given = [*call.arguments[1:], *(node if key == name else Dot() for key, node in call.keywords)]
    match given:
        case []:
            return default
        case [Constant(float(value))] if value.is_integer():
            return int(value)
    return None


def walk(node: Node) -> Iterator[Node]:
    """Every node of the tree, each after its children."""
    match node:
        case Call(_, children):
            pass
        case Unary(_, operand):
            children = (operand,)
        case Chain(first, rest):
            children = (first, *(operand for _, operand in rest))
        case Power(base, exponent):
            children = (base, exponent)
        case _:
            children = ()
    for child in children:
        yield from walk(child)
    yield node


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > limits.FORMULA_LENGTH:
            raise EsquadroError(
                'The formula is longer than {limit:,} characters. "." stands for all columns.',
                limit=limits.FORMULA_LENGTH,
            )
        self._text = text = text.rstrip()
        self._tokens = [
            _Token(kind, match[kind], match.start(kind), match.end())
            for match in _TOKEN.finditer(text)
            if (kind := match.lastgroup)
        ]
        self._tokens.append(_Token("symbol", "", len(text), len(text)))
        self._position = 0
        self._depth = 0

    def expression(self, floor: int = 1) -> Node:
        """An expression whose operators bind at least as tightly as `floor`."""
        start = self._next.start
        node = self._operand()
        while (precedence := _PRECEDENCE.get(self._operator(), 0)) >= floor:
            rest = []
            while _PRECEDENCE.get(operator := self._operator()) == precedence:
                self._position += 1
                right = self._choices() if operator == "in" else self._nested(precedence + 1)
                rest.append((operator, right))
            node = Chain(node, tuple(rest), self._since(start))
        return node

    def expect(self, symbol: str) -> None:
        if self._accept(symbol):
            return
        if self._next.kind != "symbol" or self._next.text in tuple("(%$#@?[]{}"):
            advice = Message(
                "An operator is missing, or a name needs backticks, as in `Taxa de Juros`."
                "{option.any_name}"
            )
        elif self._next.text == ",":
            advice = Message('Join terms with "+", and write decimals with a point.')
        elif symbol:
            advice = Message('"{symbol}" was expected.', symbol=symbol)
        else:
            advice = Message("Nothing more was expected.")
        raise self._error(advice)

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _operator(self) -> str:
        kind, text, _, _ = self._tokens[self._position]
        return _SYNONYMS.get(text, text) if kind == "symbol" else _WORDS.get(text.lower(), "?")

    def _accept(self, symbol: str) -> bool:
        found = self._operator() == symbol
        self._position += found
        return found

    def _since(self, start: int) -> str:
        return self._text[start : self._tokens[self._position - 1].end]

    def _nested(self, floor: int = 1) -> Node:
        self._depth += 1
        if self._depth > limits.FORMULA_NESTING:
            raise EsquadroError(
                "The formula nests more than {limit} levels deep. Simplify it.",
                limit=limits.FORMULA_NESTING,
            )
        node = self.expression(floor)
        self._depth -= 1
        return node

    def _operand(self) -> Node:
        operator = self._operator()
        start = self._next.start
        if operator in ("-", "+", "!"):
            self._position += 1
            return Unary(operator, self._nested(_NOT if operator == "!" else _SIGN))
        base = self._atom()
        if self._accept("^"):
            return Power(base, self._nested(_SIGN), self._since(start))
        return base

    def _atom(self) -> Node:
        token = self._next
        if token.kind == "symbol" and token.text not in ("(", "."):
            unclosed = token.text in ("`", "'", '"')
            raise self._error(
                Message("This quote is never closed.")
                if unclosed
                else Message("A column name or a number was expected.")
            )
        self._position += 1
        match token.kind:
            case "name":
                return self._call(token) if self._accept("(") else Name(token.text)
            case "backticked":
                return Name(token.text[1:-1].replace("``", "`"))
            case "number":
                return Constant(float(token.text))
            case "string":
                return Constant(token.text[1:-1])
        if token.text == ".":
            return Dot()
        inner = self._nested()
        self.expect(")")
        return replace(inner, is_bracketed=True) if isinstance(inner, Chain) else inner

    def _choices(self) -> Call:
        """The list after `in`, with or without R's `c`."""
        self._position += self._next.text == "c"
        token = self._next
        self.expect("(")
        return self._call(token._replace(text="c"))

    def _call(self, function: _Token) -> Call:
        arguments: list[Node] = []
        keywords = []
        while True:
            token = self._next
            named = token.kind == "name" and self._tokens[self._position + 1].text == "="
            if named and arguments:
                self._position += 2
                keywords.append((token.text, self._nested()))
            else:
                arguments.append(self._nested())
            if not self._accept(","):
                break
        self.expect(")")
        name = _FOREIGN_NAMES.get(function.text) or _MODULE.sub("", function.text)
        return Call(name, tuple(arguments), tuple(keywords), self._since(function.start))

    def _error(self, advice: Message) -> EsquadroError:
        token = self._next
        excerpt = self._text[max(token.start - 30, 0) : token.end + 20]
        if not token.text:
            return EsquadroError(
                "{excerpt} ends too soon. {advice}", excerpt=quoted(excerpt), advice=advice
            )
        return EsquadroError(
            "Cannot understand {token} at character {position} of {excerpt}. {advice}",
            token=quoted(token.text),
            position=token.start + 1,
            excerpt=quoted(excerpt),
            advice=advice,
        )
