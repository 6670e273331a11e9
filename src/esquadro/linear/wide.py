"""Data with more columns than rows, which least squares cannot fit and other methods can."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from esquadro import limits
from esquadro.document import Document, Note
from esquadro.errors import AbsentError, EsquadroError
from esquadro.formula.building import require_width
from esquadro.formula.design import Design
from esquadro.formula.selection import Tally
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.linear.fit import Fit, fit_design
from esquadro.message import Message
from esquadro.models.describe import heading
from esquadro.models.request import Request
from esquadro.models.subject import OfSubject, Subject, described
from esquadro.models.support import Support, lacking
from esquadro.moments.learning import with_learnt
from esquadro.rows.held import HeldRows, hold
from esquadro.sources import Source

NARROWEST = 101
"""With fewer columns, the exact solver says at once which of them the rows can estimate."""


@dataclass(frozen=True, eq=False, repr=False)
class Wide(OfSubject):
    """It has no estimates. `ridge`, `ridge_trace`, `pcr`, `collinearity` and `remedies` take it."""

    subject: Subject
    held: HeldRows
    is_centred: bool

    @property
    def n(self) -> int:
        return self.held.tally.n

    @property
    def way_out(self) -> Message:
        return Message(
            "There are more terms than rows ({terms:,} against {rows:,}), so least squares has no "
            "one solution. Use {option.ridge}, {option.lasso} or {option.pls}, which are made for "
            "this; {option.remedies} compares them.",
            terms=len(self.held.columns) + self.is_centred,
            rows=self.held.tally.used,
        )

    def refusal(self, analysis: Message, need: Support) -> EsquadroError:
        return AbsentError("{text}", text=self.way_out)

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.formula,
            "n": self.n,
            "coefficients": [],
            "notes": [str(self.way_out)],
        }

    def document(self) -> Document:
        return [heading(Message("Least squares"), self), Note(self.way_out)]

    def _refuse(self, *_: object) -> NoReturn:
        raise AbsentError("{text}", text=self.way_out)

    kind = abbreviation = coefficients = table = estimates = std_errors = sigma = property(_refuse)
    term_dfs = figures = residuals = predictions = saved = _refuse  # type: ignore[assignment]

    def __getattr__(self, name: str) -> object:
        """For the figures that a `Fit` would have."""
        if hasattr(Fit, name) and not name.startswith("_"):
            self._refuse()
        return lacking(self, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """It has no saved form: its columns are all that there is of it."""
        return Wide, (self.subject, self.held, self.is_centred)


def fit_unless_wide(request: Request, design: Design, source: Source) -> Fit | Wide:
    """The design is one that may be wide."""
    width = len(design.parts)
    if width >= NARROWEST and request.estimator == LEAST_SQUARES and not design.random:
        design = with_learnt(design, source)
        found = hold(design, source, width)
        if found and len(found[1].columns) > found[0].tally.used:
            held, layout = found
            return Wide(Subject(lambda: described(request, source, layout)), held, design.intercept)
    if design.most_columns > limits.DESIGN_COLUMNS:
        require_width(design.terms, limits.DESIGN_COLUMNS)
        design = replace(design, most_columns=limits.DESIGN_COLUMNS)
    return fit_design(request, design, source)


def held_arrays(X: Any, y: Any, weights: Any) -> HeldRows | None:
    """If they are plain numbers with no gap, which need no reading."""
    given = [X, y, *([] if weights is None else [weights])]
    if not all(type(own) is np.ndarray and own.dtype.kind in "fiub" for own in given):
        return None
    if X.ndim != 2 or not X.size or any(own.shape != X.shape[:1] for own in given[1:]):
        return None
    with np.errstate(all="ignore"):
        total = sum(
            float((own @ np.ones(own.shape[-1], own.dtype)).sum())
            for own in given
            if own.dtype.kind == "f"
        )
    if not np.isfinite(total) or (weights is not None and weights.min() <= 0):
        return None
    scale = None if weights is None else np.sqrt(weights, dtype=np.float64)
    return HeldRows(X.T, y.astype(np.float64), scale, None, Tally(len(y), 0, 0, {}))
