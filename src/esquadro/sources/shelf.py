"""A file that is analysed again and again, whose columns are each parsed once."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import RLock
from typing import NamedTuple

import polars as pl

from esquadro import limits
from esquadro.message import Message
from esquadro.progress import progress
from esquadro.sources.base import Batch, Decision, Source, as_series, batch_rows, spans
from esquadro.sources.files import Files
from esquadro.sources.options import ReadOptions, Settings
from esquadro.sources.times import in_one_kind

_MOST_OPEN = 6


class _Parsed(NamedTuple):
    values: pl.Series
    decisions: list[Decision]


class Shelf:
    """It serves as `data`. A file of too many cells is streamed each time, in flat memory."""

    def __init__(self, path: Path, name: str) -> None:
        """Messages and commands have the `name`."""
        self.path = path
        self.name = name
        self.lock = RLock()
        self.columns: dict[tuple[object, ...], _Parsed] = {}
        self.is_too_large = path.stat().st_size > 8 * limits.SHELVED_CELLS
        self._sources: dict[tuple[str, ...], Source] = {}
        self._state = ""

    def opened(self, settings: Settings, mentioned: Sequence[str]) -> Source:
        if settings.every_row or settings.as_text:
            return Files([str(self.path)], settings, self.name)
        reading = repr([getattr(settings, name) for name in ReadOptions.__annotations__])
        key = (repr(sorted(set(settings.factors))), repr(mentioned), repr(settings.copied))
        with self.lock:
            if (state := f"{reading} {self.stamp}") != self._state:
                self._state = state
                self.columns = {}
                self._sources = {}
            source = self._sources.pop(key, None) or _Shelved(self, settings, mentioned)
            self._sources = dict(list(self._sources.items())[1 - _MOST_OPEN :]) | {key: source}
            return source

    def another(self) -> "Shelf":
        """The same file, which holds nothing."""
        shelf = Shelf(self.path, self.name)
        shelf.is_too_large = True
        return shelf

    @property
    def stamp(self) -> tuple[int, int] | None:
        """It changes with the file."""
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns


class _Shelved(Files):
    def __init__(self, shelf: Shelf, settings: Settings, mentioned: Sequence[str]) -> None:
        super().__init__([str(shelf.path)], settings, shelf.name)
        self._shelf = shelf
        self._columns = shelf.columns
        self._mentioned = tuple(mentioned)
        self._factors = {own for name in settings.factors for own in self.finder.matches(name)}

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        keys = {name: self._key(name) for name in names}
        with self._shelf.lock:
            self._parse([name for name, key in keys.items() if key not in self._columns])
        found = {name: own.values for name, key in keys.items() if (own := self._columns.get(key))}
        heights = set(map(len, found.values()))
        if len(found) < len(keys) or len(heights) != 1:
            yield from super().batches(names)
            return
        (rows,) = heights
        for start, size in spans(rows, batch_rows(len(names))):
            columns = {name: values.slice(start, size) for name, values in found.items()}
            yield Batch(columns, start, size, (start + size) / rows)

    def decisions(self, names: Sequence[str]) -> list[Decision]:
        parsed = filter(None, (self._columns.get(self._key(name)) for name in names))
        every = (*super().decisions(names), *(one for own in parsed for one in own.decisions))
        return list({repr(one.text.stored()): one for one in every}.values())

    def _key(self, name: str) -> tuple[object, ...]:
        """All that a column's values depend on, besides the options for reading."""
        is_text = self.type_of(name).kind == "text"
        is_copied = name in self.settings.copied
        return name, name in self._factors, is_copied, self._mentioned if is_text else ()

    def _parse(self, names: Sequence[str]) -> None:
        if not names or self._shelf.is_too_large:
            return
        room = limits.SHELVED_CELLS - sum(len(own.values) for own in self._columns.values())
        batches = []
        with progress(Message("Reading the rows")) as bar:
            for batch in super().batches(names):
                if (batch.start + batch.size) * len(names) > room:
                    self._shelf.is_too_large = True
                    return
                batches.append(batch)
                bar.reach(batch.share)
        for name in names if batches else ():
            parts = in_one_kind([as_series(batch.columns[name]) for batch in batches])
            alike = [part.to_frame("") for part in parts]
            values = pl.concat(alike, how="vertical_relaxed", rechunk=True).to_series()
            self._columns[self._key(name)] = _Parsed(values, super().decisions([name]))
