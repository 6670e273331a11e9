"""Fitting each group: all at once where that keeps the digits, and else one by one."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

from esquadro.document.tables import table_of
from esquadro.errors import EsquadroError
from esquadro.formula.building import build_design
from esquadro.formula.design import Design
from esquadro.formula.layout import lay_out
from esquadro.grouped.apart import each_group
from esquadro.grouped.result import GroupFits
from esquadro.grouped.together import GroupMoments, Solved, group_pass, solve_together
from esquadro.moments.keys import spelt_keys
from esquadro.regression import inference
from esquadro.regression.api import DEFAULT_LEVEL, fit_design, opened
from esquadro.regression.estimate import require_rows
from esquadro.regression.evidence import SMALLEST_P
from esquadro.regression.fit import COEFFICIENT_COLUMNS, Fit
from esquadro.regression.options import FitOptions
from esquadro.sources import ReadOptions, Source

_WIDEST_TOGETHER = 40
_FEW_GROUPS, _FEW_ROWS = 50, 1000
_COUNTS = ("n", "df_residual", "digits")
_FIGURES = ("sigma", "rss", "r2", "adj_r2", "f", "f_p_value", "log_likelihood", "aic", "bic")
_SUMMARY: dict[str, Any] = {"place": pl.Int64, "status": pl.String, "reason": pl.String}
_SUMMARY |= dict.fromkeys(_COUNTS, pl.Int64) | dict.fromkeys(_FIGURES, pl.Float64)


def ols_by(
    formula: str,
    data: Any,
    *,
    by: str | Sequence[str],
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    cov: str | None = None,
    order: str | None = None,
    ar1: bool = False,
    fgls: bool = False,
    level: float = DEFAULT_LEVEL,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> GroupFits:
    """Fit the formula to each group of the column or columns `by`. The rest is as for `ols`."""
    names = [by] if isinstance(by, str) else by
    if not (isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names)):
        raise EsquadroError("by= takes the name of a column, or a list of them.")
    options = FitOptions(where, weights, freq, cov, order, ar1, fgls)
    return fit_groups(
        formula, opened(formula, data, options, reading, client, names), options, level, names
    )


def fit_groups(
    formula: str, source: Source, options: FitOptions, level: float, by: Sequence[str]
) -> GroupFits:
    level, by = inference.checked_level(level), list(dict.fromkeys(map(source.finder.find, by)))
    design = build_design(
        formula, options.roles()._replace(by=tuple(by)), source.names, source.type_of
    )
    together = (
        design.intercept
        and not (design.coded or design.standardisers or options.needs_residuals)
        and len(design.dense) <= _WIDEST_TOGETHER
    )
    bare = design if together else design.bare()
    moments, tally = group_pass(bare, source, by, together)
    require_rows(design, tally)
    tables, left = [], moments.counts[0] > 0
    if together:
        few = moments.keys.height <= _FEW_GROUPS and tally.used <= _FEW_GROUPS * _FEW_ROWS
        solved = solve_together(moments, design, of_itself=few)
        done = solved.error <= (1e-13 if few else 1e-10)
        tables.append(_together(design, moments, solved, np.flatnonzero(done), level))
        left &= ~done
    places = np.flatnonzero(left)
    fits = (
        _attempt(design, rows, options, level)
        for rows in each_group(design, source, by, moments.keys[places], moments.counts[0, places])
    )
    tables.append(_apart(places.tolist(), fits, np.flatnonzero(moments.counts[0] == 0).tolist()))
    summary, coefficients = (
        _named(pl.concat(own), moments.keys, by) for own in zip(*tables, strict=True)
    )
    return GroupFits(
        design, by, summary, coefficients, tally, source.unusual(list(design.types)), source.paths
    )


def _attempt(design: Design, source: Source, options: FitOptions, level: float) -> Fit | str:
    try:
        return fit_design(design, source, options, level)
    except EsquadroError as error:
        return str(error)


def _together(
    design: Design, moments: GroupMoments, solved: Solved, places: np.ndarray, level: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    from scipy.special import fdtrc

    estimates, variances, rss, model, error = (array[..., places] for array in solved)
    (_, n, log_weights), width = moments.counts[:, places], len(estimates)
    df, likelihood = n - width, (log_weights - n * (np.log(2 * np.pi * rss / n) + 1)) / 2
    f = model / (width - 1 or math.nan) / (rss / df)
    figures: tuple[Any, ...] = (
        np.sqrt(rss / df),
        rss,
        model / (model + rss),
        1 - rss / (model + rss) * (n - 1) / df,
        f,
    )
    figures += (np.maximum(fdtrc(width - 1, df, f), SMALLEST_P), likelihood)
    figures += (2 * (width + 1) - 2 * likelihood, np.log(n) * (width + 1) - 2 * likelihood)
    counts = (own.astype(np.int64) for own in (n, df, np.minimum(-np.log10(error), 15)))
    summary = table_of(
        {"place": places, **dict(zip((*_COUNTS, *_FIGURES), (*counts, *figures), strict=True))}
    )
    summary = summary.with_columns(status=pl.lit("ok"), reason=pl.lit(None, pl.String))
    errors = np.sqrt(variances) * figures[0]
    sizes, codes = np.unique(df, return_inverse=True)
    margin = (
        np.array([inference.critical_t(level, size) for size in sizes.tolist()])[codes] * errors
    )
    t = estimates / errors
    columns = (
        estimates,
        errors,
        t,
        inference.two_sided_p(t, df),
        estimates - margin,
        estimates + margin,
    )
    terms = pl.Series(lay_out(design, [], 0).labels).gather(np.tile(np.arange(width), len(places)))
    own = {
        name: values.T.ravel() for name, values in zip(COEFFICIENT_COLUMNS, columns, strict=True)
    }
    return summary.select(*_SUMMARY), table_of(
        {"place": places.repeat(width), "term": terms, **own}
    )


def _apart(places: list[int], fits: Any, empty: list[int]) -> tuple[pl.DataFrame, pl.DataFrame]:
    rows: list[dict[str, Any]] = [{"place": place, "status": "no_rows", "n": 0} for place in empty]
    owners, terms, figures = [], [], [np.zeros((len(COEFFICIENT_COLUMNS), 0))]
    for place, fit in zip(places, fits, strict=True):
        if isinstance(fit, str):
            rows.append({"place": place, "status": "failed", "reason": fit})
            continue
        rows.append(
            {"place": place, "status": _status(fit)}
            | {key: getattr(fit, key) for key in (*_COUNTS, *_FIGURES)}
        )
        owners += [place] * len(fit.terms)
        terms += fit.terms
        figures.append(fit.coefficient_figures)
    columns = {
        "place": pl.Series(owners, dtype=pl.Int64),
        "term": pl.Series(terms, dtype=pl.String),
    }
    coefficients = table_of(
        columns | dict(zip(COEFFICIENT_COLUMNS, np.hstack(figures), strict=True))
    )
    return pl.DataFrame(rows, _SUMMARY).fill_nan(None), coefficients


def _status(fit: Fit) -> str:
    if not fit.df_residual:
        return "saturated"
    solution = fit.estimate.solution
    return "aliased" if solution.aliased.any() else "perfect" if solution.perfect else "ok"


def _named(table: pl.DataFrame, keys: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """With `group` in place of its number, and with several columns, each of those too."""
    if not table["place"].is_sorted():
        table = table.sort("place", maintain_order=True)
    names = [(keys.to_series() if len(by) == 1 else spelt_keys(keys)).alias("group")]
    if len(by) > 1:
        names += [
            key.alias(name)
            for key, name in zip(keys, by, strict=True)
            if name not in (*table.columns, "group")
        ]
    return pl.DataFrame(names)[table["place"]].hstack(table.drop("place"))
