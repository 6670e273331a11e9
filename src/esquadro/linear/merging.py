"""Fits of several sets of rows as the fit of them all, from their moments alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from esquadro.errors import EsquadroError
from esquadro.formula.design import Design
from esquadro.linear.estimation import Estimation
from esquadro.linear.figures import LinearModel
from esquadro.message import Message, quoted
from esquadro.models.model import require
from esquadro.models.new_rows import conversions, open_new, text_levels
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.solving.from_rows import exact_moments_of
from esquadro.solving.ladder import Moments
from esquadro.solving.merging import combined, moments_of, ready_to_merge
from esquadro.sources import ReadOptions, Source
from esquadro.sources.base import fold
from esquadro.sources.cells.spellings import Spellings

Linear = TypeVar("Linear", bound=LinearModel)

_MERGING = Message("Merging")
_DIGITS_WORTH_REREADING = 10


def merged(fits: Sequence[Linear]) -> Linear:
    first = fits[0]
    for other in fits:
        _require_mergeable(other)
        _require_alike(first, other)
    _require_one_spelling(fits)
    _require_distinct(fits)
    design = first.design
    if len({fit.request.where for fit in fits}) > 1:
        first = replace(first, request=first.request._replace(where=None))
        design = replace(design, where=None, condition=None)
    return _fit_of(first, design, fits, [])


def updated(fit: Linear, new: Any, reading: ReadOptions) -> Linear:
    _require_mergeable(fit)
    design = fit.design
    source = open_new(design, _text_levels(fit), new, reading, None)
    kinds = {name: own.kind for name, own in design.types.items() if name in design.keys}
    unlike = [
        name
        for name, kind in kinds.items()
        if (source.type_of(source.finder.find(name)).kind == "text") != (kind == "text")
    ]
    if unlike := unlike or list(conversions(design, source)):
        raise EsquadroError(
            "Column {name} is not of the type that it had in the fit. Convert it.",
            name=quoted(unlike[0]),
        )
    whole = _fit_of(fit, design, [fit], [exact_moments_of(design, source)])
    files = [*fit.inputs, *source.paths]
    return replace(whole, reading=source.unusual(source.names), earlier_files=files)


def extended(
    fit: LinearModel | None, request: Request, design: Design, source: Source
) -> tuple[Request, Estimation]:
    """With rows that are known to have the fit's own columns, perhaps with or without weights."""
    parts = [exact_moments_of(design, source)]
    if fit:
        parts.append(_moments_of(fit))
    if fit and not design.is_weighted:
        request = fit.request
        design = fit.design
    return request, Estimation(combined(design, parts))


def _fit_of(first: Linear, design: Design, fits: Sequence[Linear], more: list[Moments]) -> Linear:
    projection = combined(design, [*map(_moments_of, fits), *more])
    if projection.solution.digits < _DIGITS_WORTH_REREADING and any(fit.source for fit in fits):
        parts = (
            exact_moments_of(fit.design, fit.source) if fit.source else moments_of(fit.projection)
            for fit in fits
        )
        projection = combined(design, [*parts, *more])
    request = first.request._replace(data=None, reading={}, client=None)
    files = [path for fit in fits for path in fit.inputs]
    return type(first)(request, Estimation(projection), earlier_files=files)


def _moments_of(fit: LinearModel) -> Moments:
    """An alias that the rows proved does not show in rounded moments."""
    if fit.source and fit.projection.aliased.any():
        return moments_of(ready_to_merge(fit.projection, fit.source))
    return moments_of(fit.projection)


def _text_levels(fit: LinearModel) -> dict[str, Sequence[str]]:
    return text_levels(fit.design, fit.layout.levels, fit.projection.absorption)


def _require_distinct(fits: Sequence[LinearModel]) -> None:
    projections = (fit.projection for fit in fits)
    marks = {(one.tally.n, one.factor().tobytes(), one.means().tobytes()) for one in projections}
    if len(marks) < len(fits):
        raise EsquadroError("A model is given twice, so its rows would count double.")


def _require_mergeable(fit: LinearModel) -> None:
    require(fit, _MERGING, Support.MERGING)
    if fit.design.learners:
        raise EsquadroError(
            "center(), scale() and splines depend on the rows, so such a fit cannot take in more. "
            "Use a fixed centre, as in I(x - 50), or fit all the rows together."
        )
    if fit.design.has_lags:
        raise EsquadroError("A lag may lie among other rows, so fit all the rows together.")


def _require_alike(first: LinearModel, other: LinearModel) -> None:
    def traits(fit: LinearModel) -> list[tuple[Message, str]]:
        design = fit.design
        terms = design.rewritten([design.spelt(term) for term in design.terms])
        kinds = {fold(n): design.types[n].kind for n in design.model_keys if n in design.types}
        spelt = (
            f"{name} {kind.replace('integer', 'number')}" for name, kind in sorted(kinds.items())
        )
        return [
            (Message("formulas"), terms),
            (Message("weights"), f"{fit.request.weights or '-'}, {fit.request.freq or '-'}"),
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


def _require_one_spelling(fits: Sequence[LinearModel]) -> None:
    """Read as one table, Angus and ANGUS would have been one level."""
    seen: dict[str, Spellings] = {}
    for fit in fits:
        for name, levels in _text_levels(fit).items():
            known = seen.setdefault(fold(name), Spellings((), levels))
            for spelt, usual in known.clashes(levels).items():
                raise EsquadroError(
                    "Column {name} has {one} in one model and {other} in another. Spell them "
                    "alike.",
                    name=quoted(name),
                    one=quoted(usual),
                    other=quoted(spelt),
                )
