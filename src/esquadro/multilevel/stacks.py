"""Many small matrices at once, along the first axis. Most are 1 × 1, where LAPACK is slow."""

import numpy as np

from esquadro.arrays import Floats

_LARGE = 64


def stacked_times(left: Floats, right: Floats) -> Floats:
    if left.shape[-1] == 1:
        return left * right
    if right.ndim == 2:
        product: Floats = left.reshape(-1, len(right)) @ right
        return product.reshape(*left.shape[:-1], -1)
    return left @ right


def inverted(matrices: Floats) -> tuple[Floats, float]:
    """With the sum of their log determinants. They are positive definite, and may be overwritten.

    Only their lower triangles are read; those of the large ones alone are returned.
    """
    size = matrices.shape[1]
    if size == 1:
        return 1 / matrices, float(np.log(matrices).sum())
    if size <= _LARGE:
        roots = np.linalg.cholesky(matrices)
        inverses = np.linalg.inv(roots)
        return inverses.mT @ inverses, 2 * float(np.log(roots.diagonal(0, 1, 2)).sum())
    from scipy.linalg import lapack

    log_determinant = 0.0
    for matrix in matrices:
        root, failed = lapack.dpotrf(matrix.T, clean=False, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        log_determinant += 2 * float(np.log(root.diagonal()).sum())
        lapack.dpotri(root, overwrite_c=True)
    return matrices, log_determinant


def symmetric_times(matrices: Floats, right: Floats) -> Floats:
    """For those that `inverted` returns."""
    if matrices.shape[1] <= _LARGE:
        return stacked_times(matrices, right)
    from scipy.linalg import blas

    pairs = zip(matrices, right, strict=True)
    return np.array([blas.dsymm(1.0, matrix.T, columns) for matrix, columns in pairs])
