"""The design in columns of unit length, Z, on which collinearity and ridge are defined."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.errors import EsquadroError
from esquadro.formula.layout import INTERCEPT, Column
from esquadro.moments.exact import ExactMoments
from esquadro.regression.estimate import Estimate
from esquadro.regression.solution import ALIAS_TOLERANCE
from esquadro.regression.solve_exact import solve_exact
from esquadro.regression.solve_fast import solve_again
from esquadro.regression.spectrum import Spectrum, decompose, triangle_of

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

    def __init__(self, estimate: Estimate, centred: bool, with_aliased: bool = False) -> None:
        """Centring takes an intercept. Constant columns are always left out."""
        self.estimate, self.centred = estimate, centred
        solution, whole = estimate.solution, estimate.factor()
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
        labels = self.estimate.layout.labels
        return [labels[j] for j in self.columns.tolist()]

    @property
    def is_singular(self) -> bool:
        return len(self.columns) > len(self._kept)

    @cached_property
    def inverse(self) -> Floats:
        """Of `factor`, where that is not singular."""
        whitening = self.estimate.solution.whitening()
        inverse: Floats = whitening[np.ix_(self._kept, self._kept)] * self.lengths[:, None]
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
        layout = self.estimate.layout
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

    def __init__(self, estimate: Estimate) -> None:
        self._estimate = estimate

    @cached_property
    def centred(self) -> Standardised:
        if self._estimate.absorption:  # Absorbing has centred the columns.
            return self.uncentred
        return Standardised(_with_intercept(self._estimate), centred=True)

    @cached_property
    def uncentred(self) -> Standardised:
        return Standardised(self._estimate, centred=False)

    @property
    def own(self) -> Standardised:
        """The one that governs the variances of the fit's slopes."""
        return self.centred if self._estimate.solution.has_constant else self.uncentred

    @cached_property
    def whole(self) -> Standardised:
        """With the aliased columns, which a biased estimator can use."""
        if not self._estimate.solution.aliased.any():
            return self.own
        return Standardised(self.own.estimate, self.own.centred, with_aliased=True)


def _with_intercept(estimate: Estimate) -> Estimate:
    """Where the columns already add up to a constant, the intercept takes the place of one."""
    layout, moments, aliased = estimate.layout, estimate.moments, estimate.solution.aliased
    if layout.design.intercept:
        return estimate

    def without(place: int | None) -> Estimate:
        columns = (column for j, column in enumerate(layout.columns) if j != place)
        other = replace(
            layout,
            design=replace(layout.design, intercept=True),
            columns=(Column(INTERCEPT, None, 0), *columns),
        )
        if moments is None:
            raise EsquadroError("After GLS, this needs a model with an intercept.")
        if isinstance(moments, ExactMoments):
            return estimate._replace(layout=other, solution=solve_exact(moments, other))
        solution = solve_again(moments, other, same_span=place is not None)
        return estimate._replace(layout=other, solution=solution)

    if levels := [j for j in layout.constant if not aliased[j]]:
        return without(levels[0])
    wider = without(None)
    (displaced,) = np.nonzero(wider.solution.aliased[1:] & ~aliased)
    return without(int(displaced[0])) if len(displaced) else wider
