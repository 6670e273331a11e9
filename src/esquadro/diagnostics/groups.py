"""Errors that rows share by group, as the repeats of one subject do."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro import limits
from esquadro.arrays import Floats, Integers
from esquadro.diagnostics.auxiliary import Setting
from esquadro.diagnostics.findings import Finding, Repair, Suspicion, is_significant, verdict_of
from esquadro.diagnostics.repairs.terms import as_random
from esquadro.diagnostics.residuals import Residuals, standardised
from esquadro.diagnostics.sample import MOST_SAMPLED, Sample, less_group_means
from esquadro.diagnostics.whole_groups import WholeGroups, whole_groups
from esquadro.formula.syntax import Name, spell_name
from esquadro.inference.evidence import Evidence, added_terms_test
from esquadro.inference.nesting import crossing_levels
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.message import Message, quoted
from esquadro.models.remedy import Advice, refit
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.rows.plans import Plan, planned
from esquadro.sources import as_series

_FEWEST_GROUPS = 3
_FEW_GROUPS = 8
_MANY_GROUPS = 50
_EVEN_COUNTS = 0.2
_UNIT_NAME = re.compile(
    "(?:^|[\\W_])(?:id|cod(?:e|igo)?|código|no|nr|subj(?:ect)?|sujeito|patient|paciente|animal|cow|vaca|sire|touro|pai|dam|m[aã]e|herd|rebanho|farm|fazenda|pen|baia|cage|gaiola|plot|parcela|block|bloco|litter|leitegada|lote?|batch|tree|plant|planta|family|fam[ií]lia|school|escola|firm|empresa|state|uf|county|munic[ií]pio|site|local|unit|unidade|group|grupo|gc|cluster|person|pessoa|individual|indiv[ií]duo|worker|trabalhador|child|student|aluno|household|cpf|pis|cnpj|idcode)\\d*(?:$|[\\W_])|id$",
    re.IGNORECASE,
)
_FEWEST_REPEATS = 8
_NOTICEABLE_CORRELATION = 0.05
_MOST_FOR_CR2 = 200
_HARM = Message(
    "The rows then hold less than as many independent ones would, and the errors of the terms "
    "that differ between the groups are too small."
)


class GroupColumn(NamedTuple):
    key: str
    codes: Integers
    test: Evidence
    correlation: float
    """Between two residuals of one group."""
    whole: WholeGroups | None = None
    """What was tested, if the sample has too few rows of one group."""


def plan(setting: Setting, sampled: Plan[Sample], others: Sequence[str]) -> Plan[Suspicion]:
    design = setting.fit.design
    keys = [*filter(None, [design.panel]), *design.clusters, *others]
    is_long = setting.n > MOST_SAMPLED and not setting.fit.projection.tally.repeats
    wholes = planned({key: whole_groups(setting, key) for key in keys if is_long})
    return Plan([sampled, wholes], lambda found: _suspicion(found[sampled], found[wholes]))


def _suspicion(sample: Sample, wholes: Mapping[str, WholeGroups | None]) -> Suspicion:
    """Of the column that the model does not use, and whose groups differ the most surely."""
    fit = sample.setting.fit
    near = {key: _grouping(sample, sample.residuals, key) for key in _candidates(sample)}
    far = {key: _far_grouping(sample, key, whole) for key, whole in wholes.items() if whole}
    groupings = list(filter(None, (far.get(key) or near.get(key) for key in near | far)))
    if not groupings:
        return Suspicion(Finding("untested"))
    best = min(groupings, key=lambda one: (one.test.p_value, -one.correlation))
    best = _outermost(sample, best, groupings)
    test = best.test.best_of(len(groupings))
    verdict = verdict_of([test], best.correlation > _NOTICEABLE_CORRELATION)
    if verdict == "no_evidence":  # It says nothing of other groups, nor of time.
        return Suspicion(Finding("untested", tests=[test]))
    text = "Two residuals that share their {name} have a correlation of {rho:.2f}."
    said = [Message(text, name=quoted(best.key), rho=best.correlation)]
    finding = Finding(
        verdict, said, [test], {"group": best.key, "group_correlation": best.correlation}
    )
    is_clustered = any(lies_within(sample, best.key, one) for one in fit.design.clusters)
    if verdict != "doubtful" and (best.whole.lie_within_clusters if best.whole else is_clustered):
        finding = finding.saying(Message("The fit's clusters allow for this."))._replace(
            verdict="allowed_for"
        )

    # A few groups that cut across the terms are blocks, which belong among them.
    is_between = any(lies_within(sample, best.key, key) for key in fit.design.predictor_keys)
    are_blocks = best.codes.max() < _FEW_GROUPS - 1 and not is_between

    def errors(request: Request) -> Request:
        return request if are_blocks else clustered(sample, request, best.key)

    def advice(request: Request) -> list[Advice]:
        name = spell_name(best.key)
        text = Message(
            "Rows repeat within {name}. Cluster the errors by it:", name=quoted(best.key)
        )
        found = [Advice(text, refit(request))]
        if are_blocks:
            text = Message(
                "The residuals differ by {name}, which the model leaves out. Add it:",
                name=quoted(best.key),
            )
            found = [Advice(text, refit(request, formula=fit.design.amended(f"+ C({name})")))]
        found += as_random(fit, Message("Or give each group a random effect:"), name)
        if request.estimator == LEAST_SQUARES and not (
            fit.design.absorbed or are_blocks or is_between
        ):
            text = Message(
                "If the groups may differ in ways that go with the terms, compare rows within each:"
            )
            found.append(Advice(text, refit(request, formula=f"{fit.formula} | {name}")))
        return [one for one in found if one.remedy and one.remedy.is_possible]

    def repairs(residuals: Residuals) -> list[Repair]:
        own = best if best.whole else _grouping(sample, residuals, best.key)
        return (
            [
                _repair(own, residuals, len(groupings), advice)._replace(
                    errors=errors, is_plainest=is_between
                )
            ]
            if own
            else []
        )

    return Suspicion(finding, repairs, [_HARM])


def clustered(sample: Sample, request: Request, key: str) -> Request:
    """By CR2 where it can be had, and the clusters are few enough for it to matter."""
    fit = sample.setting.fit
    # Clusters that the fit has across these groups still have their use.
    crossing = [name for name in fit.design.clusters if not lies_within(sample, name, key)]
    if crossing:
        return request._replace(cov=f"cluster:{key},{crossing[0]}")
    groups = int(sample.codes(key).max()) + 1
    width = fit.projection.size + crossing_levels(
        fit.projection, [key in own for own in fit.design.absorbed]
    )
    is_light = groups <= _MOST_FOR_CR2 and 2 * groups * (width + 1) ** 2 < limits.CLUSTER_CELLS
    kind = "cr2" if is_light and fit.supports(Support.LEAST_SQUARES) else "cluster"
    return request._replace(cov=f"{kind}:{key}")


def _candidates(sample: Sample) -> Iterator[str]:
    design = sample.setting.fit.design
    own = [key for key in (design.panel, *design.clusters, sample.setting.order) if key]
    others = (key for key in sample.others if _may_name_units(sample, key))
    return (key for key in dict.fromkeys((*own, *others)) if key not in design.predictor_keys)


def _may_name_units(sample: Sample, key: str) -> bool:
    """Not a measure, nor a class of the response, nor another name for a predictor's values."""
    values = as_series(sample.rows.values(key))
    if values.dtype.is_float() and (np.nan_to_num(values.to_numpy()) % 1).any():
        return False
    if _UNIT_NAME.search(key):
        return True
    codes = sample.codes(key)
    counts = np.bincount(codes)
    if len(counts) > sample.size - _FEWEST_REPEATS or _ranks_the_response(sample, codes):
        return False
    alike = (
        one
        for one in sample.setting.fit.design.predictor_keys
        if sample.codes(one).max() == codes.max()
    )
    if any(lies_within(sample, key, one) and _is_chosen(sample, one) for one in alike):
        return False
    if not values.dtype.is_numeric() or counts.std() < _EVEN_COUNTS * counts.mean():
        return True
    # The values of a measure pile up somewhere. Identifiers come in runs, or spread evenly.
    ordered = values.cast(pl.Float64).fill_nan(None).drop_nulls().sort().to_numpy()
    evenly = np.linspace(ordered[0], ordered[-1], len(ordered))
    is_even = np.abs(ordered - evenly).max() < 0.1 * np.ptp(evenly)
    return bool(is_even or (counts.max() < sample.size / 4 and sample.holds_series(key)))


def _is_chosen(sample: Sample, key: str) -> bool:
    """Whether a predictor's values are levels or round doses, and not something measured."""
    values = as_series(sample.rows.values(key))
    return not values.dtype.is_float() or bool((values == values.round_sig_figs(3)).all())


def _ranks_the_response(sample: Sample, codes: Integers) -> bool:
    """Whether the groups hold stretches of it that do not overlap, or one value each."""
    in_turn = codes[np.lexsort((codes, sample.response))]
    return bool(np.count_nonzero(np.diff(in_turn)) < 1.1 * codes.max() + 1)


def _grouping(sample: Sample, residuals: Residuals, key: str) -> GroupColumn | None:
    codes = sample.codes(key)
    groups = int(codes.max()) + 1
    if groups < _FEWEST_GROUPS or sample.size - groups < _FEWEST_REPEATS:
        return None
    values = as_series(sample.rows.values(key))
    if values.dtype.is_numeric() and key in sample.others and not _UNIT_NAME.search(key):
        # A quantity that was left out of the model is no subject.
        trend = standardised(np.nan_to_num(sample.rows.column(Name(key)).high))
        (addition,) = residuals.additions("groups", [residuals.whiten(np.array([trend, trend**2]))])
        residuals = residuals.extended(addition)
    return GroupColumn(key, codes, *_between(key, codes, residuals.values))


def _outermost(sample: Sample, inner: GroupColumn, groupings: Sequence[GroupColumn]) -> GroupColumn:
    """Pupils may share a school's error too, which clustering by pupil would not allow for."""
    counts = np.bincount(inner.codes)
    means = np.bincount(inner.codes, sample.residuals.values) / counts
    ranked = sorted(groupings, key=lambda one: (not _UNIT_NAME.search(one.key), one.codes.max()))
    for outer in ranked:
        groups = int(outer.codes.max()) + 1
        is_coarser = _FEW_GROUPS <= groups <= len(counts) / 2 and not (inner.whole or outer.whole)
        if is_coarser and lies_within(sample, inner.key, outer.key):
            codes = np.empty(len(counts), np.int64)
            codes[inner.codes] = outer.codes
            test, correlation = _between(outer.key, codes, means)
            is_sure = is_significant([test.best_of(len(groupings))])
            if is_sure and min(correlation, outer.correlation) > _NOTICEABLE_CORRELATION:
                return outer
    return inner


def _far_grouping(sample: Sample, key: str, whole: WholeGroups) -> GroupColumn | None:
    codes = sample.codes(key)
    groups = int(whole.codes.max()) + 1
    repeats = len(whole.codes) - groups
    sampled_repeats = sample.size - int(codes.max()) - 1
    is_better = repeats >= max(_FEWEST_REPEATS, 2 * sampled_repeats) and groups >= _MANY_GROUPS
    if not is_better or key in sample.setting.fit.design.predictor_keys:
        return None
    is_measure = key in sample.others and as_series(sample.rows.values(key)).dtype.is_numeric()
    counts = np.bincount(whole.codes)
    # The values of a measure repeat by chance, and so unevenly.
    if is_measure and not _UNIT_NAME.search(key) and counts.std() >= _EVEN_COUNTS * counts.mean():
        return None
    return GroupColumn(key, codes, *_between(key, whole.codes, whole.residuals), whole)


def _between(key: str, codes: Integers, residuals: Floats) -> tuple[Evidence, float]:
    """The F between the groups, and the correlation within them."""
    size = len(codes)
    centred = residuals - residuals.mean()
    counts = np.bincount(codes)
    groups = len(counts)
    between = float(np.square(np.bincount(codes, centred)) @ (1 / counts))
    test = added_terms_test(
        "groups", between, float(centred @ centred) or 1e-300, groups - 1, size - 1
    )
    typical = (size - np.square(counts).sum() / size) / (groups - 1)
    correlation = max(test.statistic - 1, 0) / (test.statistic + typical - 1)
    return test._replace(term=key), float(correlation)


def _repair(
    grouping: GroupColumn,
    residuals: Residuals,
    tries: int,
    advice: Callable[[Request], list[Advice]],
) -> Repair:
    """A random intercept, taken out by a share of each group's mean."""
    correlation = min(grouping.correlation, 0.999)
    inflations = 1 + np.bincount(grouping.codes) * correlation / (1 - correlation)
    ones = np.ones(residuals.size)
    after = residuals.filtered(
        lambda own: less_group_means(own, grouping.codes, ones, 1 - inflations**-0.5)
    )
    gain = residuals.df * math.log(residuals.rss / after.rss) - float(np.log(inflations).sum())
    return Repair(
        grouping.test.best_of(tries), residuals.score(gain, 1, tries), lambda: after, advice
    )


def lies_within(sample: Sample, key: str, other: str) -> bool:
    return bool(sample.codes(key, other).max() == sample.codes(key).max())
