"""What to run next, in the form in which the user gave the data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from esquadro.document import Command
from esquadro.formula.design import Design
from esquadro.formula.syntax import spell_name
from esquadro.regression.api import DEFAULT_LEVEL
from esquadro.regression.fit import Fit
from esquadro.shell import command_line, flags
from esquadro.sources.files import Files


def rerun(fit: Fit, command: str = "fit", formula: str | None = None, **options: Any) -> Command:
    """The fit's own data and settings under another command, formula or option."""
    design = fit.estimate.layout.design
    settings = fit.options.given() | ({} if fit.level == DEFAULT_LEVEL else {"level": fit.level})
    if fit.source and not isinstance(fit.source, Files):
        if settings.pop("gmm", False):
            settings["method"] = "gmm"
        name = "iv" if fit.options.endog else "gls" if fit.estimator == "gls" else "ols"
        arguments = [repr(formula or design.formula), "data", *["covariance"] * (name == "gls")]
        arguments += _keywords(settings | options if command == "fit" else settings)
        call = f"eq.{name}({', '.join(arguments)})"
        if command == "fit":
            return Command(call)
        arguments = [call if command == "report" else "fit", *_keywords(options)]
        return Command(f"eq.{command}({', '.join(arguments)})")
    files, reading = ["FILE"], {}
    if isinstance(fit.source, Files):
        files = list(map(_not_an_option, fit.source.patterns))
        reading = fit.source.options
    model = [formula] if formula else _model_arguments(design)
    return Command(command_line([command, *files, *model, *_flags(reading | settings | options)]))


def _not_an_option(pattern: str) -> str:
    return f"./{pattern}" if pattern.startswith("-") and pattern != "-" else pattern


def _model_arguments(design: Design) -> list[str]:
    """-y and -x where the formula has backticks, which would need an escape."""
    names = [design.response.label, *design.term_labels]
    if "`" in design.formula and (design.intercept or design.absorbed) and not design.offsets:
        plain = all(name in design.types or "`" not in name + spell_name(name) for name in names)
        if plain and design.terms:
            return [
                "-y",
                names[0],
                *(part for name in names[1:] for part in ("-x", name)),
                *_flags({"absorb": design.absorbed_labels}),
            ]
    return [design.formula]


def _keywords(options: dict[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in options.items() if value is not None]


def _flags(options: dict[str, Any]) -> list[str]:
    arguments = []
    for name, given in options.items():
        if name in ("k", "trace") and isinstance(given, Mapping):
            given = " ".join(f"{term}={k}" for term, k in given.items())
        elif name in ("k", "trace") and isinstance(given, list | tuple | np.ndarray):
            given = " ".join(map(str, given))
        arguments += flags(name, given)
    return arguments
