"""The terms that a selection chooses among, and the fit of any set of them."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Numeric
from esquadro.formula.syntax import Constant, Name, Power
from esquadro.formula.terms import Term
from esquadro.linear.fit import Fit
from esquadro.validation.keeping import term_named
from esquadro.validation.training import Solutions, Training

Terms = frozenset[int]
_NO_NEW_DIRECTION = 1e-9
_LOST_IN_SUMS = 1e-7


class Subset(NamedTuple):
    terms: Terms
    rank: int
    """Of the terms' columns."""
    rss: float
    """As a share of the total sum of squares."""


class Candidates:
    """Columns of unit length and the target, by their coordinates. Any constant is taken out."""

    def __init__(self, fit: Fit, keep: Sequence[str]) -> None:
        self.fit = fit
        self._keep = keep
        design = fit.scalings.whole
        projection = design.projection
        layout = projection.layout
        if not (len(design.columns) and projection.total_norm):
            raise EsquadroError("No predictor varies, or the response does not: nothing to select.")
        self.labels = layout.design.term_labels
        self.columns: Floats = np.vstack([design.factor, np.zeros(len(design.columns))])
        self.target = np.append(design.target, projection.residual_norm) / projection.total_norm
        self.owners = np.array([layout.columns[j].term for j in design.columns.tolist()])
        self.tolerance = _NO_NEW_DIRECTION * design.is_singular
        self.df_total = fit.n - fit.projection.df_absorbed - design.centred
        self.terms = frozenset(self.owners.tolist())
        terms = layout.design.terms
        plain = all(len(term) == 1 and _power(term) == (term, 1) for term in terms)
        self.needs = {
            j: frozenset(() if plain else (i for i in self.terms if _is_lower(terms[i], terms[j])))
            for j in self.terms
        }
        """The terms that each one may not go without."""
        kept = {term_named(layout.design, name) for name in keep} & self.terms
        self.kept = frozenset(kept.union(*(self.needs[j] for j in kept)))
        self.floor = (1e-14 * projection.norms[-1] / projection.total_norm) ** 2
        """An RSS that is only the rounding of the data."""
        self.full = self.fitted(self.terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return Candidates, (self.fit, self._keep)

    @property
    def has_own_columns(self) -> bool:
        """And not an intercept in place of one of them."""
        return self.fit.scalings.whole.projection.layout.labels == self.fit.terms

    @property
    def _slopes(self) -> Integers:
        return self.fit.scalings.whole.columns - int(self.fit.design.intercept)

    def on(self, training: Training) -> "Candidates":
        """The same terms, on some folds of the rows. It must have its own columns."""
        own = copy(self)
        own.columns = training.columns[self._slopes].T
        own.target = training.target / (training.deviation or 1.0)
        own.df_total -= int(training.folds.counts[~training.chosen].sum())
        is_singular = np.linalg.matrix_rank(own.columns, _LOST_IN_SUMS) < len(own.owners)
        own.tolerance = _LOST_IN_SUMS * is_singular
        own.full = own.fitted(own.terms)
        return own

    def solutions(self, training: Training, models: Sequence[Terms]) -> Solutions:
        """Least squares on each set of terms, for candidates that are `on` the training set."""
        slopes = np.zeros((len(models), len(self.owners)))
        for row, terms in zip(slopes, models, strict=True):
            if (own := np.isin(self.owners, list(terms))).any():
                row[own] = np.linalg.lstsq(self.columns[:, own], training.target, _LOST_IN_SUMS)[0]
        return Solutions(slopes, self._slopes)

    def fitted(self, terms: Terms) -> Subset:
        span = self._span(self._own(terms))
        return Subset(terms, len(span.T), float(np.square(_less(self.target, span)).sum()))

    def beyond_kept(self) -> tuple[Floats, Integers]:
        """What the kept terms leave of the other columns and the target; and the columns' terms."""
        free = ~np.isin(self.owners, list(self.kept))
        columns = np.column_stack([self.columns[:, free], self.target])
        return _less(columns, self._span(self._own(self.kept))), self.owners[free]

    def additions(self, model: Subset) -> list[Subset]:
        """Each allowed term added in turn."""
        span = self._span(self._own(model.terms))
        found = []
        columns = _less(self.columns, span)
        target = _less(self.target, span)
        for j in sorted(self.terms - model.terms):
            if self.needs[j] <= model.terms:
                new = self._span(columns[:, self.owners == j])
                rss = float(np.square(target - new @ (target @ new)).sum())
                found.append(Subset(model.terms | {j}, model.rank + len(new.T), rss))
        return [one for one in found if model.rank < one.rank < self.df_total]

    def removals(self, model: Subset) -> list[tuple[Subset, float]]:
        """Each allowed term taken out in turn, with its VIF per column."""
        free = sorted(model.terms - self.kept.union(*(self.needs[j] for j in model.terms)))
        own = self._own(model.terms)
        if model.rank < len(own.T):
            smaller = {j: self.fitted(model.terms - {j}) for j in free}
            widths = {j: np.count_nonzero(self.owners == j) for j in free}
            return [
                (one, math.inf if model.rank - one.rank < widths[j] else 1.0)
                for j, one in smaller.items()
            ]
        span, triangle = np.linalg.qr(own)
        inverse = np.linalg.inv(triangle)
        along = self.target @ span
        found = []
        owners = self.owners[np.isin(self.owners, list(model.terms))]
        spreads = np.vecdot(inverse, inverse)
        vifs = dict(zip(owners.tolist(), (spreads * np.vecdot(own.T, own.T)).tolist(), strict=True))
        costs = dict(zip(owners.tolist(), ((inverse @ along) ** 2 / spreads).tolist(), strict=True))
        counts = np.bincount(owners)
        for j in free:
            if counts[j] == 1:
                found.append(
                    (Subset(model.terms - {j}, model.rank - 1, model.rss + costs[j]), vifs[j])
                )
                continue
            directions, sizes = _orthonormal(inverse[owners == j].T)
            vif = np.exp(2 * np.log(sizes * _orthonormal(own[:, owners == j])[1]).mean())
            rss = model.rss + float(np.square(along @ directions).sum())
            found.append((Subset(model.terms - {j}, model.rank - len(sizes), rss), float(vif)))
        return found

    def _own(self, terms: Iterable[int]) -> Floats:
        return self.columns[:, np.isin(self.owners, list(terms))]

    def _span(self, columns: Floats) -> Floats:
        if not self.tolerance or not columns.size:
            return _orthonormal(columns)[0]
        left, values, _ = np.linalg.svd(columns, full_matrices=False)
        return left[:, values > self.tolerance]


def _orthonormal(columns: Floats) -> tuple[Floats, Floats]:
    """The Q of QR, and the sizes of R's diagonal."""
    if columns.shape[1] == 1:
        length = np.sqrt(np.square(columns).sum(axis=0))
        return columns / length, length
    directions, triangle = np.linalg.qr(columns)
    return directions, np.abs(triangle.diagonal())


def _less(columns: Floats, span: Floats) -> Floats:
    """Twice, since once leaves the rounding of a column that the span nearly holds."""
    for _ in range(2):
        columns = columns - span @ (span.T @ columns)
    return columns


def _power(term: Term) -> tuple[object, float]:
    """A term's base and degree, where it is one power."""
    match getattr(term[0], "nodes", None) if len(term) == 1 else None:
        case (Power(Name() as base, Constant(float(degree))),) if (
            degree.is_integer() and degree > 1
        ):
            return (Numeric((base,), ""),), degree
    return term, 1


def _is_lower(one: Term, other: Term) -> bool:
    """As a is than a:b, and x than I(x^2)."""
    base, degree = _power(one)
    other_base, other_degree = _power(other)
    return set(one) < set(other) or (base == other_base and degree < other_degree)
