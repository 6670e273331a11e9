"""Results to standard output; all else to standard error."""

import json
import sys
from pathlib import Path

from esquadro.document import Result
from esquadro.document.text import wrap
from esquadro.message import Message, printable
from esquadro.output import is_document
from esquadro.questions import Question

_SPELT_OUT = {"≈": "~", "θ": "theta", "λ": "lambda", "ρ": "rho", "η": "eta", "σ": "sigma", "²": "2"}
_SPELT_OUT |= {"−": "-", "′": "'", "⁻": "^-", "¹": "1", "Σ": "sum", "√": "sqrt"}


def spell_out(error: UnicodeError) -> tuple[str, int]:
    """An error handler for codecs."""
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    return _SPELT_OUT.get(letter, ascii(letter)[1:-1]), error.start + 1


def show(
    result: Result,
    as_json: bool,
    output: Path | None = None,
    decimal_comma: bool = False,
    **more: Result | list[Result],
) -> None:
    """`more` results follow it, or in JSON go under their keyword."""
    others = [one for own in more.values() for one in (own if isinstance(own, list) else [own])]
    if output and others and is_document(output):
        from esquadro.document.formats import write_document

        write_document([b for one in (result, *others) for b in one.pages()], output, result.inputs)
    elif output:
        result.export(output, decimal_comma=decimal_comma)
    if as_json:
        found = {
            k: [one.to_dict() for one in own] if isinstance(own, list) else own.to_dict()
            for k, own in more.items()
        }
        print(json.dumps(result.to_dict() | found, indent=2, allow_nan=False), flush=True)
    else:
        print(result, *others, sep="\n\n", flush=True)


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
