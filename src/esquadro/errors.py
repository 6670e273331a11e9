"""The one exception that bad input raises, and the checks of arguments that many share."""

import math
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from esquadro.message import Message


class EsquadroError(ValueError):
    """Bad input. The message says what is wrong, where, and how to mend it."""

    def __init__(self, template: str, /, **values: Any) -> None:
        super().__init__(template)
        self.message = Message(template, **values)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self.message.template, **self.message.values), ()

    def __str__(self) -> str:
        return str(self.message)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class AbsentError(EsquadroError, AttributeError):
    """Of an attribute that only some results have, so that `hasattr` and debuggers work."""


def no_rows() -> EsquadroError:
    return EsquadroError("The data have no rows.")


def data_changed() -> EsquadroError:
    return EsquadroError("The data changed between two readings. Fit a copy that holds still.")


def typed_number(text: str) -> float | None:
    """A finite number as people type it, such as 1,5 or 95%."""
    try:
        number = float(text.replace(",", ".").removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def names_of(given: object) -> list[str]:
    """An argument that takes no name, one, or several."""
    names = [] if given is None else [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple | set) and all(isinstance(name, str) for name in names):
        return list(names)
    raise EsquadroError(
        "A name, or a list of names, is needed; not a {kind}.", kind=type(given).__name__
    )


def path_of(given: object) -> Path:
    if not isinstance(given, str | PathLike) or "\0" in str(given):
        raise EsquadroError(
            "The name of a file is needed; not a {kind}.", kind=type(given).__name__
        )
    return Path(given)
