"""What the page may ask of the server. Every address begins with the token."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, g, request, send_file
from werkzeug.exceptions import HTTPException

from esquadro import document
from esquadro.app.analyses import ANALYSES
from esquadro.app.bench import Bench
from esquadro.app.choices import PageState, part_of, unreadable
from esquadro.app.forms import Forms
from esquadro.app.frame import EXAMPLES, frame
from esquadro.app.rows import rows_from
from esquadro.app.spelling import OnThePage
from esquadro.app.trouble import answer_to
from esquadro.app.views import View
from esquadro.app.workspace import Cabinet, CancelledError, Job, Recent
from esquadro.document.html import block_html
from esquadro.errors import EsquadroError
from esquadro.front_end import FrontEnd, through
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.progress import watched_by
from esquadro.translation import current, language_named, speaking

PIECE_BYTES = 1 << 23
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATIC = {
    **{name: Path(document.__file__).with_name(name) for name in ("page.css", "page.js")},
    **{
        name: Path(__file__).with_name(name)
        for name in ("app.css", "app.js", "tables.js", "icon.svg")
    },
}
# Windows' registry may give a script any type.
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Routes:
    def __init__(
        self, cabinet: Cabinet, shell: FrontEnd, first_file: str | None, stop: Callable[[], None]
    ) -> None:
        self.token = secrets.token_urlsafe(24)
        self.port = 0
        self.visits = 0
        self._cabinet = cabinet
        self._shell = shell
        self._first_file = first_file
        self._stop = stop
        self._models = Recent[Model](12)
        self._views = Recent[View](30)
        self._jobs = Recent[Job](200)
        self.app = app = Flask(__name__, static_folder=None)
        app.config["MAX_CONTENT_LENGTH"] = PIECE_BYTES
        app.before_request(self._admit)
        app.after_request(_guarded)
        app.teardown_request(lambda _: g.pop("voice", ExitStack()).close())
        app.register_error_handler(Exception, self._failed)
        routes: list[tuple[str, str, Callable[..., Any]]] = [
            ("GET", "", self._frame),
            ("GET", "static/<name>", self._static),
            ("GET", "figure/<key>/<int:place>", self._figure),
            ("GET", "rows/<key>/<int:place>", self._rows_drawn),
            ("GET", "download/<key>/<kind>", self._download),
            ("GET", "jobs/<key>", self._progress),
            ("DELETE", "jobs/<key>", self._cancel),
            ("POST", "files", self._begin),
            ("PUT", "files/<key>", self._append),
            ("DELETE", "files/<key>", self._abandon),
            ("POST", "examples/<key>", self._example),
            ("POST", "forms", self._forms),
            ("POST", "result/<key>", self._result),
            ("POST", "row/<int:number>", self._row),
            ("POST", "quit", self._quit),
        ]
        for method, rule, view in routes:
            app.add_url_rule(f"/{self.token}/{rule}", view.__name__, view, methods=[method])

    def cancel_all(self) -> None:
        for job in self._jobs.values():
            job.is_cancelled = True

    def _admit(self) -> None:
        """Another host's name would be a rebinding of DNS, and another origin a forged request."""
        g.voice = voice = ExitStack()
        spoken = filter(None, map(language_named, request.accept_languages.values()))
        voice.enter_context(speaking(next(spoken, "en")))
        g.page = OnThePage(self._shell)
        voice.enter_context(through(g.page))
        host = request.headers.get("Host")
        is_ours = (
            host in (f"127.0.0.1:{self.port}", f"localhost:{self.port}")
            and request.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
            and secrets.compare_digest(request.path.split("/")[1].encode(), self.token.encode())
        )
        if not is_ours:
            abort(403)
        self.visits += 1

    def _failed(self, error: Exception) -> Any:
        if isinstance(error, HTTPException):
            text = Message(
                "This address is not esquadro's, or is that of an earlier run. Start esquadro, and "
                "use the address that it gives."
            )
            return Response(str(text), error.code, mimetype="text/plain")
        if isinstance(error, CancelledError):
            return {"cancelled": True}
        if isinstance(error, MemoryError):
            error = EsquadroError("There is not enough memory for this. Use fewer terms or levels.")
        if not isinstance(error, EsquadroError):
            self.app.logger.error("Unexpected", exc_info=error)
            text = Message(
                "esquadro failed here, by a fault of its own: {name}. Undo the last change.",
                name=type(error).__name__,
            )
            return {"error": str(text), "place": "options"}, 500
        return answer_to(error, g.get("bench"), g.page)

    def _bench(self) -> Bench:
        state = PageState.of(request.get_json())
        if state.analysis not in ANALYSES:
            raise unreadable()
        g.bench = bench = Bench(state, self._cabinet, self._models)
        return bench

    def _frame(self) -> str:
        return frame(self._first_file)

    def _static(self, name: str) -> Response:
        path = _STATIC.get(name) or abort(404)
        return send_file(path, _TYPES[path.suffix])

    def _forms(self) -> dict[str, Any]:
        forms = Forms(bench := self._bench())
        parts = {"model": forms.model(), "equation": forms.formula(), "options": forms.options()}
        return {"name": bench.shelf.name, "parts": parts, "columns": forms.names}

    def _result(self, key: str) -> dict[str, Any]:
        bench = self._bench()
        asked = json.dumps([request.get_json(), current(), bench.shelf.stamp], sort_keys=True)
        digest = hashlib.sha256(asked.encode()).hexdigest()[:24]
        with watched_by(self._jobs.made(key, Job)):
            return {"html": self._views.made(digest, lambda: View(bench, digest, self._shell)).html}

    def _row(self, number: int) -> dict[str, Any]:
        return {"html": block_html(rows_from(self._bench().source, number, 1))}

    def _view(self, key: str) -> View:
        return self._views.get(key) or abort(410)

    def _figure(self, key: str, place: int) -> Response:
        return Response(self._view(key).figure(place).png, mimetype="image/png")

    def _rows_drawn(self, key: str, place: int) -> dict[str, Any]:
        return {"rows": self._view(key).figure(place).rows}

    def _download(self, key: str, kind: str) -> Response:
        view = self._view(key)
        folder = self._cabinet.new_folder()
        try:
            path = view.written(folder, kind, request.args.get("block", type=int))
        except BaseException:
            shutil.rmtree(folder)
            raise

        def content() -> Iterator[bytes]:
            try:
                with path.open("rb") as stream:
                    yield from iter(lambda: stream.read(1 << 20), b"")
            finally:
                shutil.rmtree(folder)

        return Response(
            content(), headers={"X-Name": path.name}, mimetype="application/octet-stream"
        )

    def _progress(self, key: str) -> dict[str, Any]:
        job = self._jobs.get(key) or Job()
        return {"doing": str(job.doing), "share": job.share}

    def _cancel(self, key: str) -> dict[str, Any]:
        self._jobs.made(key, Job).is_cancelled = True
        return {}

    def _begin(self) -> dict[str, Any]:
        given = request.get_json()
        key = self._cabinet.begin(part_of(given, "name", str), part_of(given, "size", int))
        return {"file": key, "piece": PIECE_BYTES}

    def _append(self, key: str) -> dict[str, Any]:
        self._cabinet.append(key, request.get_data())
        return {}

    def _abandon(self, key: str) -> dict[str, Any]:
        self._cabinet.abandon(key)
        return {}

    def _example(self, key: str) -> dict[str, Any]:
        example = EXAMPLES.get(key) or abort(404)
        content = example.content()
        self._cabinet.append(file := self._cabinet.begin(example.name, len(content)), content)
        return {"file": file, "analysis": example.analysis, "model": example.model}

    def _quit(self) -> dict[str, Any]:
        self._stop()
        return {}


def _guarded(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-store"
    return response
