"""How a model is to be estimated, beyond its formula."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.design import Roles
from esquadro.formula.syntax import spell_name
from esquadro.message import quoted

CLASSICAL = "classical"
_FLAGS = ("ar1", "fgls", "gmm")
_HETEROSKEDASTIC = ("hc0", "hc1", "hc2", "hc3")


class CovarianceKind(NamedTuple):
    name: str = CLASSICAL
    clusters: tuple[str, ...] = ()
    lags: int | None = None


class FitOptions(NamedTuple):
    """As the user gave them, under the names of `ols`, `iv` and the command line."""

    where: str | None = None
    weights: str | None = None
    freq: str | None = None
    cov: str | None = None
    order: str | None = None
    ar1: bool = False
    fgls: bool = False
    endog: str | Sequence[str] | None = None
    instruments: str | Sequence[str] | None = None
    gmm: bool = False

    def given(self) -> dict[str, Any]:
        return {
            name: True if name in _FLAGS else value
            for name, value in self._asdict().items()
            if value
        }

    @property
    def needs_residuals(self) -> bool:
        """Whether the moments alone cannot give the fit."""
        return any(self[3:])

    @property
    def kind(self) -> CovarianceKind:
        if self.cov is None:
            return CovarianceKind("hc0" if self.gmm else CLASSICAL)
        name, colon, rest = (part.strip() for part in str(self.cov).partition(":"))
        name, clusters = name.lower(), tuple(part.strip(" `") for part in rest.split(","))
        if name in (CLASSICAL, *_HETEROSKEDASTIC) and not colon:
            return CovarianceKind(name)
        if name == "cluster" and all(clusters) and len(set(clusters)) == len(clusters) <= 2:
            return CovarianceKind(name, clusters)
        if name == "hac" and (not colon or re.fullmatch("[0-9]{1,9}", rest)):
            if colon and int(rest) > limits.LAGS:
                raise EsquadroError("hac takes at most {most:,} lags.", most=limits.LAGS)
            return CovarianceKind(name, lags=int(rest) if colon else None)
        raise EsquadroError(
            "There is no covariance {given}. Give classical, hc0, hc1, hc2, hc3, cluster:COLUMN, "
            "cluster:COLUMN,COLUMN, hac or hac:LAGS.",
            given=quoted(self.cov),
        )

    def roles(self) -> Roles:
        """Also refuses options that make no sense together."""
        for name in ("weights", "freq", "order"):
            if not isinstance(getattr(self, name), str | None):
                raise EsquadroError("{name}= takes the name of a column of the data.", name=name)
        if not all(isinstance(flag, int | np.bool_ | None) for flag in (self.ar1, self.fgls)):
            raise EsquadroError("ar1= and fgls= take True or False.")
        if bool(self.endog) != bool(self.instruments) or (self.gmm and not self.endog):
            raise EsquadroError("Instrumental variables need both --endog and --instruments.")
        clashes = ("ar1 fgls", "ar1 endog", "fgls endog", "fgls weights", "ar1 freq")
        for one, other in map(str.split, clashes):
            if getattr(self, one) and getattr(self, other):
                raise EsquadroError(
                    "--{one} and --{other} do not go together.", one=one, other=other
                )
        instruments = as_terms(self.instruments) if self.instruments else None
        return Roles(
            self.where, self.weights, self.freq, self.kind.clusters, self.order, instruments
        )


def as_terms(given: str | Sequence[str]) -> str:
    """Text is the right side of a formula; a list has names of columns, or terms."""
    if isinstance(given, str):
        return given
    if not isinstance(given, list | tuple) or not all(isinstance(one, str) for one in given):
        raise EsquadroError('Give endog and instruments as terms, such as "z1 + z2", or as a list.')
    return " + ".join(one if re.search(r"\w\(|[+:`]", one) else spell_name(one) for one in given)
