"""Whether one model is a special case of another, on the same rows."""

import math

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.linear.fit import Fit


def require_nested(smaller: Fit, larger: Fit) -> None:
    require_same_rows(smaller, larger)
    if smaller.rank == larger.rank or not is_nested(smaller, larger):
        raise EsquadroError(
            "Neither model is a special case of the other. Compare their AIC instead."
        )


def is_nested(smaller: Fit, larger: Fit) -> bool:
    return _has_terms_of(smaller, larger) or _nested_on_rows(smaller, larger)


def require_same_rows(smaller: Fit, larger: Fit) -> None:
    small = smaller.design
    large = larger.design
    if small.response != large.response:
        raise EsquadroError("The two fits have different responses, so they do not compare.")
    logs = [fit.projection.tally.log_weights for fit in (smaller, larger)]
    alike = math.isclose(*logs, rel_tol=1e-9, abs_tol=1e-9)
    if small.offset == large.offset:
        one, other = map(_mean_and_deviation, (smaller, larger))
        alike &= bool(np.abs(one - other).max() <= 1e-9 * np.abs(one).max())
    if smaller.n != larger.n or not alike:
        raise EsquadroError(
            "The two fits are not on the same rows and weights ({one:,} and {other:,} rows). Leave "
            "out the gaps of both with {option.where}.",
            one=smaller.n,
            other=larger.n,
        )


def _has_terms_of(smaller: Fit, larger: Fit) -> bool:
    """Whether the larger has all those of the smaller, as they were typed."""
    small = smaller.design
    large = larger.design
    within = set(small.parts) <= set(large.parts) and small.offset == large.offset
    within &= larger.projection.has_constant or not small.intercept
    within &= set(small.absorbed) <= set(large.absorbed)
    return within


def _mean_and_deviation(fit: Fit) -> Floats:
    """Of the target, whatever the model."""
    return np.array([fit.projection.means()[-1], fit.response_deviation])


def _nested_on_rows(smaller: Fit, larger: Fit) -> bool:
    """As x is within C(x): then the two fits' difference is what the larger adds."""

    def residuals(fit: Fit) -> Floats:
        found = fit.observations().map(
            lambda chunks: [c.counted(np.ones(1)) ** 0.5 * c.residual for c in chunks]
        )
        whole = np.concatenate([part for parts in found for part in parts])
        return fit.projection.units.response(whole) / larger.sigma

    if not (smaller.source and larger.source):
        return False
    small = residuals(smaller)
    large = residuals(larger)
    bound = 1e-9 * np.linalg.norm(small) * np.linalg.norm(large)
    return len(small) == len(large) and bool(abs((small - large) @ large) <= bound)
