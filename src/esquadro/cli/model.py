"""From a command's arguments, a formula or -y and -x, to its fit."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from esquadro.document import Result
from esquadro.document.several import Responses
from esquadro.errors import EsquadroError
from esquadro.fitting import model_for
from esquadro.formula.random import has_random_terms
from esquadro.formula.syntax import (
    split_absorbed,
)
from esquadro.formula.typed import as_term, is_term
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.linear.estimators import ESTIMATOR_KEYWORDS, RandomEffects, estimator_of
from esquadro.linear.responses import fit_each, for_each, held_designs
from esquadro.linear.wide import Wide
from esquadro.models.model import Model
from esquadro.models.request import SETTINGS, Request
from esquadro.output import check_outputs
from esquadro.sources import NameFinder, Source
from esquadro.validation.assigning import folding_of


def analysed(
    analysis: Callable[[Model], Result], outputs: Sequence[Path | None], **model: Any
) -> Result:
    """Of the one model, or of that of each response."""
    fits = fitted_each(outputs, **model)
    if not fits[1:]:
        return analysis(fits[0])
    return Responses({fit.design.response.label: analysis(fit) for fit in fits})


def fitted(outputs: Sequence[Path | None], **model: Any) -> Model:
    require_one_response(model)
    return fitted_each(outputs, **model)[0]


def require_one_response(model: Mapping[str, Any]) -> None:
    if model["responses"][1:]:
        raise EsquadroError("This takes one response at a time. Give one -y.")


def fitted_each(
    outputs: Sequence[Path | None],
    may_be_wide: bool = False,
    folds: str | None = None,
    **model: Any,
) -> Sequence[Model]:
    """`outputs` are checked before the work begins. A dot leaves out the column of `folds`."""
    arguments = model["arguments"]
    if len(arguments) == 1 and arguments[0].lower().endswith(".json") and not model["responses"]:
        return [_loaded(outputs, model)]
    more = folding_of(folds, 0).more if folds else []
    requests, source = requested_each(outputs, more=more, **model)
    requests = [own.without(list(map(source.finder.find, more))) for own in requests]
    if requests[1:] and not isinstance(requests[0].estimator, RandomEffects):
        return fit_each(requests, source)
    if requests[1:]:
        held_designs(requests, source)
    fits = [model_for(request, source) for request in requests]
    if isinstance(fits[0], Wide) and not may_be_wide:
        raise EsquadroError("{text}", text=fits[0].way_out)
    return fits


def _loaded(outputs: Sequence[Path | None], model: Mapping[str, Any]) -> Model:
    arguments = model["arguments"]
    level = model["level"]
    others = (value for key, value in model.items() if key not in ("arguments", "level", "copied"))
    if any(value is not None and value is not False and value != () for value in others):
        raise EsquadroError("A saved model is already fitted, so it takes no option for rows.")
    check_outputs(outputs, [Path(arguments[0])])
    from esquadro.loading import load

    fit = load(arguments[0])
    return fit if level is None else fit.at_level(level)


def requested(outputs: Sequence[Path | None], **model: Any) -> tuple[Request, Source]:
    require_one_response(model)
    (request,), source = requested_each(outputs, **model)
    return request, source


def requested_each(
    outputs: Sequence[Path | None],
    arguments: Sequence[str],
    responses: Sequence[str],
    predictors: Sequence[str],
    absorb: Sequence[str],
    random: Sequence[str],
    scheduler: str | None,
    level: float | None,
    copied: Sequence[str] = (),
    by: Sequence[str] = (),
    more: Sequence[str] = (),
    **reading: Any,
) -> tuple[list[Request], Source]:
    """`reading` also has the fit's own options. `copied` columns stay as typed."""
    formula, files = _formula_and_files(arguments, responses, predictors)
    chosen = {name: reading.pop(name) for name in ESTIMATOR_KEYWORDS}
    estimator = estimator_of(**chosen, is_mixed=bool(random) or has_random_terms(formula))
    settings = {name: reading.pop(name) for name in SETTINGS}
    request = Request(
        # Until the columns are known, only what is plainly a term can be put in a formula.
        formula=formula or " + ".join(["y ~ 1", *filter(is_term, predictors)]),
        data=files,
        estimator=estimator,
        level=DEFAULT_LEVEL if level is None else level,
        reading=reading,
        client=scheduler,
        by=by,
        **settings,
    )
    source = request.opened(
        [name for one in (*absorb, *random, *more) for name in (one, *re.split("[:/]", one))]
    )
    if formula is None:
        terms = " + ".join(as_term(text, source.finder) for text in predictors)
        formula = f"y ~ {terms or '.'}"
    if random:
        formula = with_random(formula, random, source.finder)
    if absorb:
        formula += " + " if split_absorbed(formula)[1] else " | "
        formula += " + ".join(as_term(text, source.finder) for text in absorb)
    request = request._replace(formula=formula)
    requests = for_each(request, responses, source) if responses else [request]
    if copied:
        used = {name for own in requests for name in own.design(source).types}
        source.copy_as_typed([name for name in map(source.finder.find, copied) if name not in used])
    check_outputs(outputs, source.paths)
    return requests, source


def _formula_and_files(
    arguments: Sequence[str], responses: Sequence[str], predictors: Sequence[str]
) -> tuple[str | None, list[str]]:
    formulas = [text for text in arguments if _is_formula(text)]
    files = [text for text in arguments if text not in formulas]
    if formulas and (responses or predictors):
        raise EsquadroError("Give either a formula or -y and -x, not both.")
    if len(formulas) > 1 or "~" in arguments:
        raise EsquadroError('Give one formula, between double quotes: "y ~ x1 + x2".')
    if not formulas and not responses:
        raise EsquadroError(
            'Say what to fit: a formula such as "y ~ x1 + x2", or -y COLUMN with -x COLUMN.'
        )
    if not files:
        raise EsquadroError("Name the data file, or - for standard input.")
    return next(iter(formulas), None), files


def _is_formula(text: str) -> bool:
    """Paths can have a ~ too, as in ~/data and PROGRA~1."""
    return "~" in text[1:] and not os.path.exists(text) and not _is_short_path(text)  # noqa: PTH110


def _is_short_path(text: str) -> bool:
    after = text.partition("~")[2]
    return after[:1].isdigit() and after[1:2] in ("\\", "/", ".")


def with_random(formula: str, names: Sequence[str], finder: NameFinder) -> str:
    terms, absorbed = split_absorbed(formula)
    groups = (
        text if "/" in text and not finder.matches(text) else as_term(text, finder)
        for text in names
    )
    return terms + "".join(f" + (1|{group})" for group in groups) + absorbed
