"""Mapping over a stream with threads, and merging what comes out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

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


def tree_reduce(merge: Callable[[Value, Value], Value], values: Iterable[Value]) -> Value:
    """Merge neighbours pairwise, so that rounding grows with the logarithm of their number."""
    stack: list[Value] = []
    for count, value in enumerate(values, start=1):
        while count % 2 == 0:
            value, count = merge(stack.pop(), value), count // 2
        stack.append(value)
    total = stack.pop()
    while stack:
        total = merge(stack.pop(), total)
    return total
