"""Results to standard output; all else to standard error."""

import json
import sys

from esquadro.document import Result
from esquadro.document.text import wrap
from esquadro.message import Message


def show(result: Result, as_json: bool) -> None:
    text = json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result
    print(text, flush=True)


def remark(text: Message) -> None:
    """Wrapped for people, and on one line for logs and scripts."""
    print("\n".join(wrap(str(text))) if sys.stderr.isatty() else text, file=sys.stderr)


def complain(text: Message) -> None:
    remark(Message("Error: {text}", text=text))
