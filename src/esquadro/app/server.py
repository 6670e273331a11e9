"""The server, on this machine alone, with a folder that goes when it stops."""

import logging
import signal
import socket
import tempfile
import time
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event, Thread, current_thread, main_thread
from typing import Any, Self

from waitress import wasyncore
from waitress.server import create_server

from esquadro.app.routes import PIECE_BYTES, Routes
from esquadro.app.workspace import Cabinet
from esquadro.errors import EsquadroError
from esquadro.front_end import FrontEnd
from esquadro.parallel import single_blas_thread

_THREADS = 16
_DESERTED_TICKS = 1200
"""Of half a second. They are counted, so that a computer's sleep is not."""
_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")


class Server:
    def __init__(self, shell: FrontEnd, file: Path | None = None, port: int = 0) -> None:
        """`shell` spells the commands that the page shows."""
        self._stopping = Event()
        self._stopped = Event()
        self._channels: dict[int, Any] = {}
        self._thread = Thread(target=self._serve, daemon=True)
        with ExitStack() as stack:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="esquadro-", ignore_cleanup_errors=True)
            )
            cabinet = Cabinet(Path(folder))
            self._routes = Routes(
                cabinet, shell, cabinet.add(file) if file else None, self._stopping.set
            )
            self._server = _listening(self._routes, port, self._channels)
            self._routes.port = int(self._server.effective_port)
            self._stack = stack.pop_all()
        self.address = f"http://127.0.0.1:{self._routes.port}/{self._routes.token}/"

    def __enter__(self) -> Self:
        logging.getLogger("waitress").setLevel(logging.ERROR)
        # On Windows, OpenBLAS's own threads can hang when two requests call it at once.
        self._stack.enter_context(single_blas_thread(True))
        self._thread.start()
        for name in _SIGNALS if current_thread() is main_thread() else ():
            if number := getattr(signal, name, None):
                before = signal.signal(number, lambda *_: self._stopping.set())
                self._stack.callback(signal.signal, number, before)
        return self

    def __exit__(self, *_: object) -> None:
        self._routes.cancel_all()
        self._server.task_dispatcher.shutdown(timeout=2)
        self._stopped.set()
        self._thread.join()
        self._stack.close()

    def _serve(self) -> None:
        """The server's own loop cannot be ended from another thread."""
        while not self._stopped.is_set():
            wasyncore.loop(timeout=0.1, map=self._channels, count=1)
        wasyncore.close_all(self._channels)

    def open_browser(self) -> bool:
        return webbrowser.open(self.address)

    def wait(self, until_deserted: bool = False) -> None:
        """An open page calls every minute."""
        quiet = visits = 0
        with suppress(KeyboardInterrupt):
            while not self._stopping.is_set() and not (until_deserted and quiet > _DESERTED_TICKS):
                time.sleep(0.5)
                quiet = quiet + 1 if visits == self._routes.visits else 0
                visits = self._routes.visits
            time.sleep(0.2)  # For the answer to the page that asked to quit.


def _listening(routes: Routes, port: int, channels: dict[int, Any]) -> Any:
    """No request is large enough for the server to spill it outside the private folder."""
    sizes: dict[str, Any] = {
        "max_request_body_size": PIECE_BYTES + 1,
        "inbuf_overflow": 2 * PIECE_BYTES,
        "recv_bytes": 1 << 18,
    }
    listener = socket.socket()
    try:
        # On Windows, reusing an address would let two programs share the port.
        option = getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR)
        listener.setsockopt(socket.SOL_SOCKET, option, 1)
        listener.bind(("127.0.0.1", port))
    except OSError:
        listener.close()
        raise EsquadroError(
            "Port {port} is busy or forbidden. Leave out {option.port}, and a free one is used.",
            port=str(port),
        ) from None
    return create_server(
        routes.app, channels, sockets=[listener], threads=_THREADS, ident="", **sizes
    )
