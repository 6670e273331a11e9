"""A linear model: RESET, lack of fit where rows repeat, and the Box-Cox profile."""

import math

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import (
    Finding,
    Setting,
    beyond_chance,
    not_applicable,
    share_text,
    verdict_of,
)
from esquadro.diagnostics.boxcox import BoxCox
from esquadro.formula.syntax import Name, spell_name
from esquadro.inference.evidence import Evidence, added_terms_test
from esquadro.message import Message
from esquadro.models.remedy import Advice, refit
from esquadro.rows.chunks import Chunk
from esquadro.rows.keyed import sums_by_columns
from esquadro.rows.plans import Found, Plan, Summary, settled

_NOTICEABLE_SHARE = 0.02
_MOST_SQUARED = 50


def plan(setting: Setting, box_cox: Plan[BoxCox | Message]) -> Plan[Finding]:
    if not setting.takes_more_columns:
        reason = Message("It is for ordinary or weighted least squares; check that fit.")
        return not_applicable(reason, "reset", "lack_of_fit")

    def powers(chunk: Chunk) -> Floats:
        fitted = setting.fitted(chunk)
        square = chunk.scaled(fitted * fitted)
        return np.array([square, square * fitted])

    names = _numeric_terms(setting)
    reset = setting.added_test("reset", powers)
    lack_of_fit = _lack_of_fit(setting)
    squares = _squares(setting, names) if names else None

    def conclude(found: Found) -> Finding:
        tests = [found[reset], found[lack_of_fit]]
        share = max(filter(math.isfinite, map(beyond_chance, tests)), default=math.nan)
        verdict = verdict_of(tests, share > _NOTICEABLE_SHARE)
        power = found[box_cox]
        text = "Curvature accounts for {share:.2g}% of the residual variation, beyond chance."
        said = share_text(Message(text), share)
        remedies: list[Advice] = []
        if verdict == "matters":
            bias = "The estimates then describe an average slope, and predictions are biased."
            said.append(Message(bias))
            remedies += _squaring(setting, names, found[squares]) if squares else []
            remedies += [] if isinstance(power, Message) else power.remedies(setting)
            if not remedies:
                remedies = [
                    Advice(Message("Add powers or interactions; {option.plot} shows where."))
                ]
        said.append(power if isinstance(power, Message) else power.said())
        sizes = {"share_of_rss": share, "box_cox": None if isinstance(power, Message) else power}
        return Finding(verdict, said, tests, sizes, remedies)

    return Plan([reset, lack_of_fit, squares, box_cox], conclude)


def _numeric_terms(setting: Setting) -> dict[str, int]:
    """The model's plain numeric columns, with their places in it."""
    layout = setting.fit.layout
    plain = (
        (node.name, layout.places[j])
        for j, node in enumerate(layout.design.dense[:-1], start=1)
        if isinstance(node, Name) and node.name in layout.design.types
    )
    names = {name: j for name, j in plain if not setting.fit.projection.aliased[j]}
    return names if len(names) <= _MOST_SQUARED and not layout.design.absorbed else {}


def _squares(setting: Setting, names: dict[str, int]) -> Summary:
    """For each column's square: its products with the basis and the residual, and with itself."""
    projection = setting.fit.projection
    columns = projection.coordinates_but_constant()[:, list(names.values())]
    if (ones := projection.constant()) is not None:
        columns = columns - np.outer(ones, ones @ columns / (ones @ ones))
    lengths = np.maximum(np.linalg.norm(columns, axis=0), 1e-150)
    columns = (columns / lengths).T * projection.ones_norm

    def of_chunk(chunk: Chunk) -> Floats:
        squares = chunk.scaled(np.square(columns @ chunk.plain[:-1]))
        counted = chunk.counted(squares)
        return np.vstack([chunk.white @ counted.T, np.vecdot(counted, squares)])

    return Summary(of_chunk)


def _squaring(setting: Setting, names: dict[str, int], sums: Floats) -> list[Advice]:
    """The one square that would help the most, if any would."""
    with_basis, (with_residual, squares) = np.split(sums, [-2])
    new = squares - np.square(with_basis).sum(axis=0)
    gains = np.square(with_residual / setting.sigma) / np.where(new > 1e-10 * squares, new, np.inf)
    if gains.max() < max(4.0, _NOTICEABLE_SHARE / 2 * setting.fit.df_residual):
        return []
    name = spell_name(list(names)[int(gains.argmax())])
    remedy = refit(setting.fit.request, formula=setting.fit.design.amended(f"+ I({name}^2)"))
    return [Advice(Message("Of the squares, this one would help the most:"), remedy)]


def _lack_of_fit(setting: Setting) -> Plan[Evidence]:
    fit = setting.fit
    keys = fit.design.predictor_keys

    def untested(reason: Message) -> Evidence:
        return Evidence("lack_of_fit", reason=reason)

    if not keys:
        return settled(untested(Message("The model has no predictor that varies.")))

    def weighted(chunk: Chunk) -> Floats:
        """w and w·e, to be summed within each distinct row of predictors."""
        scale = np.ones(len(chunk.residual)) if chunk.scale is None else chunk.scale
        return np.array([scale, setting.standard(chunk)]) * chunk.counted(scale)

    def conclude(found: Found) -> Evidence:
        if (cells := found[sums]) is None:
            text = "It gives up past {most:,} distinct rows of predictors."
            return untested(Message(text, most=limits.DISTINCT_ROWS))
        if cells.keys.height == setting.n:
            return untested(Message("No row of predictors repeats."))
        weights, residuals = cells.sums.T
        between = math.fsum((residuals**2 / weights).tolist())
        if between > (1 - 1e-10) * fit.df_residual:
            return untested(Message("The rows that repeat do not differ at all."))
        df = cells.keys.height - fit.rank
        return added_terms_test("lack_of_fit", between, fit.df_residual, df, fit.df_residual)

    sums = sums_by_columns(weighted, keys, most=limits.DISTINCT_ROWS)
    return Plan([sums], conclude)
