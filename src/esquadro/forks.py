"""An error in place of a hang, in a process that was forked after Polars started its threads.

A fork copies no thread, so Polars would wait for ever on those that the parent had. Much of our
work needs none, and only Polars knows which. So the refusal stands at its doors, in such a child
alone, and stops only the calls that we make.
"""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from inspect import currentframe
from pathlib import Path
from traceback import walk_stack
from typing import Any

from esquadro.errors import EsquadroError

_POOL_THREAD = rb"polars-\d+\n"
_THREADED = {
    "DataFrame": ("hash_rows",),
    "InMemoryEngine": ("collect",),
    "LazyFrame": ("collect", "collect_batches", "sink_ipc", "sink_parquet"),
    "Series": ("n_unique", "sort"),
    "_plr": ("concat_df",),  # The public concat needs no thread for one frame, or for series.
}
"""Most of Polars' other methods go through an engine's `collect`."""
_SEQUENTIAL = ("gather", "is_nan", "is_null", "to_physical")
"""Methods of a series that go through it too, but need no thread. Plain fits call them."""

_is_sequential = ContextVar("is sequential", default=False)
_has_pool = False


def guard_forks() -> None:
    """Only Linux lists a process's threads by name, and only there is forking ever the default."""
    if sys.platform == "linux":
        os.register_at_fork(before=_look_for_pool, after_in_child=_close_doors)


def _look_for_pool() -> None:
    global _has_pool
    _has_pool = "polars" in sys.modules and any(map(_is_pool, Path("/proc/self/task").glob("*")))


def _is_pool(thread: Path) -> bool:
    with suppress(OSError):  # It may have just ended.
        return bool(re.fullmatch(_POOL_THREAD, (thread / "comm").read_bytes()))
    return False


def _close_doors() -> None:
    if not _has_pool:
        return
    polars = sys.modules["polars"]
    for method in _SEQUENTIAL:
        setattr(polars.Series, method, _allowing(getattr(polars.Series, method)))
    for name, methods in _THREADED.items():
        owner = getattr(polars, name)
        for method in methods:
            setattr(owner, method, _refusing(getattr(owner, method)))


def _allowing(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def allowed(*arguments: Any, **options: Any) -> Any:
        token = _is_sequential.set(True)
        try:
            return method(*arguments, **options)
        finally:
            _is_sequential.reset(token)

    return allowed


def _refusing(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def guarded(*arguments: Any, **options: Any) -> Any:
        if not _is_sequential.get() and _is_our_call():
            raise EsquadroError(
                "This process was forked after Polars had started its threads, so this step would "
                'hang. Start processes with "spawn", as in multiprocessing.get_context("spawn").'
            )
        return method(*arguments, **options)

    return guarded


def _is_our_call() -> bool:
    callers = {frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe())}
    return any(name.startswith("esquadro.") for name in callers - {__name__})
