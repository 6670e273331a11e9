"""Dates and times as they are typed in a condition."""

import re
from datetime import UTC, datetime, time, tzinfo
from zoneinfo import ZoneInfo

from esquadro.errors import EsquadroError
from esquadro.message import quoted
from esquadro.sources import ColumnType

_SECONDS_A_DAY = 86_400


def typed_moment(value: str | float, column: ColumnType, condition: str) -> float:
    """In the unit that its column has as a number, and in that column's time zone."""
    try:
        if column.kind == "time":
            clock = time.fromisoformat(value) if isinstance(value, str) else None
            return clock.hour * 3600.0 + clock.minute * 60 + clock.second if clock else float(value)
        moment = datetime.fromisoformat(_first_day(str(value)))
    except ValueError as error:
        raise EsquadroError(
            "In {text}, write the date as '2020-12-31' or '2020-12-31 23:59', or the time as "
            "'23:59', in quotes.",
            text=quoted(condition),
        ) from error
    seconds = moment.replace(tzinfo=moment.tzinfo or _zone(column.zone)).timestamp()
    return seconds / _SECONDS_A_DAY if column.kind == "date" else seconds


def _first_day(text: str) -> str:
    """Of a month or a quarter."""
    if quarter := re.fullmatch("([0-9]{4})Q([1-4])", text):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01"
    return f"{text}-01" if re.fullmatch("[0-9]{4}-[0-9]{2}", text) else text


def _zone(name: str | None) -> tzinfo | None:
    if name is None or name == "UTC":
        return UTC
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
