"""Rows that Dask's workers read, each its own parts. Only small values come back."""

import io
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.parallel import single_blas_thread, tree_reduce
from esquadro.progress import progress
from esquadro.sources.base import Batch, ColumnType, Decision, Source
from esquadro.sources.files import Files
from esquadro.sources.frames import Columns, PandasColumns
from esquadro.sources.options import IRREGULAR, Settings

Value = TypeVar("Value")

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 30
_PARTS_A_THREAD = 2
_MOST_REPEATED_BYTES = 1 << 23


class _Reading(NamedTuple):
    """What a worker learnt of a part in reading it."""

    rows: int
    levels: dict[str, list[str]]
    decisions: list[Decision]
    conventions: dict[tuple[str, str], str]


class _Outcome(NamedTuple):
    value: Any
    readings: list[_Reading]
    error: EsquadroError | None = None


class _Placed(Source):
    """A part that numbers its rows as the whole table does."""

    def __init__(self, part: Source, start: int) -> None:
        self._part = part
        self._start = start
        self.names = part.names
        self.settings = part.settings
        self.seen = 0
        self.asked = list[str]()

    def type_of(self, name: str) -> ColumnType:
        return self._part.type_of(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.asked = list(names)
        for batch in self._part.batches(names):
            self.seen = batch.start + batch.size
            yield batch._replace(start=batch.start + self._start)

    def reading(self) -> _Reading:
        levels = {name: known.levels for name, known in self.settings.spellings.items()}
        return _Reading(
            self.seen, levels, self._part.decisions(self.asked), self.settings.conventions
        )


class Cluster:
    def __init__(
        self,
        client: Any,
        settings: Settings,
        parts: Callable[[], list[Any]],
        learn: Callable[[list[Decision]], None] = lambda _: None,
        stop_cutting: Callable[[], bool] = bool,
    ) -> None:
        """A part is a function that opens it, or a delayed one. No client means Dask's default.

        `stop_cutting` makes each text file one part, and says whether any was several.
        """
        self._client = client
        self._settings = settings
        self._parts = parts
        self._learn = learn
        self._stop_cutting = stop_cutting
        self._sizes: list[int] | None = None

    def reduce(
        self, work: Callable[[Source], Value], merge: Callable[[Value, Value], Value]
    ) -> Value:
        """A pass is run again only if the parts could not be read apart."""
        outcome = self._run(work, merge)
        unplaced = self._sizes is None
        if outcome.error and unplaced:  # Its row number lacks the rows of the earlier parts.
            self.count()
            outcome = self._run(work, merge)
        if not outcome.error and self._respelt(outcome.readings):
            outcome = self._run(work, merge)
        if outcome.error:
            raise outcome.error
        self._sizes = [reading.rows for reading in outcome.readings]
        self._learn([decision for reading in outcome.readings for decision in reading.decisions])
        value: Value = outcome.value
        return value

    def count(self) -> None:
        if self._sizes is None:
            self._sizes = [one.rows for one in self._run(_count, lambda *_: None).readings]

    def _respelt(self, readings: list[_Reading]) -> bool:
        """Whether parts spelt a level in different ways, the first of which is now settled."""
        found = (item for reading in readings for item in reading.levels.items())
        changes = [self._settings.spellings[name].changes(levels, name) for name, levels in found]
        return any(changes)

    def _run(self, work: Callable[[Source], Any], merge: Callable[[Any, Any], Any]) -> _Outcome:
        """Only a reader of the whole can place an error in a text file, or settle a doubt."""
        outcome = self._on_workers(work, merge)
        if (outcome.error or _disagree(outcome.readings)) and self._stop_cutting():
            was_counted = self._sizes is not None
            self._sizes = None
            if was_counted:
                self.count()
            return self._on_workers(work, merge)
        return outcome

    def _on_workers(
        self, work: Callable[[Source], Any], merge: Callable[[Any, Any], Any]
    ) -> _Outcome:
        from dask import delayed

        parts = self._parts()
        starts = accumulate(self._sizes or [0] * len(parts), initial=0)
        # Under one key a job is sent once, but the scheduler then crowds the worker that has it.
        packed = _packed((work, merge))
        is_small = len(packed) * len(parts) <= _MOST_REPEATED_BYTES
        job = packed if is_small else delayed(packed, traverse=False)
        leaves = (
            delayed(_of_part)(job, part, start) for part, start in zip(parts, starts, strict=False)
        )
        root = tree_reduce(lambda one, other: delayed(_merged)(job, one, other), leaves)
        try:
            with progress(Message("Waiting for the workers")):
                outcome: _Outcome = root.compute(scheduler=self._client).outcome
        except Exception as error:
            raise EsquadroError(
                "The cluster could not finish: {reason}. Each worker needs the same esquadro, the "
                "same paths, and memory enough.",
                reason=f"{type(error).__name__} {error}"[:300],
            ) from error
        return outcome


def _disagree(readings: Sequence[_Reading]) -> bool:
    settled = {item for reading in readings for item in reading.conventions.items()}
    return len(dict(settled)) < len(settled) or any(way == IRREGULAR for _, way in settled)


def _packed(job: object) -> bytes:
    """Workers run this same version, so an object may say how to send it faster than by pickle."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> object:
            own = getattr(type(value), "_reduce_for_workers", None)
            return own(value) if own else super().reducer_override(value)

    Pickler(stream := io.BytesIO()).dump(job)
    return stream.getvalue()


class _Sealed:
    """Dask would take a tuple apart, to look for tasks in it."""

    def __init__(self, outcome: _Outcome) -> None:
        self.outcome = outcome


def _of_part(job: bytes, part: Callable[[], Source], start: int) -> _Sealed:
    import cloudpickle

    try:
        source = _Placed(part(), start)
        with single_blas_thread(True):
            value = cloudpickle.loads(job)[0](source)
    except EsquadroError as error:
        return _Sealed(_Outcome(None, [_Reading(0, {}, [], {})], error))
    return _Sealed(_Outcome(value, [source.reading()]))


def _merged(job: bytes, left: _Sealed, right: _Sealed) -> _Sealed:
    import cloudpickle

    one = left.outcome
    other = right.outcome
    value = None
    error = one.error or other.error
    try:
        value = None if error else cloudpickle.loads(job)[1](one.value, other.value)
    except EsquadroError as raised:
        error = raised
    return _Sealed(_Outcome(value, one.readings + other.readings, error))


def _count(part: Source) -> None:
    for _ in part.batches(part.names[:1]):
        pass


def spread_files(files: Files, scheduler: Any) -> None:
    client = _client(scheduler, files)
    wanted = _PARTS_A_THREAD * sum(client.nthreads().values())
    files.cluster = Cluster(
        client, files.settings, partial(files.parts, wanted), files.learn, files.stop_cutting_text
    )


class DaskFrame(Source):
    def __init__(self, frame: Any, settings: Settings, scheduler: Any) -> None:
        if not hasattr(frame, "columns"):
            raise EsquadroError("Give a Dask DataFrame, with the response among its columns.")
        # Each partition has categories of its own, unless they are known.
        unknown = (
            n for n, t in frame.dtypes.items() if t.name == "category" and not frame[n].cat.known
        )
        self._frame = frame.astype(dict.fromkeys(unknown, "string"))
        self._sample = PandasColumns(self._frame._meta_nonempty)
        self.settings = settings
        self._typed: set[str] = set()
        self.names = self._sample.names
        self._client = None if scheduler is None else _client(scheduler, self)
        self.cluster = Cluster(self._client, settings, self._parts)

    def type_of(self, name: str) -> ColumnType:
        self._typed.add(name)
        return self._sample.type_of(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Brings the rows here, for work that needs them in order or writes each one."""
        start = 0
        for partition in self._only(names).to_delayed():
            part = _partition(partition.compute(scheduler=self._client), self.settings)()
            yield from _Placed(part, start).batches(names)
            start += part.rows or 0

    def __reduce__(self) -> tuple[Any, ...]:
        """A job for workers may mention the table, which they read only by its parts."""
        return Columns, ({}, 0)

    def _only(self, names: Sequence[str]) -> Any:
        return self._frame[[own for own in self._frame.columns if str(own) in names]]

    def _parts(self) -> list[Any]:
        from dask import delayed

        opener = delayed(partial(_partition, settings=self.settings))
        return [opener(partition) for partition in self._only(sorted(self._typed)).to_delayed()]


def _partition(frame: Any, settings: Settings) -> Callable[[], Source]:
    source = PandasColumns(frame)
    source.settings = settings
    return lambda: source


def _client(scheduler: Any, owner: Source) -> Any:
    client = _connected(scheduler, owner) if isinstance(scheduler, str) else scheduler
    if not hasattr(client, "wait_for_workers"):
        raise EsquadroError("Give a Dask client, or an address such as tcp://HOST:8786.")
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except Exception as error:
        raise EsquadroError(
            "The scheduler has no worker. Start one: dask worker ADDRESS."
        ) from error
    return client


def _connected(address: str, owner: Source) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise EsquadroError('A cluster needs Dask: python -m pip install ".[dask]".') from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise EsquadroError(
            "Cannot reach a Dask scheduler at {address}. Check that it runs, and that the address "
            "is the one that it printed, such as tcp://HOST:8786.",
            address=quoted(address),
        ) from error
    weakref.finalize(owner, _close, client)
    return client


def _close(client: Any) -> None:
    """The collector may run in Dask's own thread, which must not wait for itself."""
    with suppress(Exception):
        client.close(timeout=_CONNECT_SECONDS)
