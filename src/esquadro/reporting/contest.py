"""The remedies for collinearity on the same folds, each tuned without the fold that judges it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Mask
from esquadro.regularised.api import owners_of
from esquadro.regularised.lasso import fit_lasso
from esquadro.regularised.path import LassoProblem
from esquadro.regularised.pls import FIRST_TRIED, pls_solutions
from esquadro.regularised.settings import LEAST_ERROR
from esquadro.selection.candidates import Candidates
from esquadro.selection.steps import by_vif
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.validation.assigning import USUAL_FOLDS
from esquadro.validation.components import PrincipalAxes, ridge_grid
from esquadro.validation.errors import (
    Validation,
    errors_on,
    for_each_set,
    lone_columns,
    require_folds,
)
from esquadro.validation.training import Solutions, Training

_MOST_COUNTS = 60


class Entrant(NamedTuple):
    settings: Floats
    """Those that it is tuned over, the simplest first. NaN alone if there is none."""
    fits: Callable[[Training, PrincipalAxes], Solutions]


class Standing(NamedTuple):
    setting: float
    """As tuned on all the rows."""
    slopes: Floats
    """Standardised, at that setting."""
    fold_slopes: Floats
    fold_errors: Floats


def entrants(whole: Training, candidates: Candidates | None) -> dict[str, Entrant]:
    """Least squares is among them unless a training set may have too few rows for it."""
    folds = whole.folds
    eigenvalues = PrincipalAxes(whole).eigenvalues
    rank = len(eigenvalues)
    ks = ridge_grid(eigenvalues)
    steps = np.geomspace(1, rank, _MOST_COUNTS).round() if rank > _MOST_COUNTS else range(rank + 1)
    counts = np.union1d(steps, [0]).astype(np.int64)
    latent = min(rank, FIRST_TRIED)
    owners = owners_of(folds)
    penalties = LassoProblem(whole, owners, 1.0).penalties(is_short=False)
    if folds.tally.n <= folds.width:
        penalties = fit_lasso(folds, whole.kept, owners, LEAST_ERROR, 1.0, True).penalties
    alone = np.array([np.nan])

    def dropping(training: Training, _: PrincipalAxes) -> Solutions:
        assert candidates is not None
        own = candidates.on(training)
        *_steps, last = by_vif(own, TROUBLESOME_VIF)
        return own.solutions(training, [last.model.terms])

    found = {}
    if folds.tally.n - folds.counts.max() > rank + folds.is_centred + folds.df_absorbed:
        found["least_squares"] = Entrant(alone, lambda _, own: own.ridge(np.zeros(1)))
    if candidates:
        found["vif"] = Entrant(alone, dropping)
    return found | {
        "ridge": Entrant(ks, lambda _, own: own.ridge(ks)),
        "pcr": Entrant(counts.astype(np.float64), lambda _, own: own.leading(counts)),
        "pls": Entrant(np.arange(latent + 1.0), lambda rows, _: pls_solutions(latent, rows)),
        "lasso": Entrant(
            penalties, lambda rows, _: LassoProblem(rows, owners, 1.0).solved(penalties)
        ),
    }


def standings(
    whole: Training, methods: Mapping[str, Entrant]
) -> tuple[dict[str, Standing], list[int]]:
    """With the columns that vary in one fold alone."""
    folds = whole.folds
    require_folds(folds, 3)
    tuned = {name: own for name, own in methods.items() if len(own.settings) > 1}
    inner = _inner_errors(whole, tuned)

    def standardised(training: Training, solutions: Solutions, place: int) -> Floats:
        one = solutions._replace(slopes=solutions.slopes[[place]])
        _, coefficients, columns = training.equations(one)
        slopes = np.zeros(folds.width)
        slopes[columns] = coefficients[0]
        return slopes * whole.deviations / (whole.deviation or 1.0)

    def outer(chosen: Mask) -> dict[str, tuple[Floats, float, Floats]]:
        fold = int(chosen.argmin())
        training = Training(folds, chosen, whole.kept)
        components = PrincipalAxes(training)
        found = {}
        for name, own in methods.items():
            solutions = own.fits(training, components)
            (errors,) = errors_on(training, solutions)
            place = int(inner[name][fold].argmin()) if name in tuned else 0
            found[name] = (errors, float(errors[place]), standardised(training, solutions, place))
        are_constant.append(training.is_constant)
        return found

    are_constant: list[Mask] = []
    each = for_each_set(outer, folds, list(~np.eye(len(folds), dtype=bool)))
    components = PrincipalAxes(whole)
    results = {}
    for name, own in methods.items():
        errors, honest, slopes = map(np.array, zip(*(one[name] for one in each), strict=True))
        place = Validation(errors, folds.weights, folds.description).best
        final = standardised(whole, own.fits(whole, components), place)
        results[name] = Standing(float(own.settings[place]), final, slopes, honest)
    return results, lone_columns(are_constant)


def _inner_errors(whole: Training, methods: Mapping[str, Entrant]) -> dict[str, Floats]:
    """For each fold and setting, the sum of squares of a cross-validation among the other folds.

    With few folds, the set that lacks two of them serves both.
    """
    folds = whole.folds
    places = np.arange(len(folds))
    served: dict[tuple[int, ...], list[int]] = {}
    for fold in range(len(folds)):
        for group in range(min(len(folds), USUAL_FOLDS)):
            left_out = places[(places % USUAL_FOLDS == group) | (places == fold)]
            if len(left_out) > 1:
                served.setdefault(tuple(left_out.tolist()), []).append(fold)

    def work(chosen: Mask) -> list[Floats]:
        training = Training(folds, chosen, whole.kept)
        components = PrincipalAxes(training)
        weights = folds.weights[~chosen, None]
        return [
            weights * errors_on(training, own.fits(training, components))
            for own in methods.values()
        ]

    totals = {name: np.zeros((len(folds), len(own.settings))) for name, own in methods.items()}
    found = for_each_set(work, folds, [~np.isin(places, left_out) for left_out in served])
    for (left_out, outers), sums in zip(served.items(), found, strict=True):
        for fold in outers:
            for total, own in zip(totals.values(), sums, strict=True):
                total[fold] += own[np.not_equal(left_out, fold)].sum(axis=0)
    return totals
