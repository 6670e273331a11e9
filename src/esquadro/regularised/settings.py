"""A setting that is given, or chosen by cross-validation."""

from numbers import Integral

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.validation.errors import Validation

LEAST_ERROR = "min"
ONE_ERROR = "1se"
NO_TESTS = Message("These estimates are biased, so there are no p-values or intervals.")


def about_rule(rule: str) -> Message:
    if rule == ONE_ERROR:
        return Message(
            "The components are the fewest within one standard error of the least error."
        )
    return Message(
        "The components are those of the least error. For the fewest within one standard error of "
        "it, give {option.components:1se}."
    )


def components_of(given: object) -> int | str:
    text = str(LEAST_ERROR if given is None else given).strip().lower()
    if text in (LEAST_ERROR, ONE_ERROR, "cv"):
        return text.replace("cv", LEAST_ERROR)
    if (
        isinstance(given, str | Integral)
        and text.isdecimal()
        and 0 < float(text) <= limits.DESIGN_COLUMNS
    ):
        return int(float(text))
    raise EsquadroError(
        "The components are a count from 1, min or 1se; not {given}.", given=quoted(given)
    )


def too_many_components(given: int, most: int) -> EsquadroError:
    return EsquadroError(
        "These data have at most {most:,} components, not {given:,}.", most=most, given=given
    )


def place_by(rule: str, validation: Validation) -> int:
    return validation.best if rule == LEAST_ERROR else validation.simplest_good
