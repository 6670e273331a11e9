"""The estimators of the linear model. To add one, write its record here."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from esquadro.errors import EsquadroError
from esquadro.formula.syntax import spell_name
from esquadro.front_end import Option
from esquadro.inference.covariances import CLASSICAL
from esquadro.linear.estimation import Estimation, LinearEstimator, ordered_rows, with_errors
from esquadro.message import Message, quoted
from esquadro.models.request import Request, do_not_go_together
from esquadro.models.support import Support
from esquadro.rows.whiteners import Ar1
from esquadro.solving.projection import Projection
from esquadro.sources import Source

ESTIMATOR_KEYWORDS = ("ar1", "fgls", "endog", "instruments", "gmm", "ml", "df")
SATTERTHWAITE = "satterthwaite"
KENWARD_ROGER = "kenward-roger"
WEAK_FIRST_STAGE = 10.0
_TRANSFORMED = Message("s, R², F and the sums of squares are those of the transformed rows.")


@dataclass(frozen=True)
class LeastSquares(LinearEstimator):
    name = "ols"
    title = Message("Least squares")
    kind = Message("least squares")
    support = frozenset({Support.LEAST_SQUARES, Support.INDEPENDENT_ROWS, Support.MERGING})
    can_absorb = True

    def estimate(self, plain: Projection, source: Source, request: Request) -> Estimation:
        if not (request.cov or request.order):
            return Estimation(plain)
        return with_errors(ordered_rows(plain, source), request)


@dataclass(frozen=True)
class PraisWinsten(LinearEstimator):
    name = "ar1"
    title = Message("Prais-Winsten")
    support = frozenset({Support.LEAST_SQUARES})
    excludes = ("freq",)
    more_parameters = 1
    follows_order = True

    def keywords(self) -> dict[str, Any]:
        return {"ar1": True}

    def estimate(self, plain: Projection, source: Source, request: Request) -> Estimation:
        from esquadro.linear import generalised

        return with_errors(generalised.prais_winsten(ordered_rows(plain, source)), request)

    def notes(self, estimation: Estimation) -> Iterator[Message]:
        if isinstance(whitener := estimation.whitener, Ar1):
            yield Message("The errors' autocorrelation is ρ = {rho:.6f}.", rho=whitener.rho)
        yield _TRANSFORMED


@dataclass(frozen=True)
class FeasibleGls(LinearEstimator):
    name = "fgls"
    title = Message("Feasible GLS")
    support = frozenset({Support.LEAST_SQUARES, Support.INDEPENDENT_ROWS})
    excludes = ("weights",)

    def keywords(self) -> dict[str, Any]:
        return {"fgls": True}

    def estimate(self, plain: Projection, source: Source, request: Request) -> Estimation:
        from esquadro.linear import generalised

        return with_errors(generalised.feasible(ordered_rows(plain, source)), request)

    def notes(self, estimation: Estimation) -> Iterator[Message]:
        yield Message("The weights come from regressing the log squared residuals on the terms.")
        yield _TRANSFORMED


@dataclass(frozen=True, eq=False)
class Gls(LinearEstimator):
    covariance: Any = field(repr=False)
    """Of the errors, up to a constant. A loaded model has none."""

    name = function = "gls"
    title = Message("Generalised least squares")
    support = frozenset({Support.LEAST_SQUARES})
    excludes = ("weights", "freq", "cov", "order", "panel")

    def python_arguments(self) -> list[str]:
        return ["covariance"]

    def estimate(self, plain: Projection, source: Source, request: Request) -> Estimation:
        from esquadro.linear import generalised

        rows = generalised.with_covariance(ordered_rows(plain, source), self.covariance)
        return with_errors(rows, request)

    def notes(self, estimation: Estimation) -> Iterator[Message]:
        yield _TRANSFORMED


@dataclass(frozen=True)
class Instrumental(LinearEstimator):
    """`endog` and `instruments` are as the user gave them."""

    endog: str | Sequence[str]
    instruments: str | Sequence[str]
    is_gmm: bool

    function = "iv"
    kind = Message("instruments")
    support = frozenset({Support.INDEPENDENT_ROWS})
    can_absorb = True

    @property
    def name(self) -> str:
        return "gmm" if self.is_gmm else "2sls"

    @property
    def title(self) -> Message:
        return Message("Two-step GMM" if self.is_gmm else "Two-stage least squares")

    @property
    def usual_cov(self) -> str:
        return "hc0" if self.is_gmm else CLASSICAL

    @property
    def endogenous_terms(self) -> str:
        return _as_terms(self.endog)

    @property
    def instrument_terms(self) -> str:
        return _as_terms(self.instruments)

    def keywords(self) -> dict[str, Any]:
        method = {"gmm": True} if self.is_gmm else {}
        return {"endog": self.endog, "instruments": self.instruments, **method}

    def python_arguments(self) -> list[str]:
        method = ["method='gmm'"] if self.is_gmm else []
        return [f"endog={self.endog!r}", f"instruments={self.instruments!r}", *method]

    def estimate(self, plain: Projection, source: Source, request: Request) -> Estimation:
        from esquadro.linear import instruments

        rows = ordered_rows(plain, source)
        kind = request.covariance_kind
        return instruments.instrumented(rows, source, self.endogenous_terms, kind, self.is_gmm)

    def notes(self, estimation: Estimation) -> Iterator[Message]:
        from esquadro.linear.instruments import weakest_instruments

        yield Message(
            "Endogenous: {endog}. Instruments: {others}.",
            endog=self.endogenous_terms,
            others=self.instrument_terms,
        )
        if weakest_instruments(estimation.instrument_tests) < WEAK_FIRST_STAGE:
            yield Message(
                "A first-stage or conditional F is under 10: weak instruments make these tests "
                "unreliable."
            )


@dataclass(frozen=True)
class RandomEffects(LinearEstimator):
    """Generalised least squares, under the covariance that `multilevel` estimates."""

    ml: bool = False
    df: str = SATTERTHWAITE

    name = function = "mixed"
    kind = Message("mixed models")
    support = frozenset({Support.LEAST_SQUARES})
    excludes = ("cov",)

    @property
    def title(self) -> Message:
        return Message("Mixed model, by {method}", method="ML" if self.ml else "REML")

    def keywords(self) -> dict[str, Any]:
        return ({"ml": True} if self.ml else {}) | (
            {} if self.df == SATTERTHWAITE else {"df": self.df}
        )

    def estimate(self, plain: Projection, source: Source, request: Request) -> Estimation:
        raise for_mixed_models()


def for_mixed_models() -> EsquadroError:
    return EsquadroError(
        "The formula has a random term, which makes it a mixed model. Fit it with {option.mixed}. "
        'For fixed effects, put the factor after "|" with no parentheses: y ~ x | g.'
    )


def random_effects(ml: object, df: object) -> RandomEffects:
    spelt = re.sub("[^a-z]", "", str(df or SATTERTHWAITE).lower())
    method = {SATTERTHWAITE: SATTERTHWAITE, "kenwardroger": KENWARD_ROGER, "kr": KENWARD_ROGER}.get(
        spelt
    )
    if method is None:
        raise EsquadroError(
            "{option.df} is satterthwaite or kenward-roger, not {given}.", given=quoted(df)
        )
    if ml and method == KENWARD_ROGER:
        raise do_not_go_together(Option("ml", True), Option("df", method))
    return RandomEffects(bool(ml), method)


LEAST_SQUARES = LeastSquares()


def estimator_of(
    ar1: object = False,
    fgls: object = False,
    endog: str | Sequence[str] | None = None,
    instruments: str | Sequence[str] | None = None,
    gmm: bool = False,
    ml: object = False,
    df: object = None,
    is_mixed: bool = False,
) -> LinearEstimator:
    """From the options that choose it, as `Estimator.keywords` gives them."""
    for name, flag in (("ar1", ar1), ("fgls", fgls), ("ml", ml)):
        if not isinstance(flag, int | np.bool_ | None):
            raise EsquadroError("{name} takes True or False.", name=Option(name))
    chosen: dict[str, LinearEstimator] = {}
    if ar1:
        chosen["ar1"] = PraisWinsten()
    if fgls:
        chosen["fgls"] = FeasibleGls()
    if endog and instruments:
        chosen["endog"] = Instrumental(endog, instruments, gmm)
    elif endog or instruments or gmm:
        raise EsquadroError(
            "Instrumental variables need both {option.endog} and {option.instruments}."
        )
    if is_mixed:
        chosen["random"] = random_effects(ml, df)
    elif ml or df:
        raise EsquadroError(
            "{option.ml} and {option.df} are for a mixed model. Add a random term, as in "
            "y ~ x + (1|g)."
        )
    if len(chosen) > 1:
        one, other, *_ = map(Option, chosen)
        raise do_not_go_together(one, other)
    return next(iter(chosen.values()), LEAST_SQUARES)


def _as_terms(given: str | Sequence[str]) -> str:
    """Text is the right side of a formula; a list has names of columns, or terms."""
    if isinstance(given, str):
        return given
    if not isinstance(given, list | tuple) or not all(isinstance(one, str) for one in given):
        raise EsquadroError('Give endog and instruments as terms, such as "z1 + z2", or as a list.')
    return " + ".join(one if re.search(r"\w\(|[+:`]", one) else spell_name(one) for one in given)
