"""Residuals held in memory, on which explanations can be tried one after another."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.inference.evidence import Evidence, added_terms_test

# Of a column's sum of squares: with less than this left, the model already holds it.
_NEW = 1e-10


class Addition(NamedTuple):
    """What some more columns would do."""

    test: Evidence
    gain: float
    """Twice that in the log-likelihood."""
    basis: Floats


@dataclass(frozen=True, eq=False)
class Residuals:
    """Matrices have a column for each row of the data."""

    basis: Floats
    """Orthonormal, and orthogonal to the values."""
    values: Floats
    df: int
    whiten: Callable[[Floats], Floats]
    """From columns as the user has them to columns like the basis."""

    @property
    def size(self) -> int:
        return len(self.values)

    @cached_property
    def rss(self) -> float:
        return float(self.values @ self.values) or 1e-300

    def score(self, gain: float, parameters: int, tries: int = 1) -> float:
        """Schwarz's, and less again for having been the best of several."""
        return gain - parameters * math.log(self.size) - 2 * math.log(tries)

    def additions(self, name: str, options: Sequence[Floats]) -> list[Addition]:
        """Each option is of whitened columns."""
        if not options:
            return []
        stacked = np.vstack(options)
        squares = np.vecdot(stacked, stacked)
        stacked -= stacked @ self.basis.T @ self.basis
        cuts = np.cumsum([len(option) for option in options])[:-1]
        found = []
        for columns, own in zip(np.split(stacked, cuts), np.split(squares, cuts), strict=True):
            basis = orthonormal(columns, own)
            explained = float(np.square(basis @ self.values).sum())
            test = added_terms_test(name, explained, self.rss, len(basis), self.df)
            gain = -self.df * math.log(max(1 - explained / self.rss, 1e-14))
            found.append(Addition(test, gain, basis))
        return found

    def extended(self, addition: Addition) -> "Residuals":
        basis = addition.basis
        values = self.values - basis @ self.values @ basis
        return Residuals(np.vstack([self.basis, basis]), values, self.df - len(basis), self.whiten)

    def filtered(self, whiten: Callable[[Floats], Floats]) -> "Residuals":
        """Fitted anew, with the rows whitened further."""
        columns = whiten(np.vstack([self.basis, self.values]))
        return residuals_of(columns, self.df, lambda own: whiten(self.whiten(own)))

    def replaced(self, values: Floats) -> "Residuals":
        return replace(self, values=values - self.basis @ values @ self.basis)


def residuals_of(columns: Floats, df: int, whiten: Callable[[Floats], Floats]) -> Residuals:
    """Of the last of these whitened columns, on the others."""
    basis = orthonormal(columns[:-1], np.vecdot(columns[:-1], columns[:-1]))
    return Residuals(basis, columns[-1], df, whiten).replaced(columns[-1])


def orthonormal(columns: Floats, squares: Floats) -> Floats:
    """A basis of their span. `squares` are theirs before anything was taken from them."""
    lengths = np.sqrt(np.where(squares > 0, squares, np.inf))
    values, vectors = np.linalg.eigh(columns @ columns.T / np.outer(lengths, lengths))
    real = values > _NEW
    basis: Floats = (vectors[:, real] / np.sqrt(values[real])).T / lengths @ columns
    return basis


def standardised(values: Floats) -> Floats:
    """Centred, and of a size that powers will not overflow."""
    centred = values - values.mean()
    unit: Floats = centred / (np.abs(centred).max() or 1.0)
    return unit
