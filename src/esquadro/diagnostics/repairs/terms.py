"""Terms that the model may lack: powers, splines, interactions, and numbers that are codes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.diagnostics.findings import Repair
from esquadro.diagnostics.residuals import Residuals, standardised
from esquadro.diagnostics.sample import Sample, Slope
from esquadro.formula.binding import Factor, Numeric
from esquadro.formula.design import Design, keys_of_term
from esquadro.formula.splines import SPLINES, Knots
from esquadro.formula.syntax import Chain, Constant, Name, Power, right_side, spell_name
from esquadro.formula.terms import Term
from esquadro.linear.estimators import LEAST_SQUARES, RandomEffects
from esquadro.linear.fit import Fit
from esquadro.linear.notices import likely_codes
from esquadro.message import Message, quoted
from esquadro.models.remedy import Advice, refit
from esquadro.models.request import Request

_MOST_SLOPES = 50
_MOST_CROSSED = 15
_MOST_LEVELS = 60
_MOST_CROSSED_COLUMNS = 12
_SPLINE_DF = 4
_SUPPLE_DF = 6


class Extension(NamedTuple):
    term: str | None
    columns: Floats
    """Whitened."""
    advice: Callable[[Request], list[Advice]]


def best_of(name: str, residuals: Residuals, options: Sequence[Extension]) -> list[Repair]:
    """The best extension, if any can be tested."""
    additions = residuals.additions(name, [option.columns for option in options])
    pairs = [pair for pair in zip(additions, options, strict=True) if not pair[0].test.reason]
    if not pairs:
        return []
    addition, option = min(pairs, key=lambda pair: (pair[0].test.p_value, -pair[0].gain))
    test = addition.test._replace(term=option.term).best_of(len(pairs))
    score = residuals.score(addition.gain, len(addition.basis), len(pairs))
    return [
        Repair(test, score, lambda: residuals.extended(addition), option.advice, adds_terms=True)
    ]


def with_formula(text: Message, formula: str) -> Callable[[Request], list[Advice]]:
    return lambda request: [Advice(text, refit(request, formula=formula))]


def as_random(fit: Fit, text: Message, group: str) -> list[Advice]:
    """The mixed model with an intercept for each of these groups, if the fit can be one."""
    if fit.method != LEAST_SQUARES or fit.design.absorbed:
        return []
    formula = fit.design.amended(f"+ (1|{group})")
    return [Advice(text, refit(fit.request, formula=formula, estimator=RandomEffects(), cov=None))]


def screened(sample: Sample, residuals: Residuals) -> list[Repair]:
    """Those that are tried on every fit. RESET misses them in a term that explains little."""
    return [
        *best_of("codes", residuals, list(_as_factors(sample, residuals))),
        *best_of("square", residuals, list(_powers(sample, residuals))),
        *best_of("spline", residuals, list(_splines(sample, residuals, _SPLINE_DF))),
        *best_of("interaction", residuals, list(_interactions(sample, residuals))),
    ]


def supple_splines(sample: Sample, residuals: Residuals) -> list[Repair]:
    return best_of("spline", residuals, list(_splines(sample, residuals, _SUPPLE_DF)))


def powers_of_fitted(sample: Sample, residuals: Residuals) -> list[Repair]:
    """RESET leads to no formula, so its score is halved: any term that does as well comes first."""
    fitted = standardised(sample.fitted)
    hint = Advice(
        Message("No one term mends it. The pictures of the residuals show where the fit bends.")
    )
    reset = Extension(None, residuals.whiten(np.array([fitted**2, fitted**3])), lambda _: [hint])
    return [one._replace(score=one.score / 2) for one in best_of("reset", residuals, [reset])]


def _slopes(sample: Sample) -> list[Slope]:
    return sample.slopes if len(sample.slopes) <= _MOST_SLOPES else []


def _powers(sample: Sample, residuals: Residuals) -> Iterator[Extension]:
    design = sample.setting.fit.design
    for term, values, _ in _slopes(sample):
        (variable,) = term
        assert isinstance(variable, Numeric)
        if isinstance(node := variable.nodes[0], Power | Chain):
            continue
        power = 3 if Power(node, Constant(2.0)) in design.dense else 2
        formula = design.amended(f"+ I({design.spelt(term)}^{power})")
        advice = with_formula(Message("Add the power that helps the most:"), formula)
        columns = residuals.whiten(standardised(values)[None] ** power)
        yield Extension(variable.label, columns, advice)


def _splines(sample: Sample, residuals: Residuals, df: int) -> Iterator[Extension]:
    design = sample.setting.fit.design
    spline = SPLINES["ns"]
    for term, values, key in _slopes(sample) if residuals.df > 5 * df else ():
        knots = np.quantile(values, list(map(float, spline.probabilities(df))))
        if (
            key
            and np.diff(knots).all()
            and len(np.unique(values[:500])) > 2 * df
            and stands_alone(design, key)
        ):
            formula = respelt(design, {key: f"ns({design.spelt(term)}, {df})"})
            columns = residuals.whiten(spline.basis(values, Knots(tuple(knots)), 0))
            text = "Let it curve freely. The intervals run narrow where the spline cannot follow:"
            yield Extension(key, columns, with_formula(Message(text), formula))


def _as_factors(sample: Sample, residuals: Residuals) -> Iterator[Extension]:
    fit = sample.setting.fit
    likely = likely_codes(fit)
    text = "No simple curve fits the few values of {name}, which may be codes. Make it a factor:"
    for _, values, key in _slopes(sample):
        if (
            key is None
            or fit.design.types[key].kind not in ("number", "integer")
            or (values % 1).any()
        ):
            continue
        levels, codes = np.unique(values, return_inverse=True)
        # With three levels a factor is a square, which suits a quantity better.
        if (3 if key in likely else 4) <= len(levels) <= min(_MOST_LEVELS, sample.size // 2):
            factors = {name: f"C({spell_name(name)})" for name in (key, *likely)}
            advice = with_formula(Message(text, name=quoted(key)), respelt(fit.design, factors))
            yield Extension(key, residuals.whiten(dummies_of(codes)), advice)


def _interactions(sample: Sample, residuals: Residuals) -> Iterator[Extension]:
    design = sample.setting.fit.design
    columns = {term: standardised(values)[None] for term, values, _ in sample.slopes}
    for term in design.terms:
        if len(term) == 1 and isinstance(term[0], Factor):
            codes = sample.codes(term[0].column)
            columns |= {term: dummies_of(codes)} if codes.max() <= _MOST_CROSSED_COLUMNS else {}
    for one, other in combinations(columns if len(columns) <= _MOST_CROSSED else (), 2):
        width = len(columns[one]) * len(columns[other])
        is_apart = not set(keys_of_term(one)) & set(keys_of_term(other))
        if is_apart and 0 < width <= min(_MOST_CROSSED_COLUMNS, residuals.df // 2):
            product = (columns[one][:, None] * columns[other]).reshape(width, -1)
            spelt = design.spelt((*one, *other))
            advice = partial(_with_interaction, sample.setting.fit, (*one, *other))
            yield Extension(spelt.replace("`", ""), residuals.whiten(product), advice)


def _with_interaction(fit: Fit, term: Term, request: Request) -> list[Advice]:
    spelt = fit.design.spelt(term)
    text = Message("Add the interaction that helps the most:")
    found = with_formula(text, fit.design.amended(f"+ {spelt}"))(request)
    if all(isinstance(variable, Factor) for variable in term):
        text = Message(
            "If its cells are whole plots, or other units measured more than once, it is their "
            "error:"
        )
        found += as_random(fit, text, ":".join(map(spell_name, keys_of_term(term))))
    return found


def dummies_of(codes: Integers) -> Floats:
    """But for the first level."""
    return np.equal.outer(np.arange(1, codes.max() + 1), codes).astype(np.float64)


def stands_alone(design: Design, key: str) -> bool:
    """Whether one term alone has this input."""
    return sum(key in keys_of_term(term) for term in design.terms) == 1


def respelt(design: Design, anew: Mapping[str, str], response: str | None = None) -> str:
    """The formula with other text for some columns, wherever they stand as variables."""
    variables = (v for term in design.terms for v in term if isinstance(v, Numeric))
    labels = {v.label: anew[key] for v in variables for key in anew if v.nodes == (Name(key),)}
    formula = design.rewritten([design.spelt(term, labels) for term in design.terms])
    return f"{response} ~{right_side(formula)}" if response else formula
