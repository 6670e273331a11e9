"""A linear model: RESET, lack of fit where rows repeat, and the Box-Cox profile."""

import math
from typing import Any

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.diagnostics import boxcox
from esquadro.diagnostics.auxiliary import (
    Finding,
    Setting,
    beyond_chance,
    not_applicable,
    verdict_of,
)
from esquadro.document import Command
from esquadro.formula.evaluate import Rows
from esquadro.formula.syntax import Name, spell_name
from esquadro.message import Message
from esquadro.moments.keys import key_column
from esquadro.regression.evidence import Evidence, added_terms_test
from esquadro.regression.observations import Chunk, Plan, Summary
from esquadro.regression.remedy import rerun

_NOTICEABLE_SHARE = 0.02
_MOST_SQUARED = 50


def plan(setting: Setting) -> Plan[Finding]:
    fit = setting.fit
    if fit.options.endog or fit.is_serial:
        reason = Message("It is for ordinary or weighted least squares; check that fit.")
        return not_applicable(reason, "reset", "lack_of_fit")

    def powers(chunk: Chunk) -> Floats:
        fitted = setting.fitted(chunk)
        square = chunk.scaled(fitted * fitted)
        return np.array([square, square * fitted])

    names = _numeric_terms(setting)
    summaries = {**setting.added("reset", powers), "cells": _cells(setting)}
    summaries |= {"squares": _squares(setting, names)} if names else {}
    if not (obstacle := boxcox.obstacle(setting)):
        summaries |= boxcox.summaries(setting)

    def conclude(found: dict[str, Any]) -> Finding:
        tests = [
            setting.added_test("reset", found)[0],
            _lack_of_fit(setting, found["cells"]),
        ]
        share = max(filter(math.isfinite, map(beyond_chance, tests)), default=math.nan)
        verdict = verdict_of(tests, share > _NOTICEABLE_SHARE)
        power = obstacle or boxcox.profile(setting, found)
        text = "Curvature accounts for {share:.2g}% of the residual variation, beyond chance."
        said = [Message(text, share=round(100 * share, 3))] * math.isfinite(share)
        said.append(power if isinstance(power, Message) else power.said())
        remedies: list[tuple[Message, Command | None]] = []
        if verdict == "matters":
            said.insert(
                1,
                Message(
                    "The estimates then describe an average slope, and predictions are biased."
                ),
            )
            remedies += _squaring(setting, names, found["squares"]) if names else []
            remedies += [] if isinstance(power, Message) else power.remedies(setting)
            remedies = remedies or [
                (Message("Add powers or interactions; --plot shows where."), None)
            ]
        sizes = {"share_of_rss": share, "box_cox": None if isinstance(power, Message) else power}
        return Finding(verdict, said, tests, sizes, remedies)

    return Plan(summaries, conclude)


def _numeric_terms(setting: Setting) -> dict[str, int]:
    """The model's plain numeric columns, with their places in it."""
    layout = setting.fit.estimate.layout
    plain = (
        (node.name, layout.places[j])
        for j, node in enumerate(layout.design.dense[:-1], start=1)
        if isinstance(node, Name) and node.name in layout.design.types
    )
    names = {name: j for name, j in plain if not setting.fit.estimate.solution.aliased[j]}
    return names if len(names) <= _MOST_SQUARED and not layout.design.absorbed else {}


def _squares(setting: Setting, names: dict[str, int]) -> Summary:
    """For each column's square: its products with the basis and the residual, and with itself."""
    estimate = setting.fit.estimate
    columns, ones = estimate.solution.factor[:-1][~estimate.solution.aliased], estimate.constant()
    columns = columns[:, list(names.values())]
    if ones is not None:
        columns = columns - np.outer(ones, ones @ columns / (ones @ ones))
    columns = (
        columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-150)
    ).T * estimate.solution.root_mass

    def of_chunk(chunk: Chunk) -> Floats:
        squares = chunk.scaled(np.square(columns @ chunk.plain[:-1]))
        counted = chunk.counted(squares)
        return np.vstack([chunk.white @ counted.T, np.vecdot(counted, squares)])

    return Summary(of_chunk)


def _squaring(
    setting: Setting, names: dict[str, int], sums: Floats
) -> list[tuple[Message, Command | None]]:
    """The one square that would help the most, if any would."""
    new = sums[-1] - np.square(sums[:-2]).sum(axis=0)
    gains = np.square(sums[-2] / setting.sigma) / np.where(new > 1e-10 * sums[-1], new, np.inf)
    if gains.max() < max(4.0, _NOTICEABLE_SHARE / 2 * setting.fit.df_residual):
        return []
    name = spell_name(list(names)[int(gains.argmax())])
    command = rerun(setting.fit, formula=f"{setting.fit.formula} + I({name}^2)")
    return [(Message("Of the squares, this one would help the most:"), command)]


def _cells(setting: Setting) -> Summary:
    """Σw and Σwe within each distinct row of predictors; None once there are too many."""
    keys = {
        f"key{j}": key for j, key in enumerate(setting.fit.estimate.layout.design.predictor_keys)
    }
    given_up = not keys

    def summed(frame: pl.DataFrame) -> pl.DataFrame | None:
        nonlocal given_up
        sums = frame.group_by(list(keys)).sum()
        given_up |= sums.height > limits.DISTINCT_ROWS
        return None if given_up else sums

    def of_chunk(chunk: Chunk) -> Floats:
        scale = np.ones(len(chunk.residual)) if chunk.scale is None else chunk.scale
        return np.array([scale, setting.standard(chunk)]) * chunk.counted(scale)

    def of_batch(rows: Rows, parts: list[Floats]) -> pl.DataFrame | None:
        if given_up:
            return None
        sums = [pl.Series(n, v) for n, v in zip(("mass", "sum"), np.hstack(parts), strict=True)]
        return summed(
            pl.DataFrame([*(key_column(rows, k).alias(n) for n, k in keys.items()), *sums])
        )

    def merge(one: pl.DataFrame | None, other: pl.DataFrame | None) -> pl.DataFrame | None:
        if one is None or other is None:
            return None
        return summed(pl.concat([one, other], how="vertical_relaxed"))

    return Summary(of_chunk, merge, of_batch)


def _lack_of_fit(setting: Setting, cells: pl.DataFrame | None) -> Evidence:
    fit = setting.fit
    if not fit.estimate.layout.design.predictor_keys:
        return Evidence("lack_of_fit", reason=Message("The model has no predictor that varies."))
    if cells is None:
        text = "It gives up past {most:,} distinct rows of predictors."
        return Evidence("lack_of_fit", reason=Message(text, most=limits.DISTINCT_ROWS))
    if cells.height == setting.n:
        return Evidence("lack_of_fit", reason=Message("No row of predictors repeats."))
    between = math.fsum((cells["sum"] ** 2 / cells["mass"]).to_list())
    if between > (1 - 1e-10) * fit.df_residual:
        return Evidence("lack_of_fit", reason=Message("The rows that repeat do not differ at all."))
    return added_terms_test(
        "lack_of_fit", between, fit.df_residual, cells.height - fit.rank, fit.df_residual
    )
