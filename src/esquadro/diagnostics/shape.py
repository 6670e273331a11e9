"""Normal errors, errors of mean zero, and fixed regressors."""

import warnings

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import (
    Finding,
    Setting,
    beyond_chance,
    is_significant,
    share_text,
    verdict_of,
)
from esquadro.diagnostics.boxcox import BoxCox
from esquadro.inference.distributions import SMALLEST_P
from esquadro.inference.evidence import Evidence, chi_square_test
from esquadro.linear.estimators import WEAK_FIRST_STAGE
from esquadro.linear.instruments import weakest_instruments
from esquadro.message import Message
from esquadro.models.remedy import Advice, further, refit
from esquadro.models.support import Support
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Found, Plan, Summary, settled
from esquadro.rows.sequences import in_turn

_MOST_FOR_SHAPIRO_WILK = 5000


def normality(setting: Setting, box_cox: Plan[BoxCox | Message]) -> Plan[Finding]:
    @Summary
    def powers(chunk: Chunk) -> Floats:
        squares = np.square(values := setting.standard(chunk))
        sums: Floats = chunk.counted(np.array([values, squares, squares * values, squares**2])).sum(
            1
        )
        return sums

    residuals = None
    if setting.n <= _MOST_FOR_SHAPIRO_WILK:
        residuals = Summary(lambda c: np.hstack(list(in_turn(c, setting.standard(c)))), np.append)

    def conclude(found: Found) -> Finding:
        mean, second, third, fourth = (found[powers] / setting.n).tolist()
        variance = max(second - mean**2, 1e-30)
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        statistic = setting.n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
        tests = [
            _shapiro_wilk(found[residuals] if residuals else None),
            chi_square_test("jarque_bera", statistic, 2),
        ]
        # After Cochran's rule for a mean, n > 25 skewness², for each estimate.
        enough = setting.fit.df_residual > 30 + 25 * skewness**2 + 10 * max(kurtosis - 3, 0)
        verdict = verdict_of(tests, not enough)
        text = (
            "Skewness is {skewness:z.2f} and kurtosis {kurtosis:.2f}, where the normal has 0 and 3."
        )
        said = [Message(text, skewness=skewness, kurtosis=kurtosis)]
        if verdict == "negligible":
            text = (
                "With this many rows it is harmless to the coefficients' tests. Prediction "
                "intervals still rely on it."
            )
            said.append(Message(text))
        remedies: list[Advice] = []
        if verdict == "matters":
            said.append(Message("With these few rows, p-values and intervals may be off."))
            power = found[box_cox]
            remedies = power.remedies(setting) if isinstance(power, BoxCox) else []
            if not remedies and setting.fit.supports(Support.LEAST_SQUARES):
                remedy = further(setting.fit.request, "influence")
                remedies = [Advice(Message("See whether a few rows cause it:"), remedy)]
        return Finding(verdict, said, tests, {"skewness": skewness, "kurtosis": kurtosis}, remedies)

    return Plan([powers, residuals, box_cox], conclude)


def _shapiro_wilk(residuals: Floats | None) -> Evidence:
    if residuals is None or len(residuals) < 3 or np.ptp(residuals) < 1e-9:
        reason = Message("It is for 3 to {most:,} rows.", most=_MOST_FOR_SHAPIRO_WILK)
        return Evidence("shapiro_wilk", reason=reason)
    from scipy.stats import shapiro

    with warnings.catch_warnings(action="ignore"):
        statistic, p_value = shapiro(residuals)
    return Evidence("shapiro_wilk", float(statistic), max(float(p_value), SMALLEST_P))


def zero_mean(setting: Setting) -> Plan[Finding]:
    fit = setting.fit
    if fit.projection.has_constant or not setting.takes_more_columns:
        text = (
            "The residuals cannot show this: an intercept takes up any mean of the errors, so "
            "theirs is always 0. Only the intercept would be biased."
        )
        said = [Message(text if fit.projection.has_constant else "Fit an intercept to test it.")]
        return settled(Finding("untested", said, [], {}, []))

    intercept = setting.added_test("zero_mean", lambda c: c.scaled(np.ones(len(c.residual))))

    def conclude(found: Found) -> Finding:
        test = found[intercept]
        share = beyond_chance(test)
        verdict = verdict_of([test], share > 0.001)
        text = (
            "An intercept would account for {share:.2g}% of the residual variation, beyond chance."
        )
        said = share_text(Message(text), share)
        remedies = []
        if verdict == "matters":
            advice = Message("Leaving it out biases the slopes. Add it:")
            remedies.append(Advice(advice, refit(fit.request, formula=f"{fit.formula} + 1")))
        return Finding(verdict, said, [test], {"share_of_rss": share}, remedies)

    return Plan([intercept], conclude)


def exogeneity(setting: Setting) -> Plan[Finding]:
    tests = list(setting.fit.instrument_tests)
    if not tests:
        text = (
            "The residuals cannot show this: least squares makes them uncorrelated with the terms. "
            "If a term is measured with error, or moves with something left out, its estimate is "
            "biased."
        )
        hint = Message("With an instrument for it, use {option.iv}.")
        return settled(Finding("untested", [Message(text)], [], {}, [Advice(hint)]))
    *_, hausman, overidentified = tests
    weakest = weakest_instruments(tests)
    said = []
    remedies = []
    if is_significant([hausman]):
        said.append(Message("The terms are endogenous: least squares would be biased."))
    else:
        said.append(
            Message("There is no sign of endogeneity; least squares would be more precise.")
        )
    if weakest < WEAK_FIRST_STAGE:
        text = (
            "The instruments are weak (F = {f:.3g}, under 10), so the estimates lean toward least"
            " squares. Find stronger ones."
        )
        remedies.append(Advice(Message(text, f=weakest)))
    if is_significant([overidentified]):
        text = "The instruments disagree, so one at least is not exogenous. Reconsider each."
        remedies.append(Advice(Message(text)))
    finding = Finding("matters" if remedies else "allowed_for", said, tests, {}, remedies)
    return settled(finding)
