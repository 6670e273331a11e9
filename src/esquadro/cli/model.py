"""From a command's arguments, a formula or -y and -x, to its fit."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from esquadro.errors import EsquadroError
from esquadro.formula.random import has_random_terms
from esquadro.formula.syntax import (
    Call,
    Chain,
    Dot,
    Power,
    parse_expression,
    spell_name,
    split_absorbed,
)
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.linear.estimators import ESTIMATOR_KEYWORDS, RandomEffects, estimator_of
from esquadro.linear.fit import fit_request
from esquadro.models.model import Model
from esquadro.models.request import SETTINGS, Request
from esquadro.output import check_outputs
from esquadro.sources import NameFinder, Source


def fitted(outputs: Sequence[Path | None], **model: Any) -> Model:
    """`outputs` are checked before the work begins."""
    arguments = model["arguments"]
    level = model["level"]
    if len(arguments) != 1 or not arguments[0].lower().endswith(".json") or model["response"]:
        request, source = requested(outputs, **model)
        if not isinstance(request.estimator, RandomEffects):
            return fit_request(request, source)
        from esquadro.multilevel.api import fit_mixed

        return fit_mixed(request, source)
    others = (value for key, value in model.items() if key not in ("arguments", "level", "copied"))
    if any(value is not None and value is not False and value != () for value in others):
        raise EsquadroError("A saved model is already fitted, so it takes no option for rows.")
    check_outputs(outputs, [Path(arguments[0])])
    from esquadro.loading import load

    fit = load(arguments[0])
    return fit if level is None else fit.at_level(level)


def requested(
    outputs: Sequence[Path | None],
    arguments: Sequence[str],
    response: str | None,
    predictors: Sequence[str],
    absorb: Sequence[str],
    random: Sequence[str],
    scheduler: str | None,
    level: float | None,
    copied: Sequence[str] = (),
    by: Sequence[str] = (),
    **reading: Any,
) -> tuple[Request, Source]:
    """`reading` also has the fit's own options. `copied` columns stay as typed."""
    formula, files = _formula_and_files(arguments, response, predictors)
    chosen = {name: reading.pop(name) for name in ESTIMATOR_KEYWORDS}
    estimator = estimator_of(**chosen, is_mixed=bool(random) or has_random_terms(formula))
    settings = {name: reading.pop(name) for name in SETTINGS}
    request = Request(
        # Until the columns are known, only what is plainly a term can be put in a formula.
        formula=formula or " + ".join(["y ~ 1", *filter(_is_term, predictors)]),
        data=files,
        estimator=estimator,
        level=DEFAULT_LEVEL if level is None else level,
        reading=reading,
        client=scheduler,
        by=by,
        **settings,
    )
    source = request.opened(
        [name for one in (*absorb, *random) for name in (one, *re.split("[:/]", one))]
    )
    if formula is None:
        terms = " + ".join(_spelt(text, source.finder) for text in predictors)
        formula = f"{_spelt(response or '', source.finder)} ~ {terms or '.'}"
    if random:
        formula = with_random(formula, random, source.finder)
    if absorb:
        formula += " + " if split_absorbed(formula)[1] else " | "
        formula += " + ".join(_spelt(text, source.finder) for text in absorb)
    request = request._replace(formula=formula)
    if copied:
        used = request.design(source).types
        source.copy_as_typed([name for name in map(source.finder.find, copied) if name not in used])
    check_outputs(outputs, source.paths)
    return request, source


def _formula_and_files(
    arguments: Sequence[str], response: str | None, predictors: Sequence[str]
) -> tuple[str | None, list[str]]:
    formulas = [text for text in arguments if _is_formula(text)]
    files = [text for text in arguments if text not in formulas]
    if formulas and (response is not None or predictors):
        raise EsquadroError("Give either a formula or -y and -x, not both.")
    if len(formulas) > 1 or "~" in arguments:
        raise EsquadroError('Give one formula, between double quotes: "y ~ x1 + x2".')
    if not formulas and response is None:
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
        text if "/" in text and not finder.matches(text) else _spelt(text, finder) for text in names
    )
    return terms + "".join(f" + (1|{group})" for group in groups) + absorbed


def _spelt(text: str, finder: NameFinder) -> str:
    return text if not finder.matches(text) and _is_term(text) else spell_name(text)


def _is_term(text: str) -> bool:
    """Whether it reads as log(x) or a:b do, and not as a name such as "Peso (kg)" does."""
    try:
        node = parse_expression(text)
    except EsquadroError:
        return False
    if isinstance(node, Call):
        return " " not in text.partition("(")[0]
    if isinstance(node, Chain):
        return node.rest[0][0] in ":*+"
    return isinstance(node, Dot | Power) or "`" in text
