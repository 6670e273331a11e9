"""One mask for all: the rows that meet the condition and have no gap in a column used."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Binder
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, gaps
from esquadro.formula.syntax import COMPARISONS, Call, Chain, Node, Unary, parse_expression
from esquadro.formula.transforms import learning_calls
from esquadro.message import quoted
from esquadro.sources import Batch


class Tally(NamedTuple):
    """What became of the rows."""

    read: int
    unchosen: int
    """Left out by the condition."""
    dropped: int
    """Chosen, but with a gap."""
    gaps: Mapping[str, int]
    """The gaps of the chosen rows, by column. A row may have several."""
    weightless: int = 0
    """Left out for a weight or frequency of 0."""
    repeats: int = 0
    """The observations that frequencies add to the rows used."""
    log_weights: float = 0.0
    """The log determinant of the weights, for the likelihood."""

    @property
    def used(self) -> int:
        return self.read - self.unchosen - self.dropped - self.weightless

    @property
    def n(self) -> int:
        return self.used + self.repeats

    def same_counts(self, other: "Tally") -> bool:
        """`log_weights` is left out, since its rounding depends on the order of the sum."""
        return self._replace(log_weights=0.0) == other._replace(log_weights=0.0)

    def merge(self, other: "Tally") -> "Tally":
        return Tally(
            self.read + other.read,
            self.unchosen + other.unchosen,
            self.dropped + other.dropped,
            Counter(self.gaps) + Counter(other.gaps),
            self.weightless + other.weightless,
            self.repeats + other.repeats,
            self.log_weights + other.log_weights,
        )


def bind_condition(text: str, binder: Binder) -> Node:
    if not isinstance(text, str):
        raise EsquadroError("{option.where} takes text, such as \"sexo == 'M' & ano >= 2000\".")
    node = binder.arithmetic(parse_expression(text))
    if calls := learning_calls(node):
        raise EsquadroError(
            "{call} depends on the rows chosen, so it cannot choose them. Compare the column with "
            "a number.",
            call=quoted(calls[0].text),
        )
    if is_condition(node):
        return node
    raise EsquadroError(
        "{text} is not a condition. Compare it with something, as in ano >= 2000.",
        text=quoted(text),
    )


def is_condition(node: Node) -> bool:
    match node:
        case Chain(_, ((operator, _), *_)):
            return operator in ("&", "|", *COMPARISONS)
        case Unary("!") | Call("compare_text" | "missing"):
            return True
    return False


def select(
    batch: Batch, condition: Node | None, required: Iterable[str]
) -> tuple[Integers | None, Tally]:
    """The positions of the rows to use, None meaning all."""
    chosen: Mask | None = None
    if condition is not None:
        chosen = Rows(batch, None, {}, strict=False).column(condition).high == 1
    keep = chosen
    counts = {}
    for key in required:
        mask = gaps(batch.columns[key])
        if mask is None:
            continue
        if count := int(np.count_nonzero(mask if chosen is None else mask & chosen)):
            counts[Input.of(key).label] = count
        keep = ~mask if keep is None else keep & ~mask
    if keep is None:
        return None, Tally(batch.size, 0, 0, counts)
    positions = np.flatnonzero(keep)
    wanted = batch.size if chosen is None else int(np.count_nonzero(chosen))
    return positions, Tally(batch.size, batch.size - wanted, wanted - len(positions), counts)
