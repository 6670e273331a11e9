"""What a mixed model adds to the saved fit, with its keys written out."""

import math
from typing import Any

from esquadro.arrays import Floats
from esquadro.formula.design import RandomTerm
from esquadro.linear.fit import Fit
from esquadro.linear.restoring import saved_floats, saved_keys
from esquadro.multilevel.estimation import MixedEstimation
from esquadro.multilevel.groupings import Coding
from esquadro.multilevel.random_effects import GroupEffects
from esquadro.multilevel.sums import Factoring, terms_by_grouping


def saved_estimation(estimation: MixedEstimation) -> dict[str, Any]:
    return {
        "sigma": estimation.sigma,
        "sigma_spreads": estimation.sigma_spreads,
        "triangle": estimation.triangle,
        "log_likelihood": estimation.log_likelihood,
        "groups": list(map(_saved_group, estimation.groups)),
    }


def restored_estimation(linear: Fit, saved: dict[str, Any]) -> MixedEstimation:
    size = linear.projection.size
    if not (linear.robust and 0 < saved["sigma"] < math.inf):
        raise ValueError(saved["sigma"])
    count = len(saved["sigma_spreads"])
    pairs = zip(terms_by_grouping(linear.design), saved["groups"], strict=True)
    return MixedEstimation(
        linear=linear.estimation,
        groups=[_restored_group(terms, own, count, size) for terms, own in pairs],
        sigma=float(saved["sigma"]),
        sigma_spreads=saved_floats(saved["sigma_spreads"], count),
        triangle=saved_floats(saved["triangle"], size, size),
        log_likelihood=float(saved["log_likelihood"]),
    )


def _saved_group(group: GroupEffects) -> dict[str, Any]:
    return {
        "levels": [column.to_list() for column in group.keys],
        "origins": group.coding.factoring.origins,
        "scales": group.coding.factoring.scales,
        "loadings": group.coding.loadings,
        "to_scaled": group.coding.to_scaled,
        "weights": group.weights,
        "gram": group.gram,
        "covariance": group.covariance,
        "spreads": group.spreads,
        "effects": group.effects,
        "conditional": group.conditional,
        "sensitivities": group.sensitivities,
    }


def _restored_group(
    terms: tuple[RandomTerm, ...], saved: dict[str, Any], count: int, size: int
) -> GroupEffects:
    def floats(key: str, *shape: int) -> Floats:
        return saved_floats(saved[key], *shape)

    keys = saved_keys(saved["levels"], len(terms[0].group))
    slopes = sum(len(term.slopes) for term in terms)
    q = sum(len(term.labels) for term in terms)
    levels = keys.height
    factoring = Factoring(terms, floats("origins", slopes), floats("scales", slopes))
    return GroupEffects(
        coding=Coding(factoring, floats("loadings", slopes + 1, q), floats("to_scaled", q, q)),
        keys=keys,
        weights=floats("weights", levels),
        gram=floats("gram", q, q),
        covariance=floats("covariance", q, q),
        spreads=floats("spreads", count, q, q),
        effects=floats("effects", levels, q),
        conditional=floats("conditional", levels, q, q),
        sensitivities=floats("sensitivities", levels, q, size),
    )
