"""The algebra of terms: what `+ - : * / ^` and `.` mean to the right of `~`."""

from collections.abc import Callable, Iterable
from itertools import chain

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Variable
from esquadro.formula.syntax import Call, Chain, Constant, Dot, Name, Node, Power, Unary, label
from esquadro.message import quoted

Term = tuple[Variable, ...]
_Terms = dict[frozenset[Variable], Term]

# Variables multiplied out for each column allowed: ample for any expansion that fits the design.
_MOST_PRODUCTS = 100


class Expansion:
    """The terms of a right-hand side, in typed order, and whether it keeps the intercept."""

    def __init__(
        self,
        node: Node,
        bind: Callable[[Node], Variable],
        others: Callable[[], Iterable[str]],
        most: int = limits.DESIGN_COLUMNS,
    ) -> None:
        self._most = most
        self._bind = bind
        self._others = others
        self._products = 0
        self.intercept = True
        self.terms = list(self._sum([("+", node)]).values())

    def _expand(self, node: Node) -> _Terms:
        match node:
            case Name() | Call():
                term = (self._bind(node),)
                return {frozenset(term): term}
            case Dot():
                self._check_count(len(names := list(self._others())))
                return self._counted((self._bind(Name(name)),) for name in names)
            case Unary("+" | "-"):
                return self._sum([("+", node)])
            case Chain(first, (("+" | "-", _), *_) as rest):
                return self._sum([("+", first), *rest])
            case Chain(first, ((":" | "*" | "/", _), *_) as rest):
                terms = self._expand(first)
                for operator, operand in rest:
                    terms = self._combine(terms, operator, self._expand(operand))
                return _by_order(terms)
            case Power(base, Constant(float(order))) if order.is_integer() and order >= 1:
                return self._power(node, self._expand(base), int(order))
            case Chain(_, (("|", _), *_), text, is_bracketed=True):
                raise EsquadroError(
                    "The random term {term} can only be added to the others, as in y ~ x + (1|g).",
                    term=quoted(f"({text})"),
                )
            case Chain(_, (("|", _), *_)):
                raise EsquadroError(
                    'A formula takes one "|", with all that it absorbs after it: y ~ x | a + b.'
                )
            case Constant(str(text)):
                raise EsquadroError(
                    "A column's name goes between backticks, not quotes: `{name}`.", name=text
                )
        raise EsquadroError(
            "{text} is not a term. Arithmetic goes inside I(), as in I(2 * x); "
            "a column whose name is a number goes between backticks.",
            text=quoted(label(node)),
        )

    def _sum(self, operands: Iterable[tuple[str, Node]]) -> _Terms:
        terms: _Terms = {}
        for operator, operand in operands:
            adding = operator == "+"
            while isinstance(operand, Unary) and operand.operator != "!":
                adding = adding == (operand.operator == "+")
                operand = operand.operand
            if isinstance(operand, Constant) and operand.value in (0, 1):
                self.intercept = adding == (operand.value == 1)
            elif adding:
                for key, term in self._expand(operand).items():
                    terms.setdefault(key, term)
                self._check_count(len(terms))
            else:
                for key in self._expand(operand):
                    terms.pop(key, None)
        return terms

    def _combine(self, left: _Terms, operator: str, right: _Terms) -> _Terms:
        lefts = list(left.values())
        rights = list(right.values())
        if operator == "/":
            whole = tuple(chain.from_iterable(lefts))
            return self._counted(chain(lefts, (whole + term for term in rights)))
        products = (one + other for one in lefts for other in rights)
        return self._counted(products if operator == ":" else chain(lefts, rights, products))

    def _power(self, node: Power, base: _Terms, order: int) -> _Terms:
        if len(base) == 1 and order > 1:
            raise EsquadroError(
                "Outside I(), ^ crosses terms, so {text} would add no power. Write I({typed}).",
                text=quoted(node.text),
                typed=node.text,
            )
        terms = base
        for _ in range(min(order, len(base)) - 1):
            terms = self._combine(terms, "*", base)
        return _by_order(terms)

    def _counted(self, terms: Iterable[Term]) -> _Terms:
        distinct: _Terms = {}
        for term in terms:
            self._products += len(term)
            if self._products > _MOST_PRODUCTS * limits.DESIGN_COLUMNS + self._most:
                raise too_wide(self._most)
            distinct.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
            self._check_count(len(distinct))
        return distinct

    def _check_count(self, count: int) -> None:
        if count > self._most:
            raise too_wide(self._most)


def _by_order(terms: _Terms) -> _Terms:
    return dict(sorted(terms.items(), key=lambda item: len(item[0])))


def too_wide(most: int = limits.DESIGN_COLUMNS) -> EsquadroError:
    return EsquadroError(
        "The model would have more than {limit:,} columns. Use fewer terms, lower orders of "
        "interaction, or factors with fewer levels. If the data themselves are that wide, use "
        "{option.lasso} or {option.pls}.",
        limit=most,
    )
