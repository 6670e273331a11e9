"""The figures and the dependencies that a diagnosis of collinearity finds."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.dependence.causes import Cause, find_cause
from esquadro.dependence.search import near_dependencies
from esquadro.document import Equation
from esquadro.document.tables import table_of
from esquadro.linear.fit import Fit, OfFit
from esquadro.solving.relations import aliases
from esquadro.solving.standardised import Standardised

# An estimate this many standard errors from zero is known to within about a half.
_CLEAR_OF_ZERO = 4.0
_MOST_EXACT_CAUSES = 20
_STRONGEST_PAIRS = 10


class Components(NamedTuple):
    """The eigenvalues of the columns' scaled cross-products, the largest first."""

    terms: list[str]
    eigenvalues: Floats
    condition_indices: Floats
    proportions: Floats
    """A row for each eigenvalue: the share of each coefficient's variance that it causes."""
    eigenvalue_ratio: float

    @property
    def band(self) -> str:
        ratio = self.eigenvalue_ratio
        return "strong" if ratio > 1000 else "moderate" if ratio >= 100 else "weak"


class Dependency(NamedTuple):
    """A dependency, exact or near."""

    equation: Equation
    unexplained: float
    harmed: dict[str, float]
    """The factor by which it widens the interval of each coefficient that it touches."""
    unharmed: list[str]
    cause: Cause | None
    harmless: bool


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(OfFit):
    fit: Fit
    matrices: bool
    """Whether printing shows every matrix whole."""

    @cached_property
    def terms(self) -> pl.DataFrame:
        """A row for each term: df, vif (GVIF where df > 1), tolerance and vif_per_column."""
        rows = self._centred.inflations
        vif = np.array([row.vif for row in rows])
        columns = {
            "term": [row.term for row in rows],
            "df": [row.df for row in rows],
            "vif": vif,
            "tolerance": 1 / vif,
            "vif_per_column": np.array([row.per_column for row in rows]),
        }
        if not self.fit.projection.has_constant:
            uncentred = self.fit.scalings.uncentred.inflations
            columns["vif_uncentered"] = np.array([row.vif for row in uncentred])
        return table_of(columns)

    @cached_property
    def columns(self) -> pl.DataFrame:
        """A row for each estimated slope: its own vif, and its standardized estimate."""
        design = self.fit.scalings.governing
        vif = dict(zip(self._centred.labels, self._centred.vif.tolist(), strict=True))
        return table_of(
            {
                "term": design.labels,
                "vif": np.array([vif.get(label, math.nan) for label in design.labels]),
                "standardized": design.slopes / (design.projection.total_norm or math.nan),
            }
        )

    @property
    def max_vif(self) -> float:
        return max(self._comparable_vifs, default=math.nan)

    @property
    def mean_vif(self) -> float:
        return math.fsum(self._comparable_vifs) / (len(self._comparable_vifs) or math.nan)

    @cached_property
    def centered(self) -> Components:
        """SAS's COLLINOINT."""
        return _components(self._centred)

    @cached_property
    def uncentered(self) -> Components:
        """SAS's COLLIN, after Belsley."""
        return _components(self.fit.scalings.uncentred)

    @cached_property
    def correlations(self) -> Floats:
        """Among the columns, in the order of `centered.terms`."""
        return _correlations(self._centred.factor.T)

    @cached_property
    def estimate_correlations(self) -> Floats:
        """SAS's CORRB, in the order of `uncentered.terms`."""
        return _correlations(self.fit.scalings.uncentred.inverse)

    @cached_property
    def pairs(self) -> list[tuple[str, str, float]]:
        """The most strongly correlated columns."""
        strength = np.triu(np.abs(self.correlations) + 1, 1)
        labels = self.centered.terms
        # As many rows each have a pair this strong, so no weaker one need be sorted.
        floor = np.sort(strength.max(axis=1, initial=1))[-_STRONGEST_PAIRS:].min(initial=2)
        rows, columns = np.nonzero(strength >= floor)
        top = np.argsort(-strength[rows, columns], kind="stable")[:_STRONGEST_PAIRS]
        places = zip(rows[top].tolist(), columns[top].tolist(), strict=True)
        return [(labels[i], labels[j], float(self.correlations[i, j])) for i, j in places]

    @cached_property
    def exact_dependencies(self) -> list[Dependency]:
        found = []
        places = self._places
        for count, (equation, _) in enumerate(aliases(self.fit.projection)):
            columns = [places[equation.left], *(places[n] for _, n in equation.terms if n)]
            cause = find_cause(self.fit, equation, columns) if count < _MOST_EXACT_CAUSES else None
            found.append(Dependency(equation, 0.0, {}, [], cause, False))
        return found

    @cached_property
    def dependencies(self) -> list[Dependency]:
        """The near ones, strongest first, each found once the earlier ones are set aside."""
        design = self.fit.scalings.governing
        labels = design.labels
        clear = np.abs(design.slopes) > _CLEAR_OF_ZERO * design.projection.sigma * np.sqrt(
            design.vif
        )
        found = []
        for left, members, equation, unexplained, order, widening in near_dependencies(design):
            harmed = {labels[j]: float(size) for j, size in zip(order, widening, strict=True)}
            places = [self._places[labels[j]] for j in (left, *members)]
            cause = find_cause(self.fit, equation, places, unexplained)
            unharmed = [label for label in labels if label not in harmed]
            harmless = cause.harmless or bool(clear[order].all())
            found.append(Dependency(equation, unexplained, harmed, unharmed, cause, harmless))
        return found

    @property
    def table(self) -> pl.DataFrame:
        return self.terms

    @property
    def _centred(self) -> Standardised:
        return self.fit.scalings.centred

    @cached_property
    def _comparable_vifs(self) -> list[float]:
        return [row.per_column for row in self._centred.inflations if row.df]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {label: j for j, label in enumerate(self.fit.terms)}


def _components(design: Standardised) -> Components:
    values, vectors, _ = design.spectrum
    shares = np.square(vectors / values)
    indices = values[:1] / values
    ratio = float(indices[-1]) ** 2 if len(values) else math.nan
    return Components(design.labels, values**2, indices, shares.T / shares.sum(axis=1), ratio)


def _correlations(rows: Floats) -> Floats:
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    matrix: Floats = unit @ unit.T
    matrix.clip(-1, 1, out=matrix)
    np.fill_diagonal(matrix, 1.0)
    return matrix
