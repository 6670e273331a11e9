"""The numbers in which SAS, Stata and SPSS keep dates and times, by their display formats."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import polars as pl

from esquadro.sources.base import Kind

Unit = Literal["date", "datetime", "time", "week", "month", "quarter", "half", "year"]

_SECONDS_A_DAY = 86_400
_SAS_LANGUAGE = "(?:EUR|[A-Z]{3})DF"
_SAS: dict[Unit, str] = {
    "datetime": f"DATETIME|DATEAMPM|DT[A-Z]+|MDYAMPM|NLDATM[A-Z]*|[BE]8601D[NTXZ]|IS8601D[NTZ]"
    f"|{_SAS_LANGUAGE}DT",
    "time": "TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM[A-Z]+|(?:[BE]|IS)8601[LT][MXZ]",
    "date": "DATE|DAY|DOWNAME|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|JULDAY|JULIAN"
    "|MONNAME|MONTH|MONYY|QTRR?|WEEK(?:DAT[EX]|DAY|[UVW])|WORDDAT[EX]|YEAR|YYMON|YYWEEK[UVW]"
    f"|NLDATE[A-Z]*|(?:[BE]|IS)8601DA|MINGUO|NENGO|{_SAS_LANGUAGE}(?:D[DENW]|DWN|M[NY]|W[DK]X)",
}
_STATA: dict[Unit, str] = {
    "datetime": "t[cC]",
    "date": "t?d",
    "week": "tw",
    "month": "tm",
    "quarter": "tq",
    "half": "th",
    "year": "ty",
}
_SPSS: dict[Unit, tuple[int, ...]] = {
    "date": (20, 23, 24, 28, 29, 30, 38, 39),
    "datetime": (22, 41),
    "time": (21, 25, 40),
}
_MONTHS_IN = {"month": 1, "quarter": 3, "half": 6}
_STATA_WEEKS_A_YEAR = 52
_DAY_ZERO = {"1960": -3653, "1582": -141_428}
"""In days from 1970."""


class Calendar(NamedTuple):
    unit: Unit
    day_zero: int
    counts_a_day: float
    """What the file's number grows by in a day, for dates and times."""

    @property
    def kind(self) -> Kind:
        match self.unit:
            case "datetime" | "time":
                return self.unit
        return "integer" if self.unit == "year" else "date"

    def counts(self, read: pl.Series) -> pl.Series:
        """The file's own numbers, from what polars-readstat has made of them."""
        if isinstance(read.dtype, pl.Duration):
            return read.dt.total_microseconds() / 1e6
        if read.dtype == pl.Date:
            days = read.to_physical().cast(pl.Int64) - self.day_zero
            return days * self.counts_a_day if self.unit == "date" else days
        return read

    def values(self, counts: pl.Series) -> pl.Series:
        """Times come in microseconds."""
        count = pl.first().cast(pl.Float64).fill_nan(None)
        return counts.to_frame().select(self._value(count)).to_series()

    def _value(self, count: pl.Expr) -> pl.Expr:
        whole = count.floor().cast(pl.Int64, strict=False)
        if self.unit == "year":
            return whole
        if self.unit == "week":
            january = pl.date(1960 + whole // _STATA_WEEKS_A_YEAR, 1, 1)
            return january + pl.duration(weeks=whole % _STATA_WEEKS_A_YEAR)
        if self.unit in _MONTHS_IN:
            months = whole * _MONTHS_IN[self.unit]
            return pl.date(1960 + months // 12, months % 12 + 1, 1)
        if self.unit == "date":
            days = (count / self.counts_a_day).floor() + self.day_zero
            return days.cast(pl.Int32).cast(pl.Date)
        # The whole part apart, since seconds from 1582 have no digits to spare for microseconds.
        each = round(1e6 * _SECONDS_A_DAY / self.counts_a_day)
        microseconds = whole * each + ((count - whole) * each).round().cast(pl.Int64)
        if self.unit == "time":
            return microseconds
        return (microseconds + self.day_zero * _SECONDS_A_DAY * 10**6).cast(pl.Datetime("us"))


def calendar_of(suffix: str, variable: Mapping[str, Any]) -> Calendar | None:
    """From polars-readstat's description of a numeric variable."""
    if suffix == ".sav":
        unit = next((u for u, codes in _SPSS.items() if variable["format_type"] in codes), None)
        return unit and Calendar(unit, _DAY_ZERO["1582"], _SECONDS_A_DAY)
    text = variable.get("format") or ""
    if suffix == ".dta":
        unit = next((u for u, code in _STATA.items() if re.match(f"%-?{code}", text)), None)
        # Stata has no times of day, only moments that are shown without their date.
        if unit == "datetime" and re.fullmatch(
            r"%-?t[cC](?:[Hh]{1,2}|MM|SS|s+|[AaPp.]+[Mm.]*|[:_])+", text
        ):
            unit = "time"
        counts_a_day = 1000 * _SECONDS_A_DAY if unit in ("datetime", "time") else 1
    else:
        name = re.sub(r"[0-9]*\.?[0-9]*$", "", text.upper())
        unit = next((u for u, names in _SAS.items() if re.fullmatch(names, name)), None)
        counts_a_day = 1 if unit == "date" else _SECONDS_A_DAY
    return unit and Calendar(unit, _DAY_ZERO["1960"], counts_a_day)
