"""The saved-model format: versioned JSON that holds cross-products and their solution, and no rows.

Every key is written out here, so that no renaming elsewhere can change it.
"""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from esquadro.errors import EsquadroError
from esquadro.formula.layout import Layout
from esquadro.formula.selection import Tally
from esquadro.formula.splines import Knots
from esquadro.formula.transforms import Learnt
from esquadro.inference.covariances import Covariance, Freedom
from esquadro.inference.estimated_variances import Satterthwaite
from esquadro.inference.leverages import Leverages
from esquadro.linear.figures import LinearModel
from esquadro.message import Message
from esquadro.models.request import Request
from esquadro.moments.exact import ExactMoments
from esquadro.moments.fast import FastMoments
from esquadro.rows.averages import Averages, evident, worth_saving
from esquadro.rows.extent import Extent
from esquadro.rows.whiteners import Ar1, Variance, Whitener
from esquadro.solving.merging import ready_to_merge
from esquadro.solving.solution import Solution
from esquadro.sources import ColumnType

if TYPE_CHECKING:
    from esquadro.absorption.effects import Absorption

FORMAT = "esquadro-model"
VERSION = 2
"""The latest. A model that version 1 holds whole is written as that, which more releases read."""


def model_text(fit: LinearModel, **more: Any) -> str:
    """`more` keys make another kind of model of the fit."""
    projection = ready_to_merge(fit.projection, fit.source) if fit.source else fit.projection
    whitener = fit.estimation.whitener
    model = {
        **saved_design(fit.request, projection.layout, projection.tally, fit.reading, fit.titles),
        "version": VERSION if _needs_latest(fit) else 1,
        "moments": projection.moments and _moments(projection.moments),
        "solution": _solution(projection.solution),
        "absorption": projection.absorption and saved_absorption(projection.absorption),
        "errors": fit.robust and _covariance(fit.robust),
        "whitener": whitener and _whitener(whitener),
        "instrument_tests": [
            test.to_dict() | {"reason": test.reason} for test in fit.instrument_tests
        ],
        "extent": (extent := fit.extent()) and _extent(extent),
        "averages": _averages(fit),
        "shrinkage": None,
        **more,
    }
    return as_text(model)


def saved_design(
    request: Request,
    layout: Layout,
    tally: Tally,
    reading: Sequence[Message],
    titles: Mapping[str, str],
) -> dict[str, Any]:
    """The keys that a model of any kind has."""
    design = layout.design
    time_step = design.timing.time_step if design.timing and design.has_lags else None
    return {
        "format": FORMAT,
        "version": VERSION,
        "formula": design.formula,
        "options": request.settings() | request.estimator.keywords(),
        "level": request.level,
        "reading": list(reading),
        "columns": [_column(name, own) for name, own in design.types.items()],
        "titles": dict(titles),
        "standards": [_learnt(design.learnt[call]) for call in design.learners],
        "time_step": time_step and {"scale": time_step.scale, "step": time_step.step},
        "terms": layout.labels,
        "cells": layout.cells,
        "tally": _tally(tally),
    }


def as_text(model: Mapping[str, Any]) -> str:
    return json.dumps(model, default=_plain, allow_nan=False)


def _needs_latest(fit: LinearModel) -> bool:
    has_unmeasured = fit.robust is not None and fit.robust.unmeasured is not None
    has_new_errors = has_unmeasured or fit.request.covariance_kind.name in ("cr2", "cr3")
    has_splines = any(isinstance(one, Knots) for one in fit.design.learnt.values())
    design = fit.design
    return has_new_errors or has_splines or design.has_lags or bool(design.panel or design.random)


def _plain(value: Any) -> Any:
    """Big integers go as hexadecimal text, which no JSON reader will round."""
    if isinstance(value, Message):
        return value.stored()
    if isinstance(value, np.ndarray) and value.dtype == object:
        return [[hex(entry) for entry in row] for row in value.tolist()]
    return value.tolist()


def _column(name: str, own: ColumnType) -> dict[str, Any]:
    optional = {
        "first_year": own.first_year,
        "percent": own.is_percent,
        "index": own.is_index,
        "ordered": own.is_ordered,
        "zone": own.zone,
    }
    given = {key: value for key, value in optional.items() if value}
    return {"name": name, "kind": own.kind, "levels": own.levels, "labels": own.labels, **given}


def _learnt(learnt: Learnt) -> dict[str, Any]:
    if isinstance(learnt, Knots):
        return {"knots": learnt.places}
    return {"mean": learnt.mean, "mean_low": learnt.mean_low, "deviation": learnt.deviation}


def _extent(extent: Extent) -> dict[str, Any]:
    return {
        "leverage": extent.leverage,
        "lows": extent.lows,
        "highs": extent.highs,
        "residual_means": extent.residual_means,
    }


def _averages(fit: LinearModel) -> dict[str, list[Any]]:
    """Those that the moments do not hold, each as its cells with their means."""
    held = evident(fit.projection, bool(fit.estimation.whitener))
    wanted = {name: one for name, one in worth_saving(fit.design).items() if one not in held}
    known: Averages = {}
    with suppress(EsquadroError):  # The rows may be gone.
        known = fit.averages(list(dict.fromkeys(wanted.values())))
    found = {name: known[one] for name, one in wanted.items() if one in known}
    return {name: [*own.items()] for name, own in found.items() if math.isfinite(sum(own.values()))}


def _tally(tally: Tally) -> dict[str, Any]:
    return {
        "read": tally.read,
        "unchosen": tally.unchosen,
        "dropped": tally.dropped,
        "gaps": tally.gaps,
        "weightless": tally.weightless,
        "repeats": tally.repeats,
        "log_weights": tally.log_weights,
    }


def _moments(moments: FastMoments | ExactMoments) -> dict[str, Any]:
    if isinstance(moments, ExactMoments):
        return {"products": moments.products, "exponents": moments.exponents}
    return {
        "products": moments.products,
        "shift": moments.shift,
        "error": moments.error,
        "blur": moments.input_error,
    }


def _solution(solution: Solution) -> dict[str, Any]:
    basis = solution.basis
    return {
        "method": solution.method,
        "digits": solution.digits,
        "exponents": solution.exponents,
        "aliased": solution.aliased,
        "relations": solution.relations,
        "residual_norms": solution.residual_norms,
        "factor": solution.factor,
        "basis": {"shift": basis.shift, "high": basis.high, "low": basis.low},
        "root_mass": solution.ones_norm,
        "means": solution.means,
        "spreads": solution.centred_norms,
        "has_constant": solution.has_constant,
        "model_norm": solution.model_norm,
        "total_norm": solution.total_norm,
        "perfect": solution.is_perfect,
    }


def saved_absorption(absorption: "Absorption") -> dict[str, Any]:
    crossing = absorption.dummies.crossing.compacted()
    return {
        "levels": [[column.to_list() for column in frame] for frame in crossing.keys],
        "meetings": crossing.meetings,
        "weights": crossing.weights,
        "high": absorption.high,
        "low": absorption.low,
    }


def _covariance(robust: Covariance) -> dict[str, Any]:
    return {
        "name": robust.name,
        "matrix": robust.matrix,
        "df": robust.df,
        "notes": robust.notes,
        "warnings": robust.warnings,
        "unmeasured": robust.unmeasured,
        **_freedom(robust.freedom),
    }


def _freedom(freedom: Freedom | None) -> dict[str, Any]:
    if isinstance(freedom, Satterthwaite):
        return {"uncorrected": freedom.matrix, "spreads": freedom.spreads}
    return {"leverages": freedom.matrices} if isinstance(freedom, Leverages) else {}


def _whitener(whitener: Whitener) -> dict[str, Any]:
    if isinstance(whitener, Ar1):
        return {"name": "ar1", "rho": whitener.rho}
    if isinstance(whitener, Variance):
        return {"name": "fgls", "slopes": whitener.slopes, "constant": whitener.constant}
    # The covariance itself is as large as the data, and only the rows need it.
    return {"name": "gls", "variance": whitener.variance}
