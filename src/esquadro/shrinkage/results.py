"""Ridge and principal-component estimates, and the ridge trace."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Document, Illustrated
from esquadro.document.charts import Chart
from esquadro.document.tables import table_of
from esquadro.doubled import Doubled
from esquadro.errors import path_of
from esquadro.message import Message
from esquadro.regression.fit import Fit
from esquadro.regression.prediction import Model, Predictor
from esquadro.regression.rowwise import Projector
from esquadro.shrinkage.estimators import COLUMN_FIGURES, OVERALL_FIGURES, Figures, Problem, Shrunk
from esquadro.shrinkage.outest import Rows, outest
from esquadro.shrinkage.rules import Choice


class Comparison(NamedTuple):
    """What one rule would choose, or why it cannot."""

    rule: str
    choice: Choice | None
    figures: Figures | None
    reason: Message | None


@dataclass(frozen=True, eq=False, repr=False)
class RidgeTrace(Illustrated):
    problem: Problem
    k: Floats
    figures: Figures
    press: Floats | None

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each k: sigma, rss, r2, effective_df, mse and its parts, and max_vif."""
        overall = {name: getattr(self.figures, name) for name in OVERALL_FIGURES}
        overall["max_vif"] = np.nanmax(self.figures.vif, axis=1)
        if self.press is not None:
            overall["press"] = self.press
        return table_of({"k": self.k, **overall})

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each k and term."""
        terms = self.problem.estimate.layout.labels
        figures = {name: getattr(self.figures, name).ravel() for name in COLUMN_FIGURES}
        return table_of({"k": self.k.repeat(len(terms)), "term": terms * len(self.k), **figures})

    @property
    def inputs(self) -> Sequence[Path]:
        return self.problem.fit.inputs

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    def outest(self, *, seb: bool = False, stb: bool = False) -> pl.DataFrame:
        """PROC REG's OUTEST table with OUTVIF, and if asked OUTSEB and OUTSTB."""
        return outest(self.problem, Rows("RIDGE", self.k, self.figures), seb, stb)

    def to_dict(self) -> dict[str, Any]:
        from esquadro.shrinkage.describe import trace_dict

        return trace_dict(self)

    def document(self) -> Document:
        from esquadro.shrinkage.describe import trace_document

        return trace_document(self)

    def charts(self) -> list[Chart]:
        from esquadro.shrinkage.charts import trace_charts

        return trace_charts(self, None)


@dataclass(frozen=True, eq=False, repr=False)
class Biased(Model):
    """Variance, squared bias and MSE are sums over the slopes of Z, the unit-length columns."""

    problem: Problem
    level: float

    @property
    def terms(self) -> list[str]:
        return list(self.problem.estimate.layout.labels)

    @property
    def n(self) -> int:
        return self.problem.fit.n

    @cached_property
    def figures(self) -> Figures:
        return self.problem.figures(self._shrunk())

    @property
    def estimates(self) -> Floats:
        return np.array(self.figures.estimate[0])

    @property
    def std_errors(self) -> Floats:
        return np.array(self.figures.std_error[0])

    @property
    def sigma(self) -> float:
        return float(self.figures.sigma[0])

    @property
    def r2(self) -> float:
        return float(self.figures.r2[0])

    @property
    def effective_df(self) -> float:
        """The trace of the hat matrix, without the intercept's 1."""
        return float(self.figures.effective_df[0])

    @property
    def mse(self) -> float:
        return float(self.figures.mse[0])

    @property
    def bias_percent(self) -> float:
        return float(self.figures.bias_percent[0])

    @cached_property
    def least_squares(self) -> Figures:
        """For a singular design, those of the solution of least length."""
        return self.problem.figures(self.problem.ridge(np.zeros(1)))

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each term, with least squares beside it in the columns that start with ls_."""
        problem = self.problem
        plain, own = problem.plain, problem.fit.scalings.own
        vif = np.full(len(self.terms), np.nan)
        vif[own.columns] = own.vif
        figures = {name: getattr(self.figures, name)[0] for name in COLUMN_FIGURES}
        beside = {"ls_estimate": plain.estimates, "ls_std_error": plain.std_errors, "ls_vif": vif}
        return table_of({"term": self.terms, **figures, **self._own_columns(), **beside})

    @property
    def inputs(self) -> Sequence[Path]:
        return self.problem.fit.inputs

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    def save(self, path: str | PathLike[str]) -> None:
        from esquadro.regression.storage import write_model

        write_model(path_of(path), self.problem.fit.at_level(self.level), self._settings())

    @abstractmethod
    def _gain(self) -> Floats: ...

    @abstractmethod
    def _shrunk(self) -> Shrunk: ...

    @abstractmethod
    def _settings(self) -> dict[str, Any]: ...

    def _own_columns(self) -> dict[str, Floats]:
        return {}

    def _predictor(self) -> tuple[Fit, Projector, Predictor]:
        problem, design = self.problem, self.problem.design
        solution, projector = problem.estimate.solution, Projector(problem.estimate)
        gain = (self._gain() / design.lengths[:, None]).T
        sigma = np.ldexp(self.sigma, -int(solution.exponents[-1]))
        level = (solution.means[-1] - solution.basis.shift[-1]) * design.centred

        def predict(columns: Doubled, _with_errors: bool) -> dict[str, Any]:
            rows = projector.centred(columns) if design.centred else columns.high
            components = gain @ rows[design.columns]
            spread = np.hypot(
                np.linalg.norm(components, axis=0), design.centred / solution.root_mass
            )
            base = -columns.high[-1] if projector.absorption else level
            return {"predicted": base + problem.along @ components, "std_error": sigma * spread}

        return problem.plain, projector, predict


@dataclass(frozen=True, eq=False, repr=False)
class Ridge(Biased, Illustrated):
    choice: Choice
    rule: str | None
    comparisons: Sequence[Comparison] = ()
    trace: RidgeTrace | None = None

    @property
    def k(self) -> float:
        """θ for vif-weighted, and NaN where each term was given its own."""
        return self.choice.k

    @property
    def equivalent_penalty(self) -> float:
        """`alpha` for scikit-learn after StandardScaler, and `lambda` for MASS::lm.ridge."""
        same = self.choice.by_column is None and self.problem.design.centred
        mass = self.problem.estimate.solution.root_mass**2
        return float(f"{mass * self.k:.15g}") if same else np.nan

    def outest(self, *, seb: bool = False, stb: bool = False) -> pl.DataFrame:
        """PROC REG's OUTEST table, for the trace if there is one."""
        if self.trace:
            return self.trace.outest(seb=seb, stb=stb)
        return outest(self.problem, Rows("RIDGE", np.array([self.k]), self.figures), seb, stb)

    def to_dict(self) -> dict[str, Any]:
        from esquadro.shrinkage.describe import ridge_dict

        return ridge_dict(self)

    def document(self) -> Document:
        from esquadro.shrinkage.describe import ridge_document

        return ridge_document(self)

    def charts(self) -> list[Chart]:
        from esquadro.shrinkage.charts import default_grid, trace_charts

        chosen = self.k if self.choice.by_column is None else None
        ks = default_grid(self.problem, chosen)
        figures = self.problem.figures(self.problem.ridge(ks))
        return trace_charts(self.trace or RidgeTrace(self.problem, ks, figures, None), chosen)

    def _gain(self) -> Floats:
        if self.choice.by_column is not None:
            return self.problem.gain_by_column(self.choice.by_column)
        return self.problem.gain(self.problem.kept_by_ridge(np.array([self.k])))

    def _shrunk(self) -> Shrunk:
        return shrunk_by(self.problem, self.choice)

    def _settings(self) -> dict[str, Any]:
        k = None if np.isnan(self.k) else self.k
        return {"method": "ridge", "k": k, "by_column": self.choice.by_column, "rule": self.rule}

    def _own_columns(self) -> dict[str, Floats]:
        ks = np.full(len(self.terms), np.nan)
        ks[0] = 0.0 if self.problem.design.centred else np.nan
        ks[self.problem.design.columns] = (
            self.k if self.choice.by_column is None else self.choice.by_column
        )
        return {"k": ks}


@dataclass(frozen=True, eq=False, repr=False)
class Pcr(Biased):
    omit: int
    """How many of the smallest components are left out, any of eigenvalue 0 among them."""

    @property
    def components(self) -> int:
        """How many are kept."""
        return min(len(self.problem.design.columns) - self.omit, len(self.problem.values))

    def outest(self, *, seb: bool = False, stb: bool = False) -> pl.DataFrame:
        """PROC REG's OUTEST table under PCOMIT."""
        return outest(self.problem, Rows("IPC", np.array([self.omit]), self.figures), seb, stb)

    def to_dict(self) -> dict[str, Any]:
        from esquadro.shrinkage.describe import pcr_dict

        return pcr_dict(self)

    def document(self) -> Document:
        from esquadro.shrinkage.describe import pcr_document

        return pcr_document(self)

    def _kept(self) -> Floats:
        return (np.arange(len(self.problem.values))[None] < self.components).astype(np.float64)

    def _gain(self) -> Floats:
        return self.problem.gain(self._kept())

    def _shrunk(self) -> Shrunk:
        return self.problem.filtered(self._kept(), 1 - self._kept())

    def _settings(self) -> dict[str, Any]:
        return {"method": "pcr", "omit": self.omit}


def shrunk_by(problem: Problem, choice: Choice) -> Shrunk:
    if choice.by_column is None or not choice.by_column.any():
        return problem.ridge(np.array([choice.k if choice.by_column is None else 0.0]))
    return problem.from_gain(problem.gain_by_column(choice.by_column))
