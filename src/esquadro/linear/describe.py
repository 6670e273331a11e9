"""A fit as a dictionary and as a document."""

import math
from typing import Any

from esquadro.document import (
    Cell,
    Document,
    Equation,
    Facts,
    Note,
    Number,
    PValue,
    Table,
    finite,
    headers,
    plain_equation,
    plain_note,
)
from esquadro.document.tables import rows_of, strict
from esquadro.inference.evidence import evidence_table
from esquadro.linear.figures import LinearModel
from esquadro.linear.notes import fit_notes
from esquadro.message import Message
from esquadro.models.describe import coefficient_table, fitted_equation, heading
from esquadro.solving.relations import aliases, near_dependencies
from esquadro.sources import reading_line


def fit_dict(fit: LinearModel) -> dict[str, Any]:
    tally = fit.projection.tally
    exact = aliases(fit.projection)
    near = near_dependencies(fit.projection)
    figures = (
        "sigma",
        "rss",
        "r2",
        "adj_r2",
        "within_r2",
        "f",
        "f_p_value",
        "log_likelihood",
        "aic",
        "bic",
        "sigma2_ml",
        "rho",
    )
    return {
        "formula": fit.formula,
        "where": fit.design.where,
        "estimator": fit.estimator,
        "cov": fit.cov,
        "weights": fit.request.weights,
        "freq": fit.request.freq,
        "response": fit.design.response.label,
        "equation": plain_equation(fitted_equation(fit)),
        "n": fit.n,
        "n_read": tally.read,
        "n_dropped": tally.dropped,
        "dropped_by_column": dict(tally.gaps),
        "rank": fit.rank,
        "df_model": fit.anova.df_model,
        "df_residual": fit.df_residual,
        "df_tests": fit.df_tests,
        "f_df_denominator": fit.overall_test.df_denominator,
        **{name: finite(getattr(fit, name)) for name in figures},
        "r2_centered": fit.projection.has_constant,
        "absorbed": _absorbed_dict(fit),
        "digits": fit.digits,
        "method": fit.projection.solution.method,
        "level": fit.level,
        "coefficients": rows_of(fit.coefficients),
        "anova": list(map(strict, _anova_rows(fit))),
        "instrument_tests": [test.to_dict() for test in fit.instrument_tests] or None,
        "aliases": [relation_dict(*relation) for relation in exact],
        "near_dependencies": [relation_dict(*relation) for relation in near],
        "notes": [plain_note(note) for note in fit_notes(fit, exact, near)],
        "reading": [str(text) for text in fit.reading],
    }


def fit_document(fit: LinearModel) -> Document:
    notes = fit_notes(fit, aliases(fit.projection), near_dependencies(fit.projection))
    if fit.reading:
        notes.insert(0, Note(reading_line(fit.reading)))
    return [
        heading(fit.title, fit),
        fitted_equation(fit),
        coefficient_table(fit),
        facts(fit),
        overall_table(fit),
        *notes,
    ]


def relation_dict(equation: Equation, unexplained: float) -> dict[str, Any]:
    return {
        "term": equation.left,
        "relation": plain_equation(equation),
        "on": [
            {"term": name or "Intercept", "coefficient": finite(b)} for b, name in equation.terms
        ],
        "unexplained": unexplained,
    }


def _absorbed_dict(fit: LinearModel) -> dict[str, Any] | None:
    if fit.projection.absorption is None:
        return None
    dummies = fit.projection.absorption.dummies
    factors = zip(fit.design.absorbed_labels, dummies.crossing.sizes, strict=True)
    return {
        "factors": [{"factor": label, "levels": size} for label, size in factors],
        "df": dummies.rank,
        "df_is_exact": dummies.rank_is_exact,
    }


def overall_table(fit: LinearModel) -> Table:
    if fit.instrument_tests:
        return evidence_table([fit.overall_test, *fit.instrument_tests])
    return _anova_table(fit)


def facts(fit: LinearModel) -> Facts:
    centred = fit.projection.has_constant
    within = [(Message("Within R²"), Number(fit.within_r2, decimals=6))]
    return Facts(
        [
            (Message("Observations" if fit.request.freq else "Rows used"), fit.n),
            (Message("Residual std. deviation, s"), Number(fit.sigma)),
            (Message("Maximum-likelihood σ²"), Number(fit.sigma2_ml)),
            (Message("R²" if centred else "R² (uncentred)"), Number(fit.r2, decimals=6)),
            (Message("Adjusted R²"), Number(fit.adj_r2, decimals=6)),
            *(within if fit.projection.absorption else ()),
            (Message("Log-likelihood"), Number(fit.log_likelihood, decimals=3)),
            (Message("AIC"), Number(fit.aic, decimals=3)),
            (Message("BIC"), Number(fit.bic, decimals=3)),
            (Message("Digits that hold"), fit.digits),
        ],
        Message("Measures of fit"),
    )


def _anova_rows(fit: LinearModel) -> list[dict[str, Any]]:
    anova = fit.anova
    keys = ("source", "df", "ss", "ms", "f", "p_value")
    rows = [
        ("model", anova.df_model, anova.ss_model, anova.ms_model, anova.f, anova.p_value),
        ("residual", anova.df_residual, anova.ss_residual, anova.ms_residual, None, None),
        ("total", anova.df_total, anova.ss_total, None, None, None),
    ]
    if df := fit.projection.df_absorbed:
        ss = fit.projection.units.length(fit.absorbed_norm, 2)
        rows[-1] = ("total", fit.n - 1, anova.ss_total + ss, None, None, None)
        rows.insert(0, ("absorbed", df - 1, ss, ss / (df - 1 or math.nan), None, None))
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _anova_table(fit: LinearModel) -> Table:
    titles = headers("Source", "df", "Sum of squares", "Mean square", "F", "p-value")
    names = {
        "absorbed": Message("Absorbed"),
        "model": Message("Model"),
        "residual": Message("Residual"),
    }
    names["total"] = Message("Total" if fit.projection.has_constant else "Total (uncentred)")
    rows: list[list[Cell]] = [
        [
            names[row["source"]],
            row["df"],
            Number(row["ss"], 8),
            None if row["ms"] is None else Number(row["ms"], 8),
            None if row["f"] is None else Number(row["f"], decimals=2),
            None if row["p_value"] is None else PValue(row["p_value"]),
        ]
        for row in _anova_rows(fit)
    ]
    return Table(titles, rows, caption=Message("Analysis of variance"))
