"""What a mixed model adds to the saved fit, with its keys written out."""

from itertools import combinations
from typing import Any

import numpy as np

from esquadro.arrays import Floats
from esquadro.formula.design import RandomTerm
from esquadro.linear.fit import Fit
from esquadro.linear.restoring import saved_floats, saved_keys
from esquadro.multilevel.estimation import MixedEstimation
from esquadro.multilevel.groupings import Coding, Grouping, Products
from esquadro.multilevel.joint import Joint
from esquadro.multilevel.random_effects import GroupEffects
from esquadro.multilevel.sums import Factoring, Meetings, terms_by_grouping


def saved_estimation(estimation: MixedEstimation) -> dict[str, Any]:
    return {
        "sigma": estimation.sigma,
        "sigma_spreads": estimation.sigma_spreads,
        "triangle": estimation.triangle,
        "log_likelihood": estimation.log_likelihood,
        "groups": list(map(_saved_group, estimation.groups)),
        "joint": estimation.joint and _saved_joint(estimation.joint),
    }


def restored_estimation(linear: Fit, saved: dict[str, Any]) -> MixedEstimation:
    size = linear.projection.size
    if not (linear.robust and 0 < saved["sigma"] < 1e150):
        raise ValueError(saved["sigma"])
    count = len(saved["sigma_spreads"])
    pairs = zip(terms_by_grouping(linear.design), saved["groups"], strict=True)
    groups = [_restored_group(terms, own, count, size) for terms, own in pairs]
    return MixedEstimation(
        linear=linear.estimation,
        groups=groups,
        sigma=float(saved["sigma"]),
        sigma_spreads=saved_floats(saved["sigma_spreads"], count),
        triangle=saved_floats(saved["triangle"], size, size),
        log_likelihood=float(saved["log_likelihood"]),
        joint=_restored_joint(groups, saved["joint"]) if groups[1:] else None,
    )


def _saved_joint(joint: Joint) -> dict[str, Any]:
    return {
        "roots": list(joint.roots),
        "grams": [one.grams for one in joint.products.groupings],
        "meetings": [
            {"levels": levels.tolist(), "products": products}
            for levels, products in joint.products.meetings.values()
        ],
    }


def _restored_joint(groups: list[GroupEffects], saved: dict[str, Any]) -> Joint:
    """The sums with the rows' values are not kept, since no prediction needs them."""
    groupings = [
        Grouping(
            one.coding,
            one.keys,
            one.weights,
            saved_floats(grams, *one.conditional.shape),
            np.zeros(0),
        )
        for one, grams in zip(groups, saved["grams"], strict=True)
    ]
    meetings = {}
    for (f, g), own in zip(combinations(range(len(groups)), 2), saved["meetings"], strict=True):
        levels = saved_floats(own["levels"], 2, -1)
        for places, h in zip(levels, (f, g), strict=True):
            if not np.array_equal(np.unique(places), np.arange(groups[h].keys.height)):
                raise ValueError("The parts of the model disagree.")
        shape = (levels.shape[1], len(groups[f].gram), len(groups[g].gram))
        meetings[f, g] = Meetings(levels.astype(np.int64), saved_floats(own["products"], *shape))
    pairs = zip(groups, saved["roots"], strict=True)
    roots = [saved_floats(root, *one.gram.shape) for one, root in pairs]
    return Joint(Products(groupings, meetings), roots)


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
