"""Biased estimates from what `save` wrote."""

import math
from typing import Any

import numpy as np

from esquadro.linear.fit import Fit
from esquadro.message import Message
from esquadro.shrinkage import constants
from esquadro.shrinkage.api import pcr
from esquadro.shrinkage.estimators import Problem
from esquadro.shrinkage.models import RuleOutcome, rule_outcome
from esquadro.shrinkage.path_analysis import PathAnalysis
from esquadro.shrinkage.results import Pcr, Ridge, RidgeTrace
from esquadro.shrinkage.rules import ChosenK


def restored_biased(fit: Fit, saved: dict[str, Any]) -> Ridge | Pcr:
    if saved["method"] == "pcr":
        return pcr(fit, saved["omit"])
    problem = Problem(fit)
    rule = None if saved["rule"] is None else str(saved["rule"])
    outcomes = [_outcome(problem, one) for one in saved.get("rules", ())]
    trace = _trace(problem, saved["trace"]) if "trace" in saved else None
    kind = PathAnalysis if saved["method"] == "path" else Ridge
    return kind(fit.request, None, problem, _chosen(problem, saved), rule, outcomes, trace)


def _chosen(problem: Problem, saved: dict[str, Any]) -> ChosenK:
    each = saved["by_column"]
    k = math.nan if each and saved["k"] is None else constants.checked_k(saved["k"])
    by_column = None if each is None else constants.grid(each).reshape(problem.design.columns.shape)
    boundary = Message.restored(saved["boundary"]) if saved.get("boundary") else None
    return ChosenK(k, by_column, boundary)


def _outcome(problem: Problem, saved: dict[str, Any]) -> RuleOutcome:
    if "reason" in saved:
        return RuleOutcome(str(saved["rule"]), reason=Message.restored(saved["reason"]))
    return rule_outcome(problem, str(saved["rule"]), _chosen(problem, saved))


def _trace(problem: Problem, saved: dict[str, Any]) -> RidgeTrace:
    ks = constants.grid(saved["k"])
    press = None if saved["press"] is None else np.array(saved["press"], float).reshape(ks.shape)
    return RidgeTrace(problem, ks, press)
