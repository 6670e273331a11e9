"""The singular values of a design, each to nearly full relative precision."""

from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats

# Eigenvalues are twice as quick as an SVD, which matters only for a wide design.
_WIDE = 64
_SMALL_EIGENVALUE = 1e-6
_HOPELESS_EIGENVALUE = 1e-12
_SINGULAR_RATIO_THAT_HOLDS = 1e4


class Spectrum(NamedTuple):
    """F = U·diag(values)·vectors', with the values positive and descending."""

    values: Floats
    vectors: Floats
    left: Floats | None
    """U, unless it can safely be had from the rest."""

    @property
    def eigenvalues(self) -> Floats:
        return np.square(self.values)

    def rotated(self, factor: Floats, coordinates: Floats) -> Floats:
        """U'·coordinates."""
        if self.left is not None:
            return self.left.T @ coordinates
        return (self.vectors / self.values).T @ (factor.T @ coordinates)


def triangle_of(columns: Floats) -> Floats:
    """The R of QR: the same cross-products, from fewer rows."""
    return np.asarray(np.linalg.qr(columns, "r"))


def decompose(factor: Floats, inverse: Floats | None) -> Spectrum:
    """`factor` has full row rank. Its `inverse`, if it has one, was rounded on its own."""
    if inverse is not None and len(factor) > _WIDE:
        eigenvalues, vectors = np.linalg.eigh(factor.T @ factor)
        if eigenvalues[0] > _HOPELESS_EIGENVALUE * eigenvalues[-1]:
            values = np.sqrt(eigenvalues[::-1])
            vectors = vectors[:, ::-1].copy()
            # Squaring cost the small ones digits, but the space that they span is sure.
            if few := int(np.count_nonzero(eigenvalues < _SMALL_EIGENVALUE * eigenvalues[-1])):
                _, values[-few:], turn = np.linalg.svd(triangle_of(factor @ vectors[:, -few:]))
                vectors[:, -few:] = vectors[:, -few:] @ turn.T
            return Spectrum(values, vectors, None)
    left, values, rows = np.linalg.svd(factor, full_matrices=False)
    if inverse is not None and len(values) and values[0] > _SINGULAR_RATIO_THAT_HOLDS * values[-1]:
        # An SVD is sure only of its large values, and those of the inverse are our small ones.
        columns, reciprocals, right = np.linalg.svd(inverse)
        small = 1 / reciprocals[::-1]
        with np.errstate(divide="ignore"):
            errors = np.maximum(values[0] / values[:-1], small[1:] / small[-1])
            errors /= np.maximum(1 - small[1:] / values[:-1], 0)
        cut = int(errors.argmin()) + 1
        values[cut:] = small[cut:]
        rows[cut:] = columns.T[::-1][cut:]
        left[:, cut:] = right[::-1][cut:].T
    return Spectrum(values, rows.T, left)
