"""Adjusted means, and their comparisons."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document.tables import table_of
from esquadro.effects.adjustments import adjustment_named
from esquadro.effects.comparing import compared, require_few_pairs
from esquadro.effects.conditions import At, keys_named, values_at
from esquadro.effects.contrasts import Contrasts, contrasts_of, place_of
from esquadro.effects.estimands import Estimands
from esquadro.effects.grid import ReferenceGrid
from esquadro.effects.means_result import Means
from esquadro.effects.tables import about_absorbed, about_model, estimate_columns
from esquadro.errors import EsquadroError
from esquadro.formula.design import keys_of_term
from esquadro.formula.inputs import Input
from esquadro.linear.around import fixed_part
from esquadro.message import Message, listed
from esquadro.models.model import Model


def means(
    fit: Model,
    of: str | Sequence[str],
    *,
    within: str | Sequence[str] | None = None,
    at: At = None,
    compare: str | None = None,
    control: object = None,
    contrast: Contrasts = None,
) -> Means:
    """Adjusted means: other factors' levels count alike, and covariates stand at their means.

    Args:
        fit: Any model whose estimates have tests, loaded ones too.
        of: A factor, or several for their combinations.
        within: Compare them within each level of this factor.
        at: Values for other columns: ``{"age": 30}`` or ``"age=30 40"``. With them, a number can
            stand in `of` or `within`.
        compare: tukey (the default), dunnett, holm, bonferroni, lsd or scott-knott.
        control: The level to compare each other one with, by Dunnett's test unless `compare` says.
        contrast: Contrasts to test: ``"A, B vs C"``, ``"A + B - 2*C"``, a weight for each level,
            a list of these, or a dict of them by name.
    """
    linear = fixed_part(fit, Message("The comparison of means"))
    keys = keys_named(fit.layout, of)
    outer = keys_named(fit.layout, within)
    require_apart(keys, outer)
    method = adjustment_named(compare, control is not None)
    grid = ReferenceGrid(linear, values_at(fit.layout, at), [*outer, *keys])
    levels = grid.names(keys)
    slice_names: Sequence[str | None] = grid.names(outer) if outer else [None]
    reference = None if control is None else place_of(control, levels)
    contrasts = contrasts_of(contrast, levels)
    if reference is None:
        require_few_pairs(len(levels), len(slice_names))
    estimands = grid.estimands()
    parts = [slice(start, start + len(levels)) for start in range(0, grid.size, len(levels))]
    estimates = estimands.figures.estimate
    matrix = np.reshape(list(contrasts.values()), (-1, len(levels)))
    tested = [estimands[part].contrasted(matrix) for part in parts if contrasts]
    return Means(
        fit=fit,
        levels=levels,
        slice_names=slice_names,
        compared=[compared(estimands[part], estimates[part], method, reference) for part in parts],
        method=method,
        control=reference,
        notes=[*grid.notes(), *about_absorbed(linear)],
        of=keys,
        within=outer,
        figures=estimate_columns(estimands),
        contrasts=_contrast_table(list(contrasts), slice_names, tested),
        cautions=[
            *_about_interactions(grid, keys),
            *_about_weights(contrasts),
            *about_model(fit, linear),
        ],
    )


def _contrast_table(
    names: list[str], slice_names: Sequence[str | None], tested: Sequence[Estimands]
) -> pl.DataFrame:
    tables = [
        table_of(
            {"contrast": names, "within": pl.Series([name] * len(names), dtype=pl.String)}
            | estimate_columns(own)
            | {"t": own.figures.t, "p_value": own.figures.p_value}
        )
        for name, own in zip(slice_names, tested, strict=False)
    ]
    return pl.concat(tables) if tables else pl.DataFrame()


def require_apart(keys: Sequence[str], outer: Sequence[str]) -> None:
    if not keys:
        raise EsquadroError("Name a column with {option.of}.")
    if shared := [key for key in keys if key in outer]:
        raise EsquadroError(
            "{name} cannot be in both {option.of} and {option.within}.", name=listed(shared)
        )


def interacting(grid: ReferenceGrid, keys: Sequence[str]) -> list[str]:
    """The inputs that share a term with these, and that are neither focal nor set."""
    terms = map(keys_of_term, grid.fit.design.terms)
    others = dict.fromkeys(key for term in terms if set(term) & set(keys) for key in term)
    return [key for key in others if key not in (*keys, *grid.focal, *grid.at)]


def _about_interactions(grid: ReferenceGrid, keys: Sequence[str]) -> Iterator[Message]:
    if others := interacting(grid, keys):
        yield Message(
            "In this model the differences change with {names}, which these means hide. Look at "
            "them {option.within}, or {option.at} chosen values.",
            names=listed(Input.of(key).label for key in others),
        )


def _about_weights(contrasts: Mapping[str, Floats]) -> Iterator[Message]:
    totals = {name: abs(own.sum()) / np.abs(own).sum() for name, own in contrasts.items()}
    if names := [name for name, total in totals.items() if total > 1e-9]:
        text = "The weights of {names} do not add up to 0, so that is no comparison of means."
        yield Message(text, names=listed(names))
