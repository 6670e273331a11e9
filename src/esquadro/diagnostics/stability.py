"""Constant parameters: Chow's test at a given break, and the CUSUM of the residuals."""

import math
import re
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Setting, beyond_chance, share_text
from esquadro.diagnostics.findings import (
    DOUBT,
    Finding,
    Repair,
    Suspicion,
    not_applicable,
    verdict_of,
)
from esquadro.diagnostics.repairs.changes import located_changes, own_coefficients, unnamed_changes
from esquadro.diagnostics.repairs.terms import best_of
from esquadro.diagnostics.residuals import Residuals
from esquadro.diagnostics.sample import Sample
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Binder
from esquadro.formula.evaluate import Rows
from esquadro.formula.selection import bind_condition
from esquadro.formula.syntax import Node, spell_name
from esquadro.inference.distributions import SMALLEST_P
from esquadro.inference.evidence import Evidence
from esquadro.message import Message, quoted
from esquadro.models.remedy import Advice
from esquadro.models.support import Support
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Found, Plan, Summary, settled
from esquadro.sources import Source

_NOTICEABLE_SHARE = 0.02
_NOTICEABLE_SHIFT = 0.2


class Break(NamedTuple):
    """Where the second regime is: under a condition, or else from a row number on."""

    text: str
    condition: Node | None


class _Walk(NamedTuple):
    """The running sum of the residuals over some rows, and its furthest points either way."""

    total: float
    peaks: tuple[tuple[float, int], tuple[float, int]]
    """The height and the row number of the lowest, and of the highest."""

    def merge(self, other: "_Walk") -> "_Walk":
        low, high = ((height + self.total, row) for height, row in other.peaks)
        return _Walk(self.total + other.total, (min(self.peaks[0], low), max(self.peaks[1], high)))


def break_at(given: object, order: str | None, source: Source) -> Break:
    """A value is of the ordering column, or else a row number."""
    text = str(given).strip()
    if not re.search(r"[<>=!]|\bin\b|missing", text):
        if order is None and re.fullmatch("[0-9]{1,18}", text):
            return Break(text, None)
        if order is None:
            raise EsquadroError(
                'The break is a row number, a value of {option.order}, or a condition such as "ano '
                '>= 2000".'
            )
        is_number = source.type_of(order).kind in ("number", "integer")
        value = text.replace(",", ".") if is_number else f"'{text.strip(chr(39))}'"
        text = f"{spell_name(order)} >= {value}"
    return Break(text, bind_condition(text, Binder(source.finder, source.type_of)))


def plan(setting: Setting, sampled: Plan[Sample], split: Break | None) -> Plan[Suspicion]:
    if not setting.fit.supports(Support.LEAST_SQUARES):
        return not_applicable(Message("It is for least squares alone."), "chow", "cusum")

    def of_chunk(chunk: Chunk) -> _Walk:
        path = np.cumsum(chunk.counted(setting.standard(chunk)))
        numbers = chunk.numbers()
        low, high = ((float(path[i]), int(numbers[i])) for i in (path.argmin(), path.argmax()))
        return _Walk(float(path[-1]), (low, high))

    walk = Summary(of_chunk, _Walk.merge)
    chow_test = _chow(setting, split)

    def conclude(found: Found) -> Suspicion:
        sample = found[sampled]
        searched = unnamed_changes(sample, sample.residuals)
        chow = found[chow_test]
        cusum, shift, row = _cusum(setting, found[walk])
        tests = [chow, *(repair.test for repair in searched)]
        share = max(filter(math.isfinite, map(beyond_chance, tests)), default=math.nan)
        is_large = share > _NOTICEABLE_SHARE or (setting.is_ordered and shift > _NOTICEABLE_SHIFT)
        verdict = verdict_of([*tests, cusum] if setting.is_ordered else tests, is_large, [cusum])
        said = []
        if verdict in ("matters", "negligible"):
            text = "The change accounts for {share:.2g}% of the residual variation, beyond chance."
            said = share_text(Message(text), share)
        if setting.is_ordered and cusum.p_value < DOUBT:
            text = (
                "The residuals' running sum strays furthest at row {row:,}, as a shift of "
                "{shift:.2f} s would make it."
            )
            said.append(Message(text, row=row, shift=shift))
        elif not (setting.is_ordered or cusum.reason):
            said.append(Message("CUSUM means something only if the rows are in order."))
        hint = Advice(Message("For a verdict, give {option.break_at} or {option.order}."))
        if setting.is_ordered:
            hint = Advice(Message("For a verdict, give {option.break_at}."))
        finding = Finding(
            verdict=verdict,
            said=said,
            tests=[chow, cusum, *tests[1:]],
            sizes={"share_of_rss": share, "shift": shift},
            remedies=[hint] if verdict == "untested" else [],
        )

        def repairs(residuals: Residuals) -> list[Repair]:
            named = _named_change(sample, residuals, split) if split else []
            return [*named, *located_changes(sample, residuals)]

        harm = Message("One set of estimates then averages over regimes that differ.")
        return Suspicion(finding, repairs, [harm])

    return Plan([walk, chow_test, sampled], conclude)


def _named_change(sample: Sample, residuals: Residuals, split: Break) -> list[Repair]:
    if split.condition is None:
        later = (sample.numbers >= int(split.text)).astype(np.float64)
    else:
        later = sample.rows.column(split.condition).high
    condition = split.text if split.condition else None
    return best_of("chow", residuals, [own_coefficients(sample, residuals, later, condition)])


def _chow(setting: Setting, split: Break | None) -> Plan[Evidence]:
    if split is None:
        return settled(Evidence("chow", reason=Message("No break was named.")))
    later_rows = Summary(lambda c: c.counted(_regime(split, c)).sum())
    test = setting.added_test("chow", lambda c: _own_columns(c) * _regime(split, c))

    def conclude(found: Found) -> Evidence:
        if not 0 < found[later_rows] < setting.n:
            raise EsquadroError(
                "The break {text} leaves one regime no rows.", text=quoted(split.text)
            )
        return found[test]

    return Plan([later_rows, test], conclude)


def _own_columns(chunk: Chunk) -> Floats:
    """Those that a regime would have coefficients for. It shares any absorbed effects."""
    if chunk.levels is None:
        return chunk.basis
    level = np.full(len(chunk.residual), chunk.projector.ones_norm**-1)
    return chunk.scaled(np.vstack([chunk.raw[:-1], level]))


def _regime(split: Break, chunk: Chunk) -> Floats:
    if split.condition is None:
        return (chunk.numbers() >= int(split.text)).astype(np.float64)
    chosen = chunk.rows.chosen
    part = np.arange(chunk.part.start, chunk.part.stop) if chosen is None else chosen[chunk.part]
    later = Rows(chunk.rows.batch, part, {}, strict=False).column(split.condition).high
    if np.isnan(later).any():
        raise EsquadroError(
            "A gap on row {row} leaves it on neither side of the break {text}. Use {option.where}.",
            row=chunk.numbers()[np.isnan(later).argmax()],
            text=quoted(split.text),
        )
    return later


def _cusum(setting: Setting, walk: _Walk) -> tuple[Evidence, float, int]:
    """Ploberger and Krämer's: the running sum of least-squares residuals is a Brownian bridge."""
    from scipy.special import kolmogorov

    if setting.fit.projection.absorption:
        return (
            Evidence("cusum", reason=Message("Absorbed effects would take up a shift.")),
            math.nan,
            0,
        )
    if setting.fit.design.panel:
        return Evidence("cusum", reason=Message("It is for one series.")), math.nan, 0
    if not setting.fit.projection.spans_constant:
        return Evidence("cusum", reason=Message("It needs an intercept.")), math.nan, 0
    if setting.fit.estimator not in ("ols", "ar1"):
        return Evidence("cusum", reason=Message("It needs rows of equal weight.")), math.nan, 0
    height, row = max((abs(height), row) for height, row in walk.peaks)
    statistic = height / math.sqrt(setting.n)
    p_value = max(float(kolmogorov(statistic)), SMALLEST_P)
    return Evidence("cusum", statistic, p_value), 4 * height / setting.n, row
