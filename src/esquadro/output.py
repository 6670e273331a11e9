"""Writing files whole or not at all, and never over an input."""

import errno
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import permutations
from pathlib import Path
from typing import BinaryIO

from esquadro.errors import EsquadroError
from esquadro.message import Message

DOCUMENT_FORMATS = {
    ".html": "html",
    ".docx": "word",
    ".xlsx": "excel",
    ".md": "markdown",
    ".tex": "latex",
}
"""The module of `document` that renders each."""
_ROW_FORMATS = (".csv", ".tsv", ".txt", ".parquet")


def is_document(path: Path) -> bool:
    return path.suffix.lower() in DOCUMENT_FORMATS


def check_document(path: Path) -> Path:
    return _checked(path, [*DOCUMENT_FORMATS])


def check_export(path: Path) -> Path:
    return _checked(path, [*DOCUMENT_FORMATS, *_ROW_FORMATS])


def check_rows(path: Path) -> Path:
    return _checked(path, _ROW_FORMATS)


def check_picture(path: Path) -> Path:
    return _checked(path, (".png", ".svg", ".pdf"))


def _checked(path: Path, suffixes: Sequence[str]) -> Path:
    if path.suffix.lower() not in suffixes:
        raise EsquadroError(
            'Cannot write "{path}": end it in one of {suffixes}',
            path=path,
            suffixes=" ".join(suffixes),
        )
    return path


def check_outputs(paths: Iterable[Path | None], inputs: Sequence[Path]) -> None:
    """For all of one command's outputs, of which those not asked for are None."""
    seen: set[Path] = set()
    for path in filter(None, paths):
        check_output(path, inputs)
        if path.resolve() in seen:
            raise EsquadroError('"{path}" is named for two outputs. Choose another.', path=path)
        seen.add(path.resolve())
    for path, document in permutations(seen, 2):
        if re.fullmatch(re.escape(figure_stem(document)) + r"-\d+\.png", path.name):
            raise EsquadroError('"{path}" is named for two outputs. Choose another.', path=path)


def figure_stem(document: Path) -> str:
    """How the names of its figures start. Markdown and LaTeX must take them as they are."""
    name = unicodedata.normalize("NFC", f"{document.stem}-{document.suffix[1:]}-figure")
    return re.sub(r"[^\w-]", lambda sign: f"_{ord(sign[0]):x}", name)


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path that cannot take an output; cheap enough to call before the work."""
    with explained_write(path):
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
        if any(_is_same(path, source) for source in inputs):
            raise EsquadroError(
                '"{path}" is an input and will not be overwritten. Choose another name.', path=path
            )

        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _is_same(path: Path, source: Path) -> bool:
    if str(source) == "-":  # Standard input, which the shell may have taken from this very file.
        with suppress(OSError):
            return os.path.samestat(path.stat(), os.fstat(0))
    return source.exists() and path.samefile(source)


@contextmanager
def atomic_write(path: Path, inputs: Iterable[Path]) -> Iterator[BinaryIO]:
    """A stream that replaces `path` only once the block has ended well."""
    check_output(path, inputs)
    target = path.resolve()
    draft = target.with_name(f".esquadro-{os.urandom(6).hex()}.tmp")
    try:
        with explained_write(path):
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


def reason_of(error: OSError) -> object:
    known = {
        errno.EACCES: Message("permission denied"),
        errno.ENOSPC: Message("the disk is full"),
        errno.EFBIG: Message("the file is too large"),
        errno.EROFS: Message("the disk is read-only"),
        errno.ENOENT: Message("there is no such file"),
    }
    return known.get(error.errno or 0, error.strerror or error)


@contextmanager
def explained_write(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EsquadroError(
            'Cannot write "{path}": {reason}. If it is open in Excel or another program, close it;'
            " otherwise choose another place. Any earlier file is intact.",
            path=path,
            reason=reason_of(error),
        ) from error
