"""The design in columns of unit length, Z, on which collinearity and ridge are defined."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.errors import EsquadroError
from esquadro.formula.design import INTERCEPT
from esquadro.formula.layout import Column
from esquadro.moments.exact import ExactMoments
from esquadro.solving.exact import solve_exact
from esquadro.solving.fast import solve_again
from esquadro.solving.projection import Projection
from esquadro.solving.solution import ALIAS_TOLERANCE
from esquadro.solving.spectrum import Spectrum, decompose, triangle_of

TROUBLESOME_VIF = 10.0


class Inflation(NamedTuple):
    term: str
    df: int
    vif: float
    """Fox and Monette's GVIF for several columns; NaN for an aliased term."""
    per_column: float
    """GVIF^(1/df), which compares with a VIF."""


class Standardised:
    """Z, by its coordinates in the orthonormal basis, so that Z'Z = factor'·factor."""

    def __init__(self, projection: Projection, centred: bool, with_aliased: bool = False) -> None:
        """Centring takes an intercept. Constant columns are always left out."""
        self.projection = projection
        self.centred = centred
        solution = projection.solution
        whole = projection.factor()
        first = int(centred)
        self._kept = kept = np.flatnonzero(~solution.aliased)[first:]
        self.columns: Integers = kept
        """The place of each column in the layout."""
        if with_aliased:
            floor = 2 * ALIAS_TOLERANCE * solution.norms[:-1]
            varies = np.linalg.norm(whole[first:, :-1], axis=0) > floor
            self.columns = np.flatnonzero(varies | ~solution.aliased)[first:]
        unscaled = whole[np.ix_(kept, self.columns)]
        self.lengths: Floats = np.linalg.norm(unscaled, axis=0)
        self.factor: Floats = unscaled / self.lengths
        self.target: Floats = whole[kept, -1]
        self.offsets: Floats = whole[0, self.columns] / self.lengths * centred
        """√n times the mean that each column had."""

    @property
    def labels(self) -> list[str]:
        labels = self.projection.layout.labels
        return [labels[j] for j in self.columns.tolist()]

    @property
    def slopes(self) -> Floats:
        """Those of least squares on Z."""
        return self.projection.coefficients[self.columns] * self.lengths

    @property
    def is_singular(self) -> bool:
        return len(self.columns) > len(self._kept)

    @cached_property
    def inverse(self) -> Floats:
        """Of `factor`, where that is not singular."""
        inverse_factor = self.projection.solution.inverse_factor()
        inverse: Floats = inverse_factor[np.ix_(self._kept, self._kept)] * self.lengths[:, None]
        return inverse

    @cached_property
    def spectrum(self) -> Spectrum:
        return decompose(self.factor, None if self.is_singular else self.inverse)

    @cached_property
    def vif(self) -> Floats:
        vif: Floats = np.vecdot(self.inverse, self.inverse)
        return vif

    @cached_property
    def inflations(self) -> list[Inflation]:
        """One for each term."""
        layout = self.projection.layout
        members: list[list[int]] = [[] for _ in layout.design.terms]
        for place, j in enumerate(self.columns.tolist()):
            if (term := layout.columns[j].term) is not None:
                members[term].append(place)
        return list(map(self._inflation, layout.design.term_labels, members))

    def _inflation(self, term: str, places: list[int]) -> Inflation:
        if len(places) < 2:
            vif = float(self.vif[places[0]]) if places else np.nan
            return Inflation(term, len(places), vif, vif)
        # det R₁₁ · det (R⁻¹)₁₁, each from its square root.
        parts: list[Floats] = [self.factor[:, places], self.inverse[places].T]
        log = sum(2 * np.log(np.abs(triangle_of(part).diagonal())).sum() for part in parts)
        with np.errstate(over="ignore"):
            return Inflation(
                term, len(places), float(np.exp(log)), float(np.exp(log / len(places)))
            )


class Scalings:
    """The standardised designs of one fit, each worked out once."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection

    @cached_property
    def centred(self) -> Standardised:
        if self._projection.absorption:  # Absorbing has centred the columns.
            return self.uncentred
        return Standardised(_with_intercept(self._projection), centred=True)

    @cached_property
    def uncentred(self) -> Standardised:
        return Standardised(self._projection, centred=False)

    @property
    def governing(self) -> Standardised:
        """The one that governs the variances of the fit's slopes."""
        return self.centred if self._projection.solution.has_constant else self.uncentred

    @cached_property
    def whole(self) -> Standardised:
        """With the aliased columns, which a biased estimator can use."""
        if not self._projection.solution.aliased.any():
            return self.governing
        return Standardised(self.governing.projection, self.governing.centred, with_aliased=True)


def _with_intercept(projection: Projection) -> Projection:
    """Where the columns already add up to a constant, the intercept takes the place of one."""
    layout = projection.layout
    moments = projection.moments
    aliased = projection.solution.aliased
    if layout.design.intercept:
        return projection

    def without(place: int | None) -> Projection:
        columns = (column for j, column in enumerate(layout.columns) if j != place)
        other = replace(
            layout,
            design=replace(layout.design, intercept=True),
            columns=(Column(INTERCEPT, None, 0), *columns),
        )
        if moments is None:
            raise EsquadroError("After GLS, this needs a model with an intercept.")
        if isinstance(moments, ExactMoments):
            return projection._replace(layout=other, solution=solve_exact(moments, other))
        solution = solve_again(moments, other, same_span=place is not None)
        return projection._replace(layout=other, solution=solution)

    if levels := [j for j in layout.constant if not aliased[j]]:
        return without(levels[0])
    wider = without(None)
    (displaced,) = np.nonzero(wider.solution.aliased[1:] & ~aliased)
    return without(int(displaced[0])) if len(displaced) else wider
