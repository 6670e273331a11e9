"""What a model that has no least-squares solution behind it is of."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from esquadro.formula.layout import Layout
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.naming import titles_of
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.sources import Source


class Described(NamedTuple):
    request: Request
    source: Source | None
    layout: Layout
    reading: Sequence[Message]
    titles: Mapping[str, str]
    inputs: Sequence[Path]


def described(request: Request, source: Source, layout: Layout) -> Described:
    design = layout.design
    reading = source.unusual(list(design.types))
    return Described(request, source, layout, reading, titles_of(design, source), source.paths)


class Subject:
    """Naming each column of a wide array takes longer than fitting it, so that can wait."""

    def __init__(self, describe: Callable[[], Described]) -> None:
        self._describe = describe

    @cached_property
    def known(self) -> Described:
        return self._describe()

    def __getstate__(self) -> dict[str, Described]:
        """A pickle has the description, and not the source."""
        request = self.known.request._replace(data=None, client=None)
        return {"known": self.known._replace(request=request, source=None)}


class OfSubject(Model):
    subject: Subject

    _PLUMBING = (*Model._PLUMBING, "subject")

    @property
    def request(self) -> Request:  # type: ignore[override]
        return self.subject.known.request

    @property
    def source(self) -> Source | None:  # type: ignore[override]
        return self.subject.known.source

    @property
    def layout(self) -> Layout:
        return self.subject.known.layout

    @property
    def titles(self) -> Mapping[str, str]:
        return self.subject.known.titles

    @property
    def inputs(self) -> Sequence[Path]:
        return self.subject.known.inputs

    @property
    def support(self) -> Collection[Support]:
        return ()

    def at_level(self, level: float) -> Self:
        """It has no intervals."""
        return self
