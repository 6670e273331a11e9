"""Normal errors, errors of mean zero, and fixed regressors."""

from functools import partial

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Setting, beyond_chance, share_text
from esquadro.diagnostics.findings import DOUBT, Finding, Repair, Suspicion, verdict_of
from esquadro.diagnostics.repairs.scales import response_rescalings
from esquadro.diagnostics.repairs.tails import few_bad_rows, shapes, shapiro_wilk
from esquadro.diagnostics.repairs.terms import Extension, best_of, with_formula
from esquadro.diagnostics.residuals import Residuals
from esquadro.diagnostics.sample import MOST_SAMPLED, Sample
from esquadro.inference.evidence import Evidence, added_terms_test, chi_square_test
from esquadro.linear.estimators import WEAK_FIRST_STAGE
from esquadro.linear.fit import Fit
from esquadro.linear.instruments import weakest_instruments
from esquadro.linear.notices import is_binary
from esquadro.message import Message
from esquadro.models.remedy import Advice
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Found, Plan, Summary, settled


def normality(setting: Setting, sampled: Plan[Sample]) -> Plan[Suspicion]:
    @Summary
    def powers(chunk: Chunk) -> Floats:
        squares = np.square(values := setting.standard(chunk))
        each = np.array([values, squares, squares * values, squares**2])
        sums: Floats = chunk.counted(each).sum(axis=1)
        return sums

    outlier = _largest_residual(setting)

    def conclude(found: Found) -> Suspicion:
        sample = found[sampled]
        mean, second, third, fourth = (found[powers] / setting.n).tolist()
        variance = max(second - mean**2, 1e-30)
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        statistic = setting.n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
        jarque_bera = chi_square_test("jarque_bera", statistic, 2)
        if sample.is_whole:
            general = shapiro = shapiro_wilk(sample.white[-1])
        else:
            reason = Message("It is for 3 to {most:,} rows.", most=MOST_SAMPLED)
            shapiro = Evidence("shapiro_wilk", reason=reason)
            general = jarque_bera
        # Cochran's rule for a mean is n > 25 skewness². A slope rests on about a third of the rows.
        needed = 3 * (30 + 25 * skewness**2 + 10 * max(kurtosis - 3, 0))
        is_few = setting.fit.df_residual < needed
        verdict = verdict_of([general, *found[outlier]], is_few, [jarque_bera])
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
        tests = [shapiro, jarque_bera, *found[outlier]]
        finding = Finding(verdict, said, tests, {"skewness": skewness, "kurtosis": kurtosis})
        harm = Message("Prediction intervals are off, and with few rows so are the tests.")
        if is_binary(setting.fit):
            cause = Message("A response of 0 or 1 cannot have normal errors.")
            return Suspicion(finding.saying(cause), harm=[harm])

        def repairs(residuals: Residuals) -> list[Repair]:
            return [*shapes(sample, residuals), *response_rescalings(sample, residuals)]

        return Suspicion(finding, repairs, [harm], partial(few_bad_rows, sample))

    return Plan([powers, outlier, sampled], conclude)


def _largest_residual(setting: Setting) -> Plan[list[Evidence]]:
    """Studentised, with Bonferroni's p-value; where leverages are cheap."""
    fit = setting.fit
    if not setting.takes_more_columns or fit.projection.absorption:
        return settled([])

    def of_chunk(chunk: Chunk) -> float:
        return float(np.fmax.reduce(np.square(setting.standard(chunk)) / chunk.freedom, initial=0))

    def conclude(found: Found) -> list[Evidence]:
        test = added_terms_test("outlier", found[largest], fit.df_residual, 1, fit.df_residual)
        return [test.best_of(fit.n)]

    largest = Summary(of_chunk, max)
    return Plan([largest], conclude)


def zero_mean(setting: Setting) -> Plan[Suspicion]:
    fit = setting.fit
    if fit.projection.has_constant or not setting.takes_more_columns:
        text = (
            "The residuals cannot show this: an intercept takes up any mean of the errors, so "
            "theirs is always 0. Only the intercept would be biased."
        )
        said = [Message(text if fit.projection.has_constant else "Fit an intercept to test it.")]
        return settled(Suspicion(Finding("untested", said)))
    intercept = setting.added_test("zero_mean", lambda c: c.scaled(np.ones(len(c.residual))))
    advice = with_formula(Message("Add the intercept:"), f"{fit.formula} + 1")

    def repairs(residuals: Residuals) -> list[Repair]:
        ones = residuals.whiten(np.ones((1, residuals.size)))
        return best_of("zero_mean", residuals, [Extension(None, ones, advice)])

    def conclude(found: Found) -> Suspicion:
        test = found[intercept]
        share = beyond_chance(test)
        text = (
            "An intercept would account for {share:.2g}% of the residual variation, beyond chance."
        )
        said = share_text(Message(text), share)
        finding = Finding(verdict_of([test], share > 0.001), said, [test], {"share_of_rss": share})
        return Suspicion(finding, repairs, [Message("Leaving it out biases the slopes.")])

    return Plan([intercept], conclude)


def exogeneity(fit: Fit) -> Finding:
    tests = list(fit.instrument_tests)
    if not tests:
        text = (
            "The residuals cannot show this: least squares makes them uncorrelated with the terms. "
            "If a term is measured with error, or moves with something left out, its estimate is "
            "biased."
        )
        hint = Message("With an instrument for it, use {option.iv}.")
        return Finding("untested", [Message(text)], remedies=[Advice(hint)])
    *_, hausman, overidentified = tests
    if (weakest := weakest_instruments(tests)) < WEAK_FIRST_STAGE:
        text = (
            "The instruments are weak (F = {f:.3g}, under 10): the estimates lean toward least "
            "squares, and their tests, those below too, are unreliable. No refit mends this. Find "
            "stronger instruments, that move each endogenous term apart from the others."
        )
        return Finding("matters", tests=tests, remedies=[Advice(Message(text, f=weakest))])
    if hausman.p_value < DOUBT:
        said = [Message("The terms are endogenous: least squares would be biased.")]
    else:
        said = [Message("Least squares gives about the same, and would be more precise.")]
    verdict = verdict_of([overidentified], is_large=True)
    if verdict == "matters":
        text = "The instruments disagree, so one at least is not exogenous. Reconsider each."
        return Finding(verdict, said, tests, remedies=[Advice(Message(text))])
    text = (
        "The fit allows for it only if the instruments act on the response through those terms "
        "alone. No test can show that."
    )
    return Finding(
        "doubtful" if verdict == "doubtful" else "allowed_for", [*said, Message(text)], tests
    )
