"""What a statistician would notice in a fit's own figures, with no further pass over the rows."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from esquadro.formula.design import Design, keys_of_term
from esquadro.formula.inputs import Input, is_lagged
from esquadro.formula.syntax import Name, spell_name
from esquadro.linear.figures import LinearModel
from esquadro.message import Message, joined, listed
from esquadro.models.remedy import Advice, Notice

_MOST_CODES = 100
_CODE_NAME = re.compile(
    r"(trat(amentos?)?|treat(ment)?|trt|blocos?|block|blk|rep(eti[cç][aã]o|licate)?|"
    r"variedade|variety|cultivar|gen[oó]tipo|genotype|ra[cç]a|breed|grupo|group|regi[aã]o|region|"
    r"fazenda|farm|rebanho|herd|animal|subject|id|c[oó]d(igo|e)?)",
    re.IGNORECASE,
)
# Under this VIF, what leaves each slope unclear is too few rows, and not the other terms.
_SHARED_VIF = 2.5


def notices_of_terms(fit: LinearModel) -> Iterator[Notice]:
    """Those that hold however the model was estimated."""
    if codes := likely_codes(fit):
        text = (
            "The numbers in {names} look like codes for groups, yet enter as a quantity, with one "
            "slope. If they are codes, write {factors}."
        )
        factors = ", ".join(f"C({spell_name(name)})" for name in codes)
        yield Notice("codes", Advice(Message(text, names=listed(codes), factors=factors)))
    if fit.design.absorbed and re.search(r"\+\s*1\s*\|", fit.formula):
        text = (
            'What follows "|" was absorbed as fixed effects. For a random effect, write it in '
            "parentheses: (1|g)."
        )
        yield Notice("parentheses", Advice(Message(text)))
    if is_binary(fit):
        text = (
            "The response is 0 or 1, so this is a linear model of a probability. Its fitted values "
            "may pass 0 or 1, and its errors are neither normal nor of one variance. Use robust "
            "errors, and no prediction interval. For odds ratios, fit a logistic model elsewhere."
        )
        yield Notice("binary_response", Advice(Message(text)))
    if names := lags_of_response(fit.design):
        yield lagged_response(fit, names)


def fit_notices(fit: LinearModel) -> Iterator[Notice]:
    yield from notices_of_terms(fit)
    if hides_its_slopes(fit):
        text = (
            "F is significant, yet no slope is: together the terms explain the response, but they "
            "overlap too much to tell which does. Do not read any as having no effect. See "
            "{option.collinearity}."
        )
        yield Notice("shared_slopes", Advice(Message(text)))


def likely_codes(fit: LinearModel) -> list[str]:
    """Whole numbers that enter once and plainly, and are named or spread as codes are."""
    design = fit.design
    projection = fit.projection
    uses = Counter(key for term in design.terms for key in keys_of_term(term))
    means = projection.means()
    found = []
    for j, node in enumerate(design.dense[:-1], start=1):
        place = fit.layout.places[j]
        if not (isinstance(node, Name) and node.name in design.types) or projection.aliased[place]:
            continue
        own = design.types[node.name]
        mean = float(means[place])
        variance = projection.deviation(place) ** 2 if abs(mean) < 1e15 else 0.0
        is_named = own.kind == "integer" and _CODE_NAME.fullmatch(node.name) and variance > 0.26
        may_be_codes = uses[node.name] == 1 or node.name in design.group_keys
        is_spread = may_be_codes and _is_one_to_k(mean, variance, fit.n)
        if (is_named or is_spread) and not own.labels and node.name != design.order:
            found.append(node.name)
    return found


def _is_one_to_k(mean: float, variance: float, n: int) -> bool:
    """Whether they are those of 1, 2, ..., k, each as often as the others and more than once."""
    k = round(2 * mean - 1)
    if not (3 <= k <= min(_MOST_CODES, n // 2) and n % k == 0):
        return False
    return math.isclose(mean, (k + 1) / 2) and math.isclose(variance, (k * k - 1) / 12)


def is_binary(fit: LinearModel) -> bool:
    """Only such a response has this variance for its mean, but by a fluke."""
    projection = fit.projection
    mean = float(projection.means()[-1])
    if not 0 < mean < 1 or fit.estimation.whitener:
        return False
    return math.isclose(fit.response_deviation, math.sqrt(mean * (1 - mean)))


def lags_of_response(design: Design) -> list[str]:
    """The terms that have an earlier value of it."""
    if not design.has_lags:
        return []
    own = {Input.of(key).column for key in design.target_keys}
    return [
        label
        for label, term in zip(design.term_labels, design.terms, strict=True)
        if any(is_lagged(key) and Input.of(key).column in own for key in keys_of_term(term))
    ]


def lagged_response(fit: LinearModel, names: Sequence[str]) -> Notice:
    said = [
        Message(
            "{names} is an earlier value of the response. The estimates then hold only if the "
            "errors are not serially correlated, which robust errors cannot make up for.",
            names=listed(names),
        )
    ]
    if fit.design.absorbed or fit.design.panel or fit.design.random:
        text = (
            "In a panel, units that differ in level bias its coefficient upward, and absorbing "
            "them biases it downward, by about one over the number of periods."
        )
        said.append(Message(text))
    return Notice("lagged_response", Advice(joined(said, " ")))


def hides_its_slopes(fit: LinearModel) -> bool:
    if len(fit.design.terms) < 2 or not (fit.f_p_value < 0.05 and fit.has_collinearity_measures):
        return False
    if (fit.figures().p_value[int(fit.design.intercept) :] < 0.05).any():
        return False
    return any(row.per_column > _SHARED_VIF for row in fit.scalings.governing.inflations)
