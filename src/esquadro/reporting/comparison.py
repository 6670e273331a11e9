"""Models side by side, as a journal's table."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from esquadro.document import Cell, Document, Heading, Note, Number, Table, finite
from esquadro.document.numbers import shared_decimals
from esquadro.document.several import Composite, Responses
from esquadro.document.style import (
    Labels,
    Stars,
    checked_labels,
    current_style,
    key_to_stars,
    star_levels,
    stars_of,
)
from esquadro.document.tables import rows_of
from esquadro.errors import EsquadroError, names_of
from esquadro.message import Message, joined, listed, quoted
from esquadro.models.describe import term_cell
from esquadro.models.model import Coefficient, Model
from esquadro.models.support import Support
from esquadro.multilevel.describe import ABOUT_REML
from esquadro.reporting.traits import MEASURES, trait_rows, traits_of
from esquadro.sources import NameFinder
from esquadro.typography import Verbatim

_MOST_DECIMALS = 15


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Composite):
    models: Mapping[str, Model]
    shown: Mapping[str, Sequence[str]]
    """By the name of each row, the coefficients that go in it."""
    digits: int | None
    star_levels: Sequence[float]

    _PLUMBING = (*Composite._PLUMBING, "shown", "star_levels")

    def parts(self) -> list[Model]:
        return list(self.models.values())

    @property
    def table(self) -> pl.DataFrame:
        """A row for each model and term."""
        rows = [
            (name, row, own.estimate, own.std_error, own.p_value)
            for name, model in self.models.items()
            for row, own in self._coefficients(model).items()
        ]
        figures = dict.fromkeys(("estimate", "std_error", "p_value"), pl.Float64)
        schema = {"model": pl.String, "term": pl.String, **figures}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def to_dict(self) -> dict[str, Any]:
        models = [
            {"model": name, "formula": model.formula, "n": model.n}
            | {key: finite(getattr(model, key, math.nan)) for key in MEASURES}
            | {"coefficients": rows_of(model.coefficients)}
            | traits_of(model)
            for name, model in self.models.items()
        ]
        return {"models": models}

    def _coefficients(self, model: Model) -> dict[str, Coefficient]:
        unknown = np.full(len(model.terms), math.nan)
        each = zip(model.terms, np.transpose([*model.figures(), unknown]).tolist(), strict=True)
        own = {term: Coefficient(term, *values) for term, values in each}
        return {row: own[t] for row, terms in self.shown.items() for t in terms if t in own}

    def document(self) -> Document:
        models = self.parts()
        levels = self.star_levels or current_style().star_levels
        rows: list[list[Cell]] = [[Message("Response"), *(m.design.response.label for m in models)]]
        columns = list(map(self._coefficients, models))
        for row in self.shown:
            cells = [self._cells(column.get(row), levels) for column in columns]
            rows.append([term_cell(row), *(estimate for estimate, _ in cells)])
            rows.append([None, *(error for _, error in cells)])
        rules = [1, len(rows)]
        rows += trait_rows(models, self.digits)
        title = Message("Models side by side")
        table = Table([None, *map(Verbatim, self.models)], rows, caption=title, rules=rules)
        return [Heading(title), table, *map(Note, self._notes(levels))]

    def _cells(self, own: Coefficient | None, levels: Sequence[float]) -> tuple[Cell, Cell]:
        if own is None:
            return None, None
        if math.isnan(own.estimate):
            return Message("aliased"), None
        decimals = self.digits
        if decimals is None and own.std_error > 0:
            decimals = shared_decimals([own.std_error], 4)
        estimate = Number(own.estimate, 5, decimals, stars=stars_of(own.p_value, levels))
        return estimate, Number(own.std_error, 4, decimals, bracketed=True)

    def _notes(self, levels: Sequence[float]) -> Iterator[Message]:
        models = self.parts()
        said = [Message("Standard errors are in parentheses.")]
        yield joined([*said, key_to_stars(levels)] if levels else said, " ")
        terms = dict.fromkeys(term for model in models for term in model.terms)
        if hidden := len(terms) - sum(map(len, self.shown.values())):
            yield Message("Coefficients not shown: {count:,}.", count=hidden)
        if any(model.design.random for model in models):
            yield ABOUT_REML
        if not all(model.supports(Support.COMBINATIONS) for model in models):
            yield Message("Those of biased estimates leave out the bias, and give no interval.")
        if len({(model.n, model.design.response) for model in models}) > 1:
            yield Message("The rows or the responses differ, so R², AIC and BIC do not compare.")


def compare(
    *models: Any,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    rename: Labels = None,
    digits: int | None = None,
    stars: Stars = False,
) -> SideBySide:
    """Models side by side: several, a list of them, or a dict by their names.

    Args:
        models: Of any kind, loaded ones too.
        keep: The only coefficients or terms to show, in this order.
        drop: Those to leave out.
        rename: New names of rows. Coefficients of different models that get one name share a row.
        digits: The decimals of the estimates and their errors.
        stars: Mark p-values under 0.05, 0.01 and 0.001, or under the levels given.
    """
    is_collection = len(models) == 1 and isinstance(models[0], list | tuple | Mapping | Responses)
    given = models[0] if is_collection else models
    given = given.parts() if isinstance(given, Responses) else given
    if not isinstance(given, Mapping):
        given = {f"({number})": model for number, model in enumerate(given, start=1)}
    if not given or not all(isinstance(model, Model) for model in given.values()):
        raise EsquadroError("Give the fits to compare, as in eq.compare([one, other]).")
    if not (digits is None or (isinstance(digits, int) and 0 <= digits <= _MOST_DECIMALS)):
        raise EsquadroError(
            "{option.digits} takes a whole number from 0 to {most}.", most=_MOST_DECIMALS
        )
    shown = _rows(list(given.values()), names_of(keep), names_of(drop), checked_labels(rename))
    return SideBySide(
        {str(name): model for name, model in given.items()}, shown, digits, star_levels(stars)
    )


def _rows(
    models: Sequence[Model], keep: Sequence[str], drop: Sequence[str], rename: Mapping[str, str]
) -> dict[str, list[str]]:
    owned: dict[str, dict[str, None]] = {}
    for model in models:
        for column in model.layout.columns:
            for name in (column.label, *_names_of_term(model, column.term)):
                owned.setdefault(name, {})[column.label] = None
    finder = NameFinder(owned)

    def coefficients(names: Iterable[str]) -> list[str]:
        if unknown := [name for name in names if len(finder.matches(name)) != 1]:
            raise EsquadroError(
                "There is no coefficient {name}. The coefficients are {names}.",
                name=quoted(unknown[0]),
                names=listed(every, 20),
            )
        return [term for name in names for term in owned[finder.find(name)]]

    every = list(dict.fromkeys(term for model in models for term in model.terms))
    new_names = {}
    for name, text in rename.items():
        terms = coefficients([name])
        for term in terms:
            # The levels of a factor keep their own names, after its new one.
            is_level = term != finder.find(name) and term.endswith("]")
            new_names[term] = f"{text} {term.partition('[')[2][:-1]}" if is_level else text
    dropped = set(coefficients(drop))
    rows: dict[str, list[str]] = {}
    for term in dict.fromkeys(coefficients(keep) or every):
        if term not in dropped:
            rows.setdefault(new_names.get(term, term), []).append(term)
    for name, terms in rows.items():
        if terms[1:] and any(len(set(terms) & set(model.terms)) > 1 for model in models):
            raise EsquadroError(
                "Two coefficients of one model would be called {name}.", name=quoted(name)
            )
    return rows


def _names_of_term(model: Model, index: int | None) -> list[str]:
    """As typed, and by its columns: C(a):C(b) and a:b."""
    if index is None:
        return []
    return [model.design.term_labels[index], model.design.bare_term_labels[index]]
