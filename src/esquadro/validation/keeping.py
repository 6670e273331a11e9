"""The terms that the user holds in the model, unpenalised."""

import numpy as np

from esquadro.arrays import Integers
from esquadro.errors import EsquadroError, names_of
from esquadro.formula.design import Design
from esquadro.message import quoted
from esquadro.models.subject import Subject
from esquadro.sources import NameFinder


def term_named(design: Design, name: str) -> int:
    """As it was typed, or by its columns: C(a) or a."""
    spellings = (design.bare_term_labels, design.term_labels)
    places = {text: j for labels in spellings for j, text in enumerate(labels)}
    try:
        return places[NameFinder(places).find(str(name).replace("`", ""))]
    except EsquadroError as error:
        text = "Cannot keep {name}, which is no term of the model. {reason}"
        raise EsquadroError(text, name=quoted(name), reason=error.message) from None


def kept_columns(subject: Subject, keep: object) -> Integers:
    """Their places among the slopes."""
    if not (names := names_of(keep)):
        return np.zeros(0, np.int64)
    layout = subject.known.layout
    terms = {term_named(layout.design, name) for name in names}
    if len(terms) == len(layout.design.terms):
        raise EsquadroError(
            "Every term is kept, which is least squares. Leave some to be penalised."
        )
    return np.flatnonzero([column.term in terms for column in layout.slopes])
