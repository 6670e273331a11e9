"""A mixed model as a dictionary and as a document."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from esquadro.document import Cell, Document, Facts, Note, Number, Table, finite, headers
from esquadro.document.spelling import plain_note
from esquadro.document.tables import rows_of
from esquadro.linear.estimators import KENWARD_ROGER, SATTERTHWAITE
from esquadro.linear.notes import design_notes
from esquadro.linear.notices import notices_of_terms
from esquadro.message import Message, quoted
from esquadro.models.describe import (
    coefficient_table,
    fitted_equation,
    heading,
    interval_headers,
    term_cell,
)
from esquadro.multilevel.figures import MixedModel
from esquadro.sources import reading_line

_FEW_LEVELS = 5
_FIGURES = ("log_likelihood", "aic", "bic", "icc", "marginal_r2", "conditional_r2")
ABOUT_REML = Message(
    "Under REML, the likelihood, AIC and BIC compare only models of the same fixed terms."
)
ABOUT_TESTS = {
    SATTERTHWAITE: Message("Tests have Satterthwaite's degrees of freedom."),
    KENWARD_ROGER: Message("Errors and tests are Kenward and Roger's."),
}


def mixed_dict(model: MixedModel) -> dict[str, Any]:
    groups = zip(model.estimation.groups, model.shares(), strict=True)
    return model.shared_dict() | {
        "method": "ml" if model.method.ml else "reml",
        "df_method": model.method.df,
        **{name: finite(getattr(model, name)) for name in _FIGURES},
        "variance_components": rows_of(model.variance_components),
        "correlations": rows_of(model.correlations),
        "groups": [
            {"group": one.coding.factoring.label, "levels": one.keys.height, "icc": share}
            for one, share in groups
        ],
        "singular": model.is_singular,
        "notes": list(map(plain_note, _notes(model))),
    }


def mixed_document(model: MixedModel) -> Document:
    reading = [Note(reading_line(model.linear.reading))] if model.linear.reading else []
    return [
        heading(model.method.title, model),
        fitted_equation(model),
        coefficient_table(model),
        *variance_tables(model),
        mixed_facts(model),
        *reading,
        *_notes(model),
    ]


def variance_tables(model: MixedModel) -> Iterator[Table]:
    bounds = interval_headers(model.level)
    levels = {
        frozenset(one.coding.factoring.group): one.keys.height for one in model.estimation.groups
    }
    counts = [levels[frozenset(term.group)] for term in model.design.random for _ in term.labels]
    rows: list[list[Cell]] = []
    for (group, term, variance, deviation, _, low, high), count in zip(
        _rows(model.variance_components), [*counts, None], strict=True
    ):
        names: list[Cell] = [group, term_cell(term)] if count else [Message("Residual"), None]
        rows.append(
            [*names, count, Number(deviation, 5), Number(variance), Number(low, 4), Number(high, 4)]
        )
    titles = headers("Group", "Effect", "Levels", "Std. dev.", "Variance")
    yield Table([*titles, *bounds], rows, caption=Message("Variance components"))
    rows = [
        [
            group,
            Message("{one}, {other}", one=term_cell(one), other=other),
            *(Number(own, decimals=3) for own in figures),
        ]
        for group, one, other, *figures in _rows(model.correlations)
    ]
    if rows:
        titles = headers("Group", "Effects", "Correlation")
        yield Table([*titles, *bounds], rows, caption=Message("Correlations of the random effects"))


def mixed_facts(model: MixedModel) -> Facts:
    likelihood = Message("Log-likelihood" if model.method.ml else "Restricted log-likelihood")
    return Facts(
        [
            (Message("Observations"), model.n),
            (Message("Intraclass correlation"), Number(model.icc, decimals=4)),
            (Message("Marginal R²"), Number(model.marginal_r2, decimals=4)),
            (Message("Conditional R²"), Number(model.conditional_r2, decimals=4)),
            (likelihood, Number(model.log_likelihood, decimals=3)),
            (Message("AIC"), Number(model.aic, decimals=3)),
            (Message("BIC"), Number(model.bic, decimals=3)),
        ],
        Message("Measures of fit"),
    )


def random_warnings(model: MixedModel) -> Iterator[Message]:
    for group in model.estimation.groups:
        for term, rank in zip(group.coding.factoring.terms, group.ranks(), strict=True):
            if rank == 0:
                yield Message(
                    "The variance of {text} is estimated as 0: its groups differ no more than "
                    "chance makes them. That does not show that it is 0. The tests are those of "
                    "the model without it, and may have more degrees of freedom than the design.",
                    text=term.text,
                )
            elif rank < len(term.labels):
                yield Message(
                    "The effects of {text} are estimated as perfectly correlated: the data show "
                    "fewer ways in which groups differ than it allows. The fixed effects still "
                    "hold. For a simpler model, write || for |, or leave out a slope.",
                    text=term.text,
                )
        if group.keys.height < _FEW_LEVELS:
            yield Message(
                "{name} has {count} levels, too few to estimate a variance well.",
                name=quoted(group.coding.factoring.label),
                count=group.keys.height,
            )


def method_notes(model: MixedModel) -> Iterator[Message]:
    yield ABOUT_TESTS[model.method.df]
    if model.variance_components.filter(pl.col("variance") > 0)["ci_low"].has_nulls():
        yield Message("A variance with no interval is too uncertain to have one.")
    if weights := model.request.weights:
        text = "Weights: {name}. The residual variance is for a weight of 1."
        yield Message(text, name=quoted(weights))
    if not model.method.ml:
        yield ABOUT_REML


def _notes(model: MixedModel) -> list[Note]:
    notices = (notice.advice.note for notice in notices_of_terms(model.linear))
    own = map(Note, (*random_warnings(model), *method_notes(model)))
    return [*notices, *own, *design_notes(model.linear.projection)]


def _rows(table: pl.DataFrame) -> list[tuple[Any, ...]]:
    return table.with_columns(pl.col(pl.Float64).fill_null(math.nan)).rows()
