"""Fits of several sets of rows as the fit of them all, from their moments alone."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from esquadro.absorption.effects import Absorption
from esquadro.absorption.merging import merged_effects
from esquadro.absorption.passes import level_pass, precise_pass, within
from esquadro.errors import EsquadroError
from esquadro.formula.design import Design
from esquadro.formula.layout import lay_out
from esquadro.formula.selection import Tally
from esquadro.message import Message, quoted
from esquadro.moments.cells import Union
from esquadro.moments.conversion import as_exact, as_fast
from esquadro.moments.exact import ExactMoments
from esquadro.moments.fast import FastMoments
from esquadro.moments.kernels import choose_kernel
from esquadro.moments.passes import exact_pass
from esquadro.regression.absorbed import absorbed_lengths, solved_within
from esquadro.regression.api import DEFAULT_LEVEL
from esquadro.regression.estimate import Estimate, require_rows
from esquadro.regression.fit import Fit, require_fit
from esquadro.regression.options import FitOptions
from esquadro.regression.prediction import conversions, open_new
from esquadro.regression.solve_exact import solve_exact
from esquadro.regression.solve_fast import solve_fast
from esquadro.sources import ReadOptions, Source
from esquadro.sources.base import fold
from esquadro.sources.cells.spellings import Spellings


class _Part(NamedTuple):
    moments: FastMoments | ExactMoments
    tally: Tally
    absorption: Absorption | None
    digits: int = 15
    """Fewer where exact moments came of merging rounded ones."""


def merge(*fits: Fit | Iterable[Fit]) -> Fit:
    """The fit to the rows of several fits or loaded models of one formula, without those rows."""
    given = [
        require_fit(fit)
        for one in fits
        for fit in (one if isinstance(one, list | tuple) else [one])
    ]
    if not given:
        raise EsquadroError("Give the fits to merge.")
    first = given[0]
    for other in given:
        _require_mergeable(other)
        _require_alike(first, other)
    _require_one_spelling(given)
    if len(
        {
            (fit.n, fit.estimate.solution.factor.tobytes(), fit.estimate.means().tobytes())
            for fit in given
        }
    ) < len(given):
        raise EsquadroError("A model is given twice, so its rows would count double.")
    design = first.estimate.layout.design
    if len({fit.options.where for fit in given}) > 1:
        first = replace(first, options=first.options._replace(where=None))
        design = replace(design, where=None, condition=None)
    return _fit_of(first, design, given, [])


def updated(fit: Fit, new: Any, reading: ReadOptions) -> Fit:
    _require_mergeable(fit)
    design, source = fit.estimate.layout.design, open_new(fit.estimate, new, reading, None)
    texts = {name: type_.kind == "text" for name, type_ in design.types.items()}
    texts = {name: text for name, text in texts.items() if name in design.keys}
    unlike = [
        n
        for n, text in texts.items()
        if (source.type_of(source.finder.find(n)).kind == "text") != text
    ]
    if unlike := unlike or list(conversions(fit.estimate.layout, source)):
        raise EsquadroError(
            "Column {name} is not of the type that it had in the fit. Convert it.",
            name=quoted(unlike[0]),
        )
    merged = _fit_of(fit, design, [fit], [_read(design, source)])
    return replace(
        merged, reading=source.unusual(source.names), merged_files=[*fit.inputs, *source.paths]
    )


def extended(fit: Fit | None, design: Design, source: Source, options: FitOptions) -> Fit:
    """With rows that are known to have the fit's own columns, perhaps with or without weights."""
    parts = [_read(design, source), *([_stored(fit)] if fit else [])]
    if fit and not design.is_weighted:
        design, options = fit.estimate.layout.design, fit.options
    return Fit(_combined(design, parts), fit.level if fit else DEFAULT_LEVEL, [], None, options)


def _fit_of(first: Fit, design: Design, fits: Sequence[Fit], more: list[_Part]) -> Fit:
    estimate = _combined(design, [*map(_stored, fits), *more])
    if estimate.solution.digits < 10 and any(fit.source for fit in fits):
        parts = [
            _read(fit.estimate.layout.design, fit.source) if fit.source else _stored(fit)
            for fit in fits
        ]
        estimate = _combined(design, [*parts, *more])
    return Fit(
        estimate,
        first.level,
        [],
        None,
        first.options,
        merged_files=[path for fit in fits for path in fit.inputs],
    )


def _stored(fit: Fit) -> _Part:
    assert fit.estimate.moments is not None
    digits = fit.digits if fit.estimate.solution.method == "exact" else 15
    return _Part(fit.estimate.moments, fit.estimate.tally, fit.estimate.absorption, digits)


def _read(design: Design, source: Source) -> _Part:
    """Precisely, since what the rows will be merged with is unknown."""
    if not design.absorbed:
        moments, tally = exact_pass(design, source)
        require_rows(design, tally)
        return _Part(moments, tally, None)
    found = level_pass(design, source, choose_kernel(source.rows, len(design.dense)))
    require_rows(design, found.tally)
    moments, absorption = precise_pass(
        design, source, found.moments.cells, within(found)[1], found.tally
    )
    return _Part(moments, found.tally, absorption)


def _combined(design: Design, parts: Sequence[_Part]) -> Estimate:
    tally, moments = (
        reduce(Tally.merge, (part.tally for part in parts)),
        [part.moments for part in parts],
    )
    cells = sorted({cell for one in moments for cell in one.cells})
    layout, absorption, fast = lay_out(design, cells, tally.n), None, None
    everything = Union(cells, cells)
    if effects := [(part.absorption, part.moments.cells) for part in parts if part.absorption]:
        between, absorption = merged_effects(effects, everything)
        moments.append(between)
    if any(isinstance(one, FastMoments) for one in moments):
        with suppress(OverflowError), np.errstate(all="ignore"):
            shifted = len(design.dense) * (design.starts_with_constant and not absorption)
            fast = reduce(FastMoments.merge, (as_fast(one, shifted) for one in moments)).spread(
                everything
            )
    if fast:
        observations = tally.n - (absorption.dummies.rank if absorption else 0)
        taken = absorbed_lengths(layout, absorption) if absorption else None
        if solution := solve_fast(fast, layout, observations, False, None, taken):
            solution = solution._replace(digits=min(solution.digits, *(p.digits for p in parts)))
            return Estimate(layout, fast, solution, tally, absorption)
    exact = reduce(ExactMoments.merge, map(as_exact, moments)).spread(everything)
    if absorption:
        estimate = solved_within(exact, layout, tally, absorption)
    else:
        estimate = Estimate(layout, exact, solve_exact(exact, layout), tally)
    rounded = [one.spread(everything) for one in moments if isinstance(one, FastMoments)]
    digits = min(
        estimate.solution.digits, _digits(estimate, rounded), *(part.digits for part in parts)
    )
    return estimate._replace(solution=estimate.solution._replace(digits=digits))


def _digits(estimate: Estimate, rounded: Sequence[FastMoments]) -> int:
    """What the rounding of some moments leaves of an exact solution, as `solve_fast` reckons it."""
    layout, solution = estimate.layout, estimate.solution
    present, units = layout.positions >= 0, solution.exponents.astype(np.intc)
    whitening, kept = solution.whitening(), ~solution.aliased
    exposure, summing = np.zeros(estimate.size), 0.0
    for moments in rounded:
        shift = np.ldexp(
            moments.shift[layout.positions] * present, units[layout.constant, None] - units
        )
        errors = np.ldexp(np.abs(moments.error[layout.positions]) * present, -2 * units)
        shifted, weights = whitening.copy(), solution.relations[:, -1].copy()
        shifted[layout.constant] += shift[:, :-1] @ whitening
        weights[layout.constant] += shift @ weights
        exposure += np.square(whitening[kept] @ shifted.T) @ errors[:-1]
        summing += np.square(weights) @ errors
    variances, rss = (
        np.vecdot(whitening, whitening)[kept],
        solution.residual_norms[-1] ** 2 or summing or 1.0,
    )
    sizes = np.maximum(
        np.square(solution.relations[:-1, -1][kept]), variances * rss / max(estimate.df_residual, 1)
    )
    worst = max(*np.sqrt(exposure * summing / sizes), *(exposure / variances), summing / rss, 1e-15)
    return max(int(-math.log10(worst)), 0)


def _require_mergeable(fit: Fit) -> None:
    if fit.errors or fit.estimate.moments is None:
        raise EsquadroError(
            "Robust errors, GLS and instruments depend on every residual, so such a fit cannot "
            "take in more rows. Merge plain fits, or fit all the rows together."
        )
    if fit.estimate.layout.design.standardisers:
        raise EsquadroError(
            "center() and scale() depend on the rows, so such a fit cannot take in more. Use a "
            "fixed centre, as in I(x - 50)."
        )


def _require_alike(first: Fit, other: Fit) -> None:
    def traits(fit: Fit) -> list[tuple[Message, str]]:
        design = fit.estimate.layout.design
        terms = design.rewritten([design.spelt(term) for term in design.terms])
        kinds = {fold(n): design.types[n].kind for n in design.model_keys if n in design.types}
        spelt = (
            f"{name} {kind.replace('integer', 'number')}" for name, kind in sorted(kinds.items())
        )
        return [
            (Message("formulas"), terms),
            (Message("weights"), f"{fit.options.weights or '-'}, {fit.options.freq or '-'}"),
            (Message("types of columns"), ", ".join(spelt)),
        ]

    for (what, mine), (_, theirs) in zip(traits(first), traits(other), strict=True):
        if fold(mine).replace(" ", "") != fold(theirs).replace(" ", ""):
            raise EsquadroError(
                "The models have different {what}, so they do not merge: {one} and {other}.",
                what=what,
                one=quoted(mine),
                other=quoted(theirs),
            )


def _require_one_spelling(fits: Sequence[Fit]) -> None:
    """Read as one table, Angus and ANGUS would have been one level."""
    seen: dict[str, Spellings] = {}
    for fit in fits:
        for name, levels in fit.estimate.text_levels().items():
            known = seen.setdefault(fold(name), Spellings((), levels))
            for spelt, usual in known.clashes(levels).items():
                raise EsquadroError(
                    "Column {name} has {one} in one model and {other} in another. Spell them "
                    "alike.",
                    name=quoted(name),
                    one=quoted(usual),
                    other=quoted(spelt),
                )
