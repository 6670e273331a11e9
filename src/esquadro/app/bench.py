"""One state of the page, bound to its file."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from esquadro.app.choices import ChosenModel, PageState
from esquadro.app.fields import MisplacedError, blaming
from esquadro.app.workspace import Cabinet, Recent
from esquadro.errors import EsquadroError
from esquadro.fitting import model_for
from esquadro.formula.binding import Binder
from esquadro.formula.design import Design
from esquadro.formula.inputs import Input
from esquadro.formula.selection import bind_condition
from esquadro.message import quoted
from esquadro.models.model import Model
from esquadro.models.request import Request
from esquadro.sources import Source, open_source

MOST_LISTED = 300
"""Columns. The others can be named in the formula, or all taken as predictors."""


class Bench:
    def __init__(self, state: PageState, cabinet: Cabinet, models: Recent[Model]) -> None:
        self.state = state
        self.cabinet = cabinet
        self._models = models
        with blaming("file"):
            self.shelf = cabinet.shelf(state.file)

    @cached_property
    def reading(self) -> dict[str, Any]:
        options = self.state.read_options()
        dated = [name for name, kind in self.state.kinds.items() if kind == "date"]
        with blaming("file"):
            if not all(self._is_date(name, options) for name in dated):
                options.setdefault("dates", "ym")
            for name in dated:
                if not self._is_date(name, options):
                    raise EsquadroError(
                        "Column {name} cannot be read as dates. Write them as 31/12/2024, "
                        "2024-12-31 or 2024.12.",
                        name=quoted(name),
                    )
        return options

    def _is_date(self, name: str, options: Mapping[str, Any]) -> bool:
        source = open_source(self.shelf, options)
        with suppress(EsquadroError):
            return source.type_of(source.finder.find(name)).kind in ("date", "datetime", "time")
        return False

    @cached_property
    def source(self) -> Source:
        with blaming("file"):
            return open_source(self.shelf, self.reading)

    @cached_property
    def kinds(self) -> dict[str, str | None]:
        """Of the columns that the page lists. None for one that raises a question."""
        names = self.source.names
        chosen = (name for name in self.state.model.roles if name in names)
        kinds: dict[str, str | None] = dict.fromkeys((*names[:MOST_LISTED], *chosen))
        for name in kinds:
            with suppress(EsquadroError):
                kinds[name] = self.source.type_of(name).kind
        return kinds

    def formulas(self, model: ChosenModel) -> list[str]:
        return model.formulas({name for name, kind in self.kinds.items() if kind == "text"})

    def requests(self, model: ChosenModel | None = None) -> list[Request]:
        """One for each response."""
        model = model or self.state.model
        if not (formulas := self.formulas(model)):
            raise MisplacedError(
                "hint",
                EsquadroError(
                    "Give a column the role of response, and others the roles that explain it."
                ),
            )
        requests = [model.request(formula, self.shelf, self.reading) for formula in formulas]
        if where := requests[0].where:
            with blaming("where"):
                bind_condition(where, Binder(self.source.finder, self.source.type_of))
        return requests

    def fitted(self, request: Request, more_factors: tuple[str, ...] = ()) -> Model:
        """A change that leaves the model as it was reads no rows."""
        parts = (request.formula, request.keywords(), request.reading, more_factors)
        key = (request.data, request.data.stamp, repr(parts))
        with blaming("formula"):
            return self._models.made(key, lambda: model_for(request, request.opened(more_factors)))

    @cached_property
    def design(self) -> Design | None:
        with suppress(EsquadroError):
            request = self.requests()[0]
            return request.design(request.opened(), may_be_wide=True)
        return None

    @property
    def inputs(self) -> list[str]:
        keys = self.design.predictor_keys[:MOST_LISTED] if self.design else ()
        return list(dict.fromkeys(Input.of(key).column for key in keys))

    @property
    def terms(self) -> list[str]:
        return list(self.design.term_labels[:MOST_LISTED]) if self.design else []

    def likeliest(self, analysis: str) -> str | None:
        """The input whose means, curve or slopes the user would look at first."""
        model = self.state.model
        factors = self.design.factor_keys if self.design else ()
        numbers = [
            name for name in self.inputs if name not in factors and self.kinds.get(name) != "text"
        ]
        wanted = {
            "means": [
                *model.named("factor", "dose"),
                *(name for name in factors if name not in model.named("block")),
            ],
            "curve": [*model.named("dose"), *numbers],
            "slopes": numbers,
        }
        absorbed = self.design.absorbed_keys + self.design.group_keys if self.design else ()
        return next(
            (
                name
                for name in wanted[analysis]
                if name in self.inputs and (name in factors or name not in absorbed)
            ),
            None,
        )
