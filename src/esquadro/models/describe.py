"""What the documents of all models share."""

import math

import numpy as np

from esquadro.document import Cell, Equation, Heading, Number, Table
from esquadro.document.blocks import headers
from esquadro.document.charts import Chart, Intervals, Mark, Rule
from esquadro.document.numbers import PValue
from esquadro.formula.design import INTERCEPT
from esquadro.message import Message
from esquadro.models.model import Model

_LONGEST_FORMULA = 300
_MOST_NAMED = 80


def heading(title: Message, model: Model) -> Heading:
    formula = model.formula
    if len(formula) > _LONGEST_FORMULA:
        formula = formula[:_LONGEST_FORMULA] + " ..."
    return Heading(Message("{title}: {formula}", title=title, formula=" ".join(formula.split())))


def fitted_equation(model: Model) -> Equation:
    terms = [
        (estimate, "" if column.term is None else column.label)
        for estimate, column in zip(model.estimates.tolist(), model.layout.columns, strict=True)
        if not math.isnan(estimate)
    ]
    design = model.design
    offsets = [(1.0, offset.label) for offset in design.offsets]
    return Equation(design.response.label, [*terms, *offsets], effects=design.absorbed_labels)


def term_cell(term: str) -> Message | str:
    return Message("Intercept") if term == INTERCEPT else term


def term_names(model: Model) -> list[Cell]:
    return list(map(term_cell, model.terms))


def coefficient_chart(model: Model) -> Chart:
    """The intercept is on another scale, and is drawn only if it is alone."""
    figures = model.figures()
    (known,) = np.nonzero(np.isfinite(figures.estimate))
    shown = known[int(model.design.intercept and len(known) > 1) :][::-1]
    names = [term_cell(model.terms[j]) for j in shown] if len(shown) <= _MOST_NAMED else []
    marks: list[Mark] = [
        Intervals(figures.estimate[shown], figures.ci_low[shown], figures.ci_high[shown], names),
        Rule(0, vertical=True),
    ]
    caption = Message("Bars are {percent:.10g}% intervals.", percent=100 * model.level)
    x_label = Message("Coefficient, for {name}", name=model.design.response.label)
    return Chart(Message("Coefficients"), caption, marks, x_label, is_for_print=True)


def interval_headers(level: float) -> list[Cell]:
    return [
        Message("{percent:.10g}% low", percent=100 * level),
        Message("{percent:.10g}% high", percent=100 * level),
    ]


def coefficient_table(model: Model) -> Table:
    dfs = model.term_dfs()
    has_own_dfs = any(isinstance(df, float) for df in dfs)
    titles = [
        *headers("Term", "Estimate", "Std. error", "t"),
        *(headers("df") if has_own_dfs else ()),
        Message("p-value"),
        *interval_headers(model.level),
    ]
    rows: list[list[Cell]] = []
    figures = np.transpose(model.figures()).tolist()
    for term, df, own in zip(term_names(model), dfs, figures, strict=True):
        estimate, std_error, t, p_value, low, high = own
        if math.isnan(estimate):
            rows.append([term, Message("aliased"), *[None] * (len(titles) - 2)])
            continue
        row: list[Cell] = [term, Number(estimate), Number(std_error, 5), Number(t, decimals=2)]
        if has_own_dfs:
            row.append(Number(df or math.nan, decimals=1))
        rows.append([*row, PValue(p_value), Number(low, 5), Number(high, 5)])
    return Table(titles, rows, caption=Message("Estimates of the coefficients"))
