"""Times of day, and spans of time that may pass 24 hours. As numbers, both count seconds."""

from collections.abc import Iterable, Sequence

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import quoted

_MICROSECONDS_A_DAY = 86_400_000_000
_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_PYTHON_DAYS = (-719_162, 2_932_896)
"""From 1970."""


class Clock:
    """A column is of times of day until a value does not fit in one."""

    def __init__(self, name: str, is_factor: bool) -> None:
        self._name = name
        self._is_factor = is_factor
        self._is_span: bool | None = None

    def times(self, microseconds: pl.Series) -> pl.Series:
        passes_a_day = not microseconds.is_between(0, _MICROSECONDS_A_DAY, closed="left").all()
        if passes_a_day and self._is_span is False and self._is_factor:
            # The two kinds name their levels differently.
            raise EsquadroError(
                "Column {name} begins with times of day and goes on past 24 hours, so it cannot "
                "be a factor. Use it as a number.",
                name=quoted(self._name),
            )
        self._is_span = self._is_span or passes_a_day
        if self._is_span:
            return microseconds.cast(pl.Duration("us"))
        return (microseconds * 1000).cast(pl.Time)


def in_one_kind(parts: Sequence[pl.Series]) -> list[pl.Series]:
    """Stretches of one column: all as spans, if any is."""
    if not any(part.dtype == pl.Duration for part in parts):
        return list(parts)
    return [part.cast(pl.Duration("us")) if part.dtype == pl.Time else part for part in parts]


def first_far_year(values: pl.Series) -> int | None:
    """The first row whose year Python cannot hold, which is past 9999 or before 1."""
    if not isinstance(values.dtype, pl.Date | pl.Datetime):
        return None
    ticks = values.to_physical().cast(pl.Int64)
    days = (
        ticks // _TICKS_A_DAY[values.dtype.time_unit]
        if isinstance(values.dtype, pl.Datetime)
        else ticks
    )
    return next(iter((~days.is_between(*_PYTHON_DAYS)).arg_true()), None)


def stacked(frames: Sequence[pl.DataFrame], times: Iterable[str]) -> pl.DataFrame:
    """Batches as one table. The columns of `times` may be spans in some, and clocks in others."""
    for name in times:
        parts = zip(frames, in_one_kind([frame[name] for frame in frames]), strict=True)
        frames = [frame.with_columns(part) for frame, part in parts]
    return pl.concat(frames, how="vertical_relaxed")
