"""The functions that give the lasso and partial least squares."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from esquadro.arrays import Integers
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.models.request import Request
from esquadro.regularised.lasso import Lasso, checked_mix, fit_lasso, penalty_of
from esquadro.regularised.pls import Pls, fit_pls
from esquadro.regularised.settings import components_of
from esquadro.sources import ReadOptions, Source
from esquadro.validation.assigning import Folding, FoldsGiven, folding_of
from esquadro.validation.folds import Folds
from esquadro.validation.keeping import kept_columns
from esquadro.validation.reading import folds_of_data


def lasso(
    formula: str,
    data: Any,
    *,
    penalty: float | str | None = None,
    mix: float = 1.0,
    keep: str | Sequence[str] = (),
    folds: FoldsGiven = None,
    seed: int = 0,
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> Lasso:
    """The lasso or the elastic net, with its whole path. A factor enters or leaves whole.

    Args:
        formula: As for `ols`, like all else that is not named here.
        penalty: glmnet's λ; or, by cross-validation, "min" (the default) or "1se".
        mix: glmnet's α: 1 for the lasso, and less for the elastic net.
        keep: Terms that stay in, with no penalty.
        folds: Their number, 10 by default; or a column whose levels are each to stay in one fold.
        seed: Of the folds.
    """
    folding = folding_of(folds, seed)
    request = Request(
        formula, data, LEAST_SQUARES, where, weights, freq, reading=reading, client=client
    )
    return lasso_of(request, request.opened(folding.more), folding, keep, penalty, mix)


def lasso_of(
    request: Request, source: Source, folding: Folding, keep: object, penalty: object, mix: object
) -> Lasso:
    settings = (penalty_of(penalty), checked_mix(mix))
    folds = folds_of_data(request, source, folding)
    kept = kept_columns(folds.subject, keep)
    return fit_lasso(folds, kept, owners_of(folds), *settings, folds.tally.n <= folds.width)


def owners_of(folds: Folds) -> Integers:
    return np.array([column.term for column in folds.subject.known.layout.slopes])


def pls(
    formula: str,
    data: Any,
    *,
    components: int | str | None = None,
    keep: str | Sequence[str] = (),
    folds: FoldsGiven = None,
    seed: int = 0,
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> Pls:
    """Partial least squares, on columns of unit variance.

    `components` is their number; or, by cross-validation, "min" (the default) or "1se". The rest is
    as for `lasso`.
    """
    folding = folding_of(folds, seed)
    request = Request(
        formula, data, LEAST_SQUARES, where, weights, freq, reading=reading, client=client
    )
    return pls_of(request, request.opened(folding.more), folding, keep, components)


def pls_of(
    request: Request, source: Source, folding: Folding, keep: object, components: object
) -> Pls:
    setting = components_of(components)
    folds = folds_of_data(request, source, folding)
    return fit_pls(folds, kept_columns(folds.subject, keep), setting)
