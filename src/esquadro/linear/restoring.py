"""Saved models read back. Nothing in a file is trusted."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import replace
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
from esquadro.formula.inversion import inversion_of
from esquadro.formula.layout import Layout, lay_out
from esquadro.formula.random import has_random_terms
from esquadro.formula.selection import Tally
from esquadro.formula.splines import SPLINES, Knots
from esquadro.formula.syntax import Call, Chain, Constant, parse_formula, right_side
from esquadro.formula.timeline import Scale, TimeStep
from esquadro.formula.transforms import Learnt, Standard
from esquadro.inference.covariances import Covariance, Freedom
from esquadro.inference.distributions import checked_level
from esquadro.inference.estimated_variances import KenwardRoger, Satterthwaite
from esquadro.inference.evidence import Evidence
from esquadro.inference.leverages import Leverages
from esquadro.linear.estimation import Estimation
from esquadro.linear.estimators import ESTIMATOR_KEYWORDS, KENWARD_ROGER, Gls, estimator_of
from esquadro.linear.fit import Fit
from esquadro.linear.saving import FORMAT, VERSION
from esquadro.message import Message
from esquadro.models.request import Request, widest
from esquadro.models.support import Support
from esquadro.moments.exact import ExactMoments
from esquadro.moments.fast import FastMoments
from esquadro.rows.averages import worth_saving
from esquadro.rows.extent import Extent, ranged_keys
from esquadro.rows.whiteners import Ar1, Given, Variance, Whitener
from esquadro.solving.projection import Projection
from esquadro.solving.solution import Basis, Solution
from esquadro.sources import ColumnType, Kind

Built = TypeVar("Built")

_LARGEST_NORM = math.sqrt(sys.float_info.max)
_DAMAGE = (
    *(
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ),
    pl.exceptions.PolarsError,
)


def restored(text: str | bytes, label: object, build: Callable[[dict[str, Any]], Built]) -> Built:
    """`build` takes all that was saved. Errors name the `label`."""
    try:
        model = json.loads(text)
        _require(model["format"] == FORMAT)
        if (version := model["version"]) in range(1, VERSION + 1):
            return build(model)
    except _DAMAGE as error:
        raise EsquadroError(
            "{file} is not a model saved by esquadro, or is damaged. Save the fit again.",
            file=label,
        ) from error
    raise EsquadroError(
        "{file} is in version {version} of the model format, and this esquadro reads up to "
        "version {known}. Upgrade esquadro.",
        file=label,
        version=version,
        known=VERSION,
    )


def restored_fit(model: dict[str, Any]) -> Fit:
    request = saved_request(model)
    projection = _projection(model, request)
    size = projection.size
    robust = _covariance(model["errors"], size) if model["errors"] else None
    whitener = _whitener(model["whitener"], size)
    if isinstance(whitener, Given) and not projection.design.random:
        request = request._replace(estimator=Gls(None))
    tests = list(map(_evidence, model["instrument_tests"]))
    estimation = Estimation(projection, robust, whitener, instrument_tests=tests)
    fit = Fit(request, estimation, reading=saved_texts(model["reading"]))
    if extent := model.get("extent"):
        fit.extents.append(_extent(extent, projection.design))
    fit.kept.titles = {str(name): str(text) for name, text in model.get("titles", {}).items()}
    wanted = worth_saving(projection.design)
    for name, cells in model.get("averages", {}).items():
        _require(
            bool(cells) and all(len(cell) == len(wanted[name].part.factors) for cell, _ in cells)
        )
        fit.kept.averages[wanted[name]] = {
            tuple(map(str, cell)): float(mean) for cell, mean in cells
        }
    _require(projection.moments is not None or not fit.supports(Support.MERGING))
    return fit


def _covariance(saved: dict[str, Any], size: int) -> Covariance:
    unmeasured = saved.get("unmeasured")
    _require(abs(saved["df"]) < 1 << 63)
    return Covariance(
        name=str(saved["name"]),
        matrix=saved_floats(saved["matrix"], size, size),
        df=int(saved["df"]),
        notes=saved_texts(saved["notes"]),
        warnings=saved_texts(saved.get("warnings", [])),
        unmeasured=None if unmeasured is None else saved_floats(unmeasured, size, size),
        freedom=_freedom(saved, size),
    )


def _freedom(saved: dict[str, Any], size: int) -> Freedom | None:
    if spreads := saved.get("spreads"):
        rule = KenwardRoger if saved["name"] == KENWARD_ROGER else Satterthwaite
        return rule(
            saved_floats(saved["uncorrected"], size, size),
            saved_floats(spreads, len(spreads), size, size),
        )
    if matrices := saved.get("leverages"):
        width = len(matrices[0])
        _require(width >= size)
        return Leverages(saved_floats(matrices, len(matrices), width, width), size)
    return None


def _extent(saved: dict[str, Any], design: Design) -> Extent:
    size = len(ranged_keys(design))
    means = None
    if saved["residual_means"] is not None:
        inversion = inversion_of(design.response.nodes[0])
        assert inversion is not None and inversion.smearing is not None
        means = saved_floats(
            saved["residual_means"], len(inversion.smearing.of_residuals(np.ones(1)))
        )
    lows, highs = (saved_floats(saved[key], size) for key in ("lows", "highs"))
    return Extent(float(saved["leverage"]), lows, highs, means)


def saved_request(model: dict[str, Any]) -> Request:
    options = model["options"]
    formula = _unbracketed(model["formula"]) if model["version"] == 1 else model["formula"]
    chosen = {key: options[key] for key in ESTIMATOR_KEYWORDS if key in options}
    estimator = estimator_of(**chosen, is_mixed=has_random_terms(formula))
    settings = {key: value for key, value in options.items() if key not in ESTIMATOR_KEYWORDS}
    request = Request(formula, None, estimator, level=checked_level(model["level"]), **settings)
    _require(request.settings() | estimator.keywords() == options)
    return request


def _unbracketed(formula: str) -> str:
    """Version 1 took y ~ (x | g) to absorb g, and such a model holds just that fit."""
    match parse_formula(formula):
        case _, Chain(_, (("|", _),), text, is_bracketed=True):
            return f"{formula.removesuffix(right_side(formula))} {text}"
    return formula


def saved_texts(saved: list[Any]) -> list[Message]:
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
    _require(bool(test.title) and isinstance(test.term, str | None))
    _require(all(abs(own or 0) < 1 << 63 for own in (df, df_denominator)))
    return test


def _whitener(saved: dict[str, Any] | None, rank: int) -> Whitener | None:
    match saved and saved["name"]:
        case None:
            return None
        case "ar1" if saved and abs(saved["rho"]) < 1:
            return Ar1(float(saved["rho"]))
        case "fgls" if saved:
            return Variance(saved_floats(saved["slopes"], rank), float(saved["constant"]))
        case "gls" if saved and (saved["variance"] is None or 0 < saved["variance"] < math.inf):
            return Given(np.zeros((0, 0)), saved["variance"])
    raise ValueError(saved)


def restored_layout(model: dict[str, Any], request: Request) -> tuple[Layout, Tally]:
    design = _design(model, request)
    counts = model["tally"]
    gaps = {str(name): int(count) for name, count in counts["gaps"].items()}
    whole = {
        key: int(counts[key]) for key in ("read", "unchosen", "dropped", "weightless", "repeats")
    }
    _require(all(0 <= count < 1 << 80 for count in whole.values()))
    tally = Tally(**whole, gaps=gaps, log_weights=float(counts["log_weights"]))
    cells = [(int(part), tuple(map(str, levels))) for part, levels in model["cells"]]
    layout = lay_out(design, cells, tally.n)
    if layout.labels != model["terms"]:
        layout = lay_out(replace(design, obeys_references=False), cells, tally.n)
    _require(layout.labels == model["terms"] and tally.n >= 1)
    return layout, tally


def _projection(model: dict[str, Any], request: Request) -> Projection:
    layout, tally = restored_layout(model, request)
    design = layout.design
    cells = list(layout.cells)
    solution = _solution(model["solution"], len(layout.positions))
    _require(tally.n >= sum(~solution.aliased))
    moments = _moments(model["moments"], cells, design) if model["moments"] else None
    width = 1 + len(design.dense) + len(cells)
    absorption = (
        restored_absorption(model["absorption"], design, width) if design.absorbed else None
    )
    return Projection(layout, moments, solution, tally, absorption)


def restored_absorption(saved: dict[str, Any], design: Design, width: int) -> Absorption:
    pairs = zip(saved["levels"], design.absorbed, strict=True)
    keys = [saved_keys(columns, len(names)) for columns, names in pairs]
    meetings = np.array(saved["meetings"], np.int64).reshape(len(keys), -1)
    crossing = Crossing(keys, meetings, saved_floats(saved["weights"], meetings.shape[1]))
    _require(meetings.min() >= 0 and bool((meetings.max(axis=1) + 1 == crossing.sizes).all()))
    dummies = Dummies(crossing)
    _require(min(dummies.level_weights.min(), crossing.weights.min()) > 0)
    return Absorption(
        dummies, *(saved_floats(saved[key], dummies.size, width) for key in ("high", "low"))
    )


def _design(model: dict[str, Any], request: Request) -> Design:
    types = {}
    for column in model["columns"]:
        _require(column["kind"] in get_args(Kind))
        levels = None if column["levels"] is None else tuple(column["levels"])
        _require(all(isinstance(level, str) for level in levels or ()))
        labels = tuple((str(code), str(label)) for code, label in column["labels"] or ())
        first_year = int(column["first_year"]) if column.get("first_year") else None
        types[column["name"]] = ColumnType(
            kind=column["kind"],
            levels=levels,
            labels=labels or None,
            first_year=first_year,
            is_percent=bool(column.get("percent")),
            is_index=bool(column.get("index")),
            is_ordered=bool(column.get("ordered")),
            zone=str(column["zone"]) if column.get("zone") else None,
        )
    roles = request.roles()._replace(most_columns=widest(len(model["terms"]) + len(types)))
    if time_step := model.get("time_step"):
        _require(time_step["scale"] in get_args(Scale) and 0 < time_step["step"] < math.inf)
        roles = roles._replace(time_step=TimeStep(time_step["scale"], float(time_step["step"])))
    design = build_design(request.formula, roles, list(types), types.__getitem__)
    pairs = zip(design.learners, model["standards"], strict=True)
    return replace(design, learnt={call: _learnt(call, saved) for call, saved in pairs})


def _learnt(call: Call, saved: dict[str, Any]) -> Learnt:
    if call.function not in SPLINES:
        return Standard(float(saved["mean"]), float(saved["mean_low"]), float(saved["deviation"]))
    df = call.arguments[1]
    assert isinstance(df, Constant)
    places = saved_floats(saved["knots"], len(SPLINES[call.function].probabilities(int(df.value))))
    _require(bool((np.diff(places) > 0).all()))
    return Knots(tuple(places.tolist()))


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
        saved_floats(saved["products"], size, size),
        saved_floats(saved["shift"], size),
        saved_floats(saved["error"], size),
        None if saved["blur"] is None else saved_floats(saved["blur"], size),
    )


def _solution(saved: dict[str, Any], size: int) -> Solution:
    _require(all(isinstance(flag, bool) for flag in saved["aliased"]))
    basis = saved["basis"]
    low = None if basis["low"] is None else saved_floats(basis["low"], size, size)
    solution = Solution(
        method=saved["method"],
        digits=int(saved["digits"]),
        exponents=np.array(saved["exponents"], np.int16).astype(np.int64).reshape(size),
        aliased=np.array(saved["aliased"], bool).reshape(size - 1),
        relations=saved_floats(saved["relations"], size, size),
        residual_norms=saved_floats(saved["residual_norms"], size),
        factor=saved_floats(saved["factor"], size, size),
        ones_norm=float(saved["root_mass"]),
        basis=Basis(
            saved_floats(basis["shift"], size), saved_floats(basis["high"], size, size), low
        ),
        means=saved_floats(saved["means"], size),
        centred_norms=saved_floats(saved["spreads"], size),
        has_constant=bool(saved["has_constant"]),
        model_norm=float(saved["model_norm"]),
        total_norm=float(saved["total_norm"]),
        is_perfect=bool(saved["perfect"]),
    )
    lengths = (solution.ones_norm, solution.model_norm, solution.total_norm)
    _require(solution.ones_norm > 0 and all(0 <= length < 1e160 for length in lengths))
    norms = (solution.factor, solution.residual_norms, solution.centred_norms)
    _require(all(np.abs(own).max() <= _LARGEST_NORM for own in norms))
    # What is aliased has no direction in the basis, and nothing is explained by it.
    _require(not solution.factor[:-1][solution.aliased].any())
    excused = np.append(solution.aliased, solution.is_perfect)
    _require(solution.method in ("fast", "refined", "exact"))
    _require(bool((excused | (solution.residual_norms > 0)).all()))
    return solution


def saved_keys(columns: list[list[Any]], width: int) -> pl.DataFrame:
    """The levels of a factor of so many columns."""
    keys = pl.DataFrame({str(j): own for j, own in enumerate(columns)})
    _require(keys.width == width)
    _require(not any(column.null_count() or column.dtype.is_nested() for column in keys))
    _require(pl.Object not in keys.dtypes)
    return keys


def saved_floats(values: Any, *shape: int) -> Floats:
    array = np.array(values, np.float64).reshape(shape)
    _require(bool(np.isfinite(array).all()))
    return array


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("The parts of the model disagree.")
