"""Saved models: versioned JSON that holds cross-products and their solution, and no rows."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
import polars as pl

from esquadro.absorption.crossing import Crossing
from esquadro.absorption.dummies import Dummies
from esquadro.absorption.effects import Absorption
from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import Cell
from esquadro.formula.building import build_design
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Standard
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.selection import Tally
from esquadro.message import Message
from esquadro.moments.conversion import as_fast
from esquadro.moments.exact import ExactMoments
from esquadro.moments.fast import FastMoments, moved
from esquadro.moments.passes import exact_pass
from esquadro.output import atomic_write, reason_of
from esquadro.regression.estimate import Estimate
from esquadro.regression.evidence import Evidence
from esquadro.regression.fit import Fit
from esquadro.regression.inference import checked_level
from esquadro.regression.options import FitOptions
from esquadro.regression.sandwich import Covariance
from esquadro.regression.solution import Basis, Solution
from esquadro.regression.whiteners import Ar1, Given, Variance, Whitener
from esquadro.sources import ColumnType, Kind, Source

FORMAT = "esquadro-model"
VERSION = 1

Built = TypeVar("Built")


def write_model(path: Path, fit: Fit, shrinkage: dict[str, Any] | None = None) -> None:
    """`shrinkage` is what makes a biased estimate of the fit."""
    layout, moments, solution, tally, absorption = fit.estimate
    design = layout.design
    if isinstance(moments, FastMoments) and solution.method == "refined" and fit.source:
        moments = _read_exactly(moments, design, fit.source)
    model = {
        "format": FORMAT,
        "version": VERSION,
        "formula": design.formula,
        "options": fit.options.given(),
        "level": fit.level,
        "reading": list(fit.reading),
        "columns": [{"name": name, **type_._asdict()} for name, type_ in design.types.items()],
        "standards": [design.standards[call]._asdict() for call in design.standardisers],
        "terms": layout.labels,
        "tally": tally._asdict(),
        "moments": moments
        and {key: value for key, value in moments._asdict().items() if key != "cells"},
        "solution": {**solution._asdict(), "basis": solution.basis._asdict()},
        "cells": layout.cells,
        "absorption": absorption and _absorption_dict(absorption),
        "errors": fit.errors and fit.errors._asdict(),
        "whitener": fit.whitener and _whitener_dict(fit.whitener),
        "instrument_tests": [
            test.to_dict() | {"reason": test.reason} for test in fit.instrument_tests
        ],
        "shrinkage": shrinkage,
    }
    text = json.dumps(model, default=_plain, allow_nan=False)
    with atomic_write(path, fit.inputs) as stream:
        stream.write(text.encode() + b"\n")


def _read_exactly(fast: FastMoments, design: Design, source: Source) -> FastMoments | ExactMoments:
    """Such moments would lose digits in a merge. Rows that have changed cannot serve."""
    with suppress(EsquadroError):
        exact = exact_pass(design, source)[0]
        again = as_fast(exact, len(design.dense))
        if again.cells == fast.cells:
            gaps = np.abs(moved(again.products, again.shift - fast.shift) - fast.products)
            if (gaps <= 1e3 * np.sqrt(np.outer(fast.error, fast.error))).all():
                return exact
    return fast


def read_model(path: Path, build: Callable[[Fit, dict[str, Any] | None], Built]) -> Built:
    try:
        with path.open("rb") as stream:
            # A data file given by mistake may be huge.
            head = stream.read(1024)
            model = json.loads(head + stream.read() if b"{" in head[:16] else head)
        if model["format"] != FORMAT:
            raise ValueError(model["format"])
        if (version := model["version"]) == VERSION:
            return build(_fit(model), model["shrinkage"])
    except OSError as error:
        raise EsquadroError(
            'Cannot read "{path}": {reason}.', path=path, reason=reason_of(error)
        ) from error
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        pl.exceptions.PolarsError,
    ) as error:
        raise EsquadroError(
            '"{path}" is not a model saved by esquadro, or is damaged. Save the fit again.',
            path=path,
        ) from error
    raise EsquadroError(
        '"{path}" is in version {version} of the model format, and this esquadro reads version '
        "{known}. Upgrade esquadro.",
        path=path,
        version=version,
        known=VERSION,
    )


def _plain(value: Any) -> Any:
    """Big integers go as hexadecimal text, which no JSON reader will round."""
    if isinstance(value, Message):
        return value.stored()
    if isinstance(value, np.ndarray) and value.dtype == object:
        return [[hex(entry) for entry in row] for row in value.tolist()]
    return value.tolist()


def _whitener_dict(whitener: Whitener) -> dict[str, Any]:
    """A given covariance is as large as the data, and only the rows need it."""
    return {
        "name": whitener.name,
        **{key: own for key, own in vars(whitener).items() if key != "root"},
    }


def _fit(model: dict[str, Any]) -> Fit:
    options = FitOptions(**model["options"])
    _require(
        options.given() == model["options"]
        and all(isinstance(flag, bool) for flag in (options.ar1, options.fgls, options.gmm))
    )
    estimate = _estimate(model, options)
    rank, errors = estimate.size, None
    if saved := model["errors"]:
        matrix = _floats(saved["matrix"], rank, rank)
        errors = Covariance(str(saved["name"]), matrix, int(saved["df"]), _texts(saved["notes"]))
    tests = list(map(_evidence, model["instrument_tests"]))
    level, whitener = checked_level(model["level"]), _whitener(model["whitener"], rank)
    return Fit(
        estimate, level, _texts(model["reading"]), None, options, errors, whitener, None, tests
    )


def _texts(saved: list[Any]) -> list[Message]:
    return list(map(Message.restored, saved))


def _evidence(saved: dict[str, Any]) -> Evidence:
    statistic, p_value = (
        math.nan if saved[k] is None else float(saved[k]) for k in ("statistic", "p_value")
    )
    df, df_denominator = (
        None if saved[k] is None else int(saved[k]) for k in ("df", "df_denominator")
    )
    reason = Message.restored(saved["reason"]) if saved["reason"] else None
    test = Evidence(saved["test"], statistic, p_value, df, df_denominator, saved["term"], reason)
    _require(bool(test.title))
    return test


def _whitener(saved: dict[str, Any] | None, rank: int) -> Whitener | None:
    match saved and saved["name"]:
        case None:
            return None
        case Ar1.name if saved and abs(saved["rho"]) < 1:
            return Ar1(float(saved["rho"]))
        case Variance.name if saved:
            return Variance(_floats(saved["slopes"], rank), float(saved["constant"]))
        case Given.name if saved and (
            saved["variance"] is None or 0 < saved["variance"] < math.inf
        ):
            return Given(np.zeros((0, 0)), saved["variance"])
    raise ValueError(saved)


def _estimate(model: dict[str, Any], options: FitOptions) -> Estimate:
    design = _design(model, options)
    counts = model["tally"]
    gaps = {str(name): int(count) for name, count in counts["gaps"].items()}
    whole = {
        key: int(counts[key]) for key in ("read", "unchosen", "dropped", "weightless", "repeats")
    }
    _require(all(0 <= count < 1 << 80 for count in whole.values()))
    tally = Tally(**whole, gaps=gaps, log_weights=float(counts["log_weights"]))
    cells = [(int(part), tuple(map(str, levels))) for part, levels in model["cells"]]
    layout = lay_out(design, cells, tally.n)
    solution = _solution(model["solution"], len(layout.positions))
    _require(layout.labels == model["terms"] and tally.n >= max(sum(~solution.aliased), 1))
    moments = _moments(model["moments"], cells, design) if model["moments"] else None
    absorption = _absorption(model["absorption"], layout) if design.absorbed else None
    return Estimate(layout, moments, solution, tally, absorption)


def _absorption_dict(absorption: Absorption) -> dict[str, Any]:
    keys, meetings, weights, _ = absorption.dummies.crossing.compacted()
    return {
        "levels": [[column.to_list() for column in frame] for frame in keys],
        "meetings": meetings,
        "weights": weights,
        "high": absorption.high,
        "low": absorption.low,
    }


def _absorption(saved: dict[str, Any], layout: Layout) -> Absorption:
    keys = [
        pl.DataFrame({str(j): own for j, own in enumerate(columns)}) for columns in saved["levels"]
    ]
    _require([frame.width for frame in keys] == list(map(len, layout.design.absorbed)))
    _require(
        not any(
            column.null_count() or column.dtype.is_nested() for frame in keys for column in frame
        )
    )
    meetings = np.array(saved["meetings"], np.int64).reshape(len(keys), -1)
    crossing = Crossing(keys, meetings, _floats(saved["weights"], meetings.shape[1]))
    _require(meetings.min() >= 0 and bool((meetings.max(axis=1) + 1 == crossing.sizes).all()))
    dummies, width = Dummies(crossing), 1 + len(layout.design.dense) + len(layout.cells)
    _require(min(dummies.mass.min(), crossing.weights.min()) > 0)
    return Absorption(
        dummies, *(_floats(saved[key], dummies.size, width) for key in ("high", "low"))
    )


def _design(model: dict[str, Any], options: FitOptions) -> Design:
    types = {}
    for column in model["columns"]:
        _require(column["kind"] in get_args(Kind))
        levels = None if column["levels"] is None else tuple(column["levels"])
        labels = tuple((str(code), str(label)) for code, label in column["labels"] or ())
        first_year = int(column["first_year"]) if column.get("first_year") else None
        types[column["name"]] = ColumnType(column["kind"], levels, labels or None, first_year)
    design = build_design(model["formula"], options.roles(), list(types), types.__getitem__)
    learnt = (
        Standard(*(float(one[key]) for key in Standard._fields)) for one in model["standards"]
    )
    return replace(design, standards=dict(zip(design.standardisers, learnt, strict=True)))


def _moments(
    saved: dict[str, Any], cells: list[Cell], design: Design
) -> FastMoments | ExactMoments:
    size = 1 + len(design.dense) + len(cells)
    if "exponents" in saved:
        products = np.array(
            [[int(entry, 16) for entry in row] for row in saved["products"]], object
        )
        exponents = np.array(saved["exponents"], np.int64)
        return ExactMoments(cells, products.reshape(size, size), exponents.reshape(size))
    return FastMoments(
        cells,
        _floats(saved["products"], size, size),
        _floats(saved["shift"], size),
        _floats(saved["error"], size),
        None if saved["blur"] is None else _floats(saved["blur"], size),
    )


def _solution(saved: dict[str, Any], size: int) -> Solution:
    basis = saved["basis"]
    low = None if basis["low"] is None else _floats(basis["low"], size, size)
    solution = Solution(
        method=saved["method"],
        digits=int(saved["digits"]),
        exponents=np.array(saved["exponents"], np.int16).astype(np.int64).reshape(size),
        aliased=np.array(saved["aliased"], bool).reshape(size - 1),
        relations=_floats(saved["relations"], size, size),
        residual_norms=_floats(saved["residual_norms"], size),
        factor=_floats(saved["factor"], size, size),
        root_mass=float(saved["root_mass"]),
        basis=Basis(_floats(basis["shift"], size), _floats(basis["high"], size, size), low),
        means=_floats(saved["means"], size),
        spreads=_floats(saved["spreads"], size),
        has_constant=bool(saved["has_constant"]),
        model_norm=float(saved["model_norm"]),
        total_norm=float(saved["total_norm"]),
        perfect=bool(saved["perfect"]),
    )
    lengths = (solution.root_mass, solution.model_norm, solution.total_norm)
    _require(solution.root_mass > 0 and all(0 <= length < 1e160 for length in lengths))
    excused = np.append(solution.aliased, solution.perfect)
    _require(solution.method in ("fast", "refined", "exact"))
    _require(bool((excused | (solution.residual_norms > 0)).all()))
    return solution


def _floats(values: Any, *shape: int) -> Floats:
    array = np.array(values, np.float64).reshape(shape)
    _require(bool(np.isfinite(array).all()))
    return array


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("The parts of the model disagree.")
