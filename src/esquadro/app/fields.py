"""The page's controls. Each has the name of a keyword, and messages call that by its label."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from esquadro.errors import EsquadroError, typed_number
from esquadro.message import Message, quoted

Control = Literal[
    "text",
    "lines",
    "number",
    "whole",
    "flag",
    "choice",
    "column",
    "columns",
    "input",
    "inputs",
    "treatments",
    "terms",
    "file",
]
"""An input is a column among the model's predictors."""

_SEVERAL = ("columns", "inputs", "treatments", "terms")
_USUAL = Message("Automatic")


class FormField(NamedTuple):
    label: Message
    control: Control = "text"
    choices: Mapping[str, Message] = {}
    """With "" for the default. A control of text offers them, and takes any other."""
    example: str | Message = ""


class MisplacedError(EsquadroError):
    """An error, with the name of the control that caused it."""

    def __init__(self, place: str, error: EsquadroError) -> None:
        super().__init__("{text}", text=error.message)
        self.place = place
        self.error = error


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except MisplacedError:
        raise
    except EsquadroError as error:
        raise MisplacedError(place, error) from None


def _choice(label: Message, usual: Message = _USUAL, **choices: Message) -> FormField:
    return FormField(label, "choice", {"": usual, **choices})


def _as_they_are(*names: str) -> dict[str, Message]:
    return {name: Message("{name}", name=name) for name in names}


_KEEP_OR_DROP = {"keep": Message("Keep them"), "drop": Message("Leave them out")}
_BY_VALIDATION = {
    "min": Message("The least error"),
    "1se": Message("The simplest within one standard error"),
}
_SEPARATORS = {"comma": Message("Comma"), "semicolon": Message("Semicolon"), "tab": Message("Tab")}
_DATES = {
    "dmy": Message("Day, month, year"),
    "mdy": Message("Month, day, year"),
    "ym": Message("Year and month"),
}
_ALIGNMENTS = {
    "left": Message("From the left"),
    "right": Message("From the right"),
    "position": Message("As they stand"),
}

READING = {
    "sheet": _choice(Message("Sheet")),
    "header": FormField(Message("Line of the names"), "whole"),
    "footer": FormField(Message("Last rows to leave out"), "whole"),
    "sep": _choice(Message("Separator"), **_SEPARATORS, spaces=Message("Spaces")),
    "decimal": _choice(Message("Decimal mark"), comma=Message("Comma"), point=Message("Point")),
    "encoding": FormField(Message("Encoding"), choices=_as_they_are("utf-8", "cp1252", "utf-16")),
    "missing": FormField(Message("Spellings of a gap"), "lines", example="NA"),
    "dates": _choice(Message("Order in dates"), **_DATES),
    "first_year": FormField(Message("First year that two digits stand for"), "whole"),
    "dash": _choice(Message("A dash among numbers"), zero=Message("Zero"), gap=Message("A gap")),
    "case": _choice(
        Message("Capitals in levels"),
        keep=Message("Make a difference"),
        ignore=Message("Make none"),
    ),
    "summaries": _choice(Message("Rows like totals"), **_KEEP_OR_DROP),
    "comments": _choice(Message("Rows that begin with #"), **_KEEP_OR_DROP),
    "align": _choice(Message("Matching names to columns"), **_ALIGNMENTS),
}
_COVARIANCES = {
    "": Message("Classical"),
    "hc3": Message("Robust (HC3)"),
    "hc1": Message("Robust (HC1)"),
    "hac": Message("Newey-West"),
    "cluster": Message("Clustered"),
    "cr2": Message("Clustered, for few clusters (CR2)"),
    "cr3": Message("Clustered, by jackknife (CR3)"),
}
MODEL = {
    "where": FormField(Message("Only the rows where"), example=Message("age > 2 & sex == 'F'")),
    "weights": FormField(Message("Weights"), "column"),
    "order": FormField(Message("Order of the rows"), "column"),
    "cov": FormField(Message("Standard errors"), "choice", _COVARIANCES),
    "clusters": FormField(Message("Clusters"), "columns"),
    "level": FormField(Message("Confidence level"), "number", example=Message("0.95")),
    "freq": FormField(Message("Frequencies"), "column"),
    "panel": FormField(Message("Units of a panel"), "column"),
    "resistant": FormField(Message("Resist outliers (MM)"), "flag"),
    "fgls": FormField(Message("Estimate the weights (FGLS)"), "flag"),
    "ar1": FormField(Message("Autocorrelated errors, AR(1)"), "flag"),
    "endog": FormField(Message("Endogenous columns")),
    "instruments": FormField(Message("Instruments"), example="z1 + z2"),
    "gmm": FormField(Message("Instruments by GMM"), "flag"),
    "ml": FormField(Message("Mixed model by maximum likelihood"), "flag"),
    "df": _choice(
        Message("Its degrees of freedom"),
        Message("Satterthwaite"),
        **{"kenward-roger": Message("Kenward-Roger")},
    ),
}
_COMPARISONS = {
    name: Message("{name}", name=name.title())
    for name in ("tukey", "scott-knott", "dunnett", "holm", "bonferroni")
}
_METHODS = {
    "forward": Message("Forward selection"),
    "backward": Message("Backward elimination"),
    "stepwise": Message("Stepwise selection"),
    "vif": Message("Dropping by VIF"),
}
_RULES = ("gcv", "vif", "vif-weighted", "reml", "cv", "press", "hkb", "lawless-wang", "mallows")
OPTIONS = {
    "first_row": FormField(Message("Show from row"), "whole", example="1"),
    "test": FormField(Message("Hypotheses, one to a line"), "lines", example="a = b"),
    "steps": FormField(Message("Show the derivation"), "flag"),
    "type": _choice(
        Message("Type of sums of squares"),
        Message("II"),
        **{"1": Message("I"), "3": Message("III")},
    ),
    "against": FormField(Message("A nested formula to compare"), example="y ~ a"),
    "of": FormField(Message("Of the column"), "input"),
    "within": FormField(Message("Within each level of"), "inputs"),
    "at": FormField(Message("At the values"), "lines", example="x=10 20"),
    "compare": _choice(Message("Test of the means"), **_COMPARISONS, lsd=Message("t (LSD)")),
    "control": FormField(Message("Control level")),
    "contrast": FormField(Message("Contrasts, one to a line"), "lines", example="A vs B, C"),
    "degree": FormField(Message("Degree of the curve"), "whole"),
    "main_plot": FormField(Message("If the plots were split, on the main ones"), "treatments"),
    "response": FormField(Message("Transformed response"), example="log(y)"),
    "by": FormField(Message("For each group of"), "columns"),
    "break_at": FormField(Message("A break at")),
    "id": FormField(Message("Name the rows by"), "column"),
    "dfbetas": FormField(Message("Add DFBETAS"), "flag"),
    "matrices": FormField(Message("Show the matrices"), "flag"),
    "k": FormField(Message("k, or a rule for it"), choices=_as_they_are(*_RULES)),
    "max_vif": FormField(Message("Largest VIF allowed"), "number", example="10"),
    "trace": FormField(Message("Values of k to trace"), example="0 to 0.05 by 0.001"),
    "keep": FormField(Message("Terms to keep"), "terms"),
    "folds": FormField(Message("Folds: a count, or a column"), example="10"),
    "seed": FormField(Message("Seed"), "whole", example="0"),
    "components": FormField(Message("Components"), choices=_BY_VALIDATION),
    "penalty": FormField(Message("Penalty, λ"), choices=_BY_VALIDATION),
    "mix": FormField(Message("Mix, α"), "number", example="1"),
    "method": _choice(Message("Method"), Message("Best subsets"), **_METHODS),
    "criterion": _choice(
        Message("Criterion"),
        aic=Message("AIC"),
        bic=Message("BIC"),
        cp=Message("Mallows' Cp"),
        adj_r2=Message("Adjusted R²"),
        cv=Message("Error of cross-validation"),
    ),
    "best": FormField(Message("Subsets of each size"), "whole", example="1"),
    "enter": FormField(Message("p-value to enter"), "number"),
    "stay": FormField(Message("p-value to stay"), "number"),
    "new": FormField(Message("The other file"), "file"),
    "interval": _choice(
        Message("Interval"),
        Message("None"),
        confidence=Message("For the mean"),
        prediction=Message("For one observation"),
    ),
    "digits": FormField(Message("Decimals"), "whole"),
}
FIELDS = READING | MODEL | OPTIONS


def values_of(given: Mapping[str, Any], fields: Mapping[str, FormField]) -> dict[str, Any]:
    """As keywords. What is empty is left out, and so is what no field names."""
    values = {}
    for name, field in fields.items():
        with blaming(name):
            if (value := _value(given.get(name), field)) not in (None, "", []):
                values[name] = value
    return values


def _value(given: Any, field: FormField) -> Any:
    if given is None or given is False:
        return None
    if field.control == "flag":
        return True
    if field.control in _SEVERAL or field.control == "lines":
        lines = given if isinstance(given, list) else str(given).splitlines()
        return [str(line) for line in lines if str(line).strip()]
    if field.control == "column":
        return str(given)
    text = str(given).strip()
    return (
        _number(text, field.control == "whole")
        if text and field.control in ("number", "whole")
        else text
    )


def _number(text: str, is_whole: bool) -> float:
    number = typed_number(text)
    if number is None or (is_whole and not number.is_integer()):
        problem = "{text} is not a whole number." if is_whole else "{text} is not a number."
        raise EsquadroError(problem, text=quoted(text))
    return int(number) if is_whole else number
