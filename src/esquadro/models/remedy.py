"""What to run next: a changed request, which each front end spells in its own way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from esquadro.document import Command, Note
from esquadro.front_end import front_end
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.message import Message
from esquadro.models.request import Request
from esquadro.sources import file_patterns


@dataclass(frozen=True, eq=False)
class Remedy:
    request: Request
    """Its data are the names of files, or else None: a remedy holds no rows."""
    analysis: str
    options: Mapping[str, Any]
    """Of the analysis."""

    @property
    def command(self) -> Command:
        return Command(front_end().remedy(self), self)

    @property
    def is_possible(self) -> bool:
        """Whether its estimator takes its settings."""
        return self.request.clash() is None

    def in_python(self) -> str:
        if not self.request.formula:
            return self._from_roles()
        if self.analysis == "fit":
            return self._fitting()
        # A report may be read far from the session that has the fit.
        fit = self._fitting() if self.analysis == "report" else "fit"
        return python_call(f"eq.{self.analysis}", fit, **self.options)

    def _from_roles(self) -> str:
        """With no formula, the analysis takes the data itself."""
        style = {key: self.options.get(key) for key in ("lang", "labels", "stars")}
        options = {key: value for key, value in self.options.items() if key not in style}
        call = python_call(f"eq.{self.analysis}", self._data, **options | self._settings)
        exported = python_call("export", repr(f"{self.analysis}.docx"), **style)
        return f"{call}.{exported}" if style["lang"] else call

    def _fitting(self) -> str:
        request = self.request
        arguments = [repr(request.formula), self._data, *request.estimator.python_arguments()]
        return python_call(f"eq.{request.estimator.function}", *arguments, **self._settings)

    @property
    def _data(self) -> str:
        files = self.request.data
        return "data" if files is None else repr(files if files[1:] else files[0])

    @property
    def _settings(self) -> dict[str, Any]:
        request = self.request
        level = None if request.level == DEFAULT_LEVEL else request.level
        return {**request.settings(), "level": level, **request.reading}


class Advice(NamedTuple):
    text: Message
    remedy: Remedy | None = None

    @property
    def note(self) -> Note:
        return Note(self.text, command=self.remedy.command if self.remedy else None)

    def to_dict(self) -> dict[str, Any]:
        return {"advice": str(self.text), "command": self.remedy and self.remedy.command.text}


class Notice(NamedTuple):
    """Something about the data or the fit that a statistician would point out."""

    kind: str
    advice: Advice


def refit(request: Request, **changes: Any) -> Remedy:
    """The same request with some fields changed."""
    return Remedy(_without_rows(request)._replace(**changes), "fit", {})


def further(request: Request, analysis: str, **options: Any) -> Remedy:
    """An analysis of the same fit."""
    return Remedy(_without_rows(request), analysis, options)


def _without_rows(request: Request) -> Request:
    return request._replace(data=file_patterns(request.data), client=None)


def python_call(function: str, /, *arguments: str, **options: Any) -> str:
    """The arguments are spelt already. An option of None is left out."""
    keywords = (f"{name}={_plain(own)!r}" for name, own in options.items() if own is not None)
    return f"{function}({', '.join([*arguments, *keywords])})"


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
