"""Constant variance: Breusch-Pagan in Koenker's form, and White's n·R²."""

from typing import Any

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import (
    Finding,
    Setting,
    ratio_text,
    ratios_matter,
    regress,
    verdict_of,
)
from esquadro.inference.covariances import CLASSICAL
from esquadro.inference.evidence import Evidence, chi_square_test
from esquadro.linear.estimators import FeasibleGls
from esquadro.linear.fit import Fit
from esquadro.message import Message
from esquadro.models.remedy import Advice, refit
from esquadro.models.support import Support
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Found, Plan, Summary

_WIDEST_WHITE = 300
_CACHED_ROWS = 1024


def plan(setting: Setting) -> Plan[Finding]:
    fit = setting.fit
    kind = _robust_kind(fit)
    width = fit.projection.size + (not fit.design.intercept)
    in_full = width * (width + 1) // 2 <= min(_WIDEST_WHITE, setting.n - 2)

    def predictors(chunk: Chunk) -> Floats:
        """As the user has them, whatever the weights, after a constant."""
        own = chunk.raw[:-1]
        if chunk.instruments is not None:
            own = chunk.instruments if chunk.scale is None else chunk.instruments / chunk.scale
        own = own * fit.projection.ones_norm
        return own if fit.design.intercept else np.vstack([np.ones(len(own.T)), own])

    @Summary
    def linear(chunk: Chunk) -> Floats:
        return chunk.gram(np.vstack([predictors(chunk), np.square(setting.standard(chunk))]))

    @Summary
    def quadratic(chunk: Chunk) -> Floats:
        squares = np.square(setting.standard(chunk))
        if in_full:
            return _products_gram(predictors(chunk), squares, chunk.counts)
        fitted = setting.fitted(chunk)
        return chunk.gram(np.array([np.ones(len(fitted)), fitted, fitted**2, squares]))

    def on_instruments(found: Found) -> Finding:
        tests = [
            _test("breusch_pagan", found[linear], setting.n),
            Evidence("white", reason=Message("It is for least squares alone.")),
        ]
        said = [Message("The squared residuals are regressed on the instruments.")]
        return _finding(setting, tests, said, {}, is_large=True)

    if not fit.supports(Support.LEAST_SQUARES):
        return Plan([linear], on_instruments)
    error_ratios = setting.error_ratios(kind)

    def conclude(found: Found) -> Finding:
        tests = [
            _test("breusch_pagan", found[linear], setting.n),
            _test("white", found[quadratic], setting.n),
        ]
        ratios = found[error_ratios]
        said = [ratio_text(Message("Robust ({kind})", kind=kind.upper()), ratios)]
        if not in_full:
            text = (
                "White's full design would be too wide, so it uses the fitted values and their "
                "squares."
            )
            said.append(Message(text))
        sizes = {"robust_error_ratios": list(ratios), "white_form": "full" if in_full else "fitted"}
        return _finding(setting, tests, said, sizes, ratios_matter(ratios))

    return Plan([linear, quadratic, error_ratios], conclude)


def _robust_kind(fit: Fit) -> str:
    """Leverages are slow to get across absorbed factors, and overcorrect within small groups."""
    return "hc1" if fit.projection.absorption else "hc3"


def _products_gram(columns: Floats, target: Floats, counts: Floats | None) -> Floats:
    """Of every product of two columns, and then the target."""
    width = len(columns)
    buffer = np.empty((width * (width + 1) // 2 + 1, _CACHED_ROWS + 8))
    total = np.zeros((len(buffer), len(buffer)))
    for start in range(0, len(target), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        part = columns[:, rows]
        products = buffer[:, : len(target[rows])]
        top = 0
        for j in range(width):
            np.multiply(part[j], part[j:], out=products[top : top + width - j])
            top += width - j
        products[-1] = target[rows]
        if counts is not None:
            products *= np.sqrt(counts[rows])
        total += products @ products.T
    return total


def _test(name: str, gram: Floats, n: int) -> Evidence:
    """The first column is a constant."""
    rank, explained = regress(gram, gram.diagonal()[:-1])
    of_mean = gram[0, -1] ** 2 / gram[0, 0]
    total = gram[-1, -1] - of_mean
    if rank < 2:
        return Evidence(name, reason=Message("The model has no predictor that varies."))
    if total <= 1e-12 * gram[-1, -1]:
        return Evidence(name, reason=Message("The residuals are all of one size."))
    return chi_square_test(name, n * max(explained - of_mean, 0) / total, rank - 1)


def _finding(
    setting: Setting,
    tests: list[Evidence],
    said: list[Message],
    sizes: dict[str, Any],
    is_large: bool,
) -> Finding:
    fit = setting.fit
    verdict = verdict_of(tests, is_large)
    if verdict in ("matters", "negligible") and fit.request.covariance_kind.name != CLASSICAL:
        said = [*said, Message("The fit's own errors allow for this.")]
        return Finding("allowed_for", said, tests, sizes, [])
    remedies = []
    robust = refit(fit.request, cov=_robust_kind(fit))
    if verdict == "matters" and robust.is_possible:
        text = "The estimates are not biased by it, but their tests are off. Use robust errors:"
        remedies.append(Advice(Message(text), robust))
        if fit.estimator == "ols" and not fit.projection.absorption:
            advice = Message(
                "For more precision, give {option.weights} if you know the variances, or:"
            )
            # The weights are only estimated, so the errors must stay robust.
            weighted = refit(robust.request, estimator=FeasibleGls())
            remedies.append(Advice(advice, weighted))
    return Finding(verdict, said, tests, sizes, remedies)
