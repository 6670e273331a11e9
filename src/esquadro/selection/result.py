"""A selection of terms."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from esquadro.document import Cell, Document, Illustrated, Note, Number, PValue, Table, headers
from esquadro.document.charts import Chart, Line, Mark, Points
from esquadro.document.tables import rows_of
from esquadro.errors import EsquadroError, names_of
from esquadro.linear.fit import require_fit
from esquadro.message import Message, quoted
from esquadro.models.describe import heading
from esquadro.models.model import Model
from esquadro.models.remedy import refit
from esquadro.models.support import Support
from esquadro.selection import validated
from esquadro.selection.candidates import Candidates, Subset
from esquadro.selection.steps import Step, Thresholds, by_vif, stepwise
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.validation.assigning import FoldsGiven, folding_of
from esquadro.validation.errors import Validation

_METHODS = {
    "subsets": Message("Best subsets"),
    "forward": Message("Forward selection"),
    "backward": Message("Backward elimination"),
    "stepwise": Message("Stepwise selection"),
    "vif": Message("Dropping by VIF"),
}
_RULES = {
    "forward": Message("A term enters at a p-value under {enter:g}."),
    "backward": Message("A term leaves at a p-value over {stay:g}."),
    "stepwise": Message("A term enters at a p-value under {enter:g}, and leaves over {stay:g}."),
}
_CRITERIA = ("aic", "bic", "cp", "adj_r2")
_SAS_LEVELS = {"forward": (0.5, 1.0), "backward": (0.0, 0.1), "stepwise": (0.15, 0.15)}
_MOST_OF_A_SIZE = 100


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Illustrated):
    candidates: Candidates
    method: str
    criterion: str
    rule: Message
    steps: Sequence[Step]
    validation: Validation | None = None

    _PLUMBING = (*Illustrated._PLUMBING, "candidates", "rule", "steps", "validation")

    @cached_property
    def models(self) -> pl.DataFrame:
        """A row for each subset, or each step after the start: terms, r2, adj_r2, cp, aic, bic."""
        shown = self.steps if self.steps[0].model.terms or not self.steps[1:] else self.steps[1:]
        texts = dict.fromkeys(("entered", "removed"), pl.String) | {"terms": pl.List(pl.String)}
        table = pl.DataFrame(list(map(self._row, shown)), schema_overrides=texts).fill_nan(None)
        if self.validation:
            errors = {"cv_error": self.validation.mean, "cv_std_error": self.validation.std_error}
            table = table.with_columns(**{key: own[-len(shown) :] for key, own in errors.items()})
        return table

    @cached_property
    def terms(self) -> list[str]:
        """Those of the model chosen."""
        return [self.candidates.labels[j] for j in sorted(self._chosen.terms)]

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        return self.candidates.fit.paper_names(labels)

    @property
    def formula(self) -> str:
        design = self.candidates.fit.design
        own = [design.spelt(design.terms[j]) for j in sorted(self._chosen.terms)]
        if self.candidates.fit.projection.spans_constant and not design.intercept:
            own.append("1")
        return design.rewritten(own)

    @property
    def inputs(self) -> Sequence[Path]:
        return self.candidates.fit.inputs

    @property
    def table(self) -> pl.DataFrame:
        return self.models

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.candidates.fit.formula,
            "n": self.candidates.fit.n,
            "method": self.method,
            "criterion": self.criterion,
            "models": rows_of(self.models),
            "selected": {"terms": self.terms, "formula": self.formula},
            "notes": list(map(str, self._notes())),
        }

    def document(self) -> Document:
        rows: list[list[Cell]] = []
        for row in self.models.with_columns(pl.col(pl.Float64).fill_null(math.nan)).to_dicts():
            figures = [Number(row[key], decimals=4) for key in ("r2", "adj_r2")]
            figures += [Number(row[key], decimals=2) for key in ("cp", "aic", "bic")]
            if self.method == "subsets":
                rows.append([", ".join(row["terms"]), len(row["terms"]), *figures])
                continue
            change = (
                f"+ {row['entered']}"
                if row["entered"]
                else row["removed"] and f"- {row['removed']}"
            )
            last = Number(row["vif"], 4) if self.method == "vif" else PValue(row["p_value"])
            rows.append(
                [change or Message("Start"), len(row["terms"]), *figures, last if change else None]
            )
        titles = headers("Step", "Size", "R²", "Adj. R²", "Cp", "AIC", "BIC", "p-value")
        if self.method == "subsets":
            titles = [Message("Terms"), *titles[1:-1]]
        elif self.method == "vif":
            titles[-1] = Message("VIF")
        if self.validation:
            titles = [*titles[:3], *headers("Mean squared error", "Std. error")]
            errors = self.models.select("cv_error", "cv_std_error").rows()
            rows = [
                [*row[:3], Number(error, 5), Number(spread, 3)]
                for row, (error, spread) in zip(rows, errors, strict=True)
            ]
        fit = self.candidates.fit
        chosen = Note(
            Message("{rule} To fit the model chosen:", rule=self.rule),
            command=refit(fit.request, formula=self.formula).command,
        )
        return [
            heading(_METHODS[self.method], fit),
            Table(titles, rows),
            chosen,
            *map(Note, self._notes()),
        ]

    def charts(self) -> list[Chart]:
        table = self.models.drop_nulls("cp")
        if not table.height:
            raise EsquadroError("Cp needs the full model's s², and that model leaves no residual.")
        sizes = table["parameters"].to_numpy().astype(np.float64)
        cp = table["cp"].to_numpy()
        line = np.linspace(sizes.min(), sizes.max(), 30)
        marks: list[Mark] = [Line(line, line, Message("Cp = p"), faint=True), Points(sizes, cp)]
        chosen = np.array([terms == self.terms for terms in table["terms"].to_list()])
        marks.append(Points(sizes[chosen], cp[chosen], [Message("chosen")] * int(chosen.sum())))
        caption = Message(
            "Good is a small model on or under the line. Far above it, a needed term is missing."
        )
        steep = bool(0 < 30 * cp.min() < cp.max())
        return [
            Chart(
                Message("Mallows' Cp"), caption, marks, Message("Parameters, p"), "Cp", log_y=steep
            )
        ]

    @cached_property
    def _chosen(self) -> Subset:
        if self.validation:
            return self.steps[self.validation.best].model
        if self.method != "subsets":
            return self.steps[-1].model
        sign = -1 if self.criterion == "adj_r2" else 1
        scores = [sign * self._row(step)[self.criterion] for step in self.steps]
        is_perfect = (step for step in self.steps if step.model.rss <= self.candidates.floor)
        return next(is_perfect, self.steps[int(np.argmin(scores))]).model

    def _row(self, step: Step) -> dict[str, Any]:
        candidates = self.candidates
        terms, rank, rss = step.model
        fit = candidates.fit
        projection = fit.projection
        parameters = fit.n - candidates.df_total + rank
        df = (candidates.df_total - rank) or math.nan
        total = math.hypot(projection.total_norm, fit.absorbed_norm)
        unexplained = rss * (projection.total_norm / total) ** 2
        s2 = candidates.full.rss / (fit.df_residual or math.nan)
        log_total = 2 * projection.units.log_length(projection.total_norm)
        log_rss = math.log(rss) + log_total if rss > candidates.floor else math.nan
        criteria = fit.criteria_of(log_rss, parameters)
        row = {
            "terms": [candidates.labels[j] for j in sorted(terms)],
            "parameters": parameters,
            "r2": 1 - unexplained,
            "adj_r2": 1 - unexplained * (fit.n - projection.has_constant) / df,
            "cp": math.nan if projection.is_perfect else rss / s2 - fit.n + 2 * parameters,
            "aic": criteria.aic,
            "bic": criteria.bic,
        }
        changed = (step.entered, step.removed)
        entered, removed = (None if j is None else candidates.labels[j] for j in changed)
        tested = {"f": step.test.statistic, "p_value": step.test.p_value, "vif": step.vif}
        if self.method != "subsets" and step.entered is not None and rss <= candidates.floor:
            tested |= {"f": math.nan, "p_value": math.nan}
        return row | {"entered": entered, "removed": removed} | tested

    def _notes(self) -> Iterator[Message]:
        fit = self.candidates.fit
        yield Message(
            "After selection, p-values and intervals flatter the terms that were kept: the same "
            "data chose them."
        )
        if self.validation:
            yield Message(
                "Each error is that of a search to this size, made anew without the fold."
            )
            yield from self.validation.notes(fit.layout.slope_labels)
        if fit.projection.tally.dropped:
            yield Message(
                "Every model is on the same {n:,} rows. Fitted alone, a smaller one may get back "
                "rows that have gaps.",
                n=fit.n,
            )
        if fit.request.cov:
            yield Message("The errors here are classical, whatever covariance the fit had.")


def select(
    fit: Model,
    method: str = "subsets",
    *,
    criterion: str | None = None,
    keep: str | Sequence[str] = (),
    best: int = 1,
    enter: float | None = None,
    stay: float | None = None,
    max_vif: float = TROUBLESOME_VIF,
    folds: FoldsGiven = None,
    seed: int = 0,
) -> Selection:
    """Choose among a fit's terms. A factor stays whole, and no term goes before its interactions.

    Args:
        fit: The full model, which may be a loaded one.
        method: subsets, forward, backward, stepwise, or vif.
        criterion: For subsets: aic (the default), bic, cp or adj_r2. For steps: p (the default),
            aic or bic. For subsets, forward and backward, also cv.
        keep: Terms that every model has.
        best: How many subsets of each size to give.
        enter: The p-value under which a term enters; by default SAS's.
        stay: The p-value over which it leaves; likewise.
        max_vif: The limit for the method vif.
        folds: For the criterion cv, as for `lasso`, and so is `seed`.
    """
    method = _one_of(method, list(_METHODS))
    fit = require_fit(fit, Message("Selection"), Support.LEAST_SQUARES).classical()
    candidates = Candidates(fit, names_of(keep))
    if folds is not None or str(criterion).strip().lower() == "cv":
        if method not in validated.METHODS or str(criterion or "cv").strip().lower() != "cv":
            raise EsquadroError(
                "Cross-validation is {option.criterion:cv}, with the methods subsets, forward or "
                "backward."
            )
        each = validated.of_each_size(candidates, method)
        validation = validated.validated_sizes(candidates, method, each, folding_of(folds, seed))
        return Selection(candidates, method, "cv", _by("cv"), each, validation)
    if method == "vif":
        if not (isinstance(max_vif, Real) and max_vif >= 1):
            raise EsquadroError(
                "No VIF is under 1. Give a {option.max_vif} of 1 or more; 10 is usual."
            )
        rule = Message(
            "The term of largest VIF goes, while one that may go passes {limit:g}.", limit=max_vif
        )
        return Selection(candidates, method, "vif", rule, list(by_vif(candidates, max_vif)))
    if method == "subsets":
        from esquadro.selection.subsets import best_subsets

        criterion = _one_of("aic" if criterion is None else criterion, _CRITERIA)
        if not (isinstance(best, Integral) and 1 <= best <= _MOST_OF_A_SIZE):
            raise EsquadroError(
                "{option.best} takes a count from 1 to {most}.", most=_MOST_OF_A_SIZE
            )
        models = best_subsets(candidates, int(best)) or [candidates.fitted(candidates.kept)]
        return Selection(candidates, method, criterion, _by(criterion), list(map(Step, models)))
    if method == "backward" and not fit.df_residual:
        raise EsquadroError(
            "The full model leaves no residual to start from. Use {option.method:forward}."
        )
    criterion = _one_of("p" if criterion is None else criterion, ("p", "aic", "bic"))
    usual_enter, usual_stay = _SAS_LEVELS[method]
    enter = usual_enter if enter is None else enter
    stay = usual_stay if stay is None else stay
    if not all(isinstance(level, Real) and 0 <= level <= 1 for level in (enter, stay)):
        raise EsquadroError("{option.enter} and {option.stay} take p-values, from 0 to 1.")
    penalty = {"aic": 2.0, "bic": math.log(fit.n)}.get(criterion)
    rule = _by(criterion) if penalty else _RULES[method].filled(enter=enter, stay=stay)
    steps = list(stepwise(candidates, method, Thresholds(penalty, enter, stay)))
    return Selection(candidates, method, criterion, rule, steps)


def _by(criterion: str) -> Message:
    names = {"aic": "AIC", "bic": "BIC", "cp": "Cp", "adj_r2": Message("Adjusted R²")}
    names["cv"] = Message("the error of cross-validation")
    return Message("The criterion is {name}.", name=names[criterion])


def _one_of(given: object, known: Sequence[str]) -> str:
    if (name := str(given).strip().lower().replace("-", "_")) not in known:
        raise EsquadroError(
            "{given} is not one of {known}.", given=quoted(given), known=", ".join(known)
        )
    return name
