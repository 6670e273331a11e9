import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from esquadro.cli import commands

os.environ["LANGUAGE"] = "en"
ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def reference():
    """Outside data, which is kept beside the checkout and not in it."""
    folder = ROOT.parent / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the outside reference data is absent")
    return folder


@pytest.fixture
def examples():
    return ROOT / "examples"


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few hundred lines stream as a large file does."""
    monkeypatch.setattr("esquadro.sources.delimited.stream.FIRST_BLOCK_BYTES", 1500)
    monkeypatch.setattr("esquadro.sources.delimited.stream.BLOCK_BYTES", 1001)
    monkeypatch.setattr("esquadro.sources.delimited.grid._TAIL_BYTES", 400)


@pytest.fixture(params=["one batch", "many batches"])
def any_batches(request, monkeypatch):
    if request.param == "many batches":
        monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 23)


@pytest.fixture(params=["blas", "compiled"])
def kernel(request, monkeypatch):
    seconds = 0 if request.param == "compiled" else float("inf")
    monkeypatch.setattr("esquadro.moments.repaying._LEAST_SECONDS", seconds)
    monkeypatch.setattr("esquadro.moments.repaying._LOADING_SECONDS", seconds)


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            commands.main(list(map(str, arguments)))
        return Run(stop.value.code, *capsys.readouterr())

    return run
