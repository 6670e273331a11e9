"""A progress bar on standard error, for slow work and on a terminal only."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Timer
from typing import TYPE_CHECKING

from esquadro.message import Message

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0


Watcher = Callable[[Message, float | None], None]
"""It is told of each step, and may raise an error to stop the work."""
_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """In place of the terminal's bar."""
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


class Bar:
    def __init__(self, description: Message) -> None:
        self.watcher = _WATCHER.get()
        self._description = description
        self._display: Progress | None = None
        self._share: float | None = None

    def reach(self, share: float | None) -> None:
        """Report the share of the work that is done, or None if that is unknown."""
        self._share = share
        if self.watcher:
            self.watcher(self._description, share)
        if self._display and share is not None:
            self._display.update(self._display.task_ids[0], total=1.0, completed=share)

    def show(self) -> None:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        display = Progress(
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            get_time=time.monotonic,
        )
        display.add_task(escape(str(self._description)), total=None)
        display.start()
        self._display = display
        self.reach(self._share)

    def hide(self) -> None:
        if self._display:
            self._display.stop()


@contextmanager
def progress(description: Message) -> Iterator[Bar]:
    bar = Bar(description)
    if bar.watcher or not (sys.stderr and sys.stderr.isatty()):
        yield bar
        return
    timer = Timer(_QUIET_SECONDS, bar.show)
    timer.start()
    try:
        yield bar
    finally:
        timer.cancel()
        timer.join()
        bar.hide()
