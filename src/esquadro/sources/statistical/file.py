"""A SAS, Stata or SPSS file as a source."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.sources.base import Batch, ColumnType, Decision, NameFinder, as_series, fold
from esquadro.sources.binary import TypedFile
from esquadro.sources.frames import explained
from esquadro.sources.options import Settings
from esquadro.sources.statistical.calendars import calendar_of
from esquadro.sources.statistical.exact import ExactReader
from esquadro.sources.times import Clock

try:
    from polars_readstat import ScanReadstat, scan_readstat
except ModuleNotFoundError as error:
    raise EsquadroError(
        "SAS, Stata and SPSS files need polars-readstat, which is not built for Windows or Linux "
        "on ARM. Save the data as CSV, or install polars-readstat in a Python for x64."
    ) from error

# How the first two bytes of a UTF-8 character look when read as Latin-1 or cp1252.
_MISREAD = "[\xc2-\xf4][\x80-\xbf\u0152-\u2122]"
_LOST = "\ufffd"
_XPT_RECORD = 80
_FIRST_UNICODE_STATA = 118


class StatisticalFile(TypedFile):
    """Special missing values are gaps. Labelled codes stay numbers, as in their own programs."""

    def __init__(self, path: Path, label: Message, settings: Settings) -> None:
        self._path = path.absolute()
        self._suffix = path.suffix.lower()
        with explained(label):
            size = path.stat().st_size
            # A transport file declares no count of rows, but comes in whole records.
            if self._suffix == ".xpt" and size % _XPT_RECORD:
                raise EsquadroError("{file} is truncated. Copy it again.", file=label)
            metadata = ScanReadstat(str(self._path)).metadata
            query = scan_readstat(str(self._path), missing_string_as_null=True, preserve_order=True)
            self._declared_rows: int | None = metadata.get("row_count")
            self._rows = self._declared_rows or size // max(metadata.get("row_length", size), 1)
            stata = metadata["version"] if self._suffix == ".dta" else 0
            is_old_stata = 0 < stata < _FIRST_UNICODE_STATA
            # These declare no encoding. Any bytes are Latin-1, and UTF-8 is mended afterwards.
            is_undeclared = is_old_stata or self._suffix == ".xpt"
            self._encoding = settings.encoding or ("iso-8859-1" if is_undeclared else None)
            self._cuts_text = is_old_stata or settings.encoding is not None
            self._drops_long_text = stata > _FIRST_UNICODE_STATA
            variables = metadata.get("variables") or metadata.get("columns", ())
            if any(_LOST in f"{v['name']}{v['label']}" for v in variables):
                titles = self._exact_reader().names_and_titles()
                query = query.select(pl.nth(j).alias(name) for j, name in enumerate(titles))
                pairs = zip(variables, titles.items(), strict=True)
                variables = [v | {"name": name, "label": title} for v, (name, title) in pairs]
        super().__init__(query, label, settings)
        self._variables = {variable["name"]: variable for variable in variables}
        self._calendars = {
            name: calendar
            for name, variable in self._variables.items()
            if self._schema.get(name) != pl.String
            and (calendar := calendar_of(self._suffix, variable))
        }
        factors = NameFinder(settings.factors)
        self._clocks = {name: Clock(name, bool(factors.matches(name))) for name in self._calendars}
        self._mended: set[str] = set()

    def title_of(self, name: str) -> str | None:
        title = self._variables.get(name, {}).get("label")
        return title if title and fold(title) != fold(name) else None

    def decisions(self, names: Sequence[str]) -> list[Decision]:
        mended = Decision(Message("UTF-8 text, though the file declares another encoding"))
        return [mended] if self._mended.intersection(names) else []

    def _own_type(self, name: str) -> ColumnType:
        if name in self._calendars:
            return ColumnType(self._calendars[name].kind)
        labels = self._variables.get(name, {}).get("value_labels") or {}
        # Special missing values can have labels too.
        coded = tuple(item for item in labels.items() if not item[0].startswith("MISSING"))
        return super()._own_type(name)._replace(labels=coded or None)

    def _own_batches(self, names: Sequence[str]) -> Iterator[Batch]:
        exact = self._exact_reader()
        rows = 0
        doubtful = [
            name for name in names if name in self._calendars or self._schema[name] == pl.String
        ]
        for batch in super()._own_batches(names):
            read = {name: as_series(batch.columns[name]) for name in doubtful}
            with explained(self._label):
                read |= exact.columns(self._misread(read), batch.start, batch.size)
                right = {name: self._corrected(name, values) for name, values in read.items()}
            yield batch._replace(columns={**batch.columns, **right})
            rows += batch.size
        if rows < (self._declared_rows or 0):
            raise EsquadroError(
                "{file} is truncated: it declares {declared:,} rows and holds {rows:,}. Copy it "
                "again.",
                file=self._label,
                declared=self._declared_rows,
                rows=rows,
            )

    def _count(self) -> int | None:
        return self._declared_rows

    def _exact_reader(self) -> ExactReader:
        return ExactReader(self._path, self._encoding, self._rows)

    def _misread(self, read: Mapping[str, pl.Series]) -> dict[str, pl.DataType]:
        """The columns to read again, with their types in the file.

        polars-readstat cuts accented text short in old Stata files and loses it in transport files.
        It drops times past 24 hours, SPSS's fractions of a second, and strL in Stata's format 119.
        """
        misread: dict[str, pl.DataType] = {}
        for name, values in read.items():
            if values.dtype == pl.String:
                is_long = self._variables[name].get("type") == "StrL"
                is_lost = self._cuts_text or (is_long and self._drops_long_text)
                if is_lost or values.str.contains(_LOST, literal=True).any():
                    misread[name] = pl.String()
            elif values.dtype == pl.Time or (
                values.dtype == pl.Datetime
                and (self._suffix == ".sav" or self._calendars[name].unit != "datetime")
            ):
                misread[name] = pl.Float64()
        return misread

    def _corrected(self, name: str, values: pl.Series) -> pl.Series:
        if values.dtype == pl.String:
            return self._mend(name, values)
        if values.dtype == pl.Datetime:
            return values
        calendar = self._calendars[name]
        values = calendar.values(calendar.counts(values))
        return self._clocks[name].times(values) if calendar.unit == "time" else values

    def _mend(self, name: str, text: pl.Series) -> pl.Series:
        """SAS writes whatever bytes it is given under its session's encoding."""
        changes = {}
        for value in text.filter(text.str.contains(f"{_MISREAD}|[\x80-\x9f]")).unique():
            with suppress(UnicodeError):
                codes = b"".join(c.encode("latin-1" if c < "\u0100" else "cp1252") for c in value)
                changes[value] = codes.decode("cp1252", errors="replace")
                changes[value] = codes.decode()
                self._mended.add(name)
        return text.replace(changes) if changes else text
