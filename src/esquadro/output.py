"""Writing files whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from esquadro.errors import EsquadroError


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path that cannot take an output; cheap enough to call before the work."""
    with _explained(path):
        if not path.parent.is_dir():
            raise EsquadroError(
                'Cannot write "{path}": the folder "{folder}" does not exist.',
                path=path,
                folder=path.parent,
            )
        if not path.exists():
            return
        if not path.is_file():
            raise EsquadroError('"{path}" is a folder or a device. Give a file name.', path=path)
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise EsquadroError(
                '"{path}" is an input and will not be overwritten. Choose another name.', path=path
            )


@contextmanager
def atomic_write(path: Path, inputs: Iterable[Path]) -> Iterator[BinaryIO]:
    """A stream that replaces `path` only once the block has ended well."""
    check_output(path, inputs)
    target = path.resolve()
    draft = target.with_name(f".esquadro-{os.urandom(6).hex()}.tmp")
    try:
        with _explained(path):
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EsquadroError(
            'Cannot write "{path}": {reason}. If it is open in Excel or another program, close it;'
            " otherwise choose another place. Any earlier file is intact.",
            path=path,
            reason=error.strerror or error,
        ) from error
