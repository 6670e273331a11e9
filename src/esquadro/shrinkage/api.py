"""The functions that give biased estimates."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.models.model import Model
from esquadro.shrinkage import constants
from esquadro.shrinkage.estimators import Problem
from esquadro.shrinkage.models import RuleOutcome, rule_outcome
from esquadro.shrinkage.press import press as press_of
from esquadro.shrinkage.results import Pcr, Ridge, RidgeTrace
from esquadro.shrinkage.rules import RULES, ChosenK
from esquadro.solving.standardised import TROUBLESOME_VIF

DEFAULT_RULE = "gcv"
# Past this many cells, merely comparing the rules is not worth two more passes for PRESS.
_MOST_COMPARED_CELLS = 5_000_000

Grid = str | Sequence[float] | Floats


def ridge(
    fit: Model,
    k: float | Grid | Mapping[str, float] | None = None,
    *,
    max_vif: float = TROUBLESOME_VIF,
    trace: Grid | None = None,
) -> Ridge:
    """Ridge regression, on SAS's scale: k is added to the diagonal of the correlation matrix.

    Args:
        fit: The least-squares fit, which may be a loaded model.
        k: A number; one for each term, in order or by name; or a rule: hkb, lawless-wang,
            kibria-gm, kibria-median, mallows, gcv, press, vif or vif-weighted. By default the
            rules are compared, and gcv is used.
        max_vif: The largest VIF that the rules vif and vif-weighted allow.
        trace: Values of k to trace as well, as for `ridge_trace`.
    """
    if not (isinstance(max_vif, Real) and 1e-100 < max_vif < math.inf):
        raise EsquadroError(
            "No k can bring a VIF to {limit}. Give a {option.max_vif} above 0; 10 is usual.",
            limit=max_vif,
        )
    problem = Problem(fit)
    rule = DEFAULT_RULE if k is None else _rule_named(k)
    path = None if trace is None else _trace(problem, trace, rule == "press")
    choice = _chosen(problem, rule, max_vif) if rule else _given(problem, k)
    comparisons = [_compared(problem, name, max_vif) for name in RULES] if k is None else []
    return Ridge(fit.request, fit.source, problem, choice, rule, comparisons, path)


def ridge_trace(fit: Model, ks: Grid, *, press: bool = False) -> RidgeTrace:
    """Ridge at each of `ks`: numbers, or text such as "0.01 to 0.05 by .001".

    `press` adds each one's PRESS, which takes a pass over the rows.
    """
    return _trace(Problem(fit), ks, press)


def pcr(fit: Model, omit: int = 1) -> Pcr:
    """Regression on the principal components of the correlation matrix, less the `omit` smallest.

    Components of eigenvalue 0 always go, which gives a singular design its shortest solution.
    """
    problem = Problem(fit)
    if not (isinstance(omit, Integral) and 0 <= omit < len(problem.design.columns)):
        raise EsquadroError(
            "The number of components to omit must be from 0 to {most}, not {omit}.",
            most=len(problem.design.columns) - 1,
            omit=omit,
        )
    return Pcr(fit.request, fit.source, problem, int(omit))


def require_one_remedy(pcomit: int | None, *of_ridge: object) -> None:
    if pcomit is not None and any(given is not None for given in of_ridge):
        raise EsquadroError(
            "{option.pcomit} replaces ridge, so it takes no {option.k}, {option.trace} or "
            "{option.plot}."
        )


def _rule_named(k: object) -> str | None:
    if not isinstance(k, str) or "=" in k or re.match(constants.NUMBER, k.strip()):
        return None
    name = re.sub("[ _]", "-", k.strip().lower())
    if name not in RULES:
        raise EsquadroError(
            "k is a number or a rule, and there is no rule {name}. The rules are {known}.",
            name=quoted(k),
            known=", ".join(RULES),
        )
    return name


def _chosen(problem: Problem, rule: str, max_vif: float) -> ChosenK:
    try:
        return RULES[rule](problem, max_vif)
    except EsquadroError as error:
        raise EsquadroError(
            "The rule {rule} cannot choose k here. {reason}", rule=rule, reason=error.message
        ) from None


def _given(problem: Problem, k: Any) -> ChosenK:
    named = isinstance(k, Mapping) or (isinstance(k, str) and "=" in k)
    if not named and len(ks := constants.grid(k)) == 1:
        return ChosenK(float(ks[0]))
    return ChosenK(math.nan, constants.by_column(k if named else ks, problem.design))


def _compared(problem: Problem, rule: str, max_vif: float) -> RuleOutcome:
    fit = problem.fit
    if rule == "press" and fit.source and fit.n * len(fit.terms) > _MOST_COMPARED_CELLS:
        reason = Message("It reads the rows twice more, so it is tried only if asked for.")
        return RuleOutcome(rule, reason=reason)
    try:
        choice = RULES[rule](problem, max_vif)
    except EsquadroError as error:
        return RuleOutcome(rule, reason=error.message)
    return rule_outcome(problem, rule, choice)


def _trace(problem: Problem, grid: Grid, press: bool) -> RidgeTrace:
    ks = constants.grid(grid)
    totals = problem.projection.units.response(press_of(problem, ks), 2) if press else None
    return RidgeTrace(problem, ks, totals)
