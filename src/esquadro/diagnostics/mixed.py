"""The assumptions of a mixed model that its residuals and predicted effects can show."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import add, itemgetter
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.clouds import one_by_one
from esquadro.diagnostics.findings import DOUBT, Finding, verdict_of, with_any_doubt
from esquadro.diagnostics.repairs.tails import shapiro_wilk
from esquadro.diagnostics.residual_charts import (
    order_chart,
    quantile_chart,
    residual_chart,
    scale_chart,
)
from esquadro.diagnostics.residuals import standardised
from esquadro.diagnostics.result import ASSUMPTIONS, Check
from esquadro.diagnostics.sample import MOST_SAMPLED, picks
from esquadro.diagnostics.variance import koenker_test
from esquadro.document.charts import Chart
from esquadro.errors import EsquadroError
from esquadro.formula.design import INTERCEPT
from esquadro.formula.syntax import Constant, Name, Power, right_side, spell_name
from esquadro.inference.evidence import Evidence
from esquadro.linear.notices import notices_of_terms
from esquadro.message import Message, listed
from esquadro.models.remedy import Advice, Notice, refit
from esquadro.multilevel.api import fit_mixed
from esquadro.multilevel.describe import random_warnings
from esquadro.multilevel.result import Mixed
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Plan, Summary

_FEWEST_LEVELS = 8
_MOST_SQUARES = 30
_BAND_ROWS = 50
_MOST_BANDS = 8
_NOTICEABLE_RATIO = 1.5
_UNTESTED = {
    "uncorrelated": Message(
        "The model allows for the correlation that its random terms describe. Any other, such as "
        "that between neighbouring times or plots, was not tested."
    ),
    "constant_parameters": Message("It is not tested in a mixed model."),
    "zero_mean": Message("It is not tested in a mixed model."),
    "exogenous": Message(
        "The groups' effects are taken to be unrelated to the terms, which was not tested. To see "
        'whether it matters, compare with the fit that absorbs the groups after "|".'
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class MixedCheck(Check):
    pictures: Mapping[str, Chart] = field(default_factory=dict)

    _PLUMBING = (*Check._PLUMBING, "pictures")

    def charts(self) -> list[Chart]:
        return list(self.pictures.values())

    def notes(self) -> list[Message]:
        text = (
            "The residuals were tested and drawn on about {rows:,} rows, spread through the data."
        )
        return [Message(text, rows=MOST_SAMPLED)] if self.fit.n > MOST_SAMPLED else super().notes()


class _Conditional(NamedTuple):
    """Of the sampled rows."""

    numbers: Floats
    fitted: Floats
    """With the predicted effects, in the user's units."""
    fixed: Floats
    """The same without them."""
    standard: Floats
    """The residuals, each over about its own standard deviation."""


def check_mixed(model: Mixed) -> MixedCheck:
    rows, least = _conditional(model)
    findings = {
        "linear": _linearity(model),
        "constant_variance": _variance(model, rows, is_positive=least > 0),
        "normal": _normality(model, rows),
        **{key: Finding("untested", [text]) for key, text in _UNTESTED.items()},
    }
    is_uneven = findings["constant_variance"].verdict == findings["normal"].verdict == "matters"
    if is_uneven and _normality(model, _evened(rows)).verdict != "matters":
        text = "They are near enough to normal once their unequal variances are allowed for."
        findings["normal"] = Finding(
            "follows", [Message(text)], findings["normal"].tests, follows_from="constant_variance"
        )
    findings = {key: with_any_doubt(findings[key]) for key in ASSUMPTIONS}
    causes = [key for key, finding in findings.items() if finding.verdict == "matters"]
    notices = [
        *notices_of_terms(model.linear),
        *(Notice("random_effects", Advice(text)) for text in random_warnings(model)),
    ]
    return MixedCheck(model.linear, findings, None, causes, notices, _pictures(model, rows))


def _conditional(model: Mixed) -> tuple[_Conditional, float]:
    """With the least response of all the rows."""
    observations = model.linear.observations()
    projection = model.linear.projection
    assert model.problem is not None
    groups = model.estimation.groups
    # A row pulls its own groups' effects toward itself, and so its residual toward 0.
    pulls = [
        one.covariance
        @ np.linalg.inv(np.eye(len(one.covariance)) + grouping.grams @ one.covariance)
        for one, grouping in zip(groups, model.problem.products.groupings, strict=True)
    ]

    def of_chunk(chunk: Chunk) -> list[Floats]:
        if of_chunk not in chunk.of_batch:
            chunk.of_batch[of_chunk] = [one.part_of(chunk.rows, are_named=True) for one in groups]
        parts = [one.cut(chunk.part) for one in chunk.of_batch[of_chunk]]
        random = sum(part.values() for part in parts)
        kept = np.ones(len(chunk.residual))
        for part, pull in zip(parts, pulls, strict=True):
            own = np.einsum("ia,iab,ib->i", part.columns, pull[part.places], part.columns)
            kept *= np.maximum(1 - chunk.scaled(chunk.scaled(own)), 1e-12)
        fixed = observations.in_user_units(chunk)["fitted"]
        standard = chunk.scaled(chunk.plain[-1] - random) / np.sqrt(kept)
        picked, _ = picks(chunk, projection.tally)
        return [
            np.array([chunk.numbers(), fixed + projection.units.response(random), fixed, standard])[
                :, picked
            ]
        ]

    sampled = Summary(of_chunk, add)
    least = Summary(lambda chunk: observations.in_user_units(chunk)["observed"].min(), min)
    parts, lowest = observations.carry_out(Plan([sampled, least], itemgetter(sampled, least)))
    rows = _Conditional(*np.hstack(parts))
    return rows._replace(standard=rows.standard / np.sqrt(np.square(rows.standard).mean())), lowest


def _linearity(model: Mixed) -> Finding:
    """Each square is tested against its own error, which takes another fit."""
    design = model.design
    plain = (
        node for node in design.dense[:-1] if isinstance(node, Name) and node.name in design.types
    )
    names = [
        spell_name(node.name) for node in plain if Power(node, Constant(2.0)) not in design.dense
    ]
    squares = [f"I({name}^2)" for name in names[:_MOST_SQUARES]]
    tests = []
    with suppress(EsquadroError):
        request = model.request._replace(
            formula=design.amended(" ".join(f"+ {one}" for one in squares))
        )
        if squares:
            wider = fit_mixed(request, model.rows())
            found = zip(names, wider.coefficients[-len(squares) :].to_dicts(), strict=False)
            tests = [
                Evidence("square", row["t"] ** 2, row["p_value"], 1, row["df"], name)
                for name, row in found
                if row["t"]
            ]
    if not tests:
        return Finding("untested", [Message("No plain numeric term could take a square.")])
    best = min(tests, key=lambda test: test.p_value).best_of(len(tests))
    verdict = verdict_of([best], is_large=best.statistic > 0.02 * (best.df_denominator or 0))
    remedy = refit(model.request, formula=design.amended(f"+ I({best.term}^2)"))
    remedies = (
        [Advice(Message("Add the power that helps the most:"), remedy)]
        if verdict == "matters"
        else []
    )
    return Finding(verdict, [Message("Only squares were tried.")], [best], remedies=remedies)


def _variance(model: Mixed, rows: _Conditional, is_positive: bool) -> Finding:
    """Against the fixed part: a row's own error is in its predicted effects."""
    fixed = standardised(rows.fixed)
    columns = np.array([np.ones(len(fixed)), fixed, fixed**2, np.square(rows.standard)])
    test = koenker_test("breusch_pagan", columns @ columns.T, len(fixed))
    count = min(max(len(fixed) // _BAND_ROWS, 3), _MOST_BANDS)
    bands = np.array_split(columns[-1, np.argsort(fixed, kind="stable")], count)
    deviations = np.sqrt([band.mean() for band in bands])
    ratio = deviations.max() / max(deviations.min(), 1e-12)
    verdict = verdict_of([test], ratio > _NOTICEABLE_RATIO)
    if verdict == "untested":
        return Finding(verdict, tests=[test])
    text = (
        "Among {count} bands of the fitted values, the residuals' size differs {ratio:.2f} times."
    )
    finding = Finding(verdict, [Message(text, count=count, ratio=ratio)], [test])
    if verdict != "matters":
        return finding
    advice = Advice(
        Message("No refit here mends this, unless you know the variances: see {option.weights}.")
    )
    if is_positive and deviations.argmax() >= count / 2 and isinstance(model.design.target, Name):
        formula = (
            f"log({model.design.spelt((model.design.response,))}) ~{right_side(model.formula)}"
        )
        advice = Advice(Message("Transform the response:"), refit(model.request, formula=formula))
    return finding._replace(remedies=[advice])


def _evened(rows: _Conditional) -> _Conditional:
    """Each residual over a size that is a smooth curve in the fixed part."""
    fixed = standardised(rows.fixed)
    columns = np.column_stack([np.ones(len(fixed)), fixed, fixed**2])
    curve = columns @ np.linalg.lstsq(columns, np.log(np.abs(rows.standard) + 0.01))[0]
    return rows._replace(standard=rows.standard / np.exp(curve))


def _normality(model: Mixed, rows: _Conditional) -> Finding:
    tests = [shapiro_wilk(rows.standard)]
    is_large = _is_far_from_normal(rows.standard, tests[0])
    far = []
    for name, values in _standard_effects(model).items():
        tests.append(shapiro_wilk(values)._replace(term=name))
        far += [name] if _is_far_from_normal(values, tests[-1]) else []
    verdict = verdict_of(tests, is_large or bool(far))
    text = "It was tested on the residuals, and on the predicted effects of {least} groups or more."
    advice = Advice(
        Message(
            "No refit here mends this. The tests of the fixed terms withstand much of it; "
            "intervals of variances and of predictions do not. Look for a wild row or group in the "
            "pictures of the residuals."
        )
    )
    said = [Message(text, least=_FEWEST_LEVELS)]
    if far and verdict == "matters":
        text = "The effects of {names} are far from normal."
        said.insert(0, Message(text, names=listed(far)))
    return Finding(
        verdict,
        said,
        tests,
        remedies=[advice] if verdict == "matters" else [],
    )


def _is_far_from_normal(values: Floats, test: Evidence) -> bool:
    centred = (values - values.mean()) / values.std()
    is_marked = abs((centred**3).mean()) > 1 or (centred**4).mean() > 5
    return bool(is_marked and test.p_value < DOUBT)


def _standard_effects(model: Mixed) -> dict[str, Floats]:
    """Each predicted effect over its own standard deviation, which grows with the group's rows."""
    found = {}
    for group in model.estimation.groups:
        for label, row in zip(group.coding.labels, group.coding.to_scaled, strict=True):
            whole = row @ group.covariance @ row
            variances = whole - group.conditional @ row @ row
            is_known = variances > max(1e-6 * whole, 1e-300)
            if whole > 0 and is_known.sum() >= _FEWEST_LEVELS:
                values = (group.effects @ row)[is_known] / np.sqrt(variances[is_known])
                values = values[:: -(-len(values) // MOST_SAMPLED)] / model.estimation.sigma
                name = group.coding.factoring.label
                found[name if label == INTERCEPT else f"{name}, {label}"] = values
    return found


def _pictures(model: Mixed, rows: _Conditional) -> dict[str, Chart]:
    pictures = {
        "residuals": residual_chart(one_by_one(rows.fitted, rows.standard, rows.numbers)),
        "quantiles": quantile_chart(one_by_one(rows.fitted, rows.standard, rows.numbers)),
        "scale": replace(
            scale_chart(one_by_one(rows.fixed, np.sqrt(np.abs(rows.standard)), rows.numbers)),
            x_label=Message("Fixed part of the fitted value"),
        ),
        "order": order_chart(
            one_by_one(rows.numbers, rows.standard, rows.numbers), is_sorted=False
        ),
    }
    for name, values in _standard_effects(model).items():
        chart = quantile_chart(one_by_one(values, values, np.arange(len(values), dtype=np.float64)))
        title = Message("Normal Q-Q: {name}", name=name)
        pictures[f"quantiles {name}"] = replace(
            chart, title=title, y_label=Message("Standardised effect")
        )
    return pictures
