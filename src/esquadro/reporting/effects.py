"""Which means and curves a model calls for: each factor and curve, sliced where it interacts."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from esquadro.document import Block, Cell, Figure, Note, Number, Section, Table
from esquadro.effects.curve import curve
from esquadro.effects.curve_result import Curves
from esquadro.effects.means import means
from esquadro.effects.means_result import Means
from esquadro.effects.tables import column_name, figure_cells, level_title
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Numeric
from esquadro.formula.design import Design, keys_of_term
from esquadro.formula.inputs import Input, is_lagged, keys_of
from esquadro.formula.syntax import Node, Power
from esquadro.message import Message, joined, listed
from esquadro.models.model import Model

_BLOCK_NAME = re.compile(
    r"bl(?:oc|oco|ock|k)s?|rep(?:t|s|eti[cç][aã]o|licate|lication)?", re.IGNORECASE
)
_MOST_MEANS = 60
_MOST_EFFECTS = 12
_MOST_ACROSS = 8

Effect = Means | Curves


def blocks_of(design: Design) -> list[str]:
    """The factors named as a trial's blocks are. It only spares the reader their effects."""
    factors = (*design.factor_keys, *design.absorbed_keys, *design.group_keys)
    return [key for key in factors if _BLOCK_NAME.fullmatch(key)]


def _partners(model: Model, tests: pl.DataFrame | None, key: str) -> set[str]:
    """The inputs that it interacts with: significantly, where there are tests."""
    design = model.design
    p_values = tests["p_value"] if tests is not None else [0.0] * len(design.terms)
    pairs = zip(design.terms, p_values, strict=True)
    clear = (keys_of_term(term) for term, p in pairs if p is not None and p < 1 - model.level)
    return {other for keys in clear if key in keys for other in keys} - {key}


def slicing(model: Model, tests: pl.DataFrame | None, key: str) -> list[str]:
    """The factors within which it is to be looked at."""
    partners = _partners(model, tests, key)
    return [other for other in model.layout.levels if other in partners]


def effects_of(model: Model, tests: pl.DataFrame | None) -> tuple[list[Effect], list[str]]:
    """With the inputs whose means or curves are too many to show, or cannot be had.

    A factor that interacts with a quantity has curves in place of means, which would hold at one
    value alone.
    """
    design = model.design
    levels = model.layout.levels
    blocks = blocks_of(design)
    factors = [key for key in levels if key not in blocks and levels[key][1:]]
    quantities = {key: sorted(_partners(model, tests, key) - levels.keys()) for key in factors}
    curved = dict.fromkeys((*_curved(design), *(key for own in quantities.values() for key in own)))
    found: list[Effect] = []
    left_out = []
    for key in (
        *(own for own in factors if not quantities[own]),
        *(own for own in curved if own not in levels),
    ):
        within = slicing(model, tests, key)
        count = math.prod(len(levels.get(own, [own])) for own in (key, *within))
        before = len(found)
        if count <= _MOST_MEANS and before < _MOST_EFFECTS and not is_lagged(key):
            with suppress(EsquadroError):
                analysis = means if key in levels else curve
                found.append(analysis(model, Input.of(key).column, within=within))
        if len(found) == before:
            left_out.append(Input.of(key).label)
    return found, left_out


def _curved(design: Design) -> list[str]:
    """The inputs of which the model has a power, or more than one function."""
    numerics = (v for term in design.terms for v in term if isinstance(v, Numeric))
    functions: dict[str, set[Node]] = {}
    for node in (node for variable in numerics for node in variable.nodes):
        if len(keys := keys_of([node])) == 1 and not is_lagged(keys[0]):
            functions.setdefault(keys[0], set()).add(node)
    return [
        key
        for key, own in functions.items()
        if len(own) > 1 or any(isinstance(one, Power) for one in own)
    ]


def whole_terms(design: Design) -> list[int]:
    """The places of those that hold a factor or part of a curve."""
    keys = {*design.factor_keys, *_curved(design)}
    return [index for index, term in enumerate(design.terms) if keys & set(keys_of_term(term))]


def effect_blocks(effects: Sequence[Effect], depth: int = 2) -> Iterator[Block]:
    """Two factors that slice each other share one table."""
    shown: set[int] = set()
    for place, effect in enumerate(effects):
        if place in shown:
            continue
        partners = (at for at, other in enumerate(effects) if _are_crossed(effect, other))
        partner = next(partners, None)
        if isinstance(effect, Means) and partner is not None:
            other = effects[partner]
            assert isinstance(other, Means)
            shown.add(partner)
            yield Section(column_name([*effect.of, *other.of]) or effect.title, depth)
            yield from (effect.slice_table(), other.slice_table(), *_two_way(effect, other))
        else:
            yield Section(effect.subject, depth)
            if isinstance(effect, Means) and effect.within:
                yield effect.slice_table()
            yield from effect.findings()
        with suppress(EsquadroError):  # There may be too much to draw.
            yield from (Figure([chart], chart.title) for chart in effect.charts())


def _are_crossed(one: Effect, other: Effect) -> bool:
    """And plain enough for one table, whose letters must have capitals."""
    if not (isinstance(one, Means) and isinstance(other, Means)):
        return False
    letters = [*one.letters(), *other.letters()]
    return (
        (one.of, one.within) == (other.within, other.of)
        and min(len(one.levels), len(other.levels)) <= _MOST_ACROSS
        and all(own and own.isalpha() and own.islower() for own in letters)
        and "median" not in one.means.columns
    )


def _two_way(one: Means, other: Means) -> Iterator[Block]:
    down, across = sorted((one, other), key=lambda own: -len(own.levels))
    height = len(down.levels)
    width = len(across.levels)
    cells = figure_cells(down.means, ["estimate", "std_error"])
    small = down.marks()
    capital = across.marks()
    rows: list[list[Cell]] = []
    for i, level in enumerate(down.levels):
        rows.append([down.shown(level)])
        for j in range(width):
            mean = cells[j * height + i][0]
            assert isinstance(mean, Number)
            rows[-1].append(
                replace(mean, stars=f" {small[j * height + i]}{capital[i * width + j].upper()}")
            )
    names = [level_title(across.of, across.shown(own)) for own in across.levels]
    text = "Adjusted means of {name}, by {one} and {other}"
    title = Message(
        text,
        name=one.fit.design.response.label,
        one=column_name(down.of),
        other=column_name(across.of),
    )
    yield Table([column_name(down.of), *names], rows, title)
    lead = Message(
        "Means that share a small letter in a column, or a capital in a row, do not differ by "
        "{test} at {percent:.4g}%."
    )
    said = [next(down.about_letters(lead))]
    if (in_columns := down.least_difference()) and (in_rows := across.least_difference()):
        text = "The least significant difference is {down} in a column, and {across} in a row."
        said.append(Message(text, down=in_columns, across=in_rows))
    yield Note(joined([*said, *down.notes], " "))


def effect_chapter(effects: Sequence[Effect], left_out: Sequence[str]) -> Iterator[Block]:
    if effects or left_out:
        yield Section(Message("Means and curves"))
    yield from effect_blocks(effects)
    if left_out:
        text = "Not shown here: {names}. See {option.means} and {option.curve}."
        yield Note(Message(text, names=listed(left_out)))


def significance(tests: Mapping[str, float | None], level: float) -> list[Message]:
    """From the p-values of some terms."""
    clear = [name for name, p in tests.items() if p is not None and p < 1 - level]
    unclear = [name for name, p in tests.items() if p is not None and name not in clear]
    leads = (
        Message("By their F tests, significant at the {percent:g}% level: {names}."),
        Message("Not significant at the {percent:g}% level: {names}."),
    )
    return [
        lead.filled(names=listed(names, 14), percent=100 * (1 - level))
        for lead, names in zip(leads, (clear, unclear), strict=True)
        if names
    ]


def effect_dicts(effects: Sequence[Effect]) -> dict[str, list[dict[str, Any]]]:
    return {
        "means": [own.to_dict() for own in effects if isinstance(own, Means)],
        "curves": [own.to_dict() for own in effects if isinstance(own, Curves)],
    }
