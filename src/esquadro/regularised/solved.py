"""The equation that a method came to, and its place in a saved model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from esquadro.absorption.effects import Absorption
from esquadro.arrays import Floats
from esquadro.formula.selection import Tally
from esquadro.linear.restoring import (
    restored_absorption,
    restored_layout,
    saved_floats,
    saved_request,
    saved_texts,
)
from esquadro.linear.saving import as_text, saved_absorption, saved_design
from esquadro.message import Message
from esquadro.models.subject import Described, Subject
from esquadro.validation.errors import Validation, error_of_no_slope
from esquadro.validation.training import Solutions, Training, squared_errors


class SolvedEquation(NamedTuple):
    estimates: Floats
    """Any intercept first."""
    standardized: Floats
    rss: float
    tss: float
    variance: float
    """The mean squared error of a model with no slope."""
    tally: Tally
    effects: Absorption | None
    """With one column."""
    kept: Sequence[int]
    """By their places among the slopes."""
    constant: Sequence[int]


def solved_of(whole: Training, solution: Solutions) -> SolvedEquation:
    """From one fit to all the folds."""
    folds = whole.folds
    equations = whole.equations(solution)
    slopes = np.zeros(folds.width)
    slopes[equations.columns] = equations.coefficients[0]
    intercept = equations.intercepts[0] + folds.shift[-1] - slopes @ folds.shift[:-1]
    standardized = slopes * whole.deviations / (whole.deviation or np.nan)
    first = int(folds.is_centred)
    effects = None
    if absorption := folds.absorption:
        own = (absorption.high @ np.append(-slopes, 1.0))[:, None]
        effects = Absorption(absorption.dummies, own, np.zeros_like(own))
    return SolvedEquation(
        estimates=np.append([intercept][:first], slopes) + 0.0,
        standardized=np.append([np.nan][:first], standardized) + 0.0,
        rss=float(squared_errors(equations, whole.rows)[0]),
        tss=whole.deviation**2 * float(folds.weights.sum()),
        variance=error_of_no_slope(whole),
        tally=folds.tally,
        effects=effects,
        kept=whole.kept.tolist(),
        constant=np.flatnonzero(whole.is_constant).tolist(),
    )


def solved_text(
    known: Described,
    solved: SolvedEquation,
    validation: Validation | None,
    key: str,
    own: dict[str, Any],
) -> str:
    equation = {
        "method": key,
        "estimates": solved.estimates,
        "standardized": np.nan_to_num(solved.standardized),
        "rss": solved.rss,
        "tss": solved.tss,
        "variance": solved.variance,
        "kept": solved.kept,
        "constant": solved.constant,
        "validation": validation
        and {
            "errors": validation.errors,
            "weights": validation.weights,
            "description": validation.description,
            "lone_columns": validation.lone_columns,
        },
        key: own,
    }
    model = saved_design(known.request, known.layout, solved.tally, known.reading, known.titles)
    absorption = solved.effects and saved_absorption(solved.effects)
    return as_text(model | {"absorption": absorption, "equation": equation})


def restored_solved(
    model: dict[str, Any], inputs: Sequence[Path]
) -> tuple[Subject, SolvedEquation, Validation | None]:
    request = saved_request(model)
    layout, tally = restored_layout(model, request)
    titles = {str(name): str(text) for name, text in model["titles"].items()}
    known = Described(request, None, layout, saved_texts(model["reading"]), titles, inputs)
    saved = model["equation"]
    standardized = saved_floats(saved["standardized"], len(layout.columns))
    standardized[: layout.design.intercept] = np.nan
    rss, tss, variance = (
        saved_floats([saved[key] for key in ("rss", "tss", "variance")], 3).clip(0).tolist()
    )

    def places(values: list[int]) -> list[int]:
        return [range(len(layout.slopes))[place] for place in values]

    solved = SolvedEquation(
        estimates=saved_floats(saved["estimates"], len(layout.columns)),
        standardized=standardized if variance else standardized * np.nan,
        rss=rss,
        tss=tss,
        variance=variance,
        tally=tally,
        effects=restored_absorption(model["absorption"], layout.design, 1)
        if layout.design.absorbed
        else None,
        kept=places(saved["kept"]),
        constant=places(saved["constant"]),
    )
    validation = None
    if own := saved["validation"]:
        weights = saved_floats(own["weights"], -1)
        errors = saved_floats(own["errors"], len(weights), -1)
        if len(weights) < 2 or weights.min() <= 0 or errors.min() < 0:
            raise ValueError(own)
        validation = Validation(
            errors, weights, Message.restored(own["description"]), places(own["lone_columns"])
        )
    return Subject(lambda: known), solved, validation
