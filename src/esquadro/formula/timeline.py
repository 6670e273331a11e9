"""Which row comes k steps of time before each, within its unit of a panel."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats, Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.sources import ColumnType

Scale = Literal["value", "day", "weekday", "month", "second"]
# Of a step: decimal years such as 1950.083 are rounded.
_UNEVEN = 0.1
_FEWEST_WEEKDAYS = 11
_STEPS = {
    "value": Message("{step:g}"),
    "day": Message("{step:g} day(s)"),
    "weekday": Message("one working day"),
    "month": Message("{step:g} month(s)"),
    "second": Message("{step:g} second(s)"),
}


class TimeStep(NamedTuple):
    """What one step of time is. It is learnt from the data fitted, and saved with the model."""

    scale: Scale
    step: float

    @property
    def words(self) -> Message:
        return _STEPS[self.scale].filled(step=self.step)


class Timing(NamedTuple):
    order: str
    units: tuple[str, ...] = ()
    """The columns that tell one series from another."""
    time_step: TimeStep = TimeStep("value", 1.0)


class Timeline:
    """All the rows of the data that have a time and a unit, sorted by both."""

    def __init__(self, times: pl.Series, units: Sequence[pl.Series], name: str) -> None:
        columns = [column.alias(str(j)) for j, column in enumerate([*units, times])]
        frame = pl.DataFrame(columns).fill_nan(None).with_row_index("row").drop_nulls()
        frame = frame.sort(frame.columns[1:])
        self._name = name
        self._height = len(times)
        self._rows = frame["row"].to_numpy().astype(np.int64)
        self._times = frame[:, -1]
        self._continues = ~starts_of_runs(frame.get_columns()[1:-1], frame.height)[1:]
        require_one_row_a_time(self._times, self._continues, self._rows + 1, name)

    def time_step(self) -> TimeStep:
        """The shortest step that the data take, on the calendar that suits them."""
        scale = _scale_of(self._times)
        steps = np.diff(_on_scale(self._times, scale))[self._continues]
        if not len(steps):
            raise EsquadroError(
                "No unit has two times in {name}, so no row has a lag.", name=quoted(self._name)
            )
        return TimeStep(scale, float(np.median(steps[steps < 1.5 * steps.min()])))

    def earlier(self, lag: int, time_step: TimeStep) -> pl.Series:
        """For each row of the data, the place of that row, or null."""
        if self._times.dtype in (pl.Date, pl.Datetime) or time_step.scale in ("value", "month"):
            steps = np.diff(_on_scale(self._times, time_step.scale)) / time_step.step
        else:
            raise EsquadroError(
                "Column {name} held dates in the fit, and does not here.", name=quoted(self._name)
            )
        whole = np.rint(steps)
        if (is_uneven := self._continues & ((np.abs(steps - whole) > _UNEVEN) | (whole < 1))).any():
            place = int(is_uneven.argmax())
            raise EsquadroError(
                "Lags need times in even steps, and {name} goes from {one} to {other} (row {row}), "
                "where a step is {step}. Order by a column that counts the periods.",
                name=quoted(self._name),
                one=str(self._times[place]),
                other=str(self._times[place + 1]),
                row=self._rows[place + 1] + 1,
                step=time_step.words,
            )
        # Any step past the lag is as good as another, and a new unit is such a step.
        whole = np.where(self._continues, np.minimum(whole, lag + 1), lag + 1)
        periods = np.cumsum(np.append(0, whole))[: len(self._rows)]
        before = np.searchsorted(periods, periods - lag)
        exists = periods[before] == periods - lag
        places = np.full(self._height, -1)
        places[self._rows[exists]] = self._rows[before[exists]]
        return pl.Series(places).replace(-1, None)


def starts_of_runs(columns: Sequence[pl.Series], rows: int) -> Mask:
    """The first row, and each that differs from the one before."""
    starts: Mask = np.arange(rows) == 0
    for column in columns:
        starts[1:] |= (column[1:] != column[:-1]).to_numpy()
    return starts


def require_one_row_a_time(times: pl.Series, continues: Mask, numbers: Integers, name: str) -> None:
    """`continues` says whether each row but the first is of the same unit as the last."""
    if (is_tied := (times[1:] == times[:-1]).to_numpy() & continues).any():
        place = int(is_tied.argmax())
        first, second = sorted(numbers[place : place + 2])
        raise EsquadroError(
            "Rows {first} and {second} are tied: both have {value} in {name}. An order needs "
            "one row at each time. If the rows are of several series, name their column with "
            "{option.panel}.",
            first=first,
            second=second,
            value=str(times[place]),
            name=quoted(name),
        )


def require_orderable(name: str, own: ColumnType) -> None:
    if own.kind == "text" and not own.levels:
        raise EsquadroError(
            "Column {name} holds text, which has no sure order. Order by a number or a date.",
            name=quoted(name),
        )


def _scale_of(times: pl.Series) -> Scale:
    if times.dtype.is_numeric():
        values = times.to_numpy()
        is_coded_month = (values // 100 >= 1800) & (values // 100 <= 2200)
        is_coded_month &= np.isin(values % 100, range(1, 13))
        return "month" if is_coded_month.all() else "value"
    if times.dtype not in (pl.Date, pl.Datetime):
        return "value"
    if times.dtype == pl.Datetime and times.dt.time().n_unique() > 1:
        return "second"
    days = times.dt.date().unique()
    if days.dt.day().n_unique() == 1 or (days == days.dt.month_end()).all():
        return "month"
    is_working = (days.dt.weekday() <= 5).all() and days.dt.weekday().n_unique() == 5
    return "weekday" if is_working and len(days) >= _FEWEST_WEEKDAYS else "day"


def _on_scale(times: pl.Series, scale: Scale) -> Floats:
    if scale == "month" and times.dtype.is_numeric():
        times = times // 100 * 12 + times % 100
    elif scale == "month":
        times = times.dt.year() * 12 + times.dt.month()
    elif scale == "second":
        times = (times.dt.epoch("us") - times.dt.epoch("us")[:1].sum()) / 1e6
    elif scale == "weekday":
        return np.busday_count("1970-01-01", times.dt.date().to_numpy()).astype(np.float64)
    elif scale == "day":
        times = times.dt.date()
    return times.to_physical().cast(pl.Float64).to_numpy()
