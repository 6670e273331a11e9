"""Wright's path analysis: each correlation with the response, as direct and indirect effects."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.document import Block, Cell, Document, Facts, Note, Number, Table, brief, headers
from esquadro.document.charts import Chart, PathDiagram
from esquadro.document.tables import rows_of, table_of
from esquadro.errors import EsquadroError
from esquadro.linear.fit import require_fit
from esquadro.linear.notes import row_notes
from esquadro.linear.saving import VERSION, model_text
from esquadro.message import Message, listed
from esquadro.models.describe import heading
from esquadro.models.model import Model
from esquadro.models.support import Support
from esquadro.shrinkage.api import ridge
from esquadro.shrinkage.results import Ridge
from esquadro.solving.standardised import TROUBLESOME_VIF

_MOST_DRAWN = 12
_MOST_ACROSS = 30


class PathAnalysis(Ridge):
    @cached_property
    def effects(self) -> pl.DataFrame:
        """A row for each term: its `direct` and `indirect` effects, and its `correlation`."""
        design = self.problem.design
        columns = {
            "term": design.labels,
            "direct": self._direct,
            "indirect": self._via.sum(axis=1),
            "correlation": self._with_response,
            "vif": self.outcome.vif[0, design.columns],
        }
        return table_of(columns)

    @cached_property
    def indirect(self) -> pl.DataFrame:
        """A row for each term and each other one, `via` which it acts."""
        labels = pl.Series(self.problem.design.labels)
        terms, others = np.nonzero(~np.eye(len(labels), dtype=bool))
        return table_of(
            {"term": labels[terms], "via": labels[others], "effect": self._via[terms, others]}
        )

    @property
    def r2(self) -> float:
        """Σ direct × correlation, as breeders have it. With a k, it is under that of ridge."""
        return float(self._direct @ self._with_response)

    @property
    def residual_effect(self) -> float:
        return math.sqrt(max(1 - self.r2, 0.0))

    @property
    def table(self) -> pl.DataFrame:
        return self.effects

    @property
    def _direct(self) -> Floats:
        return np.array(self.outcome.standardized[0, self.problem.design.columns])

    @cached_property
    def _correlations(self) -> Floats:
        root = self.problem.vectors * self.problem.values
        correlations: Floats = root @ root.T
        return correlations

    @cached_property
    def _via(self) -> Floats:
        via = self._correlations * self._direct
        np.fill_diagonal(via, 0.0)
        return via

    @property
    def _with_response(self) -> Floats:
        problem = self.problem
        return problem.vectors @ (problem.values * problem.along) / problem.projection.total_norm

    def to_dict(self) -> dict[str, Any]:
        labels = self.problem.design.labels
        terms = rows_of(self.effects)
        for row, own in zip(terms, self._via.tolist(), strict=True):
            row["via"] = {
                name: effect
                for name, effect in zip(labels, own, strict=True)
                if name != row["term"]
            }
        return {
            "formula": self.formula,
            "n": self.n,
            "k": None if math.isnan(self.k) else self.k,
            "rule": self.rule,
            "terms": terms,
            "r2": self.r2,
            "residual_effect": self.residual_effect,
            "notes": list(map(str, self._notes())),
        }

    def document(self) -> Document:
        facts: list[tuple[Message, Cell]] = [
            (Message("Observations"), self.n),
            (Message("R²"), Number(self.r2, decimals=4)),
            (Message("Residual effect"), Number(self.residual_effect, decimals=4)),
            *([(Message("k"), Number(self.k, trim=True))] if self.k > 0 else ()),
        ]
        title = heading(Message("Path analysis"), self)
        return [
            title,
            Facts(facts, Message("Measures of fit")),
            *self._tables(),
            *map(Note, self._notes()),
        ]

    def _tables(self) -> Iterator[Block]:
        rows: list[list[Cell]] = [
            [term, *(Number(value, decimals=4) for value in effects), Number(vif, decimals=2)]
            for term, *effects, vif in self.effects.rows()
        ]
        titles = headers("Term", "Direct", "Indirect", "Correlation", "VIF")
        yield Table(
            titles, rows, caption=Message("Effects on {name}", name=self.design.response.label)
        )
        labels = self.problem.design.labels
        if 1 < len(labels) <= _MOST_ACROSS:
            rows = [
                [
                    term,
                    *(None if i == j else Number(value, decimals=4) for j, value in enumerate(own)),
                ]
                for i, (term, own) in enumerate(zip(labels, self._via.tolist(), strict=True))
            ]
            yield Table(
                [Message("Term"), *labels], rows, Message("Indirect effects, via each other term")
            )

    def _notes(self) -> Iterator[Message]:
        if self.k == 0:
            yield Message("Each correlation is the direct effect plus the indirect ones.")
        else:
            yield Message(
                "With a ridge constant the effects are biased, and each correlation is (1 + k) "
                "times the direct effect, plus the indirect ones."
            )
        if self.choice.boundary:
            yield self.choice.boundary
        if (vif := float(np.nanmax(self.outcome.vif))) > TROUBLESOME_VIF * (1 + 1e-9):
            text = (
                "The largest VIF is {vif}, so these effects are unsteady. Drop a term, or give "
                "{option.k:vif}."
            )
            yield Message(text, vif=brief(vif))
        used = set(self.problem.design.labels)
        if constant := [own.label for own in self.layout.slopes if own.label not in used]:
            yield Message("Constant, and so left out: {names}.", names=listed(constant))
        if len(used) > _MOST_DRAWN:
            yield Message(
                "The diagram has only the {most} largest direct effects.", most=_MOST_DRAWN
            )
        if self.problem.projection.absorption:
            yield Message("The correlations are those within the absorbed groups.")
        yield Message("They are causes only if the diagram is right, which these data cannot show.")
        yield from row_notes(self.design, self.problem.projection.tally)

    def charts(self) -> list[Chart]:
        shown = np.sort(np.argsort(-np.abs(self._direct), kind="stable")[:_MOST_DRAWN])
        diagram = PathDiagram(
            causes=[self.problem.design.labels[j] for j in shown],
            direct=self._direct[shown],
            correlations=self._correlations[np.ix_(shown, shown)],
            response=self.design.response.label,
            residual=self.residual_effect,
        )
        caption = Message(
            "Arrows are the direct effects of up to {most} terms, and arcs their largest "
            "correlations. Dashes mark what is negative.",
            most=_MOST_DRAWN,
        )
        return [Chart(Message("Path diagram"), caption, [diagram], is_for_print=True)]

    def saved(self) -> str:
        return model_text(
            self.problem.fit.at_level(self.level), shrinkage=self._settings(), version=VERSION
        )

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"method": "path"}


def path(
    fit: Model,
    k: float | str | Mapping[str, float] | None = None,
    *,
    max_vif: float = TROUBLESOME_VIF,
) -> PathAnalysis:
    """Path analysis of a least-squares fit, which may be loaded. `k` is as for `ridge`."""
    plain = require_fit(fit, Message("Path analysis"), Support.LEAST_SQUARES)
    if not (plain.projection.has_constant and plain.projection.total_norm):
        raise EsquadroError(
            "Path analysis is of correlations, so it needs an intercept, and a response that "
            "varies."
        )
    if len(plain.terms) > limits.PATH_TERMS:
        raise EsquadroError(
            "Path analysis takes at most {most} coefficients.", most=limits.PATH_TERMS
        )
    shrunk = ridge(plain, 0.0 if k is None else k, max_vif=max_vif)
    if shrunk.k == 0 and shrunk.problem.design.is_singular:
        raise EsquadroError(
            "Some terms are exact combinations of others, so their direct effects cannot be told "
            "apart. Drop one, or give a {option.k} above 0; {option.collinearity} names them."
        )
    return PathAnalysis(fit.request, fit.source, shrunk.problem, shrunk.choice, shrunk.rule)
