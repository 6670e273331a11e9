"""The one exception that bad input raises."""

from functools import partial
from typing import Any

from esquadro.message import Message


class EsquadroError(ValueError):
    """Bad input. The message says what is wrong, where, and how to mend it."""

    def __init__(self, template: str, /, **values: Any) -> None:
        super().__init__(template)
        self.message = Message(template, **values)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(EsquadroError, self.message.template, **self.message.values), ()

    def __str__(self) -> str:
        return str(self.message)
