"""Pictures of the ridge trace."""

import numpy as np

from esquadro.arrays import Floats
from esquadro.document.charts import Chart, Mark, Rule
from esquadro.message import Message
from esquadro.regularised.charts import path_lines
from esquadro.shrinkage.estimators import Problem
from esquadro.shrinkage.models import Trace
from esquadro.shrinkage.rules import RULES
from esquadro.solving.standardised import TROUBLESOME_VIF

_WIDEST_LINEAR = 300


def default_grid(problem: Problem, chosen: float | None) -> Floats:
    """From where shrinking begins to well past where the VIFs are tame."""
    tame = RULES["vif"](problem, 1.0).k
    low = min(problem.eigenvalues[-1] / 30, chosen / 3 if chosen else np.inf)
    return np.geomspace(low, max(3 * tame, 3 * (chosen or 0), 1.0), 120)


def trace_charts(trace: Trace, chosen: float | None) -> list[Chart]:
    order = np.argsort(trace.k)
    design = trace.problem.design
    ks = trace.k[order]
    labels = design.labels
    log_x = bool(ks[0] > 0 and ks[-1] > _WIDEST_LINEAR * ks[0])
    marker = [Rule(chosen, Message("k = {k:.3g}", k=chosen), vertical=True)] if chosen else []
    marker = [rule for rule in marker if ks[0] <= rule.value <= ks[-1]]

    def lines(figure: Floats) -> list[Mark]:
        return path_lines(ks, figure[order][:, design.columns].T, labels)

    return [
        Chart(
            Message("Ridge trace of the standardised estimates"),
            Message(
                "A good k is the smallest past which the lines run nearly level. Those that swing "
                "or change sign before it are the ones that collinearity unsettles."
            ),
            [*lines(trace.figures.standardized), Rule(0), *marker],
            "k",
            Message("Standardised estimate"),
            log_x,
        ),
        Chart(
            Message("Ridge trace of the VIFs"),
            Message(
                "A good k brings every line under 10. Near 1, the terms act as if uncorrelated."
            ),
            [*lines(trace.figures.vif), Rule(TROUBLESOME_VIF, Message("VIF = 10")), *marker],
            "k",
            Message("VIF"),
            log_x,
            log_y=True,
        ),
    ]
