"""Opening rows that a model was not fitted to, so that they read as its own did."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from esquadro.absorption.effects import Absorption
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import levels_of
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.syntax import text_constants
from esquadro.message import listed, quoted
from esquadro.sources import NameFinder, Source, open_source
from esquadro.sources.opening import Fitted


def text_levels(
    design: Design, levels: Mapping[str, Sequence[str]], absorption: Absorption | None
) -> dict[str, Sequence[str]]:
    """By column, absorbed ones too."""
    types = design.types
    levels = dict(levels)
    keys = absorption.dummies.crossing.keys if absorption else []
    for names, frame in zip(design.absorbed, keys, strict=True):
        for name, column in zip(names, frame, strict=True):
            if types[name].kind == "text" and name not in levels:
                levels[name] = column.unique(maintain_order=True).to_list()
    return {name: own for name, own in levels.items() if types[name].kind == "text"}


def open_new(
    design: Design,
    levels: Mapping[str, Sequence[str]],
    data: Any,
    options: Mapping[str, Any],
    keep: Sequence[str] | None,
) -> Source:
    """Levels such as 01 stay text if they were in the fit, and so do the columns only copied.

    `keep` names those, and is None for rows that are to be fitted rather than predicted.
    """
    fitted = Fitted(design.types, levels, predicts=keep is not None)
    finder = NameFinder(design.types)
    copied = [name for name in keep or () if not finder.matches(name)]
    mentioned = text_constants(design.formula, design.where)
    factors = (*design.absorbed_keys, *design.group_keys, *([design.panel] if design.panel else ()))
    return open_source(data, options, factors, mentioned, fitted, copied)


def conversions(design: Design, source: Source) -> dict[str, Callable[[Any], pl.Series]]:
    """Dates count days and times seconds, so each must be given as the fit had it."""
    conversions: dict[str, Callable[[Any], pl.Series]] = {}
    factors = {*design.factor_keys, *design.absorbed_keys}
    for key in design.predictor_keys:
        if key not in design.types:
            continue
        kinds = design.types[key].kind, source.type_of(source.finder.find(key)).kind
        if kinds == ("datetime", "date"):
            conversions[key] = lambda dates: dates.cast(pl.Datetime("us"))
        elif kinds == ("date", "datetime") and key in factors:
            conversions[key] = lambda times: times.dt.date()
        elif kinds == ("date", "datetime"):
            conversions[key] = lambda times: times.dt.epoch("ms") / 86_400_000
        elif (
            key not in factors
            and len({*kinds} | {"number", "integer"}) > 2
            and kinds[0] != kinds[1]
        ):
            raise EsquadroError(
                "Column {name} is of type {new} here, but was of type {old} in the fit. Convert "
                "it.",
                name=quoted(key),
                old=kinds[0],
                new=kinds[1],
            )
    return conversions


def check_levels(levels: Mapping[str, Sequence[str]], rows: Rows) -> None:
    for key, known in levels.items():
        codes, names = levels_of(key, rows.values(key))
        if unseen := set(names).difference(known):
            position = int(np.isin(codes, [names.index(name) for name in unseen]).argmax())
            raise EsquadroError(
                "Column {name} has the level {level} on row {row}, which the fit never saw. "
                "Its levels are {known}.",
                name=quoted(key),
                level=quoted(names[codes[position]]),
                row=rows.numbers()[position],
                known=listed(known),
            )
