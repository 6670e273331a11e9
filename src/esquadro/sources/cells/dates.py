"""Dates and times in their usual spellings, in English and Portuguese."""

from typing import NamedTuple

import polars as pl

from esquadro.sources.base import Kind

_MONTHS = (
    *("jan", "feb fev", "mar", "apr abr", "may mai", "jun"),
    *("jul", "aug ago", "sep set", "oct out", "nov", "dec dez"),
)
MONTH_NUMBERS = {name: str(n) for n, names in enumerate(_MONTHS, 1) for name in names.split()}
MONTH = f"({'|'.join(MONTH_NUMBERS)})[a-zç]*\\.?"
_YEAR = "([0-9]{4}|[0-9]{2})"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[ap]m)?"
_ZONE = "(?: ?(?:z|utc|[-+][0-9]{2}(?::?[0-9]{2})?))?"
_TAIL = f"(?:(?:[t:]|,? +)({_CLOCK}{_ZONE}))?$"
# Each spelling's groups, then the time. "a" and "b" are the day and the month, in either order.
_SPELLINGS = {
    "ymd": f"^([0-9]{{4}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}}){_TAIL}",
    "aby": f"^([0-9]{{1,2}})[-/]([0-9]{{1,2}})[-/]{_YEAR}{_TAIL}",
    "dmy": rf"^([0-9]{{1,2}})\.([0-9]{{1,2}})\.([0-9]{{4}}){_TAIL}",
    "dMy": f"^([0-9]{{1,2}})(?: de |[-/ ])?{MONTH}(?: de |[-/ ]|, )?{_YEAR}{_TAIL}",
    "Mdy": f"^{MONTH} ([0-9]{{1,2}}),? ([0-9]{{4}}){_TAIL}",
    "my": "^(0?[1-9]|1[0-2])/((?:19|20)[0-9]{2})(:)?$",
    "My": f"^{MONTH}(?: de |[-/ ]){_YEAR}(:)?$",
}
# Past 24 hours the seconds are needed: 25:30 may be of minutes.
_SPAN = r"^-?[0-9]{1,9}:[0-5][0-9]:[0-5][0-9](?:[.,][0-9]+)?$"
_ONLY_CLOCK = f"^{_CLOCK}$|{_SPAN}"
_SHORT_YEAR = "[-/ a-z][0-9]{2}(?:$|[ t:,])"


class DateSurvey(NamedTuple):
    kind: Kind | None
    """What most of the cells are, if dates or times."""
    order: str | None
    """Either "dmy" or "mdy", if the cells show which."""
    ambiguous: str | None
    """A cell that the order would change."""


def survey_dates(cells: pl.Series) -> DateSurvey:
    cells = cells.drop_nulls().unique().sort().str.to_lowercase()
    if 2 * cells.str.contains(_ONLY_CLOCK).sum() > len(cells):
        return DateSurvey("time", None, None)
    if 2 * cells.str.contains("|".join(_SPELLINGS.values())).sum() <= len(cells):
        return DateSurvey(None, None, None)
    timed = _parts(cells, "dmy")["time"].str.contains("[1-9]|m").any()
    parts = cells.str.extract_groups(_SPELLINGS["aby"]).struct.unnest()
    first, second = (parts.to_series(j).cast(pl.Int32) for j in (0, 1))
    lead = int((first > 12).sum()) - int((second > 12).sum())
    if not lead and len(cells) > 12:
        # A monthly series of over a year, or else the first days of January year after year.
        lead = int((first == 1).all() and second.n_unique() == 12)
        lead -= int((second == 1).all() and first.n_unique() == 12)
    changed = cells.filter(first != second)
    order = None if not lead else "dmy" if lead > 0 else "mdy"
    return DateSurvey("datetime" if timed else "date", order, changed[0] if len(changed) else None)


def short_years(cells: pl.Series) -> set[int]:
    """The years that are written with two digits."""
    distinct = cells.drop_nulls().unique().str.to_lowercase()
    suspects = distinct.filter(
        distinct.str.contains(_SHORT_YEAR)
        & ~distinct.str.contains("[0-9]{4}[-/.]|[-/.][0-9]{4}(?:$|[ t,])")
    )
    if suspects.is_empty():
        return set()
    years = _parts(suspects, "dmy")["y"].drop_nulls().unique()
    return {int(year) for year in years if len(year) == 2}


def parse_dates(cells: pl.Series, kind: Kind, order: str, first_year: int) -> pl.Series:
    """Null where a cell is not of the kind. Times with a zone are moved to UTC."""
    distinct = cells.drop_nulls().unique()
    parsed = _parts(distinct.str.to_lowercase(), order).select(_moment(kind, first_year))
    return _looked_up(cells, distinct, parsed.to_series())


def parse_times(cells: pl.Series) -> pl.Series:
    """In microseconds; null where a cell is no time of day, nor a span such as 26:30:00."""
    distinct = cells.drop_nulls().unique()
    time = pl.col("time")
    is_span = time.str.contains(_SPAN)
    sign = pl.when(time.str.starts_with("-")).then(-1).otherwise(1)
    microseconds = pl.when(time.str.contains(_ONLY_CLOCK)).then(sign * _microseconds(is_span))
    parsed = distinct.str.to_lowercase().to_frame("time").select(microseconds)
    return _looked_up(cells, distinct, parsed.to_series())


def _looked_up(cells: pl.Series, distinct: pl.Series, parsed: pl.Series) -> pl.Series:
    return cells.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)


def _parts(cells: pl.Series, order: str) -> pl.DataFrame:
    """The year, month, day and time of each cell, as text."""
    found: dict[str, list[pl.Series]] = {"y": [], "m": [], "d": [], "time": []}
    for letters, pattern in _SPELLINGS.items():
        if letters != "ymd" and not cells.str.contains(pattern).any():
            continue
        groups = cells.str.extract_groups(pattern).struct.unnest().get_columns()
        for letter, group in zip(
            [*(order if letters == "aby" else letters), "time"], groups, strict=True
        ):
            found[letter.lower()].append(group.replace(MONTH_NUMBERS) if letter == "M" else group)
    parts = pl.select(pl.coalesce(groups).alias(name) for name, groups in found.items())
    return parts.with_columns(pl.col("d").fill_null("1"))  # A month stands for its first day.


def _moment(kind: Kind, first_year: int) -> pl.Expr:
    year = pl.col("y").cast(pl.Int32)
    pivoted = (year - first_year) % 100 + first_year
    year = pl.when(pl.col("y").str.len_bytes() == 2).then(pivoted).otherwise(year)
    day = pl.concat_str(year, "m", "d", separator="-").str.to_date("%Y-%m-%d", strict=False)
    if kind == "date":
        return pl.when(pl.col("time").is_null() | (_microseconds() == 0)).then(day)
    zone = pl.col("time").str.extract_groups("([-+])([0-9]{2}):?([0-9]{2})?$").struct
    minutes = zone[1].cast(pl.Int64) * 60 + zone[2].cast(pl.Int64).fill_null(0)
    ahead = (minutes * pl.when(zone[0] == "-").then(-1).otherwise(1)).fill_null(0) * 60_000_000
    clock = pl.when(pl.col("time").is_null()).then(0).otherwise(_microseconds() - ahead)
    return day.cast(pl.Datetime("us")) + clock.cast(pl.Duration("us"))


def _microseconds(is_span: pl.Expr | bool = False) -> pl.Expr:
    """Since midnight, for the column "time"; null if it is no time of day, nor a span."""
    pattern = "^-?([0-9]+):([0-9]+)(?::([0-9]+)(?:[.,]([0-9]{1,6})[0-9]*)?)? ?([ap]m)?"
    groups = pl.col("time").str.extract_groups(pattern).struct
    hour = groups[0].cast(pl.Int64)
    minute = groups[1].cast(pl.Int64)
    second = groups[2].cast(pl.Int64).fill_null(0)
    fraction = groups[3].str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    valid = ((hour < 24) | is_span) & (minute < 60) & (second < 60)
    hour = pl.when(groups[4].is_null()).then(hour).otherwise(hour % 12 + 12 * (groups[4] == "pm"))
    return pl.when(valid).then(((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction)
