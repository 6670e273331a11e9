"""Results to standard output; all else to standard error."""

import json
import sys
from collections.abc import Sequence
from itertools import chain

from esquadro.document import Result
from esquadro.document.text import wrap
from esquadro.message import Message

_SPELT_OUT = {"≈": "~", "θ": "theta", "λ": "lambda", "ρ": "rho", "η": "eta", "σ": "sigma", "²": "2"}


def spell_out(error: UnicodeError) -> tuple[str, int]:
    """An error handler for codecs."""
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    return _SPELT_OUT.get(letter, ascii(letter)[1:-1]), error.start + 1


def show(result: Result, as_json: bool, **more: Sequence[Result]) -> None:
    """`more` results follow it, or in JSON go under their keyword."""
    if as_json:
        others = {key: [one.to_dict() for one in results] for key, results in more.items()}
        print(json.dumps(result.to_dict() | others, indent=2, allow_nan=False), flush=True)
    else:
        print(result, *chain.from_iterable(more.values()), sep="\n\n", flush=True)


def remark(text: Message) -> None:
    """Wrapped for people, and on one line for logs and scripts."""
    print("\n".join(wrap(str(text))) if sys.stderr.isatty() else text, file=sys.stderr)


def complain(text: Message) -> None:
    remark(Message("Error: {text}", text=text))
