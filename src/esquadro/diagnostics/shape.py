"""Normal errors, errors of mean zero, and fixed regressors."""

import math
import warnings
from typing import Any

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics import boxcox
from esquadro.diagnostics.auxiliary import (
    Finding,
    Setting,
    is_significant,
    verdict_of,
)
from esquadro.document import Command
from esquadro.message import Message
from esquadro.regression.evidence import SMALLEST_P, Evidence, chi_square_test
from esquadro.regression.observations import Chunk, Plan, Summary
from esquadro.regression.remedy import rerun
from esquadro.regression.sequences import in_turn

_MOST_FOR_SHAPIRO_WILK = 5000
_WEAK = 10.0


def normality(setting: Setting) -> Plan[Finding]:
    def powers(chunk: Chunk) -> Floats:
        squares = np.square(values := setting.standard(chunk))
        sums: Floats = chunk.counted(np.array([values, squares, squares * values, squares**2])).sum(
            1
        )
        return sums

    def conclude(found: dict[str, Any]) -> Finding:
        mean, second, third, fourth = (found["powers"] / setting.n).tolist()
        variance = max(second - mean**2, 1e-30)
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        statistic = setting.n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
        tests = [
            _shapiro_wilk(found.get("residuals")),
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
        remedies: list[tuple[Message, Command | None]] = []
        if verdict == "matters":
            said.append(Message("With these few rows, p-values and intervals may be off."))
            power = boxcox.profile(setting, found) if "box-cox" in found else None
            remedies = power.remedies(setting) if isinstance(power, boxcox.BoxCox) else []
            if not (remedies or setting.fit.options.endog):
                remedies = [
                    (Message("See whether a few rows cause it:"), rerun(setting.fit, "influence"))
                ]
        return Finding(verdict, said, tests, {"skewness": skewness, "kurtosis": kurtosis}, remedies)

    summaries = {"powers": Summary(powers)}
    if setting.n <= _MOST_FOR_SHAPIRO_WILK:
        summaries["residuals"] = Summary(
            lambda c: np.hstack(list(in_turn(c, setting.standard(c)))), np.append
        )
    return Plan(summaries, conclude)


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
    if fit.estimate.has_constant or fit.is_serial or fit.options.endog:
        text = (
            "The residuals cannot show this: an intercept takes up any mean of the errors, so "
            "theirs is always 0. Only the intercept would be biased."
        )
        said = [Message(text if fit.estimate.has_constant else "Fit an intercept to test it.")]
        return Plan({}, lambda _: Finding("untested", said, [], {}, []))

    def conclude(found: dict[str, Any]) -> Finding:
        test, share = setting.added_test("zero_mean", found)
        verdict = verdict_of([test], share > 0.001)
        text = (
            "An intercept would account for {share:.2g}% of the residual variation, beyond chance."
        )
        said = [Message(text, share=round(100 * share, 3))] * math.isfinite(share)
        remedies: list[tuple[Message, Command | None]] = []
        if verdict == "matters":
            advice = Message("Leaving it out biases the slopes. Add it:")
            remedies.append((advice, rerun(fit, formula=f"{fit.formula} + 1")))
        return Finding(verdict, said, [test], {"share_of_rss": share}, remedies)

    ones = setting.added("zero_mean", lambda c: c.scaled(np.ones(len(c.residual))))
    return Plan(ones, conclude)


def exogeneity(setting: Setting) -> Plan[Finding]:
    tests = list(setting.fit.instrument_tests)
    if not tests:
        text = (
            "The residuals cannot show this: least squares makes them uncorrelated with the terms. "
            "If a term is measured with error, or moves with something left out, its estimate is "
            "biased."
        )
        hint = Message("With an instrument for it, give --endog and --instruments.")
        return Plan({}, lambda _: Finding("untested", [Message(text)], [], {}, [(hint, None)]))
    *first, hausman, overidentified = tests
    weakest = min((test.statistic for test in first if not test.reason), default=math.inf)
    said, remedies = [], list[tuple[Message, Command | None]]()
    if is_significant([hausman]):
        said.append(Message("The terms are endogenous: least squares would be biased."))
    else:
        said.append(
            Message("There is no sign of endogeneity; least squares would be more precise.")
        )
    if weakest < _WEAK:
        text = (
            "The instruments are weak (F = {f:.3g}, under 10), so the estimates lean toward least"
            " squares. Find stronger ones."
        )
        remedies.append((Message(text, f=weakest), None))
    if is_significant([overidentified]):
        text = "The instruments disagree, so one at least is not exogenous. Reconsider each."
        remedies.append((Message(text), None))
    finding = Finding("matters" if remedies else "allowed_for", said, tests, {}, remedies)
    return Plan({}, lambda _: finding)
