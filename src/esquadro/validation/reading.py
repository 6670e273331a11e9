"""From a source to its folds: the rows themselves where they are few, and else their sums."""

from dataclasses import replace
from functools import reduce

import numpy as np

from esquadro import limits
from esquadro.arrays import Floats, Integers
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import compact
from esquadro.formula.design import Design
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.linear.fit import Fit
from esquadro.linear.wide import Wide
from esquadro.message import Message
from esquadro.models.model import Model, require
from esquadro.models.request import Request
from esquadro.models.subject import Subject, described
from esquadro.models.support import Support
from esquadro.moments.learning import with_learnt
from esquadro.parallel import ordered_map, single_blas_thread, thread_count
from esquadro.rows.held import HeldRows, hold
from esquadro.sources import Source
from esquadro.validation.assigning import MOST_OWN_FOLDS, Folding
from esquadro.validation.folds import Folds, HeldFolds, SummedFolds
from esquadro.validation.summing import CutGroupsError, checked_sums, summed_folds

_FEW_ROWS = 2000
_ROWS_A_COLUMN = 5
_BLOCK_CELLS = 1 << 19


def folds_of_data(request: Request, source: Source, folding: Folding | None) -> Folds:
    """With no `folding`, all the rows are one fold."""
    if folding and folding.column:
        folding = folding._replace(column=source.finder.find(folding.column))
        request = request.without(folding.more)
    design = request.design(source, may_be_wide=True)
    if design.random or request.estimator != LEAST_SQUARES or request.cov:
        raise EsquadroError(
            "The lasso and PLS take weights and absorbed factors, but no random terms, "
            "instruments, GLS or {option.cov}."
        )
    return _of_design(request, with_learnt(design, source), source, folding)


def folds_of_model(model: Model, folding: Folding | None, analysis: Message) -> Folds:
    """For the rows and the terms of a least-squares fit, or of wide data."""
    if isinstance(model, Wide) and not (folding and folding.column):
        return folds_of_rows(model.subject, model.held, model.is_centred, folding)
    if not isinstance(model, Wide):
        require(model, analysis, Support.PROJECTION, Support.LEAST_SQUARES, Support.ROWS)
    if model.request.estimator != LEAST_SQUARES:
        raise EsquadroError("{analysis} is for plain or weighted least squares.", analysis=analysis)
    source = model.rows()
    if folding and folding.column:
        folding = folding._replace(column=source.finder.find(folding.column))
    rows = model.projection.tally.used if isinstance(model, Fit) else 0
    return _of_design(model.request._replace(cov=None), model.design, source, folding, rows)


def _of_design(
    request: Request, design: Design, source: Source, folding: Folding | None, known_rows: int = 0
) -> Folds:
    if not design.terms:
        raise EsquadroError("The model has no predictor that varies, so nothing to shrink.")
    width = len(design.parts)
    most = (
        max(_FEW_ROWS, _ROWS_A_COLUMN * width)
        if width <= limits.DESIGN_COLUMNS
        else limits.WIDE_CELLS
    )

    def of_rows(most_rows: int) -> Folds | None:
        more = folding.more if folding else ()
        if known_rows > most_rows or not (found := hold(design, source, most_rows, more)):
            return None
        held, layout = found
        subject = Subject(lambda: described(request, source, layout))
        return folds_of_rows(subject, held, design.intercept, folding)

    narrow = replace(design, most_columns=limits.DESIGN_COLUMNS)
    try:
        return of_rows(most) or summed_folds(request, narrow, source, folding)
    except CutGroupsError as error:
        if folds := of_rows(limits.CUT_GROUP_CELLS // error.width):
            return folds
        raise


def folds_of_rows(
    subject: Subject,
    held: HeldRows,
    is_centred: bool,
    folding: Folding | None,
    places: Integers | None = None,
) -> Folds:
    """The caller may give the rows' `places` among the folds."""
    rows = len(held.target)
    are_dealt = False
    if places is None and folding is None:
        places = np.zeros(rows, np.int64)
    elif places is None and folding:
        places, are_dealt = _places(held, folding)
    assert places is not None
    _, places = compact(places, int(places.max()) + 1)
    weights = np.bincount(places, None if held.scale is None else np.square(held.scale))
    description = (
        folding.description(len(weights), are_dealt)
        if folding
        else Message("{count} folds", count=len(weights))
    )
    counts = np.bincount(places, held.counts)
    shared = (subject, held.tally, is_centred, held.absorption)
    sizes = (weights.astype(np.float64), counts.astype(np.float64), description)
    width = len(held.columns)
    folds = HeldFolds(*shared, np.zeros(width + 1), *sizes, held, places)
    if (
        held.absorption
        or rows < _ROWS_A_COLUMN * width
        or len(weights) * (width + 2) ** 2 > 20 * rows * width
    ):
        return folds
    shift = np.append(_middles(held.columns), _middles(held.target)) * is_centred
    return SummedFolds(*shared, shift, *sizes, _sums(folds, shift))


def _places(held: HeldRows, folding: Folding) -> tuple[Integers, bool]:
    """And whether a column's levels were dealt among the folds."""
    rows = len(held.target)
    if not folding.column:
        if rows <= max(_FEW_ROWS, _ROWS_A_COLUMN * len(held.columns)):
            return folding.of_few(rows), False
        return folding.of_numbers(
            held.keys.numbers() if held.keys else np.arange(1, rows + 1)
        ), False
    assert held.keys is not None
    names, codes = folding.levels(held.keys)
    if len(names) > MOST_OWN_FOLDS:
        return np.array(list(map(folding.dealt, names)))[codes], True
    return np.argsort(np.argsort(names))[codes], False


def _middles(values: Floats) -> Floats:
    return np.asarray(np.median(values[..., :: values.shape[-1] // 23 | 1], axis=-1), np.float64)


def _sums(folds: HeldFolds, shift: Floats) -> Floats:
    held = folds.held
    size = len(shift) + 1

    step = max(_BLOCK_CELLS // size, 100 * len(folds), 8 * size * len(folds) * (size > 250))

    def of_rows(part: slice) -> Floats:
        """They are put in order of fold while they are in the cache."""
        places = folds.places[part].astype(np.int16)
        order = places.argsort(kind="stable")
        columns = held.columns.T[part].take(order, axis=0).astype(np.float64, copy=False)
        columns -= shift[:-1]
        ends = np.column_stack([np.ones(len(order)), held.target[part].take(order) - shift[-1]])
        if held.scale is not None:
            columns *= (scale := held.scale[part].take(order)[:, None])
            ends *= scale
        total = np.empty((len(folds), size, size))
        cuts = np.bincount(places, minlength=len(folds)).cumsum()[:-1]
        with np.errstate(all="ignore"):
            for own, middle, edges in zip(
                total, np.split(columns, cuts), np.split(ends, cuts), strict=True
            ):
                own[1:-1, 1:-1] = middle.T @ middle
                own[:: size - 1, 1:-1] = edges.T @ middle
                own[1:-1, :: size - 1] = own[:: size - 1, 1:-1].T
                own[:: size - 1, :: size - 1] = edges.T @ edges
        return total

    parts = [slice(start, start + step) for start in range(0, len(held.target), step)]
    threads = thread_count() if parts[1:] else 1
    with single_blas_thread(threads > 1):
        return checked_sums(reduce(np.add, ordered_map(of_rows, parts, threads)), shift)
