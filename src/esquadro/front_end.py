"""How the user gives an option, or runs a remedy. Python's way, or that of a front end."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

# What other front ends have an option for, and Python a function or a method.
_CALLS = {
    "any_name": "",
    "collinearity": "eq.collinearity(fit)",
    "curve": "eq.curve()",
    "effects": "fit.effects",
    "influence": "eq.influence(fit)",
    "iv": "eq.iv()",
    "json": "to_dict()",
    "lasso": "eq.lasso()",
    "pls": "eq.pls()",
    "remedies": "eq.remedies(fit)",
    "ridge": "eq.ridge(fit)",
    "means": "eq.means()",
    "mixed": "eq.mixed()",
    "ols_by": "eq.ols_by()",
    "outest": "outest()",
    "output": "export()",
    "plot": "plot()",
    "resistant": "eq.resistant()",
    "test": "eq.test()",
}


class FrontEnd:
    def mention(self, name: str) -> str:
        """An option, with no value."""
        return _CALLS.get(name, f"{name}=")

    def option(self, name: str, value: object) -> str:
        return f"{name}={value!r}"

    def text(self, text: str) -> str:
        """As an argument."""
        return repr(text)

    def remedy(self, remedy: Any) -> str:
        """Of a `models.remedy.Remedy`."""
        return str(remedy.in_python())


_PYTHON = FrontEnd()
_CURRENT = ContextVar("front end", default=_PYTHON)


def front_end() -> FrontEnd:
    return _CURRENT.get()


@contextmanager
def through(own: FrontEnd) -> Iterator[None]:
    token = _CURRENT.set(own)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@dataclass(frozen=True)
class Option:
    """A keyword within a message, spelt only when that is shown."""

    name: str
    value: object = None

    def __str__(self) -> str:
        if self.value is None:
            return front_end().mention(self.name)
        return front_end().option(self.name, self.value)


def option_in_template(name: str, text: str) -> Option:
    """For a field such as {option.cov:hc3}, {option.type:2} or {option.ar1:True}."""
    if text.isdigit():
        return Option(name, int(text))
    return Option(name, True if text == "True" else text)
