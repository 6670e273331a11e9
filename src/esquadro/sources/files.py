"""Paths, globs and standard input as one table."""

import glob
import hashlib
import io
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from esquadro.errors import EsquadroError
from esquadro.front_end import front_end
from esquadro.message import Message, listed, quoted
from esquadro.questions import Choice, Question, UnclearError
from esquadro.sources.base import HELD_CELLS, Batch, ColumnType, Decision, Source
from esquadro.sources.binary import ColumnarFile
from esquadro.sources.containers import Spool
from esquadro.sources.formats import open_file
from esquadro.sources.frames import Columns, explained
from esquadro.sources.options import Settings

STANDARD_INPUT = "-"


@runtime_checkable
class _Divisible(Protocol):
    """A file that workers can share."""

    def pieces(self, wanted: int) -> list[tuple[int, int]]: ...

    def keep(self, one: int, other: int, /) -> None:
        """Read only this one of the pieces."""


class Files(Source):
    """The rows of each file in turn. All but the first are open only while they are read."""

    def __init__(
        self, patterns: Sequence[str], settings: Settings, shown_as: str | None = None
    ) -> None:
        self._spools: list[Spool] = []
        self.paths = [path for pattern in patterns for path in expanded(pattern)]
        self.settings = settings._replace(files=max(settings.files, len(self.paths)))
        self._labels = [_label(Path(shown_as or path)) for path in self.paths]
        self._readable = [self._rereadable(path) for path in self.paths]
        self._stamps = [_stamp(path) for path in self._readable]
        _refuse_repeats(self._readable, self._labels)
        self._first = open_file(self._readable[0], self._labels[0], self.settings, self._spools)
        self.names = self._first.names
        self._types: dict[str, ColumnType] = {}
        self._later_decisions: dict[str, Decision] = {}
        self._held_names: list[str] = []
        self._held: list[Batch] | None = None
        self._may_cut_text = True
        self._has_cut_text = False

    def type_of(self, name: str) -> ColumnType:
        if name not in self._types:
            self._types[name] = self._first.type_of(name)
            for _, source in self._sources():
                if not source.is_empty(own := source.finder.find(name)):
                    self._types[name] = source.type_of(own)
                    break
        return self._types[name]

    def copy_as_typed(self, names: Sequence[str]) -> None:
        super().copy_as_typed(names)
        self._first.copy_as_typed(names)

    def digests(self) -> list[str]:
        """The SHA-256 of each file."""
        found = []
        for index, path in enumerate(self._readable):
            with explained(self._labels[index]), path.open("rb") as stream:
                found.append(hashlib.file_digest(stream, "sha256").hexdigest())
            self._require_unchanged(index)
        return found

    def learn(self, decisions: Sequence[Decision]) -> None:
        """What was settled in reading a later file, or by a worker."""
        self._later_decisions |= {str(decision.text): decision for decision in decisions}

    def __reduce__(self) -> tuple[Any, ...]:
        """A job for workers may mention the table, which they read only by `parts`."""
        return Columns, ({}, 0)

    def title_of(self, name: str) -> str | None:
        return self._first.title_of(name)

    def hold(self, names: Sequence[str]) -> None:
        self._held_names = list(dict.fromkeys(names))
        self._held = None

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        if not (self._held_names and set(names) <= set(self._held_names)):
            return self._read(names)
        held = self._read_and_held() if self._held is None else self._held
        return (b._replace(columns={name: b.columns[name] for name in names}) for b in held)

    def _read_and_held(self) -> Iterator[Batch]:
        names = self._held_names
        held = []
        for batch in self._read(names):
            held.append(batch)
            if (batch.start + batch.size) * len(names) > HELD_CELLS:
                held.clear()
                self._held_names = []
            yield batch
        self._held = held

    def _read(self, names: Sequence[str]) -> Iterator[Batch]:
        start = 0
        total = sum(size for size, _ in self._stamps) or 1
        done = 0
        for index, source in self._sources():
            own = [self._agreeing(name, source, index) for name in names]
            size = self._stamps[index][0]
            rows = 0
            self._require_unchanged(index)
            for batch in source.batches(own):
                columns = {name: batch.columns[key] for name, key in zip(names, own, strict=True)}
                share = None if batch.share is None else (done + size * batch.share) / total
                yield Batch(columns, start + batch.start, batch.size, share)
                rows += batch.size
            self._require_unchanged(index)
            start = start + rows
            done = done + size
            if index:
                self.learn(source.decisions(own))

    def decisions(self, names: Sequence[str]) -> list[Decision]:
        found = {str(d.text): d for d in self._first.decisions(names)} | self._later_decisions
        several = Decision(Message("{count} files as one table", count=len(self.paths)))
        return [several, *found.values()] if self.paths[1:] else list(found.values())

    def parts(self, wanted: int) -> list[Callable[[], Source]]:
        """Each opens its share of the rows, in any process that sees the same files."""
        if self._spools and self._readable != [path.absolute() for path in self.paths]:
            raise EsquadroError("Workers cannot read standard input or a pipe. Save it to a file.")
        parts: list[Callable[[], Source]] = []
        settings = self.settings._replace(are_own_conventions=len(self.paths) == 1)
        for index, source in self._sources():
            self._require_unchanged(index)
            pieces: Sequence[tuple[int, int] | None] = []
            is_typed = isinstance(source, ColumnarFile)
            if isinstance(source, _Divisible) and (is_typed or self._may_cut_text):
                pieces = source.pieces(-(-wanted // len(self.paths)))
                self._has_cut_text |= bool(pieces) and not is_typed
            parts += (
                partial(_Part, self.paths[index].absolute(), settings, self._types, rows)
                for rows in pieces or [None]
            )
        return parts

    def stop_cutting_text(self) -> bool:
        """Whether that changes the parts."""
        had_cut = self._has_cut_text
        self._may_cut_text &= not had_cut
        self._has_cut_text = False
        return had_cut

    def _sources(self) -> Iterator[tuple[int, Source]]:
        yield 0, self._first
        for index in range(1, len(self.paths)):
            spools: list[Spool] = []
            source = open_file(self._readable[index], self._labels[index], self.settings, spools)
            lacking = [name for name in self.names if not source.finder.matches(name)]
            extra = [name for name in source.names if not self.finder.matches(name)]
            if lacking or extra:
                raise EsquadroError(
                    "The columns of {file} disagree with those of {first}: only one of the two has "
                    "{names}. Files read as one table need the same columns.",
                    file=self._labels[index],
                    first=self._labels[0],
                    names=listed([*lacking, *extra]),
                )
            yield index, source

    def _agreeing(self, name: str, source: Source, index: int) -> str:
        """The file's own spelling of a name, once its column is seen to hold the same kind."""
        own = source.finder.find(name)
        expected = self.type_of(name)
        found = source.type_of(own)
        numbers = {expected.kind, found.kind} <= {"number", "integer"}
        if expected.labels != found.labels:
            raise EsquadroError(
                "Column {name} has other value labels in {file} than in {first}. Code them alike.",
                name=quoted(name),
                file=self._labels[index],
                first=self._labels[0],
            )
        if expected.kind != found.kind and not numbers and not source.is_empty(own):
            unclear = Message(
                "The files disagree: column {name} is of type {found} in {file}, but {expected} in "
                "an earlier one. Make them alike, if that is a slip.",
                name=quoted(name),
                found=found.kind,
                file=self._labels[index],
                expected=expected.kind,
            )
            choice = Choice(
                Message("the column holds codes"), {"text": [*self.settings.text, name]}
            )
            raise UnclearError(Question(unclear, [choice], self._labels[index], column=name))
        return own

    def _rereadable(self, path: Path) -> Path:
        """Some fits read the rows twice, and a pipe can be read only once."""
        if path.is_file() and str(path) != STANDARD_INPUT:
            return path.absolute()
        with explained(_label(path)):
            if str(path) == STANDARD_INPUT:
                self._spools.append(Spool(sys.stdin.buffer if sys.stdin else io.BytesIO()))
            else:
                with path.open("rb") as stream:
                    self._spools.append(Spool(stream))
        return self._spools[-1].path

    def _require_unchanged(self, index: int) -> None:
        if _stamp(self._readable[index]) != self._stamps[index]:
            raise EsquadroError(
                "{file} has changed since it was first read. Fit it again.",
                file=self._labels[index],
            )


class _Part(Files):
    """One file of a table, or some of its rows, with the types that the whole was given."""

    def __init__(
        self,
        path: Path,
        settings: Settings,
        types: Mapping[str, ColumnType],
        rows: tuple[int, int] | None,
    ) -> None:
        super().__init__([str(path)], deepcopy(settings))
        self._types = {self.finder.find(name): type_ for name, type_ in types.items()}
        if rows and isinstance(self._first, _Divisible):
            self._first.keep(*rows)


def expanded(pattern: str) -> list[Path]:
    """Windows shells leave globs to us. What exists under the very name is no glob."""
    path = Path(os.path.expanduser(pattern))  # noqa: PTH111 (Path's raises on an unknown user)
    if pattern == STANDARD_INPUT:
        return [path]
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a name that is too long)
        raise EsquadroError(
            '"{path}" is a folder. Name a file, or several as in {example}.',
            path=pattern,
            example=front_end().text(str(path / "*.csv")),
        )
    if os.path.exists(path):  # noqa: PTH110
        if not (path.is_file() or path.is_fifo()):
            raise EsquadroError('"{path}" is a device, not a file.', path=pattern)
        return [path]
    folder = next((own for own in path.parents if os.path.isdir(own)), Path())  # noqa: PTH112
    rest = str(path.relative_to(folder))
    within = glob.glob(rest, root_dir=folder, recursive=True)  # noqa: PTH207
    matches = [folder / match for match in within]
    # Excel leaves a lock file beside a workbook that is open.
    files = [match for match in matches if match.is_file() and not match.name.startswith("~$")]
    if not files:
        raise EsquadroError(
            'There is no file "{path}". Check the name and the folder.', path=pattern[:300]
        )
    return sorted(files, key=_natural_order)


def _natural_order(path: Path) -> list[str]:
    """part2 before part10."""
    return [
        piece.zfill(20) if piece.isdigit() else piece for piece in re.split("([0-9]+)", str(path))
    ]


def _refuse_repeats(paths: Sequence[Path], labels: Sequence[Message]) -> None:
    seen = set()
    for path, label in zip(paths, labels, strict=True):
        if (resolved := path.resolve()) in seen:
            raise EsquadroError(
                "{file} is given twice, so its rows would count double.", file=label
            )
        seen.add(resolved)


def _label(path: Path) -> Message:
    return Message("standard input" if str(path) == STANDARD_INPUT else '"{path}"', path=path)


def _stamp(path: Path) -> tuple[int, int]:
    with explained(_label(path)):
        status = path.stat()
    return status.st_size, status.st_mtime_ns
