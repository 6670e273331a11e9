"""Mapping over a stream with threads, and merging what comes out."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache, partial
from importlib import import_module
from itertools import chain, islice
from operator import call
from threading import Lock
from typing import Any, TypeVar

import polars as pl

Item = TypeVar("Item")
Value = TypeVar("Value")

# Each item in flight holds a batch, so memory sets the ceiling, not the processor.
_MOST_THREADS = 16


def thread_count() -> int:
    """One setting, POLARS_MAX_THREADS, governs the parser and the kernels alike."""
    return min(pl.thread_pool_size(), _MOST_THREADS)


def ordered_map(
    function: Callable[[Item], Value], items: Iterable[Item], threads: int
) -> Iterator[Value]:
    """Like `map`, in threads, reading only a little ahead of the results taken."""
    items = iter(items)
    first = list(islice(items, 2))
    items = chain(first, items)
    if len(first) < 2 or threads == 1:
        yield from map(function, items)
        return
    del first
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(tasks: Sequence[Callable[[], Value]], is_worth_threads: bool) -> list[Value]:
    threads = thread_count() if is_worth_threads else 1
    # A new thread would otherwise forget how NumPy is to treat overflow.
    return list(ordered_map(call, [partial(copy_context().run, task) for task in tasks], threads))


def tree_reduce(merge: Callable[[Value, Value], Value], values: Iterable[Value]) -> Value:
    """Merge neighbours pairwise, so that rounding grows with the logarithm of their number."""
    stack: list[Value] = []
    for count, value in enumerate(values, start=1):
        while count % 2 == 0:
            value = merge(stack.pop(), value)
            count = count // 2
        stack.append(value)
    total = stack.pop()
    while stack:
        total = merge(stack.pop(), total)
    return total


class _BlasLimit:
    """The limit is the process's, so fits that overlap share it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._holders = 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        self._change(+1)

    def __exit__(self, *_: object) -> None:
        self._change(-1)

    def _change(self, step: int) -> None:
        with self._lock:
            if not self._holders:
                self._limiter = _thread_pools("scipy.linalg" in sys.modules).limit(
                    limits=1, user_api="blas"
                )
            self._holders += step
            if not self._holders:
                self._limiter.restore_original_limits()


_BLAS_LIMIT = _BlasLimit()
_NO_LIMIT = nullcontext()


def single_blas_thread(wanted: bool, with_scipy: bool = True) -> AbstractContextManager[None]:
    """Idle BLAS threads spin, and NumPy and SciPy each have their own: they slow ours down."""
    if wanted and with_scipy:
        import_module("scipy.linalg")
    return _BLAS_LIMIT if wanted else _NO_LIMIT


@cache
def _thread_pools(_has_scipy: bool) -> Any:
    """A controller knows only the libraries that were loaded before it."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
