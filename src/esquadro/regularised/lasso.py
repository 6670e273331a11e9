"""The lasso and the elastic net."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers
from esquadro.document import Block, Cell, Number, Table, headers
from esquadro.document.charts import Chart, Rule
from esquadro.document.tables import rows_of, table_of
from esquadro.errors import EsquadroError
from esquadro.linear.restoring import saved_floats
from esquadro.message import Message, quoted
from esquadro.models.subject import Subject
from esquadro.regularised.charts import error_chart, path_lines
from esquadro.regularised.model import Regularised
from esquadro.regularised.path import LassoProblem
from esquadro.regularised.settings import LEAST_ERROR, ONE_ERROR, place_by
from esquadro.regularised.solved import SolvedEquation, solved_of
from esquadro.typography import Verbatim
from esquadro.validation.errors import Validation, cross_validated, whole_of
from esquadro.validation.folds import Folds
from esquadro.validation.training import Solutions, Training

_LEAST_MIX = 1e-3
_MOST_LABELLED = 12
_NEAR_THE_END = 3


@dataclass(frozen=True, eq=False, repr=False)
class Lasso(Regularised):
    penalty: float
    mix: float
    rule: str | None
    """min or 1se, unless the penalty was given."""
    penalties: Floats
    used: Integers
    """The slopes that are ever in the model."""
    along_path: Floats
    """Their standardised estimates, with a row for each penalty."""
    deviations: Floats
    """By which each of those is that of its estimate."""

    key = "lasso"
    _PLUMBING = (*Regularised._PLUMBING, "along_path", "deviations", "used")

    @property
    def abbreviation(self) -> Message:
        return self._title()

    @cached_property
    def path(self) -> pl.DataFrame:
        """A row for each penalty: its error of cross-validation, and how many slopes are not 0."""
        unknown = np.full(len(self.penalties), np.nan)
        validation = self.validation
        columns = {
            "penalty": self.penalties,
            "cv_error": validation.mean if validation else unknown,
        }
        columns["nonzero"] = np.count_nonzero(self.along_path, axis=1)
        return table_of(columns | {"cv_std_error": validation.std_error if validation else unknown})

    @cached_property
    def path_coefficients(self) -> pl.DataFrame:
        """A row for each penalty and each slope that is not 0 there."""
        rows, columns = np.nonzero(self.along_path)
        labels = pl.Series([self.layout.slopes[j].label for j in self.used], dtype=pl.String)
        standardized = self.along_path[rows, columns]
        figures = {
            "estimate": standardized / self.deviations[columns],
            "standardized": standardized,
        }
        return table_of(
            {"penalty": self.penalties[rows], "term": labels.gather(columns), **figures}
        )

    def charts(self) -> list[Chart]:
        labels = [self.layout.slopes[j].label for j in self.used]
        shown = self.penalties > 0
        lines = path_lines(self.penalties[shown], self.along_path[shown].T, labels, _MOST_LABELLED)
        rules = [Rule(self.penalty, Message("used"), vertical=True)] if self.penalty else []
        caption = Message(
            "As the penalty falls, terms enter. Of several that move together, which one does may "
            "be chance."
        )
        x_label = Message("Penalty, λ")
        y_label = Message("Standardised estimate")
        path = Chart(
            Message("The path"),
            caption,
            [*lines, Rule(0), *rules],
            x_label,
            y_label,
            log_x=True,
            falls_x=True,
        )
        if self.validation is None:
            return [path]
        validation = self.validation._replace(errors=self.validation.errors[:, shown])
        errors = error_chart(validation, self.penalties[shown], x_label, self.penalty, log_x=True)
        return [path, replace(errors, falls_x=True)]

    def _place(self) -> int:
        return int(np.abs(self.penalties - self.penalty).argmin())

    def _title(self) -> Message:
        return Message("Lasso" if self.mix == 1 else "Elastic net")

    def _shown(self) -> pl.DataFrame:
        return self.coefficients.filter(pl.col("estimate") != 0)

    def _facts(self) -> list[tuple[Message, Cell]]:
        count = Message(
            "{used:,} of {count:,}",
            used=self.path["nonzero"][self._place()],
            count=len(self.layout.slopes),
        )
        mix: list[tuple[Message, Cell]] = [(Message("Mix, α"), Number(self.mix, trim=True))]
        return [
            (Message("Penalty, λ"), Number(self.penalty)),
            *(mix if self.mix < 1 else ()),
            (Message("Slopes that are not 0"), count),
        ]

    def _own_blocks(self, most: int) -> Iterator[Block]:
        if self.validation is None:
            return
        rows: list[list[Cell]] = []
        for name, place in (
            (LEAST_ERROR, self.validation.best),
            (ONE_ERROR, self.validation.simplest_good),
        ):
            penalty, error, nonzero, spread = self.path.row(place)
            rows.append(
                [Verbatim(name), Number(penalty), nonzero, Number(error, 5), Number(spread, 3)]
            )
        titles = headers("Rule", "Penalty, λ", "Slopes", "Mean squared error", "Std. error")
        yield Table(titles, rows, caption=Message("The two rules for the penalty"))

    def _own_figures(self) -> dict[str, Any]:
        validation = self.validation
        return {
            "penalty": self.penalty,
            "rule": self.rule,
            "mix": self.mix,
            "penalty_min": validation and float(self.penalties[validation.best]),
            "penalty_1se": validation and float(self.penalties[validation.simplest_good]),
            "path": rows_of(self.path),
        }

    def _own_notes(self) -> Iterator[Message]:
        if self.rule == LEAST_ERROR:
            yield Message(
                "The penalty is that of the least error. For the smallest model within one "
                "standard error of it, give {option.penalty:1se}."
            )
        elif self.rule:
            yield Message(
                "The penalty is the largest within one standard error of the least error."
            )
        if self.rule and self._place() == len(self.penalties) - 1:
            yield Message(
                "The error is least at the end of the path: a smaller penalty may do as well or "
                "better."
            )
        yield Message(
            "There are no p-values or intervals: the same data chose the terms and shrank their "
            "estimates, so the usual ones would be false. A term left out may still matter, "
            "through one that moves with it."
        )

    def _saved(self) -> dict[str, Any]:
        settings = {"penalty": self.penalty, "mix": self.mix, "rule": self.rule}
        path = {"penalties": self.penalties, "used": self.used, "along_path": self.along_path}
        return {**settings, **path, "deviations": self.deviations}


def restored_lasso(
    subject: Subject, solved: SolvedEquation, validation: Validation | None, saved: dict[str, Any]
) -> Lasso:
    penalties = saved_floats(saved["penalties"], validation.errors.shape[1] if validation else -1)
    used = np.arange(len(subject.known.layout.slopes))[np.array(saved["used"], np.int64)]
    along = saved_floats(saved["along_path"], len(penalties), len(used))
    rule = saved["rule"] and str(saved["rule"])
    settings = (float(saved["penalty"]), float(saved["mix"]), rule)
    return Lasso(
        subject,
        solved,
        validation,
        *settings,
        penalties,
        used,
        along,
        saved_floats(saved["deviations"], len(used)),
    )


def penalty_of(given: object) -> float | str:
    text = str(LEAST_ERROR if given is None else given).strip().lower()
    if text in (LEAST_ERROR, ONE_ERROR):
        return text
    with suppress(ValueError):
        if 0 <= (penalty := float(text.replace(",", "."))) < np.inf:
            return penalty
    raise EsquadroError(
        "The penalty is a number from 0, min or 1se; not {given}.", given=quoted(given)
    )


def checked_mix(mix: object) -> float:
    if not (isinstance(mix, Real) and _LEAST_MIX <= float(mix) <= 1):
        raise EsquadroError(
            "The mix is from {least:g}, nearly ridge, to 1, the lasso. For 0, use {option.ridge}.",
            least=_LEAST_MIX,
        )
    return float(mix)


def fit_lasso(
    folds: Folds, kept: Integers, owners: Integers, penalty: float | str, mix: float, is_wide: bool
) -> Lasso:
    """One fold alone has no cross-validation, which only a given penalty can do without."""
    whole = whole_of(folds, kept)
    problem = LassoProblem(whole, owners, mix)
    penalties = problem.penalties(is_wide)
    if not isinstance(penalty, str):
        penalties = problem.penalties(is_wide and penalty >= penalties[-1])
        penalties = np.unique(np.append(penalties, penalty))[::-1]

    def method(training: Training) -> Solutions:
        own = problem if training is whole else LassoProblem(training, owners, mix)
        return own.solved(penalties)

    validation = None
    if isinstance(penalty, str) or len(folds) > 1:
        solutions, validation = cross_validated(whole, method)
    else:
        penalties = penalties[penalties >= penalty]
        solutions = method(whole)
    if validation and isinstance(penalty, str):
        if is_wide and validation.best >= len(penalties) - _NEAR_THE_END:  # As for spectra.
            return fit_lasso(folds, kept, owners, penalty, mix, is_wide=False)
        place = place_by(penalty, validation)
    else:
        place = int(np.flatnonzero(penalties == penalty)[0])
    _, coefficients, used = whole.equations(solutions)
    deviations = whole.deviations[used] / (whole.deviation or 1.0)
    return Lasso(
        subject=folds.subject,
        solved=solved_of(whole, solutions._replace(slopes=solutions.slopes[[place]])),
        validation=validation,
        penalty=float(penalties[place]),
        mix=mix,
        rule=penalty if isinstance(penalty, str) else None,
        penalties=penalties,
        used=used,
        along_path=coefficients * deviations,
        deviations=deviations,
    )
