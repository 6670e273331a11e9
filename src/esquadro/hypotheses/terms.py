"""What each term's sum of squares measures, as orthonormal directions in the fit's basis."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from esquadro.arrays import Floats, Mask
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Factor, Numeric
from esquadro.formula.design import Design
from esquadro.formula.layout import Column, Layout, reference_level
from esquadro.formula.syntax import Constant, Node, Power
from esquadro.formula.terms import Term
from esquadro.message import Message, quoted
from esquadro.solving.projection import Projection

_NO_NEW_DIRECTION = 1e-9


_TYPE_MEANINGS = {
    1: Message("Type I: each term after those typed before it."),
    2: Message("Type II: each term after all those that do not contain it."),
    3: Message(
        "Type III: each term after all the others, with every level of a factor counting alike."
    ),
}
_BY_DEGREE = Message("A power counts as containing the lower ones, which are not adjusted for it.")


def _variables_of(term: Term, by_degree: bool) -> Counter[object]:
    """One term contains another if it has all of these. `by_degree`, x² is x twice."""
    found = Counter[object]()
    for variable in term:
        match variable:
            case Numeric((Power(base, Constant(float(power))),)) if (
                by_degree and power.is_integer() and power > 0
            ):
                found[(base,)] += int(power)
            case Numeric(nodes):
                found[nodes] += 1
            case _:
                found[variable] += 1
    return found


def _has_powers(design: Design) -> bool:
    return any(_variables_of(term, True) != _variables_of(term, False) for term in design.terms)


def about_type(design: Design, kind: int, by_degree: bool) -> list[Message]:
    if kind == 1 or not _has_powers(design):
        return [_TYPE_MEANINGS[kind]]
    text = (
        "A power is tested after the higher ones too, so its test depends on where 0 is. For the "
        "degrees in turn, use {option.curve}."
    )
    return [_TYPE_MEANINGS[kind], _BY_DEGREE if by_degree else Message(text)]


def term_directions(projection: Projection, kind: int, by_degree: bool) -> Iterator[Floats]:
    """For each term, a column for each of its degrees of freedom."""
    layout = projection.layout
    kept = projection.kept
    owners = np.array([-1 if column.term is None else column.term for column in layout.columns])
    directions = projection.directions()
    # A term that is aliased in part has empty cells, or is nested in another.
    in_part = np.isin(owners, owners[kept]) & ~kept
    if kind == 3 and in_part.any():
        raise EsquadroError(
            "Type III needs every cell of the factors, and {name} is aliased. Use {option.type:2}.",
            name=quoted(layout.labels[int(in_part.argmax())]),
        )
    # An interaction that is wholly aliased, as when it is confounded with blocks, is as if absent.
    interactions = [j for j, term in enumerate(layout.design.terms) if len(term) > 1]
    counted = kept | in_part | ~np.isin(owners, interactions)
    entangled = _entangled(projection, counted)
    terms = [_variables_of(term, by_degree) for term in layout.design.terms]
    containing = [(i, other) for i, other in enumerate(terms) if other.total() > 1]
    for index, term in enumerate(terms):
        own = owners == index
        higher = np.isin(owners, [i for i, other in containing if term < other])
        if kind == 1 or not (own & kept).any():
            yield np.eye(len(directions.T))[:, own[kept]]
        elif kind == 3 and (higher.any() or not (own & entangled).any()):
            contrasts = projection.units.contrasts(_marginal_contrasts(layout, own), own)
            yield np.linalg.qr((contrasts @ directions).T).Q
        elif in_part.any() or ((own | higher) & entangled).any():
            yield _added_by(projection.coordinates()[:, :-1], counted & ~own & ~higher, own)
        else:
            both = np.vstack([directions[higher & kept], directions[own]])
            yield np.linalg.qr(both.T).Q[:, len(both) - own.sum() :]


def _entangled(projection: Projection, counted: Mask) -> Mask:
    """The columns that have a part in the alias of a counted one."""
    parts = (
        np.abs(projection.null_space()[:, counted[projection.aliased]])
        * projection.norms[:-1, None]
    )
    return np.asarray((parts > _NO_NEW_DIRECTION * parts.max(axis=0, initial=0)).any(axis=1))


def _added_by(factor: Floats, others: np.ndarray, own: np.ndarray) -> Floats:
    """What some columns add to the span of others, either of which may be singular."""

    def span(columns: Floats) -> Floats:
        left, values, _ = np.linalg.svd(columns, full_matrices=False)
        return left[:, values > _NO_NEW_DIRECTION]

    lengths = np.linalg.norm(factor, axis=0)
    unit = factor / np.where(lengths > 0, lengths, 1)
    base = span(unit[:, others])
    return span(unit[:, own] - base @ (base.T @ unit[:, own]))


def _marginal_contrasts(layout: Layout, own: np.ndarray) -> Floats:
    """The term's effects, averaged evenly over the levels of the other factors."""
    design = layout.design
    cells = [_cell(layout, column) for column in layout.columns]
    members = np.flatnonzero(own)
    references = {}
    for factor in design.terms[layout.columns[members[0]].term or 0]:
        if isinstance(factor, Factor):
            level = reference_level(design, factor, layout.levels[factor.column])
            if all(cells[j][1][factor.column] != level for j in members):
                references[factor.column] = level

    def weight(mine: dict[str, str], theirs: dict[str, str]) -> float:
        if not references.keys() <= theirs.keys():
            return 0.0
        return math.prod(
            (level == mine[key]) - (level == references.get(key))
            if key in mine
            else 1 / len(layout.levels[key])
            for key, level in theirs.items()
        )

    return np.array(
        [
            [
                weight(cells[j][1], levels) if product == cells[j][0] else 0.0
                for product, levels in cells
            ]
            for j in members
        ]
    )


def _cell(layout: Layout, column: Column) -> tuple[Node | None, dict[str, str]]:
    """A column's product of numbers, and its level of each factor."""
    if isinstance(column.source, int):
        return (None, *layout.design.dense)[column.source], {}
    factors, product = layout.design.coded[column.source[0]]
    return product, dict(zip(factors, column.source[1], strict=True))
