"""Results to standard output; all else to standard error."""

import json
import sys
from pathlib import Path

from esquadro.document import Document, Illustrated, Result
from esquadro.document.text import render_text, wrap
from esquadro.message import Message, printable
from esquadro.questions import Question


def show(
    result: Result,
    as_json: bool,
    output: Path | None = None,
    decimal_comma: bool = False,
    plot: Path | None = None,
    fragment: bool = False,
) -> None:
    if plot:
        assert isinstance(result, Illustrated)
        result.plot(plot)
    if output:
        result.export(output, decimal_comma=decimal_comma, fragment=fragment)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False), flush=True)
    else:
        print_document(result.document())


def print_document(document: Document) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(render_text(document, encoding), flush=True)


def print_rows(text: str) -> None:
    """Redirected rows are a file, and so in UTF-8, whatever the console lacks."""
    if sys.stdout and sys.stdout.isatty():
        print("\n".join(map(printable, text.split("\n"))), end="", flush=True)
    elif sys.stdout:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def remark(text: Message) -> None:
    """Wrapped for people, and on one line for logs and scripts."""
    print("\n".join(wrap(str(text))) if _is_watched() else text, file=sys.stderr)


def complain(text: Message) -> None:
    remark(Message("Error: {text}", text=text))


def ask(question: Question) -> None:
    """For people, each option has a line to itself, so that no wrapping cuts what they paste."""
    if not _is_watched():
        complain(question.message)
        return
    complain(question.unclear)
    for choice in question.choices:
        print(*wrap(str(choice.condition), "  ", "  "), sep="\n", file=sys.stderr)
        print(f"      {choice.spelt}", file=sys.stderr)


def _is_watched() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())
