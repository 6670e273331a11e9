"""A variance that changes with the fitted value, a predictor or a factor."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.findings import Repair
from esquadro.diagnostics.repairs.terms import dummies_of
from esquadro.diagnostics.residuals import Addition, Residuals, residuals_of, standardised
from esquadro.diagnostics.sample import Sample
from esquadro.models.remedy import Advice
from esquadro.models.request import Request

_MOST_LEVELS = 100
_FITTED = 3
_STEPS = 10


def changing_variances(
    sample: Sample, residuals: Residuals, advice: Callable[[Request], list[Advice]]
) -> list[Repair]:
    """Koenker's test picks a few, since it is cheap; the likelihood then weighs them."""
    squares = np.square(residuals.values) * (residuals.size / residuals.rss)
    constant = np.full((1, residuals.size), residuals.size**-0.5)
    auxiliary = residuals_of(np.vstack([constant, squares]), residuals.size - 1, lambda own: own)
    additions = auxiliary.additions("breusch_pagan", list(_options(sample)))
    tested = sorted(
        (one for one in additions if not one.test.reason), key=lambda one: one.test.p_value
    )

    def repair(addition: Addition) -> Repair:
        logs = _log_variances(squares, addition.basis)
        gain = -residuals.df * math.log(np.mean(squares * np.exp(-logs)))
        return Repair(
            test=addition.test.best_of(len(tested)),
            score=residuals.score(gain, len(addition.basis), len(tested)),
            applied=lambda: residuals.filtered(lambda columns: columns * np.exp(-logs / 2)),
            advice=advice,
        )

    repairs = list(map(repair, tested[:_FITTED]))
    if not repairs:
        return []
    return [max(repairs, key=lambda one: one.score)._replace(test=repairs[0].test)]


def _options(sample: Sample) -> Iterator[Floats]:
    slopes = [standardised(slope.values) for slope in sample.slopes[:_MOST_LEVELS]]
    for values in (standardised(sample.fitted), *slopes):
        yield values[None]
        yield np.array([values, values**2])
        yield np.log(np.abs(values) + 0.02)[None]
    if len(slopes) > 1:
        yield np.array(slopes)
    for key in sample.setting.fit.design.factor_keys:
        if 0 < (codes := sample.codes(key)).max() < _MOST_LEVELS:
            yield dummies_of(codes)


def _log_variances(squares: Floats, basis: Floats) -> Floats:
    """Of mean 0, by Fisher's scoring with short steps."""
    logs = np.zeros(len(squares))
    for _ in range(_STEPS):
        relative = squares * np.exp(-logs)
        step = basis @ (relative / relative.mean()) @ basis
        logs += step / max(np.abs(step).max() / 1.5, 1)
    return logs
