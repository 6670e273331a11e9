"""What a journal's table says of each model, under its coefficients."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from esquadro.document import Cell, Number, finite
from esquadro.formula.binding import Factor
from esquadro.formula.design import Design, keys_of_term
from esquadro.inference.covariances import CLASSICAL
from esquadro.linear.estimators import KENWARD_ROGER
from esquadro.linear.figures import LinearModel
from esquadro.message import Message, joined
from esquadro.models.model import Model
from esquadro.typography import Verbatim

MEASURES = {
    "sigma": (Message("Residual std. deviation"), None),
    "r2": (Message("R²"), 4),
    "adj_r2": (Message("Adjusted R²"), 4),
    "within_r2": (Message("Within R²"), 4),
    "aic": (Message("AIC"), 2),
    "bic": (Message("BIC"), 2),
}
"""With their decimals."""


def traits_of(model: Model) -> dict[str, Any]:
    design = model.design
    traits = {
        "response": design.response.label,
        "absorbed": design.absorbed_labels,
        "cov": model.cov,
    }
    if not isinstance(model, LinearModel):
        return traits | {"clusters": [], "n_clusters": None, "first_stage_f": {}}
    clusters = list(design.clusters) if model.robust else []
    stages = (test for test in model.instrument_tests if test.test == "first_stage_f")
    return traits | {
        "clusters": clusters,
        "n_clusters": model.df_tests + 1 if clusters else None,
        "first_stage_f": {test.term: finite(test.statistic) for test in stages},
    }


def trait_rows(models: Sequence[Model], digits: int | None) -> Iterator[list[Cell]]:
    """A row that says nothing of any model is left out."""
    traits = list(map(traits_of, models))
    yield [Message("Method"), *(model.abbreviation for model in models)]
    absorbed = {name for own in traits for name in own["absorbed"]}
    fixed = [
        [name for name in _fixed_effects(model.design) if name in absorbed] for model in models
    ]
    grouped = (
        (Message("Fixed effects: {name}"), fixed),
        (
            Message("Random effects: {name}"),
            [[t.group_label for t in m.design.random] for m in models],
        ),
    )
    for title, each in grouped:
        for name in dict.fromkeys(name for names in each for name in names):
            yield [
                title.filled(name=name),
                *(Message("yes" if name in own else "no") for own in each),
            ]
    yield [Message("Standard errors"), *map(_covariance, models)]
    if any(own["n_clusters"] for own in traits):
        yield [Message("Clustered by"), *(joined(own["clusters"]) for own in traits)]
        yield [
            Message(
                "Clusters"
                if all(len(own["clusters"]) < 2 for own in traits)
                else "Clusters, the fewest"
            ),
            *(own["n_clusters"] for own in traits),
        ]
    yield [Message("Observations"), *(model.n for model in models)]
    for key, (title, decimals) in MEASURES.items():
        shown = decimals if digits is None or key in ("aic", "bic") else digits
        if any(cells := [_figure(getattr(model, key, None), shown) for model in models]):
            yield [title, *cells]
    for term in dict.fromkeys(term for own in traits for term in own["first_stage_f"]):
        title = Message("First-stage F: {name}", name=term)
        yield [title, *(_figure(own["first_stage_f"].get(term), 2) for own in traits)]


def _fixed_effects(design: Design) -> list[str]:
    """Whether absorbed or fitted as dummies."""
    factors = (term for term in design.terms if all(isinstance(one, Factor) for one in term))
    return [*design.absorbed_labels, *(":".join(keys_of_term(term)) for term in factors)]


def _figure(value: float | None, decimals: int | None) -> Cell:
    return None if value is None or math.isnan(value) else Number(value, decimals=decimals)


def _covariance(model: Model) -> Cell:
    kind, _, rest = model.cov.partition(":")
    if kind == CLASSICAL or model.design.random:
        return Message("Kenward-Roger" if kind == KENWARD_ROGER else "Classical")
    if kind == "cluster":
        return Message("Clustered")
    return Verbatim(f"HAC({rest})" if kind == "hac" else kind.upper())
