"""What the user asked for, in no front end's words."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.building import build_design, declared_factors
from esquadro.formula.design import Design, Roles
from esquadro.formula.inputs import timeline_of
from esquadro.formula.syntax import (
    Dot,
    parse_formula,
    spell_name,
    split_absorbed,
    text_constants,
    walk,
)
from esquadro.front_end import Option
from esquadro.inference.covariances import CLASSICAL, CovarianceKind, covariance_kind
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.models.foreign import refuse_foreign_keywords
from esquadro.sources import ColumnType, Source, open_source

SETTINGS = ("where", "weights", "freq", "cov", "order", "panel")
# As pandas names an index that has no name, in Parquet and Arrow.
_STORED_INDEX = "__index_level_"


class Estimator(ABC):
    """A method of estimation, as a value with its own parameters."""

    function: ClassVar[str]
    """The name of the public function that takes it."""
    excludes: ClassVar[tuple[str, ...]] = ()
    """The settings of a request that do not go with it."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def usual_cov(self) -> str:
        return CLASSICAL

    @property
    def instrument_terms(self) -> str | None:
        return None

    def keywords(self) -> dict[str, Any]:
        """The options that choose it, on the command line and in a saved model."""
        return {}

    def python_arguments(self) -> list[str]:
        """What chooses it in a call of `function`, after the formula and the data."""
        return [f"{name}={value!r}" for name, value in self.keywords().items()]


class Request(NamedTuple):
    """The fields are as for `esquadro.ols`."""

    formula: str
    data: Any
    estimator: Estimator
    where: str | None = None
    weights: str | None = None
    freq: str | None = None
    cov: str | None = None
    order: str | None = None
    panel: str | None = None
    level: float = DEFAULT_LEVEL
    reading: Mapping[str, Any] = {}
    client: Any = None
    by: Sequence[str] = ()

    @property
    def covariance_kind(self) -> CovarianceKind:
        if self.cov is None:
            return CovarianceKind(self.estimator.usual_cov)
        return covariance_kind(self.cov)

    def settings(self) -> dict[str, Any]:
        """Those given, of the ones that any estimator may take."""
        return {name: value for name in SETTINGS if (value := getattr(self, name))}

    def keywords(self) -> dict[str, Any]:
        """All that makes the fit, but for the formula, the data and how they are read."""
        level = {} if self.level == DEFAULT_LEVEL else {"level": self.level}
        return self.settings() | self.estimator.keywords() | level

    def clash(self) -> str | None:
        """A setting that the estimator excludes."""
        return next((name for name in self.estimator.excludes if getattr(self, name)), None)

    def roles(self) -> Roles:
        """Also refuses settings that make no sense."""
        for name in ("weights", "freq", "order", "panel"):
            if not isinstance(getattr(self, name), str | None):
                message = "{name} takes the name of a column of the data."
                raise EsquadroError(message, name=Option(name))
        if self.panel and self.freq:
            raise do_not_go_together(Option("panel"), Option("freq"))
        if clash := self.clash():
            chosen = (Option(*pair) for pair in self.estimator.keywords().items())
            raise do_not_go_together(next(chosen, self.estimator.name), Option(clash))
        return Roles(
            where=self.where,
            weights=self.weights,
            frequency=self.freq,
            clusters=self.covariance_kind.clusters,
            order=self.order,
            instruments=self.estimator.instrument_terms,
            by=tuple(self.by),
            panel=self.panel,
        )

    def opened(self, more_factors: Sequence[str] = ()) -> Source:
        """The data, read as the formula and the roles need them."""
        refuse_foreign_keywords(self.reading)
        grouping = (*self.by, *self.covariance_kind.clusters, *more_factors)
        grouping += (self.panel,) if isinstance(self.panel, str) else ()
        factors = [*declared_factors(self.formula), *grouping]
        mentioned = text_constants(self.formula, self.where)
        return open_source(self.data, self.reading, factors, mentioned, scheduler=self.client)

    def without(self, names: Sequence[str]) -> "Request":
        """With a "." that does not stand for these columns."""
        if not (names and Dot() in walk(parse_formula(self.formula)[1])):
            return self
        terms, absorbed = split_absorbed(self.formula)
        less = "".join(f" - {spell_name(name)}" for name in names)
        return self._replace(formula=f"{terms.rstrip()}{less} {absorbed}".rstrip())

    def design(self, source: Source, may_be_wide: bool = False) -> Design:
        """One that `may_be_wide` can have a few columns for each of the data's, however many."""

        def type_of(name: str) -> ColumnType:
            own = source.type_of(name)
            return own._replace(is_index=True) if name.startswith(_STORED_INDEX) else own

        roles = self.roles()
        if may_be_wide:
            roles = roles._replace(most_columns=widest(len(source.names)))
        design = build_design(self.formula, roles, source.names, type_of)
        if not (design.timing and design.has_lags):
            return design
        time_step = timeline_of(source, design.timing.order, design.timing.units).time_step()
        return build_design(
            self.formula, roles._replace(time_step=time_step), source.names, type_of
        )


def widest(names: int) -> int:
    return max(limits.DESIGN_COLUMNS, 3 * names)


def do_not_go_together(one: object, other: object) -> EsquadroError:
    return EsquadroError("{one} and {other} do not go together.", one=one, other=other)
