"""What an estimator makes of the rows, and what each one must say of itself."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from esquadro.inference.covariances import CLASSICAL, Covariance
from esquadro.inference.evidence import Evidence
from esquadro.message import Message
from esquadro.models.request import Estimator, Request
from esquadro.models.support import Support
from esquadro.rows.observations import Observations
from esquadro.rows.whiteners import Whitener
from esquadro.solving.projection import Projection
from esquadro.sources import Source


class Estimation(NamedTuple):
    projection: Projection
    robust: Covariance | None = None
    """Unless the covariance of the estimates is s²(X'X)⁻¹."""
    whitener: Whitener | None = None
    instruments: Projection | None = None
    """For their basis. A loaded model has none."""
    instrument_tests: Sequence[Evidence] = ()


class LinearEstimator(Estimator):
    """Least squares, or a correction to it within its orthonormal basis."""

    function = "ols"
    support: ClassVar[frozenset[Support]]
    """Besides what every `Fit` has."""
    kind: ClassVar[Message] = Message("generalised least squares")
    more_parameters: ClassVar[int] = 0
    """That AIC counts, besides the coefficients and σ²."""
    can_absorb: ClassVar[bool] = False
    follows_order: ClassVar[bool] = False

    @property
    @abstractmethod
    def title(self) -> Message: ...

    @abstractmethod
    def estimate(self, plain: Projection, source: Source, request: Request) -> Estimation:
        """From the fit by ordinary or weighted least squares."""

    def notes(self, estimation: Estimation) -> Iterator[Message]:
        return iter(())


def ordered_rows(plain: Projection, source: Source) -> Observations:
    return Observations(plain, source).in_order(plain.design.order)


def with_errors(rows: Observations, request: Request) -> Estimation:
    """Under the covariance that was asked for."""
    from esquadro.inference.sandwich import covariance

    kind = request.covariance_kind
    is_robust = kind.name != CLASSICAL and rows.projection.df_residual
    return Estimation(rows.projection, covariance(rows, kind) if is_robust else None, rows.whitener)
