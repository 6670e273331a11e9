"""The files that the user gave, in a private folder, and what was lately worked out from them."""

import re
import secrets
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path, PureWindowsPath
from shutil import disk_usage
from threading import Lock
from typing import Generic, TypeVar

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.output import explained_write
from esquadro.sources.shelf import Shelf

Value = TypeVar("Value")

_UNFIT_IN_NAMES = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^[ .-]+|[ .]+$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)\b)', re.IGNORECASE
)


class Recent(Generic[Value]):
    """It forgets what has gone unused the longest."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def values(self) -> list[Value]:
        with self._lock:
            return list(self._values.values())

    def made(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if (value := self.get(key)) is None:
            value = make()
            with self._lock:
                self._values[key] = value
                if len(self._values) > self._most:
                    self._values.popitem(last=False)
        return value


class CancelledError(Exception):
    pass


class Job:
    """A `progress.Watcher`."""

    def __init__(self) -> None:
        self.doing = Message("Working")
        self.share: float | None = None
        self.is_cancelled = False

    def __call__(self, doing: Message, share: float | None) -> None:
        if self.is_cancelled:
            raise CancelledError
        self.doing = doing
        self.share = share


def _gone() -> EsquadroError:
    return EsquadroError("That file is no longer here. Choose it again.")


class Cabinet:
    """Each file is known by a random key."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shelves: dict[str, Shelf] = {}
        self._arriving: dict[str, tuple[Path, int]] = {}

    def shelf(self, key: str) -> Shelf:
        if key not in self._shelves:
            raise _gone()
        return self._shelves[key]

    def add(self, path: Path) -> str:
        """One that stays where it is."""
        if not path.is_file():
            raise EsquadroError(
                'There is no file "{path}". Check the name and the folder.', path=path
            )
        key = secrets.token_hex(12)
        self._shelves[key] = Shelf(path.absolute(), str(path))
        return key

    def new_folder(self) -> Path:
        folder = self._folder / secrets.token_hex(12)
        with explained_write(folder):
            folder.mkdir()
        return folder

    def begin(self, name: str, size: int) -> str:
        room = limits.UPLOAD_BYTES - sum(own for _, own in self._arriving.values())
        if not 0 <= size <= room:
            raise EsquadroError(
                "The page takes {most} GB of files in all. To use {name} where it is, name it when "
                "you start esquadro.",
                most=limits.UPLOAD_BYTES >> 30,
                name=quoted(name),
            )
        if size > disk_usage(self._folder).free:
            raise EsquadroError(
                "The disk has no room for a temporary copy of {name}.", name=quoted(name)
            )
        path = self.new_folder() / (
            _UNFIT_IN_NAMES.sub("_", PureWindowsPath(name).name[-100:]) or "data"
        )
        with explained_write(path):
            path.touch()
        self._arriving[path.parent.name] = (path, size)
        return path.parent.name

    def append(self, key: str, content: bytes) -> None:
        """The last piece makes it a file to use."""
        if key not in self._arriving or key in self._shelves:
            raise _gone()
        path, size = self._arriving[key]
        if (reached := path.stat().st_size + len(content)) > size:
            raise _gone()
        with explained_write(path), path.open("ab") as stream:
            stream.write(content)
        if reached == size:
            self._shelves[key] = Shelf(path, path.name)

    def abandon(self, key: str) -> None:
        """One that has not all arrived."""
        if key in self._arriving and key not in self._shelves:
            self._arriving.pop(key)[0].unlink()
