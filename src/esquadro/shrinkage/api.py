"""The functions that give biased estimates."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, cast

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError, names_of
from esquadro.front_end import Option
from esquadro.linear.fit import require_fit
from esquadro.linear.wide import Wide
from esquadro.message import Message, quoted
from esquadro.models.model import Model
from esquadro.models.request import do_not_go_together
from esquadro.models.support import Support
from esquadro.regularised.settings import components_of, too_many_components
from esquadro.shrinkage import constants
from esquadro.shrinkage.estimators import Problem
from esquadro.shrinkage.models import RuleOutcome, rule_outcome
from esquadro.shrinkage.results import Pcr, Ridge, RidgeTrace
from esquadro.shrinkage.rules import CROSS_VALIDATION, RULES, ChosenK, by_cross_validation
from esquadro.shrinkage.spectral import Spectral, WideProblem
from esquadro.shrinkage.wide_pcr import wide_pcr
from esquadro.shrinkage.wide_ridge import WideRidge, wide_ridge
from esquadro.shrinkage.wide_trace import WideTrace
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.validation.assigning import Folding, FoldsGiven, folding_of
from esquadro.validation.errors import whole_of
from esquadro.validation.reading import folds_of_model
from esquadro.validation.training import Training

DEFAULT_RULE = "gcv"
_RIDGE = Message("Ridge")
_PCR = Message("Principal-component regression")
_COMPARED_WHEN_WIDE = ("gcv", "press", "reml")
# Past this many cells, merely comparing the rules is not worth two more passes for PRESS.
_MOST_COMPARED_CELLS = 5_000_000

Grid = str | Sequence[float] | Floats


def ridge(
    fit: Model,
    k: float | Grid | Mapping[str, float] | None = None,
    *,
    max_vif: float = TROUBLESOME_VIF,
    trace: Grid | None = None,
    keep: str | Sequence[str] = (),
    folds: FoldsGiven = None,
    seed: int = 0,
) -> Ridge:
    """Ridge regression, on SAS's scale: k is added to the diagonal of the correlation matrix.

    Args:
        fit: The least-squares fit, which may be a loaded model, or of wide data.
        k: A number; one for each term, in order or by name; or a rule: hkb, lawless-wang,
            kibria-gm, kibria-median, mallows, gcv, press, vif, vif-weighted, reml or cv. By default
            the rules are compared, and gcv is used.
        max_vif: The largest VIF that the rules vif and vif-weighted allow.
        trace: Values of k to trace as well, as for `ridge_trace`.
        keep: Terms that get no penalty.
        folds: For the rule cv, as for `lasso`, and so is `seed`.

    For wide data or with `keep`, the result is a `WideRidge`, which has no standard errors.
    """
    if not (isinstance(max_vif, Real) and 1e-100 < max_vif < math.inf):
        raise EsquadroError(
            "No k can bring a VIF to {limit}. Give a {option.max_vif} above 0; 10 is usual.",
            limit=max_vif,
        )
    k = CROSS_VALIDATION if k is None and folds is not None else k
    rule = DEFAULT_RULE if k is None else _rule_named(k)
    folding = _folding(rule == CROSS_VALIDATION, folds, seed)
    if _is_wide(fit, keep):
        wide = WideProblem(folds_of_model(fit, folding, _RIDGE), keep)
        return cast("Ridge", _of_wide(wide, k, rule, max_vif, trace))
    problem = Problem(fit)
    path = None if trace is None else _trace(problem, trace, rule == "press")
    if folding:
        choice = by_cross_validation(problem, _whole(fit, folding))
    else:
        choice = _chosen(problem, rule, max_vif) if rule else _given(problem, k)
    comparisons = [_compared(problem, name, max_vif) for name in RULES] if k is None else []
    return Ridge(fit.request, fit.source, problem, choice, rule, comparisons, path)


def ridge_trace(
    fit: Model, ks: Grid, *, press: bool = False, keep: str | Sequence[str] = ()
) -> RidgeTrace:
    """Ridge at each of `ks`: numbers, or text such as "0.01 to 0.05 by .001".

    `press` adds each one's PRESS, which takes a pass over the rows. Wide data always have it.
    """
    if _is_wide(fit, keep):
        problem = WideProblem(folds_of_model(fit, None, _RIDGE), keep)
        return cast("RidgeTrace", WideTrace(problem, constants.grid(ks)))
    return _trace(Problem(fit), ks, press)


def pcr(
    fit: Model,
    omit: int | None = None,
    *,
    components: int | str | None = None,
    keep: str | Sequence[str] = (),
    folds: FoldsGiven = None,
    seed: int = 0,
) -> Pcr:
    """Regression on the principal components of the correlation matrix, less the `omit` smallest.

    Components of eigenvalue 0 always go, which gives a singular design its shortest solution.
    `components` is instead how many to keep; or, by cross-validation, "min" or "1se". By default
    one is omitted; for wide data, with `keep` or with `folds`, the rule is min. The rest is as for
    `ridge`.
    """
    if omit is not None and components is not None:
        raise do_not_go_together(Option("pcomit"), Option("components"))
    is_wide = _is_wide(fit, keep)
    if omit is None and components is None and not is_wide and folds is None:
        omit = 1
    setting = components_of(components) if omit is None else 0
    folding = _folding(isinstance(setting, str), folds, seed)
    if is_wide or folding:
        wide = WideProblem(folds_of_model(fit, folding, _PCR), keep)
        count = len(wide.whole.free)
        own = setting or min(count - _checked_omit(omit, count), len(wide.eigenvalues))
        return cast("Pcr", wide_pcr(wide, own))
    problem = Problem(require_fit(fit, _PCR, Support.LEAST_SQUARES))
    count = len(problem.design.columns)
    if int(setting) > count:
        raise too_many_components(int(setting), count)
    omit = count - int(setting) if setting else _checked_omit(omit, count)
    return Pcr(fit.request, fit.source, problem, omit)


def require_one_remedy(pcomit: object, *of_ridge: object) -> None:
    if pcomit is not None and any(given is not None for given in of_ridge):
        raise EsquadroError(
            "Principal components replace ridge, so they take no {option.k}, {option.max_vif} or "
            "{option.trace}."
        )


def _checked_omit(omit: object, count: int) -> int:
    if not (isinstance(omit, Integral) and 0 <= int(omit) < count):
        raise EsquadroError(
            "The number of components to omit must be from 0 to {most}, not {omit}.",
            most=count - 1,
            omit=omit,
        )
    return int(omit)


def _is_wide(fit: Model, keep: object) -> bool:
    """Or to be treated so."""
    return isinstance(fit, Wide) or bool(names_of(keep))


def _folding(is_wanted: bool, folds: FoldsGiven, seed: int) -> Folding | None:
    if folds is not None and not is_wanted:
        raise EsquadroError(
            "{option.folds} is for cross-validation: {option.k:cv}, or {option.components:min}."
        )
    return folding_of(folds, seed) if is_wanted else None


def _whole(fit: Model, folding: Folding) -> Training:
    return whole_of(folds_of_model(fit, folding, Message("Cross-validation")))


def _of_wide(
    problem: WideProblem, k: Any, rule: str | None, max_vif: float, trace: Grid | None
) -> WideRidge:
    compared = {}
    for name in _COMPARED_WHEN_WIDE if k is None else ():
        with suppress(EsquadroError):
            compared[name] = RULES[name](problem, max_vif).k
    if rule == CROSS_VALIDATION:
        choice = by_cross_validation(problem, problem.whole)
    elif rule:
        choice = _chosen(problem, rule, max_vif)
    elif not _is_named(k) and len(ks := constants.grid(k)) == 1:
        choice = ChosenK(float(ks[0]))
    else:
        raise EsquadroError("Here one k serves every term. To give some none, use {option.keep}.")
    return wide_ridge(
        problem, choice, rule, compared, None if trace is None else constants.grid(trace)
    )


def _is_named(k: object) -> bool:
    return isinstance(k, Mapping) or (isinstance(k, str) and "=" in k)


def _rule_named(k: object) -> str | None:
    if not isinstance(k, str) or "=" in k or re.match(constants.NUMBER, k.strip()):
        return None
    name = re.sub("[ _]", "-", k.strip().lower())
    if name not in (known := [*RULES, CROSS_VALIDATION]):
        raise EsquadroError(
            "k is a number or a rule, and there is no rule {name}. The rules are {known}.",
            name=quoted(k),
            known=", ".join(known),
        )
    return name


def _chosen(problem: Spectral, rule: str, max_vif: float) -> ChosenK:
    try:
        return RULES[rule](problem, max_vif)
    except EsquadroError as error:
        raise EsquadroError(
            "The rule {rule} cannot choose k here. {reason}", rule=rule, reason=error.message
        ) from None


def _given(problem: Problem, k: Any) -> ChosenK:
    named = _is_named(k)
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
    totals = problem.projection.units.response(problem.press(ks), 2) if press else None
    return RidgeTrace(problem, ks, totals)
