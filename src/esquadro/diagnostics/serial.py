"""Errors that are correlated in time: Durbin-Watson and Breusch-Godfrey of order 1."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Setting, ratio_text, ratios_matter
from esquadro.diagnostics.findings import Finding, Suspicion, not_applicable, verdict_of
from esquadro.diagnostics.groups import clustered
from esquadro.diagnostics.repairs import persistence
from esquadro.diagnostics.sample import Sample
from esquadro.inference.durbin_watson import exact_tails, normal_tails
from esquadro.inference.evidence import Evidence, chi_square_test
from esquadro.linear.fit import Fit
from esquadro.message import Message, quoted
from esquadro.models.remedy import Advice, refit
from esquadro.models.support import Support
from esquadro.rows.chunks import Chunk
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, Summary
from esquadro.rows.sequences import (
    MOST_REPEATS,
    Pairs,
    end_products,
    in_turn,
    lag_products,
    pair_sums,
)

_MOST_EXACT_ROWS = 500
_NAMES = ("durbin_watson", "breusch_godfrey")
_NOTICEABLE = 0.2


class Serial(NamedTuple):
    correlation: float
    tests: list[Evidence]
    deciding: Evidence
    """Two-sided."""
    sizes: Mapping[str, Any] = {}


def plan(setting: Setting, rows: Observations, sampled: Plan[Sample]) -> Plan[Suspicion]:
    fit = setting.fit
    if not fit.supports(Support.LEAST_SQUARES):
        return not_applicable(Message("It is for least squares alone."), *_NAMES)
    if fit.projection.tally.repeats > MOST_REPEATS:
        return not_applicable(Message("The frequencies are too large to take in turn."), *_NAMES)
    measured = _measured(setting, sampled)
    error_ratios = setting.error_ratios(rows, "hac") if setting.is_ordered else None

    def conclude(found: Found) -> Suspicion:
        sample = found[sampled]
        rho, tests, deciding, more = found[measured]
        sizes = {"autocorrelation": rho, "p_value": deciding.p_value, **more}
        said = [Message("Successive residuals have a correlation of {rho:z.3f}.", rho=rho)]
        if error_ratios is None:
            finding = _unordered(sample, Finding("untested", said, tests, sizes))
            key = persistence.unit_of(sample)
            is_sure = verdict_of([deciding], rho > _NOTICEABLE) == "matters"
            if finding.verdict == "untested" and is_sure and key and sample.holds_series(key):
                return persistence.within_units(sample, Finding("matters", said, tests, sizes), key)
            return Suspicion(finding)
        ratios = found[error_ratios]
        sizes["robust_error_ratios"] = list(ratios)
        said.append(ratio_text(Message("Newey-West"), ratios))
        verdict = verdict_of([deciding], ratios_matter(ratios) or abs(rho) > _NOTICEABLE, tests)
        return persistence.suspicion(sample, Finding(verdict, said, tests, sizes), rho)

    return Plan([measured, error_ratios, sampled], conclude)


def _unordered(sample: Sample, finding: Finding) -> Finding:
    fit = sample.setting.fit
    if key := persistence.cluster_of_neighbours(sample):
        text = "Successive rows lie in one cluster of {name}, so the fit allows for that."
        return finding.saying(Message(text, name=quoted(key)))._replace(verdict="allowed_for")
    hint = Message(
        "To test for correlation in time, give {option.order:COLUMN}. For rows in groups, use "
        "{option.cov:cluster:COLUMN}."
    )
    remedies = [Advice(hint)]
    if fit.design.absorbed and (key := persistence.unit_of(sample)):
        robust = refit(clustered(sample, fit.request, key))
        remedies = [Advice(Message("To allow for any correlation within the groups:"), robust)]
    caveat = Message("That means something only if the rows are in order of time or place.")
    return finding.saying(caveat)._replace(remedies=remedies)


def _measured(setting: Setting, sampled: Plan[Sample]) -> Plan[Serial]:
    fit = setting.fit
    rss = setting.sigma**2 * fit.df_residual
    first_lag = lag_products(1)
    ends = end_products(first_lag, bool(fit.design.panel))
    expected = _absorbed_neighbours(fit) if fit.projection.absorption else None
    is_one_series = not (expected or fit.design.panel)
    is_exact = setting.n <= _MOST_EXACT_ROWS
    second_lag = lag_products(2) if is_one_series and not is_exact else None

    def conclude(found: Found) -> Serial:
        pairs = found[first_lag]
        firsts, lasts = (float(products[-1, -1]) for products in found[ends])
        rho = float(pairs.total[-1, -1]) / rss
        durbin_watson = Evidence("durbin_watson", 2 * (1 - rho) - (firsts + lasts) / rss)
        if expected:
            return _within_groups(fit, rho, durbin_watson, float(found[expected].total))
        breusch_godfrey = _breusch_godfrey(setting.n, pairs, rss - lasts, rss)
        if not is_one_series:
            return Serial(rho, [durbin_watson, breusch_godfrey], breusch_godfrey)
        sample = found[sampled]
        d = durbin_watson.statistic
        if second_lag:
            below, above = normal_tails(d, setting.n, pairs, found[second_lag])
        else:
            below, above = exact_tails(d, found[basis])
        either_side = durbin_watson._replace(p_value=2 * min(below, above))
        # A lagged response pulls Durbin-Watson toward 2.
        deciding = breusch_godfrey if persistence.lags_of(sample) else either_side
        tests = [durbin_watson._replace(p_value=below), breusch_godfrey]
        return Serial(rho, tests, deciding, {"durbin_watson_p_negative": above})

    basis = Summary(lambda c: np.hstack(list(in_turn(c, c.basis))), lambda *two: np.hstack(two))
    return Plan(
        [first_lag, ends, expected, second_lag, basis if is_exact else None, sampled], conclude
    )


def _absorbed_neighbours(fit: Fit) -> Summary:
    """What the absorbed dummies would add to the hat matrix, beside its diagonal."""
    assert fit.projection.absorption is not None
    level_weights = fit.projection.absorption.dummies.level_weights

    def values(chunk: Chunk) -> Floats:
        assert chunk.levels is not None
        levels = chunk.levels[:, chunk.part]
        return np.vstack([levels, chunk.scaled(level_weights[levels] ** -0.5)])

    def within(run: Floats) -> Floats:
        levels, sizes = np.split(run, 2)
        return np.asarray(((levels[:, 1:] == levels[:, :-1]) * sizes[:, 1:] * sizes[:, :-1]).sum())

    return pair_sums(values, 1, within)


def _within_groups(fit: Fit, rho: float, durbin_watson: Evidence, absorbed: float) -> Serial:
    """Absorbing a group itself correlates its residuals, by a known amount."""
    corrected = rho + absorbed / fit.df_residual
    test = chi_square_test("within_groups", (corrected * fit.df_residual) ** 2 / fit.n, 1)
    reason = Message("Absorbing a group itself correlates its residuals.")
    return Serial(
        corrected, [durbin_watson, Evidence("breusch_godfrey", reason=reason), test], test
    )


def _breusch_godfrey(n: int, pairs: Pairs, but_last: float, rss: float) -> Evidence:
    """The residual before the first counts as 0."""
    along = pairs.total[:-1, -1]
    left = but_last - float(along @ along)
    if left <= 1e-12 * rss:
        return Evidence("breusch_godfrey", reason=Message("Too few rows."))
    return chi_square_test("breusch_godfrey", n * pairs.total[-1, -1] ** 2 / (left * rss), 1)
