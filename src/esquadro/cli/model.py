"""From a command's arguments, a formula or -y and -x, to its fit."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from esquadro.errors import EsquadroError
from esquadro.formula.design import declared_factors
from esquadro.formula.syntax import (
    Call,
    Chain,
    Dot,
    Power,
    parse_expression,
    spell_name,
    text_constants,
)
from esquadro.output import check_outputs
from esquadro.regression.api import DEFAULT_LEVEL, fit_source
from esquadro.regression.fit import Fit, require_fit
from esquadro.regression.options import FitOptions
from esquadro.sources import NameFinder, Source, open_source


def fitted(
    outputs: Sequence[Path | None],
    arguments: Sequence[str],
    response: str | None,
    predictors: Sequence[str],
    level: float | None,
    copied: Sequence[str] = (),
    **reading: Any,
) -> Fit:
    """`outputs` are checked before the work begins. `reading` also has the `FitOptions`."""
    options = FitOptions(
        **{name: reading.pop(name) for name in FitOptions._fields if name in reading}
    )
    if len(arguments) == 1 and arguments[0].lower().endswith(".json") and response is None:
        if predictors or options.given() or any(value is not None for value in reading.values()):
            raise EsquadroError("A saved model is already fitted, so it takes no option for rows.")
        check_outputs(outputs, [Path(arguments[0])])
        from esquadro.loading import load

        fit = require_fit(load(arguments[0]))
        return fit if level is None else fit.at_level(level)
    formula, source = _formula_and_source(
        arguments, response, predictors, options.where, reading, copied
    )
    check_outputs(outputs, source.paths)
    return fit_source(formula, source, options, DEFAULT_LEVEL if level is None else level)


def _formula_and_source(
    arguments: Sequence[str],
    response: str | None,
    predictors: Sequence[str],
    where: str | None,
    reading: Mapping[str, Any],
    copied: Sequence[str],
) -> tuple[str, Source]:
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
    mentioned = text_constants(where, *formulas, *predictors)
    # An identifier such as 007 stays as typed, unless the model needs it as a number.
    typed = " ".join([*formulas, *predictors, response or "", where or ""]).casefold()
    copied = [
        name
        for name in copied
        if not re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", typed)
    ]
    copied *= not re.search(r"(?<![\w.])\.(?![\w.])", typed) and bool(formulas or predictors)
    opened = partial(open_source, files, reading, mentioned=mentioned, copied=copied)
    if response is None:
        return formulas[0], opened(declared_factors(formulas[0]))
    factors = declared_factors(" + ".join(["y ~ 1", *filter(_is_term, predictors)]))
    source = opened(factors)
    terms = " + ".join(_spelt(text, source.finder) for text in predictors)
    return f"{_spelt(response, source.finder)} ~ {terms or '.'}", source


def _is_formula(text: str) -> bool:
    """Paths can have a ~ too, as in ~/data and PROGRA~1."""
    return "~" in text[1:] and not os.path.exists(text) and not _is_short_path(text)  # noqa: PTH110


def _is_short_path(text: str) -> bool:
    after = text.partition("~")[2]
    return after[:1].isdigit() and after[1:2] in ("\\", "/", ".")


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
