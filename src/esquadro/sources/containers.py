"""Compressed files and pipes, as streams that can be read more than once."""

import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO

from esquadro.errors import EsquadroError
from esquadro.message import Message, listed, quoted

ZIP = b"PK\x03\x04"
_MODULES = {
    b"\x1f\x8b": "gzip",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
    b"\xfd7zXZ\0": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    """The file's content, and a function that gives the share read. Workbooks stay as they are."""
    with ExitStack() as stack:
        raw = stack.enter_context(path.open("rb"))
        size = max(path.stat().st_size, 1)
        start = raw.peek(8)
        stream: IO[bytes] = raw
        if start.startswith(ZIP):
            stream = stack.enter_context(_only_member(raw, path))
        for magic, module in _MODULES.items():
            if start.startswith(magic):
                stream = stack.enter_context(import_module(module).open(raw))
        yield stream, lambda: min(raw.tell() / size, 1.0)


def _only_member(raw: IO[bytes], path: Path) -> IO[bytes]:
    import zipfile

    archive = zipfile.ZipFile(raw)
    if _WORKBOOK_PARTS & set(archive.namelist()):
        raw.seek(0)
        return raw
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX/" not in m.filename]
    if len(members) != 1:
        raise EsquadroError(
            "{file} holds {count} files ({names}), not one. Unpack it and name those to read.",
            file=quoted(path.name),
            count=len(members),
            names=listed((member.filename for member in members), 5),
        )
    if members[0].flag_bits & 1:
        raise password_protected(Message('"{path}"', path=path.name))
    return archive.open(members[0])


def password_protected(label: Message) -> EsquadroError:
    return EsquadroError("{file} is protected by a password. Save a copy without one.", file=label)


class Spool:
    """A private temporary copy of a stream, removed with this object or at exit."""

    def __init__(self, stream: IO[bytes], suffix: str = "") -> None:
        folder = tempfile.mkdtemp(prefix="esquadro-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder) / f"data{suffix}"
        with self.path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
