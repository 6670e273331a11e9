"""The encodings of standard output and standard error."""

import codecs
import ctypes
import io
import os
import stat
import sys
from contextlib import suppress

from esquadro.document.code_pages import spelt_out


def prepare_streams() -> None:
    codecs.register_error("esquadro", _spell_out)
    is_chosen = os.environ.get("PYTHONIOENCODING") or os.environ.get("PYTHONUTF8") == "1"
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if sys.platform == "win32" and not (is_chosen or stream.isatty()):
            _suit_reader(stream)
        stream.reconfigure(errors="esquadro")


if sys.platform == "win32":

    def _suit_reader(stream: io.TextIOWrapper) -> None:
        """Python would write cp1252, but PowerShell decodes a pipe by the console's code page."""
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            stream.reconfigure(encoding="utf-8")
        elif code_page := ctypes.windll.kernel32.GetConsoleOutputCP():
            with suppress(LookupError):  # Python lacks a few of them.
                stream.reconfigure(encoding=f"cp{code_page}")


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """For text that is not laid out in columns, such as the help."""
    assert isinstance(error, UnicodeEncodeError)
    return spelt_out(error.object[error.start : error.end], "ascii"), error.end
