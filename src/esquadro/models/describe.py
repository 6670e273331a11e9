"""What the documents of all models share."""

import math

from esquadro.document import Cell, Equation, Heading
from esquadro.formula.layout import INTERCEPT
from esquadro.message import Message
from esquadro.models.model import Model

_LONGEST_FORMULA = 300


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
