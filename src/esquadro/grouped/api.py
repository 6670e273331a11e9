"""Fitting each group: all at once where that keeps the digits, and else one by one."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from esquadro.arrays import Integers
from esquadro.document.tables import table_of
from esquadro.errors import EsquadroError
from esquadro.formula.design import Design
from esquadro.formula.layout import Column, lay_out
from esquadro.front_end import Option
from esquadro.grouped.apart import each_group
from esquadro.grouped.result import GroupFits
from esquadro.grouped.together import GroupMoments, Solved, group_pass, solve_together
from esquadro.inference.criteria import criteria
from esquadro.inference.distributions import DEFAULT_LEVEL, checked_level, f_tail
from esquadro.inference.estimates import Estimates, estimates_of
from esquadro.linear.estimation import LinearEstimator
from esquadro.linear.estimators import LEAST_SQUARES, estimator_of
from esquadro.linear.fit import Fit, fit_design
from esquadro.message import Message
from esquadro.models.naming import titles_of
from esquadro.models.request import Request, do_not_go_together
from esquadro.moments.keys import spelt_keys
from esquadro.moments.passes import require_rows
from esquadro.solving.rounding import SMALL_PROBLEM_TOLERANCE, TOLERANCE
from esquadro.sources import ReadOptions, Source

_WIDEST_TOGETHER = 40
_FEW_GROUPS = 50
_FEW_ROWS = 1000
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
    panel: str | None = None,
    ar1: bool = False,
    fgls: bool = False,
    level: float = DEFAULT_LEVEL,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> GroupFits:
    """Fit the formula to each group of the column or columns `by`. The rest is as for `ols`."""
    names = [by] if isinstance(by, str) else by
    if not (isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names)):
        raise EsquadroError("{option.by} takes the name of a column, or a list of them.")
    estimator = estimator_of(ar1, fgls)
    request = Request(
        formula, data, estimator, where, weights, freq, cov, order, panel, level, reading, client
    )._replace(by=names)
    return fit_groups(request, request.opened())


def fit_groups(request: Request, source: Source) -> GroupFits:
    level = checked_level(request.level)
    by = list(dict.fromkeys(map(source.finder.find, request.by)))
    design = request.design(source)
    if design.random:
        raise EsquadroError(
            "A mixed model takes no {option.by}. Choose a group with {option.where}."
        )
    if not isinstance(request.estimator, LinearEstimator):
        raise do_not_go_together(Option("resistant"), Option("by"))
    together = (
        request.estimator == LEAST_SQUARES
        and design.intercept
        and not (design.coded or design.learners or request.cov or request.order)
        and len(design.dense) <= _WIDEST_TOGETHER
    )
    bare = design if together else design.bare()
    moments, tally = group_pass(bare, source, by, together)
    require_rows(design, tally)
    tables = []
    left = moments.counts[0] > 0
    if together:
        few = moments.keys.height <= _FEW_GROUPS and tally.used <= _FEW_GROUPS * _FEW_ROWS
        solved = solve_together(moments, design, of_itself=few)
        done = solved.error <= (SMALL_PROBLEM_TOLERANCE if few else TOLERANCE)
        tables.append(_together(design, moments, solved, np.flatnonzero(done), level))
        left &= ~done
    places = np.flatnonzero(left)
    sources = each_group(design, source, by, moments.keys[places], moments.counts[0, places])
    fits = zip(places.tolist(), (_attempt(request, design, own) for own in sources), strict=True)
    apart, reasons = _apart(fits, np.flatnonzero(moments.counts[0] == 0).tolist())
    tables.append(apart)
    figures = _named(pl.concat(one.summary for one in tables), moments.keys, by)
    coefficients = _named(pl.concat(one.coefficients for one in tables), moments.keys, by)
    reading = source.unusual(list(design.types))
    columns = {column.label: column for one in tables for column in one.columns}
    return GroupFits(
        design,
        by,
        figures,
        reasons,
        coefficients,
        tally,
        reading,
        source.paths,
        moments.keys,
        titles_of(design, source),
        list(columns.values()),
    )


class _Tables(NamedTuple):
    """With the place of each row's group."""

    summary: pl.DataFrame
    coefficients: pl.DataFrame
    columns: Collection[Column]


def _attempt(request: Request, design: Design, source: Source) -> Fit | Message:
    try:
        return fit_design(request, design, source)
    except EsquadroError as error:
        return error.message


def _together(
    design: Design, moments: GroupMoments, solved: Solved, places: Integers, level: float
) -> _Tables:
    estimates, variances, rss, model, error = (array[..., places] for array in solved)
    _, n, log_weights = moments.counts[:, places]
    width = len(estimates)
    df = n - width
    sigma = np.sqrt(rss / df)
    f = model / (width - 1 or math.nan) / (rss / df)
    summary = {
        "place": places,
        "n": n.astype(np.int64),
        "df_residual": df.astype(np.int64),
        "digits": np.minimum(-np.log10(error), 15).astype(np.int64),
        "sigma": sigma,
        "rss": rss,
        "r2": model / (model + rss),
        "adj_r2": 1 - rss / (model + rss) * (n - 1) / df,
        "f": f,
        "f_p_value": f_tail(f, width - 1, df),
        **criteria(np.log(rss), n, log_weights, width)._asdict(),
    }
    fine = table_of(summary).with_columns(status=pl.lit("ok"), reason=pl.lit(None, pl.String))
    figures = estimates_of(estimates, np.sqrt(variances) * sigma, df, level)
    layout = lay_out(design, [], 0)
    labels = pl.Series(layout.labels)
    coefficients = {
        "place": places.repeat(width),
        "term": labels.gather(np.tile(np.arange(width), len(places))),
        **{name: values.T.ravel() for name, values in figures._asdict().items()},
        "df": df.astype(np.int64).repeat(width),
    }
    return _Tables(fine.select(*_SUMMARY), table_of(coefficients), layout.columns)


def _apart(
    fits: Iterable[tuple[int, Fit | Message]], empty: list[int]
) -> tuple[_Tables, dict[int, Message]]:
    """With why each group that failed did."""
    rows: list[dict[str, Any]] = [{"place": place, "status": "no_rows", "n": 0} for place in empty]
    reasons = {}
    owners: list[int] = []
    columns: list[Column] = []
    dfs: list[float | None] = []
    figures = [np.zeros((len(Estimates._fields), 0))]
    for place, fit in fits:
        if isinstance(fit, Message):
            rows.append({"place": place, "status": "failed"})
            reasons[place] = fit
            continue
        own = {key: getattr(fit, key) for key in (*_COUNTS, *_FIGURES)}
        rows.append({"place": place, "status": _status(fit), **own})
        owners += [place] * len(fit.terms)
        dfs += fit.term_dfs()
        columns += fit.layout.columns
        figures.append(np.array(fit.figures()))
    coefficients = {
        "place": pl.Series(owners, dtype=pl.Int64),
        "term": pl.Series([column.label for column in columns], dtype=pl.String),
        **dict(zip(Estimates._fields, np.hstack(figures), strict=True)),
        "df": pl.Series(dfs, dtype=pl.Float64 if float in map(type, dfs) else pl.Int64),
    }
    return _Tables(
        pl.DataFrame(rows, _SUMMARY).fill_nan(None), table_of(coefficients), columns
    ), reasons


def _status(fit: Fit) -> str:
    if not fit.df_residual:
        return "saturated"
    if fit.projection.aliased.any():
        return "aliased"
    return "perfect" if fit.projection.is_perfect else "ok"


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
