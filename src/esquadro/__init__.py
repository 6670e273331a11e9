"""Linear regression, from the file as it is to numbers that you can publish."""

from importlib import import_module
from typing import TYPE_CHECKING

from esquadro.forks import guard_forks as _guard_forks
from esquadro.version import __version__ as __version__

_guard_forks()

_HOMES = {
    "dependence.result": ("Collinearity", "collinearity"),
    "diagnostics.check": ("check",),
    "diagnostics.result": ("Check",),
    "diagnostics.influence": ("Influence", "influence"),
    "effects.means": ("means",),
    "effects.slopes": ("slopes",),
    "effects.curve": ("curve",),
    "trials.api": ("trial",),
    "trials.simulation": ("simulate_trial",),
    "linear.responses": ("ols_each",),
    "hypotheses.anova": ("anova",),
    "hypotheses.wald": ("test",),
    "errors": ("EsquadroError",),
    "questions": ("Choice", "Question", "UnclearError"),
    "grouped.api": ("GroupFits", "ols_by"),
    "selection.result": ("Selection", "select"),
    "reporting.steps": ("steps",),
    "reporting.comparison": ("compare",),
    "reporting.result": ("Report", "report"),
    "speech": ("language",),
    "herd": ("simulate_herd",),
    "inspection": ("Reading", "read"),
    "loading": ("load", "loads"),
    "linear.api": ("gls", "iv", "merge", "ols", "ols_arrays"),
    "linear.fit": ("Fit",),
    "models.model": ("Model",),
    "multilevel.api": ("mixed",),
    "multilevel.result": ("Mixed",),
    "regularised.api": ("lasso", "pls"),
    "regularised.lasso": ("Lasso",),
    "regularised.pls": ("Pls",),
    "reporting.remedies": ("Remedies", "remedies"),
    "shrinkage.path_analysis": ("PathAnalysis", "path"),
    "shrinkage.wide_ridge": ("WideRidge",),
    "resistance.api": ("resistant",),
    "resistance.result": ("Resistant",),
    "shrinkage.results": ("Pcr", "Ridge", "RidgeTrace"),
    "shrinkage.api": ("pcr", "ridge", "ridge_trace"),
}

if TYPE_CHECKING:
    from esquadro.dependence.result import (
        Collinearity as Collinearity,
        collinearity as collinearity,
    )
    from esquadro.diagnostics.check import check as check
    from esquadro.diagnostics.influence import Influence as Influence, influence as influence
    from esquadro.diagnostics.result import Check as Check
    from esquadro.effects.curve import curve as curve
    from esquadro.effects.means import means as means
    from esquadro.effects.slopes import slopes as slopes
    from esquadro.errors import EsquadroError as EsquadroError
    from esquadro.grouped.api import ols_by as ols_by
    from esquadro.grouped.result import GroupFits as GroupFits
    from esquadro.herd import simulate_herd as simulate_herd
    from esquadro.hypotheses.anova import anova as anova
    from esquadro.hypotheses.wald import test as test
    from esquadro.inspection import Reading as Reading, read as read
    from esquadro.linear.api import (
        gls as gls,
        iv as iv,
        merge as merge,
        ols as ols,
        ols_arrays as ols_arrays,
    )
    from esquadro.linear.fit import Fit as Fit
    from esquadro.linear.responses import ols_each as ols_each
    from esquadro.loading import load as load, loads as loads
    from esquadro.models.model import Model as Model
    from esquadro.multilevel.api import mixed as mixed
    from esquadro.multilevel.result import Mixed as Mixed
    from esquadro.questions import (
        Choice as Choice,
        Question as Question,
        UnclearError as UnclearError,
    )
    from esquadro.regularised.api import lasso as lasso, pls as pls
    from esquadro.regularised.lasso import Lasso as Lasso
    from esquadro.regularised.pls import Pls as Pls
    from esquadro.reporting.comparison import compare as compare
    from esquadro.reporting.remedies import Remedies as Remedies, remedies as remedies
    from esquadro.reporting.result import Report as Report, report as report
    from esquadro.reporting.steps import steps as steps
    from esquadro.resistance.api import resistant as resistant
    from esquadro.resistance.result import Resistant as Resistant
    from esquadro.selection.result import Selection as Selection, select as select
    from esquadro.shrinkage.api import pcr as pcr, ridge as ridge, ridge_trace as ridge_trace
    from esquadro.shrinkage.path_analysis import PathAnalysis as PathAnalysis, path as path
    from esquadro.shrinkage.results import Pcr as Pcr, Ridge as Ridge, RidgeTrace as RidgeTrace
    from esquadro.shrinkage.wide_ridge import WideRidge as WideRidge
    from esquadro.speech import language as language
    from esquadro.trials.api import trial as trial
    from esquadro.trials.simulation import simulate_trial as simulate_trial
else:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> object:
        """Import on first use, so that `--help` and a mistyped option need not wait for Polars."""
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"esquadro.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'esquadro' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
