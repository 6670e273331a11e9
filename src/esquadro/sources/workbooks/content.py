"""A workbook's bytes, once they are seen to be within the limits and not encrypted."""

import re
import zipfile
from pathlib import Path

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.sources.containers import password_protected

_EXTENT = re.compile(rb'<dimension ref="(?:[A-Z]+[0-9]+:)?([A-Z]{1,3})([0-9]+)"')


def column_index(letters: bytes) -> int:
    """From 0, for A."""
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters))) - 1


def checked_content(path: Path, label: Message) -> bytes:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(archive, label)
    elif path.stat().st_size > limits.WORKBOOK_BYTES:
        raise _too_large(label)
    content = path.read_bytes()
    if "EncryptedPackage".encode("utf-16-le") in content and not zipfile.is_zipfile(path):
        raise password_protected(label)
    return content


def _check_size(archive: zipfile.ZipFile, label: Message) -> None:
    if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
        raise _too_large(label)
    for name in archive.namelist():
        if name == "META-INF/manifest.xml" and b"encryption-data" in archive.read(name):
            raise password_protected(label)
        if not name.startswith("xl/worksheets/") or not name.endswith(".xml"):
            continue
        with archive.open(name) as sheet:
            extent = _EXTENT.search(sheet.read(4096))
        # The reader sets memory aside for the whole rectangle, however empty.
        if extent and (column_index(extent[1]) + 1) * int(extent[2]) > limits.WORKBOOK_CELLS:
            raise _too_large(label)


def _too_large(label: Message) -> EsquadroError:
    return EsquadroError(
        "{file} is past the limit for a workbook: {size} GB unpacked, and {cells:,} cells up to a "
        "sheet's last used one. Delete any stray cells far from the table, or save it as CSV.",
        file=label,
        size=limits.WORKBOOK_BYTES >> 30,
        cells=limits.WORKBOOK_CELLS,
    )
