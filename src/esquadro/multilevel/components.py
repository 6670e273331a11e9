"""Variance components and their correlations, with intervals."""

import math
from itertools import combinations

import numpy as np
import polars as pl

from esquadro.document.tables import table_of
from esquadro.formula.design import RandomTerm
from esquadro.moments.keys import sorting, spelt_keys
from esquadro.multilevel.estimation import MixedEstimation
from esquadro.multilevel.random_effects import GroupEffects

RESIDUAL = "Residual"


def component_table(estimation: MixedEstimation, level: float) -> pl.DataFrame:
    """Each interval takes its variance for a multiple of a chi-square, as SAS's MIXED does."""
    from scipy.special import chdtri

    rows: list[tuple[str, str | None, float, float]] = []
    for group, term, block in _terms(estimation):
        covariance, spreads = group.scaled_covariance()
        for j in range(block.start, block.stop):
            relative = np.linalg.norm(spreads[:, j, j]) / (covariance[j, j] or math.nan)
            deviation = math.sqrt(max(covariance[j, j], 0)) / group.coding.scales[j]
            rows.append((term.group_label, group.coding.labels[j], deviation, relative))
    rows.append((RESIDUAL, None, 1.0, float(np.linalg.norm(estimation.sigma_spreads))))
    groups, terms, deviations, relatives = zip(*rows, strict=True)
    with np.errstate(all="ignore"):
        sizes = estimation.linear.projection.units.response(np.array(deviations) * estimation.sigma)
        variances = np.square(sizes)
        dfs = 2 / np.square(relatives)
        low, high = (variances * dfs / chdtri(dfs, (1 + side * level) / 2) for side in (-1, 1))
    figures = {"variance": variances, "std_dev": sizes, "std_error": variances * relatives}
    # With under one degree of freedom the interval runs far from the estimate, and means nothing.
    figures |= {
        "ci_low": np.where(dfs > 1, low, np.nan),
        "ci_high": np.where(dfs > 1, high, np.nan),
    }
    finite_figures = {
        name: np.where(np.isfinite(own), own, np.nan) for name, own in figures.items()
    }
    return table_of({"group": list(groups), "term": list(terms), **finite_figures})


def correlation_table(estimation: MixedEstimation, level: float) -> pl.DataFrame:
    """With intervals through Fisher's z."""
    from scipy.special import ndtri

    rows = []
    for group, term, block in _terms(estimation):
        covariance, spreads = group.scaled_covariance()
        for i, j in combinations(range(block.start, block.stop), 2):
            with np.errstate(all="ignore"):
                size = np.sqrt(covariance[i, i] * covariance[j, j])
                correlation = np.clip(covariance[i, j] / size, -1, 1)
                if group.ranks()[group.coding.blocks.index(block)] == 1:
                    correlation = np.sign(correlation)
                of_sizes = spreads[:, i, i] / covariance[i, i] + spreads[:, j, j] / covariance[j, j]
                error = np.linalg.norm(spreads[:, i, j] / size - correlation * of_sizes / 2)
                margin = ndtri((1 + level) / 2) * error / (1 - correlation**2 or math.nan)
                bounds = np.tanh(np.arctanh(correlation) + np.array([-margin, margin]))
            labels = group.coding.labels
            rows.append(
                (term.group_label, labels[i], labels[j], *map(float, (correlation, *bounds)))
            )
    schema = dict.fromkeys(("group", "first", "second"), pl.String) | dict.fromkeys(
        ("correlation", "ci_low", "ci_high"), pl.Float64
    )
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def effect_table_of(estimation: MixedEstimation) -> pl.DataFrame:
    units = estimation.linear.projection.units
    assert estimation.linear.robust is not None
    of_fixed = estimation.linear.robust.matrix
    tables = []
    for group in estimation.groups:
        order = sorting(group.keys)
        levels = spelt_keys(group.keys).gather(order)
        for label, row, scale in zip(
            group.coding.labels, group.coding.to_scaled, group.coding.scales, strict=True
        ):
            conditional = np.maximum(group.conditional @ row @ row, 0) * estimation.sigma**2
            sensitivities = row @ group.sensitivities
            whole = conditional + np.vecdot(sensitivities @ of_fixed, sensitivities)
            sizes = {
                "effect": group.effects @ row,
                "std_error": np.sqrt(whole),
                "conditional_sd": np.sqrt(conditional),
            }
            columns = {
                "group": group.coding.factoring.label,
                "level": levels,
                "term": label,
                "weight": group.weights[order],
            }
            tables.append(
                pl.DataFrame(
                    columns
                    | {name: units.response(own[order]) / scale for name, own in sizes.items()}
                )
            )
    return pl.concat(tables)


def _terms(estimation: MixedEstimation) -> list[tuple[GroupEffects, RandomTerm, slice]]:
    """As they were typed."""
    typed = estimation.linear.projection.design.random
    found = [
        (group, term, block)
        for group in estimation.groups
        for term, block in zip(group.coding.factoring.terms, group.coding.blocks, strict=True)
    ]
    return sorted(found, key=lambda own: typed.index(own[1]))
