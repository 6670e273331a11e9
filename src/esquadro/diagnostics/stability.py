"""Constant parameters: Chow's test at a given break, and the CUSUM of the residuals."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Finding, Setting, not_applicable, verdict_of
from esquadro.document import Command
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Binder
from esquadro.formula.evaluate import Rows
from esquadro.formula.selection import bind_condition
from esquadro.formula.syntax import Node, spell_name
from esquadro.message import Message, quoted
from esquadro.regression.evidence import SMALLEST_P, Evidence
from esquadro.regression.observations import Chunk, Plan, Summary
from esquadro.regression.remedy import rerun
from esquadro.sources import Source

_NOTICEABLE_SHARE, _NOTICEABLE_SHIFT = 0.02, 0.2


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
                'The break is a row number, a value of --order, or a condition such as "ano >= '
                '2000".'
            )
        is_number = source.type_of(order).kind in ("number", "integer")
        value = text.replace(",", ".") if is_number else f"'{text.strip(chr(39))}'"
        text = f"{spell_name(order)} >= {value}"
    return Break(text, bind_condition(text, Binder(source.finder, source.type_of)))


def plan(setting: Setting, split: Break | None) -> Plan[Finding]:
    if setting.fit.options.endog:
        return not_applicable(Message("It is for least squares alone."), "chow", "cusum")

    def walk(chunk: Chunk) -> _Walk:
        path, numbers = np.cumsum(chunk.counted(setting.standard(chunk))), chunk.numbers()
        low, high = ((float(path[i]), int(numbers[i])) for i in (path.argmin(), path.argmax()))
        return _Walk(float(path[-1]), (low, high))

    def conclude(found: dict[str, Any]) -> Finding:
        chow, share = Evidence("chow", reason=Message("No break was named.")), math.nan
        said, remedies = [], list[tuple[Message, Command | None]]()
        if split:
            if not 0 < found["regime"] < setting.n:
                raise EsquadroError(
                    "The break {text} leaves one regime no rows.", text=quoted(split.text)
                )
            chow, share = setting.added_test("chow", found)
        if math.isfinite(share):
            text = (
                "Separate coefficients account for {share:.2g}% of the residual variation, beyond"
                " chance."
            )
            said.append(Message(text, share=round(100 * share, 3)))
        cusum, shift, row = _cusum(setting, found["walk"])
        tests = [chow, cusum] if setting.is_ordered else [chow]
        if setting.is_ordered and not cusum.reason:
            text = (
                "The residuals' running sum strays furthest at row {row:,}, as a shift of "
                "{shift:.2f} s would make it."
            )
            said.append(Message(text, row=row, shift=shift))
        elif not cusum.reason:
            said.append(Message("CUSUM means something only if the rows are in order."))
        is_large = share > _NOTICEABLE_SHARE or (setting.is_ordered and shift > _NOTICEABLE_SHIFT)
        if (verdict := verdict_of(tests, is_large)) == "matters":
            said.append(Message("One set of estimates then averages over regimes that differ."))
            remedies.append(_remedy(setting, split))
        elif verdict == "untested":
            remedies.append((Message("For a verdict, give --break or --order."), None))
        return Finding(
            verdict, said, [chow, cusum], {"share_of_rss": share, "shift": shift}, remedies
        )

    summaries = {"walk": Summary(walk, _Walk.merge)}
    if split:
        summaries["regime"] = Summary(lambda c: c.counted(_regime(split, c)).sum())
        summaries |= setting.added("chow", lambda c: _own_columns(c) * _regime(split, c))
    return Plan(summaries, conclude)


def _own_columns(chunk: Chunk) -> Floats:
    """Those that a regime would have coefficients for. It shares any absorbed effects."""
    if chunk.levels is None:
        return chunk.basis
    level = np.full(len(chunk.residual), chunk.projector.root_mass**-1)
    return chunk.scaled(np.vstack([chunk.raw[:-1], level]))


def _regime(split: Break, chunk: Chunk) -> Floats:
    if split.condition is None:
        return (chunk.numbers() >= int(split.text)).astype(np.float64)
    chosen = chunk.rows.chosen
    part = np.arange(chunk.part.start, chunk.part.stop) if chosen is None else chosen[chunk.part]
    later = Rows(chunk.rows.batch, part, {}, strict=False).column(split.condition).high
    if np.isnan(later).any():
        raise EsquadroError(
            "A gap on row {row} leaves it on neither side of the break {text}. Use --where.",
            row=chunk.numbers()[np.isnan(later).argmax()],
            text=quoted(split.text),
        )
    return later


def _cusum(setting: Setting, walk: _Walk) -> tuple[Evidence, float, int]:
    """Ploberger and Krämer's: the running sum of least-squares residuals is a Brownian bridge."""
    from scipy.special import kolmogorov

    if setting.fit.estimate.absorption:
        return (
            Evidence("cusum", reason=Message("Absorbed effects would take up a shift.")),
            math.nan,
            0,
        )
    if not setting.fit.estimate.solution.has_constant:
        return Evidence("cusum", reason=Message("It needs an intercept.")), math.nan, 0
    if setting.fit.estimator not in ("ols", "ar1"):
        return Evidence("cusum", reason=Message("It needs rows of equal weight.")), math.nan, 0
    height, row = max((abs(height), row) for height, row in walk.peaks)
    statistic = height / math.sqrt(setting.n)
    p_value = max(float(kolmogorov(statistic)), SMALLEST_P)
    return Evidence("cusum", statistic, p_value), 4 * height / setting.n, row


def _remedy(setting: Setting, split: Break | None) -> tuple[Message, Command | None]:
    if split is None or split.condition is None:
        return Message(
            'Name the break as a condition, such as --break "ano >= 2000", to model it.'
        ), None
    design = setting.fit.estimate.layout.design
    right = " + ".join(design.spelt(term) for term in design.terms) or "1"
    crossed = f"({right}) * I({split.text})" if design.terms else f"I({split.text})"
    command = rerun(setting.fit, formula=design.rewritten([crossed]))
    return Message("Give each regime its own coefficients:"), command
