import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from esquadro.app.server import Server
from esquadro.cli.spelling import CommandLine


class Visitor:
    def __init__(self, address):
        self.address = address
        self.parts = urlsplit(address)
        self._jobs = iter(range(10**6))

    def send(self, method, path, body=None, **headers):
        """A path that begins with a slash is not under the token."""
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        connection = HTTPConnection(self.parts.netloc, timeout=60)
        whole = path if path.startswith("/") else self.parts.path + path
        connection.request(
            method, whole, body, {k.replace("_", "-"): v for k, v in headers.items()}
        )
        answer = connection.getresponse()
        answer.content = answer.read()
        connection.close()
        return answer

    def ask(self, method, path, body=None, **headers):
        answer = self.send(method, path, body, **headers)
        assert answer.status == 200, answer.content
        return json.loads(answer.content)

    def upload(self, path, name=None):
        content = path.read_bytes()
        key = self.ask("POST", "files", {"name": name or path.name, "size": len(content)})["file"]
        assert self.ask("PUT", f"files/{key}", content) == {}
        return key

    def result(self, state, **headers):
        assert "parts" in self.ask("POST", "forms", state, **headers)
        return self.ask("POST", f"result/{next(self._jobs)}", state, **headers)


@pytest.fixture
def visitor():
    with Server(CommandLine()) as server:
        yield Visitor(server.address)
