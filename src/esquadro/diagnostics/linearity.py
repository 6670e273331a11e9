"""A linear model: RESET, lack of fit where rows repeat, and the Box-Cox profile."""

import math

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats
from esquadro.diagnostics import boxcox
from esquadro.diagnostics.auxiliary import Setting, beyond_chance, share_text
from esquadro.diagnostics.findings import (
    Finding,
    Repair,
    Suspicion,
    is_significant,
    not_applicable,
    verdict_of,
)
from esquadro.diagnostics.repairs import terms
from esquadro.diagnostics.repairs.scales import rescalings
from esquadro.diagnostics.residuals import Residuals
from esquadro.diagnostics.sample import Sample
from esquadro.inference.evidence import Evidence, added_terms_test
from esquadro.message import Message
from esquadro.rows.chunks import Chunk
from esquadro.rows.keyed import sums_by_columns
from esquadro.rows.plans import Found, Plan, settled

_NOTICEABLE_SHARE = 0.02
_AMPLE_REPEATS = 10
_BIAS = Message("The estimates then describe an average slope, and predictions are biased.")


def plan(setting: Setting, sampled: Plan[Sample]) -> Plan[Suspicion]:
    if not setting.takes_more_columns:
        reason = Message("It is for ordinary or weighted least squares; check that fit.")
        return not_applicable(reason, "reset", "lack_of_fit")

    def powers(chunk: Chunk) -> Floats:
        fitted = setting.fitted(chunk)
        square = chunk.scaled(fitted * fitted)
        return np.array([square, square * fitted])

    reset = setting.added_test("reset", powers)
    lack_of_fit = _lack_of_fit(setting)
    box_cox = boxcox.plan(setting)

    def conclude(found: Found) -> Suspicion:
        sample = found[sampled]
        screened = terms.screened(sample, sample.residuals)
        tests = [found[reset], found[lack_of_fit], *(repair.test for repair in screened)]
        # Of the surest test: one on many degrees of freedom can find a large share by chance.
        surest = min(tests, key=lambda test: (bool(test.reason), test.p_value))
        share = beyond_chance(surest)
        verdict = verdict_of(tests, share > _NOTICEABLE_SHARE)
        power = found[box_cox]
        text = (
            "What the model leaves out accounts for {share:.2g}% of the residual variation, beyond "
            "chance."
        )
        said = share_text(Message(text), share) if is_significant(tests) else []
        said.append(power if isinstance(power, Message) else power.said())
        sizes = {"share_of_rss": share, "box_cox": None if isinstance(power, Message) else power}

        def repairs(residuals: Residuals) -> list[Repair]:
            added = screened if residuals is sample.residuals else terms.screened(sample, residuals)
            return [
                *added,
                *terms.supple_splines(sample, residuals),
                *terms.powers_of_fitted(sample, residuals),
                *rescalings(sample, residuals),
            ]

        return Suspicion(Finding(verdict, said, tests, sizes), repairs, [_BIAS])

    return Plan([reset, lack_of_fit, box_cox, sampled], conclude)


def _lack_of_fit(setting: Setting) -> Plan[Evidence]:
    fit = setting.fit
    keys = fit.design.predictor_keys

    def untested(reason: Message) -> Evidence:
        return Evidence("lack_of_fit", reason=reason)

    if not keys:
        return settled(untested(Message("The model has no predictor that varies.")))

    if fit.design.clusters:
        return settled(untested(Message("Repeats within a cluster understate the pure error.")))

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
        if (repeats := setting.n - cells.keys.height) < min(_AMPLE_REPEATS, max(df / 2, 3)):
            text = "Too few rows repeat to measure the pure error: {count} degrees of freedom."
            return untested(Message(text, count=repeats))
        return added_terms_test("lack_of_fit", between, fit.df_residual, df, fit.df_residual)

    sums = sums_by_columns(weighted, keys, most=limits.DISTINCT_ROWS)
    return Plan([sums], conclude)
