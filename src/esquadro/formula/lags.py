"""`lag(x, k)` and `diff(x, k)`, spelt out as arithmetic on lagged inputs."""

from dataclasses import replace

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import Input
from esquadro.formula.syntax import Call, Chain, Name, Node, Power, Unary, walk, whole_argument
from esquadro.formula.timeline import Timing
from esquadro.formula.transforms import TRANSFORMS
from esquadro.message import quoted


def lag_call(call: Call, argument: Node, timing: Timing | None) -> Node:
    """`argument` is the first of the call's, bound."""
    steps = whole_argument(call, "k", default=1)
    if steps is None or not 1 <= steps <= limits.LAGS:
        raise EsquadroError(
            "Cannot understand {call}. Write {name}(column) or {name}(column, k), with a whole k "
            "from 1 to {most:,}.",
            call=quoted(call.text),
            name=call.function,
            most=limits.LAGS,
        )
    if timing is None:
        raise EsquadroError(
            "{call} needs the column of time. Name it with {option.order}, and if there are "
            "several series, theirs with {option.panel}.",
            call=quoted(call.text),
        )
    spelt_out = _earlier(argument, steps, timing)
    if call.function == "diff":
        spelt_out = Chain(argument, (("-", spelt_out),), call.text)
    if sum(1 for _ in walk(spelt_out)) > limits.FORMULA_LENGTH // 100:
        raise EsquadroError("{call} nests too many differences.", call=quoted(call.text))
    return Call(call.function, (spelt_out,), text=call.text)


def _earlier(node: Node, steps: int, timing: Timing) -> Node:
    def earlier(part: Node) -> Node:
        return _earlier(part, steps, timing)

    match node:
        case Name(key):
            own = Input.of(key)
            return Name(own._replace(lag=own.lag + steps, timing=timing).key)
        case Call(function) if (own_transform := TRANSFORMS.get(function)) and own_transform.learns:
            raise EsquadroError(
                "{call} would learn from other rows once lagged. Put the lag inside it.",
                call=quoted(node.text),
            )
        case Call(_, arguments):
            return replace(node, arguments=tuple(map(earlier, arguments)))
        case Unary(_, operand):
            return replace(node, operand=earlier(operand))
        case Power(base, exponent):
            return replace(node, base=earlier(base), exponent=earlier(exponent))
        case Chain(first, rest):
            return replace(node, first=earlier(first), rest=tuple((o, earlier(r)) for o, r in rest))
    return node
