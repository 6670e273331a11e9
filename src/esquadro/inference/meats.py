"""What each robust covariance is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from esquadro.arrays import Floats
from esquadro.inference.covariances import Covariance, CovarianceKind
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, Summary


class Sandwich(NamedTuple):
    """What is asked for."""

    rows: Observations
    kind: CovarianceKind
    df: int
    """Of the residuals."""
    bread: Floats | None
    """From the moments of any instruments to the model's basis."""
    is_auxiliary: bool
    """Whether it serves only a test within the fit, so that no coefficient needs a warning."""


class Meat(NamedTuple):
    summary: Summary | None
    """Of the rows' scores, if another regression's may take their place."""
    finish: Callable[[Any, Found], Covariance]
    """From the summary's value, and whatever else it `needs`."""
    needs: Sequence[Summary | Plan[Any] | None] = ()

    def plan(self, auxiliary: Callable[[Chunk], Chunk] | None = None) -> Plan[Covariance]:
        """`auxiliary` turns the rows into those of another regression."""
        scores = own = self.summary
        if own and auxiliary:
            scores = replace(own, of_chunk=lambda chunk: own.of_chunk(auxiliary(chunk)))
        return Plan(
            [scores, *self.needs], lambda found: self.finish(scores and found[scores], found)
        )
