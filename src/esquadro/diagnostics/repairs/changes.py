"""Parameters that change in one series: at a break, or by a steady drift."""

import math
from collections.abc import Callable

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.findings import Repair
from esquadro.diagnostics.repairs.terms import Extension, best_of, with_formula
from esquadro.diagnostics.residuals import Residuals, standardised
from esquadro.diagnostics.sample import Sample
from esquadro.formula.blocks import level_name
from esquadro.formula.syntax import Name, spell_name
from esquadro.message import Message
from esquadro.models.remedy import Advice
from esquadro.models.request import Request
from esquadro.sources import as_series

_TRIES = 9


def unnamed_changes(sample: Sample, residuals: Residuals) -> list[Repair]:
    """A break at the best of each tenth of the series, and a trend."""
    if not _is_one_series(sample):
        return []
    cuts = _cuts(0, sample.size)
    breaks = [_all_change(sample, residuals, cut) for cut in cuts]
    return [*best_of("best_break", residuals, breaks), *_trend(sample, residuals)]


def located_changes(sample: Sample, residuals: Residuals) -> list[Repair]:
    """With each break followed to its very row."""
    if not _is_one_series(sample):
        return []
    found = _trend(sample, residuals)
    for change in (_all_change, _level_changes):
        cuts = _cuts(0, sample.size)
        reach = sample.size
        while True:
            options = [change(sample, residuals, cut) for cut in cuts]
            additions = residuals.additions("best_break", [option.columns for option in options])
            best = max(range(len(cuts)), key=lambda j: additions[j].gain)
            if (reach := -(-reach // 5)) <= 1:
                break
            cut = cuts[best]
            cuts = [
                cut,
                *_cuts(max(cut - reach // 2 - 1, 0), min(cut + reach // 2 + 1, sample.size)),
            ]
        for repair in best_of("best_break", residuals, [options[best]]):
            score = repair.score - math.log(sample.size)
            found.append(repair._replace(test=repair.test.best_of(3 * _TRIES), score=score))
    return found


def own_coefficients(
    sample: Sample, residuals: Residuals, later: Floats, condition: str | None
) -> Extension:
    """For the rows that are `later`, which a `condition` may name."""
    design = sample.setting.fit.design
    columns = np.vstack([residuals.basis * later, residuals.whiten(later[None])])
    if not design.absorbed:
        columns = columns[:-1]
    right = " + ".join(map(design.spelt, design.terms))
    crossed = f"({right}) * I({condition})" if right else f"I({condition})"
    text = Message("Give each regime its own coefficients:")
    return Extension(condition, columns, _advice(text, condition and design.rewritten([crossed])))


def _is_one_series(sample: Sample) -> bool:
    design = sample.setting.fit.design
    return sample.setting.is_ordered and not (design.panel or design.absorbed)


def _cuts(start: int, stop: int) -> list[int]:
    return sorted(
        {max(round(start + (stop - start) * (i + 1) / (_TRIES + 1)), 1) for i in range(_TRIES)}
        - {stop}
    )


def _all_change(sample: Sample, residuals: Residuals, cut: int) -> Extension:
    return own_coefficients(sample, residuals, _from(sample, cut), _condition(sample, cut))


def _level_changes(sample: Sample, residuals: Residuals, cut: int) -> Extension:
    condition = _condition(sample, cut)
    formula = condition and sample.setting.fit.design.amended(f"+ I({condition})")
    advice = _advice(Message("Let the level shift there:"), formula)
    return Extension(condition, residuals.whiten(_from(sample, cut)[None]), advice)


def _trend(sample: Sample, residuals: Residuals) -> list[Repair]:
    order = sample.setting.order
    times = np.arange(sample.size, dtype=np.float64)
    formula = None
    if order and sample.setting.fit.rows().type_of(order).kind != "text":
        times = sample.rows.column(Name(order)).high
        formula = sample.setting.fit.design.amended(f"+ {spell_name(order)}")
    advice = _advice(Message("The level drifts. Add a trend:"), formula)
    return best_of(
        "trend", residuals, [Extension(None, residuals.whiten(standardised(times)[None]), advice)]
    )


def _from(sample: Sample, cut: int) -> Floats:
    return (np.arange(sample.size) >= cut).astype(np.float64)


def _condition(sample: Sample, cut: int) -> str | None:
    if (order := sample.setting.order) is None:
        return None
    times = as_series(sample.rows.values(order))
    value = level_name(times[cut]) if times.dtype.is_numeric() else f"'{times[cut]}'"
    return f"{spell_name(order)} >= {value}"


def _advice(text: Message, formula: str | None) -> Callable[[Request], list[Advice]]:
    if formula:
        return with_formula(text, formula)
    text = Message(
        "To model it, name the time with {option.order}, or the break as a condition, such as "
        "{option.break_at:ano >= 2000}."
    )
    return lambda _: [Advice(text)]
