"""Cholesky's factor and its inverse. Only a large one is worth loading SciPy for."""

import numpy as np

from esquadro.arrays import Floats

SMALL_ORDER = 50


def cholesky(products: Floats) -> Floats | None:
    """The upper factor, unless the matrix is not positive definite."""
    if len(products) >= SMALL_ORDER:
        from scipy.linalg.lapack import dpotrf

        factor, failed = dpotrf(products.T)
        return None if failed else factor
    try:
        return np.asarray(np.linalg.cholesky(products).T, np.float64)
    except np.linalg.LinAlgError:
        return None


def inverted(factor: Floats) -> Floats:
    if len(factor) >= SMALL_ORDER:
        from scipy.linalg.lapack import dtrtri

        return np.asarray(dtrtri(factor)[0])
    # Nothing lies under the diagonal to pivot on, so this is back substitution.
    return np.asarray(np.linalg.inv(factor), np.float64)
