"""Each coefficient in plain words, as a comparison of rows, or under instruments as an effect."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from esquadro.document import brief
from esquadro.formula.binding import Factor, Numeric, Variable
from esquadro.formula.design import keys_of_term
from esquadro.formula.inputs import keys_of
from esquadro.formula.layout import level_label, reference_level
from esquadro.formula.selection import is_condition
from esquadro.formula.syntax import Call, Constant, Name, Node, Power, label
from esquadro.formula.terms import Term
from esquadro.formula.transforms import transform_of
from esquadro.linear.estimators import Instrumental
from esquadro.linear.fit import Fit
from esquadro.linear.instruments import endogenous_terms
from esquadro.message import Message, joined, quoted
from esquadro.models.describe import term_cell

_LARGEST_LOG = 50


class _Change(NamedTuple):
    """A difference between two rows."""

    words: Message
    size: float
    """In units of the column."""


def preamble(fit: Fit, is_trial: bool) -> Message:
    if isinstance(fit.method, Instrumental):
        return Message(
            "The coefficient of an instrumented term is its effect, if the instruments move it and "
            "act on the response in no other way. Where effects differ, it is that for the rows "
            "which the instruments move."
        )
    if is_trial:
        return Message("Each comparison below is between rows that are alike in the other terms.")
    return Message(
        "Each comparison below is between rows that are alike in the other terms. It is an "
        "association in these data, and need not be a cause."
    )


def meanings(fit: Fit, skipped: Collection[int] = ()) -> Iterator[Message]:
    """Where terms are `skipped`, so is the intercept, which is the mean of their first levels."""
    return _Reader(fit).sentences({*skipped, None} if skipped else ())


class _Reader:
    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._layout = fit.layout
        self._design = design = fit.design
        figures = fit.figures()
        self._estimates = figures.estimate.tolist()
        self._intervals = np.transpose([figures.ci_low, figures.ci_high]).tolist()
        self._log = _log_of(design.response.nodes[0])
        self._terms = {frozenset(term) for term in design.terms}
        self._instrumented: list[int] = []
        if isinstance(fit.method, Instrumental):
            self._instrumented = endogenous_terms(design, fit.method.endogenous_terms)

    def sentences(self, skipped: Collection[int | None]) -> Iterator[Message]:
        curves = set()
        for j, column in enumerate(self._layout.columns):
            if math.isnan(self._estimates[j]) or column.term in skipped:
                continue
            term = () if column.term is None else self._design.terms[column.term]
            if self._instrumented:
                sentence = (
                    self._effect(j, term) if column.term in self._instrumented else self._control(j)
                )
            elif not term:
                sentence = self._baseline(j, None)
            elif len(term) > 1:
                sentence = self._interaction(j, term)
            elif isinstance(term[0], Factor):
                sentence = self._level(j, term[0])
            elif len(tied := self._tied(term[0])) > 1:
                if tied[0] not in curves:
                    curves.add(tied[0])
                    yield self._curve(tied)
                continue
            else:
                sentence = self._slope(j, term[0])
            name = term_cell(column.label)
            yield joined([Message("{term}:", term=name), sentence, *self._doubt(j)], " ")

    def _effect(self, j: int, term: Term) -> Message:
        variable = term[0]
        if len(term) > 1 or (isinstance(variable, Numeric) and len(self._tied(variable)) > 1):
            text = (
                "{value} is one part of an effect on {name}, to be read with the terms that share "
                "its variables."
            )
            return Message(text, value=self._plainly(j), name=self._design.response.label)
        if isinstance(variable, Factor):
            text = "with {level} in place of {reference}"
            level = self._levels(j, term)[variable]
            change = _Change(Message(text, level=level, reference=self._reference(variable)), 1.0)
        else:
            change = self._change(j, variable.nodes[0])
        name, (estimate, low, high), percent = self._sizes(j, change.size)
        size = Message("{x}%", x=brief(estimate)) if percent else brief(estimate)
        return Message(
            "{change}{where}, the effect on {name} is {size}{interval}, if the instruments are "
            "valid.",
            change=change.words,
            where=self._where(term),
            name=name,
            size=size,
            interval=self._interval(low, high, percent),
        )

    def _control(self, j: int) -> Message:
        if self._layout.columns[j].term is None:
            return Message("the constant of the equation is {value}.", value=self._plainly(j))
        text = "its coefficient is {value}. It is a control, and need not be an effect."
        return Message(text, value=self._plainly(j))

    def _doubt(self, j: int) -> list[Message]:
        low, high = self._intervals[j]
        unclear = low <= 0 <= high and self._layout.columns[j].term is not None
        return [Message("The data cannot tell this from zero.")] if unclear else []

    def _interval(self, low: float, high: float, percent: bool = False) -> Message:
        if math.isnan(low):
            return Message("")
        ends = [Message("{x}%", x=brief(end)) if percent else brief(end) for end in (low, high)]
        return Message(
            " ({level:g}% interval: {low} to {high})",
            level=100 * self._fit.level,
            low=ends[0],
            high=ends[1],
        )

    def _plainly(self, j: int) -> Message:
        low, high = self._intervals[j]
        return joined([brief(self._estimates[j]), self._interval(low, high)], "")

    def _sizes(self, j: int, size: float) -> tuple[str, list[float], bool]:
        """For a change of this size in column j: what moves, by how much, and if in percent."""
        sizes = [value * size for value in (self._estimates[j], *self._intervals[j])]
        if self._log is None or max(map(abs, sizes)) > _LARGEST_LOG:
            return self._design.response.label, sizes, False
        argument, log_of_base = self._log
        return label(argument), [100 * math.expm1(x * log_of_base) for x in sizes], True

    def _difference(self, j: int, size: float) -> Message:
        """What goes with a change of this size in column j."""
        name, (estimate, low, high), percent = self._sizes(j, size)
        if low < 0 < high:
            ends = [
                Message("{x}%", x=brief(end)) if percent else brief(end) for end in (-low, high)
            ]
            text = " ({level:g}% interval: from {less} less to {more} more)"
            interval = Message(text, level=100 * self._fit.level, less=ends[0], more=ends[1])
        else:
            interval = self._interval(min(abs(low), abs(high)), max(abs(low), abs(high)), percent)
        if percent:
            text = (
                "typically have {size}% more {name}"
                if estimate >= 0
                else "typically have {size}% less {name}"
            )
        else:
            text = "average {size} more {name}" if estimate >= 0 else "average {size} less {name}"
        return joined(
            [Message(text, size=brief(abs(estimate)), name=name), interval],
            "",
        )

    def _baseline(self, j: int, level: Message | None) -> Message:
        text = (
            "where every other term is 0 or at its reference, which may lie outside the data, the "
            "expected {name} is {value}."
        )
        sentence = Message(text, name=self._design.response.label, value=self._plainly(j))
        return Message("for {level}, {rest}", level=level, rest=sentence) if level else sentence

    def _slope(self, j: int, variable: Numeric) -> Message:
        change = self._change(j, variable.nodes[0])
        return Message(
            "rows {change} {difference}{where}.",
            change=change.words,
            difference=self._difference(j, change.size),
            where=self._where((variable,)),
        )

    def _change(self, j: int, node: Node) -> _Change:
        if is_condition(node):
            return _Change(Message("where {condition} holds", condition=label(node)), 1.0)
        if log := _log_of(node):
            return _Change(
                Message("with 1% more {name}", name=label(log[0])), math.log(1.01) / log[1]
            )
        if isinstance(node, Call) and node.function == "scale":
            return _Change(
                Message("with one standard deviation more {name}", name=label(node.arguments[0])),
                1.0,
            )
        if isinstance(node, Call) and node.function == "center":
            node = node.arguments[0]
        term = self._layout.columns[j].label
        name = node.name if isinstance(node, Name) and node.name in self._design.types else None
        kind = self._design.types[name].kind if name else "number"
        if kind in ("date", "datetime"):
            return _Change(
                Message("one day later in {name}", name=name), 1.0 if kind == "date" else 86_400.0
            )
        if name and self._design.types[name].is_percent:
            return _Change(Message("with one percentage point more {name}", name=name), 0.01)
        if (step := self._step(j)) != 1 and kind != "integer":
            return _Change(
                Message("with {step:,g} more {name}", step=step, name=name or term), step
            )
        return _Change(Message("with one unit more {name}", name=name or term), 1.0)

    def _step(self, j: int) -> float:
        """1, unless that is far from the differences that the data have."""
        deviation = self._fit.projection.deviation(j)
        return (
            1.0
            if not deviation or 0.1 <= deviation < 5000
            else 10.0 ** math.floor(math.log10(deviation))
        )

    def _level(self, j: int, factor: Factor) -> Message:
        own = self._levels(j, (factor,))[factor]
        if self._design.constant_term == (factor,):
            return self._baseline(j, own)
        return Message(
            "compared with {reference}, rows with {level} {difference}{where}.",
            reference=self._reference(factor),
            level=own,
            difference=self._difference(j, 1.0),
            where=self._where((factor,)),
        )

    def _interaction(self, j: int, term: Term) -> Message:
        numbers = [variable for variable in term if isinstance(variable, Numeric)]
        levels = self._levels(j, term)
        response = self._design.response.label
        lower = [frozenset(term) - {variable} in self._terms for variable in term]
        values = {"name": response, "value": self._plainly(j), "where": self._where(term)}
        simple = len(term) == 2 and all(len(self._tied(number)) < 2 for number in numbers)
        if simple and len(numbers) == 2:
            text = (
                "with each unit of {other}, the slope of {name} on {one} changes by {value}{where}."
            )
            return Message(text, one=numbers[0].label, other=numbers[1].label, **values)
        if simple and numbers:
            ((factor, level),) = levels.items()
            if not self._has_reference(j, factor):
                text = "for {level}, the slope of {name} on {one} is {value}{where}."
                return Message(text, one=numbers[0].label, level=level, **values)
            text = (
                "the slope of {name} on {one} for {level}, less that for {reference}, is "
                "{value}{where}."
            )
            return Message(
                text, one=numbers[0].label, level=level, reference=self._reference(factor), **values
            )
        if simple and all(lower):
            (one, level), (other, other_level) = levels.items()
            text = (
                "the difference in {name} between {level} and {reference}, taken for "
                "{other_level}, less the same difference for {other_reference}, is {value}{where}."
            )
            return Message(
                text,
                level=level,
                reference=self._reference(one),
                other_level=other_level,
                other_reference=self._reference(other),
                **values,
            )
        return Message(
            "each unit of this product adds {value} to the fitted {name}, beyond the other terms.",
            **values,
        )

    def _curve(self, tied: list[int]) -> Message:
        """Columns of which none can change without the others."""
        nodes = [self._node(j) for j in tied]
        names = joined(self._layout.labels[j] for j in tied)
        match nodes:
            case [base, Power(other, Constant(2.0))] if base == other and not self._crossed(
                keys_of([base])
            ):
                linear, square = (self._estimates[j] for j in tied)
                mean = float(self._fit.projection.means()[tied[0]])
                text = (
                    "{terms}: the slope of {name} on {one} is not constant. It is {slope} at the "
                    "mean, {mean}, and the curve has its {extreme} at {turn}. Before you rely on "
                    "that, see whether it is within the data."
                )
                if square and not math.isnan(linear + square):
                    extreme = Message("lowest point") if square > 0 else Message("highest point")
                    return Message(
                        text,
                        terms=names,
                        name=self._design.response.label,
                        one=label(base),
                        slope=brief(linear + 2 * square * mean),
                        mean=brief(mean),
                        extreme=extreme,
                        turn=brief(-linear / (2 * square)),
                    )
        text = (
            "{terms}: none of these can change without the others, so they are read together, as "
            "one curve or surface."
        )
        return Message(text, terms=names)

    def _node(self, j: int) -> Node:
        source = self._layout.columns[j].source
        return self._design.dense[source - 1] if isinstance(source, int) else Name("")

    def _tied(self, variable: Numeric) -> list[int]:
        """The columns, outside interactions, that share an input with it."""
        own = set(keys_of(variable.nodes))
        design = self._design
        alone = (
            j
            for j, column in enumerate(self._layout.columns)
            if column.term is not None
            and len(term := design.terms[column.term]) == 1
            and own & set(keys_of_term(term))
        )
        return list(alone) or [0] * len(variable.nodes)

    def _crossed(self, keys: tuple[str, ...]) -> bool:
        return any(
            len(term) > 1 and set(keys) & set(keys_of_term(term)) for term in self._design.terms
        )

    def _where(self, term: Term) -> Message:
        """What an interaction with other variables confines the coefficient to."""
        keys = set(keys_of_term(term))
        others = dict[Variable, None]()
        for higher in self._design.terms:
            if len(higher) > 1 and higher != term and keys <= set(keys_of_term(higher)):
                others |= dict.fromkeys(v for v in higher if not keys & set(keys_of_term((v,))))
        conditions = [
            self._reference(v) if isinstance(v, Factor) else Message("{name} = 0", name=v.label)
            for v in others
        ]
        return (
            Message(", when {conditions}", conditions=joined(conditions))
            if conditions
            else Message("")
        )

    def _levels(self, j: int, term: Term) -> dict[Factor, Message]:
        source = self._layout.columns[j].source
        factors = [v for v in term if isinstance(v, Factor)]
        cell = () if isinstance(source, int) else source[1]
        return {
            factor: self._named(factor, level) for factor, level in zip(factors, cell, strict=True)
        }

    def _has_reference(self, j: int, factor: Factor) -> bool:
        own = sum(column.term == self._layout.columns[j].term for column in self._layout.columns)
        return own < len(self._layout.levels[factor.column])

    def _reference(self, factor: Factor) -> Message:
        return self._named(
            factor, reference_level(self._design, factor, self._layout.levels[factor.column])
        )

    def _named(self, factor: Factor, level: str) -> Message:
        return Message(
            "{name} = {level}",
            name=factor.column,
            level=quoted(level_label(self._design, factor, level)),
        )


def _log_of(node: Node) -> tuple[Node, float] | None:
    """The argument, and the natural log of the base."""
    if isinstance(node, Call) and (own := transform_of(node)) and own.log_of_base:
        return node.arguments[0], own.log_of_base
    return None
