"""Which remedy? One table sets them side by side, and says whether any is needed."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.document import Block, Cell, Document, Illustrated, Note, Number, Table, headers
from esquadro.document.charts import Chart, Intervals
from esquadro.document.tables import rows_of, table_of
from esquadro.errors import EsquadroError
from esquadro.inference.distributions import critical_t
from esquadro.linear.fit import Fit
from esquadro.message import Message, joined, listed
from esquadro.models.describe import heading
from esquadro.models.model import Model, OfModel
from esquadro.reporting.contest import Standing, entrants, standings
from esquadro.selection.candidates import Candidates
from esquadro.validation.assigning import FoldsGiven, folding_of
from esquadro.validation.errors import Validation, error_of_no_slope, whole_of
from esquadro.validation.reading import folds_of_model

PLAIN = "least_squares"
NAMES = {
    PLAIN: Message("Least squares"),
    "vif": Message("Dropping by VIF"),
    "ridge": Message("Ridge"),
    "pcr": Message("PCR"),
    "pls": Message("PLS"),
    "lasso": Message("Lasso"),
}
_SETTINGS = {
    "ridge": Message("k = {value:.3g}"),
    "pcr": Message("{value:.0f} comp."),
    "pls": Message("{value:.0f} comp."),
    "lasso": Message("λ = {value:.3g}"),
}
_WORTHWHILE = 0.01
"""A fall in the root mean squared error."""
_NO_SIGN = 1e-9
_MOST_SHOWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class Remedies(OfModel, Illustrated):
    fit: Model
    standings: Mapping[str, Standing]
    validation: Validation
    """With a setting for each method."""
    variance: float

    _PLUMBING = (*OfModel._PLUMBING, "findings", "standings", "validation", "variance")

    @cached_property
    def methods(self) -> pl.DataFrame:
        """A row for each. `change` is in the RMSE, as a share of that of least squares, or else
        of the best. `movement` is the standardised slopes' typical deviation between folds."""
        own = self.standings.values()
        validation = self.validation
        rmse = np.sqrt(validation.mean)
        differences = validation._replace(
            errors=validation.errors - validation.errors[:, [self._base]]
        )
        with np.errstate(all="ignore"):
            columns = {
                "method": list(self.standings),
                "setting": np.array([one.setting for one in own]),
                "cv_error": validation.mean,
                "cv_std_error": validation.std_error,
                "rmse": rmse,
                "rmse_std_error": validation.std_error / (2 * rmse),
                "change": rmse / rmse[self._base] - 1,
                "change_std_error": differences.std_error
                / (rmse + rmse[self._base])
                / rmse[self._base],
                "r2": 1 - validation.mean / self.variance,
                "movement": np.sqrt([one.fold_slopes.var(axis=0, ddof=1).mean() for one in own]),
                "nonzero": [int(np.count_nonzero(_signs(one.slopes))) for one in own],
            }
        names = {
            "unstable_signs": map(self._unstable, own),
            "reversed_signs": map(self._reversed, own),
        }
        lists = {
            key: pl.Series(list(each), dtype=pl.List(pl.String)) for key, each in names.items()
        }
        return table_of(columns | lists)

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each slope, with its standardised estimate by each method."""
        return table_of(
            {"term": self._labels} | {name: own.slopes for name, own in self.standings.items()}
        )

    @property
    def table(self) -> pl.DataFrame:
        return self.methods

    @property
    def best(self) -> str:
        """Of the least error."""
        return list(self.standings)[self.validation.best]

    @property
    def verdict(self) -> str:
        """none_predicts, least_squares (it does as well), unclear, or remedy (one is better)."""
        methods = self.methods.fill_null(0.0)
        if methods["r2"][self.validation.best] <= 0:
            return "none_predicts"
        if PLAIN not in self.standings:
            return "remedy"
        gains = -methods["change"].to_numpy()
        if gains.max() < _WORTHWHILE:
            return PLAIN
        return "remedy" if (gains >= np.maximum(self._margins, _WORTHWHILE)).any() else "unclear"

    @property
    def _base(self) -> int:
        return 0 if PLAIN in self.standings else self.validation.best

    @property
    def _margins(self) -> Floats:
        errors: Floats = self.methods["change_std_error"].fill_null(0.0).to_numpy()
        return critical_t(0.95, len(self.validation.weights) - 1) * errors

    @cached_property
    def _labels(self) -> pl.Series:
        return pl.Series(self.fit.layout.slope_labels)

    def _unstable(self, own: Standing) -> list[str]:
        signs = _signs(own.fold_slopes)
        return self._labels.filter(signs.max(axis=0) * signs.min(axis=0) < 0).to_list()

    def _reversed(self, own: Standing) -> list[str]:
        plain = self.standings.get(PLAIN, own)
        return self._labels.filter(_signs(own.slopes) * _signs(plain.slopes) < 0).to_list()

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.fit.formula,
            "n": self.fit.n,
            "folds": len(self.validation.weights),
            "methods": rows_of(self.methods),
            "best": self.best,
            "verdict": self.verdict,
            "coefficients": rows_of(self.coefficients),
            "notes": list(map(str, (*self._verdicts(), *self._notes()))),
        }

    def document(self) -> Document:
        return [heading(Message("Remedies for collinearity"), self.fit), *self.findings()]

    def sheets(self) -> Document:
        return self.with_figures([*self.document()[:1], *self.findings(len(self._labels))])

    def findings(self, most: int = _MOST_SHOWN) -> Iterator[Block]:
        errors: list[list[Cell]] = []
        slopes: list[list[Cell]] = []
        for place, row in enumerate(
            self.methods.with_columns(pl.col(pl.Float64).fill_null(math.nan)).to_dicts()
        ):
            name = row["method"]
            change = [Number(100 * row[key], decimals=2) for key in ("change", "change_std_error")]
            errors.append(
                [
                    NAMES[name],
                    Number(row["rmse"], 5),
                    Number(row["rmse_std_error"], 2),
                    *([None, None] if place == self._base else change),
                    Number(row["movement"], 2),
                    len(row["unstable_signs"]),
                ]
            )
            setting = _SETTINGS[name].filled(value=row["setting"]) if name in _SETTINGS else None
            slopes.append([setting, row["nonzero"]])
        titles = headers("Method", "RMSE", "±", "Change, %", "±", "Movement", "Unsteady signs")
        yield Table(titles, errors, caption=Message("Remedies for collinearity, on the same folds"))
        yield from map(Note, self._verdicts())
        rows: list[list[Cell]] = [
            [term, *(Number(value, decimals=3) if abs(value) > _NO_SIGN else 0 for value in values)]
            for term, *values in (self.coefficients.rows() if len(self._labels) <= most else ())
        ]
        settings, counts = zip(*slopes, strict=True)
        rules = [len(rows)] if rows else []
        title = Message(
            "Standardised estimates, on all the rows" if rows else "As tuned on all the rows"
        )
        rows += [[Message("Setting"), *settings], [Message("Not 0"), *counts]]
        titles = [
            None,
            *(
                {PLAIN: Message("OLS"), "vif": Message("VIF")}.get(key, NAMES[key])
                for key in self.standings
            ),
        ]
        yield Table(titles, rows, title, rules=rules)
        yield from map(Note, self._notes())

    def _verdicts(self) -> Iterator[Message]:
        change = -100 * (self.methods["change"][self.validation.best] or 0.0)
        if self.verdict == "none_predicts":
            yield Message("No method predicts better than the mean alone.")
        elif PLAIN not in self.standings:
            is_near = self.methods["change"].fill_null(0.0).to_numpy() <= np.maximum(
                self._margins, _WORTHWHILE
            )
            near = (NAMES[name] for name, own in zip(self.standings, is_near, strict=True) if own)
            text = (
                "The rows are too few for least squares. The least error is by {name}. These folds "
                "do not set apart: {names}."
            )
            if is_near.sum() < 2:
                text = (
                    "The rows are too few for least squares. {name} predicts best, by more than "
                    "chance."
                )
            yield Message(text, name=NAMES[self.best], names=joined(near))
        elif self.verdict == PLAIN:
            yield Message(
                "Least squares predicts as well: no remedy lowers the error by 1%. Keep it, for "
                "its tests and intervals, unless you need steadier coefficients."
            )
        else:
            text = (
                "A remedy predicts better than least squares, by more than chance. The least error "
                "is by {name}, {change:.1f}% under it."
                if self.verdict == "remedy"
                else "The least error is by {name}, {change:.1f}% under that of least squares. "
                "These folds cannot tell that from chance."
            )
            yield Message(text, name=NAMES[self.best], change=change)

    def _notes(self) -> Iterator[Message]:
        r2 = self.methods["r2"].fill_null(0.0)[self.validation.best]
        yield Message("The best R² of prediction is {r2:.3f}.", r2=r2)
        signs = (
            ("unstable_signs", Message("Signs that differ between folds. {each}.")),
            ("reversed_signs", Message("Signs opposite to those of least squares. {each}.")),
        )
        for key, lead in signs if len(self._labels) <= _MOST_SHOWN else ():
            pairs = self.methods.select("method", key).rows()
            if each := [
                Message("{name}: {terms}", name=NAMES[name], terms=listed(terms, 6))
                for name, terms in pairs
                if terms
            ]:
                yield lead.filled(each=joined(each, "; "))
        yield Message(
            "RMSE is the error of prediction on the folds left out, ± its standard error. Each "
            "method is tuned without the fold that judges it. Movement is the typical deviation of "
            "a standardised estimate between folds; steady is not the same as right. Unsteady "
            "signs are those that differ between folds."
        )
        yield from self.validation.notes(self._labels.to_list())
        if self.fit.design.absorbed:
            yield Message(
                "The absorbed effects have no penalty. R² is of what they leave, and predictions "
                "are for groups that are known."
            )

    def charts(self) -> list[Chart]:
        figures = self.methods.select("rmse", "rmse_std_error").fill_null(0.0).reverse()
        rmse, spread = figures.to_numpy().T
        names = [NAMES[name] for name in reversed(list(self.standings))]
        caption = Message(
            "Bars are one standard error. Differences are known better, since the folds are shared."
        )
        marks = [Intervals(rmse, rmse - spread, rmse + spread, names)]
        return [
            Chart(
                Message("Remedies for collinearity"),
                caption,
                marks,
                Message("Error of prediction (RMSE)"),
            )
        ]


def _signs(slopes: Floats) -> Floats:
    signs: Floats = np.sign(slopes) * (np.abs(slopes) > _NO_SIGN)
    return signs


def remedies(fit: Model, *, folds: FoldsGiven = None, seed: int = 0) -> Remedies:
    """Least squares, dropping by VIF, ridge, principal components, PLS and the lasso, compared.

    It reads the rows once. `folds` and `seed` are as for `lasso`. Any clusters stay whole.
    """
    if folds is None and isinstance(fit, Fit):
        folds = next(iter(fit.design.clusters), None)
    own = folds_of_model(fit, folding_of(folds, seed), Message("The comparison of remedies"))
    whole = whole_of(own)
    if not (whole.deviation and whole.columns.any()):
        raise EsquadroError("No predictor varies, or the response does not: nothing to select.")
    candidates = None
    if isinstance(fit, Fit) and fit.df_residual and own.width <= limits.DROPPED_BY_VIF:
        candidates = Candidates(fit.classical(), ())
    found, lone = standings(
        whole, entrants(whole, candidates if candidates and candidates.has_own_columns else None)
    )
    errors = np.column_stack([one.fold_errors for one in found.values()])
    return Remedies(
        fit, found, Validation(errors, own.weights, own.description, lone), error_of_no_slope(whole)
    )
