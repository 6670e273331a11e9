"""Rows held in memory: all of them up to a limit, and past it, runs spread through the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers, Mask
from esquadro.diagnostics.auxiliary import Setting
from esquadro.diagnostics.residuals import Residuals, residuals_of, standardised
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Numeric
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input
from esquadro.formula.selection import Tally
from esquadro.formula.syntax import Name
from esquadro.formula.terms import Term
from esquadro.linear.fit import Fit
from esquadro.message import Message
from esquadro.models.support import Support
from esquadro.moments.keys import key_frame, numbered
from esquadro.questions import UnclearError
from esquadro.resistance.start import lots
from esquadro.rows.chunks import Chunk
from esquadro.rows.keyed import group_sums
from esquadro.rows.plans import Found, Plan, Summary
from esquadro.sources import Batch, as_series

MOST_SAMPLED = 5000
_RUN = 50
_WIDEST = 200
_MOST_OTHERS = 24
_MOST_LOOKED_AT = 200
Value = TypeVar("Value")


class Slope(NamedTuple):
    """A term of one numeric column."""

    term: Term
    values: Floats
    key: str | None
    """Of its input, if it is that as it stands."""


@dataclass(frozen=True, eq=False)
class Sample:
    """A row appears once for each observation that it stands for."""

    setting: Setting
    white: Floats
    """The fit's basis, unless it is too wide or not that of least squares; and its residual."""
    numbers: Integers
    follows: Mask
    """Whether each row but the first comes straight after the last, in one series."""
    scale: Floats
    fitted: Floats
    rows: Rows
    others: Sequence[str]
    """The columns that the model does not use."""
    least_response: float
    """Of all the rows."""
    _codes: dict[tuple[str, ...], Integers] = field(default_factory=dict, init=False)

    @property
    def size(self) -> int:
        return len(self.numbers)

    @property
    def is_whole(self) -> bool:
        return self.size == self.setting.n

    @property
    def has_basis(self) -> bool:
        return len(self.white) > 1

    @cached_property
    def residuals(self) -> Residuals:
        columns = (
            self.white
            if self.has_basis
            else np.vstack([self._whiten(np.ones((1, self.size))), self.white])
        )
        df = self.setting.fit.df_residual if self.is_whole else self.size - len(columns) + 1
        return residuals_of(columns, df, self._whiten)

    @cached_property
    def slopes(self) -> list[Slope]:
        design = self.setting.fit.design
        found = []
        for term in design.terms:
            match term:
                case (Numeric((node,)),):
                    key = (
                        node.name if isinstance(node, Name) and node.name in design.types else None
                    )
                    found.append(Slope(term, self.rows.column(node).high, key))
        return found

    @cached_property
    def response(self) -> Floats:
        return self.rows.column(self.setting.fit.design.target).high

    def codes(self, *keys: str) -> Integers:
        """For each row, its group by these columns, from 0. Gaps are groups of their own."""
        if keys not in self._codes:
            self._codes[keys] = self._numbered(keys)
        return self._codes[keys]

    def _numbered(self, keys: Sequence[str]) -> Integers:
        frame = key_frame(self.rows, keys).fill_nan(None)
        _, codes = numbered(frame)
        has_gap = frame.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy()
        codes = np.where(has_gap, -1 - np.arange(self.size), codes)
        return np.unique(codes, return_inverse=True)[1]

    def holds_series(self, key: str) -> bool:
        """Whether the rows of each group mostly come one after another."""
        codes = self.codes(key)
        pairs = max(int(self.follows.sum()), 1)
        possible = min(self.size - int(codes.max()) - 1, pairs)
        return bool(
            possible > 0.4 * pairs and (np.diff(codes) == 0)[self.follows].sum() > 0.8 * possible
        )

    def correlation(self, values: Floats) -> float:
        """Of successive values."""
        centred = standardised(values)
        products = (centred[1:] * centred[:-1])[self.follows]
        return float(products.sum() / max(len(products), 1) / (np.square(centred).mean() or 1))

    def _whiten(self, columns: Floats) -> Floats:
        columns = columns * self.scale
        absorbed = self.setting.fit.design.absorbed if self.is_whole else ()
        for keys in absorbed * (1 if len(absorbed) == 1 else 5):
            columns = less_group_means(columns, self.codes(*keys), self.scale)
        return columns


def less_group_means(columns: Floats, codes: Integers, scale: Floats, share: Any = 1.0) -> Floats:
    """Of columns that `scale` has weighted; or less a `share` of each group's mean."""
    groups = int(codes.max()) + 1
    means = group_sums(columns * scale, codes, groups).T / np.bincount(codes, scale**2)
    less: Floats = columns - (means * share)[:, codes] * scale
    return less


def picks(chunk: Chunk, tally: Tally) -> tuple[Integers, Integers]:
    """The places of the chunk's sampled rows, and their places in the data."""
    chosen = chunk.rows.chosen
    within = np.arange(chunk.part.start, chunk.part.stop) if chosen is None else chosen[chunk.part]
    places = within + chunk.rows.batch.start
    counts = chunk.counted(np.ones(len(places)))
    if tally.n > MOST_SAMPLED and tally.repeats:
        counts = np.floor(counts * (MOST_SAMPLED / tally.n) + lots(places + 1))
    elif tally.n > MOST_SAMPLED:
        counts = np.where(places // _RUN % -(-tally.n // MOST_SAMPLED) == 0, counts, 0)
    picked = np.repeat(np.arange(len(places)), counts.astype(np.int64))
    return picked, places[picked]


def sample_plan(setting: Setting, keys: Sequence[str], others: Sequence[str]) -> Plan[Sample]:
    """`keys` are the inputs that the pass reads."""
    fit = setting.fit
    tally = fit.projection.tally
    has_basis = fit.supports(Support.LEAST_SQUARES) and fit.projection.size <= _WIDEST
    first = 0 if has_basis else -1

    def of_chunk(chunk: Chunk) -> Floats:
        picked, places = picks(chunk, tally)
        ones = np.ones(len(chunk.residual))
        starts = 0 * ones if chunk.edges is None else chunk.edges[:-1]
        own = [chunk.numbers(), starts, chunk.scaled(ones), setting.fitted(chunk)]
        white = chunk.white[first:, picked]
        white[-1] /= setting.sigma
        return np.vstack([places, *(values[picked] for values in own), white])

    def of_batch(rows: Rows, parts: list[Floats]) -> list[tuple[Floats, pl.DataFrame]]:
        figures = np.hstack(parts)
        within = figures[0].astype(np.int64) - rows.batch.start
        columns = (as_series(rows.batch.columns[key][within]) for key in keys)
        return [(figures, pl.DataFrame([own.alias(str(j)) for j, own in enumerate(columns)]))]

    def conclude(found: Found) -> Sample:
        parts, frames = zip(*found[held], strict=True)
        (places, numbers, starts, scale, fitted), white = np.split(np.hstack(parts), [5])
        columns = pl.concat(frames, how="vertical_relaxed").get_columns()
        batch = Batch(dict(zip(keys, columns, strict=True)), 0, len(places))
        is_next = (np.diff(places // _RUN) < 2) | (tally.n <= MOST_SAMPLED)
        return Sample(
            setting=setting,
            white=white,
            numbers=numbers.astype(np.int64),
            follows=is_next & (starts[1:] == 0),
            scale=scale,
            fitted=fitted,
            rows=Rows(batch, None, fit.design.learnt, strict=False),
            others=others,
            least_response=float(found[least]),
        )

    held = Summary(of_chunk, add, of_batch)
    least = Summary(lambda c: c.rows.column(fit.design.target).high[c.part].min(), min)
    return Plan([held, least], conclude)


class Others(NamedTuple):
    """Columns that the model does not use, and that might name subjects or times."""

    names: Sequence[str]
    fault: Message | None = None
    """What kept one or all of them from being read."""


def with_other_columns(fit: Fit, work: Callable[[Others], Value]) -> Value:
    """A fault in those columns does not stop the `work`."""
    others = _other_columns(fit)
    while True:
        try:
            return work(others)
        except EsquadroError as error:
            if not others.names:
                raise
            column = error.question.column if isinstance(error, UnclearError) else None
            rest = [name for name in others.names if name != column]
            others = Others(rest if column in others.names else (), error.message)


def _other_columns(fit: Fit) -> Others:
    source = fit.rows()
    used = {Input.of(key).column for key in fit.design.model_keys}
    kinds = {}
    fault = None
    for name in [name for name in source.names if name not in used][:_MOST_LOOKED_AT]:
        try:
            kinds[name] = source.type_of(name).kind
        except EsquadroError as error:
            fault = fault or error.message
    usable = (name for name, kind in kinds.items() if kind != "other")
    return Others(sorted(usable, key=lambda name: kinds[name] == "number")[:_MOST_OTHERS], fault)
