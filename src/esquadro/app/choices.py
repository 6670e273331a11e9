"""What the user has chosen, as the page sends it, and the requests that it makes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from esquadro.app.fields import MODEL, READING, MisplacedError, blaming, values_of
from esquadro.errors import EsquadroError
from esquadro.formula.random import has_random_terms
from esquadro.formula.syntax import spell_name
from esquadro.formula.typed import as_factor, random_intercept
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.linear.estimators import ESTIMATOR_KEYWORDS, estimator_of
from esquadro.message import Message
from esquadro.models.request import SETTINGS, Estimator, Request
from esquadro.resistance.result import Mm
from esquadro.sources.shelf import Shelf

Shape = TypeVar("Shape")

ROLES = {
    "response": Message("Response, y"),
    "predictor": Message("Predictor"),
    "factor": Message("Factor"),
    "dose": Message("Dose"),
    "block": Message("Block"),
    "replicate": Message("Replicate"),
    "absorbed": Message("Group, absorbed"),
    "random": Message("Group, random"),
    "unused": Message("Not used"),
}
SHAPES = {
    "log": "log({})",
    "sqrt": "sqrt({})",
    "square": "{0} + I({0}^2)",
    "cube": "{0} + I({0}^2) + I({0}^3)",
}
OF_RESPONSES = ("log", "sqrt")
_AS_LEVELS = ("block", "factor", "dose")
CLUSTERED = ("cluster", "cr2", "cr3")


def unreadable() -> EsquadroError:
    return EsquadroError("This is not an analysis that this version of esquadro saved.")


def part_of(given: Any, key: str, kind: type[Shape]) -> Shape:
    if not isinstance(given, dict) or not isinstance(own := given.get(key) or kind(), kind):
        raise unreadable()
    return own


@dataclass(frozen=True)
class ChosenModel:
    """By roles, unless a formula was typed. Each mapping is by the names of columns."""

    roles: Mapping[str, str]
    shapes: Mapping[str, str]
    interactions: list[list[str]]
    main_plot: list[str]
    """The factors and doses that were put on the main plots of a split plot."""
    has_rest: bool
    """Whether the columns with no role are predictors."""
    typed: str
    settings: Mapping[str, Any]

    @classmethod
    def of(cls, given: Any) -> "ChosenModel":
        crossed = part_of(given, "interactions", list)
        if not all(isinstance(names, list) for names in crossed):
            raise unreadable()
        roles = _texts(given, "roles")
        crossed = [list(map(str, names)) for names in crossed]
        return cls(
            roles=roles,
            shapes=_texts(given, "shapes"),
            interactions=[
                names
                for names in crossed
                if all(roles.get(name) in (*_AS_LEVELS, "predictor") for name in names)
            ],
            main_plot=[
                name
                for name in map(str, part_of(given, "main_plot", list))
                if roles.get(name) in ("factor", "dose")
            ],
            has_rest=bool(given.get("rest")),
            typed=part_of(given, "formula", str).strip(),
            settings=part_of(given, "settings", dict),
        )

    def named(self, *roles: str) -> list[str]:
        return [name for role in roles for name, own in self.roles.items() if own == role]

    def responses(self) -> list[str]:
        """As a formula has them."""
        return [self._single(name) for name in self.named("response")]

    def formulas(self, texts: set[str]) -> list[str]:
        """One for each response. `texts` are the columns that are factors as they stand."""
        if self.typed:
            return [self.typed]
        right = " + ".join(self._terms(texts)) or "1"
        if absorbed := self.named("absorbed"):
            right += " | " + " + ".join(map(spell_name, absorbed))
        return [f"{response} ~ {right}" for response in self.responses()]

    def _single(self, name: str) -> str:
        """Without its powers."""
        shape = self.shapes.get(name, "")
        return (SHAPES[shape] if shape in OF_RESPONSES else "{}").format(spell_name(name))

    def _terms(self, texts: set[str]) -> Iterator[str]:
        def term(name: str) -> str:
            if name in texts or self.roles[name] in _AS_LEVELS:
                return as_factor(name, name in texts)
            return self._single(name)

        if self.has_rest:
            others = [
                name
                for name, role in self.roles.items()
                if role != "response" or self.named("response")[1:]
            ]
            yield " - ".join([".", *map(spell_name, others)])
        yield from map(term, self.named("block"))
        for name in self.named("predictor"):
            shape = SHAPES.get(self.shapes.get(name, ""), "{}")
            yield spell_name(name) if name in texts else shape.format(spell_name(name))
        treatments = list(map(term, self.named("factor", "dose")))
        yield from [" * ".join(treatments)] if self.main_plot else treatments
        yield from (":".join(map(term, names)) for names in self.interactions)
        if self.main_plot:
            yield random_intercept([*self.named("block", "replicate"), *self.main_plot])
        yield from (random_intercept([name]) for name in self.named("random"))

    def request(self, formula: str, data: Shelf, reading: Mapping[str, Any]) -> Request:
        values = values_of(self.settings, MODEL)
        if not 0.5 <= values.get("level", DEFAULT_LEVEL) < 1:
            raise MisplacedError(
                "level", EsquadroError("Give 0.95 or 95% for tests at 5%, and so on.")
            )
        if self.main_plot and not (self.typed or self.named("block", "replicate")):
            text = (
                "Nothing tells the main plots of one treatment apart. Give a column the role of "
                "block or of replicate."
            )
            raise MisplacedError("main_plot", EsquadroError(text))
        if values.get("cov") in CLUSTERED:
            if "clusters" not in values:
                raise MisplacedError(
                    "clusters", EsquadroError("Choose the column that names the clusters.")
                )
            values["cov"] += ":" + ",".join(values["clusters"])
        with blaming("formula"):
            estimator = _estimator(values, has_random_terms(formula))
        settings: dict[str, Any] = {name: values.get(name) for name in SETTINGS}
        return Request(
            formula,
            data,
            estimator,
            level=values.get("level", DEFAULT_LEVEL),
            reading=reading,
            **settings,
        )


def _estimator(values: Mapping[str, Any], is_mixed: bool) -> Estimator:
    chosen = {name: values[name] for name in ESTIMATOR_KEYWORDS if name in values}
    estimator = estimator_of(**chosen, is_mixed=is_mixed)
    return Mm.in_place_of(estimator) if values.get("resistant") else estimator


def settings_of(request: Request) -> dict[str, Any]:
    """As the page holds them."""
    settings = request.keywords()
    if clusters := request.covariance_kind.clusters:
        settings |= {"cov": request.covariance_kind.name, "clusters": list(clusters)}
    return settings


@dataclass(frozen=True)
class PageState:
    file: str
    """The key of one that the user gave. It is never a path."""
    reading: Mapping[str, Any]
    kinds: Mapping[str, str]
    model: ChosenModel
    analysis: str
    options: Mapping[str, Any]
    """Of that analysis."""
    kept: Mapping[str, ChosenModel]
    labels: Mapping[str, str]
    has_stars: bool

    @classmethod
    def of(cls, given: Any) -> "PageState":
        analysis = part_of(given, "analysis", str) or "data"
        return cls(
            file=part_of(given, "file", str),
            reading=part_of(given, "reading", dict),
            kinds=_texts(given, "kinds"),
            model=ChosenModel.of(part_of(given, "model", dict)),
            analysis=analysis,
            options=part_of(part_of(given, "options", dict), analysis, dict),
            kept={name: ChosenModel.of(own) for name, own in part_of(given, "kept", dict).items()},
            labels=_texts(given, "labels"),
            has_stars=bool(given.get("stars")),
        )

    def read_options(self) -> dict[str, Any]:
        options = values_of(self.reading, READING)
        for kind in ("text", "number"):
            if names := [name for name, own in self.kinds.items() if own == kind]:
                options[kind] = names
        return options


def _texts(given: Any, key: str) -> dict[str, str]:
    """Pairs keep their order, which a browser would not do for a name such as 2024."""
    pairs = part_of(given, key, list)
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise unreadable()
    return {str(name): str(value) for name, value in pairs if value}
