"""Models side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from esquadro.document import Block, Cell, Document, Heading, Note, Number, Result, Table, finite
from esquadro.document.tables import rows_of
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.models.describe import term_cell
from esquadro.models.model import Model
from esquadro.models.support import Support
from esquadro.multilevel.describe import ABOUT_REML

_FIGURES = {
    "sigma": (Message("Residual std. deviation"), None),
    "r2": (Message("R²"), 4),
    "adj_r2": (Message("Adjusted R²"), 4),
    "aic": (Message("AIC"), 2),
    "bic": (Message("BIC"), 2),
}


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Result):
    models: Mapping[str, Model]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each model and term."""
        return pl.concat(
            model.coefficients.select(pl.lit(name).alias("model"), "term", "estimate", "std_error")
            for name, model in self.models.items()
        )

    @property
    def inputs(self) -> Sequence[Path]:
        return [path for model in self.models.values() for path in model.inputs]

    def to_dict(self) -> dict[str, Any]:
        models = [
            {"model": name, "formula": model.formula, "n": model.n}
            | {key: finite(getattr(model, key, math.nan)) for key in _FIGURES}
            | {"coefficients": rows_of(model.coefficients)}
            for name, model in self.models.items()
        ]
        return {"models": models}

    def document(self) -> Document:
        models = list(self.models.values())
        rows = list[list[Cell]]()
        own = [
            dict(
                zip(
                    m.terms,
                    zip(m.estimates.tolist(), m.std_errors.tolist(), strict=True),
                    strict=True,
                )
            )
            for m in models
        ]
        for term in dict.fromkeys(term for model in models for term in model.terms):
            pairs = [one.get(term) for one in own]
            rows.append(
                [
                    term_cell(term),
                    *(Number(pair[0], 5) if pair else None for pair in pairs),
                ]
            )
            rows.append(
                [None, *(Number(pair[1], 4, bracketed=True) if pair else None for pair in pairs)]
            )
        rows.append([Message("Observations"), *(model.n for model in models)])
        for key, (label, decimals) in _FIGURES.items():
            rows.append(
                [
                    label,
                    *(
                        Number(getattr(m, key), decimals=decimals) if hasattr(m, key) else None
                        for m in models
                    ),
                ]
            )
        title = Message("Models side by side")
        blocks: list[Block] = [Heading(title), Table([Message("Term"), *self.models], rows)]
        for name, model in self.models.items():
            blocks.append(Note(Message("{name} {what}", name=name, what=model.document()[0].text)))  # type: ignore[union-attr]
        blocks.append(Note(Message("Standard errors are in parentheses.")))
        if any(model.design.random for model in models):
            blocks.append(Note(ABOUT_REML))
        if not all(model.supports(Support.COMBINATIONS) for model in models):
            blocks.append(
                Note(Message("Those of biased estimates leave out the bias, and give no interval."))
            )
        if len({(model.n, model.design.response) for model in models}) > 1:
            blocks.append(
                Note(
                    Message("The rows or the responses differ, so R², AIC and BIC do not compare.")
                )
            )
        return blocks


def compare(*models: Any) -> SideBySide:
    """Fits and ridge models side by side: several, a list of them, or a dict by their names."""
    given = (
        models[0] if len(models) == 1 and isinstance(models[0], list | tuple | Mapping) else models
    )
    if not isinstance(given, Mapping):
        given = {f"({number})": model for number, model in enumerate(given, start=1)}
    if not given or not all(isinstance(model, Model) for model in given.values()):
        raise EsquadroError("Give the fits to compare, as in eq.compare([one, other]).")
    return SideBySide({str(name): model for name, model in given.items()})
